/* A convolution going back and being updated under a joined max-pool. Part of conv.cl.
 *
 * Only the winner of each window has a delta, and after ReLU and dropout most winners have none. So
 * a group marks the deltas that are not zero as bits in local memory, and its teams visit just
 * those, in order. A team's lanes take neighbouring channels and all go the same way. */

FORMULA unsigned take_bit(unsigned *bits) {
  const unsigned bit = 31 - LEADING_ZEROS(*bits);
  *bits ^= 1U << bit;
  return bit;
}

/* ---- Back: a group has a square of one image, and a team one window at a time ---- */

enum { BACK_WORDS = 2, BACK_FILTERS = 32 * BACK_WORDS }; /* marked at a time */

/* How a pool's windows, with the convolution under them, lie along one side of the image. */
typedef struct {
  int step, reach, pad;
  int first, count; /* those that touch the square */
} Windows;

FORMULA Windows windows_over(int start, int size, int stride, int pad, int pool_size, int all) {
  Windows windows = {pool_size * stride, (pool_size - 1) * stride + size, pad};
  windows.first = max(start + pad - windows.reach + windows.step, 0) / windows.step;
  windows.count = max(min((start + SQUARE - 1 + pad) / windows.step + 1, all) - windows.first, 0);
  return windows;
}

/* Adds to `patch` what some filters of one window send back to a channel. */
FORMULA void send_back(const Conv conv, GLOBAL const float *weights, LOCAL const float *deltas,
                       LOCAL const unsigned *marks, int patch_width, float *patch) {
  const Window window = conv.window;
  const int taps = taps_of(window);
#pragma unroll
  for (int winner = 0; winner < taps_of(conv.pool); winner++) {
    const int corner = winner / conv.pool.size_x * window.stride_y * patch_width +
                       winner % conv.pool.size_x * window.stride_x;
#pragma unroll 1
    for (int word = 0; word < BACK_WORDS; word++)
      for (unsigned bits = marks[winner * BACK_WORDS + word]; bits;) {
        const unsigned filter = word * 32 + take_bit(&bits);
        const float delta = deltas[filter];
        GLOBAL const float *mine = weights + filter * taps * window.channels;
#pragma unroll
        for (int tap = 0; tap < taps; tap++) {
          const int at = corner + tap / window.size_x * patch_width + tap % window.size_x;
          patch[at] = real_fma(delta, mine[tap * window.channels], patch[at]);
        }
      }
  }
}

FORMULA void back_from_winners(PARAMETERS, const Conv conv, LOCAL float *stage) {
  const Window window = conv.window, pool = conv.pool;
  const unsigned channels = window.channels, filters = window.out_channels;
  const unsigned blocks = (channels + TEAM_LANES - 1) / TEAM_LANES;
  const unsigned across = (window.width + SQUARE - 1) / SQUARE,
                 down = (window.height + SQUARE - 1) / SQUARE;
  const unsigned square = GROUP / blocks, row = square / (across * down);
  if (row >= TAKEN->rows)
    return;
  const int top = square / across % down * SQUARE, left = square % across * SQUARE;
  const Windows ys =
      windows_over(top, window.size_y, window.stride_y, window.pad_y, pool.size_y, pool.out_height);
  const Windows xs =
      windows_over(left, window.size_x, window.stride_x, window.pad_x, pool.size_x, pool.out_width);
  const unsigned team = (unsigned)THREAD / TEAM_LANES, lane = (unsigned)THREAD % TEAM_LANES;
  const unsigned channel = GROUP % blocks * TEAM_LANES + lane;
  GLOBAL const float *weights = MINE(float, state) + op.weights + min(channel, channels - 1);
  LOCAL float *sums = stage + lane; /* [SQUARE][SQUARE][TEAM_LANES] */
  LOCAL float *deltas = stage + SQUARE * SQUARE * TEAM_LANES + team * (BACK_FILTERS + TEAM_LANES);
  LOCAL unsigned *marks = (LOCAL unsigned *)deltas + BACK_FILTERS; /* [winner][BACK_WORDS] */
#pragma unroll
  for (int pixel = 0; pixel < SQUARE * SQUARE; pixel += TEAMS)
    sums[(pixel + team) * TEAM_LANES] = 0;

  for (int first = 0; first < ys.count * xs.count; first += TEAMS) {
    const bool busy = first + team < ys.count * xs.count;
    const unsigned y = ys.first + (first + team) / xs.count,
                   x = xs.first + (first + team) % xs.count;
    const unsigned start = ((row * pool.out_height + y) * pool.out_width + x) * filters;
    float patch[MOST_PATCH] = {0};
#pragma unroll 1
    for (unsigned done = 0; done < filters; done += BACK_FILTERS) {
      float found[BACK_WORDS], winners[BACK_WORDS];
#pragma unroll
      for (int word = 0; word < BACK_WORDS; word++) {
        const unsigned filter = done + word * 32 + lane;
        found[word] = busy && filter < filters ? MINE(float, out_deltas)[start + filter] : 0;
        winners[word] = busy && filter < filters ? MINE(float, choices)[start + filter] : 0;
      }
      marks[lane] = 0;
      BARRIER();
#pragma unroll
      for (int word = 0; word < BACK_WORDS; word++) {
        deltas[word * 32 + lane] = found[word];
        if (found[word] != 0)
          SET_BITS(marks + (int)winners[word] * BACK_WORDS + word, 1U << lane);
      }
      BARRIER();
      send_back(conv, weights + done * taps_of(window) * channels, deltas, marks, xs.reach, patch);
      BARRIER();
    }

    /* Patches overlap, so they are added in turns: those of one turn are far enough apart. */
    const unsigned turns_y = (ys.reach + ys.step - 1) / ys.step,
                   turns_x = (xs.reach + xs.step - 1) / xs.step;
    const int patch_top = y * ys.step - ys.pad - top, patch_left = x * xs.step - xs.pad - left;
#pragma unroll 1
    for (unsigned turn = 0; turn < turns_y * turns_x; turn++) {
      if (busy && y % turns_y * turns_x + x % turns_x == turn)
#pragma unroll
        for (int i = 0; i < ys.reach * xs.reach; i++)
          if ((unsigned)(patch_top + i / xs.reach) < SQUARE &&
              (unsigned)(patch_left + i % xs.reach) < SQUARE)
            sums[((patch_top + i / xs.reach) * SQUARE + patch_left + i % xs.reach) * TEAM_LANES] +=
                patch[i];
      BARRIER();
    }
  }

  /* A team has a column of the square. */
  const unsigned x = left + team;
  if (x >= window.width || channel >= channels)
    return;
  GLOBAL float *column = MINE(float, in_deltas) +
                         ((row * window.height + top) * window.width + x) * channels + channel;
  float gates[SQUARE];
#pragma unroll
  for (int y = 0; y < SQUARE; y++)
    gates[y] = top + y < window.height ? column[y * window.width * channels] : 0;
#pragma unroll
  for (int y = 0; y < SQUARE; y++)
    if (top + y < window.height)
      column[y * window.width * channels] = gates[y] * sums[(y * SQUARE + team) * TEAM_LANES];
}

/* ---- The update: a team has one filter, and its lanes conv.tall of the weights ---- */

/* A delta that is not zero, and the convolution's window that it belongs to. */
typedef struct ALIGNED_16 {
  float delta;
  int corner;      /* among the image's numbers; it may be in the padding */
  unsigned inside; /* a bit for each of its rows, and 16 higher, each of its columns */
} Winner;

FORMULA unsigned bits_inside(int start, int size, int limit) {
  return ((1U << min(max(limit - start, 0), size)) - 1) & ~((1U << min(max(-start, 0), size)) - 1);
}

FORMULA Winner winner_of(const Conv conv, unsigned number, unsigned tap, float delta) {
  const Window window = conv.window, pool = conv.pool;
  const unsigned row = number / results_of(pool), place = number % results_of(pool);
  const int y =
      (place / pool.out_width * pool.size_y + tap / pool.size_x) * window.stride_y - window.pad_y;
  const int x =
      (place % pool.out_width * pool.size_x + tap % pool.size_x) * window.stride_x - window.pad_x;
  Winner winner = {delta, (((int)row * window.height + y) * window.width + x) * window.channels,
                   bits_inside(y, window.size_y, window.height) |
                       bits_inside(x, window.size_x, window.width) << 16};
  return winner;
}

FORMULA void update_from_winners(PARAMETERS, const Conv conv, LOCAL float *stage) {
  enum { WORDS = MARKED_WINDOWS / 32, LOADS = MARKED_WINDOWS * TEAMS / GROUP_SIZE, AT_ONCE = 2 };
  const Window window = conv.window;
  const unsigned channels = window.channels, filters = window.out_channels,
                 fan_in = taps_of(window) * channels;
  const unsigned across = (filters + TEAMS - 1) / TEAMS,
                 down = (fan_in + conv.tall - 1) / conv.tall;
  const unsigned left = GROUP % across * TEAMS, top = GROUP / across % down * conv.tall,
                 piece = GROUP / (across * down);
  const unsigned windows = TAKEN->rows * results_of(conv.pool),
                 each = (windows + op.pieces - 1) / op.pieces;
  const unsigned end = min((piece + 1) * each, windows);
  const unsigned thread = THREAD, team = thread / TEAM_LANES, lane = thread % TEAM_LANES;
  const bool padded = window.pad_y || window.pad_x ||
                      place_read(window, results_of(window) - 1, taps_of(window) - 1) < 0;
  LOCAL Winner *winners = (LOCAL Winner *)stage; /* [MARKED_WINDOWS][TEAMS] */
  LOCAL unsigned *marks = (LOCAL unsigned *)(winners + MARKED_WINDOWS * TEAMS); /* [TEAMS][WORDS] */
  GLOBAL const float *in = MINE(float, in);

  float sums[MOST_SUMS] = {0}, bias_sum = 0;
  int offsets[MOST_SUMS];
  unsigned needs[MOST_SUMS];
#pragma unroll
  for (int i = 0; i < conv.tall / TEAM_LANES; i++) {
    const unsigned input = min(top + i * TEAM_LANES + lane, fan_in - 1), tap = input / channels;
    offsets[i] =
        (tap / window.size_x * window.width + tap % window.size_x) * channels + input % channels;
    needs[i] = 1U << tap / window.size_x | 1U << (16 + tap % window.size_x);
  }

  for (unsigned first = piece * each; first < end; first += MARKED_WINDOWS) {
    float found[LOADS], taps[LOADS];
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
      const unsigned number = first + (i * GROUP_SIZE + thread) / TEAMS,
                     filter = left + thread % TEAMS;
      const bool there = number < end && filter < filters;
      found[i] = there ? MINE(float, out_deltas)[number * filters + filter] : 0;
      taps[i] = there ? MINE(float, choices)[number * filters + filter] : 0;
    }
    if (thread < TEAMS * WORDS)
      marks[thread] = 0;
    BARRIER();
#pragma unroll
    for (int i = 0; i < LOADS; i++)
      if (found[i] != 0) {
        const unsigned marked = (i * GROUP_SIZE + thread) / TEAMS;
        winners[i * GROUP_SIZE + thread] =
            winner_of(conv, first + marked, (unsigned)taps[i], found[i]);
        SET_BITS(marks + thread % TEAMS * WORDS + marked / 32, 1U << marked % 32);
      }
    BARRIER();
#pragma unroll 1
    for (int word = 0; word < WORDS; word++)
      for (unsigned bits = marks[team * WORDS + word]; bits;) {
        float deltas[AT_ONCE], inputs[AT_ONCE][MOST_SUMS]; /* the loads of a few overlap */
#pragma unroll
        for (int j = 0; j < AT_ONCE; j++) {
          const bool there = bits;
          Winner winner = {0, 0, 0};
          if (there)
            winner = winners[(word * 32 + take_bit(&bits)) * TEAMS + team];
          deltas[j] = winner.delta;
#pragma unroll
          for (int i = 0; i < conv.tall / TEAM_LANES; i++)
            inputs[j][i] = (padded ? (winner.inside & needs[i]) == needs[i] : there)
                               ? in[winner.corner + offsets[i]]
                               : 0;
        }
#pragma unroll
        for (int j = 0; j < AT_ONCE; j++) {
          bias_sum += deltas[j];
#pragma unroll
          for (int i = 0; i < conv.tall / TEAM_LANES; i++)
            sums[i] = real_fma(deltas[j], inputs[j][i], sums[i]);
        }
      }
    BARRIER();
  }

  /* The sums are turned round in local memory, so that neighbours store neighbours. */
  GLOBAL float *partials =
      MINE(float, partials) + piece * (fan_in + (op.bias >= 0)) * filters + left;
  if (op.bias >= 0 && top == 0 && lane == 0 && left + team < filters)
    partials[fan_in * filters + team] = bias_sum;
#pragma unroll
  for (int i = 0; i < conv.tall / TEAM_LANES; i++)
    stage[(i * TEAM_LANES + lane) * (TEAMS + 1) + team] = sums[i];
  BARRIER();
#pragma unroll
  for (int i = 0; i < conv.tall / TEAM_LANES; i++) {
    const unsigned line = i * TEAM_LANES + thread / TEAMS, column = thread % TEAMS;
    if (top + line < fan_in && left + column < filters)
      partials[(top + line) * filters + column] = stage[line * (TEAMS + 1) + column];
  }
}

/* A convolution's sparse backward pass under ReLU and a fused max-pool. Part of conv.cl.
 *
 * Only the argmax of each pool window has a delta, and ReLU makes many of those zero. A group owns
 * a square of one image's input deltas, and each of its teams one window at a time. The team marks
 * the non-zero deltas as bits in local memory, and visits just those, in order. Its lanes take
 * neighbouring channels and never diverge. */

enum {
  TEAMS = GROUP_SIZE / TEAM_LANES,
  SQUARE = TEAMS, /* the side of a group's part of an image */
};

FORMULA unsigned take_bit(unsigned *bits) {
  const unsigned bit = 31 - LEADING_ZEROS(*bits);
  *bits ^= 1U << bit;
  return bit;
}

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

/* Adds to `patch` one channel's input gradients from some filters of one window. */
FORMULA void add_input_gradients(const Conv conv, GLOBAL const float *weights,
                                 LOCAL const float *deltas, LOCAL const unsigned *marks,
                                 int patch_width, float *patch) {
  const Window window = conv.window;
  const int taps = taps_of(window);
#pragma unroll
  for (int argmax = 0; argmax < taps_of(conv.pool); argmax++) {
    const int corner = argmax / conv.pool.size_x * window.stride_y * patch_width +
                       argmax % conv.pool.size_x * window.stride_x;
#pragma unroll 1
    for (int word = 0; word < BACK_WORDS; word++)
      for (unsigned bits = marks[argmax * BACK_WORDS + word]; bits;) {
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

FORMULA void backward_from_argmax(PARAMETERS, const Conv conv, LOCAL float *stage) {
  const Window window = conv.window, pool = conv.pool;
  const unsigned channels = window.channels, filters = window.out_channels;
  const unsigned blocks = (channels + TEAM_LANES - 1) / TEAM_LANES;
  const unsigned across = (window.width + SQUARE - 1) / SQUARE,
                 down = (window.height + SQUARE - 1) / SQUARE;
  const unsigned square = GROUP / blocks, row = square / (across * down);
  if (row >= BATCH_INFO->rows)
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
  LOCAL unsigned *marks = (LOCAL unsigned *)deltas + BACK_FILTERS; /* [argmax][BACK_WORDS] */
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
      float found[BACK_WORDS], max_indices[BACK_WORDS];
#pragma unroll
      for (int word = 0; word < BACK_WORDS; word++) {
        const unsigned filter = done + word * 32 + lane;
        found[word] = busy && filter < filters ? MINE(float, out_deltas)[start + filter] : 0;
        max_indices[word] = busy && filter < filters ? MINE(float, choices)[start + filter] : 0;
      }
      marks[lane] = 0;
      BARRIER();
#pragma unroll
      for (int word = 0; word < BACK_WORDS; word++) {
        deltas[word * 32 + lane] = found[word];
        if (found[word] != 0)
          SET_BITS(marks + (int)max_indices[word] * BACK_WORDS + word, 1U << lane);
      }
      BARRIER();
      add_input_gradients(conv, weights + done * taps_of(window) * channels, deltas, marks,
                          xs.reach, patch);
      BARRIER();
    }

    /* Patches overlap, so they are added in phases: those of one phase are far enough apart. */
    const unsigned phases_y = (ys.reach + ys.step - 1) / ys.step,
                   phases_x = (xs.reach + xs.step - 1) / xs.step;
    const int patch_top = y * ys.step - ys.pad - top, patch_left = x * xs.step - xs.pad - left;
#pragma unroll 1
    for (unsigned phase = 0; phase < phases_y * phases_x; phase++) {
      if (busy && y % phases_y * phases_x + x % phases_x == phase)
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
  if (x < window.width && channel < channels) {
    GLOBAL float *column = MINE(float, in_deltas) +
                           ((row * window.height + top) * window.width + x) * channels + channel;
    float derivatives[SQUARE];
#pragma unroll
    for (int y = 0; y < SQUARE; y++)
      derivatives[y] = top + y < window.height ? column[y * window.width * channels] : 0;
#pragma unroll
    for (int y = 0; y < SQUARE; y++)
      if (top + y < window.height)
        column[y * window.width * channels] =
            derivatives[y] * sums[(y * SQUARE + team) * TEAM_LANES];
  }
  REJOIN();
}

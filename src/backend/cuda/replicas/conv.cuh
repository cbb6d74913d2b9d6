// A convolution with its fused pool, for the images of a pass and the block's filters. Its input
// has a border of zeros. Its sums are never stored, and nor are their deltas, which follow from
// those of the pool's result and its `choices`.
#pragma once

#include "backend/cuda/replicas/dense.cuh"

static_assert(SHARED_BYTES / sizeof(float) <= 1 << 16, "an argmax is a 16-bit offset");

struct alignas(8) Argmaxes { // of four filters
  unsigned pairs[2];

  __device__ int operator[](int filter) const {
    return pairs[filter / 2] >> filter % 2 * 16 & 0xffff;
  }
  __device__ bool is(int filter, unsigned offset) const {
    return !((pairs[filter / 2] ^ offset * 0x10001u) & 0xffffu << filter % 2 * 16);
  }
};

template <int VALUE> struct Convolution {
  static constexpr Replicated V = VALUES[VALUE], IN = VALUES[VALUE - 1];
  static constexpr Filter F = V.filter;
  static constexpr Strides X = IN.value_operand;
  static constexpr int POOL_AREA = F.pool_y * F.pool_x;
  static constexpr bool MAX_POOL = has_argmax(F), MEAN_POOL = POOL_AREA > 1 && F.average;
  static constexpr int LINE = V.inputs / F.size_y; // quads in a line of a filter

  static __device__ unsigned short *argmax(Spot spot) {
    return (unsigned short *)shared + F.choices.at +
           (spot.row * F.choices.row + spot.y * F.choices.line + spot.x * F.choices.place +
            spot.channel);
  }

  // The offset of the filter's first tap, for the first sum in the pool's window at `spot`.
  static __device__ int corner_of(Spot spot) {
    return X.at + spot.row * X.row + (spot.y * F.pool_y - F.pad_y) * X.line +
           (spot.x * F.pool_x - F.pad_x) * X.place;
  }

  static __device__ Activated activated(float sum) {
    return activate(F.activation, __int_as_float(F.slope), sum);
  }

  // Activates and pools one window's sums, which are `WIDE` apart from line to line. The largest
  // sum will do if the activation never falls.
  template <int WIDE, class Emit>
  static __device__ __forceinline__ void pool(Spot spot, const float *sums, Emit emit) {
    constexpr bool LATE = !MEAN_POOL && F.monotonic;
    const float bias = biases_of<VALUE, 1>(spot.channel).at[0];
    float *derivatives =
        address_in(F.choices, spot.row, spot.y * F.pool_y, spot.x * F.pool_x) + spot.channel;
    Activated pooled = {0, 1};
    int choice = 0;
#pragma unroll
    for (int tap = 0; tap < POOL_AREA; tap++) {
      const int y = tap / F.pool_x, x = tap % F.pool_x;
      const Activated seen =
          LATE ? Activated{sums[y * WIDE + x], 1} : activated(sums[y * WIDE + x] + bias);
      if constexpr (MEAN_POOL) {
        pooled.value += seen.value;
        derivatives[y * F.choices.line + x * F.choices.place] =
            seen.derivative * (1.0f / POOL_AREA);
      } else if (!tap || BEATS(seen.value, pooled.value)) {
        pooled = seen;
        choice = y * X.line + x * X.place;
      }
    }
    if constexpr (LATE)
      pooled = activated(pooled.value + bias);
    if constexpr (MAX_POOL)
      *argmax(spot) = corner_of(spot) + choice;
    emit(spot, Floats<1>{MEAN_POOL ? pooled.value * (1.0f / POOL_AREA) : pooled.value},
         pooled.derivative);
  }

  // A thread has four filters at the places of one or more windows, side by side. A term is a line
  // of the filters in one quad of channels. Calls emit(spot, the pool's result, its derivative).
  template <class Emit> static __device__ __forceinline__ void forward(Emit emit) {
    constexpr int TALL = F.pool_y, WIDE = V.forward.size, LANES = V.forward.lanes;
    constexpr int DEEP = F.channels == 1 ? 1 : 4, PACKS = F.channels / DEEP;
    constexpr int WINDOWS = WIDE / F.pool_x, ACROSS = divide_up(V.width, WINDOWS);
    for_each_task<ROWS * V.height * ACROSS * V.units, LANES>([&](Task task, bool there) {
      const unsigned quad = task.number % V.units, place = task.number / V.units;
      const int row = place / ACROSS / V.height, y = place / ACROSS % V.height;
      const int left = place % ACROSS * WINDOWS;
      Tile<4, TALL *WIDE> sums = {};
      for_each_term<F.size_y * PACKS, LANES, 1>(task.lane, [&](unsigned offset) {
        const int tap_y = (task.lane + offset) / PACKS, pack = (task.lane + offset) % PACKS;
        const float *corner =
            shared_floats(corner_of({row, y, left}) + tap_y * X.line + DEEP * pack);
        const Weights<VALUE> line(quad, tap_y * LINE + pack);
#pragma unroll
        for (int i = 0; i < 4 * F.size_x; i++) {
          const int tap_x = i / 4, filter = i % 4;
          const Quad weights = line.at(filter, DEEP == 1 ? tap_x / 4 : tap_x * PACKS);
#pragma unroll
          for (int at = 0; at < TALL * WIDE; at++) {
            const Floats<DEEP> in = *(const Floats<DEEP> *)(corner + at / WIDE * X.line +
                                                            (at % WIDE + tap_x) * X.place);
#pragma unroll
            for (int c = 0; c < DEEP; c++)
              sums.at[filter][at] =
                  fmaf(in.at[c], weights.at[DEEP == 1 ? tap_x % 4 : c], sums.at[filter][at]);
          }
        }
      });
      emit_totals<LANES, TALL * WIDE>(sums, there, [&](int filter, int, const auto &totals) {
#pragma unroll
        for (int i = 0; i < WINDOWS; i++)
          if (V.width % WINDOWS == 0 || left + i < V.width)
            pool<WIDE>({row, y, left + i, (int)(4 * quad + filter)}, totals + i * F.pool_x, emit);
      });
    });
  }

  // The deltas of four filters' sums in one line of the pool's window at `spot`, or zeros.
  static __device__ __forceinline__ void find_deltas(Spot spot, int pool_row, bool inside,
                                                     Quad (&deltas)[F.pool_x]) {
    const Quad pooled = *(const Quad *)spot.in(V.deltas);
    const Quad *derivatives =
        (const Quad *)Spot{spot.row, spot.y * F.pool_y + pool_row, spot.x * F.pool_x, spot.channel}
            .in(F.choices);
    const Argmaxes chosen = MAX_POOL ? *(const Argmaxes *)argmax(spot) : Argmaxes{};
    // No image lies at offset 0, so that matches no argmax.
    const int first = inside ? corner_of(spot) + pool_row * X.line : 0;
#pragma unroll
    for (int x = 0; x < F.pool_x; x++) {
      const Quad factors = MEAN_POOL ? derivatives[x * F.choices.place / 4] : Quad{1, 1, 1, 1};
#pragma unroll
      for (int i = 0; i < 4; i++) {
        const bool passes = MAX_POOL ? chosen.is(i, first + x * X.place) : inside;
        deltas[x].at[i] = (passes ? pooled.at[i] : 0) * factors.at[i];
      }
    }
  }

  // Adds one filter's delta, from the window that is BACK_Y by BACK_X before a tile of the inputs,
  // to that tile. `offset` is that of its argmax within the window.
  template <int BACK_Y, int BACK_X>
  static __device__ __forceinline__ void scatter(Tile<POOL_AREA, 4> &sums, float delta, int offset,
                                                 Weights<VALUE> weights) {
    int down = 0, across = 0;
#pragma unroll
    for (int y = 1; y < F.pool_y; y++)
      down += offset >= y * X.line;
#pragma unroll
    for (int x = 1; x < F.pool_x; x++)
      across += offset - down * X.line >= x * X.place;
    weights.first -= down * LINE + across * (F.channels / 4);
#pragma unroll
    for (int at = 0; at < POOL_AREA; at++) {
      const int y = BACK_Y * F.pool_y + at / F.pool_x, x = BACK_X * F.pool_x + at % F.pool_x;
      if ((unsigned)(y - down) >= F.size_y || (unsigned)(x - across) >= F.size_x)
        continue;
      const Quad tap = weights.at(0, y * LINE + x * (F.channels / 4));
#pragma unroll
      for (int c = 0; c < 4; c++)
        sums.at[at][c] = fmaf(delta, tap.at[c], sums.at[at][c]);
    }
  }

  // The input gradient of a sparse convolution, from the argmaxes alone. A thread has a quad of
  // channels at the first places of one window's reach, and a run of the filters. In each window
  // that reaches those places, it visits the deltas that are not zero. Calls emit(spot, a vector of
  // sums).
  template <class Emit> static __device__ __forceinline__ void backward_from_argmax(Emit emit) {
    constexpr int LANES = V.backward.lanes, PACKS = F.channels / 4;
    constexpr int RUN = divide_up(V.units, LANES * divide_up(V.units, 8 * LANES)); // quads
    constexpr int TOP = F.pad_y / F.pool_y, DOWN = divide_up(IN.height + F.pad_y, F.pool_y) - TOP;
    constexpr int LEFT = F.pad_x / F.pool_x,
                  ACROSS = divide_up(IN.width + F.pad_x, F.pool_x) - LEFT;
    constexpr int TALL = divide_up(F.size_y - 1, F.pool_y) + 1;
    constexpr int WIDE = divide_up(F.size_x - 1, F.pool_x) + 1;
    for_each_task<ROWS * DOWN * ACROSS * PACKS, LANES>([&](Task task, bool there) {
      const unsigned pack = task.number % PACKS, place = task.number / PACKS;
      const Spot last = {(int)(place / ACROSS / DOWN), (int)(TOP + place / ACROSS % DOWN),
                         (int)(LEFT + place % ACROSS), 0};
      Tile<POOL_AREA, 4> sums = {};
      for_each_term<divide_up(V.units, RUN), LANES, 1>(task.lane, [&](int offset) {
        const int first = (task.lane + offset) * RUN;
        const float *last_deltas = last.in(V.deltas) + 4 * first;
        const unsigned short *last_argmax = argmax(last) + 4 * first;
        const Weights<VALUE> run(first, pack);
        for_each_constant<TALL * WIDE>([&](auto window) {
          constexpr int UP = decltype(window){} / WIDE, BACK = decltype(window){} % WIDE;
          if ((unsigned)(last.y - UP) >= V.height || (unsigned)(last.x - BACK) >= V.width)
            return;
          const float *deltas = last_deltas - UP * V.deltas.line - BACK * V.deltas.place;
          const unsigned short *chosen = last_argmax - UP * F.choices.line - BACK * F.choices.place;
          const int corner = corner_of({last.row, last.y - UP, last.x - BACK});
          unsigned filters = 0;
#pragma unroll
          for (int quad = 0; quad < RUN; quad++) {
            const Quad four = V.units % RUN == 0 || first + quad < V.units
                                  ? ((const Quad *)deltas)[quad]
                                  : Quad{};
#pragma unroll
            for (int i = 0; i < 4; i++)
              filters |= four.at[i] != 0 ? 1u << (4 * quad + i) : 0;
          }
#pragma unroll 1
          while (filters) {
            const unsigned filter = 31 - __clz(filters);
            filters ^= 1u << filter;
            scatter<UP, BACK>(sums, deltas[filter], chosen[filter] - corner, run.of_unit(filter));
          }
        });
      });
      emit_totals<LANES>(sums, there, [&](unsigned at, int column, const auto &totals) {
        const Spot spot = {last.row, (int)(last.y * F.pool_y + at / F.pool_x - F.pad_y),
                           (int)(last.x * F.pool_x + at % F.pool_x - F.pad_x),
                           (int)(4 * pack + column)};
        if ((unsigned)spot.y < IN.height && (unsigned)spot.x < IN.width)
          emit(spot, as_vector(totals));
      });
    });
  }

  // Any other input gradient. A thread has a quad of channels at a few places of a line, and a term
  // is a line of four filters. Calls emit(spot, a vector of sums).
  template <class Emit> static __device__ __forceinline__ void backward(Emit emit) {
    constexpr int WIDE = V.backward.size, LANES = V.backward.lanes, PACKS = F.channels / 4;
    constexpr int ACROSS = divide_up(IN.width, WIDE);
    // The leftmost sum that reads the tile is column INTO of the pool's window that lies BEFORE
    // windows to the tile's left.
    constexpr int BEFORE =
        divide_up(F.size_x - 1 + F.pool_x * F.pad_x - F.pad_x, F.pool_x) - F.pad_x;
    constexpr int INTO = BEFORE * F.pool_x + F.pad_x + 1 - F.size_x;
    constexpr int WINDOWS = divide_up(INTO + WIDE + F.size_x - 1, F.pool_x);
    for_each_task<ROWS * IN.height * ACROSS * PACKS, LANES>([&](Task task, bool there) {
      const unsigned pack = task.number % PACKS, place = task.number / PACKS;
      const int row = place / ACROSS / IN.height, y = place / ACROSS % IN.height;
      const int left = place % ACROSS * WIDE;
      Tile<WIDE, 4> sums = {};
      for_each_term<F.size_y * V.units, LANES, 1>(task.lane, [&](unsigned offset) {
        const int tap_y = (task.lane + offset) / V.units, quad = (task.lane + offset) % V.units;
        const unsigned out_y = y + F.pad_y - tap_y;
        if (out_y >= V.height * F.pool_y)
          return;
        Quad deltas[WINDOWS][F.pool_x];
#pragma unroll
        for (int i = 0; i < WINDOWS; i++) {
          const unsigned x = (unsigned)left / F.pool_x + i - BEFORE;
          find_deltas({row, (int)(out_y / F.pool_y), (int)min(x, V.width - 1u), 4 * quad},
                      out_y % F.pool_y, x < V.width, deltas[i]);
        }
        const Weights<VALUE> line(quad, tap_y * LINE + pack);
#pragma unroll
        for (int tap_x = 0; tap_x < F.size_x; tap_x++) {
          Quad weights[4];
#pragma unroll
          for (int i = 0; i < 4; i++)
            weights[i] = line.at(i, tap_x * PACKS);
#pragma unroll
          for (int x = 0; x < WIDE; x++) {
            const int from = INTO + x + F.size_x - 1 - tap_x;
            add_product<false>(sums.at[x], deltas[from / F.pool_x][from % F.pool_x], weights);
          }
        }
      });
      emit_totals<LANES>(sums, there, [&](int x, int column, const auto &totals) {
        if (IN.width % WIDE == 0 || left + x < IN.width)
          emit(Spot{row, y, left + x, (int)(4 * pack + column)}, as_vector(totals));
      });
    });
  }

  // The pass's gradients, laid out as the weights. A thread has one line of four filters in a few
  // channels. A term is a window of the pool, in which under a max-pool only each filter's argmax
  // has a delta.
  static __device__ __forceinline__ void find_gradients(float *gradients) {
    constexpr int DEEP = V.gradient.size, LANES = V.gradient.lanes, PACKS = F.channels / DEEP;
    for_each_task<V.units * F.size_y * PACKS, LANES>([&](Task task, bool there) {
      const int pack = task.number % PACKS, tap_y = task.number / PACKS % F.size_y;
      const int quad = task.number / PACKS / F.size_y;
      const float *inputs = shared_floats(tap_y * X.line + DEEP * pack);
      Tile<4 * F.size_x, DEEP> sums = {};
      Tile<4, 1> bias_sums = {};
      const auto add = [&](int filter, float delta, const float *line) {
        bias_sums.at[filter][0] += delta;
#pragma unroll
        for (int tap_x = 0; tap_x < F.size_x; tap_x++) {
          const Floats<DEEP> in = *(const Floats<DEEP> *)(line + tap_x * X.place);
#pragma unroll
          for (int c = 0; c < DEEP; c++)
            sums.at[4 * tap_x + filter][c] = fmaf(delta, in.at[c], sums.at[4 * tap_x + filter][c]);
        }
      };
      const Spot first = {0, 0, (int)task.lane, 4 * quad}; // an image's deltas have no gaps
      for_each_term<ROWS * places_of(V), LANES, MAX_POOL && DEEP == 1 ? 2 : 1>(
          task.lane, [&](int offset) {
            if constexpr (MAX_POOL) {
              const Quad deltas = *(const Quad *)(first.in(V.deltas) + offset * V.deltas.place);
              const Argmaxes chosen = *(const Argmaxes *)(argmax(first) + offset * F.choices.place);
#pragma unroll
              for (int filter = 0; filter < 4; filter++)
                if (!F.sparse || DEEP == 1 || LANES >= 8 || deltas.at[filter] != 0)
                  add(filter, deltas.at[filter], inputs + chosen[filter]);
            } else {
              Spot spot = spot_of<VALUE>((task.lane + offset) * 4 * V.quads);
              spot.channel = 4 * quad;
              const float *corner = inputs + corner_of(spot);
#pragma unroll
              for (int y = 0; y < F.pool_y; y++) {
                Quad deltas[F.pool_x];
                find_deltas(spot, y, true, deltas);
#pragma unroll
                for (int i = 0; i < 4 * F.pool_x; i++)
                  add(i % 4, deltas[i / 4].at[i % 4], corner + y * X.line + i / 4 * X.place);
              }
            }
          });
      float *line = gradients + (weight_offset<VALUE>(quad, 0, tap_y * LINE) + DEEP * pack);
      emit_totals<LANES>(sums, there, [&](unsigned i, int column, const auto &totals) {
        const auto vector = as_vector(totals);
        *(Floats<sizeof vector / 4> *)(line + (i % 4 * 4 * V.units * V.pitch + i / 4 * F.channels +
                                               column)) = vector;
      });
      if constexpr (BIASED)
        emit_totals<LANES>(bias_sums, there && !tap_y && !pack,
                           [&](int filter, int, const auto &total) {
                             gradients[weight_offset<VALUE>(quad, filter, V.inputs)] = total[0];
                           });
    });
  }
};

// The parameters during a run, in patches (format.h): moving them in and out, applying the
// optimiser, and packing them as tiles. Their padding stays zero.
#pragma once

#include "backend/cuda/tiles/task.cuh"

// The place in a patch of a unit's weight from an input, both counted within the patch.
FORMULA unsigned place_in_patch(unsigned unit, unsigned input) {
  return unit / 2 % 2 * 128 + (unit / 4 * 2 + unit % 2) * STEP + input;
}

// A member's layer.
struct Parameters {
  const Task &task;
  unsigned number;

  __device__ __forceinline__ const TiledLayer &layer() const {
    return layers[number];
  }
  __device__ __forceinline__ unsigned units() const {
    return layer().width;
  }
  __device__ __forceinline__ unsigned inputs() const {
    return layers[number - 1].width;
  }
  __device__ __forceinline__ unsigned patches_across() const {
    return (inputs() + STEP - 1) / STEP;
  }
  __device__ __forceinline__ unsigned patches_down() const {
    return (units() + STEP - 1) / STEP;
  }
  // Offsets in an array, in floats.
  __device__ __forceinline__ unsigned biases() const {
    return patches_down() * patches_across() * PATCH;
  }
  __device__ __forceinline__ unsigned weight(unsigned unit, unsigned input) const {
    return (unit / STEP * patches_across() + input / STEP) * PATCH +
           place_in_patch(unit % STEP, input % STEP);
  }
  __device__ __forceinline__ float *array(int which) const {
    return (float *)(task.scratch() + layer().state_at) + which * (Offset)layer().floats;
  }
  __device__ __forceinline__ float *partial(unsigned split) const {
    return (float *)(task.scratch() + layer().partials_at) + split * (Offset)layer().floats;
  }

  // The gradients of a weighted batch are still to be divided by this.
  __device__ __forceinline__ float total_weight() const {
    float sum = 0;
#pragma unroll 8
    for (unsigned tile = LANE; WEIGHTED && tile * SIDE < task.rows; tile += 32) {
      const Quad four = ((const Quad *)(task.scratch() + WEIGHT_SUMS_AT))[tile];
      sum += (four.at[0] + four.at[1]) + (four.at[2] + four.at[3]);
    }
    return WEIGHTED ? warp_sum(sum) : 1;
  }

  template <int COUNT> struct State { Floats<COUNT> arrays[STATE_ARRAYS]; };
  template <int COUNT> __device__ __forceinline__ State<COUNT> fetch(unsigned at) const {
    State<COUNT> state;
    unrolled<STATE_ARRAYS>([&](int i) { state.arrays[i] = *(Floats<COUNT> *)(array(i) + at); });
    return state;
  }
  // Applies the optimiser to what was fetched, and returns the new parameters.
  template <int COUNT>
  __device__ __forceinline__ Floats<COUNT> update(unsigned at, State<COUNT> state,
                                                  Floats<COUNT> gradients, const StepParams &params,
                                                  float total) const {
    const float factor = WEIGHTED ? normalized_weight(1, total) : 1;
    unrolled<COUNT>([&](int i) {
      float *parameter = state.arrays[0].at + i;
      write_parameter(parameter, COUNT,
                      optimizer_update(OPTIMIZER, params, read_parameter(parameter, COUNT),
                                       gradients.at[i] * factor));
    });
    unrolled<STATE_ARRAYS>([&](int i) { *(Floats<COUNT> *)(array(i) + at) = state.arrays[i]; });
    return state.arrays[0];
  }

  // STAGE_IMPORT and STAGE_EXPORT. A unit's bias goes as one more column.
  __device__ __forceinline__ void move(bool importing) const {
    const unsigned columns = patches_across() * STEP;
    float *near[MOVED_EACH], *far[MOVED_EACH];
    unrolled<MOVED_EACH>([&](int k) {
      const unsigned i = (task.index * MOVED_EACH + k) * THREADS + THREAD;
      const bool bias = i >= biases();
      const unsigned unit = bias ? i - biases() : i / columns, input = bias ? 0 : i % columns;
      near[k] = i >= layer().floats ? nullptr : array(0) + (bias ? i : weight(unit, input));
      far[k] = !near[k] || unit >= units() || input >= inputs()
                   ? nullptr
                   : task.own_state() +
                         (bias ? layer().bias + unit : layer().weights + unit * inputs() + input);
    });
#pragma unroll 1
    for (Offset which = 0; which < STATE_ARRAYS; which++) {
      const Offset here = which * layer().floats, there = which * PARAMETER_COUNT;
      float numbers[MOVED_EACH];
      unrolled<MOVED_EACH>([&](int k) {
        numbers[k] = !far[k] ? 0 : *(importing ? far[k] + there : near[k] + here);
      });
      unrolled<MOVED_EACH>([&](int k) {
        if (importing ? near[k] : far[k])
          *(importing ? near[k] + here : far[k] + there) = numbers[k];
      });
    }
  }

  // STAGE_APPLY. A lane has a quad, and `sharers` warps deal its splits among them.
  __device__ __forceinline__ void apply(unsigned sharers) const {
    const unsigned sharer = WARP % sharers;
    const unsigned wanted = 4 * ((task.index * WARPS + WARP) / sharers * 32 + LANE);
    const unsigned at = min(wanted, layer().floats - 4);
    const State<4> state = sharer ? State<4>{} : fetch<4>(at);
    Quad sum = {};
    const auto add = [&](Quad more) { unrolled<4>([&](int i) { sum.at[i] += more.at[i]; }); };
    constexpr int AT_ONCE = 12;
#pragma unroll 1
    for (unsigned first = sharer; first < layer().splits; first += AT_ONCE * sharers) {
      Quad parts[AT_ONCE];
      unrolled<AT_ONCE>([&](int i) {
        const unsigned split = first + i * sharers;
        parts[i] = split < layer().splits ? *(const Quad *)(partial(split) + at) : Quad{};
      });
      unrolled<AT_ONCE>([&](int i) { add(parts[i]); });
    }
    const float total = total_weight();
    ((Quad *)shared)[THREAD] = sum;
    __syncthreads();
    if (sharer || at != wanted)
      return;
    for (unsigned other = 1; other < sharers; other++)
      add(((Quad *)shared)[THREAD + 32 * other]);
    update(at, state, sum, task.params(), total);
  }
};

// One tile of a layer's weights, which a warpgroup has, with its units' biases if it is the first
// in its row.
struct WeightTile : Parameters {
  unsigned down, across;

  __device__ __forceinline__ bool has_units() const {
    return down * STEPS + MY_WARP < patches_down();
  }
  __device__ __forceinline__ bool has_patch(int step) const {
    return has_units() && across * STEPS + step < patches_across();
  }
  __device__ __forceinline__ bool has_biases() const {
    return BIASED && !across;
  }
  __device__ __forceinline__ unsigned quad_at(int step, int half) const {
    return ((down * STEPS + MY_WARP) * patches_across() + across * STEPS + step) * PATCH +
           128 * half + 4 * LANE;
  }
  // The first two of four lanes look after their rows' biases.
  __device__ __forceinline__ bool owns_bias() const {
    return has_biases() && has_units() && LANE % 4 < 2;
  }
  __device__ __forceinline__ unsigned bias_unit() const {
    return down * SIDE + my_unit(LANE % 2);
  }
  __device__ __forceinline__ unsigned packed_offset() const {
    return down * strip_of(layers[number - 1]) + across * TILE_BYTES;
  }
  __device__ __forceinline__ char *packed() const {
    return task.scratch() + layer().packed_at + packed_offset();
  }

  __device__ __forceinline__ void store(char *tile, const Fragment &weights, float bias) const {
    store_tile<false>(tile, pack<STEPS, false>(weights),
                      layers[number - 1].columns / STEP - across * STEPS);
    if (has_biases() && LANE % 4 < 2)
      ((TileHeader *)tile)->lines[my_unit(LANE % 2)] = bias;
  }

  // STAGE_PACK. Without training there are no patches, and it reads the member's own parameters.
  __device__ __forceinline__ void pack_to(char *tile) const {
    Fragment weights;
    const float *own = task.own_state();
    for_each_quad([&](int step, int half) {
      const unsigned unit = down * SIDE + my_unit(half), input = across * SIDE + my_column(step);
      Quad four = {};
      if (TRAINING && has_patch(step))
        four = *(const Quad *)(array(0) + quad_at(step, half));
      unrolled<4 * !TRAINING>([&](int i) {
        if (unit < units() && input + i < inputs())
          four.at[i] = __ldg(own + layer().weights + unit * inputs() + input + i);
      });
      weights.set(step, half, four);
    });
    store(tile, weights,
          !owns_bias() || bias_unit() >= units() ? 0
          : TRAINING                             ? array(0)[biases() + bias_unit()]
                                                 : __ldg(own + layer().bias + bias_unit()));
  }

  // A padding input need not be zero, since its activation may not be.
  __device__ __forceinline__ Quad gradient_quad(const Fragment &sums, int step, int half) const {
    Quad four = sums.quad(step, half);
    const int left = inputs() - across * SIDE - my_column(step);
    unrolled<4>([&](int i) { four.at[i] = i < left ? four.at[i] : 0; });
    return four;
  }

  template <int USED = STEPS>
  __device__ __forceinline__ void store_partial(unsigned split, const Fragment &sums) const {
    for_each_quad<USED>([&](int step, int half) {
      if (has_patch(step))
        *(Quad *)(partial(split) + quad_at(step, half)) = gradient_quad(sums, step, half);
    });
  }
  // The same, from sums whose rows are inputs and whose columns are units.
  template <int USED>
  __device__ __forceinline__ void store_transposed(unsigned split, const Fragment &sums) const {
    for_each_quad<USED>([&](int step, int half) {
      const unsigned unit = down * SIDE + my_column(step), input = across * SIDE + my_unit(half);
      if (input / STEP < patches_across())
        unrolled<4>([&](int i) {
          partial(split)[weight(unit + i, input)] =
              input < inputs() ? sums.quad(step, half).at[i] : 0;
        });
    });
  }
  __device__ __forceinline__ void store_partial_biases(unsigned split, Pair sums) const {
    if (owns_bias())
      partial(split)[biases() + bias_unit()] = LANE % 2 ? sums.at[1] : sums.at[0];
  }

  __device__ __forceinline__ void prefetch() const {
    if (has_patch(LANE / 8))
      unrolled<STATE_ARRAYS>([&](int i) { prefetch_line(array(i) + quad_at(0, 0) + 28 * LANE); });
  }

  // The update as a matmul's epilogue, with AT_ONCE steps' loads in flight. It packs the tile too.
  template <int AT_ONCE>
  __device__ __forceinline__ void update_from(Fragment &sums, Pair bias_sums, float total) const {
    const StepParams params = task.params();
    const State<1> bias_state = owns_bias() ? fetch<1>(biases() + bias_unit()) : State<1>{};
    unrolled<STEPS / AT_ONCE>([&](int round) {
      State<4> states[AT_ONCE][2];
      for_each_quad<AT_ONCE>([&](int i, int half) {
        const int step = round * AT_ONCE + i;
        states[i][half] = fetch<4>(has_patch(step) ? quad_at(step, half) : 0);
      });
      for_each_quad<AT_ONCE>([&](int i, int half) {
        const int step = round * AT_ONCE + i;
        sums.set(step, half,
                 has_patch(step) ? update(quad_at(step, half), states[i][half],
                                          gradient_quad(sums, step, half), params, total)
                                 : Quad{});
      });
    });
    const Floats<1> gradient = {LANE % 2 ? bias_sums.at[1] : bias_sums.at[0]};
    store(packed(), sums,
          owns_bias() ? update(biases() + bias_unit(), bias_state, gradient, params, total).at[0]
                      : 0);
  }
};

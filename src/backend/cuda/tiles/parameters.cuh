// The parameters during a run, in patches (format.h): moving them in and out, applying the
// optimiser, and packing them as tiles. Their padding stays zero.
#pragma once

#include "backend/cuda/tiles/task.cuh"

// The place in a patch of a unit's weight from an input, both counted within the patch.
FORMULA unsigned place_in_patch(unsigned unit, unsigned input) {
  return unit / 2 % 2 * 128 + (unit / 4 * 2 + unit % 2) * STEP + input;
}

// A layer's padded parameters.
struct PaddedLayer {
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
};

// Copies the first arrays of all members' states to their padded form, or back. A unit's bias goes
// as one more column.
FORMULA void move_state(char *memory, const TiledRun &launch) {
  constexpr int AT_ONCE = 16;
#pragma unroll 1
  for (unsigned number = 1, task = BLOCK; number <= LAYERS; number++) {
    const PaddedLayer its{number};
    const unsigned floats = its.layer().floats, each = divide_up(floats, AT_ONCE * THREADS);
    const unsigned tasks = each * launch.moved_arrays * launch.member_count,
                   columns = its.patches_across() * STEP;
#pragma unroll 1
    for (; task < tasks; task += BLOCKS) {
      const Offset array = task / each % launch.moved_arrays,
                   member = task / each / launch.moved_arrays;
      float *own = (float *)(memory + launch.state.start + member * launch.state.stride) +
                   array * PARAMETER_COUNT;
      float *padded = (float *)(memory + launch.padded_state.start +
                                member * launch.padded_state.stride + its.layer().state_at) +
                      array * floats;
      int from[AT_ONCE], to[AT_ONCE]; // -1 for nowhere
      unrolled<AT_ONCE>([&](int k) {
        const unsigned i = (task % each * AT_ONCE + k) * THREADS + THREAD;
        const bool bias = i >= its.biases();
        const unsigned unit = bias ? i - its.biases() : i / columns, input = bias ? 0 : i % columns;
        const int near = i >= floats ? -1 : bias ? i : its.weight(unit, input);
        const int far = near < 0 || unit >= its.units() || input >= its.inputs() ? -1
                        : bias ? its.layer().bias + unit
                               : its.layer().weights + unit * its.inputs() + input;
        from[k] = launch.pads ? far : near, to[k] = launch.pads ? near : far;
      });
      float numbers[AT_ONCE];
      unrolled<AT_ONCE>(
          [&](int k) { numbers[k] = from[k] < 0 ? 0 : (launch.pads ? own : padded)[from[k]]; });
      unrolled<AT_ONCE>([&](int k) {
        if (to[k] >= 0)
          (launch.pads ? padded : own)[to[k]] = numbers[k];
      });
    }
    task -= tasks;
  }
}

// A member's layer.
struct Parameters : PaddedLayer {
  const Task &task;

  __device__ __forceinline__ float *array(int which) const {
    return (float *)(task.own(task.launch.padded_state) + layer().state_at) +
           which * (Offset)layer().floats;
  }
  __device__ __forceinline__ float *partial(unsigned split) const {
    return (float *)(task.scratch() + layer().partials_at) + split * (Offset)layer().floats;
  }

  // The gradients of a weighted batch are still to be divided by this.
  __device__ __forceinline__ float total_weight() const {
    float sum = 0;
#pragma unroll 8
    for (unsigned tile = LANE; WEIGHTED && tile * SIDE < task.rows(); tile += 32) {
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
};

// STAGE_APPLY. A lane has a quad, and a few warps deal its splits among them.
FORMULA void apply_partials(const Task &task) {
  const Parameters its{{task.stage.layer}, task};
  const unsigned sharers = task.stage.across, sharer = WARP % sharers, splits = its.layer().splits;
  const unsigned wanted = 4 * ((task.index * WORKER_WARPS + WARP) / sharers * 32 + LANE);
  const unsigned at = min(wanted, its.layer().floats - 4);
  const Quad *first = (const Quad *)(its.partial(sharer) + at);
  const unsigned apart = sharers * its.layer().floats / 4;
  task.await_together();
  if (!task.rows())
    return;
  const auto state = its.fetch<4>(at);
  const StepParams params = task.published_params();
  Quad sum = {};
  const auto add = [&](Quad more) { unrolled<4>([&](int i) { sum.at[i] += more.at[i]; }); };
  constexpr int AT_ONCE = 17;
#pragma unroll 1
  for (unsigned split = sharer; split < splits;
       split += AT_ONCE * sharers, first += AT_ONCE * (Offset)apart) {
    Quad parts[AT_ONCE];
    unrolled<AT_ONCE>([&](int i) {
      parts[i] = split + i * sharers < splits ? first[i * (Offset)apart] : Quad{};
    });
    unrolled<AT_ONCE>([&](int i) { add(parts[i]); });
  }
  const float total = its.total_weight();
  ((Quad *)shared)[THREAD] = sum;
  workers_barrier();
  if (sharer || at != wanted)
    return;
  for (unsigned other = 1; other < sharers; other++)
    add(((Quad *)shared)[THREAD + 32 * other]);
  its.update(at, state, sum, params, total);
}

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
    const float *own = (const float *)task.own(task.launch.state);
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
  __device__ __forceinline__ void update_from(Fragment &sums, Pair bias_sums,
                                              const StepParams &params, float total) const {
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

// STAGE_PACK. A warpgroup has one tile.
FORMULA void pack_weights(const Task &task) {
  const unsigned nth = task.index * WARPGROUPS + MY_WARPGROUP, across = task.stage.across;
  const WeightTile tile{{{task.stage.layer}, task}, nth / across, nth % across};
  task.await_together();
  if (tile.down * SIDE < tile.units())
    tile.pack_to(tile.packed());
}

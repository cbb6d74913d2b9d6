// The update of the copies. A thread, or a few lanes, sum the gradient of a tile of 4 by 4 weights
// over the whole batch and apply the optimiser. A bias is a weight whose input is 1.
//
// Under a local update a block has all of its own tiles, and their operands are at hand. Otherwise
// it has a patch of one layer's, with no more tiles than threads. It streams the patch's columns of
// the published values and deltas through two stages, which lie where its weights were.
#pragma once

#include "backend/cuda/replicas/pass.cuh"

constexpr int UPDATE_ROWS = PASSES * ROWS;
constexpr int PATCHES = SHAPE_patches, PATCH_TILES = SHAPE_patch_tiles; // the most in one
constexpr int UPDATE_LANES = SHAPE_update_lanes;
// A stage is [quad][STAGE_PITCH] quads: a patch's deltas, and then its values.
constexpr int STAGE = SHAPE_stage, STAGE_ROWS = SHAPE_stage_rows, STAGE_PITCH = STAGE_ROWS | 1;
constexpr int STAGES = LOCAL_UPDATE ? 1 : COLUMN / STAGE_ROWS; // that a batch fills
constexpr int ONE_AT = SHAPE_one_at;                           // the quad 1, 0, 0, 0

// A tile's operands in shared memory, and its weights among the copies. All layers so share the
// code of the update.
struct WeightTile {
  int values, value_pitch, deltas, delta_pitch;
  int weights, unit_pitch;
  bool there;
};

template <int VALUE> struct Patch {
  static constexpr Replicated V = VALUES[VALUE], IN = VALUES[VALUE - 1];
  static constexpr int TALL = V.patch_units, WIDE = V.patch_inputs;
  int top, left;

  __device__ __forceinline__ Patch(unsigned number) {
    constexpr int ACROSS = AFFINE<VALUE> ? 1 : divide_up(V.all_inputs + BIASED, WIDE);
    top = number / ACROSS * TALL;
    left = AFFINE<VALUE> ? top : number % ACROSS * WIDE;
  }

  __device__ __forceinline__ void stage(const float *exchange, unsigned part) const {
    constexpr int DELTAS = V.quads * (V.sliced ? CLUSTER : 1);
    constexpr int INPUTS = places_of(IN) * IN.quads * (IN.sliced ? CLUSTER : 1);
    const Quad *published = (const Quad *)exchange + part * STAGE_ROWS;
    Quad *stage = (Quad *)shared_floats(COPY_AT) + part % 2 * (STAGE / 4);
    constexpr int LANES = lanes_for(STAGE_ROWS);
    deal<TALL + WIDE, THREADS / LANES, 1>(THREAD / LANES, [&](int quad) {
      const Quad *from =
          published +
          (quad < TALL ? V.all_deltas / 4 + min(top + quad, DELTAS - 1) * COLUMN
                       : IN.all_values / 4 + min(left + quad - TALL, INPUTS - 1) * COLUMN) +
          THREAD % LANES;
      Quad *to = stage + (quad * STAGE_PITCH + THREAD % LANES);
      for_each_term<STAGE_ROWS, LANES, 4>(THREAD % LANES,
                                          [&](int row) { begin_copy<16>(to + row, from + row); });
    });
  }

  __device__ __forceinline__ WeightTile tile(unsigned number) const {
    constexpr int PAIR = !AFFINE<VALUE> && TALL % 2 == 0 && !LOCAL_UPDATE ? 2 : 1; // see `multiply`
    const unsigned across = number / PAIR % WIDE;
    const unsigned down = AFFINE<VALUE> ? across : number / PAIR / WIDE * PAIR + number % PAIR;
    const unsigned unit = top + down, input = left + across;
    const bool bias = AFFINE<VALUE> ? number >= WIDE : input == V.all_inputs;
    const bool there = AFFINE<VALUE>
                           ? number < (1 + BIASED) * WIDE && input < V.all_inputs
                           : down < TALL && unit < V.all_units && input < V.all_inputs + BIASED;
    const unsigned rank = V.split == BY_OUTPUTS           ? unit / V.units
                          : V.split == BY_INPUTS && !bias ? input / V.inputs
                                                          : 0;
    const int column = AFFINE<VALUE> ? input + bias * V.inputs : bias ? V.inputs : input % V.inputs;
    const int values = LOCAL_UPDATE ? IN.value_operand.at + 4 * across
                                    : COPY_AT + 4 * (TALL + across) * STAGE_PITCH;
    return {bias ? ONE_AT : values,
            bias           ? 0
            : LOCAL_UPDATE ? IN.value_operand.row
                           : 4,
            (int)(LOCAL_UPDATE ? V.delta_operand.at + 4 * down : COPY_AT + 4 * down * STAGE_PITCH),
            V.delta_operand.row,
            (int)rank * COPY + weight_offset<VALUE>(AFFINE<VALUE> ? 0 : unit % V.units, 0, column),
            4 * V.units * V.pitch,
            there};
  }
};

// Calls work(the patch, a number within it) for the layer that has patch `number`, or under a local
// update that tile.
template <int VALUE = 1, class Work> FORMULA void with_patch(unsigned number, Work work) {
  constexpr int FIRST = VALUES[VALUE].first, COUNT = VALUES[VALUE].count;
  if constexpr (COUNT > 0)
    if (number - FIRST < COUNT)
      work(Patch<VALUE>(LOCAL_UPDATE ? 0 : number - FIRST), number - FIRST);
  if constexpr (VALUE < LAYERS)
    with_patch<VALUE + 1>(number, work);
}

struct Update {
  float *exchange;
  const StepParams &params;
  float weight; // of the batch's rows, if they have weights

  template <int COUNT> struct State { Floats<COUNT> arrays[STATE_ARRAYS]; };

  template <int COUNT> __device__ __forceinline__ State<COUNT> load(const float *at) const {
    State<COUNT> state;
#pragma unroll
    for (int i = 0; i < STATE_ARRAYS; i++)
      state.arrays[i] = *(const Floats<COUNT> *)(at + i * MOMENT_DISTANCE);
    return state;
  }

  template <int COUNT>
  __device__ __forceinline__ void apply(float *at, State<COUNT> state,
                                        const float (&gradients)[COUNT]) const {
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      float *own = (float *)&state + i;
      write_parameter(
          own, COUNT,
          optimizer_update(OPTIMIZER, params, read_parameter(own, COUNT),
                           WEIGHTED ? gradients[i] * normalized_weight(1, weight) : gradients[i]));
    }
#pragma unroll
    for (int i = 0; i < STATE_ARRAYS; i++)
      *(Floats<COUNT> *)(at + i * MOMENT_DISTANCE) = state.arrays[i];
  }

  __device__ __forceinline__ void stage(unsigned patch, unsigned part) const {
    if constexpr (!LOCAL_UPDATE)
      with_patch(patch, [&](auto own, unsigned) { own.stage(exchange, part); });
  }

  // The tiles' weights are loaded while the stage fills.
  __device__ __forceinline__ void update_patch(unsigned patch) const {
    typedef Split<4, 4, UPDATE_LANES> Lanes;
    constexpr int TALL = Lanes::Totals::TALL, WIDE = Lanes::Totals::WIDE;
    const Share share = Lanes::share();
#pragma unroll 1
    for (int round = 0; round < divide_up(PATCH_TILES * UPDATE_LANES, THREADS); round++) {
      const Task task = task_in<UPDATE_LANES>(round);
      WeightTile tile = {};
      with_patch(LOCAL_UPDATE ? task.number : patch, [&](auto own, unsigned number) {
        tile = own.tile(LOCAL_UPDATE ? number : task.number);
      });
      const bool mine = tile.there && share.row < share.end;
      float *at =
          first_copy(exchange) + (tile.weights + share.row * tile.unit_pitch + share.column);
      State<WIDE> states[TALL];
#pragma unroll
      for (int r = 0; mine && r < TALL; r++)
        states[r] = load<WIDE>(at + r * tile.unit_pitch);
      Tile<4, 4> sums = {};
#pragma unroll 1
      for (int part = 0; part < STAGES; part++) {
        if constexpr (!LOCAL_UPDATE) {
          finish_copies();
          __syncthreads();
          if (part + 1 < STAGES)
            stage(patch, part + 1);
        }
        const int delta_pitch = LOCAL_UPDATE ? tile.delta_pitch : 4;
        const float *values = shared_floats(tile.values + task.lane * tile.value_pitch +
                                            (tile.value_pitch ? part % 2 * STAGE : 0));
        const float *deltas =
            shared_floats(tile.deltas + task.lane * delta_pitch + part % 2 * STAGE);
        if (tile.there)
          for_each_term<STAGE_ROWS, UPDATE_LANES, 8>(task.lane, [&](int row) {
            const Quad value = *(const Quad *)(values + row * tile.value_pitch),
                       delta = *(const Quad *)(deltas + row * delta_pitch);
#pragma unroll
            for (int i = 0; i < 16; i++)
              sums.at[i / 4][i % 4] = fmaf(delta.at[i / 4], value.at[i % 4], sums.at[i / 4][i % 4]);
          });
      }
      if (!__any_sync(~0u, tile.there))
        continue;
      const auto totals = Lanes::add_up(sums);
#pragma unroll
      for (int r = 0; mine && r < TALL; r++)
        apply(at + r * tile.unit_pitch, states[r], totals.at[r]);
    }
  }

  // A few lanes add up the passes' gradients of a quad of the convolutions' weights. The warps of
  // all blocks take turns at the quads, from the last warp down.
  template <int EACH> __device__ __forceinline__ void update_filters() const {
    constexpr int LANES = SHAPE_filter_lanes, ABREAST = 32 / LANES;
    constexpr int FLOATS = (LOCAL_UPDATE ? 1 : CLUSTER) * EACH;
    typedef Split<1, 4, LANES, 1, ABREAST> Lanes;
    const unsigned blocks = LOCAL_UPDATE ? 1 : gridDim.x;
    const float *partials = LOCAL_UPDATE ? shared_floats(PARTIALS_AT) : exchange + PARTIALS_AT;
    const Share share = Lanes::share();
#pragma unroll 1
    for (unsigned first = 4 * ABREAST * ((WARPS - 1 - WARP) * blocks + BLOCK % blocks);
         first < FLOATS; first += 4 * ABREAST * WARPS * blocks) {
      const unsigned wanted = first + 4 * (LANE % ABREAST), own = min(wanted, FLOATS - 4);
      float *at = first_copy(exchange) + (own / EACH * COPY + own % EACH + share.column);
      const bool mine = wanted < FLOATS && share.row < share.end;
      State<Lanes::Totals::WIDE> state;
      if (mine)
        state = load<Lanes::Totals::WIDE>(at);
      Tile<1, 4> sums = {};
      const float *parts = partials + (LANE / ABREAST * FLOATS + own);
      for_each_term<PASSES, LANES, 16>(LANE / ABREAST, [&](int pass) {
        const Quad part = *(const Quad *)(parts + pass * FLOATS);
#pragma unroll
        for (int i = 0; i < 4; i++)
          sums.at[0][i] += part.at[i];
      });
      const auto totals = Lanes::add_up(sums);
      if (mine)
        apply(at, state, totals.at[0]);
    }
  }

  // `row_weights` are those of the batch's rows.
  __device__ __forceinline__ void go(const float *row_weights) {
#pragma unroll 1
    for (unsigned patch = LOCAL_UPDATE ? 0 : BLOCK, round = 0;; patch += gridDim.x, round++) {
      stage(patch, 0);
      if (WEIGHTED && !round) {
        deal<UPDATE_ROWS, 32, 8>(LANE, [&](int row) { weight += row_weights[row]; });
        weight = warp_sum(weight);
      }
      if constexpr (FILTERS > 0)
        if (!round)
          update_filters<FILTERS>();
      if (patch < PATCHES)
        update_patch(patch);
      if (LOCAL_UPDATE || patch + gridDim.x >= PATCHES)
        return;
      __syncthreads();
    }
  }
};

// The parameters during a run, in patches (format.h): moving them in and out, applying the
// optimiser, and packing them as tiles. Their padding stays zero.
#pragma once

#include "backend/cuda/tiles/task.cuh"

// The place in a patch of a unit's weight from an input, both counted within the patch.
FORMULA unsigned place_in_patch(unsigned unit, unsigned input) {
  return unit / 2 % 2 * 128 + (unit / 4 * 2 + unit % 2) * CHUNK + input;
}

constexpr bool has_padding(int value = 0) {
  return value < LAYERS && (WIDTH_LIST[value] % CHUNK || has_padding(value + 1));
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
    return (inputs() + CHUNK - 1) / CHUNK;
  }
  __device__ __forceinline__ unsigned patches_down() const {
    return (units() + CHUNK - 1) / CHUNK;
  }
  // Offsets in an array, in floats.
  __device__ __forceinline__ unsigned biases() const {
    return patches_down() * patches_across() * PATCH;
  }
  __device__ __forceinline__ unsigned weight(unsigned unit, unsigned input) const {
    return (unit / CHUNK * patches_across() + input / CHUNK) * PATCH +
           place_in_patch(unit % CHUNK, input % CHUNK);
  }
};

// Copies the first arrays of all members' states to their padded form, or back. A warp takes a few
// patches at a time. The biases go as one more row of patches, each with one row.
FORMULA void move_state(char *memory, const TiledRun &launch) {
  constexpr int PATCHES = 4, EACH = PATCH / 32;
#pragma unroll 1
  for (unsigned number = 1, task = BLOCK * WARPS + WARP; number <= LAYERS; number++) {
    const PaddedLayer its{number};
    const unsigned across = divide_up(its.patches_across(), PATCHES) + BIASED,
                   each = across * its.patches_down();
    const unsigned tasks = each * launch.prepares * launch.member_count;
#pragma unroll 1
    for (; task < tasks; task += BLOCKS * WARPS) {
      const Offset array = task / each % launch.prepares, member = task / each / launch.prepares;
      float *own = (float *)(memory + launch.state.start + member * launch.state.stride) +
                   array * PARAMETER_COUNT;
      float *padded = (float *)(memory + launch.prepared.start + member * launch.prepared.stride +
                                its.layer().state_at) +
                      array * its.layer().floats;
      const auto fetch = [&](float *near, float *far, bool there) {
        return !there ? 0 : launch.restores ? *near : *far;
      };
      const auto put = [&](float *near, float *far, bool there, float number) {
        if (!launch.restores || there)
          *(launch.restores ? far : near) = number;
      };
      const unsigned top = task % each / across * CHUNK, left = task % across * PATCHES * CHUNK;
      if (BIASED && task % across == across - 1) {
        float *near = padded + its.biases() + top + LANE,
              *far = own + its.layer().bias + top + LANE;
        if (const bool there = top + LANE < its.units(); LANE < CHUNK)
          put(near, far, there, fetch(near, far, there));
        continue;
      }
      const auto for_each = [&](auto work) {
        unrolled<PATCHES * EACH>([&](int k) {
          const unsigned row = 2 * (k % EACH) + LANE / CHUNK,
                         column = k / EACH * CHUNK + LANE % CHUNK;
          if (left + k / EACH * CHUNK < its.inputs())
            work(k,
                 padded + its.weight(top, left) + k / EACH * PATCH +
                     place_in_patch(row, column % CHUNK),
                 own + its.layer().weights + (top + row) * its.inputs() + left + column,
                 top + row < its.units() && left + column < its.inputs());
        });
      };
      float numbers[PATCHES * EACH];
      for_each([&](int k, auto... place) { numbers[k] = fetch(place...); });
      for_each([&](int k, auto... place) { put(place..., numbers[k]); });
    }
    task -= tasks;
  }
}

// The members' state overflows the L2 cache, so its loads and stores are marked evict-first.
constexpr bool STATE_STREAMS = SHAPE_state_streams;

template <int COUNT> FORMULA Floats<COUNT> load_state(const float *at) {
  if constexpr (STATE_STREAMS && COUNT == 4) {
    const float4 four = __ldcs((const float4 *)at);
    return {four.x, four.y, four.z, four.w};
  }
  return *(const Floats<COUNT> *)at;
}
template <int COUNT> FORMULA void store_state(float *at, Floats<COUNT> numbers) {
  if constexpr (STATE_STREAMS && COUNT == 4)
    __stcs((float4 *)at, {numbers.at[0], numbers.at[1], numbers.at[2], numbers.at[3]});
  else
    *(Floats<COUNT> *)at = numbers;
}

// Neighbouring parameters and their moments.
template <int COUNT> struct State {
  Floats<COUNT> arrays[STATE_ARRAYS];

  // Their arrays are `apart` floats apart.
  __device__ __forceinline__ void fetch(const float *at, Offset apart) {
    unrolled<STATE_ARRAYS>([&](int i) { arrays[i] = load_state<COUNT>(at + i * apart); });
  }
  // Applies the optimiser, stores the results, and returns the new parameters. The gradients of a
  // weighted batch are still to be multiplied by `factor`.
  __device__ __forceinline__ Floats<COUNT> update(float *at, Offset apart, Floats<COUNT> gradients,
                                                  const StepParams &params, float factor) {
    unrolled<COUNT>([&](int i) {
      float *parameter = arrays[0].at + i;
      write_parameter(parameter, COUNT,
                      optimizer_update(OPTIMIZER, params, read_parameter(parameter, COUNT),
                                       WEIGHTED ? gradients.at[i] * factor : gradients.at[i]));
    });
    unrolled<STATE_ARRAYS>([&](int i) { store_state(at + i * apart, arrays[i]); });
    return arrays[0];
  }
};

// 1 over the total weight of a weighted batch.
FORMULA float weight_factor(const Task &task) {
  float sum = 0;
#pragma unroll 8
  for (unsigned tile = LANE; WEIGHTED && tile * SIDE < task.rows(); tile += 32) {
    const Quad four = ((const Quad *)(task.scratch() + WEIGHT_SUMS_AT))[tile];
    sum += (four.at[0] + four.at[1]) + (four.at[2] + four.at[3]);
  }
  const float total = WEIGHTED ? warp_sum(sum) : 1;
  return normalized_weight(1, total);
}

// A member's layer.
struct Parameters : PaddedLayer {
  const Task &task;

  __device__ __forceinline__ float *state() const {
    return (float *)(task.own(task.launch.prepared) + layer().state_at);
  }
  __device__ __forceinline__ float *partial(unsigned split) const {
    return (float *)(task.scratch() + layer().partials_at) + split * (Offset)layer().floats;
  }
};

// STAGE_APPLY. A lane has a few quads, and a few warps deal their splits among them.
FORMULA void apply_partials(const Task &task) {
  constexpr int QUADS = SHAPE_applied_quads, AT_ONCE = LOADED_QUADS / QUADS;
  const Parameters its{{task.stage.layer}, task};
  const unsigned sharers = task.stage.across, sharer = WARP % sharers, splits = its.layer().splits;
  const unsigned floats = its.layer().floats;
  const unsigned first = 4 * ((task.index * WORKER_WARPS + WARP) / sharers * 32 * QUADS + LANE);
  const auto for_each = [&](auto work) {
    unrolled<QUADS>([&](int k) {
      if (first + 128 * k < floats)
        work(k, first + 128 * k);
    });
  };
  task.await_together();
  if (!task.rows())
    return;
  State<4> states[QUADS];
  Quad sums[QUADS] = {};
  for_each([&](int k, unsigned at) { states[k].fetch(its.state() + at, floats); });
  const StepParams params = task.published_params();
  const auto add = [&](int k, Quad more) {
    unrolled<4>([&](int i) { sums[k].at[i] += more.at[i]; });
  };
#pragma unroll 1
  for (unsigned split = sharer; split < splits; split += AT_ONCE * sharers) {
    Quad parts[AT_ONCE][QUADS] = {};
    const float *partial = its.partial(split);
    unrolled<AT_ONCE>([&](int i) {
      if (split + i * sharers < splits)
        for_each([&](int k, unsigned at) { parts[i][k] = *(const Quad *)(partial + at); });
      partial += sharers * (Offset)floats;
    });
    unrolled<AT_ONCE * QUADS>([&](int i) { add(i % QUADS, parts[i / QUADS][i % QUADS]); });
  }
  const float factor = weight_factor(task);
  Quad *mine = (Quad *)shared + THREAD;
  unrolled<QUADS>([&](int k) { mine[k * WORKERS] = sums[k]; });
  workers_barrier();
  if (!sharer)
    for_each([&](int k, unsigned at) {
      for (unsigned other = 1; other < sharers; other++)
        add(k, mine[k * WORKERS + 32 * other]);
      states[k].update(its.state() + at, floats, sums[k], params, factor);
    });
}

// A warpgroup's part of a layer's weights: tile row `down`, from chunk `left` of the inputs on.
// With the first chunk go the units' biases.
struct WeightStrip : Parameters {
  unsigned down, left;

  // How many of the warp's chunks are in the layer.
  __device__ __forceinline__ int patches() const {
    return down * CHUNKS + MY_WARP < patches_down() ? (int)(patches_across() - left) : 0;
  }
  // Where the lane's first quad is in an array. The others are quad_at(chunk, half) further.
  __device__ __forceinline__ unsigned start() const {
    return ((down * CHUNKS + MY_WARP) * patches_across() + left) * PATCH + 4 * LANE;
  }
  static constexpr int quad_at(int chunk, int half) {
    return chunk * PATCH + half * PATCH / 2;
  }
  // The first two of four lanes look after their rows' biases.
  __device__ __forceinline__ bool owns_bias() const {
    return BIASED && !left && patches() && LANE % 4 < 2;
  }
  __device__ __forceinline__ unsigned bias_unit() const {
    return down * SIDE + my_unit(LANE % 2);
  }
  __device__ __forceinline__ unsigned tile_offset() const {
    return down * strip_of(layers[number - 1]) + left / CHUNKS * TILE_BYTES;
  }
  __device__ __forceinline__ char *packed() const {
    return task.own(task.launch.prepared) + layer().packed_at;
  }
  __device__ __forceinline__ WeightStrip next_tile(int count) const {
    return {*this, down, left + CHUNKS * count};
  }

  // Packs USED chunks into their tile of a matrix.
  template <int USED = CHUNKS>
  __device__ __forceinline__ void store(char *matrix, const Fragment &weights, float bias) const {
    constexpr int SCALING = USED < CHUNKS ? PER_BLOCK : PER_WARPGROUP;
    char *tile = matrix + tile_offset();
    store_tile<SCALING>(tile, pack<USED, SCALING>(weights),
                        min((int)(layers[number - 1].columns / CHUNK - left), USED), left % CHUNKS);
    if (BIASED && !left && LANE % 4 < 2)
      ((TileHeader *)tile)->lines[my_unit(LANE % 2)] = bias;
  }

  // Packs a tile. Without training there are no patches, and it reads the member's own parameters.
  __device__ __forceinline__ void pack_to(char *matrix) const {
    Fragment weights;
    const float *own = (const float *)task.own(task.launch.state);
    for_each_quad([&](int chunk, int half) {
      const unsigned unit = down * SIDE + my_unit(half), input = left * CHUNK + my_column(chunk);
      Quad four = {};
      if (TRAINING && chunk < patches())
        four = *(const Quad *)(state() + start() + quad_at(chunk, half));
      unrolled<4 * !TRAINING>([&](int i) {
        if (unit < units() && input + i < inputs())
          four.at[i] = __ldg(own + layer().weights + unit * inputs() + input + i);
      });
      weights.set(chunk, half, four);
    });
    store(matrix, weights,
          !owns_bias() || bias_unit() >= units() ? 0
          : TRAINING                             ? state()[biases() + bias_unit()]
                                                 : __ldg(own + layer().bias + bias_unit()));
  }

  // A padding input need not be zero, since its activation may not be.
  __device__ __forceinline__ Quad gradient_quad(const Fragment &sums, int chunk, int half) const {
    Quad four = sums.quad(chunk, half);
    const int real = inputs() - left * CHUNK - my_column(chunk);
    unrolled<4 * has_padding()>([&](int i) { four.at[i] = i < real ? four.at[i] : 0; });
    return four;
  }

  template <int USED = CHUNKS>
  __device__ __forceinline__ void store_partial(unsigned split, const Fragment &sums) const {
    float *mine = partial(split) + start();
    for_each_quad<USED>([&](int chunk, int half) {
      if (chunk < patches())
        *(Quad *)(mine + quad_at(chunk, half)) = gradient_quad(sums, chunk, half);
    });
  }
  // The same, from sums whose rows are inputs and whose columns are units.
  template <int USED>
  __device__ __forceinline__ void store_transposed(unsigned split, const Fragment &sums) const {
    for_each_quad<USED>([&](int chunk, int half) {
      const unsigned unit = down * SIDE + my_column(chunk), input = left * CHUNK + my_unit(half);
      if (input / CHUNK < patches_across())
        unrolled<4>([&](int i) {
          partial(split)[weight(unit + i, input)] =
              input < inputs() ? sums.quad(chunk, half).at[i] : 0;
        });
    });
  }
  __device__ __forceinline__ void store_partial_biases(unsigned split, Pair sums) const {
    if (owns_bias())
      partial(split)[biases() + bias_unit()] = LANE % 2 ? sums.at[1] : sums.at[0];
  }
};

// The update as the epilogue of a gradient's matmul, for COUNT tiles of USED chunks. The state of
// AHEAD quads is always in flight. The first loads are issued before the matmul, which is safe
// since the same thread updated those quads in the last step.
template <int COUNT, int USED, int AHEAD> struct DirectUpdate {
  const WeightStrip strip;
  const int patches;
  float *const state;
  State<4> coming[AHEAD];
  State<1> bias;

  __device__ __forceinline__ DirectUpdate(WeightStrip strip_, bool busy)
      : strip(strip_), patches(busy ? strip.patches() : 0), state(strip.state() + strip.start()) {
    unrolled<AHEAD>([&](int quad) { fetch(quad); });
    for (int chunk = AHEAD / 2 + LANE / 8; STATE_STREAMS && chunk < min(COUNT * USED, patches);
         chunk += 4)
      unrolled<STATE_ARRAYS>([&](int i) { // the rest come as far as the L2 cache
        prefetch_line(state - 4 * LANE + chunk * PATCH + LANE % 8 * 32 + i * strip.layer().floats);
      });
    if (busy && strip.owns_bias())
      bias.fetch(bias_at(), strip.layer().floats);
  }
  __device__ __forceinline__ float *bias_at() const {
    return strip.state() + strip.biases() + strip.bias_unit();
  }
  __device__ __forceinline__ void fetch(int quad) {
    if (quad < 2 * COUNT * USED && quad / 2 < patches)
      coming[quad % AHEAD].fetch(state + strip.quad_at(quad / 2, quad % 2), strip.layer().floats);
  }

  // Updates tile `nth` from its gradients, and packs the new weights. Call it for each in order.
  __device__ __forceinline__ void apply(int nth, const Fragment &sums, Pair bias_sums,
                                        const StepParams &params, float factor) {
    const WeightStrip tile = strip.next_tile(nth);
    Fragment weights = {};
    for_each_quad<USED>([&](int chunk, int half) {
      const int quad = 2 * (nth * USED + chunk) + half;
      if (quad / 2 < patches)
        weights.set(
            chunk, half,
            coming[quad % AHEAD].update(state + strip.quad_at(quad / 2, half), strip.layer().floats,
                                        tile.gradient_quad(sums, chunk, half), params, factor));
      fetch(quad + AHEAD);
    });
    const Floats<1> gradient = {LANE % 2 ? bias_sums.at[1] : bias_sums.at[0]};
    const float new_bias =
        !nth && strip.owns_bias()
            ? bias.update(bias_at(), strip.layer().floats, gradient, params, factor).at[0]
            : 0;
    if constexpr (!SHAPE_fused) // under `fused`, each block packs its own copy
      tile.store<USED>(tile.packed(), weights, new_bias);
  }
};

// STAGE_PACK. A warpgroup has one tile.
FORMULA void pack_weights(const Task &task) {
  const unsigned nth = task.index * WARPGROUPS + MY_WARPGROUP, across = task.stage.across;
  const WeightStrip tile{{{task.stage.layer}, task}, nth / across, nth % across * CHUNKS};
  task.await_together();
  if (tile.down * SIDE < tile.units())
    tile.pack_to(tile.packed());
}

// Packs every layer of a member into `to`, which is laid out as what is prepared for it. The
// warpgroup takes tile number `mine` of them all, and each `stride`th after it. Returns its first
// in the next member.
FORMULA unsigned pack_all(const Task &task, char *to, unsigned mine, unsigned stride) {
#pragma unroll 1
  for (unsigned number = 1; number <= LAYERS; number++) {
    const unsigned across = tiles_of(number - 1), count = across * tiles_of(number);
#pragma unroll 1
    for (; mine < count; mine += stride)
      WeightStrip{{{number}, task}, mine / across, mine % across * CHUNKS}.pack_to(
          to + layers[number].packed_at);
    mine -= count;
  }
  return mine;
}

FORMULA void prepare(char *memory, const TiledRun &launch) {
  if constexpr (TRAINING)
    return move_state(memory, launch);
  unsigned mine = BLOCK * WARPGROUPS + MY_WARPGROUP;
#pragma unroll 1
  for (unsigned member = 0, ready; THREAD < WORKERS && member < launch.member_count; member++) {
    const Task task{memory, nullptr, launch, stages[0], 0, member, 0, ready};
    mine = pack_all(task, task.own(launch.prepared), mine, BLOCKS * WARPGROUPS);
  }
}

// A layer's three matmuls, from tiles in global memory. A task is a patch of the result: a row of
// WIDE tiles for each of TALL warpgroups. One slot of the ring holds 64 terms of it, as a left tile
// for each warpgroup and then the right tiles that they share. The loader runs on from task to
// task, so the next one's tiles come in during an epilogue.
//
//   forward    values[rows][inputs] * weights[units][inputs]^T, and the activation or the loss
//   backward   deltas[rows][units] * weights[units][inputs], and the activation derivatives
//   gradient   deltas[rows][units]^T * values[rows][inputs], and the update or a split-K part
#pragma once

#include "backend/cuda/tiles/epilogue.cuh"
#include "backend/cuda/tiles/parameters.cuh"
#include "backend/cuda/tiles/product.cuh"
#include "backend/cuda/tiles/rows.cuh"

constexpr int TALL = SHAPE_tall, WIDE = SHAPE_wide;
constexpr int LAST_WIDE = SHAPE_last_wide; // in place of WIDE, for STAGE_LOSS
// Unless this is 0, streamed.cuh has left the values and deltas transposed, with a scale for every
// so many chunks of rows.
constexpr int ROW_CHUNKS = SHAPE_row_chunks;
constexpr bool CHUNKS_SCALED = !BFLOAT16 && ROW_CHUNKS % CHUNKS;

// Warpgroups that share the columns of a lone tile of a gradient.
constexpr int SLICES = SHAPE_slices;

constexpr bool has_gradient(bool split, int value = LAYERS) {
  return value && ((!LAYER_LIST[value].on_chip && !LAYER_LIST[value].splits == !split) ||
                   has_gradient(split, value - 1));
}

// Whether a matmul's task is of that kind, which is known beforehand if there is only one.
FORMULA bool is(const Task &task, StageKind kind) {
  return has_stage(STAGE_LOSS) ? task.stage.kind == kind : kind == STAGE_GRADIENT;
}

// Where a task is in its matmul, in tiles.
struct Patch {
  unsigned top, left, tall, wide; // all that it has may be past the end of a short batch
  unsigned split, first, depth;   // its terms

  __device__ __forceinline__ Patch(const Task &task) {
    const Stage &stage = task.stage;
    const unsigned units = tiles_of(stage.layer), inputs = tiles_of(stage.layer - 1),
                   batch = tiles_in(task.rows());
    const unsigned most = is(task, STAGE_LOSS) ? LAST_WIDE : WIDE;
    const bool forward = is(task, STAGE_FORWARD) || is(task, STAGE_LOSS);
    unsigned down = task.index / stage.across, height = batch;
    left = task.index % stage.across * most;
    wide = min(most, (forward ? units : inputs) - left);
    split = first = 0;
    depth = forward ? inputs : units;
    if (is(task, STAGE_GRADIENT)) {
      height = units;
      depth = batch;
    }
    if (const unsigned splits = layers[stage.layer].splits;
        has_gradient(true) && is(task, STAGE_GRADIENT) && splits) {
      const unsigned patches = (units + TALL - 1) / TALL,
                     each = (BATCH_TILES + splits - 1) / splits;
      split = down / patches;
      down %= patches;
      first = split * each;
      depth = first < batch ? min(each, batch - first) : 0;
    }
    top = down * TALL;
    tall = top < height ? min(TALL, height - top) : 0;
    depth = tall ? depth : 0;
  }
};

// After its tiles, the first slot of a direct update has the step's StepParams.
constexpr unsigned PARAMS_AT = (unsigned)SHAPE_operand_slot_bytes - LINE_BYTES;
static_assert(sizeof(StepParams) <= LINE_BYTES, "they are copied as one line");

// The loader's part of a task. Each of its first lanes follows one tile of a slot.
FORMULA void load_operands(const Task &task, OperandRing &ring) {
  const Patch patch(task);
  if (!patch.depth)
    return;
  const unsigned number = task.stage.layer;
  const bool right = LANE >= TALL, gradient = is(task, STAGE_GRADIENT),
             forward = !gradient && !is(task, STAGE_BACKWARD);
  const bool weights = right && !gradient, deltas = !right && !forward;
  const bool downward = gradient || (right && !forward); // its terms are in a column of tiles
  const unsigned nth = right ? LANE - TALL : LANE, line = (right ? patch.left : patch.top) + nth;
  const unsigned strip = strip_of(layers[deltas ? number : number - 1]);
  const unsigned skipped = BFLOAT16 && !(weights && forward) ? HEADER : 0;
  const Offset matrix = weights  ? layers[number].packed_at
                        : deltas ? layers[number].deltas_at
                                 : task.values_at(number - 1);
  const unsigned bytes = downward ? min(TILE_BYTES, strip - line * TILE_BYTES) : TILE_BYTES;
  Copy copy = {
      task.own(weights ? task.launch.prepared : task.launch.scratch) + matrix + skipped +
          (downward ? patch.first * (Offset)strip + line * TILE_BYTES : line * (Offset)strip),
      LANE * TILE_BYTES + skipped, nth < (right ? patch.wide : patch.tall) ? bytes - skipped : 0};
  const bool once = has_gradient(false) && gradient && LANE == TALL + WIDE;
  if (once)
    copy = {task.scratch(), PARAMS_AT, LINE_BYTES};
  task.await();
  fence_copies();
#pragma unroll 1
  for (unsigned left = patch.depth; left; left--, copy.from += downward ? strip : TILE_BYTES) {
    ring.fill(copy);
    copy.bytes = once ? 0 : copy.bytes;
  }
}

struct Matmul {
  const Task &task;
  OperandRing &ring;
  const Patch patch;

  __device__ __forceinline__ unsigned number() const {
    return task.stage.layer;
  }
  static __device__ __forceinline__ unsigned my_line() {
    return MY_WARPGROUP / SLICES;
  }
  static __device__ __forceinline__ unsigned my_slice() { // its first chunk
    return MY_WARPGROUP % SLICES * CHUNKS / SLICES;
  }
  __device__ __forceinline__ bool busy() const {
    return my_line() < patch.tall;
  }
  __device__ __forceinline__ unsigned down() const {
    return patch.top + my_line();
  }
  static __device__ __forceinline__ unsigned right_tile(unsigned slot, int nth) {
    return slot + (TALL + nth) * TILE_BYTES;
  }
  // Calls work(nth, its column of tiles) for each tile that the warpgroup has.
  template <int COUNT = WIDE, class Work>
  __device__ __forceinline__ void for_each_tile(Work work) const {
    unrolled<COUNT>([&](int nth) {
      if (busy() && (!nth || nth < patch.wide))
        work(nth, patch.left + nth);
    });
  }
  __device__ __forceinline__ char *tile_of(Offset matrix, unsigned value, unsigned across) const {
    return task.scratch() + matrix + down() * (Offset)strip_of(layers[value]) + across * TILE_BYTES;
  }
  __device__ __forceinline__ char *derivatives_of(unsigned value, unsigned across) const {
    return task.scratch() + layers[value].derivatives_at +
           (down() * (Offset)tiles_of(value) + across) * Derivatives<>::BYTES;
  }

  // The main loop. The last of the COUNT tiles has USED chunks. It also calls see(each left tile,
  // its header).
  template <int KIND, int COUNT, int USED = CHUNKS, class See>
  __device__ __forceinline__ void multiply(Fragment (&sums)[COUNT], See see) const {
    constexpr bool LEFT_TRANSPOSED = KIND == UPDATE && !ROW_CHUNKS,
                   RIGHT_TRANSPOSED = KIND != FORWARD && !ROW_CHUNKS;
#pragma unroll 1
    for (unsigned done = 0; done < patch.depth; done++) {
      const unsigned slot = ring.wait(), mine = slot + my_line() * TILE_BYTES;
      if (busy()) {
        const Packed left = load_tile<LEFT_TRANSPOSED>(mine);
        see(left, header_at(mine));
        for_each_constant<COUNT>([&](auto nth) {
          const unsigned right = right_tile(slot, nth);
          if (BFLOAT16 || !nth || nth < patch.wide) // a branch would keep the tiles' wgmma apart
            add_product<nth + 1 < COUNT ? CHUNKS : USED, CHUNKS, RIGHT_TRANSPOSED>(
                sums[nth],
                CHUNKS_SCALED
                    ? on_one_scale(left, header_at(mine).unscales, header_at(right).unscales)
                    : left,
                {right, my_slice(), !CHUNKS_SCALED});
        });
        unrolled<COUNT>([&](int nth) { finish_products<(COUNT > 1 ? CHUNKS : USED)>(sums[nth]); });
      }
      ring.release();
    }
  }

  template <int COUNT, int USED = CHUNKS>
  __device__ __forceinline__ void forward_sums(Fragment (&sums)[COUNT]) const {
    const unsigned slot = ring.wait();
    unrolled<COUNT>([&](int nth) { sums[nth] = biases_at(right_tile(slot, nth)); });
    multiply<FORWARD, COUNT, USED>(sums, [](auto &...) {});
  }

  __device__ __forceinline__ void forward() const {
    const TiledLayer &layer = layers[number()];
    Fragment sums[WIDE];
    forward_sums(sums);
    with_likeness(layer, [&](auto like) INLINED {
      constexpr int LIKE = like;
      for_each_tile([&](int nth, unsigned across) {
        Derivatives<> derivatives;
        store_tile(tile_of(layer.values_at, number(), across),
                   derivatives.activate<LIKE>(sums[nth], layer, task.params(), down() * SIDE,
                                              across * SIDE));
        if constexpr (TRAINING)
          derivatives.store(derivatives_of(number(), across));
      });
    });
  }

  __device__ __forceinline__ void loss() const {
    constexpr bool WHOLE_ROWS = tiles_in(OUTPUTS) == LAST_WIDE;
    const TileRows rows(task, down());
    rows.prefetch_targets();
    Fragment sums[LAST_WIDE];
    forward_sums<LAST_WIDE, WHOLE_ROWS ? chunks_in(OUTPUTS, LAST_WIDE - 1) : CHUNKS>(sums);
    task.publish_params();
    if (busy())
      rows.finish(sums, WHOLE_ROWS ? 0 : patch.left * SIDE);
    for_each_tile<TRAINING * LAST_WIDE>([&](int nth, unsigned across) {
      store_tile(tile_of(LAYER<LAYERS>.deltas_at, LAYERS, across), pack(sums[nth]));
    });
  }

  __device__ __forceinline__ void backward() const {
    const unsigned value = number() - 1;
    const TiledLayer &layer = layers[value];
    Derivatives<> derivatives[WIDE];
    ring.wait();
    for_each_tile([&](int nth, unsigned across) {
      if constexpr (MASKS)
        derivatives[nth].load(derivatives_of(value, across));
      else
        prefetch_line(derivatives_of(value, across) +
                      THREAD % WARPGROUP * Derivatives<>::WORDS * 4);
    });
    Fragment sums[WIDE] = {};
    multiply<BACKWARD>(sums, [](auto &...) {});
    for_each_tile([&](int nth, unsigned across) {
      if constexpr (!MASKS)
        derivatives[nth].load(derivatives_of(value, across));
    });
    for_each_tile([&](int nth, unsigned across) {
      store_tile(tile_of(layer.deltas_at, value, across),
                 derivatives[nth].chain_any(sums[nth], layer, task.params()));
    });
  }

  __device__ __forceinline__ void gradient() const {
    constexpr int USED = CHUNKS / SLICES;
    const WeightStrip strip{{{number()}, task}, down(), patch.left * CHUNKS + my_slice()};
    Fragment sums[WIDE] = {};
    Pair bias_sums = {};
    const auto find_sums = [&] {
      multiply<UPDATE, WIDE, USED>(sums, [&](const Packed &deltas, const TileHeader &header) {
        if (BIASED && !strip.left)
          add_row_sums<CHUNKS_SCALED>(bias_sums, deltas, header.unscales);
      });
    };
    if constexpr (has_gradient(false)) {
      DirectUpdate<WIDE, USED, SHAPE_quads_ahead> update(strip, busy());
      const StepParams params = *(const StepParams *)(shared + ring.wait() + PARAMS_AT);
      find_sums();
      const float factor = weight_factor(task);
      for_each_tile(
          [&](int nth, unsigned) { update.apply(nth, sums[nth], bias_sums, params, factor); });
    } else {
      find_sums();
      for_each_tile([&](int nth, unsigned) {
        strip.next_tile(nth).store_partial<USED>(patch.split, sums[nth]);
        strip.next_tile(nth).store_partial_biases(patch.split, bias_sums);
      });
    }
  }

  __device__ __forceinline__ void go() const {
    if (!patch.depth) // the loader has nothing for it, and so has not waited
      task.await_together();
    if constexpr (has_stage(STAGE_GRADIENT))
      if (is(task, STAGE_GRADIENT) && task.rows())
        return gradient();
    if (!patch.depth)
      return;
    if constexpr (has_stage(STAGE_FORWARD))
      if (is(task, STAGE_FORWARD))
        return forward();
    if constexpr (has_stage(STAGE_BACKWARD))
      if (is(task, STAGE_BACKWARD))
        return backward();
    if constexpr (has_stage(STAGE_LOSS))
      loss();
  }
};

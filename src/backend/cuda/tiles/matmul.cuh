// A layer's three matmuls, from tiles in global memory. A task is a patch of the result: a row of
// WIDE tiles for each warpgroup. One slot of the ring holds 64 terms of it, as a left tile for each
// warpgroup and then the right tiles that they share. The ring runs on from task to task of a
// stage, so the next one's tiles come in during an epilogue.
//
//   forward    values[rows][inputs] * weights[units][inputs]^T, and the activation or the loss
//   backward   deltas[rows][units] * weights[units][inputs], and the activation derivatives
//   gradient   deltas[rows][units]^T * values[rows][inputs], and the update or a split-K partial
//   sum
#pragma once

#include "backend/cuda/tiles/epilogue.cuh"
#include "backend/cuda/tiles/parameters.cuh"
#include "backend/cuda/tiles/product.cuh"
#include "backend/cuda/tiles/rows.cuh"

constexpr int WIDE = SHAPE_wide, LAST_WIDE = SHAPE_last_wide; // the latter for STAGE_LOSS

constexpr bool has_gradient(bool split, int value = LAYERS) {
  return value && ((!LAYER_LIST[value].on_chip && !LAYER_LIST[value].splits == !split) ||
                   has_gradient(split, value - 1));
}

// Where a task is in its matmul, in tiles.
struct Patch {
  unsigned top, left, tall, wide; // all that it has may be past the end of a short batch
  unsigned split, first, depth;   // its terms

  __device__ __forceinline__ Patch(const Stage &stage, unsigned index, unsigned rows) {
    const unsigned units = tiles_in(layers[stage.layer].width), batch = tiles_in(rows),
                   inputs = tiles_in(layers[stage.layer - 1].width);
    const unsigned most = stage.kind == STAGE_LOSS ? LAST_WIDE : WIDE;
    const bool forward = stage.kind < STAGE_BACKWARD;
    unsigned down = index / stage.across, height = batch;
    left = index % stage.across * most;
    wide = min(most, (forward ? units : inputs) - left);
    split = first = 0;
    depth = forward ? inputs : units;
    if (stage.kind == STAGE_GRADIENT) {
      const unsigned patches = (units + WARPGROUPS - 1) / WARPGROUPS,
                     each = divide_up(BATCH_TILES, max(layers[stage.layer].splits, 1));
      height = units;
      split = down / patches;
      down %= patches;
      first = split * each;
      depth = first < batch ? min(each, batch - first) : 0;
    }
    top = down * WARPGROUPS;
    tall = top < height ? min(WARPGROUPS, height - top) : 0;
    depth = tall ? depth : 0;
  }
};

// What warp 0 puts in the ring during a stage. Each of its first lanes follows one tile of a slot.
struct MatmulSource {
  Turn &turn;
  unsigned task;     // the next to begin
  unsigned left = 0; // slots, of the one in hand
  Copy copy;
  unsigned stride;

  __device__ __forceinline__ void begin(unsigned member, const Patch &patch) {
    const unsigned kind = turn.stage.kind, number = turn.stage.layer;
    const bool right = LANE >= WARPGROUPS, forward = kind < STAGE_BACKWARD;
    const bool weights = right && kind != STAGE_GRADIENT, deltas = !right && !forward;
    const bool transposed = kind == STAGE_GRADIENT || (right && !forward);
    const unsigned nth = right ? LANE - WARPGROUPS : LANE,
                   line = (right ? patch.left : patch.top) + nth;
    const unsigned strip = strip_of(layers[deltas ? number : number - 1]);
    const unsigned skipped = BFLOAT16 && !(weights && forward) ? HEADER : 0;
    const Offset matrix = weights  ? layers[number].packed_at
                          : deltas ? layers[number].deltas_at
                                   : turn.values_at(number - 1);
    const unsigned bytes = transposed ? min(TILE_BYTES, strip - line * TILE_BYTES) : TILE_BYTES;
    copy = {
        turn.scratch(member) + matrix + skipped +
            (transposed ? patch.first * (Offset)strip + line * TILE_BYTES : line * (Offset)strip),
        LANE * TILE_BYTES + skipped, nth < (right ? patch.wide : patch.tall) ? bytes - skipped : 0};
    stride = transposed ? strip : TILE_BYTES;
    left = patch.depth;
  }

  __device__ __forceinline__ bool more() {
#pragma unroll 1
    for (; !left && task < turn.tasks(); task += BLOCKS) {
      const unsigned member = task / turn.stage.tasks;
      begin(member, Patch(turn.stage, task % turn.stage.tasks, turn.rows(member)));
      if (left)
        turn.await(member);
    }
    return left;
  }
  __device__ __forceinline__ Copy next() {
    const Copy now = copy;
    copy.from += stride;
    left--;
    return now;
  }
};

struct Matmul {
  const Task &task;
  Ring &ring;
  MatmulSource &source;
  const Patch patch;

  __device__ __forceinline__ unsigned number() const {
    return task.turn.stage.layer;
  }
  __device__ __forceinline__ bool busy() const {
    return MY_WARPGROUP < patch.tall;
  }
  __device__ __forceinline__ unsigned down() const {
    return patch.top + MY_WARPGROUP;
  }
  static __device__ __forceinline__ unsigned right_tile(unsigned slot, int nth) {
    return slot + (WARPGROUPS + nth) * TILE_BYTES;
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
           (down() * (Offset)tiles_in(layers[value].width) + across) * Derivatives::TILE_BYTES;
  }

  // The main loop. The last of the COUNT tiles has USED steps. It also calls see(each left tile).
  template <int KIND, int COUNT, int USED = STEPS, class See>
  __device__ __forceinline__ void multiply(Fragment (&sums)[COUNT], See see) const {
#pragma unroll 1
    for (unsigned done = 0; done < patch.depth; done++) {
      const unsigned slot = ring.wait();
      if (busy()) {
        const Packed left = load_tile<KIND == UPDATE>(slot + MY_WARPGROUP * TILE_BYTES);
        see(left);
        for_each_constant<COUNT>([&](auto nth) {
          if (BFLOAT16 || !nth || nth < patch.wide) // a branch would keep the tiles' wgmma apart
            add_product<nth + 1 < COUNT ? STEPS : USED, STEPS, KIND != FORWARD>(
                sums[nth], left, right_tile(slot, nth));
        });
        unrolled<COUNT>([&](int nth) { finish_products(sums[nth]); });
      }
      ring.release(source);
    }
  }

  template <int COUNT, int USED = STEPS>
  __device__ __forceinline__ void forward_sums(Fragment (&sums)[COUNT]) const {
    const unsigned slot = ring.wait();
    unrolled<COUNT>([&](int nth) { sums[nth] = biases_at(right_tile(slot, nth)); });
    multiply<FORWARD, COUNT, USED>(sums, [](const Packed &) {});
  }

  __device__ __forceinline__ void forward() const {
    const TiledLayer &layer = layers[number()];
    Fragment sums[WIDE];
    forward_sums(sums);
    with_likeness(layer, [&](auto like) {
      constexpr int LIKE = like;
      for_each_tile([&](int nth, unsigned across) {
        const Derivatives derivatives =
            activate_tile<LIKE>(sums[nth], layer, task.params(), down() * SIDE, across * SIDE);
        store_tile(tile_of(layer.values_at, number(), across), pack(sums[nth]));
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
    forward_sums<LAST_WIDE, WHOLE_ROWS ? steps_in(OUTPUTS, LAST_WIDE - 1) : STEPS>(sums);
    if (busy())
      rows.finish(sums, WHOLE_ROWS ? 0 : patch.left * SIDE);
    for_each_tile<TRAINING * LAST_WIDE>([&](int nth, unsigned across) {
      store_tile(tile_of(LAYER<LAYERS>.deltas_at, LAYERS, across), pack(sums[nth]));
    });
  }

  __device__ __forceinline__ void backward() const {
    const unsigned value = number() - 1;
    const TiledLayer &layer = layers[value];
    Derivatives derivatives[WIDE];
    ring.wait();
    for_each_tile([&](int nth, unsigned across) {
      if constexpr (MASKS)
        derivatives[nth].load(derivatives_of(value, across));
      else
        prefetch_line(derivatives_of(value, across) + THREAD % WARPGROUP * Derivatives::WORDS * 4);
    });
    Fragment sums[WIDE] = {};
    multiply<BACKWARD>(sums, [](const Packed &) {});
    for_each_tile([&](int nth, unsigned across) {
      if constexpr (MASKS) {
        with_likeness(layer, [&](auto like) {
          chain_derivatives<like>(sums[nth], derivatives[nth], layer, task.params());
        });
      } else {
        derivatives[nth].load(derivatives_of(value, across));
        chain_derivatives<0>(sums[nth], derivatives[nth], layer, task.params());
      }
      store_tile(tile_of(layer.deltas_at, value, across), pack(sums[nth]));
    });
  }

  __device__ __forceinline__ void gradient() const {
    const bool direct = has_gradient(false) && (!has_gradient(true) || !layers[number()].splits);
    const auto tile = [&](unsigned across) { return WeightTile{{task, number()}, down(), across}; };
    if (direct)
      for_each_tile([&](int, unsigned across) { tile(across).prefetch(); });
    Fragment sums[WIDE] = {};
    Pair bias_sums = {};
    multiply<UPDATE>(sums, [&](const Packed &deltas) {
      if (BIASED && !patch.left)
        add_row_sums(bias_sums, deltas);
    });
    if (direct) {
      constexpr int SPARE = SHAPE_registers - 32 * WIDE - 32, EACH = 8 * STATE_ARRAYS;
      const float total = tile(0).total_weight();
      for_each_tile([&](int nth, unsigned across) {
        tile(across)
            .template update_from<(SPARE >= 4 * EACH   ? 4
                                   : SPARE >= 2 * EACH ? 2
                                                       : 1)>(sums[nth], bias_sums, total);
      });
    } else {
      for_each_tile([&](int nth, unsigned across) {
        tile(across).store_partial(patch.split, sums[nth]);
        tile(across).store_partial_biases(patch.split, bias_sums);
      });
    }
  }

  __device__ __forceinline__ void go() const {
    const unsigned kind = task.turn.stage.kind;
    if (!patch.depth) // the ring has nothing for it, and so has not waited
      task.turn.await_together(task.member);
    if constexpr (has_stage(STAGE_GRADIENT))
      if (kind == STAGE_GRADIENT && task.rows)
        return gradient();
    if (!patch.depth)
      return;
    if constexpr (has_stage(STAGE_FORWARD))
      if (kind == STAGE_FORWARD)
        return forward();
    if constexpr (has_stage(STAGE_BACKWARD))
      if (kind == STAGE_BACKWARD)
        return backward();
    if constexpr (has_stage(STAGE_LOSS))
      loss();
  }
};

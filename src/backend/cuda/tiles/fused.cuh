// STAGE_ROWS under the plan `fused`: a warpgroup takes 64 rows at a time through every layer,
// forward and backward. A layer's packed results are the next matmul's left operand as they stand,
// so they never leave its registers, and warpgroups do not wait for each other.
//
// The weights stay in shared memory. Without training they may instead stream through the ring. A
// layer that is `on_chip` has its gradient summed in the warpgroup's registers over all its rows,
// and stored once, as a partial sum. For any other, the values and deltas are left for
// STAGE_GRADIENT.
#pragma once

#include "backend/cuda/tiles/epilogue.cuh"
#include "backend/cuda/tiles/parameters.cuh"
#include "backend/cuda/tiles/product.cuh"
#include "backend/cuda/tiles/rows.cuh"

constexpr bool FROM_RING = SHAPE_weight_slot_bytes;
// Each warpgroup's shared memory: one layer's deltas, and then the stashed values.
constexpr unsigned OWN_AT = SHAPE_own_at, OWN_BYTES = SHAPE_own_bytes;

template <int VALUE> constexpr int TILES = tiles_in(WIDTH<VALUE>);
template <int VALUE> constexpr unsigned STRIP = strip_bytes(LAYER<VALUE>.columns, PARTS);

template <int VALUE> struct PackedValue { Packed tiles[TILES<VALUE>]; };

// Calls work(a tile's number, its chunks) for each tile of a value, with constants.
template <int VALUE, class Work> FORMULA void for_each_tile_of(Work work) {
  for_each_constant<TILES<VALUE>>(
      [&](auto tile) { work(tile, Constant<chunks_in(WIDTH<VALUE>, tile)>{}); });
}

// A slot has the weights that make one tile of a layer's results.
FORMULA void load_weights(const Task &task, WeightRing &ring) {
#pragma unroll 1
  for (unsigned first = task.index * WARPGROUPS; FROM_RING && first < tiles_in(task.rows());
       first += task.stage.tasks * WARPGROUPS) {
    task.await();
    fence_copies();
#pragma unroll 1
    for (unsigned number = 1; number <= LAYERS; number++)
#pragma unroll 1
      for (unsigned tile = 0, strip = strip_of(layers[number - 1]); tile < tiles_of(number); tile++)
        ring.fill({task.own(task.launch.prepared) + layers[number].packed_at + tile * strip, 0,
                   LANE ? 0 : strip});
  }
}

// The gradients of the layers that are on the chip, from number VALUE on.
template <int VALUE = 1> struct Gradients : Gradients<VALUE + 1> {
  static constexpr bool KEPT = LAYER<VALUE>.on_chip;
  // A warpgroup's sums have 64 rows, so a layer with few units takes fewer registers transposed.
  static constexpr bool TRANSPOSED =
      TILES<VALUE - 1> * LAYER<VALUE>.columns < TILES<VALUE> * LAYER<VALUE - 1>.columns;
  Fragment sums[TILES<VALUE>][TILES<VALUE - 1>] = {};
  Pair biases[TILES<VALUE>] = {};

  // Both are strips of tiles in shared memory.
  __device__ __forceinline__ void add(unsigned deltas, unsigned values) {
    for_each_tile_of<VALUE>([&](auto down, auto unit_chunks) {
      constexpr int UNIT_CHUNKS = unit_chunks;
      const Packed by_unit = load_tile<true>(deltas + down * TILE_BYTES, UNIT_CHUNKS);
      if constexpr (BIASED)
        add_row_sums<0>(biases[down], by_unit, by_unit.unscale);
      for_each_tile_of<VALUE - 1>([&](auto across, auto input_chunks) {
        constexpr int USED = TRANSPOSED ? UNIT_CHUNKS : int(input_chunks);
        const unsigned inputs = values + across * TILE_BYTES;
        add_product<USED, CHUNKS, true>(
            sums[down][across], TRANSPOSED ? load_tile<true>(inputs, input_chunks) : by_unit,
            {TRANSPOSED ? deltas + down * TILE_BYTES : inputs});
        finish_products<USED>(sums[down][across]);
      });
    });
  }

  __device__ __forceinline__ void store(const Task &task, unsigned split) const {
    if constexpr (KEPT)
      for_each_tile_of<VALUE>([&](auto down, auto unit_chunks) {
        [[maybe_unused]] constexpr int UNIT_CHUNKS = unit_chunks;
        for_each_tile_of<VALUE - 1>([&](auto across, auto input_chunks) {
          const WeightStrip tile{{{VALUE}, task}, down, across * CHUNKS};
          if constexpr (TRANSPOSED)
            tile.store_transposed<UNIT_CHUNKS>(split, sums[down][across]);
          else
            tile.store_partial<input_chunks>(split, sums[down][across]);
          tile.store_partial_biases(split, biases[down]);
        });
      });
    Gradients<VALUE + 1>::store(task, split);
  }
};
template <> struct Gradients<LAYERS + 1> {
  __device__ __forceinline__ void store(const Task &, unsigned) const {}
};

// One tile of rows on its way through the net.
struct FusedPass {
  const Task &task;
  WeightRing &ring;
  Gradients<> &gradients;
  const TileRows &rows;

  static __device__ __forceinline__ unsigned own() {
    return OWN_AT + MY_WARPGROUP * OWN_BYTES;
  }
  template <int VALUE>
  static __device__ __forceinline__ void store(char *strip, const PackedValue<VALUE> &value) {
    for_each_tile_of<VALUE>([&](auto tile, auto chunks) {
      store_tile(strip + tile * TILE_BYTES, value.tiles[tile], chunks);
    });
  }
  template <int VALUE>
  __device__ __forceinline__ void leave(Offset matrix, const PackedValue<VALUE> &value) const {
    store(task.scratch() + matrix + rows.first / SIDE * (Offset)STRIP<VALUE>, value);
  }

  // One tile of a layer's sums, or BACKWARDS of d loss / d its inputs.
  template <int VALUE, bool BACKWARDS, int TILE, int FROM>
  __device__ __forceinline__ Fragment multiply(const PackedValue<FROM> &left) const {
    constexpr int USED = chunks_in(WIDTH<VALUE - BACKWARDS>, TILE);
    constexpr unsigned STRIDE = BACKWARDS ? STRIP<VALUE - 1> : TILE_BYTES;
    const unsigned right = FROM_RING ? ring.wait()
                                     : (unsigned)LAYER<VALUE>.packed_at +
                                           TILE * (BACKWARDS ? TILE_BYTES : STRIP<VALUE - 1>);
    Fragment sums = BACKWARDS ? Fragment{} : biases_at<USED>(right);
    for_each_tile_of<FROM>([&](auto tile, auto chunks) {
      add_product<USED, chunks, BACKWARDS>(sums, left.tiles[tile], {right + tile * STRIDE});
    });
    finish_products<USED>(sums);
    if constexpr (FROM_RING)
      ring.release();
    return sums;
  }

  template <int VALUE>
  __device__ __forceinline__ void keep_value(const PackedValue<VALUE> &value) const {
    if constexpr (LAYER<VALUE + 1>.on_chip)
      store(shared + own() + LAYER<VALUE>.stash_at, value);
    else if constexpr (TRAINING)
      leave(LAYER<VALUE>.values_at, value);
  }
  template <int VALUE>
  __device__ __forceinline__ void use_deltas(const PackedValue<VALUE> &deltas) const {
    if constexpr (LAYER<VALUE>.on_chip) {
      store(shared + own(), deltas);
      publish_tiles();
      warpgroup_barrier();
      ((Gradients<VALUE> &)gradients).add(own(), own() + LAYER<VALUE - 1>.stash_at);
      warpgroup_barrier();
    } else {
      leave(LAYER<VALUE>.deltas_at, deltas);
    }
  }

  // Goes forward from a layer to the loss, and returns with that layer's deltas.
  template <int VALUE>
  __device__ __forceinline__ PackedValue<VALUE> go_from(const PackedValue<VALUE - 1> &in) const {
    constexpr TiledLayer ITS = LAYER<VALUE>;
    PackedValue<VALUE> out = {};
    keep_value(in);
    if constexpr (VALUE == LAYERS) {
      Fragment sums[TILES<VALUE>];
      for_each_tile_of<VALUE>(
          [&](auto tile, auto) { sums[tile] = multiply<VALUE, false, tile>(in); });
      rows.finish(sums);
      if constexpr (TRAINING)
        for_each_tile_of<VALUE>(
            [&](auto tile, auto chunks) { out.tiles[tile] = pack<chunks>(sums[tile]); });
    } else {
      Derivatives<> derivatives[TILES<VALUE>];
      for_each_tile_of<VALUE>([&](auto tile, auto chunks) {
        out.tiles[tile] = derivatives[tile].activate<VALUE, false, chunks>(
            multiply<VALUE, false, tile>(in), ITS, task.params(), rows.first, tile * SIDE);
      });
      const PackedValue<VALUE + 1> deltas = go_from<VALUE + 1>(out);
      if constexpr (TRAINING)
        for_each_tile_of<VALUE>([&](auto tile, auto chunks) {
          out.tiles[tile] = derivatives[tile].chain<VALUE, chunks>(
              multiply<VALUE + 1, true, tile>(deltas), ITS, task.params());
        });
    }
    if constexpr (TRAINING)
      use_deltas(out);
    return out;
  }
};

// Brings all the weights into shared memory. To pack them there saves a step one stage.
FORMULA void take_weights_in(const Task &task) {
  if constexpr (TRAINING) {
    pack_all(task, shared, MY_WARPGROUP, WARPGROUPS);
  } else {
    const char *packed = task.own(task.launch.prepared);
#pragma unroll 8
    for (unsigned at = 16 * THREAD; at < OWN_AT; at += 16 * WORKERS)
      begin_copy<16>(shared + at, packed + at);
    finish_copies();
  }
  publish_tiles();
  workers_barrier();
}

// The tasks deal the tiles of rows among their warpgroups.
FORMULA void take_rows(const Task &task, WeightRing &ring) {
  const unsigned stride = task.stage.tasks * WARPGROUPS, first = task.index * WARPGROUPS;
  const unsigned tiles = tiles_in(task.rows());
  unsigned tile = first + MY_WARPGROUP;
  Gradients<> gradients;
  if (first < tiles) {
    TileRows next(task, tile);
    next.prefetch_inputs();
    if constexpr (!FROM_RING) {
      task.await_together();
      task.publish_params();
      take_weights_in(task);
    }
    // The ring waits for every warpgroup, even one with no rows left.
#pragma unroll 1
    for (; tile - (FROM_RING ? MY_WARPGROUP : 0) < tiles; tile += stride) {
      const TileRows rows = next;
      Fragment inputs[TILES<0>];
      for_each_tile_of<0>([&](auto nth, auto chunks) { inputs[nth] = rows.inputs<chunks>(nth); });
      rows.prefetch_targets();
      next.move_to(tile + stride);
      next.prefetch_inputs();
      PackedValue<0> in;
      for_each_tile_of<0>(
          [&](auto nth, auto chunks) { in.tiles[nth] = pack<chunks>(inputs[nth]); });
      FusedPass{task, ring, gradients, rows}.go_from<1>(in);
    }
  } else {
    task.await_together();
  }
  gradients.store(task, first + MY_WARPGROUP);
}

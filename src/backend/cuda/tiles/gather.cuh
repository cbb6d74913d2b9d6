// STAGE_ROWS under the plan `tiled`, where it only gathers: it makes value 0. A warpgroup has up to
// WIDE tiles of a row.
#pragma once

#include "backend/cuda/tiles/matmul.cuh"

FORMULA void load_weights(const Task &, WeightRing &) {}

FORMULA void take_rows(const Task &task, WeightRing &) {
  const unsigned down = task.index / task.stage.across * WARPGROUPS + MY_WARPGROUP,
                 left = task.index % task.stage.across * WIDE;
  if (down * SIDE >= task.rows())
    return task.await_together();
  const TileRows rows(task, down);
  char *strip = task.scratch() + task.values_at(0) + down * (Offset)strip_of(layers[0]);
  Fragment next = rows.inputs(left);
  task.await_together();
#pragma unroll 1
  for (unsigned tile = left, end = min(left + WIDE, tiles_in(WIDTH<0>)); tile < end; tile++) {
    const Packed inputs = pack(next);
    if (tile + 1 < end)
      next = rows.inputs(tile + 1);
    store_tile(strip + tile * TILE_BYTES, inputs);
  }
}

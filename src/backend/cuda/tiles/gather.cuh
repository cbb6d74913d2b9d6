// STAGE_ROWS under the plan `tiled`, where it only gathers: it makes value 0. A warpgroup has up to
// WIDE tiles of a row.
#pragma once

#include "backend/cuda/tiles/matmul.cuh"

FORMULA void load_weights(const Task &, WeightRing &) {}

FORMULA void take_rows(const Task &task, WeightRing &) {
  constexpr int TILES = tiles_in(WIDTH<0>), COUNT = TILES < WIDE ? TILES : WIDE;
  const unsigned down = task.index / task.stage.across * WARPGROUPS + MY_WARPGROUP,
                 left = task.index % task.stage.across * WIDE;
  const bool busy = down * SIDE < task.rows();
  Packed inputs[COUNT];
  if (busy) {
    const TileRows rows(task, down);
    unrolled<COUNT>([&](int nth) { inputs[nth] = pack(rows.inputs(left + nth)); });
  }
  task.await_together();
  char *strip = task.scratch() + task.values_at(0) + down * (Offset)strip_of(layers[0]);
  unrolled<COUNT>([&](int nth) {
    if (busy && left + nth < TILES)
      store_tile(strip + (left + nth) * TILE_BYTES, inputs[nth]);
  });
}

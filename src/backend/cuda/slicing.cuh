// How by_units.c has shared out the net and laid out memory, as constants.
#pragma once

#include "backend/cuda/run.cuh"

constexpr int LAST = LAYERS - 1;                      // the value before the logits
constexpr int TILE = SHAPE_tile, TILES = SHAPE_tiles; // a batch goes through in tiles of rows
FOR_EACH_VALUE(UNITS, SHAPE_units);                   // of a value, that each block owns

template <int VALUE> constexpr int OWNERS = divide_up(WIDTH<VALUE>, UNITS<VALUE>);
constexpr int PRODUCERS = OWNERS<LAST>, FIRST = LAST ? 1 : 0; // the first value that is shared out

// A producer finds the loss of the rows BLOCK, BLOCK + PRODUCERS and so on.
constexpr int OWN_ROWS = divide_up(TILE, PRODUCERS);
FORMULA unsigned own_row(unsigned mine) {
  return BLOCK + mine * PRODUCERS;
}

constexpr bool BYTES = SHAPE_bytes; // the first layer is that of byte_slices.cuh

// Offsets in shared memory. An array of parameters is followed by one for each moment, and where a
// batch is several tiles, by one of the gradients so far.
constexpr int STAGED_AT = SHAPE_staged_at; // [2][TILE] raw rows
constexpr int STAGED_STRIDE = SHAPE_staged_stride;
constexpr int RING_AT = SHAPE_ring_at; // [RING][TILE] row numbers, then labels, then weights
constexpr int STEP_PARAMS_AT = SHAPE_step_params_at; // [2 * CACHED_STEPS]
constexpr int TARGETS_AT = SHAPE_targets_at;         // [2][own row][output], raw
constexpr int GATHERED_AT = SHAPE_gathered_at;       // [own row][producer][output] partial logits
constexpr int LOGITS_AT = SHAPE_logits_at;           // [own row][output], and then derivatives
constexpr int PARTS_AT = SHAPE_parts_at, THIRDS_AT = SHAPE_thirds_at; // for byte_slices.cuh
FOR_EACH_VALUE(VALUES_AT, SHAPE_values_at);                           // the block's own units of it
FOR_EACH_VALUE(DELTAS_AT, SHAPE_deltas_at);                           // and of its delta
FOR_EACH_VALUE(FORWARD_AT, SHAPE_forward_at); // the weights into those units
FOR_EACH_VALUE(BACK_AT, SHAPE_back_at);       // the weights out of them
FOR_EACH_VALUE(BIASES_AT, SHAPE_biases_at);

// Where a value or a delta that comes as tagged words is put, as [TILE][width]; else 0.
FOR_EACH_VALUE(TAGGED_VALUES_AT, SHAPE_tagged_values_at);
FOR_EACH_VALUE(TAGGED_DELTAS_AT, SHAPE_tagged_deltas_at);

// Offsets in the exchange.
constexpr int PARTIALS_AT = SHAPE_partials_at; // [TILE][producer][output] tagged words
FOR_EACH_VALUE(ALL_VALUES_AT,
               SHAPE_all_values_at); // [2][TILE][width] floats, or tagged words in the first
FOR_EACH_VALUE(ALL_DELTAS_AT, SHAPE_all_deltas_at);

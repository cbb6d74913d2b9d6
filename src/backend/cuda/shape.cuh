// The net's shape as constants, from the definitions that resident.c puts before this source.
// Values are numbered as in walk.h: 0 is the inputs, and LAYERS the logits.
#pragma once

constexpr int LAYERS = SHAPE_layers, LAST = LAYERS - 1; // LAST is the value before the logits
constexpr int BLOCKS = SHAPE_blocks;
constexpr unsigned BATCH = SHAPE_batch;
constexpr int TILE = SHAPE_tile, TILES = SHAPE_tiles; // a batch goes through in tiles of rows
constexpr int ELEMENT = SHAPE_element;                // bytes in a raw input
constexpr bool SHIFTED = SHAPE_shifted, BIASED = SHAPE_biased;

#define FOR_EACH_VALUE(NAME, ...)                                                                  \
  constexpr int NAME##_LIST[] = {__VA_ARGS__};                                                     \
  template <int VALUE> constexpr int NAME = NAME##_LIST[VALUE]

FOR_EACH_VALUE(WIDTH, SHAPE_width);
FOR_EACH_VALUE(ACTIVATION, SHAPE_activation);
FOR_EACH_VALUE(UNITS, SHAPE_units);     // of it that each block owns
FOR_EACH_VALUE(WEIGHTS, SHAPE_weights); // where, among the parameters, those that make it are
FOR_EACH_VALUE(BIAS, SHAPE_bias);

constexpr int CLASSES = WIDTH<LAYERS>;

// Offsets in shared memory.
constexpr int STAGED_AT = SHAPE_staged_at,
              STAGED_STRIDE = SHAPE_staged_stride; // [2][TILE] raw rows
constexpr int RING_AT = SHAPE_ring_at;             // [RING][TILE] row numbers, then labels
constexpr int GATHERED_AT = SHAPE_gathered_at;     // [own row][producer][class] parts of logits
constexpr int LOGITS_AT = SHAPE_logits_at;         // [own row][class]
constexpr int ERRORS_AT = SHAPE_errors_at;         // [TILE][class] the logits' deltas
constexpr int SHARED_BYTES = SHAPE_shared_bytes;
FOR_EACH_VALUE(VALUES_AT, SHAPE_values_at);   // the block's own units of it
FOR_EACH_VALUE(DELTAS_AT, SHAPE_deltas_at);   // and of its delta
FOR_EACH_VALUE(FORWARD_AT, SHAPE_forward_at); // the weights into those units
FOR_EACH_VALUE(BACK_AT, SHAPE_back_at);       // the weights out of them
FOR_EACH_VALUE(BIASES_AT, SHAPE_biases_at);

// Offsets in the exchange, which is in global memory and begins with the barrier's counter.
constexpr int PARTIALS_AT = SHAPE_partials_at;      // [TILE][producer][class] letters
constexpr int POSTED_AT = SHAPE_posted_at;          // [TILE][class] letters
FOR_EACH_VALUE(ALL_VALUES_AT, SHAPE_all_values_at); // [2][TILE][width]
FOR_EACH_VALUE(ALL_DELTAS_AT, SHAPE_all_deltas_at);

extern __shared__ __align__(16) char shared[];

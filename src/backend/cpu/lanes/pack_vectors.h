/* How the lanes' kernels see a pack's buffers: each [lanes] is PACK_VECTORS vectors. */
#ifndef MN_PACK_VECTORS_H
#define MN_PACK_VECTORS_H

#include "backend/cpu/lanes/pack.h"
#include "backend/cpu/vector.h"

enum { PACK_LANES = PACK_VECTORS * LANES };

typedef real PackVector[PACK_VECTORS];

#define EACH_VECTOR(v) UNROLL for (size_t v = 0; (v) < PACK_VECTORS; (v)++)

INLINE Words load_words(const uint32_t *from) {
  Words vector;
  memcpy(&vector, from, sizeof vector);
  return vector;
}

INLINE void store_words(uint32_t *to, Words vector) {
  memcpy(to, &vector, sizeof vector);
}

INLINE Words select_words(Integers condition, Words then, Words otherwise) {
  return (Words)real_select(condition, (real)then, (real)otherwise);
}

INLINE bool any_lane(Integers condition) {
  return nonzero_lanes((real)(condition & (Integers)real_of(1)));
}

INLINE bool agree(Words lanes) {
  return !any_lane(lanes != lanes[0]);
}

INLINE RowSpan tile_of(const RowSpan *span, size_t done) {
  return (RowSpan){span->lane_rows, span->sources ? span->sources + done * PACK_LANES : NULL,
                   span->first + done, min_size(TILE_ROWS, span->count - done)};
}

/* Which lanes of vector `v` have that row of a span. */
INLINE Integers has_row(RowSpan span, size_t row, size_t v) {
  return (uint32_t)(span.first + row) < load_words(span.lane_rows->counts + v * LANES);
}

INLINE PackVector *values_of(const Pack *pack, size_t value) {
  return (PackVector *)pack->lane_values[value].values;
}

INLINE PackVector *deltas_of(const Pack *pack, size_t value) {
  return (PackVector *)pack->lane_values[value].deltas;
}

#endif

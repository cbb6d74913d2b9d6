/* Fits a net to the whole-card resident kernel, resident.cu, and writes out its shape for it. */
#ifndef MN_RESIDENT_H
#define MN_RESIDENT_H

#include "backend/backend.h"

enum { RESIDENT_LAYERS = 16, RESIDENT_SOURCE_SIZE = 8192 };

/* The names are those of the constants in resident.cu, which says what they mean. */
typedef struct {
  size_t layers, batch, tile, tiles, blocks, element, shifted, biased;
  size_t width[RESIDENT_LAYERS + 1], activation[RESIDENT_LAYERS + 1], units[RESIDENT_LAYERS + 1];
  size_t weights[RESIDENT_LAYERS + 1], bias[RESIDENT_LAYERS + 1];

  size_t staged_at, staged_stride, ring_at, gathered_at, logits_at, errors_at, shared_bytes;
  size_t values_at[RESIDENT_LAYERS + 1], deltas_at[RESIDENT_LAYERS + 1];
  size_t forward_at[RESIDENT_LAYERS + 1], back_at[RESIDENT_LAYERS + 1];
  size_t biases_at[RESIDENT_LAYERS + 1];

  size_t partials_at, posted_at, exchange_bytes;
  size_t all_values_at[RESIDENT_LAYERS + 1], all_deltas_at[RESIDENT_LAYERS + 1];

  double step_seconds; /* for one member */
} Resident;

/* Returns NULL, or the reason that the job does not fit. */
const char *mn_resident_fit(const Device *device, const Job *job, Resident *resident);
void mn_resident_source(const Resident *resident, char source[RESIDENT_SOURCE_SIZE]);

#endif

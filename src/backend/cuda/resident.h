/* The resident plans, in which one launch trains a dense net for a whole run of steps. Blocks share
 * out either the net's units (by_units.cu) or the batch's rows (by_rows.cu). Each kernel is
 * compiled for the job at hand. */
#ifndef MN_RESIDENT_H
#define MN_RESIDENT_H

#include "backend/backend.h"

enum { RESIDENT_LAYERS = 16, RESIDENT_SOURCE_SIZE = 8192 };

/* A kernel that is fitted to a job. */
typedef struct {
  size_t blocks, threads, shared_bytes;
  size_t exchange_bytes; /* of global memory, for what crosses between blocks */
  double step_seconds;   /* for one member */
  char source[RESIDENT_SOURCE_SIZE];
} Resident;

/* Each returns NULL, or the reason that the job does not fit. */
const char *mn_fit_by_units(const Device *device, const Job *job, Resident *resident);
const char *mn_fit_by_rows(const Device *device, const Job *job, Resident *resident);

/* ---- What the two have in common ---- */

typedef size_t EachValue[RESIDENT_LAYERS + 1];

/* The names are those of the constants in shape.cuh, which says what they mean. */
typedef struct {
  size_t layers;
  EachValue width, dense;
  bool input_dropout;
} DenseNet;

/* Fills in the net, and begins the source with it. Returns NULL, or why no resident plan fits. */
const char *mn_resident_begin(const Device *device, const Job *job, DenseNet *net,
                              Resident *resident);
/* Adds a list of constants to the source. */
void mn_resident_define(Resident *resident, const char *name, const size_t *numbers, size_t count);
#define DEFINE_ONE(resident, shape, field) mn_resident_define(resident, #field, &(shape)->field, 1)
#define DEFINE_EACH(resident, shape, field)                                                        \
  mn_resident_define(resident, #field, (shape)->field, RESIDENT_LAYERS + 1)
/* Ends the source with the kernel's file. */
void mn_resident_end(Resident *resident, const char *file);

/* Makes room for some bytes, and returns where they are. */
static inline size_t take_bytes(size_t *used, size_t bytes) {
  size_t offset = *used;
  *used += round_up(bytes, 16);
  return offset;
}

#endif

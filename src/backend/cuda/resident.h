/* The resident plans, in which one launch trains small nets for a whole run of steps. For one net
 * at a time, blocks share out either its units (by_units.cu) or the batch's rows (replicas/). The
 * population plans give each member a thread (per_thread.cu) or a block (per_block.cu). The plans
 * of tiles/ share the card among all the members' matmuls. Each kernel is compiled for the job at
 * hand. */
#ifndef MN_RESIDENT_H
#define MN_RESIDENT_H

#include "backend/backend.h"

#include <string.h>

enum { TENSOR_GENERATION = 80 }; /* the first whose tensor cores take TF32 and bfloat16 */
enum {
  RESIDENT_LAYERS = 16, /* the most dense layers, convolutions and lone activations, */
  RESIDENT_VALUES = 48, /* and with the row-wise operations */
  RESIDENT_SOURCE_SIZE = 512 * RESIDENT_VALUES /* bytes; resident-rows needs the most */
};
enum { LARGEST_CLUSTER = 16 };  /* on Hopper */
enum { BLOCK_OVERHEAD = 1024 }; /* bytes of shared memory that the driver keeps for each block */

/* A kernel that is fitted to a job. */
typedef struct {
  const char *name; /* as a profiler shows it */
  size_t blocks;    /* in the grid; under a population plan, on each multiprocessor */
  size_t threads, shared_bytes;
  size_t cluster;         /* blocks in each, if over 1 */
  size_t members_each;    /* that a block has, under a population plan; else 0 */
  size_t members_at_once; /* that share the card, under a plan of tiles/; else 0 */
  size_t pass_rows;       /* that it scores or predicts at a time, if it does not train */
  size_t prepared_bytes, partitions; /* under a plan of tiles/: see TiledRun */
  bool waits;                        /* under a plan of tiles/: its blocks wait for each other */
  Precision precision;
  /* Of global memory: for what crosses between blocks, or for each member what its block spills. */
  size_t exchange_bytes;
  double step_seconds;   /* for one member, or for members_at_once */
  double lone_seconds;   /* for one of those, if the others have gone */
  double member_seconds; /* under a population plan: what each of very many adds to a step */
  char source[RESIDENT_SOURCE_SIZE];
} Resident;

/* Returns NULL, or the reason that the job does not fit. */
typedef const char *Fit(const Device *device, const Job *job, Resident *resident);
Fit mn_fit_by_units, mn_fit_by_rows, mn_fit_per_thread, mn_fit_per_block, mn_fit_fused,
    mn_fit_streamed, mn_fit_tiled;
/* These two fit a forward pass of job->batch rows, whose element is that of job->training. */
Fit mn_fit_fused_pass, mn_fit_tiled_pass;

/* ---- What the resident plans have in common ---- */

typedef size_t EachValue[RESIDENT_VALUES + 1];

/* The names are those of the constants in shape.cuh, which says what they mean. */
typedef struct {
  size_t layers;
  EachValue width, dense, rowwise, affine, other;
  bool input_dropout;
  const Op *op[RESIDENT_VALUES + 1]; /* whose epilogue makes it */
} ResidentNet;

/* The operation that has a value's weights: a convolution and its fused pool make one value. */
static inline const Op *layer_of(const ResidentNet *net, size_t value) {
  return net->op[value] - net->op[value]->fused;
}

/* Fills in the net, and begins the source with it. Returns NULL, or why no resident plan fits. */
const char *mn_resident_begin(const Device *device, const Job *job, Support support,
                              ResidentNet *net, Resident *resident);
/* Whether the first layer can read the dataset's bytes as they are, and scale its sums. */
static inline bool takes_raw_bytes(const Job *job, const ResidentNet *net) {
  return job->training->element == MINNOW_UINT8 && !job->members->shifts && net->dense[1] &&
         !net->input_dropout;
}
static inline size_t bits_of(float number) {
  uint32_t bits;
  memcpy(&bits, &number, sizeof bits);
  return bits;
}
/* Adds a list of constants to the source. */
void mn_resident_define(Resident *resident, const char *name, const size_t *numbers, size_t count);
void mn_resident_define_one(Resident *resident, const char *name, size_t number);
/* Defines an initialiser for structs whose fields are all ints. Returns the text's end. */
char *mn_define_fields(char *end, const char *name, const void *structs, size_t bytes);
#define DEFINE_ONE(resident, shape, field) mn_resident_define_one(resident, #field, (shape)->field)
#define DEFINE_EACH(resident, shape, field)                                                        \
  mn_resident_define(resident, #field, (shape)->field, RESIDENT_VALUES + 1)
/* If the source has SHAPE_hoists set, clears it (see fresh_thread.cuh) and returns true. */
bool mn_resident_stop_hoisting(Resident *resident);
/* Ends the source with the kernel's name and file. */
void mn_resident_end(Resident *resident, const char *name, const char *file);

/* Makes room for some bytes, and returns where they are. */
static inline size_t take_bytes(size_t *used, size_t bytes) {
  size_t offset = *used;
  *used += round_up(bytes, 16);
  return offset;
}

#endif

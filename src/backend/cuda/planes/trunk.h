/* A net's trunk (format.h) as the plan `planes` takes it through one of the graph's lists: its
 * stages, their memory, and its kernels. Planning one needs no card. */
#ifndef MN_PLANES_TRUNK_H
#define MN_PLANES_TRUNK_H

#include "backend/cuda/planes/format.h"
#include "backend/gpu/gpu.h"

enum { LONGEST_SPAN = 256 }; /* pixels of deltas that an update copies, even at the end */

typedef struct {
  StageShape shape;
  StageMemory memory;
  size_t first, last; /* the values of the operations that it stands for */
  size_t skip, adder; /* the stage whose value it adds, and the one that adds its own */
  Buffer partials;    /* of a convolution's update */
} TrunkStage;

typedef struct {
  KernelShape shape;
  size_t stage, op; /* it is launched in the place of that operation of the list */
  size_t blocks;    /* for each member */
  size_t splits;    /* of its sums */
  double cycles;    /* an estimate for a group of members, on an H100's multiprocessors */
} TrunkKernel;

typedef struct {
  size_t misfit;     /* the first value whose stage does not fit the card, or SIZE_MAX */
  size_t last;       /* the value that the walk goes on from */
  size_t rows;       /* that it has room for */
  size_t group_size; /* of members, whose grids together fill the card */
  int parts;
  TrunkStage *stages; /* and the exit after them */
  TrunkKernel *kernels;
  Packing *packings;
  size_t stage_count, kernel_count, packing_count, packing_blocks;
  size_t bytes;   /* for each member */
  double seconds; /* for all members: of a step, or of one row of a pass */
} Trunk;

/* The last value before `limit` at which a trunk can end, or 0 if the net has no trunk. */
size_t mn_trunk_end(const OpList *list, size_t limit);
/* Fills a trunk that has only its `last`, for the job's steps or else for its scores and
 * predictions. Release it even after a failure or a misfit. */
Status mn_trunk_plan(const Device *device, const Job *job, bool steps, Trunk *trunk);
void mn_trunk_release(Trunk *trunk);
/* Moves its buffers to `start` in a population's memory, and gives it the walk's at both ends. */
void mn_trunk_place(Trunk *trunk, const GpuLayout *layout, Offset start);

/* stages.c: fills in the stages' shapes and links, given `last`. */
void mn_trunk_find_stages(const OpList *list, Trunk *trunk);

/* tiling.c: completes a kernel whose shape has its stages, for `rows` rows of each of `nets`. False
 * if no tiling fits the card. */
bool mn_trunk_tile(const Device *device, size_t rows, size_t nets, TrunkKernel *kernel);
size_t mn_trunk_threads(const KernelShape *shape);
size_t mn_trunk_shared_bytes(const KernelShape *shape);

/* source.c: a kernel's name as a profiler shows it, and its source, for free(). */
Phrase mn_trunk_kernel_name(const KernelShape *shape);
Status mn_trunk_source(const Trunk *trunk, const TrunkKernel *kernel, char **source);

#endif

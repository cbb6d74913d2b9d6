/* Lane assignment: puts members into a pack's lanes, and takes the pack through epochs. */
#ifndef MN_ASSIGNMENT_H
#define MN_ASSIGNMENT_H

#include "backend/arena.h"
#include "backend/cpu/lanes/pack.h"

enum { CACHED_CORRECTIONS = 64 };

typedef struct {
  Key count; /* 1 + the steps seen */
  float one_minus_beta1, one_minus_beta2;
  Correction correction;
} CachedCorrection;

typedef struct {
  Pack pack;
  const LaneKernels *kernels;
  uint32_t *places; /* [parameters]: where each of the graph's is in the pack's order */
  size_t window;    /* whole batches, in rows */
  bool dropping;

  /* The caller fills these two, from lane 0 on. A lane whose state is NULL is vacant. */
  const Member *members[MOST_PACK_LANES];
  float *member_states[MOST_PACK_LANES]; /* where their states are stored */

  LaneRows training;
  size_t steps[MOST_PACK_LANES], fewest_steps, most_steps; /* in an epoch */
  bool scheduled, stepwise;     /* some rate depends on the epoch; on the step */
  bool fed;                     /* the only batch is gathered already */
  float rates[MOST_PACK_LANES]; /* of the epoch */
  Key seen[MOST_PACK_LANES];    /* steps, when it began */
  CachedCorrection corrections[CACHED_CORRECTIONS];
} LaneAssignment;

/* Adds its buffers to the arena, and points into `block` unless that is NULL. */
void mn_assignment_lay_out(LaneAssignment *assignment, const Job *job, const LaneKernels *kernels,
                           Arena *arena, unsigned char *block);

/* Loads the settings and states of the first `count` members into their lanes. */
void mn_assignment_fill(LaneAssignment *assignment, size_t count);
/* Copies a lane's state back to its member, unless the lane is vacant. */
void mn_assignment_save(const LaneAssignment *assignment, size_t lane);
/* Copies out the parameters that keep_best last saved for a lane. */
void mn_assignment_save_best(const LaneAssignment *assignment, size_t lane, float *to);
/* Takes steps `first` to `end` of an epoch. Every assigned member must have the first of them. */
void mn_assignment_train(LaneAssignment *assignment, uint64_t epoch, size_t first, size_t end);
/* Gives a lane the rows of a batch that is in order and not empty. Begin with lane 0. */
void mn_rows_set(LaneRows *rows, size_t lane, Batch batch);
void mn_assignment_score(LaneAssignment *assignment, const LaneRows *rows, MetricSumLanes *scores);

#endif

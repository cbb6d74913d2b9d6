/* Seats members in a pack, and takes it through epochs: all that is done seat by seat. */
#ifndef MN_ASSIGNMENT_H
#define MN_ASSIGNMENT_H

#include "backend/arena.h"
#include "backend/cpu/lanes/pack.h"

enum { REMEMBERED_CORRECTIONS = 64 };

typedef struct {
  Key count; /* 1 + the steps seen */
  float first_rate, second_rate;
  Correction is;
} CachedCorrection;

typedef struct {
  Pack pack;
  const LaneKernels *kernels;
  uint32_t *places; /* [parameters]: where each of the walk's is in the pack's order */
  size_t window;    /* whole batches, in rows */
  bool dropping;

  /* These two are the caller's to fill, from the first seat on. A seat whose home is NULL is
   * vacant. */
  const Member *members[MOST_PACK_LANES];
  float *homes[MOST_PACK_LANES]; /* their states */

  Rows training;
  size_t steps[MOST_PACK_LANES], fewest_steps, most_steps; /* in an epoch */
  bool scheduled, stepwise;     /* some rate depends on the epoch; on the step */
  bool fed;                     /* the only batch is in place */
  float rates[MOST_PACK_LANES]; /* of the epoch */
  Key seen[MOST_PACK_LANES];    /* steps, when it began */
  CachedCorrection corrections[REMEMBERED_CORRECTIONS];
} LaneAssignment;

/* Adds its buffers to the arena, and points into `block` unless that is NULL. */
void mn_assignment_lay_out(LaneAssignment *assignment, const Job *job, const LaneKernels *kernels,
                           Arena *arena, unsigned char *block);

/* Takes in the settings and states of the first `count` members and homes. */
void mn_assignment_fill(LaneAssignment *assignment, size_t count);
/* Copies out a seat's state, if it has a home. */
void mn_assignment_save(const LaneAssignment *assignment, size_t pack_lane);
/* Copies out the parameters that the kernels remember as a seat's best. */
void mn_assignment_save_best(const LaneAssignment *assignment, size_t pack_lane, float *to);
/* Steps `first` to `end` of an epoch. Every member that has a home must have the first of them. */
void mn_assignment_train(LaneAssignment *assignment, uint64_t epoch, size_t first, size_t end);
/* Gives a seat the rows of a batch that is in order and not empty. Begin with seat 0. */
void mn_rows_set(Rows *rows, size_t pack_lane, Batch batch);
void mn_assignment_score(LaneAssignment *assignment, const Rows *rows, Scores *scores);

#endif

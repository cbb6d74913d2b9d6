/* Seats members in a pack, and takes it through epochs: all that is done seat by seat. */
#ifndef MN_SEATING_H
#define MN_SEATING_H

#include "backend/arena.h"
#include "backend/cpu/lanes/pack.h"

enum { REMEMBERED_CORRECTIONS = 64 };

typedef struct {
  Pack pack;
  const LaneKernels *kernels;
  uint32_t *places; /* [parameters]: where each of the walk's is in the pack's order */
  size_t window;    /* whole batches, in rows */
  bool dropping;

  /* These two are the caller's to fill, from the first seat on. A seat whose home is NULL is
   * vacant. */
  const Member *members[MOST_SEATS];
  float *homes[MOST_SEATS]; /* their states */

  Rows training;
  size_t steps[MOST_SEATS], fewest_steps, most_steps; /* in an epoch */
  bool scheduled;                                     /* some rate depends on the epoch */
  bool fed;                                           /* the only batch is in place */
  float rates[MOST_SEATS];                            /* of the epoch */
  Key seen[MOST_SEATS];                               /* steps, when it began */
  struct {
    Key count; /* 1 + the steps seen */
    Correction is;
  } corrections[REMEMBERED_CORRECTIONS];
} Seating;

/* Adds its buffers to the arena, and points into `block` unless that is NULL. */
void mn_seating_lay_out(Seating *seating, const Job *job, const LaneKernels *kernels, Arena *arena,
                        unsigned char *block);

/* Takes in the settings and states of the first `count` members and homes. */
void mn_seating_fill(Seating *seating, size_t count);
/* Copies out a seat's state, if it has a home. */
void mn_seating_save(const Seating *seating, size_t seat);
/* Copies out the parameters that the kernels remember as a seat's best. */
void mn_seating_save_best(const Seating *seating, size_t seat, float *to);
/* Steps `first` to `end` of an epoch. Every member that has a home must have the first of them. */
void mn_seating_train(Seating *seating, uint64_t epoch, size_t first, size_t end);
/* Gives a seat the rows of a batch that is in order and not empty. Begin with seat 0. */
void mn_rows_set(Rows *rows, size_t seat, Batch batch);
void mn_seating_score(Seating *seating, const Rows *rows, Scores *scores);

#endif

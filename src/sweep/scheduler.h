/* The scheduler cuts the unfinished members into waves, in the order of work, and assigns each to a
 * rank. Every rank has a wave for each of its workers, and while much is left one more, so that
 * none waits for a message. */
#ifndef MN_SCHEDULER_H
#define MN_SCHEDULER_H

#include "sweep/results.h"

/* What the scheduler knows of a rank. */
typedef struct {
  size_t workers, threads;      /* 0 until it has joined */
  size_t waves, threads_in_use; /* that it holds, and the threads that they may use */
  Wave *held; /* a list of those waves, unless it is rank 0, whose pool has them */
} RankState;

/* A cohort's members that are still to be scheduled. */
typedef struct {
  size_t members;
  size_t most;  /* in a wave that every rank can take */
  size_t share; /* and the most in one of this round */
} Queue;

typedef struct {
  const Results *results;
  const SweepPlan *plan;
  RankState *rank_states; /* [ranks] */
  Queue *queues;          /* [cohort_count] */
  size_t ranks, joined, workers;
  size_t cohort, place, turn; /* where the next wave begins, and the rank to look at first */
  size_t waves;               /* that ranks hold */
  size_t groups;  /* of members still to be scheduled: the most waves that there can be */
  double seconds; /* that those members will take, by the estimates */
  double all_seconds, returned_seconds;
} Scheduler;

/* Fills a zeroed scheduler for a plan that has started. Release it even after a failure. */
Status mn_scheduler_open(Scheduler *scheduler, const Results *results, size_t ranks);
void mn_scheduler_release(Scheduler *scheduler);
/* Adds a rank, once each queue's `most` has been lowered to what it can take. Nothing is scheduled
 * until all have joined. */
void mn_scheduler_join(Scheduler *scheduler, size_t rank, size_t workers, size_t threads);
/* Begins the next round of a search, once `waves` is 0. */
void mn_scheduler_refill(Scheduler *scheduler);
/* The next wave, for its `rank`; or NULL, if no rank should have one now. */
Status mn_scheduler_next(Scheduler *scheduler, Wave **wave);
/* Records that a wave has been trained. */
void mn_scheduler_finish(Scheduler *scheduler, const Wave *wave);

#endif

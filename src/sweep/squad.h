/* A wave on its device: one population, and how each of its members stands. */
#ifndef MN_SQUAD_H
#define MN_SQUAD_H

#include "sweep/cohorts.h"

/* A point on the curve of the wave's member of that index. */
typedef struct {
  uint32_t member;
  Point point;
} Mark;

typedef struct {
  const Programme *programme;
  Wave *wave;
  const Plan *plan;
  const Backend *backend;
  Cast cast;
  Population *population;
  size_t rows[SCORE_COUNT]; /* the most that any member has */
  /* [count] each: */
  Member *members;
  const Fit **fits;
  EarlyStopState *stop_states;
  MetricSums *metric_sums;
  bool *active;         /* as the backend has it */
  bool *chosen, *spare; /* for any step to use */
  /* If curves are kept, in the order that they came: */
  Mark *marks;
  size_t mark_count, mark_room;
} Squad;

/* MINNOW_STOPPED if the wave is to stop. */
static inline Status heed(const Squad *squad) {
  const atomic_bool *stop = squad->wave->stop;
  return stop && *stop ? FAIL(MINNOW_STOPPED, "stopped on request") : MINNOW_OK;
}

Status mn_squad_activate(Squad *squad, const bool *which);
/* Sets the active members' tallies to those of their training or held-out rows. */
Status mn_squad_tally(Squad *squad, int set);
/* Sets `scores` and `ranked` in the outcomes of the chosen members, by their weights as they are.
 */
Status mn_squad_score(Squad *squad);
/* Takes every member's epochs, and leaves it with its last weights. */
Status mn_squad_train(Squad *squad);

#endif

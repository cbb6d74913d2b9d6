/* What a sweep's finished members have left: every outcome and curve, and the weights of those
 * candidates that may yet be in the model. The order in which members come changes nothing. */
#ifndef MN_RESULTS_H
#define MN_RESULTS_H

#include "sweep/wave.h"

#include <math.h>

enum { UNFINISHED, FINISHED, RESUMED }; /* a member that is paused is unfinished */

/* A finished candidate, as it is ranked. */
typedef struct {
  double mean;  /* NaN if it diverged */
  size_t first; /* the slot of its first member */
  bool chosen;  /* for the model, once a search has `selected` */
} Candidate;

/* Member `first_member + slot` is at [slot]. Under "only" there is one slot, and one fold. */
typedef struct {
  const SweepPlan *plan;
  Retention retention;
  size_t first_member, slots, folds;
  size_t top; /* that of `retention`, or all the candidates if they are fewer */
  size_t finished, diverged;
  char route[ROUTE_SIZE]; /* of the first members to finish */
  uint8_t *states;
  Outcome *outcomes;
  float **weights;      /* NULL for those that are not kept */
  Point **curves;       /* NULL unless they are kept */
  uint32_t *folds_done; /* [slots / folds] */
  Candidate *ranking;   /* [placed] */
  Candidate *leaders;   /* [leading]: a heap of the `top` best, with the worst at its root */
  size_t placed, leading;
  size_t sorted; /* what `placed` was when they were last put in order */
  /* Of a search; else 0 or NULL: */
  size_t round;
  Progress **progress; /* [slots]: of the paused members, whose outcomes are those so far */
  bool *dropped;       /* [slots / folds] */
  size_t dropped_count, skipped; /* candidates, and their members that will never be trained */
  bool selected;
} Results;

/* About how many bytes a member's outcome and curve take. */
double mn_outcome_bytes(const Results *results);
/* Fills zeroed results, unless the host cannot hold them. Release them even after a failure. */
Status mn_results_open(Results *results, const SweepPlan *plan, Retention retention);
void mn_results_release(Results *results);

/* Copies what it keeps of an unfinished member, or fails and leaves it unfinished. `weights` may be
 * NULL. */
Status mn_results_add(Results *results, size_t member, int state, const Outcome *outcome,
                      const float *weights, const Point *points);
/* The same for a member of a search that is to go on. It copies both. */
Status mn_results_pause(Results *results, size_t member, const Outcome *outcome,
                        const Progress *progress);
/* Takes a candidate out of a search. A paused member ends where it is. */
void mn_results_drop(Results *results, size_t candidate);
/* From the best. */
void mn_sort_candidates(Candidate *candidates, size_t count);
/* Whether the results have the weights of every member that may yet be in the model. */
bool mn_results_whole(const Results *results);
/* The candidate with that rank, from the best at 0; NULL past the last. */
const Candidate *mn_results_ranked(Results *results, size_t rank);

/* How many candidates make the model, or in a search may. A checkpoint may keep more than are asked
 * for. */
static inline size_t model_top(const Results *results) {
  return min_size(results->leading, results->plan->asked.top);
}

/* Whether the candidate of that rank is in the model. */
static inline bool is_in_model(Results *results, size_t rank) {
  return results->selected ? mn_results_ranked(results, rank)->chosen : rank < model_top(results);
}

/* Whether an outcome from a file or another rank is consistent. */
static inline bool is_sound(const Outcome *outcome) {
  return outcome->diverged == !!isnan(outcome->ranked) && outcome->epochs >= 0 &&
         outcome->kept_epoch >= -1 && outcome->kept_epoch < outcome->epochs &&
         outcome->point_count >= 0;
}

static inline bool is_finished(const Results *results, size_t member) {
  size_t slot = member - results->first_member;
  return slot < results->slots && results->states[slot] != UNFINISHED;
}

/* Whether it has no more training to do. */
static inline bool is_settled(const Results *results, size_t member) {
  return is_finished(results, member) ||
         (results->dropped && results->dropped[member / results->folds]);
}

static inline size_t parameters_of(const SweepPlan *plan, size_t member) {
  return cohort_for(plan, member)->parameter_count;
}

#endif

/* "search": a sweep over a built-in space, in rounds of successive halving.
 *
 * Every candidate first trains only its last fold, the scout, for a few epochs. The better half
 * goes on for three times as many, and the better half of those are the finalists. Their other
 * folds catch up, and all then train to their ends. Members pause between rounds, and those that
 * are due in a round all start it at the same epoch.
 *
 * A third of each fold's held-out rows are its judges. Nothing is stopped, dropped or chosen by
 * them, so they give the estimate. */
#ifndef MN_SEARCH_H
#define MN_SEARCH_H

#include "sweep/results.h"

/* search.c */
/* Writes the space, and the defaults of "folds" and "top", into the options of a search. */
Status mn_search_configure(minnow_options *options, const minnow_data *data);
/* Sets a fold's judges apart from the held-out rows that its members have. */
Status mn_search_set_judges_aside(Fold *fold, const minnow_data *data);
/* How many candidates are still in the search when a round begins. */
size_t mn_search_survivors(const SweepPlan *plan, size_t round);
/* The epochs that a member has had when a round ends, unless it has stopped. 0 for no limit. */
size_t mn_search_pause(const SweepPlan *plan, size_t round);
/* The epochs that a member has had so far, unless it is finished. */
static inline size_t paused_epochs(const Results *results, size_t member) {
  return results->progress && results->progress[member] ? (size_t)results->outcomes[member].epochs
                                                        : 0;
}
/* Whether a member of any sweep has training to do in the current round. */
bool mn_is_due(const Results *results, size_t member);
/* Once no member is due: drops the poorer candidates, and begins the next round. */
Status mn_search_advance(Results *results);

/* selection.c */
/* Once every member is finished or dropped: marks the candidates that make the model, and scores
 * their ensemble on the judges. */
Status mn_search_select(Results *results, minnow_score *estimate);

#endif

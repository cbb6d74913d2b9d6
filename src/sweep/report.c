/* Hands out a sweep's results: its members, their curves, its candidates and its model. */
#include "sweep/sweep.h"

#include "runner/score.h"

#include <math.h>
#include <stdlib.h>

/* What a member or a candidate that is handed out points to. */
typedef struct {
  Scores scores;
  const char **values; /* [axis_count + 1], of `configuration` if they are not NULL */
  Phrase *draws;       /* [axis_count] */
  size_t configuration;
} View;

struct minnow_cursor {
  minnow_sweep *sweep;
  View for_member, for_candidate;
  Scores for_epoch;
  minnow_member member;
  minnow_event epoch;
  minnow_candidate candidate;
};

static Status open_view(View *view, size_t names) {
  TRY(ALLOCATE(view->values, names + 1));
  return ALLOCATE(view->draws, names);
}

minnow_status minnow_cursor_create(minnow_sweep *sweep, minnow_cursor **cursor) {
  NEED_OUT(cursor);
  NEED(sweep);
  TRY(ALLOCATE(*cursor, 1));
  (*cursor)->sweep = sweep;
  Status status = open_view(&(*cursor)->for_member, sweep->plan->space.axis_count);
  if (!status)
    status = open_view(&(*cursor)->for_candidate, sweep->plan->space.axis_count);
  if (status) {
    minnow_cursor_free(*cursor);
    *cursor = NULL;
  }
  return status;
}

void minnow_cursor_free(minnow_cursor *cursor) {
  if (!cursor)
    return;
  free(cursor->for_member.values);
  free(cursor->for_member.draws);
  free(cursor->for_candidate.values);
  free(cursor->for_candidate.draws);
  free(cursor);
}

static const char *const *values_of(const SweepPlan *plan, size_t member, View *view) {
  size_t configuration = member_key(plan, member).configuration;
  if (!view->values[0] || view->configuration != configuration)
    for (size_t i = 0; i < plan->space.axis_count; i++)
      view->values[i] =
          mn_axis_value(&plan->space, &plan->space.axes[i], configuration, &view->draws[i]);
  view->configuration = configuration;
  return view->values;
}

static Scores scores_of(const SweepPlan *plan, size_t member, const Record *record) {
  Scores scores;
  for (int set = 0; set < SCORE_COUNT; set++)
    scores.sets[set] =
        mn_recorded_score(record, set, mn_fold_rows(plan, member_key(plan, member).fold, set));
  return scores;
}

const minnow_member *minnow_cursor_member(minnow_cursor *cursor, size_t id) {
  const minnow_sweep *sweep = cursor->sweep;
  if (!is_finished(&sweep->results, id))
    return NULL;
  View *view = &cursor->for_member;
  size_t slot = id - sweep->results.first_member;
  const Outcome *outcome = &sweep->results.outcomes[slot];
  view->scores = scores_of(sweep->plan, id, &outcome->scores);
  cursor->member = (minnow_member){.id = id,
                                   .candidate = id / sweep->info.folds,
                                   .fold = id % sweep->info.folds,
                                   .seed = mn_member_seed(sweep->plan, id),
                                   .values = values_of(sweep->plan, id, view),
                                   .diverged = outcome->diverged,
                                   .resumed = sweep->results.states[slot] == RESUMED,
                                   .epochs = outcome->epochs,
                                   .kept_epoch = outcome->kept_epoch,
                                   SCORE_FIELDS(&view->scores),
                                   .measure = outcome->ranked};
  return &cursor->member;
}

const minnow_event *minnow_cursor_epoch(minnow_cursor *cursor, size_t id, size_t index) {
  const Results *results = &cursor->sweep->results;
  size_t slot = id - results->first_member;
  if (!is_finished(results, id) || index >= (size_t)results->outcomes[slot].point_count)
    return NULL;
  const Point *point = &results->curves[slot][index];
  cursor->for_epoch = scores_of(results->plan, id, &point->scores);
  cursor->epoch = (minnow_event){
      .kind = MINNOW_EVENT_EPOCH, .epoch = point->epoch, SCORE_FIELDS(&cursor->for_epoch)};
  return &cursor->epoch;
}

static minnow_score mean_score(const Results *results, size_t first_slot, int set) {
  minnow_score sum = {0};
  for (size_t slot = first_slot; slot < first_slot + results->folds; slot++) {
    minnow_score score =
        scores_of(results->plan, results->first_member + slot, &results->outcomes[slot].scores)
            .sets[set];
    sum.rows += score.rows;
    sum.loss += score.loss;
    sum.error += score.error;
    sum.rmse += score.rmse;
  }
  double folds = (double)results->folds;
  return (minnow_score){.rows = (size_t)ceil((double)sum.rows / folds),
                        .loss = sum.loss / folds,
                        .error = sum.error / folds,
                        .rmse = sum.rmse / folds};
}

const minnow_candidate *minnow_cursor_candidate(minnow_cursor *cursor, size_t index) {
  minnow_sweep *sweep = cursor->sweep;
  Results *results = &sweep->results;
  const Candidate *entry = mn_results_ranked(results, index);
  if (!entry)
    return NULL;
  size_t member = results->first_member + entry->first, folds = results->folds;
  double squares = 0;
  for (size_t fold = 0; fold < folds; fold++) {
    const Outcome *outcome = &results->outcomes[entry->first + fold];
    squares += (outcome->ranked - entry->mean) * (outcome->ranked - entry->mean);
  }
  View *view = &cursor->for_candidate;
  for (int set = 0; set < SCORE_COUNT; set++)
    view->scores.sets[set] = mean_score(results, entry->first, set);
  cursor->candidate =
      (minnow_candidate){.id = member / sweep->info.folds,
                         .configuration = member_key(sweep->plan, member).configuration,
                         .seed = mn_member_seed(sweep->plan, member),
                         .values = values_of(sweep->plan, member, view),
                         .members = folds,
                         .diverged = isnan(entry->mean),
                         .mean = entry->mean,
                         .spread = folds > 1 ? sqrt(squares / (double)(folds - 1)) : NAN,
                         SCORE_FIELDS(&view->scores),
                         .in_model = is_in_model(results, index)};
  return &cursor->candidate;
}

/* Adds the model's nets to nets[*count], from the best candidate on. */
static Status make_nets(Results *results, minnow_model **nets, size_t *count) {
  for (size_t rank = 0; rank < results->leading; rank++) {
    size_t first = mn_results_ranked(results, rank)->first;
    for (size_t slot = first; is_in_model(results, rank) && slot < first + results->folds; slot++)
      TRY(mn_member_model(results->plan, results->first_member + slot, &results->outcomes[slot],
                          results->weights[slot], &nets[(*count)++]));
  }
  return MINNOW_OK;
}

minnow_status minnow_sweep_model(minnow_sweep *sweep, minnow_model **model) {
  NEED_OUT(model);
  NEED(sweep);
  Results *results = &sweep->results;
  if (!results->placed)
    return FAIL(MINNOW_BAD_USAGE, "there is no model, as %s",
                sweep->channel.rank ? "only rank 0 has results" : "no candidate is finished yet");
  if (!results->leading)
    return FAIL(MINNOW_DIVERGED, "there is no model, as every finished candidate diverged");
  size_t count = 0;
  minnow_model **nets;
  TRY(ALLOCATE(nets, model_top(results) * results->folds));
  Status status = make_nets(results, nets, &count);
  if (!status)
    status = minnow_model_combine((const minnow_model *const *)nets, count, model);
  for (size_t i = 0; i < count; i++)
    minnow_model_free(nets[i]);
  free(nets);
  return status;
}

/* Hands out a sweep's results: its members, their curves, its candidates and its model. */
#include "sweep/sweep.h"

#include <math.h>
#include <stdlib.h>

struct minnow_cursor {
  minnow_sweep *sweep;
  Shown for_member, for_epoch, for_candidate;
  minnow_member member;
  minnow_event epoch;
  minnow_candidate candidate;
};

Status mn_shown_open(Shown *shown, size_t names) {
  TRY(ALLOCATE(shown->values, names + 1));
  return ALLOCATE(shown->draws, names);
}

void mn_shown_release(Shown *shown) {
  free(shown->values);
  free(shown->draws);
}

minnow_status minnow_cursor_create(minnow_sweep *sweep, minnow_cursor **cursor) {
  NEED_OUT(cursor);
  NEED(sweep);
  TRY(ALLOCATE(*cursor, 1));
  (*cursor)->sweep = sweep;
  Status status = mn_shown_open(&(*cursor)->for_member, sweep->name_count);
  if (!status)
    status = mn_shown_open(&(*cursor)->for_candidate, sweep->name_count);
  if (status) {
    minnow_cursor_free(*cursor);
    *cursor = NULL;
  }
  return status;
}

void minnow_cursor_free(minnow_cursor *cursor) {
  if (!cursor)
    return;
  mn_shown_release(&cursor->for_member);
  mn_shown_release(&cursor->for_candidate);
  free(cursor);
}

static const char *const *values_of(const minnow_sweep *sweep, size_t member, Shown *shown) {
  size_t configuration = member / sweep->info.folds / sweep->info.seeds;
  if (!shown->values[0] || shown->configuration != configuration)
    for (size_t i = 0; i < sweep->name_count; i++)
      shown->values[i] = mn_swept_value(sweep->programme, configuration, i, &shown->draws[i]);
  shown->configuration = configuration;
  return shown->values;
}

static minnow_score score_of(const minnow_sweep *sweep, size_t member, const Record *record,
                             int set) {
  return (minnow_score){mn_fold_rows(sweep->programme, member % sweep->info.folds, set),
                        record->sets[set].loss, record->sets[set].error, record->sets[set].rmse};
}

static const minnow_score *if_any(const Shown *shown, int set) {
  return shown->scores[set].rows ? &shown->scores[set] : NULL;
}

static minnow_member member_of(const minnow_sweep *sweep, size_t id, Shown *shown) {
  size_t slot = id - sweep->results.first_member;
  const Outcome *outcome = &sweep->results.outcomes[slot];
  for (int set = 0; set < SCORE_COUNT; set++)
    shown->scores[set] = score_of(sweep, id, &outcome->scores, set);
  return (minnow_member){.id = id,
                         .candidate = id / sweep->info.folds,
                         .fold = id % sweep->info.folds,
                         .seed = mn_member_seed(sweep->programme, id),
                         .values = values_of(sweep, id, shown),
                         .diverged = outcome->diverged,
                         .resumed = sweep->results.states[slot] == RESUMED,
                         .epochs = outcome->epochs,
                         .kept_epoch = outcome->kept_epoch,
                         .train = if_any(shown, SCORE_TRAIN),
                         .validation = if_any(shown, SCORE_VALIDATION),
                         .test = if_any(shown, SCORE_TEST),
                         .measure = outcome->ranked};
}

Status mn_emit_member(minnow_sweep *sweep, size_t id) {
  minnow_member member = member_of(sweep, id, &sweep->for_event);
  return mn_emit(sweep->outline->options,
                 &(minnow_event){.kind = MINNOW_EVENT_MEMBER, .member = &member});
}

const minnow_member *minnow_cursor_member(minnow_cursor *cursor, size_t id) {
  minnow_sweep *sweep = cursor->sweep;
  if (!is_finished(&sweep->results, id))
    return NULL;
  cursor->member = member_of(sweep, id, &cursor->for_member);
  return &cursor->member;
}

const minnow_event *minnow_cursor_epoch(minnow_cursor *cursor, size_t id, size_t index) {
  minnow_sweep *sweep = cursor->sweep;
  const Results *results = &sweep->results;
  size_t slot = id - results->first_member;
  if (!is_finished(results, id) || index >= (size_t)results->outcomes[slot].point_count)
    return NULL;
  const Point *point = &results->curves[slot][index];
  Shown *shown = &cursor->for_epoch;
  for (int set = 0; set < SCORE_COUNT; set++)
    shown->scores[set] = score_of(sweep, id, &point->scores, set);
  cursor->epoch = (minnow_event){.kind = MINNOW_EVENT_EPOCH,
                                 .epoch = point->epoch,
                                 .train = if_any(shown, SCORE_TRAIN),
                                 .validation = if_any(shown, SCORE_VALIDATION),
                                 .test = if_any(shown, SCORE_TEST)};
  return &cursor->epoch;
}

static minnow_score mean_score(const minnow_sweep *sweep, size_t first_slot, int set) {
  const Results *results = &sweep->results;
  minnow_score sum = {0};
  for (size_t slot = first_slot; slot < first_slot + results->folds; slot++) {
    minnow_score score =
        score_of(sweep, results->first_member + slot, &results->outcomes[slot].scores, set);
    sum.rows += score.rows;
    sum.loss += score.loss;
    sum.error += score.error;
    sum.rmse += score.rmse;
  }
  double folds = (double)results->folds;
  return (minnow_score){(size_t)ceil((double)sum.rows / folds), sum.loss / folds, sum.error / folds,
                        sum.rmse / folds};
}

const minnow_candidate *minnow_cursor_candidate(minnow_cursor *cursor, size_t index) {
  minnow_sweep *sweep = cursor->sweep;
  Results *results = &sweep->results;
  const Placing *placing = mn_results_placing(results, index);
  if (!placing)
    return NULL;
  size_t member = results->first_member + placing->first, folds = results->folds;
  double squares = 0;
  for (size_t fold = 0; fold < folds; fold++) {
    const Outcome *outcome = &results->outcomes[placing->first + fold];
    squares += (outcome->ranked - placing->mean) * (outcome->ranked - placing->mean);
  }
  Shown *shown = &cursor->for_candidate;
  for (int set = 0; set < SCORE_COUNT; set++)
    shown->scores[set] = mean_score(sweep, placing->first, set);
  cursor->candidate =
      (minnow_candidate){.id = member / sweep->info.folds,
                         .configuration = member / sweep->info.folds / sweep->info.seeds,
                         .seed = mn_member_seed(sweep->programme, member),
                         .values = values_of(sweep, member, shown),
                         .members = folds,
                         .diverged = isnan(placing->mean),
                         .mean = placing->mean,
                         .spread = folds > 1 ? sqrt(squares / (double)(folds - 1)) : NAN,
                         .train = if_any(shown, SCORE_TRAIN),
                         .validation = if_any(shown, SCORE_VALIDATION),
                         .test = if_any(shown, SCORE_TEST)};
  return &cursor->candidate;
}

/* Fills nets[top * folds], from the best candidate on. */
static Status make_nets(Results *results, size_t top, minnow_model **nets) {
  for (size_t rank = 0; rank < top; rank++) {
    size_t first = mn_results_placing(results, rank)->first;
    for (size_t slot = first; slot < first + results->folds; slot++)
      TRY(mn_member_model(results->programme, results->first_member + slot,
                          &results->outcomes[slot], results->weights[slot], nets++));
  }
  return MINNOW_OK;
}

minnow_status minnow_sweep_model(minnow_sweep *sweep, minnow_model **model) {
  NEED_OUT(model);
  NEED(sweep);
  Results *results = &sweep->results;
  if (!results->placed)
    return FAIL(MINNOW_BAD_USAGE, "there is no model, as %s",
                sweep->post.rank ? "only rank 0 has results" : "no candidate is finished yet");
  if (!results->leading)
    return FAIL(MINNOW_DIVERGED, "there is no model, as every finished candidate diverged");
  size_t top = model_top(results), count = top * results->folds;
  minnow_model **nets;
  TRY(ALLOCATE(nets, count));
  Status status = make_nets(results, top, nets);
  if (!status)
    status = minnow_model_combine((const minnow_model *const *)nets, count, model);
  for (size_t i = 0; i < count; i++)
    minnow_model_free(nets[i]);
  free(nets);
  return status;
}

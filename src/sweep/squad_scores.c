/* Scores a wave's members, all of them in each call to the backend. */
#include "sweep/squad.h"

#include "base/host.h"
#include "train/score.h"

Status mn_squad_activate(Squad *squad, const bool *which) {
  if (!memcmp(squad->active, which, squad->wave->count))
    return MINNOW_OK;
  memcpy(squad->active, which, squad->wave->count);
  return squad->backend->set_active(squad->population, which);
}

/* The clock says where to cut the rows into calls, which changes no bit. */
static Status metrics(Squad *squad, const Dataset *data, RowPart part, size_t rows) {
  double seconds_each = squad->plan->row_seconds;
  memset(squad->metric_sums, 0, squad->wave->count * sizeof *squad->metric_sums);
  for (size_t first = 0, count; first < rows; first += count) {
    TRY(heed(squad));
    count = min_size(round_up(mn_engine_stride(seconds_each), METRIC_BLOCK), rows - first);
    double start = mn_seconds();
    TRY(squad->backend->evaluate(squad->population, data, part, first, count, squad->metric_sums,
                                 NULL));
    seconds_each = (mn_seconds() - start) / (double)count;
  }
  return MINNOW_OK;
}

Status mn_squad_tally(Squad *squad, int set) {
  return metrics(squad, squad->cast.job.training,
                 set == SCORE_TRAIN ? ROWS_TRAINING : ROWS_HELD_OUT, squad->rows[set]);
}

/* Of the active members. The held-out rows come after the training rows, and so rank in their
 * place.
 */
static void record(Squad *squad, int set) {
  for (size_t i = 0; i < squad->wave->count; i++) {
    if (!squad->active[i])
      continue;
    const Fit *fit = squad->fits[i];
    Outcome *outcome = &squad->wave->outcomes[i];
    minnow_score score =
        mn_score_of(fit->model, &squad->members[i], squad->metric_sums[i], fit->on_levels[set]);
    outcome->scores.sets[set].loss = (float)score.loss;
    outcome->scores.sets[set].error = (float)score.error;
    outcome->scores.sets[set].rmse = (float)score.rmse;
    if (set != SCORE_TEST)
      outcome->ranked =
          (float)(squad->programme->ranking == BY_RMSE   ? score.rmse
                  : squad->programme->ranking == BY_LOSS ? score.loss
                                                         : steering_loss(squad->metric_sums[i]));
  }
}

/* Folds that encode the test set differently take turns. It leaves none chosen. */
static Status score_tests(Squad *squad) {
  size_t count = squad->wave->count;
  for (size_t first = 0; first < count; first++) {
    if (!squad->chosen[first])
      continue;
    const Dataset *test = squad->fits[first]->test;
    for (size_t i = 0; i < count; i++) {
      squad->spare[i] = squad->chosen[i] && squad->fits[i]->test == test;
      squad->chosen[i] &= !squad->spare[i];
    }
    TRY(mn_squad_activate(squad, squad->spare));
    TRY(metrics(squad, test, ROWS_ALL, test->rows));
    record(squad, SCORE_TEST);
  }
  return MINNOW_OK;
}

Status mn_squad_score(Squad *squad) {
  TRY(mn_squad_activate(squad, squad->chosen));
  for (int set = SCORE_TRAIN; set <= SCORE_VALIDATION && squad->rows[set]; set++) {
    TRY(mn_squad_tally(squad, set));
    record(squad, set);
  }
  return squad->rows[SCORE_TEST] ? score_tests(squad) : MINNOW_OK;
}

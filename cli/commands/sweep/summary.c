/* Sums up a finished sweep: its candidates, their members, and the values that were tried. */
#include "commands/sweep/sweep.h"

#include <math.h>
#include <stdlib.h>

bool count_candidates(Sweep *sweep) {
  const minnow_candidate *candidate;
  for (; (candidate = minnow_cursor_candidate(sweep->cursor, sweep->candidates));
       sweep->candidates++) {
    if (signal_received())
      return false;
    double error = metric_of(score_of(SCORES(candidate), ranked_set(sweep)), METRIC_ERROR);
    sweep->undiverged += !candidate->diverged;
    sweep->top += candidate->in_model;
    sweep->error_free += !candidate->diverged && error == 0;
  }
  return true;
}

double mean_at(const Sweep *sweep, size_t rank) {
  return minnow_cursor_candidate(sweep->cursor, rank)->mean;
}

Members members_of(const Sweep *sweep, const minnow_candidate *candidate) {
  Members members = {0};
  for (size_t fold = 0; fold < sweep->info->folds; fold++) {
    const minnow_member *member =
        minnow_cursor_member(sweep->cursor, candidate->id * sweep->info->folds + fold);
    if (!member)
      continue;
    members.first = members.count++ ? members.first : member->id;
    members.epochs += (double)member->epochs;
    members.kept_epochs += (double)member->kept_epoch + 1;
  }
  members.epochs /= (double)members.count;
  members.kept_epochs /= (double)members.count;
  return members;
}

const minnow_model *model_of(const Sweep *sweep) {
  minnow_model **model = &sweep->job->model;
  return *model || !minnow_sweep_model(sweep->handle, model) ? *model : NULL;
}

size_t value_index(const SweptValues *values, const char *text) {
  for (size_t i = 0; i < values->count && i < MOST_TICKS; i++)
    if (!strncmp(values->texts[i], text, LABEL_SIZE - 1))
      return i;
  return values->count;
}

void summarise_values(const Sweep *sweep, size_t name, SweptValues *values) {
  *values = (SweptValues){true, true, INFINITY, -INFINITY, .least_positive = INFINITY};
  size_t positive = 0;
  for (size_t rank = 0; rank < sweep->candidates && !signal_received(); rank++) {
    const char *text = minnow_cursor_candidate(sweep->cursor, rank)->values[name];
    double number = parse_number(text);
    values->numeric &= !isnan(number);
    values->whole &= number == floor(number);
    values->low = fmin(values->low, number);
    values->high = fmax(values->high, number);
    values->mean += number / (double)sweep->candidates;
    if (number > 0) {
      values->least_positive = fmin(values->least_positive, number);
      values->mean_log += (log(number) - values->mean_log) / (double)++positive;
    }
    if (values->count <= MOST_TICKS && value_index(values, text) == values->count &&
        values->count++ < MOST_TICKS)
      snprintf(values->texts[values->count - 1], LABEL_SIZE, "%s", text);
  }
}

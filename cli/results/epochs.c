/* Reports an epoch's scores: as a row of the table, as JSON, or as those that the model keeps. */
#include "results/results.h"

#include <inttypes.h>
#include <math.h>

const char *const set_keys[] = {"train", "validation", "test"};
const char *const set_titles[] = {"Train", "Validation", "Test"};
const char *const metric_keys[] = {"loss", "error", "rmse"};
const char *const metric_titles[] = {"Loss", "Err", "RMSE"};

const minnow_score *score_of(const minnow_event *event, int set) {
  return (const minnow_score *[]){event->train, event->validation, event->test}[set];
}

double metric_of(const minnow_score *score, int metric) {
  return score ? (double[]){score->loss, score->error, score->rmse}[metric] : NAN;
}

void emit_epoch(const minnow_event *event) {
  json_t *line = json_pack("{ss sI so}", "event", "epoch", "epoch", (json_int_t)event->epoch,
                           "seconds", real_json(event->seconds, TIME_DIGITS));
  for (int set = 0; set < SET_COUNT; set++)
    for (int metric = 0; score_of(event, set) && metric < METRIC_COUNT; metric++) {
      double value = metric_of(score_of(event, set), metric);
      char key[32];
      snprintf(key, sizeof key, "%s_%s", set_keys[set], metric_keys[metric]);
      if (metric == METRIC_LOSS || !isnan(value))
        line = with_key(line, key, real_json(value, SCORE_DIGITS));
    }
  emit(line);
}

bool needs_exponent(double value, int metric) {
  return value >= 999999 || value <= -99999 ||
         (value > 0 && value < 1e-4 && metric != METRIC_ERROR);
}

/* Adds a column's title, or its value, to a line of the table. Both are as wide as the title. */
static char *add_cell(char *end, const minnow_event *event, int set, int metric, bool title) {
  const double value = metric_of(score_of(event, set), metric);
  int width = (int)(strlen(set_titles[set]) + 1 + strlen(metric_titles[metric]));
  if (title)
    return end + sprintf(end, " %s %s |", set_titles[set], metric_titles[metric]);
  if (needs_exponent(value, metric))
    return end + sprintf(end, " %*.*e |", width, (width < 10 ? width - 6 : 4) - (value < 0), value);
  return end + sprintf(end, " %*.*f |", width, value >= 999 || value <= -99 ? 2 : 5, value);
}

void print_epoch(const minnow_event *event, bool titles) {
  char cells[160] = "", *end = cells;
  for (int set = 0; set < SET_COUNT; set++) {
    const minnow_score *score = score_of(event, set);
    if (!score)
      continue;
    end = add_cell(end, event, set, METRIC_LOSS, titles);
    end = add_cell(end, event, set, isnan(score->error) ? METRIC_RMSE : METRIC_ERROR, titles);
  }
  if (titles)
    say(stdout, "| Epoch |%s", cells);
  else
    say(stdout, "| %5" PRId64 " |%s", event->epoch, cells);
}

void announce_best(const minnow_event *event) {
  if (event->epoch < 0)
    say(stderr, "Kept:   the starting weights: %s", event->message);
  else
    say(stderr, "Kept:   the weights of epoch %" PRId64 ": %s", event->epoch, event->message);
  for (int set = 0; set < SET_COUNT; set++) {
    const minnow_score *score = score_of(event, set);
    if (score)
      say(stderr, "        %-10s loss %#.5g, %s %#.5g", set_keys[set], score->loss,
          isnan(score->error) ? "RMSE" : "error", isnan(score->error) ? score->rmse : score->error);
  }
}

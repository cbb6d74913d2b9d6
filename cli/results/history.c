/* Keeps the scores of every evaluated epoch, and writes them as the CSV of --log. */
#include "results/results.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

void history_begin(History *history, const Job *job, const minnow_event *start) {
  bool classes = minnow_model_class(job_model(job), 0);
  *history = (History){.has_set = {true, start->held_out > 0, minnow_data_test(job->data) != NULL},
                       .has_metric = {true, classes, !classes}};
}

Epoch history_note(History *history, const minnow_event *event) {
  Epoch epoch = {.epoch = event->epoch};
  for (int set = 0; set < SET_COUNT; set++)
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
      epoch.metrics[set][metric] = (float)metric_of(score_of(event, set), metric);
      history->has_metric[metric] |= !isnan(epoch.metrics[set][metric]);
    }
  return epoch;
}

void history_add(History *history, const minnow_event *event) {
  if (!event->train && !event->validation)
    return;
  if (history->count == history->room) {
    Epoch *more = reallocarray(history->epochs, 2 * history->room + 64, sizeof *more);
    history->lost |= !more;
    if (!more)
      return;
    history->epochs = more;
    history->room = 2 * history->room + 64;
  }
  history->epochs[history->count++] = history_note(history, event);
}

void put_epoch(FILE *stream, const History *history, const Epoch *epoch) {
  if (epoch)
    fprintf(stream, "%" PRId64, epoch->epoch);
  else
    fputs("epoch", stream);
  for (int set = 0; set < SET_COUNT; set++)
    for (int metric = 0; history->has_set[set] && metric < METRIC_COUNT; metric++) {
      if (!history->has_metric[metric])
        continue;
      fputc(',', stream);
      if (!epoch)
        fprintf(stream, "%s_%s", set_keys[set], metric_keys[metric]);
      else if (isfinite(epoch->metrics[set][metric]))
        put_number(stream, epoch->metrics[set][metric]);
    }
}

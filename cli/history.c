/* Keeps the scores of every evaluated epoch, and writes them as the CSV of --log. */
#include "epochs.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

void history_begin(History *history, const Job *job, const minnow_event *start) {
  bool classes = minnow_model_class(job_model(job), 0);
  *history = (History){.has_set = {true, start->held_out > 0, minnow_data_test(job->data) != NULL},
                       .has_figure = {true, classes, !classes}};
}

Epoch history_note(History *history, const minnow_event *event) {
  Epoch epoch = {.epoch = event->epoch};
  for (int set = 0; set < SET_COUNT; set++)
    for (int figure = 0; figure < FIGURE_COUNT; figure++) {
      epoch.figures[set][figure] = (float)figure_of(score_of(event, set), figure);
      history->has_figure[figure] |= !isnan(epoch.figures[set][figure]);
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
    for (int figure = 0; history->has_set[set] && figure < FIGURE_COUNT; figure++) {
      if (!history->has_figure[figure])
        continue;
      fputc(',', stream);
      if (!epoch)
        fprintf(stream, "%s_%s", set_keys[set], figure_keys[figure]);
      else if (isfinite(epoch->figures[set][figure]))
        put_number(stream, epoch->figures[set][figure]);
    }
}

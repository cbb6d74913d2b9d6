/* Moves scores between events and a run's records. */
#include "train/history.h"

#include <math.h>
#include <stdlib.h>

Status mn_history_reserve(Run *run, size_t *room) {
  size_t epochs = (size_t)run->epochs, grown = 2 * epochs + 16;
  if (epochs < *room)
    return MINNOW_OK;
  Record *history = realloc(run->history, grown * sizeof *history);
  if (!history)
    return mn_out_of_memory((double)(grown * sizeof *history));
  run->history = history;
  *room = grown;
  return MINNOW_OK;
}

void mn_history_record(Run *run, const Scores *scores) {
  Record *record = &run->history[run->epochs];
  for (size_t set = 0; set < SCORE_COUNT; set++) {
    const minnow_score *score = &scores->sets[set];
    record->sets[set].loss = score->rows ? (float)score->loss : NAN;
    record->sets[set].error = score->rows ? (float)score->error : NAN;
    record->sets[set].rmse = score->rows ? (float)score->rmse : NAN;
  }
}

Scores mn_history_recall(const Engine *engine, int64_t index) {
  const Record *record = &engine->model->run.history[index];
  const size_t rows[SCORE_COUNT] = {engine->member.training, engine->member.held_out,
                                    engine->sets[1].rows};
  Scores scores;
  for (size_t set = 0; set < SCORE_COUNT; set++) {
    minnow_score *score = &scores.sets[set];
    *score =
        (minnow_score){0, record->sets[set].loss, record->sets[set].error, record->sets[set].rmse};
    score->rows = isnan(score->error) && isnan(score->rmse) ? 0 : rows[set];
  }
  return scores;
}

Status mn_emit_scores(const minnow_options *options, minnow_event event, const Scores *scores) {
  const minnow_score **places[SCORE_COUNT] = {&event.train, &event.validation, &event.test};
  for (size_t set = 0; scores && set < SCORE_COUNT; set++)
    *places[set] = scores->sets[set].rows ? &scores->sets[set] : NULL;
  return mn_emit(options, &event);
}

/* Keeps each epoch's scores in a run's records. */
#include "train/train.h"

#include <math.h>
#include <stdlib.h>

Status mn_history_record(Run *run, size_t *room, const Scores *scores) {
  if ((size_t)run->stop_state.epochs >= *room) {
    size_t grown = 2 * (size_t)run->stop_state.epochs + 16;
    Record *history = realloc(run->history, grown * sizeof *history);
    if (!history)
      return mn_out_of_memory((double)(grown * sizeof *history));
    run->history = history;
    *room = grown;
  }
  for (int set = 0; set < SCORE_COUNT; set++)
    mn_record_score(&run->history[run->stop_state.epochs], set, scores->sets[set]);
  return MINNOW_OK;
}

Scores mn_history_recall(const Problem *problem, int64_t index) {
  const Record *record = &problem->model->run.history[index];
  const size_t rows[SCORE_COUNT] = {problem->member.training, problem->member.held_out,
                                    problem->sets[1].rows};
  Scores scores;
  for (int set = 0; set < SCORE_COUNT; set++) {
    bool taken = !isnan(record->sets[set].error) || !isnan(record->sets[set].rmse);
    scores.sets[set] = mn_recorded_score(record, set, taken ? rows[set] : 0);
  }
  return scores;
}

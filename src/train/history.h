/* The scores of a run's epochs: kept for its checkpoint, and told to the observer. */
#ifndef MN_HISTORY_H
#define MN_HISTORY_H

#include "train/engine.h"

/* An epoch's scores. One that was not taken has no rows. */
typedef struct {
  minnow_score sets[SCORE_COUNT];
} Scores;

/* Makes room for the record of the epoch in hand. *room is how many fit, and starts as 0. */
Status mn_history_reserve(Run *run, size_t *room);
void mn_history_record(Run *run, const Scores *scores);
/* Those of the run's epoch `index`, rounded to float32. */
Scores mn_history_recall(const Engine *engine, int64_t index);
/* Emits `event` with those of the scores that were taken. */
Status mn_emit_scores(const minnow_options *options, minnow_event event, const Scores *scores);

#endif

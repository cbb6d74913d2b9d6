/* What surrounds a training run: its history, its checkpoints and its starting classes. */
#ifndef MN_TRAIN_H
#define MN_TRAIN_H

#include "prepare/create.h"
#include "runner/score.h"

/* history.c */
/* Records the current epoch's scores. *room is how many records fit, and starts as 0. */
Status mn_history_record(Run *run, size_t *room, const Scores *scores);
/* The scores of the run's epoch `index`, rounded to float32. */
Scores mn_history_recall(const Problem *problem, int64_t index);

/* resume.c */
/* Sets the model's run, and its weights if it resumes, and tells the problem's member where the run
 * began. The problem has its training set, and has not started. */
Status mn_begin_run(minnow_model *model, Problem *problem, const minnow_data *data);

/* The file that "resume" names, or NULL to start afresh. A note says if it is not there yet, or
 * if "checkpoint" will replace a file although no earlier call has `begun`. */
const char *mn_checkpoint_to_resume(const minnow_options *options, bool begun);

/* overwrite.c */
/* Fails if the option "checkpoint" names a file that cannot be written or must not be replaced. An
 * earlier state of `run`, which may be NULL, may be replaced. */
Status mn_check_checkpoint(const minnow_options *options, const Run *run);

/* class_order.c */
/* minnow sorts the folders 0 to 11 as numbers, and torchvision as text: 0, 1, 10, 11, 2. Puts a new
 * model's classes in the order under which the origin's weights get more rows right, with a note.
 * Its weights stay zero. */
Status mn_settle_class_order(minnow_model *model, const Origin *origin);

/* final_scores.c */
/* Loads the model's weights into the runner, and scores their final predictions on every set. */
Status mn_score_finally(const Problem *problem, Runner *runner, Scores *scores);
/* Scores the problem's model as it stands on its test set, under the option "tta". */
Status mn_score_views(const Problem *problem, const Runner *runner, const minnow_data *test,
                      minnow_score *score);

#endif

/* How well an engine's net does on one of its sets. */
#ifndef MN_SCORE_H
#define MN_SCORE_H

#include "train/engine.h"

/* What else to gather. Each may be NULL. */
typedef struct {
  int32_t *answers; /* [rows]: the class that each row was taken for */
  double *squares;  /* [outputs]: each target's squared errors are added to these */
  /* Of the training set only: */
  minnow_score *held_out; /* takes the held-out rows, which the main score then leaves out */
  double *steering_loss;  /* of those rows, or of all if there are none, by the rows' weights */
} Details;

/* Between strides it emits `progress`, whose fraction it moves on by `share` in all. */
Status mn_engine_score(Engine *engine, size_t set, minnow_event *progress, double share,
                       minnow_score *score, Details details);

#endif

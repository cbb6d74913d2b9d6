/* How well a net does on some rows, from a backend's totals. */
#ifndef MN_SCORE_H
#define MN_SCORE_H

#include "train/engine.h"

/* Sets the `middle` and `error_scale` of a member that has its target gains. The least of those
 * keeps the square of a miss within a float, however large or small the targets are. */
void mn_score_prepare(Member *member, const minnow_model *model);
/* Whether the model has two levels, and every target in a part of the member's rows is one of them.
 * Only then has a model with no classes an error. */
bool mn_on_levels(const minnow_model *model, const Dataset *data, const Member *member,
                  RowPart part);
/* What a backend's totals for a member come to. */
minnow_score mn_score_of(const minnow_model *model, const Member *member, MetricSums metrics,
                         bool on_levels);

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

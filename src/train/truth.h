/* The right answers for a set of rows, in a model's own terms. */
#ifndef MN_TRUTH_H
#define MN_TRUTH_H

#include "train/holdout.h"

/* Start from zeroes, and release it whatever happens. It may borrow from the data. */
typedef struct {
  int32_t *labels;      /* [rows] for a model with classes: an index into them, or -1 */
  size_t unknown;       /* how many are -1 */
  Phrase stranger;      /* the first such class */
  const float *targets; /* [rows][outputs] for any other model, not scaled */
  float *made_targets;  /* what to free for those */
  float *weights;       /* [rows], once it is balanced */
} Truth;

/* Labels can stand for their values, and whole-number targets for classes. */
Status mn_truth_take(Truth *truth, const minnow_model *model, const minnow_data *data);
/* Adds targets to its labels, for binary cross-entropy. */
Status mn_truth_spell_out(Truth *truth, size_t rows, size_t outputs);
/* Weighs each row by rows / (classes * its class's rows) in training, times any weight of its own.
 * Folds count all the rows, so that they share their weights. No label may be unknown. */
Status mn_truth_balance(Truth *truth, const minnow_data *data, const Holdout *holdout,
                        size_t classes);
void mn_truth_release(Truth *truth);

/* 0 if it has neither labels nor targets. */
static inline size_t target_columns(const minnow_data *data) {
  return data->labels ? 1 : data->target_count;
}

/* What a label asks of an output under binary cross-entropy. */
static inline float class_target(int32_t label, size_t output, size_t outputs) {
  return (size_t)label == (outputs == 1 ? 1 : output);
}

#endif

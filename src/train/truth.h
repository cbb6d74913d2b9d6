/* The right answers for a set of rows, in a model's own terms. */
#ifndef MN_TRUTH_H
#define MN_TRUTH_H

#include "train/holdout.h"

/* Start from zeroes, and release it whatever happens. It may borrow from the data. */
typedef struct {
  int32_t *labels;      /* [rows] for a model with classes: an index into them, or -1 */
  size_t unknown;       /* how many are -1 */
  Phrase stranger;      /* the first such class */
  const float *targets; /* [rows][outputs] for any other model: not scaled, but less any origins */
  float *made_targets;  /* what to free for those */
  float *weights;       /* [rows], once it is balanced */
} Truth;

/* Sets *origins, for free(), to what to subtract from each target before it is rounded to float32;
 * or to NULL if none has a large offset. They follow from the rows alone, so folds share them. */
Status mn_find_target_origins(const minnow_data *data, double **origins);
/* Labels can stand for their values, and whole-number targets for classes. `origins` may be NULL.
 */
Status mn_truth_take(Truth *truth, const minnow_model *model, const minnow_data *data,
                     const double *origins);
/* Adds targets to its labels, for binary cross-entropy. */
Status mn_truth_spell_out(Truth *truth, size_t rows, size_t outputs);
/* Multiplies each row's weight by total / (classes * its class's total), where a total is the
 * training rows' weight, or unless `by_weight` their number. Folds count all the rows, so that they
 * share their weights. Only held-out rows may have unknown labels. */
Status mn_truth_balance(Truth *truth, const minnow_data *data, const Holdout *holdout,
                        size_t classes, bool by_weight);
void mn_truth_release(Truth *truth);

/* What a label asks of an output under binary cross-entropy. */
static inline float class_target(int32_t label, size_t output, size_t outputs) {
  return (size_t)label == (outputs == 1 ? 1 : output);
}

#endif

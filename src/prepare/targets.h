/* The labels or targets of a set of rows, in the form that a model's loss takes. */
#ifndef MN_TARGETS_H
#define MN_TARGETS_H

#include "prepare/holdout.h"

/* Start from zeroes, and release it whatever happens. It may borrow from the data. */
typedef struct {
  int32_t *labels;      /* [rows] for a model with classes: an index into them, or -1 */
  size_t unknown;       /* how many are -1 */
  Phrase first_unknown; /* the name of the first unknown class */
  const float *values;  /* else [rows][outputs]: unscaled, but less any origins, or logarithms */
  float *owned_values;  /* `values`, unless they are the data's own */
  float *weights;       /* [rows], once it is balanced */
  /* The caller sets `lenient` to score a model of logarithms on any targets. One that has no
   * logarithm is then NaN in `values`. */
  bool lenient;
  float *amounts;    /* [rows][targets], if so: the targets in their own units */
  size_t unloggable; /* how many of them are not above 0 */
} Targets;

/* Targets have a large offset if they lie this far from zero, in the farthest that any row lies
 * from the first. */
enum { FAR_REACHES = 64 };

/* The two values that the training rows of targets[rows][width] take; else two equal ones. */
Levels mn_find_levels(const float *targets, size_t width, const Holdout *holdout);
/* Sets *origins, for free(), to what to subtract from each output's target before it is rounded to
 * float32; or to NULL if none has a large offset. They follow from the rows, so folds share them.
 */
Status mn_find_target_origins(const minnow_model *model, const minnow_data *data, double **origins);
/* Fails if a target's logarithms vary too little over the training rows for float32 to hold. */
Status mn_check_logarithms(const minnow_data *data, const Holdout *holdout);
/* Fills `targets` from the data. Labels can stand for their numeric values, and whole-number
 * targets for classes. `origins` may be NULL. */
Status mn_targets_take(Targets *targets, const minnow_model *model, const minnow_data *data,
                       const double *origins);
/* Adds one-hot values to the labels, for a loss that takes probabilities. */
Status mn_targets_one_hot(Targets *targets, size_t rows, size_t outputs);
/* Multiplies each row's weight by total / (classes * its class's total), where a total is the
 * training rows' weight, or unless `by_weight` their number. Folds count all the rows, so that they
 * share their weights. Only held-out rows may have unknown labels. */
Status mn_targets_balance(Targets *targets, const minnow_data *data, const Holdout *holdout,
                          size_t classes, bool by_weight);
/* Tells of rows whose class the model does not know. */
void mn_note_unknown_classes(const minnow_options *options, const minnow_data *data,
                             const Targets *targets);
void mn_targets_release(Targets *targets);

/* A label's one-hot value for an output. A lone output stands for class 1. */
static inline float class_target(int32_t label, size_t output, size_t outputs) {
  return (size_t)label == (outputs == 1 ? 1 : output);
}

#endif

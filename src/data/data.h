/* Rows as they were read: raw inputs, and labels or targets that know nothing of any model. */
#ifndef MN_DATA_H
#define MN_DATA_H

#include "base/element.h"
#include "model/model.h"

/* At most one of `labels` and `targets` is set. */
struct minnow_data {
  size_t rows, features; /* both at least 1, and within the limits */
  size_t shape[3];       /* channels, height and width of a row; all 0 for flat rows */
  minnow_element element;
  const void *inputs; /* [rows][features], all finite */
  void *owned;        /* what to free for `inputs`; NULL if they are borrowed */
  /* From 1: the first input and target whose spread float32 is too coarse for; else 0. */
  size_t coarse_column, coarse_target;
  int32_t *labels;     /* [rows], indices into `classes`; or NULL */
  Classes classes;     /* those that occur, sorted as numbers */
  float *targets;      /* [rows][target_count], as written and all finite; or NULL */
  size_t target_count; /* 0 without `targets` */
  float *weights;      /* [rows], not negative, the largest from 1 to 2; or NULL */
  char *files[3];      /* the inputs', the labels' and the weights'; NULL where there was none */
  minnow_data *test;
};

/* Takes one column of whole-number `targets` for classes, and fails on any other. Sets *labels
 * ([rows], for free()) and *classes (for mn_classes_release) as minnow_data_set_labels would set
 * the fields; after a failure they are empty. */
Status mn_data_classify(const minnow_data *data, int32_t **labels, Classes *classes);

/* Whether a number can be a label. */
static inline bool is_int32(double value) {
  return value >= INT32_MIN && value <= INT32_MAX && value == (int32_t)value;
}

/* What messages call it: its file, or "the data". */
const char *mn_data_name(const minnow_data *data);

#endif

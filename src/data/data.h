/* Rows as they were read: raw inputs, and labels or targets that know nothing of any model. */
#ifndef MN_DATA_H
#define MN_DATA_H

#include "base/element.h"
#include "model/model.h"

enum { FEW_CLASSES = 20 }; /* more distinct integers than this are values to regress on */

/* At most one of `labels` and `targets` is set. It owns all that it points to, but for `inputs`. */
struct minnow_data {
  size_t rows, features; /* both at least 1, and within the limits */
  size_t shape[3];       /* channels, height and width of a row; all 0 for flat rows */

  /* The inputs of arrays and images: */
  minnow_element element;
  bool pixels;        /* they run from 0 to 255, though they are float32 */
  const void *inputs; /* [rows][features], all finite */
  void *owned;        /* what to free for `inputs`; NULL if they are borrowed */
  float *residuals;   /* [rows][features]: what rounding to float32 took off; NULL if nothing */
  /* Or those of a table, whose `features` are its input columns. Read with a guide that has a
   * schema, it has that one's columns, names and positions, in that order. */
  Schema schema;
  double *cells; /* [rows][features]: a number, an index into the categories, or NaN if missing */

  int32_t *labels;      /* [rows], indices into `classes`; or NULL */
  Names classes;        /* those that occur or were declared, sorted by mn_names_sort */
  float *targets;       /* [rows][target_count], as written and all finite; or NULL */
  size_t target_count;  /* 0 without `targets` */
  size_t coarse_target; /* from 1: the first whose spread float32 is too coarse for; else 0 */
  char *truth_name;     /* for minnow_data_target_source; NULL if files[1] says it all */
  float *weights;       /* [rows], not negative, the largest from 1 to 2; or NULL */

  /* What a split must respect. Each is [rows], or NULL. */
  int32_t *groups; /* equal for the rows of one group, and from 0 to rows - 1 */
  double *times;   /* finite, and larger for later rows */

  Names kept_names; /* of the columns that are passed through to predictions */
  Names kept;       /* [rows][kept_names.count], which need not be distinct */

  char *files[3]; /* the inputs', the labels' and the weights'; NULL where there was none */
  /* Of one part of a file: the rows before it, and a guess at the whole that all parts share. */
  size_t first_row, expected_rows;
  minnow_data *test;
};

/* With no inputs yet, if that size is within the limits. */
Status mn_data_create(size_t rows, size_t features, size_t most_features, minnow_data **data);
/* Returns `status`. If that is a failure, it frees *data and sets it to NULL. */
Status mn_data_or_none(Status status, minnow_data **data);
/* Takes both over, in place of any labels or targets. */
void mn_data_take_labels(minnow_data *data, int32_t *labels, Names classes);

/* Takes one column of whole-number `targets` for classes, and fails on any other. Sets *labels
 * ([rows], for free()) and *classes (for mn_names_release) as minnow_data_set_labels would set
 * the fields; after a failure they are empty. */
Status mn_data_classify(const minnow_data *data, int32_t **labels, Names *classes);

/* Whether float32 blurs a column that it rounds by up to `error`, and whose values lie up to
 * `reach` from its first. */
static inline bool is_coarse(double error, double reach) {
  return reach > 0 && error > 0.01 * reach;
}

/* Fills to[rows][columns] from rows that lie `stride` apart. Returns the first column that
 * is_coarse, from 1, or else 0. */
size_t mn_round_targets(const double *from, size_t stride, size_t rows, size_t columns, float *to);

/* Whether a number can be a label. */
static inline bool is_int32(double value) {
  return value >= INT32_MIN && value <= INT32_MAX && value == (int32_t)value;
}

/* What messages call it: its file, or "the data". */
const char *mn_data_name(const minnow_data *data);
/* And its labels or targets. */
const char *mn_truth_name(const minnow_data *data);

#endif

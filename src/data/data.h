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
  bool channels_last; /* their array had its channels last, and they have been put first */
  bool small_bytes;   /* they are bytes, but no pixels: see mn_are_pixels */
  const void *inputs; /* [rows][features], all finite */
  void *owned;        /* what to free for `inputs`; NULL if they are borrowed */
  float *residuals;   /* [rows][features]: what rounding to float32 took off; NULL if nothing */
  /* Or those of a table, whose `features` are its input columns. Read with a guide that has a
   * schema, it has that one's columns, names and positions, in that order. */
  Schema schema;
  double *cells; /* [rows][features]: a number, an index into the categories, or NaN if missing */

  int32_t *labels;         /* [rows], indices into `classes`; or NULL */
  Names classes;           /* those that occur or were declared, sorted by mn_names_sort */
  float *targets;          /* [rows][target_count], as written and all finite; or NULL */
  float *target_residuals; /* as `residuals`, for the targets */
  size_t target_count;     /* 0 without `targets` */
  bool target_pixels;      /* the targets were bytes that pass for pixels */
  bool from_folders;       /* the classes are the names of folders */
  char *truth_name;        /* for minnow_data_target_source; NULL if files[1] says it all */
  float *weights;          /* [rows], not negative, the largest from 1 to 2; or NULL */

  bool scattered; /* the rows are a sample of the file's, so a message cannot number them */

  /* What a split must respect. Each is [rows], or NULL. */
  int32_t *groups; /* equal for the rows of one group, and from 0 to rows - 1 */
  double *times;   /* finite, and larger for later rows */
  /* The last rows and the last classes, which came with the caller's own validation set: */
  size_t validation_rows, validation_classes;
  _Atomic(int32_t *) duplicates; /* a cache for mn_find_duplicates */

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
/* Empties `duplicates`, as any change to the rows, their classes or their weights must. */
void mn_data_forget_duplicates(minnow_data *data);
/* Takes both over, in place of any labels or targets. */
void mn_data_take_labels(minnow_data *data, int32_t *labels, Names classes);

/* Takes one column of whole-number `targets` for classes, and fails on any other. Sets *labels
 * ([rows], for free()) and *classes (for mn_names_release) as minnow_data_set_labels would set
 * the fields; after a failure they are empty. */
Status mn_data_classify(const minnow_data *data, int32_t **labels, Names *classes);

/* Whether bytes[rows][width] are brightnesses, and not flags, counts or codes. */
bool mn_are_pixels(const uint8_t *bytes, size_t rows, size_t width, bool image);

/* 0 if it has neither labels nor targets. */
static inline size_t target_columns(const minnow_data *data) {
  return data->labels ? 1 : data->target_count;
}

/* Whether there is anything to learn from the rows under those options. */
static inline bool has_targets(const minnow_options *options, const minnow_data *data) {
  return target_columns(data) || mn_option_flag(options, OPTION_AUTOENCODER);
}

/* A table's cell, or an array's number as float32 has it. */
static inline double raw_input(const minnow_data *data, size_t row, size_t column) {
  size_t at = row * data->features + column;
  return data->cells ? data->cells[at] : element_at(data->inputs, data->element, at);
}

/* With all the digits that it was given with. `at` indexes [rows][target_count]. */
static inline double exact_target(const minnow_data *data, size_t at) {
  return (double)data->targets[at] + (data->target_residuals ? data->target_residuals[at] : 0);
}

/* Whether a row's weight is above 0. `weights` may be NULL. */
static inline bool has_weight(const float *weights, size_t row) {
  return !weights || weights[row] > 0;
}

static inline size_t count_weighted(const float *weights, size_t rows) {
  size_t count = 0;
  for (size_t row = 0; row < rows; row++)
    count += has_weight(weights, row);
  return count;
}

/* The classes that a new model gets. They are borrowed. */
static inline Names training_classes(const minnow_data *data) {
  return (Names){.names = data->classes.names,
                 .count = data->classes.count - data->validation_classes};
}

/* Fractions in a program's own table count as written with a point, as they would be in a file. */
void mn_data_note_fractions(minnow_data *data, const double *values, size_t count);
/* Fails if the caller may no longer change the rows, as they have a validation set. */
Status mn_data_unjoined(const minnow_data *data);
/* Also fails unless it is from minnow_data_create_table. */
Status mn_data_check_own_table(const minnow_data *data);

/* Whether a number can be a label. */
static inline bool is_int32(double value) {
  return value >= INT32_MIN && value <= INT32_MAX && value == (int32_t)value;
}

/* What messages call it: its file, or "the data". */
const char *mn_data_name(const minnow_data *data);
/* And its labels or targets. */
const char *mn_truth_name(const minnow_data *data);

/* Where a message places a row: in the file that it came from, counted from 1. */
typedef struct {
  const char *file;
  size_t number;
} RowName;

static inline RowName target_row_name(const minnow_data *data, size_t row) {
  const size_t own = data->rows - data->validation_rows;
  return row < own ? (RowName){.file = mn_truth_name(data), .number = row + 1}
                   : (RowName){.file = "the validation set", .number = row - own + 1};
}

#endif

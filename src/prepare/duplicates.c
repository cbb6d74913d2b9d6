/* Finds duplicate rows with a hash table. Repeated rows do not count as duplicates where new data
 * would repeat them too: in a table of a few patterns, and for a row that makes up much of the
 * table. */
#include "prepare/holdout.h"

#include "prepare/hash.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
  COMMON_ONE_IN = 32, /* a row that is so common, */
  COMMON_COPIES = 5,  /* and has so many copies, is a pattern */
  FEW_COMMON = 3,     /* an oversampled class has more such rows */
  FEW_LEVELS = 20,    /* of a number in a table of patterns */
  /* Such a table has a distinct row for every so many combinations of its columns' values, */
  COMBINATIONS_PER_ROW = 4,
  PATTERN_COPIES = 10, /* or so many copies of the average row */
};

static size_t row_size(const minnow_data *data) {
  return data->features * (data->cells ? sizeof *data->cells : element_size(data->element));
}

static const void *row_bytes(const minnow_data *data, size_t row) {
  return (const char *)(data->cells ? (const void *)data->cells : data->inputs) +
         row * row_size(data);
}

static bool same_rows(const minnow_data *data, size_t one, size_t other) {
  const float *residuals = data->residuals;
  size_t width = data->features;
  return !memcmp(row_bytes(data, one), row_bytes(data, other), row_size(data)) &&
         !(residuals &&
           memcmp(residuals + one * width, residuals + other * width, width * sizeof *residuals));
}

/* Sets firsts[row], for each training row of `part`, to the first of them that it equals, and
 * counts the distinct ones. */
static Status find_firsts(const minnow_data *data, const Holdout *part, int32_t *firsts,
                          size_t *distinct) {
  struct {
    uint32_t row, tag; /* the row plus 1, or 0; and the high half of its hash */
  } * slots;
  size_t size = 2;
  while (size < data->rows + data->rows / 2)
    size *= 2;
  TRY(ALLOCATE(slots, size));
  for (size_t i = 0; i < part->training; i++) {
    const size_t row = training_row(part, i);
    Key hash = mn_hash_bytes(0, row_bytes(data, row), row_size(data));
    if (data->residuals)
      hash = mn_hash_bytes(hash, data->residuals + row * data->features,
                           data->features * sizeof(float));
    size_t at = hash & (size - 1);
    while (slots[at].row &&
           (slots[at].tag != hash >> 32 || !same_rows(data, slots[at].row - 1, row)))
      at = (at + 1) & (size - 1);
    if (!slots[at].row)
      slots[at].row = (uint32_t)row + 1, slots[at].tag = (uint32_t)(hash >> 32), ++*distinct;
    firsts[row] = (int32_t)slots[at].row - 1;
  }
  free(slots);
  return MINNOW_OK;
}

/* How many values a column takes in the training rows of `part`; or infinity, for numbers with more
 * than a few. */
static double count_levels(const minnow_data *data, const Holdout *part, size_t column) {
  const Field *field = data->cells ? &data->schema.inputs[column] : NULL;
  double levels[FEW_LEVELS];
  size_t count = 0;
  for (size_t i = 0; i < part->training; i++) {
    double value = raw_input(data, training_row(part, i), column);
    size_t level = 0;
    while (level < count && islessgreater(levels[level], value))
      level++;
    if (level == FEW_LEVELS)
      return field && field->about.categorical ? (double)field->categories.count : INFINITY;
    if (level == count && !isnan(value))
      levels[count++] = value;
  }
  return fmax((double)count, 1);
}

/* The end of the run of one-hot columns that starts at `first`; they count as one column. */
static size_t end_of_one_hot(const minnow_data *data, const Holdout *part, size_t first) {
  size_t end = data->features;
  for (size_t at = 0; at < part->training && end > first + 1; at++) {
    double ones = 0;
    for (size_t i = first; i < end; i++) {
      double value = raw_input(data, training_row(part, at), i);
      if ((value != 0 && value != 1) || (ones += value) > 1)
        end = i;
    }
  }
  return max_size(end, first + 1);
}

/* Whether the training rows of `part`, of which `distinct` differ, are a table of patterns. */
static bool holds_patterns(const minnow_data *data, const Holdout *part, size_t distinct) {
  double log_combinations = 0, most = log(COMBINATIONS_PER_ROW * (double)distinct);
  if (part->training >= PATTERN_COPIES * distinct)
    most = DBL_MAX;
  for (size_t i = 0, end; log_combinations <= most && i < data->features; i = end) {
    end = end_of_one_hot(data, part, i);
    log_combinations += log(end > i + 1 ? (double)(end - i + 1) : count_levels(data, part, i));
  }
  return log_combinations <= most;
}

static bool same_targets(const minnow_data *data, size_t one, size_t other) {
  const size_t count = data->target_count;
  return data->labels
             ? data->labels[one] == data->labels[other]
             : !count || !memcmp(data->targets + one * count, data->targets + other * count,
                                 count * sizeof *data->targets);
}

/* Whether equal inputs have equal targets in the training rows of `part`. */
static Status is_consistent(const minnow_data *data, const Holdout *part, bool *is) {
  int32_t *firsts;
  TRY(ALLOCATE(firsts, data->rows));
  Status status = find_firsts(data, part, firsts, &(size_t){0});
  for (size_t i = 0; !status && *is && i < part->training; i++)
    *is = same_targets(data, training_row(part, i), (size_t)firsts[training_row(part, i)]);
  free(firsts);
  return status;
}

/* Makes the rows of a weight above 0 the training rows. part->rows is for free(). */
static Status take_weighted(const minnow_data *data, Holdout *part) {
  *part = (Holdout){.training = data->rows};
  return data->weights ? mn_holdout_drop_weightless(part, data->weights) : MINNOW_OK;
}

Status mn_is_truth_table(const minnow_data *data, bool *is) {
  Holdout part;
  Status status = take_weighted(data, &part);
  if (!status && (*is = holds_patterns(data, &part, part.training)))
    status = is_consistent(data, &part, is);
  free(part.rows);
  return status;
}

/* How many of a class's distinct rows have no copy, and how many are common. */
typedef struct {
  uint32_t single, common;
} ClassRows;

static size_t class_of(const minnow_data *data, size_t row) {
  return data->labels ? (size_t)data->labels[row] : 0;
}

/* Gives each copy of a common row a group of its own, except in an oversampled class: one with many
 * common rows and no single one, in a table whose distinct rows are mostly single. */
static Status part_common_rows(const minnow_data *data, const Holdout *part, size_t distinct,
                               const uint32_t *copies, int32_t *groups) {
  const size_t least = max_size(part->training / COMMON_ONE_IN, COMMON_COPIES);
  size_t single = 0;
  ClassRows *classes;
  TRY(ALLOCATE(classes, max_size(data->classes.count, 1)));
  for (size_t row = 0; row < data->rows; row++) {
    single += copies[row] == 1;
    classes[class_of(data, row)].single += copies[row] == 1;
    classes[class_of(data, row)].common += copies[row] >= least;
  }
  for (size_t row = 0; row < data->rows; row++) {
    const ClassRows *own = &classes[class_of(data, row)];
    const bool oversampled = own->common > FEW_COMMON && !own->single && 2 * single > distinct;
    if (copies[groups[row]] >= least && !oversampled)
      groups[row] = (int32_t)row;
  }
  free(classes);
  return MINNOW_OK;
}

/* Fills groups[rows] as mn_find_duplicates describes, for the training rows of `part`; groups[0] is
 * -1 if no two rows must stay together. */
static Status group_duplicates(const minnow_data *data, const Holdout *part, int32_t *groups) {
  size_t distinct = 0;
  for (size_t row = 0; row < data->rows; row++)
    groups[row] = (int32_t)row;
  TRY(find_firsts(data, part, groups, &distinct));
  bool any = false;
  if (distinct < part->training && !holds_patterns(data, part, distinct)) {
    uint32_t *copies; /* [rows]: of each first row, itself included */
    TRY(ALLOCATE(copies, data->rows));
    for (size_t i = 0; i < part->training; i++)
      copies[groups[training_row(part, i)]]++;
    Status status = part_common_rows(data, part, distinct, copies, groups);
    free(copies);
    TRY(status);
    for (size_t row = 0; row < data->rows; row++)
      any |= (size_t)groups[row] != row;
  }
  groups[0] = any ? 0 : -1;
  return MINNOW_OK;
}

Status mn_find_duplicates(const minnow_data *data, const int32_t **groups) {
  _Atomic(int32_t *) *cache = (_Atomic(int32_t *) *)&data->duplicates;
  if (!*cache) {
    int32_t *found, *none = NULL;
    TRY(ALLOCATE(found, data->rows));
    Holdout part;
    Status status = take_weighted(data, &part);
    if (!status)
      status = group_duplicates(data, &part, found);
    free(part.rows);
    if (status || !atomic_compare_exchange_strong(cache, &none, found))
      free(found);
    TRY(status);
  }
  *groups = **cache < 0 ? NULL : *cache;
  return MINNOW_OK;
}

/* Data from the caller's arrays, labels as classes, targets, weights, and the accessors. */
#include "data/data.h"

#include "base/host.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static Status check_finite(const char *what, const float *values, size_t rows, size_t columns) {
  size_t bad = mn_first_not_finite(values, rows * columns);
  if (bad < rows * columns)
    return FAIL(MINNOW_BAD_DATA,
                "the %s, row %zu, column %zu (counted from 1): not finite in float32", what,
                bad / columns + 1, bad % columns + 1);
  return MINNOW_OK;
}

static Status check_element(minnow_element element) {
  return element == MINNOW_FLOAT32 || element == MINNOW_UINT8 || element == MINNOW_FLOAT64
             ? MINNOW_OK
             : FAIL(MINNOW_BAD_USAGE, "%d is not a minnow_element", (int)element);
}

Status mn_data_create(size_t rows, size_t features, size_t most_features, minnow_data **data) {
  *data = NULL;
  if (!rows || !features)
    return FAIL(MINNOW_BAD_DATA, "the data has no %s", rows ? "features" : "rows");
  if (rows > MAX_ROWS)
    return FAIL(MINNOW_BAD_DATA, "the data has %zu rows; the limit is %zu", rows, MAX_ROWS);
  if (features > most_features)
    return FAIL(MINNOW_BAD_DATA, "the data has %zu features; the limit is %zu", features,
                most_features);
  TRY(ALLOCATE(*data, 1));
  **data = (minnow_data){.rows = rows, .features = features};
  return MINNOW_OK;
}

Status mn_data_or_none(Status status, minnow_data **data) {
  if (status) {
    minnow_data_free(*data);
    *data = NULL;
  }
  return status;
}

/* Sets *values to the nearest floats, and *residuals to what is left if anything is. Both are for
 * free() even after a failure. A number that is too large becomes infinite. */
static Status split_doubles(const double *numbers, size_t count, float **values,
                            float **residuals) {
  TRY(mn_host_fits(2.0 * sizeof(float) * (double)count, "the data"));
  TRY(ALLOCATE(*values, count));
  size_t exact = 0;
  for (size_t i = 0; i < count; i++) {
    (*values)[i] = (float)numbers[i];
    exact += (*values)[i] == numbers[i];
  }
  if (exact < count)
    TRY(ALLOCATE(*residuals, count));
  for (size_t i = 0; exact < count && i < count; i++)
    (*residuals)[i] = (float)(numbers[i] - (*values)[i]);
  return MINNOW_OK;
}

/* Most of a picture's places are bright in some row, and one that never is is all but blank. */
bool mn_are_pixels(const uint8_t *bytes, size_t rows, size_t width, bool image) {
  enum { BRIGHT = 32, SAMPLE = 512, SPAN = 256, OFTEN = 10 };
  size_t sample = min_size(rows, SAMPLE), bright = 0, dim = 0, dim_and_often_set = 0;
  for (size_t first = 0; first < width; first += SPAN) {
    uint8_t largest[SPAN] = {0};
    uint16_t set[SPAN] = {0};
    size_t span = min_size(SPAN, width - first);
    for (size_t i = 0; i < sample; i++) {
      const uint8_t *row = bytes + i * rows / sample * width + first;
      for (size_t at = 0; at < span; at++) {
        largest[at] = row[at] > largest[at] ? row[at] : largest[at];
        set[at] += row[at] != 0;
      }
    }
    for (size_t at = 0; at < span; at++) {
      bright += largest[at] >= BRIGHT;
      dim += largest[at] && largest[at] < BRIGHT;
      dim_and_often_set += largest[at] < BRIGHT && set[at] >= max_size(sample / OFTEN, OFTEN);
    }
  }
  return image ? bright || !dim : bright >= dim && !dim_and_often_set;
}

static Status take_inputs(minnow_data *data, const void *inputs, minnow_element element) {
  data->inputs = inputs;
  data->element = element == MINNOW_UINT8 ? element : MINNOW_FLOAT32;
  if (element == MINNOW_UINT8) {
    data->small_bytes = !mn_are_pixels(inputs, data->rows, data->features, false);
    return MINNOW_OK;
  }
  if (element == MINNOW_FLOAT64) {
    float *values = NULL;
    Status status = split_doubles(inputs, data->rows * data->features, &values, &data->residuals);
    data->inputs = data->owned = values;
    TRY(status);
  }
  return check_finite("data", data->inputs, data->rows, data->features);
}

void mn_data_note_fractions(minnow_data *data, const double *values, size_t count) {
  for (size_t i = 0; data->cells && !data->schema.decimal && i < count; i++)
    if (islessgreater(values[i], rint(values[i])))
      data->schema.decimal = DECIMAL_POINT;
}

Status mn_data_unjoined(const minnow_data *data) {
  return data->validation_rows
             ? FAIL(MINNOW_BAD_USAGE, "%s has its validation rows already; add those last",
                    mn_data_name(data))
             : MINNOW_OK;
}

minnow_status minnow_data_wrap(const void *inputs, minnow_element element, size_t rows,
                               size_t features, minnow_data **data) {
  NEED_OUT(data);
  TRY(check_element(element));
  if (rows && features)
    NEED(inputs);
  TRY(mn_data_create(rows, features, MAX_FEATURES, data));
  return mn_data_or_none(take_inputs(*data, inputs, element), data);
}

/* Where `value` is, or belongs, in sorted[count]. */
static size_t place_of(const int32_t *sorted, size_t count, int32_t value) {
  size_t low = 0, high = count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (sorted[middle] < value)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

/* Fills distinct[*count] with the values that occur, in rising order. */
static Status find_distinct(const int32_t *labels, size_t rows, int32_t *distinct, size_t *count) {
  for (size_t row = 0; row < rows; row++) {
    size_t place = place_of(distinct, *count, labels[row]);
    if (place < *count && distinct[place] == labels[row])
      continue;
    if (*count == MAX_CLASSES)
      return FAIL(MINNOW_BAD_DATA, "the labels have more than the limit of %zu classes",
                  MAX_CLASSES);
    memmove(distinct + place + 1, distinct + place, (*count - place) * sizeof *distinct);
    distinct[place] = labels[row];
    ++*count;
  }
  return MINNOW_OK;
}

static Status name_classes(const int32_t *values, size_t count, Names *classes) {
  TRY(ALLOCATE(classes->names, count));
  for (; classes->count < count; classes->count++)
    TRY(mn_format(&classes->names[classes->count], "%" PRId32, values[classes->count]));
  return MINNOW_OK;
}

/* Turns labels[rows] from numbers into indices of the empty `classes`, which it fills. */
static Status index_labels(int32_t *labels, size_t rows, Names *classes) {
  int32_t *distinct;
  size_t count = 0;
  TRY(ALLOCATE(distinct, min_size(rows, MAX_CLASSES)));
  Status status = find_distinct(labels, rows, distinct, &count);
  if (!status && (status = name_classes(distinct, count, classes)))
    mn_names_release(classes);
  for (size_t row = 0; row < rows && !status; row++)
    labels[row] = (int32_t)place_of(distinct, count, labels[row]);
  free(distinct);
  return status;
}

void mn_data_forget_duplicates(minnow_data *data) {
  free(data->duplicates);
  data->duplicates = NULL;
}

static void drop_labels_and_targets(minnow_data *data) {
  mn_data_forget_duplicates(data);
  mn_names_release(&data->classes);
  free(data->labels);
  free(data->targets);
  free(data->target_residuals);
  data->labels = NULL;
  data->targets = data->target_residuals = NULL;
  data->target_count = data->validation_classes = 0;
  data->target_pixels = false;
  Schema unnamed = {0};
  if (data->cells && !data->files[0])
    mn_schema_take_targets(&data->schema, &unnamed);
  mn_schema_release(&unnamed);
}

void mn_data_take_labels(minnow_data *data, int32_t *labels, Names classes) {
  drop_labels_and_targets(data);
  data->labels = labels;
  data->classes = classes;
}

minnow_status minnow_data_set_labels(minnow_data *data, const int32_t *labels) {
  NEED(data);
  NEED(labels);
  TRY(mn_data_unjoined(data));
  int32_t *indices;
  Names classes = {0};
  TRY(ALLOCATE(indices, data->rows));
  memcpy(indices, labels, data->rows * sizeof *indices);
  Status status = index_labels(indices, data->rows, &classes);
  if (status) {
    free(indices);
    return status;
  }
  mn_data_take_labels(data, indices, classes);
  return MINNOW_OK;
}

static Status check_classifiable(const minnow_data *data, const char *name) {
  if (data->target_count != 1)
    return FAIL(MINNOW_BAD_DATA,
                "%s has %zu targets in a row, but classes need one; give each row the number of "
                "its class (the argmax of a one-hot row), or use --loss mse",
                name, data->target_count);
  for (size_t row = 0; row < data->rows; row++) {
    /* From 2^24 on, float32 may have rounded two classes into one. */
    float target = data->targets[row];
    if (!is_int32(target) || fabsf(target) >= 0x1p24F)
      return FAIL(MINNOW_BAD_DATA,
                  "%s, row %zu (counted from 1): the target is not a whole number below 2^24 in "
                  "size, so it names no class; save the classes as integers, or use --loss mse",
                  name, row + 1);
  }
  return MINNOW_OK;
}

Status mn_data_classify(const minnow_data *data, int32_t **labels, Names *classes) {
  const char *name = mn_truth_name(data);
  *labels = NULL;
  *classes = (Names){0};
  TRY(check_classifiable(data, name));
  TRY(ALLOCATE(*labels, data->rows));
  for (size_t row = 0; row < data->rows; row++)
    (*labels)[row] = (int32_t)data->targets[row];
  Status status = index_labels(*labels, data->rows, classes);
  if (!status)
    return MINNOW_OK;
  free(*labels);
  *labels = NULL;
  return mn_blame(status, "%s", name);
}

minnow_status minnow_data_set_targets(minnow_data *data, const void *targets,
                                      minnow_element element, size_t columns) {
  NEED(data);
  NEED(targets);
  TRY(mn_data_unjoined(data));
  TRY(check_element(element));
  if (!columns || columns > MAX_FEATURES)
    return FAIL(MINNOW_BAD_DATA, "the targets have %zu columns; the limits are 1 and %zu", columns,
                MAX_FEATURES);
  size_t count = data->rows * columns;
  float *copy = NULL, *residuals = NULL;
  Status status = element == MINNOW_FLOAT64 ? split_doubles(targets, count, &copy, &residuals)
                                            : ALLOCATE(copy, count);
  for (size_t i = 0; !status && element != MINNOW_FLOAT64 && i < count; i++)
    copy[i] = element_at(targets, element, i);
  if (status || (status = check_finite("targets", copy, data->rows, columns))) {
    free(copy);
    free(residuals);
    return status;
  }
  drop_labels_and_targets(data);
  if (element == MINNOW_FLOAT64)
    mn_data_note_fractions(data, targets, count);
  data->target_residuals = residuals;
  data->target_pixels =
      element == MINNOW_UINT8 && columns > 1 && mn_are_pixels(targets, data->rows, columns, false);
  data->targets = copy;
  data->target_count = columns;
  return MINNOW_OK;
}

static Status check_weights(const float *weights, size_t rows) {
  bool any = false;
  for (size_t row = 0; row < rows; row++) {
    if (!isfinite(weights[row]) || weights[row] < 0)
      return FAIL(MINNOW_BAD_DATA,
                  "the weight of row %zu (counted from 1) is %s; use 0 to leave a row out", row + 1,
                  isfinite(weights[row]) ? "negative" : "not finite");
    any |= weights[row] > 0;
  }
  if (!any)
    return FAIL(MINNOW_BAD_DATA, "the weights are all zero; give some row a weight above 0");
  return MINNOW_OK;
}

minnow_status minnow_data_set_row_weights(minnow_data *data, const float *weights) {
  NEED(data);
  float *copy = NULL;
  if (weights) {
    TRY(check_weights(weights, data->rows));
    TRY(ALLOCATE(copy, data->rows));
    /* Only their ratios count. Dividing by a power of two keeps those, and their sums in range. */
    float largest = 0;
    for (size_t row = 0; row < data->rows; row++)
      largest = weights[row] > largest ? weights[row] : largest;
    for (size_t row = 0; row < data->rows; row++)
      copy[row] = ldexpf(weights[row], -ilogbf(largest));
  }
  mn_data_forget_duplicates(data);
  free(data->weights);
  data->weights = copy;
  return MINNOW_OK;
}

static int compare_integers(const void *first, const void *second) {
  int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
  return (a > b) - (a < b);
}

/* Numbers the groups in the order that they first come, so that their names change no split. */
static Status number_groups(const int64_t *groups, size_t rows, int32_t *numbered) {
  struct {
    int64_t group;
    int32_t number; /* counted from 1 */
  } * sorted, *found;
  TRY(ALLOCATE(sorted, rows));
  for (size_t row = 0; row < rows; row++)
    sorted[row].group = groups[row];
  qsort(sorted, rows, sizeof *sorted, compare_integers);
  size_t distinct = 0;
  for (size_t i = 0; i < rows; i++)
    if (!distinct || sorted[i].group != sorted[distinct - 1].group)
      sorted[distinct++] = sorted[i];
  int32_t count = 0;
  for (size_t row = 0; row < rows; row++) {
    found = bsearch(&groups[row], sorted, distinct, sizeof *sorted, compare_integers);
    found->number = found->number ? found->number : ++count;
    numbered[row] = found->number - 1;
  }
  free(sorted);
  return MINNOW_OK;
}

minnow_status minnow_data_set_groups(minnow_data *data, const int64_t *groups) {
  NEED(data);
  TRY(mn_data_unjoined(data));
  int32_t *numbered = NULL;
  if (groups)
    TRY(ALLOCATE(numbered, data->rows));
  Status status = groups ? number_groups(groups, data->rows, numbered) : MINNOW_OK;
  free(status ? numbered : data->groups);
  data->groups = status ? data->groups : numbered;
  return status;
}

minnow_status minnow_data_set_times(minnow_data *data, const double *times) {
  NEED(data);
  TRY(mn_data_unjoined(data));
  double *copy = NULL;
  for (size_t row = 0; times && row < data->rows; row++)
    if (!isfinite(times[row]))
      return FAIL(MINNOW_BAD_DATA, "the time of row %zu (counted from 1) is missing or infinite",
                  row + 1);
  if (times) {
    TRY(ALLOCATE(copy, data->rows));
    memcpy(copy, times, data->rows * sizeof *copy);
  }
  free(data->times);
  data->times = copy;
  return MINNOW_OK;
}

const minnow_column *minnow_data_input(const minnow_data *data, size_t index) {
  return index < data->schema.input_count ? &data->schema.inputs[index].about : NULL;
}

size_t minnow_data_rows(const minnow_data *data) {
  return data->rows;
}

size_t minnow_data_validation_rows(const minnow_data *data) {
  return data->validation_rows;
}

size_t minnow_data_features(const minnow_data *data) {
  return data->features;
}

const minnow_data *minnow_data_test(const minnow_data *data) {
  return data->test;
}

const char *minnow_data_file(const minnow_data *data, size_t index) {
  return index < COUNT(data->files) ? data->files[index] : NULL;
}

const char *minnow_data_target_source(const minnow_data *data) {
  return data->truth_name ? data->truth_name : data->files[1];
}

const char *minnow_data_kept_name(const minnow_data *data, size_t column) {
  return column < data->kept_names.count ? data->kept_names.names[column] : NULL;
}

const char *minnow_data_kept(const minnow_data *data, size_t row, size_t column) {
  size_t width = data->kept_names.count;
  return row < data->rows && column < width ? data->kept.names[row * width + column] : NULL;
}

const char *mn_data_name(const minnow_data *data) {
  return data->files[0] ? data->files[0] : "the data";
}

const char *mn_truth_name(const minnow_data *data) {
  return data->files[1] ? data->files[1] : mn_data_name(data);
}

void minnow_data_free(minnow_data *data) {
  if (!data)
    return;
  minnow_data_free(data->test);
  for (size_t i = 0; i < COUNT(data->files); i++)
    free(data->files[i]);
  drop_labels_and_targets(data);
  free(data->weights);
  free(data->groups);
  free(data->times);
  free(data->duplicates);
  free(data->owned);
  free(data->residuals);
  mn_schema_release(&data->schema);
  free(data->cells);
  free(data->truth_name);
  mn_names_release(&data->kept_names);
  mn_names_release(&data->kept);
  free(data);
}

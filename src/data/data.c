/* Data from the caller's arrays, labels as classes, and the handle's accessors. */
#include "data/data.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

minnow_status minnow_data_wrap(const void *inputs, minnow_element element, size_t rows,
                               size_t features, minnow_data **data) {
  *data = NULL;
  if (element != MINNOW_FLOAT32 && element != MINNOW_UINT8)
    return FAIL(MINNOW_BAD_USAGE, "%d is not a minnow_element", (int)element);
  if (!rows || !features)
    return FAIL(MINNOW_BAD_DATA, "the data has no %s", rows ? "features" : "rows");
  if (!inputs)
    return FAIL(MINNOW_BAD_USAGE, "the inputs are NULL");
  if (rows > MAX_ROWS)
    return FAIL(MINNOW_BAD_DATA, "the data has %zu rows; the limit is %zu", rows, MAX_ROWS);
  if (features > MAX_FEATURES)
    return FAIL(MINNOW_BAD_DATA, "the data has %zu features; the limit is %zu", features,
                MAX_FEATURES);
  size_t count = rows * features;
  size_t bad = element == MINNOW_FLOAT32 ? mn_first_not_finite(inputs, count) : count;
  if (bad < count)
    return FAIL(MINNOW_BAD_DATA, "the data, row %zu, column %zu (counted from 1): not finite",
                bad / features + 1, bad % features + 1);
  TRY(ALLOCATE(*data, 1));
  **data = (minnow_data){.rows = rows, .features = features, .element = element, .inputs = inputs};
  return MINNOW_OK;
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

static Status name_classes(const int32_t *values, size_t count, Classes *classes) {
  TRY(ALLOCATE(classes->names, count));
  for (; classes->count < count; classes->count++)
    TRY(mn_format(&classes->names[classes->count], "%" PRId32, values[classes->count]));
  return MINNOW_OK;
}

minnow_status minnow_data_set_labels(minnow_data *data, const int32_t *labels) {
  if (!data || !labels)
    return FAIL(MINNOW_BAD_USAGE, "the %s NULL", data ? "labels are" : "data is");
  int32_t *distinct, *indices = NULL;
  size_t count = 0;
  Classes classes = {0};
  TRY(ALLOCATE(distinct, min_size(data->rows, MAX_CLASSES)));
  Status status = find_distinct(labels, data->rows, distinct, &count);
  if (!status)
    status = name_classes(distinct, count, &classes);
  if (!status)
    status = ALLOCATE(indices, data->rows);
  if (status) {
    mn_classes_release(&classes);
  } else {
    for (size_t row = 0; row < data->rows; row++)
      indices[row] = (int32_t)place_of(distinct, count, labels[row]);
    free(data->labels);
    mn_classes_release(&data->classes);
    data->labels = indices;
    data->classes = classes;
  }
  free(distinct);
  return status;
}

size_t minnow_data_rows(const minnow_data *data) {
  return data->rows;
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

const char *mn_data_name(const minnow_data *data) {
  return data->files[0] ? data->files[0] : "the data";
}

void minnow_data_free(minnow_data *data) {
  if (!data)
    return;
  minnow_data_free(data->test);
  for (size_t i = 0; i < COUNT(data->files); i++)
    free(data->files[i]);
  mn_classes_release(&data->classes);
  free(data->labels);
  free(data->owned);
  free(data);
}

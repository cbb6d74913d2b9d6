/* Gives arrays their roles. Their headers are checked before any element is read. */
#include "data/roles.h"

#include "data/classes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static Status check_no_dates(const Array *array) {
  if (array->dates)
    return BAD(&array->file, " holds dates or times, which only --time and --group take; save "
                             "plain numbers, as with astype(\"float32\")");
  return MINNOW_OK;
}

static Status check_numbers(const Array *array) {
  if (array->encoding)
    return BAD(&array->file,
               " holds text, which only labels may be; save plain numbers, or a table");
  return check_no_dates(array);
}

/* ---- Inputs ---- */

/* Whether an axis is too long for colours, where the other is just right for grey, RGB or RGBA. */
static bool channels_seem_elsewhere(size_t channels, size_t other) {
  return channels > 4 && (other == 1 || other == 3 || other == 4);
}

/* Whether an array has the layout that its guide remembers, as it does unless its axes show that it
 * has its channels first. A 3-D one has channels only if it holds sequences. */
static bool follows_channels_last(const Array *inputs, const Guide *guide) {
  if (!guide || !guide->channels_last)
    return false;
  const Shape wanted = guide->input;
  const bool sequences = inputs->rank == 3 && wanted.height == 1;
  if (!sequences && (inputs->rank != 4 || !wanted.height))
    return false;
  const uint64_t *end = inputs->axes + inputs->rank;
  const bool may_be_first = inputs->axes[1] == wanted.channels;
  const bool may_be_last = end[-1] == wanted.channels;
  if (may_be_first && may_be_last)
    return end[-2] == wanted.width || end[-1] != wanted.width;
  return !may_be_first;
}

static Status find_shape(const Array *inputs, size_t shape[3]) {
  bool last = inputs->channels_last;
  if (last && inputs->rank == 3) {
    shape[0] = inputs->axes[2], shape[1] = 1, shape[2] = inputs->axes[1];
    return MINNOW_OK;
  }
  if (last && inputs->rank != 4)
    return FAIL(
        MINNOW_BAD_USAGE,
        "--channels-last goes with a 3-D or 4-D array, but %s is %zu-D; leave it out, or save "
        "the images as N,H,W,C",
        inputs->file.path, inputs->rank);
  if (inputs->rank != 3 && inputs->rank != 4)
    return MINNOW_OK;
  const uint64_t *plane = inputs->axes + (inputs->rank == 4 && !last ? 2 : 1);
  shape[0] = inputs->rank == 3 ? 1 : inputs->axes[last ? 3 : 1];
  shape[1] = plane[0];
  shape[2] = plane[1];
  if (!channels_seem_elsewhere(shape[0], inputs->axes[last ? 1 : 3]))
    return MINNOW_OK;
  return BAD(&inputs->file,
             " has the shape (%zu, %zu, %zu, %zu), which looks like %s; %s --channels-last, or if "
             "it does have %zu channels, save flat rows in C,H,W order and give --shape "
             "%zux%zux%zu",
             inputs->rows, (size_t)inputs->axes[1], (size_t)inputs->axes[2],
             (size_t)inputs->axes[3], last ? "N,C,H,W" : "N,H,W,C", last ? "leave out" : "give",
             shape[0], shape[0], shape[1], shape[2]);
}

Status mn_read_inputs(Array *inputs, minnow_data *data) {
  data->features = inputs->columns;
  data->element = array_element(inputs);
  data->channels_last = inputs->channels_last;
  TRY(find_shape(inputs, data->shape));
  data->owned = mn_allocate(data->rows * data->features, element_size(data->element));
  if (!(data->inputs = data->owned))
    return mn_blame(MINNOW_NO_MEMORY, "%s", inputs->file.path);
  TRY(mn_array_read(inputs, data->rows, data->element, data->owned, &data->residuals));
  data->small_bytes = data->element == MINNOW_UINT8 &&
                      !mn_are_pixels(data->owned, data->rows, data->features, data->shape[0]);
  return MINNOW_OK;
}

/* ---- Labels and targets ---- */

static bool is_integer_list(const Array *array) {
  return array->rank == 1 && array->type.kind != NUMBER_FLOAT;
}

static bool holds_classes(const Array *labels) {
  return labels->no_targets || labels->encoding || is_integer_list(labels);
}

/* Where targets may have many columns, only pixels beside a list of integers are a sure sign. */
static bool seem_swapped(const Array *inputs, const Array *labels) {
  if (labels->columns == 1)
    return false;
  if (labels->no_targets)
    return inputs->columns == 1;
  return is_integer_list(inputs) && labels->rank > 2 && array_element(labels) == MINNOW_UINT8;
}

static Status check_labels(const Array *inputs, const Array *labels) {
  const Stream *one = &inputs->file, *other = &labels->file;
  bool same = one->member ? !strcmp(one->path, other->path)
                          : one->facts.st_dev == other->facts.st_dev &&
                                one->facts.st_ino == other->facts.st_ino;
  if (seem_swapped(inputs, labels))
    return BAD(one, " holds labels and %s holds images: they are swapped; exchange them",
               other->path);
  if (holds_classes(labels) && labels->columns > 1)
    return BAD(other, " is not a file of labels: it has %zu values in a row, not one",
               labels->columns);
  if (holds_classes(labels) && same) /* as targets, they train an autoencoder */
    return BAD(one, " is given as both the inputs and the labels; name the images too");
  if (inputs->rows != labels->rows)
    return BAD(one, " has %zu rows but %s has %zu labels; use the two files of one set",
               inputs->rows, other->path, labels->rows);
  return MINNOW_OK;
}

static Status round_to_labels(int32_t *integers, minnow_data *data) {
  for (size_t row = 0; row < data->rows; row++) {
    double value = exact_target(data, row);
    if (!is_int32(value))
      return FAIL(
          MINNOW_BAD_DATA,
          "the label of row %zu (counted from 1) is not a 32-bit integer, as a class must be",
          row + 1);
    integers[row] = (int32_t)value;
  }
  return minnow_data_set_labels(data, integers);
}

/* Replaces the targets by classes, if they can be classes. */
static Status take_classes(const Array *labels, const minnow_options *options, minnow_data *data) {
  int32_t *integers;
  TRY(ALLOCATE(integers, data->rows));
  Status status = round_to_labels(integers, data);
  free(integers);
  if (status == MINNOW_BAD_DATA && !labels->no_targets) {
    mn_note(options, "%s is taken for regression targets, since %s", labels->file.path,
            minnow_error());
    return MINNOW_OK;
  }
  return status ? mn_blame(status, "%s", labels->file.path) : MINNOW_OK;
}

size_t mn_label_bytes(const Array *labels) {
  /* Classes are held as read, as integers and as indices. */
  return holds_classes(labels) ? 3 * sizeof(int32_t) : labels->columns * sizeof(float);
}

static Status read_targets(Array *array, minnow_data *data) {
  TRY(ALLOCATE(data->targets, array->rows * array->columns));
  data->target_count = array->columns;
  return mn_array_read(array, array->rows, MINNOW_FLOAT32, data->targets, &data->target_residuals);
}

static Status read_byte_targets(Array *array, minnow_data *data) {
  uint8_t *bytes;
  TRY(ALLOCATE(bytes, array->rows * array->columns));
  Status status = mn_array_read(array, array->rows, MINNOW_UINT8, bytes, NULL);
  if (!status)
    status = minnow_data_set_targets(data, bytes, MINNOW_UINT8, array->columns);
  if (!status && array->rank > 2)
    data->target_pixels = mn_are_pixels(bytes, array->rows, array->columns, true);
  free(bytes);
  return status;
}

Status mn_read_labels(Array *labels, const minnow_options *options, minnow_data *data) {
  if (labels->encoding)
    return mn_classes_read(labels, data);
  TRY((array_element(labels) == MINNOW_UINT8 ? read_byte_targets : read_targets)(labels, data));
  return holds_classes(labels) ? take_classes(labels, options, data) : MINNOW_OK;
}

/* ---- Groups and times ---- */

/* Sets *keys, for free() even after a failure, as mn_array_read_keys does, or to texts' indices. */
static Status read_keys(Array *array, uint64_t **keys) {
  TRY(ALLOCATE(*keys, array->rows));
  if (!array->encoding)
    return mn_array_read_keys(array, *keys);
  minnow_data *texts;
  TRY(mn_data_create(array->rows, 1, 1, &texts));
  Status status = mn_classes_read(array, texts);
  for (size_t row = 0; !status && row < array->rows; row++)
    (*keys)[row] = (uint64_t)texts->labels[row];
  minnow_data_free(texts);
  return status;
}

Status mn_read_groups(Array *groups, minnow_data *data) {
  uint64_t *keys = NULL;
  Status status = read_keys(groups, &keys);
  if (!status)
    status = minnow_data_set_groups(data, (const int64_t *)keys);
  free(keys);
  return status;
}

static int compare_keys(const void *first, const void *second) {
  uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
  return (a > b) - (a < b);
}

/* Gives each row its rank for a time, since a double would merge nanoseconds. */
static Status rank_times(const uint64_t *keys, minnow_data *data) {
  uint64_t(*pairs)[2]; /* a key and its row */
  TRY(ALLOCATE(data->times, data->rows));
  TRY(ALLOCATE(pairs, data->rows));
  for (size_t row = 0; row < data->rows; row++)
    pairs[row][0] = keys[row], pairs[row][1] = row;
  qsort(pairs, data->rows, sizeof *pairs, compare_keys);
  for (size_t i = 0, rank = 0; i < data->rows; i++) {
    rank += i && pairs[i][0] != pairs[i - 1][0];
    data->times[pairs[i][1]] = (double)rank;
  }
  free(pairs);
  return MINNOW_OK;
}

Status mn_read_times(Array *times, minnow_data *data) {
  if (times->encoding)
    return BAD(&times->file, " holds text; for --time, save numbers, or dates with "
                             "astype(\"datetime64\")");
  uint64_t *keys = NULL;
  Status status = read_keys(times, &keys);
  if (!status)
    status = rank_times(keys, data);
  free(keys);
  return status;
}

/* ---- Weights ---- */

Status mn_read_weights(Array *weights, const char *inputs, minnow_data *data) {
  TRY(check_numbers(weights));
  if (weights->rows != data->rows || weights->columns != 1)
    return BAD(&weights->file,
               " has %zu rows of %zu values; --sample-weight needs one weight for each of the %zu "
               "rows of %s",
               weights->rows, weights->columns, data->rows, inputs);
  float *values;
  TRY(ALLOCATE(values, weights->rows));
  Status status = mn_array_read(weights, weights->rows, MINNOW_FLOAT32, values, NULL);
  if (!status && (status = minnow_data_set_row_weights(data, values)))
    mn_blame(status, "%s", weights->file.path);
  free(values);
  return status;
}

Status mn_pair_arrays(Array *inputs, Array *labels, const Request *request) {
  TRY(check_numbers(inputs));
  inputs->channels_last = mn_option_given(request->options, OPTION_CHANNELS_LAST)
                              ? mn_option_flag(request->options, OPTION_CHANNELS_LAST)
                              : follows_channels_last(inputs, request->guide);
  if (labels) {
    TRY(check_no_dates(labels));
    TRY(check_labels(inputs, labels));
    labels->channels_last = inputs->channels_last && labels->rank == inputs->rank;
  }
  return find_shape(inputs, (size_t[3]){0});
}

/* Makes a set of rows from arrays. All that their headers can tell is checked before any element
 * is read. */
#include "data/roles.h"

#include "base/host.h"

#include <stdlib.h>

/* ---- Inputs ---- */

/* Whether an axis is too long for colours, where the other is just right for grey, RGB or RGBA. */
static bool channels_seem_elsewhere(size_t channels, size_t other) {
  return channels > 4 && (other == 1 || other == 3 || other == 4);
}

static Status find_shape(const Array *inputs, size_t shape[3]) {
  bool last = inputs->channels_last;
  if (last && inputs->rank != 4)
    return FAIL(MINNOW_BAD_USAGE,
                "--channels-last goes with a 4-D array, but %s is %zu-D; leave it out, or save "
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

static Status read_inputs(Array *inputs, minnow_data *data) {
  data->owned = mn_allocate(data->rows * data->features, element_size(data->element));
  if (!(data->inputs = data->owned))
    return mn_blame(MINNOW_NO_MEMORY, "%s", inputs->file.path);
  TRY(mn_array_read(inputs, data->element, data->owned, NULL));
  data->coarse_column = inputs->coarse_column;
  return MINNOW_OK;
}

/* ---- Labels and targets ---- */

static bool is_integer_list(const Array *array) {
  return array->rank == 1 && array->type.kind != NUMBER_FLOAT;
}

static bool holds_classes(const Array *labels) {
  return labels->no_targets || is_integer_list(labels);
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
  bool same = one->facts.st_dev == other->facts.st_dev && one->facts.st_ino == other->facts.st_ino;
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

/* Replaces the targets that `integers` were read with by classes, if they can be classes. */
static Status take_classes(const Array *labels, const int32_t *integers,
                           const minnow_options *options, minnow_data *data) {
  Status status = labels->odd_row
                      ? FAIL(MINNOW_BAD_DATA,
                             "the label of row %zu (counted from 1) is not a 32-bit integer, as a "
                             "class must be",
                             labels->odd_row)
                      : minnow_data_set_labels(data, integers);
  if (status == MINNOW_BAD_DATA && !labels->no_targets) {
    mn_note(options, "%s is taken for regression targets, since %s", labels->file.path,
            minnow_error());
    return MINNOW_OK;
  }
  return status ? mn_blame(status, "%s", labels->file.path) : MINNOW_OK;
}

static Status read_labels(Array *labels, const minnow_options *options, minnow_data *data) {
  TRY(ALLOCATE(data->targets, labels->rows * labels->columns));
  data->target_count = labels->columns;
  int32_t *integers = NULL;
  if (holds_classes(labels))
    TRY(ALLOCATE(integers, labels->rows));
  Status status = mn_array_read(labels, MINNOW_FLOAT32, data->targets, integers);
  if (!status && integers)
    status = take_classes(labels, integers, options, data);
  data->coarse_target = data->targets ? labels->coarse_column : 0;
  free(integers);
  return status;
}

/* ---- Weights ---- */

static Status check_weights(const Array *inputs, const Array *weights) {
  if (weights->rows == inputs->rows && weights->columns == 1)
    return MINNOW_OK;
  return BAD(&weights->file,
             " has %zu rows of %zu values; --sample-weight needs one weight for each of the %zu "
             "rows of %s",
             weights->rows, weights->columns, inputs->rows, inputs->file.path);
}

static Status read_weights(Array *weights, minnow_data *data) {
  float *values;
  TRY(ALLOCATE(values, weights->rows));
  Status status = mn_array_read(weights, MINNOW_FLOAT32, values, NULL);
  if (!status && (status = minnow_data_set_weights(data, values)))
    mn_blame(status, "%s", weights->file.path);
  free(values);
  return status;
}

Status mn_data_from_arrays(Array *inputs, Array *labels, Array *weights,
                           const minnow_options *options, minnow_data *data) {
  data->rows = inputs->rows;
  data->features = inputs->columns;
  data->element = array_element(inputs);
  size_t row_bytes = data->features * element_size(data->element);
  if (labels) {
    TRY(check_labels(inputs, labels));
    row_bytes += labels->columns * sizeof(float);
    if (holds_classes(labels))
      row_bytes += 2 * sizeof(int32_t); /* as read, and as an index */
  }
  if (weights) {
    TRY(check_weights(inputs, weights));
    row_bytes += 2 * sizeof(float); /* as read, and as kept */
  }
  inputs->channels_last = mn_option_flag(options, OPTION_CHANNELS_LAST);
  if (labels)
    labels->channels_last = inputs->channels_last && labels->rank == 4;
  TRY(find_shape(inputs, data->shape));
  TRY(mn_host_fits((double)row_bytes * (double)data->rows, inputs->file.path));
  if (labels)
    TRY(read_labels(labels, options, data));
  if (weights)
    TRY(read_weights(weights, data));
  return read_inputs(inputs, data);
}

/* Lets folds train on one dataset of features. A row's encoding depends on the fold through the
 * means that stand for its missing cells, the categories that have inputs, and the origins; but
 * most rows have just one version. */
#include "sweep/plan.h"

#include "base/host.h"
#include "prepare/encode.h"

#include <math.h>
#include <stdlib.h>

/* Whether two folds encode alike every row that has no missing cell. */
static bool encode_alike(const Problem *one, const Problem *other) {
  bool alike = !one->origins == !other->origins;
  for (size_t i = 0; alike && one->origins && i < one->model->net.features; i++)
    alike = one->origins[i] == other->origins[i];
  return alike && mn_same_categories(&one->model->schema, &other->model->schema);
}

static bool lacks_a_cell(const minnow_data *data, size_t row) {
  int missing = 0;
  for (size_t i = 0; data->cells && i < data->features; i++)
    missing |= isnan(data->cells[row * data->features + i]);
  return missing;
}

static Status make_room(SharedDataset *dataset, const minnow_data *data) {
  Problem *owner = dataset->owner;
  Dataset *set = owner->sets;
  if (set->rows - data->rows < dataset->room)
    return MINNOW_OK;
  if (set->rows == MAX_ROWS)
    return FAIL(
        MINNOW_BAD_USAGE,
        "with each fold's own encoding, %s is past the limit of %zu rows; use fewer --folds",
        mn_data_name(data), MAX_ROWS);
  size_t rows = min_size(set->rows + set->rows / 8 + 1, MAX_ROWS);
  size_t bytes = rows * set->features * sizeof(float);
  TRY(mn_host_fits((double)bytes, "each fold's own encoding of the rows"));
  float *inputs = realloc(owner->encoded[0], bytes);
  if (!inputs)
    return mn_out_of_memory((double)bytes);
  set->inputs = owner->encoded[0] = inputs;
  dataset->room = rows - data->rows;
  return MINNOW_OK;
}

static Status add_versions(SharedDataset *dataset, Problem *fold, Encoder *encoder) {
  const minnow_data *data = encoder->data;
  Dataset *set = dataset->owner->sets;
  bool alike = encode_alike(dataset->owner, fold);
  size_t width = set->features, used = fold->holdout.training + fold->holdout.held_out;
  for (uint32_t *row = fold->holdout.rows; row < fold->holdout.rows + used; row++) {
    if (alike && !lacks_a_cell(data, *row))
      continue;
    TRY(make_room(dataset, data));
    float *inputs = dataset->owner->encoded[0], *version = inputs + set->rows * width;
    const double *values = mn_encoder_row(encoder, *row);
    bool differs = false;
    for (size_t i = 0; i < width; i++) {
      version[i] = (float)(fold->origins ? values[i] - fold->origins[i] : values[i]);
      differs |= version[i] != inputs[*row * width + i];
    }
    if (differs) {
      TRY(MAKE_ROOM(dataset->originals, set->rows - data->rows));
      dataset->originals[set->rows - data->rows] = *row;
      *row = (uint32_t)set->rows++;
    }
  }
  return MINNOW_OK;
}

Status mn_dataset_add_versions(SharedDataset *dataset, Problem *fold, const minnow_data *data) {
  Encoder encoder = {0};
  Status status = mn_encoder_open(&encoder, &fold->model->schema, data);
  if (!status)
    status = add_versions(dataset, fold, &encoder);
  mn_encoder_close(&encoder);
  return status;
}

/* Sets *extended to a copy of column[rows][size] with the appended rows, unless it is NULL. */
static Status extend(const SharedDataset *dataset, const void *column, size_t rows, size_t size,
                     void **extended) {
  size_t all = dataset->owner->sets->rows;
  if (!column)
    return MINNOW_OK;
  char *copy = *extended = mn_allocate(all, size);
  if (!copy)
    return MINNOW_NO_MEMORY;
  memcpy(copy, column, rows * size);
  for (size_t row = rows; row < all; row++)
    memcpy(copy + row * size, copy + dataset->originals[row - rows] * size, size);
  return MINNOW_OK;
}

Status mn_dataset_complete(SharedDataset *dataset, const minnow_data *data) {
  Dataset *set = dataset->owner->sets;
  void **extended = dataset->extended;
  if (set->rows == data->rows)
    return MINNOW_OK;
  size_t outputs = dataset->owner->graph.outputs;
  TRY(extend(dataset, set->labels, data->rows, sizeof *set->labels, &extended[0]));
  TRY(extend(dataset, set->targets, data->rows, outputs * sizeof *set->targets, &extended[1]));
  TRY(extend(dataset, set->weights, data->rows, sizeof *set->weights, &extended[2]));
  set->labels = extended[0];
  set->targets = extended[1];
  set->weights = extended[2];
  return MINNOW_OK;
}

/* A row's encoding depends on the fold through the means that stand for its missing cells, the
 * categories that have inputs, and the origins. Most rows have just one version. */
#include "sweep/versions.h"

#include "base/host.h"
#include "train/encode.h"

#include <math.h>
#include <stdlib.h>

/* Whether only missing cells can tell them apart. */
static bool encode_alike(const Engine *one, const Engine *other) {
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

static Status make_room(Supply *supply, const minnow_data *data) {
  Engine *owner = supply->owner;
  Dataset *set = owner->sets;
  if (set->rows - data->rows < supply->room)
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
  uint32_t *originals = realloc(supply->originals, (rows - data->rows) * sizeof *originals);
  if (!originals)
    return mn_out_of_memory((double)((rows - data->rows) * sizeof *originals));
  supply->originals = originals;
  supply->room = rows - data->rows;
  return MINNOW_OK;
}

static Status add_versions(Supply *supply, Engine *fold, Encoder *encoder) {
  const minnow_data *data = encoder->data;
  Dataset *set = supply->owner->sets;
  bool alike = encode_alike(supply->owner, fold);
  size_t width = set->features, used = fold->holdout.training + fold->holdout.held_out;
  for (uint32_t *row = fold->holdout.rows; row < fold->holdout.rows + used; row++) {
    if (alike && !lacks_a_cell(data, *row))
      continue;
    TRY(make_room(supply, data));
    float *inputs = supply->owner->encoded[0], *version = inputs + set->rows * width;
    const double *values = mn_encoder_row(encoder, *row);
    bool differs = false;
    for (size_t i = 0; i < width; i++) {
      version[i] = (float)(fold->origins ? values[i] - fold->origins[i] : values[i]);
      differs |= version[i] != inputs[*row * width + i];
    }
    if (differs) {
      supply->originals[set->rows - data->rows] = *row;
      *row = (uint32_t)set->rows++;
    }
  }
  return MINNOW_OK;
}

Status mn_supply_add_versions(Supply *supply, Engine *fold, const minnow_data *data) {
  Encoder encoder = {0};
  Status status = mn_encoder_open(&encoder, &fold->model->schema, data);
  if (!status)
    status = add_versions(supply, fold, &encoder);
  mn_encoder_close(&encoder);
  return status;
}

/* Sets *extended to a copy of column[rows][size] with the appended rows, unless it is NULL. */
static Status extend(const Supply *supply, const void *column, size_t rows, size_t size,
                     void **extended) {
  size_t all = supply->owner->sets->rows;
  if (!column)
    return MINNOW_OK;
  char *copy = *extended = mn_allocate(all, size);
  if (!copy)
    return MINNOW_NO_MEMORY;
  memcpy(copy, column, rows * size);
  for (size_t row = rows; row < all; row++)
    memcpy(copy + row * size, copy + supply->originals[row - rows] * size, size);
  return MINNOW_OK;
}

Status mn_supply_complete(Supply *supply, const minnow_data *data) {
  Dataset *set = supply->owner->sets;
  void **extended = supply->extended;
  if (set->rows == data->rows)
    return MINNOW_OK;
  size_t outputs = supply->owner->graph.outputs;
  TRY(extend(supply, set->labels, data->rows, sizeof *set->labels, &extended[0]));
  TRY(extend(supply, set->targets, data->rows, outputs * sizeof *set->targets, &extended[1]));
  TRY(extend(supply, set->weights, data->rows, sizeof *set->weights, &extended[2]));
  set->labels = extended[0];
  set->targets = extended[1];
  set->weights = extended[2];
  return MINNOW_OK;
}

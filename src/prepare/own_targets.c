/* A row's features as its targets. No loss can pass over a cell, and a mean in a missing one's
 * place would teach the net rows that do not exist. So such a target is borrowed from the most
 * similar row that has it (hot-deck imputation), while the net's input stays missing. */
#include "prepare/autoencoder.h"

#include "prepare/encode.h"
#include "prepare/robust.h"
#include "prepare/targets.h"

#include <stdlib.h>

enum { FEWEST_DONORS = 16, MOST_DONORS = 512, COMPARED_CELLS = 1 << 28 };
#define UNRELATED 2.0 /* the mean squared distance between two standardised numbers */

/* Evenly spaced rows of a table, which lend their cells. */
typedef struct {
  const minnow_data *data;
  size_t count;
  double *distances; /* [count], from the current row */
  double *scales;    /* [columns] */
} Donors;

static const double *donor_cells(const Donors *donors, size_t index) {
  return donors->data->cells + index * donors->data->rows / donors->count * donors->data->features;
}

static void find_scales(const Donors *donors) {
  for (size_t column = 0; column < donors->data->features; column++) {
    size_t present = 0;
    for (size_t i = 0; i < donors->count; i++) {
      donors->distances[present] = donor_cells(donors, i)[column];
      present += !isnan(donors->distances[present]);
    }
    const double deviation = present ? mn_robust_spread(donors->distances, present).deviation : 0;
    donors->scales[column] = deviation > 0 ? 1 / deviation : 0;
  }
}

static double distance(const Donors *donors, const double *cells, const double *other) {
  double sum = 0;
  for (size_t i = 0; i < donors->data->features; i++) {
    const double gap = (cells[i] - other[i]) * donors->scales[i];
    if (isnan(gap))
      sum += UNRELATED;
    else if (donors->data->schema.inputs[i].about.categorical)
      sum += cells[i] == other[i] ? 0 : UNRELATED;
    else
      sum += gap * gap;
  }
  return sum;
}

/* Fills the gaps of cells[columns], but for those that no donor has a cell for. */
static void borrow_cells(const Donors *donors, double *cells) {
  bool measured = false;
  for (size_t column = 0; column < donors->data->features; column++) {
    if (!isnan(cells[column]))
      continue;
    for (size_t i = 0; !measured && i < donors->count; i++)
      donors->distances[i] = distance(donors, cells, donor_cells(donors, i));
    measured = true;
    double nearest = INFINITY;
    for (size_t i = 0; i < donors->count; i++)
      if (donors->distances[i] < nearest && !isnan(donor_cells(donors, i)[column])) {
        nearest = donors->distances[i];
        cells[column] = donor_cells(donors, i)[column];
      }
  }
}

/* A part of a date that the net does not get is a constant target. */
static void store_row(const minnow_model *model, const double *features, const double *origins,
                      float *targets) {
  const Scaling *scaling = &model->scaling;
  const size_t width = model->net.features;
  for (size_t i = 0; i < width; i++) {
    const double mean =
        isnan(features[i]) && scaling->mean ? scaling->mean[scaling_group(scaling, i, width)] : 0;
    targets[i] = (float)((isnan(features[i]) ? mean : features[i]) - (origins ? origins[i] : 0));
  }
  EACH_VARIABLE (variable, &model->schema, model->encoding.count) {
    if (is_unused_part(variable, &model->encoding.codings[variable.index]))
      targets[variable.feature] = 0;
  }
}

Status mn_own_targets(const minnow_model *model, const minnow_data *data, const double *origins,
                      float *targets) {
  const size_t columns = data->features;
  const size_t affordable = max_size(COMPARED_CELLS / (data->rows * columns), FEWEST_DONORS);
  Donors donors = {.data = data, .count = min_size(min_size(affordable, MOST_DONORS), data->rows)};
  TRY(ALLOCATE(donors.distances, donors.count + 2 * columns));
  donors.scales = donors.distances + donors.count;
  minnow_data filled = *data; /* of a table, one row at a time */
  if (data->cells) {
    filled.cells = donors.scales + columns;
    find_scales(&donors);
  }
  Encoder encoder = {0};
  Status status = mn_encoder_open(&encoder, &model->schema, &filled);
  for (size_t row = 0; !status && row < data->rows; row++) {
    if (data->cells) {
      memcpy(filled.cells, data->cells + row * columns, columns * sizeof *data->cells);
      borrow_cells(&donors, filled.cells);
    }
    store_row(model, mn_encoder_row(&encoder, data->cells ? 0 : row), origins,
              targets + row * model->net.features);
  }
  mn_encoder_close(&encoder);
  free(donors.distances);
  return status;
}

/* A variable's first value, if all the others lie near it; else 0. */
static double origin_of(const minnow_data *data, Variable variable) {
  double first = NAN;
  for (size_t row = 0; row < data->rows; row++) {
    const double value = variable_value(data, row, variable);
    first = isnan(first) ? value : first;
    if (FAR_REACHES * fabs(value - first) >= fabs(first))
      return 0;
  }
  return isnan(first) ? 0 : first;
}

Status mn_own_target_origins(const minnow_model *model, const minnow_data *data, double **origins) {
  const size_t features = model->net.features;
  *origins = NULL;
  if (!data->cells && !data->residuals)
    return MINNOW_OK;
  EACH_VARIABLE (variable, &model->schema, mn_variable_count(&model->schema, features)) {
    const double origin =
        is_text(variable) || is_date_part(variable) ? 0 : origin_of(data, variable);
    if (origin == 0)
      continue;
    if (!*origins)
      TRY(ALLOCATE(*origins, features));
    (*origins)[variable.feature] = origin;
  }
  return MINNOW_OK;
}

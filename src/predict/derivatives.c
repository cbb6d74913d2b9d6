/* Derivatives by the columns of a set of rows. Each net gets a predictor of its own, and the rows
 * as minnow_predict would give them to it: with its own categories, and less its large offsets. */
#include "predict/predict.h"

#include <stdlib.h>

enum { BLOCK_FLOATS = 1 << 18 }; /* of the derivatives by features that are held at once */

/* One net, and room for a block of rows. Start from zeroes. */
typedef struct {
  const minnow_model *model, *net;
  minnow_predictor *predictor;
  double *origins;
  float *features; /* [block][net's features] */
  float *cells;    /* [block][net's variables], if it has an encoding; else NULL */
  float *slopes;   /* [block][net's outputs][net's features] */
} Deriver;

/* Adds a multiple of a row's slopes[features] to its derivatives[columns]. */
static void add_by_column(const minnow_model *net, const minnow_data *rows, size_t row,
                          const float *slopes, float factor, float *derivatives) {
  for (size_t i = 0; !rows->cells && i < rows->features; i++)
    derivatives[i] += factor * slopes[i];
  const size_t count = rows->cells ? mn_variable_count(&net->schema, net->net.features) : 0;
  EACH_VARIABLE (variable, &net->schema, count) {
    if (!is_text(variable) && !is_date_part(variable) &&
        !isnan(raw_input(rows, row, variable.column)))
      derivatives[variable.column] += factor * slopes[variable.feature];
  }
}

/* A lone output among two classes is the later class's probability. */
static Status add_block(const Deriver *deriver, const minnow_data *rows, float *derivatives) {
  const minnow_model *net = deriver->net;
  const size_t own = net->net.outputs, all = deriver->model->net.outputs, columns = rows->features;
  const float weight = 1 / (float)max_size(deriver->model->member_count, 1);
  TRY(mn_encode(net, rows, deriver->origins, NULL, deriver->features));
  if (deriver->cells)
    TRY(mn_cells_fill(net, NULL, rows, deriver->origins, deriver->cells));
  TRY(mn_predictor_derive(deriver->predictor, deriver->features, deriver->cells, rows->rows,
                          deriver->slopes));
  for (size_t row = 0; row < rows->rows; row++)
    for (size_t o = 0; o < all; o++)
      add_by_column(net, rows, row, deriver->slopes + (row * own + o % own) * net->net.features,
                    own < all && !o ? -weight : weight, derivatives + (row * all + o) * columns);
  return MINNOW_OK;
}

static Status add_net(Deriver *deriver, const minnow_data *data, float *derivatives) {
  const Net *net = &deriver->net->net;
  const size_t block = min_size(divide_up(BLOCK_FLOATS, net->outputs * net->features), data->rows);
  TRY(mn_check_fit(data, &deriver->net->schema, net->input, "the model takes"));
  TRY(mn_predictor_create(deriver->net, data, &deriver->predictor));
  TRY(mn_find_origins(deriver->net, data, &deriver->origins));
  TRY(ALLOCATE(deriver->features, block * net->features));
  if (deriver->net->encoding.count)
    TRY(ALLOCATE(deriver->cells, block * deriver->net->encoding.count));
  TRY(ALLOCATE(deriver->slopes, block * net->outputs * net->features));
  for (size_t first = 0; first < data->rows; first += block) {
    minnow_data rows;
    TRY(mn_data_part(data, first, min_size(block, data->rows - first), &rows));
    TRY(add_block(deriver, &rows,
                  derivatives + first * deriver->model->net.outputs * data->features));
  }
  return MINNOW_OK;
}

minnow_status minnow_predict_derivatives(const minnow_model *model, const minnow_data *data,
                                         size_t first, size_t rows, float *derivatives) {
  NEED(model);
  NEED(data);
  NEED(derivatives);
  if (mn_takes_views(model))
    return FAIL(MINNOW_BAD_USAGE, "derivatives are of the net on one view; leave --tta out");
  minnow_data part;
  TRY(mn_data_part(data, first, rows, &part));
  const size_t size = model->net.outputs * data->features;
  memset(derivatives, 0, rows * size * sizeof *derivatives);
  for (size_t i = 0; i < max_size(model->member_count, 1); i++) {
    Deriver deriver = {.model = model, .net = model->members ? &model->members[i] : model};
    Status status = add_net(&deriver, &part, derivatives);
    minnow_predictor_free(deriver.predictor);
    free(deriver.origins);
    free(deriver.features);
    free(deriver.cells);
    free(deriver.slopes);
    TRY(status);
  }
  return mn_check_predictions(derivatives, rows, size, part.first_row);
}

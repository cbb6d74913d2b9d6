/* Prediction for a set of rows on the model's device: the last outputs, or any layer's. */
#include "predict/predict.h"

#include "prepare/encode.h"

#include <stdlib.h>

/* The device is chosen for all of the data, so that every part of it gets the same one. */
static size_t whole_rows(const minnow_data *data) {
  return data->expected_rows ? data->expected_rows : data->rows;
}

/* Where predictions go. */
typedef struct {
  const minnow_model *model;
  float *outputs;
  double *exact;  /* takes them in double precision too; or NULL */
  float *spreads; /* of an ensemble; or NULL */
} Destination;

/* Predicts `part`, which is cut from data of `whole` rows so that only it goes to the device. */
static Status run_net(Problem *problem, Runner *runner, const minnow_data *part, size_t whole,
                      Destination to) {
  size_t rows = part->rows, width = problem->graph.outputs;
  problem->options = outer_options(problem->model);
  TRY(mn_problem_add_set(problem, part, SET_PREDICTED));
  if (!rows)
    return MINNOW_OK;
  TRY(mn_problem_start(problem, (Workload){.evaluated_rows = (double)whole}, NULL, runner));
  for (size_t done = 0; done < rows; done += runner->row_stride) {
    runner->progress.fraction = (double)done / (double)rows;
    TRY(mn_runner_poll(runner));
    TRY(mn_runner_predict(runner, problem->sets, done, min_size(runner->row_stride, rows - done),
                          to.outputs + done * width));
  }
  if (to.exact)
    mn_outputs_to_exact(problem, to.outputs, rows, to.exact);
  else
    mn_outputs_to_predictions(problem, to.outputs, rows);
  return mn_check_predictions(to.outputs, rows, width, part->first_row);
}

static void store_means(void *context, const double *means, size_t first, size_t rows) {
  const Destination *to = context;
  size_t width = to->model->net.outputs;
  bool far = to->exact && minnow_model_output_element(to->model) == MINNOW_FLOAT64;
  for (size_t row = 0; row < rows; row++, means += prediction_width(to->model)) {
    size_t at = (first + row) * width;
    mn_round_predictions(to->model, means, to->outputs + at);
    for (size_t o = 0; to->exact && o < width; o++)
      to->exact[at + o] = far ? means[o] : to->outputs[at + o];
  }
}

/* `layer` is the number of the layer whose outputs are wanted, or NULL for the model's own. */
static Status predict(Destination to, const size_t *layer, const minnow_data *data, size_t first,
                      size_t rows) {
  minnow_data part;
  TRY(mn_data_part(data, first, rows, &part));
  if (layer && mn_takes_views(to.model))
    return FAIL(MINNOW_BAD_USAGE,
                "--tta averages predictions, not a layer's outputs; leave it out");
  if (to.model->members || mn_takes_views(to.model)) {
    TRY(mn_average(to.model, &part, whole_rows(data), to.spreads, store_means, &to));
    return mn_check_predictions(to.outputs, rows, to.model->net.outputs, part.first_row);
  }
  Problem problem = {0};
  Runner runner = {0};
  Status status = layer ? mn_problem_open_layer(&problem, to.model, *layer)
                        : mn_problem_open_folded(&problem, to.model);
  if (!status)
    status = run_net(&problem, &runner, &part, whole_rows(data), to);
  mn_runner_close(&runner);
  mn_problem_close(&problem);
  return status;
}

minnow_status minnow_predict(const minnow_model *model, const minnow_data *data, size_t first,
                             size_t rows, float *outputs) {
  NEED(model);
  NEED(data);
  NEED(outputs);
  return predict((Destination){.model = model, .outputs = outputs}, NULL, data, first, rows);
}

static Status predict_exactly(Destination to, const minnow_data *data, size_t first, size_t rows) {
  TRY(ALLOCATE(to.outputs, min_size(rows, data->rows) * to.model->net.outputs));
  Status status = predict(to, NULL, data, first, rows);
  free(to.outputs);
  return status;
}

minnow_status minnow_predict_double(const minnow_model *model, const minnow_data *data,
                                    size_t first, size_t rows, double *outputs) {
  NEED(model);
  NEED(data);
  NEED(outputs);
  return predict_exactly((Destination){.model = model, .exact = outputs}, data, first, rows);
}

minnow_status minnow_predict_spread(const minnow_model *model, const minnow_data *data,
                                    size_t first, size_t rows, double *outputs, float *spreads) {
  NEED(model);
  NEED(data);
  NEED(outputs);
  NEED(spreads);
  if (model->member_count < 2)
    return FAIL(MINNOW_BAD_USAGE, "a spread is among the nets of an ensemble, but the model is one "
                                  "net; sweep --seeds 5 --top 5 saves an ensemble");
  return predict_exactly((Destination){.model = model, .exact = outputs, .spreads = spreads}, data,
                         first, rows);
}

minnow_element minnow_model_output_element(const minnow_model *model) {
  bool far = mn_has_far_targets(model);
  for (size_t i = 0; i < model->member_count; i++)
    far |= mn_has_far_targets(&model->members[i]);
  return far ? MINNOW_FLOAT64 : MINNOW_FLOAT32;
}

minnow_status minnow_predict_layer(const minnow_model *model, const minnow_data *data, size_t layer,
                                   size_t first, size_t rows, float *outputs) {
  NEED(model);
  NEED(data);
  NEED(outputs);
  if (model->members)
    return FAIL(MINNOW_BAD_USAGE, "each of an ensemble's nets has its own layers; ask one of them, "
                                  "from minnow_model_member");
  if (!mn_net_numbered(&model->net, layer))
    return FAIL(MINNOW_BAD_USAGE, "there is no layer %zu; those of \"%s\" count from 0 to %s",
                layer, model->net.text, model->net.layers[model->net.layer_count - 1].number);
  return predict((Destination){.model = model, .outputs = outputs}, &layer, data, first, rows);
}

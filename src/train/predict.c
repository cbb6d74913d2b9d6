/* Prediction for a set of rows on the model's device: the last outputs, or any layer's. */
#include "train/average.h"
#include "train/encode.h"
#include "train/engine.h"

#include <stdlib.h>

/* The device is chosen for all of the data, so that every part of it gets the same one. */
static size_t whole_rows(const minnow_data *data) {
  return data->expected_rows ? data->expected_rows : data->rows;
}

/* `exact` may be NULL, or takes the outputs in double precision too. */
static Status predict(Engine *engine, const minnow_data *data, size_t first, size_t rows,
                      float *outputs, double *exact) {
  minnow_data part; /* so that only these rows go to the device */
  engine->options = outer_options(engine->model);
  TRY(mn_data_part(data, first, rows, &part));
  TRY(mn_engine_add_set(engine, &part, SET_PREDICTED));
  if (!rows)
    return MINNOW_OK;
  TRY(mn_engine_start(engine, (Workload){.evaluated_rows = (double)whole_rows(data)}));
  size_t stride = mn_engine_stride(engine->choice.plan.row_seconds);
  for (size_t done = 0; done < rows; done += stride) {
    TRY(mn_emit(engine->options, &(minnow_event){.kind = MINNOW_EVENT_PROGRESS,
                                                 .fraction = (double)done / (double)rows}));
    TRY(backend_of(engine)->predict(engine->population, &engine->sets[0], done,
                                    min_size(stride, rows - done),
                                    outputs + done * engine->graph.outputs));
  }
  if (exact)
    mn_engine_finish_double(engine, outputs, rows, exact);
  else
    mn_engine_finish(engine, outputs, rows);
  return mn_check_outputs(outputs, rows, engine->graph.outputs, part.first_row);
}

typedef struct {
  const minnow_model *ensemble;
  float *outputs;
  double *exact;
} Answers;

static void keep_means(const double *means, size_t first, size_t rows, void *context) {
  const Answers *answers = context;
  const minnow_model *ensemble = answers->ensemble;
  size_t width = ensemble->net.outputs;
  bool far = answers->exact && minnow_model_output_element(ensemble) == MINNOW_FLOAT64;
  for (size_t row = 0; row < rows; row++, means += mean_width(ensemble)) {
    size_t at = (first + row) * width;
    round_means(ensemble, means, answers->outputs + at);
    for (size_t o = 0; answers->exact && o < width; o++)
      answers->exact[at + o] = far ? means[o] : answers->outputs[at + o];
  }
}

static Status predict_any(const minnow_model *model, const minnow_data *data, size_t first,
                          size_t rows, float *outputs, double *exact) {
  if (model->members) {
    minnow_data part;
    TRY(mn_data_part(data, first, rows, &part));
    TRY(mn_average(model, &part, whole_rows(data), keep_means,
                   &(Answers){.ensemble = model, .outputs = outputs, .exact = exact}));
    return mn_check_outputs(outputs, rows, model->net.outputs, part.first_row);
  }
  Engine engine = {0};
  Status status = mn_engine_open(&engine, model);
  if (!status)
    status = predict(&engine, data, first, rows, outputs, exact);
  mn_engine_close(&engine);
  return status;
}

minnow_status minnow_predict(const minnow_model *model, const minnow_data *data, size_t first,
                             size_t rows, float *outputs) {
  NEED(model);
  NEED(data);
  NEED(outputs);
  return predict_any(model, data, first, rows, outputs, NULL);
}

minnow_status minnow_predict_double(const minnow_model *model, const minnow_data *data,
                                    size_t first, size_t rows, double *outputs) {
  NEED(model);
  NEED(data);
  NEED(outputs);
  float *rounded;
  TRY(ALLOCATE(rounded, min_size(rows, data->rows) * model->net.outputs));
  Status status = predict_any(model, data, first, rows, rounded, outputs);
  free(rounded);
  return status;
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
  Engine engine = {0};
  Status status = mn_engine_open_layer(&engine, model, layer);
  if (!status)
    status = predict(&engine, data, first, rows, outputs, NULL);
  mn_engine_close(&engine);
  return status;
}

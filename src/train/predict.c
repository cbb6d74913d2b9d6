/* Prediction for a set of rows on the model's device: the last outputs, or any layer's. */
#include "train/average.h"
#include "train/encode.h"
#include "train/engine.h"

/* The device is chosen for all of the data, so that every part of it gets the same one. */
static size_t whole_rows(const minnow_data *data) {
  return data->expected_rows ? data->expected_rows : data->rows;
}

static Status predict(Engine *engine, const minnow_data *data, size_t first, size_t rows,
                      float *outputs) {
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
                                    outputs + done * engine->walk.outputs));
  }
  mn_engine_finish(engine, outputs, rows);
  return mn_check_outputs(outputs, rows, engine->walk.outputs, part.first_row);
}

typedef struct {
  const minnow_model *ensemble;
  float *outputs;
} Answers;

static void keep_means(const double *means, size_t first, size_t rows, void *context) {
  const Answers *answers = context;
  const minnow_model *ensemble = answers->ensemble;
  for (size_t row = 0; row < rows; row++)
    round_means(ensemble, means + row * mean_width(ensemble),
                answers->outputs + (first + row) * ensemble->net.outputs);
}

static Status predict_together(const minnow_model *ensemble, const minnow_data *data, size_t first,
                               size_t rows, float *outputs) {
  minnow_data part;
  TRY(mn_data_part(data, first, rows, &part));
  TRY(mn_average(ensemble, &part, whole_rows(data), keep_means, &(Answers){ensemble, outputs}));
  return mn_check_outputs(outputs, rows, ensemble->net.outputs, part.first_row);
}

minnow_status minnow_predict(const minnow_model *model, const minnow_data *data, size_t first,
                             size_t rows, float *outputs) {
  NEED(model);
  NEED(data);
  NEED(outputs);
  if (model->members)
    return predict_together(model, data, first, rows, outputs);
  Engine engine = {0};
  Status status = mn_engine_open(&engine, model);
  if (!status)
    status = predict(&engine, data, first, rows, outputs);
  mn_engine_close(&engine);
  return status;
}

minnow_status minnow_predict_layer(const minnow_model *model, const minnow_data *data, size_t layer,
                                   size_t first, size_t rows, float *outputs) {
  NEED(model);
  NEED(data);
  NEED(outputs);
  if (model->members)
    return FAIL(MINNOW_BAD_USAGE, "each of an ensemble's nets has its own layers; ask one of them, "
                                  "from minnow_model_member");
  if (layer >= model->net.layer_count)
    return FAIL(MINNOW_BAD_USAGE, "there is no layer %zu; those of \"%s\" count from 0 to %zu",
                layer, model->net.text, model->net.layer_count - 1);
  Engine engine = {0};
  Status status = mn_engine_open_layer(&engine, model, layer);
  if (!status)
    status = predict(&engine, data, first, rows, outputs);
  mn_engine_close(&engine);
  return status;
}

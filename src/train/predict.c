/* Prediction: of a set of rows on the model's device, and of a program's arrays by a predictor. */
#include "train/engine.h"

#include <stdlib.h>

static Status predict(Engine *engine, const minnow_data *data, size_t first, size_t rows,
                      float *outputs) {
  minnow_data part = *data; /* so that only these rows go to the device */
  part.inputs = (const char *)data->inputs + first * data->features * element_size(data->element);
  part.rows = rows;
  TRY(mn_engine_add_set(engine, &part, false));
  if (!rows)
    return MINNOW_OK;
  /* The estimate is for all of the data, so that every part of it gets the same device. */
  TRY(mn_engine_start(engine, (Workload){.evaluated_rows = (double)data->rows}));
  size_t stride = mn_engine_stride(engine->choice.plan.row_seconds);
  for (size_t done = 0; done < rows; done += stride) {
    TRY(mn_emit(&engine->model->options, &(minnow_event){.kind = MINNOW_EVENT_PROGRESS,
                                                         .fraction = (double)done / (double)rows}));
    TRY(engine->choice.device.backend->predict(engine->population, &engine->sets[0], done,
                                               min_size(stride, rows - done),
                                               outputs + done * engine->walk.outputs));
  }
  return MINNOW_OK;
}

/* Finite inputs and weights can still overflow, and such a row has no answer. */
static Status check_outputs(const float *outputs, size_t rows, size_t width, size_t first) {
  size_t bad = mn_first_not_finite(outputs, rows * width);
  if (bad == rows * width)
    return MINNOW_OK;
  return FAIL(MINNOW_BAD_DATA,
              "the outputs for row %zu are not finite: its inputs are not finite, or are far "
              "larger than any that the model was trained on",
              first + bad / width + 1);
}

minnow_status minnow_predict(const minnow_model *model, const minnow_data *data, size_t first,
                             size_t rows, float *outputs) {
  if (first > data->rows || rows > data->rows - first)
    return FAIL(MINNOW_BAD_USAGE, "%s has %zu rows, so not %zu from row %zu on", mn_data_name(data),
                data->rows, rows, first);
  Engine engine = {0};
  Status status = mn_engine_open(&engine, model);
  if (!status)
    status = predict(&engine, data, first, rows, outputs);
  mn_engine_close(&engine);
  return status ? status : check_outputs(outputs, rows, model->net.outputs, first);
}

struct minnow_predictor {
  Engine engine;
};

minnow_status minnow_predictor_create(const minnow_model *model, minnow_predictor **predictor) {
  TRY(ALLOCATE(*predictor, 1));
  Engine *engine = &(*predictor)->engine;
  Status status = mn_engine_open(engine, model);
  engine->job.pass_rows = MAX_ROWS;
  if (!status)
    status = mn_engine_start_quietly(engine);
  if (status) {
    minnow_predictor_free(*predictor);
    *predictor = NULL;
  }
  return status;
}

minnow_status minnow_predictor_run(minnow_predictor *predictor, const float *inputs, size_t rows,
                                   float *outputs) {
  Engine *engine = &predictor->engine;
  Dataset data = {rows, engine->walk.features, MINNOW_FLOAT32, inputs, NULL, NULL};
  TRY(engine->choice.device.backend->predict(engine->population, &data, 0, rows, outputs));
  return check_outputs(outputs, rows, engine->walk.outputs, 0);
}

void minnow_predictor_free(minnow_predictor *predictor) {
  if (predictor)
    mn_engine_close(&predictor->engine);
  free(predictor);
}

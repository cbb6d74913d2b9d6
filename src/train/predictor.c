/* Outputs and their derivatives for a program's own arrays, with no allocation after set-up. */
#include "train/engine.h"

#include "formulas/scalar.h"

#include <stdlib.h>
#include <string.h>

enum { SLOPE_FLOATS = 1 << 14 };

struct minnow_predictor {
  Engine engine;
  size_t slope_rows;
  float *slopes; /* [slope_rows][features]: one output's derivatives */
};

static Status set_up(minnow_predictor *predictor, const minnow_model *model) {
  Engine *engine = &predictor->engine;
  TRY(mn_engine_open(engine, model));
  engine->job.pass_rows = MAX_ROWS;
  engine->job.derives = true;
  predictor->slope_rows = divide_up(SLOPE_FLOATS, model->net.features);
  TRY(ALLOCATE(predictor->slopes, predictor->slope_rows * model->net.features));
  return mn_engine_start_quietly(engine);
}

minnow_status minnow_predictor_create(const minnow_model *model, minnow_predictor **predictor) {
  TRY(ALLOCATE(*predictor, 1));
  Status status = set_up(*predictor, model);
  if (status) {
    minnow_predictor_free(*predictor);
    *predictor = NULL;
  }
  return status;
}

static Dataset wrap(const Engine *engine, const float *inputs, size_t rows) {
  return (Dataset){rows, engine->walk.features, MINNOW_FLOAT32, .inputs = inputs};
}

minnow_status minnow_predictor_run(minnow_predictor *predictor, const float *inputs, size_t rows,
                                   float *outputs) {
  Engine *engine = &predictor->engine;
  Dataset data = wrap(engine, inputs, rows);
  TRY(backend_of(engine)->predict(engine->population, &data, 0, rows, outputs));
  mn_engine_finish(engine, outputs, rows);
  return mn_check_outputs(outputs, rows, engine->walk.outputs, 0);
}

/* Carries one row's derivatives[outputs][features] from the last value on to its `outputs`. */
static void chain(const Engine *engine, const float *outputs, float *derivatives) {
  const Walk *walk = &engine->walk;
  size_t features = walk->features;
  for (size_t i = 0; has_softmax(walk->loss) && i < features; i++) {
    float mean = 0;
    for (size_t o = 0; o < walk->outputs; o++)
      mean += outputs[o] * derivatives[o * features + i];
    for (size_t o = 0; o < walk->outputs; o++)
      derivatives[o * features + i] = softmax_back(outputs[o], derivatives[o * features + i], mean);
  }
  for (size_t o = 0; !has_softmax(walk->loss) && o < walk->outputs; o++) {
    float slope =
        walk->loss == LOSS_MSE ? 1 / engine->member.target_gains[o] : outputs[o] * (1 - outputs[o]);
    for (size_t i = 0; i < features; i++)
      derivatives[o * features + i] *= slope;
  }
}

minnow_status minnow_predictor_derive(minnow_predictor *predictor, const float *inputs, size_t rows,
                                      float *outputs, float *derivatives) {
  Engine *engine = &predictor->engine;
  Dataset data = wrap(engine, inputs, rows);
  size_t features = data.features, width = engine->walk.outputs;
  TRY(minnow_predictor_run(predictor, inputs, rows, outputs));
  for (size_t first = 0; first < rows; first += predictor->slope_rows) {
    size_t count = min_size(predictor->slope_rows, rows - first);
    for (size_t o = 0; o < width; o++) {
      TRY(backend_of(engine)->derive(engine->population, &data, first, count, o,
                                     predictor->slopes));
      for (size_t row = 0; row < count; row++)
        memcpy(derivatives + ((first + row) * width + o) * features,
               predictor->slopes + row * features, features * sizeof *derivatives);
    }
    for (size_t row = first; row < first + count; row++)
      chain(engine, outputs + row * width, derivatives + row * width * features);
  }
  return MINNOW_OK;
}

void minnow_predictor_free(minnow_predictor *predictor) {
  if (!predictor)
    return;
  mn_engine_close(&predictor->engine);
  free(predictor->slopes);
  free(predictor);
}

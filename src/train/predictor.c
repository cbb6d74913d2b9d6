/* Outputs and their derivatives for a program's own arrays, with no allocation after set-up. */
#include "train/engine.h"
#include "train/narrow.h"

#include <math.h>
#include <stdlib.h>

enum { SPAN_FLOATS = 1 << 14, MOST_SPAN = 64 };

/* The model's one net, or a member. */
typedef struct {
  Engine engine;
  Narrowing narrowing;
} Part;

struct minnow_predictor {
  const minnow_model *model;
  Part *parts;
  size_t part_count;
  size_t span; /* rows that it takes at a time, unless it only runs one net */
  /* Of the part in hand, [span][its features] each: */
  float *inputs, *slopes, *mean_slopes;
  float *outputs; /* [span][its outputs] */
  double *exact;  /* the same, in double precision */
  double *means;  /* [span][outputs], over the parts */
};

static Status set_up(minnow_predictor *predictor, const minnow_model *model) {
  const Net *net = &model->net;
  size_t span = min_size(divide_up(SPAN_FLOATS, max_size(net->features, net->outputs)), MOST_SPAN);
  predictor->model = model;
  predictor->span = span;
  TRY(ALLOCATE(predictor->inputs, span * net->features));
  TRY(ALLOCATE(predictor->slopes, span * net->features));
  TRY(ALLOCATE(predictor->mean_slopes, span * net->features));
  TRY(ALLOCATE(predictor->outputs, span * net->outputs));
  TRY(ALLOCATE(predictor->exact, span * net->outputs));
  TRY(ALLOCATE(predictor->means, span * net->outputs));
  TRY(ALLOCATE(predictor->parts, max_size(model->member_count, 1)));
  do {
    size_t index = predictor->part_count++;
    Part *part = &predictor->parts[index];
    const minnow_model *own = model->members ? &model->members[index] : model;
    TRY(mn_narrowing_open(&part->narrowing, model, own));
    TRY(mn_engine_open(&part->engine, own));
    part->engine.job.pass_rows = model->members ? span : MAX_ROWS;
    part->engine.job.derives = true;
    TRY(mn_engine_start_quietly(&part->engine));
  } while (predictor->part_count < model->member_count);
  return MINNOW_OK;
}

minnow_status minnow_predictor_create(const minnow_model *model, minnow_predictor **predictor) {
  NEED_OUT(predictor);
  NEED(model);
  TRY(ALLOCATE(*predictor, 1));
  Status status = set_up(*predictor, model);
  if (status) {
    minnow_predictor_free(*predictor);
    *predictor = NULL;
  }
  return status;
}

/* The rows as a part takes them. Those of an ensemble are at most a span. */
static Dataset rows_for(const minnow_predictor *predictor, const Part *part, const float *inputs,
                        size_t rows) {
  const Narrowing *narrowing = &part->narrowing;
  size_t count = rows * narrowing->wide;
  if (predictor->model->members &&
      (!narrowing->same || mn_first_not_finite(inputs, count) < count)) {
    mn_narrow(narrowing, inputs, MINNOW_FLOAT32, rows, predictor->inputs);
    inputs = predictor->inputs;
  }
  return (Dataset){rows, narrowing->narrow, MINNOW_FLOAT32, .inputs = inputs};
}

static Status run_part(const Part *part, const Dataset *data, float *outputs) {
  const Engine *engine = &part->engine;
  TRY(backend_of(engine)->predict(engine->population, data, 0, data->rows, outputs));
  mn_engine_finish(engine, outputs, data->rows);
  return MINNOW_OK;
}

/* Fills the predictor's means, and `outputs` with them rounded. A lone output among two stands for
 * the later, and the earlier gets the rest. */
static Status average_span(minnow_predictor *predictor, const float *inputs, size_t rows,
                           float *outputs) {
  size_t width = predictor->model->net.outputs;
  double *sums = memset(predictor->means, 0, rows * width * sizeof *sums);
  for (const Part *part = predictor->parts; part < predictor->parts + predictor->part_count;
       part++) {
    Dataset data = rows_for(predictor, part, inputs, rows);
    const Engine *engine = &part->engine;
    const double *own = predictor->exact;
    TRY(backend_of(engine)->predict(engine->population, &data, 0, rows, predictor->outputs));
    mn_engine_finish_double(engine, predictor->outputs, rows, predictor->exact);
    bool lone = engine->graph.outputs < width;
    for (size_t i = 0; i < rows * width; i++)
      sums[i] += !lone ? own[i] : i % 2 ? own[i / 2] : 1. - own[i / 2];
  }
  for (size_t i = 0; i < rows * width; i++) {
    sums[i] /= (double)predictor->part_count;
    outputs[i] = (float)sums[i];
  }
  return MINNOW_OK;
}

minnow_status minnow_predictor_run(minnow_predictor *predictor, const float *inputs, size_t rows,
                                   float *outputs) {
  NEED(predictor);
  NEED(inputs);
  NEED(outputs);
  const Net *net = &predictor->model->net;
  if (!predictor->model->members) {
    Dataset data = rows_for(predictor, predictor->parts, inputs, rows);
    TRY(run_part(predictor->parts, &data, outputs));
  }
  for (size_t first = 0; predictor->model->members && first < rows; first += predictor->span)
    TRY(average_span(predictor, inputs + first * net->features,
                     min_size(predictor->span, rows - first), outputs + first * net->outputs));
  return mn_check_outputs(outputs, rows, net->outputs, 0);
}

minnow_status minnow_predictor_run_double(minnow_predictor *predictor, const float *inputs,
                                          size_t rows, double *outputs) {
  NEED(predictor);
  NEED(inputs);
  NEED(outputs);
  const Net *net = &predictor->model->net;
  for (size_t first = 0; first < rows; first += predictor->span) {
    size_t count = min_size(predictor->span, rows - first);
    TRY(average_span(predictor, inputs + first * net->features, count, predictor->outputs));
    TRY(mn_check_outputs(predictor->outputs, count, net->outputs, first));
    memcpy(outputs + first * net->outputs, predictor->means,
           count * net->outputs * sizeof *outputs);
  }
  return MINNOW_OK;
}

/* Adds a multiple of one row's slopes by a part's inputs to its derivatives by the model's. */
static void add_slopes(const Narrowing *narrowing, const float *inputs, const float *slopes,
                       float factor, float *derivatives) {
  for (size_t i = 0; i < narrowing->wide; i++)
    if (narrowing->places[i] >= 0 && !isnan(inputs[i]))
      derivatives[i] += factor * slopes[narrowing->places[i]];
}

/* d output / d last value, but for what a softmax takes off all its outputs. */
static float last_slope(const Engine *engine, size_t o, float output) {
  if (has_softmax(engine->graph.loss))
    return output;
  return engine->graph.loss == LOSS_MSE ? 1 / engine->member.target_scales[o]
                                        : output * (1 - output);
}

/* Adds a part's share to derivatives[rows][outputs][features], for at most a span. */
static Status derive_part(minnow_predictor *predictor, const Part *part, const float *inputs,
                          size_t rows, float *derivatives) {
  const Engine *engine = &part->engine;
  const Narrowing *narrowing = &part->narrowing;
  size_t own = engine->graph.outputs, width = predictor->model->net.outputs;
  size_t wide = narrowing->wide, narrow = narrowing->narrow;
  float share = 1 / (float)predictor->part_count;
  bool softmax = has_softmax(engine->graph.loss);
  Dataset data = rows_for(predictor, part, inputs, rows);
  TRY(run_part(part, &data, predictor->outputs));
  float *means = memset(predictor->mean_slopes, 0, rows * narrow * sizeof *means);
  for (size_t o = 0; o < own; o++) {
    TRY(backend_of(engine)->derive(engine->population, &data, 0, rows, o, predictor->slopes));
    for (size_t row = 0; row < rows; row++) {
      const float *slopes = predictor->slopes + row * narrow;
      float slope = last_slope(engine, o, predictor->outputs[row * own + o]);
      float *sums = derivatives + (row * width + width - own + o) * wide;
      add_slopes(narrowing, inputs + row * wide, slopes, share * slope, sums);
      if (own < width)
        add_slopes(narrowing, inputs + row * wide, slopes, -share * slope, sums - wide);
      for (size_t i = 0; softmax && i < narrow; i++)
        means[row * narrow + i] += slope * slopes[i];
    }
  }
  for (size_t i = 0; softmax && i < rows * own; i++)
    add_slopes(narrowing, inputs + i / own * wide, means + i / own * narrow,
               -share * predictor->outputs[i], derivatives + i * wide);
  return MINNOW_OK;
}

minnow_status minnow_predictor_derive(minnow_predictor *predictor, const float *inputs, size_t rows,
                                      float *outputs, float *derivatives) {
  NEED(predictor);
  NEED(inputs);
  NEED(outputs);
  NEED(derivatives);
  const Net *net = &predictor->model->net;
  size_t size = net->outputs * net->features;
  TRY(minnow_predictor_run(predictor, inputs, rows, outputs));
  for (size_t first = 0; first < rows; first += predictor->span) {
    size_t count = min_size(predictor->span, rows - first);
    memset(derivatives + first * size, 0, count * size * sizeof *derivatives);
    for (size_t i = 0; i < predictor->part_count; i++)
      TRY(derive_part(predictor, &predictor->parts[i], inputs + first * net->features, count,
                      derivatives + first * size));
  }
  return MINNOW_OK;
}

void minnow_predictor_free(minnow_predictor *predictor) {
  if (!predictor)
    return;
  for (size_t i = 0; i < predictor->part_count; i++) {
    mn_engine_close(&predictor->parts[i].engine);
    mn_narrowing_close(&predictor->parts[i].narrowing);
  }
  free(predictor->parts);
  free(predictor->inputs);
  free(predictor->slopes);
  free(predictor->mean_slopes);
  free(predictor->outputs);
  free(predictor->exact);
  free(predictor->means);
  free(predictor);
}

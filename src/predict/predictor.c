/* Outputs and their derivatives for a program's own arrays, with no allocation after set-up. */
#include "predict/predict.h"

#include <math.h>
#include <stdlib.h>

enum { SPAN_FLOATS = 1 << 14, MOST_SPAN = 64 };

/* The model's one net, or a member. */
typedef struct {
  Problem problem;
  Runner runner;
  InputMap map;
} Part;

struct minnow_predictor {
  const minnow_model *model;
  Part *parts;
  size_t part_count;
  size_t span; /* rows that it takes at a time, unless it only runs one net */
  /* Of the current part, [span][its features] each: */
  float *inputs, *slopes, *mean_slopes;
  float *cells;          /* the same, if it has an encoding */
  float *encoded_slopes; /* [span][its gathered width] */
  float *outputs;        /* [span][its outputs] */
  float *raw;            /* the same, as the net gives them */
  double *exact;         /* the same, in double precision */
  double *means;         /* [span][outputs], over the parts */
};

/* Whether the rows are copied on their way to a net. */
static bool goes_by_spans(const minnow_model *model) {
  return model->members || model->encoding.count;
}

static Status set_up(minnow_predictor *predictor, const minnow_model *model,
                     const minnow_data *like) {
  const Net *net = &model->net;
  size_t span = min_size(divide_up(SPAN_FLOATS, max_size(net->features, net->outputs)), MOST_SPAN);
  predictor->model = model;
  predictor->span = span;
  TRY(ALLOCATE(predictor->inputs, span * net->features));
  TRY(ALLOCATE(predictor->cells, span * (net->features + model->schema.input_count)));
  TRY(ALLOCATE(predictor->slopes, span * net->features));
  TRY(ALLOCATE(predictor->mean_slopes, span * net->features));
  TRY(ALLOCATE(predictor->outputs, span * net->outputs));
  TRY(ALLOCATE(predictor->raw, span * net->outputs));
  TRY(ALLOCATE(predictor->exact, span * net->outputs));
  TRY(ALLOCATE(predictor->means, span * net->outputs));
  TRY(ALLOCATE(predictor->parts, max_size(model->member_count, 1)));
  size_t widest = 0;
  do {
    size_t index = predictor->part_count++;
    Part *part = &predictor->parts[index];
    const minnow_model *own = model->members ? &model->members[index] : model;
    TRY(mn_input_map_open(&part->map, model, own));
    TRY(mn_problem_open_folded(&part->problem, own));
    TRY(mn_problem_centre(&part->problem, like));
    widest = max_size(widest, own->encoding.count ? gathered_width(&own->net) : 0);
    Runner *runner = &part->runner;
    runner->job = part->problem.job;
    runner->job.pass_rows = goes_by_spans(model) ? span : MAX_ROWS;
    runner->job.derives = true;
    runner->job.threads = 1;
    TRY(mn_runner_start(runner, part->problem.member.parameters));
  } while (predictor->part_count < model->member_count);
  return ALLOCATE(predictor->encoded_slopes, span * widest);
}

Status mn_predictor_create(const minnow_model *model, const minnow_data *data,
                           minnow_predictor **predictor) {
  /* Rows with those digits, but spread out into features as a predictor takes them. */
  const minnow_data like = {
      .features = model->net.features, .cells = data->cells, .residuals = data->residuals};
  TRY(ALLOCATE(*predictor, 1));
  Status status = set_up(*predictor, model, &like);
  if (status) {
    minnow_predictor_free(*predictor);
    *predictor = NULL;
  }
  return status;
}

minnow_status minnow_predictor_create(const minnow_model *model, minnow_predictor **predictor) {
  NEED_OUT(predictor);
  NEED(model);
  return mn_predictor_create(model, &(minnow_data){0}, predictor);
}

/* The rows as a part takes them. Those that are copied are at most a span. `cells` is as in
 * mn_predictor_derive. */
static Dataset rows_for(const minnow_predictor *predictor, const Part *part, const float *inputs,
                        const float *cells, size_t rows) {
  const InputMap *map = &part->map;
  size_t count = rows * map->wide;
  if (predictor->model->members && (!map->same || mn_first_not_finite(inputs, count) < count)) {
    mn_map_inputs(map, inputs, MINNOW_FLOAT32, rows, predictor->inputs);
    inputs = predictor->inputs;
  }
  const minnow_model *own = part->problem.model;
  if (own->encoding.count && !cells)
    mn_cells_of_features(own, inputs, rows, predictor->cells);
  return (Dataset){.rows = rows,
                   .features = own->encoding.count ? own->encoding.count : map->narrow,
                   .element = MINNOW_FLOAT32,
                   .inputs = !own->encoding.count ? inputs
                             : cells              ? cells
                                                  : predictor->cells};
}

/* Averages the nets' predictions for at most a span into `means`, and rounds those into `outputs`.
 * A lone output among two classes is the later class's probability. */
static Status average_span(minnow_predictor *predictor, const float *inputs, size_t rows,
                           float *outputs) {
  size_t width = predictor->model->net.outputs;
  double *sums = memset(predictor->means, 0, rows * width * sizeof *sums);
  for (const Part *part = predictor->parts; part < predictor->parts + predictor->part_count;
       part++) {
    Dataset data = rows_for(predictor, part, inputs, NULL, rows);
    const Problem *problem = &part->problem;
    const double *own = predictor->exact;
    TRY(mn_runner_predict(&part->runner, &data, 0, rows, predictor->outputs));
    mn_outputs_to_exact(problem, predictor->outputs, rows, predictor->exact);
    bool lone = problem->graph.outputs < width;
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
  if (!goes_by_spans(predictor->model)) {
    Dataset data = rows_for(predictor, predictor->parts, inputs, NULL, rows);
    TRY(mn_runner_predict(&predictor->parts->runner, &data, 0, rows, outputs));
    mn_outputs_to_predictions(&predictor->parts->problem, outputs, rows);
  }
  for (size_t first = 0; goes_by_spans(predictor->model) && first < rows; first += predictor->span)
    TRY(average_span(predictor, inputs + first * net->features,
                     min_size(predictor->span, rows - first), outputs + first * net->outputs));
  return mn_check_predictions(outputs, rows, net->outputs, 0);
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
    TRY(mn_check_predictions(predictor->outputs, count, net->outputs, first));
    memcpy(outputs + first * net->outputs, predictor->means,
           count * net->outputs * sizeof *outputs);
  }
  return MINNOW_OK;
}

/* Adds a multiple of one row's slopes by a part's inputs to its derivatives by the model's. */
static void add_slopes(const InputMap *map, const float *inputs, const float *slopes, float factor,
                       float *derivatives) {
  for (size_t i = 0; i < map->wide; i++)
    if (map->places[i] >= 0 && !isnan(inputs[i]))
      derivatives[i] += factor * slopes[map->places[i]];
}

/* Fills `slopes` with those of one raw output by the part's features. */
static Status find_slopes(minnow_predictor *predictor, const Part *part, const Dataset *data,
                          size_t output) {
  const Problem *problem = &part->problem;
  const bool encoded = problem->member.rules;
  TRY(mn_runner_derive(&part->runner, data, data->rows, output,
                       encoded ? predictor->encoded_slopes : predictor->slopes));
  for (size_t row = 0; encoded && row < data->rows; row++)
    mn_rules_chain(&problem->rules, problem->model,
                   (const float *)data->inputs + row * data->features,
                   predictor->encoded_slopes + row * problem->rules.inputs,
                   predictor->slopes + row * part->map.narrow);
  return MINNOW_OK;
}

/* Adds one net's contribution to derivatives[rows][outputs][features], for at most a span. */
static Status derive_part(minnow_predictor *predictor, const Part *part, const float *inputs,
                          const float *cells, size_t rows, float *derivatives) {
  const Problem *problem = &part->problem;
  const InputMap *map = &part->map;
  size_t own = problem->graph.outputs, width = predictor->model->net.outputs;
  size_t wide = map->wide, narrow = map->narrow;
  float weight = 1 / (float)predictor->part_count;
  bool softmax = has_softmax(problem->graph.loss);
  Dataset data = rows_for(predictor, part, inputs, cells, rows);
  TRY(mn_runner_predict(&part->runner, &data, 0, rows, predictor->raw));
  memcpy(predictor->outputs, predictor->raw, rows * own * sizeof *predictor->raw);
  mn_outputs_to_predictions(problem, predictor->outputs, rows);
  float *means = memset(predictor->mean_slopes, 0, rows * narrow * sizeof *means);
  for (size_t o = 0; o < own; o++) {
    TRY(find_slopes(predictor, part, &data, o));
    for (size_t row = 0; row < rows; row++) {
      const float *slopes = predictor->slopes + row * narrow;
      size_t place = mn_sorted_place(problem, predictor->raw + row * own, o);
      float slope = mn_prediction_slope(problem, place, predictor->outputs[row * own + place]);
      float *sums = derivatives + (row * width + width - own + place) * wide;
      add_slopes(map, inputs + row * wide, slopes, weight * slope, sums);
      if (own < width)
        add_slopes(map, inputs + row * wide, slopes, -weight * slope, sums - wide);
      for (size_t i = 0; softmax && i < narrow; i++)
        means[row * narrow + i] += slope * slopes[i];
    }
  }
  for (size_t i = 0; softmax && i < rows * own; i++)
    add_slopes(map, inputs + i / own * wide, means + i / own * narrow,
               -weight * predictor->outputs[i], derivatives + i * wide);
  return MINNOW_OK;
}

Status mn_predictor_derive(minnow_predictor *predictor, const float *inputs, const float *cells,
                           size_t rows, float *derivatives) {
  const minnow_model *model = predictor->model;
  size_t size = model->net.outputs * model->net.features;
  for (size_t first = 0; first < rows; first += predictor->span) {
    size_t count = min_size(predictor->span, rows - first);
    memset(derivatives + first * size, 0, count * size * sizeof *derivatives);
    for (size_t i = 0; i < predictor->part_count; i++)
      TRY(derive_part(predictor, &predictor->parts[i], inputs + first * model->net.features,
                      cells ? cells + first * model->encoding.count : NULL, count,
                      derivatives + first * size));
  }
  return MINNOW_OK;
}

minnow_status minnow_predictor_derive(minnow_predictor *predictor, const float *inputs, size_t rows,
                                      float *outputs, float *derivatives) {
  NEED(predictor);
  NEED(inputs);
  NEED(outputs);
  NEED(derivatives);
  TRY(minnow_predictor_run(predictor, inputs, rows, outputs));
  return mn_predictor_derive(predictor, inputs, NULL, rows, derivatives);
}

void minnow_predictor_free(minnow_predictor *predictor) {
  if (!predictor)
    return;
  for (size_t i = 0; i < predictor->part_count; i++) {
    mn_runner_close(&predictor->parts[i].runner);
    mn_problem_close(&predictor->parts[i].problem);
    mn_input_map_close(&predictor->parts[i].map);
  }
  free(predictor->parts);
  free(predictor->inputs);
  free(predictor->cells);
  free(predictor->encoded_slopes);
  free(predictor->slopes);
  free(predictor->mean_slopes);
  free(predictor->outputs);
  free(predictor->raw);
  free(predictor->exact);
  free(predictor->means);
  free(predictor);
}

/* Makes up a job to time: a net from the options alone, and random rows that fit it. */
#include "bench/case.h"

#include "base/host.h"
#include "math/random.h"
#include "prepare/settings.h"

#include <stdlib.h>

#define USUAL_LAYERS "dense(400) relu dense(10)"
static const Shape usual_input = {.channels = 1, .height = 28, .width = 28};
enum { USUAL_OUTPUTS = 10 };
/* An epoch is long enough to hide what a call costs, and its rows do not stay in a cache. */
enum { EPOCH_FLOATS = 1 << 24, EPOCH_ROWS = 1 << 16 };
/* The learning rate is tiny, as there is nothing to learn and a net that diverged would not be the
 * same work. */
#define RATE 1e-7F

static Status parse_net(BenchCase *bench) {
  const minnow_options *options = bench->problem.options;
  const char *given = mn_option_text(options, OPTION_LAYERS),
             *layers = given ? given : USUAL_LAYERS;
  Shape asked = mn_option_shape(options, OPTION_SHAPE);
  int loss = mn_option_loss(options);
  if (loss != NO_LOSS)
    TRY(mn_loss_parse(mn_option_text(options, OPTION_LOSS), &bench->model.loss_arguments));
  NetSpec spec = {.input = asked.channels ? asked : usual_input,
                  .outputs = USUAL_OUTPUTS * outputs_per_target(&bench->model),
                  .loss = loss == NO_LOSS ? LOSS_MSE : loss,
                  .bias = !mn_option_flag(options, OPTION_NO_BIAS)};
  Net *net = &bench->model.net;
  TRY(mn_net_parse(net, layers, spec));
  TRY(mn_loss_check_outputs(&bench->model.loss_arguments, net));
  if (loss != NO_LOSS || !bench->trains || net->outputs == 1 ||
      (mn_net_last_activation(net) && !has_softmax(net->loss)))
    return MINNOW_OK;
  mn_net_release(net);
  spec.loss = LOSS_CROSS_ENTROPY;
  return mn_net_parse(net, layers, spec);
}

Status mn_case_describe(BenchCase *bench, const minnow_options *options) {
  Problem *problem = &bench->problem;
  const Net *net = &bench->model.net;
  size_t batch = mn_option_count(options, OPTION_BATCH);
  problem->options = options;
  bench->trains = mn_option_is(options, OPTION_MODE, "train");
  if (!batch)
    return FAIL(MINNOW_BAD_USAGE, "--batch all needs data; give the number of rows");
  TRY(parse_net(bench));
  TRY(mn_graph_build(&problem->graph, net));
  size_t most = min_size(EPOCH_FLOATS / (net->features + net->outputs), EPOCH_ROWS);
  size_t rows = bench->trains ? batch * max_size(most / batch, 1) : batch;
  *problem->sets = (Dataset){.rows = rows, .features = net->features, .element = MINNOW_FLOAT32};
  problem->member = (Member){.scale = 1, .training = rows};
  problem->job = (Job){.graph = &problem->graph,
                       .members = &problem->member,
                       .member_count = 1,
                       .pass_rows = batch,
                       .precision = mn_precision(options),
                       .threads = (int)mn_option_threads(options),
                       .plan = mn_environment("MINNOW_PLAN")};
  if (!bench->trains)
    return MINNOW_OK;
  problem->job.training = problem->sets;
  TRY(mn_read_settings(options, &problem->job, &problem->member));
  TRY(mn_check_smoothing(problem->member.label_smoothing > 0, net->loss));
  problem->member.hyperparameters.rate = RATE;
  return MINNOW_OK;
}

static Status make_numbers(const float **made, size_t count, float low, float high) {
  float *numbers;
  TRY(ALLOCATE(numbers, count));
  for (size_t i = 0; i < count; i++)
    numbers[i] = low + (high - low) * random_fraction(count, i);
  *made = numbers;
  return MINNOW_OK;
}

static Status make_targets(BenchCase *bench) {
  Dataset *data = bench->problem.sets;
  size_t outputs = bench->model.net.outputs;
  bench->model.target_scaling.divisor = 1;
  TRY(mn_member_scale_targets(&bench->problem.member, &bench->model,
                              &bench->problem.target_factors));
  if (!takes_labels(bench->model.net.loss))
    return make_numbers(&data->targets, data->rows * outputs, 0, 1);
  int32_t *labels;
  TRY(ALLOCATE(labels, data->rows));
  for (size_t row = 0; row < data->rows; row++)
    labels[row] = (int32_t)(random_bits(0, row) % outputs);
  data->labels = labels;
  return MINNOW_OK;
}

Status mn_case_fill(BenchCase *bench) {
  const Net *net = &bench->model.net;
  size_t rows = bench->problem.sets->rows, state = state_size(&bench->problem.job);
  double floats = (double)rows * (double)(net->features + net->outputs) + 2 * (double)state;
  TRY(mn_host_fits(floats * sizeof(float), "the net and its batch"));
  const float *inputs;
  TRY(make_numbers(&inputs, rows * net->features, -1, 1));
  bench->problem.sets->inputs = inputs;
  TRY(bench->trains ? make_targets(bench) : ALLOCATE(bench->outputs, rows * net->outputs));
  TRY(ALLOCATE(bench->weights, net->parameter_count));
  mn_net_randomize(net, 0, bench->weights);
  return MINNOW_OK;
}

void mn_case_release(BenchCase *bench) {
  Problem *problem = &bench->problem;
  free((void *)problem->sets->inputs);
  free((void *)problem->sets->labels);
  free((void *)problem->sets->targets);
  free(bench->weights);
  free(bench->outputs);
  mn_problem_close(problem);
  mn_net_release(&bench->model.net);
}

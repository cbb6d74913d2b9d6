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
  problem->member.hyperparameters.rate = problem->member.hyperparameters.muon_rate = RATE;
  return MINNOW_OK;
}

static Status make_numbers(float **numbers, size_t count, float low, float high) {
  TRY(ALLOCATE(*numbers, count));
  for (size_t i = 0; i < count; i++)
    (*numbers)[i] = low + (high - low) * random_fraction(count, i);
  return MINNOW_OK;
}

static Status make_targets(Problem *problem, minnow_model *model) {
  Targets *targets = problem->targets;
  Dataset *data = problem->sets;
  bool classes = takes_labels(model->net.loss);
  model->target_scaling.divisor = 1;
  TRY(mn_member_scale_targets(&problem->member, model, &problem->target_factors));
  TRY(classes ? ALLOCATE(targets->labels, data->rows)
              : make_numbers(&targets->owned_values, data->rows * model->net.outputs, 0, 1));
  for (size_t row = 0; classes && row < data->rows; row++)
    targets->labels[row] = (int32_t)(random_bits(0, row) % model->net.outputs);
  data->labels = targets->labels;
  data->targets = targets->owned_values;
  return MINNOW_OK;
}

Status mn_case_fill(BenchCase *bench) {
  const Net *net = &bench->model.net;
  Problem *problem = &bench->problem;
  size_t rows = problem->sets->rows, state = state_size(&problem->job);
  double floats = (double)rows * (double)(net->features + net->outputs) + 2 * (double)state;
  TRY(mn_host_fits(floats * sizeof(float), "the net and its batch"));
  problem->set_count = 1; /* so that closing the problem frees the rows */
  TRY(make_numbers(problem->encoded, rows * net->features, -1, 1));
  problem->sets->inputs = *problem->encoded;
  TRY(bench->trains ? make_targets(problem, &bench->model)
                    : ALLOCATE(bench->outputs, rows * net->outputs));
  TRY(ALLOCATE(bench->weights, net->parameter_count));
  mn_net_randomize(net, 0, bench->weights);
  return MINNOW_OK;
}

void mn_case_release(BenchCase *bench) {
  free(bench->weights);
  free(bench->outputs);
  mn_problem_close(&bench->problem);
  mn_net_release(&bench->model.net);
}

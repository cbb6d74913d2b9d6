/* Makes up a job to time: a net from the options alone, and random rows that fit it. */
#include "bench/course.h"

#include "base/host.h"
#include "math/random.h"
#include "model/model.h"
#include "train/settings.h"

#include <stdlib.h>

#define USUAL_LAYERS "dense(400) relu dense(10)"
static const Shape usual_input = {1, 28, 28};
enum { USUAL_OUTPUTS = 10 };
/* An epoch is long enough to hide what a call costs, and its rows do not stay in a cache. */
enum { EPOCH_FLOATS = 1 << 24, EPOCH_ROWS = 1 << 16 };
/* There is nothing to learn, and a net that diverged would not be the same work. */
#define RATE 1e-7F

static Status parse_net(Course *course) {
  const minnow_options *options = course->options;
  const char *given = mn_option_text(options, OPTION_LAYERS),
             *layers = given ? given : USUAL_LAYERS;
  Shape asked = mn_option_shape(options, OPTION_SHAPE);
  int loss = mn_option_loss(options);
  NetSpec spec = {asked.channels ? asked : usual_input, USUAL_OUTPUTS,
                  loss == NO_LOSS ? LOSS_MSE : loss, !mn_option_flag(options, OPTION_NO_BIAS)};
  Net *net = &course->net;
  TRY(mn_net_parse(net, layers, spec));
  if (loss != NO_LOSS || !course->trains || net->outputs == 1 ||
      (mn_net_last_activation(net) && net->loss != LOSS_MSE_OF_SOFTMAX))
    return MINNOW_OK;
  mn_net_release(net);
  *net = (Net){0};
  spec.loss = LOSS_CROSS_ENTROPY;
  return mn_net_parse(net, layers, spec);
}

Status mn_course_describe(Course *course, const minnow_options *options) {
  const Net *net = &course->net;
  size_t batch = mn_option_count(options, OPTION_BATCH);
  course->options = options;
  course->trains = mn_option_is(options, OPTION_MODE, "train");
  if (!batch)
    return FAIL(MINNOW_BAD_USAGE, "--batch all needs data; give the number of rows");
  TRY(parse_net(course));
  TRY(mn_graph_build(&course->graph, net));
  size_t most = min_size(EPOCH_FLOATS / (net->features + net->outputs), EPOCH_ROWS);
  size_t rows = course->trains ? batch * max_size(most / batch, 1) : batch;
  course->data = (Dataset){rows, net->features, .element = MINNOW_FLOAT32};
  course->member = (Member){.scale = 1, .training = rows};
  course->job = (Job){&course->graph,
                      &course->member,
                      1,
                      .pass_rows = batch,
                      .threads = (int)mn_option_threads(options),
                      .plan = mn_environment("MINNOW_PLAN")};
  if (!course->trains)
    return MINNOW_OK;
  course->job.training = &course->data;
  TRY(mn_read_settings(options, &course->job, &course->member));
  course->member.hyperparameters.rate = RATE;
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

static Status make_truth(Course *course) {
  Dataset *data = &course->data;
  size_t outputs = course->net.outputs;
  if (course->net.loss != LOSS_CROSS_ENTROPY) {
    TRY(make_numbers(&course->member.target_shifts, outputs, 0, 0));
    TRY(make_numbers(&course->member.target_scales, outputs, 1, 1));
    return make_numbers(&data->targets, data->rows * outputs, 0, 1);
  }
  int32_t *labels;
  TRY(ALLOCATE(labels, data->rows));
  for (size_t row = 0; row < data->rows; row++)
    labels[row] = (int32_t)(random_bits(0, row) % outputs);
  data->labels = labels;
  return MINNOW_OK;
}

Status mn_course_fill(Course *course) {
  const Net *net = &course->net;
  size_t rows = course->data.rows, state = state_size(&course->job);
  double floats = (double)rows * (double)(net->features + net->outputs) + 2 * (double)state;
  TRY(mn_host_fits(floats * sizeof(float), "the net and its batch"));
  const float *inputs;
  TRY(make_numbers(&inputs, rows * net->features, -1, 1));
  course->data.inputs = inputs;
  TRY(course->trains ? make_truth(course) : ALLOCATE(course->outputs, rows * net->outputs));
  TRY(ALLOCATE(course->state, state));
  mn_net_randomize(net, 0, course->state); /* whose order is of no matter */
  return MINNOW_OK;
}

void mn_course_release(Course *course) {
  free((void *)course->data.inputs);
  free((void *)course->data.labels);
  free((void *)course->data.targets);
  free((void *)course->member.target_shifts);
  free((void *)course->member.target_scales);
  free(course->state);
  free(course->outputs);
  mn_graph_release(&course->graph);
  mn_net_release(&course->net);
}

/* Checks the plain loops, in double precision, against finite differences of the loss and of the
 * outputs. The loss is worked out here, from the outputs, in its textbook form. */
#define REAL_IS_DOUBLE
#include "backend/plain/loops.h"

#include "support/trial.h"

#include <stdio.h>
#include <string.h>

enum { MOST_VALUES = 16, MOST_NUMBERS = 4096 };

static double values[MOST_VALUES][MOST_NUMBERS], deltas[MOST_VALUES][MOST_NUMBERS];
static double parameters[MOST_NUMBERS], outputs[MOST_NUMBERS];
static double gradients[MOST_NUMBERS];
static RowMetrics row_metrics[MOST_NUMBERS];

static double row_loss(const Graph *graph, const Batch *batch, size_t row) {
  const double *mine = outputs + row * graph->outputs;
  size_t source = batch_row(batch, row);
  if (graph->loss == LOSS_CROSS_ENTROPY)
    return -log(mine[batch->data->labels[source]]);
  double total = 0;
  for (size_t o = 0; o < graph->outputs; o++) {
    double raw = batch->data->targets[source * graph->outputs + o], p = 1 / (1 + exp(-mine[o]));
    double target = (raw - batch->member->target_shifts[o]) * batch->member->target_scales[o];
    double argument = argument_for(batch->member, o), under = target - mine[o],
           near = fmin(fabs(under), argument);
    const double terms[LOSS_COUNT] = {
        [LOSS_BINARY_CROSS_ENTROPY] = -target * log(p) - (1 - target) * log(1 - p),
        [LOSS_MSE] = under * under,
        [LOSS_MSE_OF_SOFTMAX] = under * under,
        [LOSS_MAE] = fabs(under),
        [LOSS_HUBER] = near * (fabs(under) - near / 2),
        [LOSS_POISSON] = exp(mine[o]) - target * mine[o],
        [LOSS_QUANTILE] = fmax(argument * under, (argument - 1) * under)};
    double term = terms[graph->loss];
    assert_true(fabs(term - pointwise_loss(graph->loss, mine[o], target, argument)) < 1e-9);
    total += term;
  }
  return total / (double)graph->outputs;
}

/* The batch's loss, with the step's own dropout. */
static double mean_loss(const Graph *graph, const Pass *pass) {
  run_ops(&(OpList){graph->step.ops, graph->values}, pass);
  run_ops(&(OpList){graph->predict.ops + graph->values, 1}, pass);
  const float *weights = pass->batch.data->weights;
  double total = 0, weight = 0;
  for (size_t row = 0; row < pass->batch.rows; row++) {
    double mine = weights ? weights[batch_row(&pass->batch, row)] : 1;
    total += mine * row_loss(graph, &pass->batch, row);
    weight += mine;
  }
  return total / weight;
}

static void check_gradients(const Trial *trial, const Pass *pass) {
  const Graph *graph = &trial->graph;
  const double nudge = 1e-6;
  double slopes[MOST_NUMBERS];
  size_t count = graph->parameter_count, moving = 0;
  for (size_t i = 0; i < count; i++) {
    parameters[i] = trial->start[i] + nudge;
    slopes[i] = mean_loss(graph, pass);
    parameters[i] = trial->start[i] - nudge;
    slopes[i] = (slopes[i] - mean_loss(graph, pass)) / (2 * nudge);
    parameters[i] = trial->start[i];
    moving += fabs(slopes[i]) > 1e-5;
  }
  assert_true(moving > count / 8);

  /* gelu's value comes from a series and its derivative from the exact curve, so they differ a
   * little. */
  const double tolerance = strstr(trial->net.text, "gelu") ? 1e-6 : 1e-8;
  run_ops(&graph->step, pass);
  for (const Tensor *tensor = trial->net.tensors;
       tensor < trial->net.tensors + trial->net.tensor_count; tensor++)
    for (size_t i = tensor->offset;
         is_running_statistic(tensor) && i < tensor->offset + tensor->shape.count; i++)
      parameters[i] = trial->start[i];
  for (size_t i = 0; i < count; i++) {
    double gradient = (trial->start[i] - parameters[i]) / trial->members->hyperparameters.rate;
    if (!(fabs(gradient - slopes[i]) < tolerance))
      fail_msg("\"%s\", parameter %zu: the gradient is %.12g, and the slope %.12g",
               trial->recipe.layers, i, gradient, slopes[i]);
  }
}

static void check_scores(const Graph *graph, const Pass *pass) {
  run_ops(&graph->score, pass);
  run_ops(&graph->predict, pass);
  for (size_t row = 0; row < pass->batch.rows; row++)
    assert_true(fabs(row_metrics[row].loss - row_loss(graph, &pass->batch, row)) < 1e-6);
}

/* The input gradient of the last value's first number, in the batch's first row. */
static void check_derivatives(const Graph *graph, const Pass *pass) {
  float *raw = (float *)pass->batch.data->inputs + batch_row(&pass->batch, 0) * graph->features;
  run_ops(&graph->derive, pass);
  for (size_t i = 0; i < graph->features; i++) {
    const float nudge = 1.0F / 1024, kept = raw[i], above = kept + nudge, below = kept - nudge;
    OpList forward = {graph->predict.ops, graph->values};
    raw[i] = above;
    run_ops(&forward, pass);
    double rise = values[graph->values - 1][0];
    raw[i] = below;
    run_ops(&forward, pass);
    rise -= values[graph->values - 1][0];
    raw[i] = kept;
    assert_true(fabs(outputs[i] - rise / ((double)above - below)) < 1e-8);
  }
}

static void check_net(const Trial *trial) {
  const Graph *graph = &trial->graph;
  double *value_rows[MOST_VALUES], *delta_rows[MOST_VALUES];
  for (size_t i = 0; i < MOST_VALUES; i++)
    value_rows[i] = values[i], delta_rows[i] = deltas[i];
  assert_true(graph->values <= MOST_VALUES && graph->parameter_count <= MOST_NUMBERS);
  for (size_t i = 0; i < graph->parameter_count; i++)
    parameters[i] = trial->start[i];
  /* The short last batch. */
  Batch batch = mn_batch_of_step(&trial->job, trial->members, FIRST_EPOCH, 1);
  Pass pass = pass_over(&trial->job, batch);
  pass.state = parameters;
  pass.values = value_rows;
  pass.deltas = delta_rows;
  pass.row_metrics = row_metrics;
  pass.outputs = outputs;
  pass.gradients = gradients;
  assert_int_equal(batch.rows, trial->recipe.rows - trial->recipe.batch);
  check_scores(graph, &pass);
  if (trial->recipe.floats && !trial->members->rules)
    check_derivatives(graph, &pass);
  check_gradients(trial, &pass);
}

static void gradients_are_the_slopes_of_the_loss(void **state) {
  (void)state;
  static const char *const nets[] = {
      "dense(3)",
      "dense(9) relu dense(4)",
      "dense(7) sigmoid dense(8) tanh dropout(0.3) dense(6) dense(3)",
      "relu flatten dense(8) silu leaky_relu(0.3) identity dense(5) gelu",
      "conv(3,2x3,pad=same) tanh maxpool(3,stride=2) conv(4,2,stride=2,pad=1) dropout(0.2)",
      "avgpool(2,stride=1) conv(3,2) silu avgpool(2) conv(2,1)",
      "dense(5) residual(layernorm dense(7) elu residual(mish) dense(5)) selu dense(3)",
      "conv(3,2) layernorm residual(conv(3,1) tanh) flatten layernorm dense(2)",
      "batchnorm conv(3,2) batchnorm tanh globalavgpool dense(4) batchnorm silu dense(2)",
  };
  for (size_t i = 0; i < 4 * COUNT(nets); i++) {
    Recipe recipe = {.image = {2, 6, 7}, .rows = 19, .batch = 10, .seed = i, .shuffle = true};
    recipe.loss = (int)((i + i / 4) % LOSS_COUNT);
    recipe.no_bias = i % 4 == 1;
    recipe.weighted = i % 3 == 1;
    recipe.floats = recipe.standardised = i % 4 >= 2;
    snprintf(recipe.layers, sizeof recipe.layers, "%s", nets[i / 4]);
    Trial trial;
    trial_make(&trial, recipe);
    check_net(&trial);
    trial_release(&trial);
  }
}

static void an_embedding_has_its_gradient(void **state) {
  (void)state;
  Trial trial;
  trial_make(&trial, (Recipe){"dropout(0.2) dense(5) tanh dense(3)", .features = 6, .rows = 19,
                              .batch = 10, .encoded = {7, 2, 12}, .weighted = true});
  check_net(&trial);
  trial_release(&trial);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(gradients_are_the_slopes_of_the_loss),
                                     cmocka_unit_test(an_embedding_has_its_gradient)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}

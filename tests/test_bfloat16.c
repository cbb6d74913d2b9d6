/* A backend's dense layers in bfloat16: against plain and against the rounding itself, at every
 * edge of a pair, a vector, a tile and a block; and when the cpu's planner picks them. It is
 * started as test_conformance is. */
#include "backend/cpu/isa.h"
#include "support/devices.h"
#include "support/variants.h"

#include <math.h>
#include <stdio.h>

#define ROUNDOFF 0x1p-8 /* bfloat16's: half a unit in the last of its 8 bits */

static const int team_sizes[] = {2, 3, 8};

/* Two layers under mse. In every third net the first ends in ReLU. */
static const struct {
  size_t inputs, hidden, outputs, rows;
} shapes[] = {{1, 1, 1, 1},      {2, 15, 3, 2},    {3, 16, 17, 5},    {15, 17, 16, 6},
              {16, 31, 33, 7},   {17, 32, 31, 8},  {31, 33, 32, 13},  {32, 47, 65, 16},
              {33, 63, 48, 17},  {63, 64, 49, 33}, {65, 65, 63, 64},  {49, 129, 81, 97},
              {200, 9, 210, 11}, {9, 20, 5, 801},  {97, 50, 7, 2051}, {1100, 70, 1101, 49}};

static double to_bfloat16(double number) {
  int exponent;
  double significand = frexp((float)number, &exponent);
  return ldexp(nearbyint(significand * 256), exponent - 8);
}

typedef struct {
  double *numbers;
  size_t rows, columns;
  bool transposed;
} Matrix;

static double *cell(Matrix matrix, size_t row, size_t column) {
  return matrix.numbers +
         (matrix.transposed ? column * matrix.rows + row : row * matrix.columns + column);
}

static Matrix transposed(Matrix matrix) {
  return (Matrix){.numbers = matrix.numbers,
                  .rows = matrix.columns,
                  .columns = matrix.rows,
                  .transposed = !matrix.transposed};
}

/* The reference either rounds each matmul's operands, or takes every number's magnitude. */
typedef struct {
  Trial *trial;
  bool magnitudes;
  bool rounds_biases; /* their gradients are a matmul with ones */
} Reference;

static Matrix matrix_of(Reference how, const float *numbers, size_t rows, size_t columns) {
  Matrix matrix = {.numbers = trial_allocate(how.trial, rows * columns, sizeof(double)),
                   .rows = rows,
                   .columns = columns};
  for (size_t i = 0; numbers && i < rows * columns; i++)
    matrix.numbers[i] = how.magnitudes ? fabsf(numbers[i]) : numbers[i];
  return matrix;
}

static Matrix operand(Reference how, Matrix matrix) {
  Matrix copy = matrix_of(how, NULL, matrix.rows, matrix.columns);
  for (size_t row = 0; row < matrix.rows; row++)
    for (size_t column = 0; column < matrix.columns; column++) {
      double number = *cell(matrix, row, column);
      *cell(copy, row, column) = how.magnitudes ? number : to_bfloat16(number);
    }
  return copy;
}

static Matrix matmul(Reference how, Matrix left, Matrix right) {
  Matrix out = matrix_of(how, NULL, left.rows, right.columns);
  left = operand(how, left);
  right = operand(how, right);
  for (size_t row = 0; row < out.rows; row++)
    for (size_t k = 0; k < left.columns; k++)
      for (size_t column = 0; column < out.columns; column++)
        *cell(out, row, column) += *cell(left, row, k) * *cell(right, k, column);
  return out;
}

static size_t output_count(const Trial *trial) {
  return trial->data.rows * trial->graph.outputs;
}

static bool has_relu(const Trial *trial) {
  return producer_of(&trial->graph, 1)->epilogue.activation == ACTIVATION_RELU;
}

/* Zeroes the hidden value, or its deltas, where ReLU is off. */
static Matrix masked(const Trial *trial, Matrix matrix, Matrix hidden) {
  for (size_t i = 0; has_relu(trial) && i < matrix.rows * matrix.columns; i++)
    matrix.numbers[i] *= hidden.numbers[i] > 0;
  return matrix;
}

/* The outputs, and then the gradients. */
static double *expected(Reference how) {
  Trial *trial = how.trial;
  const Member *member = trial->members;
  const size_t rows = trial->data.rows, width = trial->graph.outputs, count = output_count(trial);
  double *results = trial_allocate(trial, count + trial->graph.parameter_count, sizeof(double));
  Matrix values[3], weights[3];
  values[0] = matrix_of(how, trial->data.inputs, rows, trial->data.features);
  for (size_t i = 0; i < rows * trial->data.features; i++)
    values[0].numbers[i] *= member->scale;
  for (size_t layer = 1; layer <= 2; layer++) {
    const Op *op = producer_of(&trial->graph, layer);
    Matrix biases = matrix_of(how, trial->start + op->bias, 1, op->outputs);
    weights[layer] = matrix_of(how, trial->start + op->weights, op->outputs, op->inputs);
    values[layer] = matmul(how, values[layer - 1], transposed(weights[layer]));
    for (size_t i = 0; i < rows * op->outputs; i++)
      values[layer].numbers[i] += biases.numbers[i % op->outputs];
    masked(trial, values[1], values[1]);
  }
  Matrix deltas = values[2];
  for (size_t i = 0; i < count; i++) {
    double target = (trial->data.targets[i] - member->target_shifts[i % width]) *
                    member->target_scales[i % width];
    results[i] = deltas.numbers[i];
    deltas.numbers[i] =
        2 * (results[i] + (how.magnitudes ? fabs(target) : -target)) / (double)count;
  }
  for (size_t layer = 2; layer; layer--) {
    if (layer == 1)
      deltas = masked(trial, matmul(how, deltas, weights[2]), values[1]);
    Matrix terms = how.rounds_biases ? operand(how, deltas) : deltas;
    const Op *op = producer_of(&trial->graph, layer);
    memcpy(results + count + op->weights,
           matmul(how, transposed(deltas), values[layer - 1]).numbers,
           op->outputs * op->inputs * sizeof(double));
    for (size_t i = 0; i < rows * op->outputs; i++)
      results[count + op->bias + i % op->outputs] += terms.numbers[i];
  }
  return results;
}

static bool is_for_sweeps(const Target *target) {
  return target->plan && !strcmp(target->plan, "net-per-block");
}

/* Of the outputs, or if it `trains` of the gradients: as `expected`, or NULL if the plan does not
 * take the job. With no momentum, one step leaves its gradients as the moments. */
static float *found_by(const Target *target, Trial *trial, TestVariant variant, bool trains) {
  const Backend *backend = target->backend;
  const size_t parameters = trial->graph.parameter_count;
  float *results = trial_allocate(trial, output_count(trial) + 2 * parameters, sizeof(float));
  Dataset data = trial->data;
  Job job = job_for(target, trial, variant);
  job.training = trains ? &data : NULL;
  job.batch *= trains;
  job.optimizer = trains ? job.optimizer : OPTIMIZER_SGD;
  job.cohort_size = is_for_sweeps(target);
  Setup setup = {.backend = backend, .job = &job, .data = {&data}};
  if (set_up(&setup))
    return NULL;
  assert_int_equal(setup.plan.precision, target->plan ? PRECISION_BFLOAT16 : PRECISION_FLOAT32);
  assert_ok(backend->set_state(setup.population, 0, 1, trial->start));
  if (trains) {
    assert_ok(backend->run(setup.population, FIRST_EPOCH, 0, 1));
    assert_ok(backend->get_state(setup.population, 0, 1, results));
  } else {
    assert_ok(backend->predict(setup.population, &data, 0, data.rows, results));
  }
  take_down(&setup);
  return trains ? results + parameters : results;
}

/* A gradient passes through four matmuls, each of which rounds two operands. So its error is at
 * most (1 + u)^8 - 1 of the sum of its terms' magnitudes, and an output's (1 + u)^4 - 1. One u more
 * covers float32's own rounding. That bound could hide one lost term of a long sum, so the results
 * must also be ten times as near to the rounding reference as plain's are. They are not equal to
 * it, since a float32 sum may fall on the other side of a tie. The bound does not hold for the
 * gradients where rounding can switch a ReLU. */
static bool conforms(const Target *target, Trial *trial, bool trains) {
  const float *found = found_by(target, trial, (TestVariant){0}, trains);
  if (!found)
    return false;
  const float *plain =
      found_by(&(Target){.backend = &mn_plain_backend}, trial, (TestVariant){0}, trains);
  const size_t first = trains ? output_count(trial) : 0,
               count = trains ? trial->graph.parameter_count : output_count(trial);
  const bool rounds_biases = target->backend->upload && !is_for_sweeps(target);
  const double *rounded =
      expected((Reference){.trial = trial, .rounds_biases = rounds_biases}) + first;
  const double *magnitudes = expected((Reference){.trial = trial, .magnitudes = true}) + first;
  const double bound = pow(1 + ROUNDOFF, trains ? 9 : 5) - 1;
  double gap = 0, plain_gap = 0;
  for (size_t i = 0; i < count; i++) {
    assert_true((trains && has_relu(trial)) || fabsf(found[i] - plain[i]) <= bound * magnitudes[i]);
    gap += pow(found[i] - rounded[i], 2);
    plain_gap += pow(plain[i] - rounded[i], 2);
  }
  assert_true(sqrt(gap) <= sqrt(plain_gap) / 10);
  for (size_t team = 0; team < COUNT(team_sizes); team++) {
    TestVariant variant = {.threads = team_sizes[team], .alone = team == 1};
    assert_memory_equal(found_by(target, trial, variant, trains), found, count * sizeof(float));
  }
  return true;
}

static const Isa *best_isa(void) {
  const Isa *isa;
  assert_ok(mn_isa_choose(&isa));
  return isa;
}

static void matmuls_round_their_operands_and_nothing_else(void **state) {
  const Target *target = *state;
  const Sample sample = sample_asked();
  const bool predicts = !is_for_sweeps(target) && strcmp(target->plan, "streamed") != 0;
  size_t taken = 0;
  for (size_t i = sample.first % COUNT(shapes); i < COUNT(shapes); i += sample.every) {
    Recipe recipe = {.features = shapes[i].inputs,
                     .rows = shapes[i].rows,
                     .batch = shapes[i].rows,
                     .floats = true,
                     .loss = LOSS_MSE,
                     .optimizer = OPTIMIZER_MOMENTUM,
                     .seed = i};
    snprintf(recipe.layers, sizeof recipe.layers, "dense(%zu) %sdense(%zu)", shapes[i].hidden,
             i % 3 == 2 ? "relu " : "", shapes[i].outputs);
    print_message("%zu rows of %zu, %s\n", recipe.rows, recipe.features, recipe.layers);
    Trial trial;
    trial_make(&trial, recipe);
    trial.job.precision = PRECISION_BFLOAT16;
    trial.members->hyperparameters.momentum = 0;
    bool trained = conforms(target, &trial, true),
         predicted = predicts && conforms(target, &trial, false);
    assert_true(target->backend->upload || (trained && predicted));
    taken += trained && (predicted || !predicts);
    trial_release(&trial);
  }
  assert_true(taken > 0);
}

/* Whole runs, with short last batches, layers of other kinds, and several members. */
static void threads_and_calls_change_no_bit(void **state) {
  static const Recipe recipes[] = {
      {.layers = "dense(130) relu dropout(0.2) dense(70) gelu dense(5)",
       .features = 37,
       .rows = 151,
       .batch = 50,
       .members = 2,
       .together = true,
       .shuffle = true,
       .optimizer = OPTIMIZER_ADAM},
      {.layers = "dense(24) residual(layernorm dense(24) silu) dense(3)",
       .features = 9,
       .rows = 601,
       .batch = 600,
       .no_bias = true,
       .standardised = true},
      {.layers = "conv(5,3) relu maxpool(2) dense(40) tanh dense(4)",
       .image = {2, 10, 10},
       .rows = 40,
       .batch = 17}};
  const Target *target = *state;
  for (const Recipe *recipe = recipes; recipe < recipes + COUNT(recipes); recipe++) {
    Trial trial;
    trial_make(&trial, *recipe);
    trial.job.precision = PRECISION_BFLOAT16;
    Result one;
    if (!attempt(target, &trial, (TestVariant){0}, &one)) {
      assert_true(target->backend->upload && recipe > recipes);
      trial_release(&trial);
      continue;
    }
    for (size_t team = 0; team < COUNT(team_sizes); team++) {
      Result many =
          result_of(target, &trial, (TestVariant){.threads = team_sizes[team], .stride = team});
      assert_memory_equal(one.state, many.state,
                          trial.job.member_count * state_size(&trial.job) * sizeof(float));
      release(&many);
    }
    assert_true(isfinite(*one.state));
    release(&one);
    trial_release(&trial);
  }
}

static void the_planner_rounds_only_where_that_pays(void **state) {
  static const struct {
    Recipe recipe;
    bool pays;
  } cases[] = {
      {.recipe = {.layers = "dense(256) relu dense(256) relu dense(2)",
                  .features = 64,
                  .batch = 256},
       .pays = true},
      {.recipe = {.layers = "dense(64) relu dense(64) relu dense(4)",
                  .features = 32,
                  .batch = 4096},
       .pays = true},
      {.recipe = {.layers = "dense(256) relu dense(256) relu dense(2)",
                  .features = 64,
                  .batch = 4}},
      {.recipe = {.layers = "dense(16) relu dense(16) relu dense(2)", .features = 8, .batch = 256}},
      {.recipe = {.layers = "conv(64,3) relu conv(64,3) relu maxpool(8) dense(64) relu dense(2)",
                  .image = {3, 20, 20},
                  .batch = 64}}};
  (void)state;
  for (size_t i = 0; i < COUNT(cases); i++) {
    Recipe recipe = cases[i].recipe;
    recipe.rows = recipe.batch;
    Trial trial;
    trial_make(&trial, recipe);
    for (int allowed = 0; allowed <= 1; allowed++)
      for (trial.job.threads = 1; trial.job.threads <= 16; trial.job.threads *= 4) {
        trial.job.precision = allowed ? PRECISION_BFLOAT16 : PRECISION_FLOAT32;
        Setup setup = {.backend = &mn_cpu_backend, .job = &trial.job};
        assert_ok(choose_plan(&setup, &(Device){0}));
        assert_int_equal(setup.plan.precision == PRECISION_BFLOAT16,
                         allowed && cases[i].pays && mn_isa_gains_by_bfloat16(best_isa()));
      }
    trial_release(&trial);
  }
}

int main(int count, char **arguments) {
  (void)count;
  static Target targets[] = {{.backend = &mn_cpu_backend, .plan = "bfloat16"},
                             {.backend = &mn_cuda_backend, .plan = "fused"},
                             {.backend = &mn_cuda_backend, .plan = "streamed"},
                             {.backend = &mn_cuda_backend, .plan = "tiled"},
                             {.backend = &mn_cuda_backend, .plan = "net-per-block"}};
  const Backend *backend = backend_under_test(arguments);
  const bool on_cpu = backend == &mn_cpu_backend,
             rounds = !on_cpu || mn_isa_has_bfloat16(best_isa());
  struct CMUnitTest tests[2 * COUNT(targets)];
  size_t added = 0;
  for (size_t i = 0; rounds && i < COUNT(targets); i++) {
    if (targets[i].backend != backend)
      continue;
    tests[added++] = (struct CMUnitTest)cmocka_unit_test_prestate(
        matmuls_round_their_operands_and_nothing_else, &targets[i]);
    if (!is_for_sweeps(&targets[i]) && i % part_asked().every == part_asked().first)
      tests[added++] = (struct CMUnitTest)cmocka_unit_test_prestate(threads_and_calls_change_no_bit,
                                                                    &targets[i]);
  }
  if (on_cpu && !part_asked().first)
    tests[added++] = (struct CMUnitTest)cmocka_unit_test(the_planner_rounds_only_where_that_pays);
  int failed = _cmocka_run_group_tests("bfloat16", tests, added, NULL, NULL);
  return failed || rounds ? failed : SKIPPED;
}

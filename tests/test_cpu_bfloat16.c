/* The cpu backend's dense layers in bfloat16: against plain and against the rounding itself, at
 * every edge of a pair, a vector, a tile and a block; and when the planner picks them. */
#include "backend/cpu/isa.h"
#include "support/variants.h"

#include <math.h>
#include <stdio.h>

#define ROUNDOFF 0x1p-8 /* bfloat16's: half a unit in the last of its 8 bits */

static const Target rounding = {.backend = &mn_cpu_backend, .plan = "bfloat16"};
static const int team_sizes[] = {2, 3, 8};

/* Two linear layers under mse. */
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
  }
  Matrix deltas = values[2];
  for (size_t i = 0; i < count; i++) {
    double target = (trial->data.targets[i] - member->target_shifts[i % width]) *
                    member->target_scales[i % width];
    results[i] = deltas.numbers[i];
    deltas.numbers[i] =
        2 * (results[i] + (how.magnitudes ? fabs(target) : -target)) / (double)count;
  }
  for (size_t layer = 2; layer; deltas = matmul(how, deltas, weights[layer--])) {
    const Op *op = producer_of(&trial->graph, layer);
    memcpy(results + count + op->weights,
           matmul(how, transposed(deltas), values[layer - 1]).numbers,
           op->outputs * op->inputs * sizeof(double));
    for (size_t i = 0; i < rows * op->outputs; i++)
      results[count + op->bias + i % op->outputs] += deltas.numbers[i];
  }
  return results;
}

/* As `expected`. With no momentum, one step leaves its gradients as the moments. */
static float *found_by(const Target *target, Trial *trial, TestVariant variant) {
  const Backend *backend = target->backend;
  const size_t count = output_count(trial), parameters = trial->graph.parameter_count;
  float *results = trial_allocate(trial, count + parameters, sizeof(float));
  float *state = trial_allocate(trial, 2 * parameters, sizeof(float));
  Job jobs[] = {job_for(target, trial, variant), job_for(target, trial, variant)};
  jobs[1].training = NULL;
  jobs[1].batch = 0;
  jobs[1].optimizer = OPTIMIZER_SGD;
  for (const Job *job = jobs; job < jobs + COUNT(jobs); job++) {
    Setup setup = {.backend = backend, .job = job};
    assert_ok(set_up(&setup));
    assert_int_equal(setup.plan.precision, target->plan ? PRECISION_BFLOAT16 : PRECISION_FLOAT32);
    assert_ok(backend->set_state(setup.population, 0, 1, trial->start));
    if (job->training) {
      assert_ok(backend->run(setup.population, FIRST_EPOCH, 0, 1));
      assert_ok(backend->get_state(setup.population, 0, 1, state));
    } else {
      assert_ok(backend->predict(setup.population, &trial->data, 0, trial->data.rows, results));
    }
    take_down(&setup);
  }
  memcpy(results + count, state + parameters, parameters * sizeof(float));
  return results;
}

/* A gradient passes through four matmuls, each of which rounds two operands. So its error is at
 * most (1 + u)^8 - 1 of the sum of its terms' magnitudes, and an output's (1 + u)^4 - 1. One u more
 * covers float32's own rounding. That bound could hide one lost term of a long sum, so the results
 * must also be ten times as near to the rounding reference as plain's are. They are not equal to
 * it, since a float32 sum may fall on the other side of a tie. */
static void compare(Trial *trial, const float *found) {
  const float *plain = found_by(&(Target){.backend = &mn_plain_backend}, trial, (TestVariant){0});
  const double *rounded = expected((Reference){.trial = trial});
  const double *magnitudes = expected((Reference){.trial = trial, .magnitudes = true});
  const size_t ends[] = {0, output_count(trial),
                         output_count(trial) + trial->graph.parameter_count};
  for (size_t part = 1; part <= 2; part++) {
    const double bound = pow(1 + ROUNDOFF, 4 * (double)part + 1) - 1;
    double gap = 0, plain_gap = 0;
    for (size_t i = ends[part - 1]; i < ends[part]; i++) {
      assert_true(fabsf(found[i] - plain[i]) <= bound * magnitudes[i]);
      gap += pow(found[i] - rounded[i], 2);
      plain_gap += pow(plain[i] - rounded[i], 2);
    }
    assert_true(sqrt(gap) <= sqrt(plain_gap) / 10);
  }
}

static const Isa *best_isa(void) {
  const Isa *isa;
  assert_ok(mn_isa_choose(&isa));
  return isa;
}

static void matmuls_round_their_operands_and_nothing_else(void **state) {
  (void)state;
  if (!mn_isa_has_bfloat16(best_isa()))
    skip();
  for (size_t i = 0; i < COUNT(shapes); i++) {
    Recipe recipe = {.features = shapes[i].inputs,
                     .rows = shapes[i].rows,
                     .batch = shapes[i].rows,
                     .floats = true,
                     .loss = LOSS_MSE,
                     .optimizer = OPTIMIZER_MOMENTUM,
                     .seed = i};
    snprintf(recipe.layers, sizeof recipe.layers, "dense(%zu) dense(%zu)", shapes[i].hidden,
             shapes[i].outputs);
    print_message("%zu rows of %zu, %s\n", recipe.rows, recipe.features, recipe.layers);
    Trial trial;
    trial_make(&trial, recipe);
    trial.job.precision = PRECISION_BFLOAT16;
    trial.members->hyperparameters.momentum = 0;
    const float *found = found_by(&rounding, &trial, (TestVariant){0});
    compare(&trial, found);
    for (size_t team = 0; team < COUNT(team_sizes); team++) {
      TestVariant variant = {.threads = team_sizes[team], .alone = team == 1};
      assert_memory_equal(found_by(&rounding, &trial, variant), found,
                          (output_count(&trial) + trial.graph.parameter_count) * sizeof(float));
    }
    trial_release(&trial);
  }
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
  (void)state;
  if (!mn_isa_has_bfloat16(best_isa()))
    skip();
  for (const Recipe *recipe = recipes; recipe < recipes + COUNT(recipes); recipe++) {
    Trial trial;
    trial_make(&trial, *recipe);
    trial.job.precision = PRECISION_BFLOAT16;
    Result one = result_of(&rounding, &trial, (TestVariant){0});
    for (size_t team = 0; team < COUNT(team_sizes); team++) {
      Result many =
          result_of(&rounding, &trial, (TestVariant){.threads = team_sizes[team], .stride = team});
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

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(matmuls_round_their_operands_and_nothing_else),
      cmocka_unit_test(threads_and_calls_change_no_bit),
      cmocka_unit_test(the_planner_rounds_only_where_that_pays)};
  int failed = cmocka_run_group_tests(tests, NULL, NULL);
  return failed || mn_isa_has_bfloat16(best_isa()) ? failed : SKIPPED;
}

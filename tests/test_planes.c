/* The plan `planes` of cuda against `plain`: on the image nets that every backend is tried on, and
 * on every way in which it fuses a trunk's operations. It is started as test_conformance is. */
#include "support/comparing.h"
#include "support/devices.h"
#include "support/recipes.h"

static const Target planes = {&mn_cuda_backend, "planes", NULL, false, "planes"};

static const Recipe trunks[] = {
    {"conv(32,3,pad=1) batchnorm relu residual(conv(32,3,pad=1) batchnorm relu conv(32,3,pad=1) "
     "batchnorm) relu conv(64,3,stride=2,pad=1) batchnorm relu globalavgpool dense(4)",
     .image = {3, 8, 8}, .rows = 17, .batch = 10, .optimizer = OPTIMIZER_MOMENTUM},
    {"conv(24,2) gelu conv(64,3,pad=1) maxpool(2) batchnorm gelu conv(128,3,pad=1) maxpool(2) "
     "batchnorm gelu maxpool(2) dense(5)",
     .image = {3, 10, 10}, .rows = 13, .batch = 8, .augment = {.flip = 1, .shift = 2}},
    {"batchnorm residual(residual(relu conv(5,3,pad=1)) batchnorm) residual(conv(5,1) "
     "residual(tanh)) dropout(0.3) conv(3,2) batchnorm",
     .image = {5, 4, 7}, .rows = 9, .batch = 5, .members = 2, .own_dropouts = true,
     .loss = LOSS_MSE},
    {"conv(9,3) relu maxpool(2) residual(conv(9,1,pad=1) maxpool(2)) dropout(0.2) flatten "
     "residual(dense(36)) dense(2)",
     .image = {1, 6, 7}, .rows = 11, .batch = 4, .members = 3, .subsets = true},
    {"conv(12,3) batchnorm silu dense(3)", .image = {2, 3, 3}, .rows = 13, .batch = 12,
     .optimizer = OPTIMIZER_MUON, .no_bias = true},
    {"conv(20,3) tanh layernorm conv(7,3) relu maxpool(2) dense(3)", .image = {2, 9, 9}, .rows = 7,
     .batch = 4},
    {"conv(5,2) tanh residual(conv(5,3,pad=1)) conv(4,9) tanh dense(3)", .image = {1, 10, 11},
     .rows = 5, .batch = 3},
    {"conv(256,1) tanh conv(136,3,pad=1) tanh conv(16,3,stride=3) dense(3)", .image = {3, 7, 7},
     .rows = 22, .batch = 22},
    {"conv(8,3,pad=1) tanh conv(8,5,pad=2) sigmoid avgpool(2x50) dense(3)", .image = {1, 4, 150},
     .rows = 5, .batch = 3},
    {"conv1d(16,7,pad=same) batchnorm tanh conv1d(24,9,stride=4) tanh globalavgpool dense(3)",
     .image = {3, 1, 1500}, .rows = 3, .batch = 2},
};

/* Every other one is taken to have a few multiprocessors, and so gets large tiles. */
static Recipe trunk_of(size_t number) {
  Recipe recipe = trunks[number / 2];
  recipe.seed = number;
  return recipe;
}

static void conform(Trial *trial) {
  print_message("%s\n", trial->recipe.layers);
  Result found = result_of(&planes, trial, (TestVariant){0});
  Result wanted = result_of(&plain, trial, (TestVariant){0});
  compare_with_plain(trial, &found, &wanted);
  compare_variants(&planes, trial, &found);
  release(&found);
  release(&wanted);
}

static void trunks_conform(void **state) {
  (void)state;
  const Sample sample = sample_asked();
  for (size_t number = sample.first; number < 2 * COUNT(trunks); number += sample.every) {
    Trial trial;
    trial_make(&trial, trunk_of(number));
    conform(&trial);
    trial_release(&trial);
  }
}

static void image_nets_conform(void **state) {
  (void)state;
  const Sample sample = sample_asked();
  for (size_t number = sample.first; number < RECIPES; number += sample.every) {
    const Recipe recipe = recipe_of(number);
    if (!strstr(recipe.layers, "conv") || starts_with(recipe.layers, "layernorm"))
      continue;
    Trial trial;
    trial_make(&trial, recipe);
    conform(&trial);
    trial_release(&trial);
  }
}

/* With no momentum, one step leaves its gradients as the moments. */
static float *gradients_of(const Target *target, Trial *trial) {
  Job job = job_for(target, trial, (TestVariant){0});
  Setup setup = {target->backend, .job = &job, .data = {&trial->data},
                 .multiprocessors = multiprocessors_for(target, trial)};
  float *state = trial_allocate(trial, state_size(&job), sizeof *state);
  assert_ok(set_up(&setup));
  assert_int_equal(setup.plan.precision, target->plan ? job.precision : PRECISION_FLOAT32);
  assert_ok(target->backend->set_state(setup.population, 0, 1, trial->start));
  assert_ok(target->backend->run(setup.population, FIRST_EPOCH, 0, 1));
  assert_ok(target->backend->get_state(setup.population, 0, 1, state));
  take_down(&setup);
  return state + trial->graph.parameter_count;
}

/* The distance of two runs of gradients, as a share of the second's length. */
static double relative_error(const float *found, const float *wanted, size_t count) {
  double gap = 0, length = 0;
  for (size_t i = 0; i < count; i++) {
    gap += pow(found[i] - wanted[i], 2);
    length += pow(wanted[i], 2);
  }
  return sqrt(gap / length);
}

/* Rounding can switch a ReLU or an argmax, which moves a whole term. So the first convolution gets
 * operands that bfloat16 holds exactly, and what would switch after it and its pool is made smooth.
 */
static void keep_from_switching(Trial *trial) {
  trial->members->scale = 0x1p-8F;
  for (size_t i = 0; i < trial->graph.parameter_count; i++)
    trial->start[i] = rintf(trial->start[i] * 64) / 64;
  const OpList *step = &trial->graph.step;
  const Op *first = step->ops + 1 + (step->ops[1].kind == OP_TRANSPOSE);
  const size_t exact = first->kind == OP_CONV ? first->out + first->fused : 0;
  for (Op *op = step->ops; op < step->ops + step->count; op++)
    if (op->out > exact) {
      op->average = op->kind == OP_POOL || op->kind == OP_POOL_BACKWARD;
      if (op->epilogue.activation == ACTIVATION_RELU)
        op->epilogue.activation = ACTIVATION_SILU;
    }
}

/* Each rounding to bfloat16 errs by at most 2^-8 of a number. A gradient passes through three for
 * each value (the value, its derivative and its delta), whose errors add as a root sum of squares.
 */
static void bfloat16_is_near_float32(void **state) {
  (void)state;
  const Sample sample = sample_asked();
  for (size_t number = sample.first; number < 2 * COUNT(trunks); number += sample.every) {
    Recipe recipe = trunk_of(number);
    recipe.members = 1;
    recipe.optimizer = OPTIMIZER_MOMENTUM;
    Trial trial;
    trial_make(&trial, recipe);
    trial.members->hyperparameters.momentum = 0;
    trial.job.precision = PRECISION_BFLOAT16;
    keep_from_switching(&trial);
    const float *found = gradients_of(&planes, &trial), *wanted = gradients_of(&plain, &trial);
    const double bound = 0x1p-8 * sqrt(3.0 * (double)trial.graph.values);
    for (const Op *op = trial.graph.step.ops; op < trial.graph.step.ops + trial.graph.values;
         op++) {
      if (op->kind != OP_CONV)
        continue;
      const double error =
          relative_error(found + op->weights, wanted + op->weights, op->units * op->fan_in);
      print_message("%s, value %zu: %.4f\n", recipe.layers, op->out, error);
      expect(error <= bound, &trial, "the error of a gradient", error, bound);
    }
    trial_release(&trial);
  }
}

/* A member that overflows harms no other, and an image of NaN no other image's outputs. */
static void faults_stay_where_they_are(void **state) {
  (void)state;
  Trial trial;
  trial_make(&trial, (Recipe){"conv(9,3,pad=1) relu conv(9,3,pad=1) maxpool(2) dense(4)",
                              .image = {2, 4, 4}, .rows = 12, .batch = 8, .members = 2,
                              .floats = true, .subsets = true});
  const size_t count = trial.net.parameter_count, rows = trial.data.rows;
  Result wanted = result_of(&planes, &trial, (TestVariant){0});
  const size_t held_out = trial.members[1].rows[rows - 1];
  ((float *)trial.data.inputs)[held_out * trial.data.features] = NAN;
  trial.members[0].hyperparameters.rate = 1e30F;
  Result found = result_of(&planes, &trial, (TestVariant){0});
  assert_false(isfinite(found.metric_sums[ROWS_TRAINING][0].loss));
  expect_close(&trial, "a neighbour", found.state + count, wanted.state + count, count, 0);
  for (size_t row = 0, at = 4 * rows; row < rows; row++, at += 4)
    if (row == held_out)
      assert_true(isnan(found.outputs[at]));
    else
      expect_close(&trial, "another row", found.outputs + at, wanted.outputs + at, 4, 0);
  release(&wanted);
  release(&found);
  trial_release(&trial);
}

int main(int count, char **arguments) {
  if (backend_under_test(arguments) != &mn_cuda_backend)
    return SKIPPED;
  cmocka_set_test_filter(count > 2 ? arguments[2] : NULL);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(trunks_conform), cmocka_unit_test(image_nets_conform),
      cmocka_unit_test(bfloat16_is_near_float32), cmocka_unit_test(faults_stay_where_they_are)};
  return _cmocka_run_group_tests("planes", tests, COUNT(tests) - !!part_asked().first, NULL, NULL);
}

/* The cpu backend's Winograd convolutions and its chains of operations on images, on each
 * instruction set: their error against the plain loops in double precision, and their bits. */
#include "support/exact.h"

#include "backend/cpu/winograd/shape.h"
#include "support/variants.h"

/* Nets with no kink, whose errors can be compared, with the points of the last convolution's tile
 * in each pass. Most have about the fewest channels or places that may take those. */
static const struct {
  Recipe recipe;
  size_t points[CONV_PASSES];
} smooth[] = {
    {{"conv(32,3,pad=1)", .image = {10, 8, 8}, .batch = 16}, {16, 24, 16}},
    {{"conv(32,3,pad=1)", .image = {30, 8, 8}, .batch = 104}, {24, 24, 24}},
    {{"conv(32,3,pad=1)", .image = {36, 4, 4}, .batch = 57}, {24, 16, 16}},
    {{"conv(26,3)", .image = {25, 22, 18}, .batch = 8}, {24, 24, 36}},
    {{"conv(20,3,pad=1)", .image = {127, 8, 8}, .batch = 9}, {36, 16, 16}},
    {{"conv(20,3,pad=1)", .image = {212, 4, 4}, .batch = 5}, {36, 16, 0}},
    {{"conv(33,1) conv(51,3,pad=1) batchnorm", .image = {2, 7, 11}, .batch = 7}, {24, 36, 16}},
    {{"conv(32,1) tanh conv(32,3,pad=3x0)", .image = {3, 3, 37}, .batch = 3}, {16, 16, 24}},
    {{"conv(31,1) conv(17,3,pad=2) tanh avgpool(3x2)", .image = {5, 10, 6}, .batch = 9},
     {16, 16, 16}},
    {{"conv(40,1) conv(70,3,pad=1)", .image = {2, 2, 2}, .batch = 135}, {16, 16, 0}},
    {{"conv(32,3,pad=1) batchnorm tanh residual(conv(32,3,pad=1) batchnorm) globalavgpool dense(9)",
      .image = {3, 8, 8}, .batch = 12},
     {24, 24, 16}},
};

/* Nets for the paths round the convolutions. Each ends its epochs on a short batch. */
static const Recipe nets[] = {
    {"conv(32,3,pad=1) batchnorm relu residual(conv(32,3,pad=1) batchnorm relu conv(32,3,pad=1) "
     "batchnorm) relu conv(17,3,stride=2) batchnorm relu globalavgpool dense(3)",
     .image = {2, 7, 8}, .rows = 5, .batch = 4},
    {"conv(18,1) relu conv(35,3,pad=1) maxpool(2) batchnorm relu conv(33,3,pad=1) gelu "
     "maxpool(2x1) "
     "dense(3)",
     .image = {1, 9, 8}, .rows = 7, .batch = 5, .members = 2},
    {"conv(17,1) residual(residual(conv(17,3,pad=1) relu batchnorm) batchnorm) residual(relu "
     "conv(17,3,pad=1)) tanh residual(identity) batchnorm dropout(0.2) conv(2,1) dense(2)",
     .image = {2, 4, 7}, .rows = 7, .batch = 6},
    {"conv(16,1) conv(16,3) relu maxpool(2) residual(batchnorm) maxpool(3,stride=2) batchnorm "
     "globalavgpool dense(2)",
     .image = {1, 26, 30}, .rows = 4, .batch = 3},
    {"conv(32,1) conv(64,3,pad=1) relu maxpool(4) conv(3,1) dense(2)", .image = {1, 8, 8},
     .rows = 3, .batch = 2},
};

/* The next instruction set that this processor has, or NULL. */
static const char *const *next_isa(const char *const *isa) {
  static const char *const isas[] = {"avx512", "avx2", "baseline", "neon"};
  Device device;
  for (isa = isa ? isa + 1 : isas; isa < isas + COUNT(isas); isa++) {
    setenv("MINNOW_ISA", *isa, 1);
    if (mn_cpu_backend.probe(0, &device) == MINNOW_OK)
      return isa;
  }
  unsetenv("MINNOW_ISA");
  return NULL;
}

typedef struct {
  double outputs, gradients;
} Errors;

static Errors errors_of(const Backend *backend, const char *isa, Trial *trial,
                        const double *exact) {
  const size_t count = trial->graph.parameter_count, all = trial->data.rows * trial->graph.outputs;
  float *outputs = trial_allocate(trial, all, sizeof(float));
  float *state = trial_allocate(trial, 2 * count, sizeof(float));
  Setup setup = {.backend = backend, .isa = isa, .job = &trial->job, .data = {&trial->data}};
  assert_ok(set_up(&setup));
  assert_ok(backend->set_state(setup.population, 0, 1, trial->start));
  assert_ok(backend->predict(setup.population, &trial->data, 0, trial->data.rows, outputs));
  assert_ok(backend->run(setup.population, FIRST_EPOCH, 0, 1));
  assert_ok(backend->get_state(setup.population, 0, 1, state));
  take_down(&setup);
  return (Errors){distance(outputs, exact, all), distance(state + count, exact + all, count)};
}

static size_t last_points(const Trial *trial, ConvPass pass) {
  const Op *op = producer_of(&trial->graph, trial->graph.values - 1);
  while (op->kind != OP_CONV)
    op--;
  return mn_winograd_shape(op, pass, trial->job.batch, 4).points;
}

/* The inputs are white noise, which is the worst case for the transforms. */
static void errors_are_at_most_twice_plain(void **state) {
  (void)state;
  const Sample sample = sample_asked();
  size_t failed = 0;
  for (size_t number = sample.first; number < COUNT(smooth); number += sample.every) {
    Recipe recipe = smooth[number].recipe;
    recipe.rows = recipe.batch;
    recipe.floats = true;
    recipe.no_bias = number % 4 != 0; /* the biases' large gradients would hide the weights' */
    recipe.loss = LOSS_MSE;
    recipe.optimizer = OPTIMIZER_MOMENTUM;
    recipe.seed = number;
    Trial trial;
    trial_make(&trial, recipe);
    trial.members->hyperparameters.momentum = 0;
    const double *exact = exact_results(&trial);
    const Errors plain = errors_of(&mn_plain_backend, NULL, &trial, exact);
    for (const char *const *isa = next_isa(NULL); isa; isa = next_isa(isa)) {
      const Errors found = errors_of(&mn_cpu_backend, *isa, &trial, exact);
      print_message("%s, %s: outputs %.2f and gradients %.2f times plain's error\n", recipe.layers,
                    *isa, found.outputs / plain.outputs, found.gradients / plain.gradients);
      failed += !(found.outputs <= 2 * plain.outputs && found.gradients <= 2 * plain.gradients);
    }
    for (ConvPass pass = 0; pass < CONV_PASSES; pass++)
      assert_int_equal(last_points(&trial, pass), smooth[number].points[pass]);
    trial_release(&trial);
  }
  assert_int_equal(failed, 0);
}

static void expect_close(const Trial *trial, const float *found, const float *wanted, size_t count,
                         float tolerance) {
  for (size_t i = 0; i < count; i++)
    if (!(fabsf(found[i] - wanted[i]) <= tolerance))
      fail_msg("%s: number %zu of %zu is %.9g, not %.9g", trial->recipe.layers, i, count, found[i],
               wanted[i]);
}

/* Compares the last member's results, which `found` may have alone. */
static void compare(const Trial *trial, const Result *found, bool alone, const Result *wanted,
                    float tolerance) {
  const size_t last = trial->job.member_count - 1, mine = alone ? 0 : last;
  const size_t count = state_size(&trial->job), outputs = trial->data.rows * trial->graph.outputs;
  const size_t inputs = trial->data.rows * trial->graph.features;
  expect_close(trial, found->state + mine * count, wanted->state + last * count, count, tolerance);
  expect_close(trial, found->outputs + mine * outputs, wanted->outputs + last * outputs, outputs,
               tolerance);
  expect_close(trial, found->derivatives + mine * inputs, wanted->derivatives + last * inputs,
               inputs, tolerance / 100); /* a raw input is about 100 */
}

static void nets_match_plain_at_any_thread_count(void **state) {
  (void)state;
  static const Target plain = {.backend = &mn_plain_backend, .derives = true};
  static const TestVariant variants[] = {{.threads = 2, .stride = 1},
                                         {.threads = 5, .alone = true}};
  const Sample sample = sample_asked();
  for (size_t number = sample.first; number < COUNT(nets); number += sample.every) {
    Trial trial;
    trial_make(&trial, nets[number]);
    Result wanted = result_of(&plain, &trial, (TestVariant){0});
    for (const char *const *isa = next_isa(NULL); isa; isa = next_isa(isa)) {
      const Target target = {
          .backend = &mn_cpu_backend, .plan = "dense", .isa = *isa, .derives = true};
      Result usual = result_of(&target, &trial, (TestVariant){0});
      compare(&trial, &usual, false, &wanted, 2e-5F);
      for (size_t i = 0; i < COUNT(variants); i++) {
        Result other = result_of(&target, &trial, variants[i]);
        compare(&trial, &other, variants[i].alone, &usual, 0);
        release(&other);
      }
      release(&usual);
    }
    release(&wanted);
    trial_release(&trial);
  }
}

static float *predictions(Trial *trial, const Setup *setup) {
  float *outputs = trial_allocate(trial, trial->data.rows * trial->graph.outputs, sizeof(float));
  assert_ok(mn_cpu_backend.predict(setup->population, &trial->data, 0, trial->data.rows, outputs));
  return outputs;
}

/* Several images share a block of tiles, and 33 channels leave lanes idle. */
static void an_image_reaches_no_other(void **state) {
  (void)state;
  for (const char *const *isa = next_isa(NULL); isa; isa = next_isa(isa)) {
    Trial trial;
    trial_make(&trial, (Recipe){"conv(33,3,pad=1) batchnorm conv(35,3,pad=1) maxpool(2) dense(2)",
                                .image = {33, 4, 7}, .rows = 21, .batch = 4, .floats = true});
    Setup setup = {.backend = &mn_cpu_backend, .isa = *isa, .job = &trial.job};
    assert_ok(set_up(&setup));
    assert_ok(mn_cpu_backend.set_state(setup.population, 0, 1, trial.start));
    const float *before = predictions(&trial, &setup);
    for (size_t at = 0; at < trial.data.rows * trial.data.features; at++)
      if (at / trial.data.features % 2)
        ((float *)trial.data.inputs)[at] = at / trial.data.features % 4 == 1 ? NAN : 3e38F;
    const float *after = predictions(&trial, &setup);
    for (size_t row = 0; row < trial.data.rows; row += 2)
      expect_close(&trial, after + 2 * row, before + 2 * row, 2, 0);
    assert_true(isnan(after[2]));
    take_down(&setup);
    trial_release(&trial);
  }
}

/* The transformed weights are kept from one prediction to the next. */
static void predictions_follow_the_weights(void **state) {
  (void)state;
  const Backend *cpu = &mn_cpu_backend;
  const bool all[] = {true};
  Trial trial;
  trial_make(&trial, (Recipe){"conv(32,3,pad=1)", .image = {32, 4, 4}, .rows = 2, .batch = 2,
                              .loss = LOSS_MSE});
  trial.job.keeps = trial.job.averages = true;
  const size_t size = trial.data.rows * trial.graph.outputs * sizeof(float);
  Setup setup = {.backend = cpu, .job = &trial.job};
  assert_ok(set_up(&setup));
  predictions(&trial, &setup);
  assert_ok(cpu->set_state(setup.population, 0, 1, trial.start));
  const float *first = predictions(&trial, &setup);
  assert_true(first[0] != 0);
  assert_ok(cpu->keep(setup.population, all, false));
  assert_ok(cpu->run(setup.population, FIRST_EPOCH, 0, 1));
  assert_memory_not_equal(predictions(&trial, &setup), first, size);
  assert_ok(cpu->keep(setup.population, all, true));
  assert_memory_equal(predictions(&trial, &setup), first, size);
  assert_ok(cpu->average(setup.population, &(AveragingStep){.rate = 1, .shrinkage = 0.01F}));
  assert_memory_not_equal(predictions(&trial, &setup), first, size);
  take_down(&setup);
  trial_release(&trial);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(errors_are_at_most_twice_plain),
                                     cmocka_unit_test(nets_match_plain_at_any_thread_count),
                                     cmocka_unit_test(an_image_reaches_no_other),
                                     cmocka_unit_test(predictions_follow_the_weights)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}

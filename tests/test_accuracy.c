/* Holds each fast plan's rounding error, against the plain loops in double precision, to twice that
 * of the same loops in float32. It is started as test_conformance is. */
#include "support/exact.h"

#include "support/devices.h"
#include "support/setup.h"

enum { PIXELS, BITS, VAST, TINY, UNEVEN, SENTINEL }; /* what the inputs are */

static const struct {
  Recipe recipe;
  int inputs;
} cases[] = {
    {{"dense(40) tanh dense(10)", .features = 784, .batch = 100}, PIXELS},
    {{"dense(40) tanh dense(10)", .features = 200, .batch = 50}, BITS},
    {{"dense(64) sigmoid dense(30) silu dense(4)", .features = 32, .batch = 64, .floats = true,
      .loss = LOSS_MSE},
     PIXELS},
    {{"dense(330) tanh dense(340) gelu dense(20)", .features = 90, .batch = 300, .floats = true},
     PIXELS},
    {{"dense(150) tanh dense(200) tanh dense(8)", .features = 40, .batch = 4, .floats = true},
     PIXELS},
    {{"conv(16,3) tanh avgpool(2) conv(24,3) tanh avgpool(2) dense(10)", .image = {1, 20, 20},
      .batch = 16},
     PIXELS},
    {{"conv(40,3) batchnorm silu residual(conv(40,3,pad=1) batchnorm) conv(70,3,stride=2) tanh "
      "globalavgpool dense(10)",
      .image = {3, 11, 11}, .batch = 12},
     PIXELS},
    {{"dense(64) dense(64) dense(64) dense(64) dense(64) dense(64) dense(64) dense(64) dense(4)",
      .features = 64, .batch = 200, .floats = true, .loss = LOSS_MSE},
     PIXELS},
    {{"dense(50) dense(70) dense(4)", .features = 30, .batch = 130, .floats = true, .no_bias = true,
      .loss = LOSS_MSE},
     VAST},
    {{"dense(50) dense(70) dense(4)", .features = 30, .batch = 130, .floats = true, .no_bias = true,
      .loss = LOSS_MSE},
     TINY},
    {{"dense(50) tanh dense(4)", .features = 30, .batch = 130, .floats = true, .loss = LOSS_MSE},
     UNEVEN},
    {{"dense(50) tanh dense(4)", .features = 30, .batch = 130, .floats = true, .loss = LOSS_MSE},
     SENTINEL},
};

/* The outputs before a step, and then its gradients. */
static size_t count_of(const Trial *trial) {
  return trial->data.rows * trial->graph.outputs + trial->graph.parameter_count;
}

/* With no momentum, one step leaves its gradients as the moments. */
static void make(Trial *trial, size_t number) {
  Recipe recipe = cases[number].recipe;
  recipe.rows = recipe.batch;
  recipe.optimizer = OPTIMIZER_MOMENTUM;
  recipe.seed = number;
  trial_make(trial, recipe);
  trial->members->hyperparameters.momentum = 0;
  float *inputs = (float *)trial->data.inputs;
  if (cases[number].inputs == SENTINEL) /* which saturates its row's units */
    inputs[0] = 1e20F;
  for (size_t row = 0; cases[number].inputs == UNEVEN && row < recipe.rows; row++)
    inputs[row * recipe.features] *= 1e12F;
  for (size_t unit = 0; cases[number].inputs == UNEVEN && unit < 50; unit++)
    trial->start[unit * recipe.features] /= 1e12F;
  trial->members->parameters = trial->start;
  if (cases[number].inputs == VAST ||
      cases[number].inputs == TINY) /* far outside the range of float16 */
    trial->members->scale = cases[number].inputs == VAST ? 1e7F : 1e-17F;
  if (cases[number].inputs == BITS) {
    trial->members->scale = 1;
    for (size_t i = 0; i < trial->data.rows * trial->data.features; i++)
      ((uint8_t *)trial->data.inputs)[i] %= 2;
  }
}

static bool is_for_sweeps(const char *plan) {
  return plan && (!strcmp(plan, "lanes") || !strcmp(plan, "net-per-block"));
}

/* NULL if the plan does not take the job. */
static float *results_of(const Backend *backend, const char *name, Trial *trial) {
  Dataset data = trial->data;
  Job job = trial->job;
  bool sweep = is_for_sweeps(name);
  job.training = &data;
  job.plan = name;
  job.cohort_size = sweep;
  Setup setup = {backend, .job = &job, .data = {&data}};
  if (set_up(&setup))
    return NULL;
  size_t count = trial->graph.parameter_count;
  float *results = trial_allocate(trial, count_of(trial), sizeof(float));
  float *state = trial_allocate(trial, 2 * count, sizeof(float));
  Population *population = setup.population;
  assert_ok(backend->set_state(population, 0, 1, trial->start));
  results[0] = NAN; /* a sweep does not predict */
  if (!sweep)
    assert_ok(backend->predict(population, &data, 0, data.rows, results));
  assert_ok(backend->run(population, FIRST_EPOCH, 0, 1));
  assert_ok(backend->get_state(population, 0, 1, state));
  memcpy(results + count_of(trial) - count, state + count, count * sizeof(float));
  take_down(&setup);
  return results;
}

/* The outputs of a job that only predicts, by the plan that the backend picks. */
static float *predictions_of(const Backend *backend, Trial *trial) {
  Dataset data = trial->data;
  Job job = {.graph = &trial->graph,
             .members = trial->members,
             .member_count = 1,
             .pass_rows = data.rows,
             .threads = 1};
  Setup setup = {.backend = backend, .job = &job, .data = {&data}};
  float *outputs = trial_allocate(trial, count_of(trial), sizeof(float));
  assert_ok(set_up(&setup));
  assert_ok(backend->set_state(setup.population, 0, 1, trial->start));
  assert_ok(backend->predict(setup.population, &data, 0, data.rows, outputs));
  take_down(&setup);
  return outputs;
}

static void errors_are_those_of_float32(void **state) {
  static const char *const plans[] = {"loops", "dense",          "sparse",        "lanes",
                                      "walk",  "resident-units", "resident-rows", "net-per-block",
                                      "fused", "streamed",       "tiled",         "planes"};
  const Backend *backend = *state;
  const Sample part = part_asked();
  size_t failed = 0;
  for (size_t number = part.first; number < COUNT(cases); number += part.every) {
    Trial trial;
    make(&trial, number);
    const double *exact = exact_results(&trial);
    const float *plain = results_of(&mn_plain_backend, NULL, &trial);
    size_t all = count_of(&trial), outputs = all - trial.graph.parameter_count, tried = 0;
    for (size_t i = 0; i < COUNT(plans); i++) {
      const float *found = results_of(backend, plans[i], &trial);
      if (!found)
        continue;
      double forward = distance(found, exact, outputs) / distance(plain, exact, outputs);
      double back = distance(found + outputs, exact + outputs, all - outputs) /
                    distance(plain + outputs, exact + outputs, all - outputs);
      print_message("%s, %s: outputs %.2f and gradients %.2f times plain's error\n",
                    trial.recipe.layers, plans[i], forward, back);
      failed += !((forward <= 2 || is_for_sweeps(plans[i])) && back <= 2);
      tried++;
    }
    assert_true(tried > 0);
    failed += !(distance(predictions_of(backend, &trial), exact, outputs) <=
                2 * distance(plain, exact, outputs));
    trial_release(&trial);
  }
  assert_int_equal(failed, 0);
}

int main(int count, char **arguments) {
  (void)count;
  const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(
      errors_are_those_of_float32, (void *)backend_under_test(arguments))};
  return cmocka_run_group_tests(tests, NULL, NULL);
}

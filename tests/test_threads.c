/* The library's threads: where they run, what happens when they cannot start, and that no call
 * needs more stack than a small thread has. The linker sends pthread_create through this file. */
#include "base/affinity.h"
#include "base/thread.h"
#include "support/samples.h"
#include "support/setup.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/wait.h>

static atomic_int threads_left = INT_MAX;

int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*work)(void *), void *context) {
  return threads_left-- > 0 ? __real_pthread_create(thread, attributes, work, context) : EAGAIN;
}

/* What a use of the library holds. */
static struct {
  minnow_options *options;
  minnow_data *data;
  minnow_model *model;
} held;

static void release(void) {
  minnow_model_free(held.model);
  minnow_data_free(held.data);
  minnow_options_free(held.options);
  memset(&held, 0, sizeof held);
}

/* `settings` are names and values, up to a NULL. */
static Status read_data(const char *path, const char *const *settings) {
  release();
  TRY(minnow_options_create(&held.options));
  for (; *settings; settings += 2)
    TRY(minnow_options_set(held.options, settings[0], settings[1]));
  return minnow_data_read(path, MINNOW_FOR_TRAINING, NULL, held.options, &held.data);
}

static Status sweep(void) {
  minnow_sweep *made;
  TRY(minnow_options_set(held.options, "seeds", "3"));
  TRY(minnow_sweep_create(held.options, held.data, NULL, &made));
  minnow_model_free(held.model);
  held.model = NULL;
  Status status = minnow_sweep_run(made);
  if (!status)
    status = minnow_sweep_model(made, &held.model);
  minnow_sweep_free(made);
  return status;
}

/* ---- Threads that cannot start ---- */

static void a_team_has_the_same_bits_with_whichever_threads_start(void **state) {
  (void)state;
  enum { THREADS = 5, ROWS = 600, OUTPUTS = 3 };
  Trial trial;
  trial_make(&trial,
             (Recipe){"conv(4,3) relu maxpool(2) dense(70) tanh dense(3)", .image = {1, 8, 8},
                      .rows = ROWS, .batch = 100, .optimizer = OPTIMIZER_ADAM});
  trial.job.threads = THREADS;
  const size_t size = state_size(&trial.job), predicted = trial.job.pass_rows;
  const size_t count = size + predicted * OUTPUTS;
  float *wanted = trial_allocate(&trial, 2 * count, sizeof *wanted), *found = wanted + count;
  for (int allowed = THREADS; allowed >= 0; allowed--) {
    threads_left = allowed;
    Setup setup = {.backend = &mn_cpu_backend, .job = &trial.job};
    float *results = allowed == THREADS ? wanted : memset(found, 0, count * sizeof *found);
    assert_ok(set_up(&setup));
    assert_ok(mn_cpu_backend.set_state(setup.population, 0, 1, trial.start));
    assert_ok(mn_cpu_backend.run(setup.population, FIRST_EPOCH, 0, ROWS / 100));
    assert_ok(mn_cpu_backend.get_state(setup.population, 0, 1, results));
    assert_ok(mn_cpu_backend.predict(setup.population, &trial.data, 0, predicted, results + size));
    take_down(&setup);
    assert_memory_equal(results, wanted, count * sizeof *wanted);
  }
  threads_left = INT_MAX;
  trial_release(&trial);
}

static void a_sweep_has_the_same_bits_with_whichever_threads_start(void **state) {
  (void)state;
  write_sample_tables();
  assert_ok(read_data("table.csv",
                      (const char *[]){"layers", "dense(300) relu dense(300) dense", "epochs", "2",
                                       "device", "cpu", "validation", "0.25", NULL}));
  assert_ok(sweep());
  assert_ok(minnow_model_save(held.model, "wanted"));
  for (int allowed = 0; allowed < 3; allowed++) {
    threads_left = allowed;
    assert_ok(sweep());
    assert_ok(minnow_model_save(held.model, "found"));
    assert_same_files("found", "wanted");
  }
  threads_left = INT_MAX;
  release();
}

static Status refuse(void *context) {
  return FAIL(MINNOW_BAD_DATA, "%s", (const char *)context);
}

static void a_call_on_a_large_stack_is_made_with_a_thread_or_without(void **state) {
  (void)state;
  threads_left = 1;
  assert_fails(mn_call_on_large_stack(refuse, "with"), MINNOW_BAD_DATA, "with");
  assert_fails(mn_call_on_large_stack(refuse, "without"), MINNOW_BAD_DATA, "without");
  threads_left = INT_MAX;
}

/* ---- Sharing a core ---- */

static void threads_move_apart_and_stay_unbound(void **state) {
  (void)state;
  const cpu_set_t before = mn_affinity().cores;
  CoreClaims claims = {0};
  for (int thread = 0; thread <= CPU_COUNT(&before); thread++) { /* the last finds none free */
    mn_claim_core(&claims);
    int taken = 0;
    for (int core = 0; core < CPU_SETSIZE; core++)
      taken += claims.taken[core] && CPU_ISSET(core, &before);
    assert_int_equal(taken, thread + (thread < CPU_COUNT(&before)));
    const cpu_set_t after = mn_affinity().cores;
    assert_true(CPU_EQUAL(&before, &after));
  }
}

/* ---- A small stack ---- */

static void ignore_cost(const minnow_cost *cost, void *context) {
  (void)cost, (void)context;
}

static void ignore_device(const minnow_device *device, void *context) {
  (void)device, (void)context;
}

static Status train(void) {
  float outputs[64];
  minnow_evaluation *evaluation;
  TRY(minnow_model_create(held.options, held.data, &held.model));
  TRY(minnow_train(held.model, held.data, NULL));
  TRY(minnow_evaluate(held.model, held.data, &evaluation));
  minnow_evaluation_free(evaluation);
  return minnow_predict(held.model, held.data, 0, 1, outputs);
}

static Status use_model(void) {
  minnow_model *loaded;
  minnow_predictor *predictor;
  static float inputs[64], outputs[64], slopes[64 * 64];
  TRY(minnow_model_save(held.model, "model"));
  TRY(minnow_model_export(held.model, "model.onnx"));
  TRY(minnow_model_export(held.model, "model.c"));
  TRY(minnow_model_load("model", &loaded));
  TRY(minnow_predictor_create(loaded, &predictor));
  TRY(minnow_predictor_derive(predictor, inputs, 1, outputs, slopes));
  minnow_predictor_free(predictor);
  minnow_model_free(loaded);
  return MINNOW_OK;
}

static Status use_device(const char *device) {
  size_t faults;
  minnow_profile *profile;
  TRY(read_data("x.npy", (const char *[]){"labels", "y.npy", "layers", "conv(2,2) maxpool(1) dense",
                                          "epochs", "1", "device", device, NULL}));
  TRY(train());
  TRY(use_model());
  TRY(read_data("table.csv", (const char *[]){"layers", "dense(3) relu dense", "epochs", "1",
                                              "validation", "0.25", "device", device, NULL}));
  TRY(minnow_profile_create(&profile));
  minnow_options_profile(held.options, profile);
  TRY(train());
  TRY(minnow_check(held.model, held.data, &faults));
  TRY(sweep());
  TRY(use_model());
  minnow_profile_report(profile, ignore_cost, NULL);
  minnow_profile_free(profile);
  release();
  TRY(minnow_options_create(&held.options));
  TRY(minnow_options_set(held.options, "layers", "dense(3)"));
  TRY(minnow_options_set(held.options, "shape", "2x2"));
  TRY(minnow_options_set(held.options, "steps", "1"));
  return minnow_bench(held.options, &device, 1);
}

/* A parser that recurses needs stack for each level. */
static Status refuse_deep_json(void) {
  enum { DEPTH = 4000 };
  static char bytes[8 + DEPTH] = {DEPTH % 256 - 256, DEPTH / 256, [8] = '{', '"', 'a', '"', ':'};
  memset(bytes + 13, '[', DEPTH - 5);
  minnow_model *model;
  return minnow_model_load_bytes(bytes, sizeof bytes, &model) == MINNOW_BAD_DATA
             ? MINNOW_OK
             : FAIL(MINNOW_BAD_USAGE, "a header of nested lists was not refused");
}

static Status use_everything(void) {
  static const char *const paths[] = {"both.npz", "idx", "images"};
  minnow_devices(ignore_device, NULL);
  for (size_t i = 0; i < COUNT(paths); i++)
    TRY(read_data(paths[i], (const char *[]){"shape", i == 2 ? "1x3x3" : NULL, NULL}));
  TRY(refuse_deep_json());
  TRY(use_device("plain"));
  return use_device(device_under_test());
}

static void *report_on_everything(void *message) {
  if (use_everything())
    snprintf(message, MESSAGE_SIZE, "%s", minnow_error());
  return NULL;
}

/* As under musl, or after Python's threading.stack_size. No frame can reach past the guard. */
static void every_call_fits_a_stack_of_128_kb(void **state) {
  (void)state;
#if defined(MINNOW_SANITIZED) || !defined(__OPTIMIZE__)
  skip(); /* their frames are many times as large */
#endif
  write_sample_tables();
  write_sample_arrays();
  write_sample_images();
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 128 << 10);
  pthread_attr_setguardsize(&small, 1 << 20);
  char message[MESSAGE_SIZE] = "";
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, &small, report_on_everything, message), 0);
  pthread_join(thread, NULL);
  pthread_attr_destroy(&small);
  release();
  assert_string_equal(message, "");
}

static void *measure_stack(void *size) {
  pthread_attr_t own;
  pthread_getattr_np(pthread_self(), &own);
  pthread_attr_getstacksize(&own, size);
  pthread_attr_destroy(&own);
  return NULL;
}

static void threads_do_not_take_a_small_default_stack(void **state) {
  (void)state;
  pthread_attr_t usual, small;
  pthread_getattr_default_np(&usual);
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 128 << 10);
  assert_int_equal(pthread_setattr_default_np(&small), 0);
  size_t size = 0;
  pthread_t thread;
  assert_true(mn_thread_start(&thread, measure_stack, &size));
  pthread_join(thread, NULL);
  pthread_setattr_default_np(&usual);
  assert_true(size >= 8 << 20);
}

/* ---- Cores ---- */

static cpu_set_t own_cores(void) {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  return cores;
}

static void *find_cores(void *cores) {
  *(cpu_set_t *)cores = own_cores();
  return NULL;
}

typedef struct {
  const char *variable, *value;
  bool restricted_before, restricted_after; /* to the last core, as by taskset */
} Binding;

/* The cores that a process which loads libgomp should give minnow. Returns whether it does. */
static bool keeps_its_cores(Binding binding) {
  cpu_set_t wanted = own_cores(), found;
  if (binding.restricted_before || binding.restricted_after)
    for (int core = 0; CPU_COUNT(&wanted) > 1; core++)
      CPU_CLR(core, &wanted);
  if (binding.restricted_before)
    sched_setaffinity(0, sizeof wanted, &wanted);
  setenv(binding.variable, binding.value, 1);
  if (!dlopen("libgomp.so.1", RTLD_NOW | RTLD_LOCAL))
    _exit(SKIPPED);
  if (binding.restricted_after)
    sched_setaffinity(0, sizeof wanted, &wanted);
  cpu_set_t bound = own_cores();
  pthread_t thread;
  if (!mn_thread_start(&thread, find_cores, &found) || pthread_join(thread, NULL))
    return false;
  int cores = mn_host_cores();
  cpu_set_t after = own_cores();
  return CPU_EQUAL(&found, &wanted) && CPU_EQUAL(&after, &bound) &&
         cores == (int)mn_cgroup_cores("", (uint64_t)CPU_COUNT(&wanted));
}

static bool openacc_binds_nothing(Binding binding) {
  setenv(binding.variable, binding.value, 1);
  setenv("ACC_DEVICE_TYPE", "host", 1);
  cpu_set_t before = own_cores();
  Device device;
  (void)mn_openacc_backend.probe(0, &device);
  cpu_set_t after = own_cores();
  return CPU_EQUAL(&before, &after);
}

/* In a child, since a runtime reads its variables once. */
static void assert_in_child(bool (*holds)(Binding), Binding binding) {
  pid_t child = fork();
  if (!child)
    _exit(!holds(binding));
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED)
    skip();
  if (status)
    fail_msg("with %s=%s", binding.variable, binding.value);
}

static void openmp_takes_no_cores_away_but_taskset_does(void **state) {
  (void)state;
  static const Binding bindings[] = {
      {.variable = "OMP_PROC_BIND", .value = "true"},
      {.variable = "OMP_PLACES", .value = "threads"},
      {.variable = "OMP_PLACES", .value = "cores"},
      {.variable = "OMP_PLACES", .value = "threads(1)"},
      {.variable = "GOMP_CPU_AFFINITY", .value = "0-1023"},
      {.variable = "OMP_PROC_BIND", .value = "true", .restricted_before = true},
      {.variable = "OMP_PROC_BIND", .value = "true", .restricted_after = true}};
  for (size_t i = 0; i < COUNT(bindings); i++)
    assert_in_child(keeps_its_cores, bindings[i]);
  assert_in_child(openacc_binds_nothing, bindings[0]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(openmp_takes_no_cores_away_but_taskset_does), /* before libgomp is loaded */
      cmocka_unit_test(a_team_has_the_same_bits_with_whichever_threads_start),
      scratch_test(a_sweep_has_the_same_bits_with_whichever_threads_start),
      cmocka_unit_test(a_call_on_a_large_stack_is_made_with_a_thread_or_without),
      cmocka_unit_test(threads_move_apart_and_stay_unbound),
      cmocka_unit_test(threads_do_not_take_a_small_default_stack),
      scratch_test(every_call_fits_a_stack_of_128_kb),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

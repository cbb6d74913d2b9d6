/* What `auto` picks, on mock cards that are slow, busy or full. A process remembers its work on a
 * card, so each test of a busy one has a card of its own. */
#include "mock/nvidia.h"
#include "runner/device.h"
#include "support/trial.h"

#include <limits.h>
#include <stdio.h>

enum { EXCLUSIVE = 46, OUT_OF_MEMORY = 2, NOT_SUPPORTED = 3, ALWAYS = INT_MAX };

/* As NVIDIA's deviceQuery reports them. The Nano's memory clock is its driver's own mistake. */
static const MockCard h100 = MOCK_H100;
static const MockCard t4 = {.major = 7,
                            .minor = 5,
                            .multiprocessors = 40,
                            .clock_khz = 1590000,
                            .memory_clock_khz = 5001000,
                            .memory_bus_bits = 256,
                            .shared_bytes = 65536,
                            .total_bytes = 15000000000,
                            .free_bytes = 15000000000};
static const MockCard orin_nano = {.major = 8,
                                   .minor = 7,
                                   .multiprocessors = 8,
                                   .clock_khz = 624000,
                                   .memory_clock_khz = 624000,
                                   .memory_bus_bits = 128,
                                   .shared_bytes = 166912,
                                   .integrated = true,
                                   .total_bytes = 8000000000,
                                   .free_bytes = 1000000};
static const MockCard nano = {.major = 5,
                              .minor = 3,
                              .multiprocessors = 1,
                              .clock_khz = 921600,
                              .memory_clock_khz = 12750,
                              .memory_bus_bits = 64,
                              .shared_bytes = 49152,
                              .integrated = true,
                              .total_bytes = 4000000000,
                              .free_bytes = 4000000000};

static Choice choice;

static int reset(void **state) {
  (void)state;
  mock_nvidia = (MockNvidia){.card = h100};
  return 0;
}

static void assert_chosen(const char *backend, const char *reason) {
  if (strcmp(choice.device.backend->name, backend) != 0 || !strstr(choice.reason, reason))
    fail_msg("wanted %s for \"%s\", got %s: %s", backend, reason, choice.device.backend->name,
             choice.reason);
}

/* Returns the estimate for one step. */
static double choose_for_net(const char *device, MockCard card, size_t batch) {
  Trial trial;
  trial_make(&trial, (Recipe){"dense(2048) relu dense(2048) relu dense(10)", .features = 64,
                              .rows = batch, .batch = batch, .floats = true});
  trial.job.plan = strcmp(device, "cuda") ? NULL : "walk";
  mock_nvidia.card = card;
  assert_ok(mn_choose(device, NULL, &trial.job, (Workload){.steps = 1000}, &choice));
  trial_release(&trial);
  return choice.plan.step_seconds;
}

/* A step takes three multiply-adds for each weight and row. A float32 lane does one in a cycle, and
 * so, for all three of the products that match float32, do Orin's tensor cores, at most. */
static void no_card_is_thought_faster_than_its_peak(void **state) {
  (void)state;
  const struct {
    const MockCard *card;
    double lanes, bandwidth;
  } cases[] = {{.card = &t4, .lanes = 2560, .bandwidth = 320e9},
               {.card = &orin_nano, .lanes = 1024, .bandwidth = 68e9},
               {.card = &nano, .lanes = 128, .bandwidth = 25.6e9}};
  const double weights = 2048 * 2048;
  for (size_t i = 0; i < COUNT(cases); i++) {
    double least = 3 * weights * 1024 / (cases[i].lanes * cases[i].card->clock_khz * 1e3);
    double estimate = choose_for_net("cuda", *cases[i].card, 1024);
    assert_true(estimate > least && estimate < 6 * least);
    least = 3 * weights * sizeof(float) / cases[i].bandwidth; /* read twice, and written */
    estimate = choose_for_net("cuda", *cases[i].card, 1);
    assert_true(estimate > least && estimate < 6 * least);
  }
}

static void each_trait_of_a_card_counts(void **state) {
  (void)state;
  MockCard slower[] = {h100, h100, h100, h100, h100};
  slower[0].multiprocessors /= 2;
  slower[1].clock_khz /= 2;
  slower[2].memory_bus_bits /= 2;
  slower[3].major = 7;
  slower[3].minor = 5;
  slower[4].integrated = true;
  double estimate = choose_for_net("cuda", h100, 256);
  for (size_t i = 0; i < COUNT(slower); i++)
    assert_true(choose_for_net("cuda", slower[i], 256) > estimate);
}

static void a_job_for_an_h100_is_none_for_a_jetson_nano(void **state) {
  (void)state;
  choose_for_net("auto", h100, 256);
  assert_chosen("cuda", "estimated");
  choose_for_net("auto", nano, 256);
  assert_chosen("cpu", "estimated");
  assert_false(choice.device.second_choice);
}

static Status favour_cards(const Device *device, const void *context, Cost *cost) {
  (void)context;
  *cost = (Cost){.seconds = device->on_host ? 100 : 1, .bytes = 1e9};
  return MINNOW_OK;
}

static void choose(const char *device, size_t card) {
  assert_ok(mn_choose_device(device, NULL, (DeviceRequest){.estimate = favour_cards, .turn = card},
                             &choice));
}

static void a_busy_card_is_left_alone_unless_it_is_named_or_shared(void **state) {
  (void)state;
  mock_nvidia.busy_card = 1;
  mock_nvidia.busy_samples = ALWAYS;
  choose("auto", 1);
  assert_chosen("cpu", "cuda:1 is busy: other work takes 97%");
  mock_nvidia.busy_samples = 1; /* which is enough, now that the card is known */
  choose("auto", 1);
  assert_chosen("cpu", "cuda:1 is busy");
  assert_int_equal(mock_nvidia.contexts, 0);
  mock_nvidia.busy_samples = ALWAYS;
  choose("cuda", 1);
  assert_chosen("cuda", "as asked");
  DeviceRequest shared = {.estimate = favour_cards, .turn = 1, .shared = true};
  assert_ok(mn_choose_device("auto", NULL, shared, &choice));
  assert_chosen("cuda", "estimated");
  choose("auto", 2);
  assert_chosen("cuda", "estimated");
}

static void work_that_has_just_ended_is_waited_out(void **state) {
  (void)state;
  mock_nvidia.busy_card = 3;
  mock_nvidia.busy_samples = 3;
  choose("auto", 3);
  assert_chosen("cuda", "estimated");
  assert_int_equal(mock_nvidia.busy_samples, 0);
}

static void a_second_job_does_not_take_the_first_for_other_work(void **state) {
  (void)state;
  choose("auto", 4);
  mock_nvidia.busy_card = 4;
  mock_nvidia.busy_samples = ALWAYS;
  choose("auto", 4);
  assert_chosen("cuda", "estimated");
  assert_int_equal(mock_nvidia.contexts, 1);
}

static void a_card_that_nvml_cannot_see_is_free(void **state) {
  (void)state;
  mock_nvidia.busy_card = 5;
  mock_nvidia.busy_samples = ALWAYS;
  mock_nvidia.nvml_error = NOT_SUPPORTED;
  choose("auto", 5);
  assert_chosen("cuda", "estimated");
}

static void a_full_or_exclusive_card_is_left_as_it_was(void **state) {
  (void)state;
  mock_nvidia.card.free_bytes = 900000000;
  choose("auto", 6);
  assert_chosen("cpu", "cuda:6 is full: the job needs 1.1 GB of its memory, and 900.0 MB is free");
  mock_nvidia.context_error = OUT_OF_MEMORY;
  choose("auto", 6);
  assert_chosen("cpu", "out of memory");
  mock_nvidia.context_error = EXCLUSIVE;
  choose("auto", 6);
  assert_chosen("cpu", "busy or unavailable");
  assert_int_equal(mock_nvidia.contexts, 0);
}

static void a_jetson_is_not_full_of_its_page_cache(void **state) {
  (void)state;
  mock_nvidia.card = orin_nano;
  choose("auto", 7);
  assert_chosen("cuda", "estimated");
}

static char said[4 * MESSAGE_SIZE];

static int stop_at_the_start(const minnow_event *event, void *context) {
  (void)context;
  bool starts = event->kind == MINNOW_EVENT_START;
  snprintf(strchr(said, '\0'), MESSAGE_SIZE / 4, "%s: %s\n", starts ? event->device : "note",
           event->message);
  return starts;
}

static Status start(const char *device, bool sweeps) {
  static const float inputs[256];
  minnow_data *data;
  minnow_options *options;
  assert_ok(minnow_data_wrap(inputs, MINNOW_FLOAT32, COUNT(inputs), 1, &data));
  assert_ok(minnow_data_set_targets(data, inputs, MINNOW_FLOAT32, 1));
  assert_ok(minnow_options_create(&options));
  assert_ok(minnow_options_set(options, "layers", "dense(1024) relu dense(1024) relu dense"));
  assert_ok(minnow_options_set(options, "epochs", "1000"));
  assert_ok(minnow_options_set(options, "device", device));
  assert_ok(minnow_options_set(options, "seeds", sweeps ? "2" : NULL));
  minnow_options_observe(options, stop_at_the_start, NULL);
  *said = '\0';
  minnow_model *model = NULL;
  minnow_sweep *sweep = NULL;
  assert_ok(sweeps ? minnow_sweep_create(options, data, NULL, &sweep)
                   : minnow_model_create(options, data, &model));
  Status status = sweeps ? minnow_sweep_run(sweep) : minnow_train(model, data, NULL);
  minnow_sweep_free(sweep);
  minnow_model_free(model);
  minnow_options_free(options);
  minnow_data_free(data);
  return status;
}

static void training_and_sweeps_say_why_they_are_on_the_cpu(void **state) {
  (void)state;
  mock_nvidia.card.free_bytes = 1000000;
  for (int sweeps = 0; sweeps < 2; sweeps++) {
    assert_int_equal(start("auto", sweeps), MINNOW_STOPPED);
    assert_non_null(strstr(said, "note: the GPU is busy or full"));
    assert_non_null(strstr(said, "cpu: cuda:0 is full"));
  }
  assert_fails(start("cuda", true), MINNOW_NO_MEMORY, "cuda has 1.0 MB");
}

int main(void) {
#define test(name) cmocka_unit_test_setup(name, reset)
  const struct CMUnitTest tests[] = {
      test(no_card_is_thought_faster_than_its_peak),
      test(each_trait_of_a_card_counts),
      test(a_job_for_an_h100_is_none_for_a_jetson_nano),
      test(a_busy_card_is_left_alone_unless_it_is_named_or_shared),
      test(work_that_has_just_ended_is_waited_out),
      test(a_second_job_does_not_take_the_first_for_other_work),
      test(a_card_that_nvml_cannot_see_is_free),
      test(a_full_or_exclusive_card_is_left_as_it_was),
      test(a_jetson_is_not_full_of_its_page_cache),
      test(training_and_sweeps_say_why_they_are_on_the_cpu),
  };
  setenv("MINNOW_NVRTC", "libcuda.so.1", 1);
  setenv("MINNOW_CACHE", "/dev/null/cache", 1);
  return cmocka_run_group_tests(tests, NULL, NULL);
}

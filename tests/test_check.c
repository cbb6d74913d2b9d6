/* minnow_check from C, and its comparison of gradients against a backend that is spoiled here. */
#include "check/check.h"
#include "support/options.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 40, SIDE = 8 };

static const char PLAIN[] = "conv(4,3) relu maxpool(2) dense(12) tanh dropout(0.2) dense";
static const char BLOCKS[] =
    "conv(4,3) residual(layernorm conv(4,3,pad=same) elu) maxpool(2) "
    "dense(6) residual(dense(5) mish residual(layernorm sin) dense(6)) dense";
static const char *layers = PLAIN;

typedef struct {
  uint8_t pixels[ROWS][SIDE * SIDE];
  minnow_data *data;
  minnow_model *model;
  size_t events, stop_at, gaps, findings;
  double worst_gap;
  char finding[32], message[MESSAGE_SIZE];
} Fixture;

static int observe(const minnow_event *event, void *context) {
  Fixture *fixture = context;
  if (event->kind == MINNOW_EVENT_GRADIENT) {
    fixture->gaps++;
    fixture->worst_gap = fmax(fixture->worst_gap, event->gap);
  } else if (event->kind == MINNOW_EVENT_FINDING) {
    fixture->findings++;
    snprintf(fixture->finding, sizeof fixture->finding, "%s", event->finding);
    snprintf(fixture->message, sizeof fixture->message, "%s", event->message);
  }
  return ++fixture->events == fixture->stop_at;
}

/* Images that are blank but for a bar whose place is the class, so they are full of kinks. */
static void set_up(Fixture *fixture, const char *init, const char *seed) {
  int32_t labels[ROWS];
  *fixture = (Fixture){0};
  for (size_t row = 0; row < ROWS; row++) {
    labels[row] = (int32_t)(row % 3);
    memset(fixture->pixels[row] + (1 + 2 * labels[row]) * SIDE, (int)(255 - row), 3 + row % 5);
  }
  assert_ok(minnow_data_wrap(fixture->pixels, MINNOW_UINT8, ROWS, SIDE * SIDE, &fixture->data));
  assert_ok(minnow_data_set_labels(fixture->data, labels));
  minnow_options *options;
  assert_ok(minnow_options_create(&options));
  set_all(options, SETTINGS("layers", layers, "shape", "8x8", "batch", "8", "init", init, "seed",
                            seed, "device", device_under_test()));
  minnow_options_observe(options, observe, fixture);
  assert_ok(minnow_model_create(options, fixture->data, &fixture->model));
  minnow_options_free(options);
}

static void tear_down(Fixture *fixture) {
  minnow_model_free(fixture->model);
  minnow_data_free(fixture->data);
}

/* gradient = gradient * factor + offset, for `count` parameters from `first` on. */
static struct {
  const Backend *sound;
  size_t first, count;
  float factor, offset;
} spoil;

static Status get_spoiled_state(Population *population, size_t first, size_t count, float *state) {
  TRY(spoil.sound->get_state(population, first, count, state));
  float *gradients = state + population->job->graph->parameter_count + spoil.first;
  for (size_t i = 0; i < spoil.count; i++)
    gradients[i] = gradients[i] * spoil.factor + spoil.offset;
  return MINNOW_OK;
}

static void compare_spoiled(Fixture *fixture) {
  Check check = {0};
  assert_ok(mn_check_open(&check, fixture->model, fixture->data));
  spoil.sound = check.device.backend;
  Backend spoiled = *spoil.sound;
  spoiled.get_state = get_spoiled_state;
  check.device.backend = &spoiled;
  fixture->findings = 0;
  assert_ok(mn_check_gradients(&check));
  mn_check_close(&check);
}

static void a_wrong_gradient_is_caught_and_named(void **state) {
  (void)state;
  static const struct {
    bool last_only;
    float factor, offset;
  } slips[] = {{false, 1.01F, 0}, {false, 0, 0}, {false, -1, 0}, {true, 1, 0.01F}, {true, NAN, 0}};
  Fixture fixture;
  set_up(&fixture, "auto", "0");
  const Net *net = &fixture.model->net;
  for (const Tensor *tensor = net->tensors; tensor < net->tensors + net->tensor_count; tensor++)
    for (size_t i = 0; i < COUNT(slips); i++) {
      spoil.count = slips[i].last_only ? 1 : tensor->shape.count;
      spoil.first = tensor->offset + tensor->shape.count - spoil.count;
      spoil.factor = slips[i].factor;
      spoil.offset = slips[i].offset;
      compare_spoiled(&fixture);
      if (fixture.findings != 1 || !strstr(fixture.message, tensor->name))
        fail_msg("slip %zu in %s was missed", i, tensor->name);
      assert_string_equal(fixture.finding, "wrong-gradient");
    }
  tear_down(&fixture);
}

static void kinks_raise_no_alarm(void **state) {
  (void)state;
  spoil.count = 0;
  for (char seed[] = "0"; *seed <= '9'; ++*seed) {
    Fixture fixture;
    set_up(&fixture, *seed % 2 ? "auto" : "zeros", seed);
    compare_spoiled(&fixture);
    assert_int_equal(fixture.findings, 0);
    assert_int_equal(fixture.gaps, fixture.model->net.tensor_count);
    assert_true(fixture.worst_gap > 0);
    tear_down(&fixture);
  }
}

static void faults_are_counted_and_the_model_is_left_alone(void **state) {
  (void)state;
  for (size_t broken = 0; broken < 2; broken++) {
    Fixture fixture, twin;
    size_t faults;
    set_up(&fixture, broken ? "zeros" : "auto", "0");
    set_up(&twin, broken ? "zeros" : "auto", "0");
    assert_ok(minnow_check(fixture.model, fixture.data, &faults));
    assert_int_equal(faults, broken);
    assert_int_equal(fixture.findings, broken);
    assert_ok(minnow_train(fixture.model, fixture.data, NULL));
    assert_ok(minnow_train(twin.model, twin.data, NULL));
    assert_memory_equal(fixture.model->parameters, twin.model->parameters,
                        twin.model->net.parameter_count * sizeof(float));
    tear_down(&fixture);
    tear_down(&twin);
  }
}

static void the_observer_can_stop_it_anywhere(void **state) {
  (void)state;
  Fixture fixture;
  size_t faults;
  set_up(&fixture, "auto", "0");
  assert_ok(minnow_check(fixture.model, fixture.data, &faults));
  for (size_t events = fixture.events, at = 1; at <= events; at += 1 + (events - at) / 8) {
    fixture.events = 0;
    fixture.stop_at = at;
    assert_int_equal(minnow_check(fixture.model, fixture.data, &faults), MINNOW_STOPPED);
    assert_int_equal(fixture.events, at);
  }
  tear_down(&fixture);
}

static int use_blocks(void **state) {
  (void)state;
  layers = BLOCKS;
  return 0;
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_wrong_gradient_is_caught_and_named),
      cmocka_unit_test(kinks_raise_no_alarm),
      cmocka_unit_test(faults_are_counted_and_the_model_is_left_alone),
      cmocka_unit_test(the_observer_can_stop_it_anywhere),
      cmocka_unit_test_setup(a_wrong_gradient_is_caught_and_named, use_blocks),
      cmocka_unit_test_setup(kinks_raise_no_alarm, use_blocks),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

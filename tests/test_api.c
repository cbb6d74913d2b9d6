/* The public header as a program uses it: options, training from arrays, predicting, deriving. */
#include "support/options.h"
#include "support/trial.h"

#include <float.h>
#include <math.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROWS = 300, FEATURES = 40, CLASSES = 3 };

static float inputs[ROWS][FEATURES];
static int32_t labels[ROWS];
static minnow_data *data;

/* Labels -5, 5 and 15, told by one feature each; all far from 0, and the last constant. */
static int make_data(void **state) {
  (void)state;
  for (int row = 0; row < ROWS; row++) {
    labels[row] = 10 * (row % CLASSES) - 5;
    for (int i = 0; i < FEATURES; i++)
      inputs[row][i] = 1000 + random_fraction((Key)row, (Key)i) + (i == row % CLASSES ? 2.0F : 0);
    inputs[row][FEATURES - 1] = 7;
  }
  return minnow_data_wrap(inputs, MINNOW_FLOAT32, ROWS, FEATURES, &data) ||
         minnow_data_set_labels(data, labels);
}

static int free_data(void **state) {
  (void)state;
  minnow_data_free(data);
  return 0;
}

static Status create(const minnow_data *rows, minnow_model **model, const char *const *settings) {
  minnow_options *options;
  assert_ok(minnow_options_create(&options));
  assert_ok(minnow_options_set(options, "device", "cpu"));
  assert_ok(minnow_options_set(options, "preset", "none"));
  set_all(options, settings);
  Status status = minnow_model_create(options, rows, model);
  minnow_options_free(options);
  return status;
}
#define CREATE(model, ...) create(data, model, SETTINGS(__VA_ARGS__))

static void bad_options_are_explained(void **state) {
  (void)state;
  static const char *const cases[][3] = {
      {"epoch", "1", "did you mean \"epochs\""},
      {"batch-size", "1", "did you mean \"batch\""},
      {"lr", "0,1", "decimal point"},
      {"lr", "nan", "takes a number"},
      {"lr", "-1", "takes a number"},
      {"batch", "0", "or all"},
      {"epochs", "-1", "whole number"},
      {"seed", "99999999999999999999", "whole number"},
      {"device", "cpu:1", "auto|cpu"},
      {"device", "cuda:", "auto|cpu"},
      {"no-bias", "yes", "true|false"},
      {"layers", "", "empty"},
      {"shape", "40", "CxHxW"},
      {"shape", "1x0x4", "CxHxW"},
      {"shape", "1x2x3x4", "CxHxW"},
      {"shape", "2x4x", "CxHxW"},
      {"shape", "4294967296x4294967296", "CxHxW"},
      {"momentum", "9", "from 0 to 1"},
  };
  minnow_options *options;
  assert_ok(minnow_options_create(&options));
  for (size_t i = 0; i < COUNT(cases); i++)
    assert_fails(minnow_options_set(options, cases[i][0], cases[i][1]), MINNOW_BAD_USAGE,
                 cases[i][2]);
  for (size_t i = 0; minnow_option_at(i); i++)
    assert_ok(minnow_options_set(options, minnow_option_at(i)->name, minnow_option_at(i)->initial));
  minnow_options_free(options);
}

static void a_model_records_its_net_in_its_options(void **state) {
  (void)state;
  minnow_model *model;
  assert_ok(CREATE(&model, "layers", "Conv(2,3) dense", "shape", "5X8"));
  minnow_options *options = minnow_model_options(model);
  assert_string_equal(minnow_options_get(options, "layers"), "conv(2,3) dense(3)");
  assert_string_equal(minnow_options_get(options, "shape"), "1x5x8");
  assert_string_equal(minnow_options_get(options, "loss"), "cross-entropy");
  assert_int_equal(minnow_model_parameters(model), 2 * 10 + 3 * (2 * 3 * 6 + 1));
  assert_fails(minnow_options_set(options, "layers", "dense"), MINNOW_BAD_USAGE, "cannot change");
  minnow_model_free(model);
  assert_fails(CREATE(&model, "layers", "dense(4)"), MINNOW_BAD_USAGE, "3 classes");
  assert_null(model);
}

static void it_learns_and_every_way_of_asking_agrees(void **state) {
  (void)state;
  minnow_model *model;
  minnow_evaluation *evaluation;
  minnow_predictor *predictor;
  static float whole[ROWS][CLASSES], by_row[ROWS][CLASSES];
  assert_ok(CREATE(&model, "epochs", "20"));
  assert_ok(minnow_train(model, data, NULL));
  assert_ok(minnow_evaluate(model, data, &evaluation));
  assert_ok(minnow_predict(model, data, 0, 100, whole[0]));
  assert_ok(minnow_predict(model, data, 100, ROWS - 100, whole[100]));
  assert_ok(minnow_predictor_create(model, &predictor));
  double loss = 0;
  for (int row = 0; row < ROWS; row++) {
    assert_ok(minnow_predictor_run(predictor, inputs[row], 1, by_row[row]));
    const char *class = minnow_model_class(model, minnow_model_decide(model, by_row[row]));
    assert_int_equal(strtol(class, NULL, 10), labels[row]);
    loss -= logf(by_row[row][row % CLASSES]) / ROWS;
  }
  assert_memory_equal(whole, by_row, sizeof whole);
  assert_true(fabs(minnow_evaluation_score(evaluation)->loss - loss) < 1e-6);
  assert_int_equal(minnow_evaluation_confusion(evaluation, 1, 1), ROWS / CLASSES);
  assert_int_equal(minnow_evaluation_confusion(evaluation, 1, 2), 0);
  float broken[FEATURES] = {NAN};
  assert_fails(minnow_predictor_run(predictor, broken, 1, by_row[0]), MINNOW_BAD_DATA, "finite");
  assert_fails(minnow_predict(model, data, ROWS, 1, whole[0]), MINNOW_BAD_USAGE, "300 rows");
  assert_fails(minnow_predict_layer(model, data, 3, 0, 1, whole[0]), MINNOW_BAD_USAGE, "0 to 2");
  assert_true(isnan(minnow_evaluation_score(evaluation)->rmse));
  assert_null(minnow_evaluation_fit(evaluation, 0));
  minnow_predictor_free(predictor);
  minnow_evaluation_free(evaluation);
  minnow_model_free(model);
}

enum { HIDDEN_WEIGHTS = 128 * FEATURES };

static void train_in_calls(int calls, const char *epochs, const char *seed, float *weights) {
  minnow_model *model;
  assert_ok(CREATE(&model, "epochs", epochs, "seed", seed, "batch", "200"));
  while (calls--)
    assert_ok(minnow_train(model, data, NULL));
  assert_ok(minnow_model_get_weights(model, "0.weight", weights, HIDDEN_WEIGHTS));
  minnow_model_free(model);
}

static void training_goes_on_where_it_left_off(void **state) {
  (void)state;
  static float once[HIDDEN_WEIGHTS], twice[HIDDEN_WEIGHTS];
  train_in_calls(1, "4", "1", once);
  train_in_calls(2, "2", "1", twice);
  assert_memory_equal(once, twice, sizeof once);
  train_in_calls(1, "4", "2", twice);
  assert_memory_not_equal(once, twice, sizeof once);
}

enum { LAST_WEIGHTS = CLASSES * 128 };

static void train_by(minnow_model *model, const char *optimizer, float *weights) {
  assert_ok(minnow_options_set(minnow_model_options(model), "optimizer", optimizer));
  assert_ok(minnow_train(model, data, NULL));
  assert_ok(minnow_model_get_weights(model, "2.weight", weights, LAST_WEIGHTS));
}

/* Adam's first step moves each weight by the whole rate, whatever its gradient; later ones do not.
 */
static bool was_a_first_step(const float *before, const float *after) {
  int whole = 0;
  for (int i = 0; i < LAST_WEIGHTS; i++)
    whole += fabsf(fabsf(after[i] - before[i]) - 0.001F) < 1e-6F;
  return whole > LAST_WEIGHTS * 9 / 10;
}

static void a_change_of_optimiser_starts_afresh_at_its_own_rate(void **state) {
  (void)state;
  float weights[5][LAST_WEIGHTS];
  minnow_model *model;
  assert_ok(CREATE(&model, "epochs", "1", "batch", "all", "weight-decay", "0"));
  assert_ok(minnow_model_get_weights(model, "2.weight", weights[0], LAST_WEIGHTS));
  train_by(model, "adam", weights[1]);
  train_by(model, "adam", weights[2]);
  train_by(model, "adamw", weights[3]);
  assert_true(was_a_first_step(weights[0], weights[1]));
  assert_false(was_a_first_step(weights[1], weights[2]));
  assert_true(was_a_first_step(weights[2], weights[3]));
  train_by(model, "sgd", weights[4]);
  assert_string_equal(minnow_options_get(minnow_model_options(model), "lr"), "0.1");
  minnow_model_free(model);
}

enum { PROBED = 3, MOST_OUTPUTS = 3 };

static void compare_with_differences(minnow_model *model) {
  static float derivatives[2 * ROWS * MOST_OUTPUTS * FEATURES], outputs[2 * ROWS * MOST_OUTPUTS];
  static float rows[2][ROWS][FEATURES]; /* more than a predictor derives at a time */
  const float step = 1.0F / 128;
  size_t width = minnow_model_outputs(model);
  minnow_predictor *predictor;
  memcpy(rows[0], inputs, sizeof inputs);
  memcpy(rows[1], inputs, sizeof inputs);
  assert_ok(minnow_predictor_create(model, &predictor));
  assert_ok(minnow_predictor_derive(predictor, rows[0][0], 2 * ROWS, outputs, derivatives));
  double largest = 0, worst = 0;
  for (size_t row = ROWS - PROBED; row < ROWS; row++)
    for (size_t i = 0; i < FEATURES; i++) {
      float above[MOST_OUTPUTS], below[MOST_OUTPUTS], *probe = rows[0][row];
      probe[i] = inputs[row][i] + step;
      assert_ok(minnow_predictor_run(predictor, probe, 1, above));
      probe[i] = inputs[row][i] - step;
      assert_ok(minnow_predictor_run(predictor, probe, 1, below));
      probe[i] = inputs[row][i];
      for (size_t o = 0; o < width; o++) {
        double slope = (above[o] - below[o]) / (2 * step);
        double gap = fabs(slope - derivatives[((ROWS + row) * width + o) * FEATURES + i]);
        assert_true(isfinite(gap)); /* fmax would pass over a NaN */
        largest = fmax(largest, fabs(slope));
        worst = fmax(worst, gap);
      }
    }
  if (!(worst < 5e-3 * largest))
    fail_msg("%s: off by %g of %g", minnow_options_get(minnow_model_options(model), "layers"),
             worst, largest);
  minnow_predictor_free(predictor);
}

static void derivatives_agree_with_finite_differences(void **state) {
  (void)state;
  static float targets[ROWS][2];
  for (int row = 0; row < ROWS; row++) {
    targets[row][0] = 50 + 300 * (inputs[row][0] - 1000);
    targets[row][1] = -20 * (inputs[row][1] - 1000);
  }
  minnow_data *numbers;
  assert_ok(minnow_data_wrap(inputs, MINNOW_FLOAT32, ROWS, FEATURES, &numbers));
  assert_ok(minnow_data_set_targets(numbers, targets[0], MINNOW_FLOAT32, 2));
  const struct {
    const minnow_data *rows;
    const char *loss, *layers;
  } cases[] = {
      {data, "cross-entropy", "dense(8) tanh dropout(0.5) dense"},
      {data, "binary-cross-entropy", "dense(8) gelu dense sigmoid"},
      {numbers, "mse", "dense(8) silu dense"},
      {numbers, "mse", "dense(8) tanh dense softmax"},
  };
  for (size_t i = 0; i < COUNT(cases); i++) {
    minnow_model *model;
    assert_ok(create(cases[i].rows, &model,
                     (const char *[]){"loss", cases[i].loss, "layers", cases[i].layers, NULL}));
    compare_with_differences(model);
    minnow_model_free(model);
  }
  minnow_model *model;
  assert_ok(
      create(numbers, &model,
             (const char *[]){"shape", "4x5x2", "layers",
                              "avgpool(2x1,stride=1) conv(3,2,pad=same) sigmoid dense", NULL}));
  compare_with_differences(model);
  minnow_model_free(model);
  minnow_data_free(numbers);
}

static void it_works_after_fork_and_restores_the_floating_point_mode(void **state) {
  (void)state;
  static float parent[HIDDEN_WEIGHTS], child[HIDDEN_WEIGHTS];
  train_in_calls(1, "2", "0", parent);
  volatile float smallest = FLT_MIN;
  assert_true(smallest / 2 > 0);
  pid_t process = fork();
  if (!process) {
    alarm(60);
    train_in_calls(1, "2", "0", child);
    _exit(memcmp((void *)parent, (void *)child, sizeof child) != 0);
  }
  int status;
  assert_int_equal(waitpid(process, &status, 0), process);
  assert_int_equal(status, 0);
}

static void find_opencl(const minnow_device *device, void *found) {
  if (starts_with(device->id, "opencl"))
    *(int *)found = device->usable ? 1 : strstr(device->detail, "forked") ? 2 : 0;
}

static void a_forked_child_is_told_that_opencl_is_its_parents(void **state) {
  (void)state;
  int found = 0, status;
  minnow_devices(find_opencl, &found);
  if (!found)
    skip();
  pid_t process = fork();
  if (!process) {
    minnow_devices(find_opencl, &found);
    _exit(found);
  }
  assert_int_equal(waitpid(process, &status, 0), process);
  assert_int_equal(WEXITSTATUS(status), 2);
}

static int stop_after_epoch_1(const minnow_event *event, void *epochs) {
  *(int *)epochs += event->kind == MINNOW_EVENT_EPOCH;
  return event->kind == MINNOW_EVENT_EPOCH && event->epoch == 1;
}

static void an_observer_stops_it_and_divergence_keeps_sound_weights(void **state) {
  (void)state;
  static float stopped[HIDDEN_WEIGHTS], wanted[HIDDEN_WEIGHTS];
  minnow_model *model;
  int epochs = 0;
  assert_ok(CREATE(&model, "batch", "200", "epochs", "10"));
  minnow_options_observe(minnow_model_options(model), stop_after_epoch_1, &epochs);
  assert_int_equal(minnow_train(model, data, NULL), MINNOW_STOPPED);
  assert_int_equal(epochs, 2);
  assert_ok(minnow_options_set(minnow_model_options(model), "lr", "1e30"));
  assert_fails(minnow_train(model, data, NULL), MINNOW_DIVERGED, "epoch 2");
  assert_ok(minnow_model_get_weights(model, "0.weight", stopped, HIDDEN_WEIGHTS));
  train_in_calls(1, "2", "0", wanted);
  assert_memory_equal(stopped, wanted, sizeof wanted);
  /* The moments are those of the same epoch. */
  assert_ok(minnow_options_set(minnow_model_options(model), "lr", NULL));
  assert_ok(minnow_train(model, data, NULL));
  assert_ok(minnow_model_get_weights(model, "0.weight", stopped, HIDDEN_WEIGHTS));
  train_in_calls(1, "12", "0", wanted);
  assert_memory_equal(stopped, wanted, sizeof wanted);
  minnow_model_free(model);
}

static int meddle(const minnow_event *event, void *model) {
  static const float zeros[CLASSES];
  (void)event;
  assert_fails(minnow_options_set(minnow_model_options(model), "lr", "0"), MINNOW_BAD_USAGE,
               "while it trains");
  assert_fails(minnow_model_set_weights(model, "2.bias", zeros, CLASSES), MINNOW_BAD_USAGE,
               "while it trains");
  assert_fails(minnow_train(model, data, NULL), MINNOW_BAD_USAGE, "while it trains");
  return 1;
}

static void an_observer_cannot_change_the_model(void **state) {
  (void)state;
  minnow_model *model;
  assert_ok(CREATE(&model, "epochs", "1"));
  minnow_options_observe(minnow_model_options(model), meddle, model);
  assert_int_equal(minnow_train(model, data, NULL), MINNOW_STOPPED);
  assert_ok(minnow_options_set(minnow_model_options(model), "lr", "0"));
  minnow_model_free(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(bad_options_are_explained),
      cmocka_unit_test(a_model_records_its_net_in_its_options),
      cmocka_unit_test(a_change_of_optimiser_starts_afresh_at_its_own_rate),
      cmocka_unit_test(derivatives_agree_with_finite_differences),
      cmocka_unit_test(it_learns_and_every_way_of_asking_agrees),
      cmocka_unit_test(an_observer_cannot_change_the_model),
      cmocka_unit_test(training_goes_on_where_it_left_off),
      cmocka_unit_test(it_works_after_fork_and_restores_the_floating_point_mode),
      cmocka_unit_test(a_forked_child_is_told_that_opencl_is_its_parents),
      cmocka_unit_test(an_observer_stops_it_and_divergence_keeps_sound_weights),
  };
  return cmocka_run_group_tests(tests, make_data, free_data);
}

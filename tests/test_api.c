/* The public header as a program uses it: options, layers, training from arrays and predicting. */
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

static Status create(minnow_model **model, const char *const *settings) {
  minnow_options *options;
  MUST(minnow_options_create(&options));
  MUST(minnow_options_set(options, "device", "cpu"));
  for (; *settings; settings += 2)
    MUST(minnow_options_set(options, settings[0], settings[1]));
  Status status = minnow_model_create(options, data, model);
  minnow_options_free(options);
  return status;
}
#define CREATE(model, ...) create(model, (const char *[]){__VA_ARGS__, NULL})

static void assert_refused(Status found, Status wanted, const char *words) {
  if (found != wanted || !strstr(minnow_error(), words))
    fail_msg("status %d, \"%s\"; wanted %d, \"%s\"", found, minnow_error(), wanted, words);
}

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
  };
  minnow_options *options;
  MUST(minnow_options_create(&options));
  for (size_t i = 0; i < COUNT(cases); i++)
    assert_refused(minnow_options_set(options, cases[i][0], cases[i][1]), MINNOW_BAD_USAGE,
                   cases[i][2]);
  for (size_t i = 0; minnow_option_at(i); i++)
    MUST(minnow_options_set(options, minnow_option_at(i)->name, minnow_option_at(i)->initial));
  minnow_options_free(options);
}

static void layers_are_read_as_people_type_them(void **state) {
  (void)state;
  minnow_model *model;
  MUST(CREATE(&model, "layers", " Flatten(), Dense ( 8 )\tReLU,dense softmax\n"));
  assert_string_equal(minnow_options_get(minnow_model_options(model), "layers"),
                      "flatten dense(8) relu dense(3) softmax");
  assert_string_equal(minnow_model_tensor(model, 2)->name, "3.weight");
  assert_int_equal(minnow_model_parameters(model), 41 * 8 + 9 * 3);
  assert_refused(minnow_options_set(minnow_model_options(model), "layers", "dense"),
                 MINNOW_BAD_USAGE, "cannot change");
  minnow_model_free(model);

  static char deep[6 * 1025];
  for (size_t i = 0; i < 1025; i++)
    memcpy(deep + 5 * i, "relu ", sizeof "relu ");
  const char *const cases[][2] = {
      {"dense(8) rleu dense", "did you mean \"relu\""},
      {"dense(8 relu dense", "never closed"},
      {"dense(0) dense", "from 1 to"},
      {"dense relu dense", "layer 0: dense needs a number"},
      {"128 dense", "write dense(128)"},
      {"relu(3) dense", "no argument"},
      {"softmax dense", "only be the last"},
      {"relu", "no dense layer"},
      {"dense(4)", "3 classes"},
      {"dense(2000000000) dense", "limit of 2147483647 parameters"},
      {deep, "limit of 1024 layers"},
  };
  for (size_t i = 0; i < COUNT(cases); i++) {
    assert_refused(CREATE(&model, "layers", cases[i][0]), MINNOW_BAD_USAGE, cases[i][1]);
    assert_null(model);
  }
}

static void it_learns_and_every_way_of_asking_agrees(void **state) {
  (void)state;
  minnow_model *model;
  minnow_evaluation *evaluation;
  minnow_predictor *predictor;
  static float whole[ROWS][CLASSES], by_row[ROWS][CLASSES];
  MUST(CREATE(&model, "epochs", "20"));
  MUST(minnow_train(model, data, NULL));
  MUST(minnow_evaluate(model, data, &evaluation));
  MUST(minnow_predict(model, data, 0, 100, whole[0]));
  MUST(minnow_predict(model, data, 100, ROWS - 100, whole[100]));
  MUST(minnow_predictor_create(model, &predictor));
  double loss = 0;
  for (int row = 0; row < ROWS; row++) {
    MUST(minnow_predictor_run(predictor, inputs[row], 1, by_row[row]));
    const char *class = minnow_model_class(model, minnow_model_decide(model, by_row[row]));
    assert_int_equal(strtol(class, NULL, 10), labels[row]);
    loss -= logf(by_row[row][row % CLASSES]) / ROWS;
  }
  assert_memory_equal(whole, by_row, sizeof whole);
  assert_true(fabs(minnow_evaluation_score(evaluation)->loss - loss) < 1e-6);
  assert_int_equal(minnow_evaluation_confusion(evaluation, 1, 1), ROWS / CLASSES);
  assert_int_equal(minnow_evaluation_confusion(evaluation, 1, 2), 0);
  float broken[FEATURES] = {NAN};
  assert_refused(minnow_predictor_run(predictor, broken, 1, by_row[0]), MINNOW_BAD_DATA, "finite");
  assert_refused(minnow_predict(model, data, ROWS, 1, whole[0]), MINNOW_BAD_USAGE, "300 rows");
  minnow_predictor_free(predictor);
  minnow_evaluation_free(evaluation);
  minnow_model_free(model);
}

enum { HIDDEN_WEIGHTS = 128 * FEATURES };

static void train_in_calls(int calls, const char *epochs, const char *seed, float *weights) {
  minnow_model *model;
  MUST(CREATE(&model, "epochs", epochs, "seed", seed, "batch", "200"));
  while (calls--)
    MUST(minnow_train(model, data, NULL));
  MUST(minnow_model_get_weights(model, "0.weight", weights, HIDDEN_WEIGHTS));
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

static int stop_after_epoch_1(const minnow_event *event, void *epochs) {
  *(int *)epochs += event->kind == MINNOW_EVENT_EPOCH;
  return event->kind == MINNOW_EVENT_EPOCH && event->epoch == 1;
}

static void an_observer_stops_it_and_divergence_keeps_sound_weights(void **state) {
  (void)state;
  static float stopped[HIDDEN_WEIGHTS], wanted[HIDDEN_WEIGHTS];
  minnow_model *model;
  int epochs = 0;
  MUST(CREATE(&model, "batch", "200"));
  minnow_options_observe(minnow_model_options(model), stop_after_epoch_1, &epochs);
  assert_int_equal(minnow_train(model, data, NULL), MINNOW_STOPPED);
  assert_int_equal(epochs, 2);
  MUST(minnow_options_set(minnow_model_options(model), "lr", "1e30"));
  assert_refused(minnow_train(model, data, NULL), MINNOW_DIVERGED, "epoch 2");
  MUST(minnow_model_get_weights(model, "0.weight", stopped, HIDDEN_WEIGHTS));
  train_in_calls(1, "2", "0", wanted);
  assert_memory_equal(stopped, wanted, sizeof wanted);
  minnow_model_free(model);
}

static int meddle(const minnow_event *event, void *model) {
  static const float zeros[CLASSES];
  (void)event;
  assert_refused(minnow_options_set(minnow_model_options(model), "lr", "0"), MINNOW_BAD_USAGE,
                 "while it trains");
  assert_refused(minnow_model_set_weights(model, "2.bias", zeros, CLASSES), MINNOW_BAD_USAGE,
                 "while it trains");
  assert_refused(minnow_train(model, data, NULL), MINNOW_BAD_USAGE, "while it trains");
  return 1;
}

static void an_observer_cannot_change_the_model(void **state) {
  (void)state;
  minnow_model *model;
  MUST(CREATE(&model, "epochs", "1"));
  minnow_options_observe(minnow_model_options(model), meddle, model);
  assert_int_equal(minnow_train(model, data, NULL), MINNOW_STOPPED);
  MUST(minnow_options_set(minnow_model_options(model), "lr", "0"));
  minnow_model_free(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(bad_options_are_explained),
      cmocka_unit_test(layers_are_read_as_people_type_them),
      cmocka_unit_test(it_learns_and_every_way_of_asking_agrees),
      cmocka_unit_test(an_observer_cannot_change_the_model),
      cmocka_unit_test(training_goes_on_where_it_left_off),
      cmocka_unit_test(it_works_after_fork_and_restores_the_floating_point_mode),
      cmocka_unit_test(an_observer_stops_it_and_divergence_keeps_sound_weights),
  };
  return cmocka_run_group_tests(tests, make_data, free_data);
}

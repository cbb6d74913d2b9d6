/* What each public call does with an ensemble. The right answers come from its nets, one by one. */
#include "support/files.h"
#include "support/heap.h"

#include "base/base.h"

#include <math.h>

enum { ROWS = 150, MOST_NETS = 70, MOST_FEATURES = 12 };

static minnow_model *nets[MOST_NETS], *ensemble;
static size_t net_count, starts, unseen_notes, unseen, other_notes;
static minnow_data *data;
static char last_device[16];

static int watch(const minnow_event *event, void *context) {
  if (event->kind == MINNOW_EVENT_START)
    starts++, snprintf(last_device, sizeof last_device, "%s", event->device);
  if (event->kind == MINNOW_EVENT_NOTE)
    event->topic ? (unseen_notes++, unseen += event->count) : other_notes++;
  return context && event->kind == MINNOW_EVENT_PROGRESS;
}

static int release(void **state) {
  while (net_count)
    minnow_model_free(nets[--net_count]);
  minnow_model_free(ensemble);
  minnow_data_free(data);
  ensemble = NULL, data = NULL;
  return leave_scratch(state);
}

/* `towns` has a letter for each category in turn, or a blank for a missing cell. With a blank, some
 * sizes are missing too. */
static void write_table(const char *path, const char *towns, double offset) {
  FILE *file = fopen(path, "w");
  fputs("size,town,age,price,kind\n", file);
  for (size_t row = 0; row < ROWS; row++) {
    double size = sin((double)row * 1.7), age = (double)(row * 7 % 11);
    char town = towns[row % strlen(towns)];
    if (town != ' ' || row % 2)
      fprintf(file, "%.3f", size);
    fprintf(file, ",%c,%.1f,%.3f,%s\n", town, age + offset, 50 + 9 * size + age + town % 3,
            size + town % 2 > 0.5 ? "yes" : "no");
  }
  fclose(file);
}

static void add_listed(const char *path, const char *const *settings) {
  minnow_options *options;
  assert_ok(minnow_options_create(&options));
  set_all(options,
          SETTINGS("layers", "dense(5) tanh dense", "epochs", "2", "lr", "0.05", "device", "cpu"));
  set_all(options, settings);
  minnow_data *rows;
  assert_ok(minnow_data_read(path, MINNOW_FOR_TRAINING, NULL, options, &rows));
  assert_ok(minnow_model_create(options, rows, &nets[net_count]));
  assert_ok(minnow_train(nets[net_count++], rows, NULL));
  minnow_data_free(rows);
  minnow_options_free(options);
}
#define ADD(path, ...) add_listed(path, SETTINGS(__VA_ARGS__))
#define PRICE "target", "price", "drop", "kind"

/* Combines the nets, passes the ensemble through its file, and reads `path` for it. */
static void combine(const char *path) {
  minnow_model_free(ensemble);
  minnow_data_free(data);
  assert_ok(minnow_model_combine((const minnow_model **)nets, net_count, &ensemble));
  assert_ok(minnow_model_save(ensemble, "ensemble"));
  minnow_model_free(ensemble);
  assert_ok(minnow_model_load("ensemble", &ensemble));
  minnow_options *options = minnow_model_options(ensemble);
  assert_ok(minnow_options_set(options, "device", device_under_test()));
  assert_ok(minnow_data_read(path, MINNOW_FOR_EVALUATION, ensemble, NULL, &data));
  minnow_options_observe(options, watch, NULL);
  starts = unseen_notes = unseen = other_notes = 0;
}

static void assert_near(double found, double wanted, double tolerance) {
  assert_within(found, wanted, tolerance * fmax(1, fabs(wanted)));
}

/* minnow_predict, in two parts, and the predictor both give the mean of the nets' outputs. */
static void assert_mean(double *means, double predictor_tolerance) {
  static float outputs[ROWS * 2], inputs[ROWS * MOST_FEATURES];
  size_t width = minnow_model_outputs(ensemble);
  memset(means, 0, ROWS * width * sizeof *means);
  for (size_t i = 0; i < net_count; i++) {
    bool lone = minnow_model_outputs(nets[i]) < width;
    assert_ok(minnow_predict(nets[i], data, 0, ROWS, outputs));
    for (size_t at = 0; at < ROWS * width; at++)
      means[at] += (!lone    ? outputs[at]
                    : at % 2 ? outputs[at / 2]
                             : 1. - outputs[at / 2]) /
                   (double)net_count;
  }
  assert_ok(minnow_predict(ensemble, data, 0, 7, outputs));
  assert_ok(minnow_predict(ensemble, data, 7, ROWS - 7, outputs + 7 * width));
  for (size_t at = 0; at < ROWS * width; at++)
    assert_near(outputs[at], means[at], 1e-5);
  minnow_predictor *predictor;
  assert_ok(minnow_model_encode(ensemble, data, 0, ROWS, inputs));
  assert_ok(minnow_predictor_create(ensemble, &predictor));
  assert_ok(minnow_predictor_run(predictor, inputs, ROWS, outputs));
  minnow_predictor_free(predictor);
  for (size_t at = 0; at < ROWS * width; at++)
    assert_near(outputs[at], means[at], predictor_tolerance);
}

/* Of the last or, with `before` 1, the last but one of each row's cells in "new.csv". */
static void read_truths(int before, double *truths) {
  size_t size;
  char *text = (char *)read_file("new.csv", &size), *line = strchr(text, '\n') + 1;
  for (size_t row = 0; row < ROWS; row++, line = strchr(line, '\n') + 1) {
    for (int commas = 0; commas < 4 - before; commas++)
      line = strchr(line, ',') + 1;
    truths[row] = before ? (float)strtod(line, NULL) : *line == 'y';
  }
  free(text);
}

static void assert_classifies(const char *loss_name) {
  double means[ROWS * 2], truths[ROWS], loss = 0, wrong = 0;
  assert_mean(means, 1e-5);
  read_truths(0, truths);
  size_t width = minnow_model_outputs(ensemble), found_yes = 0;
  for (size_t row = 0; row < ROWS; row++) {
    double yes = means[row * width + width - 1];
    loss -= log(truths[row] == 1 ? yes : 1 - yes) / ROWS;
    wrong += (yes > 0.5) != truths[row];
    found_yes += yes > 0.5 && truths[row] == 1;
  }
  minnow_evaluation *evaluation;
  assert_ok(minnow_evaluate(ensemble, data, &evaluation));
  assert_near(minnow_evaluation_score(evaluation)->loss, loss, 1e-5);
  assert_near(minnow_evaluation_score(evaluation)->error, wrong / ROWS, 0);
  assert_int_equal(minnow_evaluation_confusion(evaluation, 1, 1), found_yes);
  assert_string_equal(minnow_options_get(minnow_model_options(ensemble), "loss"), loss_name);
  minnow_evaluation_free(evaluation);
}

/* They differ in categories, means, scaling, layers and loss. */
static void add_mixed_classifiers(void) {
  write_table("one.csv", "abc", 0);
  write_table("other.csv", "bdd", 3);
  write_table("new.csv", "abcde ", 0);
  ADD("one.csv", "loss", "binary-cross-entropy");
  ADD("other.csv", "layers", "dense(3) gelu dense(4) sigmoid dense");
  ADD("other.csv", "scale", "none", "no-bias", "true");
}

static void unlike_classifiers_are_averaged(void **state) {
  (void)state;
  add_mixed_classifiers();
  combine("new.csv");
  assert_int_equal(minnow_model_outputs(ensemble), 2);
  assert_int_equal(minnow_model_features(ensemble), 3 + 4);
  assert_string_equal(minnow_model_category(ensemble, 1, 3), "d");
  assert_classifies("cross-entropy");
}

static void lone_outputs_stay_lone(void **state) {
  (void)state;
  write_table("new.csv", "abc", 0);
  ADD("new.csv", "loss", "binary-cross-entropy");
  ADD("new.csv", "loss", "binary-cross-entropy", "seed", "1");
  combine("new.csv");
  assert_int_equal(minnow_model_outputs(ensemble), 1);
  assert_classifies("binary-cross-entropy");
  for (int i = 0; i < 2; i++) { /* so sure of "yes" that float32 rounds it to 1 */
    const char *weight = i ? "members.1.2.weight" : "members.0.2.weight";
    assert_ok(minnow_model_set_weights(ensemble, weight, (float[5]){0}, 5));
    assert_ok(minnow_model_set_weights(ensemble, i ? "members.1.2.bias" : "members.0.2.bias",
                                       (float[]){30}, 1));
  }
  minnow_evaluation *evaluation;
  assert_ok(minnow_evaluate(ensemble, data, &evaluation));
  const minnow_score *score = minnow_evaluation_score(evaluation);
  assert_near(score->loss, 30 * score->error, 1e-6);
  minnow_evaluation_free(evaluation);
}

static void a_lone_output_joins_a_pair_of_sigmoids(void **state) {
  (void)state;
  write_table("new.csv", "abc", 0);
  ADD("new.csv", "loss", "binary-cross-entropy");
  ADD("new.csv", "loss", "binary-cross-entropy", "layers", "dense(2)");
  combine("new.csv");
  assert_int_equal(minnow_model_outputs(ensemble), 2);
  double means[ROWS * 2], truths[ROWS], loss = 0;
  assert_mean(means, 1e-5);
  read_truths(0, truths);
  for (size_t at = 0; at < COUNT(means); at++)
    loss -= log(truths[at / 2] == (double)(at % 2) ? means[at] : 1 - means[at]) / (2 * ROWS);
  minnow_evaluation *evaluation;
  assert_ok(minnow_evaluate(ensemble, data, &evaluation));
  assert_near(minnow_evaluation_score(evaluation)->loss, loss, 1e-5);
  minnow_evaluation_free(evaluation);
}

/* Folds share the rows that they are given, unless a cell is missing or an offset is large. */
static void folds_are_averaged_in_the_targets_units(void **state) {
  (void)state;
  static const struct {
    const char *towns;
    double offset, tolerance; /* the predictor's float32 inputs lose digits of an offset */
  } cases[] = {{"abc", 0, 1e-5}, {"abc ", 0, 1e-5}, {"abc", 1e6, 1e-2}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    write_table("new.csv", cases[i].towns, cases[i].offset);
    for (; net_count < (i ? 4 : MOST_NETS);) {
      const char *number = (const char *[]){"0", "1", "2"}[net_count % 3];
      ADD("new.csv", PRICE, "folds", "3", "fold", number, "seed", net_count % 2 ? "1" : "0");
    }
    combine("new.csv");
    double means[ROWS], truths[ROWS], squares = 0;
    assert_mean(means, cases[i].tolerance);
    read_truths(1, truths);
    for (size_t row = 0; row < ROWS; row++)
      squares += pow(means[row] - truths[row], 2) / ROWS;
    minnow_evaluation *all, *first;
    assert_ok(minnow_evaluate(ensemble, data, &all));
    assert_ok(minnow_evaluate(nets[0], data, &first));
    const minnow_score *score = minnow_evaluation_score(all), *own = minnow_evaluation_score(first);
    assert_near(score->rmse, sqrt(squares), 1e-5);
    assert_near(minnow_evaluation_fit(all, 0)->rmse, sqrt(squares), 1e-5);
    assert_near(score->loss, squares * own->loss / pow(own->rmse, 2), 1e-5);
    assert_true(isnan(score->error));
    minnow_evaluation_free(all);
    minnow_evaluation_free(first);
    while (net_count)
      minnow_model_free(nets[--net_count]);
  }
}

static void derivatives_match_differences_and_allocate_nothing(void **state) {
  (void)state;
  enum { FEATURES = 7 };
  static float inputs[ROWS][FEATURES], outputs[ROWS][2], derivatives[ROWS][2][FEATURES];
  add_mixed_classifiers();
  combine("new.csv");
  minnow_predictor *predictor;
  assert_ok(minnow_model_encode(ensemble, data, 0, ROWS, *inputs));
  assert_true(isnan(inputs[5][1]) && isnan(inputs[5][4]));
  assert_ok(minnow_predictor_create(ensemble, &predictor));
  heap_refuse(0, 0);
  assert_ok(minnow_predictor_derive(predictor, *inputs, ROWS, *outputs, **derivatives));
  assert_int_equal(heap.requests, 0);
  for (size_t row = 0; row < ROWS; row++)
    for (size_t i = 0; i < FEATURES; i++) {
      float moved[2][FEATURES], ends[2][2], step = 1.0F / 128;
      for (size_t at = 0; at < (size_t)2 * FEATURES; at++)
        moved[at / FEATURES][at % FEATURES] = inputs[row][at % FEATURES];
      moved[0][i] -= step, moved[1][i] += step;
      assert_ok(minnow_predictor_run(predictor, *moved, 2, *ends));
      for (size_t o = 0; o < 2; o++)
        assert_near(derivatives[row][o][i], (ends[1][o] - ends[0][o]) / (2 * step), 1e-4);
    }
  minnow_predictor_free(predictor);
}

static void arrays_have_every_members_categories(void **state) {
  (void)state;
  static float inputs[ROWS * MOST_FEATURES], wanted[ROWS * 2], found[ROWS * 2];
  add_mixed_classifiers();
  write_table("new.csv", "abcde", 0);
  combine("new.csv");
  minnow_data *array;
  assert_ok(minnow_model_encode(ensemble, data, 0, ROWS, inputs));
  assert_ok(minnow_data_wrap(inputs, MINNOW_FLOAT32, ROWS, 7, &array));
  assert_ok(minnow_predict(ensemble, data, 0, ROWS, wanted));
  assert_ok(minnow_predict(ensemble, array, 0, ROWS, found));
  assert_memory_equal(found, wanted, sizeof found);
  minnow_data_free(array);
  assert_ok(minnow_data_wrap(inputs, MINNOW_FLOAT32, ROWS, 6, &array));
  assert_fails(minnow_predict(ensemble, array, 0, ROWS, found), MINNOW_BAD_DATA, "takes 7");
  minnow_data_free(array);
}

static void the_observer_hears_each_thing_once(void **state) {
  (void)state;
  float outputs[ROWS * 2];
  add_mixed_classifiers();
  write_table("new.csv", "abcde ", 1000);
  combine("new.csv");
  minnow_options *options = minnow_model_options(ensemble);
  assert_ok(minnow_options_set(options, "device", "plain"));
  assert_ok(minnow_predict(ensemble, data, 0, ROWS, outputs));
  assert_true(starts == 1 && unseen_notes == 1 && other_notes == 1); /* the ages are far out */
  assert_int_equal(unseen, ROWS / 6);                                /* only "e" */
  assert_string_equal(last_device, "plain");
  *last_device = 0, unseen = 0;
  assert_ok(minnow_predict(minnow_model_member(ensemble, 0), data, 0, ROWS, outputs));
  assert_string_equal(last_device, "plain");
  assert_int_equal(unseen, 2 * ROWS / 6);
  minnow_options_observe(options, watch, options);
  assert_int_equal(minnow_predict(ensemble, data, 0, ROWS, outputs), MINNOW_STOPPED);
}

static void it_describes_itself_and_refuses_what_needs_one_net(void **state) {
  (void)state;
  add_mixed_classifiers();
  combine("new.csv");
  size_t parameters = 0, faults;
  for (size_t i = 0; i < net_count; i++)
    parameters += minnow_model_parameters(nets[i]);
  assert_int_equal(minnow_model_parameters(ensemble), parameters);
  assert_string_equal(minnow_model_layer(ensemble, 0)->text, "ensemble(3)");
  assert_string_equal(minnow_model_tensor(ensemble, 4 + 6 + 1)->name, "members.2.2.weight");
  assert_true(!minnow_model_layer(ensemble, 1) && !minnow_model_tensor(ensemble, 12) &&
              !minnow_model_member(ensemble, 3) && !minnow_model_member(nets[0], 0));
  float found[10], wanted[10];
  assert_ok(minnow_model_get_weights(ensemble, "members.2.2.weight", found, 10));
  assert_ok(minnow_model_get_weights(nets[2], "2.weight", wanted, 10));
  assert_memory_equal(found, wanted, sizeof found);
  static const char *const strangers[] = {"2.weight", "members.3.2.weight", "members.02.2.weight"};
  for (size_t i = 0; i < COUNT(strangers); i++)
    assert_fails(minnow_model_get_weights(ensemble, strangers[i], found, 10), MINNOW_BAD_USAGE,
                 strangers[i]);
  assert_fails(minnow_train(ensemble, data, NULL), MINNOW_BAD_USAGE, "minnow_model_member");
  assert_fails(minnow_check(ensemble, data, &faults), MINNOW_BAD_USAGE, "minnow_model_member");
  assert_fails(minnow_predict_layer(ensemble, data, 0, 0, 1, found), MINNOW_BAD_USAGE, "member");
  assert_fails(minnow_model_save_checkpoint(ensemble, "run"), MINNOW_BAD_USAGE, "no run");

  minnow_model **copy = &nets[net_count++];
  assert_ok(
      minnow_model_combine((const minnow_model *[]){minnow_model_member(ensemble, 2)}, 1, copy));
  const char *text, *original;
  assert_ok(minnow_model_metadata(*copy, &text));
  assert_ok(minnow_model_metadata(nets[2], &original));
  assert_string_equal(text, original);
  assert_ok(minnow_train(*copy, data, NULL));
  copy = &nets[net_count++];
  assert_ok(minnow_model_combine((const minnow_model *[]){nets[0], ensemble}, 2, copy));
  assert_string_equal(minnow_model_layer(*copy, 0)->text, "ensemble(4)");
}

static void nets_for_other_jobs_do_not_combine(void **state) {
  (void)state;
  minnow_model *made;
  write_table("new.csv", "abc", 0);
  ADD("new.csv", PRICE);
  ADD("new.csv", "target", "price", "drop", "kind,age");
  ADD("new.csv", "drop", "price");
  ADD("new.csv", "target", "age", "drop", "kind,price", "loss", "mse");
  static const char *const faults[] = {"other input columns", "other classes", "other targets"};
  for (size_t i = 0; i < COUNT(faults); i++) {
    const minnow_model *pair[] = {nets[i == 2], nets[i + 1]};
    assert_fails(minnow_model_combine(pair, 2, &made), MINNOW_BAD_USAGE, faults[i]);
    assert_null(made);
  }
  assert_fails(minnow_model_combine(NULL, 0, &made), MINNOW_BAD_USAGE, "no models");
  static const minnow_model *crowd[100001];
  for (size_t i = 0; i < COUNT(crowd); i++)
    crowd[i] = nets[0];
  assert_fails(minnow_model_combine(crowd, COUNT(crowd), &made), MINNOW_BAD_USAGE, "100000");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, release)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(unlike_classifiers_are_averaged),
      TEST(lone_outputs_stay_lone),
      TEST(a_lone_output_joins_a_pair_of_sigmoids),
      TEST(folds_are_averaged_in_the_targets_units),
      TEST(derivatives_match_differences_and_allocate_nothing),
      TEST(arrays_have_every_members_categories),
      TEST(the_observer_hears_each_thing_once),
      TEST(it_describes_itself_and_refuses_what_needs_one_net),
      TEST(nets_for_other_jobs_do_not_combine),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Held-out rows, early stopping, and resuming from wherever a run can be stopped. */
#include "math/random.h"
#include "prepare/holdout.h"
#include "support/files.h"

#include <math.h>

enum { ROWS = 240, FEATURES = 16, MOST_EPOCHS = 400 };

static float inputs[ROWS][FEATURES], targets[ROWS], weights[ROWS];
static int32_t labels[ROWS];

/* Sorted classes of 160, 79 and 1 rows. They are mostly noise, so that a net soon overfits. */
static minnow_data *make_data(bool classes, bool weighted) {
  for (Key row = 0; row < ROWS; row++) {
    labels[row] = (row >= 160) + (row == ROWS - 1);
    for (Key i = 0; i < FEATURES; i++)
      inputs[row][i] = random_fraction(row, i) + (i ? 0 : 0.5F * (float)labels[row]);
    targets[row] = inputs[row][1] + random_fraction(row, FEATURES);
    weights[row] = (float)(row % 3);
  }
  minnow_data *data;
  assert_ok(minnow_data_wrap(inputs, MINNOW_FLOAT32, ROWS, FEATURES, &data));
  assert_ok(classes ? minnow_data_set_labels(data, labels)
                    : minnow_data_set_targets(data, targets, MINNOW_FLOAT32, 1));
  assert_ok(minnow_data_set_row_weights(data, weighted ? weights : NULL));
  return data;
}

static minnow_model *create(const minnow_data *data, const char *const *settings) {
  minnow_options *options;
  minnow_model *model;
  assert_ok(minnow_options_create(&options));
  set_all(options, SETTINGS("device", "cpu", "threads", "1", "lr", "0.01"));
  set_all(options, settings);
  assert_ok(minnow_model_create(options, data, &model));
  minnow_options_free(options);
  return model;
}

typedef struct {
  int events, stop_at; /* counted from 1 */
  size_t held_out;
  int64_t epochs, best;
  minnow_score train[MOST_EPOCHS], validation[MOST_EPOCHS];
} Watch;

static int watch_run(const minnow_event *event, void *context) {
  Watch *watch = context;
  if (event->kind == MINNOW_EVENT_START)
    watch->held_out = event->held_out;
  if (event->kind == MINNOW_EVENT_EPOCH || event->kind == MINNOW_EVENT_PAST_EPOCH) {
    assert_int_equal(event->epoch, watch->epochs++);
    if (event->train && event->epoch < MOST_EPOCHS)
      watch->train[event->epoch] = *event->train;
    if (event->validation && event->epoch < MOST_EPOCHS)
      watch->validation[event->epoch] = *event->validation;
  }
  if (event->kind == MINNOW_EVENT_BEST)
    watch->best = event->epoch;
  return event->kind != MINNOW_EVENT_NOTE && ++watch->events == watch->stop_at;
}

static Status train(minnow_model *model, const minnow_data *data, Watch *watch, int stop_at) {
  *watch = (Watch){.stop_at = stop_at, .best = -1};
  minnow_options_observe(minnow_model_options(model), watch_run, watch);
  return minnow_train(model, data, NULL);
}

static void splits_are_seeded_and_stratified(void **state) {
  (void)state;
  minnow_data *data = make_data(true, false);
  minnow_options *options;
  assert_ok(minnow_options_create(&options));
  int times_held[ROWS] = {0};
  for (int seed = 0; seed < 400; seed++) {
    char text[16];
    snprintf(text, sizeof text, "%d", seed);
    set_all(options, SETTINGS("validation", "0.25", "no-shuffle", "true", "seed", text));
    Holdout holdout;
    assert_ok(mn_hold_out(options, data, &holdout));
    int seen[ROWS] = {0}, held[3] = {0};
    for (size_t i = 0; i < ROWS; i++) {
      assert_false(seen[holdout.rows[i]]++);
      held[labels[holdout.rows[i]]] += i >= holdout.training;
      times_held[holdout.rows[i]] += i >= holdout.training;
    }
    assert_true(held[0] == 40 && held[1] == 20 && held[2] == 0);
    free(holdout.rows);
  }
  for (int row = 0; row < ROWS - 1; row++) /* 100, give or take 4.5 deviations */
    assert_in_range(times_held[row], 60, 140);
  minnow_options_free(options);
  minnow_data_free(data);
}

static void a_class_does_not_pay_for_those_of_one_row(void **state) {
  (void)state;
  minnow_data *data = make_data(true, false);
  for (int row = 0; row < ROWS; row++)
    labels[row] = row < 90 ? row : row < 100 ? 90 : 91;
  assert_ok(minnow_data_set_labels(data, labels));
  minnow_model *model = create(data, SETTINGS("validation", "0.1"));
  Holdout holdout;
  assert_ok(mn_hold_out(minnow_model_options(model), data, &holdout));
  assert_int_equal(holdout.held_out, 1 + 14);
  assert_true(labels[holdout.rows[holdout.training]] == 90 &&
              labels[holdout.rows[holdout.training + 1]] == 91);
  free(holdout.rows);
  minnow_model_free(model);
  minnow_data_free(data);
}

static void held_out_rows_touch_neither_scaling_nor_weights(void **state) {
  (void)state;
  minnow_data *data = make_data(false, false);
  for (int pass = 0; pass < 2; pass++) {
    minnow_model *model = create(data, SETTINGS("validation", "0.3", "epochs", "2"));
    assert_ok(minnow_train(model, data, NULL));
    assert_ok(minnow_model_save(model, pass ? "changed" : "first"));
    Holdout holdout;
    assert_ok(mn_hold_out(minnow_model_options(model), data, &holdout));
    assert_int_equal(holdout.held_out, 72);
    for (size_t i = holdout.training; i < ROWS; i++)
      inputs[holdout.rows[i]][3] = targets[holdout.rows[i]] = 50;
    assert_ok(minnow_data_set_targets(data, targets, MINNOW_FLOAT32, 1));
    free(holdout.rows);
    minnow_model_free(model);
  }
  assert_same_files("first", "changed");
  minnow_data_free(data);
}

static void rows_of_weight_0_touch_neither_scaling_nor_weights(void **state) {
  (void)state;
  for (int wild = 0; wild < 2; wild++) {
    minnow_data *data = make_data(false, true);
    for (int row = 0; wild && row < ROWS; row += 3)
      inputs[row][0] = targets[row] = -9999;
    assert_ok(minnow_data_set_targets(data, targets, MINNOW_FLOAT32, 1));
    minnow_model *model = create(data, SETTINGS("layers", "dense(4) tanh dense", "epochs", "2"));
    assert_ok(minnow_train(model, data, NULL));
    assert_ok(minnow_model_save(model, wild ? "wild" : "tame"));
    minnow_model_free(model);
    minnow_data_free(data);
  }
  assert_same_files("wild", "tame");
}

static void it_stops_after_its_patience_and_keeps_the_best(void **state) {
  (void)state;
  static Watch watch;
  for (int classes = 0; classes < 2; classes++) {
    minnow_data *data = make_data(classes, false);
    minnow_model *model = create(data, SETTINGS("validation", "0.25", "patience", "6"));
    assert_ok(train(model, data, &watch, 0));
    assert_int_equal(watch.held_out, 60);
    assert_int_equal(watch.epochs, watch.best + 1 + 6);
    minnow_score train = watch.train[watch.best], validation = watch.validation[watch.best];
    for (int64_t epoch = 0; epoch < watch.epochs; epoch++)
      assert_true(watch.validation[epoch].loss >= validation.loss);
    /* The two parts make up the whole, as the kept weights score it. */
    minnow_evaluation *whole;
    assert_ok(minnow_evaluate(model, data, &whole));
    assert_true(train.rows == 180 && validation.rows == 60);
    assert_within(minnow_evaluation_score(whole)->loss, 0.75 * train.loss + 0.25 * validation.loss,
                  1e-6);
    minnow_evaluation_free(whole);
    minnow_model_free(model);
    minnow_data_free(data);
  }
}

static void epochs_alone_are_exact_and_with_patience_the_most(void **state) {
  (void)state;
  static Watch watch;
  const struct {
    const char *const *settings;
    bool held_out, best;
  } cases[] = {{SETTINGS("epochs", "9"), false, false},
               {SETTINGS("epochs", "9", "validation", "0.1"), true, false},
               {SETTINGS("epochs", "9", "patience", "50", "validation", "0.1"), true, true},
               {SETTINGS("epochs", "9", "patience", "50", "validation", "0"), false, true}};
  minnow_data *data = make_data(true, false);
  for (size_t i = 0; i < COUNT(cases); i++) {
    minnow_model *model = create(data, cases[i].settings);
    assert_ok(train(model, data, &watch, 0));
    assert_int_equal(watch.epochs, 9);
    assert_int_equal(watch.held_out, cases[i].held_out ? 24 : 0);
    assert_int_equal(watch.best >= 0, cases[i].best);
    minnow_model_free(model);
  }
  minnow_data_free(data);
}

static void a_run_with_no_end_in_sight_stops_at_the_limit(void **state) {
  (void)state;
  static Watch watch;
  minnow_data *data;
  const float column[] = {0, 1, 2};
  assert_ok(minnow_data_wrap(column, MINNOW_FLOAT32, 3, 1, &data));
  assert_ok(minnow_data_set_targets(data, (float[]){0, 1, 0}, MINNOW_FLOAT32, 1));
  minnow_model *model = create(data, SETTINGS("layers", "dense", "patience", "20000"));
  assert_ok(train(model, data, &watch, 0));
  assert_int_equal(watch.epochs, 10000);
  minnow_model_free(model);
  minnow_data_free(data);
}

/* Rows of weight 0 may hold any label: they steer nothing, held out or not. */
static void weights_count_in_the_loss_that_steers(void **state) {
  (void)state;
  static Watch watch;
  minnow_data *data = make_data(false, true);
  for (int pass = 0; pass < 2; pass++) {
    minnow_model *model =
        create(data, SETTINGS("validation", "0.25", "patience", "4", "scale", "none"));
    assert_ok(train(model, data, &watch, 0));
    assert_ok(minnow_model_save(model, pass ? "changed" : "first"));
    minnow_model_free(model);
    for (int row = 0; row < ROWS; row += 3)
      targets[row] = -100;
    assert_ok(minnow_data_set_targets(data, targets, MINNOW_FLOAT32, 1));
  }
  assert_same_files("first", "changed");
  minnow_data_free(data);
}

static void resume_from_every_event(const minnow_data *data, const char *const *settings) {
  static Watch unbroken, watch;
  minnow_model *model = create(data, settings);
  set_all(minnow_model_options(model), SETTINGS("checkpoint", "unbroken.run"));
  assert_ok(train(model, data, &unbroken, 0));
  assert_ok(minnow_model_save(model, "unbroken"));
  minnow_model_free(model);
  for (int stop_at = 1; stop_at <= unbroken.events; stop_at++) {
    remove("run");
    for (int part = 0; part < 2; part++) {
      model = create(data, settings);
      set_all(minnow_model_options(model), SETTINGS("checkpoint", "run", "resume", "run"));
      bool too_late = unbroken.best >= 0 && stop_at == unbroken.events;
      assert_int_equal(train(model, data, &watch, part ? 0 : stop_at),
                       part || too_late ? MINNOW_OK : MINNOW_STOPPED);
      assert_ok(minnow_model_save(model, "resumed"));
      minnow_model_free(model);
    }
    assert_same_files("unbroken", "resumed");
    assert_same_files("unbroken.run", "run");
    assert_true(watch.epochs == unbroken.epochs && watch.best == unbroken.best);
    assert_true((float)watch.train[0].loss == (float)unbroken.train[0].loss);
  }
}

static void a_resumed_run_has_the_bytes_of_an_unbroken_one(void **state) {
  (void)state;
  minnow_data *classes = make_data(true, false), *values = make_data(false, true);
  resume_from_every_event(classes, SETTINGS("layers", "dense(9) relu dropout(0.3) dense", "epochs",
                                            "3", "schedule", "cosine", "optimizer", "adamw"));
  resume_from_every_event(values,
                          SETTINGS("validation", "0.2", "patience", "2", "eval-every", "2"));
  resume_from_every_event(classes, SETTINGS("shape", "2x2x4", "layers", "conv(3,2) tanh dense",
                                            "optimizer", "sgd", "momentum", "0.9", "epochs", "2",
                                            "class-weight", "balanced", "patience", "1"));
  minnow_data_free(classes);
  minnow_data_free(values);
}

static Status resume(const minnow_data *data, const char *path, const char *const *settings) {
  minnow_model *model = create(data, settings);
  set_all(minnow_model_options(model), SETTINGS("resume", path));
  Status status = minnow_train(model, data, NULL);
  if (!status)
    assert_ok(minnow_model_save(model, "resumed"));
  minnow_model_free(model);
  return status;
}

static void a_checkpoint_is_for_one_job_that_may_go_farther(void **state) {
  (void)state;
  minnow_data *data = make_data(true, false);
  minnow_model *model = create(data, SETTINGS("epochs", "2", "checkpoint", "run"));
  assert_fails(minnow_model_save_checkpoint(model, "run"), MINNOW_BAD_USAGE, "no run");
  assert_ok(minnow_train(model, data, NULL));
  minnow_model_free(model);
  model = create(data, SETTINGS("epochs", "5"));
  assert_ok(minnow_train(model, data, NULL));
  assert_ok(minnow_model_save(model, "unbroken"));
  minnow_model_free(model);
  assert_ok(resume(data, "run", SETTINGS("epochs", "5", "lr", "1e-2", "threads", "2")));
  assert_same_files("unbroken", "resumed");

  static const char *const differences[][3] = {{"lr", "0.1", "with --lr 0.01, not 0.1"},
                                               {"seed", "1", "with --seed 0, not 1"},
                                               {"no-shuffle", "true", "without --no-shuffle"},
                                               {"validation", "0.1", "held out 0 rows, not 24"},
                                               {"layers", "dense", "with --preset table"},
                                               {"no-bias", "true", "without --no-bias"},
                                               {"batch", "all", "with --batch 64, not all"},
                                               {"epochs", "1", "more than --epochs 1"},
                                               {"epochs", NULL, "with --epochs 2;"}};
  for (size_t i = 0; i < COUNT(differences); i++)
    assert_fails(resume(data, "run", SETTINGS("epochs", "2", differences[i][0], differences[i][1])),
                 MINNOW_BAD_USAGE, differences[i][2]);
  assert_fails(resume(data, "unbroken", SETTINGS("epochs", "5")), MINNOW_BAD_DATA,
               "not a checkpoint");
  assert_fails(resume(data, "mistyped", SETTINGS("epochs", "5")), MINNOW_BAD_DATA, "mistyped");
  labels[0] = 1;
  assert_ok(minnow_data_set_labels(data, labels));
  assert_fails(resume(data, "run", SETTINGS("epochs", "2")), MINNOW_BAD_USAGE, "other data");

  /* It opens whole as a model, and as starting weights. */
  assert_ok(minnow_model_load("run", &model));
  assert_ok(minnow_model_save_checkpoint(model, "copy"));
  assert_same_files("run", "copy");
  minnow_model_free(model);
  minnow_model_free(create(data, SETTINGS("init", "run")));
  minnow_data_free(data);
}

static void a_checkpoint_knows_the_file_of_its_starting_weights(void **state) {
  (void)state;
  minnow_data *data = make_data(true, false);
  static const char *const files[][2] = {{"one", "1"}, {"same", "1"}, {"other", "2"}};
  for (size_t i = 0; i < COUNT(files); i++) {
    minnow_model *model = create(data, SETTINGS("epochs", "1", "seed", files[i][1]));
    assert_ok(minnow_model_save(model, files[i][0]));
    minnow_model_free(model);
  }
  minnow_model *model = create(data, SETTINGS("epochs", "1", "init", "one", "checkpoint", "run"));
  assert_ok(minnow_train(model, data, NULL));
  minnow_model_free(model);
  assert_ok(resume(data, "run", SETTINGS("epochs", "2", "init", "same")));
  assert_fails(resume(data, "run", SETTINGS("epochs", "2", "init", "other")), MINNOW_BAD_USAGE,
               "other weights than those of --init other");
  minnow_data_free(data);
}

/* 30 rows are held out, and an epoch has 4 steps. */
static void the_default_rule_can_be_stated(void **state) {
  (void)state;
  static Watch usual, stated;
  minnow_data *data = make_data(true, false);
  minnow_model *model = create(data, SETTINGS("checkpoint", "run"));
  assert_ok(train(model, data, &usual, 0));
  minnow_model_free(model);
  const char *const *rule =
      SETTINGS("validation", "0.125", "patience", "100", "min-gain", "0.0033333333333333335");
  model = create(data, rule);
  assert_ok(train(model, data, &stated, 0));
  minnow_model_free(model);
  assert_true(usual.epochs == stated.epochs && usual.best == stated.best);
  assert_ok(resume(data, "run", rule));
  assert_fails(resume(data, "run", SETTINGS("patience", "100")), MINNOW_BAD_USAGE,
               "--min-gain was");
  assert_fails(resume(data, "typo/new", SETTINGS("checkpoint", "new")), MINNOW_BAD_DATA,
               "typo/new");
  minnow_data_free(data);
}

static void a_wild_held_out_row_is_blamed_on_the_data(void **state) {
  (void)state;
  minnow_data *data = make_data(false, false);
  minnow_model *model = create(data, SETTINGS("patience", "2", "scale", "standard"));
  Holdout holdout;
  assert_ok(mn_hold_out(minnow_model_options(model), data, &holdout));
  inputs[holdout.rows[holdout.training]][0] = 1e30F;
  assert_fails(minnow_train(model, data, NULL), MINNOW_BAD_DATA, "held-out rows");
  free(holdout.rows);
  minnow_model_free(model);
  minnow_data_free(data);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(splits_are_seeded_and_stratified),
      cmocka_unit_test(a_class_does_not_pay_for_those_of_one_row),
      cmocka_unit_test(a_wild_held_out_row_is_blamed_on_the_data),
      scratch_test(the_default_rule_can_be_stated),
      scratch_test(held_out_rows_touch_neither_scaling_nor_weights),
      scratch_test(rows_of_weight_0_touch_neither_scaling_nor_weights),
      cmocka_unit_test(it_stops_after_its_patience_and_keeps_the_best),
      cmocka_unit_test(epochs_alone_are_exact_and_with_patience_the_most),
      cmocka_unit_test(a_run_with_no_end_in_sight_stops_at_the_limit),
      scratch_test(weights_count_in_the_loss_that_steers),
      scratch_test(a_resumed_run_has_the_bytes_of_an_unbroken_one),
      scratch_test(a_checkpoint_is_for_one_job_that_may_go_farther),
      scratch_test(a_checkpoint_knows_the_file_of_its_starting_weights),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A member of a wave: the same as minnow_train makes it, whatever else is in the wave. */
#include "support/sweep_plans.h"
#include "sweep/wave.h"

#include <math.h>

#define TOLERANCE 2e-4

enum { MOST_MEMBERS = 48, MOST_WEIGHTS = 256, MOST_POINTS = 64 };

typedef struct {
  Outcome outcome;
  float weights[MOST_WEIGHTS];
  Point points[MOST_POINTS];
} Result;

static void train_wave(const SweepPlan *plan, uint32_t *members, size_t count, Result *results) {
  Wave wave = {.cohort = member_cohort(plan, *members),
               .count = count,
               .members = members,
               .threads = 1 + count % 2,
               .retention = plan->asked};
  size_t size = plan->cohorts[wave.cohort].parameter_count;
  assert_in_range(size, 1, MOST_WEIGHTS);
  assert_ok(mn_wave_train(plan, &wave));
  assert_true(wave.fraction == 1);
  const Point *points = wave.points;
  for (size_t i = 0; i < count; points += wave.outcomes[i++].point_count) {
    Result *result = memset(&results[members[i]], 0, sizeof *result);
    result->outcome = wave.outcomes[i];
    assert_in_range(result->outcome.point_count, 0, MOST_POINTS);
    memcpy(result->weights, wave.weights + i * size, size * sizeof(float));
    memcpy(result->points, points, (size_t)result->outcome.point_count * sizeof *points);
  }
  free(wave.outcomes);
  free(wave.weights);
  free(wave.points);
}

/* In waves of up to `most`. */
static void train_all(SweepPlan *plan, size_t most, Result *results) {
  assert_ok(mn_plan_start(plan, 0, 1, 1));
  uint32_t members[MOST_MEMBERS];
  assert_in_range(plan->space.configurations * plan->space.seeds * plan->space.folds, 1,
                  MOST_MEMBERS);
  for (size_t place = 0; place < plan->work; place++)
    members[place] = (uint32_t)mn_member_at(plan, place);
  for (const Cohort *cohort = plan->cohorts; cohort < plan->cohorts + plan->cohort_count; cohort++)
    for (size_t at = 0; at < cohort->work; at += most)
      train_wave(plan, members + cohort->first + at, min_size(most, cohort->work - at), results);
}

static void assert_scores(const Record *record, const minnow_event *event) {
  const minnow_score *scores[] = {event->train, event->validation, event->test};
  for (size_t set = 0; set < SCORE_COUNT; set++) {
    assert_same_score(record->sets[set].loss, scores[set] ? scores[set]->loss : NAN, TOLERANCE);
    assert_same_score(record->sets[set].error, scores[set] ? scores[set]->error : NAN, TOLERANCE);
    assert_same_score(record->sets[set].rmse, scores[set] ? scores[set]->rmse : NAN, TOLERANCE);
  }
}

typedef struct {
  const Result *result;
  int epochs, points;
} Watch;

static int compare_epoch(const minnow_event *event, void *context) {
  Watch *watch = context;
  const Outcome *outcome = &watch->result->outcome;
  if (event->kind != MINNOW_EVENT_EPOCH)
    return 0;
  watch->epochs++;
  if (event->train) {
    assert_in_range(watch->points + 1, 1, outcome->point_count);
    assert_int_equal(watch->result->points[watch->points].epoch, event->epoch);
    assert_scores(&watch->result->points[watch->points++].scores, event);
  }
  if (event->train && event->epoch == outcome->kept_epoch)
    assert_scores(&outcome->scores, event);
  return 0;
}

/* Trains a new model from nothing but the options that the member's own has. */
static void assert_as_alone(const SweepPlan *plan, size_t member, const Result *result,
                            const minnow_data *data) {
  minnow_model *model, *alone;
  Watch watch = {.result = result};
  assert_ok(mn_member_model(plan, member, &result->outcome, result->weights, &model));
  minnow_options_observe(minnow_model_options(model), compare_epoch, &watch);
  assert_ok(minnow_model_create(minnow_model_options(model), data, &alone));
  assert_ok(minnow_train(alone, data, minnow_data_test(data)));
  assert_int_equal(result->outcome.epochs, watch.epochs);
  assert_int_equal(result->outcome.point_count, watch.points);
  for (size_t i = 0; i < alone->net.parameter_count; i++)
    assert_within(model->parameters[i], alone->parameters[i],
                  TOLERANCE * (1 + fabsf(alone->parameters[i])));
  const char *metadata, *wanted;
  assert_ok(minnow_model_metadata(model, &metadata));
  assert_ok(minnow_model_metadata(alone, &wanted));
  assert_string_equal(metadata, wanted);
  minnow_model_free(model);
  minnow_model_free(alone);
}

static void assert_same_result(const Result *one, const Result *other) {
  assert_memory_equal(&one->outcome, &other->outcome, offsetof(Outcome, point_count));
  assert_memory_equal(one->weights, other->weights, sizeof one->weights);
}

/* Frees the data, and returns how many cohorts there are. */
static size_t check_sweep(minnow_data *data, const char *const *settings) {
  static Result whole[MOST_MEMBERS], cut[MOST_MEMBERS];
  SweepPlan *plan = NULL;
  assert_ok(remake(&plan, data, settings, SETTINGS("curves", "true")));
  train_all(plan, MOST_MEMBERS, whole);
  size_t count = plan->work;
  size_t cohorts = plan->cohort_count;
  for (size_t member = 0; member < count; member++)
    assert_as_alone(plan, member, &whole[member], data);
  assert_ok(remake(&plan, data, settings, NULL));
  train_all(plan, 5, cut);
  for (size_t member = 0; member < count; member++)
    assert_same_result(&whole[member], &cut[member]);
  assert_ok(remake(&plan, data, settings, SETTINGS("only", "1", "curves", "true")));
  train_all(plan, 1, cut);
  assert_memory_equal(&whole[1], &cut[1], sizeof *cut);
  mn_plan_free(plan);
  minnow_data_free(data);
  return cohorts;
}

typedef struct {
  int rare;      /* how many categories have a single row */
  double offset; /* of the first column */
  Key changed;   /* a row, from 1, whose inputs are others */
} Quirks;

/* With missing cells in a column of numbers and in one of text, and a test set that has both. */
static minnow_data *read_table(Quirks quirks, const char *target) {
  for (int test = 0; test < 2; test++) {
    FILE *file = fopen(test ? "test.csv" : "train.csv", "w");
    fputs("time,size,colour,kind,amount,weight\n", file);
    for (Key row = 0; row < (test ? 9 : ROWS); row++) {
      Key key = row + 1 == quirks.changed ? 999 : row + 100 * (Key)test;
      float size = random_fraction(key, 1), truth = random_fraction(row, 1);
      fprintf(file, "%.3f,", quirks.offset + random_fraction(key, 0));
      fprintf(file, key % 7 ? "%.3f," : ",", size);
      if (row < (Key)quirks.rare)
        fprintf(file, "rare%c", (char)('a' + row));
      else
        fputs(key == 999 ? "new" : (const char *[]){"red", "blue", "", "red", "green"}[key % 5],
              file);
      fprintf(file, ",%s,%.3f,%d\n", truth + random_fraction(row, 2) > 1 ? "yes" : "no",
              50 + 9 * truth + random_fraction(row, 3), 1 + (int)(row % 3));
    }
    fclose(file);
  }
  minnow_data *data = NULL;
  bool amount = !strcmp(target, "amount");
  assert_ok(read_into(&data, "train.csv", MINNOW_FOR_TRAINING, "test", "test.csv", "target", target,
                      "drop", amount ? "kind" : "amount", "sample-weight", "weight", NULL));
  return data;
}

static void members_of_a_table_are_as_they_are_alone(void **state) {
  (void)state;
  const char *const *settings =
      SETTINGS("grid", "lr=0.01,0.05;p=0.1,0.3", "layers", "dense(5) tanh dropout({p}) dense",
               "folds", "3", "seeds", "2", "batch", "8", "epochs", "12", "patience", "2",
               "class-weight", "balanced", "eval-every", "3");
  assert_int_equal(check_sweep(read_table((Quirks){0}, "kind"), settings), 1);
  assert_int_equal(check_sweep(read_table((Quirks){.rare = 1}, "kind"), settings), 2);
  assert_int_equal(times_noted("of train.csv"), 0);
  assert_int_equal(times_noted("of test.csv"), 1);
  check_sweep(read_table((Quirks){.rare = 4, .offset = 1e9}, "amount"),
              SETTINGS("grid", "scale=auto,standard;epochs=0,3", "layers", "dense(4) silu dense",
                       "folds", "7", "lr", "0.02"));
  check_sweep(read_table((Quirks){0}, "kind"),
              SETTINGS("grid", "layers=dense(3) relu dense sigmoid,dense;init=auto,zeros", "epochs",
                       "3", "schedule", "cosine", "batch", "all", "folds", "2", "lr", "0.1"));
}

static void members_of_arrays_are_as_they_are_alone(void **state) {
  (void)state;
  check_sweep(make_arrays(ROWS, false),
              SETTINGS("grid", "optimizer=sgd,adamw;layers=dense(3) tanh dense,dense sigmoid",
                       "range", "momentum=0.1:0.9;patience=1:3", "random", "3", "epochs", "20",
                       "lr", "0.03", "batch", "7"));
  check_sweep(make_arrays(ROWS, true),
              SETTINGS("grid", "layers=conv(3,2) relu conv(2,2) tanh dense,dense;seed=4,9", "shape",
                       "4x4", "folds", "4", "epochs", "3", "eval-every", "0", "batch", "15"));
  check_sweep(make_arrays(4, true), SETTINGS("layers", "dense(2) tanh dense(1)", "loss", "mse",
                                             "seeds", "40", "validation", "0", "epochs", "30",
                                             "patience", "3", "lr", "0.1", "eval-every", "7"));
}

static void members_with_residual_blocks_are_as_they_are_alone(void **state) {
  (void)state;
  const char *layers =
      "dense(4) residual(layernorm dense(3) {act} dropout({p}) dense(4)) dropout({q}) dense";
  assert_int_equal(
      check_sweep(make_arrays(ROWS, true),
                  SETTINGS("layers", layers, "grid", "act=elu,mish;p=0.1,0.3;q=0.2,0.4", "epochs",
                           "4", "patience", "2", "batch", "8")),
      2);
}

static void members_start_from_a_file(void **state) {
  (void)state;
  minnow_data *data = read_table((Quirks){.rare = 2}, "amount");
  minnow_options *options =
      options_of(SETTINGS("layers", "dense(3) tanh dense", "seed", "3"), NULL);
  minnow_model *parent;
  assert_ok(minnow_model_create(options, data, &parent));
  assert_ok(minnow_model_save(parent, "parent"));
  minnow_model_free(parent);
  minnow_options_free(options);
  SweepPlan *plan = NULL;
  assert_fails(
      remake(&plan, data,
             SETTINGS("init", "parent", "grid", "w=3,4", "layers", "dense({w}) tanh dense"), NULL),
      MINNOW_BAD_DATA, "with w=4: ");
  mn_plan_free(plan);
  check_sweep(data, SETTINGS("grid", "init=parent,auto;lr=0.01,0.1", "layers",
                             "dense(3) tanh dense", "folds", "3", "epochs", "2"));
}

static void only_rows_that_differ_get_more_versions(void **state) {
  (void)state;
  minnow_data *data = read_table((Quirks){0}, "kind");
  SweepPlan *plan = NULL;
  assert_ok(
      remake(&plan, data, SETTINGS("preset", "none", "folds", "3", "grid", "batch=2,4"), NULL));
  size_t incomplete = 0;
  for (size_t row = 0; row < ROWS; row++)
    incomplete += row % 7 == 0 || row % 5 == 2;
  assert_ptr_equal(plan->cohorts[0].job.training, plan->cohorts[1].job.training);
  assert_in_range(plan->cohorts->job.training->rows, ROWS + 1, ROWS + 2 * incomplete);
  mn_plan_free(plan);
  minnow_data_free(data);
}

static void a_held_out_row_leaks_into_nothing(void **state) {
  (void)state;
  enum { FOLDS = 4 };
  static Result results[2][FOLDS];
  for (Key row = 1; row < 12; row += 2) {
    minnow_data *data[2];
    SweepPlan *sweeps[2] = {0};
    for (size_t i = 0; i < 2; i++) {
      data[i] = read_table((Quirks){.offset = row % 3 ? 0 : 1e9, .changed = i * row}, "amount");
      assert_ok(remake(&sweeps[i], data[i],
                       SETTINGS("folds", "4", "epochs", "2", "layers", "dense(20) tanh dense",
                                "device", "plain"),
                       NULL));
      train_all(sweeps[i], FOLDS, results[i]);
    }
    int untouched = 0;
    for (size_t fold = 0; fold < FOLDS; fold++) {
      const Outcome *one = &results[0][fold].outcome, *other = &results[1][fold].outcome;
      const char *metadata[2];
      for (size_t i = 0; i < 2; i++)
        assert_ok(minnow_model_metadata(fold_of(sweeps[i], fold)->model, &metadata[i]));
      assert_true(one->ranked != other->ranked);
      if (strcmp(metadata[0], metadata[1]) != 0)
        continue;
      assert_memory_equal(results[0][fold].weights, results[1][fold].weights,
                          sizeof results[0][fold].weights);
      untouched++;
    }
    assert_int_equal(untouched, 1);
    for (size_t i = 0; i < 2; i++) {
      mn_plan_free(sweeps[i]);
      minnow_data_free(data[i]);
    }
  }
}

static void a_member_that_diverges_harms_no_other(void **state) {
  (void)state;
  static Result results[2][MOST_MEMBERS];
  minnow_data *data = make_arrays(ROWS, false);
  SweepPlan *plan = NULL;
  for (int patient = 0; patient < 2; patient++) {
    for (int wild = 0; wild < 2; wild++) {
      assert_ok(
          remake(&plan, data,
                 SETTINGS("grid", wild ? "lr=0.01,1e9" : "lr=0.01,0.02", "optimizer", "sgd",
                          "layers", "dense(3) dense", "epochs", "5", "seeds", "20", "batch", "8"),
                 patient ? SETTINGS("patience", "2") : NULL));
      train_all(plan, MOST_MEMBERS, results[wild]);
    }
    for (size_t seed = 0; seed < 20; seed++) {
      assert_false(results[1][seed].outcome.diverged);
      assert_same_result(&results[0][seed], &results[1][seed]);
      assert_true(results[1][20 + seed].outcome.diverged);
      assert_true(isnan(results[1][20 + seed].outcome.ranked));
    }
  }
  mn_plan_free(plan);
  minnow_data_free(data);
}

static void stop_after_steps(bool begins, void *stop) {
  *(atomic_bool *)stop = !begins;
}

static void a_wave_stops_when_told(void **state) {
  (void)state;
  minnow_data *data = make_arrays(ROWS, true);
  SweepPlan *plan = NULL;
  assert_ok(remake(&plan, data, SETTINGS("epochs", "2000000000", "seeds", "2"), NULL));
  assert_ok(mn_plan_start(plan, 0, 1, 1));
  atomic_bool stop = false;
  Wave wave = {.count = 2,
               .members = (uint32_t[]){0, 1},
               .threads = 1,
               .stop = &stop,
               .stepping = stop_after_steps,
               .context = &stop};
  assert_int_equal(mn_wave_train(plan, &wave), MINNOW_STOPPED);
  free(wave.outcomes);
  free(wave.weights);
  free(wave.points);
  mn_plan_free(plan);
  minnow_data_free(data);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(members_of_a_table_are_as_they_are_alone),
      cmocka_unit_test(members_of_arrays_are_as_they_are_alone),
      cmocka_unit_test(members_with_residual_blocks_are_as_they_are_alone),
      scratch_test(members_start_from_a_file),
      scratch_test(only_rows_that_differ_get_more_versions),
      scratch_test(a_held_out_row_leaks_into_nothing),
      cmocka_unit_test(a_member_that_diverges_harms_no_other),
      cmocka_unit_test(a_wave_stops_when_told)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What a sweep will train: its configurations, folds, cohorts and order, and what it refuses. */
#include "prepare/holdout.h"
#include "support/sweep_plans.h"

#include <math.h>
#include <sys/resource.h>

static minnow_data *data;
static SweepPlan *plan;

static int set_up(void **state) {
  (void)state;
  data = make_arrays(ROWS, true);
  plan = NULL;
  return 0;
}

static int tear_down(void **state) {
  (void)state;
  mn_plan_free(plan);
  minnow_data_free(data);
  return 0;
}

#define MAKE(...) remake(&plan, data, SETTINGS(__VA_ARGS__), NULL)

static const char *value(size_t configuration, size_t index) {
  static Phrase room;
  return mn_axis_value(&plan->space, &plan->space.axes[index], configuration, &room);
}

static void grids_are_read_as_people_type_them(void **state) {
  (void)state;
  const char *grid = " --weight_decay = 0, 1e-3 ;; layers=conv(2,3) {act} dense , dense({ w }) "
                     "{act} dense({w}) dense; {w}=3,4,5;act=tanh;";
  assert_ok(MAKE("grid", grid, "shape", "4x4"));
  const char *names[] = {"weight-decay", "layers", "w", "act"};
  for (size_t i = 0; i < COUNT(names); i++)
    assert_string_equal(plan->space.axes[i].name, names[i]);
  assert_int_equal(plan->space.axis_count, COUNT(names));
  assert_int_equal(plan->space.configurations, 12);
  assert_int_equal(plan->cohort_count, 4);
  assert_string_equal(value(7, 0), "1e-3");
  assert_string_equal(value(7, 1), "conv(2,3) {act} dense");
  assert_string_equal(value(7, 2), "4");
  assert_ok(MAKE("grid", "w=3,4;drop=0.5", "layers", "dense({w}) dropout({drop}) dense({w}) dense",
                 "only", "1"));
  assert_string_equal(plan->first_model->net.text, "dense(4) dropout(0.5) dense(4) dense(3)");
}

static void what_cannot_be_swept_is_refused_with_the_reason(void **state) {
  (void)state;
  static const char *const cases[][9] = {
      {"takes NAME=A,B", "grid", "lr"},
      {"takes NAME=A,B", "grid", "=1,2"},
      {"a value is empty", "grid", "lr=1,,2"},
      {"a value is empty", "grid", "lr=1,"},
      {"did you mean \"momentum\"", "grid", "momentun=0,0.5"},
      {"did you mean \"lr\"", "grid", "learning_rate=1,2"},
      {"did you mean \"width\"", "grid", "widht=1,2", "layers", "dense({width}) dense"},
      {"--layers has no {w}", "grid", "w=1,2"},
      {"no values for it", "layers", "dense({w}) dense"},
      {"both an option", "grid", "batch=2,4", "layers", "dense({batch}) dense"},
      {"ranked against", "grid", "loss=mse,cross-entropy"},
      {"same rows", "grid", "validation=0.1,0.2"},
      {"same rows", "grid", "split_seed=1,2"},
      {"one reading", "grid", "shape=4x4,2x8"},
      {"one reading", "grid", "target=1,2"},
      {"one device", "grid", "device=cpu,plain"},
      {"does not bear", "grid", "eval-every=1,2"},
      {"does not bear", "grid", "top=1,2"},
      {"swept twice", "grid", "lr=1,2", "range", "--lr=1:2", "random", "2"},
      {"--lr is given as well", "grid", "lr=1,2", "lr", "3"},
      {"1e-1 is there twice", "grid", "lr=0.1,0.2,1e-1"},
      {"--grid lr: --lr takes a number", "grid", "lr=0.1,fast"},
      {"goes with --range", "grid", "lr=0.1:1"},
      {"needs --random", "range", "lr=1:2"},
      {"needs a --range", "random", "3"},
      {"lower end first", "range", "lr=2:1", "random", "3"},
      {"cannot start from 0", "range", "lr=0:1:log", "random", "3"},
      {"NAME=LOW:HIGH:log", "range", "lr=1:2:lin", "random", "3"},
      {"a list goes with --grid", "range", "lr=1,2", "random", "3"},
      {"whole number", "range", "batch=1.5:8", "random", "3"},
      {"\"all\" is not a number", "range", "batch=1:all", "random", "3"},
      {"list its values", "range", "optimizer=adam:sgd", "random", "3"},
      {"swept seed", "grid", "seed=1,2", "seeds", "2"},
      {"greatest seed", "seed", "9223372036854775807", "seeds", "2"},
      {"leave --fold out", "folds", "3", "fold", "1"},
      {"both say which rows", "folds", "3", "validation", "0"},
      {"too few for --folds 62", "folds", "62"},
      {"ids run from 0 to 5", "seeds", "2", "folds", "3", "only", "6"},
      {"limit of 10000000 members", "seeds", "5000001", "folds", "2"},
      {"limit of 10000000", "seeds", "4294967296", "random", "4294967296", "range", "lr=1:2"},
      {"with lr=1, w=0: layer 0", "grid", "lr=1,2;w=2,0", "layers", "dense({w}) dense"},
      {"with p=1: layer 1", "grid", "p=0.5,1", "layers", "dense(2) dropout({p}) dense"},
      {"with schedule=cosine: --schedule cosine needs", "grid", "schedule=constant,cosine"},
      {"with momentum=0.9: --momentum is for sgd", "grid", "momentum=0,0.9"}};
  for (size_t i = 0; i < COUNT(cases); i++)
    assert_fails(remake(&plan, data, cases[i] + 1, NULL), MINNOW_BAD_USAGE, cases[i][0]);
}

static void draws_cover_their_range_and_follow_their_name(void **state) {
  (void)state;
  enum { DRAWS = 1000 };
  const char *ranges = "lr=1e-4:1:log;w=2:5;p=0.12341:0.12359;batch=1:15:log";
  assert_ok(MAKE("range", ranges, "random", "1000", "grid", "no-bias=true,false", "layers",
                 "dense({w}) dropout({p}) dense"));
  int decades[4] = {0}, widths[4] = {0}, octaves[4] = {0};
  for (size_t draw = 0; draw < DRAWS; draw++) {
    double rate = strtod(value(2 * draw, 1), NULL), share = strtod(value(2 * draw, 3), NULL);
    char rounded[32];
    snprintf(rounded, sizeof rounded, "%.4g", rate);
    assert_string_equal(value(2 * draw + 1, 1), rounded);
    assert_true(rate >= 1e-4 && rate <= 1 && share >= 0.12341 && share <= 0.12359);
    assert_int_equal(strlen(value(2 * draw, 2)), 1);
    decades[(int)fmin(-log10(rate), 3)]++;
    widths[*value(2 * draw, 2) - '2']++;
    octaves[(int)log2(strtod(value(2 * draw, 4), NULL))]++;
  }
  for (size_t i = 0; i < 4; i++) { /* 250 each, give or take four deviations */
    assert_in_range(decades[i], 195, 305);
    assert_in_range(widths[i], 195, 305);
    assert_in_range(octaves[i], 195, 305);
  }
  Phrase third = mn_excerpt(value(4, 1));
  assert_ok(MAKE("range", "weight-decay=0:1;lr=1e-4:1:log", "random", "3"));
  assert_string_equal(value(2, 1), third.text);
  assert_ok(MAKE("range", "lr=1e-4:1:log", "random", "3", "seed", "1"));
  assert_string_not_equal(value(2, 0), third.text);
}

static Status hold_out(const char *const *settings, const char *const *more, Holdout *holdout) {
  minnow_options *options = options_of(settings, more);
  free(holdout->rows);
  Status status = mn_hold_out(options, data, holdout);
  minnow_options_free(options);
  return status;
}

static void folds_share_out_every_class(void **state) {
  (void)state;
  const size_t sizes[] = {40, 19, 2};
  Holdout holdout = {0};
  for (size_t folds = 2; folds <= ROWS; folds += 1 + folds / 3) {
    int times_held[ROWS] = {0};
    for (size_t fold = 0; fold < folds; fold++) {
      char count[24], index[24];
      snprintf(count, sizeof count, "%zu", folds);
      snprintf(index, sizeof index, "%zu", fold);
      assert_ok(hold_out(SETTINGS("folds", count, "fold", index), NULL, &holdout));
      assert_int_equal(holdout.training + holdout.held_out, ROWS);
      assert_in_range(holdout.held_out, ROWS / folds, divide_up(ROWS, folds));
      size_t held[3] = {0}, listed[ROWS] = {0};
      for (size_t i = 0; i < ROWS; i++) {
        assert_false(listed[holdout.rows[i]]++);
        times_held[holdout.rows[i]] += i >= holdout.training;
        held[data->labels[holdout.rows[i]]] += i >= holdout.training;
      }
      for (size_t i = 0; i < 3; i++)
        assert_in_range(held[i], sizes[i] / folds, divide_up(sizes[i], folds));
    }
    for (size_t row = 0; row < ROWS; row++)
      assert_int_equal(times_held[row], 1);
  }
  const char *const *kinds[] = {SETTINGS("folds", "3", "fold", "1"), SETTINGS("validation", "0.3")};
  for (size_t i = 0; i < COUNT(kinds); i++) {
    assert_ok(hold_out(kinds[i], SETTINGS("seed", "7"), &holdout));
    uint64_t split = mn_holdout_hash(&holdout);
    assert_ok(hold_out(kinds[i], SETTINGS("seed", "8", "split-seed", "7"), &holdout));
    assert_true(mn_holdout_hash(&holdout) == split);
    assert_ok(hold_out(kinds[i], SETTINGS("seed", "8"), &holdout));
    assert_true(mn_holdout_hash(&holdout) != split);
  }
  assert_fails(hold_out(SETTINGS("fold", "1"), NULL, &holdout), MINNOW_BAD_USAGE, "needs --folds");
  assert_fails(hold_out(SETTINGS("folds", "3"), NULL, &holdout), MINNOW_BAD_USAGE, "minnow sweep");
  assert_fails(hold_out(SETTINGS("folds", "3", "fold", "3"), NULL, &holdout), MINNOW_BAD_USAGE,
               "from 0 to 2");
  assert_ok(MAKE("folds", "3", "grid", "scale=auto,none"));
  assert_int_equal(times_noted("1 class has fewer rows than the 3 folds"), 1);
}

static void a_sweep_holds_rows_out_unless_told(void **state) {
  (void)state;
  assert_ok(MAKE("epochs", "1"));
  assert_int_equal(mn_fold_rows(plan, 0, SCORE_VALIDATION), 12);
  assert_string_equal(plan->measure, "validation loss");
  assert_string_equal(mn_option_text(&plan->first_model->options, OPTION_VALIDATION), "0.2");
  assert_ok(MAKE("validation", "0", "class-weight", "balanced"));
  assert_int_equal(mn_fold_rows(plan, 0, SCORE_VALIDATION), 0);
  assert_string_equal(plan->measure, "weighted training loss");
  assert_ok(MAKE("grid", "class-weight=balanced,none"));
  assert_string_equal(plan->measure, "validation loss");
  assert_int_equal(times_noted("every row counts the same"), 1);
  assert_ok(MAKE("layers", "dense({n})", "grid", "n=3,4"));
  assert_fails(MAKE("layers", "dense({n})", "grid", "n=3,4", "top", "2"), MINNOW_BAD_USAGE,
               "differ in their classes");
  minnow_data *few = make_arrays(4, true), *amounts = make_arrays(ROWS, false);
  assert_fails(remake(&plan, few, NULL, NULL), MINNOW_BAD_USAGE, "--validation 0");
  assert_ok(remake(&plan, amounts, SETTINGS("grid", "layers=dense,dense sigmoid"), NULL));
  assert_string_equal(plan->measure, "validation RMSE");
  assert_int_equal(times_noted("ranked by the RMSE"), 1);
  assert_ok(remake(&plan, amounts, SETTINGS("grid", "scale=auto,standard"), NULL));
  assert_string_equal(plan->measure, "validation loss");
  minnow_data_free(few);
  minnow_data_free(amounts);
}

static void only_what_a_population_must_share_splits_a_cohort(void **state) {
  (void)state;
  const char *grid = "lr=1,2;weight-decay=0,1;epochs=1,2;patience=1,2;seed=1,2;init=auto,zeros;"
                     "optimizer=adam,adamw;schedule=constant,cosine;batch=100,all;p=0.1,0.2";
  assert_ok(MAKE("grid", grid, "layers", "dense(2) dropout({p}) dense"));
  assert_int_equal(plan->cohort_count, 1);
  assert_ok(MAKE("grid", "p=0,0.1,0.2;no-shuffle=true,false;optimizer=adam,sgd;momentum=0,0.5,0.9",
                 "layers", "dense(2) dropout({p}) dense"));
  assert_int_equal(plan->cohort_count, 2 * 2 * 3);
  assert_int_equal(times_noted("momentum is for sgd"), 1);
  assert_ok(MAKE("grid", "p=0.1,0.2", "layers",
                 "dense(2) dropout(.1) dropout(.1) dropout(.1) dropout(.1) dropout({p}) dense"));
  assert_int_equal(plan->cohort_count, 2);
  assert_ok(
      MAKE("grid", "layers=dense(3) residual(relu) tanh dense,dense(3) residual(relu tanh) dense"));
  assert_int_equal(plan->cohort_count, 2);
}

static void the_order_of_work_has_each_member_once(void **state) {
  (void)state;
  enum { MEMBERS = 18 * 2 * 2 * 3 };
  assert_ok(MAKE("range", "lr=0:1", "random", "18", "grid", "batch=4,8", "seeds", "2", "folds", "3",
                 "seed", "5"));
  assert_int_equal(plan->work, MEMBERS);
  bool seen[MEMBERS] = {0};
  for (size_t place = 0; place < MEMBERS; place++) {
    size_t member = mn_member_at(plan, place);
    assert_true(member < MEMBERS && !seen[member]);
    seen[member] = true;
    assert_int_equal(member_cohort(plan, member), place / (MEMBERS / 2));
    assert_int_equal(mn_member_seed(plan, member), 5 + member / 3 % 2);
    if (place < 16 * 6) /* the same seed and fold, 16 times over */
      assert_int_equal(member, place % 16 * 12 + place / 16);
  }
}

static void the_fingerprint_goes_by_meaning(void **state) {
  (void)state;
  assert_ok(MAKE("grid", "weight_decay = 0, 1", "lr", "0.10"));
  json_t *first = mn_sweep_fingerprint(plan, (Retention){0});
  const char *const *others[] = {SETTINGS("threads", "2", "top", "2"),
                                 SETTINGS("grid", "weight-decay=0,2"),
                                 SETTINGS("seeds", "2"),
                                 SETTINGS("layers", "dense"),
                                 SETTINGS("no-bias", "true"),
                                 SETTINGS("folds", "2"),
                                 SETTINGS("only", "0")};
  for (size_t i = 0; i < COUNT(others); i++) {
    assert_ok(remake(&plan, data, SETTINGS("grid", "weight-decay=0,1", "lr", "0.1"), others[i]));
    json_t *other = mn_sweep_fingerprint(plan, (Retention){0});
    assert_int_equal(json_equal(first, other), !i);
    json_decref(other);
  }
  json_decref(first);
}

static long peak_megabytes(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss / 1024;
}

static void millions_of_members_take_little_memory(void **state) {
  (void)state;
  long before = peak_megabytes();
  assert_ok(MAKE("seeds", "5000000", "folds", "2"));
  assert_int_equal(mn_member_at(plan, MAX_MEMBERS - 1), MAX_MEMBERS - 1);
  assert_ok(MAKE("range", "lr=0:1", "random", "1000000"));
  assert_ok(mn_plan_start(plan, 0, 1, 1));
  assert_in_range(plan->cohorts->most, 1, 999999);
  assert_in_range(peak_megabytes() - before, 0, 30);
}

static void a_member_that_cannot_fit_is_refused_at_the_start(void **state) {
  (void)state;
  assert_ok(MAKE("seeds", "2"));
  *plans = '\0';
  assert_fails(mn_plan_start(plan, 0, 1000000000, 1000000000), MINNOW_NO_MEMORY, "for each rank");
  assert_string_equal(plans, "");
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
  const struct CMUnitTest tests[] = {TEST(millions_of_members_take_little_memory),
                                     TEST(grids_are_read_as_people_type_them),
                                     TEST(what_cannot_be_swept_is_refused_with_the_reason),
                                     TEST(draws_cover_their_range_and_follow_their_name),
                                     TEST(folds_share_out_every_class),
                                     TEST(a_sweep_holds_rows_out_unless_told),
                                     TEST(only_what_a_population_must_share_splits_a_cohort),
                                     TEST(the_order_of_work_has_each_member_once),
                                     TEST(the_fingerprint_goes_by_meaning),
                                     TEST(a_member_that_cannot_fit_is_refused_at_the_start)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}

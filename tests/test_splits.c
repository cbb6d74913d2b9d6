/* What every split promises, over seeded random rows: by class, by copies, by group and by time. */
#include "prepare/holdout.h"
#include "support/status.h"

#include "math/random.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_ROWS = 600, TRIALS = 200, UNUSED = 2 };

static float inputs[MOST_ROWS][2];
static int32_t labels[MOST_ROWS];
static int64_t groups[MOST_ROWS];
static double times[MOST_ROWS];

static minnow_data *wrap(size_t rows) {
  minnow_data *data;
  assert_ok(minnow_data_wrap(inputs, MINNOW_FLOAT32, rows, 2, &data));
  assert_ok(minnow_data_set_labels(data, labels));
  return data;
}

/* Fills sides[rows] with 0 for training, 1 for held out, or UNUSED. No folds ask for a fifth. */
static Status split(const minnow_data *data, size_t folds, size_t fold, int *sides) {
  minnow_options *options;
  char text[24];
  assert_ok(minnow_options_create(&options));
  snprintf(text, sizeof text, "%zu", folds);
  assert_ok(minnow_options_set(options, folds ? "folds" : "validation", folds ? text : "0.2"));
  snprintf(text, sizeof text, "%zu", fold);
  assert_ok(minnow_options_set(options, folds ? "fold" : "seed", text));
  Holdout holdout;
  Status status = mn_hold_out(options, data, &holdout);
  for (size_t i = 0; !status && i < data->rows; i++)
    sides[holdout.rows[i]] = (i >= holdout.training) + (i >= holdout.training + holdout.held_out);
  free(holdout.rows);
  minnow_options_free(options);
  return status;
}

static size_t count_side(const int *sides, size_t rows, int side) {
  size_t count = 0;
  for (size_t row = 0; row < rows; row++)
    count += sides[row] == side;
  return count;
}

static void assert_groups_whole(const int *sides, size_t rows) {
  for (size_t row = 0; row < rows; row++)
    for (size_t other = 0; other < row; other++)
      if (groups[other] == groups[row] && sides[other] + sides[row] == 1)
        fail_msg("rows %zu and %zu are one group, on both sides", other, row);
}

/* Returns the number of rows. A row's inputs are those of its group if they are `copies`. */
static size_t draw(Key seed, bool copies) {
  size_t rows = 200 + random_bits(seed, 0) % 400, kinds = rows / (2 + random_bits(seed, 1) % 2);
  for (size_t row = 0; row < rows; row++) {
    Key group = copies ? row % kinds : random_bits(seed, 2 + row) % (kinds / 4);
    groups[row] = (int64_t)random_bits(seed + 1, group);
    labels[row] = (int32_t)(random_bits(seed + 2, group) % 3);
    times[row] = (double)(random_bits(seed + 3, row) % 50);
    inputs[row][0] = random_fraction(seed + 4, copies ? group : row);
    inputs[row][1] = random_fraction(seed + 5, copies ? group : row);
  }
  return rows;
}

static void groups_and_copies_stay_on_one_side(void **state) {
  (void)state;
  for (Key seed = 0; seed < TRIALS; seed++) {
    size_t rows = draw(10 * seed, seed % 2), folds = 2 + seed % 5;
    int sides[MOST_ROWS], times_held[MOST_ROWS] = {0};
    minnow_data *data = wrap(rows);
    assert_ok(minnow_data_set_groups(data, seed % 2 ? NULL : groups));
    assert_ok(split(data, 0, seed, sides));
    assert_groups_whole(sides, rows);
    assert_true(fabs((double)count_side(sides, rows, 1) - 0.2 * (double)rows) < 15);
    for (size_t fold = 0; fold < folds; fold++) {
      assert_ok(split(data, folds, fold, sides));
      assert_groups_whole(sides, rows);
      assert_true(fabs((double)count_side(sides, rows, 1) - (double)rows / (double)folds) < 15);
      for (size_t row = 0; row < rows; row++)
        times_held[row] += sides[row];
    }
    assert_int_equal(count_side(times_held, rows, 1), rows);
    minnow_data_free(data);
  }
}

static void few_levels_make_no_truth_table_and_one_hot_columns_do(void **state) {
  (void)state;
  enum { KINDS = 60, ROWS = 4 * KINDS };
  static float wide[ROWS][KINDS];
  static const size_t places[] = {1, 5, 25, 125};
  for (int one_hot = 0; one_hot < 2; one_hot++) {
    for (size_t row = 0; row < ROWS; row++) {
      size_t kind = row % KINDS;
      for (size_t i = 0; i < KINDS; i++)
        wide[row][i] = one_hot ? (float)(i == kind)
                       : i < 4 ? (float)(kind * 37 / places[i] % 5)
                               : 7;
      labels[row] = (int32_t)(kind % 2);
    }
    minnow_data *data;
    int sides[MOST_ROWS];
    size_t parted = 0;
    assert_ok(minnow_data_wrap(wide, MINNOW_FLOAT32, ROWS, KINDS, &data));
    assert_ok(minnow_data_set_labels(data, labels));
    assert_ok(split(data, 0, 0, sides));
    for (size_t row = KINDS; row < ROWS; row++)
      parted += sides[row] != sides[row % KINDS];
    assert_int_equal(parted > 0, one_hot);
    minnow_data_free(data);
  }
}

static void every_pattern_of_a_truth_table_is_trained_on(void **state) {
  (void)state;
  for (size_t levels = 2; levels <= 12; levels += 5) {
    for (size_t row = 0; row < MOST_ROWS; row++) {
      size_t first = row % levels, second = row / levels % levels;
      inputs[row][0] = (float)first, inputs[row][1] = (float)second;
      labels[row] = (int32_t)((first + second) % 2);
    }
    int sides[MOST_ROWS];
    bool trained[12 * 12] = {false};
    minnow_data *data = wrap(MOST_ROWS);
    assert_ok(split(data, 0, 0, sides));
    size_t count = 0;
    for (size_t row = 0; row < MOST_ROWS; row++)
      if (!sides[row] && !trained[row % (levels * levels)])
        trained[row % (levels * levels)] = true, count++;
    assert_true(count >= levels * levels - levels / 12); /* 0.2^4 of 144 is held out by chance */
    minnow_data_free(data);
  }
}

static void only_earlier_rows_are_trained_on(void **state) {
  (void)state;
  for (Key seed = 0; seed < TRIALS; seed++) {
    size_t rows = draw(10 * seed, true), folds = seed % 6 == 1 ? 0 : seed % 6;
    minnow_data *data = wrap(rows);
    assert_ok(minnow_data_set_times(data, times));
    assert_ok(minnow_data_set_groups(data, seed % 4 ? NULL : groups));
    double reached = -1;
    for (size_t fold = 0; fold < max_size(folds, 1); fold++) {
      int sides[MOST_ROWS];
      double last[] = {-1, -1, -1}, first_held = INFINITY;
      assert_ok(split(data, folds, fold, sides));
      for (size_t row = 0; row < rows; row++) {
        last[sides[row]] = fmax(last[sides[row]], times[row]);
        first_held = sides[row] == 1 ? fmin(first_held, times[row]) : first_held;
      }
      assert_true(last[0] < first_held && reached < first_held);
      double share = folds ? 1 / ((double)folds + 1) : 0.2;
      assert_true(fabs((double)count_side(sides, rows, 1) / (double)rows - share) < 0.05);
      reached = last[1];
      if (seed % 4 == 0)
        assert_groups_whole(sides, rows);
    }
    for (size_t row = 0; row < rows; row++)
      assert_true(times[row] <= reached);
    minnow_data_free(data);
  }
}

static void too_few_groups_or_times_are_refused(void **state) {
  (void)state;
  int sides[MOST_ROWS];
  size_t rows = draw(0, false);
  for (size_t row = 0; row < rows; row++)
    groups[row] = (int64_t)(row % 3), times[row] = floor((double)row / 100);
  minnow_data *data = wrap(200);
  assert_ok(minnow_data_set_groups(data, groups));
  assert_ok(split(data, 3, 0, sides));
  assert_fails(split(data, 4, 0, sides), MINNOW_BAD_USAGE, "too few different groups");
  assert_ok(minnow_data_set_times(data, times));
  assert_fails(split(data, 0, 0, sides), MINNOW_BAD_USAGE, "none is left to train on");
  assert_fails(split(data, 2, 0, sides), MINNOW_BAD_USAGE, "too few different times");
  minnow_data_free(data);
}

enum { PAIRS = 80, PAIRED_ROWS = 2 * PAIRS };

static void a_class_of_copies_keeps_a_row_to_train_on(void **state) {
  (void)state;
  int sides[MOST_ROWS];
  for (size_t row = 0; row < PAIRED_ROWS; row++)
    inputs[row][0] = inputs[row][1] = (float)(labels[row] = (int32_t)(row / 2));
  minnow_data *data = wrap(PAIRED_ROWS);
  assert_ok(split(data, 0, 0, sides));
  for (size_t row = 0; row < PAIRED_ROWS; row += 2)
    assert_false(sides[row] && sides[row + 1]);
  minnow_data_free(data);
}

/* Half of the rows are copies of a few kinds, and the rest have no copy. */
static void common_rows_part_unless_their_class_is_oversampled(void **state) {
  (void)state;
  enum { ROWS = 200, COPIED = 100 };
  static const struct {
    size_t kinds;
    bool own_class, part;
  } cases[] = {{2, true, true}, {10, true, false}, {10, false, true}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    for (size_t row = 0; row < ROWS; row++) {
      const size_t kind = row < COPIED ? row % cases[i].kinds : row;
      inputs[row][0] = random_fraction(1, kind), inputs[row][1] = random_fraction(2, kind);
      labels[row] = cases[i].own_class ? row < COPIED : (int32_t)(kind % 2);
    }
    int sides[MOST_ROWS];
    size_t parted = 0;
    minnow_data *data = wrap(ROWS);
    assert_ok(split(data, 5, 0, sides));
    for (size_t row = 0; row < COPIED; row++)
      parted += sides[row] != sides[row % cases[i].kinds];
    assert_int_equal(parted > 0, cases[i].part);
    minnow_data_free(data);
  }
}

static void new_weights_change_which_copies_part(void **state) {
  (void)state;
  enum { ROWS = 400, TRUTH_TABLE = 100 }; /* 25 patterns, four times each */
  float weights[ROWS];
  for (size_t row = 0; row < ROWS; row++) {
    const size_t pattern = row % 25, second = pattern / 5;
    inputs[row][0] = row < TRUTH_TABLE ? (float)(pattern % 5) : random_fraction(1, row);
    inputs[row][1] = (float)second;
    labels[row] = (int32_t)(pattern % 2);
    weights[row] = row < TRUTH_TABLE;
  }
  minnow_data *data = wrap(ROWS);
  for (int weighted = 0; weighted < 2; weighted++) {
    int sides[MOST_ROWS];
    size_t parted = 0;
    assert_ok(minnow_data_set_row_weights(data, weighted ? weights : NULL));
    assert_ok(split(data, 5, 0, sides));
    for (size_t row = 0; row < TRUTH_TABLE; row++)
      parted += sides[row] != sides[row % 25];
    assert_int_equal(parted > 0, weighted);
  }
  minnow_data_free(data);
}

static void rows_of_weight_0_count_for_nothing(void **state) {
  (void)state;
  int sides[MOST_ROWS] = {0};
  for (Key seed = 0; seed < 40; seed++) {
    float weights[MOST_ROWS];
    const bool copies = seed % 2;
    const size_t rows = draw(seed, copies);
    size_t weighted = 0, held = 0;
    for (size_t row = 0; row < rows; row++) {
      weighted += (weights[row] = (float)(row % 3 == 0)) > 0;
      labels[row] = !copies && row < 30 ? 1 + (int32_t)row / 3 : 0; /* of one weighted row each */
    }
    minnow_data *data = wrap(rows);
    assert_ok(minnow_data_set_row_weights(data, weights));
    assert_ok(split(data, 0, seed, sides));
    for (size_t row = 0; row < rows; row += 3) {
      assert_false(sides[row] && labels[row]);
      held += (size_t)sides[row];
    }
    assert_in_range(held, weighted / 5 - 3, weighted / 5 + 3);
    minnow_data_free(data);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(groups_and_copies_stay_on_one_side),
      cmocka_unit_test(few_levels_make_no_truth_table_and_one_hot_columns_do),
      cmocka_unit_test(every_pattern_of_a_truth_table_is_trained_on),
      cmocka_unit_test(a_class_of_copies_keeps_a_row_to_train_on),
      cmocka_unit_test(common_rows_part_unless_their_class_is_oversampled),
      cmocka_unit_test(new_weights_change_which_copies_part),
      cmocka_unit_test(rows_of_weight_0_count_for_nothing),
      cmocka_unit_test(only_earlier_rows_are_trained_on),
      cmocka_unit_test(too_few_groups_or_times_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A program's own tables and class names give the model that the same file would. */
#include "support/files.h"

#include <math.h>

enum { ROWS = 6 };
static const double sizes[ROWS] = {1.5, -2, NAN, 4, 1e9 + 0.25, 7};
static const char *const towns[] = {"Rome", "Lake, North", "Troms\xc3\xb8"};
static const double town_numbers[ROWS] = {2, 0, 1, NAN, 0, 2};
static const char *const kinds[] = {"yes", "no", "maybe"};
static const int32_t labels[ROWS] = {0, 1, 1, 0, 1, 0};

static minnow_data *make_table(size_t classes) {
  minnow_data *data;
  assert_ok(minnow_data_create_table(ROWS, 2, &data));
  assert_ok(minnow_data_set_column(data, 0, "size", sizes, NULL, 0));
  assert_ok(minnow_data_set_column(data, 1, "town", town_numbers, towns, 3));
  assert_ok(minnow_data_set_classes(data, labels, kinds, classes));
  assert_ok(minnow_data_name_targets(data, (const char *[]){"kind"}, 1));
  return data;
}

/* Frees the data. */
static minnow_model *train(minnow_data *data) {
  minnow_options *options;
  minnow_model *model;
  assert_ok(minnow_options_create(&options));
  assert_ok(minnow_options_set(options, "layers", "dense(4) tanh dense"));
  assert_ok(minnow_options_set(options, "epochs", "3"));
  assert_ok(minnow_options_set(options, "device", "cpu"));
  assert_ok(minnow_model_create(options, data, &model));
  assert_ok(minnow_train(model, data, NULL));
  minnow_options_free(options);
  minnow_data_free(data);
  return model;
}

/* Frees `own`. */
static void assert_trains_as_the_file(minnow_data *own) {
  write_text("table.csv", "size,town,kind\n1.5,Troms\xc3\xb8,yes\n-2,Rome,no\n,\"Lake, North\",no\n"
                          "4,,yes\n1000000000.25,Rome,no\n7,Troms\xc3\xb8,yes\n");
  minnow_data *sets[2] = {own};
  assert_ok(read_into(&sets[1], "table.csv", MINNOW_FOR_TRAINING, NULL));
  for (int i = 0; i < 2; i++) {
    minnow_model *model = train(sets[i]);
    assert_ok(minnow_model_save(model, i ? "from-file" : "own"));
    minnow_model_free(model);
  }
  assert_same_files("own", "from-file");
}

static void a_table_trains_as_its_file_does(void **state) {
  (void)state;
  assert_trains_as_the_file(make_table(2));
}

static void a_class_that_no_row_has_gets_an_output(void **state) {
  (void)state;
  minnow_model *model = train(make_table(3));
  assert_int_equal(minnow_model_outputs(model), 3);
  assert_string_equal(minnow_model_class(model, 0), "maybe");
  minnow_model_free(model);
}

static void bad_columns_are_refused_and_change_nothing(void **state) {
  (void)state;
  minnow_data *data = make_table(2), *array;
  const double far[ROWS] = {0, INFINITY};
  const char *const twice[] = {"a", "b", "a"}, *const broken[] = {"a", "\xf8", NULL};
  assert_fails(minnow_data_set_column(data, 2, "x", sizes, NULL, 0), MINNOW_BAD_USAGE, "0 to 1");
  assert_fails(minnow_data_set_column(data, 0, "x", far, NULL, 0), MINNOW_BAD_DATA, "row 2");
  assert_fails(minnow_data_set_column(data, 1, "x", town_numbers, towns, 2), MINNOW_BAD_DATA,
               "not the number of a category");
  assert_fails(minnow_data_set_column(data, 1, "x", town_numbers, twice, 3), MINNOW_BAD_DATA,
               "\"a\" is there twice");
  assert_fails(minnow_data_set_classes(data, labels, broken, 2), MINNOW_BAD_USAGE, "not UTF-8");
  assert_fails(minnow_data_set_classes(data, labels, broken + 2, 1), MINNOW_BAD_DATA, "row 2");
  assert_fails(minnow_data_name_targets(data, kinds, 2), MINNOW_BAD_USAGE, "1 target in a row");
  assert_fails(minnow_data_wrap(far, MINNOW_FLOAT64, ROWS, 1, &array), MINNOW_BAD_DATA, "row 2");
  assert_ok(minnow_data_wrap(far, MINNOW_FLOAT64, 1, 1, &array));
  assert_fails(minnow_data_set_column(array, 0, "x", far, NULL, 0), MINNOW_BAD_USAGE,
               "minnow_data_create_table");
  minnow_data_free(array);
  assert_trains_as_the_file(data);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(a_table_trains_as_its_file_does),
      cmocka_unit_test(a_class_that_no_row_has_gets_an_output),
      scratch_test(bad_columns_are_refused_and_change_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

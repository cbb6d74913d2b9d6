/* What a model learns of a table's columns, and the inputs that it makes of other tables. */
#include "prepare/holdout.h"
#include "support/checksum.h"
#include "support/files.h"

#include <math.h>

static minnow_data *data;
static minnow_model *model;
static char notes[4096];

static int take_note(const minnow_event *event, void *context) {
  (void)context;
  size_t used = strlen(notes);
  if (event->kind == MINNOW_EVENT_NOTE)
    snprintf(notes + used, sizeof notes - used, "%s\n", event->message);
  return 0;
}

static int release(void **state) {
  minnow_model_free(model);
  minnow_data_free(data);
  model = NULL, data = NULL, *notes = 0;
  return leave_scratch(state);
}

/* Makes the model from "train.csv", and passes it through its file. */
static void fit(const char *option, const char *value) {
  minnow_options *options;
  assert_ok(minnow_options_create(&options));
  assert_ok(minnow_options_set(options, "preset", "none"));
  assert_ok(minnow_options_set(options, option, value));
  minnow_options_observe(options, take_note, NULL);
  minnow_data_free(data);
  assert_ok(minnow_data_read("train.csv", MINNOW_FOR_TRAINING, NULL, options, &data));
  minnow_model_free(model);
  assert_ok(minnow_model_create(options, data, &model));
  assert_ok(minnow_model_save(model, "model"));
  minnow_model_free(model);
  minnow_options_free(options);
  assert_ok(minnow_model_load("model", &model));
  minnow_options_observe(minnow_model_options(model), take_note, NULL);
}

static void read_for_model(const char *text, minnow_purpose purpose) {
  write_text("new.csv", text);
  minnow_data_free(data);
  assert_ok(minnow_data_read("new.csv", purpose, model, NULL, &data));
}

#define PETS "age,coat,kind\n1,red,cat\n2,blue,dog\nNA,red,cat\n6,red,dog\n3,,cat\n"

static void cells_become_inputs(void **state) {
  (void)state;
  write_text("train.csv", PETS);
  fit("epochs", "0");
  assert_string_equal(minnow_model_input(model, 1)->name, "coat");
  assert_string_equal(minnow_model_category(model, 1, 0), "blue");
  assert_null(minnow_model_category(model, 1, 2));
  assert_true(minnow_model_target(model, 0)->position == 3 &&
              minnow_model_target(model, 0)->categorical);
  /* Only numbers are standardised: by the deviation of 1, 2, 3, 6 and 3. */
  assert_memory_equal(model->scaling.mean, ((double[]){3, 0, 0}), 3 * sizeof(double));
  assert_memory_equal(model->scaling.deviation, ((double[]){sqrt(2.8), 1, 1}), 3 * sizeof(double));

  read_for_model("COAT,id,Age\n RED ,a,7\ngreen,b,\n,c,0.5\n", MINNOW_FOR_PREDICTION);
  float found[3][3], wanted[3][3] = {{7, 0, 1}, {3, 0, 0}, {0.5F, 0.25F, 0.75F}};
  assert_ok(minnow_model_encode(model, data, 0, 3, found[0]));
  assert_memory_equal(found, wanted, sizeof wanted);
  assert_non_null(strstr(notes, "1 cell of new.csv holds a category"));
  assert_non_null(strstr(notes, "\"green\" in column \"coat\""));

  float direct[3][2], inside[3][2];
  minnow_predictor *predictor;
  assert_ok(minnow_predict(model, data, 0, 3, direct[0]));
  assert_ok(minnow_predictor_create(model, &predictor));
  assert_ok(minnow_predictor_run(predictor, found[0], 3, inside[0]));
  minnow_predictor_free(predictor);
  assert_memory_equal(direct, inside, sizeof direct);

  write_text("new.csv", "coat,age\nred,1\nred,2\nblue,3\n");
  assert_ok(read_into(&data, "new.csv", MINNOW_FOR_PREDICTION, NULL));
  assert_fails(minnow_predict(model, data, 0, 1, direct[0]), MINNOW_BAD_USAGE, "--drop and --text");
}

static void classes_match_in_any_case_unless_that_is_ambiguous(void **state) {
  (void)state;
  minnow_evaluation *evaluation;
  write_text("train.csv", "x,y\n1,école\n2,Cat\n3,cat\n4,école\n5,Cat\n6,cat\n");
  fit("text", "y");
  read_for_model("x,y\n1,ÉCOLE\n2,cat\n3,bird\n", MINNOW_FOR_EVALUATION);
  assert_ok(minnow_evaluate(model, data, &evaluation));
  for (size_t i = 0; i < 3; i++) /* Cat, cat, école */
    assert_int_equal(minnow_evaluation_class(evaluation, i)->rows, i > 0);
  minnow_evaluation_free(evaluation);
  read_for_model("x,y\n1,CAT\n", MINNOW_FOR_EVALUATION);
  assert_fails(minnow_evaluate(model, data, &evaluation), MINNOW_BAD_DATA, "more than one");
}

/* As a spreadsheet with a decimal comma saves its scientific format. */
static void a_comma_before_an_exponent_is_the_decimal_mark(void **state) {
  (void)state;
  write_text("train.csv", "x;y\n2,251E+03;a\n1,500E-01;b\n");
  fit("epochs", "0");
  assert_true(data->cells[0] == 2251 && data->cells[1] == 0.15);
  read_for_model("x\n1.234e3\n", MINNOW_FOR_PREDICTION);
  assert_true(data->cells[0] == 1234);
}

static void only_whole_categories_match_by_value(void **state) {
  (void)state;
  write_text("train.csv", "version,y\n1.1,0\nbeta,1\nalpha,0\nbeta,1\n7,0\nalpha,1\n");
  fit("epochs", "0");
  read_for_model("version\n1.10\n007\n", MINNOW_FOR_PREDICTION);
  float found[2][4], wanted[2][4] = {{0}, {0, 1}};
  assert_ok(minnow_model_encode(model, data, 0, 2, found[0]));
  assert_memory_equal(found, wanted, sizeof wanted);
}

static void a_model_that_could_not_be_saved_is_not_made(void **state) {
  (void)state;
  enum { FEATURES = 13000000 };
  float *row = calloc(FEATURES, sizeof *row);
  minnow_options *options;
  assert_ok(minnow_options_create(&options));
  assert_ok(minnow_options_set(options, "layers", "dense"));
  assert_ok(minnow_options_set(options, "init", "zeros"));
  assert_ok(minnow_data_wrap(row, MINNOW_FLOAT32, 1, FEATURES, &data));
  assert_ok(minnow_data_set_targets(data, row, MINNOW_FLOAT32, 1));
  assert_fails(minnow_model_create(options, data, &model), MINNOW_BAD_DATA, "100.0 MB");
  minnow_options_free(options);
  free(row);
}

static void held_out_rows_add_no_category_and_move_no_mean(void **state) {
  (void)state;
  Holdout holdout = {0};
  for (int pass = 0; pass < 2; pass++) {
    FILE *file = fopen("train.csv", "w");
    fputs("size,coat,y\n", file);
    for (size_t row = 0, held = holdout.training; row < 40; row++) {
      bool odd = pass && held < 40 && holdout.rows[held] == row;
      held += odd;
      fprintf(file, "%s,%s,%zu.5\n", odd ? "90" : "2", odd ? "gold" : "red", row);
    }
    fclose(file);
    fit("validation", "0.25");
    if (!pass)
      assert_ok(mn_hold_out(minnow_model_options(model), data, &holdout));
  }
  free(holdout.rows);
  assert_int_equal(minnow_model_features(model), 2);
  assert_true(model->schema.inputs[0].means[0] == 2 && model->scaling.deviation[0] == 1);
}

static void the_rarest_categories_are_pooled(void **state) {
  (void)state;
  FILE *file = fopen("train.csv", "w");
  fputs("town,y\n", file);
  for (int town = 0; town < 1002; town++)
    for (int i = 0; i < (town == 5 || town == 7 ? 3 : 5); i++)
      fprintf(file, "t%04d,%d\n", town, i % 2);
  fclose(file);
  fit("epochs", "0");
  assert_non_null(strstr(notes, "the rarest 2 are pooled"));
  assert_int_equal(minnow_model_features(model), 1001);
  read_for_model("town\nt0005\nt0006\nt0007\nt9999\n", MINNOW_FOR_PREDICTION);
  static float found[4][1001], wanted[4][1001] = {{[1000] = 1}, {[5] = 1}, {[1000] = 1}};
  assert_ok(minnow_model_encode(model, data, 0, 4, found[0]));
  assert_memory_equal(found, wanted, sizeof wanted);
}

/* float32 is 131,072 apart there, so these times would all be one number. */
static void large_offsets_are_taken_off_in_double_precision(void **state) {
  (void)state;
  write_text("train.csv", "ms,y\n1700000000007,0.5\n1700000000001,1.5\n");
  fit("layers", "identity dense");
  read_for_model("ms\n1700000000010\n1700000000004\n", MINNOW_FOR_PREDICTION);
  float scaled[2];
  assert_ok(minnow_predict_layer(model, data, 0, 0, 2, scaled));
  assert_within(scaled[0], 2, 1e-6);
  assert_within(scaled[1], 0, 1e-6);

  write_idx("times", 0x0E, 1, (uint32_t[]){1}, (double[]){1700000000001}, 1, sizeof(double));
  assert_ok(read_into(&data, "times", MINNOW_FOR_PREDICTION, NULL));
  assert_ok(minnow_predict_layer(model, data, 0, 0, 1, scaled));
  assert_within(scaled[0], -1, 1e-6);
}

static void columns_that_do_not_add_up_are_refused(void **state) {
  (void)state;
  static const char *const cases[][3] = {{"\\\"position\\\":2", "\\\"position\\\":1", "twice"},
                                         {"\\\"columns\\\":3", "\\\"columns\\\":2", "out of range"},
                                         {"[0.25,0.75]", "[0.25     ]", "1 values, not 2"},
                                         {"\\\"blue\\\"", "\\\"red\\\" ", "twice"},
                                         {"\\\"mean\\\":3.0", "\\\"mein\\\":3.0", "neither"}};
  write_text("train.csv", PETS);
  fit("epochs", "0");
  for (size_t i = 0; i < COUNT(cases); i++) {
    size_t size;
    uint8_t *bytes = read_file("model", &size);
    drop_checksum(bytes, size);
    void *place = memmem(bytes, size, cases[i][0], strlen(cases[i][0]));
    assert_non_null(place);
    memcpy(place, cases[i][1], strlen(cases[i][0]));
    minnow_model *damaged;
    assert_fails(minnow_model_load_bytes(bytes, size, &damaged), MINNOW_BAD_DATA, cases[i][2]);
    free(bytes);
  }
}

static void a_predictor_keeps_the_digits_of_a_far_target(void **state) {
  (void)state;
  enum { ROWS = 100 }; /* more than a predictor takes at a time */
  write_text("train.csv",
             "x,y\n-7,1699999979.5\n-1,1699999997.5\n1,1700000003.5\n7,1700000021.5\n");
  fit("layers", "dense");
  model->parameters[0] = 1, model->parameters[1] = 0; /* standardised, y is x */
  minnow_model *pair;
  assert_ok(minnow_model_combine((const minnow_model *[]){model, model}, 2, &pair));
  float inputs[ROWS];
  for (size_t row = 0; row < ROWS; row++)
    inputs[row] = (float)row / 8;
  for (int combined = 0; combined < 2; combined++) {
    double outputs[ROWS];
    minnow_predictor *predictor;
    assert_ok(minnow_predictor_create(combined ? pair : model, &predictor));
    assert_ok(minnow_predictor_run_double(predictor, inputs, ROWS, outputs));
    minnow_predictor_free(predictor);
    for (size_t row = 0; row < ROWS; row++)
      assert_true(fabs(outputs[row] - (1700000000.5 + 3. * inputs[row])) < 1e-4);
  }
  minnow_model_free(pair);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, release)

static void targets_that_were_read_in_another_order_are_refused(void **state) {
  (void)state;
  write_text("train.csv", "x,a,b\n1,0.5,9.5\n2,1.5,8.5\n3,2.5,7.25\n");
  fit("target", "a,b");
  minnow_options *options;
  assert_ok(minnow_options_create(&options));
  assert_ok(minnow_options_set(options, "target", "b,a"));
  minnow_data_free(data);
  assert_ok(minnow_data_read("train.csv", MINNOW_FOR_TRAINING, NULL, options, &data));
  minnow_options_free(options);
  assert_int_equal(minnow_train(model, data, NULL), MINNOW_BAD_USAGE);
  assert_non_null(strstr(minnow_error(), "column \"b\" is target 2 of the model"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(cells_become_inputs),
      TEST(classes_match_in_any_case_unless_that_is_ambiguous),
      TEST(a_comma_before_an_exponent_is_the_decimal_mark),
      TEST(only_whole_categories_match_by_value),
      TEST(a_model_that_could_not_be_saved_is_not_made),
      TEST(held_out_rows_add_no_category_and_move_no_mean),
      TEST(the_rarest_categories_are_pooled),
      TEST(large_offsets_are_taken_off_in_double_precision),
      TEST(a_predictor_keeps_the_digits_of_a_far_target),
      TEST(columns_that_do_not_add_up_are_refused),
      TEST(targets_that_were_read_in_another_order_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A program's slips: a NULL, a wrong count or index, and calls in the wrong order. */
#include "support/files.h"

enum { ROWS = 8 };

static const float inputs[ROWS] = {0, 1, 2, 3, 4, 5, 6, 7};
static const int32_t labels[ROWS] = {0, 0, 0, 0, 1, 1, 1, 1};
static const double cells[ROWS];
static const char *const names[] = {"a", "b"}, *const no_names[] = {NULL, NULL};
static float outputs[ROWS * 2];
static minnow_options *options;
static minnow_data *data, *table; /* the table has no labels */
static minnow_model *model;
static minnow_sweep *sweep;
static minnow_predictor *predictor;

#define assert_misuse(call, words) assert_fails(call, MINNOW_BAD_USAGE, words)
#define assert_null_refused(call) assert_misuse(call, "NULL")

/* `call` is to set `made`, a handle of that type. */
#define assert_none_made(type, call)                                                               \
  do {                                                                                             \
    __typeof__(type) *made = (void *)&made;                                                        \
    assert_misuse(call, "");                                                                       \
    assert_null(made);                                                                             \
  } while (0)

static int set_up(void **state) {
  return enter_scratch(state) || minnow_options_create(&options) ||
         minnow_options_set(options, "device", "cpu") ||
         minnow_options_set(options, "epochs", "1") ||
         minnow_options_set(options, "layers", "dense") ||
         minnow_data_wrap(inputs, MINNOW_FLOAT32, ROWS, 1, &data) ||
         minnow_data_set_labels(data, labels) || minnow_data_create_table(ROWS, 1, &table) ||
         minnow_model_create(options, data, &model) || minnow_predictor_create(model, &predictor) ||
         minnow_options_set(options, "folds", "2") ||
         minnow_sweep_create(options, data, NULL, &sweep);
}

static int tear_down(void **state) {
  minnow_sweep_free(sweep);
  minnow_predictor_free(predictor);
  minnow_model_free(model);
  minnow_data_free(table);
  minnow_data_free(data);
  minnow_options_free(options);
  return leave_scratch(state);
}

static void a_handle_that_was_never_made_is_refused(void **state) {
  (void)state;
  const char *json;
  size_t faults;
  assert_misuse(minnow_train(NULL, data, NULL), "minnow_train was given NULL for `model`");
  assert_null_refused(minnow_train(model, NULL, NULL));
  assert_null_refused(minnow_options_set(NULL, "lr", "1"));
  assert_null_refused(minnow_data_set_labels(NULL, labels));
  assert_null_refused(minnow_data_set_classes(NULL, labels, names, 2));
  assert_null_refused(minnow_data_set_column(NULL, 0, NULL, cells, NULL, 0));
  assert_null_refused(minnow_model_save(NULL, "file"));
  assert_null_refused(minnow_model_save_checkpoint(NULL, "file"));
  assert_null_refused(minnow_model_export(NULL, "file.c"));
  assert_null_refused(minnow_model_metadata(NULL, &json));
  assert_null_refused(minnow_model_encode(model, NULL, 0, 1, outputs));
  assert_null_refused(minnow_check(NULL, data, &faults));
  assert_null_refused(minnow_predict(NULL, data, 0, 1, outputs));
  assert_null_refused(minnow_predict_layer(model, NULL, 0, 0, 1, outputs));
  assert_null_refused(minnow_predictor_run(NULL, inputs, 1, outputs));
  assert_null_refused(minnow_sweep_run(NULL));
  assert_null_refused(minnow_scheduled_rate(NULL, 0, &(double){0}));
  assert_null_refused(minnow_writer_commit(NULL));
  assert_none_made(minnow_data, minnow_reader_next(NULL, &made));
  assert_none_made(minnow_model, minnow_model_create(options, NULL, &made));
  assert_none_made(minnow_model, minnow_sweep_model(NULL, &made));
  assert_none_made(minnow_model,
                   minnow_model_combine((const minnow_model *[]){model, NULL}, 2, &made));
  assert_none_made(minnow_evaluation, minnow_evaluate(model, NULL, &made));
  assert_none_made(minnow_predictor, minnow_predictor_create(NULL, &made));
  assert_none_made(minnow_sweep, minnow_sweep_create(options, NULL, NULL, &made));
  assert_none_made(minnow_cursor, minnow_cursor_create(NULL, &made));
}

static void a_missing_array_or_name_is_refused(void **state) {
  (void)state;
  assert_null_refused(minnow_options_create(NULL));
  assert_null_refused(minnow_options_set(options, NULL, "1"));
  assert_null_refused(minnow_data_set_column(table, 0, "a", NULL, NULL, 0));
  assert_null_refused(minnow_data_set_column(table, 0, "a", cells, no_names, 2));
  assert_null_refused(minnow_data_set_classes(table, labels, NULL, 2));
  assert_null_refused(minnow_model_get_weights(model, NULL, outputs, 1));
  assert_null_refused(minnow_check(model, data, NULL));
  assert_null_refused(minnow_predict(model, data, 0, 1, NULL));
  assert_null_refused(minnow_predictor_derive(predictor, inputs, 1, outputs, NULL));
  assert_null_refused(minnow_bench(options, NULL, 1));
  assert_null_refused(minnow_bench(options, no_names, 1));
  assert_misuse(minnow_model_save(model, NULL), "no name");
  assert_misuse(minnow_sweep_save_checkpoint(sweep, NULL), "no name");
  assert_misuse(minnow_writer_check(NULL), "no name");
  assert_none_made(minnow_writer, minnow_writer_open(NULL, &made));
  assert_none_made(minnow_model, minnow_model_load(NULL, &made));
  assert_none_made(minnow_reader, minnow_reader_open(NULL, model, NULL, &made));
  assert_none_made(minnow_data, minnow_data_wrap(NULL, MINNOW_UINT8, 1, 1, &made));
}

static void a_wrong_count_or_index_is_refused(void **state) {
  (void)state;
  assert_misuse(minnow_predict(model, data, 1, ROWS, outputs), "row");
  assert_misuse(minnow_predict(model, data, 1, SIZE_MAX, outputs), "row");
  assert_misuse(minnow_model_encode(model, data, SIZE_MAX, 2, outputs), "row");
  assert_misuse(minnow_predict_layer(model, data, SIZE_MAX, 0, 1, outputs), "no layer");
  assert_misuse(minnow_model_get_weights(model, "0.weight", outputs, 9), "not 9");
  assert_misuse(minnow_data_set_column(table, 1, NULL, cells, NULL, 0), "no column 1");
  assert_misuse(minnow_sweep_share(sweep, 2, 2, 0, 1, NULL, NULL, NULL), "no rank 2");
  assert_fails(minnow_data_set_classes(table, labels, names, 1), MINNOW_BAD_DATA, "label");
  assert_none_made(minnow_data, minnow_data_wrap(inputs, (minnow_element)7, 1, 1, &made));
  assert_ok(minnow_predict(model, data, ROWS, 0, outputs));
  assert_ok(minnow_model_encode(model, data, ROWS, 0, outputs));
  assert_ok(minnow_predictor_derive(predictor, inputs, 0, outputs, outputs));
}

static void a_call_that_comes_too_early_is_refused(void **state) {
  (void)state;
  minnow_data *bare;
  size_t faults;
  assert_ok(minnow_data_wrap(inputs, MINNOW_FLOAT32, ROWS, 1, &bare));
  assert_none_made(minnow_model, minnow_model_create(NULL, bare, &made));
  assert_none_made(minnow_model, minnow_model_create(NULL, table, &made));
  assert_none_made(minnow_sweep, minnow_sweep_create(options, bare, NULL, &made));
  assert_misuse(minnow_train(model, bare, NULL), "labels");
  assert_misuse(minnow_train(model, data, bare), "labels");
  assert_misuse(minnow_check(model, bare, &faults), "labels");
  assert_none_made(minnow_evaluation, minnow_evaluate(model, bare, &made));
  minnow_data_free(bare);
  assert_misuse(minnow_data_name_targets(table, names, 1), "0 targets");
  assert_misuse(minnow_model_save_checkpoint(model, "file"), "no run");
  assert_misuse(minnow_sweep_save_checkpoint(sweep, "file"), "not begun");
  assert_none_made(minnow_model, minnow_sweep_model(sweep, &made));
  minnow_cursor *cursor;
  assert_ok(minnow_cursor_create(sweep, &cursor));
  assert_null(minnow_cursor_member(cursor, 0));
  assert_null(minnow_cursor_epoch(cursor, 0, 0));
  assert_null(minnow_cursor_candidate(cursor, 0));
  minnow_cursor_free(cursor);
}

static void a_call_that_comes_too_late_does_no_harm(void **state) {
  (void)state;
  minnow_reader *reader;
  minnow_data *part;
  write_text("rows.csv", "x\n1\n2\n");
  assert_ok(minnow_reader_open("rows.csv", NULL, NULL, &reader));
  for (int call = 0; call < 3; call++) {
    assert_ok(minnow_reader_next(reader, &part));
    assert_int_equal(!part, call > 0);
    minnow_data_free(part);
  }
  minnow_reader_free(reader);
  assert_ok(minnow_sweep_run(sweep));
  assert_ok(minnow_sweep_run(sweep));
  assert_misuse(minnow_sweep_share(sweep, 0, 1, 0, 1, NULL, NULL, NULL), "before it first runs");
}

static void a_model_keeps_its_options(void **state) {
  (void)state;
  minnow_options_free(minnow_model_options(model));
  assert_string_equal(minnow_options_get(minnow_model_options(model), "epochs"), "1");
}

static void a_file_is_matched_to_the_model_whatever_the_options(void **state) {
  (void)state;
  minnow_data *rows;
  minnow_model *named;
  write_text("old.csv", "a,b,y\n1,2,0\n3,5,1\n");
  write_text("new.csv", "b,other,a\n2,9,1\n");
  assert_ok(minnow_data_read("old.csv", MINNOW_FOR_TRAINING, NULL, NULL, &rows));
  assert_ok(minnow_model_create(NULL, rows, &named));
  minnow_data_free(rows);
  assert_ok(minnow_data_read("new.csv", MINNOW_FOR_PREDICTION, named, options, &rows));
  assert_ok(minnow_model_encode(named, rows, 0, 1, outputs));
  assert_true(outputs[0] == 1 && outputs[1] == 2);
  minnow_data_free(rows);
  minnow_model_free(named);
}

static void a_refused_training_call_changes_no_prediction(void **state) {
  (void)state;
  static const char header[] =
      "{'__metadata__':{'minnow':'{`format`:1,`layers`:`dense(1)`,`bias`:false,`loss`:`mse`,"
      "`inputs`:{`shape`:[1],`scaling`:{`kind`:`none`}},`epochs_done`:1,`options`:{},"
      "`targets`:{`count`:1,`scaling`:{`kind`:`none`},`never_negative`:[true]}}'},"
      "'0.weight':{'dtype':'F32','shape':[1,1],'data_offsets':[0,4]}}";
  minnow_model *loaded;
  minnow_data *rows;
  const char *json;
  write_safetensors("model", header, "", "", (float[]){-1}, 1);
  assert_ok(minnow_model_load("model", &loaded));
  assert_ok(minnow_data_wrap(inputs, MINNOW_FLOAT32, 2, 1, &rows));
  assert_ok(minnow_data_set_targets(rows, (float[]){-1, -2}, MINNOW_FLOAT32, 1));
  assert_ok(minnow_options_set(minnow_model_options(loaded), "resume", "model"));
  assert_fails(minnow_train(loaded, rows, NULL), MINNOW_BAD_DATA, "not a checkpoint");
  assert_ok(minnow_predict(loaded, rows, 1, 1, outputs));
  assert_true(outputs[0] == 0); /* the negative targets would have let it be -1 */

  assert_ok(minnow_options_set(minnow_model_options(loaded), "resume", NULL));
  assert_fails(minnow_train(loaded, table, NULL), MINNOW_BAD_DATA, "the cell is missing");
  assert_ok(minnow_model_metadata(loaded, &json));
  assert_non_null(strstr(json, "\"format\":1"));
  minnow_data_free(rows);
  minnow_model_free(loaded);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_handle_that_was_never_made_is_refused),
      cmocka_unit_test(a_missing_array_or_name_is_refused),
      cmocka_unit_test(a_wrong_count_or_index_is_refused),
      cmocka_unit_test(a_call_that_comes_too_early_is_refused),
      cmocka_unit_test(a_call_that_comes_too_late_does_no_harm),
      cmocka_unit_test(a_model_keeps_its_options),
      cmocka_unit_test(a_refused_training_call_changes_no_prediction),
      cmocka_unit_test(a_file_is_matched_to_the_model_whatever_the_options),
  };
  return cmocka_run_group_tests(tests, set_up, tear_down);
}

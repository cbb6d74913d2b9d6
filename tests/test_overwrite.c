/* What the library's outputs may replace: no unfinished run but their own, and no other kind. */
#include "support/sweeps.h"

#include "model/model.h"

static minnow_data *data;
static minnow_model *model;

static int stop_after_an_epoch(const minnow_event *event, void *context) {
  (void)context;
  return event->kind == MINNOW_EVENT_EPOCH;
}

static void set(const char *name, const char *value) {
  assert_ok(minnow_options_set(minnow_model_options(model), name, value));
}

/* A new model that is to train for three epochs, with the checkpoint "run". */
static void create(void) {
  static const float numbers[] = {1, 2, 3, 5};
  minnow_model_free(model);
  minnow_data_free(data);
  assert_ok(minnow_data_wrap(numbers, MINNOW_FLOAT32, COUNT(numbers), 1, &data));
  assert_ok(minnow_data_set_targets(data, numbers, MINNOW_FLOAT32, 1));
  assert_ok(minnow_model_create(NULL, data, &model));
  set("device", "cpu");
  set("epochs", "3");
  set("checkpoint", "run");
}

static void train_part_way(void) {
  minnow_options_observe(minnow_model_options(model), stop_after_an_epoch, NULL);
  assert_int_equal(minnow_train(model, data, NULL), MINNOW_STOPPED);
  minnow_options_observe(minnow_model_options(model), NULL, NULL);
}

static void an_unfinished_run_is_resumed_or_overwritten_on_request(void **state) {
  (void)state;
  static const char *const ways[][2] = {{"resume", "./run"}, {"overwrite", "true"}};
  for (size_t i = 0; i < COUNT(ways); i++) {
    create();
    train_part_way();
    assert_ok(minnow_model_save_checkpoint(model, "copy"));
    create();
    assert_fails(minnow_train(model, data, NULL), MINNOW_BAD_USAGE, "unfinished run");
    assert_same_files("run", "copy");
    set(ways[i][0], ways[i][1]);
    assert_ok(minnow_train(model, data, NULL));
  }
}

static void a_model_goes_on_over_its_own_checkpoint_alone(void **state) {
  (void)state;
  create();
  train_part_way();
  train_part_way();
  minnow_model_free(model);
  assert_ok(minnow_model_load("run", &model));
  set("device", "cpu");
  set("checkpoint", "run");
  train_part_way();

  create();
  set("checkpoint", "shorter");
  train_part_way();
  set("checkpoint", "run");
  assert_fails(minnow_train(model, data, NULL), MINNOW_BAD_USAGE, "--overwrite");
}

static void a_run_that_ran_out_of_patience_is_finished(void **state) {
  (void)state;
  for (int i = 0; i < 2; i++) {
    create();
    set("epochs", NULL);
    set("patience", "1");
    set("min-gain", "1");
    assert_ok(minnow_train(model, data, NULL));
    assert_int_equal(model->run.stop_state.epochs, 2);
  }
}

static void an_unfinished_sweep_is_kept_too(void **state) {
  (void)state;
  save_part("run");
  open_sweep(&whole, "checkpoint", "run");
  assert_fails(minnow_sweep_run(whole.sweep), MINNOW_BAD_USAGE, "unfinished run");
  assert_int_equal(whole.told, 0);
  create();
  assert_fails(minnow_train(model, data, NULL), MINNOW_BAD_USAGE, "unfinished run");
  open_sweep(&whole, "checkpoint", "run", "resume", "run");
  assert_ok(minnow_sweep_run(whole.sweep));
  assert_true(whole.resumed > 0);
  open_sweep(&whole, "checkpoint", "run");
  assert_ok(minnow_sweep_run(whole.sweep));
  assert_int_equal(whole.resumed, 0);
}

static void each_output_replaces_its_own_kind(void **state) {
  (void)state;
  enum { ANY = -1, NONE = -2 };
  static const struct {
    const char *path;
    int output;
  } files[] = {{"absent", ANY},
               {"empty", ANY},
               {"/dev/null", ANY},
               {"table", NONE},
               {"model", MINNOW_OUTPUT_MODEL},
               {"run", MINNOW_OUTPUT_CHECKPOINT},
               {"net.onnx", MINNOW_OUTPUT_EXPORT},
               {"net.c", MINNOW_OUTPUT_EXPORT}};
  create();
  assert_ok(minnow_train(model, data, NULL) || minnow_model_save(model, "model") ||
            minnow_model_export(model, "net.onnx") || minnow_model_export(model, "net.c"));
  write_text("empty", "");
  write_text("table", "a,b\n1,2\n");
  set("overwrite", "true");
  for (size_t i = 0; i < COUNT(files); i++)
    for (int output = MINNOW_OUTPUT_OTHER; output <= MINNOW_OUTPUT_EXPORT; output++) {
      assert_int_equal(minnow_output_check(files[i].path, output, NULL),
                       files[i].output == ANY || files[i].output == output ? MINNOW_OK
                                                                           : MINNOW_BAD_USAGE);
      assert_ok(minnow_output_check(files[i].path, output, minnow_model_options(model)));
    }
  assert_fails(minnow_output_check(NULL, MINNOW_OUTPUT_MODEL, NULL), MINNOW_BAD_USAGE, "no name");
}

/* A value may be as long as it likes, and is stored as it was spelled. */
static void a_checkpoint_that_could_not_be_saved_is_refused(void **state) {
  (void)state;
  char *grid = malloc(MAX_MODEL_HEADER + 1);
  memset(grid, '0', MAX_MODEL_HEADER);
  memcpy(grid, "lr=0.1,0.2", strlen("lr=0.1,0.2"));
  grid[MAX_MODEL_HEADER] = '\0';
  create();
  set("grid", grid);
  set("validation", "0");
  free(grid);
  minnow_sweep *sweep;
  assert_fails(minnow_sweep_create(minnow_model_options(model), data, NULL, &sweep),
               MINNOW_BAD_USAGE, "the checkpoint could not be saved");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(an_unfinished_run_is_resumed_or_overwritten_on_request),
      scratch_test(a_model_goes_on_over_its_own_checkpoint_alone),
      scratch_test(a_run_that_ran_out_of_patience_is_finished),
      scratch_test(an_unfinished_sweep_is_kept_too),
      scratch_test(each_output_replaces_its_own_kind),
      scratch_test(a_checkpoint_that_could_not_be_saved_is_refused),
  };
  int failed = cmocka_run_group_tests(tests, NULL, NULL);
  close_sweep(&whole);
  minnow_model_free(model);
  minnow_data_free(data);
  return failed;
}

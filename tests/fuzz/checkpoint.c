/* Fuzzes resuming. The parts: a table, and a checkpoint of training or sweeping on it with these
 * options. */
#include "fuzz.h"

/* As in seeds.py. */
static const char *const settings[][2] = {
    {"layers", "dense"}, {"validation", "0.3"}, {"patience", "3"}, {"epochs", "4"}};

/* Whatever the checkpoint says of its past, no more epochs are run than were asked for. */
static int count_epochs(const minnow_event *event, void *epochs) {
  REQUIRE((*(int *)epochs += event->kind == MINNOW_EVENT_EPOCH) <= 4);
  return 0;
}

static void resume_sweep(minnow_options *options, const minnow_data *data) {
  minnow_sweep *sweep;
  minnow_model *model = NULL;
  REQUIRE(!minnow_options_set(options, "seeds", "2"));
  REQUIRE(!minnow_options_set(options, "curves", "true"));
  if (!accepted(minnow_sweep_create(options, data, NULL, &sweep)))
    return;
  Status status = minnow_sweep_run(sweep);
  if (status != MINNOW_DIVERGED && accepted(status)) {
    minnow_cursor *cursor;
    REQUIRE(!minnow_cursor_create(sweep, &cursor) && minnow_cursor_candidate(cursor, 1));
    minnow_cursor_free(cursor);
    REQUIRE(!minnow_sweep_model(sweep, &model));
    check_model(model);
  }
  minnow_model_free(model);
  minnow_sweep_free(sweep);
}

void fuzz(Bytes input) {
  const char *table = as_file(FIRST_FILE, next_part(&input));
  const char *path = as_file_with_header(SECOND_FILE, input, (Bytes){"", 0}, 8);
  minnow_options *options = options_from((Bytes){"", 0});
  for (size_t i = 0; i < COUNT(settings); i++)
    REQUIRE(!minnow_options_set(options, settings[i][0], settings[i][1]));
  REQUIRE(!minnow_options_set(options, "resume", path));
  int epochs = 0;
  minnow_options_observe(options, count_epochs, &epochs);
  minnow_data *data;
  minnow_model *model = model_of(table, options, &data);
  Status status = model ? minnow_train(model, data, NULL) : MINNOW_OK;
  if (model && (status == MINNOW_DIVERGED || accepted(status)))
    check_model(model);
  else if (model)
    resume_sweep(options, data);
  minnow_model_free(model);
  minnow_data_free(data);
  minnow_options_free(options);
}

/* A small sweep for tests, with a record of what its observer was told. */
#ifndef MN_TESTS_SWEEPS_H
#define MN_TESTS_SWEEPS_H

#include "base/base.h"
#include "support/files.h"

#include <math.h>

/* Two shapes, and a rate that diverges: 6 configurations, 2 seeds and 3 folds. */
enum { SWEEP_ROWS = 60, FOLDS = 3, CANDIDATES = 12, MEMBERS = CANDIDATES * FOLDS };

typedef struct {
  float inputs[SWEEP_ROWS][2], targets[SWEEP_ROWS];
  minnow_data *data;
  minnow_sweep *sweep;
  minnow_cursor *cursor;
  size_t stop_after; /* that many members; 0 for never */
  size_t told, resumed;
  size_t order[MEMBERS];
  char notes[4096];
} Watched;

static inline int watch(const minnow_event *event, void *context) {
  Watched *watched = context;
  size_t used = strlen(watched->notes);
  if (event->kind == MINNOW_EVENT_NOTE)
    snprintf(watched->notes + used, sizeof watched->notes - used, "%s\n", event->message);
  if (event->kind != MINNOW_EVENT_MEMBER)
    return 0;
  watched->order[watched->told++ % MEMBERS] = event->member->id;
  watched->resumed += event->member->resumed;
  return watched->told == watched->stop_after;
}

static inline void close_sweep(Watched *watched) {
  minnow_cursor_free(watched->cursor);
  minnow_sweep_free(watched->sweep);
  minnow_data_free(watched->data);
  memset(watched, 0, sizeof *watched);
}

/* Closes `watched` and makes it anew. `words` are names and values of options, up to a NULL. The
 * name "row" changes the data instead. */
static inline void open_sweep_with(Watched *watched, minnow_observer observer,
                                   const char *const *words) {
  static const char *const usual[][2] = {{"layers", "dense({width}) relu dense"},
                                         {"grid", "lr=0.01,1e30,0.1;width=3,5"},
                                         {"optimizer", "sgd"},
                                         {"seeds", "2"},
                                         {"folds", "3"},
                                         {"epochs", "4"},
                                         {"batch", "8"},
                                         {"top", "3"},
                                         {"curves", "true"},
                                         {"device", "cpu"}};
  close_sweep(watched);
  for (int row = 0; row < SWEEP_ROWS; row++) {
    watched->inputs[row][0] = (float)(row % 7);
    watched->inputs[row][1] = (float)(row * 5 % 11);
    watched->targets[row] = 0.25F * watched->inputs[row][0] * watched->inputs[row][1];
  }
  minnow_options *options;
  assert_ok(minnow_options_create(&options));
  for (size_t i = 0; i < COUNT(usual); i++)
    assert_ok(minnow_options_set(options, usual[i][0], usual[i][1]));
  for (; *words; words += 2)
    if (!strcmp(words[0], "row"))
      watched->inputs[9][1]++;
    else
      assert_ok(minnow_options_set(options, words[0], words[1]));
  minnow_options_observe(options, observer, watched);
  assert_ok(minnow_data_wrap(watched->inputs, MINNOW_FLOAT32, SWEEP_ROWS, 2, &watched->data));
  assert_ok(minnow_data_set_targets(watched->data, watched->targets, MINNOW_FLOAT32, 1));
  assert_ok(minnow_sweep_create(options, watched->data, NULL, &watched->sweep));
  assert_ok(minnow_cursor_create(watched->sweep, &watched->cursor));
  minnow_options_free(options);
}

#define open_sweep(watched, ...)                                                                   \
  open_sweep_with(watched, watch, (const char *const[]){__VA_ARGS__, NULL})

static inline void save_model_of(Watched *watched, const char *path) {
  minnow_model *model;
  assert_ok(minnow_sweep_model(watched->sweep, &model));
  assert_ok(minnow_model_save(model, path));
  minnow_model_free(model);
}

static Watched whole;

/* A group's set-up: runs the usual sweep on one thread, in a scratch folder, and leaves the files
 * "whole" and "whole-model". */
static inline int run_whole(void **state) {
  if (enter_scratch(state))
    return -1;
  unsetenv("MINNOW_WAVE");
  open_sweep(&whole, "threads", "1", "checkpoint", "whole");
  assert_ok(minnow_sweep_run(whole.sweep));
  save_model_of(&whole, "whole-model");
  return 0;
}

/* Leaves a checkpoint of the usual sweep, stopped after its first members. */
static inline void save_part(const char *path) {
  static Watched part;
  remove(path);
  setenv("MINNOW_WAVE", "2", 1);
  open_sweep(&part, "threads", "1", "checkpoint", path);
  part.stop_after = 1;
  assert_int_equal(minnow_sweep_run(part.sweep), MINNOW_STOPPED);
  close_sweep(&part);
}

/* It has told of the same members in the same order, and has the same checkpoint and model. */
static inline void assert_as_whole(Watched *watched) {
  assert_int_equal(watched->told, MEMBERS);
  assert_memory_equal(watched->order, whole.order, sizeof whole.order);
  assert_ok(minnow_sweep_save_checkpoint(watched->sweep, "other"));
  assert_same_files("other", "whole");
  save_model_of(watched, "other-model");
  assert_same_files("other-model", "whole-model");
}

#endif

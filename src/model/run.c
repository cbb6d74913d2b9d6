/* A run's place in a checkpoint: see docs/model-format.md. */
#include "model/run.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define MOST_STEPS ((json_int_t)1 << 53)

void mn_run_release(Run *run) {
  free(run->state);
  free(run->best);
  free(run->average);
  free(run->history);
  *run = (Run){0};
}

static const char *optimizer_name(int optimizer, bool decoupled) {
#define X(id, name, moments) name,
  static const char *const names[] = {OPTIMIZERS(X)};
#undef X
  return optimizer == OPTIMIZER_ADAM && decoupled ? "adamw" : names[optimizer];
}

json_t *mn_run_to_json(const Run *run) {
  json_t *object = json_pack(
      "{s:s, s:I, s:I, s:I, s:I, s:I, s:o}", "rule", optimizer_name(run->optimizer, run->decoupled),
      "first_epoch", (json_int_t)run->first_epoch, "step", (json_int_t)run->step, "steps_before",
      (json_int_t)run->steps_before, "steps", (json_int_t)run->steps, "rows", (json_int_t)run->rows,
      "data_hash", mn_hash_to_json(run->data_hash));
  if (run->init_hash)
    object = mn_json_set(object, "init_hash", mn_hash_to_json(run->init_hash));
  object = mn_json_set(object, "held_out", json_integer((json_int_t)run->held_out));
  object = mn_json_set(object, "patience", json_integer(run->patience));
  object = mn_json_set(object, "min_gain", json_real(run->min_delta));
  if (run->averages)
    object = mn_json_set(object, "averages", json_true());
  if (run->best) {
    object = mn_json_set(object, "best_loss", json_real(run->stop_state.best_loss));
    object = mn_json_set(object, "best_epoch",
                         json_integer(run->first_epoch + run->stop_state.best_epoch));
    object = mn_json_set(object, "patience_loss", json_real(run->stop_state.patience_loss));
    object = mn_json_set(object, "patience_used", json_integer(run->stop_state.patience_used));
  }
  return object;
}

static bool read_optimizer(const char *name, Run *run) {
  run->decoupled = !strcmp(name, "adamw");
  for (run->optimizer = 0; run->optimizer < OPTIMIZER_COUNT; run->optimizer++)
    if (!strcmp(name, optimizer_name(run->optimizer, run->decoupled)))
      return true;
  return false;
}

static bool read_hash(const char *text, uint64_t *hash) {
  *hash = strtoull(text, NULL, 16);
  return strlen(text) == 16 && !text[strspn(text, "0123456789abcdef")];
}

Status mn_run_from_json(json_t *object, int64_t epochs_done, Run *run, bool *best) {
  const char *optimizer, *hash, *init_hash = NULL;
  json_int_t first, step, before, steps, rows, held_out, patience, used = 0, best_epoch = -1;
  *best = json_object_get(object, "best_loss");
  Status status = mn_json_unpack(
      object, "{s:s, s:I, s:I, s:I, s:I, s:I, s:s, s:I, s:I, s:F, s?F, s?I, s?F, s?I, s?s}", "rule",
      &optimizer, "first_epoch", &first, "step", &step, "steps_before", &before, "steps", &steps,
      "rows", &rows, "data_hash", &hash, "held_out", &held_out, "patience", &patience, "min_gain",
      &run->min_delta, "best_loss", &run->stop_state.best_loss, "best_epoch", &best_epoch,
      "patience_loss", &run->stop_state.patience_loss, "patience_used", &used, "init_hash",
      &init_hash);
  if (status)
    return mn_blame(status, "in \"checkpoint\"");
  if (!read_optimizer(optimizer, run) || first < 0 || first > epochs_done ||
      epochs_done - first > INT_MAX || step < 0 || steps < step || steps > MOST_STEPS ||
      before < 0 || before > MOST_STEPS || held_out < 0 || rows <= held_out || patience < 0 ||
      used < 0 || used > epochs_done - first ||
      (*best && (best_epoch < first || best_epoch >= epochs_done)) ||
      !read_hash(hash, &run->data_hash) || (init_hash && !read_hash(init_hash, &run->init_hash)))
    return FAIL(MINNOW_BAD_DATA, "the fields of \"checkpoint\" do not add up");
  run->first_epoch = first;
  run->stop_state.epochs = (int)(epochs_done - first);
  run->step = step;
  run->steps_before = before;
  run->steps = steps;
  run->stop_state.best_epoch = *best ? (int)(best_epoch - first) : 0;
  run->stop_state.patience_used = (int)used;
  run->rows = (size_t)rows;
  run->held_out = (size_t)held_out;
  run->patience = patience;
  run->averages = json_is_true(json_object_get(object, "averages"));
  run->loaded = true;
  return MINNOW_OK;
}

void mn_run_tensors(const Run *run, bool best, const Net *net, RunTensors *tensors) {
  static const char *const prefixes[] = {"", CHECKPOINT_PREFIX "first_moment.",
                                         CHECKPOINT_PREFIX "second_moment."};
  enum { FIGURES = sizeof(Record) / SCORE_COUNT / sizeof(float) };
  size_t epochs = (size_t)run->stop_state.epochs;
  Group *group = tensors->groups;
  if (run->averages)
    *group++ = net_group(net, "", run->average);
  for (size_t i = 0; i < COUNT(prefixes) && i <= (size_t)moment_count(run->optimizer); i++)
    *group++ = net_group(net, !i && run->averages ? CHECKPOINT_PREFIX "latest." : prefixes[i],
                         run->state ? run->state + i * net->parameter_count : NULL);
  if (best)
    *group++ = net_group(net, CHECKPOINT_PREFIX "best.", run->best);
  tensors->history = (Tensor){
      {.rank = 3, .shape = {epochs, SCORE_COUNT, FIGURES}, .count = epochs * SCORE_COUNT * FIGURES},
      .name = "history"};
  *group++ = (Group){CHECKPOINT_PREFIX, &tensors->history, 1, (float *)run->history};
  tensors->count = (size_t)(group - tensors->groups);
}

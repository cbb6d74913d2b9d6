/* Saves a sweep's finished and paused members, and takes them up again: see docs/model-format.md.
 */
#include "sweep/sweep.h"

#include "model/metadata.h"
#include "sweep/search.h"

#include <stdio.h>
#include <stdlib.h>

/* The file's tensors are tables. These two structs are a member's rows in the first two. */
typedef struct {
  int32_t id, epochs, kept_epoch, diverged, points, weights;
} Counts;

typedef struct {
  Record scores;
  float ranked;
} Figures;

enum { COUNTS, FIGURES, CURVE_EPOCHS, CURVE_SCORES, WEIGHTS, TABLES };

static const struct {
  const char *prefix, *name;
  size_t row_size;
} tables[TABLES] = {{.prefix = SWEEP_INTEGERS, .name = "members", .row_size = sizeof(Counts)},
                    {.prefix = SWEEP_FLOATS, .name = "members", .row_size = sizeof(Figures)},
                    {.prefix = SWEEP_INTEGERS, .name = "curves", .row_size = sizeof(int32_t)},
                    {.prefix = SWEEP_FLOATS, .name = "curves", .row_size = sizeof(Record)},
                    {.prefix = SWEEP_FLOATS, .name = "weights", .row_size = sizeof(float)}};

typedef struct {
  size_t rows[TABLES];
  void *cells[TABLES];
  Tensor tensors[TABLES];
  Group groups[TABLES];
  Point *points; /* for reading: the two tables of curves, joined */
} Contents;

/* Allocates the tables and describes them as tensors, given their numbers of rows. */
static Status lay_out(Contents *contents) {
  for (size_t i = 0; i < TABLES; i++) {
    size_t rows = contents->rows[i], columns = tables[i].row_size / sizeof(float);
    Tensor *tensor = &contents->tensors[i];
    if (!(contents->cells[i] = mn_allocate(rows, tables[i].row_size)))
      return MINNOW_NO_MEMORY;
    tensor->shape = (minnow_tensor){.rank = 2, .shape = {rows, columns}, .count = rows * columns};
    snprintf(tensor->name, sizeof tensor->name, "%s", tables[i].name);
    contents->groups[i] = (Group){.prefix = tables[i].prefix,
                                  .tensors = tensor,
                                  .tensor_count = 1,
                                  .values = contents->cells[i]};
  }
  return MINNOW_OK;
}

static void release(Contents *contents) {
  for (size_t i = 0; i < TABLES; i++)
    free(contents->cells[i]);
  free(contents->points);
}

/* ---- Writing ---- */

static const Progress *progress_at(const Results *results, size_t slot) {
  return results->progress ? results->progress[slot] : NULL;
}

static bool is_saved(const Results *results, size_t slot) {
  return results->states[slot] != UNFINISHED || progress_at(results, slot);
}

/* A paused member's weights are all the arrays of its progress. */
static Counts counts_of(const Results *results, size_t slot) {
  const Outcome *outcome = &results->outcomes[slot];
  size_t id = results->first_member + slot;
  return (Counts){.id = (int32_t)id,
                  .epochs = outcome->epochs,
                  .kept_epoch = outcome->kept_epoch,
                  .diverged = outcome->diverged,
                  .points = outcome->point_count,
                  .weights = (int32_t)(progress_at(results, slot)
                                           ? progress_floats(cohort_for(results->plan, id))
                                       : results->weights[slot] ? parameters_of(results->plan, id)
                                                                : 0)};
}

static Status gather(const Results *results, Contents *contents) {
  size_t *rows = contents->rows;
  for (size_t slot = 0; slot < results->slots; slot++)
    if (is_saved(results, slot)) {
      rows[FIGURES] = ++rows[COUNTS];
      Counts counts = counts_of(results, slot);
      rows[CURVE_SCORES] = rows[CURVE_EPOCHS] += (size_t)counts.points;
      rows[WEIGHTS] += (size_t)counts.weights;
    }
  TRY(lay_out(contents));
  Counts *counts = contents->cells[COUNTS];
  Figures *figures = contents->cells[FIGURES];
  int32_t *epochs = contents->cells[CURVE_EPOCHS];
  Record *scores = contents->cells[CURVE_SCORES];
  float *weights = contents->cells[WEIGHTS];
  for (size_t slot = 0; slot < results->slots; slot++) {
    if (!is_saved(results, slot))
      continue;
    *counts = counts_of(results, slot);
    *figures++ = (Figures){.scores = results->outcomes[slot].scores,
                           .ranked = results->outcomes[slot].ranked};
    for (int32_t i = 0; i < counts->points; i++) {
      *epochs++ = results->curves[slot][i].epoch;
      *scores++ = results->curves[slot][i].scores;
    }
    if (counts->weights)
      memcpy(weights,
             progress_at(results, slot) ? progress_at(results, slot)->arrays
                                        : results->weights[slot],
             (size_t)counts->weights * sizeof *weights);
    weights += counts++->weights;
  }
  return MINNOW_OK;
}

/* A search's round, its dropped candidates, and each paused member's early-stopping state by its
 * id. */
static json_t *search_to_json(const Results *results) {
  json_t *dropped = json_array(), *paused = json_object();
  for (size_t slot = 0; slot < results->slots; slot++) {
    if (slot % results->folds == 0 && results->dropped[slot / results->folds])
      dropped = mn_json_append(dropped, json_integer((json_int_t)(slot / results->folds)));
    if (!results->progress[slot])
      continue;
    const EarlyStopState *stop = &results->progress[slot]->stop;
    char id[24];
    snprintf(id, sizeof id, "%zu", slot);
    paused = mn_json_set(paused, id,
                         json_pack("[ffii]", stop->best_loss, stop->patience_loss,
                                   stop->patience_used, stop->best_epoch));
  }
  return json_pack("{s:I, s:o, s:o}", "round", (json_int_t)results->round, "dropped", dropped,
                   "paused", paused);
}

/* The checkpoint's metadata, or NULL if out of memory. */
static json_t *metadata_of(const Results *results) {
  const SweepPlan *plan = results->plan;
  json_t *fingerprint = mn_sweep_fingerprint(plan, results->retention);
  fingerprint = mn_json_set(fingerprint, "route", json_string_nocheck(results->route));
  fingerprint = mn_json_set(fingerprint, "finished",
                            json_boolean(results->finished + results->skipped == results->slots));
  return mn_json_set(fingerprint, "format", json_integer(format_to_write(plan->first_model)));
}

Status mn_sweep_check_checkpoint_size(const SweepPlan *plan) {
  enum { FOR_THE_REST = 4096 }; /* bytes: the route, and the entries of the five tensors */
  size_t size = FOR_THE_REST;
  const Results none = {.plan = plan, .retention = plan->asked, .slots = plan->work};
  TRY(mn_json_add_quoted_size(metadata_of(&none), &size));
  if (size <= MAX_MODEL_HEADER)
    return MINNOW_OK;
  return FAIL(MINNOW_BAD_USAGE,
              "the checkpoint could not be saved: its options would take %s of header, past the "
              "limit of %s; list fewer values in --grid, or draw them with --range",
              mn_bytes_text((double)size).text, mn_bytes_text(MAX_MODEL_HEADER).text);
}

minnow_status minnow_sweep_save_checkpoint(minnow_sweep *sweep, const char *path) {
  NEED(sweep);
  if (!path || !*path)
    return FAIL(MINNOW_BAD_USAGE, "the checkpoint to save has no name");
  Contents contents = {0};
  char *metadata = NULL;
  pthread_mutex_lock(&sweep->lock);
  Status status = sweep->results.slots
                      ? gather(&sweep->results, &contents)
                      : FAIL(MINNOW_BAD_USAGE, "there is nothing to save, as %s",
                             sweep->channel.rank ? "only rank 0 has results"
                                                 : "minnow_sweep_run has not begun");
  const Results then = sweep->results; /* for all but its arrays, which may change */
  json_t *search = !status && then.progress ? search_to_json(&then) : NULL;
  pthread_mutex_unlock(&sweep->lock);
  if (!status)
    status = mn_json_print(then.progress ? mn_json_set(metadata_of(&then), "search", search)
                                         : metadata_of(&then),
                           &metadata);
  if (!status)
    status = mn_safetensors_write(path, contents.groups, TABLES, metadata);
  free(metadata);
  release(&contents);
  return status;
}

/* ---- Reading. The messages leave it to mn_sweep_resume to name the file. ---- */

static Status check_metadata(json_t *root, const SweepPlan *plan, Retention *retention) {
  int format;
  if (json_object_get(root, "checkpoint"))
    return UNSOUND("this is the checkpoint of one net, not of a sweep; minnow train --resume goes "
                   "on from it");
  if (!json_object_get(root, "sweep"))
    return UNSOUND("this is a model, not the checkpoint of a sweep, which --checkpoint writes");
  TRY(mn_metadata_read_format(root, &format));
  return mn_compare_fingerprint(root, plan, retention);
}

/* Reads the tables of a file that is known to hold all that its shapes claim. */
static Status read_tables(Safetensors *file, Contents *contents) {
  for (size_t i = 0; i < TABLES; i++) {
    Phrase name;
    snprintf(name.text, sizeof name.text, "%s%s", tables[i].prefix, tables[i].name);
    json_t *shape = json_object_get(json_object_get(file->header, name.text), "shape");
    if (json_array_size(shape) != 2 ||
        (size_t)json_integer_value(json_array_get(shape, 1)) != tables[i].row_size / sizeof(float))
      return UNSOUND("the file is damaged: tensor \"%s\" is missing or misshapen", name.text);
    contents->rows[i] = (size_t)json_integer_value(json_array_get(shape, 0));
  }
  TRY(lay_out(contents));
  for (size_t i = 0; i < TABLES; i++)
    TRY(mn_safetensors_read(file, &contents->groups[i]));
  return MINNOW_OK;
}

static const char unfit[] = "the file is damaged: its members, curves and weights do not add up";

/* `stop` is what the metadata has for the member. It must have paused at the end of a round. */
static Status take_paused(Results *results, size_t id, const Outcome *outcome, json_t *stop,
                          const float *arrays) {
  const Cohort *cohort = cohort_for(results->plan, id);
  Progress *progress = mn_allocate(1, progress_bytes(cohort));
  if (!progress)
    return MINNOW_NO_MEMORY;
  progress->paused = true;
  progress->stop.epochs = outcome->epochs;
  memcpy(progress->arrays, arrays, progress_floats(cohort) * sizeof *arrays);
  const size_t epochs = (size_t)outcome->epochs, round = results->round;
  bool sound =
      !json_unpack(stop, "[FFii!]", &progress->stop.best_loss, &progress->stop.patience_loss,
                   &progress->stop.patience_used, &progress->stop.best_epoch) &&
      progress->stop.best_epoch >= 0 && progress->stop.best_epoch < outcome->epochs &&
      progress->stop.patience_used >= 0 && progress->stop.patience_used < outcome->epochs &&
      (epochs == mn_search_pause(results->plan, round) ||
       (round && epochs == mn_search_pause(results->plan, round - 1)));
  Status status = sound ? mn_results_pause(results, id, outcome, progress) : UNSOUND(unfit);
  free(progress);
  return status;
}

static Status take_dropped(Results *results, json_t *dropped) {
  for (size_t i = 0; i < json_array_size(dropped); i++) {
    size_t candidate = (size_t)json_integer_value(json_array_get(dropped, i));
    if (candidate >= results->slots / results->folds || results->dropped[candidate])
      return UNSOUND(unfit);
    mn_results_drop(results, candidate);
  }
  return MINNOW_OK;
}

/* `search` is the metadata's, or NULL. */
static Status take_members(Contents *contents, json_t *search, Results *results) {
  results->round =
      min_size((size_t)json_integer_value(json_object_get(search, "round")), INT32_MAX);
  const size_t *rows = contents->rows;
  if (rows[COUNTS] != rows[FIGURES] || rows[CURVE_EPOCHS] != rows[CURVE_SCORES])
    return UNSOUND(unfit);
  TRY(ALLOCATE(contents->points, rows[CURVE_EPOCHS]));
  for (size_t i = 0; i < rows[CURVE_EPOCHS]; i++)
    contents->points[i] = (Point){.epoch = ((int32_t *)contents->cells[CURVE_EPOCHS])[i],
                                  .scores = ((Record *)contents->cells[CURVE_SCORES])[i]};
  const float *weights = contents->cells[WEIGHTS];
  if (mn_first_not_finite(weights, rows[WEIGHTS]) < rows[WEIGHTS])
    return UNSOUND("the file is damaged: a weight is not finite");
  size_t points_used = 0, weights_used = 0;
  TRY(take_dropped(results, json_object_get(search, "dropped")));
  for (size_t i = 0; i < rows[COUNTS]; i++) {
    Counts counts = ((Counts *)contents->cells[COUNTS])[i];
    Figures figures = ((Figures *)contents->cells[FIGURES])[i];
    Outcome outcome = {.scores = figures.scores,
                       .ranked = figures.ranked,
                       .epochs = counts.epochs,
                       .kept_epoch = counts.kept_epoch,
                       .diverged = counts.diverged,
                       .point_count = counts.points};
    size_t id = (size_t)counts.id, held = (size_t)counts.weights;
    if (id - results->first_member >= results->slots || is_finished(results, id) ||
        !is_sound(&outcome) || (size_t)counts.points > rows[CURVE_EPOCHS] - points_used ||
        held > rows[WEIGHTS] - weights_used)
      return UNSOUND(unfit);
    char name[24];
    snprintf(name, sizeof name, "%zu", id);
    json_t *stop = json_object_get(json_object_get(search, "paused"), name);
    if (stop ? held != progress_floats(cohort_for(results->plan, id))
             : held && held != parameters_of(results->plan, id))
      return UNSOUND(unfit);
    TRY(stop ? take_paused(results, id, &outcome, stop, weights + weights_used)
             : mn_results_add(results, id, RESUMED, &outcome, held ? weights + weights_used : NULL,
                              contents->points + points_used));
    points_used += (size_t)counts.points;
    weights_used += held;
  }
  bool all_used = points_used == rows[CURVE_EPOCHS] && weights_used == rows[WEIGHTS];
  return all_used && mn_results_whole(results) ? MINNOW_OK : UNSOUND(unfit);
}

static Status read_file(Safetensors *file, const SweepPlan *plan, Contents *contents,
                        Results *results) {
  if (!file->metadata)
    return UNSOUND("these are bare weights, not the checkpoint of a sweep");
  json_t *root;
  TRY(mn_json_parse(file->metadata, strlen(file->metadata), "the metadata", &root));
  Retention retention = {0};
  Status status = check_metadata(root, plan, &retention);
  const char *route = json_string_value(json_object_get(root, "route"));
  if (!status && !(route && strlen(route) < ROUTE_SIZE))
    status = UNSOUND("there is no sound \"route\"");
  if (!status && !(status = mn_results_open(results, plan, retention)))
    snprintf(results->route, ROUTE_SIZE, "%s", route);
  if (!status)
    status = read_tables(file, contents);
  if (!status)
    status =
        take_members(contents, plan->searches ? json_object_get(root, "search") : NULL, results);
  json_decref(root);
  return status;
}

Status mn_sweep_resume(Results *results, const SweepPlan *plan, const char *path) {
  Safetensors file = {.of_sweep = true};
  Contents contents = {0};
  Status status = mn_safetensors_open(&file, path);
  if (!status)
    status = read_file(&file, plan, &contents, results);
  release(&contents);
  mn_safetensors_close(&file);
  if (status == MINNOW_BAD_USAGE)
    return FAIL(status,
                "%s cannot be resumed: %s; give the same data and options, or leave --resume out",
                path, minnow_error());
  return status ? mn_blame(status, "%s", path) : MINNOW_OK;
}

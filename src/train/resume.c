/* Begins a run, and refuses to resume a checkpoint that was made from other data or options. */
#include "train/train.h"

#include "prepare/hash.h"
#include "prepare/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

/* A hash of all that a step reads, so the same table in another file format has the same hash. */
static Key hash_data(const Problem *problem) {
  const Dataset *set = problem->job.training;
  size_t rows = set->rows, outputs = problem->graph.outputs;
  Key hash = mn_hash_bytes(mn_holdout_hash(&problem->holdout), set->inputs,
                           rows * set->features * element_size(set->element));
  hash = mn_hash_bytes(hash, set->targets ? NULL : set->labels, rows * sizeof *set->labels);
  hash = mn_hash_bytes(hash, set->targets, rows * outputs * sizeof *set->targets);
  hash = mn_hash_bytes(hash, set->weights, rows * sizeof *set->weights);
  hash = mn_hash_bytes(hash, &problem->member.scale, sizeof(float));
  hash =
      mn_hash_bytes(hash, problem->input_factors, 2 * problem->model->net.features * sizeof(float));
  if (problem->rules.fields)
    hash = mn_hash_bytes(hash, problem->rules.fields, problem->rules.floats * sizeof(float));
  return mn_hash_bytes(hash, problem->target_factors, 2 * outputs * sizeof(float));
}

static Status compare_option(const minnow_model *saved, const minnow_model *model, OptionId id) {
  const char *then = mn_option_text(&saved->options, id),
             *now = mn_option_text(&model->options, id);
  const char *name = minnow_option_at(id)->name;
  if (mn_options_agree(&saved->options, &model->options, id))
    return MINNOW_OK;
  if (!minnow_option_at(id)->argument)
    return FAIL(MINNOW_BAD_USAGE, "it was made %s --%s",
                mn_option_flag(&saved->options, id) ? "with" : "without", name);
  if (!then)
    return FAIL(MINNOW_BAD_USAGE, "it was made without --%s", name);
  return FAIL(MINNOW_BAD_USAGE, "it was made with --%s %s%s%s", name,
              mn_option_shown(&saved->options, id).text, now ? ", not " : "",
              now ? mn_option_shown(&model->options, id).text : "");
}

/* Compares "epochs". A run at a constant learning rate may be extended. */
static Status compare_epochs(const minnow_model *saved, const minnow_model *model) {
  const minnow_options *options = &model->options;
  uint64_t begun = (uint64_t)saved->run.stop_state.epochs + (saved->run.step > 0);
  if (!mn_option_given(options, OPTION_EPOCHS) ||
      !mn_option_given(&saved->options, OPTION_EPOCHS) ||
      !mn_option_is(options, OPTION_SCHEDULE, "constant") ||
      (mn_option_given(options, OPTION_WARMUP) && mn_option_real(options, OPTION_WARMUP) > 0))
    return compare_option(saved, model, OPTION_EPOCHS);
  if (mn_option_count(options, OPTION_EPOCHS) < begun)
    return FAIL(MINNOW_BAD_USAGE, "it has begun %" PRIu64 " epochs, more than --epochs %s", begun,
                mn_option_text(options, OPTION_EPOCHS));
  return MINNOW_OK;
}

/* Compares the early-stopping settings by their resolved values, since their defaults follow the
 * data and may change with the release. */
static Status compare_stopping(const Run *then, const Run *now) {
  if (then->held_out != now->held_out)
    return FAIL(MINNOW_BAD_USAGE, "its --validation held out %zu rows, not %zu", then->held_out,
                now->held_out);
  if (!then->patience != !now->patience)
    return FAIL(MINNOW_BAD_USAGE, "it was made %s --patience", then->patience ? "with" : "without");
  if (then->patience != now->patience)
    return FAIL(MINNOW_BAD_USAGE, "its --patience was %" PRId64 ", not %" PRId64, then->patience,
                now->patience);
  if (then->min_delta != now->min_delta)
    return FAIL(MINNOW_BAD_USAGE, "its --min-gain was %s, not %s",
                mn_real_text(then->min_delta, 17).text, mn_real_text(now->min_delta, 17).text);
  return MINNOW_OK;
}

static Status compare_targets(const Schema *then, const Schema *now) {
  for (size_t i = 0; i < min_size(then->target_count, now->target_count); i++) {
    const minnow_column *one = &then->targets[i].about, *other = &now->targets[i].about;
    if (one->name && other->name && strcmp(one->name, other->name) != 0)
      return FAIL(MINNOW_BAD_USAGE, "its --target was %s, not %s", mn_column_text(one).text,
                  mn_column_text(other).text);
  }
  return MINNOW_OK;
}

/* Compares a checkpoint with this run, causes before effects: the seed bears on the inputs, and
 * those on the default net. */
static Status compare(const minnow_model *saved, const minnow_model *model, const Run *fresh,
                      const char *data) {
  static const OptionId net[] = {OPTION_LOSS, OPTION_LAYERS, OPTION_NO_BIAS, OPTION_SHAPE};
  if (saved->run.rows != fresh->rows)
    return FAIL(MINNOW_BAD_USAGE, "it was made from other data, of %zu rows, and %s has %zu",
                saved->run.rows, data, fresh->rows);
  TRY(compare_targets(&saved->schema, &model->schema));
  for (OptionId id = 0; id < OPTION_COUNT; id++)
    if (mn_option_stored(id) && id != OPTION_VALIDATION && id != OPTION_PATIENCE &&
        id != OPTION_MIN_GAIN)
      TRY(id == OPTION_EPOCHS ? compare_epochs(saved, model) : compare_option(saved, model, id));
  TRY(compare_stopping(&saved->run, fresh));
  if (saved->net.features != model->net.features)
    return FAIL(MINNOW_BAD_USAGE, "it was made from other data, of %zu inputs, and %s has %zu",
                saved->net.features, data, model->net.features);
  for (size_t i = 0; i < COUNT(net); i++)
    TRY(compare_option(saved, model, net[i]));
  if (saved->run.init_hash && fresh->init_hash && saved->run.init_hash != fresh->init_hash)
    return FAIL(MINNOW_BAD_USAGE, "it began from other weights than those of --init %s",
                mn_option_text(&model->options, OPTION_INIT));
  if (saved->run.data_hash != fresh->data_hash)
    return FAIL(MINNOW_BAD_USAGE,
                "it was made from other data: the values, order, targets or weights of the rows of "
                "%s differ",
                data);
  return MINNOW_OK;
}

static Status check_saved(const minnow_model *saved, const Problem *problem, const Run *fresh,
                          const char *path, const char *data) {
  const Run *run = &saved->run;
  if (!run->state)
    return FAIL(MINNOW_BAD_DATA,
                "%s is a model, not a checkpoint; --init starts a new run from its weights", path);
  if (saved->foreign_options)
    return FAIL(MINNOW_BAD_USAGE,
                "%s cannot be resumed: it was made with %s, which minnow " MINNOW_VERSION
                " lacks; upgrade minnow, or start a new run from its weights with --init",
                path, mn_foreign_text(saved->foreign_options).text);
  if (compare(saved, problem->model, fresh, data))
    return FAIL(MINNOW_BAD_USAGE,
                "%s cannot be resumed: %s; give the same data and options, or start a new run from "
                "its weights with --init",
                path, minnow_error());
  if (run->optimizer != fresh->optimizer || run->averages != fresh->averages ||
      saved->net.parameter_count != problem->graph.parameter_count ||
      (size_t)run->step > steps_per_epoch(problem) ||
      !run->best != !(problem->member.stopping.patience && run->stop_state.epochs))
    return FAIL(MINNOW_BAD_DATA, "%s is damaged: its checkpoint does not fit its options", path);
  return MINNOW_OK;
}

static Status resume_from(minnow_model *model, const Problem *problem, const Run *fresh,
                          const char *path, const char *data) {
  minnow_model *saved;
  TRY(minnow_model_load(path, &saved));
  Status status = check_saved(saved, problem, fresh, path, data);
  if (!status) {
    Run former = model->run;
    model->run = saved->run;
    model->run.loaded = false;
    saved->run = former;
    model->epochs_done = saved->epochs_done;
    memcpy(model->parameters, saved->parameters, model->net.parameter_count * sizeof(float));
    mn_note(&model->options, "resuming from %s, after %" PRId64 " epochs and %" PRId64 " steps",
            path, (int64_t)model->run.stop_state.epochs, model->run.step);
  }
  minnow_model_free(saved);
  return status;
}

/* Begins a new run, with the moments that the last call left if the optimiser is the same. If the
 * model still has that call's average, the weights behind it go on too. */
static Status start_afresh(minnow_model *model, const Problem *problem, Run fresh) {
  Run *last = &model->run;
  const size_t count = model->net.parameter_count, bytes = count * sizeof(float);
  const bool same =
      last->state && last->optimizer == fresh.optimizer && last->decoupled == fresh.decoupled;
  if (fresh.averages) {
    TRY(ALLOCATE(fresh.average, count));
    memcpy(fresh.average, model->parameters, bytes);
  }
  if (same) {
    fresh.state = last->state;
    fresh.steps_before = last->steps_before + last->steps;
    last->state = NULL;
  } else if (ALLOCATE(fresh.state, state_size(&problem->job))) {
    free(fresh.average);
    return MINNOW_NO_MEMORY;
  }
  if (!same || !fresh.averages || !last->averages ||
      memcmp(last->average, fresh.average, bytes) != 0)
    memcpy(fresh.state, model->parameters, bytes);
  mn_run_release(last);
  *last = fresh;
  return MINNOW_OK;
}

static bool find_folder(const char *path, struct stat *facts) {
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%.*s.", (int)(basename(path) - path), path);
  return !stat(folder, facts);
}

/* Whether `path` names the checkpoint that this run is the first to write. */
static bool is_yet_to_come(const char *path, const char *checkpoint) {
  struct stat one, other;
  return checkpoint && stat(path, &one) && errno == ENOENT &&
         !strcmp(basename(path), basename(checkpoint)) && find_folder(path, &one) &&
         find_folder(checkpoint, &other) && one.st_dev == other.st_dev &&
         one.st_ino == other.st_ino;
}

const char *mn_checkpoint_to_resume(const minnow_options *options, bool begun) {
  const char *path = mn_option_text(options, OPTION_RESUME);
  const char *checkpoint = mn_option_text(options, OPTION_CHECKPOINT);
  struct stat facts;
  if (path && !is_yet_to_come(path, checkpoint))
    return path;
  if (path)
    mn_note(options, "%s is not there yet, so the run starts afresh", path);
  else if (checkpoint && !begun && !stat(checkpoint, &facts) && S_ISREG(facts.st_mode))
    mn_note(options, "%s is there already and will be replaced; to go on from it, add --resume %s",
            checkpoint, checkpoint);
  return NULL;
}

Status mn_begin_run(minnow_model *model, Problem *problem, const minnow_data *data) {
  const minnow_options *options = &model->options;
  TRY(mn_check_room_to_train(options, model->net.parameter_count));
  Run fresh = {.optimizer = problem->job.optimizer,
               .decoupled = mn_option_is(options, OPTION_OPTIMIZER, "adamw"),
               .averages = problem->job.averages,
               .first_epoch = model->epochs_done,
               .rows = data->rows,
               .held_out = problem->holdout.held_out,
               .patience = problem->member.stopping.patience,
               .min_delta = problem->member.stopping.min_delta,
               .data_hash = hash_data(problem),
               .init_hash = model->init_hash};
  const char *path = mn_checkpoint_to_resume(options, model->run.state);
  TRY(path ? resume_from(model, problem, &fresh, path, mn_data_name(data))
           : start_afresh(model, problem, fresh));
  if (model->fitted_split && problem->holdout.held_out &&
      model->fitted_split != mn_holdout_hash(&problem->holdout))
    mn_note(options, "these are not the rows that were held out when the model was made, so its "
                     "scaling may have seen them; give the same data and options to both calls");
  model->fitted_split = 0;
  model->options.precision_predicts = false;
  if (model->foreign_options)
    mn_note(options,
            "the model was trained with %s, which minnow " MINNOW_VERSION
            " lacks, so training goes on without it",
            mn_foreign_text(model->foreign_options).text);
  json_decref(model->foreign_options);
  model->foreign_options = NULL;
  problem->member.hyperparameters.steps_before = (Key)model->run.steps_before;
  problem->member.hyperparameters.first_epoch = (Key)model->run.first_epoch;
  return MINNOW_OK;
}

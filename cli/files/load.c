/* Gets a job its model and its rows. */
#include "files/files.h"
#include "output/names.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <strings.h>

static minnow_status read_whole(Job *job, minnow_purpose purpose, const minnow_options *options) {
  CALL(minnow_data_read(job->data_path, purpose, job->model, options, &job->data));
  job->rows = minnow_data_rows(job->data);
  return MINNOW_OK;
}

/* A signal must reach the thread that reads, which may be waiting for a pipe. */
static void *start_device(void *id) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  minnow_device_start(id);
  return NULL;
}

/* A card that was named starts meanwhile. Ranks find theirs later, by their places. */
minnow_status job_read_for_training(Job *job) {
  char id[32];
  snprintf(id, sizeof id, "%s", minnow_options_get(job->options, "device"));
  pthread_t starter;
  const bool starts = job->ranks.ranks <= 1 && !pthread_create(&starter, NULL, start_device, id);
  const minnow_status status = read_whole(job, MINNOW_FOR_TRAINING, job->options);
  if (starts)
    pthread_join(starter, NULL);
  TRY(status);
  const char *validation = minnow_options_get(job->options, "validation-data");
  /* A folder or an archive may have a validation set of its own beside its training set. */
  if (validation && same_file(validation, job->data_path) &&
      2 * minnow_data_validation_rows(job->data) == job->rows)
    job_observe(&(minnow_event){.kind = MINNOW_EVENT_NOTE,
                                .message =
                                    "--validation-data is the training file, so its scores "
                                    "say nothing of new rows; leave it out to hold rows out"},
                job);
  return MINNOW_OK;
}

static minnow_status read_part(const Job *job, minnow_data **part) {
  minnow_status status = minnow_reader_next(job->reader, part);
  return signal_received() ? MINNOW_STOPPED : reported(status);
}

minnow_status job_next_part(Job *job) {
  minnow_data_free(job->data);
  job->data = job->ahead;
  job->ahead = NULL;
  return job->data || job->read_whole ? MINNOW_OK : read_part(job, &job->data);
}

static minnow_status read_rows(Job *job, minnow_purpose purpose, const minnow_options *options) {
  if (purpose != MINNOW_FOR_PREDICTION)
    return read_whole(job, purpose, options);
  CALL(minnow_reader_open(job->data_path, job->model, options, &job->reader));
  TRY(read_part(job, &job->data));
  if (!job->data)
    return fail(MINNOW_BAD_DATA, "%s has no rows", job->data_path);
  if ((job->rows = minnow_reader_rows(job->reader)))
    return MINNOW_OK;
  /* A table does not say how long it is, but most end with their first part. */
  TRY(read_part(job, &job->ahead));
  job->read_whole = !job->ahead;
  job->rows = job->read_whole ? minnow_data_rows(job->data) : 0;
  return MINNOW_OK;
}

/* Makes a net to fit the rows, and gives it the weights of the model file. */
static minnow_status load_weights(Job *job, minnow_purpose purpose) {
  if (!strcmp(minnow_options_get(job->options, "scale"), "standard"))
    return fail(MINNOW_BAD_USAGE,
                "--scale standard must be fitted to the training rows, not to these; make a model "
                "with: minnow train DATA --init FILE --layers ... --scale standard --epochs 0 -o "
                "MODEL");
  /* A file may be called "zeros", which "init" would take for its own word. */
  char local[FILENAME_MAX];
  const char *path = job->model_path;
  if (!strpbrk(path, "/.") && snprintf(local, sizeof local, "./%s", path) < (int)sizeof local)
    path = local;
  CALL(minnow_options_set(job->options, "init", path));
  TRY(read_rows(job, purpose, job->options));
  CALL(minnow_model_create(job->options, job->data, &job->model));
  return reported(minnow_options_set(minnow_model_options(job->model), "precision",
                                     minnow_options_get(job->options, "precision")));
}

/* A saved model has its own shape and loss, but a script may well repeat them. */
static minnow_status check_repeated(const Job *job, const char *name) {
  const char *given = minnow_options_get(job->options, name);
  const char *own = minnow_options_get(minnow_model_options(job->model), name);
  if (!given || (own && !strcasecmp(given, own)) ||
      (own && !strncmp(own, "1x", 2) && !strcasecmp(given, own + 2)))
    return MINNOW_OK;
  return fail(MINNOW_BAD_USAGE, "the %s of %s is %s, not %s; leave --%s out", name, job->model_path,
              own ? own : "flat", given, name);
}

static bool takes_any_size(const minnow_model *model) {
  return minnow_model_layer(model, last_layer(model))->rank == 3 && !minnow_model_class(model, 0) &&
         !minnow_model_input(model, 0) && !minnow_model_member(model, 0);
}

minnow_status job_configure_model(Job *job) {
  minnow_options *options = minnow_model_options(job->model);
  minnow_options_observe(options, job_observe, job);
  minnow_options_profile(options, job->profile);
  const minnow_option *option;
  for (size_t i = 0; (option = minnow_option_at(i)); i++)
    if (option->group != MINNOW_GROUP_NET && was_typed(job, option->name))
      CALL(minnow_options_set(options, option->name,
                              minnow_options_get(job->options, option->name)));
  return MINNOW_OK;
}

static minnow_status load(Job *job, minnow_purpose purpose) {
  if (minnow_options_get(job->options, "layers"))
    return load_weights(job, purpose);
  if (job->bare_option)
    return fail(MINNOW_BAD_USAGE, "--%s describes bare weights, and so needs --layers",
                job->bare_option);
  CALL(minnow_model_load(job->model_path, &job->model));
  TRY(check_repeated(job, "loss"));
  if (takes_any_size(job->model)) {
    minnow_model_free(job->model);
    job->model = NULL;
    return load_weights(job, purpose);
  }
  TRY(check_repeated(job, "shape"));
  TRY(job_configure_model(job));
  return read_rows(job, purpose, minnow_model_options(job->model));
}

/* --threshold is P, for the later class, or CLASS=P. */
static minnow_status set_threshold(Job *job) {
  const char *equals = strrchr(job->threshold, '='), *number = equals ? equals + 1 : job->threshold;
  char *end;
  double least = job->least_probability = strtod(number, &end);
  if (end == number || *end || !(least >= 0 && least <= 1))
    return fail(MINNOW_BAD_USAGE, "--threshold takes a number from 0 to 1, such as 0.3, not \"%s\"",
                number);
  CALL(minnow_model_set_threshold(job->model, job->threshold_class = 1, least));
  if (!equals)
    return MINNOW_OK;
  size_t length = (size_t)(equals - job->threshold);
  for (size_t i = 0; i < 2; i++) {
    const char *name = minnow_model_class(job->model, i);
    if (strlen(name) == length && !strncmp(name, job->threshold, length))
      return reported(minnow_model_set_threshold(job->model, job->threshold_class = i, least));
  }
  return fail(MINNOW_BAD_USAGE, "--threshold %s: the model's classes are \"%s\" and \"%s\"",
              job->threshold, minnow_model_class(job->model, 0), minnow_model_class(job->model, 1));
}

minnow_status job_load(Job *job, minnow_purpose purpose) {
  TRY(load(job, purpose));
  return job->threshold ? set_threshold(job) : MINNOW_OK;
}

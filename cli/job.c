/* What the commands that run a net share: loading, guarding the inputs, and reporting on the run.
 */
#include "cli.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

size_t class_count(const minnow_model *model) {
  size_t count = 0;
  while (minnow_model_class(model, count))
    count++;
  return count;
}

static minnow_status load_bare_weights(Job *job, minnow_purpose purpose) {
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
  CALL(minnow_data_read(job->data_path, purpose, job->options, &job->data));
  return reported(minnow_model_create(job->options, job->data, &job->model));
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

minnow_status job_load(Job *job, minnow_purpose purpose) {
  if (minnow_options_get(job->options, "layers"))
    return load_bare_weights(job, purpose);
  if (job->bare_option)
    return fail(MINNOW_BAD_USAGE, "--%s describes bare weights, and so needs --layers",
                job->bare_option);
  CALL(minnow_model_load(job->model_path, &job->model));
  TRY(check_repeated(job, "shape"));
  TRY(check_repeated(job, "loss"));
  minnow_options *options = minnow_model_options(job->model);
  minnow_options_observe(options, job_observe, job);
  const minnow_option *option;
  for (size_t i = 0; (option = minnow_option_at(i)); i++)
    if (option->group & job->command->groups)
      CALL(minnow_options_set(options, option->name,
                              minnow_options_get(job->options, option->name)));
  return reported(minnow_data_read(job->data_path, purpose, options, &job->data));
}

static minnow_status check_distinct(const char *output, const char *input) {
  struct stat written, source;
  if (input && !stat(output, &written) && S_ISREG(written.st_mode) && !stat(input, &source) &&
      written.st_dev == source.st_dev && written.st_ino == source.st_ino)
    return fail(MINNOW_BAD_USAGE, "-o %s would overwrite the input %s; choose another name", output,
                input);
  return MINNOW_OK;
}

minnow_status job_check_output(const Job *job) {
  const char *output = job->output_path, *init = minnow_options_get(job->options, "init");
  if (!output)
    return MINNOW_OK;
  if (!strcmp(output, "-"))
    return fail(MINNOW_BAD_USAGE,
                "-o takes the name of a file, not -; results go to stdout anyway");
  TRY(check_distinct(output, job->model_path));
  if (strcmp(init, "auto") && strcmp(init, "zeros"))
    TRY(check_distinct(output, init));
  for (const minnow_data *data = job->data; data; data = minnow_data_test(data))
    for (size_t i = 0; minnow_data_file(data, i); i++)
      TRY(check_distinct(output, minnow_data_file(data, i)));
  return reported(minnow_writer_check(output));
}

static void announce_task(const minnow_model *model, const char *loss) {
  size_t classes = class_count(model), outputs = minnow_model_outputs(model);
  if (classes > outputs)
    say(stderr, "Task:   classification into 2 classes, with %s as the positive one, by %s",
        minnow_model_class(model, 1), loss);
  else if (classes)
    say(stderr, "Task:   classification into %zu classes, by %s", classes, loss);
  else
    say(stderr, "Task:   %s %zu target%s, by %s",
        strcmp(loss, "mse") ? "probabilities for" : "regression on", outputs,
        outputs == 1 ? "" : "s", loss);
}

static void announce(const Job *job, const minnow_event *start) {
  const minnow_options *options = minnow_model_options(job->model);
  const char *layers = minnow_options_get(options, "layers");
  const char *loss = minnow_options_get(options, "loss");
  const char *shape = minnow_options_get(options, "shape");
  const minnow_data *data = job->data, *test = minnow_data_test(data);
  size_t rows = minnow_data_rows(data), features = minnow_data_features(data);
  size_t parameters = minnow_model_parameters(job->model);

  say(stderr, "Data:   %s: %zu rows of %zu inputs%s%s", minnow_data_file(data, 0), rows, features,
      shape ? ", as " : "", shape ? shape : "");
  if (minnow_data_file(data, 1))
    say(stderr, "Target: the %s in %s", minnow_model_class(job->model, 0) ? "labels" : "values",
        minnow_data_file(data, 1));
  if (test && job->command != &check_command)
    say(stderr, "Test:   %s: %zu rows", minnow_data_file(test, 0), minnow_data_rows(test));
  announce_task(job->model, loss);
  say(stderr, "Net:    %s: %zu parameters", layers, parameters);
  if (job->command->groups & MINNOW_GROUP_TRAINING)
    say(stderr, "Steps:  %s at a rate of %s, in batches of %s",
        minnow_options_get(options, "optimizer"), minnow_options_get(options, "lr"),
        minnow_options_get(options, "batch"));
  say(stderr, "Device: %s (%s), plan %s: %s", start->device, start->device_name, start->plan,
      start->message);
  if (job->json)
    emit(json_pack("{ss so so so sI sI sI so ss}", "event", "start", "device",
                   text_json(start->device), "device_name", text_json(start->device_name), "plan",
                   text_json(start->plan), "rows", (json_int_t)rows, "features",
                   (json_int_t)features, "parameters", (json_int_t)parameters, "layers",
                   text_json(layers), "loss", loss));
}

int job_observe(const minnow_event *event, void *context) {
  Job *job = context;
  if (event->kind == MINNOW_EVENT_NOTE) {
    say(stderr, "Note:   %s", event->message);
  } else if (event->kind == MINNOW_EVENT_START && !job->announced) {
    signals_defer();
    announce(job, event);
    job->announced = true;
  } else if (event->kind == MINNOW_EVENT_PROGRESS) {
    char label[32];
    snprintf(label, sizeof label, "epoch %" PRId64, event->epoch);
    progress_draw(job->command == &train_command ? label : job->command->name,
                  job->part_start + job->part_size * event->fraction);
  }
  return signal_received();
}

void job_done(const Job *job) {
  if (job->json)
    emit(json_pack("{ss so so*}", "event", "done", "seconds",
                   real_json(seconds_now() - job->began, TIME_DIGITS), "train_seconds",
                   job->command == &train_command ? real_json(job->train_seconds, TIME_DIGITS)
                                                  : NULL));
}

void job_release(Job *job) {
  minnow_model_free(job->model);
  minnow_data_free(job->data);
  minnow_options_free(job->options);
}

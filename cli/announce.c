/* The opening lines of a run: what it took for its data, target, task, inputs, net and device. */
#include "cli.h"

#include <inttypes.h>
#include <string.h>

enum { TARGET_WIDTH = 200 };

static const char *setting(const Job *job, const char *name) {
  return minnow_options_get(minnow_model_options(job->model), name);
}

static void announce_data(const Job *job) {
  const char *shape = setting(job, "shape"), *file = minnow_data_file(job->data, 0);
  size_t features = minnow_model_features(job->model);
  char rows[48] = "rows";
  if (job->rows)
    snprintf(rows, sizeof rows, "%zu row%s", job->rows, plural(job->rows));
  if (minnow_model_input(job->model, 0))
    say(stderr, "Data:   %s: a table%s%s", file, job->rows ? " of " : "", job->rows ? rows : "");
  else
    say(stderr, "Data:   %s: %s of %zu input%s%s%s", file, rows, features, plural(features),
        shape ? ", as " : "", shape ? shape : "");
}

static void announce_task(const minnow_model *model, const char *loss) {
  size_t classes = class_count(model), outputs = minnow_model_outputs(model);
  Label names = list_of(model, classes, class_label);
  if (classes > outputs)
    say(stderr, "Task:   classification into 2 classes (%s), with %s as the positive one, by %s",
        names.text, class_label(model, 1, NAME_COLUMN).text, loss);
  else if (classes)
    say(stderr, "Task:   classification into %zu classes (%s), by %s", classes, names.text, loss);
  else
    say(stderr, "Task:   %s %zu target%s, by %s",
        strcmp(loss, "mse") ? "probabilities for" : "regression on", outputs, plural(outputs),
        loss);
}

static void announce_columns(const minnow_model *model) {
  size_t columns = input_count(model), texts = 0, features = minnow_model_features(model);
  for (size_t i = 0; i < columns; i++)
    texts += minnow_model_input(model, i)->categorical;
  Label names = list_of(model, columns, input_label);
  if (texts)
    say(stderr, "Inputs: %zu column%s, %zu of text, as %zu number%s: %s", columns, plural(columns),
        texts, features, plural(features), names.text);
  else if (columns)
    say(stderr, "Inputs: %zu column%s of numbers: %s", columns, plural(columns), names.text);
}

static void announce_end(const Job *job, const minnow_event *start) {
  const char *epochs = setting(job, "epochs");
  if (start->held_out)
    say(stderr, "Split:  %zu rows to train on, %zu held out for validation",
        job->rows - start->held_out, start->held_out);
  else if (start->patience && !setting(job, "validation"))
    say(stderr, "Split:  too few rows to hold any out, so the scores will flatter the net");
  if (start->patience)
    say(stderr, "Stop:   after %" PRId64 " epoch%s with no gain in the %s loss%s%s%s",
        start->patience, plural((size_t)start->patience),
        start->held_out ? "validation" : "training", epochs ? ", or " : "", epochs ? epochs : "",
        epochs ? " in all" : "");
  else if (epochs)
    say(stderr, "Stop:   after %s epoch%s%s", epochs, strcmp(epochs, "1") ? "s" : "",
        start->held_out ? "" : "; no rows are held out");
}

static void emit_start(const Job *job, const minnow_event *start) {
  emit(json_pack(
      "{ss so so so so* so* sI sI so ss so*}", "event", "start", "device", text_json(start->device),
      "device_name", text_json(start->device_name), "plan", text_json(start->plan), "rows",
      count_json(job->rows), "validation_rows", count_json(start->held_out), "features",
      (json_int_t)minnow_model_features(job->model), "parameters",
      (json_int_t)minnow_model_parameters(job->model), "layers", text_json(setting(job, "layers")),
      "loss", setting(job, "loss"), "targets", target_names_json(job->model)));
}

void announce(const Job *job, const minnow_event *start) {
  const minnow_data *test = minnow_data_test(job->data);
  const char *target = minnow_data_target(job->data);
  announce_data(job);
  if (test && job->command != &check_command)
    say(stderr, "Test:   %s: %zu row%s", minnow_data_file(test, 0), minnow_data_rows(test),
        plural(minnow_data_rows(test)));
  if (target)
    say(stderr, "Target: %s", label(target, TARGET_WIDTH).text);
  announce_task(job->model, setting(job, "loss"));
  announce_columns(job->model);
  say(stderr, "Net:    %s: %zu parameters", setting(job, "layers"),
      minnow_model_parameters(job->model));
  if (job->command->groups & MINNOW_GROUP_TRAINING)
    say(stderr, "Steps:  %s at a rate of %s, in batches of %s", setting(job, "optimizer"),
        setting(job, "lr"), setting(job, "batch"));
  if (job->command == &train_command)
    announce_end(job, start);
  say(stderr, "Device: %s (%s), plan %s: %s", start->device, start->device_name, start->plan,
      start->message);
  if (job->json)
    emit_start(job, start);
}

/* The opening lines of a run: what it took for its data, target, task, inputs, net and device. */
#include "job/job.h"
#include "output/names.h"

#include <inttypes.h>

enum { TARGET_WIDTH = 200 };

static void announce_data(const Job *job) {
  const char *shape = setting(job, "shape"), *file = minnow_data_file(job->data, 0);
  size_t features = minnow_model_features(job_model(job));
  char rows[48] = "rows";
  size_t own = job->rows - minnow_data_validation_rows(job->data);
  if (job->rows)
    snprintf(rows, sizeof rows, "%zu row%s", own, plural(own));
  if (minnow_model_input(job_model(job), 0))
    say(stderr, "Data:   %s: a table%s%s", file, job->rows ? " of " : "", job->rows ? rows : "");
  else
    say(stderr, "Data:   %s: %s of %zu input%s%s%s", file, rows, features, plural(features),
        shape ? ", as " : "", shape ? shape : "");
}

static void announce_task(const minnow_model *model, const char *loss) {
  size_t classes = class_count(model), outputs = minnow_model_outputs(model);
  Label names = list_of(model, classes, class_label);
  if (minnow_model_is_autoencoder(model))
    say(stderr, "Task:   an autoencoder, whose rows are their own targets, by %s", loss);
  else if (classes > outputs)
    say(stderr, "Task:   classification into 2 classes (%s), with %s as the positive one, by %s",
        names.text, class_label(model, 1, NAME_COLUMN).text, loss);
  else if (classes)
    say(stderr, "Task:   classification into %zu classes (%s), by %s", classes, names.text, loss);
  else
    say(stderr, "Task:   %s %s%zu target%s, by %s",
        minnow_model_gives_probabilities(model) ? "probabilities for" : "regression on",
        strcmp(minnow_options_get(minnow_model_options((minnow_model *)model), "target-scale"),
               "log")
            ? ""
            : "the logarithm of ",
        target_count(model), plural(target_count(model)), loss);
}

static void announce_columns(const minnow_model *model) {
  size_t columns = input_count(model), texts = 0, dates = 0;
  /* An ensemble has no one count of numbers, as each net has its own encoding. */
  const bool alone = !minnow_model_member(model, 0);
  const bool encoded =
      alone && minnow_model_layer(model, 0)->inputs != minnow_model_features(model);
  const size_t numbers =
      encoded ? minnow_model_layer(model, 0)->inputs : minnow_model_features(model);
  for (size_t i = 0; i < columns; i++) {
    texts += minnow_model_input(model, i)->categorical;
    dates += minnow_model_input_is_date(model, i);
  }
  if (!columns)
    return;
  say(stderr, "Inputs: %zu column%s%s%s%s: %s", columns, plural(columns),
      texts   ? label_of(", %zu of text", texts).text
      : dates ? ""
              : " of numbers",
      dates ? label_of(", %zu of dates", dates).text : "",
      alone && (texts || dates || encoded)
          ? label_of(", %sas %zu number%s", encoded ? "encoded " : "", numbers, plural(numbers))
                .text
          : "",
      list_of(model, columns, input_label).text);
}

/* ", NAME VALUE" for an option that is swept or was given; else nothing. */
static Label if_set(const Job *job, const char *name) {
  if (is_swept(job, name))
    return label_of(", %s {%s}", name, name);
  if (!was_typed(job, name))
    return (Label){0};
  const char *value = minnow_options_get(job->options, name);
  if (!strcmp(value, "false"))
    return (Label){0};
  return strcmp(value, "true") ? label_of(", %s %s", name, value) : label_of(", %s", name);
}

static void announce_steps(const Job *job) {
  const char *average = setting(job, "average"), *augment = setting(job, "augment");
  bool augments = augment && strcmp(augment, "none") != 0;
  Label rate = label_of("a rate of %s", setting(job, "lr"));
  if (is_search(job) && is_swept(job, "lr"))
    rate = label_of("a rate that is searched");
  else if (is_swept(job, "optimizer") && !is_swept(job, "lr") && !was_typed(job, "lr"))
    rate = label_of("its default rate");
  say(stderr, "Steps:  %s at %s%s%s%s%s%s, in batches of %s%s%s%s", setting(job, "optimizer"),
      rate.text, if_set(job, "muon-lr").text, if_set(job, "momentum").text,
      if_set(job, "nesterov").text, if_set(job, "schedule").text, if_set(job, "warmup").text,
      setting(job, "batch"),
      average && parse_number(average) != 0 ? "; the weights are averaged" : "",
      augments ? "; the images are changed by " : "", augments ? augment : "");
  if (outputs_per_target(job_model(job)) > 1)
    say(stderr, "Note:   %s",
        job->sweep
            ? "the leaderboard's RMSE counts every level; eval gives that of the one nearest 0.5"
            : "an epoch's RMSE counts every level; Kept and eval give that of the one nearest 0.5");
}

static void announce_members(const Job *job) {
  const minnow_sweep_info *sweep = minnow_sweep_describe(job->sweep);
  const char *only = minnow_options_get(job->options, "only");
  size_t members = sweep->configurations * sweep->seeds * sweep->folds;
  Label rest = only ? label_of("; only member %s is trained", only)
                    : label_of(", in %zu shape%s", sweep->shapes, plural(sweep->shapes));
  say(stderr, "Sweep:  %zu configuration%s x %zu seed%s x %zu fold%s = %zu member%s%s",
      sweep->configurations, plural(sweep->configurations), sweep->seeds, plural(sweep->seeds),
      sweep->folds, plural(sweep->folds), members, plural(members), rest.text);
}

static void announce_split(const Job *job, const minnow_event *start) {
  bool folded = job->sweep && minnow_sweep_describe(job->sweep)->folds > 1;
  const char *time = minnow_options_get(job->options, "time");
  const char *way = minnow_options_get(job->options, "group") ? ", in whole groups" : "";
  if (minnow_data_validation_rows(job->data))
    say(stderr, "Split:  %zu rows to train on, and a validation set of %zu", start->trained_on,
        start->held_out);
  else if (start->held_out)
    say(stderr, "Split:  %s%zu rows to train on, %zu %sheld out for validation%s",
        !folded ? ""
        : time  ? "in the first fold "
                : "in each fold about ",
        start->trained_on, start->held_out, time ? "later ones " : "",
        is_search(job) ? ", and about half as many for the estimate" : way);
  else if (job->sweep)
    say(stderr, "Split:  no rows are held out, so the ranking is by the training loss");
  else if (start->patience && !setting(job, "validation"))
    say(stderr, "Split:  too few rows to hold any out, so the scores will flatter the net; see "
                "--validation");
}

static void announce_end(const Job *job, const minnow_event *start) {
  const char *epochs = setting(job, "epochs");
  Label patience =
      label_of("%" PRId64 " epoch%s", start->patience, plural((size_t)start->patience));
  if (is_swept(job, "patience"))
    patience = label_of("{patience} epochs");
  else if (is_swept(job, "batch") && !was_typed(job, "patience"))
    patience = label_of("some epochs, more for a larger batch,");
  const char *least = setting(job, "min-gain");
  const bool any_gain =
      least ? parse_number(least) == 0 : was_typed(job, "patience") || is_swept(job, "patience");
  if (start->patience)
    say(stderr, "Stop:   after %s with no %sgain in the %s loss%s%s%s", patience.text,
        any_gain ? "" : "clear ", start->held_out ? "validation" : "training",
        epochs ? ", or " : "", epochs ? epochs : "", epochs ? " in all" : "");
  else if (epochs)
    say(stderr, "Stop:   after %s epoch%s%s", epochs, strcmp(epochs, "1") ? "s" : "",
        start->held_out || job->sweep ? "" : "; no rows are held out");
}

static void emit_start(const Job *job, const minnow_event *start) {
  const minnow_model *model = job_model(job);
  json_t *event = json_pack(
      "{ss ss ss so sb so ss so* so* sI so* so* ss so*}", "event", "start", "device", start->device,
      "device_id", start->device_id, "device_name", text_json(start->device_name), "on_host",
      start->on_host, "plan", text_json(start->plan), "precision", start->precision, "rows",
      count_json(job->rows), "validation_rows", count_json(start->held_out), "features",
      (json_int_t)minnow_model_features(model), "parameters",
      has_one_net(job) ? json_integer((json_int_t)minnow_model_parameters(model)) : NULL, "layers",
      is_swept(job, "layers") || is_search(job) ? NULL : text_json(setting(job, "layers")), "loss",
      setting(job, "loss"), "targets", target_names_json(model));
  if (job->sweep) {
    const minnow_sweep_info *sweep = minnow_sweep_describe(job->sweep);
    size_t candidates = sweep->members > 1 ? sweep->configurations * sweep->seeds : 1;
    event = with_key(event, "members", count_json(sweep->members));
    event = with_key(event, "candidates", count_json(candidates));
    event = with_key(event, "folds", count_json(sweep->folds));
    event = with_key(event, "measure_name", json_string(sweep->measure));
  }
  emit(event);
}

static void note_split_seed(const Job *job, const minnow_event *start) {
  const bool own_rows = minnow_data_validation_rows(job->data);
  if (!start->held_out)
    say(stderr, "Note:   --split-seed does nothing, as no rows are held out; see --validation");
  else if (own_rows || minnow_options_get(job->options, "time"))
    say(stderr, "Note:   --split-seed does nothing, as %s decides which rows are held out",
        own_rows ? "the validation set" : "--time");
  else if (minnow_options_get(job->options, "group") &&
           (was_typed(job, "folds") ||
            (job->sweep && minnow_sweep_describe(job->sweep)->folds > 1)))
    say(stderr, "Note:   groups go to the folds by size, so --split-seed only moves groups that "
                "have as many rows as another");
}

void announce(const Job *job, const minnow_event *start) {
  const minnow_data *test = minnow_data_test(job->data);
  const char *target = minnow_data_target_source(job->data);
  announce_data(job);
  if (test && !is_command(job, "check"))
    say(stderr, "Test:   %s: %zu row%s", minnow_data_file(test, 0), minnow_data_rows(test),
        plural(minnow_data_rows(test)));
  if (target)
    say(stderr, "Target: %s", label(target, TARGET_WIDTH).text);
  announce_task(job_model(job), setting(job, "loss"));
  announce_columns(job_model(job));
  size_t parameters = minnow_model_parameters(job_model(job));
  if (has_one_net(job))
    say(stderr, "Net:    %s: %zu parameter%s", setting(job, "layers"), parameters,
        plural(parameters));
  else
    say(stderr, "Net:    %s", setting(job, "layers"));
  if (job->command->groups & MINNOW_GROUP_TRAINING)
    announce_steps(job);
  if (job->sweep)
    announce_members(job);
  if (trains(job)) {
    announce_split(job, start);
    announce_end(job, start);
  }
  if (was_typed(job, "split-seed"))
    note_split_seed(job, start);
  say(stderr, "Device: %s (%s), plan %s in %s: %s", start->device_id, start->device_name,
      start->plan, start->precision, start->message);
  if (job->json)
    emit_start(job, start);
}

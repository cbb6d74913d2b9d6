/* minnow export: a model as ONNX, or as C source. */
#include "commands/commands.h"
#include "files/files.h"

#include <math.h>
#include <strings.h>
#include <sys/stat.h>

static bool has_text(const minnow_model *model) {
  size_t i = 0;
  while (minnow_model_input(model, i) && !minnow_model_input(model, i)->categorical)
    i++;
  return minnow_model_input(model, i);
}

/* Whether the data may hold training rows beside test rows, which calibration must not see. */
static bool has_training_rows(const char *path) {
  struct stat facts;
  return !strcasecmp(extension_of(path), ".npz") || (!stat(path, &facts) && S_ISDIR(facts.st_mode));
}

/* Bare weights are imported on the way. */
static minnow_status load_model(Job *job) {
  if (minnow_options_get(job->options, "layers"))
    return reported(minnow_model_import(job->model_path, job->options, &job->model));
  const minnow_option *option;
  for (size_t i = 0; (option = minnow_option_at(i)); i++)
    if (option->group & (MINNOW_GROUP_NET | MINNOW_GROUP_IMPORT) && was_typed(job, option->name))
      return fail(MINNOW_BAD_USAGE, "--%s describes bare weights, and so needs --layers",
                  option->name);
  return reported(minnow_model_load(job->model_path, &job->model));
}

/* Gets the model, and the rows of --int8 if that is given. */
static minnow_status load(Job *job) {
  const minnow_option *option;
  for (size_t i = 0; !job->data_path && (option = minnow_option_at(i)); i++)
    if (option->group == MINNOW_GROUP_DATA && was_typed(job, option->name))
      return fail(MINNOW_BAD_USAGE, "--%s describes the rows of --int8 DATA, which is not given",
                  option->name);
  TRY(load_model(job));
  TRY(job_configure_model(job));
  if (!job->data_path)
    return MINNOW_OK;
  const minnow_options *options = minnow_model_options(job->model);
  if (!has_training_rows(job->data_path) ||
      minnow_data_read(job->data_path, MINNOW_FOR_TRAINING, job->model, options, &job->data))
    CALL(minnow_data_read(job->data_path, MINNOW_FOR_PREDICTION, job->model, options, &job->data));
  job->rows = minnow_data_rows(job->data);
  return check_outputs(job);
}

static void say_agreement(const Job *job, const minnow_export_report *report) {
  const Label rows = report->rows < job->rows
                         ? label_of("%zu of the %zu rows", report->rows, job->rows)
                         : label_of("the %zu row%s", job->rows, plural(job->rows));
  if (!isnan(report->agreement))
    say(stderr,
        "Int8:   the float model's class for %.2f%% of %s; probabilities differ by %.2g (rms), at "
        "most %.2g",
        100 * report->agreement, rows.text, report->rms_difference, report->max_difference);
  else
    say(stderr, "Int8:   on %s, outputs differ from the float model's by %.3g (rms), at most %.3g",
        rows.text, report->rms_difference, report->max_difference);
}

static void say_report(const Job *job, const minnow_export_report *report, bool is_c) {
  if (report->rows)
    say_agreement(job, report);
  say(stderr, "Size:   %.1f kB of flash, %.1f kB of RAM and %zu multiply-adds for a row, %s%s",
      (double)report->flash_bytes / 1000, (double)report->ram_bytes / 1000, report->multiply_adds,
      report->rows ? "in int8" : "in float32", is_c ? "" : " as C");
}

/* What the `done` event gains. */
static json_t *report_json(const minnow_export_report *report) {
  json_t *figures =
      json_pack("{sI sI sI}", "flash_bytes", (json_int_t)report->flash_bytes, "ram_bytes",
                (json_int_t)report->ram_bytes, "multiply_adds", (json_int_t)report->multiply_adds);
  if (!report->rows)
    return figures;
  figures = with_key(figures, "rows", count_json(report->rows));
  if (!isnan(report->agreement))
    figures = with_key(figures, "agreement", real_json(report->agreement, SCORE_DIGITS));
  figures = with_key(figures, "rms_difference", real_json(report->rms_difference, SCORE_DIGITS));
  return with_key(figures, "max_difference", real_json(report->max_difference, SCORE_DIGITS));
}

static minnow_status export(Job *job) {
  const char *path = job->output_path;
  if (!path)
    return fail(MINNOW_BAD_USAGE, "export needs -o FILE.onnx or -o FILE.c, as in: %s",
                job->command->example);
  TRY(check_outputs(job));
  TRY(load(job));
  job->announced = true; /* calibration predicts, but its device is no news */
  signals_defer();
  minnow_export_report *report;
  CALL(minnow_export(job->model, job->data, path, &report));
  const bool is_c = !strcmp(extension_of(path), ".c");
  say_report(job, report, is_c);
  json_t *figures = report_json(report);
  minnow_export_report_free(report);
  if (!is_c)
    say(stderr, "Saved:  %s%s", path,
        has_text(job->model)
            ? ", which takes text as the numbers of the \"categories\" in its metadata"
            : "");
  else
    say(stderr, "Saved:  %s, and %.*sh, which says how to call it", path, (int)strlen(path) - 1,
        path);
  job_done_with(job, figures);
  return MINNOW_OK;
}

static const char *const reading_options[] = {"channels-last", "header",   "separator",
                                              "decimal",       "encoding", NULL};

const Command export_command = {
    .name = "export",
    .summary = "Write a model as ONNX, or as C that needs no library",
    .example = "minnow export model -o net.onnx",
    .more_examples = "  minnow export model -o net.c\n"
                     "  minnow export model --int8 rows.csv -o net.c\n",
    .takes_model = true,
    .groups = GROUP_EXPORT | GROUP_BARE | MINNOW_GROUP_IMPORT,
    .without = fitted_options,
    .borrows = reading_options,
    .run = export,
};

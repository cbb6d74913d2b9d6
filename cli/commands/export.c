/* minnow export: a model as ONNX, or as C source. */
#include "commands/commands.h"
#include "files/files.h"

static bool has_text(const minnow_model *model) {
  size_t i = 0;
  while (minnow_model_input(model, i) && !minnow_model_input(model, i)->categorical)
    i++;
  return minnow_model_input(model, i);
}

static minnow_status export(Job *job) {
  const char *path = job->output_path;
  if (!path)
    return fail(MINNOW_BAD_USAGE, "export needs -o FILE.onnx or -o FILE.c, as in: %s",
                job->command->example);
  TRY(check_outputs(job));
  CALL(minnow_model_load(job->model_path, &job->model));
  minnow_options_observe(minnow_model_options(job->model), job_observe, job);
  CALL(minnow_options_set(minnow_model_options(job->model), "overwrite",
                          minnow_options_get(job->options, "overwrite")));
  signals_defer();
  CALL(minnow_model_export(job->model, path));
  if (strcmp(extension_of(path), ".c"))
    say(stderr, "Saved:  %s%s", path,
        has_text(job->model)
            ? ", which takes text as the numbers of the \"categories\" in its metadata"
            : "");
  else
    say(stderr, "Saved:  %s, and %.*sh, which says how to call it", path, (int)strlen(path) - 1,
        path);
  job_done(job);
  return MINNOW_OK;
}

const Command export_command = {
    .name = "export",
    .summary = "Write a model as ONNX, or as C that needs no library",
    .example = "minnow export model -o net.onnx",
    .more_examples = "  minnow export model -o net.c\n",
    .takes_model = true,
    .groups = GROUP_EXPORT,
    .run = export,
};

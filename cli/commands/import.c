/* minnow import: another program's net as a model. */
#include "commands/commands.h"
#include "files/files.h"

static minnow_status import(Job *job) {
  if (!job->output_path)
    return fail(MINNOW_BAD_USAGE, "import needs -o MODEL, as in: %s", job->command->example);
  TRY(check_outputs(job));
  CALL(minnow_model_import(job->model_path, job->options, &job->model));
  signals_defer();
  CALL(minnow_model_save(job->model, job->output_path));
  const minnow_options *options = minnow_model_options(job->model);
  const char *layers = minnow_options_get(options, "layers");
  const char *loss = minnow_options_get(options, "loss");
  const char *shape = minnow_options_get(options, "shape");
  const size_t parameters = minnow_model_parameters(job->model);
  say(stderr, "Net:    %s", layers);
  say(stderr, "        %s inputs, %zu parameter%s, loss %s",
      shape ? shape : label_of("%zu", minnow_model_features(job->model)).text, parameters,
      plural(parameters), loss);
  say(stderr, "Saved:  %s", job->output_path);
  job_done_with(job, json_pack("{ss ss sI}", "layers", layers, "loss", loss, "parameters",
                               (json_int_t)parameters));
  return MINNOW_OK;
}

static const char *const for_either_kind[] = {"loss", "autoencoder", NULL};

const Command import_command = {
    .name = "import",
    .summary = "Make a model of an ONNX file, or of bare weights",
    .example = "minnow import net.onnx -o model",
    .more_examples = "  minnow import net.onnx --loss cross-entropy --divide 255 -o model\n",
    .takes_model = true,
    .operand = "FILE",
    .groups = GROUP_IMPORT_OUTPUT | GROUP_BARE | MINNOW_GROUP_IMPORT,
    .without = fitted_options,
    .borrows = for_either_kind,
    .run = import,
};

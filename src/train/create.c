/* Makes an untrained model that fits some data: its shape, task, scaling and starting weights. */
#include "model/file.h"
#include "model/metadata.h"
#include "train/columns.h"
#include "train/scaling.h"
#include "train/settings.h"
#include "train/shape.h"
#include "train/task.h"
#include "train/truth.h"

#include <stdlib.h>
#include <unistd.h>

static Status choose_input(const minnow_model *model, const Origin *origin, Shape *input) {
  const minnow_data *data = origin->data;
  Shape asked = mn_option_shape(&model->options, OPTION_SHAPE);
  if (asked.height && mn_check_fit(data, &model->schema, asked, "--shape says"))
    return MINNOW_BAD_USAGE;
  *input = asked.height ? asked : mn_data_shape(data, &model->schema);
  if (!origin->parent)
    return MINNOW_OK;
  Shape kept = origin->parent->net.input;
  if (mn_model_takes_any_size(origin->parent) && input->height && input->channels == kept.channels)
    return MINNOW_OK;
  if (asked.height && kept.height && !mn_same_axes(asked, kept))
    return FAIL(MINNOW_BAD_USAGE, "%s keeps its own shape, %s; leave --shape out", origin->file,
                mn_shape_text(kept).text);
  if (kept.height)
    *input = kept;
  return mn_check_fit(data, &model->schema, kept, "the model takes");
}

static Status shape_net(minnow_model *model, const Origin *origin) {
  const minnow_model *parent = origin->parent;
  const char *layers = mn_option_text(&model->options, OPTION_LAYERS);
  NetSpec spec = {.bias = !mn_option_flag(&model->options, OPTION_NO_BIAS)};
  if (!layers && origin->file && !parent)
    return FAIL(MINNOW_BAD_USAGE, "%s holds bare weights; say with --layers what net they are for",
                origin->file);
  if (parent && parent->net.bias && !spec.bias)
    return FAIL(MINNOW_BAD_USAGE, "%s has biases, so it does not go with --no-bias", origin->file);
  if (parent && !layers) {
    layers = parent->net.text;
    spec.bias = parent->net.bias;
  }
  TRY(choose_input(model, origin, &spec.input));
  return parent ? mn_task_inherit(model, origin, layers, spec)
                : mn_task_choose(model, origin, layers, spec);
}

/* All that is fitted sees the training rows alone. */
static Status build(minnow_model *model, const Origin *origin, Holdout *holdout) {
  const minnow_options *options = &model->options;
  const minnow_data *data = origin->data;
  const minnow_model *parent = origin->parent;
  TRY(mn_hold_out(options, data, holdout));
  if (parent || data->cells)
    TRY(parent ? mn_schema_copy(&model->schema, &parent->schema)
               : mn_columns_fit(model, data, holdout));
  TRY(shape_net(model, origin));
  mn_model_mark_targets(model);
  if (origin->file) {
    TRY(mn_weights_load(origin->file, &model->net, model->parameters));
  } else if (mn_option_is(options, OPTION_INIT, "auto")) {
    TRY(mn_check_room_to_train(options, model->net.parameter_count));
    mn_net_randomize(&model->net, mn_option_count(options, OPTION_SEED), model->parameters);
  }
  if (data->coarse_target)
    mn_note(options,
            "target %zu of %s has more digits than float32 keeps, which blurs the differences "
            "between its rows; subtract its offset first",
            data->coarse_target, mn_truth_name(data));
  TRY(parent ? mn_scaling_inherit(model, parent)
             : mn_scaling_fit(model, data, holdout, origin->file != NULL));
  model->fitted_split = parent ? 0 : mn_holdout_hash(holdout);
  return mn_metadata_check_size(model);
}

minnow_status minnow_model_create(const minnow_options *options, const minnow_data *data,
                                  minnow_model **model) {
  TRY(ALLOCATE(*model, 1));
  (*model)->scaling.divisor = (*model)->target_scaling.divisor = 1;
  const char *file = mn_option_init_file(options);
  minnow_model *parent = NULL;
  Holdout holdout = {0};
  Status status = mn_options_copy(&(*model)->options, options);
  if (!status && file && (status = mn_model_load_if_ours(file, &parent)) && access(file, F_OK))
    mn_set_error("%s%s", minnow_error(),
                 mn_did_you_mean(file, (const char *[]){"auto", "zeros"}, 2).text);
  if (!status)
    status = build(*model, &(Origin){data, file, parent}, &holdout);
  free(holdout.rows);
  minnow_model_free(parent);
  if (status) {
    minnow_model_free(*model);
    *model = NULL;
  }
  return status;
}

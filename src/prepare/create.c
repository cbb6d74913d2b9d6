/* Makes an untrained model that fits some data: its shape, task, scaling and starting weights. */
#include "prepare/create.h"

#include "model/augment.h"
#include "model/file.h"
#include "model/metadata.h"
#include "prepare/autoencoder.h"
#include "prepare/encode.h"
#include "prepare/preset.h"
#include "prepare/settings.h"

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

/* Format 1 has no key for the layout. */
static bool remembers_channels_last(const minnow_model *model, const Origin *origin) {
  if (model->format == 1 || !model->net.input.height)
    return false;
  if (mn_option_given(&model->options, OPTION_CHANNELS_LAST))
    return mn_option_flag(&model->options, OPTION_CHANNELS_LAST);
  return origin->data->channels_last || (origin->parent && origin->parent->channels_last);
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
  TRY(parent                  ? mn_task_inherit(model, origin, layers, spec)
      : is_autoencoder(model) ? mn_autoencoder_shape(model, layers, spec)
                              : mn_task_choose(model, origin, layers, spec));
  if (is_autoencoder(model) && model->net.outputs != model->net.features)
    return FAIL(
        MINNOW_BAD_USAGE,
        "the net has %zu output%s, but an autoencoder needs one for each of its %zu inputs; "
        "end --layers with dense and no number",
        model->net.outputs, plural(model->net.outputs), model->net.features);
  TRY(mn_loss_check_outputs(&model->loss_arguments, &model->net));
  if (model->log_targets && has_softmax(model->net.loss))
    return FAIL(MINNOW_BAD_USAGE,
                "--target-scale log does not go with a last softmax; leave one of them out");
  if ((model->log_targets || loss_link(model->net.loss) == LINK_EXP) &&
      mn_net_last_activation(&model->net))
    return FAIL(MINNOW_BAD_USAGE,
                "%s%s implies an exp after the last layer, which keeps predictions above 0; drop "
                "the activation at the end of --layers",
                model->log_targets ? "--target-scale " : "--loss ",
                model->log_targets ? "log" : mn_loss_name(model->net.loss));
  model->channels_last = remembers_channels_last(model, origin);
  mn_model_mark_targets(model);
  return mn_augment_of(model, &(Augment){0});
}

Status mn_origin_load(const char *file, minnow_model **parent) {
  *parent = NULL;
  Status status = file ? mn_model_load_if_ours(file, parent) : MINNOW_OK;
  if (status && access(file, F_OK))
    mn_set_error("%s%s", minnow_error(),
                 mn_did_you_mean(file, (const char *[]){"auto", "identity", "zeros"}, 3).text);
  return status;
}

static Status begin(const minnow_options *options, const Origin *origin, minnow_model **model) {
  TRY(ALLOCATE(*model, 1));
  (*model)->scaling.divisor = (*model)->target_scaling.divisor = 1;
  (*model)->format = follows_format_1(options) ? 1 : 0;
  TRY(mn_options_copy(&(*model)->options, options));
  return mn_autoencoder_settle(&(*model)->options, origin);
}

Status mn_model_start_weights(minnow_model *model) {
  const minnow_options *options = &model->options;
  if (mn_option_init_file(options))
    return mn_weights_load(mn_option_init_file(options), &model->net, model->parameters);
  const Start start = mn_option_start(options);
  if (start != START_ZEROS)
    TRY(mn_check_room_to_train(options, model->net.parameter_count));
  mn_model_draw(model, &model->net, start, mn_option_count(options, OPTION_SEED),
                model->parameters);
  return MINNOW_OK;
}

/* To 1-D layers a 3-D array is N,C,T, as in PyTorch, even where it looks like N,T,C. */
static void note_short_sequences(const minnow_model *model, const Origin *origin) {
  const Shape input = model->net.input;
  if (!origin->file && input.height == 1 &&
      is_sequence_in_columns(mn_data_shape(origin->data, &model->schema)) && input.channels > 1)
    mn_note(&model->options,
            "the 1-D layers take a row of %s for %zu channels of %zu steps; if it is N,T,C, give "
            "--channels-last",
            mn_data_name(origin->data), input.channels, input.width);
}

/* Fits the preprocessing and shapes the net, from the training rows whose weight is above 0. */
static Status build(minnow_model *model, const Origin *origin, Holdout *holdout) {
  const minnow_options *options = &model->options;
  const minnow_data *data = origin->data;
  const minnow_model *parent = origin->parent;
  TRY(mn_hold_out(options, data, holdout));
  model->fitted_split = parent ? 0 : mn_holdout_hash(holdout);
  if (data->weights)
    TRY(mn_holdout_drop_weightless(holdout, data->weights));
  if (parent || data->cells)
    TRY(parent ? mn_schema_copy(&model->schema, &parent->schema)
               : mn_columns_fit(model, data, holdout));
  if (parent && parent->schema.input_count && data->schema.missing.count) {
    mn_names_release(&model->schema.missing); /* the data has those, and any more */
    TRY(mn_names_copy(&model->schema.missing, &data->schema.missing));
  }
  TRY(parent ? mn_encoding_inherit(model, origin) : mn_encoding_fit(model, data, holdout));
  TRY(shape_net(model, origin));
  note_short_sequences(model, origin);
  if (holdout->scarce && model->classes.count)
    mn_note(options, "%zu class%s fewer rows than the %s folds, so some folds hold out none of %s",
            holdout->scarce, holdout->scarce == 1 ? " has" : "es have",
            mn_option_text(options, OPTION_FOLDS), holdout->scarce == 1 ? "it" : "them");
  TRY(parent ? mn_scaling_inherit(model, parent) : mn_scaling_fit(model, data, holdout));
  TRY(mn_whitening_fit(model, data, holdout));
  return mn_metadata_check_size(model);
}

Status mn_model_fit(const minnow_options *options, const Origin *origin, minnow_model **model) {
  Holdout holdout = {0};
  TRY(begin(options, origin, model));
  TRY(mn_preset_settle(&(*model)->options, origin->data));
  Status status = build(*model, origin, &holdout);
  free(holdout.rows);
  return status;
}

Status mn_model_fit_like(const minnow_options *options, const Origin *origin,
                         const minnow_model *fitted, minnow_model **model) {
  TRY(begin(options, origin, model));
  if (fitted->schema.input_count)
    TRY(mn_schema_copy(&(*model)->schema, &fitted->schema));
  TRY(mn_preset_settle(&(*model)->options, origin->data));
  TRY(mn_encoding_copy(&(*model)->encoding, &fitted->encoding));
  TRY(shape_net(*model, origin));
  (*model)->levels = fitted->levels;
  if (origin->file && fitted->classes.count == (*model)->classes.count) { /* for their order */
    mn_names_release(&(*model)->classes);
    TRY(mn_names_copy(&(*model)->classes, &fitted->classes));
  }
  TRY(origin->parent ? mn_scaling_inherit(*model, origin->parent)
                     : mn_scaling_copy(*model, fitted));
  TRY(mn_whitening_copy(*model, fitted));
  return mn_floors_copy(*model, fitted);
}

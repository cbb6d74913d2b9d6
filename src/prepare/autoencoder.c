/* Settles a new autoencoder's loss, net and target scaling. */
#include "prepare/autoencoder.h"

#include "prepare/preset.h"

#include <stdio.h>

enum { MOST_CODE = 32 }; /* units in the default net's bottleneck */

/* The anomalies are among the training rows. Under mae their gradients are no larger than other
 * rows', so the net does not learn them. */
Status mn_autoencoder_settle(minnow_options *options, const Origin *origin) {
  if (origin->parent && is_autoencoder(origin->parent))
    return mn_option_set(options, OPTION_AUTOENCODER, "true");
  if (!mn_option_flag(options, OPTION_AUTOENCODER))
    return MINNOW_OK;
  if (origin->parent)
    return FAIL(MINNOW_BAD_USAGE, "%s is no autoencoder; leave --init or --autoencoder out",
                origin->file);
  if (mn_option_given(options, OPTION_LOSS))
    return MINNOW_OK;
  const bool columns = mn_is_tabular(options, origin->data);
  return mn_option_set(options, OPTION_LOSS, columns ? "mae" : "mse");
}

static Status check_task(const minnow_model *model, int loss) {
  const minnow_options *options = &model->options;
  if (!measures_error(loss) || loss_argument(loss) == ARGUMENT_LEVELS)
    return FAIL(MINNOW_BAD_USAGE, "--autoencoder goes with mse, mae and huber, not with %s",
                mn_loss_name(loss));
  if (mn_option_is(options, OPTION_TARGET_SCALE, "log"))
    return FAIL(MINNOW_BAD_USAGE, "--autoencoder takes no logarithms; leave --target-scale out");
  if (mn_option_given(options, OPTION_AUGMENT) && !mn_option_is(options, OPTION_AUGMENT, "none"))
    return FAIL(MINNOW_BAD_USAGE, "--augment would change an autoencoder's inputs but not its "
                                  "targets; leave it out");
  if (has_image_preset(options))
    return FAIL(MINNOW_BAD_USAGE,
                "--preset images is for labelled images; leave it or --autoencoder out");
  for (size_t i = 0; mn_option_given(options, OPTION_FOLDS) && i < model->schema.input_count; i++)
    if (model->schema.inputs[i].about.categorical)
      return FAIL(MINNOW_BAD_USAGE,
                  "an autoencoder has an output for each category of %s, and folds may know "
                  "different ones; use --validation in place of --folds",
                  mn_column_text(&model->schema.inputs[i].about).text);
  return MINNOW_OK;
}

Status mn_autoencoder_shape(minnow_model *model, const char *layers, NetSpec spec) {
  spec.loss = mn_option_loss(&model->options);
  spec.outputs = shape_size(spec.input);
  TRY(check_task(model, spec.loss));
  const size_t variables = mn_variable_count(&model->schema, spec.outputs);
  if (!layers && variables < 2)
    return FAIL(MINNOW_BAD_DATA, "an autoencoder learns how inputs go together, so it needs at "
                                 "least two; the data has one");
  Phrase usual; /* the dropout keeps a rare row from having a unit of the bottleneck to itself */
  snprintf(usual.text, sizeof usual.text,
           "dense(128) gelu dense(%zu) dropout(0.03) dense(128) gelu dense",
           min_size(divide_up(variables, 2), MOST_CODE));
  return mn_model_shape(model, layers ? layers : usual.text, spec);
}

void mn_autoencoder_scale_flags(minnow_model *model) {
  Scaling *scaling = &model->target_scaling;
  if (scaling->groups != model->net.features)
    return;
  EACH_VARIABLE (variable, &model->schema, mn_variable_count(&model->schema, 0)) {
    for (size_t i = 0; is_text(variable) && i < variable.width; i++) {
      scaling->mean[variable.feature + i] = variable.field->means[i];
      scaling->deviation[variable.feature + i] = FLAG_DEVIATION;
    }
  }
}

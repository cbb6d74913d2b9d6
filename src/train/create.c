/* Makes an untrained model that fits some data: its net, classes, scaling and starting weights. */
#include "data/data.h"
#include "model/file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_LAYERS "dense(128) relu dense"

static Status copy_classes(Classes *copy, const Classes *classes) {
  TRY(ALLOCATE(copy->names, classes->count));
  for (; copy->count < classes->count; copy->count++)
    TRY(mn_format(&copy->names[copy->count], "%s", classes->names[copy->count]));
  return MINNOW_OK;
}

static bool are_indices(const Classes *classes, size_t outputs) {
  uint64_t number;
  for (size_t i = 0; i < classes->count; i++)
    if (!mn_parse_count(classes->names[i], &number) || number >= outputs)
      return false;
  return true;
}

/* The data's own classes; or, as in PyTorch, the outputs' numbers if the labels are some of those.
 */
static Status choose_classes(minnow_model *model, const minnow_data *data) {
  size_t outputs = model->net.outputs, found = data->classes.count;
  if (outputs > MAX_CLASSES)
    return FAIL(MINNOW_BAD_USAGE, "the net has %zu outputs, past the limit of %zu classes", outputs,
                MAX_CLASSES);
  if (found == outputs)
    return copy_classes(&model->classes, &data->classes);
  if (!are_indices(&data->classes, outputs))
    return FAIL(MINNOW_BAD_USAGE,
                "the net has %zu outputs, but %s has %zu classes; end --layers with dense(%zu), or "
                "with dense and no number",
                outputs, mn_data_name(data), found, found);
  if (found)
    mn_note(&model->options,
            "the net has %zu outputs and the labels %zu classes, so output N stands for label N",
            outputs, found);
  TRY(ALLOCATE(model->classes.names, outputs));
  for (size_t *count = &model->classes.count; *count < outputs; ++*count)
    TRY(mn_format(&model->classes.names[*count], "%zu", *count));
  return MINNOW_OK;
}

static double raw_input(const minnow_data *data, size_t row, size_t feature) {
  return element_at(data->inputs, data->element, row * data->features + feature);
}

static Status allocate_standard(Scaling *scaling, size_t features) {
  TRY(ALLOCATE(scaling->mean, features));
  return ALLOCATE(scaling->deviation, features);
}

static Status standardise(Scaling *scaling, const minnow_data *data) {
  TRY(allocate_standard(scaling, data->features));
  double *mean = scaling->mean, *deviation = scaling->deviation, rows = (double)data->rows;
  for (size_t row = 0; row < data->rows; row++)
    for (size_t i = 0; i < data->features; i++)
      mean[i] += raw_input(data, row, i);
  for (size_t i = 0; i < data->features; i++)
    mean[i] /= rows;
  for (size_t row = 0; row < data->rows; row++)
    for (size_t i = 0; i < data->features; i++) {
      double offset = raw_input(data, row, i) - mean[i];
      deviation[i] += offset * offset;
    }
  for (size_t i = 0; i < data->features; i++) {
    deviation[i] = sqrt(deviation[i] / rows);
    /* A spread below what float32 can resolve or invert is that of a constant column. */
    if (deviation[i] < fmax(fabs(mean[i]) * 1e-10, 1e-37))
      deviation[i] = 1;
  }
  return MINNOW_OK;
}

static Status fit_scaling(minnow_model *model, const minnow_data *data, bool foreign_weights) {
  const minnow_options *options = &model->options;
  if (mn_option_is(options, OPTION_SCALE, "none"))
    return MINNOW_OK;
  if (mn_option_is(options, OPTION_SCALE, "standard"))
    return standardise(&model->scaling, data);
  if (data->element == MINNOW_UINT8)
    model->scaling.divisor = 255;
  else if (foreign_weights)
    mn_note(options, "the weights do not say how their inputs were scaled, so nothing is "
                     "standardised; --scale standard asks for it");
  else
    return standardise(&model->scaling, data);
  return MINNOW_OK;
}

/* Keeps the classes and scaling that the starting weights were trained with. */
static Status inherit(minnow_model *model, const minnow_model *parent) {
  const Scaling *scaling = &parent->scaling;
  const char *asked = mn_option_text(&model->options, OPTION_SCALE);
  const char *kept = scaling->mean ? "standard" : scaling->divisor == 1 ? "none" : "auto";
  if (strcmp(asked, "auto") != 0 && strcmp(asked, kept) != 0)
    return FAIL(MINNOW_BAD_USAGE,
                "a minnow model keeps its own scaling, which "
                "is not that of --scale %s",
                asked);
  model->scaling.divisor = scaling->divisor;
  if (scaling->mean) {
    size_t features = parent->net.features;
    TRY(allocate_standard(&model->scaling, features));
    memcpy(model->scaling.mean, scaling->mean, features * sizeof(double));
    memcpy(model->scaling.deviation, scaling->deviation, features * sizeof(double));
  }
  return copy_classes(&model->classes, &parent->classes);
}

/* `file` holds the starting weights, if any does; `parent` is that file if it is a minnow model. */
static Status build(minnow_model *model, const minnow_data *data, const char *file,
                    const minnow_model *parent) {
  const minnow_options *options = &model->options;
  const char *layers = mn_option_text(options, OPTION_LAYERS);
  bool bias = !mn_option_flag(options, OPTION_NO_BIAS);
  if (!file && !data->labels)
    return FAIL(MINNOW_BAD_USAGE, "%s has no labels to take the classes from", mn_data_name(data));
  if (!file && data->classes.count < 2)
    return FAIL(MINNOW_BAD_DATA, "every row of %s has the label %s; a classifier needs two classes",
                mn_data_name(data), data->classes.names[0]);
  if (!layers && file && !parent)
    return FAIL(MINNOW_BAD_USAGE, "%s holds bare weights; say with --layers what net they are for",
                file);
  if (!layers) {
    layers = parent ? parent->net.text : DEFAULT_LAYERS;
    bias = bias && (!parent || parent->net.bias);
  }
  if (parent && parent->net.bias && !bias)
    return FAIL(MINNOW_BAD_USAGE, "%s has biases, so it does not go with --no-bias", file);
  TRY(mn_model_shape(model, layers, data->features,
                     parent ? parent->classes.count : data->classes.count, bias));
  if (file)
    TRY(mn_weights_load(file, &model->net, model->parameters));
  else if (mn_option_is(options, OPTION_INIT, "auto"))
    mn_net_randomize(&model->net, mn_option_count(options, OPTION_SEED), model->parameters);
  if (data->coarse_column)
    mn_note(options,
            "column %zu of %s has more digits than float32 keeps; if its last ones matter, as a "
            "timestamp's do, subtract its offset first",
            data->coarse_column, mn_data_name(data));
  if (parent)
    return inherit(model, parent);
  TRY(choose_classes(model, data));
  if (file && !are_indices(&model->classes, model->net.outputs))
    mn_note(options,
            "the weights name no classes, so the outputs stand for the labels in rising order");
  return fit_scaling(model, data, file != NULL);
}

minnow_status minnow_model_create(const minnow_options *options, const minnow_data *data,
                                  minnow_model **model) {
  TRY(ALLOCATE(*model, 1));
  (*model)->scaling.divisor = 1;
  bool generated =
      mn_option_is(options, OPTION_INIT, "auto") || mn_option_is(options, OPTION_INIT, "zeros");
  const char *file = generated ? NULL : mn_option_text(options, OPTION_INIT);
  minnow_model *parent = NULL;
  Status status = mn_options_copy(&(*model)->options, options);
  if (!status && file && (status = mn_model_load_if_ours(file, &parent)) && access(file, F_OK))
    mn_set_error("%s%s", minnow_error(),
                 mn_did_you_mean(file, (const char *[]){"auto", "zeros"}, 2).text);
  if (!status)
    status = build(*model, data, file, parent);
  minnow_model_free(parent);
  if (status) {
    minnow_model_free(*model);
    *model = NULL;
  }
  return status;
}

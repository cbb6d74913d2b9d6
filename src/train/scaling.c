/* Resolves the option "scale". */
#include "train/scaling.h"

#include "train/truth.h"

#include <math.h>
#include <string.h>

/* Adds up each group's offsets from its mean, or their squares, and divides by their number. */
static void average(const Scaling *spread, const void *values, minnow_element element, size_t rows,
                    size_t width, bool squared, double *averages) {
  size_t size = width / spread->groups, at = 0;
  for (size_t row = 0; row < rows; row++)
    for (size_t group = 0; group < spread->groups; group++)
      for (size_t end = at + size; at < end; at++) {
        double value = element_at(values, element, at), offset = value - spread->mean[group];
        averages[group] += squared ? offset * offset : value;
      }
  for (size_t group = 0; group < spread->groups; group++)
    averages[group] /= (double)(rows * size);
}

Status mn_measure_spread(Scaling *spread, const void *values, minnow_element element, size_t rows,
                         size_t width, size_t groups) {
  TRY(mn_scaling_allocate(spread, groups));
  average(spread, values, element, rows, width, false, spread->mean);
  average(spread, values, element, rows, width, true, spread->deviation);
  for (size_t i = 0; i < groups; i++) {
    double deviation = sqrt(spread->deviation[i]);
    /* A spread below what float32 can resolve or invert is that of a constant. */
    spread->deviation[i] = deviation < fmax(fabs(spread->mean[i]) * 1e-10, 1e-37) ? 0 : deviation;
  }
  return MINNOW_OK;
}

/* An image goes by channel, since the weights that read or make it are shared among its places. */
static Status standardise(Scaling *scaling, const void *values, minnow_element element, size_t rows,
                          Shape shape) {
  TRY(mn_measure_spread(scaling, values, element, rows, shape_size(shape), shape.channels));
  for (size_t i = 0; i < scaling->groups; i++)
    if (scaling->deviation[i] == 0)
      scaling->deviation[i] = 1;
  return MINNOW_OK;
}

/* The input as the net reads it: an image only if a window slides over it. */
static Shape shape_read(const Net *net) {
  for (size_t i = 0; i < net->layer_count; i++)
    if (net->layers[i].window.size_y)
      return net->input;
  return (Shape){.channels = net->features};
}

static Levels find_levels(const float *targets, size_t count) {
  float first = targets[0], second = first;
  for (size_t i = 0; i < count; i++)
    if (second == first)
      second = targets[i];
    else if (targets[i] != first && targets[i] != second)
      return (Levels){0};
  return (Levels){fminf(first, second), fmaxf(first, second)};
}

static Status fit_targets(minnow_model *model, const minnow_data *data, bool standard) {
  Truth truth = {0};
  Status status = mn_truth_take(&truth, model, data);
  if (!status)
    model->levels = find_levels(truth.targets, data->rows * model->net.outputs);
  if (!status && standard)
    status = standardise(&model->target_scaling, truth.targets, MINNOW_FLOAT32, data->rows,
                         output_shape(&model->net));
  mn_truth_release(&truth);
  return status;
}

Status mn_scaling_fit(minnow_model *model, const minnow_data *data, bool foreign_weights) {
  const minnow_options *options = &model->options;
  bool automatic = mn_option_is(options, OPTION_SCALE, "auto");
  bool pixels = automatic && data->element == MINNOW_UINT8;
  bool linear = model->net.loss == LOSS_MSE && !mn_net_last_activation(&model->net);
  bool standard = automatic ? !foreign_weights : mn_option_is(options, OPTION_SCALE, "standard");
  if (automatic && foreign_weights && (!pixels || linear))
    mn_note(options, "the weights do not say how their data was scaled, so nothing is "
                     "standardised; --scale standard asks for it");
  if (pixels)
    model->scaling.divisor = 255;
  else if (standard)
    TRY(standardise(&model->scaling, data->inputs, data->element, data->rows,
                    shape_read(&model->net)));
  if (model->classes.count || !target_columns(data))
    return MINNOW_OK;
  return fit_targets(model, data, standard && linear);
}

static Status copy_scaling(Scaling *copy, const Scaling *scaling) {
  copy->divisor = scaling->divisor;
  if (scaling->mean) {
    TRY(mn_scaling_allocate(copy, scaling->groups));
    memcpy(copy->mean, scaling->mean, scaling->groups * sizeof(double));
    memcpy(copy->deviation, scaling->deviation, scaling->groups * sizeof(double));
  }
  return MINNOW_OK;
}

Status mn_scaling_inherit(minnow_model *model, const minnow_model *parent) {
  const Scaling *scaling = &parent->scaling;
  const char *asked = mn_option_text(&model->options, OPTION_SCALE);
  const char *kept = scaling->mean ? "standard" : scaling->divisor == 1 ? "none" : "auto";
  if (strcmp(asked, "auto") != 0 && strcmp(asked, kept) != 0)
    return FAIL(MINNOW_BAD_USAGE,
                "a minnow model keeps its own scaling, which is not that of --scale %s", asked);
  TRY(copy_scaling(&model->scaling, scaling));
  return copy_scaling(&model->target_scaling, &parent->target_scaling);
}

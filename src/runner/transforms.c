/* The transforms at the two ends of a net: the scaling of raw inputs and targets, and the link
 * function and unscaling that turn a backend's raw outputs into predictions. */
#include "runner/problem.h"

#include "math/scalar.h"
#include "prepare/encode.h"

#include <float.h>
#include <math.h>

/* Fills factors[2][width]: a shift for each number of a row, and then a scale for each. */
static void spread_out(const Scaling *scaling, size_t width, float *factors) {
  for (size_t i = 0; i < width; i++) {
    size_t group = scaling_group(scaling, i, width);
    factors[i] = scaling->mean ? (float)scaling->mean[group] : 0;
    factors[width + i] = (float)(1 / scaling_spread(scaling, group));
  }
}

Status mn_member_scale_inputs(Member *member, const minnow_model *model, float **factors) {
  member->scale = (float)(1 / model->scaling.divisor);
  if (!model->scaling.mean)
    return MINNOW_OK;
  TRY(ALLOCATE(*factors, 2 * model->net.features));
  spread_out(&model->scaling, model->net.features, *factors);
  member->shifts = *factors;
  member->scales = *factors + model->net.features;
  return MINNOW_OK;
}

/* error_scale is the least of the targets' scales, which keeps a squared error within a float
 * however large or small the targets are. For logarithms it is 1 over the largest geometric mean.
 */
Status mn_member_scale_targets(Member *member, const minnow_model *model, float **factors) {
  size_t outputs = model->net.outputs;
  if (takes_labels(model->net.loss))
    return MINNOW_OK;
  TRY(ALLOCATE(*factors, 3 * outputs));
  spread_out(&model->target_scaling, outputs, *factors);
  for (size_t o = 0; o < outputs; o++)
    (*factors)[2 * outputs + o] = output_argument(model, o);
  if (loss_argument(model->net.loss) != ARGUMENT_NONE)
    member->loss_arguments = *factors + 2 * outputs;
  member->target_shifts = *factors;
  member->target_scales = *factors + outputs;
  member->middle = levels_middle(model->levels);
  member->error_scale = INFINITY;
  for (size_t o = 0; o < outputs; o++)
    member->error_scale =
        fminf(member->error_scale, model->log_targets
                                       ? expf(fminf(-member->target_shifts[o], logf(FLT_MAX) - 1))
                                       : member->target_scales[o]);
  return MINNOW_OK;
}

static float apply_link(int link, float value) {
  switch (link) {
  case LINK_IDENTITY:
  case LINK_SOFTMAX: /* which the backend has applied */
    return value;
  case LINK_SIGMOID:
    return real_sigmoid(value);
  case LINK_EXP:
    return real_exp(value);
  default:
    return NO_FORMULA;
  }
}

/* What follows the unscaling. Logarithms are undone as a link function would. */
static int link_of(const Problem *problem) {
  return problem->graph.log_targets ? LINK_EXP : loss_link(problem->graph.loss);
}

/* How many neighbouring outputs are sorted together. A layer's outputs never are. */
static size_t sorted_run(const Problem *problem) {
  return problem->member.target_scales ? outputs_per_target(problem->model) : 1;
}

static const bool *floors_of(const Problem *problem) {
  return problem->member.target_scales ? problem->model->never_negative : NULL;
}

/* An insertion sort, since a trained net's quantiles are all but in order. Sorting the raw outputs
 * is enough: a target's levels share their scaling, and the link function rises. */
static void sort_quantiles(const Problem *problem, float *outputs, size_t rows) {
  size_t run = sorted_run(problem);
  for (size_t i = 0; run > 1 && i < rows * problem->graph.outputs; i++) {
    float value = outputs[i];
    size_t at = i;
    for (; at % run && outputs[at - 1] > value; at--)
      outputs[at] = outputs[at - 1];
    outputs[at] = value;
  }
}

size_t mn_sorted_place(const Problem *problem, const float *outputs, size_t output) {
  size_t run = sorted_run(problem), first = output - output % run, place = first;
  for (size_t o = first; o < first + run; o++)
    place += o < output ? outputs[o] <= outputs[output] : outputs[o] < outputs[output];
  return place;
}

void mn_outputs_to_predictions(const Problem *problem, float *outputs, size_t rows) {
  const Member *member = &problem->member;
  size_t width = problem->graph.outputs;
  int link = link_of(problem);
  sort_quantiles(problem, outputs, rows);
  bool scaled = member->target_scales && link != LINK_SIGMOID;
  for (float *row = outputs; scaled && row < outputs + rows * width; row += width)
    for (size_t o = 0; o < width; o++)
      row[o] = row[o] / member->target_scales[o] + member->target_shifts[o];
  for (size_t at = 0; at < rows * width; at++)
    outputs[at] = apply_link(link, outputs[at]);
  for (size_t at = 0; floors_of(problem) && at < rows * width; at++) {
    const float least = problem->target_origins ? (float)-problem->target_origins[at % width] : 0;
    if (floors_of(problem)[at % width] && outputs[at] < least)
      outputs[at] = least;
  }
}

void mn_outputs_to_exact(const Problem *problem, float *outputs, size_t rows, double *exact) {
  const Scaling *scaling = &problem->model->target_scaling;
  size_t width = problem->graph.outputs;
  bool far = problem->member.target_scales && mn_has_far_targets(problem->model);
  if (far)
    sort_quantiles(problem, outputs, rows);
  else
    mn_outputs_to_predictions(problem, outputs, rows);
  for (size_t at = 0; at < rows * width; at++) {
    size_t group = far ? scaling_group(scaling, at % width, width) : 0;
    exact[at] = far ? outputs[at] * scaling->deviation[group] + scaling->mean[group] : outputs[at];
    if (floors_of(problem) && floors_of(problem)[at % width] && exact[at] < 0)
      exact[at] = 0;
    outputs[at] = (float)exact[at];
  }
}

float mn_prediction_slope(const Problem *problem, size_t output, float prediction) {
  if (floors_of(problem) && floors_of(problem)[output] && prediction <= 0)
    return 0;
  switch (link_of(problem)) {
  case LINK_IDENTITY:
    return 1 / problem->member.target_scales[output];
  case LINK_SOFTMAX:
    return prediction;
  case LINK_SIGMOID:
    return prediction * (1 - prediction);
  case LINK_EXP:
    return prediction / problem->member.target_scales[output];
  default:
    return NO_FORMULA;
  }
}

Status mn_check_predictions(const float *predictions, size_t rows, size_t width, size_t first) {
  size_t bad = mn_first_not_finite(predictions, rows * width);
  if (bad == rows * width)
    return MINNOW_OK;
  return FAIL(MINNOW_BAD_DATA,
              "the outputs for row %zu are not finite: its inputs are not finite, or are far "
              "larger than any that the model was trained on",
              first + bad / width + 1);
}

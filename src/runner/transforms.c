/* The transforms at the two ends of a net: the scaling of raw inputs and targets, and the link
 * function and unscaling that turn a backend's raw outputs into predictions. */
#include "runner/problem.h"

#include "math/scalar.h"
#include "prepare/encode.h"

#include <math.h>

/* Sets *factors to [2][width]: a shift for each number of a row, and then a scale for each. */
static Status spread_out(const Scaling *scaling, size_t width, float **factors) {
  TRY(ALLOCATE(*factors, 2 * width));
  for (size_t i = 0; i < width; i++) {
    size_t group = scaling_group(scaling, i, width);
    (*factors)[i] = scaling->mean ? (float)scaling->mean[group] : 0;
    (*factors)[width + i] = (float)(1 / scaling_spread(scaling, group));
  }
  return MINNOW_OK;
}

Status mn_member_scale_inputs(Member *member, const minnow_model *model, float **factors) {
  member->scale = (float)(1 / model->scaling.divisor);
  if (!model->scaling.mean)
    return MINNOW_OK;
  TRY(spread_out(&model->scaling, model->net.features, factors));
  member->shifts = *factors;
  member->scales = *factors + model->net.features;
  return MINNOW_OK;
}

/* error_scale is the least of the targets' scales, which keeps a squared error within a float
 * however large or small the targets are. */
Status mn_member_scale_targets(Member *member, const minnow_model *model, float **factors) {
  size_t outputs = model->net.outputs;
  if (takes_labels(model->net.loss))
    return MINNOW_OK;
  TRY(spread_out(&model->target_scaling, outputs, factors));
  member->target_shifts = *factors;
  member->target_scales = *factors + outputs;
  member->middle = levels_middle(model->levels);
  member->error_scale = INFINITY;
  for (size_t o = 0; o < outputs; o++)
    member->error_scale = fminf(member->error_scale, member->target_scales[o]);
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

void mn_outputs_to_predictions(const Problem *problem, float *outputs, size_t rows) {
  const Member *member = &problem->member;
  size_t width = problem->graph.outputs;
  int link = loss_link(problem->graph.loss);
  bool scaled = member->target_scales && link != LINK_SIGMOID;
  for (float *row = outputs; scaled && row < outputs + rows * width; row += width)
    for (size_t o = 0; o < width; o++)
      row[o] = row[o] / member->target_scales[o] + member->target_shifts[o];
  for (size_t at = 0; at < rows * width; at++)
    outputs[at] = apply_link(link, outputs[at]);
}

void mn_outputs_to_exact(const Problem *problem, float *outputs, size_t rows, double *exact) {
  const Scaling *scaling = &problem->model->target_scaling;
  size_t width = problem->graph.outputs;
  bool far = problem->member.target_scales && mn_has_far_targets(problem->model);
  if (!far)
    mn_outputs_to_predictions(problem, outputs, rows);
  for (size_t at = 0; at < rows * width; at++) {
    size_t group = far ? scaling_group(scaling, at % width, width) : 0;
    exact[at] = far ? outputs[at] * scaling->deviation[group] + scaling->mean[group] : outputs[at];
    outputs[at] = (float)exact[at];
  }
}

float mn_complement(float logit) {
  return real_sigmoid(-logit);
}

float mn_prediction_slope(const Problem *problem, size_t output, float prediction) {
  switch (loss_link(problem->graph.loss)) {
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

/* The nodes of batchnorm and layernorm, and layernorm as exporters spell it out:
 *
 *   centred = x - mean(x),  deviation = sqrt(mean(centred²) + epsilon),  centred / deviation
 *
 * A statistic's view keeps the axes of x, to which it broadcasts. */
#include "import/trace.h"

#include "math/scalar.h"
#include "model/syntax.h"

/* Another epsilon goes into the variance. */
Status mn_trace_batchnorm(Call *call) {
  const View *view = &call->in[0]->view;
  const double momentum = 1 - mn_number(call, "momentum", 0.9);
  const double surplus = mn_number(call, "epsilon", NORM_EPSILON) - NORM_EPSILON;
  if (mn_number(call, "training_mode", 0) != 0 || call->node->output_count > 1)
    return UNSOUND("it is in training_mode; export the net after eval()");
  if (mn_number(call, "spatial", 1) != 1)
    return UNSOUND("it has spatial=0, and minnow's batchnorm goes by channel");
  const bool flat = view->axes.rank == 1;
  if (!flat)
    TRY(mn_need_image(call, &(bool){false}));
  const size_t channels = *view->axes.sizes;
  Step step = {.kind = STEP_LAYER,
               .layer = {.kind = LAYER_BATCHNORM, .momentum = DEFAULT_MOMENTUM}};
  if (momentum >= 0 && momentum <= 1)
    step.layer.momentum = (float)(round(momentum * 1e6) / 1e6);
  if (flat)
    step.shape.channels = channels;
  for (size_t i = 0; i < LAYER_TENSORS; i++) {
    const Constant *tensor = constant_of(call->in[i + 1]);
    if (count_of(tensor) != channels)
      return UNSOUND("its operand %zu is not %zu numbers, one for each channel", i + 2, channels);
    TRY(TAKE(call->trace->arena, step.tensors[i], channels));
    for (size_t at = 0; at < channels; at++)
      step.tensors[i][mn_place_of(view, at)] = tensor->numbers[at];
  }
  for (size_t at = 0; at < channels; at++) {
    double *variance = &step.tensors[SLOT_VARIANCE][at];
    if (!(*variance + surplus + NORM_EPSILON > 0))
      return UNSOUND("a variance is not positive");
    if (*variance + surplus >= 0)
      *variance += surplus;
    else /* a smaller epsilon, beside a variance of about 0, goes into the scale */
      step.tensors[SLOT_WEIGHTS][at] *= sqrt(NORM_EPSILON / (*variance + surplus + NORM_EPSILON)),
          *variance = 0;
  }
  return mn_add_step(call, view, view->step, step);
}

/* The shape in which a norm over the axes of `mask` is minnow's, which is over channels. */
static Status shape_for(const View *view, unsigned mask, Shape *shape) {
  size_t count = 1;
  for (size_t axis = 0; axis < view->axes.rank; axis++)
    count *= mask >> axis & 1 ? view->axes.sizes[axis] : 1;
  *shape = mn_spans_channels(view, mask) ? view->step->shape : flattened(view->step->shape);
  return count == shape->channels
             ? MINNOW_OK
             : UNSOUND("its axes are neither a whole row nor an image's channels");
}

/* Normalising x with another epsilon is normalising a multiple of x with minnow's. */
static Status add_layernorm(Call *call, View view, Shape shape, double epsilon) {
  if (!(epsilon > 0 && isfinite(epsilon)))
    return UNSOUND("its epsilon is not above 0");
  *call->out = (Value){.kind = VALUE_VIEW, .view = view};
  TRY(mn_scale_result(call, sqrt(NORM_EPSILON / epsilon)));
  Step step = {.kind = STEP_LAYER,
               .layer = {.kind = LAYER_NORM, .formula = ROWWISE_NORMALIZE},
               .shape = shape};
  TRY(TAKE(call->trace->arena, step.tensors[SLOT_WEIGHTS], shape.channels));
  for (size_t i = 0; i < shape.channels; i++)
    step.tensors[SLOT_WEIGHTS][i] = 1;
  return mn_add_step(call, &view, call->out->view.step, step);
}

Status mn_trace_layernorm(Call *call) {
  const View *view = &call->in[0]->view;
  const Constant *scales = constant_of(call->in[1]), *shifts = constant_of(call->in[2]);
  size_t axis;
  Shape shape;
  TRY(mn_axis(mn_number(call, "axis", -1), view->axes.rank + 1, &axis));
  if (!axis || !scales)
    return UNSOUND("it mixes the rows of a batch, or its scale is not numbers");
  TRY(shape_for(view, ~0U << (axis - 1), &shape));
  TRY(add_layernorm(call, *view, shape, mn_number(call, "epsilon", NORM_EPSILON)));
  return mn_add_affine(call, call->out->view, scales, shifts);
}

static bool same_shapes(Shape one, Shape other) {
  return one.channels == other.channels && one.height == other.height;
}

Status mn_trace_mean(Call *call, unsigned mask) {
  const View *view = &call->in[0]->view;
  const Step *step = view->step;
  Shape shape;
  TRY(shape_for(view, mask, &shape));
  if (step->kind == STEP_CENTRED && same_shapes(shape, step->shape))
    return mn_new_constant(call, (Axes){0}, false); /* which Keras takes off the variance */
  const bool of_squares = step->kind == STEP_SQUARE && same_shapes(shape, step->shape);
  return mn_add_step(call, view, step,
                     (Step){.kind = of_squares ? STEP_VARIANCE : STEP_MEAN, .shape = shape});
}

/* The centred values of which it is the deviation, or NULL. */
static const Step *centred_of(const Step *deviation, double *epsilon) {
  const Step *sum = deviation->before;
  if (deviation->kind != STEP_DEVIATION || sum->kind != STEP_AFFINE || sum->affine.groups != 1 ||
      *sum->affine.scales != 1 || sum->before->kind != STEP_VARIANCE)
    return NULL;
  *epsilon = *sum->affine.shifts;
  return sum->before->before->before;
}

/* centred / deviation, or centred * (1 / deviation), which may have been scaled already. */
static Status match_quotient(Call *call, const View *centred, const Step *other, bool *found) {
  const Step *scaled = other->kind == STEP_AFFINE && is_operation(call, "Mul") ? other : NULL;
  const Step *divisor = scaled ? scaled->before : other;
  double epsilon = 0;
  if (is_operation(call, "Mul") ? divisor->kind != STEP_INVERSE : !is_operation(call, "Div"))
    return MINNOW_OK;
  *found =
      centred_of(is_operation(call, "Mul") ? divisor->before : divisor, &epsilon) == centred->step;
  for (size_t i = 0; scaled && i < scaled->affine.groups; i++)
    *found &= scaled->affine.shifts[i] == 0;
  if (!*found)
    return MINNOW_OK;
  View view = *centred;
  view.step = centred->step->before;
  TRY(add_layernorm(call, view, centred->step->shape, epsilon));
  return scaled ? mn_add_step(call, &view, call->out->view.step,
                              (Step){.kind = STEP_AFFINE, .affine = scaled->affine})
                : MINNOW_OK;
}

Status mn_match_layernorm(Call *call, const View *one, const View *other, bool *found) {
  const Step *left = one->step, *right = other->step;
  *found = true;
  if (is_operation(call, "Sub") && right->kind == STEP_MEAN && right->before == left)
    return mn_add_step(call, one, left, (Step){.kind = STEP_CENTRED, .shape = right->shape});
  if (is_operation(call, "Mul") && left == right && left->kind == STEP_CENTRED)
    return mn_add_step(call, one, left, (Step){.kind = STEP_SQUARE});
  *found = false;
  if (left->kind == STEP_CENTRED)
    return match_quotient(call, one, right, found);
  return right->kind == STEP_CENTRED && is_operation(call, "Mul")
             ? match_quotient(call, other, left, found)
             : MINNOW_OK;
}

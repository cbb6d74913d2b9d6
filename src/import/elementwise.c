/* The nodes that work on each number alone: arithmetic with constants, activations, the patterns
 * that spell activations out, and the sum that closes a skip connection. */
#include "import/trace.h"

#include "model/syntax.h"

#include <float.h>

#define SELU_ALPHA 1.6732632423543772
#define SELU_GAMMA 1.0507009873554805
#define SOFTPLUS_THRESHOLD 20 /* PyTorch's */
#define SCALAR(number) (&(Constant){.numbers = &(double){number}})

/* ---- Arithmetic with constants ---- */

Status mn_add_affine(Call *call, View view, const Constant *scales, const Constant *shifts) {
  Arena *arena = call->trace->arena;
  Affine parts[2] = {{0}}, whole = {0};
  for (size_t i = 0; i < 2; i++) {
    double *given, *neutral;
    if (!(i ? shifts : scales))
      continue;
    TRY(mn_by_group(call, &view, i ? shifts : scales, &parts[i].groups, &given));
    TRY(TAKE(arena, neutral, parts[i].groups));
    for (size_t group = 0; i && group < parts[i].groups; group++)
      neutral[group] = 1;
    parts[i].scales = i ? neutral : given;
    parts[i].shifts = i ? given : neutral;
    TRY(mn_affine_then(arena, &whole, parts[i]));
  }
  *call->out = (Value){.kind = VALUE_VIEW, .view = view};
  return whole.groups
             ? mn_add_step(call, &view, view.step, (Step){.kind = STEP_AFFINE, .affine = whole})
             : MINNOW_OK;
}

Status mn_scale_result(Call *call, double factor) {
  return is_about(factor, 1) ? MINNOW_OK
                             : mn_add_affine(call, call->out->view, SCALAR(factor), NULL);
}

/* Its reciprocals, or else its negatives. */
static Status invert(Call *call, const Constant *from, bool reciprocal, Constant *to) {
  *to = *from;
  TRY(TAKE(call->trace->arena, to->numbers, count_of(from)));
  for (size_t i = 0; i < count_of(from); i++)
    to->numbers[i] = reciprocal ? 1 / from->numbers[i] : -from->numbers[i];
  return MINNOW_OK;
}

static Status add_part(Call *call, const View *view, StepKind kind) {
  return mn_add_step(call, view, view->step, (Step){.kind = kind});
}

static Status with_constant(Call *call, const View *view, const Constant *constant, bool first) {
  const bool divides = is_operation(call, "Div"), subtracts = is_operation(call, "Sub");
  Constant inverse;
  if (divides && first && view->step->kind != STEP_DEVIATION)
    return UNSOUND("it divides by what depends on the input, and minnow has no such layer");
  if (divides && first) {
    TRY(add_part(call, view, STEP_INVERSE));
    return mn_add_affine(call, call->out->view, constant, NULL);
  }
  if (subtracts && first)
    return mn_add_affine(call, *view, SCALAR(-1), constant);
  if (divides || subtracts) {
    TRY(invert(call, constant, divides, &inverse));
    constant = &inverse;
  }
  const bool scales = divides || is_operation(call, "Mul");
  return mn_add_affine(call, *view, scales ? constant : NULL, scales ? NULL : constant);
}

Status mn_trace_scaler(Call *call) {
  const Constant *offsets = mn_numbers(call, "offset", 0);
  Constant negated;
  View view = call->in[0]->view;
  view.whole = false;
  if (offsets)
    TRY(invert(call, offsets, false, &negated));
  TRY(mn_add_affine(call, view, NULL, offsets ? &negated : NULL));
  return mn_add_affine(call, call->out->view, mn_numbers(call, "scale", 0), NULL);
}

/* ---- Activations ---- */

/* Activates `factor` times the result of `step`. */
static Status add_activation(Call *call, View view, const Step *step, double factor,
                             Epilogue epilogue) {
  view.step = step;
  *call->out = (Value){.kind = VALUE_VIEW, .view = view};
  TRY(mn_scale_result(call, factor));
  return mn_add_step(
      call, &view, call->out->view.step,
      (Step){.kind = STEP_LAYER, .layer = {.kind = LAYER_ACTIVATION, .epilogue = epilogue}});
}

/* Goes back over the multiplications by one number, and multiplies *factor by them. */
static const Step *unscaled(const Step *step, double *factor) {
  for (; step->kind == STEP_AFFINE && step->affine.groups == 1 && *step->affine.shifts == 0;
       step = step->before)
    *factor *= *step->affine.scales;
  return step;
}

static Status read_slope(const Call *call, Epilogue *epilogue) {
  const Constant *slopes = constant_of(call->in[1]);
  const double slope = count_of(slopes) ? *slopes->numbers : mn_number(call, "alpha", 0.01);
  for (size_t i = 1; i < count_of(slopes); i++)
    if (slopes->numbers[i] != slope)
      return UNSOUND("it has several slopes, and minnow's leaky_relu has one");
  if (!(slope >= 0 && slope <= 1 - FLT_EPSILON))
    return UNSOUND("its slope is %g, and minnow's leaky_relu takes one from 0 to below 1", slope);
  *epilogue = (Epilogue){.activation = ACTIVATION_LEAKY_RELU, .slope = fabsf((float)slope)};
  return MINNOW_OK;
}

static Status need_default(const Call *call, const char *name, double wanted) {
  const double found = mn_number(call, name, wanted);
  return is_about(found, wanted) ? MINNOW_OK
                                 : UNSOUND("its %s is %g, and minnow's is %g", name, found, wanted);
}

Status mn_trace_activation(Call *call) {
  static const char *const names[] = {
      [ACTIVATION_RELU] = "Relu",  [ACTIVATION_SIGMOID] = "Sigmoid",
      [ACTIVATION_TANH] = "Tanh",  [ACTIVATION_GELU] = "Gelu",
      [ACTIVATION_SILU] = "Swish", [ACTIVATION_ELU] = "Elu",
      [ACTIVATION_SELU] = "Selu",  [ACTIVATION_MISH] = "Mish",
      [ACTIVATION_SIN] = "Sin",    [ACTIVATION_SOFTPLUS] = "Softplus"};
  const View *view = &call->in[0]->view;
  const Step *step = view->step;
  Epilogue epilogue = {0};
  for (size_t i = 0; i < COUNT(names); i++)
    if (names[i] && is_operation(call, names[i]))
      epilogue.activation = (int)i;
  TRY(epilogue.activation
          ? need_default(call, "alpha", epilogue.activation == ACTIVATION_SELU ? SELU_ALPHA : 1)
          : read_slope(call, &epilogue));
  TRY(need_default(call, "gamma", SELU_GAMMA));
  if (!slice_is(mn_word(call, "approximate", "none"), "none"))
    return UNSOUND("it has approximate=\"tanh\", and minnow's gelu is the exact one");
  if (epilogue.activation == ACTIVATION_SIN) {
    double frequency = 1;
    const Step *plain = unscaled(step, &frequency);
    const bool fits = frequency >= 1.0 / MOST_FREQUENCY && frequency <= MOST_FREQUENCY;
    epilogue.slope = fits ? (float)frequency : 1;
    step = fits ? plain : step;
  }
  return add_activation(call, *view, step, 1, epilogue);
}

/* Clip, or Max with a constant. */
Status mn_trace_clip(Call *call) {
  const bool second = !view_of(call->in[0]);
  const View *view = view_of(call->in[second]);
  const double low =
      call->in[!second] ? scalar_of(call->in[!second]) : mn_number(call, "min", -INFINITY);
  const double high = !call->in[2]                ? mn_number(call, "max", INFINITY)
                      : is_operation(call, "Max") ? NAN
                                                  : scalar_of(call->in[2]);
  if (!view || !(high >= FLT_MAX && (low == 0 || low <= -FLT_MAX)))
    return UNSOUND("its bounds are not relu's, 0 and none, and minnow has no other clip");
  *call->out = *call->in[second];
  return low < 0 || view->step->kind == STEP_VARIANCE
             ? MINNOW_OK
             : add_activation(call, *view, view->step, 1,
                              (Epilogue){.activation = ACTIVATION_RELU});
}

Status mn_trace_dropout(Call *call) {
  const View *view = &call->in[0]->view;
  const double rate = call->in[1] ? scalar_of(call->in[1]) : mn_number(call, "ratio", 0);
  if (call->in[2] && scalar_of(call->in[2]) != 0)
    return UNSOUND("it is in training_mode; export the net after eval()");
  if (!(rate >= FLT_EPSILON && rate <= 1 - FLT_EPSILON))
    return mn_trace_same(call);
  return mn_add_step(call, view, view->step,
                     (Step){.kind = STEP_LAYER,
                            .layer = {.kind = LAYER_DROPOUT, .epilogue.dropout = (float)rate}});
}

/* ---- Patterns ---- */

Status mn_trace_part(Call *call) {
  const View *view = &call->in[0]->view;
  const StepKind last = view->step->kind;
  const double operand = scalar_of(call->in[1]);
  if (is_operation(call, "Neg"))
    return mn_add_affine(call, *view, SCALAR(-1), NULL);
  if (is_operation(call, "Erf") || is_operation(call, "Exp"))
    return add_part(call, view, is_operation(call, "Erf") ? STEP_ERF : STEP_EXP);
  if (is_operation(call, "Log") && is_layer(view->step, LAYER_SOFTMAX))
    return add_part(call, view, STEP_LOG);
  if (is_operation(call, "Greater") && operand >= SOFTPLUS_THRESHOLD)
    return add_part(call, view, STEP_LARGE);
  if (is_operation(call, "Pow") && operand == 2 && last == STEP_CENTRED)
    return add_part(call, view, STEP_SQUARE);
  if (is_operation(call, "Sqrt"))
    return add_part(call, view, STEP_DEVIATION);
  if (is_operation(call, "Reciprocal") && last == STEP_DEVIATION)
    return add_part(call, view, STEP_INVERSE);
  return UNSOUND("it is no part of any layer that minnow has");
}

/* An array's numbers are finite. */
Status mn_trace_is_nan(Call *call) {
  return mn_new_constant(call, (Axes){0}, true);
}

Status mn_trace_where(Call *call) {
  const View *test = view_of(call->in[0]), *yes = view_of(call->in[1]), *no = view_of(call->in[2]);
  const Constant *flags = constant_of(call->in[0]);
  const bool alike = yes && no && mn_same_layout(yes, no);
  const bool is_softplus = alike && test && mn_same_layout(test, no) &&
                           test->step->kind == STEP_LARGE && test->step->before == yes->step &&
                           is_activation(no->step, ACTIVATION_SOFTPLUS) &&
                           no->step->before == yes->step;
  if (is_softplus || (no && scalar_of(call->in[0]) == 0)) {
    *call->out = *call->in[2];
    return MINNOW_OK;
  }
  if (!alike || !flags || !is_activation(yes->step, ACTIVATION_RELU) ||
      yes->step->before != no->step)
    return UNSOUND("it is no part of any layer that minnow has");
  size_t groups;
  double *floors;
  TRY(mn_by_group(call, no, flags, &groups, &floors));
  return mn_add_step(call, no, no->step,
                     (Step){.kind = STEP_FLOOR, .affine = {.groups = groups, .scales = floors}});
}

/* An activation that is x times a gate: `height` * gate(`width` * x) for its `input` x. */
typedef struct {
  int activation; /* 0 if the step is no gate */
  const Step *input;
  double height, width;
} Gate;

/* silu's is sigmoid(x), mish's tanh(softplus(x)), and gelu's (1 + erf(x / √2)) / 2. */
static Gate gate_of(const Step *step) {
  Gate gate = {.height = 1, .width = 1};
  double offset = 0;
  for (; step->kind == STEP_AFFINE && step->affine.groups == 1; step = step->before) {
    offset += gate.height * *step->affine.shifts;
    gate.height *= *step->affine.scales;
  }
  if (step->kind == STEP_ERF && is_about(offset, gate.height))
    gate = (Gate){ACTIVATION_GELU, step->before, 2 * gate.height, M_SQRT2};
  else if (offset == 0 && is_activation(step, ACTIVATION_SIGMOID))
    gate = (Gate){ACTIVATION_SILU, step->before, gate.height, 1};
  else if (offset == 0 && is_activation(step, ACTIVATION_TANH) &&
           is_activation(step->before, ACTIVATION_SOFTPLUS))
    gate = (Gate){ACTIVATION_MISH, step->before->before, gate.height, 1};
  if (gate.activation)
    gate.input = unscaled(gate.input, &gate.width);
  gate.width = is_about(gate.width, 1) ? 1 : gate.width;
  return gate;
}

static Status match_gate(Call *call, const View *view, const Step *other, bool *found) {
  double factor = 1;
  const Gate gate = gate_of(other);
  *found = gate.activation && gate.width != 0 && gate.input == unscaled(view->step, &factor);
  if (!*found)
    return MINNOW_OK;
  TRY(add_activation(call, *view, gate.input, gate.width,
                     (Epilogue){.activation = gate.activation}));
  return mn_scale_result(call, factor * gate.height / gate.width);
}

/* Whether `fork` comes before `step`, and outside all of the blocks that have closed. */
static bool leads_to(const Step *fork, const Step *step) {
  while (step->index > fork->index)
    step = step->fork ? step->fork : step->before;
  return step == fork;
}

static Status add_residual(Call *call, const View *one, const View *other) {
  const View *fork = one->step->index < other->step->index ? one : other;
  const View *body = fork == one ? other : one;
  if (!leads_to(fork->step, body->step))
    return UNSOUND("it adds two branches that both have layers, or that cross; minnow's residual "
                   "adds a block's own input to its result");
  *call->out = (Value){.kind = VALUE_VIEW, .view = *body};
  if (fork->step == body->step)
    return mn_scale_result(call, 2);
  return mn_add_step(call, body, body->step,
                     (Step){.kind = STEP_LAYER, .layer.kind = LAYER_RESIDUAL, .fork = fork->step});
}

/* x - f(x) adds x to -f(x), and f(x) - x is the negative of that. */
static Status subtract_branches(Call *call, const View *one, const View *other) {
  const bool body_first = one->step->index > other->step->index;
  TRY(mn_add_affine(call, body_first ? *one : *other, SCALAR(-1), NULL));
  const View body = call->out->view;
  TRY(add_residual(call, body_first ? other : one, &body));
  return mn_scale_result(call, body_first ? -1 : 1);
}

Status mn_trace_arithmetic(Call *call) {
  const View *one = view_of(call->in[0]), *other = view_of(call->in[1]);
  const Constant *constant = constant_of(call->in[!!one]);
  if (constant && (one || other))
    return with_constant(call, one ? one : other, constant, !one);
  if (!one || !other || !mn_same_layout(one, other))
    return UNSOUND("it joins two branches of different shapes, and minnow has no such layer");
  if (is_operation(call, "Add"))
    return add_residual(call, one, other);
  bool found;
  TRY(mn_match_layernorm(call, one, other, &found));
  if (!found && is_operation(call, "Sub"))
    return subtract_branches(call, one, other);
  if (!found && is_operation(call, "Mul"))
    TRY(match_gate(call, one, other->step, &found));
  if (!found && is_operation(call, "Mul"))
    TRY(match_gate(call, other, one->step, &found));
  return found ? MINNOW_OK
               : UNSOUND("it joins two branches, and minnow does so only to add a skip connection");
}

/* Lays a chain of steps out as layers, and finds each scale and shift its place: in the model's
 * scaling, in the weights of a neighbour, or failing those in a batchnorm of its own. */
#include "import/steps.h"

#include "math/scalar.h"
#include "model/syntax.h"

typedef struct {
  const Step *step;
  size_t forks; /* how many residual blocks open at its result */
  bool flat;    /* one of those ends in plain numbers */
} Link;

typedef struct {
  Arena *arena;
  Layers *result;
  Layer *layers;
  size_t count;
  Shape shape;    /* of what the last layer gives */
  Affine pending; /* is still to be applied to that */
} Layout;

Status mn_affine_then(Arena *arena, Affine *affine, Affine next) {
  const size_t groups = max_size(affine->groups, next.groups);
  double *scales;
  TRY(TAKE(arena, scales, 2 * groups));
  double *shifts = scales + groups;
  bool changes = false;
  for (size_t i = 0; i < groups; i++) {
    const double scale = affine_scale(next, i, groups);
    scales[i] = scale * affine_scale(*affine, i, groups);
    shifts[i] = scale * affine_shift(*affine, i, groups) + affine_shift(next, i, groups);
    changes |= scales[i] != 1 || shifts[i] != 0;
  }
  *affine = (Affine){.groups = changes ? groups : 0, .scales = scales, .shifts = shifts};
  return MINNOW_OK;
}

static bool all_equal(const double *values, size_t count, double value) {
  while (count && values[count - 1] == value)
    count--;
  return !count;
}

/* Whether a model's scaling can hold it, in either direction. */
static bool suits_scaling(Affine affine) {
  bool suits = true;
  for (size_t i = 0; suits && i < affine.groups; i++)
    suits = mn_fits_float(affine.scales[i], true) && mn_fits_float(1 / affine.scales[i], true);
  return suits;
}

static Status append(Layout *layout, Layer layer, double *const *tensors, Shape out) {
  if (layout->count == MAX_LAYERS)
    return UNSOUND("the net has more than the limit of %zu layers", MAX_LAYERS);
  layer.in = layout->shape;
  layer.out = layout->shape = out;
  if (tensors)
    memcpy((void *)layout->result->tensors[layout->count], (const void *)tensors,
           sizeof *layout->result->tensors);
  mn_layer_spell(&layer);
  layout->layers[layout->count++] = layer;
  return MINNOW_OK;
}

static Status flatten(Layout *layout) {
  return layout->shape.height
             ? append(layout, (Layer){.kind = LAYER_FLATTEN}, NULL, flattened(layout->shape))
             : MINNOW_OK;
}

static Status need_bias(Layout *layout, double **tensors, size_t units, Affine affine) {
  return tensors[SLOT_BIAS] || all_equal(affine.shifts, affine.groups, 0)
             ? MINNOW_OK
             : TAKE(layout->arena, tensors[SLOT_BIAS], units);
}

/* Each unit's weights and bias take on its scale and shift. */
static Status fold_backward(Layout *layout, Affine affine) {
  const Layer *layer = &layout->layers[layout->count - 1];
  double **tensors = layout->result->tensors[layout->count - 1];
  const size_t units = layer->out.channels, fan_in = mn_layer_fan_in(layer);
  TRY(need_bias(layout, tensors, units, affine));
  for (size_t unit = 0; unit < units; unit++) {
    const double scale = affine_scale(affine, unit, units);
    for (size_t i = 0; i < fan_in; i++)
      tensors[SLOT_WEIGHTS][unit * fan_in + i] *= scale;
    if (tensors[SLOT_BIAS])
      tensors[SLOT_BIAS][unit] =
          scale * tensors[SLOT_BIAS][unit] + affine_shift(affine, unit, units);
  }
  return MINNOW_OK;
}

/* The last layer's weights take on a scale and a shift of its inputs. */
static Status fold_forward(Layout *layout, Affine affine) {
  const Layer *layer = &layout->layers[layout->count - 1];
  double **tensors = layout->result->tensors[layout->count - 1];
  const size_t units = layer->out.channels, fan_in = mn_layer_fan_in(layer);
  TRY(need_bias(layout, tensors, units, affine));
  for (size_t unit = 0; unit < units; unit++)
    for (size_t i = 0; i < fan_in; i++) {
      double *weight = &tensors[SLOT_WEIGHTS][unit * fan_in + i];
      if (tensors[SLOT_BIAS])
        tensors[SLOT_BIAS][unit] += *weight * affine_shift(affine, i, fan_in);
      *weight *= affine_scale(affine, i, fan_in);
    }
  return MINNOW_OK;
}

static Status add_stand_in(Layout *layout, Affine affine) {
  if (affine.groups > layout->shape.channels)
    TRY(flatten(layout));
  const size_t channels = layout->shape.channels;
  double *tensors[LAYER_TENSORS];
  for (size_t i = 0; i < LAYER_TENSORS; i++)
    TRY(TAKE(layout->arena, tensors[i], channels));
  for (size_t i = 0; i < channels; i++) {
    tensors[SLOT_WEIGHTS][i] = 1;
    tensors[SLOT_VARIANCE][i] = 1 - (double)NORM_EPSILON;
  }
  layout->result->stand_ins++;
  TRY(append(layout, (Layer){.kind = LAYER_BATCHNORM, .momentum = DEFAULT_MOMENTUM}, tensors,
             layout->shape));
  return fold_backward(layout, affine);
}

static bool folds_backward(const Layout *layout) {
  return layout->count && layout->result->tensors[layout->count - 1][SLOT_WEIGHTS] &&
         layout->pending.groups <= layout->shape.channels;
}

/* A convolution's padding would miss the shift. */
static bool folds_forward(const Layout *layout, const Layer *next) {
  const bool pads = next->same || next->window.pad_y || next->window.pad_x;
  return next->kind == LAYER_DENSE ||
         (next->kind == LAYER_CONV && layout->pending.groups <= layout->shape.channels &&
          (!pads || all_equal(layout->pending.shifts, layout->pending.groups, 0)));
}

static Status apply_pending(Layout *layout) {
  if (layout->pending.groups)
    TRY((folds_backward(layout) ? fold_backward : add_stand_in)(layout, layout->pending));
  layout->pending.groups = 0;
  return MINNOW_OK;
}

static Status add_layer(Layout *layout, const Step *step) {
  const Layer *layer = &step->layer;
  if (folds_backward(layout) || !folds_forward(layout, layer))
    TRY(apply_pending(layout));
  const bool normalises = layer->kind == LAYER_NORM || layer->kind == LAYER_BATCHNORM;
  const bool slides = layer->window.size_y || layer->extent;
  if (normalises && !step->shape.height)
    TRY(flatten(layout));
  if (!layout->shape.height && (slides || (normalises && shape_places(step->shape) > 1)))
    return UNSOUND("%s follows a scale that differs from place to place, and minnow has no such "
                   "layer for images",
                   step->origin.text);
  const bool reshapes = slides || layer->kind == LAYER_DENSE || layer->kind == LAYER_SOFTMAX;
  TRY(append(layout, *layer, step->tensors, reshapes ? step->shape : layout->shape));
  if (layout->pending.groups)
    TRY(fold_forward(layout, layout->pending));
  layout->pending.groups = 0;
  return MINNOW_OK;
}

static Status open_blocks(Layout *layout, const Link *link) {
  if (link->forks)
    TRY(apply_pending(layout));
  if (link->flat)
    TRY(flatten(layout));
  for (size_t i = 0; i < link->forks; i++)
    TRY(append(layout, (Layer){.kind = LAYER_FORK}, NULL, layout->shape));
  return MINNOW_OK;
}

/* The index of the last step that is part of the layers: the last layer, or the scale and shift
 * that a graph spells out for a layernorm, or the bias of a matmul. */
static size_t find_body_end(const Link *chain, size_t count) {
  size_t end = count - 1;
  while (chain[end].step->kind == STEP_AFFINE)
    end--;
  const Step *last = chain[end].step;
  if (!last->tensors[SLOT_WEIGHTS] || last->tensors[SLOT_BIAS])
    return end;
  if (is_layer(last, LAYER_NORM) && end + 1 < count &&
      all_equal(last->tensors[SLOT_WEIGHTS], last->shape.channels, 1))
    end++;
  const Affine *next = end + 1 < count ? &chain[end + 1].step->affine : NULL;
  return end +
         (next && next->groups <= last->shape.channels && all_equal(next->scales, next->groups, 1));
}

/* Moves the longest run of affine steps from the start that suits it into the inputs' scaling, and
 * sets *taken to its last index. */
static Status take_input_scaling(Layout *layout, const Link *chain, size_t count, size_t *taken) {
  Affine run = layout->result->inputs = layout->pending;
  layout->pending.groups = 0;
  for (size_t i = 1; i < count && !chain[i - 1].forks && chain[i].step->kind == STEP_AFFINE; i++) {
    TRY(mn_affine_then(layout->arena, &run, chain[i].step->affine));
    if (suits_scaling(run))
      layout->result->inputs = run, *taken = i;
  }
  return MINNOW_OK;
}

static Status lay_out(Layout *layout, const Link *chain, size_t count, LayerRequest request) {
  Affine *targets = &layout->result->targets;
  const size_t end = request.scales_targets ? find_body_end(chain, count) : count - 1;
  size_t taken = 0;
  if (request.scales_inputs)
    TRY(take_input_scaling(layout, chain, end + 1, &taken));
  for (size_t i = taken; i <= end; i++) {
    const Step *step = chain[i].step;
    if (i > taken)
      TRY(step->kind == STEP_AFFINE ? mn_affine_then(layout->arena, &layout->pending, step->affine)
                                    : add_layer(layout, step));
    TRY(open_blocks(layout, &chain[i]));
  }
  for (size_t i = end + 1; i < count; i++)
    TRY(mn_affine_then(layout->arena, targets, chain[i].step->affine));
  if (!suits_scaling(*targets)) {
    TRY(mn_affine_then(layout->arena, &layout->pending, *targets));
    targets->groups = 0;
  }
  TRY(apply_pending(layout));
  return request.flat ? flatten(layout) : MINNOW_OK;
}

Status mn_layers_of(Arena *arena, const Step *last, LayerRequest request, Layers *layers) {
  const size_t count = last->index + 1;
  Link *chain;
  TRY(TAKE(arena, chain, count));
  Layout layout = {.arena = arena, .result = layers, .pending = request.first};
  for (const Step *step = last; step; step = step->before) {
    if (step->kind > STEP_AFFINE)
      return UNSOUND("%s is no part of any layer that minnow has", step->origin.text);
    chain[step->index].step = step;
    layout.shape = step->shape;
    if (step->fork) {
      chain[step->fork->index].forks++;
      chain[step->fork->index].flat |= !step->shape.height;
    }
  }
  *layers = (Layers){0};
  TRY(TAKE(arena, layout.layers, MAX_LAYERS));
  TRY(TAKE(arena, layers->tensors, MAX_LAYERS));
  TRY(lay_out(&layout, chain, count, request));
  for (size_t i = 0; i < layout.count; i++)
    layers->bias |= layers->tensors[i][SLOT_BIAS] && layout.layers[i].kind != LAYER_BATCHNORM;
  TRY(TAKE(arena, layers->text, layout.count * sizeof layout.layers->text + 1));
  mn_layers_join(layout.layers, layout.count, layers->text);
  return MINNOW_OK;
}

/* A net as a chain of steps, which is what tracing an ONNX graph gives and layers.c takes. A step's
 * numbers are in minnow's order: an image is channels, rows, columns. */
#ifndef MN_IMPORT_STEPS_H
#define MN_IMPORT_STEPS_H

#include "import/arena.h"
#include "model/json.h"
#include "model/net.h"

/* scale * x + shift, over equal groups of a row: all of it, each channel, or each number. */
typedef struct {
  size_t groups; /* 0 for the identity */
  const double *scales, *shifts;
} Affine;

/* Those of number `index` in a row of `width`. */
static inline double affine_scale(Affine affine, size_t index, size_t width) {
  return affine.groups ? affine.scales[index * affine.groups / width] : 1;
}
static inline double affine_shift(Affine affine, size_t index, size_t width) {
  return affine.groups ? affine.shifts[index * affine.groups / width] : 0;
}

typedef enum {
  STEP_INPUT,
  STEP_LAYER,
  STEP_AFFINE,
  /* These can only end a net, in this order. */
  STEP_SORT,  /* of each target's quantiles */
  STEP_EXP,   /* the link function of counts, and of log targets */
  STEP_FLOOR, /* raises some outputs to 0 */
  STEP_LOG,   /* of a softmax */
  STEP_BOTH,  /* 1 - p beside p */
  /* These are parts of a pattern, whose last node replaces them with a layer. */
  STEP_ERF,
  STEP_LARGE, /* whether x is so large that softplus(x) is x */
  STEP_MEAN,
  STEP_CENTRED,
  STEP_SQUARE,
  STEP_VARIANCE,
  STEP_DEVIATION,
  STEP_INVERSE, /* of a deviation */
} StepKind;

enum { MAX_STEPS = 8 * MAX_LAYERS };
/* A layer's tensors, in the net's order. */
enum { SLOT_WEIGHTS, SLOT_BIAS, SLOT_MEAN, SLOT_VARIANCE, LAYER_TENSORS };

typedef struct Step Step;
struct Step {
  StepKind kind;
  const Step *before; /* whose result it takes */
  size_t index;       /* in its chain; the input's is 0 */
  Shape shape;        /* of its result */
  bool like_input;    /* no step so far has moved a number from its place */
  Phrase origin;      /* its node, for a message */

  Layer layer;                    /* what mn_layer_spell needs */
  double *tensors[LAYER_TENSORS]; /* its own copies; a NULL bias is none */
  const Step *fork;               /* of a residual: whose result it adds */
  Affine affine; /* a floor has a scale of 1 for each output that it raises, and no shifts */
  size_t run;    /* of a sort */
};

static inline bool is_layer(const Step *step, LayerKind kind) {
  return step->kind == STEP_LAYER && step->layer.kind == kind;
}
static inline bool is_activation(const Step *step, int activation) {
  return is_layer(step, LAYER_ACTIVATION) && step->layer.epilogue.activation == activation;
}
static inline Shape flattened(Shape shape) {
  return (Shape){.channels = shape_size(shape)};
}

/* What a chain comes to. */
typedef struct {
  char *text;
  double *(*tensors)[LAYER_TENSORS]; /* by the index of the layer */
  bool bias;
  Affine inputs, targets; /* before the layers and after them, with positive scales */
  size_t stand_ins;       /* batchnorms that stand for a plain scale and shift */
} Layers;

typedef struct {
  Affine first;                       /* is applied before the chain */
  bool scales_inputs, scales_targets; /* whether the model's scalings may take those ends */
  bool flat;                          /* the outputs are plain numbers, whatever the last shape */
} LayerRequest;

/* Turns a chain that has only layers and affine steps into minnow's layers. It changes the steps'
 * tensors. */
Status mn_layers_of(Arena *arena, const Step *last, LayerRequest request, Layers *layers);
/* Makes *affine do `next` after what it does. */
Status mn_affine_then(Arena *arena, Affine *affine, Affine next);

#endif

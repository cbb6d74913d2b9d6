/* A net's layers, their shapes, and where each tensor lies in the flat array of parameters. */
#ifndef MN_NET_H
#define MN_NET_H

#include "base/base.h"

typedef enum {
  LAYER_DENSE,
  LAYER_ACTIVATION,
  LAYER_FLATTEN,
  LAYER_SOFTMAX, /* only last, where the loss implies it anyway */
} LayerKind;

#define NO_TENSOR SIZE_MAX

typedef struct {
  minnow_layer shape;
  LayerKind kind;
  int activation;       /* an ACTIVATION_ value of formulas/kinds.h */
  size_t weights, bias; /* offsets among the parameters, or NO_TENSOR */
  char text[32];
} Layer;

typedef struct {
  minnow_tensor shape;
  size_t offset; /* among the parameters; tensors follow each other with no gaps */
  char name[32];
} Tensor;

typedef struct {
  size_t features, outputs, parameter_count;
  bool bias;
  Layer *layers;
  size_t layer_count;
  Tensor *tensors;
  size_t tensor_count;
  char *text; /* the layers in their standard spelling, with every size filled in */
} Net;

/* `classes` sizes a last dense that has no number; 0 if there is nothing to size it by.
 * Fills a zeroed net. Release it even after a failure, which is MINNOW_BAD_USAGE for bad text. */
Status mn_net_parse(Net *net, const char *text, size_t features, size_t classes, bool bias);
void mn_net_release(Net *net);
/* NULL if there is none of that name. */
const Tensor *mn_net_tensor(const Net *net, const char *name);
/* Random weights that suit each layer's fan-in and activation, and zero biases. */
void mn_net_randomize(const Net *net, uint64_t seed, float *parameters);

#endif

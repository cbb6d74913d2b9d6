/* Folds each batchnorm of a net into the dense layer or convolution just before it, and leaves an
 * identity in its place. Any other one is reduced to its weight and bias, which then stand for its
 * running statistics too. */
#include "export/export.h"

#include "math/scalar.h"

#include <stdlib.h>

static bool has_batchnorm(const Net *net) {
  for (size_t i = 0; i < net->layer_count; i++)
    if (net->layers[i].kind == LAYER_BATCHNORM)
      return true;
  return false;
}

static void fold_layer(Layer *norm, Layer *before, float *parameters) {
  const size_t channels = norm->out.channels;
  const bool merges = before && is_matmul(before);
  for (size_t c = 0; c < channels; c++) {
    float *own = parameters + norm->weights + c, *bias = own + BATCHNORM_BIAS * channels;
    const double scale = *own / sqrt((double)own[BATCHNORM_VARIANCE * channels] + NORM_EPSILON);
    const double offset = merges && before->bias != NO_TENSOR ? parameters[before->bias + c] : 0;
    *bias = (float)(*bias + scale * (offset - own[BATCHNORM_MEAN * channels]));
    *own = (float)scale;
    for (size_t i = 0, fan_in = merges ? mn_layer_fan_in(before) : 0; i < fan_in; i++)
      parameters[before->weights + c * fan_in + i] *= (float)scale;
  }
  if (!merges)
    return;
  before->bias = norm->bias;
  norm->kind = LAYER_ACTIVATION;
  norm->weights = norm->bias = NO_TENSOR;
}

Status mn_export_fold(Export *export) {
  bool any = false;
  for (size_t i = 0; i < export->net_count; i++)
    any |= has_batchnorm(&export->nets[i].net);
  if (!any)
    return MINNOW_OK;
  TRY(ALLOCATE(export->folded, export->net_count));
  for (size_t i = 0; i < export->net_count; i++) {
    const minnow_model *whole = &export->nets[i];
    minnow_model *copy = &export->folded[i];
    *copy = *whole;
    copy->parameters = NULL;
    TRY(ALLOCATE(copy->net.layers, whole->net.layer_count));
    TRY(ALLOCATE(copy->parameters, whole->net.parameter_count));
    memcpy(copy->net.layers, whole->net.layers, whole->net.layer_count * sizeof(Layer));
    memcpy(copy->parameters, whole->parameters, whole->net.parameter_count * sizeof(float));
    for (Layer *first = copy->net.layers, *layer = first; layer < first + copy->net.layer_count;
         layer++)
      if (layer->kind == LAYER_BATCHNORM)
        fold_layer(layer, layer > first ? layer - 1 : NULL, copy->parameters);
  }
  export->nets = export->folded;
  return MINNOW_OK;
}

/* Gives an export nets with no running statistics. Their batchnorms are folded (model/fold.h), and
 * any that is left is reduced to its weight and bias, which then stand for its statistics too. */
#include "export/export.h"

#include <stdlib.h>

static bool has_batchnorm(const Net *net) {
  for (size_t i = 0; i < net->layer_count; i++)
    if (net->layers[i].kind == LAYER_BATCHNORM)
      return true;
  return false;
}

static void reduce_batchnorms(const Net *net, float *parameters) {
  for (const Layer *layer = net->layers; layer < net->layers + net->layer_count; layer++)
    for (size_t c = 0; layer->kind == LAYER_BATCHNORM && c < layer->out.channels; c++) {
      const ScaleAndShift affine = mn_batchnorm_affine(layer, parameters, c, 0);
      parameters[layer->weights + c] = (float)affine.scale;
      parameters[layer->bias + c] = (float)affine.shift;
    }
}

/* Folding gives every layer a bias, which is 0 where there was neither one nor a batchnorm. */
static void drop_zero_biases(const Net *whole, Net *folded) {
  for (size_t i = 0; i < whole->layer_count; i++) {
    const bool normed = i + 1 < whole->layer_count && whole->layers[i + 1].kind == LAYER_BATCHNORM;
    if (whole->layers[i].bias == NO_TENSOR && !(normed && is_matmul(&whole->layers[i])))
      folded->layers[i].bias = NO_TENSOR;
  }
}

/* `copy` borrows all that it has from `whole` and `folded`. */
static Status fold_net(const minnow_model *whole, FoldedNet *folded, minnow_model *copy) {
  const size_t count = whole->net.parameter_count;
  *copy = *whole;
  TRY(mn_fold_batchnorms(&whole->net, whole->parameters, folded));
  if (folded->parameters) {
    drop_zero_biases(&whole->net, &folded->net);
    copy->net = folded->net;
  } else {
    TRY(ALLOCATE(folded->parameters, count));
    memcpy(folded->parameters, whole->parameters, count * sizeof *whole->parameters);
  }
  copy->parameters = folded->parameters;
  reduce_batchnorms(&copy->net, copy->parameters);
  return MINNOW_OK;
}

Status mn_export_fold(Export *export) {
  bool any = false;
  for (size_t i = 0; i < export->net_count; i++)
    any |= has_batchnorm(&export->nets[i].net);
  if (!any)
    return MINNOW_OK;
  TRY(ALLOCATE(export->folded, export->net_count));
  TRY(ALLOCATE(export->copies, export->net_count));
  for (size_t i = 0; i < export->net_count; i++)
    TRY(fold_net(&export->nets[i], &export->folded[i], &export->copies[i]));
  export->nets = export->copies;
  return MINNOW_OK;
}

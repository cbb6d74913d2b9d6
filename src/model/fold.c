/* Folds batchnorms into the layers before them. The result is parsed as any other net is, so that a
 * plan with no batchnorm can run it. */
#include "model/fold.h"

#include "math/scalar.h"
#include "model/syntax.h"

#include <stdlib.h>

ScaleAndShift mn_batchnorm_affine(const Layer *norm, const float *parameters, size_t channel,
                                  double offset) {
  const size_t channels = norm->out.channels;
  const float *own = parameters + norm->weights + channel;
  const double scale = *own / sqrt((double)own[BATCHNORM_VARIANCE * channels] + NORM_EPSILON);
  return (ScaleAndShift){.scale = scale,
                         .shift = own[BATCHNORM_BIAS * channels] +
                                  scale * (offset - own[BATCHNORM_MEAN * channels])};
}

static bool folds_away(const Net *net, size_t index) {
  return index && net->layers[index].kind == LAYER_BATCHNORM && is_matmul(&net->layers[index - 1]);
}

static Status parse_folded(const Net *net, Net *folded) {
  Layer *layers;
  char *text;
  TRY(ALLOCATE(layers, net->layer_count));
  for (size_t i = 0; i < net->layer_count; i++)
    layers[i] =
        folds_away(net, i) ? (Layer){.kind = LAYER_ACTIVATION, .text = "identity"} : net->layers[i];
  NetSpec spec = spec_of(net);
  spec.bias = true;
  Status status = ALLOCATE(text, net->layer_count * sizeof layers->text);
  if (!status) {
    mn_layers_join(layers, net->layer_count, text);
    status = mn_net_parse(folded, text, spec);
  }
  free(text);
  free(layers);
  return status;
}

/* Both nets list their tensors in one order. A bias that only the folded net has stays 0. */
static void copy_tensors(const Net *net, const float *parameters, FoldedNet *folded) {
  const Tensor *to = folded->net.tensors;
  for (const Tensor *from = net->tensors; from < net->tensors + net->tensor_count; from++) {
    if (folds_away(net, from->layer))
      continue;
    while (to->layer != from->layer || to->role != from->role)
      to++;
    memcpy(folded->parameters + to->offset, parameters + from->offset,
           from->shape.count * sizeof *parameters);
  }
}

static void fold_into(const Layer *matmul, float *folded, const Layer *norm,
                      const float *parameters) {
  const size_t fan_in = mn_layer_fan_in(matmul);
  for (size_t c = 0; c < norm->out.channels; c++) {
    const ScaleAndShift affine = mn_batchnorm_affine(norm, parameters, c, folded[matmul->bias + c]);
    folded[matmul->bias + c] = (float)affine.shift;
    for (size_t i = 0; i < fan_in; i++)
      folded[matmul->weights + c * fan_in + i] *= (float)affine.scale;
  }
}

Status mn_fold_batchnorms(const Net *net, const float *parameters, FoldedNet *folded) {
  bool any = false;
  for (size_t i = 0; i < net->layer_count; i++)
    any |= folds_away(net, i);
  if (!any)
    return MINNOW_OK;
  TRY(parse_folded(net, &folded->net));
  TRY(ALLOCATE(folded->parameters, folded->net.parameter_count));
  copy_tensors(net, parameters, folded);
  for (size_t i = 0; i < net->layer_count; i++)
    if (folds_away(net, i))
      fold_into(&folded->net.layers[i - 1], folded->parameters, &net->layers[i], parameters);
  return MINNOW_OK;
}

void mn_folded_release(FoldedNet *folded) {
  mn_net_release(&folded->net);
  free(folded->parameters);
}

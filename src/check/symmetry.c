/* Looks for hidden units that are copies. Two with the same weights in and out get the same
 * gradients, and so stay copies for ever. */
#include "check/check.h"

/* Whether a unit and the one before it have equal blocks in values[rows][units][size / units]. Unit
 * 0 is compared with nothing. */
static bool same_blocks(const float *values, size_t rows, size_t size, size_t units, size_t unit) {
  size_t block = size / units;
  for (size_t row = 0; unit && row < rows; row++)
    for (size_t at = row * size + unit * block, end = at + block; at < end; at++)
      if (values[at] != values[at - block])
        return false;
  return true;
}

/* Whether a layer's own weights and biases make the two units alike. */
static bool writes_alike(const float *parameters, const Layer *layer, size_t units, size_t unit) {
  size_t outputs = layer->out.channels;
  return same_blocks(parameters + layer->weights, 1, outputs * mn_layer_fan_in(layer), units,
                     unit) &&
         (layer->bias == NO_TENSOR ||
          same_blocks(parameters + layer->bias, 1, outputs, units, unit));
}

/* Whether no weights follow the layer within its residual block. */
static bool ends_a_block(const Layer *layer) {
  if (!layer->depth)
    return false;
  do
    layer++;
  while (layer->weights == NO_TENSOR && layer->kind != LAYER_RESIDUAL);
  return layer->kind == LAYER_RESIDUAL;
}

/* Whether swapping a hidden unit of `layer` with the one before changes nothing. It follows the two
 * through norms and skip connections to every layer that reads them or adds to them. For unit 0,
 * whether the net's structure allows that. */
static bool is_copy(const Net *net, const float *parameters, const Layer *layer, size_t unit) {
  size_t units = layer->out.channels;
  bool held[MAX_NESTING + 1] = {0}; /* by depth: whether the value there holds the units */
  bool same = writes_alike(parameters, layer, units, unit);
  held[layer->depth] = true;
  while (same && ++layer < net->layers + net->layer_count) {
    bool *here = &held[layer->depth];
    if (layer->kind == LAYER_FORK)
      here[1] = *here;
    if (layer->kind == LAYER_RESIDUAL)
      same = *here || !here[1]; /* else each is added to another value */
    if (*here && is_matmul(layer)) {
      same = same_blocks(parameters + layer->weights, layer->out.channels, mn_layer_fan_in(layer),
                         units, unit);
      *here = false;
    }
    if (layer->weights != NO_TENSOR && (*here || (ends_a_block(layer) && here[-1])))
      same &= writes_alike(parameters, layer, units, unit);
  }
  return same && !*held; /* outputs have targets of their own */
}

Status mn_check_symmetry(Check *check) {
  const Net *net = check->net;
  const float *parameters = check->problem.model->parameters;
  bool zeros = !check->loaded && mn_option_is(check->options, OPTION_INIT, "zeros");
  if (!is_hidden(net, zeros ? &net->layers[net->tensors->layer] : next_matmul(net, net->layers)))
    return MINNOW_OK;
  if (check->start_skill >= WORKING_SKILL)
    return PASSED(check, "enough hidden units differ for the net to work");
  for (const Layer *layer = net->layers + net->layers->frozen;
       layer < net->layers + net->layer_count; layer++) {
    if (zeros && layer->weights != NO_TENSOR && is_copy(net, parameters, layer, 0))
      return FOUND(check, "identical-units",
                   "With --init zeros the hidden units of layer %s, %s, are identical. They "
                   "get the same gradient, often none, and so never come to differ. Start from "
                   "random weights: --init auto",
                   layer->number, layer->text);
    size_t units = layer->out.channels, copies = 0;
    for (size_t unit = 1; is_matmul(layer) && unit < units; unit++)
      copies += is_copy(net, parameters, layer, unit);
    if (2 * copies >= units)
      return FOUND(check, "identical-units",
                   "%zu of the %zu hidden units of layer %s, %s, are identical to another. "
                   "They get the same gradient, and so never come to differ. Start from random "
                   "weights: --init auto",
                   copies + 1, units, layer->number, layer->text);
  }
  return PASSED(check, "the hidden units differ");
}

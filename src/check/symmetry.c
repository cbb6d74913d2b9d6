/* Looks for hidden units that are copies. Two with the same weights in and out get the same
 * gradients, and so stay copies for ever. */
#include "check/check.h"

static bool equal(const float *one, const float *other, size_t count) {
  while (count && *one++ == *other++)
    count--;
  return !count;
}

/* `next` has the weights that read the layer: [its units][the layer's units][a block]. */
static bool copies_its_neighbour(const float *parameters, const Layer *layer, const Layer *next,
                                 size_t unit) {
  size_t fan_in = mn_layer_fan_in(layer), units = layer->out.channels;
  size_t block = mn_layer_fan_in(next) / units;
  const float *in = parameters + layer->weights + unit * fan_in;
  bool same = equal(in, in - fan_in, fan_in);
  if (layer->bias != NO_TENSOR)
    same &= parameters[layer->bias + unit] == parameters[layer->bias + unit - 1];
  for (size_t reader = 0; same && reader < next->out.channels; reader++) {
    const float *out = parameters + next->weights + (reader * units + unit) * block;
    same = equal(out, out - block, block);
  }
  return same;
}

Status mn_check_symmetry(Check *check) {
  const Net *net = check->net;
  size_t index = next_weighted(net, 0);
  if (!is_hidden(net, index))
    return MINNOW_OK;
  if (check->start_gain >= WORKING_GAIN)
    return mn_passed(check, "enough hidden units differ for the net to work");
  for (size_t next; (next = next_weighted(net, index + 1)) < net->layer_count; index = next) {
    const Layer *layer = &net->layers[index];
    size_t units = layer->out.channels, copies = 0;
    for (size_t unit = 1; unit < units; unit++)
      copies +=
          copies_its_neighbour(check->engine.model->parameters, layer, &net->layers[next], unit);
    if (!check->loaded && mn_option_is(check->options, OPTION_INIT, "zeros"))
      return mn_found(check, "identical-units",
                      "With --init zeros the hidden units of layer %zu, %s, are identical. They "
                      "get the same gradient, often none, and so never come to differ. Start from "
                      "random weights: --init auto",
                      index, layer->text);
    if (2 * copies >= units)
      return mn_found(check, "identical-units",
                      "%zu of the %zu hidden units of layer %zu, %s, are identical to another. "
                      "They get the same gradient, and so never come to differ. Start from random "
                      "weights: --init auto",
                      copies + 1, units, index, layer->text);
  }
  return mn_passed(check, "the hidden units differ");
}

/* Starting weights: uniform, with the variance that keeps a signal's size from layer to layer. */
#include "model/net.h"

#include "formulas/random.h"

#include <math.h>
#include <string.h>

_Static_assert(sizeof(Key) == 8, "minnow needs a 64-bit system");

static float variance_before(const Net *net, size_t index) {
  static const float variances[] = {
#define X(id, name, variance, ...) variance,
      ACTIVATIONS(X)
#undef X
  };
  for (index++; index < net->layer_count && net->layers[index].weights == NO_TENSOR; index++)
    if (net->layers[index].finish.activation != ACTIVATION_IDENTITY)
      return variances[net->layers[index].finish.activation];
  return variances[ACTIVATION_IDENTITY];
}

void mn_net_randomize(const Net *net, uint64_t seed, float *parameters) {
  memset(parameters, 0, net->parameter_count * sizeof *parameters);
  size_t weighted = 0; /* so that writing out a flatten changes no weight */
  for (size_t index = 0; index < net->layer_count; index++) {
    const Layer *layer = &net->layers[index];
    if (layer->weights == NO_TENSOR)
      continue;
    Key key = random_key(seed, RANDOM_WEIGHTS, 0, weighted++);
    size_t fan_in = mn_layer_fan_in(layer);
    float bound = sqrtf(3 * variance_before(net, index) / (float)fan_in);
    for (size_t i = 0; i < fan_in * layer->out.channels; i++)
      parameters[layer->weights + i] = (2 * random_fraction(key, i) - 1) * bound;
  }
}

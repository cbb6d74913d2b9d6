/* Starting weights: uniform, with the variance that keeps a signal's size from layer to layer (He
 * or LeCun), and two exceptions that keep a narrow layer of rectifiers alive. */
#include "model/net.h"

#include "math/random.h"

#include <math.h>
#include <string.h>

_Static_assert(sizeof(Key) == 8, "minnow needs a 64-bit system");

#define DAMPED_VARIANCE 0.01F /* of an output layer's weights, times their fan-in */
enum {
  NARROW = 16,     /* units or channels, up to which a regression's output layer is damped */
  VERY_NARROW = 8, /* and up to which a layer's own weights are centred, */
  LEAST_CENTRED_FAN_IN = 16, /* if they are so many that one degree of freedom is no loss */
};

/* Of the weights of a layer, times their fan-in: what the activation after it asks for. */
static float variance_before(const Net *net, size_t index) {
  static const float variances[] = {
#define X(id, name, variance, ...) variance,
      ACTIVATIONS(X)
#undef X
  };
  for (index++; index < net->layer_count && net->layers[index].weights == NO_TENSOR; index++)
    if (net->layers[index].epilogue.activation != ACTIVATION_IDENTITY)
      return variances[net->layers[index].epilogue.activation];
  return variances[ACTIVATION_IDENTITY];
}

/* Whether a layer has weights and then ReLU or one of its kin, which cut off half of the signal. */
static bool is_rectified(const Net *net, size_t index) {
  return net->layers[index].weights != NO_TENSOR && variance_before(net, index) > 1;
}

/* A new net's outputs are noise, which adds to the loss. The quickest way to be rid of it is to
 * turn off the narrowest rectifiers, and those never come back. So where they are fewer than the
 * outputs, or a regression has only a few, the outputs start near zero. Under a softmax that
 * saves no unit, and slows the first epochs. */
static bool damps_outputs(const Net *net) {
  for (size_t index = 0; !has_softmax(net->loss) && index < net->layer_count; index++) {
    size_t units = net->layers[index].out.channels;
    if (is_rectified(net, index) &&
        (units < net->outputs || (units <= NARROW && net->loss == LOSS_MSE)))
      return true;
  }
  return false;
}

/* Makes each unit's weights sum to zero. Rectified inputs share a positive mean, which would
 * otherwise give the unit a random offset, and may leave it off for nearly every row. */
static void centre(float *weights, size_t units, size_t fan_in) {
  for (float *unit = weights; unit < weights + units * fan_in; unit += fan_in) {
    double sum = 0;
    for (size_t i = 0; i < fan_in; i++)
      sum += unit[i];
    for (size_t i = 0; i < fan_in; i++)
      unit[i] -= (float)(sum / (double)fan_in);
  }
}

void mn_net_randomize(const Net *net, uint64_t seed, float *parameters) {
  memset(parameters, 0, net->parameter_count * sizeof *parameters);
  size_t last = net->layer_count - 1;
  while (net->layers[last].weights == NO_TENSOR)
    last--;
  size_t weighted = 0; /* so that writing out a flatten changes no weight */
  bool rectified_inputs = false;
  for (size_t index = 0; index <= last; index++) {
    const Layer *layer = &net->layers[index];
    if (layer->weights == NO_TENSOR)
      continue;
    Key key = random_key(seed, RANDOM_WEIGHTS, 0, weighted++);
    size_t fan_in = mn_layer_fan_in(layer), units = layer->out.channels;
    float variance =
        index == last && damps_outputs(net) ? DAMPED_VARIANCE : variance_before(net, index);
    float bound = sqrtf(3 * variance / (float)fan_in), *weights = parameters + layer->weights;
    for (size_t i = 0; i < fan_in * units; i++)
      weights[i] = (2 * random_fraction(key, i) - 1) * bound;
    bool rectified = is_rectified(net, index);
    if (rectified && rectified_inputs && units <= VERY_NARROW && fan_in >= LEAST_CENTRED_FAN_IN)
      centre(weights, units, fan_in);
    rectified_inputs = rectified;
  }
}

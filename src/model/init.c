/* Starting weights: uniform, with the variance that keeps a signal's size from layer to layer (He
 * or LeCun), and two exceptions that keep a narrow layer of rectifiers alive. Around sines they are
 * SIREN's (Sitzmann and others, 2020). */
#include "model/net.h"

#include "math/random.h"

#include <math.h>

_Static_assert(sizeof(Key) == 8, "minnow needs a 64-bit system");

#define DAMPED_VARIANCE 0.01F /* of an output layer's weights, times their fan-in */
enum {
  NARROW = 16,     /* units or channels, up to which a regression's output layer is damped */
  VERY_NARROW = 8, /* and up to which a layer's own weights are centred, */
  LEAST_CENTRED_FAN_IN = 16, /* if they are so many that one degree of freedom is no loss */
};

/* The first activation between a layer and the next weights; all zero if there is none. */
static Epilogue activation_after(const Net *net, size_t index) {
  for (index++; index < net->layer_count && !is_matmul(&net->layers[index]); index++)
    if (net->layers[index].epilogue.activation != ACTIVATION_IDENTITY)
      return net->layers[index].epilogue;
  return (Epilogue){0};
}

/* Of the weights of a layer, times their fan-in: what the activation after it asks for. */
static float variance_before(const Net *net, size_t index) {
  static const float variances[] = {
#define X(id, name, variance, ...) variance,
      ACTIVATIONS(X)
#undef X
  };
  return variances[activation_after(net, index).activation];
}

/* Whether a layer has weights and then ReLU or one of its kin, which cut off half of the signal. */
static bool is_rectified(const Net *net, size_t index) {
  return is_matmul(&net->layers[index]) && variance_before(net, index) > 1;
}

/* A new net's outputs are noise, which adds to the loss. The quickest way to be rid of it is to
 * turn off the narrowest rectifiers, and those never come back. So where they are fewer than the
 * outputs, or a regression has only a few, the outputs start near zero. Under a softmax that
 * saves no unit, and slows the first epochs. */
static bool damps_outputs(const Net *net) {
  for (size_t index = 0; !has_softmax(net->loss) && index < net->layer_count; index++) {
    size_t units = net->layers[index].out.channels;
    if (is_rectified(net, index) &&
        (units < net->outputs || (units <= NARROW && loss_link(net->loss) != LINK_SIGMOID)))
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

/* Each residual block adds its variance to the signal's, so the last weights of each block share
 * out one block's worth. Returns what that leaves of a layer's variance. */
static float residual_factor(const Net *net, size_t index) {
  const Layer *end = net->layers + net->layer_count, *next = &net->layers[index + 1];
  while (next < end && !is_matmul(next) && next->kind != LAYER_RESIDUAL)
    next++;
  size_t blocks = 0;
  for (const Layer *layer = net->layers; next < end && !is_matmul(next) && layer < end; layer++)
    blocks += layer->kind == LAYER_RESIDUAL;
  return 1 / (float)max_size(blocks, 1);
}

static void fill_uniform(float *values, size_t count, Key key, float bound) {
  for (size_t i = 0; i < count; i++)
    values[i] = (2 * random_fraction(key, i) - 1) * bound;
}

/* `order` counts the dense layers and convolutions, so that writing out a flatten changes no
 * weight. `before` is the index of the one before, if there is one. */
static void randomize_layer(const Net *net, size_t index, size_t order, size_t before, bool last,
                            uint64_t seed, float *parameters) {
  const Layer *layer = &net->layers[index];
  size_t fan_in = mn_layer_fan_in(layer), units = layer->out.channels;
  float variance = last && damps_outputs(net) ? DAMPED_VARIANCE : variance_before(net, index);
  float bound = sqrtf(3 * variance * residual_factor(net, index) / (float)fan_in);
  Epilogue own = activation_after(net, index);
  Epilogue sine = last && order && !own.activation ? activation_after(net, before) : own;
  if (sine.activation == ACTIVATION_SIN)
    bound = order ? sqrtf(6 / (float)fan_in) / sine.slope : 1 / (float)fan_in;
  float *weights = parameters + layer->weights;
  fill_uniform(weights, fan_in * units, random_key(seed, RANDOM_WEIGHTS, 0, order), bound);
  if (own.activation == ACTIVATION_SIN && layer->bias != NO_TENSOR) /* the sines' phases */
    fill_uniform(parameters + layer->bias, units, random_key(seed, RANDOM_WEIGHTS, 1, order),
                 1 / sqrtf((float)fan_in));
  if (is_rectified(net, index) && order && is_rectified(net, before) && units <= VERY_NARROW &&
      fan_in >= LEAST_CENTRED_FAN_IN)
    centre(weights, units, fan_in);
}

static void reset(const Net *net, float *parameters) {
  for (const Tensor *tensor = net->tensors; tensor < net->tensors + net->tensor_count; tensor++)
    for (size_t i = 0; i < tensor->shape.count; i++)
      parameters[tensor->offset + i] =
          tensor->role == TENSOR_SCALE || tensor->role == TENSOR_VARIANCE;
}

void mn_net_randomize(const Net *net, uint64_t seed, float *parameters) {
  reset(net, parameters);
  size_t last = net->layer_count - 1;
  while (!is_matmul(&net->layers[last]))
    last--;
  for (size_t index = 0, order = 0, before = 0; index <= last; index++)
    if (is_matmul(&net->layers[index])) {
      randomize_layer(net, index, order++, before, index == last, seed, parameters);
      before = index;
    }
}

/* PyTorch's dirac_, for as many filters as there are channels; a dense layer is its 1 by 1 case. */
static void pass_through(const Layer *layer, float *weights) {
  const Window window = layer->window;
  const size_t fan_in = mn_layer_fan_in(layer);
  const size_t taps = layer->kind == LAYER_CONV ? fan_in / layer->in.channels : 1;
  const size_t middle =
      (size_t)(window.size_y / 2) * (size_t)window.size_x + (size_t)(window.size_x / 2);
  for (size_t unit = 0; unit < min_size(layer->out.channels, fan_in / taps); unit++)
    for (size_t at = 0; at < fan_in; at++)
      weights[unit * fan_in + at] = at == unit * taps + middle;
}

/* A residual block passes its input through already, and would then double it. */
bool mn_starts_as_identity(const Net *net, size_t index) {
  const Layer *layer = &net->layers[index];
  if (layer->depth || layer->frozen || !is_matmul(layer))
    return false;
  if (layer->kind == LAYER_CONV)
    return true;
  while (layer->out.channels == mn_layer_fan_in(layer) && ++index < net->layer_count)
    if (is_matmul(&net->layers[index]))
      return true;
  return false;
}

void mn_net_pass_through(const Net *net, float *parameters) {
  for (size_t index = 0; index < net->layer_count; index++)
    if (mn_starts_as_identity(net, index))
      pass_through(&net->layers[index], parameters + net->layers[index].weights);
}

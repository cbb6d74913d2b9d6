/* Whether the end of the net can give the answers that the loss asks for. */
#include "check/check.h"

#include <math.h>

/* Targets out of range matter once they cost this share of a guess's loss; a little noise below a
 * relu's zero does not. */
#define COSTLY_SHARE 0.01
/* Weights start near 1 and move by about the rate, so they take an age to make outputs this big. */
#define HUGE_TARGET 1000.0

typedef struct {
  double low, high;
} Range;

static Range range_of(const Layer *layer) {
  static const Range ranges[] = {
#define X(id, name, variance, low, high, definition) {low, high},
      ACTIVATIONS(X)
#undef X
  };
  return layer->kind == LAYER_SOFTMAX ? (Range){0, 1} : ranges[layer->epilogue.activation];
}

/* The last layer before `end` that bounds the outputs, or NULL if they are free. */
static const Layer *last_bound(const Net *net, size_t end) {
  for (const Layer *layer = net->layers + end - 1; layer->weights == NO_TENSOR; layer--)
    if (isfinite(range_of(layer).low))
      return layer;
  return NULL;
}

static Status check_logits(Check *check) {
  const Net *net = check->net;
  const Layer *layer = last_bound(net, net->body_count);
  bool binary = net->loss == LOSS_BINARY_CROSS_ENTROPY;
  const char *implied = binary ? "sigmoid" : "softmax";
  /* A softmax sees only differences, and a relu over a whole image seldom shuts a class off. */
  if (!layer ||
      (!binary && layer->out.height * layer->out.width > 1 && isinf(range_of(layer).high)))
    return mn_passed(check, "the %s can reach them all", implied);
  size_t index = (size_t)(layer - net->layers);
  return mn_found(check, "unreachable-targets",
                  "Layer %zu, %s, comes before the %s that %s implies. It cuts the logits off, so "
                  "the net cannot reach the probabilities that the targets ask for. Leave it out: "
                  "%s",
                  index, layer->text, implied, mn_option_text(check->options, OPTION_LOSS),
                  mn_cure_layers(check, index, 1, "").text);
}

Status mn_check_targets(Check *check) {
  const Net *net = check->net;
  const Sample *sample = &check->sample;
  if (net->loss == LOSS_CROSS_ENTROPY || net->loss == LOSS_BINARY_CROSS_ENTROPY)
    return check_logits(check);
  const Layer *layer = last_bound(net, net->layer_count);
  Range reach = layer ? range_of(layer) : (Range){-INFINITY, INFINITY};
  Range found = {INFINITY, -INFINITY};
  double count = (double)(sample->data.rows * net->outputs), cost = 0, squares = 0;
  for (size_t row = 0; row < sample->data.rows; row++)
    for (size_t o = 0; o < net->outputs; o++) {
      double target = mn_sample_target(sample, row, o);
      found = (Range){fmin(found.low, target), fmax(found.high, target)};
      cost += pow(fmax(fmax(reach.low - target, target - reach.high), 0), 2);
      squares += target * target;
    }
  if (layer && cost / count > COSTLY_SHARE * sample->guess) {
    size_t index = (size_t)(layer - net->layers);
    bool below = found.low < reach.low;
    return mn_found(check, "unreachable-targets",
                    "Layer %zu, %s, never goes %s %g, so it cannot reach targets that run from %g "
                    "to %g. Leave it out: %s",
                    index, layer->text, below ? "below" : "above", below ? reach.low : reach.high,
                    found.low, found.high, mn_cure_layers(check, index, 1, "").text);
  }
  layer = mn_net_last_activation(net);
  if (sqrt(squares / count) > HUGE_TARGET && check->start_gain < REAL_GAIN)
    return mn_found(check, "unscaled-targets",
                    "The targets run from %g to %g, while a new net's outputs are about 1. Have "
                    "them standardised, which needs a linear last layer: %s%s--scale standard%s",
                    found.low, found.high,
                    layer ? mn_cure_layers(check, (size_t)(layer - net->layers), 1, "").text : "",
                    layer ? " " : "", mn_cure_afresh(check));
  return mn_passed(check, "the last layer can reach them");
}

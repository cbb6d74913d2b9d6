/* Whether the end of the net can give the answers that the loss asks for. */
#include "check/check.h"

#include <math.h>

/* Targets out of range matter once they cost this fraction of the baseline's loss; a little noise
 * below a relu's zero does not. */
#define COSTLY_FRACTION 0.01
/* Weights start near 1 and move by about the rate, so they take an age to make outputs this big. */
#define HUGE_TARGET 1000.0

static const Range ALL_NUMBERS = {.low = -INFINITY, .high = INFINITY};

Range mn_layer_range(const Layer *layer) {
  static const Range ranges[] = {
#define X(id, name, variance, least, greatest, monotonic, definition)                              \
  {.low = (least), .high = (greatest)},
      ACTIVATIONS(X)
#undef X
  };
  return layer->kind == LAYER_SOFTMAX ? (Range){.high = 1} : ranges[layer->epilogue.activation];
}

/* Sets *reach to the range of what the layers before `end` can give, and returns the last that
 * bounds it; or NULL if it has no bound. A residual block adds the range of its input to its
 * body's. */
static const Layer *last_bound(const Net *net, size_t end, Range *reach) {
  Range skips[MAX_NESTING] = {0};
  const Layer *bound = NULL;
  *reach = ALL_NUMBERS;
  for (const Layer *layer = net->layers; layer < net->layers + end; layer++)
    if (layer->weights != NO_TENSOR)
      *reach = ALL_NUMBERS;
    else if (layer->kind == LAYER_FORK)
      skips[layer->depth] = *reach;
    else if (layer->kind == LAYER_RESIDUAL)
      reach->low += skips[layer->depth].low, reach->high += skips[layer->depth].high;
    else if (isfinite(mn_layer_range(layer).low))
      *reach = mn_layer_range(layer), bound = layer;
  return isfinite(reach->low) ? bound : NULL;
}

static Status check_logits(Check *check) {
  const Net *net = check->net;
  Range reach;
  const Layer *layer = last_bound(net, net->body_count, &reach);
  bool binary = !has_softmax(net->loss);
  const char *implied = binary ? "sigmoid" : "softmax";
  /* A softmax sees only differences, and a relu over a whole image seldom shuts a class off. */
  if (!layer || (!binary && layer->out.height * layer->out.width > 1 && isinf(reach.high)))
    return PASSED(check, "the %s can reach them all", implied);
  return FOUND(check, "unreachable-targets",
               "Layer %s, %s, comes before the %s that %s implies. It cuts the logits off, so "
               "the net cannot reach the probabilities that the targets ask for. Leave it out: "
               "%s",
               layer->number, layer->text, implied, mn_option_text(check->options, OPTION_LOSS),
               mn_cure_layers(check, layer, 1, "").text);
}

Status mn_check_targets(Check *check) {
  const Net *net = check->net;
  const Sample *sample = &check->sample;
  if (takes_labels(net->loss) || takes_probabilities(net->loss))
    return check_logits(check);
  Range reach, found = {.low = INFINITY, .high = -INFINITY};
  const Layer *layer = last_bound(net, net->layer_count, &reach);
  if (loss_link(net->loss) == LINK_EXP)
    reach = (Range){.low = exp(reach.low), .high = exp(reach.high)};
  double count = (double)(sample->data.rows * net->outputs), cost = 0, squares = 0;
  for (size_t row = 0; row < sample->data.rows; row++)
    for (size_t o = 0; o < net->outputs; o++) {
      double target = sample_target(sample, row, o);
      found = (Range){.low = fmin(found.low, target), .high = fmax(found.high, target)};
      cost += pow(fmax(fmax(reach.low - target, target - reach.high), 0), 2);
      squares += target * target;
    }
  if (layer && cost / count > COSTLY_FRACTION * fabs(sample->baseline)) {
    bool below = found.low < reach.low;
    return FOUND(check, "unreachable-targets",
                 "Layer %s, %s,%s never goes %s %g, so it cannot reach targets that run from %g "
                 "to %g. Leave it out: %s",
                 layer->number, layer->text, layer->depth ? " with its block's input added," : "",
                 below ? "below" : "above", below ? reach.low : reach.high, found.low, found.high,
                 mn_cure_layers(check, layer, 1, "").text);
  }
  layer = mn_net_last_activation(net);
  if (measures_error(net->loss) && sqrt(squares / count) > HUGE_TARGET &&
      check->start_skill < REAL_SKILL)
    return FOUND(check, "unscaled-targets",
                 "The targets run from %g to %g, while a new net's outputs are about 1. Have "
                 "them standardised, which needs a linear last layer: %s%s--scale standard%s",
                 found.low, found.high, layer ? mn_cure_layers(check, layer, 1, "").text : "",
                 layer ? " " : "", mn_cure_afresh(check));
  return PASSED(check, "the last layer can reach them");
}

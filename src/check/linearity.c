/* Whether the net has a non-linearity where it needs one. */
#include "check/check.h"

#include <math.h>

enum {
  TRUTH_TABLE_ROWS = 16, /* so few rows are a function to learn exactly, not a noisy sample */
  NEIGHBOUR_ROWS = 256,  /* the search takes the square of this */
};
/* The ratio of the distances between a row's target and its nearest neighbour's, and any other
 * row's, below which the targets follow the inputs. In noise it is 1. */
#define ALIKE_FRACTION 0.5

static bool is_nonlinear(const Layer *layer) {
  return layer->epilogue.activation != ACTIVATION_IDENTITY || layer->kind == LAYER_MAXPOOL ||
         layer->kind == LAYER_NORM;
}

static bool is_bracket(const Layer *layer) {
  return layer->kind == LAYER_FORK || layer->kind == LAYER_RESIDUAL;
}

/* Whether any of the layers from `first` up to `end` passes the test. */
static bool any_layer(const Layer *first, const Layer *end, bool (*test)(const Layer *)) {
  while (first < end && !test(first))
    first++;
  return first < end;
}

static const Layer *last_matmul(const Net *net) {
  const Layer *layer = &net->layers[net->layer_count - 1];
  while (!is_matmul(layer))
    layer--;
  return layer;
}

bool mn_is_linear(const Net *net) {
  const Layer *first = net->layers, *last = &net->layers[net->layer_count - 1];
  while (!is_matmul(first) && !is_bracket(first))
    first++;
  while (!is_matmul(last) && !is_bracket(last) && !last->window.size_y)
    last--;
  return !any_layer(first, last + 1, is_nonlinear);
}

Status mn_check_linearity(Check *check) {
  const Net *net = check->net;
  const Layer *first = next_matmul(net, net->layers), *last = last_matmul(net);
  if (first == last)
    return PASSED(check, "a lone layer with weights needs no activation");
  if (mn_is_linear(net)) {
    bool idle = first[1].kind == LAYER_ACTIVATION;
    return FOUND(check, "no-nonlinearity",
                 "The net has no non-linearity between layer %s, %s, and layer %s, %s, so "
                 "together they can do no more than one linear layer. Put an activation such as "
                 "tanh or relu between them: %s%s",
                 first->number, first->text, last->number, last->text,
                 mn_cure_layers(check, first + 1, idle, "tanh").text,
                 idle ? "" : mn_cure_afresh(check));
  }
  /* Two linear layers act as one, unless a skip connection begins or ends between them. */
  for (const Layer *next; first < last; first = next) {
    next = next_matmul(net, first + 1);
    if (!any_layer(first, next, is_nonlinear) && !any_layer(first, next, is_bracket))
      return PASSED(check,
                    "the net is non-linear, though layers %s and %s have no activation "
                    "between them and act as one",
                    first->number, next->number);
  }
  return PASSED(check, any_layer(net->layers, net->layers + net->layer_count, is_bracket)
                           ? "the net is non-linear"
                           : "every hidden layer is non-linear");
}

static size_t nearest_to(const Sample *sample, size_t row, size_t rows) {
  size_t nearest = row;
  double least = INFINITY;
  for (size_t other = 0; other < rows; other++) {
    double distance = other == row ? INFINITY : 0;
    for (size_t i = 0; i < sample->problem->graph.features && distance < least; i++)
      distance += pow(mn_sample_input(sample, row, i) - mn_sample_input(sample, other, i), 2);
    if (distance < least)
      least = distance, nearest = other;
  }
  return nearest;
}

static Status find_pattern(const Check *check, bool *found) {
  const Sample *sample = &check->sample;
  size_t rows = min_size(sample->data.rows, NEIGHBOUR_ROWS);
  double near = 0, any = 0;
  for (size_t row = 0; row < rows; row++) {
    TRY(mn_report_progress(check));
    near += mn_sample_target_gap(sample, row, nearest_to(sample, row, rows));
    any += mn_sample_target_gap(sample, row, (row + 1) % rows);
  }
  *found = rows <= TRUTH_TABLE_ROWS || near < ALIKE_FRACTION * any;
  return MINNOW_OK;
}

Status mn_check_linear_fit(Check *check) {
  const Layer *last = last_matmul(check->net);
  bool pattern = false;
  if (check->best_skill >= WORKING_SKILL)
    return PASSED(check, "the net is linear, and that is enough to fit the rows");
  if (check->best_skill < REAL_SKILL)
    TRY(find_pattern(check, &pattern));
  if (!pattern)
    return UNDECIDED(check, "not tried, as a linear net need not be able to");
  const char *added = last->kind == LAYER_DENSE ? "dense(32) tanh" : "conv(32,1) tanh";
  return FOUND(check, "no-nonlinearity",
               "Layer %s, %s, is a linear model, and at no rate does it do much better than a "
               "guess: the targets depend on the inputs in a way that is not linear. Add a "
               "hidden layer with a non-linearity: %s%s",
               last->number, last->text, mn_cure_layers(check, last, 0, added).text,
               mn_cure_afresh(check));
}

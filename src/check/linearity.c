/* Whether the net can bend, where it has to. */
#include "check/check.h"

#include <math.h>
#include <stdio.h>

enum {
  TRUTH_TABLE_ROWS = 16, /* so few rows are a function to learn exactly, not a noisy sample */
  NEIGHBOUR_ROWS = 256,  /* the search takes the square of this */
};
/* In noise, a row's target is as far from its nearest neighbour's as from any other's. */
#define ALIKE_SHARE 0.5

static bool bends(const Layer *layer) {
  return layer->epilogue.activation != ACTIVATION_IDENTITY || layer->kind == LAYER_MAXPOOL;
}

static bool bends_between(const Net *net, size_t first, size_t end) {
  while (first < end && !bends(&net->layers[first]))
    first++;
  return first < end;
}

static size_t last_weighted(const Net *net) {
  size_t index = net->layer_count - 1;
  while (net->layers[index].weights == NO_TENSOR)
    index--;
  return index;
}

bool mn_is_linear(const Net *net) {
  size_t end = net->layer_count - 1;
  while (net->layers[end].weights == NO_TENSOR && !net->layers[end].window.size_y)
    end--;
  return !bends_between(net, next_weighted(net, 0), end + 1);
}

Status mn_check_linearity(Check *check) {
  const Net *net = check->net;
  size_t first = next_weighted(net, 0), last = last_weighted(net);
  if (first == last)
    return mn_passed(check, "a lone layer with weights needs no activation");
  if (mn_is_linear(net)) {
    const Layer *after = &net->layers[first + 1];
    bool idle = after->kind == LAYER_ACTIVATION;
    return mn_found(check, "no-nonlinearity",
                    "The net has no non-linearity between layer %zu, %s, and layer %zu, %s, so "
                    "together they can do no more than one linear layer. Put an activation such as "
                    "tanh or relu between them: %s%s",
                    first, net->layers[first].text, last, net->layers[last].text,
                    mn_cure_layers(check, first + 1, idle, "tanh").text,
                    idle ? "" : mn_cure_afresh(check));
  }
  for (size_t next; first < last; first = next)
    if (!bends_between(net, first, next = next_weighted(net, first + 1)))
      return mn_passed(check,
                       "the net is non-linear, though layers %zu and %zu have no activation "
                       "between them and act as one",
                       first, next);
  return mn_passed(check, "every hidden layer is non-linear");
}

static size_t nearest_to(const Sample *sample, size_t row, size_t rows) {
  size_t nearest = row;
  double least = INFINITY;
  for (size_t other = 0; other < rows; other++) {
    double distance = other == row ? INFINITY : 0;
    for (size_t i = 0; i < sample->data.features && distance < least; i++)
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
  *found = rows <= TRUTH_TABLE_ROWS || near < ALIKE_SHARE * any;
  return MINNOW_OK;
}

Status mn_check_linear_fit(Check *check) {
  const Net *net = check->net;
  size_t index = last_weighted(net);
  bool pattern = false;
  if (check->best_gain >= WORKING_GAIN)
    return mn_passed(check, "the net is linear, and that is enough to fit the rows");
  if (check->best_gain < REAL_GAIN)
    TRY(find_pattern(check, &pattern));
  if (!pattern)
    return mn_undecided(check, "not tried, as a linear net need not be able to");
  const char *hidden = net->layers[index].kind == LAYER_DENSE ? "dense(32)" : "conv(32,1)";
  Phrase added;
  snprintf(added.text, sizeof added.text, "%s tanh", hidden);
  return mn_found(check, "no-nonlinearity",
                  "Layer %zu, %s, is a linear model, and at no rate does it do much better than a "
                  "guess: the targets depend on the inputs in a way that is not linear. Add a "
                  "hidden layer with a non-linearity: %s%s",
                  index, net->layers[index].text, mn_cure_layers(check, index, 0, added.text).text,
                  mn_cure_afresh(check));
}

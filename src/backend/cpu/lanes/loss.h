/* What becomes of a tile's last value: scores, or the first deltas. */
#ifndef MN_LANES_LOSS_H
#define MN_LANES_LOSS_H

#include "backend/cpu/lanes/pack_vectors.h"

/* The last value, as [outputs][count] vectors; vector `at` is of the seats at % PACK_VECTORS. Each
 * stage goes through all of those, so that one's latency hides behind the next. */
typedef struct {
  int loss;
  size_t outputs, count;
  real *values, *derivatives;
  const real *targets, *scaling;
  const Integers *labels;
} OutputRow;

enum { TILE_VECTORS = TILE_ROWS * PACK_VECTORS };

INLINE OutputRow last_of(const Pack *pack, size_t rows) {
  const Graph *graph = pack->job->graph;
  return (OutputRow){graph->loss,
                     graph->outputs,
                     rows * PACK_VECTORS,
                     *values_of(pack, graph->values - 1),
                     *deltas_of(pack, graph->values - 1),
                     (real *)pack->targets,
                     (real *)pack->scaling + 2 * graph->features * PACK_VECTORS,
                     (Integers *)pack->labels};
}

INLINE real target_shift(OutputRow last, size_t output, size_t at) {
  return last.scaling[2 * output * PACK_VECTORS + at % PACK_VECTORS];
}

INLINE real target_scale(OutputRow last, size_t output, size_t at) {
  return last.scaling[(2 * output + 1) * PACK_VECTORS + at % PACK_VECTORS];
}

/* The largest output of each, and the first that is so large. */
INLINE void find_tops(OutputRow last, real *tops, Words *answers) {
  for (size_t at = 0; at < last.count; at++) {
    real top = last.values[at];
    Words answer = {0};
    for (uint32_t o = 1; o < last.outputs; o++) {
      real value = last.values[o * last.count + at];
      answer = select_words(value > top, (Words){0} + o, answer);
      top = real_select(value > top, value, top);
    }
    tops[at] = top;
    answers[at] = answer;
  }
}

/* Puts the softmax's terms in the place of the logits. */
INLINE void find_terms(OutputRow last, const real *tops, real *totals) {
  for (size_t o = 0; o < last.outputs; o++)
    for (size_t at = 0; at < last.count; at++) {
      real *value = &last.values[o * last.count + at];
      *value = softmax_term(*value, tops[at]);
      totals[at] = o ? totals[at] + *value : *value;
    }
}

static void apply_softmax(const OutputRow *given) {
  const OutputRow last = *given;
  real tops[TILE_VECTORS], totals[TILE_VECTORS];
  Words answers[TILE_VECTORS];
  find_tops(last, tops, answers);
  find_terms(last, tops, totals);
  for (size_t o = 0; o < last.outputs; o++)
    for (size_t at = 0; at < last.count; at++)
      last.values[o * last.count + at] /= totals[at];
}

/* d loss / d output. */
INLINE real output_delta(const int loss, OutputRow last, size_t o, size_t at, real loss_weight) {
  real output = last.values[o * last.count + at];
  if (loss == LOSS_CROSS_ENTROPY)
    return cross_entropy_backward(
        output, real_select(last.labels[at] == (int32_t)o, real_of(1), real_of(0)), loss_weight);
  real target = scale_input(last.targets[o * last.count + at], target_shift(last, o, at),
                            target_scale(last, o, at));
  return pointwise_loss_backward(loss, output, target, loss_weight);
}

INLINE void loss_backward_as(const int loss, OutputRow last, const real *loss_weights) {
  for (size_t o = 0; o < last.outputs; o++)
    for (size_t at = 0; at < last.count; at++)
      last.derivatives[o * last.count + at] *= output_delta(loss, last, o, at, loss_weights[at]);
}

INLINE void loss_backward_through_softmax(OutputRow last, const real *loss_weights) {
  for (size_t at = 0; at < last.count; at++) {
    real mean = real_of(0);
    for (size_t o = 0; o < last.outputs; o++)
      mean +=
          last.values[o * last.count + at] * output_delta(LOSS_MSE, last, o, at, loss_weights[at]);
    for (size_t o = 0; o < last.outputs; o++)
      last.derivatives[o * last.count + at] *=
          softmax_backward(last.values[o * last.count + at],
                           output_delta(LOSS_MSE, last, o, at, loss_weights[at]), mean);
  }
}

static void loss_backward(const Pack *pack, size_t rows) {
  const OutputRow last = last_of(pack, rows);
  const real *loss_weights = (real *)pack->loss_weights;
  if (has_softmax(last.loss))
    apply_softmax(&last);
  if (last.loss == LOSS_CROSS_ENTROPY)
    loss_backward_as(LOSS_CROSS_ENTROPY, last, loss_weights);
  else if (last.loss == LOSS_BINARY_CROSS_ENTROPY)
    loss_backward_as(LOSS_BINARY_CROSS_ENTROPY, last, loss_weights);
  else if (last.loss == LOSS_MSE)
    loss_backward_as(LOSS_MSE, last, loss_weights);
  else
    loss_backward_through_softmax(last, loss_weights);
}

/* A RowMetrics for each lane. */
typedef struct {
  real loss, squares;
  Integers answer, label;
} RowMetricLanes;

INLINE void add_doubles(double *sums, Integers which, real terms) {
  typedef double Doubles
      __attribute__((vector_size(LANES * sizeof(double)), aligned(8), may_alias));
  *(Doubles *)sums += __builtin_convertvector(real_select(which, terms, real_of(0)), Doubles);
}

INLINE void add_rows_metrics(const Pack *pack, RowSpan tile, size_t at, RowMetricLanes is,
                             Scores *scores) {
  const size_t pack_lane = at % PACK_VECTORS * LANES;
  const Integers there = has_row(tile, at / PACK_VECTORS, at % PACK_VECTORS),
                 known = there & (is.label >= 0);
  store_words(scores->known + pack_lane, load_words(scores->known + pack_lane) - (Words)known);
  store_words(scores->wrong + pack_lane,
              load_words(scores->wrong + pack_lane) - (Words)(there & (is.answer != is.label)));
  add_doubles(scores->loss + pack_lane, known, is.loss);
  if (!tile.of->data->labels)
    add_doubles(scores->squares + pack_lane, known, is.squares);
  if (!tile.of->data->weights)
    return;
  const real weight = real_select(known, ((real *)pack->weights)[at], real_of(0));
  const real loss = real_select(known, is.loss, real_of(0));
  add_doubles(scores->weight + pack_lane, known, weight);
  for (size_t lane = 0; lane < LANES; lane++)
    scores->weighted_loss[pack_lane + lane] += (double)weight[lane] * loss[lane];
}

static void score_labels(const Pack *pack, RowSpan tile, Scores *scores) {
  const OutputRow last = last_of(pack, tile.count);
  real tops[TILE_VECTORS], totals[TILE_VECTORS], rights[TILE_VECTORS];
  Words answers[TILE_VECTORS];
  find_tops(last, tops, answers);
  for (size_t at = 0; at < last.count; at++) {
    rights[at] = last.values[at];
    for (size_t o = 1; o < last.outputs; o++)
      rights[at] =
          real_select(last.labels[at] == (int32_t)o, last.values[o * last.count + at], rights[at]);
  }
  find_terms(last, tops, totals);
  for (size_t at = 0; at < last.count; at++)
    add_rows_metrics(pack, tile, at,
                     (RowMetricLanes){cross_entropy(rights[at], tops[at], totals[at]), real_of(0),
                                      (Integers)answers[at], last.labels[at]},
                     scores);
}

static void score_targets(const Pack *pack, RowSpan tile, Scores *scores) {
  const OutputRow last = last_of(pack, tile.count);
  real tops[TILE_VECTORS];
  Words answers[TILE_VECTORS];
  find_tops(last, tops, answers);
  if (has_softmax(last.loss))
    apply_softmax(&last);
  for (size_t at = 0; at < last.count; at++) {
    const size_t pack_lane = at % PACK_VECTORS * LANES;
    OutputError sum = {real_of(0), real_of(0), real_of(0)};
    for (size_t o = 0; o < last.outputs; o++) {
      OutputError error = output_error(last.loss, last.values[o * last.count + at],
                                       last.targets[o * last.count + at], target_shift(last, o, at),
                                       target_scale(last, o, at), load(pack->middle + pack_lane),
                                       load(pack->error_scale + pack_lane));
      sum =
          (OutputError){sum.loss + error.loss, sum.square + error.square, sum.wrong + error.wrong};
    }
    RowMetricLanes is = {sum.loss / (float)last.outputs, sum.square, -(sum.wrong > 0), {0}};
    if (tile.of->data->labels) {
      is.answer = last.outputs == 1 ? -(tops[at] > 0) : (Integers)answers[at];
      is.label = last.labels[at];
    }
    add_rows_metrics(pack, tile, at, is, scores);
  }
}

#endif

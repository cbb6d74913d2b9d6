/* The loss of a tile: from its last value, metric sums or the deltas that begin the backward
 * pass. */
#ifndef MN_LANES_LOSS_H
#define MN_LANES_LOSS_H

#include "backend/cpu/lanes/pack_vectors.h"

/* The last value, as [outputs][count] vectors; vector `at` is of the pack's vector at %
 * PACK_VECTORS. Each stage goes through all of those, so that one's latency hides behind the
 * next. */
typedef struct {
  int loss, log_targets;
  size_t outputs, count;
  real *values, *derivatives;
  const real *targets, *scaling, *arguments;
  const Integers *labels;
} OutputRow;

enum { TILE_VECTORS = TILE_ROWS * PACK_VECTORS };

INLINE OutputRow last_of(const Pack *pack, size_t rows) {
  const Graph *graph = pack->job->graph;
  return (OutputRow){.loss = graph->loss,
                     .log_targets = graph->log_targets,
                     .outputs = graph->outputs,
                     .count = rows * PACK_VECTORS,
                     .values = *values_of(pack, graph->values - 1),
                     .derivatives = *deltas_of(pack, graph->values - 1),
                     .targets = (real *)pack->targets,
                     .scaling = (real *)pack->scaling + 2 * graph->features * PACK_VECTORS,
                     .arguments = (real *)pack->arguments,
                     .labels = (Integers *)pack->labels};
}

INLINE TargetColumn target_column(OutputRow last, size_t output, size_t at) {
  return (TargetColumn){.shift = last.scaling[2 * output * PACK_VECTORS + at % PACK_VECTORS],
                        .scale = last.scaling[(2 * output + 1) * PACK_VECTORS + at % PACK_VECTORS],
                        .argument = last.arguments[output * PACK_VECTORS + at % PACK_VECTORS]};
}

/* Each row's largest output, and its argmax (the first of equals). */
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
  const TargetColumn column = target_column(last, o, at);
  if (!takes_labels(loss))
    return target_delta(loss, output, last.targets[o * last.count + at], column, loss_weight);
  const real right = real_select(last.labels[at] == (int32_t)o, real_of(1), real_of(0));
  return cross_entropy_backward(output, smoothed(right, column.argument, 1 / (float)last.outputs),
                                loss_weight);
}

INLINE void loss_backward_as(const int loss, OutputRow last, const real *loss_weights) {
  for (size_t o = 0; o < last.outputs; o++)
    for (size_t at = 0; at < last.count; at++)
      last.derivatives[o * last.count + at] *= output_delta(loss, last, o, at, loss_weights[at]);
}

INLINE void loss_backward_through_softmax(const int loss, OutputRow last,
                                          const real *loss_weights) {
  for (size_t at = 0; at < last.count; at++) {
    real mean = real_of(0);
    for (size_t o = 0; o < last.outputs; o++)
      mean += last.values[o * last.count + at] * output_delta(loss, last, o, at, loss_weights[at]);
    for (size_t o = 0; o < last.outputs; o++)
      last.derivatives[o * last.count + at] *=
          softmax_backward(last.values[o * last.count + at],
                           output_delta(loss, last, o, at, loss_weights[at]), mean);
  }
}

static void loss_backward(const Pack *pack, size_t rows) {
  const OutputRow last = last_of(pack, rows);
  const real *loss_weights = (real *)pack->loss_weights;
  if (has_softmax(last.loss))
    apply_softmax(&last);
#define X(id, ...)                                                                                 \
  if (last.loss == LOSS_##id && passes_through_softmax(LOSS_##id))                                 \
    loss_backward_through_softmax(LOSS_##id, last, loss_weights);                                  \
  else if (last.loss == LOSS_##id)                                                                 \
    loss_backward_as(LOSS_##id, last, loss_weights);
  LOSSES(X)
#undef X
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

INLINE void add_rows_metrics(const Pack *pack, RowSpan tile, size_t at, RowMetricLanes metrics,
                             MetricSumLanes *scores) {
  const size_t first_lane = at % PACK_VECTORS * LANES;
  const Integers there = has_row(tile, at / PACK_VECTORS, at % PACK_VECTORS),
                 known = there & (metrics.label >= 0);
  store_words(scores->known + first_lane, load_words(scores->known + first_lane) - (Words)known);
  store_words(scores->wrong + first_lane, load_words(scores->wrong + first_lane) -
                                              (Words)(there & (metrics.answer != metrics.label)));
  add_doubles(scores->loss + first_lane, known, metrics.loss);
  if (!tile.lane_rows->data->labels)
    add_doubles(scores->squares + first_lane, known, metrics.squares);
  if (!tile.lane_rows->data->weights)
    return;
  const real weight = real_select(known, ((real *)pack->weights)[at], real_of(0));
  const real loss = real_select(known, metrics.loss, real_of(0));
  add_doubles(scores->weight + first_lane, known, weight);
  for (size_t lane = 0; lane < LANES; lane++)
    scores->weighted_loss[first_lane + lane] += (double)weight[lane] * loss[lane];
}

static void score_labels(const Pack *pack, RowSpan tile, MetricSumLanes *scores) {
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

static void score_targets(const Pack *pack, RowSpan tile, MetricSumLanes *scores) {
  const OutputRow last = last_of(pack, tile.count);
  real tops[TILE_VECTORS];
  Words answers[TILE_VECTORS];
  find_tops(last, tops, answers);
  if (has_softmax(last.loss))
    apply_softmax(&last);
  for (size_t at = 0; at < last.count; at++) {
    const size_t first_lane = at % PACK_VECTORS * LANES;
    OutputError sum = {real_of(0), real_of(0), real_of(0)};
    for (size_t o = 0; o < last.outputs; o++) {
      OutputError error =
          output_error(last.loss, last.log_targets, last.values[o * last.count + at],
                       last.targets[o * last.count + at], target_column(last, o, at),
                       load(pack->middle + first_lane), load(pack->error_scale + first_lane));
      sum =
          (OutputError){sum.loss + error.loss, sum.square + error.square, sum.wrong + error.wrong};
    }
    RowMetricLanes metrics = {sum.loss / (float)last.outputs, sum.square, -(sum.wrong > 0), {0}};
    if (tile.lane_rows->data->labels) {
      metrics.answer = last.outputs == 1 ? -(tops[at] > 0) : (Integers)answers[at];
      metrics.label = last.labels[at];
    }
    add_rows_metrics(pack, tile, at, metrics, scores);
  }
}

#endif

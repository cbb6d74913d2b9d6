/* Skip connections and layernorm (math/rowwise.h), with a segment's numbers across the lanes. Each
 * thread takes its own rows. A segment's last vector spills into the next segment, which is written
 * later. */
#ifndef MN_CPU_ROWWISE_H
#define MN_CPU_ROWWISE_H

#include "backend/cpu/epilogue.h"
#include "backend/cpu/update.h"

enum { ROWS_TOGETHER = 8 }; /* whose statistics are found side by side, to hide their latency */

/* Where a segment's operands begin. `result` is the value that is made, or the delta of `in`. */
typedef struct {
  const float *in, *other, *delta, *weights, *biases;
  float *result;
  Derivatives derivatives; /* of `in` */
} Segment;

INLINE Segment segment_at(const Op *op, const Pass *pass, const bool backward, size_t row,
                          size_t first) {
  const Stage *stage = &pass->space->stages[op->out];
  const float *weights = pass->state + stage->weights;
  return (Segment){
      .in = values_at(pass, op->in, row) + first,
      .other = (backward ? deltas_at : values_at)(pass, op->other, row) + first,
      .delta = backward ? deltas_at(pass, op->out, row) + first : NULL,
      .derivatives = pass->space->stages[op->in].derivatives,
      .weights = weights,
      .biases = op->bias == NO_TENSOR ? NULL : weights + stage->panels.vectors * LANES,
      .result = (backward ? deltas_at(pass, op->in, row) : values_at(pass, op->out, row)) + first};
}

/* The compiler drops the loads that a formula has no use for. */
INLINE RowwiseOperands operands_of(const int formula, const bool backward, Segment segment,
                                   size_t at) {
  const bool affine = formula == ROWWISE_AFFINE;
  return (RowwiseOperands){.in = load(segment.in + at),
                           .other = load(segment.other + at),
                           .weight = affine ? load(segment.weights + at) : real_of(1),
                           .bias =
                               affine && segment.biases ? load(segment.biases + at) : real_of(0),
                           .delta = backward ? load(segment.delta + at) : real_of(0)};
}

INLINE real find_statistic(const int formula, const bool backward, const int stage, Segment segment,
                           size_t size, Statistics found) {
  real sums = real_of(0);
  for (size_t at = 0; at < size; at += LANES)
    sums += real_select(
        lanes_before(size, at),
        rowwise_term(formula, stage, operands_of(formula, backward, segment, at), found),
        real_of(0));
  return rowwise_statistic(formula, stage, real_of(add_lanes(sums) / (float)size));
}

INLINE void finish_segment(const int formula, const bool backward, Segment segment, size_t size,
                           Statistics found) {
  for (size_t at = 0; at < size; at += LANES) {
    const RowwiseOperands x = operands_of(formula, backward, segment, at);
    if (backward)
      store_some(segment.result + at, size - at,
                 chained(segment.derivatives, segment.in + at, segment.result + at,
                         rowwise_backward(formula, x, found)));
    else
      store(segment.result + at, rowwise_forward(formula, x, found));
  }
}

INLINE void rowwise_as(const int formula, const bool backward, const Op *op, const Pass *pass,
                       Range rows) {
  for (size_t first = 0; first < op->inputs; first += op->segment) {
    Statistics found[ROWS_TOGETHER];
    if (statistic_count(formula, backward))
      memset(found, 0, sizeof found);
    UNROLL
    for (int stage = 0; stage < MOST_STATISTICS; stage++)
      for (size_t row = rows.first; stage < statistic_count(formula, backward) && row < rows.end;
           row++)
        found[row - rows.first].at[stage] =
            find_statistic(formula, backward, stage, segment_at(op, pass, backward, row, first),
                           op->segment, found[row - rows.first]);
    for (size_t row = rows.first; row < rows.end; row++)
      finish_segment(formula, backward, segment_at(op, pass, backward, row, first), op->segment,
                     statistic_count(formula, backward) ? found[row - rows.first]
                                                        : (Statistics){0});
  }
  if (!backward)
    rows_epilogue(op, pass, rows);
}

/* OP_ROWWISE and OP_ROWWISE_BACKWARD. A copy onto itself is no work: see sharing.h. */
static void rowwise(const Op *op, const Pass *pass) {
  const Stage *in = &pass->space->stages[op->in], *out = &pass->space->stages[op->out];
  const Range own = own_rows(pass);
  if (op->kind == OP_ROWWISE_BACKWARD && op->formula == ROWWISE_ADD && in->deltas == out->deltas)
    return;
  if (op->kind == OP_ROWWISE && op->formula == ROWWISE_FORK && in->values == out->values) {
    rows_epilogue(op, pass, own);
    return;
  }
  for (size_t first = own.first; first < own.end; first += ROWS_TOGETHER) {
    const Range rows = {first, min_size(first + ROWS_TOGETHER, own.end)};
#define X(id, ...)                                                                                 \
  if (op->formula == ROWWISE_##id && op->kind == OP_ROWWISE)                                       \
    rowwise_as(ROWWISE_##id, false, op, pass, rows);                                               \
  else if (op->formula == ROWWISE_##id)                                                            \
    rowwise_as(ROWWISE_##id, true, op, pass, rows);
    ROWWISE_OPERATIONS(X)
#undef X
  }
}

/* Stores each split's gradients as the weights are packed: one panel, [2][its width]. */
static void affine_gradient(const Op *op, const Pass *pass) {
  const Stage *stage = &pass->space->stages[op->out];
  const size_t width = stage->panels.vectors * LANES, splits = stage->gradient_splits;
  const size_t rows = pass->batch.rows;
  const Range mine = worker_range(pass->worker, splits);
  for (size_t split = mine.first; split < mine.end; split++)
    for (size_t unit = 0; unit < width; unit += LANES) {
      real weights = real_of(0), biases = real_of(0);
      for (size_t row = rows * split / splits; row < rows * (split + 1) / splits; row++)
        for (size_t at = unit; at < op->inputs; at += op->units) {
          const real delta = load(deltas_at(pass, op->out, row) + at);
          weights = real_fma(delta, load(values_at(pass, op->in, row) + at), weights);
          biases += delta;
        }
      store(stage->gradients + 2 * split * width + unit, weights);
      store(stage->gradients + (2 * split + 1) * width + unit, biases);
    }
}

#endif

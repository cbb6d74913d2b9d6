/* Skip connections and layernorm (math/rowwise.h), and the separate update. Part of loops.h. */
#ifndef MN_PLAIN_ROWWISE_H
#define MN_PLAIN_ROWWISE_H

#include "backend/plain/pass.h"

/* The operands at number `at` of the batch. */
FORMULA RowwiseOperands operands_at(const Op *op, const Pass *pass, bool backward, size_t at) {
  size_t channel = at % op->segment;
  return (RowwiseOperands){.in = pass->values[op->in][at],
                           .other = (backward ? pass->deltas : pass->values)[op->other][at],
                           .weight = op->units ? pass->state[op->weights + channel] : 1,
                           .bias = op->bias == NO_TENSOR ? 0 : pass->state[op->bias + channel],
                           .delta = backward ? pass->deltas[op->out][at] : 0};
}

FORMULA void rowwise_segment(const Op *op, const Pass *pass, bool backward, size_t first) {
  Statistics found = {{0}};
  for (int stage = 0; stage < statistic_count(op->formula, backward); stage++) {
    real sum = 0;
    for (size_t at = first; at < first + op->segment; at++)
      sum += rowwise_term(op->formula, stage, operands_at(op, pass, backward, at), found);
    found.at[stage] = rowwise_statistic(op->formula, stage, sum / (real)op->segment);
  }
  for (size_t at = first; at < first + op->segment; at++) {
    RowwiseOperands x = operands_at(op, pass, backward, at);
    if (backward)
      pass->deltas[op->in][at] *= rowwise_backward(op->formula, x, found);
    else
      store_epilogue(op, pass, at, rowwise_forward(op->formula, x, found));
  }
}

/* OP_ROWWISE and OP_ROWWISE_BACKWARD. */
static void rowwise(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t segment = 0; segment < pass->batch.rows * op->inputs / op->segment; segment++)
    rowwise_segment(op, pass, op->kind == OP_ROWWISE_BACKWARD, segment * op->segment);
}

static void affine_gradient(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t unit = 0; unit < op->units; unit++) {
    real weight = 0, bias = 0;
    for (size_t at = unit; at < pass->batch.rows * op->inputs; at += op->units) {
      weight += pass->deltas[op->out][at] * pass->values[op->in][at];
      bias += pass->deltas[op->out][at];
    }
    pass->gradients[unit] = weight;
    pass->gradients[op->units + unit] = bias;
  }
}

static void apply_gradient(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < op->units * op->fan_in; at++) {
    apply_update(op, pass, op->weights + at, pass->gradients[at]);
    if (op->bias != NO_TENSOR && at < op->units)
      apply_update(op, pass, op->bias + at, pass->gradients[op->units * op->fan_in + at]);
  }
}

#endif

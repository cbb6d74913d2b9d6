/* Fuses the operations on images by the order in which they run. A batch of images does not fit the
 * caches, so between two waits a thread takes a few of its rows through a whole chain of
 * operations, and then the next few. In a residual block those are
 *
 *   forward   normalise, add, activate, convolve, find the next batchnorm's moments
 *   backward  batchnorm, convolution, fork, the sums of the next batchnorm's gradient
 *
 * and each reads from L2 what the one before it wrote. No bit depends on how rows are grouped. */
#ifndef MN_CHAIN_H
#define MN_CHAIN_H

#include "backend/cpu/lookahead.h"

enum { GROUP_FLOATS = 1 << 14 }; /* of each value, in the rows that are taken together */

/* An update comes later, and a fused pool is its convolution's work. */
static bool is_passed_over(const Op *op) {
  return is_update(op) || (op->fused && !op->units);
}

static bool can_be_chained(const Op *op, const Pass *pass) {
  switch (op->kind) {
  case OP_BATCHNORM:
  case OP_BATCHNORM_BACKWARD:
  case OP_BATCHNORM_GRADIENT:
    return pass->space->stages[op->out].split_by_row;
  case OP_CONV:
  case OP_CONV_BACKWARD:
  case OP_POOL:
  case OP_POOL_BACKWARD:
  case OP_ROWWISE:
  case OP_ROWWISE_BACKWARD:
  case OP_ACTIVATE:
  case OP_ACTIVATE_BACKWARD:
  case OP_TRANSPOSE:
  case OP_AUGMENT:
    return true;
  default:
    return false;
  }
}

static bool needs_whole_batch(const Op *op) {
  return op->by_batch && op->kind != OP_BATCHNORM_GRADIENT;
}

typedef struct {
  const Op *first, *end;
  size_t group; /* rows */
} Chain;

static Chain chain_from(const Op *first, const Op *end, const Pass *pass) {
  size_t widest = 1, group = 1;
  const Op *op = first;
  for (; op < end; op++) {
    if (is_passed_over(op))
      continue;
    if (op > first && (!can_be_chained(op, pass) || needs_whole_batch(op)))
      break;
    widest = max_size(widest, max_size(op->inputs, op->outputs));
    group = max_size(group, winograd_of(op, pass)->group);
  }
  return (Chain){first, op, round_up(max_size(GROUP_FLOATS / widest, 1), group)};
}

/* Lists what an operation touches that the one before it has not. */
static void expect_operands(Lookahead *ahead, const Op *op, const Pass *pass, Range rows) {
  if (op->kind == OP_CONV || op->kind == OP_BATCHNORM || op->kind == OP_ROWWISE) {
    if (op->kind != OP_CONV)
      expect_values(ahead, pass, op->other, rows);
    expect_values(ahead, pass, op->out + op->fused, rows);
    if (op->keeps_derivatives &&
        pass->space->stages[op->out + op->fused].derivatives == DERIVATIVES_KEPT)
      expect_deltas(ahead, pass, op->out + op->fused, rows);
  } else if (op->kind == OP_CONV_BACKWARD || op->kind == OP_ROWWISE_BACKWARD) {
    expect_deltas(ahead, pass, op->in, rows);
    expect_deltas(ahead, pass, op->other, rows);
    if (pass->space->stages[op->in].derivatives == DERIVATIVES_RELU)
      expect_values(ahead, pass, op->in, rows);
  } else if (op->kind == OP_BATCHNORM_BACKWARD || op->kind == OP_BATCHNORM_GRADIENT) {
    expect_values(ahead, pass, op->in, rows);
    if (op->kind == OP_BATCHNORM_BACKWARD)
      expect_deltas(ahead, pass, op->out, rows);
  }
  if (op->keeps_derivatives || op->kind == OP_CONV_BACKWARD)
    expect_max_indices(ahead, pass, op, rows);
}

/* What a convolution can fetch: for the rest of the chain, and then for the next rows so far. */
static Lookahead lookahead_at(Chain chain, const Op *conv, const Pass *pass, Range rows,
                              Range next) {
  Lookahead ahead = {0};
  for (const Op *op = conv; op < chain.end; op++)
    if (!is_passed_over(op))
      expect_operands(&ahead, op, pass, rows);
  for (const Op *op = chain.first; op < conv; op++)
    if (!is_passed_over(op))
      expect_operands(&ahead, op, pass, next);
  return ahead;
}

#endif

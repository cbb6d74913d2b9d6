/* Skip connections and layer normalisation (layernorm), written once for every backend. Part of
 * formulas.h.
 *
 * A row-wise operation keeps a value's shape. It cuts each row into segments, which are an image's
 * channels at one place, or else the whole row. Each number of its result follows from the numbers
 * at the same position in its operands, and from statistics of its segment. A backend finds those
 * one after another: it averages rowwise_term over the segment, and gives the mean to
 * rowwise_statistic. Only AFFINE has parameters, a weight and a bias for each channel.
 *
 *   FORK       opens a residual block: a copy for its body. `other` is the value that closes it
 *   ADD        closes the block: the body's result, plus the skip connection, `other`
 *   NORMALIZE  layer normalisation, to a mean of 0 and a variance of 1
 *   AFFINE     the scale and shift that follow a normalisation */
#ifndef MN_ROWWISE_H
#define MN_ROWWISE_H

#include "math/tables.h"

#define NORM_EPSILON 1e-5f /* added to the variance, as in PyTorch */
enum { MOST_STATISTICS = 4 };

/* The operands at one position. Those that an operation does not have may hold anything. */
typedef struct {
  real in;
  real other; /* of its second operand: the value in the forward pass, the delta in the backward */
  real weight, bias;
  real delta; /* d loss / d result, in the backward pass */
} RowwiseOperands;

typedef struct {
  real at[MOST_STATISTICS];
} Statistics;

/* NORMALIZE has the mean and 1 / deviation, and then the means of delta and of delta * result. */
FORMULA real normalized(RowwiseOperands x, Statistics found) {
  return (x.in - found.at[0]) * found.at[1];
}

/* A position's term of statistic number `stage`, once those before it are `found`. */
FORMULA real rowwise_term(int formula, int stage, RowwiseOperands x, Statistics found) {
  switch (formula) {
  case ROWWISE_NORMALIZE:
    return stage == 0   ? x.in
           : stage == 1 ? (x.in - found.at[0]) * (x.in - found.at[0])
           : stage == 2 ? x.delta
                        : x.delta * normalized(x, found);
  default:
    return real_of(NO_FORMULA);
  }
}

FORMULA real rowwise_statistic(int formula, int stage, real mean) {
  if (formula == ROWWISE_NORMALIZE && stage == 1)
    return real_divide(real_of(1), real_sqrt(mean + real_of(NORM_EPSILON)));
  return mean;
}

FORMULA real rowwise_forward(int formula, RowwiseOperands x, Statistics found) {
  switch (formula) {
  case ROWWISE_FORK:
    return x.in;
  case ROWWISE_ADD:
    return x.in + x.other;
  case ROWWISE_NORMALIZE:
    return normalized(x, found);
  case ROWWISE_AFFINE:
    return real_fma(x.in, x.weight, x.bias);
  default:
    return real_of(NO_FORMULA);
  }
}

/* d loss / d in. The skip connection's gradient joins the body's at the fork, so no value has two
 * operations that write its delta. */
FORMULA real rowwise_backward(int formula, RowwiseOperands x, Statistics found) {
  switch (formula) {
  case ROWWISE_FORK:
    return x.delta + x.other;
  case ROWWISE_ADD:
    return x.delta;
  case ROWWISE_NORMALIZE:
    return found.at[1] * (x.delta - found.at[2] - normalized(x, found) * found.at[3]);
  case ROWWISE_AFFINE:
    return x.delta * x.weight;
  default:
    return real_of(NO_FORMULA);
  }
}

#endif

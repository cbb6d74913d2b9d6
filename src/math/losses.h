/* The losses and their derivatives, finite for logits of any size. Part of formulas.h.
 *
 * A row's loss is the mean over its outputs, or for cross-entropy that of its class. A batch's is
 * the mean of its rows, weighted if they have weights. `loss_weight` is a term's part in all that.
 */
#ifndef MN_LOSSES_H
#define MN_LOSSES_H

#include "math/activations.h"

/* A row's share, where the batch's weights add up to `total`. With no weights each is 1. */
#define normalized_weight(weight, total) ((total) > 0 ? (weight) / (total) : 0)

/* A class's probability is its term over the total of its row's terms. `top` is the row's largest
 * logit, which keeps every term at most 1. */
FORMULA real softmax_term(real logit, real top) {
  return real_exp(logit - top);
}

/* d loss / d logit from d loss / d probability. `mean` is the row's sum of probability * delta. */
FORMULA real softmax_backward(real probability, real delta, real mean) {
  return probability * (delta - mean);
}

/* `logit` is that of the right class. */
FORMULA real cross_entropy(real logit, real top, real total) {
  return real_log(total) + (top - logit);
}

/* d loss / d logit, where `target` is 1 for the right class and 0 for the others. */
FORMULA real cross_entropy_backward(real probability, real target, real loss_weight) {
  return (probability - target) * loss_weight;
}

/* One output's term of any loss but cross-entropy. For binary cross-entropy `output` is a logit. */
FORMULA real pointwise_loss(int loss, real output, real target) {
  if (loss != LOSS_BINARY_CROSS_ENTROPY)
    return (output - target) * (output - target);
  return output * real_select(output < real_of(0), -target, real_of(1) - target) +
         real_log(real_of(1) + real_exp(-real_abs(output)));
}

FORMULA real pointwise_loss_backward(int loss, real output, real target, real loss_weight) {
  if (loss != LOSS_BINARY_CROSS_ENTROPY)
    return (output - target) * (loss_weight + loss_weight);
  return cross_entropy_backward(real_sigmoid(output), target, loss_weight);
}

#endif

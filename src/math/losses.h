/* The losses and their gradients, as in PyTorch, finite for logits of any size. Part of formulas.h.
 *
 * A row's loss is the mean over its outputs, or for cross-entropy that of its class. A batch's is
 * the mean of its rows, weighted if they have weights. `loss_weight` is a term's factor in that. */
#ifndef MN_LOSSES_H
#define MN_LOSSES_H

#include "math/activations.h"

/* A row's weight over the `total` of its batch's. With no weights each is 1. */
#define normalized_weight(weight, total) ((total) > 0 ? (weight) / (total) : 0)

/* The softmax: a class's probability is its term over the total of its row's terms. `top` is the
 * row's largest logit, which keeps every term at most 1. */
FORMULA real softmax_term(real logit, real top) {
  return real_exp(logit - top);
}

/* The softmax gradient: d loss / d logit from d loss / d probability. `mean` is the row's sum of
 * probability * delta. */
FORMULA real softmax_backward(real probability, real delta, real mean) {
  return probability * (delta - mean);
}

/* The cross-entropy of a row. `logit` is that of the right class. */
FORMULA real cross_entropy(real logit, real top, real total) {
  return real_log(total) + (top - logit);
}

/* Label smoothing, which only the gradients see. `uniform` is 1 over the number of classes. */
FORMULA real smoothed(real target, real smoothing, float uniform) {
  return real_fma(smoothing, real_of(uniform) - target, target);
}

/* The softmax gradient under cross-entropy, d loss / d logit, where `target` is 1 for the right
 * class and 0 for the others, or those smoothed. */
FORMULA real cross_entropy_backward(real probability, real target, real loss_weight) {
  return (probability - target) * loss_weight;
}

/* One output's term of any loss but cross-entropy. `output` has been through a softmax, but through
 * no other link. `argument` is the loss's for that output; or if it takes none, label smoothing. */
FORMULA real pointwise_loss(int loss, real output, real target, real argument) {
  const real zero = real_of(0), one = real_of(1), error = output - target;
  switch (loss) {
  case LOSS_BINARY_CROSS_ENTROPY:
    return output * real_select(output < zero, -target, one - target) +
           real_log(one + real_exp(-real_abs(output)));
  case LOSS_MSE:
  case LOSS_MSE_OF_SOFTMAX:
    return error * error;
  case LOSS_MAE:
    return real_abs(error);
  case LOSS_HUBER:
    return real_select(real_abs(error) < argument, real_of(0.5f) * error * error,
                       argument * (real_abs(error) - real_of(0.5f) * argument));
  case LOSS_POISSON: /* the negative log-likelihood, without its constant log(target!) */
    return real_exp(output) - target * output;
  case LOSS_QUANTILE: /* the pinball loss */
    return error * real_select(error > zero, one - argument, -argument);
  default:
    return real_of(NO_FORMULA);
  }
}

/* `above` for a positive error and `below` for a negative one. Zero and NaN are passed on. */
FORMULA real by_sign(real error, real above, real below) {
  return real_select(error > real_of(0), above, real_select(error < real_of(0), below, error));
}

/* d pointwise_loss / d output, times `loss_weight`. */
FORMULA real pointwise_loss_backward(int loss, real output, real target, real argument,
                                     real loss_weight) {
  const real one = real_of(1), error = output - target;
  switch (loss) {
  case LOSS_BINARY_CROSS_ENTROPY:
    return cross_entropy_backward(real_sigmoid(output), smoothed(target, argument, 0.5f),
                                  loss_weight);
  case LOSS_MSE:
  case LOSS_MSE_OF_SOFTMAX:
    return error * (loss_weight + loss_weight);
  case LOSS_MAE:
    return by_sign(error, one, -one) * loss_weight;
  case LOSS_HUBER:
    return real_select(real_abs(error) > argument, by_sign(error, argument, -argument), error) *
           loss_weight;
  case LOSS_POISSON:
    return (real_exp(output) - target) * loss_weight;
  case LOSS_QUANTILE:
    return by_sign(error, one - argument, -argument) * loss_weight;
  default:
    return real_of(NO_FORMULA);
  }
}

#endif

/* Scaling, activations, losses and update rules: branch-free and without pointers, over a type
 * `real` that may be a float, a double or a SIMD vector. The includer supplies that type and
 * real_of, real_select, real_fma, real_exp and real_log; scalar.h does so for one number. */
#ifndef MN_FORMULAS_H
#define MN_FORMULAS_H

#include "formulas/kinds.h"

FORMULA real scale_input(real raw, real shift, real gain) {
  return (raw - shift) * gain;
}

/* Every activation passes a NaN on, so that a diverging run is seen. */
FORMULA real activate(int activation, real sum) {
  switch (activation) {
  case ACTIVATION_RELU:
    return real_select(sum < real_of(0), real_of(0), sum);
  default:
    return sum;
  }
}

/* d loss / d sum, from the activation's output and d loss / d output. */
FORMULA real activate_back(int activation, real output, real delta) {
  switch (activation) {
  case ACTIVATION_RELU:
    return real_select(output <= real_of(0), real_of(0), delta);
  default:
    return delta;
  }
}

/* A class's probability is its term over the total of its row's terms. `top` is the row's largest
 * logit, which keeps every term at most 1. */
FORMULA real softmax_term(real logit, real top) {
  return real_exp(logit - top);
}

/* `logit` is that of the right class. */
FORMULA real cross_entropy(real logit, real top, real total) {
  return real_log(total) + (top - logit);
}

/* d loss / d logit, where `target` is 1 for the right class and 0 for the others, and `share` is
 * the row's weight in the batch's mean. */
FORMULA real cross_entropy_back(real probability, real target, real share) {
  return (probability - target) * share;
}

/* Whether a gradient of zero leaves a weight as it is, so that a kernel may skip it. That is so
 * only for a rule with no state and no decay. */
enum { ZERO_GRADIENT_IS_NO_STEP = 1 };

FORMULA real sgd(real weight, real gradient, real rate) {
  return real_fma(-rate, gradient, weight);
}

#endif

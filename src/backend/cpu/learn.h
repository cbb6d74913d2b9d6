/* Steps packed parameters and their moments against gradients that have just been summed. */
#ifndef MN_LEARN_H
#define MN_LEARN_H

#include "backend/cpu/pass.h"
#include "backend/cpu/vector.h"

/* `apart` is the floats from a parameter to its first moment, and from that to its second. */
INLINE void learn_vector(const int rule, Pace pace, float *at, size_t apart, real gradient) {
  Parameter is = {load(at), rule > 0 ? load(at + apart) : real_of(0),
                  rule > 1 ? load(at + 2 * apart) : real_of(0)};
  is = take_step(rule, pace, is, gradient);
  store(at, is.value);
  if (rule > 0)
    store(at + apart, is.first);
  if (rule > 1)
    store(at + 2 * apart, is.second);
}

INLINE void learn_by(const int rule, const Pass *pass, float *parameters, const real *gradients,
                     size_t vectors) {
  const Pace pace = pass->batch.pace;
  const size_t apart = pass->space->packed_count;
  for (size_t v = 0; v < vectors; v++)
    learn_vector(rule, pace, parameters + v * LANES, apart, gradients[v]);
}

__attribute__((noinline)) static void learn(const Pass *pass, float *parameters,
                                            const real *gradients, size_t vectors) {
  if (pass->job->rule == RULE_ADAM)
    learn_by(RULE_ADAM, pass, parameters, gradients, vectors);
  else if (pass->job->rule == RULE_MOMENTUM)
    learn_by(RULE_MOMENTUM, pass, parameters, gradients, vectors);
  else
    learn_by(RULE_SGD, pass, parameters, gradients, vectors);
}

/* The gradient of a vector of biases, from their deltas. */
static real column_sum(const float *column, size_t stride, size_t rows) {
  real sum = real_of(0);
  for (size_t row = 0; row < rows; row++)
    sum += load(column + row * stride);
  return sum;
}

#endif

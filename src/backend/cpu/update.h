/* Steps packed parameters and their moments against gradients that have just been summed. */
#ifndef MN_UPDATE_H
#define MN_UPDATE_H

#include "backend/cpu/pass.h"
#include "backend/cpu/vector.h"

/* `apart` is the floats from a parameter to its first moment, and from that to its second. */
INLINE void update_vector(const int optimizer, StepParams params, float *at, size_t apart,
                          real gradient) {
  Parameter is = {load(at), optimizer > 0 ? load(at + apart) : real_of(0),
                  optimizer > 1 ? load(at + 2 * apart) : real_of(0)};
  is = optimizer_update(optimizer, params, is, gradient);
  store(at, is.value);
  if (optimizer > 0)
    store(at + apart, is.first);
  if (optimizer > 1)
    store(at + 2 * apart, is.second);
}

INLINE void apply_update_as(const int optimizer, const Pass *pass, float *parameters,
                            const real *gradients, size_t vectors) {
  const StepParams params = pass->batch.params;
  const size_t apart = pass->space->packed_count;
  for (size_t v = 0; v < vectors; v++)
    update_vector(optimizer, params, parameters + v * LANES, apart, gradients[v]);
}

__attribute__((noinline)) static void apply_update(const Pass *pass, float *parameters,
                                                   const real *gradients, size_t vectors) {
  if (pass->job->optimizer == OPTIMIZER_ADAM)
    apply_update_as(OPTIMIZER_ADAM, pass, parameters, gradients, vectors);
  else if (pass->job->optimizer == OPTIMIZER_MOMENTUM)
    apply_update_as(OPTIMIZER_MOMENTUM, pass, parameters, gradients, vectors);
  else
    apply_update_as(OPTIMIZER_SGD, pass, parameters, gradients, vectors);
}

/* The gradient of a vector of biases, from their deltas. */
static real column_sum(const float *column, size_t stride, size_t rows) {
  real sum = real_of(0);
  for (size_t row = 0; row < rows; row++)
    sum += load(column + row * stride);
  return sum;
}

#endif

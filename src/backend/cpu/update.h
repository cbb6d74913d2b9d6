/* The optimiser's update of packed parameters and their moments, from gradients just summed. */
#ifndef MN_UPDATE_H
#define MN_UPDATE_H

#include "backend/cpu/pass.h"
#include "backend/cpu/vector.h"

/* `apart` is the floats from a parameter to its first moment, and from that to its second. */
INLINE void update_vector(const int optimizer, StepParams params, float *at, size_t apart,
                          real gradient) {
  Parameter parameter = {load(at), moment_count(optimizer) > 0 ? load(at + apart) : real_of(0),
                         moment_count(optimizer) > 1 ? load(at + 2 * apart) : real_of(0)};
  parameter = optimizer_update(optimizer, params, parameter, gradient);
  store(at, parameter.value);
  if (moment_count(optimizer) > 0)
    store(at + apart, parameter.first);
  if (moment_count(optimizer) > 1)
    store(at + 2 * apart, parameter.second);
}

INLINE void apply_update_as(const int optimizer, const Pass *pass, float *parameters,
                            const real *gradients, size_t vectors) {
  const StepParams params = pass->batch.params;
  const size_t apart = pass->space->packed_count;
  const size_t first = (size_t)(parameters - pass->state) / LANES;
  for (size_t v = 0; v < vectors; v++)
    if (optimizer == OPTIMIZER_MUON && pass->space->muon_vectors[first + v])
      update_vector(OPTIMIZER_MUON, params, parameters + v * LANES, apart, gradients[v]);
    else
      update_vector(optimizer_for(optimizer, false), params, parameters + v * LANES, apart,
                    gradients[v]);
}

__attribute__((noinline)) static void apply_update(const Pass *pass, float *parameters,
                                                   const real *gradients, size_t vectors) {
#define X(id, ...)                                                                                 \
  if (pass->job->optimizer == OPTIMIZER_##id)                                                      \
    apply_update_as(OPTIMIZER_##id, pass, parameters, gradients, vectors);
  OPTIMIZERS(X)
#undef X
}

/* The sum of `rows` vectors that are `stride` floats apart, taken in order. */
static real column_sum(const float *column, size_t stride, size_t rows) {
  real sum = real_of(0);
  for (size_t row = 0; row < rows; row++)
    sum += load(column + row * stride);
  return sum;
}

/* The separate update: the split-K sum of the gradients that a layer has stored, and the
 * optimiser's step. It first waits for every thread to have stored its own. */
static void apply_gradient(const Op *op, const Pass *pass) {
  enum { AT_A_TIME = 32 };
  const Stage *stage = &pass->space->stages[op->out];
  const size_t vectors = stage->panels.vectors * (op->fan_in + 1);
  mn_team_wait(pass->worker);
  const Range mine = worker_range(pass->worker, vectors);
  for (size_t first = mine.first; first < mine.end; first += AT_A_TIME) {
    real gradients[AT_A_TIME];
    size_t count = min_size(AT_A_TIME, mine.end - first);
    for (size_t v = 0; v < count; v++)
      gradients[v] = column_sum(stage->gradients + (first + v) * LANES, vectors * LANES,
                                stage->gradient_splits);
    apply_update(pass, pass->state + stage->weights + first * LANES, gradients, count);
  }
}

#endif

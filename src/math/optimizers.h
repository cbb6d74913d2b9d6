/* How a parameter steps against its gradient, as in PyTorch. Part of formulas.h. */
#ifndef MN_RULES_H
#define MN_RULES_H

#include "math/step.h"

/* A weight or a bias, with as many moments as its rule keeps. */
typedef struct {
  real value, first, second;
} Parameter;

/* What a rule reads of a StepParams, for each lane. */
typedef struct {
  real rate, momentum, decay, keep, epsilon;
} StepParamLanes;

FORMULA Parameter optimizer_update_lanes(int optimizer, StepParamLanes params, Parameter is,
                                         real gradient) {
  real direction = gradient = real_fma(params.decay, is.value, gradient);
  if (optimizer == OPTIMIZER_MOMENTUM)
    direction = is.first = real_fma(params.momentum, is.first, gradient);
  if (optimizer == OPTIMIZER_ADAM) {
    is.first = real_fma(real_of(ADAM_FIRST_TAKES), gradient - is.first, is.first);
    is.second = real_fma(real_of(ADAM_SECOND_TAKES), gradient * gradient - is.second, is.second);
    direction = real_divide(is.first, real_sqrt(is.second) + params.epsilon);
    is.value *= params.keep;
  }
  is.value = real_fma(-params.rate, direction, is.value);
  return is;
}

/* The same where every lane is of one net. */
FORMULA Parameter optimizer_update(int optimizer, StepParams params, Parameter is, real gradient) {
  const StepParamLanes step_params = {real_of(params.rate), real_of(params.momentum),
                                      real_of(params.decay), real_of(params.keep),
                                      real_of(params.epsilon)};
  return optimizer_update_lanes(optimizer, step_params, is, gradient);
}

#endif

/* The optimisers' updates of one parameter, as in PyTorch. Part of formulas.h. */
#ifndef MN_OPTIMIZERS_H
#define MN_OPTIMIZERS_H

#include "math/step.h"

/* A weight or a bias, with as many moments as its optimiser keeps. */
typedef struct {
  real value, first, second;
} Parameter;

/* What an optimiser reads of StepParams, for each lane. */
typedef struct {
  real rate, momentum, decay, keep, epsilon, first_rate, second_rate;
} StepParamLanes;

FORMULA Parameter optimizer_update_lanes(int optimizer, StepParamLanes params, Parameter is,
                                         real gradient) {
  real direction = gradient = real_fma(params.decay, is.value, gradient);
  switch (optimizer) {
  case OPTIMIZER_SGD:
    break;
  case OPTIMIZER_MOMENTUM:
    direction = is.first = real_fma(params.momentum, is.first, gradient);
    break;
  case OPTIMIZER_NESTEROV:
    is.first = real_fma(params.momentum, is.first, gradient);
    direction = real_fma(params.momentum, is.first, gradient);
    break;
  case OPTIMIZER_ADAM:
    is.first = real_fma(params.first_rate, gradient - is.first, is.first);
    is.second = real_fma(params.second_rate, gradient * gradient - is.second, is.second);
    direction = real_divide(is.first, real_sqrt(is.second) + params.epsilon);
    is.value *= params.keep;
    break;
  default:
    direction = real_of(NO_FORMULA);
  }
  is.value = real_fma(-params.rate, direction, is.value);
  return is;
}

/* optimizer_update_lanes, where all lanes belong to one net. */
FORMULA Parameter optimizer_update(int optimizer, StepParams params, Parameter is, real gradient) {
  const StepParamLanes lanes = {real_of(params.rate),       real_of(params.momentum),
                                real_of(params.decay),      real_of(params.keep),
                                real_of(params.epsilon),    real_of(params.first_rate),
                                real_of(params.second_rate)};
  return optimizer_update_lanes(optimizer, lanes, is, gradient);
}

#endif

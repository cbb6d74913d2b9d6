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
  real rate, momentum, decay, keep, epsilon, one_minus_beta1, one_minus_beta2;
} StepParamLanes;

FORMULA Parameter optimizer_update_lanes(int optimizer, StepParamLanes params, Parameter parameter,
                                         real gradient) {
  real direction = gradient = real_fma(params.decay, parameter.value, gradient);
  switch (optimizer) {
  case OPTIMIZER_SGD:
    break;
  case OPTIMIZER_MOMENTUM:
    direction = parameter.first = real_fma(params.momentum, parameter.first, gradient);
    break;
  case OPTIMIZER_NESTEROV:
    parameter.first = real_fma(params.momentum, parameter.first, gradient);
    direction = real_fma(params.momentum, parameter.first, gradient);
    break;
  case OPTIMIZER_ADAM:
    parameter.first = real_fma(params.one_minus_beta1, gradient - parameter.first, parameter.first);
    parameter.second =
        real_fma(params.one_minus_beta2, gradient * gradient - parameter.second, parameter.second);
    direction = real_divide(parameter.first, real_sqrt(parameter.second) + params.epsilon);
    parameter.value *= params.keep;
    break;
  case OPTIMIZER_MUON: /* the weight moves later, along the `second` of its whole matrix: muon.h */
    parameter.first = real_fma(params.momentum, parameter.first - gradient, gradient);
    parameter.second = real_fma(params.momentum, parameter.first - gradient, gradient);
    return parameter;
  default:
    direction = real_of(NO_FORMULA);
  }
  parameter.value = real_fma(-params.rate, direction, parameter.value);
  return parameter;
}

/* optimizer_update_lanes, where all lanes belong to one net. */
FORMULA Parameter optimizer_update(int optimizer, StepParams params, Parameter parameter,
                                   real gradient) {
  const StepParamLanes lanes = {real_of(params.rate),           real_of(params.momentum),
                                real_of(params.decay),          real_of(params.keep),
                                real_of(params.epsilon),        real_of(params.one_minus_beta1),
                                real_of(params.one_minus_beta2)};
  return optimizer_update_lanes(optimizer, lanes, parameter, gradient);
}

#endif

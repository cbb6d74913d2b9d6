/* How a parameter steps against its gradient, as in PyTorch. Part of formulas.h. */
#ifndef MN_RULES_H
#define MN_RULES_H

#include "formulas/pace.h"

/* A weight or a bias, with as many moments as its rule keeps. */
typedef struct {
  real value, first, second;
} Parameter;

/* What a rule reads of a Pace, for each lane. */
typedef struct {
  real rate, momentum, decay, keep, epsilon;
} Paces;

FORMULA Parameter take_step_by(int rule, Paces pace, Parameter is, real gradient) {
  real direction = gradient = real_fma(pace.decay, is.value, gradient);
  if (rule == RULE_MOMENTUM)
    direction = is.first = real_fma(pace.momentum, is.first, gradient);
  if (rule == RULE_ADAM) {
    is.first = real_fma(real_of(ADAM_FIRST_TAKES), gradient - is.first, is.first);
    is.second = real_fma(real_of(ADAM_SECOND_TAKES), gradient * gradient - is.second, is.second);
    direction = real_divide(is.first, real_sqrt(is.second) + pace.epsilon);
    is.value *= pace.keep;
  }
  is.value = real_fma(-pace.rate, direction, is.value);
  return is;
}

/* The same where every lane is of one net. */
FORMULA Parameter take_step(int rule, Pace pace, Parameter is, real gradient) {
  const Paces paces = {real_of(pace.rate), real_of(pace.momentum), real_of(pace.decay),
                       real_of(pace.keep), real_of(pace.epsilon)};
  return take_step_by(rule, paces, is, gradient);
}

#endif

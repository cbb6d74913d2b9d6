/* Scaling, activations, losses and update rules: branch-free and without pointers, over a type
 * `real` that may be a float, a double or a SIMD vector. The includer supplies that type, `Words`
 * (a 32-bit unsigned number for each of its lanes), and real_of, real_select, real_fma, real_abs,
 * real_divide, real_sqrt, real_exp, real_log, real_sigmoid and real_tanh. scalar.h does so for one
 * number. */
#ifndef MN_FORMULAS_H
#define MN_FORMULAS_H

#include "formulas/activations.h"
#include "formulas/losses.h"
#include "formulas/rules.h"

FORMULA real scale_input(real raw, real shift, real gain) {
  return (raw - shift) * gain;
}

/* One output's part in the score of a row that has targets. The row's loss is the mean of `loss`,
 * and it is wrong if any `wrong` is 1. */
typedef struct {
  real loss;
  real square; /* of `miss_gain` times the miss in the target's own units */
  real wrong;  /* output and target lie on different sides of `middle` */
} Miss;

/* `target` is raw, and `shift` and `gain` scale it. */
FORMULA Miss output_miss(int loss, real output, real target, real shift, real gain, real middle,
                         real miss_gain) {
  const real answer =
      loss == LOSS_BINARY_CROSS_ENTROPY ? real_sigmoid(output) : real_divide(output, gain) + shift;
  const real miss = (answer - target) * miss_gain, zero = real_of(0), one = real_of(1);
  const Miss is = {
      output_loss(loss, output, scale_input(target, shift, gain)), miss * miss,
      real_abs(real_select(answer > middle, one, zero) - real_select(target > middle, one, zero))};
  return is;
}

#endif

/* Scaling, activations, losses and update rules: branch-free and without pointers, over a type
 * `real` that may be a float, a double or a SIMD vector. The includer supplies that type, `Words`
 * (a 32-bit unsigned number for each of its lanes), and real_of, real_select, real_fma, real_abs,
 * real_divide, real_sqrt, real_exp, real_log, real_sigmoid and real_tanh. scalar.h does so for one
 * number. */
#ifndef MN_FORMULAS_H
#define MN_FORMULAS_H

#include "math/activations.h"
#include "math/losses.h"
#include "math/optimizers.h"

FORMULA real scale_input(real raw, real shift, real scale) {
  return (raw - shift) * scale;
}

/* One output's part in the score of a row that has targets. The row's loss is the mean of `loss`,
 * and it is wrong if any `wrong` is 1. */
typedef struct {
  real loss;
  real square; /* of `error_scale` times the miss in the target's own units */
  real wrong;  /* output and target lie on different sides of `middle` */
} OutputError;

/* `target` is raw, and `shift` and `scale` scale it. */
FORMULA OutputError output_error(int loss, real output, real target, real shift, real scale,
                                 real middle, real error_scale) {
  const real answer =
      loss == LOSS_BINARY_CROSS_ENTROPY ? real_sigmoid(output) : real_divide(output, scale) + shift;
  const real error = (answer - target) * error_scale, zero = real_of(0), one = real_of(1);
  const OutputError is = {
      pointwise_loss(loss, output, scale_input(target, shift, scale)), error * error,
      real_abs(real_select(answer > middle, one, zero) - real_select(target > middle, one, zero))};
  return is;
}

#endif

/* Scaling, encodings, activations, losses and optimisers: branch-free and without pointers, over a
 * type `real` that may be a float, a double or a SIMD vector. The includer supplies that type,
 * `Words` (a 32-bit unsigned number for each of its lanes), and real_of, real_select, real_fma,
 * real_abs, real_round, real_divide, real_sqrt, real_exp, real_log, real_sigmoid and real_tanh.
 * scalar.h does so for one number. */
#ifndef MN_FORMULAS_H
#define MN_FORMULAS_H

#include "math/activations.h"
#include "math/batchnorm.h"
#include "math/encoding.h"
#include "math/losses.h"
#include "math/optimizers.h"
#include "math/rowwise.h"

FORMULA real scale_input(real raw, real shift, real scale) {
  return (raw - shift) * scale;
}

/* What a pointwise loss knows of one output, beside a row's target. */
typedef struct {
  real shift, scale; /* of the raw target */
  real argument;     /* as pointwise_loss takes it */
} TargetColumn;

/* d loss / d output for a raw target. */
FORMULA real target_delta(int loss, real output, real target, TargetColumn column,
                          real loss_weight) {
  return pointwise_loss_backward(loss, output, scale_input(target, column.shift, column.scale),
                                 column.argument, loss_weight);
}

/* One output's part in the metrics of a row that has targets. The row's loss is the mean of `loss`,
 * and it is wrong if any `wrong` is 1. */
typedef struct {
  real loss;
  real square; /* of `error_scale` times the error in the target's own units */
  real wrong;  /* prediction and target lie on different sides of `middle` */
} OutputError;

/* One output's loss and error. `target` is raw: unscaled, but with `log_targets` a logarithm. */
FORMULA OutputError output_error(int loss, int log_targets, real output, real target,
                                 TargetColumn column, real middle, real error_scale) {
  const real zero = real_of(0), one = real_of(1);
  const real term = pointwise_loss(loss, output, scale_input(target, column.shift, column.scale),
                                   column.argument);
  real answer = loss_link(loss) == LINK_SIGMOID ? real_sigmoid(output)
                                                : real_divide(output, column.scale) + column.shift;
  if (log_targets || loss_link(loss) == LINK_EXP)
    answer = real_exp(answer);
  if (log_targets)
    target = real_exp(target);
  const real error = (answer - target) * error_scale;
  const OutputError result = {
      term, error * error,
      real_abs(real_select(answer > middle, one, zero) - real_select(target > middle, one, zero))};
  return result;
}

#endif

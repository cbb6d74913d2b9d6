/* Activations and dropout. Part of formulas.h. */
#ifndef MN_ACTIVATIONS_H
#define MN_ACTIVATIONS_H

#include "math/step.h"

/* The gate is d value / d sum: going back, a delta is simply multiplied by it. */
typedef struct {
  real value, derivative;
} Activated;

/* The normal distribution function, given e^(-x^2 / 2). The series is formula 7.1.26 of Abramowitz
 * and Stegun, good to 1e-7. */
FORMULA real normal_below(real x, real bell) {
  const real t = real_divide(real_of(1), real_fma(real_abs(x), real_of(0.231641888f), real_of(1)));
  real series = real_fma(t, real_of(0.5307027145f), real_of(-0.7265760135f));
  series = real_fma(t, series, real_of(0.7107068705f));
  series = real_fma(t, series, real_of(-0.142248368f));
  const real tail = real_fma(t, series, real_of(0.127414796f)) * t * bell;
  return real_select(x < real_of(0), tail, real_of(1) - tail);
}

/* Every activation passes a NaN on, so that a diverging run is seen. */
FORMULA Activated activate(int activation, float slope, real sum) {
  const real zero = real_of(0), one = real_of(1);
  Activated is = {sum, one};
  switch (activation) {
  case ACTIVATION_RELU:
    is.value = real_select(sum <= zero, zero, sum);
    is.derivative = real_select(sum <= zero, zero, one);
    break;
  case ACTIVATION_LEAKY_RELU:
    is.derivative = real_select(sum <= zero, real_of(slope), one);
    is.value = sum * is.derivative;
    break;
  case ACTIVATION_SIGMOID:
    is.value = real_sigmoid(sum);
    is.derivative = is.value * (one - is.value);
    break;
  case ACTIVATION_TANH:
    is.value = real_tanh(sum);
    is.derivative = real_fma(-is.value, is.value, one);
    break;
  case ACTIVATION_GELU: {
    const real bell = real_exp(real_of(-0.5f) * sum * sum), below = normal_below(sum, bell);
    is.value = sum * below;
    is.derivative = real_fma(sum * bell, real_of(0.39894228f), below);
    break;
  }
  case ACTIVATION_SILU: {
    const real open = real_sigmoid(sum);
    is.value = sum * open;
    is.derivative = real_fma(is.value, one - open, open);
    break;
  }
  default:
    break;
  }
  return is;
}

/* 0 for a value that is dropped, and else the odds' factor. The key is the step's, and `index`
 * counts through the batch's values, row after row. */
FORMULA real dropout_by(unsigned mask, Words threshold, real factor, Words key_low, Words key_high,
                        Words index) {
  Words bits = index * 0x9e3779b1U + (key_low + mask * 0x632be5abU);
  bits = (bits ^ bits >> 16) * 0x21f0aaadU;
  bits = (bits ^ bits >> 15 ^ (key_high + mask * 0x85ebca6bU)) * 0x735a2d97U;
  return real_select(bits >> 8 < threshold, real_of(0), factor);
}

/* The same where every lane is of one net. */
FORMULA real dropout_factor(Epilogue epilogue, Key key, Words index) {
  const Words each = {0};
  const DropoutThreshold dropping = dropout_threshold(epilogue.dropout);
  return dropout_by(epilogue.mask, each + dropping.threshold, real_of(dropping.factor),
                    each + (unsigned)key, each + (unsigned)(key >> 32), index);
}

FORMULA Activated apply_epilogue(Epilogue epilogue, Key key, Words index, real sum) {
  Activated is = activate(epilogue.activation, epilogue.slope, sum);
  if (epilogue.dropout > 0) {
    const real factor = dropout_factor(epilogue, key, index);
    is.value *= factor;
    is.derivative *= factor;
  }
  return is;
}

/* Whether a max-pool's `candidate` replaces the best so far: the first of equals wins, and a NaN
 * beats everything. */
#define BEATS(candidate, best) (((candidate) > (best)) | ((candidate) != (candidate)))

#endif

/* Activations and dropout. Part of formulas.h. */
#ifndef MN_ACTIVATIONS_H
#define MN_ACTIVATIONS_H

#include "math/step.h"

/* An activation and its derivative, d value / d sum, by which the backward pass multiplies. */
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

/* log(1 + t) for t from 0 to 1, as 2 atanh(t / (2 + t)); the series is good to 1e-8. */
FORMULA real log_one_plus(real t) {
  const real z = real_divide(t, real_of(2) + t), square = z * z;
  real series = real_fma(square, real_of(2.0f / 13), real_of(2.0f / 11));
  series = real_fma(square, series, real_of(2.0f / 9));
  series = real_fma(square, series, real_of(2.0f / 7));
  series = real_fma(square, series, real_of(2.0f / 5));
  series = real_fma(square, series, real_of(2.0f / 3));
  return z * real_fma(square, series, real_of(2));
}

/* sin x, with cos x as its derivative. Whole multiples of pi come off in three parts (Cody and
 * Waite), exactly up to |x| = 25,000; past a million the result is bounded but meaningless. */
FORMULA Activated sine(real x) {
  const real turns = real_round(x * real_of(0.318309886f));
  const real odd = real_abs(turns - real_of(2) * real_round(turns * real_of(0.5f)));
  const real sign = real_select(odd > real_of(0), real_of(-1), real_of(1));
  real rest = real_fma(turns, real_of(-3.140625f), x);
  rest = real_fma(turns, real_of(-9.67502594e-4f), rest);
  rest = real_fma(turns, real_of(-1.50995799e-7f), rest);
  rest = real_select(real_abs(rest) > real_of(2), real_of(0), rest);
  const real square = rest * rest;
  real sines = real_fma(square, real_of(-2.40801904e-8f), real_of(2.75364633e-6f));
  sines = real_fma(square, sines, real_of(-1.98410866e-4f));
  sines = real_fma(square, sines, real_of(8.33333284e-3f));
  sines = real_fma(square, sines, real_of(-0.166666667f));
  real cosines = real_fma(square, real_of(-2.62975182e-7f), real_of(2.47745811e-5f));
  cosines = real_fma(square, cosines, real_of(-1.38886516e-3f));
  cosines = real_fma(square, cosines, real_of(4.16666593e-2f));
  cosines = real_fma(square, cosines, real_of(-0.5f));
  const Activated activated = {sign * real_fma(square * rest, sines, rest),
                               sign * real_fma(square, cosines, real_of(1))};
  return activated;
}

/* Every activation passes a NaN on, so that a diverging run is seen. */
FORMULA Activated activate(int activation, float slope, real sum) {
  const real zero = real_of(0), one = real_of(1);
  Activated activated = {sum, one};
  switch (activation) {
  case ACTIVATION_RELU:
    activated.value = real_select(sum <= zero, zero, sum);
    activated.derivative = real_select(sum <= zero, zero, one);
    break;
  case ACTIVATION_LEAKY_RELU:
    activated.derivative = real_select(sum <= zero, real_of(slope), one);
    activated.value = sum * activated.derivative;
    break;
  case ACTIVATION_SIGMOID:
    activated.value = real_sigmoid(sum);
    activated.derivative = activated.value * (one - activated.value);
    break;
  case ACTIVATION_TANH:
    activated.value = real_tanh(sum);
    activated.derivative = real_fma(-activated.value, activated.value, one);
    break;
  case ACTIVATION_GELU: {
    const real bell = real_exp(real_of(-0.5f) * sum * sum), below = normal_below(sum, bell);
    activated.value = sum * below;
    activated.derivative = real_fma(sum * bell, real_of(0.39894228f), below);
    break;
  }
  case ACTIVATION_SILU: {
    const real open = real_sigmoid(sum);
    activated.value = sum * open;
    activated.derivative = real_fma(activated.value, one - open, open);
    break;
  }
  case ACTIVATION_ELU:
  case ACTIVATION_SELU: {
    const real above = real_of(activation == ACTIVATION_SELU ? 1.05070099f : 1);
    const real below = real_of(activation == ACTIVATION_SELU ? 1.75809934f : 1);
    const real decayed = below * real_exp(-real_abs(sum));
    activated.value = real_select(sum <= zero, decayed - below, above * sum);
    activated.derivative = real_select(sum <= zero, decayed, above);
    break;
  }
  case ACTIVATION_MISH: { /* tanh(softplus x) = n / (n + 2), where n = e^x (e^x + 2) */
    const real grown = real_exp(real_select(sum > real_of(20), real_of(20), sum));
    const real n = grown * (grown + real_of(2)), inverse = real_divide(one, n + real_of(2));
    activated.value = sum * (n * inverse);
    activated.derivative =
        real_fma(sum, real_of(4) * (grown * inverse) * ((grown + one) * inverse), n * inverse);
    break;
  }
  case ACTIVATION_SOFTPLUS: {
    const real tail = real_exp(-real_abs(sum));
    activated.value = real_select(sum <= zero, zero, sum) + log_one_plus(tail);
    activated.derivative = real_divide(real_select(sum <= zero, tail, one), one + tail);
    break;
  }
  case ACTIVATION_SIN:
    activated = sine(real_of(slope) * sum);
    activated.derivative *= real_of(slope);
    break;
  case ACTIVATION_IDENTITY:
    break;
  default:
    activated.value = real_of(NO_FORMULA);
  }
  return activated;
}

/* The dropout mask: 0 for a value that is dropped, and else `factor`. The key is the step's, and
 * `index` counts through the batch's values, row after row. */
FORMULA real dropout_by(unsigned mask, Words threshold, real factor, Words key_low, Words key_high,
                        Words index) {
  Words bits = index * 0x9e3779b1U + (key_low + mask * 0x632be5abU);
  bits = (bits ^ bits >> 16) * 0x21f0aaadU;
  bits = (bits ^ bits >> 15 ^ (key_high + mask * 0x85ebca6bU)) * 0x735a2d97U;
  return real_select(bits >> 8 < threshold, real_of(0), factor);
}

/* dropout_by, where all lanes belong to one net. */
FORMULA real dropout_factor(Epilogue epilogue, Key key, Words index) {
  const Words each = {0};
  const DropoutThreshold dropping = dropout_threshold(epilogue.dropout);
  return dropout_by(epilogue.mask, each + dropping.threshold, real_of(dropping.factor),
                    each + (unsigned)key, each + (unsigned)(key >> 32), index);
}

/* The epilogue of one sum: its activation and then dropout, with the derivative of both. */
FORMULA Activated apply_epilogue(Epilogue epilogue, Key key, Words index, real sum) {
  Activated activated = activate(epilogue.activation, epilogue.slope, sum);
  if (epilogue.dropout > 0) {
    const real factor = dropout_factor(epilogue, key, index);
    activated.value *= factor;
    activated.derivative *= factor;
  }
  return activated;
}

/* Whether a max-pool's `candidate` replaces the best so far: the first of equals wins, and a NaN
 * beats everything. */
#define BEATS(candidate, best) (((candidate) > (best)) | ((candidate) != (candidate)))

#endif

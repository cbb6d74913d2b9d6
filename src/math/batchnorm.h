/* Batch normalisation, as PyTorch has it. Part of formulas.h.
 *
 * A step normalises each channel by its mean and variance over the batch's rows and places, and
 * moves the running statistics towards those. Everything else uses the running ones, and so does a
 * step with only one number in a channel, which has no variance. A backend may cut the batch into
 * splits, find each one's Moments in two passes, and then merge them in order. */
#ifndef MN_BATCHNORM_H
#define MN_BATCHNORM_H

#include "math/rowwise.h"

/* After a batchnorm's weights come these, each with a number for every channel. */
enum { BATCHNORM_BIAS = 1, BATCHNORM_MEAN, BATCHNORM_VARIANCE, BATCHNORM_TENSORS };

typedef struct {
  real mean, squares; /* the second is the sum of the squared deviations from the first */
} Moments;

/* `before` and `count` are how many numbers each is of. */
FORMULA Moments merge_moments(Moments all, float before, Moments more, float count) {
  const real gap = more.mean - all.mean, share = real_of(count > 0 ? count / (before + count) : 0);
  const Moments merged = {real_fma(gap, share, all.mean),
                          all.squares + real_fma(gap * gap * share, real_of(before), more.squares)};
  return merged;
}

typedef struct {
  real mean, scale; /* the second is 1 / the deviation */
} Standard;

FORMULA Standard standard_of(real mean, real variance) {
  const Standard standard = {mean,
                             real_divide(real_of(1), real_sqrt(variance + real_of(NORM_EPSILON)))};
  return standard;
}

FORMULA real standardized(Standard standard, real x) {
  return (x - standard.mean) * standard.scale;
}

FORMULA real moved_towards(real running, real seen, float momentum) {
  return real_fma(real_of(momentum), seen - running, running);
}

/* d loss / d x. The last two are the weight's and the bias's gradients over the channel's count, or
 * 0 if the statistics were the running ones. */
FORMULA real batchnorm_backward_of(Standard standard, real weight, real x, real delta,
                                   real mean_product, real mean_delta) {
  return weight * standard.scale * (delta - mean_delta - standardized(standard, x) * mean_product);
}

#endif

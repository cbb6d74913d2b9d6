/* Batch normalisation (math/batchnorm.h), with a channel to a lane. Part of loops.h. */
#ifndef MN_PLAIN_BATCHNORM_H
#define MN_PLAIN_BATCHNORM_H

#include "backend/plain/pass.h"

/* How many numbers a channel has in the batch, if they are to give its statistics; else 0. */
FORMULA size_t sample_size(const Op *op, const Pass *pass) {
  const size_t count = pass->batch.rows * op->inputs / op->units;
  return op->by_batch && count > 1 ? count : 0;
}

FORMULA real *channel_tensor(const Op *op, const Pass *pass, int tensor, size_t channel) {
  return pass->state + op->weights + (size_t)tensor * op->units + channel;
}

/* In double precision, since a channel can have millions of numbers. */
FORMULA Moments channel_moments(const Op *op, const Pass *pass, size_t channel) {
  const size_t end = pass->batch.rows * op->inputs;
  double sum = 0, squares = 0;
  for (size_t at = channel; at < end; at += op->units)
    sum += pass->values[op->in][at];
  const double mean = sum / (double)sample_size(op, pass);
  for (size_t at = channel; at < end; at += op->units)
    squares += (pass->values[op->in][at] - mean) * (pass->values[op->in][at] - mean);
  return (Moments){(real)mean, (real)squares};
}

/* A channel's mean and scale in this pass. With `tracks`, its running statistics move too. */
FORMULA Standard channel_standard(const Op *op, const Pass *pass, size_t channel, bool tracks) {
  real *mean = channel_tensor(op, pass, BATCHNORM_MEAN, channel);
  real *variance = channel_tensor(op, pass, BATCHNORM_VARIANCE, channel);
  const size_t count = sample_size(op, pass);
  if (!count)
    return standard_of(*mean, *variance);
  const Moments moments = channel_moments(op, pass, channel);
  if (tracks) {
    *mean = moved_towards(*mean, moments.mean, op->momentum);
    *variance = moved_towards(*variance, moments.squares / (real)(count - 1), op->momentum);
  }
  return standard_of(moments.mean, moments.squares / (real)count);
}

static void batchnorm(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t channel = 0; channel < op->units; channel++) {
    const Standard standard = channel_standard(op, pass, channel, true);
    for (size_t at = channel; at < pass->batch.rows * op->inputs; at += op->units)
      store_epilogue(op, pass, at,
                     standardized(standard, pass->values[op->in][at]) *
                             pass->state[op->weights + channel] +
                         pass->state[op->bias + channel]);
  }
}

static void batchnorm_gradient(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t channel = 0; channel < op->units; channel++) {
    const Standard standard = channel_standard(op, pass, channel, false);
    double weight = 0, bias = 0;
    for (size_t at = channel; at < pass->batch.rows * op->inputs; at += op->units) {
      weight += pass->deltas[op->out][at] * standardized(standard, pass->values[op->in][at]);
      bias += pass->deltas[op->out][at];
    }
    pass->gradients[channel] = (real)weight;
    pass->gradients[op->units + channel] = (real)bias;
  }
}

static void batchnorm_backward(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t channel = 0; channel < op->units; channel++) {
    const Standard standard = channel_standard(op, pass, channel, false);
    const real count = (real)sample_size(op, pass);
    const real mean_product = count > 0 ? pass->gradients[channel] / count : 0;
    const real mean_delta = count > 0 ? pass->gradients[op->units + channel] / count : 0;
    for (size_t at = channel; at < pass->batch.rows * op->inputs; at += op->units)
      pass->deltas[op->in][at] *= batchnorm_backward_of(
          standard, pass->state[op->weights + channel], pass->values[op->in][at],
          pass->deltas[op->out][at], mean_product, mean_delta);
  }
}

#endif

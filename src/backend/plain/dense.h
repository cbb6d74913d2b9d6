/* A dense layer going forward, going back and being updated. Part of loops.h. */
#ifndef MN_PLAIN_DENSE_H
#define MN_PLAIN_DENSE_H

#include "backend/plain/pass.h"

static real with_bias(const Op *op, const Pass *pass, size_t unit, real sum) {
  return op->bias == NO_TENSOR ? sum : sum + pass->state[op->bias + unit];
}

/* For a convolution too, where a unit has a delta at every place of every row. */
static void update_biases(const Op *op, const Pass *pass) {
  for (size_t unit = 0; op->bias != NO_TENSOR && unit < op->units; unit++) {
    real gradient = 0;
    for (size_t at = unit; at < pass->batch.rows * op->outputs; at += op->units)
      gradient += pass->deltas[op->out][at];
    learn(pass, op->bias + unit, gradient);
  }
}

static void dense(const Op *op, const Pass *pass) {
  const real *in = pass->values[op->in];           /* [rows][inputs] */
  const real *weights = pass->state + op->weights; /* [outputs][inputs] */
  for (size_t row = 0; row < pass->batch.rows; row++)
    for (size_t o = 0; o < op->outputs; o++) {
      real sum = 0;
      for (size_t i = 0; i < op->inputs; i++)
        sum += in[row * op->inputs + i] * weights[o * op->inputs + i];
      settle(op, pass, row * op->outputs + o, with_bias(op, pass, o, sum));
    }
}

static void dense_back(const Op *op, const Pass *pass) {
  const real *delta = pass->deltas[op->out]; /* [rows][outputs] */
  const real *weights = pass->state + op->weights;
  for (size_t row = 0; row < pass->batch.rows; row++)
    for (size_t i = 0; i < op->inputs; i++) {
      real sum = 0;
      for (size_t o = 0; o < op->outputs; o++)
        sum += delta[row * op->outputs + o] * weights[o * op->inputs + i];
      pass->deltas[op->in][row * op->inputs + i] *= sum;
    }
}

static void dense_update(const Op *op, const Pass *pass) {
  const real *in = pass->values[op->in], *delta = pass->deltas[op->out];
  for (size_t o = 0; o < op->outputs; o++)
    for (size_t i = 0; i < op->inputs; i++) {
      real gradient = 0;
      for (size_t row = 0; row < pass->batch.rows; row++)
        gradient += delta[row * op->outputs + o] * in[row * op->inputs + i];
      learn(pass, op->weights + o * op->inputs + i, gradient);
    }
  update_biases(op, pass);
}

#endif

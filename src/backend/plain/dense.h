/* A dense layer's forward pass, backward pass and update. Part of loops.h. */
#ifndef MN_PLAIN_DENSE_H
#define MN_PLAIN_DENSE_H

#include "backend/plain/pass.h"

FORMULA real with_bias(const Op *op, const Pass *pass, size_t unit, real sum) {
  return op->bias == NO_TENSOR ? sum : sum + pass->state[op->bias + unit];
}

/* A bias's gradient is the sum of its unit's deltas: in a convolution, at every place of every
 * row. */
static void update_biases(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_VECTOR
  for (size_t unit = 0; unit < op->units; unit++) {
    const real *delta = pass->deltas[op->out]; /* [rows * places][units] */
    real gradient = 0;
#pragma acc loop vector reduction(+ : gradient)
    for (size_t at = 0; at < pass->batch.rows * op->outputs / op->units; at++)
      gradient += delta[at * op->units + unit];
    apply_update(op, pass, op->bias + unit, gradient);
  }
}

/* out = epilogue(in * weights^T + bias) */
static void dense(const Op *op, const Pass *pass) {
#pragma acc parallel loop collapse(2) BY_VECTOR
  for (size_t row = 0; row < pass->batch.rows; row++)
    for (size_t o = 0; o < op->outputs; o++) {
      const real *in = pass->values[op->in];           /* [rows][inputs] */
      const real *weights = pass->state + op->weights; /* [outputs][inputs] */
      real sum = 0;
#pragma acc loop vector reduction(+ : sum)
      for (size_t i = 0; i < op->inputs; i++)
        sum += in[row * op->inputs + i] * weights[o * op->inputs + i];
      store_epilogue(op, pass, row * op->outputs + o, with_bias(op, pass, o, sum));
    }
}

/* delta[in] *= delta[out] * weights */
static void dense_backward(const Op *op, const Pass *pass) {
#pragma acc parallel loop collapse(2) BY_LANE
  for (size_t row = 0; row < pass->batch.rows; row++)
    for (size_t i = 0; i < op->inputs; i++) {
      const real *delta = pass->deltas[op->out]; /* [rows][outputs] */
      const real *weights = pass->state + op->weights;
      real sum = 0;
      for (size_t o = 0; o < op->outputs; o++)
        sum += delta[row * op->outputs + o] * weights[o * op->inputs + i];
      pass->deltas[op->in][row * op->inputs + i] *= sum;
    }
}

/* The optimiser's update, from the gradient delta[out]^T * in. */
static void dense_update(const Op *op, const Pass *pass) {
#pragma acc parallel loop collapse(2) BY_LANE
  for (size_t o = 0; o < op->outputs; o++)
    for (size_t i = 0; i < op->inputs; i++) {
      const real *in = pass->values[op->in], *delta = pass->deltas[op->out];
      real gradient = 0;
      for (size_t row = 0; row < pass->batch.rows; row++)
        gradient += delta[row * op->outputs + o] * in[row * op->inputs + i];
      apply_update(op, pass, op->weights + o * op->inputs + i, gradient);
    }
}

#endif

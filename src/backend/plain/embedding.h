/* Category embeddings, as graph.h describes OP_EMBED. Part of loops.h. */
#ifndef MN_PLAIN_EMBEDDING_H
#define MN_PLAIN_EMBEDDING_H

#include "backend/plain/pass.h"

static void embed(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < pass->batch.rows * op->outputs; at++) {
    const real *in = pass->values[op->in] + at / op->outputs * op->inputs;
    size_t i = at % op->outputs, numbers = numbers_before_embedded(op);
    real value = in[i < numbers ? i : numbers + (i - numbers) / op->units];
    if (i >= numbers)
      value = pass->state[op->weights + (i - numbers) % op->units * op->fan_in + (size_t)value];
    store_epilogue(op, pass, at, value);
  }
}

static void embed_backward(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < pass->batch.rows * op->inputs; at++)
    pass->deltas[op->in][at] *=
        at % op->inputs < numbers_before_embedded(op)
            ? pass->deltas[op->out][at / op->inputs * op->outputs + at % op->inputs]
            : 0;
}

/* A lane has one of the units, for all categories. */
static void embedding_gradient(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t unit = 0; unit < op->units; unit++) {
    real *gradients = pass->gradients + unit * op->fan_in;
    size_t numbers = numbers_before_embedded(op);
    for (size_t category = 0; category < op->fan_in; category++)
      gradients[category] = 0;
    for (size_t row = 0; row < pass->batch.rows; row++)
      for (size_t i = numbers; i < op->inputs; i++)
        gradients[(size_t)pass->values[op->in][row * op->inputs + i]] +=
            pass->deltas[op->out][row * op->outputs + numbers + (i - numbers) * op->units + unit];
  }
}

#endif

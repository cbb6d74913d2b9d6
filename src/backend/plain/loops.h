/* Every operation of the walk as sequential loops with no tricks: the definition that the other
 * backends are checked against. It can be included in double precision too, which is how finite
 * differences check it; and compiled with its directives, it is the openacc backend. */
#ifndef MN_LOOPS_H
#define MN_LOOPS_H

#include "backend/plain/dense.h"
#include "backend/plain/endings.h"
#include "backend/plain/images.h"

static void gather(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_VECTOR
  for (size_t row = 0; row < pass->batch.rows; row++) {
    const Dataset *data = pass->batch.data;
    const Member *member = pass->batch.member;
    size_t source = batch_row(&pass->batch, row);
#pragma acc loop vector
    for (size_t i = 0; i < op->outputs; i++) {
      real raw = element_at(data->inputs, data->element, source * data->features + i);
      real shift = member->shifts ? member->shifts[i] : 0;
      real gain = member->shifts ? member->gains[i] : member->gain;
      pass->values[0][row * op->outputs + i] = scale_input(raw, shift, gain);
      if (op->gated)
        pass->deltas[0][row * op->outputs + i] = gain;
    }
  }
}

/* Where number `at` of a value goes when each row is turned. A lone activation turns nothing. */
FORMULA size_t turned_at(const Op *op, size_t at) {
  size_t in_row = at % op->inputs;
  return at - in_row +
         (size_t)transposed((int)in_row, (int)op->turned, (int)(op->inputs / op->turned));
}

static void turn(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < pass->batch.rows * op->inputs; at++)
    settle(op, pass, turned_at(op, at), pass->values[op->in][at]);
}

static void turn_back(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < pass->batch.rows * op->inputs; at++)
    pass->deltas[op->in][at] *= pass->deltas[op->out][turned_at(op, at)];
}

/* `op` is the host's, and `there` is the same where the loops run, as `pass` is. */
static void run_op(const Op *op, const Op *there, const Pass *pass) {
  static void (*const loops[])(const Op *, const Pass *) = {
      [OP_GATHER] = gather,
      [OP_DENSE] = dense,
      [OP_CONV] = conv,
      [OP_POOL] = pool,
      [OP_ACTIVATE] = turn,
      [OP_TURN] = turn,
      [OP_LOSS_BACK] = loss_back,
      [OP_SEED] = seed,
      [OP_DENSE_BACK] = dense_back,
      [OP_CONV_BACK] = conv_back,
      [OP_POOL_BACK] = pool_back,
      [OP_ACTIVATE_BACK] = turn_back,
      [OP_TURN_BACK] = turn_back,
      [OP_DENSE_UPDATE] = dense_update,
      [OP_CONV_UPDATE] = conv_update,
      [OP_SCORE] = score,
      [OP_OUTPUT] = output,
      [OP_DERIVATIVES] = derivatives,
  };
  loops[op->kind](there, pass);
  if ((op->kind == OP_DENSE_UPDATE || op->kind == OP_CONV_UPDATE) && op->bias != NO_TENSOR)
    update_biases(there, pass);
}

/* On the host. */
static inline void run_ops(const OpList *list, const Pass *pass) {
  for (const Op *op = list->ops; op < list->ops + list->count; op++)
    run_op(op, op, pass);
}

#endif

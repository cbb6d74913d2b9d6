/* What the plain loops are handed, and the two things that most of them do. */
#ifndef MN_PLAIN_PASS_H
#define MN_PLAIN_PASS_H

#include "backend/batch.h"
#include "backend/plain/directives.h"
#include "formulas/scalar.h"

#include <float.h>

/* All that one pass of one net reads and writes. */
typedef struct {
  const Walk *walk;
  int rule;
  Batch batch;
  double weight;                       /* of the batch's rows together */
  real *state;                         /* the member's; its parameters come first */
  real *const *values, *const *deltas; /* [value][rows][width] */
  Verdict *verdicts;                   /* [rows] */
  real *outputs;                       /* [rows][outputs], or [rows][features] derivatives */
  size_t derived;                      /* the output that OP_SEED picks */
} Pass;

/* It has no buffers yet. */
static inline Pass pass_over(const Job *job, Batch batch) {
  return (Pass){job->walk, job->rule, batch, .weight = mn_batch_weight(&batch)};
}

/* Makes number `at` of an operation's value from its sum. */
FORMULA void settle(const Op *op, const Pass *pass, size_t at, real sum) {
  const Pace *pace = &pass->batch.pace;
  Activated is =
      finish_sum(with_own_dropout(op->finish, pace->dropouts), pace->dropout_key, (Words)at, sum);
  pass->values[op->out][at] = is.value;
  if (op->gated)
    pass->deltas[op->out][at] = is.gate;
}

/* A moment that fades would stay subnormal for ever, which is slow on many processors. */
FORMULA real unless_faded(real moment) {
  return real_abs(moment) < FLT_MIN ? 0 : moment;
}

FORMULA void learn(const Pass *pass, size_t index, real gradient) {
  int rule = pass->rule;
  size_t count = pass->walk->parameter_count;
  real *state = pass->state + index;
  Parameter is = {state[0], rule > 0 ? state[count] : 0, rule > 1 ? state[2 * count] : 0};
  is = take_step(rule, pass->batch.pace, is, gradient);
  state[0] = is.value;
  if (rule > 0)
    state[count] = unless_faded(is.first);
  if (rule > 1)
    state[2 * count] = unless_faded(is.second);
}

#endif

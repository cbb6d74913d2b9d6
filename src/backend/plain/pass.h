/* The arguments of the plain loops, and the two things that most of them end with: the epilogue and
 * the optimiser's update. */
#ifndef MN_PLAIN_PASS_H
#define MN_PLAIN_PASS_H

#include "backend/batch.h"
#include "backend/plain/directives.h"
#include "math/scalar.h"

#include <float.h>

/* All that one pass of one net reads and writes. */
typedef struct {
  const Graph *graph;
  int optimizer;
  Batch batch;
  double weight;                       /* of the batch's rows together */
  real *state;                         /* the member's; its parameters come first */
  real *const *values, *const *deltas; /* [value][rows][width] */
  RowMetrics *row_metrics;             /* [rows] */
  real *outputs;                       /* [rows][outputs], or [rows][features] derivatives */
  real *gradients; /* of a layer's weights and then its biases, for OP_APPLY_GRADIENT */
  real *muon;      /* scratch for OP_MUON */
  size_t derived;  /* the output that OP_OUTPUT_GRADIENT picks */
} Pass;

/* A pass over a batch, with no buffers yet. */
static inline Pass pass_over(const Job *job, Batch batch) {
  return (Pass){job->graph, job->optimizer, batch, .weight = mn_batch_weight(&batch)};
}

/* Stores number `at` of an operation's value, and its activation derivative, from its sum. */
FORMULA void store_epilogue(const Op *op, const Pass *pass, size_t at, real sum) {
  const StepParams *params = &pass->batch.params;
  Activated activated = apply_epilogue(with_own_dropout(op->epilogue, params->dropouts),
                                       params->dropout_key, (Words)at, sum);
  pass->values[op->out][at] = activated.value;
  if (op->keeps_derivatives)
    pass->deltas[op->out][at] = activated.derivative;
}

/* A moment that fades would stay subnormal for ever, which is slow on many processors. */
FORMULA real unless_faded(real moment) {
  return real_abs(moment) < FLT_MIN ? 0 : moment;
}

FORMULA void apply_update(const Op *op, const Pass *pass, size_t index, real gradient) {
  const bool weight = index < op->weights + op->units * op->fan_in;
  int optimizer = optimizer_for(pass->optimizer, op->hidden && weight);
  int moments = moment_count(optimizer);
  size_t count = pass->graph->parameter_count;
  real *state = pass->state + index;
  Parameter parameter = {state[0], moments > 0 ? state[count] : 0,
                         moments > 1 ? state[2 * count] : 0};
  parameter = optimizer_update(optimizer, pass->batch.params, parameter, gradient);
  state[0] = parameter.value;
  if (moments > 0)
    state[count] = unless_faded(parameter.first);
  if (moments > 1)
    state[2 * count] = unless_faded(parameter.second);
}

#endif

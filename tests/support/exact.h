/* A trial's results by the plain loops in double precision. Include it before any other header. */
#ifndef MN_EXACT_H
#define MN_EXACT_H

#define REAL_IS_DOUBLE
#include "backend/plain/loops.h"

#include "support/trial.h"

/* The outputs, and then one step's gradients, which with no momentum are left as the moments. */
static double *exact_results(Trial *trial) {
  const Graph *graph = &trial->graph;
  const size_t rows = trial->data.rows, count = graph->parameter_count;
  const size_t outputs = rows * graph->outputs;
  double *values[MAX_VALUES], *deltas[MAX_VALUES];
  for (size_t i = 0; i < graph->values; i++) {
    values[i] = trial_allocate(trial, rows * producer_of(graph, i)->outputs, sizeof(double));
    deltas[i] = trial_allocate(trial, rows * producer_of(graph, i)->outputs, sizeof(double));
  }
  Pass pass = pass_over(&trial->job, mn_batch_of_step(&trial->job, trial->members, FIRST_EPOCH, 0));
  pass.state = trial_allocate(trial, 2 * count, sizeof(double));
  pass.outputs = trial_allocate(trial, outputs + count, sizeof(double));
  pass.gradients = trial_allocate(trial, count, sizeof(double));
  pass.values = values;
  pass.deltas = deltas;
  for (size_t i = 0; i < 2 * count; i++) /* running statistics keep their moments */
    pass.state[i] = trial->start[i];
  run_ops(&graph->predict, &pass);
  run_ops(&graph->step, &pass);
  memcpy(pass.outputs + outputs, pass.state + count, count * sizeof(double));
  return pass.outputs;
}

static double distance(const float *found, const double *exact, size_t count) {
  double squares = 0;
  for (size_t i = 0; i < count; i++)
    squares += (found[i] - exact[i]) * (found[i] - exact[i]);
  return sqrt(squares);
}

#endif

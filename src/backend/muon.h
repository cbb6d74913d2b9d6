/* Which of a job's weights Muon steps, and what that costs. math/muon.h has the method. */
#ifndef MN_BACKEND_MUON_H
#define MN_BACKEND_MUON_H

#include "backend/backend.h"
#include "math/muon.h"

static inline bool takes_muon(const Job *job, const Op *op) {
  return optimizer_for(job->optimizer, op->hidden) == OPTIMIZER_MUON;
}

/* The next forward operation of the step whose weights Muon steps, from NULL on; or NULL. */
static inline const Op *next_muon_layer(const Job *job, const Op *op) {
  const Op *first = job->graph->step.ops;
  if (job->optimizer != OPTIMIZER_MUON)
    return NULL;
  for (op = op ? op + 1 : first; op < first + job->graph->values; op++)
    if (takes_muon(job, op))
      return op;
  return NULL;
}

/* The sides of a layer's matrix of weights. */
FORMULA size_t shorter_side(const Op *op) {
  return op->units < op->fan_in ? op->units : op->fan_in;
}
FORMULA size_t longer_side(const Op *op) {
  return op->units < op->fan_in ? op->fan_in : op->units;
}

/* The multiply-adds of one member's orthogonalisations in a step. A symmetric result costs half. */
static inline double muon_work(const Job *job) {
  double work = 0;
  for (const Op *op = NULL; (op = next_muon_layer(job, op));) {
    const double side = (double)shorter_side(op);
    work += NEWTON_SCHULZ_STEPS * side * side * (1.5 * (double)longer_side(op) + 0.5 * side);
  }
  return work;
}

#endif

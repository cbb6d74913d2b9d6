/* Finds the activation derivatives that need no storing, and the buffers that can be one. */
#include "backend/cpu/sharing.h"

static bool is_formula(const Op *op, int formula) {
  return op->kind == OP_ROWWISE && op->formula == formula;
}

static bool is_identity(Epilogue epilogue) {
  return epilogue.activation == ACTIVATION_IDENTITY && epilogue.dropout == 0;
}

/* Its kernels find derivatives through chained(). */
static bool works_on_images(const Op *op) {
  return op->kind == OP_CONV || op->kind == OP_POOL || op->kind == OP_BATCHNORM ||
         op->kind == OP_ROWWISE;
}

Derivatives mn_cpu_derivatives(const Graph *graph, size_t value) {
  const Op *op = producer_of(graph, value);
  if (value + 1 == graph->values || !works_on_images(op) || !works_on_images(op + 1) ||
      (op->kind == OP_CONV && op->fused))
    return DERIVATIVES_KEPT;
  /* After a fused max-pool they are the product of both epilogues'. */
  const Epilogue epilogues[] = {op->epilogue,
                                op->fused && !op->average ? op[-1].epilogue : op->epilogue};
  Derivatives found = DERIVATIVES_ONE;
  for (size_t i = 0; i < COUNT(epilogues); i++)
    if (epilogues[i].activation == ACTIVATION_RELU && epilogues[i].dropout == 0)
      found = DERIVATIVES_RELU;
    else if (!is_identity(epilogues[i]))
      return DERIVATIVES_KEPT;
  return found;
}

/* The buffer that one is made in, or itself. */
static Buffer shared_with(const Graph *graph, Buffer buffer) {
  const size_t value = buffer.value;
  if (!value || value + 1 == graph->values)
    return buffer;
  const Op *op = producer_of(graph, value), *next = op + 1;
  const Derivatives derivatives = mn_cpu_derivatives(graph, value);
  const bool forks = is_formula(op, ROWWISE_FORK);
  const bool added = is_formula(next, ROWWISE_ADD) && !forks && derivatives == DERIVATIVES_ONE;
  if (!buffer.delta) {
    if (forks && is_identity(op->epilogue)) /* a copy */
      return (Buffer){op->in, false};
    if (added && op->kind == OP_BATCHNORM) /* nothing but the sum reads it */
      return (Buffer){next->out, false};
    return buffer;
  }
  if (added) /* a copy */
    return (Buffer){next->out, true};
  if (forks && derivatives != DERIVATIVES_KEPT &&
      mn_cpu_derivatives(graph, op->in) != DERIVATIVES_KEPT) /* the fork adds in place */
    return (Buffer){op->in, true};
  /* A batchnorm's backward pass is the last to read its input. */
  if (next->kind == OP_BATCHNORM && derivatives != DERIVATIVES_KEPT &&
      (op->kind == OP_CONV || op->kind == OP_POOL))
    return (Buffer){value, false};
  return buffer;
}

Buffer mn_cpu_owner(const Graph *graph, Buffer buffer) {
  for (;;) {
    const Buffer other = shared_with(graph, buffer);
    if (other.value == buffer.value && other.delta == buffer.delta)
      return buffer;
    buffer = other;
  }
}

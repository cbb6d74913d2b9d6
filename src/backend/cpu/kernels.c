/* Runs a list of operations on a team. The build compiles this file once for each instruction set,
 * with KERNELS as the name of the result. */
#include "backend/cpu/dense.h"
#include "backend/cpu/gather.h"
#include "backend/cpu/rows.h"

static void run(const OpList *list, const Pass *pass) {
  static void (*const kernels[])(const Op *, const Pass *) = {
      [OP_GATHER] = gather,
      [OP_DENSE] = dense,
      [OP_DENSE_BACK] = dense_back,
      [OP_DENSE_UPDATE] = dense_update,
      [OP_ACTIVATE] = activation,
      [OP_ACTIVATE_BACK] = activation,
      [OP_LOSS_BACK] = probabilities,
      [OP_OUTPUT] = probabilities,
      [OP_SCORE] = score,
  };
  const Op *last = &list->ops[list->count - 1];
  for (const Op *op = list->ops; op <= last; op++) {
    kernels[op->kind](op, pass);
    /* Nothing in a step reads what an update has written. */
    if (op->kind != OP_DENSE_UPDATE || op == last)
      mn_team_wait(pass->worker);
    if (op->kind == OP_GATHER && pass->space->sparse && last->kind == OP_DENSE_UPDATE)
      list_by_feature(op, pass);
  }
}

const Kernels KERNELS = {LANES, TILE_WIDTH, SPARSE_WIDTH, run};

/* Runs a list of operations on a team. The build compiles this file once for each instruction set,
 * with KERNELS as the name of the result. */
#include "backend/cpu/batchnorm.h"
#include "backend/cpu/conv_backward.h"
#include "backend/cpu/dense.h"
#include "backend/cpu/dense_backward.h"
#include "backend/cpu/dense_update.h"
#include "backend/cpu/embedding.h"
#include "backend/cpu/gather.h"
#include "backend/cpu/loss.h"
#include "backend/cpu/muon.h"
#include "backend/cpu/rowwise.h"

static void (*const kernels[])(const Op *, const Pass *) = {
    [OP_GATHER] = gather,
    [OP_EMBED] = embed,
    [OP_EMBED_BACKWARD] = embed_backward,
    [OP_EMBED_GRADIENT] = embedding_gradient,
    [OP_DENSE] = dense,
    [OP_CONV] = convolve,
    [OP_POOL] = pool,
    [OP_ACTIVATE] = transpose,
    [OP_TRANSPOSE] = transpose,
    [OP_LOSS_BACKWARD] = loss_backward,
    [OP_OUTPUT_GRADIENT] = output_gradient,
    [OP_DENSE_BACKWARD] = dense_backward,
    [OP_CONV_BACKWARD] = conv_backward,
    [OP_POOL_BACKWARD] = pool_backward,
    [OP_ACTIVATE_BACKWARD] = transpose_backward,
    [OP_TRANSPOSE_BACKWARD] = transpose_backward,
    [OP_ROWWISE] = rowwise,
    [OP_ROWWISE_BACKWARD] = rowwise,
    [OP_CONV_UPDATE] = conv_update,
    [OP_AFFINE_GRADIENT] = affine_gradient,
    [OP_APPLY_GRADIENT] = apply_gradient,
    [OP_BATCHNORM] = batchnorm,
    [OP_BATCHNORM_BACKWARD] = batchnorm_backward,
    [OP_BATCHNORM_GRADIENT] = batchnorm_gradient,
    [OP_AUGMENT] = augment,
    [OP_SCORE] = score,
    [OP_OUTPUT] = output,
    [OP_INPUT_GRADIENT] = output,
};

/* Whether each thread reads and writes only its own rows. */
static bool by_rows(const Op *op, const Pass *pass) {
  if (op->kind == OP_GATHER || op->kind == OP_DENSE)
    return made_by_rows(pass, op->out);
  if (op->kind == OP_BATCHNORM || op->kind == OP_BATCHNORM_GRADIENT)
    return !op->by_batch;
  return op->kind != OP_DENSE_BACKWARD || backward_by_rows(op, pass);
}

static void update(const OpList *list, const Pass *pass) {
  for (const Op *op = list->ops; op < list->ops + list->count; op++)
    if (is_update(op) && op->kind != OP_DENSE_UPDATE) {
      time_op(pass, list, op);
      kernels[op->kind](op, pass);
    }
  (has_own_splits(pass) ? update_by_splits : update_own_weights)(list, pass);
  mn_team_wait(pass->worker);
  for (const Op *op = NULL; (op = next_muon_layer(pass->job, op));) {
    time_op(pass, list, list->ops + list->count);
    muon(op, pass);
  }
}

/* The updates need every thread's rows, and nothing else needs them, so they all come last. */
static void run(const OpList *list, const Pass *pass) {
  const Op *first = list->ops + pass->gathered, *end = list->ops + list->count;
  bool own = false;   /* each thread wrote only its own rows last, */
  bool always = true; /* or in every operation */
  for (const Op *op = first; op < end; op++) {
    if (is_update(op) || (op->fused && !op->units))
      continue;
    bool keeps = by_rows(op, pass);
    if (op > first && !(own && keeps))
      mn_team_wait(pass->worker);
    if (op == first + 1 && !pass->gathered && pass->stepping && pass->space->sparse &&
        !pass->scatters)
      list_by_feature(list->ops, pass);
    time_op(pass, list, op);
    kernels[op->kind](op, pass);
    always &= keeps;
    /* A split-K layer ends with each thread adding the partial sums of its own rows. */
    own = keeps || (op->kind == OP_DENSE && pass->space->stages[op->out].splits);
  }
  if (!(always && has_own_splits(pass)))
    mn_team_wait(pass->worker);
  if (pass->stepping)
    update(list, pass);
  time_op(pass, list, NULL);
}

const Kernels KERNELS = {LANES, TILE_WIDTH, SPARSE_WIDTH, run};

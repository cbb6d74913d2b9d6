/* Runs a list of operations on a team. The build compiles this file once for each instruction set,
 * with KERNELS as the name of the result. */
#include "backend/cpu/batchnorm.h"
#include "backend/cpu/chain.h"
#include "backend/cpu/dense.h"
#include "backend/cpu/dense_backward.h"
#include "backend/cpu/dense_update.h"
#include "backend/cpu/embedding.h"
#include "backend/cpu/gather.h"
#include "backend/cpu/loss.h"
#include "backend/cpu/muon.h"
#include "backend/cpu/rowwise.h"
#include "backend/cpu/winograd/conv.h"

static void any_conv(const Op *op, const Pass *pass) {
  const bool winograd = winograd_of(op, pass)->points;
  if (op->kind == OP_CONV)
    (winograd ? winograd_forward : convolve)(op, pass);
  else if (op->kind == OP_CONV_BACKWARD)
    (winograd ? winograd_backward : conv_backward)(op, pass);
  else
    (winograd ? winograd_update : conv_update)(op, pass);
}

static void (*const kernels[])(const Op *, const Pass *) = {
    [OP_GATHER] = gather,
    [OP_EMBED] = embed,
    [OP_EMBED_BACKWARD] = embed_backward,
    [OP_EMBED_GRADIENT] = embedding_gradient,
    [OP_DENSE] = dense,
    [OP_CONV] = any_conv,
    [OP_POOL] = pool,
    [OP_ACTIVATE] = transpose,
    [OP_TRANSPOSE] = transpose,
    [OP_LOSS_BACKWARD] = loss_backward,
    [OP_OUTPUT_GRADIENT] = output_gradient,
    [OP_DENSE_BACKWARD] = dense_backward,
    [OP_CONV_BACKWARD] = any_conv,
    [OP_POOL_BACKWARD] = pool_backward,
    [OP_ACTIVATE_BACKWARD] = transpose_backward,
    [OP_TRANSPOSE_BACKWARD] = transpose_backward,
    [OP_ROWWISE] = rowwise,
    [OP_ROWWISE_BACKWARD] = rowwise,
    [OP_CONV_UPDATE] = any_conv,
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
    return !op->by_batch || pass->space->stages[op->out].split_by_row;
  return op->kind != OP_DENSE_BACKWARD || backward_by_rows(op, pass);
}

/* What an operation needs once, before any of its rows. */
static void begin(const Op *op, const Pass *pass) {
  if (op->kind == OP_BATCHNORM) {
    begin_batchnorm(op, pass);
  } else if (op->kind == OP_BATCHNORM_BACKWARD) {
    begin_batchnorm_backward(op, pass);
  } else if (op->kind == OP_CONV_BACKWARD) {
    const bool winograd = winograd_of(op, pass)->points;
    (winograd ? fill_backward_bank : transpose_filters)(op, pass);
    mn_team_wait(pass->worker);
  }
}

static void fill_banks(const Pass *pass) {
  const Graph *graph = pass->job->graph;
  for (size_t value = 0; value < graph->values; value++)
    if (pass->space->stages[value].conv.passes[CONV_FORWARD].points) {
      time_op(pass, &graph->step, producer_of(graph, value));
      fill_forward_bank(producer_of(graph, value), pass);
    }
  mn_team_wait(pass->worker);
}

/* Runs the chain that begins at `first`, and returns its last operation. */
static const Op *run_chain(const OpList *list, const Op *first, const Pass *pass) {
  const Op *end = list->ops + list->count;
  const Chain chain = chain_from(first, end, pass);
  const bool feeds_norm = chain.end < end && chain.end->kind == OP_BATCHNORM &&
                          chain.end->by_batch && can_be_chained(chain.end, pass);
  for (const Op *op = first; op < chain.end; op++) {
    time_op(pass, list, op);
    begin(op, pass);
  }
  const Range own = own_rows(pass);
  Range rows = {own.first, min_size(own.first + chain.group, own.end)};
  Lookahead ahead;
  Pass part = *pass;
  part.group = &rows;
  part.ahead = &ahead;
  while (rows.first < own.end) {
    const Range next = {rows.end, min_size(rows.end + chain.group, own.end)};
    for (const Op *op = first; op < chain.end; op++) {
      if (is_passed_over(op))
        continue;
      time_op(pass, list, op);
      if (op->kind == OP_CONV || op->kind == OP_CONV_BACKWARD)
        ahead = lookahead_at(chain, op, pass, rows, next);
      kernels[op->kind](op, &part);
    }
    if (feeds_norm) {
      time_op(pass, list, chain.end);
      find_moments(chain.end, &part);
    }
    rows = next;
  }
  return chain.end - 1;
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
  if (pass->stepping && pass->space->bank_count)
    fill_banks(pass);
  for (const Op *op = first; op < end; op++) {
    if (is_passed_over(op))
      continue;
    bool keeps = by_rows(op, pass);
    if (op > first && !(own && keeps))
      mn_team_wait(pass->worker);
    if (op == first + 1 && !pass->gathered && pass->stepping && pass->space->sparse &&
        !pass->scatters)
      list_by_feature(list->ops, pass);
    if (pass->space->convolves && can_be_chained(op, pass)) {
      op = run_chain(list, op, pass);
      own = true;
      continue;
    }
    time_op(pass, list, op);
    begin(op, pass);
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

const Kernels KERNELS = {.lanes = LANES,
                         .tile_width = TILE_WIDTH,
                         .sparse_width = SPARSE_WIDTH,
                         .run = run,
                         .fill_banks = fill_banks};

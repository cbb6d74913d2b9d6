/* Every operation of the graph as sequential loops with no tricks: the definition that the other
 * backends are checked against. It can be included in double precision too, which is how finite
 * differences check it; and compiled with its directives, it is the openacc backend. */
#ifndef MN_LOOPS_H
#define MN_LOOPS_H

#include "backend/plain/batchnorm.h"
#include "backend/plain/dense.h"
#include "backend/plain/embedding.h"
#include "backend/plain/images.h"
#include "backend/plain/loss.h"
#include "backend/plain/muon.h"
#include "backend/plain/rowwise.h"

static void gather(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_VECTOR
  for (size_t row = 0; row < pass->batch.rows; row++) {
    const Dataset *data = pass->batch.data;
    const Member *member = pass->batch.member;
    size_t source = batch_row(&pass->batch, row);
#pragma acc loop vector
    for (size_t i = 0; i < op->outputs; i++) {
      real shift = member->shifts ? member->shifts[i] : 0;
      real scale = member->shifts ? member->scales[i] : member->scale;
      pass->values[0][row * op->outputs + i] =
          member->rules
              ? encode_by_rules(member->rules, (long)op->outputs, (long)i,
                                (const float *)data->inputs + source * data->features)
              : scale_input(element_at(data->inputs, data->element, source * data->features + i),
                            shift, scale);
      if (op->keeps_derivatives)
        pass->deltas[0][row * op->outputs + i] = scale;
    }
  }
}

/* Where number `at` of a value goes when each row is transposed. A lone activation moves
 * nothing. */
FORMULA size_t transposed_at(const Op *op, size_t at) {
  size_t in_row = at % op->inputs;
  return at - in_row +
         (size_t)transposed_index((int)in_row, (int)op->transposed,
                                  (int)(op->inputs / op->transposed));
}

static void transpose(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < pass->batch.rows * op->inputs; at++)
    store_epilogue(op, pass, transposed_at(op, at), pass->values[op->in][at]);
}

static void transpose_backward(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < pass->batch.rows * op->inputs; at++)
    pass->deltas[op->in][at] *= pass->deltas[op->out][transposed_at(op, at)];
}

static void augment(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < pass->batch.rows * op->inputs; at++) {
    const int height = op->window.height, width = op->window.width;
    const size_t row = at / op->inputs, channel = at % op->transposed;
    const int place = (int)(at % op->inputs / op->transposed);
    const ImageView view =
        draw_view(op->augment, pass->batch.params.dropout_key, row, height, width);
    const int from = place_viewed(view, height, width, place / width, place % width);
    const real *plane =
        pass->values[op->in] + (row * op->transposed + channel) * (size_t)(height * width);
    store_epilogue(op, pass, at, from < 0 ? 0 : plane[from]);
  }
}

/* `op` is the host's, and `there` is the same where the loops run, as `pass` is. */
static void run_op(const Op *op, const Op *there, const Pass *pass) {
  static void (*const loops[])(const Op *, const Pass *) = {
      [OP_GATHER] = gather,
      [OP_EMBED] = embed,
      [OP_EMBED_BACKWARD] = embed_backward,
      [OP_EMBED_GRADIENT] = embedding_gradient,
      [OP_DENSE] = dense,
      [OP_CONV] = conv,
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
      [OP_DENSE_UPDATE] = dense_update,
      [OP_CONV_UPDATE] = conv_update,
      [OP_ROWWISE] = rowwise,
      [OP_ROWWISE_BACKWARD] = rowwise,
      [OP_AFFINE_GRADIENT] = affine_gradient,
      [OP_APPLY_GRADIENT] = apply_gradient,
      [OP_BATCHNORM] = batchnorm,
      [OP_BATCHNORM_BACKWARD] = batchnorm_backward,
      [OP_BATCHNORM_GRADIENT] = batchnorm_gradient,
      [OP_AUGMENT] = augment,
      [OP_MUON] = muon,
      [OP_SCORE] = score,
      [OP_OUTPUT] = output,
      [OP_INPUT_GRADIENT] = input_gradient,
  };
  loops[op->kind](there, pass);
  if ((op->kind == OP_DENSE_UPDATE || op->kind == OP_CONV_UPDATE) && op->bias != NO_TENSOR)
    update_biases(there, pass);
}

/* Runs a list on the host. */
static inline void run_ops(const OpList *list, const Pass *pass) {
  for (const Op *op = list->ops; op < list->ops + list->count; op++)
    run_op(op, op, pass);
}

#endif

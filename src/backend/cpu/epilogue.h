/* The epilogue on the CPU: turns sums into values and activation derivatives in place, just after
 * the sums are made. */
#ifndef MN_EPILOGUE_H
#define MN_EPILOGUE_H

#include "backend/cpu/pass.h"
#include "backend/cpu/vector.h"

/* Some rows of sums, which are taken in whole vectors. */
typedef struct {
  size_t rows, width;
  float *values, *derivatives; /* the second is NULL if none are kept */
  size_t stride, derivative_stride;
  bool chained;               /* multiply the derivatives that an earlier epilogue left */
  size_t index, index_stride; /* of the first sum among the batch's values, for dropout */
} Sums;

/* Activates `count` vectors, `apart` and `derivatives_apart` floats from each other. */
INLINE void activate_some(const int activation, float slope, Sums sums, size_t row, size_t at,
                          const size_t count, size_t apart, size_t derivatives_apart) {
  float *values = sums.values + row * sums.stride + at;
  Activated activated[ABREAST];
  UNROLL
  for (size_t i = 0; i < count; i++)
    activated[i] = activate(activation, slope, load(values + i * apart));
  UNROLL
  for (size_t i = 0; i < count; i++)
    store(values + i * apart, activated[i].value);
  if (!sums.derivatives)
    return;
  float *derivatives = sums.derivatives + row * sums.derivative_stride + at;
  UNROLL
  for (size_t i = 0; i < count; i++)
    store(derivatives + i * derivatives_apart,
          sums.chained ? load(derivatives + i * derivatives_apart) * activated[i].derivative
                       : activated[i].derivative);
}

INLINE void activate_as(const int activation, float slope, Sums sums) {
  size_t row = 0;
  for (; row + ABREAST <= sums.rows; row += ABREAST)
    for (size_t at = 0; at < sums.width; at += LANES)
      activate_some(activation, slope, sums, row, at, ABREAST, sums.stride, sums.derivative_stride);
  for (; row < sums.rows; row++) {
    size_t at = 0;
    for (; at + (ABREAST - 1) * LANES < sums.width; at += ABREAST * LANES)
      activate_some(activation, slope, sums, row, at, ABREAST, LANES, LANES);
    for (; at < sums.width; at += LANES)
      activate_some(activation, slope, sums, row, at, 1, 0, 0);
  }
}

static void drop_out(Epilogue how, Key key, Sums sums) {
  for (size_t row = 0; row < sums.rows; row++) {
    float *values = sums.values + row * sums.stride;
    float *derivatives = sums.derivatives ? sums.derivatives + row * sums.derivative_stride : NULL;
    Words index = (Words)lane_numbers() + (uint32_t)(sums.index + row * sums.index_stride);
    for (size_t at = 0; at < sums.width; at += LANES, index += (uint32_t)LANES) {
      const real factor = dropout_factor(how, key, index);
      store(values + at, load(values + at) * factor);
      if (derivatives)
        store(derivatives + at, load(derivatives + at) * factor);
    }
  }
}

static void epilogue(Epilogue how, const Pass *pass, Sums sums) {
  if (how.activation || (sums.derivatives && !sums.chained)) /* the identity's derivative is 1 */
    switch (how.activation) {
#define X(id, ...)                                                                                 \
  case ACTIVATION_##id:                                                                            \
    activate_as(ACTIVATION_##id, how.slope, sums);                                                 \
    break;
      ACTIVATIONS(X)
#undef X
    default:
      break;
    }
  if (how.dropout > 0)
    drop_out(with_own_dropout(how, pass->batch.params.dropouts), pass->batch.params.dropout_key,
             sums);
}

/* Some rows and columns of an operation's output. */
static Sums sums_of(const Op *op, const Pass *pass, Range rows, Range columns) {
  const Stage *stage = &pass->space->stages[op->out];
  const size_t stride = stage->stride;
  return (Sums){.rows = rows.end - rows.first,
                .width = columns.end - columns.first,
                .values = values_at(pass, op->out, rows.first) + columns.first,
                .derivatives = op->keeps_derivatives && stage->derivatives == DERIVATIVES_KEPT
                                   ? deltas_at(pass, op->out, rows.first) + columns.first
                                   : NULL,
                .stride = stride,
                .derivative_stride = stride,
                .index = rows.first * op->outputs + columns.first,
                .index_stride = op->outputs};
}

static void rows_epilogue(const Op *op, const Pass *pass, Range rows) {
  epilogue(op->epilogue, pass, sums_of(op, pass, rows, (Range){0, op->outputs}));
}

/* A vector of a delta: the gradient of its value, times its activation derivatives. */
INLINE real chained(Derivatives derivatives, const float *value, const float *delta,
                    real gradient) {
  if (derivatives == DERIVATIVES_ONE)
    return gradient;
  return gradient * (derivatives == DERIVATIVES_KEPT
                         ? load(delta)
                         : activate(ACTIVATION_RELU, 0, load(value)).derivative);
}

/* Makes `count` of a row's deltas, from number `first` on. The gradients are padded to vectors. */
static void chain_derivatives(const Pass *pass, size_t value, size_t row, size_t first,
                              const float *gradients, size_t count) {
  const Derivatives derivatives = pass->space->stages[value].derivatives;
  const float *values = values_at(pass, value, row) + first;
  float *deltas = deltas_at(pass, value, row) + first;
  for (size_t at = 0; at < count; at += LANES)
    store_some(deltas + at, count - at,
               chained(derivatives, values + at, deltas + at, load(gradients + at)));
}

#endif

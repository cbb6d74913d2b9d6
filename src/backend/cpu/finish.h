/* Turns sums into values and gates where they lie, just after they are made. */
#ifndef MN_FINISH_H
#define MN_FINISH_H

#include "backend/cpu/pass.h"
#include "backend/cpu/vector.h"

/* Some rows of sums, which are taken in whole vectors. */
typedef struct {
  size_t rows, width;
  float *values, *gates; /* no gates are kept if that is NULL */
  size_t stride, gate_stride;
  bool chained;               /* the gates of an earlier finish are there, to be multiplied */
  size_t index, index_stride; /* of the first sum among the batch's values, for dropout */
} Sums;

INLINE void finish_as(const int activation, Finish how, Key key, Sums sums) {
  how.activation = activation;
  for (size_t row = 0; row < sums.rows; row++) {
    float *values = sums.values + row * sums.stride;
    Words index = (Words)lane_numbers() + (uint32_t)(sums.index + row * sums.index_stride);
    for (size_t at = 0; at < sums.width; at += LANES, index += (uint32_t)LANES) {
      Activated is = finish_sum(how, key, index, load(values + at));
      store(values + at, is.value);
      if (!sums.gates)
        continue;
      float *gate = sums.gates + row * sums.gate_stride + at;
      store(gate, sums.chained ? load(gate) * is.gate : is.gate);
    }
  }
}

static void finish(Finish how, const Pass *pass, Sums sums) {
  bool dropping = how.dropout > 0;
  if (dropping)
    how = with_own_dropout(how, pass->batch.pace.dropouts);
  if (!how.activation && !dropping && (!sums.gates || sums.chained))
    return;
  switch (how.activation) {
#define X(id, ...)                                                                                 \
  case ACTIVATION_##id:                                                                            \
    if (dropping)                                                                                  \
      finish_as(ACTIVATION_##id, how, pass->batch.pace.dropout_key, sums);                         \
    else                                                                                           \
      finish_as(ACTIVATION_##id, (Finish){.leak = how.leak}, 0, sums);                             \
    break;
    ACTIVATIONS(X)
#undef X
  default:
    break;
  }
}

/* A part of an operation's own value. */
static Sums sums_of(const Op *op, const Pass *pass, Range rows, Range columns) {
  size_t stride = pass->space->stages[op->out].stride;
  return (Sums){.rows = rows.end - rows.first,
                .width = columns.end - columns.first,
                .values = values_at(pass, op->out, rows.first) + columns.first,
                .gates = op->gated ? deltas_at(pass, op->out, rows.first) + columns.first : NULL,
                .stride = stride,
                .gate_stride = stride,
                .index = rows.first * op->outputs + columns.first,
                .index_stride = op->outputs};
}

static void finish_rows(const Op *op, const Pass *pass, Range rows) {
  finish(op->finish, pass, sums_of(op, pass, rows, (Range){0, op->outputs}));
}

#endif

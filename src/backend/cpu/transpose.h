/* A lone activation and a transpose (NCHW to NHWC or back), forward and backward. Each thread takes
 * its own rows. */
#ifndef MN_TRANSPOSE_H
#define MN_TRANSPOSE_H

#include "backend/cpu/epilogue.h"

/* Multiplies `count` activation derivatives by as many deltas. Both are padded to vectors. */
static void chain_derivatives(float *derivatives, const float *deltas, size_t count) {
  for (size_t at = 0; at < count; at += LANES)
    store(derivatives + at, load(derivatives + at) * real_select(lanes_before(count, at),
                                                                 load(deltas + at), real_of(1)));
}

static void transpose(const Op *op, const Pass *pass) {
  size_t down = op->transposed, across = op->inputs / down;
  Range rows = own_rows(pass);
  for (size_t row = rows.first; row < rows.end; row++) {
    const float *in = values_at(pass, op->in, row);
    float *out = values_at(pass, op->out, row);
    if (down == 1)
      memcpy(out, in, across * sizeof *out);
    for (size_t y = 0; down > 1 && y < down; y++)
      for (size_t x = 0; x < across; x++)
        out[x * down + y] = in[y * across + x];
    rows_epilogue(op, pass, (Range){row, row + 1});
  }
}

static void transpose_backward(const Op *op, const Pass *pass) {
  size_t down = op->transposed, across = op->inputs / down;
  Range rows = own_rows(pass);
  for (size_t row = rows.first; row < rows.end; row++) {
    float *in = deltas_at(pass, op->in, row);
    const float *out = deltas_at(pass, op->out, row);
    if (down == 1)
      chain_derivatives(in, out, across);
    for (size_t y = 0; down > 1 && y < down; y++)
      for (size_t x = 0; x < across; x++)
        in[y * across + x] *= out[x * down + y];
  }
}

#endif

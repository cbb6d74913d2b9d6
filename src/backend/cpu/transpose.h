/* A lone activation and a transpose (NCHW to NHWC or back), forward and backward, and the transpose
 * that augments. Each thread takes its own rows. */
#ifndef MN_TRANSPOSE_H
#define MN_TRANSPOSE_H

#include "backend/cpu/epilogue.h"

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

static void augment(const Op *op, const Pass *pass) {
  const int height = op->window.height, width = op->window.width;
  const size_t places = op->inputs / op->transposed;
  Range rows = own_rows(pass);
  for (size_t row = rows.first; row < rows.end; row++) {
    const ImageView view =
        draw_view(op->augment, pass->batch.params.dropout_key, row, height, width);
    const float *in = values_at(pass, op->in, row);
    float *out = values_at(pass, op->out, row);
    for (int y = 0; y < height; y++)
      for (int x = 0; x < width; x++) {
        const int from = place_viewed(view, height, width, y, x);
        for (size_t channel = 0; channel < op->transposed; channel++)
          *out++ = from < 0 ? 0 : in[channel * places + (size_t)from];
      }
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
      chain_derivatives(pass, op->in, row, 0, out, across);
    for (size_t y = 0; down > 1 && y < down; y++)
      for (size_t x = 0; x < across; x++)
        in[y * across + x] *= out[x * down + y];
  }
}

#endif

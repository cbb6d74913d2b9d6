/* A dense layer going back. Its panels lie the wrong way round for that, so they are turned as they
 * are needed; or for a batch too small to repay the turning, each sum is a dot product. */
#ifndef MN_DENSE_BACK_H
#define MN_DENSE_BACK_H

#include "backend/cpu/sharing.h"

/* Copies the weights of a panel of inputs as [outputs][its width]. */
static void turn_weights(const Op *op, const Product *product, Panel to) {
  const Panels panels = product->pass->space->stages[op->out].panels;
  for (size_t panel = 0; panel < panels.count; panel++) {
    size_t start = panel_start(panels, panel) * LANES, width = panel_width(panels, panel) * LANES;
    const float *weights = panel_weights(op, product->pass, panel), *rows[4];
    for (size_t input = 0; input < to.width; input += 4) {
      find_four(weights, width, to.first + input, op->inputs, rows);
      turn_four(rows, width, to.copy + start * to.width + input, to.width);
    }
  }
}

static void back_panel(const Op *op, Product *product, Panel panel, Range rows) {
  product->right = panel.copy;
  product->right_step = panel.width;
  product->out = deltas_at(product->pass, op->in, 0) + panel.first;
  multiply(product, rows);
}

enum { DOT_HEIGHT = 3 };

/* Four inputs of `height` rows. */
INLINE void dot_tile(const Op *op, const Pass *pass, size_t input, size_t row,
                     const size_t height) {
  const Stage *out = &pass->space->stages[op->out];
  const float *deltas = deltas_at(pass, op->out, row), *weights = panel_weights(op, pass, 0);
  const float *last = deltas + op->outputs / LANES * LANES; /* if it is not whole */
  real sums[DOT_HEIGHT][4] = {{{0}}};
  for (size_t panel = 0; panel < out->panels.count; panel++) {
    const size_t width = panel_width(out->panels, panel) * LANES;
    const float *rows[4];
    find_four(weights, width, input, op->inputs, rows);
    weights += width * (op->inputs + 1);
    for (size_t at = 0; at < width; at += LANES, deltas += LANES) {
      real factors[DOT_HEIGHT];
      UNROLL
      for (size_t r = 0; r < height; r++)
        factors[r] = deltas == last ? load_some(deltas + r * out->stride, op->outputs % LANES)
                                    : load(deltas + r * out->stride);
      UNROLL
      for (size_t i = 0; i < 4; i++) {
        const real four = in_register(load(rows[i] + at));
        UNROLL
        for (size_t r = 0; r < height; r++)
          sums[r][i] = real_fma(factors[r], four, sums[r][i]);
      }
    }
  }
  UNROLL
  for (size_t r = 0; r < height; r++) {
    turn_squares(sums[r]);
    const real all = (sums[r][0] + sums[r][1]) + (sums[r][2] + sums[r][3]);
    Quad total = quad_of(all, 0), gates;
    UNROLL
    for (int square = 1; square < LANES / 4; square++)
      total += quad_of(all, square);
    float *at = deltas_at(pass, op->in, row + r) + input;
    memcpy(&gates, at, sizeof gates);
    memcpy(at, (Quad[]){gates * total}, sizeof gates);
  }
}

static void dot_panel(const Op *op, Product *product, Panel panel, Range rows) {
  for (size_t input = panel.first; input < panel.first + panel.width; input += 4)
    for (size_t row = rows.first; row < rows.end; row += DOT_HEIGHT)
      if (rows.end - row >= DOT_HEIGHT)
        dot_tile(op, product->pass, input, row, DOT_HEIGHT);
      else if (rows.end - row == 2)
        dot_tile(op, product->pass, input, row, 2);
      else
        dot_tile(op, product->pass, input, row, 1);
}

static void dense_back(const Op *op, const Pass *pass) {
  const Stage *in = &pass->space->stages[op->in], *out = &pass->space->stages[op->out];
  Product product = {.pass = pass,
                     .left = out->deltas,
                     .left_row = out->stride,
                     .left_step = 1,
                     .depth = op->outputs,
                     .ending = END_GATE,
                     .out_row = in->stride};
  Share share = share_batch(pass, fewest_panels(divide_up(op->inputs, LANES), TILE_WIDTH),
                            back_by_rows(op, pass));
  if (out->dots)
    take_share(op, &product, share, (Method){.work = dot_panel, .block = share.height});
  else
    take_share(op, &product, share,
               (Method){turn_weights, NULL, back_panel, block_height(op->outputs)});
}

#endif

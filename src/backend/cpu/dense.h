/* A dense layer going forward, going back and being updated, as products shared among threads. */
#ifndef MN_DENSE_H
#define MN_DENSE_H

#include "backend/cpu/product.h"

/* A thread's work is one stretch of the rows of all panels laid end to end: whole panels where
 * there are many, and some rows of one where there are few. */
static Range rows_in_panel(Range share, size_t panel, size_t rows) {
  size_t start = panel * rows;
  return (Range){min_size(max_size(share.first, start) - start, rows),
                 min_size(max_size(share.end, start) - start, rows)};
}

static Range overlap(Range a, Range b) {
  return (Range){max_size(a.first, b.first), min_size(a.end, b.end)};
}

/* How many rows of the left side stay in the L2 cache while every panel passes over them. */
static size_t block_height(size_t depth) {
  return max_size(32768 / depth / TILE_HEIGHT, 20) * TILE_HEIGHT;
}

static size_t panel_width(Panels panels, size_t panel) {
  return panel_start(panels, panel + 1) - panel_start(panels, panel);
}

static float *panel_weights(const Op *op, const Pass *pass, size_t panel) {
  const Stage *stage = &pass->space->stages[op->out];
  return pass->parameters + stage->weights +
         panel_start(stage->panels, panel) * LANES * (op->inputs + 1);
}

/* Runs a product of `height` rows, calling `aim` to point it at each panel in turn. An update takes
 * them in reverse, so that each pass begins with the weights that are still in the cache. */
INLINE void share_product(Product *product, const Pass *pass, Panels panels, size_t height,
                          size_t block, void (*aim)(Product *, const Pass *, Panels, size_t)) {
  Range share = share_of(pass->worker, panels.count * height);
  Range mine = {share.first / height, divide_up(share.end, height)};
  for (size_t first = 0; first < height; first += block)
    for (size_t i = 0; i < mine.end - mine.first; i++) {
      size_t panel = product->op->kind == OP_DENSE_UPDATE ? mine.end - 1 - i : mine.first + i;
      Range rows = overlap(rows_in_panel(share, panel, height), (Range){first, first + block});
      if (rows.first >= rows.end)
        continue;
      product->width = panel_width(panels, panel);
      aim(product, pass, panels, panel);
      multiply(product, rows);
    }
}

static void aim_forward(Product *product, const Pass *pass, Panels panels, size_t panel) {
  const Op *op = product->op;
  product->right = panel_weights(op, pass, panel);
  product->right_step = product->width * LANES;
  product->with = product->right + op->inputs * product->right_step;
  product->out = pass->space->stages[op->out].values + panel_start(panels, panel) * LANES;
}

/* Threads share the pieces of the sums, and then the rows as they add the pieces up. */
static void forward_in_pieces(Product whole, const Pass *pass, const Stage *out) {
  whole.width = out->panels.vectors;
  aim_forward(&whole, pass, out->panels, 0);
  size_t rows = pass->batch.rows, width = whole.right_step;
  float *partials = pass->space->partials;
  Range mine = share_of(pass->worker, out->pieces);
  for (size_t piece = mine.first; piece < mine.end; piece++) {
    Range inputs = inputs_in((Range){piece, piece + 1}, out->pieces, whole.depth);
    Product part = whole;
    part.left += inputs.first;
    part.right += inputs.first * width;
    part.depth = inputs.end - inputs.first;
    part.out = partials + piece * rows * width;
    part.out_row = width;
    part.with = NULL;
    multiply(&part, (Range){0, rows});
  }
  mn_team_wait(pass->worker);
  mine = share_of(pass->worker, rows);
  for (size_t row = mine.first; row < mine.end; row++) {
    real sums[TILE_WIDTH] = {0};
    for (size_t v = 0; v < whole.width; v++)
      for (size_t piece = 0; piece < out->pieces; piece++)
        sums[v] += load(partials + (piece * rows + row) * width + v * LANES);
    finish_row(&whole, row, sums, whole.width);
  }
}

static void dense(const Op *op, const Pass *pass) {
  const Stage *in = &pass->space->stages[op->in], *out = &pass->space->stages[op->out];
  bool sparse = pass->space->sparse && op->in == 0;
  Product product = {.left = in->values,
                     .lists = sparse ? &pass->space->by_row : NULL,
                     .left_row = in->stride,
                     .left_step = 1,
                     .depth = op->inputs,
                     .op = op,
                     .out_row = out->stride};
  size_t rows = pass->batch.rows;
  if (out->pieces)
    forward_in_pieces(product, pass, out);
  else
    share_product(&product, pass, out->panels, rows, sparse ? rows : block_height(op->inputs),
                  aim_forward);
}

static void aim_update(Product *product, const Pass *pass, Panels panels, size_t panel) {
  const Op *op = product->op;
  product->right = pass->space->stages[op->out].deltas + panel_start(panels, panel) * LANES;
  product->out = panel_weights(op, pass, panel);
  product->out_row = product->width * LANES;
}

/* The biases are the weights of an input that is always 1. Whoever has a panel's last row of
 * weights has its biases too. */
static void update_biases(Product product, const Pass *pass, Panels panels) {
  static const float one = 1;
  size_t inputs = product.op->inputs;
  Range share = share_of(pass->worker, panels.count * inputs);
  product.left = &one;
  product.lists = NULL;
  product.left_row = product.left_step = 0;
  for (size_t panel = share.first / inputs; (panel + 1) * inputs <= share.end; panel++) {
    size_t width = product.width = panel_width(panels, panel);
    aim_update(&product, pass, panels, panel);
    for (size_t done = 0; done < width; done += product.width) {
      Product part = product;
      part.width = product.width = min_size(width - done, TILE_WIDTH);
      part.right += done * LANES;
      part.out += done * LANES;
      multiply(&part, (Range){inputs, inputs + 1});
    }
  }
}

static void dense_update(const Op *op, const Pass *pass) {
  const Stage *in = &pass->space->stages[op->in], *out = &pass->space->stages[op->out];
  bool sparse = pass->space->sparse && op->in == 0;
  Product product = {.left = in->values,
                     .lists = sparse ? &pass->space->by_feature : NULL,
                     .left_row = 1,
                     .left_step = in->stride,
                     .right_step = out->stride,
                     .depth = pass->batch.rows,
                     .op = op,
                     .rate = pass->batch.member->rate};
  share_product(&product, pass, out->panels, op->inputs,
                sparse ? op->inputs : block_height(product.depth), aim_update);
  if (op->bias != NO_TENSOR)
    update_biases(product, pass, out->panels);
}

typedef float Quad __attribute__((vector_size(4 * sizeof(float))));

/* Copies the weights of `count` inputs from `first` on into turned[outputs][count], four by four.
 * Inputs past the layer's last get zeros. */
static void turn_weights(const Op *op, const Pass *pass, size_t first, size_t count,
                         float *turned) {
  Panels panels = pass->space->stages[op->out].panels;
  for (size_t panel = 0; panel < panels.count; panel++) {
    size_t start = panel_start(panels, panel) * LANES, width = panel_width(panels, panel) * LANES;
    const float *weights = panel_weights(op, pass, panel);
    for (size_t i = 0; i < count; i += 4)
      for (size_t o = 0; o < width && start + o < op->outputs; o += 4) {
        Quad rows[4] = {{0}};
        UNROLL
        for (size_t r = 0; r < 4; r++)
          if (first + i + r < op->inputs)
            memcpy(&rows[r], weights + (first + i + r) * width + o, sizeof(Quad));
        UNROLL
        for (size_t c = 0; c < 4; c++) {
          Quad column = {rows[0][c], rows[1][c], rows[2][c], rows[3][c]};
          memcpy(turned + (start + o + c) * count + i, &column, sizeof column);
        }
      }
  }
}

static void aim_back(Product *product, const Pass *pass, Panels panels, size_t panel) {
  const Stage *in = &pass->space->stages[product->op->in];
  size_t first = panel_start(panels, panel) * LANES;
  float *turned = pass->space->scratch + pass->worker.thread * pass->space->scratch_stride;
  product->right = turned;
  product->right_step = product->width * LANES;
  product->out = in->deltas + first;
  product->with = in->values + first;
  turn_weights(product->op, pass, first, product->right_step, turned);
}

static void dense_back(const Op *op, const Pass *pass) {
  const Stage *in = &pass->space->stages[op->in], *out = &pass->space->stages[op->out];
  Product product = {.left = out->deltas,
                     .left_row = out->stride,
                     .left_step = 1,
                     .depth = op->outputs,
                     .op = op,
                     .out_row = in->stride};
  size_t vectors = divide_up(op->inputs, LANES);
  share_product(&product, pass, (Panels){vectors, divide_up(vectors, TILE_WIDTH)}, pass->batch.rows,
                2 * block_height(op->outputs), aim_back);
}

#endif

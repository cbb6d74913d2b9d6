/* The updates of a step's dense layers. Their sums run down the batch, across both sides' rows, so
 * those of a large batch are first copied to lie along the sums. */
#ifndef MN_DENSE_UPDATE_H
#define MN_DENSE_UPDATE_H

#include "backend/cpu/sharing.h"

enum { FEWEST_TURNING = 8 }; /* panels that repay turning the values */

static void copy_deltas(const Op *op, const Product *product, Panel panel) {
  const float *deltas = deltas_at(product->pass, op->out, 0) + panel.first;
  const size_t stride = product->pass->space->stages[op->out].stride;
  for (size_t row = 0; row < product->depth; row++)
    for (size_t at = 0; at < panel.width; at += LANES)
      store(panel.copy + row * panel.width + at, load(deltas + row * stride + at));
}

/* Makes the left side a copy of some inputs, as [input][row]. */
static void turn_values(const Op *op, Product *product, Range inputs) {
  const Pass *pass = product->pass;
  float *turned = own_scratch(pass, pass->space->frames);
  product->left_row = spread(product->depth, LINE);
  product->left_step = 1;
  product->left = turned;
  product->first_left = inputs.first;
  for (size_t row = 0; row < product->depth; row += 4) {
    const float *rows[4];
    find_four(values_at(pass, op->in, 0) + inputs.first, pass->space->stages[op->in].stride, row,
              product->depth, rows);
    turn_four(rows, inputs.end - inputs.first, turned + row, product->left_row);
  }
}

/* Whoever has a panel's last row of weights has its biases too. */
static void update_panel(const Op *op, Product *product, Panel panel, Range rows) {
  product->right = panel.copy ? panel.copy : deltas_at(product->pass, op->out, 0) + panel.first;
  product->right_step = panel.copy ? panel.width : product->pass->space->stages[op->out].stride;
  product->out = panel_weights(op, product->pass, panel.number);
  product->out_row = product->width * LANES;
  multiply(product, rows);
  if (rows.end < op->inputs || op->bias == NO_TENSOR)
    return;
  real gradients[SPARSE_WIDTH];
  for (size_t v = 0; v < product->width; v++)
    gradients[v] = column_sum(product->right + v * LANES, product->right_step, product->depth);
  learn(product->pass, product->out + op->inputs * product->out_row, gradients, product->width);
}

static void dense_update(const Op *op, const Pass *pass, Range part) {
  const Stage *in = &pass->space->stages[op->in], *out = &pass->space->stages[op->out];
  bool sparse = pass->space->sparse && op->in == 0;
  Product product = {.pass = pass,
                     .left = in->values,
                     .lists = sparse ? &pass->space->by_feature : NULL,
                     .left_row = 1,
                     .left_step = in->stride,
                     .depth = pass->batch.rows,
                     .ending = END_LEARN};
  const Share share = {out->panels, op->inputs, part, false};
  const size_t panels = panels_of(share).end - panels_of(share).first;
  if (part.first < part.end)
    take_share(op, &product, share,
               (Method){out->copies_deltas ? copy_deltas : NULL,
                        out->turns_values && panels >= FEWEST_TURNING ? turn_values : NULL,
                        update_panel, sparse ? op->inputs : block_height(product.depth)});
}

/* The vectors that an operation updates, if every thread reads them all anyway. */
static size_t common_vectors(const Op *op, const Pass *pass) {
  bool common = op->kind == OP_DENSE_UPDATE && made_by_rows(pass, op->out);
  return common ? op->inputs * pass->space->stages[op->out].panels.vectors : 0;
}

/* Layers that go by rows are laid end to end and shared as one, so that a thread fetches the
 * others' rows for as few of them as it can. */
static void dense_updates(const OpList *list, const Pass *pass) {
  const Op *end = list->ops + list->count;
  size_t total = 0, done = 0;
  for (const Op *op = list->ops; op < end; op++)
    total += common_vectors(op, pass);
  Range mine = share_of(pass->worker, total);
  for (const Op *op = list->ops; op < end; op++) {
    if (op->kind != OP_DENSE_UPDATE)
      continue;
    Panels panels = pass->space->stages[op->out].panels;
    size_t vectors = common_vectors(op, pass);
    Range part = part_of(mine, done, vectors);
    done += vectors;
    time_op(pass, list, op);
    dense_update(op, pass,
                 vectors ? (Range){part.first * panels.count / panels.vectors,
                                   part.end * panels.count / panels.vectors}
                         : share_of(pass->worker, panels.count * op->inputs));
  }
}

#endif

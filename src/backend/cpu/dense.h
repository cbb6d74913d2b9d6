/* A dense layer going forward, going back and being updated, as products shared among threads. */
#ifndef MN_DENSE_H
#define MN_DENSE_H

#include "backend/cpu/finish.h"
#include "backend/cpu/product.h"

/* What a share has of the `count` things from `start` on, counted from there. */
static Range part_of(Range share, size_t start, size_t count) {
  return (Range){min_size(max_size(share.first, start) - start, count),
                 min_size(max_size(share.end, start) - start, count)};
}

static Range overlap(Range a, Range b) {
  return (Range){max_size(a.first, b.first), min_size(a.end, b.end)};
}

/* How many rows of the left side stay in the L2 cache while every panel passes over them. */
static size_t block_height(size_t depth) {
  return max_size(32768 / depth / TILE_HEIGHT, 20) * TILE_HEIGHT;
}

/* Whether a value is made with each thread keeping to its own rows. */
static bool made_by_rows(const Pass *pass, size_t value) {
  const Op *op = maker_of(pass->job->walk, value);
  if (op->kind == OP_GATHER)
    return !pass->space->stages[1].pieces;
  return op->kind != OP_DENSE ||
         (!pass->space->stages[value].pieces && !(pass->space->sparse && !op->in) &&
          op->outputs <= pass->batch.rows && pass->batch.rows >= 4 * pass->worker.threads);
}

/* Going back, a thread takes the gates that it made. */
static bool back_by_rows(const Op *op, const Pass *pass) {
  return made_by_rows(pass, op->in) && op->outputs <= pass->batch.rows;
}

/* Does some rows of one panel of a product. */
typedef void PanelWork(const Op *op, Product *product, Panels panels, size_t panel, Range rows);

/* Does a share of a product of `height` rows: some rows of every panel, or else one stretch of the
 * rows of all panels laid end to end, which is whole panels where there are many. An update takes
 * its panels in reverse, so that each pass begins with the weights that are still in the cache. */
INLINE void take_share(const Op *op, Product *product, Panels panels, size_t height, size_t block,
                       Range share, bool by_rows, PanelWork *work) {
  Range mine = {share.first / height, by_rows ? panels.count : divide_up(share.end, height)};
  for (size_t first = by_rows ? share.first : 0; first < height; first += block)
    for (size_t i = 0; i < mine.end - mine.first; i++) {
      size_t panel = op->kind == OP_DENSE_UPDATE ? mine.end - 1 - i : mine.first + i;
      Range rows = overlap(by_rows ? share : part_of(share, panel * height, height),
                           (Range){first, first + block});
      product->width = panel_width(panels, panel);
      if (rows.first < rows.end)
        work(op, product, panels, panel, rows);
    }
}

/* For a product with the batch's rows. */
INLINE void share_product(const Op *op, Product *product, Panels panels, size_t block, bool by_rows,
                          PanelWork *work) {
  size_t rows = product->pass->batch.rows;
  Range share = share_of(product->pass->worker, by_rows ? rows : panels.count * rows);
  take_share(op, product, panels, rows, block, share, by_rows, work);
}

static void forward_panel(const Op *op, Product *product, Panels panels, size_t panel, Range rows) {
  size_t first = panel_start(panels, panel) * LANES;
  aim_at_weights(product, op, panel);
  product->out = values_at(product->pass, op->out, 0) + first;
  multiply(product, rows);
  finish(op->finish, product->pass,
         sums_of(op, product->pass, rows, (Range){first, first + product->right_step}));
}

/* Threads share the pieces of the sums, and then the rows as they add the pieces up. */
static void forward_in_pieces(const Op *op, Product whole, const Stage *out) {
  const Pass *pass = whole.pass;
  aim_at_weights(&whole, op, 0);
  size_t rows = pass->batch.rows, width = whole.right_step, pieces = out->pieces;
  float *partials = pass->space->partials;
  Range mine = share_of(pass->worker, pieces);
  for (size_t piece = mine.first; piece < mine.end; piece++) {
    Range inputs = inputs_in((Range){piece, piece + 1}, pieces, whole.depth);
    Product part = whole;
    part.left += inputs.first;
    part.right += inputs.first * width;
    part.depth = inputs.end - inputs.first;
    part.out = partials + piece * rows * width;
    part.out_row = width;
    part.biases = no_biases;
    multiply(&part, (Range){0, rows});
  }
  mn_team_wait(pass->worker);
  mine = own_rows(pass);
  for (size_t row = mine.first; row < mine.end; row++)
    for (size_t at = 0; at < width; at += LANES) {
      real sum = real_of(0);
      for (size_t piece = 0; piece < pieces; piece++)
        sum += load(partials + (piece * rows + row) * width + at);
      store(values_at(pass, op->out, row) + at, sum + load(whole.biases + at));
    }
  finish_rows(op, pass, mine);
}

static void dense(const Op *op, const Pass *pass) {
  const Stage *in = &pass->space->stages[op->in], *out = &pass->space->stages[op->out];
  bool sparse = pass->space->sparse && op->in == 0;
  Product product = {.pass = pass,
                     .left = in->values,
                     .lists = sparse ? &pass->space->by_row : NULL,
                     .left_row = in->stride,
                     .left_step = 1,
                     .depth = op->inputs,
                     .ending = END_STORE,
                     .out_row = out->stride};
  size_t rows = pass->batch.rows;
  if (out->pieces)
    forward_in_pieces(op, product, out);
  else
    share_product(op, &product, out->panels, sparse ? rows : block_height(op->inputs),
                  made_by_rows(pass, op->out), forward_panel);
}

/* Whoever has a panel's last row of weights has its biases too. */
static void update_panel(const Op *op, Product *product, Panels panels, size_t panel, Range rows) {
  product->right = deltas_at(product->pass, op->out, 0) + panel_start(panels, panel) * LANES;
  product->out = panel_weights(op, product->pass, panel);
  product->out_row = product->width * LANES;
  multiply(product, rows);
  if (rows.end < op->inputs || op->bias == NO_TENSOR)
    return;
  real gradients[SPARSE_WIDTH];
  for (size_t v = 0; v < product->width; v++)
    gradients[v] = column_sum(product->right + v * LANES, product->right_step, product->depth);
  learn(product->pass, product->out + op->inputs * product->out_row, gradients, product->width);
}

static void dense_update(const Op *op, const Pass *pass, Range share) {
  const Stage *in = &pass->space->stages[op->in], *out = &pass->space->stages[op->out];
  bool sparse = pass->space->sparse && op->in == 0;
  Product product = {.pass = pass,
                     .left = in->values,
                     .lists = sparse ? &pass->space->by_feature : NULL,
                     .left_row = 1,
                     .left_step = in->stride,
                     .right_step = out->stride,
                     .depth = pass->batch.rows,
                     .ending = END_LEARN};
  take_share(op, &product, out->panels, op->inputs,
             sparse ? op->inputs : block_height(product.depth), share, false, update_panel);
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

static void back_panel(const Op *op, Product *product, Panels panels, size_t panel, Range rows) {
  const Pass *pass = product->pass;
  size_t first = panel_start(panels, panel) * LANES;
  float *turned = own_scratch(pass, pass->space->sums);
  product->right = turned;
  product->right_step = product->width * LANES;
  product->out = deltas_at(pass, op->in, 0) + first;
  turn_weights(op, pass, first, product->right_step, turned);
  multiply(product, rows);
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
  share_product(op, &product, fewest_panels(divide_up(op->inputs, LANES), TILE_WIDTH),
                2 * block_height(op->outputs), back_by_rows(op, pass), back_panel);
}

#endif

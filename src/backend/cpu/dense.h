/* A dense layer's forward pass: out[rows][outputs] = epilogue(in[rows][inputs] * weights +
 * bias). */
#ifndef MN_DENSE_H
#define MN_DENSE_H

#include "backend/cpu/bfloat16.h"
#include "backend/cpu/dots.h"
#include "backend/cpu/epilogue.h"

/* Cache blocking for a sparse first layer. The same slice of most rows' lists reads much the same
 * weights, which then come from L1. That pays where the panel is far larger than L1, the lists are
 * long, and the rows read each weight several times. */
static bool pays_to_slice(const Matmul *matmul, Range rows) {
  enum { LEAST_FLOATS = 1 << 15, LEAST_LIST = 64, LEAST_READS = 4 };
  if (!matmul->lists || matmul->depth * matmul->width * LANES < LEAST_FLOATS)
    return false;
  size_t entries = 0;
  for (size_t row = rows.first; row < rows.end; row++)
    entries += matmul->lists->lengths[row];
  return entries >= max_size(LEAST_LIST * (rows.end - rows.first), LEAST_READS * matmul->depth);
}

static void forward_panel(const Op *op, Matmul *matmul, Panel panel, Range rows) {
  aim_at_weights(matmul, op, panel.number);
  if (panel.copy)
    matmul->right = panel.copy;
  matmul->out = values_at(matmul->pass, op->out, 0) + panel.first;
  matmul->sliced = pays_to_slice(matmul, rows);
  multiply(matmul, rows);
  epilogue(op->epilogue, matmul->pass,
           sums_of(op, matmul->pass, rows, (Range){panel.first, panel.first + panel.width}));
}

enum { FEW_ROWS = 3, CHAINS = 8 };

/* The weights of one vector of outputs, which are `step` floats apart from input to input. */
typedef struct {
  const float *weights;
  size_t step;
} WeightColumn;

INLINE void add_columns(const Op *op, const Pass *pass, WeightColumn *columns, Range vectors,
                        const size_t height, const size_t width) {
  const float *left = values_at(pass, op->in, 0);
  const size_t stride = pass->space->stages[op->in].stride;
  real sums[FEW_ROWS][CHAINS] = {{{0}}};
  const float *weights[CHAINS];
  UNROLL
  for (size_t v = 0; v < width; v++)
    weights[v] = columns[v].weights;
  for (const float *end = left + op->inputs; left < end; left++) {
    UNROLL
    for (size_t v = 0; v < width; v++) {
      const real right = load(weights[v]);
      weights[v] += columns[v].step;
      UNROLL
      for (size_t r = 0; r < height; r++)
        sums[r][v] = real_fma(real_of(left[r * stride]), right, sums[r][v]);
    }
  }
  UNROLL
  for (size_t v = 0; v < width; v++) {
    UNROLL
    for (size_t r = 0; r < height; r++)
      if (vectors.first + v < vectors.end)
        store(values_at(pass, op->out, r) + (vectors.first + v) * LANES,
              sums[r][v] + load(weights[v]));
  }
}

/* The forward pass for up to FEW_ROWS rows. Their tile has too few sums to hide the latency of a
 * multiply-add, so it spans several panels. The bits are those of the usual tile. */
static void forward_few(const Op *op, const Pass *pass) {
  const Panels panels = pass->space->stages[op->out].panels;
  const size_t rows = pass->batch.rows, width = rows == 1 ? CHAINS : CHAINS / 2;
  const Range own = worker_range(pass->worker, panels.count);
  const Range all = {panel_start(panels, own.first), panel_start(panels, own.end)};
  size_t panel = own.first;
  for (size_t first = all.first; first < all.end; first += width) {
    const Range vectors = {first, min_size(first + width, all.end)};
    WeightColumn columns[CHAINS];
    for (size_t v = 0; v < width; v++) {
      const size_t vector = min_size(first + v, vectors.end - 1);
      panel += vector == panel_start(panels, panel + 1);
      columns[v] = (WeightColumn){panel_weights(op, pass, panel) +
                                      (vector - panel_start(panels, panel)) * LANES,
                                  panel_width(panels, panel) * LANES};
    }
    if (rows == 1 && vectors.end - first > CHAINS / 2)
      add_columns(op, pass, columns, vectors, 1, CHAINS);
    else if (rows == 1)
      add_columns(op, pass, columns, vectors, 1, CHAINS / 2);
    else if (rows == 2)
      add_columns(op, pass, columns, vectors, 2, CHAINS / 2);
    else
      add_columns(op, pass, columns, vectors, FEW_ROWS, CHAINS / 2);
  }
  epilogue(op->epilogue, pass,
           sums_of(op, pass, (Range){0, rows}, (Range){all.first * LANES, all.end * LANES}));
}

/* The split-K forward pass. Threads share out the splits or the rows, and then the rows as they add
 * the partial sums. */
static void forward_split_k(const Op *op, Matmul whole, const Stage *out) {
  const Pass *pass = whole.pass;
  aim_at_weights(&whole, op, 0);
  size_t rows = pass->batch.rows, width = whole.width * LANES, splits = out->splits;
  float *partials = out->partials;
  const bool by_rows = made_by_rows(pass, op->out);
  Range mine = by_rows ? (Range){0, splits} : worker_range(pass->worker, splits);
  for (size_t split = mine.first; split < mine.end; split++) {
    Range inputs = inputs_in((Range){split, split + 1}, splits, whole.depth);
    Matmul part = whole;
    part.left += inputs.first;
    part.right += inputs.first * (out->weights_transposed ? 1 : width);
    part.depth = inputs.end - inputs.first;
    part.out = partials + split * rows * width;
    part.out_row = width;
    part.biases = no_biases;
    const Range part_rows = by_rows ? own_rows(pass) : (Range){0, rows};
    if (out->weights_transposed)
      multiply_transposed(&part, op->outputs, part_rows);
    else
      multiply(&part, part_rows);
  }
  if (!by_rows)
    mn_team_wait(pass->worker);
  mine = own_rows(pass);
  for (size_t row = mine.first; row < mine.end; row++)
    for (size_t at = 0; at < width; at += LANES) {
      real sum = real_of(0);
      for (size_t split = 0; split < splits; split++)
        sum += load(partials + (split * rows + row) * width + at);
      store(values_at(pass, op->out, row) + at, sum + load(whole.biases + at));
    }
  rows_epilogue(op, pass, mine);
}

static void forward_transposed(const Op *op, Matmul matmul, const Stage *out) {
  aim_at_weights(&matmul, op, 0);
  matmul.out = out->values;
  multiply_transposed(&matmul, op->outputs, own_rows(matmul.pass));
  rows_epilogue(op, matmul.pass, own_rows(matmul.pass));
}

static void dense(const Op *op, const Pass *pass) {
  const Stage *in = &pass->space->stages[op->in], *out = &pass->space->stages[op->out];
  bool sparse = pass->space->sparse && op->in == 0;
  Matmul matmul = {.pass = pass,
                   .left = in->values,
                   .lists = sparse ? &pass->space->by_row : NULL,
                   .left_row = in->stride,
                   .left_step = 1,
                   .depth = op->inputs,
                   .paired = in_bfloat16(op, pass),
                   .epilogue = EPILOGUE_STORE,
                   .out_row = out->stride};
  size_t rows = pass->batch.rows;
  if (matmul.paired)
    run_partition(op, &matmul, partition_batch(pass, out->panels, made_by_rows(pass, op->out)),
                  (PanelCallbacks){.copy_panel = pack_weights,
                                   .begin_block = pack_rows,
                                   .work = forward_panel,
                                   .block = paired_block_height(op->inputs)});
  else if (out->splits)
    forward_split_k(op, matmul, out);
  else if (out->weights_transposed)
    forward_transposed(op, matmul, out);
  else if (rows <= FEW_ROWS && !sparse && out->panels.count > 1)
    forward_few(op, pass);
  else
    run_partition(
        op, &matmul, partition_batch(pass, out->panels, made_by_rows(pass, op->out)),
        (PanelCallbacks){.work = forward_panel, .block = sparse ? rows : block_height(op->inputs)});
}

#endif

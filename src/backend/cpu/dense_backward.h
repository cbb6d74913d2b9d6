/* A dense layer's backward pass: delta[in] *= delta[out] * weights^T. The panels lie the wrong way
 * round for that, so they are transposed as they are needed; or for a batch too small to repay the
 * transpose, each sum is a dot product. Weights that are stored transposed are used as they lie.
 *
 * Where a layer is wide beside its batch, a step uses split-K over the outputs. A thread then reads
 * only weights that it updates, and the threads exchange partial sums, which are far fewer. */
#ifndef MN_DENSE_BACKWARD_H
#define MN_DENSE_BACKWARD_H

#include "backend/cpu/bfloat16.h"
#include "backend/cpu/dots.h"

/* An iterator over the weights of a matmul's terms, a panel at a time. */
typedef struct {
  const float *layer;
  size_t inputs;
  Panels panels;
  size_t panel, first, end; /* the last two are outputs */
} Terms;

INLINE Terms terms_of(const Op *op, const Matmul *matmul) {
  Terms terms = {panel_weights(op, matmul->pass, 0), op->inputs,
                 matmul->pass->space->stages[op->out].panels, .first = matmul->first_term,
                 .end = matmul->first_term + matmul->depth};
  while (panel_start(terms.panels, terms.panel + 1) * LANES <= terms.first)
    terms.panel++;
  return terms;
}

/* Finds the weights from four inputs in the next panel, and returns how many terms they are. */
INLINE size_t take_terms(Terms *terms, size_t input, const float *lines[4]) {
  const size_t start = panel_start(terms->panels, terms->panel) * LANES, first = terms->first;
  const size_t end = panel_start(terms->panels, ++terms->panel) * LANES;
  find_four(terms->layer + start * terms->inputs + first, end - start, input, terms->inputs, lines);
  terms->first = end;
  return min_size(end, terms->end) - first;
}

/* Copies the weights of a panel of inputs as [terms][its width]. */
static void transpose_weights(const Op *op, const Matmul *matmul, Panel to) {
  Terms terms = terms_of(op, matmul);
  for (float *copy = to.copy; terms.first < terms.end;) {
    const Terms here = terms;
    for (size_t input = 0; input < to.width; input += 4) {
      const float *lines[4];
      terms = here;
      const size_t count = take_terms(&terms, to.first + input, lines);
      transpose_four(lines, count, copy + input, to.width);
    }
    copy += (terms.first - here.first) * to.width;
  }
}

/* Where the sums go: among a split's partial sums, or into the deltas. */
static float *backward_target(const Op *op, const Matmul *matmul) {
  return matmul->gradients ? matmul->gradients : deltas_at(matmul->pass, op->in, 0);
}

static void backward_panel(const Op *op, Matmul *matmul, Panel panel, Range rows) {
  matmul->right = panel.copy;
  matmul->right_step = panel.width;
  matmul->out = backward_target(op, matmul) + panel.first;
  multiply(matmul, rows);
}

static void backward_transposed(const Op *op, Matmul *matmul, Panel panel, Range rows) {
  const Stage *out = &matmul->pass->space->stages[op->out];
  matmul->right = matmul->pass->state + out->weights + panel.first;
  matmul->right_step = out->pitch;
  matmul->out = deltas_at(matmul->pass, op->in, 0) + panel.first;
  multiply(matmul, rows);
}

/* The sums of four inputs in `height` rows, as dot products. */
INLINE void dot_tile(const Matmul *matmul, Terms terms, size_t input, size_t row,
                     const size_t height) {
  enum { WIDEST = TILE_WIDTH * LANES };
  const size_t stride = matmul->left_row;
  const float *deltas = matmul->left + row * stride;
  Dots dots = {{{{0}}}};
  for (size_t count; terms.first < terms.end; deltas += count) {
    const float *lines[4];
    count = take_terms(&terms, input, lines);
    if (count == WIDEST) /* as most panels are, and then the loop unrolls */
      add_dots(&dots, deltas, stride, lines, WIDEST, height, 4);
    else
      add_dots(&dots, deltas, stride, lines, count, height, 4);
  }
  UNROLL
  for (size_t r = 0; r < height; r++) {
    float *at = matmul->out + (row + r) * matmul->out_row + input;
    const Quad total = total_of(dots.at[r]);
    store_quad(at, matmul->gradients ? total : load_quad(at) * total);
  }
}

/* With 16 registers, a third row's sums would spill. */
static void dot_panel(const Op *op, Matmul *matmul, Panel panel, Range rows) {
  const size_t tallest = TILE_WIDTH > 2 ? DOT_HEIGHT : 2;
  const Terms terms = terms_of(op, matmul);
  matmul->out = backward_target(op, matmul);
  for (size_t input = panel.first; input < panel.first + panel.width; input += 4)
    for (size_t row = rows.first; row < rows.end; row += tallest)
      if (rows.end - row >= tallest)
        dot_tile(matmul, terms, input, row, tallest);
      else if (rows.end - row == 2)
        dot_tile(matmul, terms, input, row, 2);
      else
        dot_tile(matmul, terms, input, row, 1);
}

static void backward_from_panels(const Op *op, Matmul *matmul, Partition partition) {
  if (matmul->pass->space->stages[op->out].dots)
    run_partition(op, matmul, partition,
                  (PanelCallbacks){.work = dot_panel, .block = partition.height});
  else
    run_partition(op, matmul, partition,
                  (PanelCallbacks){.copy_panel = transpose_weights,
                                   .work = backward_panel,
                                   .block = block_height(op->outputs)});
}

/* The splits' matmuls are laid end to end, and partitioned as one. A thread then adds the partial
 * sums of the deltas whose activation derivatives it made. */
static void backward_split_k(const Op *op, Matmul whole, Panels panels) {
  const Pass *pass = whole.pass;
  const Stage *out = &pass->space->stages[op->out];
  const size_t rows = pass->batch.rows, splits = out->backward_splits, each = panels.count * rows;
  const size_t apart = rows * whole.out_row;
  const Range mine = worker_range(pass->worker, splits * each);
  for (size_t split = 0; split < splits; split++) {
    const Range terms = inputs_in((Range){split, split + 1}, splits, op->outputs);
    const Partition partition = {panels, rows, part_of(mine, split * each, each), false};
    Matmul part = whole;
    part.first_term = terms.first;
    part.left += terms.first;
    part.depth = terms.end - terms.first;
    part.epilogue = EPILOGUE_STORE;
    part.biases = no_biases;
    part.gradients = out->partial_deltas + split * apart;
    if (partition.part.first < partition.part.end)
      backward_from_panels(op, &part, partition);
  }
  mn_team_wait(pass->worker);
  const bool by_rows = made_by_rows(pass, op->in);
  const Range own = by_rows ? own_rows(pass) : (Range){0, rows};
  const Range vectors =
      by_rows ? (Range){0, panels.vectors} : worker_range(pass->worker, panels.vectors);
  for (size_t row = own.first; row < own.end; row++)
    for (size_t at = vectors.first * LANES; at < vectors.end * LANES; at += LANES) {
      float *deltas = deltas_at(pass, op->in, row) + at;
      store(deltas, load(deltas) *
                        column_sum(out->partial_deltas + row * whole.out_row + at, apart, splits));
    }
}

static void dense_backward(const Op *op, const Pass *pass) {
  const Stage *in = &pass->space->stages[op->in], *out = &pass->space->stages[op->out];
  Matmul matmul = {.pass = pass,
                   .left = out->deltas,
                   .left_row = out->stride,
                   .left_step = 1,
                   .depth = op->outputs,
                   .paired = in_bfloat16(op, pass),
                   .epilogue = EPILOGUE_DERIVATIVE,
                   .out_row = in->stride};
  Partition partition = partition_batch(
      pass, fewest_panels(divide_up(op->inputs, LANES), TILE_WIDTH), backward_by_rows(op, pass));
  if (matmul.paired)
    run_partition(op, &matmul, partition,
                  (PanelCallbacks){.copy_panel = pack_transposed_weights,
                                   .begin_block = pack_rows,
                                   .work = backward_panel,
                                   .block = paired_block_height(op->outputs)});
  else if (out->weights_transposed)
    run_partition(op, &matmul, partition,
                  (PanelCallbacks){.work = backward_transposed, .block = partition.height});
  else if (pass->stepping && out->backward_splits)
    backward_split_k(op, matmul, partition.panels);
  else
    backward_from_panels(op, &matmul, partition);
}

#endif

/* A dense layer's backward pass: delta[in] *= delta[out] * weights^T. The panels lie the wrong way
 * round for that, so they are transposed as they are needed; or for a batch too small to repay the
 * transpose, each sum is a dot product. Weights that are stored transposed are used as they lie. */
#ifndef MN_DENSE_BACKWARD_H
#define MN_DENSE_BACKWARD_H

#include "backend/cpu/bfloat16.h"
#include "backend/cpu/dots.h"

/* Copies the weights of a panel of inputs as [outputs][its width]. */
static void transpose_weights(const Op *op, const Matmul *matmul, Panel to) {
  const Panels panels = matmul->pass->space->stages[op->out].panels;
  for (size_t panel = 0; panel < panels.count; panel++) {
    size_t start = panel_start(panels, panel) * LANES, width = panel_width(panels, panel) * LANES;
    const float *weights = panel_weights(op, matmul->pass, panel), *rows[4];
    for (size_t input = 0; input < to.width; input += 4) {
      find_four(weights, width, to.first + input, op->inputs, rows);
      transpose_four(rows, width, to.copy + start * to.width + input, to.width);
    }
  }
}

static void backward_panel(const Op *op, Matmul *matmul, Panel panel, Range rows) {
  matmul->right = panel.copy;
  matmul->right_step = panel.width;
  matmul->out = deltas_at(matmul->pass, op->in, 0) + panel.first;
  multiply(matmul, rows);
}

static void backward_transposed(const Op *op, Matmul *matmul, Panel panel, Range rows) {
  const Stage *out = &matmul->pass->space->stages[op->out];
  matmul->right = matmul->pass->state + out->weights + panel.first;
  matmul->right_step = out->pitch;
  matmul->out = deltas_at(matmul->pass, op->in, 0) + panel.first;
  multiply(matmul, rows);
}

/* The deltas of four inputs in `height` rows, as dot products. */
INLINE void dot_tile(const Op *op, const Pass *pass, size_t input, size_t row,
                     const size_t height) {
  const Stage *out = &pass->space->stages[op->out];
  const float *deltas = deltas_at(pass, op->out, row), *weights = panel_weights(op, pass, 0);
  Dots dots = {{{{0}}}};
  for (size_t panel = 0, done = 0; panel < out->panels.count; panel++) {
    const size_t width = panel_width(out->panels, panel) * LANES;
    const float *lines[4];
    find_four(weights + done * (op->inputs + 1), width, input, op->inputs, lines);
    add_dots(&dots, deltas + done, out->stride, lines, min_size(width, op->outputs - done), height,
             4);
    done += width;
  }
  UNROLL
  for (size_t r = 0; r < height; r++) {
    float *derivatives = deltas_at(pass, op->in, row + r) + input;
    store_quad(derivatives, load_quad(derivatives) * total_of(dots.at[r]));
  }
}

static void dot_panel(const Op *op, Matmul *matmul, Panel panel, Range rows) {
  for (size_t input = panel.first; input < panel.first + panel.width; input += 4)
    for (size_t row = rows.first; row < rows.end; row += DOT_HEIGHT)
      if (rows.end - row >= DOT_HEIGHT)
        dot_tile(op, matmul->pass, input, row, DOT_HEIGHT);
      else if (rows.end - row == 2)
        dot_tile(op, matmul->pass, input, row, 2);
      else
        dot_tile(op, matmul->pass, input, row, 1);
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
  else if (out->dots)
    run_partition(op, &matmul, partition,
                  (PanelCallbacks){.work = dot_panel, .block = partition.height});
  else
    run_partition(
        op, &matmul, partition,
        (PanelCallbacks){transpose_weights, NULL, backward_panel, block_height(op->outputs)});
}

#endif

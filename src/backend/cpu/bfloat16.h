/* Packs the operands of a dense layer's matmuls as bfloat16, into a thread's scratch. Two terms of
 * a sum, k and k + 1, become one pair, which takes the place of one float; so the register tile,
 * the blocking and the epilogues are those of float32, over half the depth. An odd depth ends with
 * a zero in both operands. Nothing is kept in bfloat16 from one matmul to the next.
 *
 *              left                          right, for one panel
 *   forward    values[row][input pair]       weights[input pair][output]
 *   backward   deltas[row][output pair]      weights[output pair][input]
 *   update     values[row pair][input]       deltas[row pair][output] */
#ifndef MN_BFLOAT16_H
#define MN_BFLOAT16_H

#include "backend/cpu/partition.h"

/* A job that trains scores in float32. */
static bool in_bfloat16(const Op *op, const Pass *pass) {
  return HAS_PAIRS && pass->space->stages[op->out].bfloat16 &&
         (pass->stepping || !pass->job->training);
}

/* Pairs the rows of from[rows][stride], as to[row pair][pitch], in whole vectors of `columns`. */
INLINE void pair_rows(const float *from, size_t stride, size_t rows, size_t columns, float *to,
                      size_t pitch) {
  for (; rows >= 2; rows -= 2, from += 2 * stride, to += pitch)
    for (size_t at = 0; at < columns; at += LANES)
      store(to + at, pair_lanes(load(from + at), load(from + stride + at)));
  for (size_t at = 0; rows && at < columns; at += LANES)
    store(to + at, pair_lanes(load(from + at), real_of(0)));
}

/* The left operand of the forward or the backward pass. */
static void pack_rows(const Op *op, Matmul *matmul, Range rows) {
  const Pass *pass = matmul->pass;
  const size_t depth = matmul->depth;
  float *to = own_scratch(pass, pass->space->halos);
  matmul->left = to;
  matmul->left_row = odd_stride(pairs_in(depth), LINE);
  matmul->first_left = rows.first;
  for (size_t row = rows.first; row < rows.end; row++, to += matmul->left_row) {
    const float *from =
        op->kind == OP_DENSE ? values_at(pass, op->in, row) : deltas_at(pass, op->out, row);
    size_t at = 0;
    for (; at + 2 * LANES <= depth; at += 2 * LANES)
      store(to + at / 2, pair_neighbours(load(from + at), load(from + at + LANES)));
    if (at < depth)
      store(to + at / 2,
            pair_neighbours(load_some(from + at, depth - at),
                            load_some(from + at + LANES, max_size(depth - at, LANES) - LANES)));
  }
}

static void pack_weights(const Op *op, const Matmul *matmul, Panel panel) {
  pair_rows(panel_weights(op, matmul->pass, panel.number), panel.width, op->inputs, panel.width,
            panel.copy, panel.width);
}

/* Eight inputs go at a time. A vector holds the pairs of one of the first four in its low half, and
 * those of one of the last four in its high half. */
static void pack_transposed_weights(const Op *op, const Matmul *matmul, Panel to) {
  enum { HALF = LANES / 2 };
  const Panels panels = matmul->pass->space->stages[op->out].panels;
  for (size_t panel = 0; panel < panels.count; panel++) {
    size_t start = panel_start(panels, panel) * LANES, width = panel_width(panels, panel) * LANES;
    const float *weights = panel_weights(op, matmul->pass, panel), *low[4], *high[4];
    for (size_t input = 0; input < to.width; input += 8) {
      find_four(weights, width, to.first + input, op->inputs, low);
      find_four(weights, width, to.first + input + 4, op->inputs, high);
      for (size_t at = 0; at < width; at += LANES) {
        const size_t count = op->outputs - start - at;
        float *corner = to.copy + (start + at) / 2 * to.width + input;
        real four[4];
        UNROLL
        for (int i = 0; i < 4; i++)
          four[i] = pair_neighbours(load_some(low[i] + at, count), load_some(high[i] + at, count));
        transpose_squares(four);
        UNROLL
        for (int i = 0; i < LANES; i++)
          store_quad(corner + (size_t)(i % HALF) * to.width + (size_t)(i / HALF) * 4,
                     quad_of(four[i % 4], i / 4));
      }
    }
  }
}

/* The left operand of the update. */
static void pack_inputs(const Op *op, Matmul *matmul, Range inputs) {
  const Pass *pass = matmul->pass;
  float *to = own_scratch(pass, pass->space->halos);
  matmul->left = to;
  matmul->left_step = odd_stride(inputs.end - inputs.first, LINE);
  matmul->first_left = inputs.first;
  pair_rows(values_at(pass, op->in, matmul->first_term) + inputs.first,
            pass->space->stages[op->in].stride, matmul->depth, inputs.end - inputs.first, to,
            matmul->left_step);
}

static void pack_deltas(const Op *op, const Matmul *matmul, Panel panel) {
  pair_rows(deltas_at(matmul->pass, op->out, matmul->first_term) + panel.first,
            matmul->pass->space->stages[op->out].stride, matmul->depth, panel.width, panel.copy,
            panel.width);
}

#endif

/* The end of a Muon step (math/muon.h), for one layer after another.
 *
 * The scratch holds X transposed, as Y[longer side][shorter side], so that all three matmuls have
 * their lanes along the shorter side: A = Y^T Y, A A, and Y P. The first X is the directions as
 * they are; its norm comes from the trace of its A, and the normaliser goes into P. Threads share
 * out each result and wait for each other after it, and every sum has an order that its depth
 * decides. */
#ifndef MN_CPU_MUON_H
#define MN_CPU_MUON_H

#include "backend/cpu/partition.h"
#include "backend/muon.h"

enum { MUON_BLOCK = 96 }; /* rows of Y that meet every panel while they are in the cache */

/* All four matrices are `side` wide, with `stride` floats from row to row. */
typedef struct {
  const Pass *pass;
  size_t side, length, stride;
  Panels panels;
  float *y, *next_y;        /* [length] rows */
  float *gram, *polynomial; /* [side] rows */
} Iteration;

/* Copies the layer's directions into Y, or with a `step` moves its weights along Y. */
INLINE void exchange_with_layer(const Op *op, const Iteration *iteration, const MuonStep *step) {
  const Pass *pass = iteration->pass;
  const Stage *stage = &pass->space->stages[op->out];
  const bool wide = op->units <= op->fan_in;
  const size_t unit_step = wide ? 1 : iteration->stride, input_step = wide ? iteration->stride : 1;
  const size_t apart = stage->weights_transposed ? stage->pitch : 1; /* from unit to unit */
  const Range inputs = worker_range(pass->worker, op->fan_in);
  for (size_t panel = 0; panel < stage->panels.count; panel++) {
    const size_t first = panel_start(stage->panels, panel) * LANES;
    const size_t width = panel_width(stage->panels, panel) * LANES;
    const size_t units = min_size(width, op->units - first);
    for (size_t input = inputs.first; input < inputs.end; input++) {
      float *weights = stage->weights_transposed
                           ? pass->state + stage->weights + first * apart + input
                           : panel_weights(op, pass, panel) + input * width;
      const float *directions = weights + 2 * pass->space->packed_count;
      float *y = iteration->y + first * unit_step + input * input_step;
      for (size_t unit = 0; unit < units; unit++)
        if (step)
          weights[unit * apart] = muon_update(*step, weights[unit * apart], y[unit * unit_step]);
        else
          y[unit * unit_step] = directions[unit * apart];
    }
  }
  mn_team_wait(pass->worker);
}

static Range panel_columns(const Iteration *iteration, size_t panel) {
  return (Range){panel_start(iteration->panels, panel) * LANES,
                 min_size(panel_start(iteration->panels, panel + 1) * LANES, iteration->side)};
}

/* Of a symmetric result, a panel's rows are computed only down to its last column. These are the
 * thread's, with those of all panels laid end to end. */
static Range own_upper_rows(const Iteration *iteration, size_t panel) {
  size_t before = 0, total = 0;
  for (size_t i = 0; i < iteration->panels.count; i++) {
    before = i == panel ? total : before;
    total += panel_columns(iteration, i).end;
  }
  return part_of(worker_range(iteration->pass->worker, total), before,
                 panel_columns(iteration, panel).end);
}

/* The thread's upper part of out = from^T from, where `from` has `depth` rows. */
static void upper_gram(const Iteration *iteration, const float *from, size_t depth, float *out) {
  const size_t stride = iteration->stride;
  for (size_t done = 0; done < depth; done += MUON_BLOCK)
    for (size_t panel = 0; panel < iteration->panels.count; panel++) {
      const size_t first = panel_columns(iteration, panel).first;
      multiply(&(Matmul){.left = from + done * stride,
                         .left_row = 1,
                         .left_step = stride,
                         .right = from + done * stride + first,
                         .right_step = stride,
                         .depth = min_size(MUON_BLOCK, depth - done),
                         .width = panel_width(iteration->panels, panel),
                         .epilogue = done ? EPILOGUE_ADD : EPILOGUE_STORE,
                         .out = out + first,
                         .out_row = stride,
                         .biases = no_biases},
               own_upper_rows(iteration, panel));
    }
}

/* Mirrors the thread's upper part of a matrix, and waits for the rest. With a `gram` it first turns
 * A A into P, times `factor`. */
INLINE void finish_symmetric(const Iteration *iteration, float *matrix, const float *gram,
                             float factor) {
  const size_t stride = iteration->stride;
  for (size_t panel = 0; panel < iteration->panels.count; panel++) {
    const Range rows = own_upper_rows(iteration, panel), columns = panel_columns(iteration, panel);
    for (size_t row = rows.first; row < rows.end; row++)
      for (size_t column = columns.first; column < columns.end; column++) {
        const size_t at = row * stride + column;
        if (gram)
          matrix[at] = factor * newton_schulz_polynomial(row == column, gram[at], matrix[at]);
        if (row < columns.first)
          matrix[column * stride + row] = matrix[at];
      }
  }
  mn_team_wait(iteration->pass->worker);
}

/* Scales A as if X had been normalised, and returns the normaliser. */
static float normalize_gram(const Iteration *iteration) {
  const Worker worker = iteration->pass->worker;
  const Range rows = worker_range(worker, iteration->side);
  double squares = 0;
  for (size_t i = 0; i < iteration->side; i++)
    squares += iteration->gram[i * iteration->stride + i];
  const float normalizer = muon_normalizer((float)squares);
  mn_team_wait(worker);
  for (size_t at = rows.first * iteration->stride; at < rows.end * iteration->stride; at += LANES)
    store(iteration->gram + at, load(iteration->gram + at) * real_of(normalizer * normalizer));
  mn_team_wait(worker);
  return normalizer;
}

/* Y = Y P */
static void advance(Iteration *iteration) {
  const Range rows = worker_range(iteration->pass->worker, iteration->length);
  float *const y = iteration->y;
  for (size_t row = rows.first; row < rows.end; row += MUON_BLOCK)
    for (size_t panel = 0; panel < iteration->panels.count; panel++) {
      const size_t first = panel_columns(iteration, panel).first;
      multiply(&(Matmul){.left = y,
                         .left_row = iteration->stride,
                         .left_step = 1,
                         .right = iteration->polynomial + first,
                         .right_step = iteration->stride,
                         .depth = iteration->side,
                         .width = panel_width(iteration->panels, panel),
                         .epilogue = EPILOGUE_STORE,
                         .out = iteration->next_y + first,
                         .out_row = iteration->stride,
                         .biases = no_biases},
               (Range){row, min_size(row + MUON_BLOCK, rows.end)});
    }
  iteration->y = iteration->next_y;
  iteration->next_y = y;
  mn_team_wait(iteration->pass->worker);
}

static void muon(const Op *op, const Pass *pass) {
  const size_t side = shorter_side(op), length = longer_side(op), stride = odd_stride(side, LINE);
  float *const scratch = pass->space->muon;
  Iteration iteration = {.pass = pass,
                         .side = side,
                         .length = length,
                         .stride = stride,
                         .panels = fewest_panels(divide_up(side, LANES), TILE_WIDTH),
                         .gram = scratch,
                         .polynomial = scratch + side * stride,
                         .y = scratch + 2 * side * stride,
                         .next_y = scratch + (2 * side + length) * stride};
  exchange_with_layer(op, &iteration, NULL);
  for (int step = 0; step < NEWTON_SCHULZ_STEPS; step++) {
    upper_gram(&iteration, iteration.y, length, iteration.gram);
    finish_symmetric(&iteration, iteration.gram, NULL, 1);
    const float factor = step ? 1 : normalize_gram(&iteration);
    upper_gram(&iteration, iteration.gram, side, iteration.polynomial);
    finish_symmetric(&iteration, iteration.polynomial, iteration.gram, factor);
    advance(&iteration);
  }
  const MuonStep step =
      muon_step(pass->batch.params.muon_rate, pass->batch.member->hyperparameters.decoupled_decay,
                (float)length);
  exchange_with_layer(op, &iteration, &step);
}

#endif

/* Transforms a convolution's packed weights into a bank, and a bank of gradients back. */
#ifndef MN_WINOGRAD_WEIGHTS_H
#define MN_WINOGRAD_WEIGHTS_H

#include "backend/cpu/partition.h"
#include "backend/cpu/winograd/matmul.h"
#include "backend/cpu/winograd/transforms.h"

/* A vector of 3 x 3 filters, as taps and as points. */
typedef struct {
  float *taps, *points;
  size_t tap, point; /* floats from one to the next */
  Sides sides;
} Filters;

INLINE float *tap_at(const Filters *filters, int y, int x) {
  return filters->taps + (size_t)(y * TAPS + x) * filters->tap;
}
INLINE float *point_at(const Filters *filters, int y, int x) {
  return filters->points + (size_t)(y * (filters->sides.width + 2) + x) * filters->point;
}
INLINE real scale_at(const Filters *filters, int y, int x) {
  return real_of(
      (float)(point_scale(filters->sides.height, y) * point_scale(filters->sides.width, x)));
}

INLINE real read_tap(const void *filters, int y, int x) {
  return load(tap_at(filters, y, x));
}
INLINE void write_tap(const void *filters, int y, int x, real number) {
  store(tap_at(filters, y, x), number);
}
INLINE real read_scaled(const void *filters, int y, int x) {
  return load(point_at(filters, y, x)) * scale_at(filters, y, x);
}
INLINE void write_scaled(const void *filters, int y, int x, real number) {
  store(point_at(filters, y, x), number * scale_at(filters, y, x));
}

static void taps_to_points(const Winograd *winograd, Filters filters) {
  WITH_SIDES(winograd, filters.sides = sides,
             transform_tile(FROM_WEIGHTS, sides, &filters, read_tap, write_scaled));
}

static void points_to_taps(const Winograd *winograd, Filters filters) {
  WITH_SIDES(winograd, filters.sides = sides,
             transform_tile(TO_WEIGHTS, sides, &filters, read_scaled, write_tap));
}

/* A vector of filters among a layer's packed weights, or their gradients. */
typedef struct {
  size_t start, step; /* the offset of its first weights, and the floats from those to the next */
} Column;

static Column column_of(const Op *op, Panels panels, size_t filter) {
  size_t panel = 0;
  while (panel_start(panels, panel + 1) * LANES <= filter)
    panel++;
  const size_t first = panel_start(panels, panel) * LANES;
  return (Column){first * (op->fan_in + 1) + filter - first, panel_width(panels, panel) * LANES};
}

static size_t biases_of(const Op *op, Panels panels, size_t filter) {
  const Column column = column_of(op, panels, filter);
  return column.start + op->fan_in * column.step;
}

/* A member's bank for the forward pass. The layer's biases follow it, side by side. */
static Bank forward_bank(const Op *op, const Pass *pass) {
  return bank_at(pass->banks + pass->space->stages[op->out].conv.bank, (size_t)op->window.channels,
                 op->units);
}

static Bank backward_bank(const Op *op, const Pass *pass) {
  return bank_at(pass->space->stages[op->out].conv.transposed, op->units,
                 (size_t)op->window.channels);
}

/* Threads share out the channels. */
static void fill_forward_bank(const Op *op, const Pass *pass) {
  const Stage *stage = &pass->space->stages[op->out];
  const size_t channels = (size_t)op->window.channels;
  const Bank bank = forward_bank(op, pass);
  const Range mine = worker_range(pass->worker, channels);
  for (size_t filter = 0; !pass->worker.thread && filter < op->units; filter += LANES)
    store(bank.start + winograd_of(op, pass)->points * bank.point + filter,
          load(pass->state + stage->weights + biases_of(op, stage->panels, filter)));
  for (size_t pair = 0; pair < op->units; pair += PAIR) {
    const size_t vectors = op->units - pair > LANES ? 2 : 1;
    const Column columns[] = {column_of(op, stage->panels, pair),
                              column_of(op, stage->panels, pair + (vectors - 1) * LANES)};
    for (size_t c = mine.first; c < mine.end; c++)
      for (size_t v = 0; v < vectors; v++)
        taps_to_points(
            winograd_of(op, pass),
            (Filters){.taps = pass->state + stage->weights + columns[v].start + c * columns[v].step,
                      .tap = channels * columns[v].step,
                      .points = weights_in(bank, c, pair + v * LANES),
                      .point = bank.point});
  }
}

/* Threads share out squares of LANES filters by LANES channels, which they transpose. */
static void fill_backward_bank(const Op *op, const Pass *pass) {
  const Stage *stage = &pass->space->stages[op->out];
  const size_t channels = (size_t)op->window.channels, across = divide_up(channels, LANES);
  const Bank bank = backward_bank(op, pass);
  const Range mine = worker_range(pass->worker, stage->panels.vectors * across);
  for (size_t square = mine.first; square < mine.end; square++) {
    const size_t filter = square / across * LANES, channel = square % across * LANES;
    const Column column = column_of(op, stage->panels, filter);
    const float *weights = pass->state + stage->weights + column.start;
    _Alignas(real) float flipped[TAPS * TAPS][LANES][LANES]; /* [tap][filter][channel] */
    for (size_t tap = 0; tap < COUNT(flipped); tap++)
      for (size_t c = 0; c < LANES; c += 4) {
        const float *rows[4];
        find_four(weights + tap * channels * column.step, column.step, channel + c, channels, rows);
        transpose_four(rows, LANES, &flipped[COUNT(flipped) - 1 - tap][0][c], LANES);
      }
    for (size_t f = 0; f < min_size(LANES, op->units - filter); f++)
      taps_to_points(winograd_of(op, pass),
                     (Filters){.taps = flipped[0][f],
                               .tap = (size_t)LANES * LANES,
                               .points = weights_in(bank, filter + f, channel),
                               .point = bank.point});
  }
}

/* Stores the gradients of some filters, which the bank begins with, as the weights are packed. */
static void empty_bank(const Op *op, const Stage *stage, Bank bank, Range filters,
                       float *gradients) {
  const size_t channels = (size_t)op->window.channels;
  for (size_t filter = filters.first; filter < filters.end; filter += LANES) {
    const Column column = column_of(op, stage->panels, filter);
    for (size_t c = 0; c < channels; c++)
      points_to_taps(&stage->conv.passes[CONV_GRADIENT],
                     (Filters){.taps = gradients + column.start + c * column.step,
                               .tap = channels * column.step,
                               .points = weights_in(bank, c, filter - filters.first),
                               .point = bank.point});
  }
}

#endif

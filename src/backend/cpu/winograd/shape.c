/* Picks a convolution's Winograd tiles, by their estimated time and within the bound on their
 * error: against double precision, twice that of direct sums in float32. */
#include "backend/cpu/winograd/shape.h"

#include <math.h>

enum {
  BLOCK_FLOATS = 5 << 14, /* in a block's inputs and sums together */
  LEAST_BLOCK = 32,       /* tiles in a block, which share a pass over the bank */
  MOST_BLOCK = 64,
  LARGE_BANK = 1 << 21,    /* floats in a bank from which its blocks have MOST_BLOCK tiles */
  GRADIENT_BANK = 1 << 20, /* floats in the gradients that a thread sums at a time */
  LEAST_CHANNELS = 8,
  USUAL_BATCH = 32,
};

/* A larger tile magnifies rounding errors more, while a direct sum's error grows with its terms
 * that are not zero. From `least_terms` of those on, a lone layer over white noise is within the
 * bound, even with no fused multiply-add. Under twice as many, it needs the shortest chains. */
static const struct {
  size_t height, width;
  double least_terms, least_gradient_terms;
} tiles[] = {{2, 2, 28, 26}, {2, 4, 88, 88}, {4, 4, 380, 300}};

#define USUAL_DENSITY 0.4  /* the fraction of numbers that are not zero, as after a ReLU */
#define TRANSFORM_COST 5.0 /* multiply-adds, for each vector of a transformed tile */
#define BANK_COST 1.5      /* and for each float of a large bank, which goes to memory and back */
#define WORTH_TRANSFORMING 0.8

/* The mean number of a window's three taps along an axis that are not in the padding. */
static double taps_inside(int side, int pad, int out_side) {
  double inside = 0;
  for (int tap = 0; tap < 3; tap++)
    inside += fmax(fmin(side + pad - tap, out_side) - fmax(pad - tap, 0), 0);
  return inside / fmin(out_side, side + 2);
}

/* The terms of the nearest sums that an operation's input came from. */
static size_t earlier_terms(const Op *op) {
  while (op->out && (--op)->kind != OP_CONV) {
  }
  return op->kind == OP_CONV ? op->fan_in : 0;
}

/* The terms of the direct sum that a pass is held to. A batchnorm leaves no zeros among its input's
 * deltas. A gradient is a sum over the rows and one over the places. It also inherits the error of
 * its inputs, which counts for little, since Winograd may have used most of the bound on those. */
static double direct_terms(const Op *op, ConvPass pass, size_t batch) {
  const Window window = op->window;
  const double taps = taps_inside(window.height, window.pad_y, window.out_height) *
                      taps_inside(window.width, window.pad_x, window.out_width);
  if (pass == CONV_FORWARD)
    return USUAL_DENSITY * taps * window.channels;
  if (pass == CONV_BACKWARD)
    return (op[1].kind == OP_BATCHNORM ? 1 : USUAL_DENSITY) * taps * (double)op->units;
  const double places = (double)window.out_height * window.out_width;
  const double filled = 1 - pow(1 - USUAL_DENSITY, (double)batch);
  return taps / 9 *
         (filled * places + USUAL_DENSITY * ((double)batch + (double)earlier_terms(op) / 4));
}

Winograd mn_winograd_shape(const Op *op, ConvPass pass, size_t batch, size_t lanes) {
  const Window window = op->window;
  const bool back = pass == CONV_BACKWARD;
  const size_t channels = back ? op->units : (size_t)window.channels;
  const size_t filters = back ? (size_t)window.channels : op->units;
  const size_t height = (size_t)(back ? window.height : window.out_height);
  const size_t width = (size_t)(back ? window.width : window.out_width);
  Winograd best = {.effort = 1};
  if (window.size_y != 3 || window.size_x != 3 || window.stride_y != 1 || window.stride_x != 1 ||
      min_size(channels, filters) < LEAST_CHANNELS)
    return best;
  const size_t rows = pass == CONV_FORWARD || !batch ? USUAL_BATCH : batch;
  const double terms = direct_terms(op, pass, batch);
  const double products = (double)channels * (double)divide_up(filters, lanes);
  const double vectors = (double)(divide_up(channels, lanes) + divide_up(filters, lanes));
  const double direct = 9 * products * window.out_height * window.out_width;
  for (size_t i = 0; i < COUNT(tiles); i++) {
    const double least =
        pass == CONV_GRADIENT ? tiles[i].least_gradient_terms : tiles[i].least_terms;
    Winograd next = {.height = tiles[i].height,
                     .width = tiles[i].width,
                     .points = (tiles[i].height + 2) * (tiles[i].width + 2),
                     .tiles = divide_up(height, tiles[i].height) * divide_up(width, tiles[i].width),
                     .chain = terms < 2 * least ? 16 : 32};
    const size_t bank = next.points * channels * filters;
    next.effort = ((double)(next.tiles * next.points) * (products + TRANSFORM_COST * vectors) +
                   (bank >= LARGE_BANK ? BANK_COST * (double)bank / (double)rows : 0)) /
                  direct;
    if (terms >= least && next.effort < fmin(best.effort, WORTH_TRANSFORMING))
      best = next;
  }
  if (!best.points)
    return best;
  const size_t fitting = BLOCK_FLOATS / (best.points * (channels + filters));
  best.block = fitting >= MOST_BLOCK || best.points * channels * filters >= LARGE_BANK
                   ? MOST_BLOCK
                   : LEAST_BLOCK;
  best.group = max_size(best.block / best.tiles, 1);
  best.part = min_size(round_up(divide_up(GRADIENT_BANK, best.points * channels), 64), filters);
  return best;
}

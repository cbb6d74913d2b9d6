/* A 3 x 3 convolution by Winograd's algorithm: forward, backward and the weights' gradient.
 *
 * Forward and backward, each thread takes its own images and waits for nobody; the backward pass is
 * the same convolution of the deltas, with the flipped bank. A tile never spans two images, and its
 * arithmetic is the same in any block. The gradient is split-K, as a direct convolution's is: a
 * thread sums some filters over one split of the batch in its own bank, and transforms that back.
 *
 * Under a fused pool, a group's sums or deltas pass through the thread's scratch, region by region.
 */
#ifndef MN_WINOGRAD_CONV_H
#define MN_WINOGRAD_CONV_H

#include "backend/cpu/conv_backward.h"
#include "backend/cpu/winograd/tiles.h"
#include "backend/cpu/winograd/weights.h"

static Range group_from(const Winograd *winograd, size_t row, size_t end) {
  return (Range){row, min_size(row + winograd->group, end)};
}

/* The inputs or their deltas, from `start` on. */
static Images input_images(const Op *op, const Pass *pass, float *start) {
  return (Images){.start = start,
                  .image = pass->space->stages[op->in].stride,
                  .place = (size_t)op->window.channels,
                  .channels = (size_t)op->window.channels,
                  .height = op->window.height,
                  .width = op->window.width,
                  .region_height = 1,
                  .region_width = 1};
}

/* The sums or their deltas: from `start` on, or under a fused pool in the scratch. */
static Images output_images(const Op *op, const Pass *pass, float *start) {
  const Stage *stage = &pass->space->stages[op->out];
  const Op *pool = producer_of(pass->job->graph, op->out + op->fused);
  const size_t place = op->fused ? stage->panels.vectors * LANES : op->units;
  return (Images){.start = op->fused ? own_scratch(pass, pass->space->sums) : start,
                  .image = op->fused ? op->outputs / op->units * place : stage->stride,
                  .place = place,
                  .channels = op->fused ? place : op->units,
                  .height = op->window.out_height,
                  .width = op->window.out_width,
                  .region_height = op->fused ? pool->window.size_y : 1,
                  .region_width = op->fused ? pool->window.size_x : 1};
}

/* Some filters' deltas in a group of images. `filters` begins with a whole vector. */
static Images delta_images(const Op *op, const Pass *pass, Range rows, Range filters) {
  Images images = output_images(op, pass, deltas_at(pass, op->out + op->fused, rows.first));
  images.channels = filters.end - filters.first;
  if (!op->fused) {
    images.start += filters.first;
    return images;
  }
  images.place = round_up(images.channels, LANES);
  for (size_t row = rows.first; row < rows.end; row++)
    place_deltas(op, pass, row, (Range){0, pass->space->stages[op->out].conv.regions},
                 (Range){filters.first, filters.first + images.place},
                 images.start + (row - rows.first) * images.image);
  return images;
}

/* Lays both blocks out in the thread's scratch. */
static PointMatmuls matmuls_of(const Winograd *winograd, const Pass *pass, Bank bank,
                               size_t channels, size_t filters) {
  float *scratch = own_scratch(pass, pass->space->halos);
  const size_t line = (winograd->block + 1) * LINE, point = block_point(winograd, channels);
  return (PointMatmuls){
      .inputs = {scratch, point, line},
      .sums = {scratch + winograd->points * point, block_point(winograd, filters), line},
      .bank = bank,
      .points = winograd->points,
      .channels = channels,
      .filters = filters,
      .chain = winograd->chain,
      .ahead = pass->ahead};
}

/* Whether an image is too large to prefetch whole, so that it is fetched block by block. */
static bool is_large(const Winograd *winograd, const Images *images) {
  return images->image > LONGEST_SPAN && winograd->tiles > winograd->block;
}

static void convolve_group(const Winograd *winograd, PointMatmuls matmuls, size_t count,
                           const Images *inputs, int pad_y, int pad_x, const Results *results) {
  Tiling tiling = {winograd, results->images.height, results->images.width, .images = count};
  while (next_block(&tiling)) {
    matmuls.tiles = tiling.tiles.end - tiling.tiles.first;
    matmuls.blocks = blocks_left(&tiling);
    load_inputs(&tiling, inputs, pad_y, pad_x, matmuls.inputs);
    if (is_large(winograd, inputs)) {
      *matmuls.ahead = (Lookahead){0};
      expect_band(matmuls.ahead, &tiling, 0, &results->images, results->images.start);
      expect_band(matmuls.ahead, &tiling, 0, &results->images, results->values);
      expect_band(matmuls.ahead, &tiling, 1, inputs, inputs->start);
      matmuls.blocks = 1;
    }
    sum_over_channels(&matmuls);
    store_results(&tiling, matmuls.sums, results);
  }
}

static void winograd_forward(const Op *op, const Pass *pass) {
  const Stage *stage = &pass->space->stages[op->out];
  const Winograd *winograd = winograd_of(op, pass);
  const Bank bank = forward_bank(op, pass);
  const PointMatmuls matmuls =
      matmuls_of(winograd, pass, bank, (size_t)op->window.channels, op->units);
  const Range own = own_rows(pass);
  for (size_t first = own.first; first < own.end; first += winograd->group) {
    const Range rows = group_from(winograd, first, own.end);
    const Images inputs = input_images(op, pass, values_at(pass, op->in, first));
    const Images sums = output_images(op, pass, values_at(pass, op->out + op->fused, first));
    convolve_group(winograd, matmuls, rows.end - first, &inputs, op->window.pad_y, op->window.pad_x,
                   &(Results){.images = sums,
                              .biases = bank.start + winograd->points * bank.point,
                              .derivatives = DERIVATIVES_ONE,
                              .values = sums.start});
    for (size_t row = rows.end; row-- > first;) { /* a max-pool may use the next image's room */
      if (op->fused)
        pool_chunk(op, pass,
                   (Chunk){.row = row,
                           .regions = {0, stage->conv.regions},
                           .sums = sums.start + (row - first) * sums.image,
                           .width = sums.place});
      image_epilogue(op, pass, row);
    }
  }
}

static void winograd_backward(const Op *op, const Pass *pass) {
  const Winograd *winograd = winograd_of(op, pass);
  const Derivatives derivatives = pass->space->stages[op->in].derivatives;
  const PointMatmuls matmuls =
      matmuls_of(winograd, pass, backward_bank(op, pass), op->units, (size_t)op->window.channels);
  const Range own = own_rows(pass);
  for (size_t first = own.first; first < own.end; first += winograd->group) {
    const Range rows = group_from(winograd, first, own.end);
    const Images deltas = delta_images(op, pass, rows, (Range){0, op->units});
    convolve_group(winograd, matmuls, rows.end - first, &deltas, TAPS - 1 - op->window.pad_y,
                   TAPS - 1 - op->window.pad_x,
                   &(Results){.images = input_images(op, pass, deltas_at(pass, op->in, first)),
                              .derivatives = derivatives,
                              .values = (derivatives == DERIVATIVES_RELU ? values_at : deltas_at)(
                                  pass, op->in, first)});
  }
}

/* Stores some filters' gradients over some images, as the weights are packed. */
static void sum_winograd_gradients(const Op *op, const Pass *pass, Range filters, Range split,
                                   float *gradients) {
  const Stage *stage = &pass->space->stages[op->out];
  const Winograd *winograd = winograd_of(op, pass);
  const size_t channels = (size_t)op->window.channels, width = filters.end - filters.first;
  const Bank bank = bank_at(own_scratch(pass, pass->space->lists), channels, width);
  PointMatmuls matmuls = matmuls_of(winograd, pass, bank, channels, width);
  float *biases = bank.start + winograd->points * bank.point;
  memset(biases, 0, round_up(width, LANES) * sizeof *biases);
  if (split.first == split.end)
    memset(bank.start, 0, winograd->points * bank.point * sizeof *bank.start);
  for (size_t first = split.first; first < split.end; first += winograd->group) {
    const Range rows = group_from(winograd, first, split.end);
    const Range next = group_from(winograd, rows.end, pass->batch.rows);
    Lookahead ahead = {0};
    expect_values(&ahead, pass, op->in, next);
    expect_deltas(&ahead, pass, op->out + op->fused, next);
    expect_max_indices(&ahead, pass, op, next);
    matmuls.ahead = &ahead;
    const Images inputs = input_images(op, pass, values_at(pass, op->in, first));
    const Images deltas = delta_images(op, pass, rows, filters);
    Tiling tiling = {winograd, deltas.height, deltas.width, .images = rows.end - first};
    for (; next_block(&tiling); matmuls.adds = true) {
      matmuls.tiles = tiling.tiles.end - tiling.tiles.first;
      matmuls.blocks = blocks_left(&tiling);
      load_inputs(&tiling, &inputs, op->window.pad_y, op->window.pad_x, matmuls.inputs);
      load_deltas(&tiling, &deltas, matmuls.sums, biases);
      if (is_large(winograd, &inputs) && matmuls.blocks > 1) {
        ahead = (Lookahead){0};
        expect_band(&ahead, &tiling, 1, &inputs, inputs.start);
        expect_band(&ahead, &tiling, 1, &deltas, deltas.start);
        matmuls.blocks = 1;
      }
      sum_over_tiles(&matmuls);
    }
  }
  empty_bank(op, stage, bank, filters, gradients);
  for (size_t at = 0; at < width; at += LANES)
    store(gradients + biases_of(op, stage->panels, filters.first + at),
          op->bias == NO_TENSOR ? real_of(0) : load(biases + at));
}

/* Each part of the filters transforms the inputs again, so there are only as many parts as fit the
 * scratch and give every thread a task. They change no bit. */
static void winograd_update(const Op *op, const Pass *pass) {
  const Stage *stage = &pass->space->stages[op->out];
  const size_t splits = stage->gradient_splits, rows = pass->batch.rows;
  const size_t pairs = divide_up(op->units, PAIR);
  const size_t parts = min_size(round_up(divide_up(op->units, winograd_of(op, pass)->part),
                                         divide_up(pass->worker.threads, splits)),
                                pairs);
  const Range mine = worker_range(pass->worker, splits * parts);
  for (size_t task = mine.first; task < mine.end; task++) {
    const size_t split = task / parts, part = task % parts;
    sum_winograd_gradients(op, pass,
                           (Range){pairs * part / parts * PAIR,
                                   min_size(pairs * (part + 1) / parts * PAIR, op->units)},
                           (Range){rows * split / splits, rows * (split + 1) / splits},
                           stage->gradients +
                               split * stage->panels.vectors * LANES * (op->fan_in + 1));
  }
  apply_gradient(op, pass);
}

#endif

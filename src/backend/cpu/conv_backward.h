/* A convolution's backward pass and update, straight from the deltas of any fused pool.
 *
 * In the backward pass, threads share out the transpose of the weights and wait once. Then each
 * takes its own images, and adds every place's patch of deltas into a halo tile (col2im). The
 * update is split-K: a thread sums one panel's gradients over one split of the batch at a time; all
 * wait, and then share out the weights as they add the partial sums.
 *
 * Under a max-pool only each region's argmax has a delta, and ReLU and dropout leave fewer still.
 * Where it pays, those that are not zero are listed, by place for the backward pass and by filter
 * for the update, and a vector runs along the patch instead of across the filters. */
#ifndef MN_CONV_BACKWARD_H
#define MN_CONV_BACKWARD_H

#include "backend/cpu/conv.h"

typedef struct {
  const float *start;
  size_t stride;
} Matrix;

/* An image's deltas, as [regions][units]. */
static const float *region_deltas(const Op *op, const Pass *pass, size_t row) {
  return deltas_at(pass, op->out + op->fused, row);
}

/* Prefetches the next image's deltas, while this one is worked on. */
INLINE void prefetch_deltas(const Op *op, const Pass *pass, size_t row, Range regions,
                            size_t filter) {
  if (++row == pass->batch.rows)
    return;
  prefetch_regions(op, region_deltas(op, pass, row) + filter, regions);
  if (pass->space->stages[op->out].conv.maximum)
    prefetch_regions(op, max_indices_at(op, pass, row) + filter, regions);
}

INLINE void scatter_to_argmax(const float *deltas, const float *max_indices, size_t width,
                              const size_t places, float *out) {
  for (size_t at = 0; at < width; at += LANES) {
    real delta = load(deltas + at), argmax = load(max_indices + at);
    for (size_t place = 0; place < places; place++)
      store(out + place * width + at,
            real_select(argmax == real_of((float)(int)place), delta, real_of(0)));
  }
}

INLINE void spread_evenly(const float *deltas, Matrix derivatives, size_t width, size_t places,
                          float *out) {
  for (size_t at = 0; at < width; at += LANES) {
    real delta = load(deltas + at) / real_of((float)(int)places);
    for (size_t place = 0; place < places; place++)
      store(out + place * width + at,
            load(derivatives.start + place * derivatives.stride + at) * delta);
  }
}

/* The deltas of some of an image's regions as [places][filters], for whole vectors of filters.
 * Those of a fused pool are spread out in `spread`. */
static Matrix place_deltas(const Op *op, const Pass *pass, size_t row, Range regions, Range filters,
                           float *spread) {
  const size_t units = op->units, width = filters.end - filters.first;
  const float *deltas = region_deltas(op, pass, row) + filters.first;
  if (!op->fused)
    return (Matrix){deltas + regions.first * units, units};
  const Stage *stage = &pass->space->stages[op->out];
  const size_t places = stage->conv.region_places,
               derivative_stride = stage->panels.vectors * LANES;
  const bool maximum = stage->conv.maximum;
  const float *kept =
      (maximum ? max_indices_at(op, pass, row) : deltas_at(pass, op->out, row)) + filters.first;
  float *out = spread;
  for (size_t region = regions.first; region < regions.end; region++, out += places * width)
    if (!maximum)
      spread_evenly(deltas + region * units,
                    (Matrix){kept + region * places * derivative_stride, derivative_stride}, width,
                    places, out);
    else if (places == USUAL_REGION)
      scatter_to_argmax(deltas + region * units, kept + region * units, width, USUAL_REGION, out);
    else
      scatter_to_argmax(deltas + region * units, kept + region * units, width, places, out);
  return (Matrix){spread, width};
}

/* Bit i says whether number i is not zero, for up to 64 of them. */
INLINE uint64_t nonzero_floats(const float *from, size_t count) {
  uint64_t bits = 0;
  for (size_t at = 0; at < count; at += LANES)
    bits |= nonzero_lanes(load(from + at)) << at;
  return bits & UINT64_MAX >> (64 - count);
}

/* The deltas that are not zero: each place's with their filters, or each filter's with where their
 * patches begin. */
INLINE Lists list_deltas(const Op *op, const Pass *pass, size_t row, Range regions, Range filters,
                         const bool by_place) {
  const Conv conv = pass->space->stages[op->out].conv;
  const size_t units = op->units, width = filters.end - filters.first;
  const size_t count = by_place ? (regions.end - regions.first) * conv.region_places : width;
  const size_t longest = by_place ? width : regions.end - regions.first;
  const float *deltas = region_deltas(op, pass, row) + filters.first;
  const float *max_indices = op->fused ? max_indices_at(op, pass, row) + filters.first : NULL;
  Entry *entries = (Entry *)own_scratch(pass, pass->space->lists);
  uint32_t *lengths = memset(entries + count * longest, 0, count * sizeof *lengths);
  for (size_t region = regions.first; region < regions.end; region++)
    for (size_t first = 0; first < width; first += 64)
      for (uint64_t bits =
               nonzero_floats(deltas + region * units + first, min_size(64, width - first));
           bits; bits &= bits - 1) {
        size_t filter = first + (size_t)__builtin_ctzll(bits), at = region * units + filter;
        size_t place =
            region * conv.region_places + (max_indices ? (size_t)(int)max_indices[at] : 0);
        size_t list = by_place ? place - regions.first * conv.region_places : filter;
        entries[list * longest + lengths[list]++] =
            (Entry){by_place ? (uint32_t)filter : conv.places[place], deltas[at]};
      }
  return (Lists){entries, lengths, longest};
}

/* A matmul across a whole patch, whose runs are `right_run` floats apart in the right operand and
 * `out_run` in the result. */
static void multiply_patches(const Op *op, Matmul matmul, size_t rows, size_t right_run,
                             size_t out_run) {
  Panels panels = fewest_panels(matmul.pass->space->stages[op->out].conv.run / LANES,
                                matmul.lists ? SPARSE_WIDTH : TILE_WIDTH);
  const float *right = matmul.right;
  float *out = matmul.out;
  for (size_t panel = 0; panel < panels.count; panel++) {
    size_t first = panel_start(panels, panel) * LANES;
    matmul.width = panel_width(panels, panel);
    for (size_t y = 0; y < (size_t)op->window.size_y; y++) {
      matmul.right = right + y * right_run + first;
      matmul.out = out + y * out_run + first;
      multiply(&matmul, (Range){0, rows});
    }
  }
}

/* The filters of a panel that exist. */
static Range panel_filters(const Op *op, Panels panels, size_t panel) {
  return (Range){panel_start(panels, panel) * LANES,
                 min_size(panel_start(panels, panel + 1) * LANES, op->units)};
}

/* Copies between a panel and its filters' patches, [filters][patch], in either direction. */
INLINE void transpose_panel(const Op *op, const Stage *stage, size_t panel, float *packed,
                            float *patches, const bool packing) {
  Range filters = panel_filters(op, stage->panels, panel);
  const size_t width = panel_width(stage->panels, panel) * LANES, patch = stage->conv.patch;
  const size_t run = place_at(op->window, 0, op->window.size_x);
  for (size_t y = 0; y < (size_t)op->window.size_y; y++, patches += stage->conv.run)
    for (size_t x = 0; x < run; x++, packed += width)
      for (size_t f = 0; f < filters.end - filters.first; f++)
        if (packing)
          packed[f] = patches[f * patch + x];
        else
          patches[f * patch + x] = packed[f];
}

/* Adds the input gradients from some regions of an image into a halo tile. */
static void add_to_halo(const Op *op, const Pass *pass, size_t row, Range regions, float *halo) {
  const Stage *stage = &pass->space->stages[op->out];
  const Conv *conv = &stage->conv;
  Lists lists;
  Matmul matmul = {.pass = pass,
                   .right = conv->transposed,
                   .right_step = conv->patch,
                   .depth = op->units,
                   .ahead = unless_empty(pass->ahead),
                   .epilogue = EPILOGUE_ADD,
                   .out = halo,
                   .out_rows = conv->places + regions.first * conv->region_places};
  if (conv->sparse) {
    lists = list_deltas(op, pass, row, regions, (Range){0, op->units}, true);
    matmul.lists = &lists;
  } else {
    Matrix deltas = place_deltas(op, pass, row, regions, (Range){0, stage->panels.vectors * LANES},
                                 own_scratch(pass, pass->space->sums));
    matmul.left = deltas.start;
    matmul.left_row = deltas.stride;
    matmul.left_step = 1;
  }
  multiply_patches(op, matmul, (regions.end - regions.first) * conv->region_places, conv->run,
                   conv->line);
}

static void transpose_filters(const Op *op, const Pass *pass) {
  const Stage *stage = &pass->space->stages[op->out];
  const Conv *conv = &stage->conv;
  Range mine = worker_range(pass->worker, stage->panels.count);
  for (size_t panel = mine.first; panel < mine.end; panel++)
    transpose_panel(op, stage, panel, panel_weights(op, pass, panel),
                    conv->transposed + panel_start(stage->panels, panel) * LANES * conv->patch,
                    false);
}

static void conv_backward(const Op *op, const Pass *pass) {
  const Conv *conv = &pass->space->stages[op->out].conv;
  float *halo = own_scratch(pass, pass->space->halos);
  size_t line = place_at(op->window, 1, 0);
  Range rows = own_rows(pass);
  for (size_t row = rows.first; row < rows.end; row++) {
    memset(halo, 0, conv->halo * sizeof *halo);
    for (size_t first = 0; first < conv->regions; first += conv->chunk)
      add_to_halo(op, pass, row, chunk_from(conv, first), halo);
    for (size_t y = 0; y < (size_t)op->window.height; y++)
      chain_derivatives(pass, op->in, row, y * line, halo + halo_margin(op, conv) + y * conv->line,
                        line);
  }
}

static void add_to_biases(float *gradients, size_t width, Matrix deltas, size_t rows) {
  for (size_t at = 0; at < width; at += LANES)
    store(gradients + at,
          load(gradients + at) + column_sum(deltas.start + at, deltas.stride, rows));
}

/* Adds an image's gradients to patches[filters][patch]. */
static void add_listed(const Op *op, const Pass *pass, size_t row, Range filters, float *patches) {
  const Conv *conv = &pass->space->stages[op->out].conv;
  Lists lists = list_deltas(op, pass, row, (Range){0, conv->regions}, filters, false);
  Matmul matmul = {.pass = pass,
                   .lists = &lists,
                   .right = halo_of(op, pass, row),
                   .right_step = 1,
                   .epilogue = EPILOGUE_ADD,
                   .out = patches,
                   .out_row = conv->patch};
  prefetch_deltas(op, pass, row, (Range){0, conv->regions}, filters.first);
  multiply_patches(op, matmul, filters.end - filters.first, conv->line, conv->run);
}

/* Adds an image's gradients to a panel's, for whole vectors of filters. */
static void add_dense(const Op *op, const Pass *pass, size_t row, Range filters, float *gradients) {
  const Conv *conv = &pass->space->stages[op->out].conv;
  const size_t width = filters.end - filters.first;
  const Range next = {row + 1, min_size(row + 2, pass->batch.rows)};
  Lookahead ahead = {0};
  expect_values(&ahead, pass, op->in, next);
  if (!op->fused)
    expect_deltas(&ahead, pass, op->out, next);
  Matmul matmul = {.pass = pass,
                   .ahead = unless_empty(&ahead),
                   .left = halo_of(op, pass, row),
                   .left_rows = conv->taps,
                   .width = width / LANES,
                   .epilogue = EPILOGUE_ADD,
                   .out = gradients,
                   .out_row = width};
  for (size_t first = 0; first < conv->regions; first += conv->chunk) {
    Range regions = chunk_from(conv, first);
    Matrix deltas =
        place_deltas(op, pass, row, regions, filters, own_scratch(pass, pass->space->sums));
    matmul.left_steps = conv->places + first * conv->region_places;
    matmul.right = deltas.start;
    matmul.right_step = deltas.stride;
    matmul.depth = (regions.end - first) * conv->region_places;
    if (op->fused)
      prefetch_deltas(op, pass, row, regions, filters.first);
    multiply(&matmul, (Range){0, op->fan_in});
    if (op->bias != NO_TENSOR && !conv->maximum)
      add_to_biases(gradients + op->fan_in * width, width, deltas, matmul.depth);
  }
}

/* Fills gradients[fan_in + 1][the panel's width] with their sums over some images. */
static void sum_gradients(const Op *op, const Pass *pass, size_t panel, Range rows,
                          float *gradients) {
  const Stage *stage = &pass->space->stages[op->out];
  const Conv *conv = &stage->conv;
  const Range filters = panel_filters(op, stage->panels, panel);
  const size_t width = panel_width(stage->panels, panel) * LANES;
  float *patches = own_scratch(pass, pass->space->sums);
  memset(gradients, 0, (op->fan_in + 1) * width * sizeof *gradients);
  if (conv->sparse)
    memset(patches, 0, width * conv->patch * sizeof *patches);
  for (size_t row = rows.first; row < rows.end; row++) {
    if (conv->sparse)
      add_listed(op, pass, row, filters, patches);
    else
      add_dense(op, pass, row, (Range){filters.first, filters.first + width}, gradients);
    if (op->bias != NO_TENSOR && (conv->sparse || conv->maximum))
      add_to_biases(gradients + op->fan_in * width, width,
                    (Matrix){region_deltas(op, pass, row) + filters.first, op->units},
                    conv->regions);
  }
  if (conv->sparse)
    transpose_panel(op, stage, panel, gradients, patches, true);
}

/* Absent biases are zeros with gradients of zero, which no optimiser moves. */
static void conv_update(const Op *op, const Pass *pass) {
  const Stage *stage = &pass->space->stages[op->out];
  const size_t splits = stage->gradient_splits, rows = pass->batch.rows;
  const size_t vectors = stage->panels.vectors * (op->fan_in + 1);
  float *partials = stage->gradients;
  Range mine = worker_range(pass->worker, splits * stage->panels.count);
  for (size_t task = mine.first; task < mine.end; task++) {
    size_t split = task / stage->panels.count, panel = task % stage->panels.count;
    size_t first = split * vectors + panel_start(stage->panels, panel) * (op->fan_in + 1);
    sum_gradients(op, pass, panel, (Range){rows * split / splits, rows * (split + 1) / splits},
                  partials + first * LANES);
  }
  apply_gradient(op, pass);
}

#endif

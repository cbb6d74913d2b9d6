/* A convolution's forward pass as an implicit GEMM, with its epilogue and any fused pool:
 *
 *   out[place][filter] = the sum over k of halo[places[place] + taps[k]] * weights[k][filter]
 *
 * Each thread takes its own images and waits for nobody. A register tile is a few places by a panel
 * of filters, and reads the halo tile through the tables of pass.h, so no im2col matrix is stored.
 * The sums under a pool go no further than a chunk of the thread's scratch.
 *
 * A place's last vector spills into the next place. So places are written in rising order and
 * panels in falling order, and what was spilt is written over. */
#ifndef MN_CONV_H
#define MN_CONV_H

#include "backend/cpu/matmul.h"
#include "backend/cpu/pool.h"

enum { USUAL_REGION = 4 }; /* places, for which the loops over a pooling region are unrolled */

static Range chunk_from(const Conv *conv, size_t region) {
  return (Range){region, min_size(region + conv->chunk, conv->regions)};
}

/* Prefetches a panel's part of some regions. A batch of images is too large for a core's caches,
 * and the processor does not foresee short reads with gaps between them. */
INLINE void prefetch_regions(const Op *op, const float *panel, Range regions) {
  for (size_t region = regions.first; region < regions.end; region++)
    for (size_t at = 0; at < TILE_WIDTH * LANES; at += LINE)
      __builtin_prefetch(panel + region * op->units + at);
}

static float *max_indices_at(const Op *op, const Pass *pass, size_t row) {
  const Stage *stage = &pass->space->stages[op->out];
  return stage->conv.max_indices + row * stage[1].stride;
}

/* The offset of the image in its halo tile, in floats. */
static size_t halo_margin(const Op *op, const Conv *conv) {
  return (size_t)op->window.pad_y * conv->line + place_at(op->window, 0, op->window.pad_x);
}

static const float *halo_of(const Op *op, const Pass *pass, size_t row) {
  const Conv *conv = &pass->space->stages[op->out].conv;
  const float *image = values_at(pass, op->in, row);
  if (conv->halo == op->inputs)
    return image;
  float *halo = own_scratch(pass, pass->space->halos);
  size_t line = place_at(op->window, 1, 0);
  memset(halo, 0, conv->halo * sizeof *halo);
  for (size_t y = 0; y < (size_t)op->window.height; y++)
    memcpy(halo + halo_margin(op, conv) + y * conv->line, image + y * line, line * sizeof *halo);
  return halo;
}

/* The sums of some regions of one image, for one panel. */
typedef struct {
  size_t row, filter; /* the panel's first */
  Range regions;
  float *sums; /* [regions][region_places][width] */
  size_t width;
} Chunk;

/* Stores in the pool's value each region's sum at the argmax of `compared`. */
INLINE void take_largest(const Op *op, const Pass *pass, Chunk chunk, const float *compared,
                         const size_t places) {
  const size_t units = op->units;
  float *values = values_at(pass, op->out + 1, chunk.row) + chunk.filter;
  float *max_indices =
      op->keeps_derivatives ? max_indices_at(op, pass, chunk.row) + chunk.filter : NULL;
  for (size_t region = chunk.regions.first, first = 0; region < chunk.regions.end;
       region++, first += places * chunk.width)
    for (size_t at = 0; at < chunk.width; at += LANES) {
      RunningMax running = {load(compared + first + at), real_of(0)};
      for (size_t place = 1; place < places; place++)
        running = update_max(running, load(compared + first + place * chunk.width + at),
                             real_of((float)(int)place));
      for (size_t place = 0; compared != chunk.sums && place < places; place++)
        running.best =
            real_select(running.argmax == real_of((float)(int)place),
                        load(chunk.sums + first + place * chunk.width + at), running.best);
      store(values + region * units + at, running.best);
      if (max_indices)
        store(max_indices + region * units + at, running.argmax);
    }
}

/* Under a monotonic activation the largest sum gives the largest value, so the sums are compared as
 * they are. Otherwise an activated copy is. */
static void max_pool_chunk(const Op *op, const Pass *pass, Chunk chunk, size_t places) {
  float *compared = chunk.sums;
  if (!never_falls(op->epilogue.activation, op->epilogue.slope)) {
    size_t count = (chunk.regions.end - chunk.regions.first) * places * chunk.width;
    compared = memcpy(chunk.sums + count, chunk.sums, count * sizeof *compared);
    epilogue(op->epilogue, pass, (Sums){1, count, .values = compared});
  }
  if (places == USUAL_REGION && compared == chunk.sums)
    take_largest(op, pass, chunk, chunk.sums, USUAL_REGION);
  else
    take_largest(op, pass, chunk, compared, places);
}

static void average_chunk(const Op *op, const Pass *pass, Chunk chunk, size_t places) {
  size_t filters = pass->space->stages[op->out].panels.vectors * LANES;
  size_t first_derivative = chunk.regions.first * places * filters + chunk.filter;
  epilogue(op->epilogue, pass,
           (Sums){.rows = (chunk.regions.end - chunk.regions.first) * places,
                  .width = chunk.width,
                  .values = chunk.sums,
                  .derivatives = op->keeps_derivatives
                                     ? deltas_at(pass, op->out, chunk.row) + first_derivative
                                     : NULL,
                  .stride = chunk.width,
                  .derivative_stride = filters});
  float *means = values_at(pass, op->out + 1, chunk.row) + chunk.filter;
  const float *values = chunk.sums;
  for (size_t region = chunk.regions.first; region < chunk.regions.end;
       region++, values += places * chunk.width)
    for (size_t at = 0; at < chunk.width; at += LANES)
      store(means + region * op->units + at,
            column_sum(values + at, chunk.width, places) / real_of((float)places));
}

static void pool_chunk(const Op *op, const Pass *pass, Chunk chunk) {
  const Conv *conv = &pass->space->stages[op->out].conv;
  (conv->maximum ? max_pool_chunk : average_chunk)(op, pass, chunk, conv->region_places);
}

static void pooled_panel(const Op *op, Matmul matmul, size_t row, size_t filter) {
  const Pass *pass = matmul.pass;
  const Conv *conv = &pass->space->stages[op->out].conv;
  matmul.out = own_scratch(pass, pass->space->sums);
  matmul.out_row = matmul.right_step;
  for (size_t first = 0; first < conv->regions; first += conv->chunk) {
    Chunk chunk = {row, filter, chunk_from(conv, first), matmul.out, matmul.out_row};
    prefetch_regions(op, values_at(pass, op->out + 1, row) + filter, chunk.regions);
    if (op->keeps_derivatives && pass->space->stages[op->out + 1].derivatives == DERIVATIVES_KEPT)
      prefetch_regions(op, deltas_at(pass, op->out + 1, row) + filter, chunk.regions);
    if (op->keeps_derivatives && conv->maximum)
      prefetch_regions(op, max_indices_at(op, pass, row) + filter, chunk.regions);
    matmul.left_rows = conv->places + first * conv->region_places;
    multiply(&matmul, (Range){0, (chunk.regions.end - first) * conv->region_places});
    pool_chunk(op, pass, chunk);
  }
}

/* After a max-pool, the activation derivative is the product of both epilogues'. */
static void image_epilogue(const Op *op, const Pass *pass, size_t row) {
  const Op *last = op->fused ? op + 1 : op;
  Sums sums = sums_of(last, pass, (Range){row, row + 1}, (Range){0, last->outputs});
  if (pass->space->stages[op->out].conv.maximum) {
    epilogue(op->epilogue, pass, sums);
    sums.chained = true;
  }
  epilogue(last->epilogue, pass, sums);
}

static void convolve(const Op *op, const Pass *pass) {
  const Stage *stage = &pass->space->stages[op->out];
  Matmul matmul = {.pass = pass,
                   .left_rows = stage->conv.places,
                   .left_steps = stage->conv.taps,
                   .depth = op->fan_in,
                   .ahead = unless_empty(pass->ahead),
                   .epilogue = EPILOGUE_STORE,
                   .out_row = op->units};
  Range rows = own_rows(pass);
  for (size_t row = rows.first; row < rows.end; row++) {
    matmul.left = halo_of(op, pass, row);
    for (size_t panel = stage->panels.count; panel--;) {
      size_t filter = panel_start(stage->panels, panel) * LANES;
      aim_at_weights(&matmul, op, panel);
      if (op->fused) {
        pooled_panel(op, matmul, row, filter);
      } else {
        matmul.out = values_at(pass, op->out, row) + filter;
        multiply(&matmul, (Range){0, stage->conv.regions});
      }
    }
    image_epilogue(op, pass, row);
  }
}

#endif

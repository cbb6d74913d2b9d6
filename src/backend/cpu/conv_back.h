/* A convolution going back and being updated, straight from the deltas of any pool joined to it.
 *
 * Going back, threads share the turning of the weights and wait once. Then each takes its own
 * images, adding every place's patch of deltas into a frame. In the update a thread takes one
 * panel's gradients over one piece of the batch at a time; all wait, and then share the weights as
 * they add the pieces up.
 *
 * Under a max-pool only a spot's winner has a delta, and ReLU and dropout leave fewer still. Where
 * that pays they are listed, by place going back and by filter for the update, and a vector runs
 * along the patch instead of across the filters. */
#ifndef MN_CONV_BACK_H
#define MN_CONV_BACK_H

#include "backend/cpu/conv.h"

typedef struct {
  const float *start;
  size_t stride;
} Matrix;

static const float *winners_at(const Op *op, const Pass *pass, size_t row) {
  const Stage *stage = &pass->space->stages[op->out];
  return stage->conv.winners + row * stage[1].stride;
}

/* An image's deltas as [places][filters], for whole vectors of filters. */
static Matrix place_deltas(const Op *op, const Pass *pass, size_t row, Range filters) {
  if (!op->joined)
    return (Matrix){deltas_at(pass, op->out, row) + filters.first, op->units};
  const Stage *stage = &pass->space->stages[op->out];
  const size_t places = stage->conv.spot_places, spots = stage->conv.spots, units = op->units;
  const size_t width = filters.end - filters.first, gate_stride = stage->panels.vectors * LANES;
  const float *pooled = deltas_at(pass, op->out + 1, row) + filters.first;
  const bool maximum = stage->conv.maximum;
  const float *kept =
      (maximum ? winners_at(op, pass, row) : deltas_at(pass, op->out, row)) + filters.first;
  float *spread = own_scratch(pass, pass->space->sums);
  for (size_t spot = 0; spot < spots; spot++)
    for (size_t at = 0; at < width; at += LANES) {
      real delta = load(pooled + spot * units + at);
      float *out = spread + spot * places * width + at;
      if (maximum) {
        real winner = load(kept + spot * units + at), tap = real_of(0);
        for (size_t place = 0; place < places; place++, tap += real_of(1))
          store(out + place * width, real_select(winner == tap, delta, real_of(0)));
      } else {
        delta /= real_of((float)places);
        for (size_t place = 0; place < places; place++)
          store(out + place * width,
                load(kept + (spot * places + place) * gate_stride + at) * delta);
      }
    }
  return (Matrix){spread, width};
}

static Lists own_lists(const Pass *pass, size_t count, size_t longest) {
  Entry *entries = (Entry *)own_scratch(pass, pass->space->lists);
  return (Lists){entries, (uint32_t *)(entries + count * longest), longest};
}

/* Each place's list of filters. */
static Lists list_by_place(const Op *op, const Pass *pass, size_t row) {
  const Conv conv = pass->space->stages[op->out].conv;
  const size_t units = op->units;
  const float *deltas = deltas_at(pass, op->out + 1, row), *winners = winners_at(op, pass, row);
  Lists lists = own_lists(pass, conv.spots * conv.spot_places, units);
  memset(lists.lengths, 0, conv.spots * conv.spot_places * sizeof *lists.lengths);
  for (size_t spot = 0; spot < conv.spots; spot++, deltas += units, winners += units)
    for (size_t filter = 0; filter < units; filter++) {
      size_t place = spot * conv.spot_places + (size_t)(int)winners[filter];
      uint32_t length = lists.lengths[place];
      lists.entries[place * units + length] = (Entry){(uint32_t)filter, deltas[filter]};
      lists.lengths[place] = length + (deltas[filter] != 0);
    }
  return lists;
}

/* Each filter's list of where its patches begin. */
static Lists list_by_filter(const Op *op, const Pass *pass, size_t row, Range filters) {
  const Conv conv = pass->space->stages[op->out].conv;
  const size_t units = op->units;
  const float *deltas = deltas_at(pass, op->out + 1, row), *winners = winners_at(op, pass, row);
  Lists lists = own_lists(pass, filters.end - filters.first, conv.spots);
  for (size_t filter = filters.first; filter < filters.end; filter++) {
    Entry *list = lists.entries + (filter - filters.first) * conv.spots;
    uint32_t length = 0;
    for (size_t spot = 0, at = filter; spot < conv.spots; spot++, at += units) {
      list[length] =
          (Entry){conv.places[spot * conv.spot_places + (size_t)(int)winners[at]], deltas[at]};
      length += deltas[at] != 0;
    }
    lists.lengths[filter - filters.first] = length;
  }
  return lists;
}

/* Runs a product across a whole patch, whose runs are that far apart on the right and in `out`. */
static void multiply_patches(const Op *op, Product product, size_t rows, size_t right_run,
                             size_t out_run) {
  Panels panels = fewest_panels(product.pass->space->stages[op->out].conv.run / LANES,
                                product.lists ? SPARSE_WIDTH : TILE_WIDTH);
  const float *right = product.right;
  float *out = product.out;
  for (size_t panel = 0; panel < panels.count; panel++) {
    size_t first = panel_start(panels, panel) * LANES;
    product.width = panel_width(panels, panel);
    for (size_t y = 0; y < (size_t)op->window.size_y; y++) {
      product.right = right + y * right_run + first;
      product.out = out + y * out_run + first;
      multiply(&product, (Range){0, rows});
    }
  }
}

/* The filters of a panel that exist. */
static Range panel_filters(const Op *op, Panels panels, size_t panel) {
  return (Range){panel_start(panels, panel) * LANES,
                 min_size(panel_start(panels, panel + 1) * LANES, op->units)};
}

/* Copies between a panel and its filters' patches, [filters][patch], in either direction. */
INLINE void turn_panel(const Op *op, const Stage *stage, size_t panel, float *packed,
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

static void conv_back(const Op *op, const Pass *pass) {
  const Stage *stage = &pass->space->stages[op->out];
  const Conv *conv = &stage->conv;
  Range mine = share_of(pass->worker, stage->panels.count);
  for (size_t panel = mine.first; panel < mine.end; panel++)
    turn_panel(op, stage, panel, panel_weights(op, pass, panel),
               conv->turned + panel_start(stage->panels, panel) * LANES * conv->patch, false);
  mn_team_wait(pass->worker);

  float *frame = own_scratch(pass, pass->space->frames);
  Lists lists;
  Product product = {.pass = pass,
                     .lists = conv->sparse ? &lists : NULL,
                     .left_step = 1,
                     .right = conv->turned,
                     .right_step = conv->patch,
                     .depth = op->units,
                     .ending = END_ADD,
                     .out = frame,
                     .out_rows = conv->places};
  size_t line = place_at(op->window, 1, 0);
  Range rows = own_rows(pass);
  for (size_t row = rows.first; row < rows.end; row++) {
    if (conv->sparse) {
      lists = list_by_place(op, pass, row);
    } else {
      Matrix deltas = place_deltas(op, pass, row, (Range){0, stage->panels.vectors * LANES});
      product.left = deltas.start;
      product.left_row = deltas.stride;
    }
    memset(frame, 0, conv->frame * sizeof *frame);
    multiply_patches(op, product, conv->spots * conv->spot_places, conv->run, conv->line);
    for (size_t y = 0; y < (size_t)op->window.height; y++)
      pass_gates(deltas_at(pass, op->in, row) + y * line,
                 frame + frame_margin(op, conv) + y * conv->line, line);
  }
}

static void add_to_biases(float *gradients, size_t width, Matrix deltas, size_t rows) {
  for (size_t at = 0; at < width; at += LANES)
    store(gradients + at,
          load(gradients + at) + column_sum(deltas.start + at, deltas.stride, rows));
}

/* Fills gradients[fan_in + 1][the panel's width] with their sums over some images. */
static void sum_gradients(const Op *op, const Pass *pass, size_t panel, Range rows,
                          float *gradients) {
  const Stage *stage = &pass->space->stages[op->out];
  const Conv *conv = &stage->conv;
  const Range filters = panel_filters(op, stage->panels, panel);
  const size_t width = panel_width(stage->panels, panel) * LANES;
  const size_t places = conv->spots * conv->spot_places;
  float *patches = own_scratch(pass, pass->space->sums);
  memset(gradients, 0, (op->fan_in + 1) * width * sizeof *gradients);
  if (conv->sparse)
    memset(patches, 0, width * conv->patch * sizeof *patches);
  for (size_t row = rows.first; row < rows.end; row++) {
    const float *frame = frame_of(op, pass, row);
    Matrix deltas = {0};
    if (conv->sparse) {
      Lists lists = list_by_filter(op, pass, row, filters);
      Product product = {
          pass,           .lists = &lists,       .right = frame, .right_step = 1, .ending = END_ADD,
          .out = patches, .out_row = conv->patch};
      multiply_patches(op, product, filters.end - filters.first, conv->line, conv->run);
    } else {
      deltas = place_deltas(op, pass, row, (Range){filters.first, filters.first + width});
      Product product = {.pass = pass,
                         .left = frame,
                         .left_rows = conv->taps,
                         .left_steps = conv->places,
                         .right = deltas.start,
                         .right_step = deltas.stride,
                         .depth = places,
                         .width = width / LANES,
                         .ending = END_ADD,
                         .out = gradients,
                         .out_row = width};
      multiply(&product, (Range){0, op->fan_in});
    }
    if (conv->maximum)
      deltas = (Matrix){deltas_at(pass, op->out + 1, row) + filters.first, op->units};
    if (op->bias != NO_TENSOR)
      add_to_biases(gradients + op->fan_in * width, width, deltas,
                    conv->maximum ? conv->spots : places);
  }
  if (conv->sparse)
    turn_panel(op, stage, panel, gradients, patches, true);
}

/* With no biases, theirs are zeros with gradients of zero, which no rule moves. */
static void conv_update(const Op *op, const Pass *pass) {
  enum { AT_A_TIME = 32 };
  const Stage *stage = &pass->space->stages[op->out];
  const size_t pieces = stage->conv.pieces, rows = pass->batch.rows;
  const size_t vectors = stage->panels.vectors * (op->fan_in + 1);
  float *partials = stage->conv.gradients;
  Range mine = share_of(pass->worker, pieces * stage->panels.count);
  for (size_t task = mine.first; task < mine.end; task++) {
    size_t piece = task / stage->panels.count, panel = task % stage->panels.count;
    size_t first = piece * vectors + panel_start(stage->panels, panel) * (op->fan_in + 1);
    sum_gradients(op, pass, panel, (Range){rows * piece / pieces, rows * (piece + 1) / pieces},
                  partials + first * LANES);
  }
  mn_team_wait(pass->worker);
  mine = share_of(pass->worker, vectors);
  for (size_t first = mine.first; first < mine.end; first += AT_A_TIME) {
    real gradients[AT_A_TIME];
    size_t count = min_size(AT_A_TIME, mine.end - first);
    for (size_t v = 0; v < count; v++)
      gradients[v] = column_sum(partials + (first + v) * LANES, vectors * LANES, pieces);
    learn(pass, pass->state + stage->weights + first * LANES, gradients, count);
  }
}

#endif

/* The plan `fused`, for narrow nets: shares a warpgroup's registers and a block's shared memory out
 * for fused.cuh. */
#include "backend/cuda/tiles/schedule.h"

enum {
  OTHER_REGISTERS = 24, /* for addresses and the like */
  MOST_OUTPUTS = 2 * SIDE
};

/* The most registers that the rows take: a layer's packed inputs and results, and a tile of sums,
 * with in float32 a tile of products. */
static size_t row_registers(const Schedule *schedule) {
  size_t most = 0, parts = parts_of(schedule);
  for (const TiledLayer *layer = schedule->layers + 1; layer <= schedule->layers + schedule->depth;
       layer++) {
    size_t sums = min_size(max_size(layer->columns, layer[-1].columns), SIDE) / 2;
    most = max_size(most, ((layer[-1].columns + layer->columns) / 4 + sums) * parts);
  }
  return most;
}

static size_t gradient_registers(const TiledLayer *layer) {
  size_t down = tiles_in(layer->width), across = tiles_in(layer[-1].width);
  return min_size(down * layer[-1].columns, across * layer->columns) / 2 + 2 * down;
}

/* Lays out the weights, and behind them each warpgroup's deltas and stashed values. */
static void lay_out(Schedule *schedule) {
  size_t *own = &schedule->own_bytes;
  schedule->own_at = *own = 0;
  for (size_t number = 1; number <= schedule->depth; number++) {
    TiledLayer *layer = &schedule->layers[number];
    layer->shared_at =
        take_bytes(&schedule->own_at, tiles_in(layer->width) * strip_of(schedule, number - 1));
    *own = max_size(*own, layer->on_chip * strip_of(schedule, number));
  }
  for (size_t value = 0; value < schedule->depth; value++)
    schedule->layers[value].stash_at =
        take_bytes(own, schedule->layers[value + 1].on_chip * strip_of(schedule, value));
  schedule->shared_bytes = schedule->own_at + schedule->warpgroups * *own;
}

/* Keeps as many gradients on the chip as there is room for, the smallest first. */
static void keep_gradients(Schedule *schedule, size_t registers) {
  for (;;) {
    TiledLayer *next = NULL;
    for (TiledLayer *layer = schedule->layers + 1; layer <= schedule->layers + schedule->depth;
         layer++)
      if (!layer->on_chip && (!next || gradient_registers(layer) < gradient_registers(next)))
        next = layer;
    if (!next || gradient_registers(next) > registers)
      return;
    registers -= gradient_registers(next);
    next->on_chip = true;
    lay_out(schedule);
    if (schedule->shared_bytes > mn_schedule_room(schedule)) {
      next->on_chip = false;
      return;
    }
  }
}

static void propose(Schedule proposal, bool keeping, Schedule *best) {
  size_t needed = row_registers(&proposal) + OTHER_REGISTERS, registers = registers_of(&proposal);
  if (needed > registers)
    return;
  if (keeping)
    keep_gradients(&proposal, registers - needed);
  lay_out(&proposal);
  proposal.streamed = proposal.shared_bytes > mn_schedule_room(&proposal);
  size_t bytes = proposal.streamed ? 0 : proposal.shared_bytes, widest = 1;
  for (size_t value = 0; proposal.training && value < proposal.depth; value++)
    if (!proposal.layers[value + 1].on_chip)
      widest = max_size(widest, tiles_in(proposal.layers[value].width));
  for (proposal.wide = 1; proposal.wide <= min_size(widest, registers > 128 ? 2 : 1);
       proposal.wide++)
    for (size_t split = 0; split <= proposal.training; split++) {
      proposal.split = split;
      proposal.shared_bytes = bytes;
      mn_schedule_consider(&proposal, best);
    }
}

static const char *fit(const Device *device, const Job *job, bool training, Resident *resident) {
  Schedule proposal, best = {0};
  const char *misfit = mn_schedule_begin(device, job, training, STEP, &proposal, resident);
  if (misfit)
    return misfit;
  proposal.fused = proposal.blocks_each = proposal.last_wide = 1;
  for (size_t count = 1; job->graph->outputs <= MOST_OUTPUTS && count <= MOST_WARPGROUPS; count++)
    for (size_t keeping = 0; keeping <= training; keeping++) {
      proposal.warpgroups = count;
      propose(proposal, keeping, &best);
    }
  if (!best.stage_count)
    return "the net is too wide for a warpgroup's registers";
  mn_schedule_end(&best, resident);
  return NULL;
}

const char *mn_fit_fused(const Device *device, const Job *job, Resident *resident) {
  return fit(device, job, true, resident);
}

const char *mn_fit_fused_pass(const Device *device, const Job *job, Resident *resident) {
  return fit(device, job, false, resident);
}

/* The plan `fused`, for narrow nets: shares a warpgroup's registers and a block's shared memory out
 * for fused.cuh. */
#include "backend/cuda/tiles/schedule.h"

enum {
  OTHER_REGISTERS = 24,   /* for addresses and the like */
  MOST_DERIVATIVES = 256, /* words for each thread, most of which spill */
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

/* Lays out, behind the weights, each warpgroup's deltas and stashed values. */
static void lay_out(Schedule *schedule) {
  size_t *own = &schedule->own_bytes;
  *own = 0;
  for (size_t number = 1; number <= schedule->depth; number++)
    *own = max_size(*own, schedule->layers[number].on_chip * strip_of(schedule, number));
  schedule->own_at = schedule->packed_bytes;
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
  size_t derivatives = 0;
  for (size_t number = 1; proposal.training && number < proposal.depth; number++)
    derivatives += divide_up(proposal.layers[number].columns * derivative_words(&proposal), SIDE);
  if (derivatives > MOST_DERIVATIVES)
    return;
  size_t needed = row_registers(&proposal) + OTHER_REGISTERS,
         registers = mn_schedule_registers(&proposal);
  size_t room = mn_schedule_room(&proposal), widest = 0;
  if (needed > registers)
    return;
  if (keeping)
    keep_gradients(&proposal, registers - needed);
  lay_out(&proposal);
  bool loads = false;
  for (size_t value = 0; value < proposal.depth; value++) {
    loads |= proposal.training && !proposal.layers[value + 1].on_chip;
    widest = max_size(widest, strip_of(&proposal, value));
  }
  if (!proposal.training && proposal.shared_bytes > room) {
    proposal.weight_ring = mn_ring_of(widest, 0, &proposal);
    proposal.shared_bytes = ring_bytes(proposal.weight_ring);
    loads = true;
  }
  if (loads == proposal.has_loader)
    mn_schedule_consider(proposal, best);
}

static const char *fit(const Device *device, const Job *job, bool training, Resident *resident) {
  Schedule proposal, best = {0};
  const char *misfit = mn_schedule_begin(device, job, training, CHUNK, &proposal, resident);
  if (misfit)
    return misfit;
  proposal.fused = true;
  for (size_t count = 1; job->graph->outputs <= MOST_OUTPUTS && count <= MOST_WARPGROUPS; count++)
    for (size_t keeping = 0; keeping <= training; keeping++)
      for (int loader = 0; loader < 2; loader++) {
        proposal.warpgroups = count;
        proposal.has_loader = loader;
        propose(proposal, keeping, &best);
      }
  if (!best.stage_count)
    return "the net is too large for a block's registers and shared memory";
  mn_schedule_end(&best, "fused", resident);
  return NULL;
}

const char *mn_fit_fused(const Device *device, const Job *job, Resident *resident) {
  return fit(device, job, true, resident);
}

const char *mn_fit_fused_pass(const Device *device, const Job *job, Resident *resident) {
  return fit(device, job, false, resident);
}

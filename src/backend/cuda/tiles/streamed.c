/* The plan `streamed`, for nets whose rows fit in a block's shared memory though their weights do
 * not: lays that memory out for streamed.cuh. */
#include "backend/cuda/tiles/schedule.h"

enum { FEWEST_REGISTERS = 48 }; /* beside its sums, and any tile of weights */

static void propose(Schedule proposal, Schedule *best) {
  size_t rows = CHUNK * proposal.row_chunks, parts = parts_of(&proposal), widest = 0;
  for (size_t value = 0; value <= proposal.depth; value++)
    widest = max_size(widest, tiles_in(proposal.layers[value].width));
  proposal.own_bytes = widest * strip_bytes(rows, parts);
  size_t last_value = rows * (1 + 2 * (proposal.job->graph->outputs | 1)) * sizeof(float);
  size_t held = 2 * proposal.own_bytes + last_value;
  if (proposal.warpgroups > widest ||
      (rows / 2 + (proposal.device->has_wgmma ? 0 : 16)) * parts + FEWEST_REGISTERS >
          mn_schedule_registers(&proposal))
    return;
  proposal.weight_ring =
      mn_ring_of(proposal.warpgroups * tile_bytes_of(&proposal), held, &proposal);
  proposal.own_at = ring_bytes(proposal.weight_ring);
  proposal.shared_bytes = proposal.own_at + held;
  mn_schedule_consider(proposal, best);
}

const char *mn_fit_streamed(const Device *device, const Job *job, Resident *resident) {
  Schedule proposal, best = {0};
  const char *misfit = mn_schedule_begin(device, job, true, SIDE, &proposal, resident);
  if (misfit)
    return misfit;
  proposal.has_loader = true;
  for (proposal.row_chunks = 1; proposal.row_chunks <= CHUNKS; proposal.row_chunks *= 2)
    for (proposal.warpgroups = 1; proposal.warpgroups <= MOST_WARPGROUPS; proposal.warpgroups++)
      propose(proposal, &best);
  if (!best.stage_count)
    return "a few of the net's rows do not fit in one block's shared memory";
  mn_schedule_end(&best, "streamed", resident);
  return NULL;
}

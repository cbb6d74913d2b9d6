/* The plan `tiled`, for dense layers of any width: each matmul is a stage (matmul.cuh). */
#include "backend/cuda/tiles/schedule.h"

enum { MOST_LAST_WIDE = 2 }; /* tiles of outputs that a lane has the registers for */

static const char *fit(const Device *device, const Job *job, bool training, Resident *resident) {
  /* Small patches spread a small matmul over the card, and large ones share their loads. With two
   * blocks to a multiprocessor, one multiplies during the other's epilogue. */
  static const struct {
    size_t warpgroups, wide, blocks_each;
  } patches[] = {{1, 1, 1}, {1, 1, 2}, {2, 1, 1}, {2, 1, 2}, {1, 2, 2}, {2, 2, 1},
                 {2, 2, 2}, {2, 3, 1}, {2, 4, 1}, {3, 2, 1}, {3, 3, 1}};
  Schedule proposal, best = {0};
  const char *misfit = mn_schedule_begin(device, job, training, SIDE, &proposal, resident);
  if (misfit)
    return misfit;
  size_t outputs = tiles_in(job->graph->outputs);
  bool whole_rows = !training || has_softmax(job->graph->loss);
  if (whole_rows && outputs > MOST_LAST_WIDE)
    return "a row has too many outputs";
  proposal.last_wide = whole_rows ? outputs : 1;
  for (size_t i = 0; i < COUNT(patches); i++)
    for (size_t split = 0; split <= training; split++) {
      proposal.warpgroups = patches[i].warpgroups;
      proposal.wide = patches[i].wide;
      proposal.blocks_each = patches[i].blocks_each;
      proposal.split = split;
      proposal.shared_bytes = 0;
      if (32 * proposal.wide + (proposal.bfloat16 ? 64 : 96) <= registers_of(&proposal))
        mn_schedule_consider(&proposal, &best);
    }
  if (!best.stage_count)
    return "the card has too little shared memory";
  mn_schedule_end(&best, resident);
  return NULL;
}

const char *mn_fit_tiled(const Device *device, const Job *job, Resident *resident) {
  return fit(device, job, true, resident);
}

const char *mn_fit_tiled_pass(const Device *device, const Job *job, Resident *resident) {
  return fit(device, job, false, resident);
}

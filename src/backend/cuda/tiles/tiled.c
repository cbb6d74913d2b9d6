/* The plan `tiled`, for dense layers of any width: each matmul is a stage (matmul.cuh). */
#include "backend/cuda/tiles/schedule.h"

enum { MOST_LAST_WIDE = 2 }; /* tiles of outputs that a lane has the registers for */

static const char *fit(const Device *device, const Job *job, bool training, Resident *resident) {
  Schedule proposal, best = {0};
  const char *misfit = mn_schedule_begin(device, job, training, SIDE, &proposal, resident);
  if (misfit)
    return misfit;
  size_t outputs = tiles_in(job->graph->outputs);
  bool whole_rows = !training || has_softmax(job->graph->loss);
  if (whole_rows && outputs > MOST_LAST_WIDE)
    return "a row has too many outputs";
  proposal.last_wide = whole_rows ? outputs : 1;
  proposal.has_loader = true;
  for (proposal.warpgroups = 1; proposal.warpgroups <= MOST_WARPGROUPS; proposal.warpgroups++)
    mn_schedule_consider(proposal, &best);
  if (!best.stage_count)
    return "the card has too little shared memory";
  mn_schedule_end(&best, "tiled", resident);
  return NULL;
}

const char *mn_fit_tiled(const Device *device, const Job *job, Resident *resident) {
  return fit(device, job, true, resident);
}

const char *mn_fit_tiled_pass(const Device *device, const Job *job, Resident *resident) {
  return fit(device, job, false, resident);
}

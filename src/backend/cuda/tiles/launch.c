/* Launches stages.cu. In layout.extra is what has been prepared for the members' steps, and for
 * their passes. Then come the counters and the scratch memory of one launch, which steps and passes
 * share. */
#include "backend/cuda/tiles/launch.h"

#include "backend/cuda/modules.h"
#include "backend/cuda/tiles/format.h"
#include "backend/cuda/tiles/range.h"

#include <math.h>

/* A pass has one of a few sizes, so that a net is not compiled again for each number of rows. */
enum { FEW_ROWS = 512, MOST_ROWS = 1 << 18, PASS_BYTES = 1 << 28 };

enum {
  FEWEST_IN_PARTITION = 2,
  FEWEST_STAGGERED_STEPS = 12 /* which repay the wait at the start */
};

static size_t members_at_once(const Job *job) {
  return min_size(job->member_count, MOST_TILED_MEMBERS);
}

static size_t launch_bytes(const Job *job, const Resident *resident) {
  return members_at_once(job) * (COUNTER_BYTES + resident->exchange_bytes);
}

size_t mn_tiles_bytes(const Job *job, const Resident *steps, const Resident *pass) {
  return job->member_count * (steps->prepared_bytes + pass->prepared_bytes) +
         max_size(launch_bytes(job, steps), launch_bytes(job, pass));
}

static const char *fit_pass(Fit *fit, const Device *device, const Job *job, Job pass,
                            Resident *resident) {
  for (pass.batch = FEW_ROWS; pass.batch < min_size(job->pass_rows, MOST_ROWS);)
    pass.batch *= 8;
  size_t results = sizeof(RowMetrics) + job->graph->outputs * sizeof(float);
  for (;; pass.batch /= 2) {
    const char *misfit = fit(device, &pass, resident);
    resident->pass_rows = pass.batch;
    size_t bytes = launch_bytes(job, resident) + job->member_count * pass.batch * results;
    if (misfit || bytes <= PASS_BYTES || pass.batch <= FEW_ROWS)
      return misfit;
  }
}

const char *mn_tiles_fit_pass(const Device *device, const Job *job, minnow_element element,
                              Resident *resident) {
  const Job pass = {.graph = job->graph,
                    .members = job->members,
                    .cohort_size = job->member_count,
                    .training = &(Dataset){.element = element},
                    .precision = job->training ? PRECISION_FLOAT32 : job->precision};
  if (job->plan && mn_plan_allowed(job, "walk"))
    return "the walk is asked for";
  const char *misfit = job->training || job->members->rules ? NULL : mn_tiles_check_range(job);
  if (misfit)
    return misfit;
  if (!(job->plan && mn_plan_allowed(job, "tiled")) &&
      !fit_pass(mn_fit_fused_pass, device, job, pass, resident))
    return NULL;
  return fit_pass(mn_fit_tiled_pass, device, job, pass, resident);
}

static Buffer from_member(Buffer buffer, size_t member) {
  return (Buffer){.start = buffer.start + member * buffer.stride, .stride = buffer.stride};
}

/* The most partitions whose numbers of members are within an eighth of each other. */
static unsigned partitions_for(const Resident *resident, size_t members) {
  size_t count =
      min_size(resident->partitions, min_size(resident->blocks, members) / FEWEST_IN_PARTITION);
  while (count > 1 && 8 * round_up(members, count) > 9 * members)
    count--;
  return (unsigned)max_size(count, 1);
}

/* Launches for the `active` members, or with NULL for all. */
static Status start(Card *card, Program *program, const Dataset *data, TiledRun all,
                    const bool *active) {
  const Job *job = card->gpu.base.job;
  const GpuLayout *layout = &card->gpu.layout;
  const GpuData *uploaded = data->uploaded;
  const Resident *resident = &program->resident;
  TRY(mn_card_load(card, (Wanted){.program = program}));
  all.data = uploaded->rows;
  const Buffer steps = {.start = layout->extra, .stride = card->programs->resident.prepared_bytes};
  const Buffer passes = {.start = from_member(steps, job->member_count).start,
                         .stride = card->passes->resident.prepared_bytes};
  all.prepared = program == card->programs ? steps : passes;
  all.counters = from_member(passes, job->member_count).start;
  all.scratch = (Buffer){.start = all.counters + members_at_once(job) * COUNTER_BYTES,
                         .stride = resident->exchange_bytes};
  for (size_t first = 0; first < job->member_count; first += MOST_TILED_MEMBERS) {
    TiledRun run = all;
    for (size_t i = 0; i < min_size(job->member_count - first, MOST_TILED_MEMBERS); i++)
      if (!active || active[first + i])
        run.numbers[run.member_count++] = (unsigned char)i;
    if (!run.member_count)
      continue;
    run.partitions =
        run.count < FEWEST_STAGGERED_STEPS ? 1 : partitions_for(resident, run.member_count);
    double step = resident->step_seconds * run.member_count / (double)resident->members_at_once;
    run.stagger = (unsigned)(fmin(step, 1) * H100_CLOCK / run.partitions);
    run.members = from_member(layout->members, first);
    run.state = from_member(layout->state, first);
    run.prepared = from_member(all.prepared, first);
    run.out = from_member(all.out, first);
    DevicePointer rows = uploaded->memory;
    void *arguments[] = {&card->memory, &rows, &run};
    const Loaded *kernel = &program->kernel;
    if (!resident->waits || run.prepares) {
      TRY(CUDA(cuLaunchKernel, kernel->function, (unsigned)resident->blocks, 1, 1, kernel->threads,
               1, 1, kernel->shared_bytes, card->stream, arguments, NULL));
      continue;
    }
    TRY(card->gpu.runtime->fill(&card->gpu, run.counters, 0, members_at_once(job) * COUNTER_BYTES));
    TRY(CUDA(cuLaunchCooperativeKernel, kernel->function, (unsigned)resident->blocks, 1, 1,
             kernel->threads, 1, 1, kernel->shared_bytes, card->stream, arguments));
  }
  return MINNOW_OK;
}

static Status start_training_kernel(Card *card, TiledRun run) {
  return ON_CARD(card->device.index, start(card, card->programs, card->gpu.base.job->training, run,
                                           run.prepares ? NULL : card->gpu.active));
}

Status mn_tiles_settle(Card *card, size_t arrays, bool changing) {
  if (card->is_padded && card->settled_arrays < arrays) {
    TRY(start_training_kernel(card, (TiledRun){.prepares = (int)arrays, .restores = true}));
    card->settled_arrays = arrays;
  }
  card->is_padded &= !changing;
  card->is_packed &= !changing;
  return MINNOW_OK;
}

Status mn_tiles_run(Card *card, uint64_t epoch, size_t first, size_t count) {
  if (!count)
    return MINNOW_OK;
  if (!card->is_padded)
    TRY(start_training_kernel(card, (TiledRun){.prepares = (int)state_arrays(card->gpu.base.job)}));
  card->is_padded = true;
  card->is_packed = false;
  card->settled_arrays = 0;
  TRY(start_training_kernel(card, (TiledRun){.epoch = epoch,
                                             .first = (unsigned)first,
                                             .count = (unsigned)count,
                                             .take = TAKE_STEP}));
  return card->gpu.runtime->repeat_step(&card->gpu, 0); /* only waits for the stream */
}

Status mn_tiles_launch_pass(Gpu *gpu, const OpList *list, const Dataset *data, RowPart part,
                            size_t first, size_t most) {
  Card *card = (Card *)gpu;
  const bool scores = list == &gpu->base.job->graph->score;
  const TiledRun run = {.out = scores ? gpu->layout.row_metrics : gpu->layout.outputs,
                        .first = (unsigned)first,
                        .count = (unsigned)most,
                        .take = take_of(part),
                        .scores = scores};
  if (!card->is_packed)
    TRY(ON_CARD(card->device.index,
                start(card, pass_for(card, data), data, (TiledRun){.prepares = 1}, NULL)));
  card->is_packed = true;
  return ON_CARD(card->device.index,
                 start(card, pass_for(card, data), data, run, scores ? gpu->active : NULL));
}

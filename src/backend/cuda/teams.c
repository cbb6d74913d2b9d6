/* Launches the kernel of team.cuh. */
#include "backend/cuda/teams.h"

#include "backend/cuda/modules.h"
#include "backend/cuda/team_launch.h"

static Status start(Card *card, const Dataset *data, TeamRun run) {
  const Job *job = card->gpu.base.job;
  const GpuLayout *layout = &card->gpu.layout;
  const GpuData *uploaded = data->uploaded;
  Program *program = &card->programs[data->element != job->training->element];
  const Resident *resident = &program->resident;
  TRY(mn_card_load(card, (Wanted){.program = program}));
  run.data = uploaded->rows;
  run.members = layout->members.start;
  run.state = layout->state.start;
  run.kept = layout->kept.start;
  run.spill = layout->extra;
  run.chosen = run.task >= TASK_KEEP ? layout->chosen.start : layout->active.start;
  run.reports = layout->reports.start;
  run.member_count = (unsigned)job->member_count;
  DevicePointer rows = uploaded->memory;
  TRY(CUDA(cuLaunchKernel, program->kernel.function,
           (unsigned)divide_up(job->member_count, resident->members_each), 1, 1,
           (unsigned)resident->threads, 1, 1, (unsigned)resident->shared_bytes, card->stream,
           (void *[]){&card->memory, &rows, &run}, NULL));
  return CUDA(cuStreamSynchronize, card->stream);
}

static Status launch(Card *card, const Dataset *data, TeamRun run) {
  return ON_CARD(card->device.index, start(card, data, run));
}

/* Launches with a report of `size` bytes for each member, which is uploaded and read back. */
static Status launch_with(Card *card, const Dataset *data, TeamRun run, void *reports,
                          size_t size) {
  Gpu *gpu = &card->gpu;
  size *= gpu->base.job->member_count;
  TRY(gpu->runtime->write(gpu, gpu->layout.reports.start, reports, size));
  TRY(launch(card, data, run));
  return gpu->runtime->read(gpu, gpu->layout.reports.start, reports, size);
}

Status mn_teams_run(Card *card, uint64_t epoch, size_t first, size_t count) {
  return launch(
      card, card->gpu.base.job->training,
      (TeamRun){
          .task = TASK_RUN, .epoch = epoch, .first = (unsigned)first, .count = (unsigned)count});
}

Status mn_teams_run_epochs(Population *population, size_t count, EarlyStopState *stop_states) {
  TeamRun run = {.task = TASK_RUN_EPOCHS, .count = (unsigned)min_size(count, UINT32_MAX)};
  return count ? launch_with((Card *)population, population->job->training, run, stop_states,
                             sizeof *stop_states)
               : MINNOW_OK;
}

Status mn_teams_evaluate(Card *card, const Dataset *data, RowPart part, size_t first, size_t count,
                         MetricSums *metric_sums) {
  TeamRun run = {.task = TASK_EVALUATE,
                 .take = take_of(part),
                 .first = (unsigned)first,
                 .count = (unsigned)count};
  return launch_with(card, data, run, metric_sums, sizeof *metric_sums);
}

Status mn_teams_keep(Card *card, const bool *which, bool back) {
  TRY(mn_gpu_choose(&card->gpu, which));
  return launch(card, card->gpu.base.job->training,
                (TeamRun){.task = back ? TASK_KEEP_BACK : TASK_KEEP});
}

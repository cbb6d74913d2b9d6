/* Joins a job's two trunks to the walk. They lie in layout.extra, each with all of its members. */
#include "backend/cuda/planes/launch.h"

#include "backend/cuda/resident.h"

/* The trunk is cut short before a stage that does not fit, and the walk takes over there. */
Status mn_planes_fit(const Device *device, const Job *job, Trunks *trunks, const char **misfit) {
  *misfit = device->generation < TENSOR_GENERATION || !device->multiprocessors
                ? "the card has no tensor cores for it"
                : NULL;
  for (size_t limit = SIZE_MAX; !*misfit;) {
    const size_t last = mn_trunk_end(&job->graph->predict, limit);
    if (!last) {
      *misfit = "the net does not begin with a convolution that fits the card";
      break;
    }
    limit = SIZE_MAX;
    for (size_t i = job->training ? STEP_TRUNK : PASS_TRUNK; i < TRUNKS; i++) {
      mn_trunk_release(&trunks->of[i]);
      trunks->of[i] = (Trunk){.last = last};
      TRY(mn_trunk_plan(device, job, i == STEP_TRUNK, &trunks->of[i]));
      limit = min_size(limit, trunks->of[i].misfit);
    }
    if (limit == SIZE_MAX)
      break;
  }
  return MINNOW_OK;
}

void mn_planes_release(Trunks *trunks) {
  for (size_t i = 0; i < TRUNKS; i++)
    mn_trunk_release(&trunks->of[i]);
}

GpuNeeds mn_planes_needs(const Job *job, const Trunks *trunks) {
  const Trunk *step = &trunks->of[STEP_TRUNK], *pass = &trunks->of[PASS_TRUNK];
  return (GpuNeeds){.extra_bytes = job->member_count * (step->bytes + pass->bytes),
                    .pass_rows = pass->rows,
                    .trunk = pass->last};
}

Status mn_planes_plan(const Device *device, const Job *job, Plan *plan, const char **misfit) {
  Trunks trunks = {0};
  Status status = mn_planes_fit(device, job, &trunks, misfit);
  if (!status && !*misfit) {
    const Trunk *step = &trunks.of[STEP_TRUNK], *pass = &trunks.of[PASS_TRUNK];
    status = mn_gpu_estimate(device, job, mn_planes_needs(job, &trunks), plan);
    plan->precision = job->precision;
    plan->group_size = step->group_size;
    plan->step_seconds += 1.15 * step->seconds; /* as measured beside the walk on small nets */
    plan->row_seconds += pass->seconds;
  }
  mn_planes_release(&trunks);
  return status;
}

void mn_planes_place(const Gpu *gpu, Trunks *trunks) {
  Offset start = gpu->layout.extra;
  for (Trunk *trunk = trunks->of; trunk < trunks->of + TRUNKS; trunk++) {
    if (trunk->stages)
      mn_trunk_place(trunk, &gpu->layout, start);
    start += gpu->base.job->member_count * trunk->bytes;
  }
}

const TrunkKernel *mn_planes_kernel(const Trunks *trunks, size_t number, const Trunk **trunk) {
  const size_t in_step = trunks->of[STEP_TRUNK].kernel_count;
  *trunk = &trunks->of[number < in_step ? STEP_TRUNK : PASS_TRUNK];
  return &(*trunk)->kernels[number < in_step ? number : number - in_step];
}

StageLaunch mn_planes_argument(const Gpu *gpu, const Trunks *trunks, size_t number) {
  const Trunk *trunk;
  const TrunkKernel *kernel = mn_planes_kernel(trunks, number, &trunk);
  const TrunkStage *stage = &trunk->stages[kernel->stage];
  StageLaunch argument = {.own = stage->memory, .before.value = gpu->layout.values[0]};
  if (kernel->stage > 0)
    argument.before = stage[-1].memory;
  if (kernel->stage > 1)
    argument.earlier = stage[-2].memory;
  argument.other =
      trunk->stages[kernel->shape.pass == FORWARD ? stage->skip : stage[-1].adder].memory;
  return argument;
}

Status mn_planes_launch(Gpu *gpu, const Trunks *trunks, const OpList *list, size_t op,
                        const Dataset *data, Launch *launch, double *seconds) {
  const bool steps = list == &gpu->base.job->graph->step;
  const Trunk *trunk = &trunks->of[steps ? STEP_TRUNK : PASS_TRUNK];
  const size_t first = ALL_KERNELS + (steps ? 0 : trunks->of[STEP_TRUNK].kernel_count);
  const bool on_side_stream = launch->on_side_stream;
  for (size_t i = 0; i < trunk->kernel_count; i++) {
    const TrunkKernel *kernel = &trunk->kernels[i];
    if (kernel->op != op)
      continue;
    launch->on_side_stream = on_side_stream && kernel->shape.pass == UPDATE;
    launch->partials = trunk->stages[kernel->stage].partials;
    launch->splits = (int)kernel->splits;
    TRY(mn_gpu_start(gpu, first + i, kernel->blocks, data, launch, seconds));
    if (kernel->shape.pass == UPDATE)
      TRY(mn_gpu_apply_by_unit(gpu, data, launch, seconds));
  }
  return MINNOW_OK;
}

/* CUDA as a GpuRuntime, with steps replayed from CUDA graphs; and the launches of a resident
 * kernel. */
#include "backend/cuda/card.h"

#include "backend/cuda/modules.h"
#include "backend/cuda/resident_launch.h"
#include "backend/cuda/tiles/launch.h"
#include "math/random.h"

#include <stdlib.h>

enum { GRAPH_LAUNCHES = 256 };         /* in the CUDA graph of many steps, roughly */
enum { EARLY_LAUNCH_GENERATION = 90 }; /* see entry.cuh */

static Status fill(Gpu *gpu, Offset offset, unsigned char byte, size_t size) {
  Card *card = (Card *)gpu;
  return ON_CARD(card->device.index,
                 CUDA(cuMemsetD8Async, card->memory + offset, byte, size, card->stream));
}

/* Waits for the stream, unless the call that gave `status` failed. */
static Status then_wait(const Card *card, Status status) {
  return status ? status : CUDA(cuStreamSynchronize, card->stream);
}

static Status write_memory(Gpu *gpu, Offset offset, const void *from, size_t size) {
  Card *card = (Card *)gpu;
  return ON_CARD(card->device.index, then_wait(card, CUDA(cuMemcpyHtoDAsync, card->memory + offset,
                                                          from, size, card->stream)));
}

static Status read_memory(Gpu *gpu, Offset offset, void *to, size_t size) {
  Card *card = (Card *)gpu;
  return ON_CARD(
      card->device.index,
      then_wait(card, CUDA(cuMemcpyDtoHAsync, to, card->memory + offset, size, card->stream)));
}

/* Makes one stream wait for all that is in another so far. */
static Status follow(Card *card, void *stream, void *leader) {
  TRY(CUDA(cuEventRecord, card->event, leader));
  return CUDA(cuStreamWaitEvent, stream, card->event, 0);
}

static Status start_kernel(Card *card, size_t kernel, size_t members, DevicePointer rows,
                           Launch *op) {
  const bool in_trunk = kernel >= ALL_KERNELS;
  StageLaunch stages;
  if (in_trunk)
    stages = mn_planes_argument(&card->gpu, &card->trunks, kernel - ALL_KERNELS);
  void *arguments[] = {&card->memory, &rows, op, &stages};
  if (op->joins_streams && card->forked)
    TRY(follow(card, card->stream, card->side_stream));
  if (op->on_side_stream) {
    card->forked = true;
    TRY(follow(card, card->side_stream, card->stream));
  }
  const Loaded *loaded =
      in_trunk ? &card->trunk_kernels[kernel - ALL_KERNELS] : &card->kernels[kernel];
  void *stream = op->on_side_stream ? card->side_stream : card->stream;
  if (card->compiler.target < EARLY_LAUNCH_GENERATION || !mn_driver.cuLaunchKernelEx)
    return CUDA(cuLaunchKernel, loaded->function, op->groups, (unsigned)members, 1, loaded->threads,
                1, 1, loaded->shared_bytes, stream, arguments, NULL);
  const LaunchAttribute early = {CU_LAUNCH_PROGRAMMATIC_SERIALIZATION, .value = {true}};
  const LaunchConfig config = {{op->groups, (unsigned)members, 1},
                               {loaded->threads, 1, 1},
                               loaded->shared_bytes,
                               stream,
                               &early,
                               1};
  return CUDA(cuLaunchKernelEx, &config, loaded->function, arguments, NULL);
}

static Status time_kernel(Card *card, size_t kernel, size_t members, DevicePointer rows, Launch op,
                          double *seconds) {
  for (size_t i = 0; i < COUNT(card->stopwatch); i++)
    if (!card->stopwatch[i])
      TRY(CUDA(cuEventCreate, &card->stopwatch[i], 0));
  op.on_side_stream = false;
  TRY(CUDA(cuEventRecord, card->stopwatch[0], card->stream));
  TRY(start_kernel(card, kernel, members, rows, &op));
  TRY(then_wait(card, CUDA(cuEventRecord, card->stopwatch[1], card->stream)));
  float milliseconds;
  TRY(CUDA(cuEventElapsedTime, &milliseconds, card->stopwatch[0], card->stopwatch[1]));
  *seconds += 1e-3 * milliseconds;
  return MINNOW_OK;
}

static Status launch(Gpu *gpu, size_t kernel, size_t members, const GpuData *data, Launch *op,
                     double *seconds) {
  Card *card = (Card *)gpu;
  return ON_CARD(card->device.index,
                 seconds ? time_kernel(card, kernel, members, data->memory, *op, seconds)
                         : start_kernel(card, kernel, members, data->memory, op));
}

static Status replay(Card *card, size_t count) {
  for (const CudaGraph *cuda_graph = card->graphs; count; cuda_graph++)
    for (; count >= cuda_graph->steps; count -= cuda_graph->steps)
      TRY(CUDA(cuGraphLaunch, cuda_graph->executable, card->stream));
  return MINNOW_OK;
}

static Status repeat_step(Gpu *gpu, size_t count) {
  Card *card = (Card *)gpu;
  return ON_CARD(card->device.index, then_wait(card, replay(card, count)));
}

static Status launch_trunk(Gpu *gpu, const OpList *list, size_t op, const Dataset *data,
                           Launch *described, double *seconds) {
  return mn_planes_launch(gpu, &((Card *)gpu)->trunks, list, op, data, described, seconds);
}

static const GpuRuntime runtime = {fill,   write_memory, read_memory,
                                   launch, repeat_step,  launch_trunk};

static Status launch_step(Card *card) {
  TRY(mn_gpu_launch_step(&card->gpu, NULL));
  return card->forked ? follow(card, card->stream, card->side_stream) : MINNOW_OK;
}

static Status record(Card *card, size_t steps, CudaGraph *cuda_graph) {
  cuda_graph->steps = steps;
  TRY(CUDA(cuStreamBeginCapture, card->stream, CU_CAPTURE_THREAD_LOCAL));
  Status status = MINNOW_OK;
  for (size_t step = 0; !status && step < steps; step++)
    status = launch_step(card);
  void *recording = NULL;
  int ended = mn_driver.cuStreamEndCapture(card->stream, &recording);
  if (!status)
    status = mn_cuda_check(ended, "cuStreamEndCapture");
  if (!status)
    status = CUDA(cuGraphInstantiateWithFlags, &cuda_graph->executable, recording, 0);
  if (recording)
    mn_driver.cuGraphDestroy(recording);
  return status;
}

static Status set_up(Card *card) {
  const Job *job = card->gpu.base.job;
  TRY(CUDA(cuStreamCreate, &card->stream, CU_STREAM_NON_BLOCKING));
  TRY(mn_cuda_allocate(card->gpu.layout.arena.bytes, &card->memory));
  TRY(mn_gpu_prepare(&card->gpu));
  if (!job->training)
    return MINNOW_OK;
  bool walks = !card->programs->resident.blocks;
  TRY(mn_card_load(
      card, (Wanted){.program = walks ? NULL : card->programs,
                     .pass = card->passes->misfit ? NULL : pass_for(card, job->training),
                     .lists = {has_teams(card) || !card->passes->misfit ? NULL : &job->graph->score,
                               walks ? &job->graph->step : NULL},
                     .keep = job->keeps && !has_teams(card),
                     .average = job->averages}));
  if (!walks)
    return MINNOW_OK;
  TRY(CUDA(cuStreamCreate, &card->side_stream, CU_STREAM_NON_BLOCKING));
  TRY(CUDA(cuEventCreate, &card->event, CU_EVENT_DISABLE_TIMING));
  TRY(record(card, divide_up(GRAPH_LAUNCHES, job->graph->step.count), &card->graphs[0]));
  return record(card, 1, &card->graphs[1]);
}

/* A net that trains under any plan outside tiles/ gets no forward pass of its own. The walk's dense
 * kernels are the same for all nets, so they are usually in the cache. */
GpuNeeds mn_card_needs(const Device *device, const Job *job, const Resident *steps, Program *pass) {
  GpuNeeds needs = {.extra_bytes =
                        steps->exchange_bytes * (steps->members_each ? job->member_count : 1),
                    .no_graph = steps->members_each,
                    .own_steps = steps->blocks};
  pass->misfit = job->training && !steps->members_at_once
                     ? "the walk scores it"
                     : mn_tiles_fit_pass(device, job, MINNOW_FLOAT32, &pass->resident);
  if (pass->misfit)
    pass->resident = (Resident){0};
  needs.pass_rows = pass->resident.pass_rows;
  needs.own_passes = !pass->misfit;
  if (steps->members_at_once || needs.pass_rows)
    needs.extra_bytes = mn_tiles_bytes(job, steps, &pass->resident);
  return needs;
}

static Status lay_out_planes(Card *card) {
  const Job *job = card->gpu.base.job;
  const char *misfit;
  TRY(mn_planes_fit(&card->device, job, &card->trunks, &misfit));
  if (misfit)
    return FAIL(MINNOW_BAD_USAGE, "the planes plan is no use: %s", misfit);
  card->passes->misfit = "the walk scores it";
  TRY(ALLOCATE(card->trunk_kernels, trunk_kernel_count(&card->trunks)));
  TRY(mn_gpu_lay_out(&card->gpu, &card->device, mn_planes_needs(job, &card->trunks)));
  mn_planes_place(&card->gpu, &card->trunks);
  return MINNOW_OK;
}

static Status lay_out(Card *card, Fit *fit) {
  const Job *job = card->gpu.base.job;
  const Device *device = &card->device;
  Program *own = &card->programs[0], *other = &card->programs[1];
  if (fit)
    own->misfit = fit(device, job, &own->resident);
  if (fit && has_teams(card)) {
    Dataset data = {.element =
                        job->training->element == MINNOW_UINT8 ? MINNOW_FLOAT32 : MINNOW_UINT8};
    Job scoring = *job;
    scoring.training = &data;
    other->misfit = fit(device, &scoring, &other->resident);
  }
  GpuNeeds needs = mn_card_needs(device, job, &own->resident, &card->passes[0]);
  needs.extra_bytes =
      max_size(needs.extra_bytes, other->resident.exchange_bytes * job->member_count);
  if (!card->passes->misfit)
    card->passes[1].misfit =
        mn_tiles_fit_pass(device, job, MINNOW_UINT8, &card->passes[1].resident);
  return mn_gpu_lay_out(&card->gpu, device, needs);
}

Status mn_card_create(const Device *device, const Compiler *compiler, const Job *job, Fit *fit,
                      bool planes, Population **population) {
  Card *card;
  TRY(ALLOCATE(card, 1));
  *population = &card->gpu.base;
  card->gpu.base.job = job;
  card->gpu.runtime = &runtime;
  card->device = *device;
  card->compiler = *compiler;
  TRY(planes ? lay_out_planes(card) : lay_out(card, fit));
  return ON_CARD(card->device.index, set_up(card));
}

static Status tear_down(Card *card) {
  for (size_t i = 0; i < COUNT(card->graphs); i++)
    if (card->graphs[i].executable)
      mn_driver.cuGraphExecDestroy(card->graphs[i].executable);
  if (card->memory)
    mn_driver.cuMemFree(card->memory);
  mn_card_unload(card);
  void *events[] = {card->event, card->stopwatch[0], card->stopwatch[1]};
  for (size_t i = 0; i < COUNT(events); i++)
    if (events[i])
      mn_driver.cuEventDestroy(events[i]);
  if (card->side_stream)
    mn_driver.cuStreamDestroy(card->side_stream);
  mn_driver.cuStreamDestroy(card->stream);
  return MINNOW_OK;
}

void mn_card_destroy(Population *population) {
  Card *card = (Card *)population;
  if (card->stream)
    (void)ON_CARD(card->device.index, tear_down(card));
  mn_gpu_release(&card->gpu);
  mn_planes_release(&card->trunks);
  free(card->trunk_kernels);
  free(card);
}

/* A cooperative launch, of no more clusters than the card holds at once. That number varies even
 * among cards of one model, and the kernel takes any. */
static Status launch_together(Card *card, void **arguments) {
  const Loaded *kernel = &card->programs->kernel;
  const unsigned blocks = (unsigned)card->programs->resident.blocks;
  const int cluster = (int)card->programs->resident.cluster;
  if (cluster <= 1)
    return CUDA(cuLaunchCooperativeKernel, kernel->function, blocks, 1, 1, kernel->threads, 1, 1,
                kernel->shared_bytes, card->stream, arguments);
  const LaunchAttribute attributes[] = {{CU_LAUNCH_CLUSTER_SIZE, .value = {cluster, 1, 1}},
                                        {CU_LAUNCH_COOPERATIVE, .value = {true}}};
  LaunchConfig config = {{blocks, 1, 1},       {kernel->threads, 1, 1},
                         kernel->shared_bytes, card->stream,
                         attributes,           COUNT(attributes)};
  if (!card->clusters) {
    TRY(CUDA(cuFuncSetAttribute, kernel->function, CU_FUNCTION_LARGE_CLUSTERS, true));
    TRY(CUDA(cuOccupancyMaxActiveClusters, &card->clusters, kernel->function, &config));
  }
  config.grid[0] = (unsigned)min_size(blocks, (size_t)card->clusters * (size_t)cluster);
  return CUDA(cuLaunchKernelEx, &config, kernel->function, arguments, NULL);
}

static Status launch_resident(Card *card, uint64_t epoch, size_t first, size_t count) {
  const Job *job = card->gpu.base.job;
  const GpuLayout *layout = &card->gpu.layout;
  const GpuData *data = job->training->uploaded;
  const Resident *resident = &card->programs->resident;
  for (size_t i = 0; i < job->member_count; i++) {
    size_t steps = divide_up(job->members[i].training, job->batch);
    if (!card->gpu.active[i] || first >= steps)
      continue;
    ResidentRun run = {.member = card->gpu.members.table[i],
                       .data = data->rows,
                       .state = layout->state.start + i * layout->state.stride,
                       .exchange = layout->extra,
                       .epoch = epoch,
                       .shuffle_key = shuffle_key(job->members[i].seed, epoch),
                       .first = (unsigned)first,
                       .count = (unsigned)min_size(count, steps - first),
                       .shuffle = job->shuffle};
    DevicePointer rows = data->memory;
    void *arguments[] = {&card->memory, &rows, &run};
    TRY(fill(&card->gpu, layout->extra, 0, resident->exchange_bytes));
    TRY(launch_together(card, arguments));
  }
  return MINNOW_OK;
}

Status mn_card_run_resident(Card *card, uint64_t epoch, size_t first, size_t count) {
  return ON_CARD(card->device.index, then_wait(card, launch_resident(card, epoch, first, count)));
}

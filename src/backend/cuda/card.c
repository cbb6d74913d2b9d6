/* CUDA as a GpuRuntime, with steps replayed from graphs; and the launches of a resident kernel. */
#include "backend/cuda/card.h"

#include "backend/cuda/resident_launch.h"
#include "backend/gpu/convs.h"
#include "base/profile.h"
#include "formulas/random.h"

#include <stdlib.h>

enum { GRAPH_LAUNCHES = 256 }; /* about as many as the longer graph holds */

static Status fill(Gpu *gpu, Offset offset, unsigned char byte, size_t size) {
  Card *card = (Card *)gpu;
  return ON_CARD(card->device.index,
                 CUDA(cuMemsetD8Async, card->memory + offset, byte, size, card->stream));
}

/* Waits for the stream, unless what was to go into it failed. */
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
  void *arguments[] = {&card->memory, &rows, op};
  if (op->aside) {
    card->forked = true;
    TRY(follow(card, card->side_stream, card->stream));
  }
  return CUDA(cuLaunchKernel, card->kernels[kernel], op->groups, (unsigned)members, 1,
              LARGEST_GROUP, 1, 1, 0, op->aside ? card->side_stream : card->stream, arguments,
              NULL);
}

static Status time_kernel(Card *card, size_t kernel, size_t members, DevicePointer rows, Launch op,
                          double *seconds) {
  for (size_t i = 0; i < COUNT(card->stopwatch); i++)
    if (!card->stopwatch[i])
      TRY(CUDA(cuEventCreate, &card->stopwatch[i], 0));
  op.aside = false;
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
  for (const Graph *graph = card->graphs; count; graph++)
    for (; count >= graph->steps; count -= graph->steps)
      TRY(CUDA(cuGraphLaunch, graph->executable, card->stream));
  return MINNOW_OK;
}

static Status repeat_step(Gpu *gpu, size_t count) {
  Card *card = (Card *)gpu;
  return ON_CARD(card->device.index, then_wait(card, replay(card, count)));
}

static const GpuRuntime runtime = {fill, write_memory, read_memory, launch, repeat_step};

static Status launch_step(Card *card) {
  TRY(mn_gpu_launch_step(&card->gpu, NULL));
  return card->forked ? follow(card, card->stream, card->side_stream) : MINNOW_OK;
}

static Status record(Card *card, size_t steps, Graph *graph) {
  graph->steps = steps;
  TRY(CUDA(cuStreamBeginCapture, card->stream, CU_CAPTURE_THREAD_LOCAL));
  Status status = MINNOW_OK;
  for (size_t step = 0; !status && step < steps; step++)
    status = launch_step(card);
  void *recording = NULL;
  int ended = mn_driver.cuStreamEndCapture(card->stream, &recording);
  if (!status)
    status = mn_cuda_check(ended, "cuStreamEndCapture");
  if (!status)
    status = CUDA(cuGraphInstantiateWithFlags, &graph->executable, recording, 0);
  if (recording)
    mn_driver.cuGraphDestroy(recording);
  return status;
}

static Status load_module(const Compiler *compiler, const char *source, void **module) {
  void *cubin;
  TRY(TIMED(NULL, PHASE_COMPILING, mn_compile(compiler, source, &cubin)));
  Status status = CUDA(cuModuleLoadData, module, cubin);
  free(cubin);
  return status;
}

static Status load_convs(Card *card, const Compiler *compiler) {
  const Job *job = card->gpu.base.job;
  const OpList *list = job->training ? &job->walk->step : &job->walk->predict;
  char *source;
  TRY(mn_conv_source(job->walk, LARGEST_GROUP, list, &source));
  Status status = source ? load_module(compiler, source, &card->conv_module) : MINNOW_OK;
  free(source);
  for (const Op *op = list->ops; !status && op < list->ops + list->count; op++)
    if (is_conv(op))
      status = CUDA(cuModuleGetFunction, &card->kernels[KERNEL_COUNT + mn_conv_number(op)],
                    card->conv_module, mn_conv_name(op).text);
  return status;
}

Status mn_card_load(Card *card, Program *program) {
  if (program->kernel)
    return MINNOW_OK;
  if (program->misfit)
    return FAIL(MINNOW_BAD_USAGE, "the plan cannot take rows of that type: %s", program->misfit);
  TRY(load_module(&card->compiler, program->resident.source, &program->module));
  TRY(CUDA(cuModuleGetFunction, &program->kernel, program->module, program->resident.name));
  return CUDA(cuFuncSetAttribute, program->kernel, CU_FUNCTION_MAX_DYNAMIC_SHARED,
              (int)program->resident.shared_bytes);
}

static Status set_up(Card *card, const Compiler *compiler) {
  const Job *job = card->gpu.base.job;
  TRY(CUDA(cuStreamCreate, &card->stream, CU_STREAM_NON_BLOCKING));
  TRY(mn_cuda_allocate(card->gpu.layout.arena.bytes, &card->memory));
  TRY(mn_gpu_prepare(&card->gpu));
  if (has_teams(card))
    return mn_card_load(card, card->programs);
  TRY(load_module(compiler, WALK_SOURCE, &card->walk_module));
  for (Kernel i = 0; i < KERNEL_COUNT; i++)
    TRY(CUDA(cuModuleGetFunction, &card->kernels[i], card->walk_module, mn_gpu_kernel_name(i)));
  TRY(load_convs(card, compiler));
  if (card->programs->resident.blocks)
    return mn_card_load(card, card->programs);
  if (!job->training)
    return MINNOW_OK;
  TRY(CUDA(cuStreamCreate, &card->side_stream, CU_STREAM_NON_BLOCKING));
  TRY(CUDA(cuEventCreate, &card->event, CU_EVENT_DISABLE_TIMING));
  TRY(record(card, divide_up(GRAPH_LAUNCHES, job->walk->step.count), &card->graphs[0]));
  return record(card, 1, &card->graphs[1]);
}

Status mn_card_create(const Device *device, const Compiler *compiler, const Job *job, Fit *fit,
                      Population **population) {
  Card *card;
  TRY(ALLOCATE(card, 1));
  *population = &card->gpu.base;
  card->gpu.base.job = job;
  card->gpu.runtime = &runtime;
  card->device = *device;
  card->compiler = *compiler;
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
  size_t extra = max_size(own->resident.exchange_bytes, other->resident.exchange_bytes);
  TRY(mn_gpu_lay_out(
      &card->gpu, device,
      (GpuNeeds){extra * (has_teams(card) ? job->member_count : 1), has_teams(card)}));
  return ON_CARD(card->device.index, set_up(card, compiler));
}

static Status tear_down(Card *card) {
  for (size_t i = 0; i < COUNT(card->graphs); i++)
    if (card->graphs[i].executable)
      mn_driver.cuGraphExecDestroy(card->graphs[i].executable);
  if (card->memory)
    mn_driver.cuMemFree(card->memory);
  void *modules[] = {card->walk_module, card->conv_module, card->programs[0].module,
                     card->programs[1].module};
  for (size_t i = 0; i < COUNT(modules); i++)
    if (modules[i])
      mn_driver.cuModuleUnload(modules[i]);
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
  free(card);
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
    TRY(CUDA(cuLaunchCooperativeKernel, card->programs->kernel, (unsigned)resident->blocks, 1, 1,
             (unsigned)resident->threads, 1, 1, (unsigned)resident->shared_bytes, card->stream,
             arguments));
  }
  return MINNOW_OK;
}

Status mn_card_take_turns(Card *card, uint64_t epoch, size_t first, size_t count) {
  return ON_CARD(card->device.index, then_wait(card, launch_resident(card, epoch, first, count)));
}

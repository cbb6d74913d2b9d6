/* OpenCL as a GpuRuntime. A step's launches are worked out once, each as a kernel of its own with
 * its arguments set, so that repeating the step is nothing but enqueueing them. */
#include "backend/opencl/queue.h"

#include "backend/gpu/convs.h"
#include "backend/opencl/program.h"
#include "base/profile.h"

#include <stdlib.h>

enum { MOST_WAITING = 2048 }; /* launches in the queue; a driver holds memory for each */

typedef struct {
  void *kernel;
  size_t threads[2]; /* in all of a member's groups, and the members */
} Command;

typedef struct {
  Gpu gpu;
  const Unit *unit;
  void *queue, *memory;
  void *graph_program, *conv_program;
  void *kernels[ALL_KERNELS]; /* each made when it is first launched */
  bool recording;             /* launches go into `step`, not into the queue */
  Command *step;
  size_t step_count, step_room;
} Queue;

static Status fill(Gpu *gpu, Offset offset, unsigned char byte, size_t size) {
  Queue *queue = (Queue *)gpu;
  return CL(clEnqueueFillBuffer, queue->queue, queue->memory, &byte, 1, offset, size, 0, NULL,
            NULL);
}

static Status write_memory(Gpu *gpu, Offset offset, const void *from, size_t size) {
  Queue *queue = (Queue *)gpu;
  return size ? CL(clEnqueueWriteBuffer, queue->queue, queue->memory, true, offset, size, from, 0,
                   NULL, NULL)
              : MINNOW_OK;
}

static Status read_memory(Gpu *gpu, Offset offset, void *to, size_t size) {
  Queue *queue = (Queue *)gpu;
  return size ? CL(clEnqueueReadBuffer, queue->queue, queue->memory, true, offset, size, to, 0,
                   NULL, NULL)
              : MINNOW_OK;
}

static Status make_kernel(const Queue *queue, size_t number, void **kernel) {
  if (number < KERNEL_COUNT)
    return CL_CREATE(*kernel, clCreateKernel, queue->graph_program, mn_gpu_kernel_name(number));
  Op op = mn_conv_numbered(queue->gpu.base.job->graph, number - KERNEL_COUNT);
  return CL_CREATE(*kernel, clCreateKernel, queue->conv_program, mn_conv_name(&op).text);
}

static Status set_arguments(const Queue *queue, void *kernel, const GpuData *data,
                            const Launch *op) {
  TRY(CL(clSetKernelArg, kernel, 0, sizeof queue->memory, &queue->memory));
  TRY(CL(clSetKernelArg, kernel, 1, sizeof data->buffer, &data->buffer));
  return CL(clSetKernelArg, kernel, 2, sizeof *op, op);
}

static Status enqueue(const Queue *queue, const Command *command, void **event) {
  const size_t group[] = {queue->gpu.layout.group.threads, 1};
  return CL(clEnqueueNDRangeKernel, queue->queue, command->kernel, 2, NULL, command->threads, group,
            0, NULL, event);
}

static Status add_time(const Queue *queue, void *event, double *seconds) {
  uint64_t start, end; /* nanoseconds */
  TRY(CL(clFinish, queue->queue));
  TRY(CL(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
  TRY(CL(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
  *seconds += 1e-9 * (double)(end - start);
  return MINNOW_OK;
}

static Status record(Queue *queue, size_t number, Command command, const GpuData *data,
                     const Launch *op) {
  if (queue->step_count == queue->step_room) {
    size_t room = 2 * queue->step_room + 16;
    Command *more = realloc(queue->step, room * sizeof *more);
    if (!more)
      return mn_out_of_memory((double)(room * sizeof *more));
    queue->step = more;
    queue->step_room = room;
  }
  TRY(make_kernel(queue, number, &command.kernel));
  queue->step[queue->step_count++] = command;
  return set_arguments(queue, command.kernel, data, op);
}

static Status launch(Gpu *gpu, size_t kernel, size_t members, const GpuData *data, Launch *op,
                     double *seconds) {
  Queue *queue = (Queue *)gpu;
  Command command = {NULL, {op->groups * gpu->layout.group.threads, members}};
  if (queue->recording)
    return record(queue, kernel, command, data, op);
  if (!queue->kernels[kernel])
    TRY(make_kernel(queue, kernel, &queue->kernels[kernel]));
  command.kernel = queue->kernels[kernel];
  TRY(set_arguments(queue, command.kernel, data, op));
  if (!seconds)
    return enqueue(queue, &command, NULL);
  void *event;
  TRY(enqueue(queue, &command, &event));
  Status status = add_time(queue, event, seconds);
  mn_opencl.clReleaseEvent(event);
  return status;
}

static Status repeat_step(Gpu *gpu, size_t count) {
  const Queue *queue = (Queue *)gpu;
  for (size_t i = 0; i < count * queue->step_count; i++) {
    TRY(enqueue(queue, &queue->step[i % queue->step_count], NULL));
    if ((i + 1) % MOST_WAITING == 0)
      TRY(CL(clFinish, queue->queue));
  }
  return CL(clFinish, queue->queue);
}

static const GpuRuntime runtime = {fill, write_memory, read_memory, launch, repeat_step, NULL};

static Status build_programs(Queue *queue) {
  const Job *job = queue->gpu.base.job;
  GpuGroup group = queue->gpu.layout.group;
  char *source;
  TRY(mn_opencl_build(queue->unit, group.threads, GRAPH_SOURCE, &queue->graph_program));
  TRY(mn_conv_source(job, group, job->training ? &job->graph->step : &job->graph->predict,
                     &source));
  Status status = source ? mn_opencl_build(queue->unit, group.threads, source, &queue->conv_program)
                         : MINNOW_OK;
  free(source);
  return status;
}

Status mn_queue_create(const Device *device, const Job *job, const Plan *plan,
                       Population **population) {
  (void)plan;
  Queue *queue;
  TRY(ALLOCATE(queue, 1));
  Gpu *gpu = &queue->gpu;
  *population = &gpu->base;
  gpu->base.job = job;
  gpu->runtime = &runtime;
  TRY(mn_gpu_lay_out(gpu, device, (GpuNeeds){0}));
  TRY(mn_opencl_open(device->index, &queue->unit));
  TRY(mn_opencl_allocate(queue->unit, gpu->layout.arena.bytes, "the net",
                         "try a smaller --batch or net", &queue->memory));
  TRY(CL_CREATE(queue->queue, clCreateCommandQueue, queue->unit->context, queue->unit->id,
                mn_span_is_timed() ? CL_QUEUE_PROFILING_ENABLE : 0));
  TRY(mn_gpu_prepare(gpu));
  TRY(TIMED(NULL, PHASE_COMPILING, build_programs(queue)));
  queue->recording = true;
  Status status = job->training ? mn_gpu_launch_step(gpu, NULL) : MINNOW_OK;
  queue->recording = false;
  return status;
}

static void release(int (*call)(void *), void *handle) {
  if (handle)
    call(handle);
}

void mn_queue_destroy(Population *population) {
  Queue *queue = (Queue *)population;
  release(mn_opencl.clFinish, queue->queue);
  for (size_t i = 0; i < COUNT(queue->kernels); i++)
    release(mn_opencl.clReleaseKernel, queue->kernels[i]);
  for (size_t i = 0; i < queue->step_count; i++)
    release(mn_opencl.clReleaseKernel, queue->step[i].kernel);
  release(mn_opencl.clReleaseProgram, queue->graph_program);
  release(mn_opencl.clReleaseProgram, queue->conv_program);
  release(mn_opencl.clReleaseMemObject, queue->memory);
  release(mn_opencl.clReleaseCommandQueue, queue->queue);
  mn_gpu_release(&queue->gpu);
  free(queue->step);
  free(queue);
}

/* Plans a trunk: lists its kernels in the order of the graph's operations, and lays out its
 * memory. */
#include "backend/cuda/planes/trunk.h"

#include <math.h>
#include <stdlib.h>

/* A pass is always tiled for USUAL_PASS_ROWS, so that a row's bits do not depend on how many rows
 * there are. */
enum { USUAL_PASS_ROWS = 512, MOST_PASS_ROWS = 4096, PASS_BYTES = 1 << 29 };
enum { MOST_POOLED = 65536 }; /* taps whose argmax fits its 16 bits */

typedef struct {
  const Device *device;
  const OpList *list;
  size_t rows; /* that kernels are tiled for */
  Trunk *trunk;
} Planner;

static void refuse(Trunk *trunk, const TrunkStage *stage) {
  trunk->misfit = min_size(trunk->misfit, stage->first);
}

static void add_kernel(const Planner *planner, size_t number, int pass, size_t op) {
  Trunk *trunk = planner->trunk;
  TrunkStage *stage = &trunk->stages[number];
  TrunkKernel *kernel = &trunk->kernels[trunk->kernel_count++];
  *kernel = (TrunkKernel){.shape = {.parts = trunk->parts, .pass = pass, .own = stage->shape},
                          .stage = number,
                          .op = op};
  /* What a kernel does not use is left out, so that like layers share it. */
  if (pass == BACKWARD)
    kernel->shape.before = stage[-1].shape;
  else if (stage->shape.kind == STAGE_POOL || stage->shape.kind == STAGE_BATCHNORM)
    kernel->shape.before.places = stage[-1].shape.places;
  if (!mn_trunk_tile(planner->device, planner->rows, trunk->group_size, kernel))
    refuse(trunk, stage);
  else if (pass != UPDATE)
    stage[pass == FORWARD ? 0 : -1].memory.splits[pass] = (int)kernel->splits;
}

/* Where the backward pass first comes to a value or to one before it. */
static size_t backward_op(const OpList *list, size_t values, size_t value) {
  size_t at = values + 1; /* past the loss */
  while (list->ops[at].out > value)
    at++;
  return at;
}

static void add_kernels(const Planner *planner, size_t values) {
  const Trunk *trunk = planner->trunk;
  const OpList *list = planner->list;
  for (size_t number = 0; number < trunk->stage_count; number++)
    add_kernel(planner, number, FORWARD, max_size(trunk->stages[number].first, 1));
  for (size_t number = trunk->stage_count; number; number--) {
    const TrunkStage *stage = &trunk->stages[number];
    const bool passes_back = stage[-1].shape.trained;
    if (!passes_back && !stage->shape.trained)
      return;
    const size_t op = backward_op(list, values, stage->first);
    if (passes_back || stage->shape.kind == STAGE_BATCHNORM)
      add_kernel(planner, number, BACKWARD, op);
    if (stage->shape.kind == STAGE_CONV)
      add_kernel(planner, number, UPDATE, op + passes_back);
  }
}

static Buffer take(Trunk *trunk, size_t count, size_t size) {
  const Buffer buffer = {.start = trunk->bytes};
  trunk->bytes += round_up(count * size, LINE_BYTES);
  return buffer;
}

static size_t planes_in(const Trunk *trunk, const StageShape *stage) {
  return (size_t)octets_in(stage->channels) * (size_t)trunk->parts;
}

static void lay_out_stage(Trunk *trunk, TrunkStage *stage) {
  const StageShape *shape = &stage->shape;
  StageMemory *memory = &stage->memory;
  const size_t planes = planes_in(trunk, shape), octets = (size_t)octets_in(shape->channels);
  const size_t pitch = round_up(trunk->rows * (size_t)shape->places, LONGEST_SPAN);
  const size_t delta_pitch = shape->pooled ? 4 * pitch : pitch;
  if (planes * delta_pitch > INT32_MAX ||
      (shape->kind == STAGE_POOL && shape->window.size_y * shape->window.size_x > MOST_POOLED))
    refuse(trunk, stage);
  memory->pitch = (unsigned)pitch;
  memory->delta_pitch = (unsigned)delta_pitch;
  memory->value = take(trunk, shape->is_last ? 0 : planes * pitch, OCTET_BYTES);
  if (!shape->trained && !shape->measured)
    return;
  const int splits = memory->splits[memory->splits[BACKWARD] > memory->splits[FORWARD]];
  memory->sums = take(trunk, 2 * octets * OCTET * (size_t)splits, sizeof(double));
  memory->statistics = take(trunk, 3 * octets * OCTET, sizeof(float));
  memory->derivatives = memory->deltas =
      take(trunk, shape->trained ? planes * delta_pitch : 0, OCTET_BYTES);
  if (shape->pooled && stores_derivatives(*shape))
    memory->derivatives = take(trunk, planes * pitch, OCTET_BYTES);
  if (shape->pooled || (shape->kind == STAGE_POOL && !shape->averages))
    memory->choices = take(trunk, octets * pitch, shape->pooled ? sizeof(short) : OCTET_BYTES);
}

static void lay_out_weights(Trunk *trunk, const TrunkKernel *kernel, const Op *op) {
  TrunkStage *stage = &trunk->stages[kernel->stage];
  const Gemm gemm = kernel->shape.gemm;
  const Tiling tiling = kernel->shape.tiling;
  if (kernel->shape.pass == UPDATE) {
    stage->partials = take(trunk, kernel->splits * op->units * (op->fan_in + 1), sizeof(float));
    return;
  }
  const size_t octets = divide_up((size_t)gemm.filters, (size_t)tiling.wide) *
                        (size_t)(octets_in(gemm.channels) / tiling.deep) *
                        (size_t)(right_part_bytes(tiling) / OCTET_BYTES);
  const Buffer packed = take(trunk, octets * (size_t)trunk->parts, OCTET_BYTES);
  if (trunk->bytes / OCTET_BYTES > INT32_MAX)
    refuse(trunk, stage);
  stage->memory.packed[kernel->shape.pass] = packed;
  trunk->packings[trunk->packing_count++] = (Packing){.first_block = (int)trunk->packing_blocks,
                                                      .from = (int)op->weights,
                                                      .to = (int)(packed.start / OCTET_BYTES),
                                                      .pass = kernel->shape.pass,
                                                      .taps = taps_in(gemm),
                                                      .channels = gemm.channels,
                                                      .filters = gemm.filters,
                                                      .wide = tiling.wide,
                                                      .deep = tiling.deep,
                                                      .chunks = tiling.chunks};
  trunk->packing_blocks += divide_up(octets, POINTWISE_THREADS);
}

static size_t pass_rows(const Job *job, const Trunk *trunk) {
  size_t bytes = 0;
  for (size_t value = trunk->last; value < job->graph->values; value++)
    bytes += producer_of(job->graph, value)->outputs * sizeof(float);
  for (const TrunkStage *stage = trunk->stages; stage->shape.kind != STAGE_EXIT; stage++)
    bytes += planes_in(trunk, &stage->shape) * (size_t)stage->shape.places * OCTET_BYTES;
  const size_t rows = PASS_BYTES / max_size(bytes * job->member_count, 1);
  return max_size(min_size(min_size(rows, MOST_PASS_ROWS), job->pass_rows), 1);
}

/* How many members share the card: enough to give it work, and no more than a wave may have. */
static size_t group_size_of(const Job *job) {
  const double filling = 2e10, most = 16; /* multiply-adds in a step, and members */
  const double wanted = filling / ((double)job->batch * mn_graph_work(&job->graph->step));
  return min_size((size_t)fmin(fmax(wanted, 1), most), cohort_of(job));
}

Status mn_trunk_plan(const Device *device, const Job *job, bool steps, Trunk *trunk) {
  const OpList *list = steps ? &job->graph->step : &job->graph->predict;
  trunk->misfit = SIZE_MAX;
  TRY(ALLOCATE(trunk->stages, 2 * trunk->last + 2));
  TRY(ALLOCATE(trunk->kernels, MATMULS * (2 * trunk->last + 2)));
  TRY(ALLOCATE(trunk->packings, 2 * trunk->last));
  trunk->parts = job->precision == PRECISION_BFLOAT16 && (steps || !job->training) ? 1 : 3;
  mn_trunk_find_stages(list, trunk);
  trunk->rows = steps ? job->batch : pass_rows(job, trunk);
  trunk->group_size = steps ? group_size_of(job) : 1;
  const Planner planner = {device, list, .rows = steps ? job->batch : USUAL_PASS_ROWS, trunk};
  add_kernels(&planner, job->graph->values);
  for (size_t i = 0; trunk->misfit == SIZE_MAX && i < trunk->kernel_count; i++) {
    const TrunkKernel *kernel = &trunk->kernels[i];
    if (kernel->shape.own.kind == STAGE_CONV)
      lay_out_weights(trunk, kernel, &list->ops[kernel->op]);
    trunk->seconds += kernel->cycles / H100_CLOCK * device->slowdown.cycle;
  }
  trunk->kernels->blocks += trunk->packing_blocks;
  trunk->seconds /= steps ? 1 : USUAL_PASS_ROWS;
  trunk->seconds *= (double)divide_up(job->member_count, trunk->group_size);
  for (size_t i = 0; i < trunk->stage_count; i++)
    lay_out_stage(trunk, &trunk->stages[i]);
  return MINNOW_OK;
}

void mn_trunk_place(Trunk *trunk, const GpuLayout *layout, Offset start) {
  for (TrunkStage *stage = trunk->stages; stage->shape.kind != STAGE_EXIT; stage++) {
    StageMemory *memory = &stage->memory;
    Buffer *const buffers[] = {&memory->value,     &memory->derivatives, &memory->deltas,
                               &memory->choices,   &memory->sums,        &memory->statistics,
                               &memory->packed[0], &memory->packed[1],   &stage->partials};
    for (size_t i = 0; i < COUNT(buffers); i++)
      *buffers[i] = (Buffer){.start = start + buffers[i]->start, .stride = trunk->bytes};
    if (stage->shape.is_last) {
      memory->value = layout->values[trunk->last];
      memory->derivatives = layout->deltas[trunk->last];
    }
  }
}

void mn_trunk_release(Trunk *trunk) {
  free(trunk->stages);
  free(trunk->kernels);
  free(trunk->packings);
}

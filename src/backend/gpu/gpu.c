/* A population's memory on a GPU, and the calls of backend.h that move things in and out of it. */
#include "backend/gpu/gpu.h"

#include "backend/batch.h"
#include "backend/gpu/convs.h"
#include "backend/gpu/muon.h"
#include "base/profile.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(EarlyStopping) == 4 * sizeof(long), "launch.h says so to OpenCL");

/* Floats in the values of a pass: of all members together, and of each. */
enum { PASS_FLOATS = 1 << 25, FEWEST_PASS_FLOATS = 1 << 16 };

static Buffer add(GpuLayout *layout, const Job *job, size_t rows, size_t columns, size_t element) {
  return (Buffer){mn_arena_add(&layout->arena, job->member_count * rows, columns, element),
                  rows * columns * element};
}

static void add_value(GpuLayout *layout, const Job *job, const Op *op, size_t rows) {
  bool fused = mn_conv_fused(job->graph, op);
  size_t width = (op->kind == OP_CONV && fused) || (op->out && op->out < layout->trunk)
                     ? 0
                     : op->outputs,
         delta_rows = op->keeps_derivatives ? job->batch : 0;
  size_t choices = op->kind != OP_POOL ? 0 : !op->average ? op->outputs : fused ? op->inputs : 0;
  layout->values[op->out] = add(layout, job, rows, width, sizeof(float));
  layout->deltas[op->out] = add(layout, job, delta_rows, width, sizeof(float));
  if (op->out <= layout->trunk)
    return;
  if (op->units)
    layout->partials[op->out] =
        add(layout, job, 1, mn_gpu_partials(job, layout->group, op), sizeof(float));
  if (op->kind == OP_BATCHNORM)
    layout->choices[op->out] =
        add(layout, job, 1, 4 * op->units + mn_gpu_partials(job, layout->group, op), sizeof(float));
  if (choices)
    layout->choices[op->out] = add(layout, job, delta_rows, choices, sizeof(float));
}

size_t mn_gpu_pass_rows(const Job *job) {
  size_t floats = max_size(PASS_FLOATS / job->member_count, FEWEST_PASS_FLOATS);
  return min_size(mn_rows_per_pass(job, floats), GPU_PASS_ROWS);
}

static void lay_out_graph(GpuLayout *layout, const Job *job, GpuNeeds needs) {
  const Graph *graph = job->graph;
  Job walked = *job;
  walked.batch = needs.own_steps ? 0 : job->batch;
  size_t pass = layout->pass_rows = needs.pass_rows
                                        ? max_size(min_size(needs.pass_rows, job->pass_rows), 1)
                                        : mn_gpu_pass_rows(job);
  size_t rows = max_size(walked.batch, needs.own_passes ? 0 : pass);
  layout->trunk = needs.trunk;
  layout->batch_info = add(layout, job, 1, 1, sizeof(BatchInfo));
  layout->sources = add(layout, job, rows, 1, sizeof(unsigned));
  layout->row_metrics = add(layout, job, pass, 1, sizeof(RowMetrics));
  layout->outputs = add(layout, job, pass, graph->outputs, sizeof(float));
  for (size_t value = 0; value < graph->values; value++)
    add_value(layout, &walked, producer_of(graph, value), rows);
  mn_muon_lay_out(layout, job);
  layout->cursor = mn_arena_add(&layout->arena, 1, 1, sizeof(Cursor));
}

static void lay_out(GpuLayout *layout, const Job *job, GpuNeeds needs, size_t lookup_bytes) {
  mn_arena_add(&layout->arena, 1, lookup_bytes, 1); /* first: see members.h */
  layout->state = add(layout, job, 1, state_size(job), sizeof(float));
  layout->kept = add(layout, job, job->keeps, job->graph->parameter_count, sizeof(float));
  layout->averages = add(layout, job, job->averages, job->graph->parameter_count, sizeof(float));
  layout->averaging = add(layout, job, job->averages, 1, sizeof(AveragingStep));
  layout->members = add(layout, job, 1, 1, sizeof(GpuMember));
  layout->active = add(layout, job, 1, 1, sizeof(bool));
  layout->chosen = add(layout, job, 1, 1, sizeof(bool));
  if (needs.no_graph)
    layout->reports = add(layout, job, 1, 1, max_size(sizeof(MetricSums), sizeof(EarlyStopState)));
  else
    lay_out_graph(layout, job, needs);
  layout->extra =
      round_up(mn_arena_add(&layout->arena, 1, needs.extra_bytes + LINE_BYTES, 1), LINE_BYTES);
}

Status mn_gpu_bytes(const Device *device, const Job *job, GpuNeeds needs, double *bytes) {
  GpuLayout *layout;
  TRY(ALLOCATE(layout, 1));
  layout->group = device->group;
  lay_out(layout, job, needs, 0);
  *bytes = layout->arena.bytes;
  free(layout);
  return MINNOW_OK;
}

Status mn_gpu_lay_out(Gpu *gpu, const Device *device, GpuNeeds needs) {
  gpu->layout.group = device->group;
  TRY(mn_gpu_members_make(&gpu->members, gpu->base.job));
  lay_out(&gpu->layout, gpu->base.job, needs, gpu->members.bytes);
  return MINNOW_OK;
}

static Offset part_of(Buffer buffer, size_t member) {
  return buffer.start + member * buffer.stride;
}

Status mn_gpu_prepare(Gpu *gpu) {
  const Arena *arena = &gpu->layout.arena;
  size_t members = gpu->base.job->member_count;
  TRY(ALLOCATE(gpu->row_metrics, members * gpu->layout.pass_rows));
  TRY(ALLOCATE(gpu->active, members));
  TRY(gpu->runtime->fill(gpu, 0, 0, (size_t)arena->bytes));
  for (size_t i = 0; i < arena->guard_count; i++)
    TRY(gpu->runtime->fill(gpu, arena->guards[i], GUARD_BYTE, GUARD_SIZE));
  memset(gpu->active, true, members);
  TRY(gpu->runtime->fill(gpu, gpu->layout.active.start, true, members));
  for (size_t i = 0; i < gpu->members.lookup_count; i++) {
    const Lookup *lookup = &gpu->members.lookups[i];
    TRY(gpu->runtime->write(gpu, lookup->offset, lookup->from, lookup->size));
  }
  TRY(mn_muon_prepare(gpu));
  return gpu->runtime->write(gpu, gpu->layout.members.start, gpu->members.table,
                             members * sizeof(GpuMember));
}

void mn_gpu_release(Gpu *gpu) {
  mn_gpu_members_release(&gpu->members);
  free(gpu->row_metrics);
  free(gpu->active);
}

Status mn_gpu_set_state(Population *population, size_t first, size_t count, const float *state) {
  Gpu *gpu = (Gpu *)population;
  Buffer buffer = gpu->layout.state;
  return gpu->runtime->write(gpu, part_of(buffer, first), state, count * buffer.stride);
}

Status mn_gpu_get_state(Population *population, size_t first, size_t count, float *state) {
  Gpu *gpu = (Gpu *)population;
  Buffer buffer = gpu->layout.state;
  return gpu->runtime->read(gpu, part_of(buffer, first), state, count * buffer.stride);
}

Status mn_gpu_set_active(Population *population, const bool *active) {
  Gpu *gpu = (Gpu *)population;
  memcpy(gpu->active, active, population->job->member_count);
  return gpu->runtime->write(gpu, gpu->layout.active.start, active, population->job->member_count);
}

Status mn_gpu_choose(Gpu *gpu, const bool *which) {
  return gpu->runtime->write(gpu, gpu->layout.chosen.start, which, gpu->base.job->member_count);
}

Status mn_gpu_keep(Population *population, const bool *which, bool back) {
  Gpu *gpu = (Gpu *)population;
  Buffer state = gpu->layout.state, kept = gpu->layout.kept;
  TRY(mn_gpu_choose(gpu, which));
  return back ? mn_gpu_launch_keep(gpu, kept, state) : mn_gpu_launch_keep(gpu, state, kept);
}

Status mn_gpu_average(Population *population, const AveragingStep *steps) {
  Gpu *gpu = (Gpu *)population;
  TRY(gpu->runtime->write(gpu, gpu->layout.averaging.start, steps,
                          population->job->member_count * sizeof *steps));
  return mn_gpu_launch_average(gpu);
}

Status mn_gpu_run(Population *population, uint64_t epoch, size_t first, size_t count) {
  Gpu *gpu = (Gpu *)population;
  TRY(gpu->runtime->write(gpu, gpu->layout.cursor, &(Cursor){epoch, first}, sizeof(Cursor)));
  double *operations = count ? mn_span_operations() : NULL;
  if (operations) /* timing each kernel is slow, so the first step stands for all */
    TRY(mn_gpu_launch_step(gpu, operations));
  return gpu->runtime->repeat_step(gpu, count - !!operations);
}

Status mn_gpu_evaluate(Population *population, const Dataset *data, RowPart part, size_t first,
                       size_t count, MetricSums *metric_sums, int32_t *answers) {
  return mn_gpu_evaluate_by(mn_gpu_launch_pass, (Gpu *)population, data, part, first, count,
                            metric_sums, answers);
}

Status mn_gpu_evaluate_by(PassLauncher *launch, Gpu *gpu, const Dataset *data, RowPart part,
                          size_t first, size_t count, MetricSums *metric_sums, int32_t *answers) {
  const Job *job = gpu->base.job;
  const GpuLayout *layout = &gpu->layout;
  for (size_t done = 0; done < count; done += layout->pass_rows) {
    size_t most = min_size(layout->pass_rows, count - done);
    TRY(launch(gpu, &job->graph->score, data, part, first + done, most));
    TRY(gpu->runtime->read(gpu, layout->row_metrics.start, gpu->row_metrics,
                           job->member_count * layout->row_metrics.stride));
    for (size_t member = 0; member < job->member_count; member++) {
      Batch batch = mn_batch_in_order(data, &job->members[member], part, first + done, most);
      if (gpu->active[member])
        mn_sum_metrics(&metric_sums[member], &batch, gpu->row_metrics + member * layout->pass_rows,
                       answers ? answers + member * count + done : NULL);
    }
  }
  return MINNOW_OK;
}

Status mn_gpu_predict(Population *population, const Dataset *data, size_t first, size_t count,
                      float *outputs) {
  return mn_gpu_predict_by(mn_gpu_launch_pass, (Gpu *)population, data, first, count, outputs);
}

Status mn_gpu_predict_by(PassLauncher *launch, Gpu *gpu, const Dataset *data, size_t first,
                         size_t count, float *outputs) {
  const Job *job = gpu->base.job;
  size_t width = job->graph->outputs;
  for (size_t done = 0; done < count; done += gpu->layout.pass_rows) {
    size_t rows = min_size(gpu->layout.pass_rows, count - done);
    TRY(launch(gpu, &job->graph->predict, data, ROWS_ALL, first + done, rows));
    for (size_t member = 0; outputs && member < job->member_count; member++)
      TRY(TIMED(NULL, PHASE_TRANSFERS,
                gpu->runtime->read(gpu, part_of(gpu->layout.outputs, member),
                                   outputs + (member * count + done) * width,
                                   rows * width * sizeof(float))));
  }
  return count ? MINNOW_OK : gpu->runtime->repeat_step(gpu, 0);
}

Status mn_gpu_check_guards(Population *population) {
  Gpu *gpu = (Gpu *)population;
  for (size_t i = 0; i < gpu->layout.arena.guard_count; i++) {
    unsigned char band[GUARD_SIZE];
    TRY(gpu->runtime->read(gpu, gpu->layout.arena.guards[i], band, sizeof band));
    TRY(mn_arena_check_band(band, i));
  }
  return MINNOW_OK;
}

/* A population's memory on a GPU, and the calls of backend.h that move things in and out of it. */
#include "backend/gpu/gpu.h"

#include "backend/batch.h"
#include "backend/gpu/convs.h"

#include <stdlib.h>
#include <string.h>

enum { PASS_FLOATS = 1 << 25 };

static Buffer add(GpuLayout *layout, const Job *job, size_t rows, size_t columns, size_t element) {
  return (Buffer){mn_arena_add(&layout->arena, job->member_count * rows, columns, element),
                  rows * columns * element};
}

static void add_value(GpuLayout *layout, const Job *job, const Op *op, size_t rows) {
  bool joined = mn_conv_joined(job->walk, op);
  size_t width = op->kind == OP_CONV && joined ? 0 : op->outputs,
         gated = op->gated ? job->batch : 0;
  size_t choices = op->kind != OP_POOL ? 0 : !op->average ? op->outputs : joined ? op->inputs : 0;
  layout->values[op->out] = add(layout, job, rows, width, sizeof(float));
  layout->deltas[op->out] = add(layout, job, gated, width, sizeof(float));
  if (op->units)
    layout->partials[op->out] = add(layout, job, 1, mn_gpu_partials(job, op), sizeof(float));
  if (choices)
    layout->choices[op->out] = add(layout, job, gated, choices, sizeof(float));
}

void mn_gpu_lay_out(GpuLayout *layout, const Job *job, size_t extra_bytes) {
  const Walk *walk = job->walk;
  size_t pass = layout->pass_rows = min_size(mn_rows_per_pass(job, PASS_FLOATS), GPU_PASS_ROWS);
  size_t rows = max_size(job->batch, pass), longest_list = 0;
  for (const Member *member = job->members; member < job->members + job->member_count; member++)
    if (member->rows)
      longest_list = max_size(longest_list, member->training + member->held_out);
  layout->state = add(layout, job, 1, state_size(job), sizeof(float));
  layout->members = add(layout, job, 1, 1, sizeof(GpuMember));
  layout->active = add(layout, job, 1, 1, sizeof(bool));
  layout->taken = add(layout, job, 1, 1, sizeof(Taken));
  layout->sources = add(layout, job, rows, 1, sizeof(unsigned));
  layout->verdicts = add(layout, job, pass, 1, sizeof(Verdict));
  layout->outputs = add(layout, job, pass, walk->outputs, sizeof(float));
  layout->lists = add(layout, job, 1, longest_list, sizeof(uint32_t));
  layout->scaling =
      add(layout, job, job->members->shifts ? 2 : 0, round_up(walk->features, 4), sizeof(float));
  layout->target_scaling =
      add(layout, job, job->members->target_shifts ? 2 : 0, walk->outputs, sizeof(float));
  for (size_t value = 0; value < walk->values; value++)
    add_value(layout, job, maker_of(walk, value), rows);
  layout->cursor = mn_arena_add(&layout->arena, 1, 1, sizeof(Cursor));
  layout->extra = mn_arena_add(&layout->arena, 1, extra_bytes, 1);
}

static Offset part_of(Buffer buffer, size_t member) {
  return buffer.start + member * buffer.stride;
}

GpuMember mn_gpu_member(const Gpu *gpu, size_t index) {
  const Member *member = &gpu->base.job->members[index];
  Offset scaling = part_of(gpu->layout.scaling, index);
  Offset targets = part_of(gpu->layout.target_scaling, index);
  return (GpuMember){.seed = member->seed,
                     .rows = member->rows ? part_of(gpu->layout.lists, index) : 0,
                     .shifts = member->shifts ? scaling : 0,
                     .gains = member->shifts ? scaling + gpu->layout.scaling.stride / 2 : 0,
                     .target_shifts = targets,
                     .target_gains = targets + gpu->layout.target_scaling.stride / 2,
                     .optimizer = member->optimizer,
                     .gain = member->gain,
                     .training = (unsigned)member->training,
                     .held_out = (unsigned)member->held_out};
}

static Status write_members(Gpu *gpu, GpuMember *table) {
  const Job *job = gpu->base.job;
  const GpuRuntime *runtime = gpu->runtime;
  for (size_t i = 0; i < job->member_count; i++) {
    const Member *member = &job->members[i];
    table[i] = mn_gpu_member(gpu, i);
    if (member->rows)
      TRY(runtime->write(gpu, table[i].rows, member->rows,
                         (member->training + member->held_out) * sizeof *member->rows));
    if (member->shifts) {
      TRY(runtime->write(gpu, table[i].shifts, member->shifts,
                         job->walk->features * sizeof(float)));
      TRY(runtime->write(gpu, table[i].gains, member->gains, job->walk->features * sizeof(float)));
    }
    if (member->target_shifts) {
      size_t size = job->walk->outputs * sizeof(float);
      TRY(runtime->write(gpu, table[i].target_shifts, member->target_shifts, size));
      TRY(runtime->write(gpu, table[i].target_gains, member->target_gains, size));
    }
  }
  return runtime->write(gpu, gpu->layout.members.start, table, job->member_count * sizeof *table);
}

Status mn_gpu_prepare(Gpu *gpu) {
  const Arena *arena = &gpu->layout.arena;
  size_t members = gpu->base.job->member_count;
  TRY(ALLOCATE(gpu->verdicts, members * gpu->layout.pass_rows));
  TRY(ALLOCATE(gpu->active, members));
  TRY(gpu->runtime->fill(gpu, 0, 0, (size_t)arena->bytes));
  for (size_t i = 0; i < arena->guard_count; i++)
    TRY(gpu->runtime->fill(gpu, arena->guards[i], GUARD_BYTE, GUARD_SIZE));
  memset(gpu->active, true, members);
  TRY(gpu->runtime->fill(gpu, gpu->layout.active.start, true, members));
  GpuMember *table;
  TRY(ALLOCATE(table, members));
  Status status = write_members(gpu, table);
  free(table);
  return status;
}

void mn_gpu_release(Gpu *gpu) {
  free(gpu->verdicts);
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

Status mn_gpu_run(Population *population, uint64_t epoch, size_t first, size_t count) {
  Gpu *gpu = (Gpu *)population;
  TRY(gpu->runtime->write(gpu, gpu->layout.cursor, &(Cursor){epoch, first}, sizeof(Cursor)));
  return gpu->runtime->repeat_step(gpu, count);
}

Status mn_gpu_evaluate(Population *population, const Dataset *data, RowPart part, size_t first,
                       size_t count, Tally *tallies, int32_t *answers) {
  Gpu *gpu = (Gpu *)population;
  const Job *job = population->job;
  const GpuLayout *layout = &gpu->layout;
  for (size_t done = 0; done < count; done += layout->pass_rows) {
    size_t most = min_size(layout->pass_rows, count - done);
    TRY(mn_gpu_launch_pass(gpu, &job->walk->score, data, part, first + done, most));
    TRY(gpu->runtime->read(gpu, layout->verdicts.start, gpu->verdicts,
                           job->member_count * layout->verdicts.stride));
    for (size_t member = 0; member < job->member_count; member++) {
      Batch batch = mn_batch_in_order(data, &job->members[member], part, first + done, most);
      mn_tally(&tallies[member], &batch, gpu->verdicts + member * layout->pass_rows,
               answers ? answers + member * count + done : NULL);
    }
  }
  return MINNOW_OK;
}

Status mn_gpu_predict(Population *population, const Dataset *data, size_t first, size_t count,
                      float *outputs) {
  Gpu *gpu = (Gpu *)population;
  const Job *job = population->job;
  size_t width = job->walk->outputs;
  for (size_t done = 0; done < count; done += gpu->layout.pass_rows) {
    size_t rows = min_size(gpu->layout.pass_rows, count - done);
    TRY(mn_gpu_launch_pass(gpu, &job->walk->predict, data, ROWS_ALL, first + done, rows));
    for (size_t member = 0; member < job->member_count; member++)
      TRY(gpu->runtime->read(gpu, part_of(gpu->layout.outputs, member),
                             outputs + (member * count + done) * width,
                             rows * width * sizeof(float)));
  }
  return MINNOW_OK;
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

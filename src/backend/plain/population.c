/* A population in one block of a Machine's memory. All that crosses for a step is its Pass. */
#include "backend/plain/population.h"

#include "backend/arena.h"
#include "backend/gpu/members.h"
#include "backend/muon.h"
#include "base/host.h"
#include "base/profile.h"

#include <stdlib.h>

enum { PASS_FLOATS = 1 << 25 }; /* in the values of the rows that are evaluated at a time */

/* A pass, with the structures that it points to. */
typedef struct {
  Pass pass;
  Graph graph;
  Dataset data;
  Member member;
} DevicePass;

typedef struct {
  Arena arena;
  size_t pass_rows;
  size_t state, kept, row_metrics, outputs, gradients, muon, values[MAX_VALUES], deltas[MAX_VALUES];
  size_t pointers; /* to the values, and then to the deltas */
  size_t device_pass, ops;
} Layout;

typedef struct {
  Population base;
  const Machine *machine;
  Layout layout;
  char *block;
  GpuMembers members;
  const OpList *written; /* the list that is at layout.ops */
  bool *active;
  RowMetrics *row_metrics; /* the host's copy of one pass's */
  float *averages;         /* [members + 1][parameter_count], on the host; the last is scratch */
} Loops;

static size_t most_gradients(const Graph *graph) {
  size_t most = 0;
  for (const Op *op = graph->step.ops; op < graph->step.ops + graph->step.count; op++)
    if (op->kind == OP_APPLY_GRADIENT)
      most = max_size(most, op->units * (op->fan_in + 1));
  return most;
}

/* As muon.h lays its scratch out. */
static size_t most_muon_floats(const Job *job) {
  size_t most = 0;
  for (const Op *op = NULL; (op = next_muon_layer(job, op));)
    most = max_size(most, 1 + 2 * shorter_side(op) * (op->units + op->fan_in));
  return most;
}

static void lay_out(Layout *layout, const Machine *machine, const Job *job, size_t lookup_bytes) {
  const Graph *graph = job->graph;
  Arena *arena = &layout->arena;
  size_t pass = layout->pass_rows =
      min_size(mn_rows_per_pass(job, PASS_FLOATS), machine->pass_rows);
  size_t rows = max_size(job->batch, pass), members = job->member_count;
  mn_arena_add(arena, 1, lookup_bytes, 1); /* first: see members.h */
  layout->state = mn_arena_add(arena, members, state_size(job), sizeof(float));
  layout->kept = mn_arena_add(arena, members * job->keeps, graph->parameter_count, sizeof(float));
  layout->row_metrics = mn_arena_add(arena, pass, 1, sizeof(RowMetrics));
  layout->outputs = mn_arena_add(
      arena, pass, max_size(graph->outputs, job->derives * graph->features), sizeof(float));
  for (size_t value = 0; value < graph->values; value++) {
    size_t width = producer_of(graph, value)->outputs, delta_rows = value ? job->batch : 0;
    layout->values[value] = mn_arena_add(arena, rows, width, sizeof(float));
    layout->deltas[value] =
        mn_arena_add(arena, job->derives ? rows : delta_rows, width, sizeof(float));
  }
  layout->gradients = mn_arena_add(arena, 1, most_gradients(graph), sizeof(float));
  layout->muon = mn_arena_add(arena, 1, most_muon_floats(job), sizeof(float));
  layout->pointers = mn_arena_add(arena, 2, graph->values, sizeof(float *));
  layout->device_pass = mn_arena_add(arena, 1, 1, sizeof(DevicePass));
  layout->ops = mn_arena_add(arena, 1, most_ops(graph), sizeof(Op));
}

Status mn_loops_plan(const Machine *machine, const Device *device, const Job *job, Speed speed,
                     Plan *plan) {
  if (!mn_plan_allowed(job, "loops"))
    return mn_no_such_plan(job, device->backend, "loops");
  TRY(mn_plan_supports("loops", FULL_SUPPORT, job));
  Layout *layout;
  TRY(ALLOCATE(layout, 1));
  lay_out(layout, machine, job, 0);
  const OpList *step = &job->graph->step, *predict = &job->graph->predict;
  double members = (double)job->member_count;
  *plan = (Plan){
      .name = "loops",
      .bytes = layout->arena.bytes,
      .step_seconds = members * (speed.multiply_add *
                                     (mn_graph_work(step) * (double)job->batch + muon_work(job)) +
                                 speed.launch * (double)step->count),
      .row_seconds = members * (speed.multiply_add * mn_graph_work(predict) +
                                speed.launch * (double)predict->count / (double)layout->pass_rows)};
  free(layout);
  return MINNOW_OK;
}

static void prepare(const Loops *loops) {
  const Machine *machine = loops->machine;
  const Layout *layout = &loops->layout;
  size_t values = loops->base.job->graph->values;
  machine->fill(loops->block, 0, (size_t)layout->arena.bytes);
  for (size_t i = 0; i < layout->arena.guard_count; i++)
    machine->fill(loops->block + layout->arena.guards[i], GUARD_BYTE, GUARD_SIZE);
  for (size_t i = 0; i < loops->members.lookup_count; i++) {
    const Lookup *lookup = &loops->members.lookups[i];
    machine->write(loops->block + lookup->offset, lookup->from, lookup->size);
  }
  char *pointers[2 * MAX_VALUES];
  for (size_t value = 0; value < values; value++) {
    pointers[value] = loops->block + layout->values[value];
    pointers[values + value] = loops->block + layout->deltas[value];
  }
  machine->write(loops->block + layout->pointers, pointers, 2 * values * sizeof *pointers);
}

Status mn_loops_create(const Machine *machine, const Job *job, Population **population) {
  Loops *loops;
  TRY(ALLOCATE(loops, 1));
  *population = &loops->base;
  loops->base.job = job;
  loops->machine = machine;
  TRY(mn_gpu_members_make(&loops->members, job));
  lay_out(&loops->layout, machine, job, loops->members.bytes);
  TRY(ALLOCATE(loops->row_metrics, loops->layout.pass_rows));
  TRY(ALLOCATE(loops->active, job->member_count));
  TRY(ALLOCATE(loops->averages,
               job->averages * (job->member_count + 1) * job->graph->parameter_count));
  memset(loops->active, true, job->member_count);
  double bytes = loops->layout.arena.bytes;
  if (bytes > 0x1p62 || !(loops->block = machine->allocate((size_t)bytes)))
    return mn_out_of_memory(bytes);
  prepare(loops);
  return MINNOW_OK;
}

void mn_loops_destroy(Population *population) {
  Loops *loops = (Loops *)population;
  if (loops->block)
    loops->machine->release(loops->block);
  mn_gpu_members_release(&loops->members);
  free(loops->row_metrics);
  free(loops->active);
  free(loops->averages);
  free(loops);
}

/* An offset of 0 stands for NULL. */
static void *at(const Loops *loops, size_t offset) {
  return offset ? loops->block + offset : NULL;
}

static float *state_of(const Loops *loops, size_t member) {
  return (float *)at(loops, loops->layout.state) + member * state_size(loops->base.job);
}

Status mn_loops_set_state(Population *population, size_t first, size_t count, const float *state) {
  const Loops *loops = (Loops *)population;
  loops->machine->write(state_of(loops, first), state,
                        count * state_size(population->job) * sizeof *state);
  return MINNOW_OK;
}

Status mn_loops_get_state(Population *population, size_t first, size_t count, float *state) {
  const Loops *loops = (Loops *)population;
  loops->machine->read(state, state_of(loops, first),
                       count * state_size(population->job) * sizeof *state);
  return MINNOW_OK;
}

Status mn_loops_set_active(Population *population, const bool *active) {
  memcpy(((Loops *)population)->active, active, population->job->member_count);
  return MINNOW_OK;
}

Status mn_loops_keep(Population *population, const bool *which, bool back) {
  const Loops *loops = (Loops *)population;
  size_t count = population->job->graph->parameter_count;
  for (size_t member = 0; member < population->job->member_count; member++) {
    float *own = state_of(loops, member);
    float *kept = (float *)at(loops, loops->layout.kept) + member * count;
    if (which[member])
      loops->machine->copy(back ? own : kept, back ? kept : own, count * sizeof *own);
  }
  return MINNOW_OK;
}

Status mn_loops_average(Population *population, const AveragingStep *steps) {
  const Loops *loops = (Loops *)population;
  size_t count = population->job->graph->parameter_count, members = population->job->member_count;
  float *weights = loops->averages + members * count;
  for (size_t member = 0; member < members; member++) {
    loops->machine->read(weights, state_of(loops, member), count * sizeof *weights);
    update_averages(steps[member], penalised_count(population->job->graph), weights,
                    loops->averages + member * count, count);
    loops->machine->write(state_of(loops, member), weights, count * sizeof *weights);
  }
  return MINNOW_OK;
}

/* Puts a member's pass on the machine, with every pointer in it leading to the machine's copy. */
static const Pass *send(const Loops *loops, size_t member, Batch batch, size_t derived) {
  const Job *job = loops->base.job;
  const GpuMember *lookups = &loops->members.table[member];
  DevicePass device_pass = {pass_over(job, batch), *job->graph, mn_loops_dataset(batch.data),
                            *batch.member};
  DevicePass *there = at(loops, loops->layout.device_pass);
  device_pass.member.rows = at(loops, lookups->rows);
  device_pass.member.shifts = at(loops, lookups->shifts);
  device_pass.member.scales = at(loops, lookups->scales);
  device_pass.member.rules = at(loops, lookups->rules);
  device_pass.member.target_shifts = at(loops, lookups->target_shifts);
  device_pass.member.target_scales = at(loops, lookups->target_scales);
  device_pass.member.loss_arguments = at(loops, lookups->loss_arguments);
  Pass *pass = &device_pass.pass;
  pass->graph = &there->graph;
  pass->batch.data = &there->data;
  pass->batch.member = &there->member;
  pass->batch.list = batch.list ? device_pass.member.rows : NULL;
  pass->state = state_of(loops, member);
  pass->values = at(loops, loops->layout.pointers);
  pass->deltas = pass->values + job->graph->values;
  pass->row_metrics = at(loops, loops->layout.row_metrics);
  pass->outputs = at(loops, loops->layout.outputs);
  pass->gradients = at(loops, loops->layout.gradients);
  pass->muon = at(loops, loops->layout.muon);
  pass->derived = derived;
  loops->machine->write(there, &device_pass, sizeof device_pass);
  return &there->pass;
}

static void run_list(Loops *loops, const OpList *list, const Pass *pass) {
  Op *there = at(loops, loops->layout.ops);
  if (loops->written != list)
    loops->machine->write(there, list->ops, list->count * sizeof *there);
  loops->written = list;
  double *seconds = mn_span_operations();
  for (size_t i = 0; i < list->count; i++) {
    double start = seconds ? mn_seconds() : 0;
    loops->machine->run(&list->ops[i], &there[i], pass);
    if (seconds)
      seconds[i] += mn_seconds() - start;
  }
  const Job *job = loops->base.job;
  for (const Op *op = NULL; list == &job->graph->step && (op = next_muon_layer(job, op));) {
    double start = seconds ? mn_seconds() : 0;
    loops->machine->run(&(Op){.kind = OP_MUON}, &there[op - list->ops], pass);
    if (seconds)
      seconds[list->count] += mn_seconds() - start;
  }
}

Status mn_loops_run(Population *population, uint64_t epoch, size_t first, size_t count) {
  Loops *loops = (Loops *)population;
  const Job *job = population->job;
  for (size_t member = 0; member < job->member_count; member++)
    for (size_t step = first; loops->active[member] && step < first + count; step++) {
      Batch batch = mn_batch_of_step(job, &job->members[member], epoch, step);
      if (batch.rows)
        run_list(loops, &job->graph->step, send(loops, member, batch, 0));
    }
  return MINNOW_OK;
}

/* What a call wants of some rows. It has either metric sums, or `width` outputs for each row. */
typedef struct {
  const OpList *list;
  RowPart part;
  MetricSums *metric_sums;
  int32_t *answers;
  float *outputs;
  size_t width, derived;
} Request;

/* `row` is the batch's first among all that the call returns. */
static void collect(const Loops *loops, Request request, size_t member, Batch batch, size_t row) {
  const Layout *layout = &loops->layout;
  if (request.metric_sums) {
    loops->machine->read(loops->row_metrics, at(loops, layout->row_metrics),
                         batch.rows * sizeof(RowMetrics));
    mn_sum_metrics(&request.metric_sums[member], &batch, loops->row_metrics,
                   request.answers ? request.answers + row : NULL);
  } else if (request.outputs) {
    loops->machine->read(request.outputs + row * request.width, at(loops, layout->outputs),
                         batch.rows * request.width * sizeof(float));
  }
}

static Status go_through(Population *population, const Dataset *data, size_t first, size_t count,
                         Request request) {
  Loops *loops = (Loops *)population;
  const Job *job = population->job;
  size_t most = loops->layout.pass_rows;
  for (size_t member = 0; member < job->member_count; member++)
    for (size_t done = 0; done < count; done += most) {
      Batch batch = mn_batch_in_order(data, &job->members[member], request.part, first + done,
                                      min_size(most, count - done));
      if (!batch.rows || (request.metric_sums && !loops->active[member]))
        break;
      run_list(loops, request.list, send(loops, member, batch, request.derived));
      collect(loops, request, member, batch, member * count + done);
    }
  return MINNOW_OK;
}

Status mn_loops_evaluate(Population *population, const Dataset *data, RowPart part, size_t first,
                         size_t count, MetricSums *metric_sums, int32_t *answers) {
  return go_through(
      population, data, first, count,
      (Request){&population->job->graph->score, part, metric_sums, .answers = answers});
}

Status mn_loops_predict(Population *population, const Dataset *data, size_t first, size_t count,
                        float *outputs) {
  const Graph *graph = population->job->graph;
  return go_through(population, data, first, count,
                    (Request){&graph->predict, .outputs = outputs, .width = graph->outputs});
}

Status mn_loops_derive(Population *population, const Dataset *data, size_t first, size_t count,
                       size_t output, float *derivatives) {
  const Graph *graph = population->job->graph;
  return go_through(population, data, first, count,
                    (Request){&graph->derive, .outputs = derivatives, .width = graph->features,
                              .derived = output});
}

Status mn_loops_check_guards(Population *population) {
  const Loops *loops = (Loops *)population;
  for (size_t i = 0; i < loops->layout.arena.guard_count; i++) {
    unsigned char band[GUARD_SIZE];
    loops->machine->read(band, loops->block + loops->layout.arena.guards[i], sizeof band);
    TRY(mn_arena_check_band(band, i));
  }
  return MINNOW_OK;
}

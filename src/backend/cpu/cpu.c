/* The cpu backend: a team of threads trains one member after another. Neighbouring members that
 * take the same batches form a group: each batch is gathered once, and they step on it in turn. A
 * sweep of tiny nets is handed over to the plan in lanes/. */
#include "backend/cpu/isa.h"
#include "backend/cpu/lanes/lanes.h"
#include "backend/cpu/layout.h"
#include "backend/cpu/plan.h"
#include "backend/cpu/throttle.h"
#include "base/host.h"
#include "base/profile.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  Population base;
  CpuLayout layout;
  unsigned char *block;
  ThreadPool *pool;
  Throttle throttle;
  size_t group_size; /* the most members that share a gathered batch */
  bool banks_filled; /* from the weights as they now are */
  Lanes *lanes;      /* under the lanes plan, in place of the layout and the team; else NULL */
} Cpu;

static Lanes *lanes_of(Population *population) {
  return ((Cpu *)population)->lanes;
}

static Status probe(int index, Device *device) {
  (void)index;
  const Isa *isa;
  TRY(mn_isa_choose(&isa));
  *device = mn_host_device(&mn_cpu_backend);
  device->generation = (int)(isa - mn_isas);
  int cores = mn_host_cores();
  snprintf(device->detail, sizeof device->detail, "%d core%s, %s", cores, cores > 1 ? "s" : "",
           isa->name);
  return MINNOW_OK;
}

static Status create(const Device *device, const Job *job, const Plan *plan,
                     Population **population) {
  const Kernels *kernels = mn_isas[device->generation].kernels;
  Cpu *cpu;
  TRY(ALLOCATE(cpu, 1));
  *population = &cpu->base;
  cpu->base.job = job;
  if (plan->variant == LANES_VARIANT)
    return mn_lanes_create(job, mn_isas[device->generation].lane_kernels, &cpu->lanes);
  bool sparse = plan->variant == SPARSE_VARIANT;
  cpu->group_size = 2 * plan->group_size - 1; /* so that a few more are not left on their own */
  Job planned = *job;
  planned.precision = plan->precision;
  mn_cpu_lay_out(&cpu->layout, &planned, kernels, sparse, NULL);
  TRY(mn_arena_allocate(&cpu->layout.arena, &cpu->block));
  memset(&cpu->layout, 0, sizeof cpu->layout);
  mn_cpu_lay_out(&cpu->layout, &planned, kernels, sparse, cpu->block);
  memset(cpu->layout.active, true, job->member_count);
  size_t most = max_size(cpu->layout.step_threads, cpu->layout.pass_threads);
  if (most > 1)
    TRY(mn_thread_pool_start(most, &cpu->pool));
  cpu->throttle.most = min_size(cpu->layout.step_threads, mn_thread_pool_size(cpu->pool));
  return MINNOW_OK;
}

static void destroy(Population *population) {
  mn_lanes_destroy(lanes_of(population));
  mn_thread_pool_stop(((Cpu *)population)->pool);
  free(((Cpu *)population)->block);
  free(population);
}

/* How many arrays like the parameters a member's state has. */
static size_t arrays_of(const Cpu *cpu) {
  return state_arrays(cpu->base.job);
}

static float *packed(const Cpu *cpu, size_t member, size_t array) {
  return cpu->layout.states + (member * arrays_of(cpu) + array) * cpu->layout.space.packed_count;
}

static void choose_member(Pass *pass, const Cpu *cpu, size_t member) {
  pass->state = packed(cpu, member, 0);
  pass->banks = cpu->layout.banks + member * cpu->layout.space.bank_count;
}

/* The population, for a call that changes weights: its Winograd banks become stale. */
static Cpu *to_change(Population *population) {
  Cpu *cpu = (Cpu *)population;
  cpu->banks_filled = false;
  return cpu;
}

static Status set_state(Population *population, size_t first, size_t count, const float *state) {
  if (lanes_of(population))
    return mn_lanes_set_state(lanes_of(population), first, count, state);
  const Cpu *cpu = to_change(population);
  const Graph *graph = population->job->graph;
  for (size_t i = 0; i < count * arrays_of(cpu); i++)
    mn_cpu_pack(&cpu->layout, graph, state + i * graph->parameter_count, packed(cpu, first, i));
  return MINNOW_OK;
}

static Status get_state(Population *population, size_t first, size_t count, float *state) {
  if (lanes_of(population))
    return mn_lanes_get_state(lanes_of(population), first, count, state);
  const Cpu *cpu = (Cpu *)population;
  const Graph *graph = population->job->graph;
  for (size_t i = 0; i < count * arrays_of(cpu); i++)
    mn_cpu_unpack(&cpu->layout, graph, packed(cpu, first, i), state + i * graph->parameter_count);
  return MINNOW_OK;
}

static Status set_active(Population *population, const bool *active) {
  if (lanes_of(population))
    return mn_lanes_set_active(lanes_of(population), active);
  memcpy(((Cpu *)population)->layout.active, active, population->job->member_count);
  return MINNOW_OK;
}

static Status keep(Population *population, const bool *which, bool back) {
  if (lanes_of(population))
    return mn_lanes_keep(lanes_of(population), which, back);
  const Cpu *cpu = to_change(population);
  size_t count = cpu->layout.space.packed_count;
  for (size_t member = 0; member < population->job->member_count; member++) {
    float *own = packed(cpu, member, 0), *kept = cpu->layout.kept + member * count;
    if (which[member])
      memcpy(back ? own : kept, back ? kept : own, count * sizeof *own);
  }
  return MINNOW_OK;
}

static Status average(Population *population, const AveragingStep *steps) {
  const Cpu *cpu = to_change(population);
  const size_t count = cpu->layout.space.packed_count;
  for (size_t member = 0; member < population->job->member_count; member++)
    mn_cpu_average(&cpu->layout, population->job->graph, steps[member], packed(cpu, member, 0),
                   cpu->layout.averages + member * count);
  return MINNOW_OK;
}

/* The arguments of a call, for its team. */
typedef struct {
  Cpu *cpu;
  size_t first, count;
  uint64_t epoch;
  const OpList *list;
  const Dataset *data;
  RowPart part;
  MetricSums *metric_sums;
  int32_t *answers;
  float *outputs;
  size_t width, derived; /* of a row of the outputs, and what OP_OUTPUT_GRADIENT picks */
  atomic_size_t *passes; /* that threads have claimed, if each takes whole ones by itself */
  Stopwatch *stopwatch;  /* for thread 0, if the operations are to be timed */
} Call;

/* Reading the clock would take much of a tiny net's step. */
enum { STEPS_TO_A_TIMED_ONE = 16 };

static Status run_on_team(Call call, size_t threads, void (*work)(Worker, void *)) {
  Stopwatch stopwatch = {.seconds = mn_span_operations()};
  call.stopwatch = stopwatch.seconds ? &stopwatch : NULL;
  mn_team_run(call.cpu->pool, threads, work, &call);
  return MINNOW_OK;
}

/* The group that begins at `first`, with up to `most` active members. */
static Range group_at(const Cpu *cpu, size_t first, size_t most, bool shuffle) {
  const Job *job = cpu->base.job;
  size_t end = first;
  for (size_t active = 0; end < job->member_count && active < most &&
                          mn_same_batches(&job->members[first], &job->members[end], shuffle);
       end++)
    active += cpu->layout.active[end];
  return (Range){first, end};
}

static void take_step(Worker worker, const Call *call, Range members, size_t step) {
  const CpuLayout *layout = &call->cpu->layout;
  Pass pass = {call->cpu->base.job, &layout->space, worker, .stepping = true};
  /* A group of several members shares one transpose of the sparse batch, so it does not scatter. */
  pass.scatters = layout->space.scattered.stride && members.end - members.first == 1;
  if (!worker.thread && (step - call->first) % STEPS_TO_A_TIMED_ONE == 0)
    pass.stopwatch = call->stopwatch;
  for (size_t member = members.first; member < members.end; member++) {
    if (!layout->active[member])
      continue;
    pass.batch = mn_batch_of_step(pass.job, &pass.job->members[member], call->epoch, step);
    if (!pass.batch.rows)
      return;
    choose_member(&pass, call->cpu, member);
    layout->kernels->run(&pass.job->graph->step, &pass);
    pass.gathered = true;
  }
}

static void take_steps(Worker worker, void *context) {
  const Call *call = context;
  const Job *job = call->cpu->base.job;
  for (Range members = {0, 0}; members.end < job->member_count;) {
    members = group_at(call->cpu, members.end, call->cpu->group_size, job->shuffle);
    for (size_t step = call->first; step < call->first + call->count; step++)
      take_step(worker, call, members, step);
  }
}

/* Runs the call's list on up to `rows` of its rows, from number `done` on. An input gradient
 * overwrites the derivatives that the gather left, so each member then gathers again. */
static void take_pass(Pass pass, const Call *call, Range members, size_t done, size_t rows) {
  const CpuLayout *layout = &call->cpu->layout;
  for (size_t member = members.first; member < members.end; member++) {
    if (call->metric_sums && !layout->active[member])
      continue;
    pass.batch = mn_batch_in_order(call->data, &pass.job->members[member], call->part,
                                   call->first + done, min_size(rows, call->count - done));
    if (!pass.batch.rows)
      return;
    size_t at = member * call->count + done;
    choose_member(&pass, call->cpu, member);
    pass.outputs = call->outputs ? call->outputs + at * call->width : NULL;
    layout->kernels->run(call->list, &pass);
    pass.gathered = !call->list->ops->keeps_derivatives;
    if (!call->metric_sums)
      continue;
    if (pass.worker.thread == 0)
      mn_sum_metrics(&call->metric_sums[member], &pass.batch, layout->space.row_metrics,
                     call->answers ? call->answers + at : NULL);
    mn_team_wait(pass.worker);
  }
}

static void go_through(Worker worker, void *context) {
  const Call *call = context;
  const CpuLayout *layout = &call->cpu->layout;
  Pass pass = {call->cpu->base.job, &layout->space, worker, .derived = call->derived,
               .stopwatch = worker.thread ? NULL : call->stopwatch};
  size_t rows = layout->pass_rows, claimed = 0, number = 0;
  Workspace slice;
  if (call->passes) {
    rows = mn_cpu_thread_slice(layout, pass.job->graph, worker.thread, &slice);
    pass.space = &slice;
    pass.worker = (Worker){.threads = 1};
  }
  for (Range members = {0, 0}; members.end < pass.job->member_count;) {
    members = group_at(call->cpu, members.end, LARGEST_MEMBER_GROUP, false);
    for (size_t done = 0; done < call->count; done += rows, number++) {
      if (call->passes && claimed <= number)
        claimed = atomic_fetch_add(call->passes, 1) + 1;
      if (!call->passes || claimed == number + 1)
        take_pass(pass, call, members, done, rows);
    }
  }
}

static Status run(Population *population, uint64_t epoch, size_t first, size_t count) {
  if (lanes_of(population))
    return mn_lanes_run(lanes_of(population), epoch, first, count);
  Cpu *cpu = to_change(population);
  for (size_t done = 0; done < count;) {
    ThreadTrial next = population->job->every_thread
                           ? (ThreadTrial){cpu->layout.step_threads, count}
                           : mn_throttle_next(&cpu->throttle, count - done);
    double begun = mn_seconds();
    TRY(run_on_team((Call){cpu, first + done, next.steps, .epoch = epoch}, next.threads,
                    take_steps));
    mn_throttle_note(&cpu->throttle, next, mn_seconds() - begun);
    done += next.steps;
  }
  return MINNOW_OK;
}

static Status run_epochs(Population *population, size_t count, EarlyStopState *stop_states) {
  return mn_lanes_run_epochs(lanes_of(population), count, stop_states);
}

static void fill_banks(Worker worker, void *context) {
  const Cpu *cpu = context;
  Pass pass = {.job = cpu->base.job, .space = &cpu->layout.space, .worker = worker};
  for (size_t member = 0; member < pass.job->member_count; member++) {
    choose_member(&pass, cpu, member);
    cpu->layout.kernels->fill_banks(&pass);
  }
}

static Status pass_over(Call call) {
  Cpu *cpu = call.cpu;
  if (!cpu->banks_filled && cpu->layout.space.bank_count)
    mn_team_run(cpu->pool, cpu->layout.pass_threads, fill_banks, cpu);
  cpu->banks_filled = true;
  return run_on_team(call, call.cpu->layout.pass_threads, go_through);
}

static Status evaluate(Population *population, const Dataset *data, RowPart part, size_t first,
                       size_t count, MetricSums *metric_sums, int32_t *answers) {
  if (lanes_of(population))
    return mn_lanes_evaluate(lanes_of(population), data, part, first, count, metric_sums);
  return pass_over((Call){(Cpu *)population, first, count, .list = &population->job->graph->score,
                          .data = data, .part = part, .metric_sums = metric_sums,
                          .answers = answers});
}

static Status predict(Population *population, const Dataset *data, size_t first, size_t count,
                      float *outputs) {
  const Graph *graph = population->job->graph;
  const CpuLayout *layout = &((Cpu *)population)->layout;
  atomic_size_t passes = 0;
  bool apart =
      layout->thread_slices && count > layout->pass_rows; /* so none waits for a slow core */
  return pass_over((Call){(Cpu *)population, first, count, .list = &graph->predict, .data = data,
                          .outputs = outputs, .width = graph->outputs,
                          .passes = apart ? &passes : NULL});
}

static Status derive(Population *population, const Dataset *data, size_t first, size_t count,
                     size_t derived, float *outputs) {
  const Graph *graph = population->job->graph;
  return pass_over((Call){(Cpu *)population, first, count, .list = &graph->derive, .data = data,
                          .outputs = outputs, .width = graph->features, .derived = derived});
}

static Status check_guards(Population *population) {
  if (lanes_of(population))
    return mn_lanes_check_guards(lanes_of(population));
  const Cpu *cpu = (Cpu *)population;
  return mn_arena_check(&cpu->layout.arena, cpu->block);
}

const Backend mn_cpu_backend = {
    .name = "cpu",
    .probe = probe,
    .plan = mn_cpu_plan,
    .create = create,
    .destroy = destroy,
    .set_state = set_state,
    .get_state = get_state,
    .set_active = set_active,
    .keep = keep,
    .average = average,
    .run = run,
    .run_epochs = run_epochs,
    .evaluate = evaluate,
    .predict = predict,
    .derive = derive,
    .check_guards = check_guards,
};

/* The cpu backend: picks a plan, and sets a team of threads to one member after another. */
#include "backend/cpu/isa.h"
#include "backend/cpu/layout.h"
#include "base/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  Population base;
  CpuLayout layout;
  unsigned char *block;
  Leader *leader;
} Cpu;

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

/* From rows spread evenly through the data. */
static double share_of_zeros(const Dataset *data) {
  size_t rows = min_size(data->rows, 64), zeros = 0;
  for (size_t row = 0; row < rows; row++) {
    size_t start = row * data->rows / rows * data->features;
    for (size_t at = start; at < start + data->features; at++)
      zeros += element_at(data->inputs, data->element, at) == 0;
  }
  return (double)zeros / (double)(rows * data->features);
}

/* The sparse first layer's time over the dense one's. Listing an input costs about 16 vectors'
 * multiply-adds, and each of those loads its own weights. A huge batch's lists leave the caches. */
static double sparse_cost(const Job *job, const Kernels *kernels) {
  if (!job->training || job->batch * job->walk->features > (size_t)1 << 22)
    return 2;
  double vectors = (double)divide_up(maker_of(job->walk, 1)->outputs, kernels->lanes);
  return (1 - share_of_zeros(job->training)) * (1.75 + 16 / vectors);
}

static Status make_plan(const Device *device, const Job *job, Plan *plan) {
  const Isa *isa = &mn_isas[device->generation];
  const Op *first = maker_of(job->walk, 1);
  bool possible = first->kind == OP_DENSE && !job->members->shifts;
  bool dense = mn_plan_allowed(job, "dense"), sparse = mn_plan_allowed(job, "sparse");
  if (!dense && !sparse)
    return mn_no_such_plan(job, device->backend, "dense, sparse");
  if (!dense && !possible)
    return FAIL(MINNOW_BAD_USAGE, "the sparse plan needs a dense first layer and inputs that are "
                                  "not standardised");
  double cost = possible ? sparse_cost(job, isa->kernels) : 2;
  sparse = sparse && (!dense || cost < 1);

  CpuLayout layout = {0};
  mn_cpu_lay_out(&layout, job, isa->kernels, sparse, NULL);
  /* For a few cores of a recent processor, whatever there really are. */
  const double multiply_add = 1 / 80e9, input = 0.2e-9, operation = 0.5e-6;
  double members = (double)job->member_count, inputs = (double)job->walk->features * input;
  double saved = sparse && cost < 1 ? (1 - cost) * (double)(first->inputs * first->outputs) : 0;
  double step_row = (mn_walk_work(&job->walk->step) - 2 * saved) * multiply_add + inputs;
  *plan = (Plan){.name = sparse ? isa->sparse_plan : isa->dense_plan,
                 .variant = sparse,
                 .bytes = layout.arena.bytes,
                 .step_seconds = members * ((double)(job->batch + 4) * step_row +
                                            (double)job->walk->step.count * operation),
                 .row_seconds =
                     members * ((mn_walk_work(&job->walk->score) - saved) * multiply_add + inputs)};
  return MINNOW_OK;
}

static Status create(const Device *device, const Job *job, const Plan *plan,
                     Population **population) {
  const Kernels *kernels = mn_isas[device->generation].kernels;
  Cpu *cpu;
  TRY(ALLOCATE(cpu, 1));
  *population = &cpu->base;
  cpu->base.job = job;
  mn_cpu_lay_out(&cpu->layout, job, kernels, plan->variant, NULL);
  TRY(mn_arena_allocate(&cpu->layout.arena, &cpu->block));
  memset(&cpu->layout, 0, sizeof cpu->layout);
  mn_cpu_lay_out(&cpu->layout, job, kernels, plan->variant, cpu->block);
  memset(cpu->layout.active, true, job->member_count);
  bool alone = cpu->layout.step_threads == 1 && cpu->layout.pass_threads == 1;
  return alone ? MINNOW_OK : mn_leader_start(&cpu->leader);
}

static void destroy(Population *population) {
  mn_leader_stop(((Cpu *)population)->leader);
  free(((Cpu *)population)->block);
  free(population);
}

static float *packed(const Cpu *cpu, size_t member) {
  return cpu->layout.parameters + member * cpu->layout.packed_count;
}

static Status set_parameters(Population *population, size_t first, size_t count,
                             const float *parameters) {
  const Cpu *cpu = (Cpu *)population;
  const Walk *walk = population->job->walk;
  for (size_t i = 0; i < count; i++)
    mn_cpu_pack(&cpu->layout, walk, parameters + i * walk->parameter_count, packed(cpu, first + i));
  return MINNOW_OK;
}

static Status get_parameters(Population *population, size_t first, size_t count,
                             float *parameters) {
  const Cpu *cpu = (Cpu *)population;
  const Walk *walk = population->job->walk;
  for (size_t i = 0; i < count; i++)
    mn_cpu_unpack(&cpu->layout, walk, packed(cpu, first + i),
                  parameters + i * walk->parameter_count);
  return MINNOW_OK;
}

static Status set_active(Population *population, const bool *active) {
  memcpy(((Cpu *)population)->layout.active, active, population->job->member_count);
  return MINNOW_OK;
}

/* The arguments of a call, for its team. */
typedef struct {
  const Cpu *cpu;
  size_t first, count;
  uint64_t epoch;
  const Dataset *data;
  RowPart part;
  Tally *tallies;
  int32_t *answers;
  float *outputs;
} Call;

static void take_steps(Worker worker, void *context) {
  const Call *call = context;
  const CpuLayout *layout = &call->cpu->layout;
  const Job *job = call->cpu->base.job;
  for (size_t member = 0; member < job->member_count; member++)
    for (size_t step = call->first; layout->active[member] && step < call->first + call->count;
         step++) {
      Batch batch = mn_batch_of_step(job, &job->members[member], call->epoch, step);
      if (batch.rows)
        layout->kernels->run(&job->walk->step, &(Pass){&layout->space, worker, batch,
                                                       packed(call->cpu, member), NULL});
    }
}

static void go_forward(Worker worker, void *context) {
  const Call *call = context;
  const CpuLayout *layout = &call->cpu->layout;
  const Job *job = call->cpu->base.job;
  for (size_t member = 0; member < job->member_count; member++)
    for (size_t done = 0; done < call->count; done += layout->pass_rows) {
      Batch batch =
          mn_batch_in_order(call->data, &job->members[member], call->part, call->first + done,
                            min_size(layout->pass_rows, call->count - done));
      if (!batch.rows)
        break;
      size_t at = member * call->count + done;
      Pass pass = {&layout->space, worker, batch, packed(call->cpu, member),
                   call->outputs ? call->outputs + at * job->walk->outputs : NULL};
      layout->kernels->run(call->outputs ? &job->walk->predict : &job->walk->score, &pass);
      /* The others cannot reach the next verdicts without this thread. */
      if (call->tallies && worker.thread == 0)
        mn_tally(&call->tallies[member], layout->space.verdicts, batch.rows,
                 call->answers ? call->answers + at : NULL);
    }
}

static Status run(Population *population, uint64_t epoch, size_t first, size_t count) {
  Call call = {(Cpu *)population, first, count, .epoch = epoch};
  mn_team_run(call.cpu->leader, call.cpu->layout.step_threads, take_steps, &call);
  return MINNOW_OK;
}

static Status evaluate(Population *population, const Dataset *data, RowPart part, size_t first,
                       size_t count, Tally *tallies, int32_t *answers) {
  Call call = {(Cpu *)population, first, count, .data = data, .part = part, .tallies = tallies,
               .answers = answers};
  mn_team_run(call.cpu->leader, call.cpu->layout.pass_threads, go_forward, &call);
  return MINNOW_OK;
}

static Status predict(Population *population, const Dataset *data, size_t first, size_t count,
                      float *outputs) {
  Call call = {(Cpu *)population, first, count, .data = data, .outputs = outputs};
  mn_team_run(call.cpu->leader, call.cpu->layout.pass_threads, go_forward, &call);
  return MINNOW_OK;
}

static Status check_guards(Population *population) {
  const Cpu *cpu = (Cpu *)population;
  return mn_arena_check(&cpu->layout.arena, cpu->block);
}

const Backend mn_cpu_backend = {
    .name = "cpu",
    .probe = probe,
    .plan = make_plan,
    .create = create,
    .destroy = destroy,
    .set_parameters = set_parameters,
    .get_parameters = get_parameters,
    .set_active = set_active,
    .run = run,
    .evaluate = evaluate,
    .predict = predict,
    .check_guards = check_guards,
};

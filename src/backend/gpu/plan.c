/* The walk as a plan: the jobs that it takes, and an estimate of its time. */
#include "backend/gpu/gpu.h"
#include "backend/gpu/muon.h"

#include <math.h>

Status mn_gpu_plan(const Device *device, const Job *job, Plan *plan) {
  TRY(mn_plan_supports("walk", FULL_SUPPORT, job));
  const OpList *step = &job->graph->step;
  for (const Op *op = step->ops; op < step->ops + step->count; op++)
    if (op->kind == OP_CONV && job->batch * max_size(op->inputs, op->outputs) > INT32_MAX)
      return FAIL(MINNOW_NO_MEMORY, "a batch of images has more than the 2^31 numbers that a "
                                    "convolution on a GPU can take; try a smaller --batch");
  return mn_gpu_estimate(device, job, (GpuNeeds){0}, plan);
}

/* The multiply-adds of a row, outside the trunk. */
static double walked_work(size_t trunk, const OpList *list) {
  double work = 0;
  for (Op *op = list->ops; op < list->ops + list->count; op++)
    work += in_trunk(trunk, op) ? 0 : mn_graph_work(&(OpList){op, 1});
  return work;
}

/* The seconds that a device takes for each thing, scaled from an H100's. */
typedef struct {
  double launch, multiply_add;
  double latency; /* of a kernel that does little: a few loads, one after another */
  double groups;  /* for a further member's, in such a kernel */
  double number;  /* to move one */
} Costs;

static Costs costs_of(const Device *device) {
  const bool tensor = device->group.tensor_memory;
  const Slowdown slow = device->slowdown;
  const double whole_card = slow.cycle * slow.multiprocessors;
  return (Costs){.launch = (tensor ? 1.2e-6 : 2.5e-6) * slow.launch,
                 .multiply_add = (tensor ? 1 / 27e12 : 1 / 8e12) * whole_card * slow.matmul,
                 .latency = 1.6e-6 * slow.cycle,
                 .groups = 17e-9 * whole_card,
                 .number = 3.2e-12 * slow.memory};
}

static double operation_seconds(const Device *device, const Job *job, Op op) {
  const Costs costs = costs_of(device);
  const double exposed = 0.6; /* of a launch, in a step; the rest overlaps the kernel before it */
  const GpuStepCost launched = mn_gpu_step_cost(job, device->group, &op);
  const double kernels = (double)launched.kernels;
  if (kernels == 0)
    return 0;
  const double members = (double)job->member_count;
  const double traffic = (double)job->batch * (double)(op.inputs + op.outputs) * costs.number;
  double seconds = launched.seconds * device->slowdown.cycle * members / (double)cohort_of(job);
  /* The first member's groups hide in the latency, as does its traffic unless that is row-wise. */
  if (seconds == 0)
    seconds = costs.latency + (members - 1) * (costs.groups + traffic) + (op.segment ? traffic : 0);
  const double work = members * (double)job->batch * mn_graph_work(&(OpList){&op, 1});
  return kernels * exposed * costs.launch + (kernels - 1) * costs.latency +
         fmax(seconds, work * costs.multiply_add);
}

Status mn_gpu_estimate(const Device *device, const Job *job, GpuNeeds needs, Plan *plan) {
  const OpList *step = &job->graph->step, *predict = &job->graph->predict;
  const Costs costs = costs_of(device);
  const double members = (double)job->member_count;
  const size_t pass_rows = needs.pass_rows ? needs.pass_rows : mn_gpu_pass_rows(job);
  /* A step reads the weights for each pass, and then reads and writes the state. Much of one
   * member's traffic hides in its matmuls. */
  const double state_traffic =
      (double)(2 * (job->graph->parameter_count + state_size(job)) * sizeof(float)) /
      H100_BANDWIDTH;
  *plan = (Plan){.name = "walk",
                 .row_seconds = members * walked_work(needs.trunk, predict) * costs.multiply_add +
                                (double)predict->count * 4 * costs.launch / (double)pass_rows,
                 .step_seconds = (members * device->slowdown.memory - 0.5) * state_traffic +
                                 mn_muon_seconds(job, costs.launch, costs.multiply_add)};
  for (const Op *op = step->ops; job->training && op < step->ops + step->count; op++)
    if (!in_trunk(needs.trunk, op))
      plan->step_seconds += operation_seconds(device, job, *op);
  return mn_gpu_bytes(device, job, needs, &plan->bytes);
}

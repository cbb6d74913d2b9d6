/* Picks one of the cpu backend's plans for a job, and estimates its costs. */
#include "backend/cpu/plan.h"

#include "backend/cpu/isa.h"
#include "backend/cpu/lanes/lanes.h"
#include "backend/cpu/layout.h"
#include "backend/muon.h"

#include <math.h>
#include <stdlib.h>

/* The fraction of inputs that are zero, in rows spread evenly through the data. Rows that are yet
 * to be made have none. */
static double zero_fraction(const Dataset *data) {
  if (!data->inputs)
    return 0;
  size_t rows = min_size(data->rows, 64), zeros = 0;
  for (size_t row = 0; row < rows; row++) {
    size_t start = row * data->rows / rows * data->features;
    for (size_t at = start; at < start + data->features; at++)
      zeros += element_at(data->inputs, data->element, at) == 0;
  }
  return (double)zeros / (double)(rows * data->features);
}

#define NEVER_PAYS 2.0 /* as any cost over 1 */

/* The sparse first layer's time over the dense one's. Listing an input costs about 16 vectors'
 * multiply-adds, and each of those loads its own weights. A huge batch's lists leave the caches. In
 * a sweep, a few members usually share the lists. */
static double sparse_cost(const Job *job, const Kernels *kernels) {
  if (!job->training || job->batch * job->graph->features > (size_t)1 << 22)
    return NEVER_PAYS;
  double vectors = (double)divide_up(producer_of(job->graph, 1)->outputs, kernels->lanes);
  double sharers = fmin(fmax((double)job->cohort_size, 1), 4);
  return (1 - zero_fraction(job->training)) * (1.75 + 16 / (vectors * sharers));
}

/* The multiply-adds that a list's time on one row is worth. A convolution has idle lanes, and saves
 * by Winograd's algorithm or by the deltas that it skips. In a batch of images, each pass over a
 * number waits for memory. */
static double work_of(const CpuLayout *layout, const OpList *list) {
  const double number = 2;
  double work = mn_graph_work(list);
  for (const Op *op = list->ops; op < list->ops + list->count; op++) {
    const Conv *conv = &layout->stages[op->out].conv;
    work += layout->space.convolves ? number * (double)op->outputs : 0;
    if (!op->units || !conv->regions)
      continue;
    double spent =
        (double)round_up(op->units, layout->kernels->lanes) * conv->passes[pass_of(op)].effort;
    work += (spent / (double)op->units - 1) * (double)op->outputs * (double)op->fan_in;
  }
  return work;
}

/* The multiply-adds of one row that the layers in bfloat16 are as good as spared. */
static double bfloat16_saving(const CpuLayout *layout, const Job *job, const OpList *list) {
  double saved = 0;
  for (const Op *op = list->ops; op < list->ops + list->count; op++)
    if (op->units && layout->stages[op->out].bfloat16)
      saved += (1 - mn_cpu_bfloat16_cost(job, op)) * (double)(op->inputs * op->outputs);
  return saved;
}

/* The group size: enough members that gathering is a small part of their step. Stepping in turn,
 * each must fetch its state again. All costs are in multiply-adds. */
static size_t group_size_of(const Job *job, bool sparse, double row_work) {
  const double gather_fraction = 1.0 / 32, number = 4, input = sparse ? 24 : 8, shuffle = 4000;
  double gather = (double)job->graph->features * input + (job->shuffle ? shuffle : 0);
  double rest = row_work + (double)state_size(job) * number / (double)max_size(job->batch, 1);
  return (size_t)fmin(fmax(gather / (gather_fraction * rest), 1), LARGEST_MEMBER_GROUP);
}

/* Whether the first layer is to be sparse, and if so its time over the dense one's. */
static Status choose_sparse(const Job *job, const Kernels *kernels, bool *sparse, double *cost) {
  const Op *first = producer_of(job->graph, 1);
  bool possible = job->graph->values > 1 && first->kind == OP_DENSE && !job->members->shifts &&
                  !job->members->rules;
  bool dense = mn_plan_allowed(job, "dense") || forces_bfloat16(job);
  *sparse = mn_plan_allowed(job, "sparse");
  if (!dense && !*sparse)
    return mn_no_such_plan(job, &mn_cpu_backend, "dense, sparse, lanes, bfloat16");
  if (!dense && !possible)
    return FAIL(MINNOW_BAD_USAGE, "the sparse plan needs a dense first layer and inputs that are "
                                  "not standardised");
  *cost = possible ? sparse_cost(job, kernels) : NEVER_PAYS;
  *sparse &=
      !dense || *cost < (mn_cpu_rounds(job, kernels, first) ? mn_cpu_bfloat16_cost(job, first) : 1);
  return MINNOW_OK;
}

/* The dense or the sparse plan, with as many layers in bfloat16 as the job allows and as pay. */
static Status plan_team(const Isa *isa, const Job *job, Plan *plan) {
  bool sparse;
  double cost;
  TRY(choose_sparse(job, isa->kernels, &sparse, &cost));
  CpuLayout *layout;
  TRY(ALLOCATE(layout, 1));
  mn_cpu_lay_out(layout, job, isa->kernels, sparse, NULL);
  /* For a few cores of a recent processor, whatever there really are. Narrow vectors, as in a
   * Jetson's Arm cores, do half as much. */
  const double multiply_add = isa->kernels->lanes < 8 ? 1 / 40e9 : 1 / 80e9;
  const double input = 0.5e-9, moment = 0.15e-9, bank = 0.3e-9, operation = 0.5e-6;
  const Graph *graph = job->graph;
  const Op *first = producer_of(graph, 1);
  double members = (double)job->member_count, inputs = (double)graph->features * input;
  double saved = sparse && cost < 1 ? (1 - cost) * (double)(first->inputs * first->outputs) : 0;
  double row_work =
      work_of(layout, &graph->step) - 2 * saved - bfloat16_saving(layout, job, &graph->step);
  double pass_work = work_of(layout, &graph->predict) - saved -
                     (job->training ? 0 : bfloat16_saving(layout, job, &graph->predict));
  double step_row = row_work * multiply_add + inputs;
  double moments = moment_count(job->optimizer) * (double)graph->parameter_count * moment;
  double banks = (double)layout->space.bank_count * bank; /* each pass transforms the weights */
  *plan = (Plan){.name = sparse                 ? isa->sparse_plan
                         : forces_bfloat16(job) ? "avx512-bfloat16"
                                                : isa->dense_plan,
                 .variant = sparse ? SPARSE_VARIANT : DENSE_VARIANT,
                 .group_size = group_size_of(job, sparse, row_work),
                 .bytes = layout->arena.bytes,
                 .step_seconds = members * ((double)(job->batch + 4) * step_row + moments + banks +
                                            muon_work(job) * multiply_add +
                                            (double)graph->step.count * operation),
                 .row_seconds = members * (pass_work * multiply_add + inputs)};
  for (size_t value = 0; value < graph->values; value++)
    if (layout->stages[value].bfloat16)
      plan->precision = PRECISION_BFLOAT16;
  free(layout);
  return MINNOW_OK;
}

Status mn_cpu_plan(const Device *device, const Job *job, Plan *plan) {
  const Isa *isa = &mn_isas[device->generation];
  if (job->plan ? mn_plan_allowed(job, "lanes") : mn_lanes_pay(job)) {
    *plan = (Plan){.name = isa->lanes_plan, .variant = LANES_VARIANT};
    return mn_lanes_plan(job, isa->lane_kernels, plan);
  }
  TRY(mn_plan_supports("dense", FULL_SUPPORT, job));
  const bool allowed = job->precision == PRECISION_BFLOAT16;
  if (forces_bfloat16(job))
    return allowed && mn_isa_has_bfloat16(isa)
               ? plan_team(isa, job, plan)
               : FAIL(MINNOW_BAD_USAGE, "the bfloat16 plan needs --precision bfloat16, and a "
                                        "processor with AVX-512 BF16");
  Job exact = *job;
  exact.precision = PRECISION_FLOAT32;
  TRY(plan_team(isa, &exact, plan));
  if (!allowed || !mn_isa_gains_by_bfloat16(isa))
    return MINNOW_OK;
  Plan rounded;
  TRY(plan_team(isa, job, &rounded));
  if (job->training ? rounded.step_seconds < WORTH_ROUNDING * plan->step_seconds
                    : rounded.row_seconds < WORTH_ROUNDING * plan->row_seconds)
    *plan = rounded;
  return MINNOW_OK;
}

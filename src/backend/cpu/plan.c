/* Picks one of the cpu backend's plans for a job, and estimates its costs. */
#include "backend/cpu/plan.h"

#include "backend/cpu/isa.h"
#include "backend/cpu/lanes/lanes.h"
#include "backend/cpu/layout.h"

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

/* The multiply-adds that a list spends on one row, with a convolution's idle lanes, and without the
 * deltas that it skips. */
static double work_of(const CpuLayout *layout, const OpList *list) {
  double work = mn_graph_work(list);
  for (const Op *op = list->ops; op < list->ops + list->count; op++) {
    const Conv *conv = &layout->stages[op->out].conv;
    if (!op->units || !conv->regions)
      continue;
    double spent = (double)round_up(op->units, layout->kernels->lanes) *
                   (op->kind == OP_CONV ? 1 : conv->effort);
    work += (spent / (double)op->units - 1) * (double)op->outputs * (double)op->fan_in;
  }
  return work;
}

/* The group size: enough members that gathering is a small part of their step. Stepping in turn,
 * each must fetch its state again. All costs are in multiply-adds. */
static size_t group_size_of(const Job *job, bool sparse, double row_work) {
  const double gather_fraction = 1.0 / 32, number = 4, input = sparse ? 24 : 8, shuffle = 4000;
  double gather = (double)job->graph->features * input + (job->shuffle ? shuffle : 0);
  double rest = row_work + (double)state_size(job) * number / (double)max_size(job->batch, 1);
  return (size_t)fmin(fmax(gather / (gather_fraction * rest), 1), LARGEST_MEMBER_GROUP);
}

Status mn_cpu_plan(const Device *device, const Job *job, Plan *plan) {
  const Isa *isa = &mn_isas[device->generation];
  if (job->plan ? mn_plan_allowed(job, "lanes") : mn_lanes_pay(job)) {
    *plan = (Plan){.name = isa->lanes_plan, .variant = LANES_VARIANT};
    return mn_lanes_plan(job, isa->lane_kernels, plan);
  }
  const Support support = {
      .ops = DENSE_OPS | IMAGE_OPS | BIT(OP_ROWWISE), .links = USUAL_LINKS, .most_moments = 2};
  TRY(mn_plan_supports("dense", support, job));
  const Op *first = producer_of(job->graph, 1);
  bool possible = job->graph->values > 1 && first->kind == OP_DENSE && !job->members->shifts;
  bool dense = mn_plan_allowed(job, "dense"), sparse = mn_plan_allowed(job, "sparse");
  if (!dense && !sparse)
    return mn_no_such_plan(job, device->backend, "dense, sparse, lanes");
  if (!dense && !possible)
    return FAIL(MINNOW_BAD_USAGE, "the sparse plan needs a dense first layer and inputs that are "
                                  "not standardised");
  double cost = possible ? sparse_cost(job, isa->kernels) : NEVER_PAYS;
  sparse = sparse && (!dense || cost < 1);

  CpuLayout *layout;
  TRY(ALLOCATE(layout, 1));
  mn_cpu_lay_out(layout, job, isa->kernels, sparse, NULL);
  /* For a few cores of a recent processor, whatever there really are. Narrow vectors, as in a
   * Jetson's Arm cores, do half as much. */
  const double multiply_add = isa->kernels->lanes < 8 ? 1 / 40e9 : 1 / 80e9;
  const double input = 0.5e-9, moment = 0.15e-9, operation = 0.5e-6;
  double members = (double)job->member_count, inputs = (double)job->graph->features * input;
  double saved = sparse && cost < 1 ? (1 - cost) * (double)(first->inputs * first->outputs) : 0;
  double row_work = work_of(layout, &job->graph->step) - 2 * saved;
  double step_row = row_work * multiply_add + inputs;
  double moments = moment_count(job->optimizer) * (double)job->graph->parameter_count * moment;
  *plan = (Plan){.name = sparse ? isa->sparse_plan : isa->dense_plan,
                 .variant = sparse ? SPARSE_VARIANT : DENSE_VARIANT,
                 .group_size = group_size_of(job, sparse, row_work),
                 .bytes = layout->arena.bytes,
                 .step_seconds = members * ((double)(job->batch + 4) * step_row + moments +
                                            (double)job->graph->step.count * operation),
                 .row_seconds =
                     members *
                     ((work_of(layout, &job->graph->predict) - saved) * multiply_add + inputs)};
  free(layout);
  return MINNOW_OK;
}

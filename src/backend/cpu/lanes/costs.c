/* What the lanes plan can do, and what it should cost. */
#include "backend/cpu/lanes/lanes.h"

enum { MOST_PARAMETERS = 1 << 14 };

static bool is_possible(const Job *job) {
  return job->cohort_size && job->training && job->graph->parameter_count <= MOST_PARAMETERS &&
         !mn_check_support(DENSE_SUPPORT, job);
}

/* Fixed estimates for one net of a full pack, on a core with AVX2. Lanes share no operand, so a
 * multiply-add costs them more than it does a net that has a core to itself. */
static double row_seconds(const Graph *graph, const OpList *list) {
  return 6e-9 + 0.28e-9 * (double)graph->features + 0.036e-9 * mn_graph_work(list);
}

static double step_seconds(const Job *job) {
  return (double)job->batch * row_seconds(job->graph, &job->graph->step) +
         0.12e-9 * (double)state_size(job);
}

static double step_seconds_on_a_core(const Job *job) {
  double row = 55e-9 + 0.027e-9 * mn_graph_work(&job->graph->step);
  return 0.5e-6 + (double)job->batch * row + 0.25e-9 * (double)state_size(job);
}

/* On a few cores, whatever there really are: a small cohort leaves both lanes and cores idle. */
bool mn_lanes_pay(const Job *job) {
  const size_t cores = 4, pack_lanes = 16;
  size_t nets_each = divide_up(job->cohort_size, cores);
  return is_possible(job) && (double)round_up(nets_each, pack_lanes) * step_seconds(job) <
                                 (double)nets_each * step_seconds_on_a_core(job);
}

Status mn_lanes_plan(const Job *job, const LaneKernels *kernels, Plan *plan) {
  if (!is_possible(job))
    return FAIL(MINNOW_BAD_USAGE,
                "the lanes plan needs a sweep of dense nets with at most %d parameters",
                MOST_PARAMETERS);
  TRY(mn_lanes_bytes(job, kernels, &plan->bytes));
  plan->step_seconds = (double)job->member_count * step_seconds(job);
  plan->row_seconds = (double)job->member_count * row_seconds(job->graph, &job->graph->predict);
  plan->group_size = kernels->pack_lanes;
  plan->whole_epochs =
      (double)divide_up(job->training->rows, job->batch) * step_seconds(job) < SHORT_EPOCH_SECONDS;
  return MINNOW_OK;
}

/* The cpu backend's plan for a sweep of tiny dense nets: a net to a SIMD lane, on one thread. The
 * calls are those of backend.h. */
#ifndef MN_CPU_LANES_H
#define MN_CPU_LANES_H

#include "backend/cpu/lanes/pack.h"

typedef struct Lanes Lanes;

/* Whether the lanes plan can do the job, and should be faster than a net to a core. */
bool mn_lanes_pay(const Job *job);
/* Fills in all but the name and the variant, or refuses. */
Status mn_lanes_plan(const Job *job, const LaneKernels *kernels, Plan *plan);

Status mn_lanes_bytes(const Job *job, const LaneKernels *kernels, double *bytes);
Status mn_lanes_create(const Job *job, const LaneKernels *kernels, Lanes **lanes);
void mn_lanes_destroy(Lanes *lanes);
Status mn_lanes_set_state(Lanes *lanes, size_t first, size_t count, const float *state);
Status mn_lanes_get_state(const Lanes *lanes, size_t first, size_t count, float *state);
Status mn_lanes_set_active(Lanes *lanes, const bool *active);
Status mn_lanes_keep(Lanes *lanes, const bool *which, bool back);
Status mn_lanes_run(Lanes *lanes, uint64_t epoch, size_t first, size_t count);
Status mn_lanes_run_epochs(Lanes *lanes, size_t count, EarlyStopState *stop_states);
Status mn_lanes_evaluate(Lanes *lanes, const Dataset *data, RowPart part, size_t first,
                         size_t count, MetricSums *metric_sums);
Status mn_lanes_check_guards(const Lanes *lanes);

#endif

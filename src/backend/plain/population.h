/* The calls of backend.h for any Machine that runs the plain loops, one member after another. */
#ifndef MN_PLAIN_POPULATION_H
#define MN_PLAIN_POPULATION_H

#include "backend/plain/machine.h"

/* Estimates, in seconds. */
typedef struct {
  double multiply_add, launch;
} Speed;

Status mn_loops_plan(const Machine *machine, const Device *device, const Job *job, Speed speed,
                     Plan *plan);
Status mn_loops_create(const Machine *machine, const Job *job, Population **population);
void mn_loops_destroy(Population *population);

/* For a machine that cannot read the host's rows. */
Status mn_loops_upload(const Machine *machine, const Graph *graph, Dataset *data);
void mn_loops_discard(Dataset *data);
/* The dataset as the loops are to see it. */
Dataset mn_loops_dataset(const Dataset *data);

Status mn_loops_set_state(Population *population, size_t first, size_t count, const float *state);
Status mn_loops_get_state(Population *population, size_t first, size_t count, float *state);
Status mn_loops_set_active(Population *population, const bool *active);
Status mn_loops_keep(Population *population, const bool *which, bool back);
Status mn_loops_average(Population *population, const AveragingStep *steps);
Status mn_loops_run(Population *population, uint64_t epoch, size_t first, size_t count);
Status mn_loops_evaluate(Population *population, const Dataset *data, RowPart part, size_t first,
                         size_t count, MetricSums *metric_sums, int32_t *answers);
Status mn_loops_predict(Population *population, const Dataset *data, size_t first, size_t count,
                        float *outputs);
Status mn_loops_derive(Population *population, const Dataset *data, size_t first, size_t count,
                       size_t output, float *derivatives);
Status mn_loops_check_guards(Population *population);

/* For a Backend's initialiser. */
#define LOOPS_CALLS                                                                                \
  .destroy = mn_loops_destroy, .set_state = mn_loops_set_state, .get_state = mn_loops_get_state,   \
  .set_active = mn_loops_set_active, .keep = mn_loops_keep, .average = mn_loops_average,           \
  .run = mn_loops_run, .evaluate = mn_loops_evaluate, .predict = mn_loops_predict,                 \
  .check_guards = mn_loops_check_guards

#endif

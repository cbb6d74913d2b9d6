/* What the host and the population kernels both know. */
#ifndef MN_TEAM_LAUNCH_H
#define MN_TEAM_LAUNCH_H

#include "backend/cuda/resident_launch.h"
#include "backend/metric_sums.h"

/* The calls of backend.h that one launch can carry out for all members. */
enum { TASK_RUN, TASK_RUN_EPOCHS, TASK_EVALUATE, TASK_KEEP, TASK_KEEP_BACK };

typedef struct {
  GpuRows data;
  Offset members, state, kept, spill; /* each has an entry for every member, */
  Offset chosen;                      /* as have the flags of those that take part, */
  Offset reports; /* and the MetricSums or EarlyStopState that the task updates */
  unsigned long epoch;
  unsigned member_count;
  unsigned first, count; /* steps, epochs or rows */
  int task;
  int take; /* a TAKE_ value, to evaluate */
} TeamRun;

/* What a block of per_block.cu knows of its member. */
typedef struct {
  ResidentRun run;
  MetricSums metrics;
  StepParams step_params[CACHED_STEPS];
} TeamState;

#endif

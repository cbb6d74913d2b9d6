/* Decides how many threads share a cpu job, and how its batch is cut among them. */
#ifndef MN_CPU_TEAM_SIZE_H
#define MN_CPU_TEAM_SIZE_H

#include "backend/cpu/layout.h"

/* As many as gain on `rows` rows of the list, within what the job allows. */
size_t mn_cpu_threads_that_pay(const Job *job, const OpList *list, size_t rows);
/* How many split-K splits the batch has, once the layout has its stages. */
size_t mn_cpu_batch_splits(const CpuLayout *layout, const Job *job);
/* A step's threads, once the layout has its batch's splits. */
size_t mn_cpu_team_for_splits(const CpuLayout *layout, const Job *job);

#endif

/* Weighs a thread's share of the work against the barriers and exchanges that it costs. */
#include "backend/cpu/team_size.h"

#include "backend/muon.h"

#include <math.h>

enum {
  LEAST_BATCH_SPLIT = 48, /* rows */
  COSTLY_ROW = 4,         /* counts as this many, in cutting a batch */
};

/* How many threads a list has work for. A thread pays when its part of an operation takes well over
 * the barrier that follows it. */
static double threads_worth(const OpList *list, size_t rows) {
  const double least_work = 60000;
  return mn_graph_work(list) * (double)rows / (least_work * (double)list->count);
}

size_t mn_cpu_threads_that_pay(const Job *job, const OpList *list, size_t rows) {
  const double least_muon_work = 5e6; /* for a thread, which waits some twenty times a layer */
  /* A step's passes over the weights and their moments cost as much as this many more rows. */
  const size_t state_rows = 4 * state_arrays(job);
  double threads = threads_worth(list, rows);
  if (list == &job->graph->step)
    threads += threads_worth(list, state_rows) + muon_work(job) / least_muon_work;
  return job->every_thread ? (size_t)job->threads : (size_t)fmin(fmax(threads, 1), job->threads);
}

/* Whether a team would spend its step on exchanging rows: they feed a narrow layer, which the
 * widest vectors soon get through, and there is work for about as many threads as there may be
 * splits. A sweep's members usually have a core each, which more splits would only slow. */
static bool rows_are_costly(const CpuLayout *layout, const Job *job) {
  double worth = threads_worth(&job->graph->step, job->batch);
  return layout->stages[1].weights_transposed && layout->kernels->lanes == LINE &&
         !job->cohort_size && 2 * worth >= MOST_SPLITS && worth < 2 * MOST_SPLITS;
}

/* Splits pay while their gradients are few beside the rows that they stand for, in a net whose
 * layers are all partitioned by rows. */
size_t mn_cpu_batch_splits(const CpuLayout *layout, const Job *job) {
  size_t widths = 0, splits = 1;
  for (size_t value = 1; value < job->graph->values; value++) {
    const Op *op = producer_of(job->graph, value);
    if (op->units && (op->kind != OP_DENSE || op->outputs > job->batch))
      return 1;
    widths += op->units ? op->inputs + op->outputs : 0;
  }
  if (layout->space.sparse || !widths || layout->stages[1].splits)
    return 1;
  size_t rows = job->batch * (rows_are_costly(layout, job) ? COSTLY_ROW : 1);
  while (splits < MOST_SPLITS && 2 * splits * LEAST_BATCH_SPLIT <= rows &&
         8 * splits * job->graph->parameter_count <= rows * widths)
    splits *= 2;
  return splits;
}

/* The team's size is a power of two, so that it or one of its halves has whole splits. The stages,
 * which were laid out for the former team, serve any. */
size_t mn_cpu_team_for_splits(const CpuLayout *layout, const Job *job) {
  if (layout->space.batch_splits <= 1 || !rows_are_costly(layout, job) || job->every_thread)
    return layout->step_threads;
  size_t wanted = max_size(layout->step_threads, layout->space.batch_splits), threads = 1;
  while (2 * threads <= min_size(wanted, (size_t)job->threads))
    threads *= 2;
  return threads;
}

/* Runs a trial through one plan of a backend, in one of several variants, and keeps the results. */
#ifndef MN_VARIANTS_H
#define MN_VARIANTS_H

#include "support/setup.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  const Backend *backend;
  const char *plan, *isa;
  bool derives;
  char name[48];
} Target;

/* A way to take the same steps. None may change a bit of the results. */
typedef struct {
  int threads;
  size_t stride; /* steps to a call; 0 for all */
  bool alone;    /* only the last member, as a population of one, a few rows a pass */
  bool inactive; /* all but the last member are inactive */
} TestVariant;

typedef struct {
  float *state, *outputs;
  float *derivatives; /* of the last output; NULL if the backend has none */
  int32_t *answers;
  MetricSums metric_sums[3][MOST_MEMBERS]; /* by RowPart */
} Result;

static void exercise(const Backend *backend, Population *population, const Trial *trial,
                     TestVariant variant, Result *result) {
  const Job *job = population->job;
  size_t members = job->member_count, rows = trial->data.rows;
  size_t steps = divide_up(rows, job->batch), stride = variant.stride ? variant.stride : steps;
  assert_ok(
      backend->set_state(population, 0, members,
                         trial->start + (trial->job.member_count - members) * state_size(job)));
  bool active[MOST_MEMBERS] = {false};
  active[members - 1] = true;
  if (variant.inactive)
    assert_ok(backend->set_active(population, active));
  for (uint64_t epoch = FIRST_EPOCH; epoch < FIRST_EPOCH + 2; epoch++)
    for (size_t first = 0; first < steps; first += stride)
      assert_ok(backend->run(population, epoch, first, min_size(stride, steps - first)));
  assert_ok(backend->get_state(population, 0, members, result->state));
  for (RowPart part = ROWS_ALL; part <= ROWS_HELD_OUT; part++)
    assert_ok(backend->evaluate(population, job->training, part, 0, rows, result->metric_sums[part],
                                part == ROWS_ALL ? result->answers : NULL));
  assert_ok(backend->predict(population, job->training, 0, rows, result->outputs));
  if (job->derives && backend->derive)
    assert_ok(backend->derive(population, job->training, 0, rows, trial->net.outputs - 1,
                              result->derivatives));
}

static void release(Result *result) {
  free(result->state);
  free(result->outputs);
  free(result->derivatives);
  free(result->answers);
}

static Job job_for(const Target *target, const Trial *trial, TestVariant variant) {
  Job job = trial->job;
  job.threads = variant.threads ? variant.threads : 1;
  job.plan = target->plan;
  job.derives = target->backend->derive && target->derives;
  if (variant.alone) {
    job.pass_rows = 7;
    job.members += job.member_count - 1;
    job.member_count = 1;
  }
  return job;
}

/* The plans of cuda/tiles/ and cuda/planes/ take half the trials on a few multiprocessors, where
 * small nets get the schedules that large ones do on a whole card. So does resident-rows, on enough
 * for a cluster or two. */
static int multiprocessors_for(const Target *target, const Trial *trial) {
  const int half = (int)(trial->recipe.seed / 2);
  if (!target->plan || trial->recipe.seed % 2 == 0)
    return 0;
  return strstr("fused streamed tiled planes", target->plan) ? 1 + half % 3
         : !strcmp(target->plan, "resident-rows")            ? 1 + half % 20
                                                             : 0;
}

/* Runs a trial. False if the plan does not take the job. */
static bool attempt(const Target *target, const Trial *trial, TestVariant variant, Result *result) {
  const Backend *backend = target->backend;
  Dataset data = trial->data;
  Job job = job_for(target, trial, variant);
  job.training = &data;
  Setup setup = {backend, target->isa, &job, .data = {&data},
                 .multiprocessors = multiprocessors_for(target, trial)};
  if (set_up(&setup))
    return false;

  *result = (Result){0};
  assert_ok(ALLOCATE(result->state, job.member_count * state_size(&job)));
  if (job.derives)
    assert_ok(ALLOCATE(result->derivatives, job.member_count * data.rows * trial->graph.features));
  assert_ok(ALLOCATE(result->outputs, job.member_count * data.rows * trial->net.outputs));
  assert_ok(ALLOCATE(result->answers, job.member_count * data.rows));
  exercise(backend, setup.population, trial, variant, result);
  take_down(&setup);
  return true;
}

static Result result_of(const Target *target, const Trial *trial, TestVariant variant) {
  Result result;
  assert_ok(!attempt(target, trial, variant, &result));
  return result;
}

#endif

/* Carries the check's experiments to a backend. */
#include "check/bench.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A larger batch's gradient is hardly less noisy, and costs steps. */
enum { MOST_BATCH = 512 };
/* For one member's trial, so that a whole check takes a second or two. */
#define MEMBER_SECONDS 0.1
/* What one experiment may cost before it is left out. */
#define MOST_SECONDS 15.0
#define MOST_BYTES 1e9

void mn_bench_open(Bench *bench, const Check *check, const Sample *sample, size_t members) {
  bench->check = check;
  bench->sample = sample;
  bench->data = sample->data;
  bench->device = check->device;
  bench->job = check->engine.job;
  bench->job.members = bench->members;
  bench->job.member_count = members;
  bench->job.training = &bench->data;
  bench->job.batch = min_size(min_size(bench->job.batch, MOST_BATCH), sample->data.rows);
  bench->job.pass_rows = sample->judged;
  for (size_t i = 0; i < members; i++) {
    bench->members[i] = check->engine.member;
    bench->members[i].rows = NULL;
    bench->members[i].training = sample->data.rows;
    bench->members[i].held_out = 0;
  }
}

void mn_bench_open_on_host(Bench *bench, const Check *check, const Walk *walk) {
  mn_bench_open(bench, check, &check->sample, 1);
  bench->device = (Device){.backend = &mn_cpu_backend};
  bench->job = (Job){walk, bench->members, 1, .pass_rows = check->sample.judged,
                     .threads = bench->job.threads};
}

static Status make_plan(Bench *bench) {
  const Backend *backend = bench->device.backend;
  if (!bench->job.training)
    TRY(backend->probe(0, &bench->device));
  return backend->plan(&bench->device, &bench->job, &bench->plan);
}

Status mn_bench_afford(Bench *bench, size_t fewest, size_t most, size_t *steps) {
  TRY(make_plan(bench));
  double each = bench->plan.step_seconds / (double)bench->job.member_count;
  *steps = (size_t)fmin(fmax(MEMBER_SECONDS / each, (double)fewest), (double)most);
  if ((double)*steps * bench->plan.step_seconds > MOST_SECONDS ||
      bench->plan.bytes > fmin(MOST_BYTES, (double)bench->device.memory / 2))
    *steps = 0;
  return MINNOW_OK;
}

Status mn_bench_set(Bench *bench, size_t member) {
  size_t parameters = bench->job.walk->parameter_count;
  memset(bench->state + parameters, 0, (state_size(&bench->job) - parameters) * sizeof(float));
  return bench->device.backend->set_state(bench->population, member, 1, bench->state);
}

Status mn_bench_start(Bench *bench) {
  const Backend *backend = bench->device.backend;
  const Job *job = &bench->job;
  TRY(make_plan(bench));
  if (backend->upload)
    TRY(backend->upload(&bench->device, job->walk, &bench->data));
  TRY(backend->create(&bench->device, job, &bench->plan, &bench->population));
  TRY(ALLOCATE(bench->state, state_size(job)));
  mn_walk_arrange(job->walk, bench->check->engine.model->parameters, bench->state);
  for (size_t member = 0; member < job->member_count; member++)
    TRY(mn_bench_set(bench, member));
  return MINNOW_OK;
}

void mn_bench_close(Bench *bench) {
  if (bench->population)
    bench->device.backend->destroy(bench->population);
  if (bench->data.uploaded)
    bench->device.backend->discard(&bench->data);
  free(bench->state);
}

Status mn_bench_run(Bench *bench, size_t first, size_t end) {
  size_t epoch = divide_up(bench->members->training, bench->job.batch);
  size_t stride = mn_engine_stride(bench->plan.step_seconds);
  for (size_t step = first, count, next_report = first; step < end; step += count) {
    count = min_size(min_size(stride, end - step), epoch - step % epoch);
    if (step >= next_report) {
      TRY(mn_report_progress(bench->check));
      next_report = step + stride;
    }
    TRY(bench->device.backend->run(bench->population, step / epoch, step % epoch, count));
  }
  return MINNOW_OK;
}

Status mn_bench_gains(Bench *bench, double *gains) {
  size_t rows = bench->sample->judged, each = rows * bench->job.walk->outputs;
  float *outputs;
  TRY(ALLOCATE(outputs, bench->job.member_count * each));
  Status status = bench->device.backend->predict(bench->population, &bench->data, 0, rows, outputs);
  for (size_t member = 0; !status && member < bench->job.member_count; member++)
    gains[member] = mn_sample_gain(bench->sample, outputs + member * each);
  free(outputs);
  return status;
}

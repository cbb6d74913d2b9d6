/* Carries the check's experiments to a backend. */
#include "check/lab.h"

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

void mn_lab_open(Lab *lab, const Check *check, const Sample *sample, size_t members) {
  lab->check = check;
  lab->sample = sample;
  lab->data = sample->data;
  lab->device = check->device;
  lab->job = check->engine.job;
  lab->job.members = lab->members;
  lab->job.member_count = members;
  lab->job.training = &lab->data;
  lab->job.batch = min_size(min_size(lab->job.batch, MOST_BATCH), sample->data.rows);
  lab->job.pass_rows = sample->judged;
  for (size_t i = 0; i < members; i++) {
    lab->members[i] = check->engine.member;
    lab->members[i].rows = NULL;
    lab->members[i].training = sample->data.rows;
    lab->members[i].held_out = 0;
  }
}

void mn_lab_open_on_host(Lab *lab, const Check *check, const Graph *graph) {
  mn_lab_open(lab, check, &check->sample, 1);
  lab->device = (Device){.backend = &mn_cpu_backend};
  lab->job =
      (Job){graph, lab->members, 1, .pass_rows = check->sample.judged, .threads = lab->job.threads};
}

static Status make_plan(Lab *lab) {
  const Backend *backend = lab->device.backend;
  if (!lab->job.training)
    TRY(backend->probe(0, &lab->device));
  return backend->plan(&lab->device, &lab->job, &lab->plan);
}

Status mn_lab_afford(Lab *lab, size_t fewest, size_t most, size_t *steps) {
  TRY(make_plan(lab));
  double each = lab->plan.step_seconds / (double)lab->job.member_count;
  *steps = (size_t)fmin(fmax(MEMBER_SECONDS / each, (double)fewest), (double)most);
  if ((double)*steps * lab->plan.step_seconds > MOST_SECONDS ||
      lab->plan.bytes > fmin(MOST_BYTES, (double)lab->device.memory / 2))
    *steps = 0;
  return MINNOW_OK;
}

Status mn_lab_set(Lab *lab, size_t member) {
  size_t parameters = lab->job.graph->parameter_count;
  memset(lab->state + parameters, 0, (state_size(&lab->job) - parameters) * sizeof(float));
  return lab->device.backend->set_state(lab->population, member, 1, lab->state);
}

Status mn_lab_start(Lab *lab) {
  const Backend *backend = lab->device.backend;
  const Job *job = &lab->job;
  TRY(make_plan(lab));
  if (backend->upload)
    TRY(backend->upload(&lab->device, job->graph, &lab->data));
  TRY(backend->create(&lab->device, job, &lab->plan, &lab->population));
  TRY(ALLOCATE(lab->state, state_size(job)));
  mn_graph_arrange(job->graph, lab->check->engine.model->parameters, lab->state);
  for (size_t member = 0; member < job->member_count; member++)
    TRY(mn_lab_set(lab, member));
  return MINNOW_OK;
}

void mn_lab_close(Lab *lab) {
  if (lab->population)
    lab->device.backend->destroy(lab->population);
  if (lab->data.uploaded)
    lab->device.backend->discard(&lab->data);
  free(lab->state);
}

Status mn_lab_run(Lab *lab, size_t first, size_t end) {
  size_t epoch = divide_up(lab->members->training, lab->job.batch);
  size_t stride = mn_engine_stride(lab->plan.step_seconds);
  for (size_t step = first, count, next_report = first; step < end; step += count) {
    count = min_size(min_size(stride, end - step), epoch - step % epoch);
    if (step >= next_report) {
      TRY(mn_report_progress(lab->check));
      next_report = step + stride;
    }
    TRY(lab->device.backend->run(lab->population, step / epoch, step % epoch, count));
  }
  return MINNOW_OK;
}

Status mn_lab_gains(Lab *lab, double *gains) {
  size_t rows = lab->sample->judged, each = rows * lab->job.graph->outputs;
  float *outputs;
  TRY(ALLOCATE(outputs, lab->job.member_count * each));
  Status status = lab->device.backend->predict(lab->population, &lab->data, 0, rows, outputs);
  for (size_t member = 0; !status && member < lab->job.member_count; member++)
    gains[member] = mn_sample_gain(lab->sample, outputs + member * each);
  free(outputs);
  return status;
}

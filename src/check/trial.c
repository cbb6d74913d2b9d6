/* Sets a runner up for the check's experiments, within a budget of time and memory. */
#include "check/check.h"

#include <math.h>
#include <stdlib.h>

/* A larger batch's gradient is hardly less noisy, and costs steps. */
enum { MOST_BATCH = 512 };
/* The time for one member's steps, so that a whole check takes a second or two. */
#define MEMBER_SECONDS 0.1
/* What one experiment may cost before it is left out. */
#define MOST_SECONDS 15.0
#define MOST_BYTES 1e9

void mn_trial_open(Trial *trial, const Check *check, const Sample *sample, size_t members) {
  *trial = (Trial){.sample = sample,
                   .data = sample->data,
                   .runner = {.job = check->problem.job,
                              .device = check->device,
                              .options = check->options,
                              .progress.fraction = check->progress}};
  Job *job = &trial->runner.job;
  job->averages = false;
  job->members = trial->members;
  job->member_count = members;
  job->training = &trial->data;
  job->batch = min_size(min_size(job->batch, MOST_BATCH), sample->data.rows);
  job->pass_rows = sample->scored;
  for (Member *member = trial->members; member < trial->members + members; member++) {
    *member = check->problem.member;
    member->rows = NULL;
    member->training = sample->data.rows;
    member->held_out = 0;
  }
}

Status mn_trial_afford(Trial *trial, size_t fewest, size_t most, size_t *steps) {
  Runner *runner = &trial->runner;
  TRY(mn_runner_plan(runner));
  double each = runner->plan.step_seconds / (double)runner->job.member_count;
  *steps = (size_t)fmin(fmax(MEMBER_SECONDS / each, (double)fewest), (double)most);
  if ((double)*steps * runner->plan.step_seconds > MOST_SECONDS ||
      runner->plan.bytes > fmin(MOST_BYTES, (double)runner->device.memory / 2))
    *steps = 0;
  return MINNOW_OK;
}

Status mn_trial_restart(Trial *trial) {
  Runner *runner = &trial->runner;
  size_t size = state_size(&runner->job), parameters = runner->job.graph->parameter_count;
  memset(runner->state + parameters, 0, (size - parameters) * sizeof(float));
  for (size_t member = 1; member < runner->job.member_count; member++)
    memcpy(member_state(runner, member), runner->state, size * sizeof(float));
  runner->epoch = runner->step = 0;
  return mn_runner_load(runner, 0, runner->job.member_count);
}

Status mn_trial_start(Trial *trial) {
  Runner *runner = &trial->runner;
  TRY(mn_runner_plan(runner));
  TRY(mn_upload(&runner->device, runner->job.graph, &trial->data));
  TRY(mn_runner_start(runner, NULL));
  mn_runner_stage(runner, 0, trial->sample->problem->model->parameters);
  return mn_trial_restart(trial);
}

Status mn_trial_start_on_host(Trial *trial, const Check *check, const Graph *graph,
                              size_t pass_rows) {
  mn_trial_open(trial, check, &check->sample, 1);
  trial->runner.device = (Device){0};
  trial->runner.job = (Job){.graph = graph,
                            .members = trial->members,
                            .member_count = 1,
                            .pass_rows = min_size(pass_rows, check->sample.scored),
                            .threads = check->problem.job.threads};
  return mn_trial_start(trial);
}

void mn_trial_close(Trial *trial) {
  mn_runner_close(&trial->runner);
  mn_discard(trial->runner.device.backend, &trial->data);
}

Status mn_trial_run(Trial *trial, size_t steps) {
  for (size_t stride = mn_call_size(trial->runner.step_seconds), done = 0; done < steps;
       done += stride) {
    TRY(mn_runner_poll(&trial->runner));
    TRY(mn_runner_step(&trial->runner, min_size(stride, steps - done)));
  }
  return MINNOW_OK;
}

Status mn_trial_skills(Trial *trial, double *skills) {
  const Job *job = &trial->runner.job;
  size_t rows = trial->sample->scored, each = rows * job->graph->outputs;
  float *outputs;
  TRY(ALLOCATE(outputs, job->member_count * each));
  Status status = mn_runner_predict(&trial->runner, &trial->data, 0, rows, outputs);
  for (size_t member = 0; !status && member < job->member_count; member++)
    skills[member] = mn_sample_skill(trial->sample, outputs + member * each);
  free(outputs);
  return status;
}

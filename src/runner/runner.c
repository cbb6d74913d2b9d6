/* Creates, loads, steps, evaluates and destroys a population, in calls short enough to stop
 * between. */
#include "runner/runner.h"

#include "base/host.h"

#include <math.h>
#include <stdlib.h>

#define CALL_SECONDS 0.1

Status mn_upload(const Device *device, const Graph *graph, Dataset *data) {
  return has_own_memory(device) ? device->backend->upload(device, graph, data) : MINNOW_OK;
}

void mn_discard(const Backend *backend, Dataset *data) {
  if (data->uploaded)
    backend->discard(data);
}

double mn_dataset_bytes(const Dataset *data, size_t outputs) {
  size_t words = !!data->labels + !!data->weights + (data->targets ? outputs : 0);
  return (double)data->rows *
         (double)(data->features * element_size(data->element) + words * sizeof(float));
}

size_t mn_call_size(double seconds_each) {
  return (size_t)fmin(fmax(CALL_SECONDS / seconds_each, 1), (double)MAX_ROWS);
}

Status mn_runner_plan(Runner *runner) {
  if (!runner->device.backend)
    TRY(mn_cpu_backend.probe(0, &runner->device));
  return runner->device.backend->plan(&runner->device, &runner->job, &runner->plan);
}

Status mn_runner_start(Runner *runner, const float *parameters) {
  const Job *job = &runner->job;
  size_t count = job->member_count;
  if (!runner->plan.name)
    TRY(mn_runner_plan(runner));
  for (const Member *member = job->members; member < job->members + count; member++) {
    runner->training_rows = max_size(runner->training_rows, member->training);
    runner->held_out_rows = max_size(runner->held_out_rows, member->held_out);
  }
  runner->epoch_steps = job->training ? divide_up(runner->training_rows, job->batch) : 0;
  runner->row_stride = mn_call_size(runner->plan.row_seconds);
  runner->step_seconds = runner->plan.step_seconds;
  TRY(runner->device.backend->create(&runner->device, job, &runner->plan, &runner->population));
  TRY(ALLOCATE(runner->state, count * state_size(job)));
  TRY(ALLOCATE(runner->sums, count));
  TRY(ALLOCATE(runner->stop_states, count));
  TRY(ALLOCATE(runner->active, 3 * count));
  TRY(ALLOCATE(runner->averaging, job->averages * count));
  runner->mask = runner->active + count;
  runner->shows_average = runner->mask + count;
  memset(runner->active, true, count);
  return parameters ? mn_runner_set_parameters(runner, 0, parameters) : MINNOW_OK;
}

void mn_runner_close(Runner *runner) {
  if (runner->population)
    runner->device.backend->destroy(runner->population);
  free(runner->state);
  free(runner->sums);
  free(runner->stop_states);
  free(runner->active);
  free(runner->averaging);
}

void mn_runner_stage(Runner *runner, size_t member, const float *parameters) {
  mn_graph_arrange(runner->job.graph, parameters, member_state(runner, member));
}

Status mn_runner_load(Runner *runner, size_t first, size_t count) {
  TRY(runner->device.backend->set_state(runner->population, first, count,
                                        member_state(runner, first)));
  if (!runner->job.training) {
    free(runner->state);
    runner->state = NULL;
  }
  return MINNOW_OK;
}

Status mn_runner_set_parameters(Runner *runner, size_t member, const float *parameters) {
  mn_runner_stage(runner, member, parameters);
  return mn_runner_load(runner, member, 1);
}

Status mn_runner_fetch(Runner *runner) {
  return runner->device.backend->get_state(runner->population, 0, runner->job.member_count,
                                           runner->state);
}

Status mn_runner_activate(Runner *runner, const bool *active) {
  if (!memcmp(runner->active, active, runner->job.member_count))
    return MINNOW_OK;
  memcpy(runner->active, active, runner->job.member_count);
  return runner->device.backend->set_active(runner->population, active);
}

Status mn_runner_keep(Runner *runner, const bool *which, bool back) {
  return runner->device.backend->keep(runner->population, which, back);
}

static Status check_stop(const Runner *runner) {
  return runner->stop && *runner->stop ? FAIL(MINNOW_STOPPED, "stopped on request") : MINNOW_OK;
}

Status mn_runner_poll(Runner *runner) {
  TRY(check_stop(runner));
  runner->progress.kind = MINNOW_EVENT_PROGRESS;
  return mn_emit(runner->options, &runner->progress);
}

Status mn_runner_step(Runner *runner, size_t count) {
  for (size_t steps; count; count -= steps, runner->step += steps) {
    if (runner->step == runner->epoch_steps)
      runner->epoch++, runner->step = 0;
    steps = min_size(count, runner->epoch_steps - runner->step);
    TRY(runner->device.backend->run(runner->population, runner->epoch, runner->step, steps));
  }
  return MINNOW_OK;
}

/* Calls that the clock sizes begin at multiples of METRIC_BLOCK, so that timing changes no bit. */
Status mn_runner_evaluate(Runner *runner, const Dataset *data, RowPart part, int32_t *answers) {
  const size_t rows[] = {[ROWS_ALL] = data->rows,
                         [ROWS_TRAINING] = runner->training_rows,
                         [ROWS_HELD_OUT] = runner->held_out_rows};
  bool paced = runner->paced_by_clock;
  size_t stride = runner->row_stride;
  memset(runner->sums, 0, runner->job.member_count * sizeof *runner->sums);
  for (size_t first = 0, count; first < rows[part]; first += count) {
    TRY(first ? mn_runner_poll(runner) : check_stop(runner));
    count = min_size(paced ? round_up(stride, METRIC_BLOCK) : stride, rows[part] - first);
    double start = paced ? mn_seconds() : 0;
    TRY(runner->device.backend->evaluate(runner->population, data, part, first, count, runner->sums,
                                         answers ? answers + first : NULL));
    if (paced)
      stride = mn_call_size((mn_seconds() - start) / (double)count);
    runner->progress.fraction += runner->row_fraction * (double)count;
  }
  return MINNOW_OK;
}

Status mn_runner_evaluate_watched(Runner *runner) {
  return mn_runner_evaluate(runner, runner->job.training,
                            runner->held_out_rows ? ROWS_HELD_OUT : ROWS_TRAINING, NULL);
}

Status mn_runner_predict(const Runner *runner, const Dataset *data, size_t first, size_t count,
                         float *outputs) {
  return runner->device.backend->predict(runner->population, data, first, count, outputs);
}

Status mn_runner_derive(const Runner *runner, const Dataset *data, size_t count, size_t output,
                        float *derivatives) {
  return runner->device.backend->derive(runner->population, data, 0, count, output, derivatives);
}

Status mn_runner_stream(Runner *runner, const Dataset *data, size_t rows, OutputSink *sink,
                        void *context) {
  size_t width = runner->job.member_count * runner->job.graph->outputs;
  size_t stride = min_size(min_size(runner->row_stride, rows), divide_up(STREAM_FLOATS, width));
  float *outputs;
  Status status = ALLOCATE(outputs, stride * width);
  for (size_t first = 0; !status && first < rows; first += stride) {
    size_t count = min_size(stride, rows - first);
    if (!(status = mn_runner_poll(runner)) &&
        !(status = mn_runner_predict(runner, data, first, count, outputs)))
      sink(context, outputs, first, count);
    runner->progress.fraction += runner->row_fraction * (double)count;
  }
  free(outputs);
  return status;
}

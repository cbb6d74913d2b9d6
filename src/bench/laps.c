/* Times a course on one device. Only the backend's own calls are on the clock. */
#include "base/host.h"
#include "bench/course.h"
#include "train/engine.h"

#include <math.h>
#include <stdlib.h>

#define WARMING_SECONDS 0.02
#define RUN_SECONDS 0.1

typedef struct {
  Course *course;
  double fraction;
  Choice choice;
  Population *population;
  bool transfers; /* a prediction's rows come from the host, and its outputs go back */
  size_t taken;   /* steps so far */
  double *runs;   /* the seconds for a step in each */
} Laps;

static Status train(Laps *laps, size_t steps) {
  const Job *job = &laps->course->job;
  size_t epoch = job->training->rows / job->batch;
  for (size_t end = laps->taken + steps, count; laps->taken < end; laps->taken += count) {
    count = min_size(end - laps->taken, epoch - laps->taken % epoch);
    TRY(laps->choice.device.backend->run(laps->population, laps->taken / epoch, laps->taken % epoch,
                                         count));
  }
  return MINNOW_OK;
}

static Status predict(const Laps *laps, size_t steps) {
  Course *course = laps->course;
  const Backend *backend = laps->choice.device.backend;
  float *outputs = laps->transfers || !backend->upload ? course->outputs : NULL;
  for (size_t step = 0; step < steps; step++) {
    if (laps->transfers)
      TRY(backend->upload(&laps->choice.device, &course->graph, &course->data));
    TRY(backend->predict(laps->population, &course->data, 0, course->data.rows, outputs));
  }
  return outputs ? MINNOW_OK : backend->predict(laps->population, &course->data, 0, 0, NULL);
}

/* Takes the steps, `stride` at a time with a word to the observer between, and sets *each. */
static Status lap(Laps *laps, size_t steps, size_t stride, double *each) {
  double seconds = 0;
  for (size_t done = 0; done < steps; done += stride) {
    TRY(mn_emit(laps->course->options,
                &(minnow_event){MINNOW_EVENT_PROGRESS, .fraction = laps->fraction}));
    size_t count = min_size(stride, steps - done);
    double start = mn_seconds();
    TRY(laps->course->trains ? train(laps, count) : predict(laps, count));
    seconds += mn_seconds() - start;
  }
  *each = seconds / (double)steps;
  return MINNOW_OK;
}

/* Warms up, settles timing->steps if that is 0, and leaves the runs in rising order. */
static Status take_runs(Laps *laps, minnow_timing *timing, double *median) {
  double each = 0, most = timing->steps ? (double)(timing->steps * timing->runs) : INFINITY;
  for (size_t steps = 1; (double)steps <= most && 0.5 * (double)steps * each < WARMING_SECONDS;
       steps *= 2)
    TRY(lap(laps, steps, steps, &each));
  if (!timing->steps)
    timing->steps = (size_t)ceil(RUN_SECONDS / each);
  for (size_t run = 0; run < timing->runs; run++)
    TRY(lap(laps, timing->steps, 2 * mn_engine_stride(each), &laps->runs[run]));
  qsort(laps->runs, timing->runs, sizeof *laps->runs, compare_doubles);
  *median = (laps->runs[(timing->runs - 1) / 2] + laps->runs[timing->runs / 2]) / 2;
  return MINNOW_OK;
}

Status mn_course_plan(const Course *course, const char *device, Choice *choice) {
  TRY(mn_choose(device, NULL, &course->job, (Workload){0}, choice));
  return mn_check_room(&choice->device,
                       choice->plan.bytes + mn_dataset_bytes(&course->data, course->graph.outputs));
}

static Status set_up(Laps *laps, const char *id) {
  Course *course = laps->course;
  const Device *device = &laps->choice.device;
  TRY(mn_course_plan(course, id, &laps->choice));
  const Backend *backend = device->backend;
  if (backend->upload)
    TRY(backend->upload(device, &course->graph, &course->data));
  TRY(backend->create(device, &course->job, &laps->choice.plan, &laps->population));
  TRY(backend->set_state(laps->population, 0, 1, course->state));
  return lap(laps, 1, 1, &(double){0}); /* a driver may compile as late as that */
}

static Status measure(Laps *laps, const char *id, minnow_timing *timing) {
  const Course *course = laps->course;
  const Choice *choice = &laps->choice;
  double start = mn_seconds(), batch = (double)timing->batch;
  TRY(ALLOCATE(laps->runs, timing->runs));
  TRY(set_up(laps, id));
  timing->setup_seconds = mn_seconds() - start;
  timing->estimated_seconds =
      course->trains ? choice->plan.step_seconds : batch * choice->plan.row_seconds;
  timing->flop_count =
      batch * mn_graph_flops(course->trains ? &course->graph.step : &course->graph.predict);
  minnow_timing with_transfers = *timing; /* which are slower, and so may need fewer steps */
  TRY(take_runs(laps, timing, &timing->seconds));
  timing->fastest_seconds = laps->runs[0];
  timing->slowest_seconds = laps->runs[timing->runs - 1];
  timing->round_trip_seconds = course->trains ? NAN : timing->seconds;
  laps->transfers = !course->trains && choice->device.backend->upload;
  if (laps->transfers)
    TRY(take_runs(laps, &with_transfers, &timing->round_trip_seconds));
  return mn_emit_device(
      course->options, &choice->device,
      (minnow_event){MINNOW_EVENT_TIMING, .timing = timing, .plan = choice->plan.name});
}

Status mn_course_time(Course *course, const char *device, minnow_timing timing, double fraction) {
  Laps laps = {course, .fraction = fraction};
  if (course->trains) {
    timing.loss = mn_loss_name(course->net.loss);
    timing.optimizer = mn_option_text(course->options, OPTION_OPTIMIZER);
  }
  timing.mode = mn_option_text(course->options, OPTION_MODE);
  timing.layers = course->net.text;
  timing.features = course->net.features;
  timing.parameters = course->net.parameter_count;
  timing.batch = course->job.pass_rows;
  timing.steps = mn_option_count(course->options, OPTION_STEPS);
  timing.runs = mn_option_count(course->options, OPTION_RUNS);
  Status status = measure(&laps, device, &timing);
  const Backend *backend = laps.choice.device.backend;
  if (laps.population)
    backend->destroy(laps.population);
  if (backend && course->data.uploaded)
    backend->discard(&course->data);
  free(laps.runs);
  return status;
}

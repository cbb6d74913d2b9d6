/* Times a case on one device. Only the runner's steps or predictions are on the clock. */
#include "base/host.h"
#include "bench/case.h"

#include <math.h>
#include <stdlib.h>

#define WARMING_SECONDS 0.02
#define RUN_SECONDS 0.1

typedef struct {
  BenchCase *bench;
  Runner runner;
  bool transfers; /* a prediction's rows come from the host, and its outputs go back */
  double *runs;   /* the seconds for a step in each */
} Timer;

static Status predict(const Timer *timer, size_t steps) {
  Problem *problem = &timer->bench->problem;
  BenchCase *bench = timer->bench;
  const Runner *runner = &timer->runner;
  float *outputs = timer->transfers || !has_own_memory(&runner->device) ? bench->outputs : NULL;
  for (size_t step = 0; step < steps; step++) {
    if (timer->transfers)
      TRY(mn_upload(&runner->device, &problem->graph, problem->sets));
    TRY(mn_runner_predict(runner, problem->sets, 0, problem->sets->rows, outputs));
  }
  return outputs ? MINNOW_OK : mn_runner_predict(runner, problem->sets, 0, 0, NULL);
}

/* Takes the steps, `stride` at a time with a poll between, and sets *each to the seconds of one. */
static Status time_steps(Timer *timer, size_t steps, size_t stride, double *each) {
  double seconds = 0;
  for (size_t done = 0; done < steps; done += stride) {
    TRY(mn_runner_poll(&timer->runner));
    size_t count = min_size(stride, steps - done);
    double start = mn_seconds();
    TRY(timer->bench->trains ? mn_runner_step(&timer->runner, count) : predict(timer, count));
    seconds += mn_seconds() - start;
  }
  *each = seconds / (double)steps;
  return MINNOW_OK;
}

/* Warms up, settles timing->steps if that is 0, and leaves the runs in rising order. */
static Status take_runs(Timer *timer, minnow_timing *timing, double *median) {
  double each = 0, most = timing->steps ? (double)(timing->steps * timing->runs) : INFINITY;
  for (size_t steps = 1; (double)steps <= most && 0.5 * (double)steps * each < WARMING_SECONDS;
       steps *= 2)
    TRY(time_steps(timer, steps, steps, &each));
  if (!timing->steps)
    timing->steps = (size_t)ceil(RUN_SECONDS / each);
  for (size_t run = 0; run < timing->runs; run++)
    TRY(time_steps(timer, timing->steps, 2 * mn_call_size(each), &timer->runs[run]));
  qsort(timer->runs, timing->runs, sizeof *timer->runs, compare_doubles);
  *median = (timer->runs[(timing->runs - 1) / 2] + timer->runs[timing->runs / 2]) / 2;
  return MINNOW_OK;
}

Status mn_case_plan(const BenchCase *bench, const char *device, Choice *choice) {
  TRY(mn_choose(device, NULL, &bench->problem.job, (Workload){0}, choice));
  return mn_check_room(&choice->device,
                       choice->plan.bytes +
                           mn_dataset_bytes(bench->problem.sets, bench->problem.graph.outputs));
}

static Status set_up(Timer *timer, const char *id, Choice *choice) {
  BenchCase *bench = timer->bench;
  Runner *runner = &timer->runner;
  TRY(mn_case_plan(bench, id, choice));
  runner->device = choice->device;
  runner->plan = choice->plan;
  TRY(mn_upload(&runner->device, &bench->problem.graph, bench->problem.sets));
  TRY(mn_runner_start(runner, bench->weights));
  return time_steps(timer, 1, 1, &(double){0}); /* a driver may compile as late as that */
}

static Status measure(Timer *timer, const char *id, minnow_timing *timing) {
  const BenchCase *bench = timer->bench;
  const Runner *runner = &timer->runner;
  double start = mn_seconds(), batch = (double)timing->batch;
  TRY(ALLOCATE(timer->runs, timing->runs));
  Choice choice = {0};
  TRY(set_up(timer, id, &choice));
  timing->setup_seconds = mn_seconds() - start;
  timing->estimated_seconds =
      bench->trains ? runner->plan.step_seconds : batch * runner->plan.row_seconds;
  timing->flop_count = batch * mn_graph_flops(bench->trains ? &bench->problem.graph.step
                                                            : &bench->problem.graph.predict);
  minnow_timing with_transfers = *timing; /* which are slower, and so may need fewer steps */
  TRY(take_runs(timer, timing, &timing->seconds));
  timing->fastest_seconds = timer->runs[0];
  timing->slowest_seconds = timer->runs[timing->runs - 1];
  timing->round_trip_seconds = bench->trains ? NAN : timing->seconds;
  timer->transfers = !bench->trains && has_own_memory(&runner->device);
  if (timer->transfers)
    TRY(take_runs(timer, &with_transfers, &timing->round_trip_seconds));
  return mn_emit_choice(
      bench->problem.options, &choice,
      (minnow_event){.kind = MINNOW_EVENT_TIMING, .timing = timing, .plan = runner->plan.name});
}

Status mn_case_time(BenchCase *bench, const char *device, minnow_timing timing, double fraction) {
  Problem *problem = &bench->problem;
  Timer timer = {
      .bench = bench,
      .runner = {.job = problem->job, .options = problem->options, .progress.fraction = fraction}};
  if (bench->trains) {
    timing.loss = mn_option_given(bench->problem.options, OPTION_LOSS)
                      ? mn_option_text(bench->problem.options, OPTION_LOSS)
                      : mn_loss_name(bench->model.net.loss);
    timing.optimizer = mn_option_text(problem->options, OPTION_OPTIMIZER);
  }
  timing.mode = mn_option_text(problem->options, OPTION_MODE);
  timing.layers = bench->model.net.text;
  timing.features = bench->model.net.features;
  timing.parameters = bench->model.net.parameter_count;
  timing.batch = problem->job.pass_rows;
  timing.steps = mn_option_count(problem->options, OPTION_STEPS);
  timing.runs = mn_option_count(problem->options, OPTION_RUNS);
  Status status = measure(&timer, device, &timing);
  mn_runner_close(&timer.runner);
  mn_discard(timer.runner.device.backend, problem->sets);
  free(timer.runs);
  return status;
}

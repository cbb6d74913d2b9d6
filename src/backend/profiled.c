/* Makes each call in a span of its phase, and counts the work that the call stands for. */
#include "backend/profiled.h"

#include "backend/batch.h"
#include "base/profile.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  Population base;
  const Backend *backend;
  Population *inner;
  minnow_profile *profile;
  bool *active;
  double *operations; /* what the backend has timed of the call in hand: a list, and then OP_MUON */
} Profiled;

/* ---- Timing and counting ---- */

static Phrase name_of(const Op *op) {
  Phrase name;
  if (op->units && !op->segment)
    snprintf(name.text, sizeof name.text, "%s %zu to %zu", mn_op_name(op),
             op->window.channels ? (size_t)op->window.channels : op->inputs, op->units);
  else
    snprintf(name.text, sizeof name.text, "%s", mn_op_name(op));
  return name;
}

static void begin(Profiled *profiled, Span *span, Phase phase) {
  memset(profiled->operations, 0, (most_ops(profiled->base.job->graph) + 1) * sizeof(double));
  *span = (Span){profiled->profile, phase, .operations = profiled->operations};
  mn_span_begin(span);
}

/* A backend may time only a sample of the call's steps, so just the proportions count. */
static Status end(const Span *span, const OpList *list, double rows, Status status) {
  mn_span_end(status);
  double timed = 0;
  for (size_t i = 0; i <= list->count; i++)
    timed += span->operations[i];
  for (size_t i = 0; i <= list->count; i++) {
    const Op *op = i < list->count ? &list->ops[i] : &(Op){.kind = OP_MUON};
    if (span->operations[i] > 0)
      mn_profile_add_operation(span->profile, span->phase, name_of(op).text, mn_op_name(op),
                               span->seconds * span->operations[i] / timed);
  }
  mn_profile_add_flops(span->profile, span->phase, rows * mn_graph_flops(list));
  return status;
}

/* ---- The calls ---- */

static Status upload(const Device *device, const Graph *graph, Dataset *data) {
  const Backend *backend = mn_backend_named(device->backend->name);
  return TIMED(device->profile, PHASE_TRANSFERS, backend->upload(device, graph, data));
}

static Status create(const Device *device, const Job *job, const Plan *plan,
                     Population **population) {
  Profiled *profiled;
  TRY(ALLOCATE(profiled, 1));
  *population = &profiled->base;
  *profiled =
      (Profiled){{job}, mn_backend_named(device->backend->name), .profile = device->profile};
  TRY(ALLOCATE(profiled->operations, most_ops(job->graph) + 1));
  TRY(ALLOCATE(profiled->active, job->member_count));
  memset(profiled->active, true, job->member_count);
  return TIMED(device->profile, PHASE_SETUP,
               profiled->backend->create(device, job, plan, &profiled->inner));
}

static void destroy(Population *population) {
  Profiled *profiled = (Profiled *)population;
  if (profiled->inner)
    (void)TIMED(profiled->profile, PHASE_SETUP,
                (profiled->backend->destroy(profiled->inner), MINNOW_OK));
  free(profiled->operations);
  free(profiled->active);
  free(profiled);
}

#define PASS_ON(phase, call, ...)                                                                  \
  TIMED(((Profiled *)population)->profile, phase,                                                  \
        ((Profiled *)population)->backend->call(((Profiled *)population)->inner, __VA_ARGS__))

static Status set_state(Population *population, size_t first, size_t count, const float *state) {
  return PASS_ON(PHASE_TRANSFERS, set_state, first, count, state);
}

static Status get_state(Population *population, size_t first, size_t count, float *state) {
  return PASS_ON(PHASE_TRANSFERS, get_state, first, count, state);
}

static Status set_active(Population *population, const bool *active) {
  memcpy(((Profiled *)population)->active, active, population->job->member_count);
  return PASS_ON(PHASE_TRANSFERS, set_active, active);
}

static Status keep(Population *population, const bool *which, bool back) {
  return PASS_ON(PHASE_TRANSFERS, keep, which, back);
}

static Status average(Population *population, const AveragingStep *steps) {
  return PASS_ON(PHASE_TRANSFERS, average, steps);
}

static Status run(Population *population, uint64_t epoch, size_t first, size_t count) {
  Profiled *profiled = (Profiled *)population;
  const Job *job = population->job;
  double rows = 0;
  for (size_t i = 0; i < job->member_count; i++) {
    size_t all = profiled->active[i] ? job->members[i].training : 0;
    rows +=
        (double)(min_size((first + count) * job->batch, all) - min_size(first * job->batch, all));
  }
  Span span;
  begin(profiled, &span, PHASE_TRAINING);
  return end(&span, &job->graph->step, rows,
             profiled->backend->run(profiled->inner, epoch, first, count));
}

static double rows_trained(const Job *job, const EarlyStopState *stop_states) {
  double rows = 0;
  for (size_t i = 0; i < job->member_count; i++)
    rows += (double)stop_states[i].epochs * (double)job->members[i].training;
  return rows;
}

static Status run_epochs(Population *population, size_t count, EarlyStopState *stop_states) {
  const Job *job = population->job;
  double before = rows_trained(job, stop_states);
  TRY(PASS_ON(PHASE_TRAINING, run_epochs, count, stop_states));
  mn_profile_add_flops(((Profiled *)population)->profile, PHASE_TRAINING,
                       (rows_trained(job, stop_states) - before) *
                           mn_graph_flops(&job->graph->step));
  return MINNOW_OK;
}

static Status evaluate(Population *population, const Dataset *data, RowPart part, size_t first,
                       size_t count, MetricSums *metric_sums, int32_t *answers) {
  Profiled *profiled = (Profiled *)population;
  const Job *job = population->job;
  double rows = 0;
  for (size_t i = 0; i < job->member_count; i++)
    if (profiled->active[i])
      rows += (double)mn_batch_in_order(data, &job->members[i], part, first, count).rows;
  Span span;
  begin(profiled, &span, PHASE_EVALUATION);
  return end(
      &span, &job->graph->score, rows,
      profiled->backend->evaluate(profiled->inner, data, part, first, count, metric_sums, answers));
}

static Status predict(Population *population, const Dataset *data, size_t first, size_t count,
                      float *outputs) {
  Profiled *profiled = (Profiled *)population;
  const Job *job = population->job;
  Span span;
  begin(profiled, &span, PHASE_PREDICTION);
  return end(&span, &job->graph->predict, (double)job->member_count * (double)count,
             profiled->backend->predict(profiled->inner, data, first, count, outputs));
}

static Status derive(Population *population, const Dataset *data, size_t first, size_t count,
                     size_t output, float *derivatives) {
  return PASS_ON(PHASE_PREDICTION, derive, data, first, count, output, derivatives);
}

static Status check_guards(Population *population) {
  const Profiled *profiled = (Profiled *)population;
  return profiled->backend->check_guards(profiled->inner);
}

/* ---- A profiled copy of each backend's table ---- */

static Backend tables[BACKEND_COUNT];

static void make_tables(void) {
  for (size_t i = 0; i < BACKEND_COUNT; i++) {
    const Backend *own = mn_backends[i];
    /* With no names, so that the compiler warns of a call that is left out. */
    tables[i] = (Backend){own->name,
                          own->start_seconds,
                          own->count,
                          own->probe,
                          own->check_idle,
                          own->claim,
                          own->plan,
                          own->upload ? upload : NULL,
                          own->discard,
                          create,
                          destroy,
                          set_state,
                          get_state,
                          set_active,
                          keep,
                          average,
                          run,
                          own->run_epochs ? run_epochs : NULL,
                          evaluate,
                          predict,
                          own->derive ? derive : NULL,
                          check_guards};
  }
}

void mn_profile_device(Device *device, minnow_profile *profile) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_tables);
  device->profile = profile;
  for (size_t i = 0; profile && i < BACKEND_COUNT; i++)
    if (device->backend == mn_backends[i])
      device->backend = &tables[i];
}

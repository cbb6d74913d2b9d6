/* A scenario: puts a cohort through all that a sweep asks of a population, and records the
 * results. */
#ifndef MN_SCENARIO_H
#define MN_SCENARIO_H

#include "support/cohorts.h"
#include "support/setup.h"

#define TOLERANCE 2e-5 /* of a mean loss or a weight; weights are about 0.1 to 1 */

typedef struct {
  const Backend *backend;
  const char *plan, *isa;
  Fit fit; /* it may refuse only what is larger */
  char name[48];
} Target;

/* A way to run the same scenario. None may change a bit of a member that is not set apart. */
typedef struct {
  const char *name;
  bool cut;       /* steps, epochs and rows take several calls */
  bool alone;     /* only the last member, as a population of one */
  bool inactive;  /* the members that are set apart are inactive, */
  bool diverging; /* or begin as NaN */
} TestVariant;

static bool is_set_apart(size_t member) {
  return member % 5 == 1 || member / 32 == 1;
}

enum { OTHER_DATA = ROWS_HELD_OUT + 1, PARTS };
enum { STEPPED, PUT_BACK, STOPPED, BEST, STATES };

typedef struct {
  float *states[STATES]; /* [members][state_size] */
  MetricSums *metric_sums[PARTS];
  EarlyStopState *stop_states;
  bool *doubtful; /* rounding might have changed its early stopping */
  bool whole_epochs;
} Record;

typedef struct {
  const Backend *backend;
  Population *population;
  Job job;
  TestVariant variant;
  Dataset data, other;
  float *start;
  bool *which;
  Record record;
} Scenario;

static void choose(Scenario *scenario, size_t every, size_t first) {
  for (size_t i = 0; i < scenario->job.member_count; i++)
    scenario->which[i] =
        (scenario->job.cohort_size - scenario->job.member_count + i) % every >= first;
}

static void note_state(Scenario *scenario, int snapshot) {
  size_t count = scenario->job.member_count, half = count / 2;
  float *state = scenario->record.states[snapshot];
  if (half)
    assert_ok(scenario->backend->get_state(scenario->population, 0, half, state));
  assert_ok(scenario->backend->get_state(scenario->population, half, count - half,
                                         state + half * state_size(&scenario->job)));
}

static void start_over(Scenario *scenario) {
  size_t count = scenario->job.member_count, third = count / 3;
  assert_ok(scenario->backend->set_state(scenario->population, third, count - third,
                                         scenario->start + third * state_size(&scenario->job)));
  if (third)
    assert_ok(scenario->backend->set_state(scenario->population, 0, third, scenario->start));
}

static void take_epoch(Scenario *scenario, uint64_t epoch) {
  size_t steps = divide_up(scenario->data.rows, scenario->job.batch);
  size_t first = scenario->variant.cut ? steps / 2 : 0;
  if (first)
    assert_ok(scenario->backend->run(scenario->population, epoch, 0, first));
  assert_ok(scenario->backend->run(scenario->population, epoch, first, steps - first));
}

static void score_part(Scenario *scenario, int part, MetricSums *metric_sums) {
  const Dataset *data = part == OTHER_DATA ? &scenario->other : &scenario->data;
  size_t most = scenario->variant.cut ? METRIC_BLOCK : data->rows;
  for (size_t first = 0; first < data->rows; first += most)
    assert_ok(scenario->backend->evaluate(scenario->population, data,
                                          part == OTHER_DATA ? ROWS_ALL : (RowPart)part, first,
                                          min_size(most, data->rows - first), metric_sums, NULL));
}

static void take_steps(Scenario *scenario) {
  const Backend *backend = scenario->backend;
  start_over(scenario);
  choose(scenario, 1, 0);
  assert_ok(backend->keep(scenario->population, scenario->which, false));
  for (size_t i = 0; i < scenario->job.member_count; i++)
    scenario->which[i] = !is_set_apart(i);
  if (scenario->variant.inactive)
    assert_ok(backend->set_active(scenario->population, scenario->which));
  take_epoch(scenario, 1);
  choose(scenario, 3, 1);
  assert_ok(backend->keep(scenario->population, scenario->which, false));
  take_epoch(scenario, 2);
  for (int part = 0; part < PARTS; part++)
    score_part(scenario, part, scenario->record.metric_sums[part]);
  note_state(scenario, STEPPED);
  choose(scenario, 4, 1);
  assert_ok(backend->keep(scenario->population, scenario->which, true));
  note_state(scenario, PUT_BACK);
}

/* Early stopping through the other calls: the reference for run_epochs. */
static void stop_early_on_host(Scenario *scenario) {
  size_t count = scenario->job.member_count;
  EarlyStopState *stop_states = scenario->record.stop_states;
  MetricSums *metric_sums;
  for (uint64_t epoch = 0; epoch < MOST_EPOCHS; epoch++) {
    for (size_t i = 0; i < count; i++)
      scenario->which[i] = !should_stop(scenario->job.members[i].stopping, stop_states[i]);
    assert_ok(scenario->backend->set_active(scenario->population, scenario->which));
    take_epoch(scenario, epoch);
    assert_ok(ALLOCATE(metric_sums, count));
    score_part(scenario, scenario->job.members->held_out ? ROWS_HELD_OUT : ROWS_TRAINING,
               metric_sums);
    for (size_t i = 0; i < count; i++) {
      if (!scenario->which[i])
        continue;
      EarlyStopping stopping = scenario->job.members[i].stopping;
      double loss = steering_loss(metric_sums[i]);
      EarlyStopState low = early_stopping_update(stopping, stop_states[i], loss - TOLERANCE / 10),
                     high = early_stopping_update(stopping, stop_states[i], loss + TOLERANCE / 10);
      scenario->record.doubtful[i] |=
          low.patience_used != high.patience_used || low.best_epoch != high.best_epoch;
      stop_states[i] = early_stopping_update(stopping, stop_states[i], loss);
      scenario->which[i] = is_best_epoch(stopping, stop_states[i]);
    }
    free(metric_sums);
    assert_ok(scenario->backend->keep(scenario->population, scenario->which, false));
  }
}

static void take_epochs(Scenario *scenario) {
  const Backend *backend = scenario->backend;
  start_over(scenario);
  size_t most = scenario->variant.cut ? 2 : MOST_EPOCHS + 1;
  if (backend == &mn_plain_backend)
    stop_early_on_host(scenario);
  else
    for (size_t done = 0; done < MOST_EPOCHS; done += most)
      assert_ok(backend->run_epochs(scenario->population, most, scenario->record.stop_states));
  note_state(scenario, STOPPED);
  for (size_t i = 0; i < scenario->job.member_count; i++)
    scenario->which[i] = scenario->job.members[i].stopping.patience;
  assert_ok(backend->keep(scenario->population, scenario->which, true));
  note_state(scenario, BEST);
}

static void prepare(Scenario *scenario, Cohort *cohort) {
  Trial *owner = &cohort->trial;
  size_t count = scenario->job.member_count, size = state_size(&scenario->job);
  scenario->start = trial_allocate(owner, count * size, sizeof(float));
  memcpy(scenario->start, cohort->start + (cohort->job.member_count - count) * size,
         count * size * sizeof(float));
  for (size_t i = 0; scenario->variant.diverging && i < count * size; i++)
    scenario->start[i] = is_set_apart(i / size) ? NAN : scenario->start[i];
  scenario->which = trial_allocate(owner, count, sizeof(bool));
  for (int snapshot = 0; snapshot < STATES; snapshot++)
    scenario->record.states[snapshot] = trial_allocate(owner, count * size, sizeof(float));
  for (int part = 0; part < PARTS; part++)
    scenario->record.metric_sums[part] = trial_allocate(owner, count, sizeof(MetricSums));
  scenario->record.stop_states = trial_allocate(owner, count, sizeof(EarlyStopState));
  scenario->record.doubtful = trial_allocate(owner, count, sizeof(bool));
}

/* Fails only if the plan refuses. The record lasts as long as the cohort. */
static Status run_scenario(const Target *target, Cohort *cohort, TestVariant variant,
                           Record *record) {
  const Backend *backend = target->backend;
  Scenario scenario = {backend, .job = cohort->job, .variant = variant, .data = cohort->trial.data,
                       .other = cohort->other.data};
  scenario.job.training = &scenario.data;
  scenario.job.plan = target->plan;
  if (variant.alone) {
    scenario.job.members += scenario.job.member_count - 1;
    scenario.job.member_count = 1;
  }
  Setup setup = {backend, target->isa, &scenario.job, .data = {&scenario.data, &scenario.other}};
  TRY(set_up(&setup));
  scenario.population = setup.population;
  prepare(&scenario, cohort);
  take_steps(&scenario);
  scenario.record.whole_epochs = setup.plan.whole_epochs;
  if (setup.plan.whole_epochs || backend == &mn_plain_backend)
    take_epochs(&scenario);
  take_down(&setup);
  *record = scenario.record;
  return MINNOW_OK;
}

#endif

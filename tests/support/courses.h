/* A scenario: puts a cohort through all that a sweep asks of a population, and records the
 * results. */
#ifndef MN_COURSES_H
#define MN_COURSES_H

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
  bool resting;   /* the members that are set apart are inactive, */
  bool diverging; /* or begin as NaN */
} Manner;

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
  Manner manner;
  Dataset data, other;
  float *start;
  bool *which;
  Record record;
} Course;

static void choose(Course *course, size_t every, size_t first) {
  for (size_t i = 0; i < course->job.member_count; i++)
    course->which[i] = (course->job.cohort_size - course->job.member_count + i) % every >= first;
}

static void note_state(Course *course, int moment) {
  size_t count = course->job.member_count, half = count / 2;
  float *state = course->record.states[moment];
  if (half)
    assert_ok(course->backend->get_state(course->population, 0, half, state));
  assert_ok(course->backend->get_state(course->population, half, count - half,
                                       state + half * state_size(&course->job)));
}

static void start_over(Course *course) {
  size_t count = course->job.member_count, third = count / 3;
  assert_ok(course->backend->set_state(course->population, third, count - third,
                                       course->start + third * state_size(&course->job)));
  if (third)
    assert_ok(course->backend->set_state(course->population, 0, third, course->start));
}

static void take_epoch(Course *course, uint64_t epoch) {
  size_t steps = divide_up(course->data.rows, course->job.batch);
  size_t first = course->manner.cut ? steps / 2 : 0;
  if (first)
    assert_ok(course->backend->run(course->population, epoch, 0, first));
  assert_ok(course->backend->run(course->population, epoch, first, steps - first));
}

static void score_part(Course *course, int part, MetricSums *metric_sums) {
  const Dataset *data = part == OTHER_DATA ? &course->other : &course->data;
  size_t most = course->manner.cut ? METRIC_BLOCK : data->rows;
  for (size_t first = 0; first < data->rows; first += most)
    assert_ok(course->backend->evaluate(course->population, data,
                                        part == OTHER_DATA ? ROWS_ALL : (RowPart)part, first,
                                        min_size(most, data->rows - first), metric_sums, NULL));
}

static void take_steps(Course *course) {
  const Backend *backend = course->backend;
  start_over(course);
  choose(course, 1, 0);
  assert_ok(backend->keep(course->population, course->which, false));
  for (size_t i = 0; i < course->job.member_count; i++)
    course->which[i] = !is_set_apart(i);
  if (course->manner.resting)
    assert_ok(backend->set_active(course->population, course->which));
  take_epoch(course, 1);
  choose(course, 3, 1);
  assert_ok(backend->keep(course->population, course->which, false));
  take_epoch(course, 2);
  for (int part = 0; part < PARTS; part++)
    score_part(course, part, course->record.metric_sums[part]);
  note_state(course, STEPPED);
  choose(course, 4, 1);
  assert_ok(backend->keep(course->population, course->which, true));
  note_state(course, PUT_BACK);
}

/* Early stopping through the other calls: the reference for run_epochs. */
static void judge_epochs(Course *course) {
  size_t count = course->job.member_count;
  EarlyStopState *stop_states = course->record.stop_states;
  MetricSums *metric_sums;
  for (uint64_t epoch = 0; epoch < MOST_EPOCHS; epoch++) {
    for (size_t i = 0; i < count; i++)
      course->which[i] = !should_stop(course->job.members[i].stopping, stop_states[i]);
    assert_ok(course->backend->set_active(course->population, course->which));
    take_epoch(course, epoch);
    assert_ok(ALLOCATE(metric_sums, count));
    score_part(course, course->job.members->held_out ? ROWS_HELD_OUT : ROWS_TRAINING, metric_sums);
    for (size_t i = 0; i < count; i++) {
      if (!course->which[i])
        continue;
      EarlyStopping stopping = course->job.members[i].stopping;
      double loss = steering_loss(metric_sums[i]);
      EarlyStopState low = early_stopping_update(stopping, stop_states[i], loss - TOLERANCE / 10),
                     high = early_stopping_update(stopping, stop_states[i], loss + TOLERANCE / 10);
      course->record.doubtful[i] |=
          low.patience_used != high.patience_used || low.best_epoch != high.best_epoch;
      stop_states[i] = early_stopping_update(stopping, stop_states[i], loss);
      course->which[i] = is_best_epoch(stopping, stop_states[i]);
    }
    free(metric_sums);
    assert_ok(course->backend->keep(course->population, course->which, false));
  }
}

static void take_epochs(Course *course) {
  const Backend *backend = course->backend;
  start_over(course);
  size_t most = course->manner.cut ? 2 : MOST_EPOCHS + 1;
  if (backend == &mn_plain_backend)
    judge_epochs(course);
  else
    for (size_t done = 0; done < MOST_EPOCHS; done += most)
      assert_ok(backend->run_epochs(course->population, most, course->record.stop_states));
  note_state(course, STOPPED);
  for (size_t i = 0; i < course->job.member_count; i++)
    course->which[i] = course->job.members[i].stopping.patience;
  assert_ok(backend->keep(course->population, course->which, true));
  note_state(course, BEST);
}

static void prepare(Course *course, Cohort *cohort) {
  Trial *owner = &cohort->trial;
  size_t count = course->job.member_count, size = state_size(&course->job);
  course->start = trial_allocate(owner, count * size, sizeof(float));
  memcpy(course->start, cohort->start + (cohort->job.member_count - count) * size,
         count * size * sizeof(float));
  for (size_t i = 0; course->manner.diverging && i < count * size; i++)
    course->start[i] = is_set_apart(i / size) ? NAN : course->start[i];
  course->which = trial_allocate(owner, count, sizeof(bool));
  for (int moment = 0; moment < STATES; moment++)
    course->record.states[moment] = trial_allocate(owner, count * size, sizeof(float));
  for (int part = 0; part < PARTS; part++)
    course->record.metric_sums[part] = trial_allocate(owner, count, sizeof(MetricSums));
  course->record.stop_states = trial_allocate(owner, count, sizeof(EarlyStopState));
  course->record.doubtful = trial_allocate(owner, count, sizeof(bool));
}

/* Fails only if the plan refuses. The record lasts as long as the cohort. */
static Status take_course(const Target *target, Cohort *cohort, Manner manner, Record *record) {
  const Backend *backend = target->backend;
  Course course = {backend, .job = cohort->job, .manner = manner, .data = cohort->trial.data,
                   .other = cohort->other.data};
  course.job.training = &course.data;
  course.job.plan = target->plan;
  if (manner.alone) {
    course.job.members += course.job.member_count - 1;
    course.job.member_count = 1;
  }
  Setup setup = {backend, target->isa, &course.job, .data = {&course.data, &course.other}};
  TRY(set_up(&setup));
  course.population = setup.population;
  prepare(&course, cohort);
  take_steps(&course);
  course.record.whole_epochs = setup.plan.whole_epochs;
  if (setup.plan.whole_epochs || backend == &mn_plain_backend)
    take_epochs(&course);
  take_down(&setup);
  *record = course.record;
  return MINNOW_OK;
}

#endif

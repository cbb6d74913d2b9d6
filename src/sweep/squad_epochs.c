/* Takes a wave through its epochs: many in a call where the plan judges them itself, and else one
 * at a time. The clock says only how to cut the work into calls, which changes no bit. */
#include "sweep/squad.h"

#include "base/host.h"

#include <stdlib.h>

typedef struct {
  Squad *squad;
  size_t epochs;       /* that all have finished, but for those that are done */
  size_t steps;        /* in an epoch */
  double seconds_each; /* of a step, as last seen */
  double began;        /* the call in hand */
  double done, rate;   /* shares of the wave: so far, and for the epoch in hand */
} Course;

/* Chooses the members that go on, and returns whether there are any. */
static bool take_stock(Course *course) {
  const double most_unfinished = 0.9; /* of a member that outlasts the guess at its epochs */
  Squad *squad = course->squad;
  size_t count = squad->wave->count, going = 0;
  double done = 0, rate = 0;
  for (size_t i = 0; i < count; i++) {
    EarlyStopping stopping = squad->members[i].stopping;
    squad->chosen[i] = !should_stop(stopping, squad->stop_states[i]);
    if (!squad->chosen[i])
      continue;
    double each = 1 / (double)mn_expected_epochs(stopping), share = (double)course->epochs * each;
    bool late = stopping.patience && share + each > most_unfinished;
    going++;
    done += late ? most_unfinished : share;
    rate += late ? 0 : each;
  }
  squad->wave->fraction = course->done = (done + (double)(count - going)) / (double)count;
  course->rate = rate / (double)count;
  return going;
}

static void begin_call(Course *course) {
  const Wave *wave = course->squad->wave;
  if (wave->stepping)
    wave->stepping(true, wave->context);
  course->began = mn_seconds();
}

static Status end_call(Course *course, size_t steps, Status status) {
  const Wave *wave = course->squad->wave;
  course->seconds_each = (mn_seconds() - course->began) / (double)steps;
  if (wave->stepping)
    wave->stepping(false, wave->context);
  return status;
}

static Status run_epochs(Course *course, size_t most) {
  Squad *squad = course->squad;
  size_t count = min_size(mn_engine_stride(course->seconds_each * (double)course->steps), most);
  TRY(heed(squad));
  course->epochs += count;
  begin_call(course);
  return end_call(course, count * course->steps,
                  squad->backend->run_epochs(squad->population, count, squad->stop_states));
}

static Status judge(Squad *squad) {
  bool keeps = squad->cast.job.keeps, any_best = false;
  if (keeps)
    TRY(mn_squad_tally(squad, squad->rows[SCORE_VALIDATION] ? SCORE_VALIDATION : SCORE_TRAIN));
  for (size_t i = 0; i < squad->wave->count; i++) {
    EarlyStopping stopping = squad->members[i].stopping;
    EarlyStopState *stop_state = &squad->stop_states[i];
    if (squad->active[i])
      *stop_state = early_stopping_update(stopping, *stop_state,
                                          keeps ? steering_loss(squad->metric_sums[i]) : 0);
    any_best |= squad->spare[i] = squad->active[i] && is_best_epoch(stopping, *stop_state);
  }
  return any_best ? squad->backend->keep(squad->population, squad->spare, false) : MINNOW_OK;
}

static Status run_one_epoch(Course *course) {
  Squad *squad = course->squad;
  TRY(mn_squad_activate(squad, squad->chosen));
  for (size_t step = 0, count; step < course->steps; step += count) {
    TRY(heed(squad));
    squad->wave->fraction = course->done + course->rate * (double)step / (double)course->steps;
    count = min_size(mn_engine_stride(course->seconds_each), course->steps - step);
    begin_call(course);
    TRY(end_call(course, count,
                 squad->backend->run(squad->population, course->epochs, step, count)));
  }
  course->epochs++;
  return judge(squad);
}

/* Adds a point for each member that has gone on from epoch `since`. One that has ended in between
 * still has its last weights. */
static Status plot(Squad *squad, size_t since) {
  Wave *wave = squad->wave;
  if (squad->mark_count + wave->count > squad->mark_room) {
    size_t room = 2 * squad->mark_count + wave->count;
    Mark *marks = realloc(squad->marks, room * sizeof *marks);
    if (!marks)
      return mn_out_of_memory((double)(room * sizeof *marks));
    squad->marks = marks;
    squad->mark_room = room;
  }
  for (size_t i = 0; i < wave->count; i++)
    squad->chosen[i] = (size_t)squad->stop_states[i].epochs > since;
  TRY(mn_squad_score(squad));
  for (uint32_t i = 0; i < wave->count; i++)
    if ((size_t)squad->stop_states[i].epochs > since) {
      squad->marks[squad->mark_count++] =
          (Mark){i, {squad->stop_states[i].epochs - 1, wave->outcomes[i].scores}};
      wave->outcomes[i].point_count++;
    }
  return MINNOW_OK;
}

Status mn_squad_train(Squad *squad) {
  Curves curves = squad->wave->curves;
  Course course = {squad, .steps = divide_up(squad->rows[SCORE_TRAIN], squad->cast.job.batch),
                   .seconds_each = squad->plan->step_seconds};
  while (take_stock(&course)) {
    size_t since = course.epochs, until = since + (curves.every ? curves.every : MAX_ROWS);
    do
      TRY(squad->plan->whole_epochs ? run_epochs(&course, until - course.epochs)
                                    : run_one_epoch(&course));
    while (course.epochs < until && take_stock(&course));
    if (curves.kept)
      TRY(plot(squad, since));
  }
  return MINNOW_OK;
}

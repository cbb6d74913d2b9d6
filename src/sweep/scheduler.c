/* Sizes waves and assigns them to ranks. None of this changes a result. */
#include "sweep/scheduler.h"

#include "base/host.h"
#include "sweep/search.h"

#include <stdlib.h>

/* A wave is long enough to be worth making a population for, and short enough that little is lost
 * with it. Between the two it is this fraction of what is left for each worker, so that all finish
 * together even where the estimates are off. */
#define WAVE_FRACTION (1.0 / 3)
#define LEAST_SECONDS(plan) ((plan)->on_host ? 0.01 : 0.25)
#define MOST_SECONDS(plan) ((plan)->on_host ? 1.0 : 3.0)
#define MOST_BYTES 1e9    /* of its results, which may have to be one message */
#define MOST_ON_HOST 4096 /* members: any more only push each other out of the cache */

static Status read_cap(uint64_t *cap) {
  const char *text = mn_environment("MINNOW_WAVE");
  *cap = MAX_MEMBERS;
  if (!text || (mn_parse_count(text, cap) && *cap))
    return MINNOW_OK;
  return FAIL(MINNOW_BAD_USAGE, "MINNOW_WAVE is \"%s\", but must be a number of members from 1 up",
              mn_excerpt(text).text);
}

static void count_members(Scheduler *scheduler) {
  const Results *results = scheduler->results;
  const SweepPlan *plan = scheduler->plan;
  scheduler->cohort = scheduler->place = 0;
  scheduler->seconds = scheduler->returned_seconds = 0;
  for (size_t i = 0; i < plan->cohort_count; i++) {
    const Cohort *cohort = &plan->cohorts[i];
    Queue *queue = &scheduler->queues[i];
    queue->members = cohort->work;
    for (size_t at = 0; (results->finished || plan->searches) && at < cohort->work; at++)
      queue->members -= !mn_is_due(results, mn_member_at(plan, cohort->first + at));
    scheduler->seconds += (double)queue->members * cohort->seconds;
  }
  scheduler->all_seconds = scheduler->seconds;
}

Status mn_scheduler_open(Scheduler *scheduler, const Results *results, size_t ranks) {
  const SweepPlan *plan = results->plan;
  uint64_t cap;
  *scheduler = (Scheduler){.results = results, .plan = plan, .ranks = ranks};
  TRY(read_cap(&cap));
  TRY(ALLOCATE(scheduler->rank_states, ranks));
  TRY(ALLOCATE(scheduler->queues, plan->cohort_count));
  for (size_t i = 0; i < plan->cohort_count; i++) {
    const Cohort *cohort = &plan->cohorts[i];
    Queue *queue = &scheduler->queues[i];
    double bytes = mn_outcome_bytes(results) + (double)(cohort->parameter_count * sizeof(float) +
                                                        plan->searches * progress_bytes(cohort));
    queue->most = max_size(1, min_size(min_size(cohort->most, cap), (size_t)(MOST_BYTES / bytes)));
    if (plan->on_host)
      queue->most = min_size(queue->most, max_size(MOST_ON_HOST, cohort->group_size));
  }
  count_members(scheduler);
  return MINNOW_OK;
}

void mn_scheduler_release(Scheduler *scheduler) {
  for (size_t rank = 0; scheduler->rank_states && rank < scheduler->ranks; rank++)
    mn_wave_free(scheduler->rank_states[rank].held);
  free(scheduler->rank_states);
  free(scheduler->queues);
}

static size_t group_size_of(const Scheduler *scheduler, size_t cohort) {
  return max_size(
      1, min_size(scheduler->plan->cohorts[cohort].group_size, scheduler->queues[cohort].share));
}

/* Counts the groups, after capping waves at one core's or card's part of the sweep, lest a few
 * members leave some idle. */
static void count_groups(Scheduler *scheduler) {
  size_t members = 0;
  for (size_t i = 0; i < scheduler->plan->cohort_count; i++)
    members += scheduler->queues[i].members;
  size_t share =
      divide_up(members, scheduler->plan->on_host ? scheduler->workers : scheduler->ranks);
  for (size_t i = 0; i < scheduler->plan->cohort_count; i++) {
    scheduler->queues[i].share = min_size(scheduler->queues[i].most, share);
    scheduler->groups += divide_up(scheduler->queues[i].members, group_size_of(scheduler, i));
  }
}

void mn_scheduler_join(Scheduler *scheduler, size_t rank, size_t workers, size_t threads) {
  scheduler->rank_states[rank] = (RankState){.workers = workers, .threads = threads};
  scheduler->workers += workers;
  if (++scheduler->joined == scheduler->ranks)
    count_groups(scheduler);
}

void mn_scheduler_refill(Scheduler *scheduler) {
  count_members(scheduler);
  count_groups(scheduler);
}

static size_t next_size(const Scheduler *scheduler) {
  const SweepPlan *plan = scheduler->plan;
  const Queue *queue = &scheduler->queues[scheduler->cohort];
  size_t group_size = group_size_of(scheduler, scheduler->cohort), most = queue->share / group_size;
  double seconds = scheduler->workers > 1
                       ? WAVE_FRACTION * scheduler->seconds / (double)scheduler->workers
                       : INFINITY;
  seconds = fmin(fmax(seconds, LEAST_SECONDS(plan)), MOST_SECONDS(plan));
  if (plan->searches && !plan->on_host) /* its rounds are short, and a card is best filled */
    seconds = INFINITY;
  double groups = seconds / (plan->cohorts[scheduler->cohort].seconds * (double)group_size);
  return min_size(queue->members, group_size * (size_t)fmax(1, fmin(groups, (double)most)));
}

/* The next rank in turn that holds fewer than `depth` waves for each worker, or `ranks`. */
static size_t find_room(const Scheduler *scheduler, size_t depth) {
  for (size_t i = 0; i < scheduler->ranks; i++) {
    size_t rank = (scheduler->turn + i) % scheduler->ranks;
    if (scheduler->rank_states[rank].waves < depth * scheduler->rank_states[rank].workers)
      return rank;
  }
  return scheduler->ranks;
}

/* The threads for a rank's next wave: one worker's, or more if too few waves are left for its idle
 * workers. */
static size_t threads_for(const Scheduler *scheduler, const RankState *state) {
  size_t usual = max_size(1, state->threads / state->workers);
  if (state->waves >= state->workers || state->threads_in_use >= state->threads)
    return usual;
  size_t waves =
      min_size(state->workers - state->waves, divide_up(scheduler->groups, scheduler->ranks));
  return divide_up(state->threads - state->threads_in_use, waves);
}

static Status add_progress(const Results *results, Wave *wave) {
  const SweepPlan *plan = results->plan;
  wave->first_epoch = paused_epochs(results, *wave->members);
  wave->pause = mn_search_pause(plan, results->round);
  TRY(mn_wave_add_progress(plan, wave));
  for (size_t i = 0; i < wave->count; i++)
    if (paused_epochs(results, wave->members[i]) != wave->first_epoch)
      return FAIL(MINNOW_BAD_DATA, "the checkpoint is damaged: its members are out of step");
    else if (wave->first_epoch)
      memcpy(progress_of(plan, wave, i), results->progress[wave->members[i]],
             progress_bytes(&plan->cohorts[wave->cohort]));
  return MINNOW_OK;
}

Status mn_scheduler_next(Scheduler *scheduler, Wave **wave) {
  *wave = NULL;
  if (!scheduler->groups)
    return MINNOW_OK;
  while (!scheduler->queues[scheduler->cohort].members)
    scheduler->cohort++;
  const Cohort *cohort = &scheduler->plan->cohorts[scheduler->cohort];
  size_t count = next_size(scheduler);
  double seconds = (double)count * cohort->seconds;
  /* A wave must not wait on one rank while another runs out. */
  bool plenty = scheduler->seconds >= 2 * seconds * (double)scheduler->workers;
  size_t rank = find_room(scheduler, 1);
  if (rank == scheduler->ranks && plenty)
    rank = find_room(scheduler, 2);
  if (rank == scheduler->ranks)
    return MINNOW_OK;

  TRY(mn_wave_create(scheduler->cohort, count, wave));
  (*wave)->rank = rank;
  (*wave)->retention = scheduler->results->retention;
  scheduler->place = max_size(scheduler->place, cohort->first);
  for (size_t taken = 0; taken < count;) {
    size_t member = mn_member_at(scheduler->plan, scheduler->place++);
    if (mn_is_due(scheduler->results, member))
      (*wave)->members[taken++] = (uint32_t)member;
  }
  RankState *state = &scheduler->rank_states[rank];
  state->threads_in_use += (*wave)->threads = threads_for(scheduler, state);
  state->waves++;
  scheduler->waves++;
  scheduler->turn = rank + 1;
  scheduler->queues[scheduler->cohort].members -= count;
  scheduler->groups -= divide_up(count, group_size_of(scheduler, scheduler->cohort));
  scheduler->seconds -= seconds;
  Status status = add_progress(scheduler->results, *wave);
  if (status)
    mn_wave_free(*wave);
  return status;
}

void mn_scheduler_finish(Scheduler *scheduler, const Wave *wave) {
  scheduler->waves--;
  scheduler->rank_states[wave->rank].waves--;
  scheduler->rank_states[wave->rank].threads_in_use -= wave->threads;
  scheduler->returned_seconds += wave_seconds(scheduler->plan, wave);
}

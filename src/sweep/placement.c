/* Chooses one device for a whole sweep, a plan for each cohort, and how large its waves may be.
 * Memory, threads and ranks bear only on the last, which changes no result. */
#include "sweep/cohorts.h"

#include "base/host.h"
#include "base/profile.h"

#include <math.h>
#include <stdio.h>

/* On a card: enough for compiling, starting weights and small cohorts to overlap. */
enum { CARD_WORKERS = 4 };
#define LONGEST_CALL 0.2 /* seconds */
/* Of the memory that the data leaves; results and guesses take the rest. */
#define WAVES_SHARE 0.5

/* A cohort on a device, with its first member standing for all. */
typedef struct {
  const Programme *programme;
  const Device *device;
  Cast cast;
  Member first;
  Workload workload; /* of one member */
} Trial;

/* Bytes. On the host, the first are part of the second. */
typedef struct {
  double device, host;
} Memory;

/* A net on its own counts as it does in minnow_train, so as to get the same device. */
static Workload workload_of(const Mould *mould, const Member *first) {
  double epochs = mould->epochs / (double)mould->configuration_count;
  double rows = (double)(first->training + first->held_out);
  double steering =
      mould->job.keeps ? (double)(first->held_out ? first->held_out : first->training) : 0;
  return (Workload){.steps = epochs * (double)divide_up(first->training, mould->job.batch),
                    .evaluated_rows =
                        mould->job.cohort_size ? epochs * steering + rows : epochs * rows};
}

/* Release its cast even after a failure. */
static Status open_trial(Trial *trial, size_t cohort) {
  const Programme *programme = trial->programme;
  const Mould *mould = &programme->moulds[cohort];
  trial->cast = (Cast){0};
  TRY(mn_cast(mould, &trial->cast));
  TRY(mn_member_describe(programme, mn_cohort_member(programme, cohort, 0), &trial->first));
  trial->cast.job.members = &trial->first;
  trial->cast.job.threads = (int)programme->threads;
  trial->workload = workload_of(mould, &trial->first);
  return MINNOW_OK;
}

static Status plan_for(Trial *trial, size_t members, Plan *plan) {
  trial->cast.job.member_count = members;
  return trial->device->backend->plan(trial->device, &trial->cast.job, plan);
}

static Status add_cost(Trial *trial, size_t cohort, Cost *cost) {
  Plan all, one;
  TRY(open_trial(trial, cohort));
  TRY(plan_for(trial, trial->programme->cohorts[cohort].count, &all));
  TRY(plan_for(trial, 1, &one));
  cost->seconds += seconds_for(&all, trial->workload);
  cost->bytes = fmax(cost->bytes, one.bytes);
  return MINNOW_OK;
}

static Status estimate(const Device *device, const void *context, Cost *cost) {
  Trial trial = {.programme = context, .device = device};
  *cost = (Cost){0};
  for (size_t cohort = 0; cohort < trial.programme->cohort_count; cohort++) {
    Status status = add_cost(&trial, cohort, cost);
    mn_cast_release(&trial.cast);
    TRY(status);
  }
  cost->bytes += mn_store_bytes(&trial.programme->store);
  return MINNOW_OK;
}

/* For a wave of as many members as were last planned for. */
static Memory memory_of(const Trial *trial, const Plan *plan) {
  const Job *job = &trial->cast.job;
  size_t every = trial->programme->outline.asked.curves.every;
  size_t points = every ? (size_t)mn_expected_epochs(trial->first.stopping) / every : 0;
  size_t each = (state_size(job) + job->graph->parameter_count) * sizeof(float) + sizeof(Member) +
                sizeof(EarlyStopState) + sizeof(MetricSums) + sizeof(Outcome) +
                3 * points * sizeof(Point);
  double host = (double)job->member_count * (double)each;
  return trial->device->backend->upload ? (Memory){plan->bytes, host}
                                        : (Memory){0, plan->bytes + host};
}

/* Of the calls that cannot be cut any shorter. */
static double longest_call(const Trial *trial, const Plan *plan) {
  const Member *first = &trial->first;
  size_t steps = plan->whole_epochs ? divide_up(first->training, trial->cast.job.batch) : 1;
  return fmax((double)steps * plan->step_seconds,
              (double)min_size(first->training, METRIC_BLOCK) * plan->row_seconds);
}

static Status size_waves(Trial *trial, Memory share, Cohort *cohort, Plan *plan) {
  size_t fitting = 1, too_many = cohort->count + 1;
  for (size_t count = cohort->count; count > fitting; count = (fitting + too_many) / 2) {
    TRY(plan_for(trial, count, plan));
    Memory memory = memory_of(trial, plan);
    bool fits = memory.device <= share.device && memory.host <= share.host &&
                longest_call(trial, plan) <= LONGEST_CALL;
    *(fits ? &fitting : &too_many) = count;
  }
  TRY(plan_for(trial, fitting, plan));
  cohort->group_size = max_size(min_size(plan->group_size, fitting), 1);
  cohort->most = fitting == cohort->count ? fitting : fitting - fitting % cohort->group_size;
  cohort->seconds = seconds_for(plan, trial->workload) / (double)fitting;
  return MINNOW_OK;
}

static Status check_room(double needed, double there, const char *where, size_t sharers) {
  if (needed <= there)
    return MINNOW_OK;
  return FAIL(
      MINNOW_NO_MEMORY,
      "one member and the data need %s of memory, and %s has %s%s; try a smaller --batch or "
      "net%s",
      mn_bytes_text(needed).text, where, mn_bytes_text(there).text,
      sharers > 1 ? " for each rank" : "", sharers > 1 ? ", or fewer ranks" : "");
}

/* Whether this process may be asked to train any of that cohort. */
static bool is_wanted(const Programme *programme, size_t cohort) {
  return programme->outline.cohorts == programme->cohorts ||
         cohort == whole_cohort_of(programme, mn_member_at(programme, 0));
}

/* The most that any one member needs. */
static Status measure_members(const Programme *programme, Memory *most) {
  Trial trial = {.programme = programme, .device = &programme->choice.device};
  Status status = MINNOW_OK;
  for (size_t cohort = 0; !status && cohort < programme->cohort_count; cohort++) {
    Plan plan;
    if (!is_wanted(programme, cohort))
      continue;
    if (!(status = open_trial(&trial, cohort)) && !(status = plan_for(&trial, 1, &plan))) {
      Memory one = memory_of(&trial, &plan);
      *most = (Memory){fmax(most->device, one.device), fmax(most->host, one.host)};
    }
    mn_cast_release(&trial.cast);
  }
  return status;
}

/* Sets the workers, and *share to the memory for each one's wave. */
static Status share_memory(Programme *programme, size_t places, Memory *share) {
  const Device *device = &programme->choice.device;
  const Backend *backend = device->backend;
  Outline *outline = &programme->outline;
  bool named = strchr(mn_option_text(&programme->options, OPTION_DEVICE), ':');
  size_t cards = backend->count && !named ? max_size((size_t)backend->count(true), 1) : 1;
  size_t sharers = divide_up(places, cards);
  double data = mn_store_bytes(&programme->store);
  Memory one = {0}, there = {(double)device->memory / (double)sharers,
                             (double)mn_host_memory() / (double)places};
  if (backend->claim && sharers == 1) /* ranks would count each other's memory twice */
    TRY(TIMED(device->profile, PHASE_SETUP, backend->claim(device, 0, &there.device)));
  TRY(measure_members(programme, &one));
  outline->on_host = !backend->upload;
  TRY(check_room(one.host + data, there.host, "this process", places));
  if (!outline->on_host)
    TRY(check_room(one.device + data, there.device, backend->name, sharers));
  Memory spare = {fmax(there.device - data, 0) * WAVES_SHARE, (there.host - data) * WAVES_SHARE};
  double workers = fmin((double)programme->threads, spare.host / one.host);
  if (!outline->on_host)
    workers = fmin(fmin(workers, CARD_WORKERS), spare.device / one.device);
  outline->workers = (size_t)fmax(workers, 1);
  *share = (Memory){spare.device / (double)outline->workers, spare.host / (double)outline->workers};
  if (device->largest_buffer)
    share->device = fmin(share->device, WAVES_SHARE * (double)device->largest_buffer);
  return MINNOW_OK;
}

/* Adds a name to a list of them, unless it is there. */
static void list_once(char *list, size_t size, const char *name) {
  size_t length = strlen(name), used = strlen(list);
  for (const char *at = list; *at; at += strspn(at, ", ")) {
    if (strcspn(at, ",") == length && starts_with(at, name))
      return;
    at += strcspn(at, ",");
  }
  snprintf(list + used, size - used, "%s%s", used ? ", " : "", name);
}

static Status plan_cohorts(Programme *programme, Memory share, char *plans, size_t size) {
  Trial trial = {.programme = programme, .device = &programme->choice.device};
  for (size_t i = 0; i < programme->cohort_count; i++) {
    Plan *plan = &programme->moulds[i].plan;
    Status status = open_trial(&trial, i);
    if (!status)
      status = size_waves(&trial, share, &programme->cohorts[i], plan);
    mn_cast_release(&trial.cast);
    TRY(status);
    list_once(plans, size, plan->name);
    if (programme->outline.cohorts == &programme->alone && is_wanted(programme, i)) {
      programme->alone.group_size = programme->alone.most = 1;
      programme->alone.seconds = programme->cohorts[i].seconds;
    }
  }
  return MINNOW_OK;
}

Status mn_programme_start(Programme *programme, size_t place, size_t places, size_t ranks) {
  const minnow_options *options = &programme->options;
  const Choice *choice = &programme->choice;
  programme->threads = mn_option_threads(options);
  for (size_t i = 0; i < programme->cohort_count; i++)
    programme->moulds[i].job.plan = mn_environment("MINNOW_PLAN");
  TRY(mn_choose_device(
      mn_option_text(options, OPTION_DEVICE), profile_of(options),
      (Errand){.estimate = estimate, .context = programme, .turn = place, .shared = ranks > 1},
      &programme->choice));
  Memory share;
  TRY(share_memory(programme, places, &share));
  char *route = programme->outline.route.text;
  char *plans = stpcpy(stpcpy(route, choice->device.backend->name), ": ");
  TRY(plan_cohorts(programme, share, plans, sizeof(Route) - (size_t)(plans - route)));
  Member first;
  TRY(mn_member_describe(programme, mn_member_at(programme, 0), &first));
  TRY(mn_emit_device(options, &choice->device,
                     (minnow_event){.kind = MINNOW_EVENT_START,
                                    .message = choice->reason,
                                    .plan = plans,
                                    .held_out = first.held_out,
                                    .trained_on = first.training,
                                    .patience = first.stopping.patience}));
  return mn_store_upload(&programme->store, &choice->device);
}

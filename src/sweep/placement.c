/* Chooses one device for a whole sweep, a plan for each cohort, and how large its waves may be.
 * Memory, threads and ranks bear only on the last, which changes no result. */
#include "sweep/wave.h"

#include "base/host.h"
#include "base/profile.h"
#include "prepare/settings.h"

#include <math.h>
#include <stdio.h>

/* Workers on a card: enough for starting weights and small cohorts to overlap, and then one for
 * each shape, so that their kernels compile side by side. */
enum { FEWEST_CARD_WORKERS = 6, MOST_CARD_WORKERS = 16 };
#define LONGEST_CALL 0.2 /* seconds */
/* The waves' part of the memory that the data leaves; results and a margin take the rest. */
#define WAVES_FRACTION 0.5

/* A cohort as it is planned on a device, with its first member standing for all. */
typedef struct {
  SweepPlan *plan;
  Cohort *cohort;
  Runner runner; /* never started */
  Member first;
  Workload workload; /* of one member */
} Sizing;

/* Bytes. A backend that runs on the host takes only the host's. */
typedef struct {
  double device, host;
} Memory;

/* One member's workload. A lone net counts as in minnow_train, so as to get the same device. */
static Workload workload_of(const Cohort *cohort, const Member *first) {
  double epochs = cohort->epochs / (double)cohort->configuration_count;
  double rows = (double)(first->training + first->held_out);
  double steering =
      cohort->job.keeps ? (double)(first->held_out ? first->held_out : first->training) : 0;
  return (Workload){.steps = epochs * (double)divide_up(first->training, cohort->job.batch),
                    .evaluated_rows =
                        cohort->job.cohort_size ? epochs * steering + rows : epochs * rows};
}

/* Calls `visit` for each cohort of the whole sweep. */
static Status visit_cohorts(SweepPlan *plan, const Device *device,
                            Status (*visit)(Sizing *sizing, void *context), void *context) {
  Status status = MINNOW_OK;
  for (size_t i = 0; !status && i < plan->cohort_count; i++) {
    Net net = {0};
    Graph graph = {0};
    Sizing sizing = {.plan = plan, .cohort = &plan->cohorts[i], .runner.device = *device};
    Job *job = &sizing.runner.job;
    if (!(status = mn_cohort_build(sizing.cohort, &net, &graph, job)) &&
        !(status = mn_member_describe(plan, mn_cohort_member(plan, i, 0), &sizing.first))) {
      job->members = &sizing.first;
      job->threads = (int)mn_option_threads(&plan->options);
      sizing.workload = workload_of(sizing.cohort, &sizing.first);
      status = visit(&sizing, context);
    }
    mn_graph_release(&graph);
    mn_net_release(&net);
  }
  return status;
}

static Status plan_for(Sizing *sizing, size_t members) {
  sizing->runner.job.member_count = members;
  return mn_runner_plan(&sizing->runner);
}

static Status add_cost(Sizing *sizing, void *context) {
  Cost *cost = context;
  TRY(plan_for(sizing, sizing->cohort->count));
  cost->seconds += seconds_for(&sizing->runner.plan, sizing->workload);
  TRY(plan_for(sizing, 1));
  cost->bytes = fmax(cost->bytes, sizing->runner.plan.bytes);
  return MINNOW_OK;
}

static Status estimate(const Device *device, const void *plan, Cost *cost) {
  *cost = (Cost){0};
  TRY(visit_cohorts((SweepPlan *)plan, device, add_cost, cost));
  cost->bytes += mn_folds_bytes(plan);
  return MINNOW_OK;
}

/* The memory for a wave of as many members as were last planned for. */
static Memory memory_of(const Sizing *sizing) {
  const Job *job = &sizing->runner.job;
  size_t every = sizing->plan->asked.eval_every;
  size_t points = every ? (size_t)mn_expected_epochs(sizing->first.stopping) / every : 0;
  size_t each = (state_size(job) + job->graph->parameter_count) * sizeof(float) +
                sizing->plan->searches * progress_bytes(sizing->cohort) + sizeof(Member) +
                sizeof(EarlyStopState) + sizeof(MetricSums) + sizeof(Outcome) +
                3 * points * sizeof(Point);
  double host = (double)job->member_count * (double)each, bytes = sizing->runner.plan.bytes;
  return has_own_memory(&sizing->runner.device) ? (Memory){.device = bytes, .host = host}
                                                : (Memory){.host = bytes + host};
}

/* The seconds of the longest call that cannot be cut any shorter. */
static double longest_call(const Sizing *sizing) {
  const Runner *runner = &sizing->runner;
  size_t rows = sizing->first.training;
  size_t steps = runner->plan.whole_epochs ? divide_up(rows, runner->job.batch) : 1;
  return fmax((double)steps * runner->plan.step_seconds,
              (double)min_size(rows, METRIC_BLOCK) * runner->plan.row_seconds);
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

/* Raises *context, a Memory, to what one member of the cohort needs. */
static Status measure_member(Sizing *sizing, void *context) {
  Memory *most = context;
  if (!sizing->cohort->work)
    return MINNOW_OK;
  TRY(plan_for(sizing, 1));
  Memory one = memory_of(sizing);
  *most = (Memory){.device = fmax(most->device, one.device), .host = fmax(most->host, one.host)};
  return MINNOW_OK;
}

/* Sets the workers, and *share to the memory for each one's wave. */
static Status share_memory(SweepPlan *plan, size_t places, Memory *share) {
  const Device *device = &plan->choice.device;
  const Backend *backend = device->backend;
  bool named = strchr(mn_option_text(&plan->options, OPTION_DEVICE), ':');
  size_t cards = backend->count && !named ? max_size((size_t)backend->count(true), 1) : 1;
  size_t sharers = divide_up(places, cards);
  double data = mn_folds_bytes(plan);
  Memory one = {0}, there = {.device = (double)device->memory / (double)sharers,
                             .host = (double)mn_host_memory() / (double)places};
  if (backend->claim && sharers == 1) /* ranks would count each other's memory twice */
    TRY(TIMED(device->profile, PHASE_SETUP, backend->claim(device, 0, &there.device)));
  TRY(visit_cohorts(plan, device, measure_member, &one));
  plan->on_host = !has_own_memory(device);
  TRY(check_room(one.host + data, there.host, "this process", places));
  if (!plan->on_host)
    TRY(check_room(one.device + data, there.device, backend->name, sharers));
  Memory spare = {.device = fmax(there.device - data, 0) * WAVES_FRACTION,
                  .host = (there.host - data) * WAVES_FRACTION};
  double workers = fmin((double)mn_option_threads(&plan->options), spare.host / one.host);
  const size_t wanted =
      min_size(max_size(plan->cohort_count, FEWEST_CARD_WORKERS), MOST_CARD_WORKERS);
  if (!plan->on_host)
    workers = fmin(fmin(workers, (double)wanted), spare.device / one.device);
  plan->workers = (size_t)fmax(workers, 1);
  *share = (Memory){.device = spare.device / (double)plan->workers,
                    .host = spare.host / (double)plan->workers};
  if (device->largest_buffer)
    share->device = fmin(share->device, WAVES_FRACTION * (double)device->largest_buffer);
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

/* Finds by bisection the largest wave that fits *context, a Memory, and keeps its plan. */
static Status size_waves(Sizing *sizing, void *context) {
  const Memory *share = context;
  Cohort *cohort = sizing->cohort;
  size_t fitting = 1, too_many = cohort->count + 1;
  for (size_t count = cohort->count; count > fitting; count = (fitting + too_many) / 2) {
    TRY(plan_for(sizing, count));
    Memory memory = memory_of(sizing);
    bool fits = memory.device <= share->device && memory.host <= share->host &&
                longest_call(sizing) <= LONGEST_CALL;
    *(fits ? &fitting : &too_many) = count;
  }
  TRY(plan_for(sizing, fitting));
  cohort->device_plan = sizing->runner.plan;
  add_precision_use(&sizing->plan->choice.precision, &cohort->job, &cohort->device_plan);
  cohort->group_size = max_size(min_size(cohort->device_plan.group_size, fitting), 1);
  cohort->most = fitting == cohort->count ? fitting : fitting - fitting % cohort->group_size;
  cohort->seconds = seconds_for(&cohort->device_plan, sizing->workload) / (double)fitting;
  return MINNOW_OK;
}

Status mn_plan_start(SweepPlan *plan, size_t place, size_t places, size_t ranks) {
  const minnow_options *options = &plan->options;
  const Choice *choice = &plan->choice;
  for (size_t i = 0; i < plan->cohort_count; i++)
    plan->cohorts[i].job.plan = mn_environment("MINNOW_PLAN");
  TRY(mn_choose_device(
      mn_option_text(options, OPTION_DEVICE), profile_of(options),
      (DeviceRequest){.estimate = estimate, .context = plan, .turn = place, .shared = ranks > 1},
      &plan->choice));
  Memory share;
  TRY(share_memory(plan, places, &share));
  TRY(visit_cohorts(plan, &choice->device, size_waves, &share));
  char *plans = stpcpy(stpcpy(plan->route, choice->device.backend->name),
                       choice->precision.bfloat16 ? " in bfloat16: " : ": ");
  for (size_t i = 0; i < plan->cohort_count; i++)
    list_once(plans, ROUTE_SIZE - (size_t)(plans - plan->route), plan->cohorts[i].device_plan.name);
  Member first;
  TRY(mn_member_describe(plan, mn_member_at(plan, 0), &first));
  TRY(mn_emit_start(options, choice, plans, &first));
  return mn_folds_upload(plan, &choice->device);
}

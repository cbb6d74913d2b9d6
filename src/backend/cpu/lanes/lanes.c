/* A population for the lanes plan. Its members' states are stored one after another. A call assigns
 * those that have work to the lanes of one pack, a packful at a time, so a member that is inactive
 * or has stopped costs nothing, and the pack stays in the core's cache. */
#include "backend/cpu/lanes/lanes.h"

#include "backend/cpu/lanes/assignment.h"
#include "backend/cpu/team.h"

#include <stdlib.h>

/* A pack takes epochs of about this many rows in all before the remaining members are assigned
 * anew: enough to pay for the lane assignment. */
enum { ROWS_PER_ASSIGNMENT = 1024 };

struct Lanes {
  LaneAssignment assignment;
  const Job *job;
  float *states, *kept; /* [member][state_size], and [member][parameters] */
  bool *active;
  size_t numbers[MOST_PACK_LANES]; /* of the members that are in the lanes */
  unsigned char *block;
  Arena arena;
};

static void lay_out(Lanes *lanes, const Job *job, const LaneKernels *kernels,
                    unsigned char *block) {
  Arena *arena = &lanes->arena;
  size_t count = job->member_count;
  arena->bytes = 0;
  arena->guard_count = 0;
  mn_assignment_lay_out(&lanes->assignment, job, kernels, arena, block);
  lanes->states = mn_arena_place(arena, block, count, state_size(job), sizeof(float));
  lanes->kept = mn_arena_place(arena, block, job->keeps ? count : 0, job->graph->parameter_count,
                               sizeof(float));
  lanes->active = mn_arena_place(arena, block, count, 1, sizeof(bool));
}

Status mn_lanes_bytes(const Job *job, const LaneKernels *kernels, double *bytes) {
  Lanes *lanes;
  TRY(ALLOCATE(lanes, 1));
  lay_out(lanes, job, kernels, NULL);
  *bytes = lanes->arena.bytes;
  free(lanes);
  return MINNOW_OK;
}

Status mn_lanes_create(const Job *job, const LaneKernels *kernels, Lanes **lanes) {
  TRY(ALLOCATE(*lanes, 1));
  (*lanes)->job = job;
  lay_out(*lanes, job, kernels, NULL);
  TRY(mn_arena_allocate(&(*lanes)->arena, &(*lanes)->block));
  lay_out(*lanes, job, kernels, (*lanes)->block);
  memset((*lanes)->active, true, job->member_count);
  return MINNOW_OK;
}

void mn_lanes_destroy(Lanes *lanes) {
  if (lanes)
    free(lanes->block);
  free(lanes);
}

static float *state_of(const Lanes *lanes, size_t member) {
  return lanes->states + member * state_size(lanes->job);
}

static float *kept_of(const Lanes *lanes, size_t member) {
  return lanes->kept + member * lanes->job->graph->parameter_count;
}

Status mn_lanes_set_state(Lanes *lanes, size_t first, size_t count, const float *state) {
  memcpy(state_of(lanes, first), state, count * state_size(lanes->job) * sizeof *state);
  return MINNOW_OK;
}

Status mn_lanes_get_state(const Lanes *lanes, size_t first, size_t count, float *state) {
  memcpy(state, state_of(lanes, first), count * state_size(lanes->job) * sizeof *state);
  return MINNOW_OK;
}

Status mn_lanes_set_active(Lanes *lanes, const bool *active) {
  memcpy(lanes->active, active, lanes->job->member_count);
  return MINNOW_OK;
}

Status mn_lanes_keep(Lanes *lanes, const bool *which, bool back) {
  for (size_t member = 0; member < lanes->job->member_count; member++) {
    if (!which[member])
      continue;
    float *own = state_of(lanes, member), *kept = kept_of(lanes, member);
    memcpy(back ? own : kept, back ? kept : own, lanes->job->graph->parameter_count * sizeof *own);
  }
  return MINNOW_OK;
}

/* The arguments of a call. */
typedef struct {
  Lanes *lanes;
  size_t first, count; /* steps, rows or epochs */
  uint64_t epoch;
  EarlyStopState *stop_states;
  const Dataset *data;
  RowPart part;
  MetricSums *metric_sums;
} Call;

static Batch rows_to_score(const Call *call, const Member *member) {
  return mn_batch_in_order(call->data, member, call->part, call->first, call->count);
}

static bool has_work(const Call *call, size_t number) {
  const Member *member = &call->lanes->job->members[number];
  if (call->stop_states)
    return !should_stop(member->stopping, call->stop_states[number]);
  return call->lanes->active[number] &&
         (call->metric_sums ? rows_to_score(call, member).rows > 0
                            : call->first * call->lanes->job->batch < member->training);
}

/* Assigns lanes to members that have work, from *next on. Returns how many: 0 at the end. */
static size_t assign_next(const Call *call, size_t *next) {
  Lanes *lanes = call->lanes;
  LaneAssignment *assignment = &lanes->assignment;
  size_t count = 0;
  for (; *next < lanes->job->member_count && count < assignment->kernels->pack_lanes; ++*next) {
    if (!has_work(call, *next))
      continue;
    lanes->numbers[count] = *next;
    assignment->members[count] = &lanes->job->members[*next];
    assignment->member_states[count++] = state_of(lanes, *next);
  }
  if (count)
    mn_assignment_fill(assignment, count);
  return count;
}

static void take_steps(Worker worker, void *context) {
  (void)worker;
  const Call *call = context;
  LaneAssignment *assignment = &call->lanes->assignment;
  for (size_t next = 0, count; (count = assign_next(call, &next));) {
    mn_assignment_train(assignment, call->epoch, call->first, call->first + call->count);
    while (count)
      mn_assignment_save(assignment, --count);
  }
}

static MetricSums metrics_of(const MetricSumLanes *scores, size_t lane) {
  return (MetricSums){.loss = scores->loss[lane],
                      .weighted_loss = scores->weighted_loss[lane],
                      .weight = scores->weight[lane],
                      .squares = scores->squares[lane],
                      .known = scores->known[lane],
                      .wrong = scores->wrong[lane]};
}

static void score_rows(Worker worker, void *context) {
  (void)worker;
  const Call *call = context;
  LaneAssignment *assignment = &call->lanes->assignment;
  for (size_t next = 0, count; (count = assign_next(call, &next));) {
    LaneRows rows = {0};
    MetricSumLanes scores = {0};
    for (size_t lane = 0; lane < assignment->kernels->pack_lanes; lane++)
      mn_rows_set(&rows, lane, rows_to_score(call, assignment->members[lane]));
    for (size_t lane = 0; lane < count; lane++) { /* so that cutting rows in two changes no bit */
      const MetricSums *metrics = &call->metric_sums[call->lanes->numbers[lane]];
      scores.loss[lane] = metrics->loss;
      scores.weighted_loss[lane] = metrics->weighted_loss;
      scores.weight[lane] = metrics->weight;
      scores.squares[lane] = metrics->squares;
    }
    mn_assignment_score(assignment, &rows, &scores);
    for (size_t lane = 0; lane < count; lane++) {
      MetricSums *metrics = &call->metric_sums[call->lanes->numbers[lane]], before = *metrics;
      *metrics = metrics_of(&scores, lane);
      metrics->rows = before.rows + rows.counts[lane];
      metrics->known += before.known;
      metrics->wrong += before.wrong;
    }
  }
}

/* The rows whose loss early stopping monitors in each lane. They are made in `own`, unless they are
 * the training rows in their training order. */
static const LaneRows *steering_rows(const LaneAssignment *assignment, LaneRows *own) {
  bool same = !assignment->training.most_bits;
  for (size_t lane = 0; lane < assignment->kernels->pack_lanes; lane++) {
    const Member *member = assignment->members[lane];
    RowPart part = member->held_out ? ROWS_HELD_OUT : ROWS_TRAINING;
    mn_rows_set(own, lane, mn_batch_in_order(assignment->training.data, member, part, 0, SIZE_MAX));
    same &= part == ROWS_TRAINING;
  }
  return same ? &assignment->training : own;
}

/* Applies early stopping to the assigned members, which have finished `epochs`, and vacates the
 * lanes of those that stop. */
static void apply_early_stopping(const Call *call, const MetricSumLanes *scores, size_t epochs,
                                 bool *improved) {
  LaneAssignment *assignment = &call->lanes->assignment;
  uint32_t best[MOST_PACK_LANES] = {0};
  for (size_t lane = 0; lane < assignment->kernels->pack_lanes; lane++) {
    if (!assignment->member_states[lane])
      continue;
    EarlyStopping stopping = assignment->members[lane]->stopping;
    EarlyStopState *stop_state = &call->stop_states[call->lanes->numbers[lane]],
                   state = *stop_state;
    state.epochs = (int)epochs - 1;
    *stop_state = state = early_stopping_update(
        stopping, state, stopping.patience ? steering_loss(metrics_of(scores, lane)) : 0);
    best[lane] = (uint32_t)is_best_epoch(stopping, state);
    improved[lane] |= best[lane];
    if (should_stop(stopping, state)) {
      mn_assignment_save(assignment, lane);
      assignment->member_states[lane] = NULL;
    }
  }
  assignment->kernels->keep_best(&assignment->pack, best);
}

/* Trains the `count` assigned members for up to `epochs`, and stores their states. */
static void train_assigned(const Call *call, size_t count, size_t epochs) {
  Lanes *lanes = call->lanes;
  LaneAssignment *assignment = &lanes->assignment;
  LaneRows own;
  const LaneRows *steering = steering_rows(assignment, &own);
  bool improved[MOST_PACK_LANES] = {false};
  size_t epoch = (size_t)call->stop_states[lanes->numbers[0]].epochs;
  for (size_t end = epoch + epochs; epoch < end;) {
    size_t until = SIZE_MAX; /* the epoch at which some member may stop */
    bool patient = false;
    for (size_t lane = 0; lane < count && !patient; lane++)
      if (assignment->member_states[lane]) {
        patient = assignment->members[lane]->stopping.patience;
        until = patient ? epoch + 1
                        : min_size(until, (size_t)assignment->members[lane]->stopping.epochs);
      }
    if (until == SIZE_MAX)
      break;
    while (epoch < min_size(until, end))
      mn_assignment_train(assignment, epoch++, 0, SIZE_MAX);
    MetricSumLanes scores = {0};
    if (patient)
      mn_assignment_score(assignment, steering, &scores);
    apply_early_stopping(call, &scores, epoch, improved);
  }
  for (size_t lane = 0; lane < count; lane++) {
    mn_assignment_save(assignment, lane);
    if (improved[lane])
      mn_assignment_save_best(assignment, lane, kept_of(lanes, lanes->numbers[lane]));
  }
}

static void take_epochs(Worker worker, void *context) {
  (void)worker;
  const Call *call = context;
  const size_t epochs_each = divide_up(ROWS_PER_ASSIGNMENT, call->lanes->job->training->rows);
  bool busy = true;
  for (size_t done = 0; busy && done < call->count; done += epochs_each) {
    busy = false;
    for (size_t next = 0, count; (count = assign_next(call, &next)); busy = true)
      train_assigned(call, count, min_size(epochs_each, call->count - done));
  }
}

/* A team of one is the caller, with subnormal numbers flushed. */
static Status run_call(void (*work)(Worker, void *), Call call) {
  mn_team_run(NULL, 1, work, &call);
  return MINNOW_OK;
}

Status mn_lanes_run(Lanes *lanes, uint64_t epoch, size_t first, size_t count) {
  return run_call(take_steps, (Call){lanes, first, count, .epoch = epoch});
}

Status mn_lanes_run_epochs(Lanes *lanes, size_t count, EarlyStopState *stop_states) {
  return run_call(take_epochs, (Call){lanes, .count = count, .stop_states = stop_states});
}

Status mn_lanes_evaluate(Lanes *lanes, const Dataset *data, RowPart part, size_t first,
                         size_t count, MetricSums *metric_sums) {
  return run_call(score_rows, (Call){lanes, first, count, .data = data, .part = part,
                                     .metric_sums = metric_sums});
}

Status mn_lanes_check_guards(const Lanes *lanes) {
  return mn_arena_check(&lanes->arena, lanes->block);
}

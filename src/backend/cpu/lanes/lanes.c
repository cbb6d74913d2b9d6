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

static float *home_of(const Lanes *lanes, size_t member) {
  return lanes->states + member * state_size(lanes->job);
}

static float *kept_of(const Lanes *lanes, size_t member) {
  return lanes->kept + member * lanes->job->graph->parameter_count;
}

Status mn_lanes_set_state(Lanes *lanes, size_t first, size_t count, const float *state) {
  memcpy(home_of(lanes, first), state, count * state_size(lanes->job) * sizeof *state);
  return MINNOW_OK;
}

Status mn_lanes_get_state(const Lanes *lanes, size_t first, size_t count, float *state) {
  memcpy(state, home_of(lanes, first), count * state_size(lanes->job) * sizeof *state);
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
    float *own = home_of(lanes, member), *kept = kept_of(lanes, member);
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
    assignment->homes[count++] = home_of(lanes, *next);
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

static MetricSums metrics_of(const Scores *scores, size_t pack_lane) {
  return (MetricSums){scores->loss[pack_lane],           scores->weighted_loss[pack_lane],
                      scores->weight[pack_lane],         scores->squares[pack_lane],
                      .known = scores->known[pack_lane], .wrong = scores->wrong[pack_lane]};
}

static void score_rows(Worker worker, void *context) {
  (void)worker;
  const Call *call = context;
  LaneAssignment *assignment = &call->lanes->assignment;
  for (size_t next = 0, count; (count = assign_next(call, &next));) {
    Rows rows = {0};
    Scores scores = {0};
    for (size_t pack_lane = 0; pack_lane < assignment->kernels->pack_lanes; pack_lane++)
      mn_rows_set(&rows, pack_lane, rows_to_score(call, assignment->members[pack_lane]));
    for (size_t pack_lane = 0; pack_lane < count;
         pack_lane++) { /* so that cutting rows in two changes no bit */
      const MetricSums *metrics = &call->metric_sums[call->lanes->numbers[pack_lane]];
      scores.loss[pack_lane] = metrics->loss;
      scores.weighted_loss[pack_lane] = metrics->weighted_loss;
      scores.weight[pack_lane] = metrics->weight;
      scores.squares[pack_lane] = metrics->squares;
    }
    mn_assignment_score(assignment, &rows, &scores);
    for (size_t pack_lane = 0; pack_lane < count; pack_lane++) {
      MetricSums *metrics = &call->metric_sums[call->lanes->numbers[pack_lane]], before = *metrics;
      *metrics = metrics_of(&scores, pack_lane);
      metrics->rows = before.rows + rows.counts[pack_lane];
      metrics->known += before.known;
      metrics->wrong += before.wrong;
    }
  }
}

/* The rows whose loss early stopping monitors in each lane. They are made in `own`, unless they are
 * the training rows in their training order. */
static const Rows *steering_rows(const LaneAssignment *assignment, Rows *own) {
  bool same = !assignment->training.most_bits;
  for (size_t pack_lane = 0; pack_lane < assignment->kernels->pack_lanes; pack_lane++) {
    const Member *member = assignment->members[pack_lane];
    RowPart part = member->held_out ? ROWS_HELD_OUT : ROWS_TRAINING;
    mn_rows_set(own, pack_lane,
                mn_batch_in_order(assignment->training.data, member, part, 0, SIZE_MAX));
    same &= part == ROWS_TRAINING;
  }
  return same ? &assignment->training : own;
}

/* Applies early stopping to the assigned members, which have finished `epochs`, and vacates the
 * lanes of those that stop. */
static void judge(const Call *call, const Scores *scores, size_t epochs, bool *improved) {
  LaneAssignment *assignment = &call->lanes->assignment;
  uint32_t best[MOST_PACK_LANES] = {0};
  for (size_t pack_lane = 0; pack_lane < assignment->kernels->pack_lanes; pack_lane++) {
    if (!assignment->homes[pack_lane])
      continue;
    EarlyStopping stopping = assignment->members[pack_lane]->stopping;
    EarlyStopState *stop_state = &call->stop_states[call->lanes->numbers[pack_lane]],
                   is = *stop_state;
    is.epochs = (int)epochs - 1;
    *stop_state = is = early_stopping_update(
        stopping, is, stopping.patience ? steering_loss(metrics_of(scores, pack_lane)) : 0);
    best[pack_lane] = (uint32_t)is_best_epoch(stopping, is);
    improved[pack_lane] |= best[pack_lane];
    if (should_stop(stopping, is)) {
      mn_assignment_save(assignment, pack_lane);
      assignment->homes[pack_lane] = NULL;
    }
  }
  assignment->kernels->remember(&assignment->pack, best);
}

/* Trains the `count` assigned members for up to `epochs`, and stores their states. */
static void sit(const Call *call, size_t count, size_t epochs) {
  Lanes *lanes = call->lanes;
  LaneAssignment *assignment = &lanes->assignment;
  Rows own;
  const Rows *steering = steering_rows(assignment, &own);
  bool improved[MOST_PACK_LANES] = {false};
  size_t epoch = (size_t)call->stop_states[lanes->numbers[0]].epochs;
  for (size_t end = epoch + epochs; epoch < end;) {
    size_t until = SIZE_MAX; /* the epoch at which some member may stop */
    bool patient = false;
    for (size_t pack_lane = 0; pack_lane < count && !patient; pack_lane++)
      if (assignment->homes[pack_lane]) {
        patient = assignment->members[pack_lane]->stopping.patience;
        until = patient ? epoch + 1
                        : min_size(until, (size_t)assignment->members[pack_lane]->stopping.epochs);
      }
    if (until == SIZE_MAX)
      break;
    while (epoch < min_size(until, end))
      mn_assignment_train(assignment, epoch++, 0, SIZE_MAX);
    Scores scores = {0};
    if (patient)
      mn_assignment_score(assignment, steering, &scores);
    judge(call, &scores, epoch, improved);
  }
  for (size_t pack_lane = 0; pack_lane < count; pack_lane++) {
    mn_assignment_save(assignment, pack_lane);
    if (improved[pack_lane])
      mn_assignment_save_best(assignment, pack_lane, kept_of(lanes, lanes->numbers[pack_lane]));
  }
}

static void take_epochs(Worker worker, void *context) {
  (void)worker;
  const Call *call = context;
  const size_t sitting = divide_up(ROWS_PER_ASSIGNMENT, call->lanes->job->training->rows);
  bool busy = true;
  for (size_t done = 0; busy && done < call->count; done += sitting) {
    busy = false;
    for (size_t next = 0, count; (count = assign_next(call, &next)); busy = true)
      sit(call, count, min_size(sitting, call->count - done));
  }
}

/* A team of one is the caller, with subnormal numbers flushed. */
static Status answer(void (*work)(Worker, void *), Call call) {
  mn_team_run(NULL, 1, work, &call);
  return MINNOW_OK;
}

Status mn_lanes_run(Lanes *lanes, uint64_t epoch, size_t first, size_t count) {
  return answer(take_steps, (Call){lanes, first, count, .epoch = epoch});
}

Status mn_lanes_run_epochs(Lanes *lanes, size_t count, EarlyStopState *stop_states) {
  return answer(take_epochs, (Call){lanes, .count = count, .stop_states = stop_states});
}

Status mn_lanes_evaluate(Lanes *lanes, const Dataset *data, RowPart part, size_t first,
                         size_t count, MetricSums *metric_sums) {
  return answer(score_rows, (Call){lanes, first, count, .data = data, .part = part,
                                   .metric_sums = metric_sums});
}

Status mn_lanes_check_guards(const Lanes *lanes) {
  return mn_arena_check(&lanes->arena, lanes->block);
}

/* A population for the lanes plan. Its members' states lie at home, one after another. A call seats
 * those that have work to do in the one pack, a packful at a time, so a member that is inactive or
 * has stopped costs nothing, and the pack stays in the core's cache. */
#include "backend/cpu/lanes/lanes.h"

#include "backend/cpu/lanes/seating.h"
#include "backend/cpu/team.h"

#include <stdlib.h>

/* A pack takes epochs of about this many rows in all before the members that are left are seated
 * anew: enough to pay for the seating. */
enum { SITTING_ROWS = 1024 };

struct Lanes {
  Seating seating;
  const Job *job;
  float *states, *kept; /* [member][state_size], and [member][parameters] */
  bool *active;
  size_t numbers[MOST_SEATS]; /* of the members that are seated */
  unsigned char *block;
  Arena arena;
};

static void lay_out(Lanes *lanes, const Job *job, const LaneKernels *kernels,
                    unsigned char *block) {
  Arena *arena = &lanes->arena;
  size_t count = job->member_count;
  arena->bytes = 0;
  arena->guard_count = 0;
  mn_seating_lay_out(&lanes->seating, job, kernels, arena, block);
  lanes->states = mn_arena_place(arena, block, count, state_size(job), sizeof(float));
  lanes->kept = mn_arena_place(arena, block, job->keeps ? count : 0, job->walk->parameter_count,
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
  return lanes->kept + member * lanes->job->walk->parameter_count;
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
    memcpy(back ? own : kept, back ? kept : own, lanes->job->walk->parameter_count * sizeof *own);
  }
  return MINNOW_OK;
}

/* The arguments of a call. */
typedef struct {
  Lanes *lanes;
  size_t first, count; /* steps, rows or epochs */
  uint64_t epoch;
  Standing *standings;
  const Dataset *data;
  RowPart part;
  Tally *tallies;
} Call;

static Batch rows_to_score(const Call *call, const Member *member) {
  return mn_batch_in_order(call->data, member, call->part, call->first, call->count);
}

static bool has_work(const Call *call, size_t number) {
  const Member *member = &call->lanes->job->members[number];
  if (call->standings)
    return !is_over(member->stopping, call->standings[number]);
  return call->lanes->active[number] &&
         (call->tallies ? rows_to_score(call, member).rows > 0
                        : call->first * call->lanes->job->batch < member->training);
}

/* Seats those that have work, from member *next on. Returns how many: 0 when there are no more. */
static size_t seat_next(const Call *call, size_t *next) {
  Lanes *lanes = call->lanes;
  Seating *seating = &lanes->seating;
  size_t count = 0;
  for (; *next < lanes->job->member_count && count < seating->kernels->seats; ++*next) {
    if (!has_work(call, *next))
      continue;
    lanes->numbers[count] = *next;
    seating->members[count] = &lanes->job->members[*next];
    seating->homes[count++] = home_of(lanes, *next);
  }
  if (count)
    mn_seating_fill(seating, count);
  return count;
}

static void take_steps(Worker worker, void *context) {
  (void)worker;
  const Call *call = context;
  Seating *seating = &call->lanes->seating;
  for (size_t next = 0, count; (count = seat_next(call, &next));) {
    mn_seating_train(seating, call->epoch, call->first, call->first + call->count);
    while (count)
      mn_seating_save(seating, --count);
  }
}

static Tally tally_of(const Scores *scores, size_t seat) {
  return (Tally){scores->loss[seat],    scores->weighted_loss[seat],  scores->weight[seat],
                 scores->squares[seat], .known = scores->known[seat], .wrong = scores->wrong[seat]};
}

static void score_rows(Worker worker, void *context) {
  (void)worker;
  const Call *call = context;
  Seating *seating = &call->lanes->seating;
  for (size_t next = 0, count; (count = seat_next(call, &next));) {
    Rows rows = {0};
    Scores scores = {0};
    for (size_t seat = 0; seat < seating->kernels->seats; seat++)
      mn_rows_set(&rows, seat, rows_to_score(call, seating->members[seat]));
    for (size_t seat = 0; seat < count; seat++) { /* so that cutting rows in two changes no bit */
      const Tally *tally = &call->tallies[call->lanes->numbers[seat]];
      scores.loss[seat] = tally->loss;
      scores.weighted_loss[seat] = tally->weighted_loss;
      scores.weight[seat] = tally->weight;
      scores.squares[seat] = tally->squares;
    }
    mn_seating_score(seating, &rows, &scores);
    for (size_t seat = 0; seat < count; seat++) {
      Tally *tally = &call->tallies[call->lanes->numbers[seat]], before = *tally;
      *tally = tally_of(&scores, seat);
      tally->rows = before.rows + rows.counts[seat];
      tally->known += before.known;
      tally->wrong += before.wrong;
    }
  }
}

/* The rows that judge each seat's epochs, made in `own` unless they are just as they are trained
 * on. */
static const Rows *steering_rows(const Seating *seating, Rows *own) {
  bool same = !seating->training.most_bits;
  for (size_t seat = 0; seat < seating->kernels->seats; seat++) {
    const Member *member = seating->members[seat];
    RowPart part = member->held_out ? ROWS_HELD_OUT : ROWS_TRAINING;
    mn_rows_set(own, seat, mn_batch_in_order(seating->training.data, member, part, 0, SIZE_MAX));
    same &= part == ROWS_TRAINING;
  }
  return same ? &seating->training : own;
}

/* Judges the seated members, who have finished `epochs`, and sends home those that are done. */
static void judge(const Call *call, const Scores *scores, size_t epochs, bool *improved) {
  Seating *seating = &call->lanes->seating;
  uint32_t best[MOST_SEATS] = {0};
  for (size_t seat = 0; seat < seating->kernels->seats; seat++) {
    if (!seating->homes[seat])
      continue;
    Stopping stopping = seating->members[seat]->stopping;
    Standing *standing = &call->standings[call->lanes->numbers[seat]], is = *standing;
    is.epochs = (int)epochs - 1;
    *standing = is =
        judge_epoch(stopping, is, stopping.patience ? steering_loss(tally_of(scores, seat)) : 0);
    best[seat] = (uint32_t)is_at_its_best(stopping, is);
    improved[seat] |= best[seat];
    if (is_over(stopping, is)) {
      mn_seating_save(seating, seat);
      seating->homes[seat] = NULL;
    }
  }
  seating->kernels->remember(&seating->pack, best);
}

/* Takes the `count` seated members through up to `epochs`, and sends them home. */
static void sit(const Call *call, size_t count, size_t epochs) {
  Lanes *lanes = call->lanes;
  Seating *seating = &lanes->seating;
  Rows own;
  const Rows *steering = steering_rows(seating, &own);
  bool improved[MOST_SEATS] = {false};
  size_t epoch = (size_t)call->standings[lanes->numbers[0]].epochs;
  for (size_t end = epoch + epochs; epoch < end;) {
    size_t until = SIZE_MAX; /* some member must be judged */
    bool patient = false;
    for (size_t seat = 0; seat < count && !patient; seat++)
      if (seating->homes[seat]) {
        patient = seating->members[seat]->stopping.patience;
        until =
            patient ? epoch + 1 : min_size(until, (size_t)seating->members[seat]->stopping.epochs);
      }
    if (until == SIZE_MAX)
      break;
    while (epoch < min_size(until, end))
      mn_seating_train(seating, epoch++, 0, SIZE_MAX);
    Scores scores = {0};
    if (patient)
      mn_seating_score(seating, steering, &scores);
    judge(call, &scores, epoch, improved);
  }
  for (size_t seat = 0; seat < count; seat++) {
    mn_seating_save(seating, seat);
    if (improved[seat])
      mn_seating_save_best(seating, seat, kept_of(lanes, lanes->numbers[seat]));
  }
}

static void take_epochs(Worker worker, void *context) {
  (void)worker;
  const Call *call = context;
  const size_t sitting = divide_up(SITTING_ROWS, call->lanes->job->training->rows);
  bool busy = true;
  for (size_t done = 0; busy && done < call->count; done += sitting) {
    busy = false;
    for (size_t next = 0, count; (count = seat_next(call, &next)); busy = true)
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

Status mn_lanes_run_epochs(Lanes *lanes, size_t count, Standing *standings) {
  return answer(take_epochs, (Call){lanes, .count = count, .standings = standings});
}

Status mn_lanes_evaluate(Lanes *lanes, const Dataset *data, RowPart part, size_t first,
                         size_t count, Tally *tallies) {
  return answer(score_rows,
                (Call){lanes, first, count, .data = data, .part = part, .tallies = tallies});
}

Status mn_lanes_check_guards(const Lanes *lanes) {
  return mn_arena_check(&lanes->arena, lanes->block);
}

/* Makes a population of a wave's members, has it trained, and gathers what came of each. */
#include "sweep/squad.h"

#include <math.h>
#include <stdlib.h>

/* Members that differ only in their seed are read from the options once, if this finds the first.
 */
enum { REMEMBERED = 1021 };

static Status describe_members(Squad *squad) {
  const Programme *programme = squad->programme;
  const Wave *wave = squad->wave;
  uint32_t last_alike[REMEMBERED] = {0};
  for (uint32_t i = 0; i < wave->count; i++) {
    MemberKey key = member_key(programme, wave->members[i]);
    uint32_t *last =
        &last_alike[(key.configuration * programme->space.folds + key.fold) % REMEMBERED];
    MemberKey other = member_key(programme, wave->members[*last]);
    Member *member = &squad->members[i];
    if (i && other.configuration == key.configuration && other.fold == key.fold) {
      *member = squad->members[*last];
      member->seed += key.seed - other.seed;
    } else {
      TRY(mn_member_describe(programme, wave->members[i], member));
      *last = i;
    }
    squad->fits[i] = fit_of(programme, wave->members[i]);
    squad->rows[SCORE_TRAIN] = max_size(squad->rows[SCORE_TRAIN], member->training);
    squad->rows[SCORE_VALIDATION] = max_size(squad->rows[SCORE_VALIDATION], member->held_out);
  }
  squad->rows[SCORE_TEST] = programme->outline.rows[SCORE_TEST];
  return MINNOW_OK;
}

static void blank(Record *record) {
  for (int set = 0; set < SCORE_COUNT; set++)
    record->sets[set].loss = record->sets[set].error = record->sets[set].rmse = NAN;
}

static void forget_scores(Outcome *outcome) {
  blank(&outcome->scores);
  outcome->ranked = NAN;
}

static Status muster(Squad *squad, const Mould *mould) {
  Wave *wave = squad->wave;
  Job *job = &squad->cast.job;
  size_t count = wave->count;
  TRY(mn_cast(mould, &squad->cast));
  TRY(ALLOCATE(wave->outcomes, count));
  TRY(ALLOCATE(wave->weights, count * job->graph->parameter_count));
  TRY(ALLOCATE(squad->members, count));
  TRY(ALLOCATE(squad->fits, count));
  TRY(ALLOCATE(squad->stop_states, count));
  TRY(ALLOCATE(squad->metric_sums, count));
  TRY(ALLOCATE(squad->active, 3 * count));
  squad->chosen = squad->active + count;
  squad->spare = squad->chosen + count;
  memset(squad->active, true, count);
  for (size_t i = 0; i < count; i++)
    forget_scores(&wave->outcomes[i]);
  TRY(describe_members(squad));
  job->members = squad->members;
  job->member_count = count;
  job->threads = (int)max_size(wave->threads, 1);
  return squad->backend->create(&squad->programme->choice.device, job, squad->plan,
                                &squad->population);
}

/* `states` is zeroed, as are the wave's weights, which serve as scratch. */
static Status set_starting_weights(Squad *squad, float *states) {
  const Wave *wave = squad->wave;
  const Cast *cast = &squad->cast;
  for (size_t i = 0; i < wave->count; i++) {
    const Variant *variant = variant_of(squad->programme, wave->members[i]);
    TRY(heed(squad));
    if (variant->zeros)
      continue;
    if (!variant->weights)
      mn_net_randomize(&cast->net, squad->members[i].seed, wave->weights);
    mn_graph_arrange(&cast->graph, variant->weights ? variant->weights : wave->weights,
                     states + i * state_size(&cast->job));
  }
  return squad->backend->set_state(squad->population, 0, wave->count, states);
}

/* Fills losses[count] with what would steer each member whose weights come from a file. It leaves
 * infinity for the others, whose start is no candidate for the best. */
static Status judge_starts(Squad *squad, double *losses) {
  const Programme *programme = squad->programme;
  bool any = false, counts = squad->cast.job.keeps && !follows_format_1(&programme->options);
  for (size_t i = 0; i < squad->wave->count; i++)
    any |= squad->chosen[i] = counts && variant_of(programme, squad->wave->members[i])->weights;
  if (any)
    TRY(mn_squad_tally(squad, squad->rows[SCORE_VALIDATION] ? SCORE_VALIDATION : SCORE_TRAIN));
  for (size_t i = 0; i < squad->wave->count; i++)
    losses[i] = squad->chosen[i] ? steering_loss(squad->metric_sums[i]) : INFINITY;
  return MINNOW_OK;
}

/* `starts` are the states that the members began with. */
static Status go_back_to_the_best(Squad *squad, const float *starts, const double *start_losses) {
  const Job *job = &squad->cast.job;
  if (!job->keeps)
    return MINNOW_OK;
  for (size_t i = 0; i < squad->wave->count; i++)
    squad->chosen[i] = squad->stop_states[i].epochs > 0;
  TRY(squad->backend->keep(squad->population, squad->chosen, true));
  for (size_t i = 0; i < squad->wave->count; i++)
    if (squad->chosen[i] && start_losses[i] <= squad->stop_states[i].best_loss) {
      squad->stop_states[i].best_epoch = -1;
      TRY(squad->backend->set_state(squad->population, i, 1, starts + i * state_size(job)));
    }
  return MINNOW_OK;
}

static void conclude(Squad *squad, size_t index, const float *state) {
  const Cast *cast = &squad->cast;
  EarlyStopState stop_state = squad->stop_states[index];
  Outcome *outcome = &squad->wave->outcomes[index];
  size_t size = state_size(&cast->job);
  mn_graph_restore(&cast->graph, state, squad->wave->weights + index * cast->graph.parameter_count);
  outcome->diverged = stop_state.diverged || mn_first_not_finite(state, size) < size ||
                      !isfinite(outcome->scores.sets[SCORE_TRAIN].loss) ||
                      !isfinite(outcome->ranked);
  outcome->epochs = stop_state.epochs;
  outcome->kept_epoch = cast->job.keeps && stop_state.epochs && !outcome->diverged
                            ? stop_state.best_epoch
                            : stop_state.epochs - 1;
  if (outcome->diverged)
    forget_scores(outcome);
}

/* A member that never stops early trains on after it has diverged, but its curve ends there, with
 * no figures: an error rate of NaN outputs would mislead. */
static void end_lost_curves(Squad *squad) {
  bool *ended = memset(squad->spare, false, squad->wave->count);
  size_t kept = 0;
  for (size_t i = 0; i < squad->mark_count; i++) {
    Mark mark = squad->marks[i];
    Outcome *outcome = &squad->wave->outcomes[mark.member];
    if (ended[mark.member]) {
      outcome->point_count--;
      continue;
    }
    if (outcome->diverged && (!isfinite(mark.point.scores.sets[SCORE_TRAIN].loss) ||
                              mark.point.epoch == outcome->epochs - 1)) {
      ended[mark.member] = true;
      blank(&mark.point.scores);
    }
    squad->marks[kept++] = mark;
  }
  squad->mark_count = kept;
}

/* Puts each member's points together. */
static Status sort_points(Squad *squad) {
  Wave *wave = squad->wave;
  size_t *next;
  TRY(ALLOCATE(wave->points, squad->mark_count));
  TRY(ALLOCATE(next, wave->count));
  for (size_t i = 1; i < wave->count; i++)
    next[i] = next[i - 1] + (size_t)wave->outcomes[i - 1].point_count;
  for (size_t i = 0; i < squad->mark_count; i++)
    wave->points[next[squad->marks[i].member]++] = squad->marks[i].point;
  free(next);
  return MINNOW_OK;
}

static Status train(Squad *squad, float *states, double *start_losses) {
  size_t count = squad->wave->count;
  TRY(set_starting_weights(squad, states));
  TRY(judge_starts(squad, start_losses));
  TRY(mn_squad_train(squad));
  TRY(go_back_to_the_best(squad, states, start_losses));
  memset(squad->chosen, true, count);
  TRY(mn_squad_score(squad));
  TRY(squad->backend->get_state(squad->population, 0, count, states));
  for (size_t i = 0; i < count; i++)
    conclude(squad, i, states + i * state_size(&squad->cast.job));
  end_lost_curves(squad);
  return sort_points(squad);
}

Status mn_wave_train(const Programme *programme, Wave *wave) {
  const Mould *mould = &programme->moulds[whole_cohort_of(programme, *wave->members)];
  Squad squad = {programme, wave, &mould->plan, .backend = programme->choice.device.backend};
  float *states = NULL;
  double *start_losses = NULL;
  wave->outcomes = NULL;
  wave->weights = NULL;
  wave->points = NULL;
  Status status = muster(&squad, mould);
  if (!status && !(status = ALLOCATE(states, wave->count * state_size(&squad.cast.job))) &&
      !(status = ALLOCATE(start_losses, wave->count)))
    status = train(&squad, states, start_losses);
  if (squad.population)
    squad.backend->destroy(squad.population);
  free(states);
  free(start_losses);
  free(squad.members);
  free(squad.fits);
  free(squad.stop_states);
  free(squad.metric_sums);
  free(squad.active);
  free(squad.marks);
  mn_cast_release(&squad.cast);
  return status;
}

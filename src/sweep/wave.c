/* Trains a wave, as a policy over the runner's epoch loop, and gathers what came of each member. */
#include "sweep/wave.h"

#include "prepare/settings.h"
#include "runner/score.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
  const SweepPlan *plan;
  Wave *wave;
  Net net;
  Graph graph;
  Runner runner;
  /* [count] each: */
  Member *members;
  double *start_losses; /* of weights from a file, which may be the best; else infinity */
  bool *selected, *scratch;
  Point **curves;
  size_t logged_epochs; /* that the curves have reached */
} WaveRun;

Status mn_wave_create(size_t cohort, size_t count, Wave **wave) {
  if (!(*wave = mn_allocate(1, sizeof **wave + count * sizeof(uint32_t))))
    return MINNOW_NO_MEMORY;
  (*wave)->cohort = cohort;
  (*wave)->count = count;
  (*wave)->members = (uint32_t *)(*wave + 1);
  return MINNOW_OK;
}

Status mn_wave_add_progress(const SweepPlan *plan, Wave *wave) {
  return plan->searches
             ? ALLOCATE(wave->progress, wave->count * progress_bytes(&plan->cohorts[wave->cohort]))
             : MINNOW_OK;
}

void mn_wave_free(Wave *wave) {
  for (Wave *next; wave; wave = next) {
    next = wave->next;
    free(wave->outcomes);
    free(wave->weights);
    free(wave->points);
    free(wave->progress);
    free(wave);
  }
}

static void clear_record(Record *record) {
  for (int set = 0; set < SCORE_COUNT; set++)
    mn_record_score(record, set, (minnow_score){0});
}

static const Fold *fold_at(const WaveRun *run, size_t index) {
  return fold_of(run->plan, run->wave->members[index]);
}

/* ---- Setting up ---- */

/* Members that differ only in their seed are read from the options once, if a small cache finds the
 * first. */
static Status describe_members(WaveRun *run) {
  enum { CACHE_SIZE = 1021 };
  const SweepPlan *plan = run->plan;
  const Wave *wave = run->wave;
  uint32_t last_alike[CACHE_SIZE] = {0};
  for (uint32_t i = 0; i < wave->count; i++) {
    MemberKey key = member_key(plan, wave->members[i]);
    uint32_t *last = &last_alike[(key.configuration * plan->space.folds + key.fold) % CACHE_SIZE];
    MemberKey other = member_key(plan, wave->members[*last]);
    if (i && other.configuration == key.configuration && other.fold == key.fold) {
      run->members[i] = run->members[*last];
      run->members[i].seed += key.seed - other.seed;
    } else {
      TRY(mn_member_describe(plan, wave->members[i], &run->members[i]));
      *last = i;
    }
    clear_record(&wave->outcomes[i].scores);
  }
  return MINNOW_OK;
}

static Status start(WaveRun *run, const Cohort *cohort) {
  Wave *wave = run->wave;
  Job *job = &run->runner.job;
  size_t count = wave->count;
  TRY(mn_cohort_build(cohort, &run->net, &run->graph, job));
  TRY(ALLOCATE(wave->outcomes, count));
  TRY(ALLOCATE(wave->weights, count * cohort->parameter_count));
  TRY(ALLOCATE(run->members, count));
  TRY(ALLOCATE(run->curves, count));
  TRY(ALLOCATE(run->start_losses, count));
  TRY(ALLOCATE(run->selected, 2 * count));
  run->scratch = run->selected + count;
  TRY(describe_members(run));
  job->members = run->members;
  job->member_count = count;
  job->threads = (int)max_size(wave->threads, 1);
  return mn_runner_start(&run->runner, NULL);
}

/* Loads the starting weights, with the wave's own as scratch, and sets start_losses. */
static Status load_weights(WaveRun *run) {
  const Wave *wave = run->wave;
  Runner *runner = &run->runner;
  bool any = false, may_be_best = runner->job.keeps && !follows_format_1(&run->plan->options);
  for (size_t i = 0; i < wave->count; i++) {
    const Variant *variant = variant_of(run->plan, wave->members[i]);
    TRY(mn_runner_poll(runner));
    any |= run->selected[i] = may_be_best && variant->weights;
    if (wave->first_epoch && !variant->weights)
      continue;
    if (!variant->weights)
      mn_model_draw(fold_at(run, i)->model, &run->net, variant->start, run->members[i].seed,
                    wave->weights);
    mn_runner_stage(runner, i, variant->weights ? variant->weights : wave->weights);
  }
  if (any || !wave->first_epoch)
    TRY(mn_runner_load_all(runner, NULL));
  if (any)
    TRY(mn_runner_evaluate_watched(runner));
  for (size_t i = 0; i < wave->count; i++)
    run->start_losses[i] = run->selected[i] ? steering_loss(runner->sums[i]) : INFINITY;
  return MINNOW_OK;
}

/* ---- Scores ---- */

/* Scores the active members on a set into their outcomes. The held-out rows come after the training
 * rows, and so rank in their place. */
static Status score_set(WaveRun *run, int set, const Dataset *data, RowPart part) {
  TRY(mn_runner_evaluate(&run->runner, data, part, NULL));
  for (size_t i = 0; i < run->wave->count; i++) {
    if (!run->runner.active[i])
      continue;
    MetricSums sums = run->runner.sums[i];
    Outcome *outcome = &run->wave->outcomes[i];
    minnow_score score = mn_score_of(fold_at(run, i)->model, &run->members[i], sums,
                                     fold_at(run, i)->on_levels[set]);
    mn_record_score(&outcome->scores, set, score);
    if (set != SCORE_TEST)
      outcome->ranked = (float)(run->plan->ranking == BY_RMSE   ? score.rmse
                                : run->plan->ranking == BY_LOSS ? score.loss
                                                                : steering_loss(sums));
  }
  return MINNOW_OK;
}

/* Scores the `selected` members on every set, and may clear `selected`. Folds that encode the test
 * set differently take turns at it. */
static Status score_selected(WaveRun *run) {
  Runner *runner = &run->runner;
  size_t count = run->wave->count;
  TRY(mn_runner_activate(runner, run->selected));
  TRY(score_set(run, SCORE_TRAIN, runner->job.training, ROWS_TRAINING));
  if (runner->held_out_rows)
    TRY(score_set(run, SCORE_VALIDATION, runner->job.training, ROWS_HELD_OUT));
  for (size_t first = 0; first < count; first++) {
    const Dataset *test = fold_at(run, first)->test;
    if (!test || !run->selected[first])
      continue;
    for (size_t i = 0; i < count; i++) {
      run->scratch[i] = run->selected[i] && fold_at(run, i)->test == test;
      run->selected[i] &= !run->scratch[i];
    }
    TRY(mn_runner_activate(runner, run->scratch));
    TRY(score_set(run, SCORE_TEST, test, ROWS_ALL));
  }
  return MINNOW_OK;
}

/* ---- The epochs ---- */

/* The mean of the members' progress towards their expected epochs. */
static double fraction_done(const Runner *runner) {
  const double most_unfinished = 0.9; /* of a member that outlasts its expected epochs */
  double epochs = (double)runner->epoch + (double)runner->step / (double)runner->epoch_steps,
         sum = 0;
  for (size_t i = 0; i < runner->job.member_count; i++) {
    EarlyStopping stopping = runner->job.members[i].stopping;
    sum += should_stop(stopping, runner->stop_states[i])
               ? 1
               : fmin(epochs / (double)mn_expected_epochs(stopping),
                      stopping.patience ? most_unfinished : 1);
  }
  return sum / (double)runner->job.member_count;
}

static Status before_steps(void *context) {
  WaveRun *run = context;
  TRY(mn_runner_poll(&run->runner));
  run->wave->fraction = fraction_done(&run->runner);
  if (run->wave->stepping)
    run->wave->stepping(true, run->wave->context);
  return MINNOW_OK;
}

static void after_steps(void *context) {
  const Wave *wave = ((WaveRun *)context)->wave;
  if (wave->stepping)
    wave->stepping(false, wave->context);
}

/* Logs a point for each member that has trained since the last. One that has ended in between still
 * has its last weights. */
static Status log_points(void *context) {
  WaveRun *run = context;
  Wave *wave = run->wave;
  const EarlyStopState *states = run->runner.stop_states;
  if (!wave->retention.curves)
    return MINNOW_OK;
  for (size_t i = 0; i < wave->count; i++)
    run->selected[i] = (size_t)states[i].epochs > run->logged_epochs;
  TRY(score_selected(run));
  for (size_t i = 0; i < wave->count; i++)
    if ((size_t)states[i].epochs > run->logged_epochs) {
      Outcome *outcome = &wave->outcomes[i];
      TRY(MAKE_ROOM(run->curves[i], (size_t)outcome->point_count));
      run->curves[i][outcome->point_count++] =
          (Point){.epoch = states[i].epochs - 1, .scores = outcome->scores};
    }
  run->logged_epochs = run->runner.epoch;
  return MINNOW_OK;
}

/* ---- The results ---- */

/* Gives each member its best weights, which for one that has ended may be those that it began with.
 */
static Status restore_best(WaveRun *run) {
  Runner *runner = &run->runner;
  for (size_t i = 0; i < run->wave->count; i++)
    run->selected[i] = runner->stop_states[i].epochs > 0;
  TRY(mn_runner_keep(runner, run->selected, true));
  for (size_t i = 0; i < run->wave->count; i++)
    if (run->selected[i] && run->start_losses[i] <= runner->stop_states[i].best_loss &&
        should_stop(run->members[i].stopping, runner->stop_states[i])) {
      runner->stop_states[i].best_epoch = -1;
      TRY(mn_runner_set_parameters(runner, i,
                                   variant_of(run->plan, run->wave->members[i])->weights));
    }
  return MINNOW_OK;
}

static void finish_member(WaveRun *run, size_t index) {
  const Job *job = &run->runner.job;
  const float *state = member_state(&run->runner, index);
  EarlyStopState stop = run->runner.stop_states[index];
  Outcome *outcome = &run->wave->outcomes[index];
  mn_graph_restore(job->graph, state, run->wave->weights + index * job->graph->parameter_count);
  outcome->diverged =
      stop.diverged || mn_first_not_finite(state, state_size(job)) < state_size(job) ||
      !isfinite(outcome->scores.sets[SCORE_TRAIN].loss) || !isfinite(outcome->ranked);
  outcome->epochs = stop.epochs;
  outcome->kept_epoch =
      job->keeps && stop.epochs && !outcome->diverged ? stop.best_epoch : stop.epochs - 1;
  if (outcome->diverged) {
    clear_record(&outcome->scores);
    outcome->ranked = NAN;
  }
  if (!run->wave->progress)
    return;
  Progress *progress = progress_of(run->plan, run->wave, index);
  mn_graph_restore(job->graph, state, progress->arrays);
  progress->paused &= !outcome->diverged;
}

/* Joins the curves into the wave's points. A member that never stops early trains on after it has
 * diverged, but its curve ends there, with no figures: an error rate of NaN outputs would mislead.
 */
static Status join_curves(WaveRun *run) {
  Wave *wave = run->wave;
  TRY(ALLOCATE(wave->points, wave_points(wave)));
  Point *point = wave->points;
  for (size_t i = 0; i < wave->count; i++) {
    Outcome *outcome = &wave->outcomes[i];
    for (int32_t at = 0; at < outcome->point_count; at++, point++) {
      *point = run->curves[i][at];
      if (outcome->diverged && (!isfinite(point->scores.sets[SCORE_TRAIN].loss) ||
                                point->epoch == outcome->epochs - 1)) {
        clear_record(&point->scores);
        outcome->point_count = at + 1;
      }
    }
  }
  return MINNOW_OK;
}

static Status train(WaveRun *run, const Cohort *cohort) {
  Wave *wave = run->wave;
  TRY(start(run, cohort));
  TRY(load_weights(run));
  if (wave->first_epoch)
    TRY(mn_wave_resume(&run->runner, run->plan, wave));
  TRY(mn_runner_train(&run->runner, &(EpochPolicy){.context = run,
                                                   .before_steps = before_steps,
                                                   .after_steps = after_steps,
                                                   .period = wave->retention.eval_every,
                                                   .after_epochs = log_points,
                                                   .pause = wave->pause}));
  wave->fraction = 1;
  if (wave->progress)
    TRY(mn_wave_pause(&run->runner, run->plan, wave));
  if (cohort->job.keeps)
    TRY(restore_best(run));
  memset(run->selected, true, wave->count);
  TRY(score_selected(run));
  TRY(mn_runner_fetch(&run->runner));
  for (size_t i = 0; i < wave->count; i++)
    finish_member(run, i);
  return join_curves(run);
}

Status mn_wave_train(const SweepPlan *plan, Wave *wave) {
  const Cohort *cohort = &plan->cohorts[wave->cohort];
  WaveRun run = {.plan = plan,
                 .wave = wave,
                 .runner = {.device = plan->choice.device,
                            .plan = cohort->device_plan,
                            .paced_by_clock = true,
                            .stop = wave->stop}};
  Status status = train(&run, cohort);
  mn_runner_close(&run.runner);
  free(run.members);
  free(run.start_losses);
  free(run.selected);
  for (size_t i = 0; run.curves && i < wave->count; i++)
    free(run.curves[i]);
  free(run.curves);
  mn_graph_release(&run.graph);
  mn_net_release(&run.net);
  return status;
}

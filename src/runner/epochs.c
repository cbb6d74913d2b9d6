/* The epoch loop of minnow_train and of a sweep: steps, then the early-stopping rule. Where a plan
 * applies that rule itself, one call takes many epochs. How the work is cut into calls changes no
 * bit. */
#include "runner/runner.h"

#include "base/host.h"

/* Sets `mask` to the members that have epochs left, and returns whether there are any. */
static bool mark_unfinished(Runner *runner) {
  bool any = false;
  for (size_t i = 0; i < runner->job.member_count; i++)
    any |= runner->mask[i] = !should_stop(runner->job.members[i].stopping, runner->stop_states[i]);
  return any;
}

/* One timed call that takes `count` steps, or `count` whole epochs. */
static Status call_device(Runner *runner, const EpochPolicy *policy, size_t count, bool epochs) {
  TRY(policy->before_steps(policy->context));
  double start = mn_seconds();
  Status status =
      epochs ? runner->device.backend->run_epochs(runner->population, count, runner->stop_states)
             : mn_runner_step(runner, count);
  double seconds = mn_seconds() - start;
  if (runner->paced_by_clock)
    runner->step_seconds = seconds / (double)(epochs ? count * runner->epoch_steps : count);
  runner->busy_seconds += seconds;
  if (policy->after_steps)
    policy->after_steps(policy->context);
  return status;
}

static Status run_whole_epochs(Runner *runner, const EpochPolicy *policy, size_t most) {
  size_t count = min_size(mn_call_size(runner->step_seconds * (double)runner->epoch_steps), most);
  TRY(call_device(runner, policy, count, true));
  runner->epoch += count;
  return MINNOW_OK;
}

/* Takes the watched loss in `sums` into each active member's early-stopping state. */
static Status apply_early_stopping(Runner *runner) {
  bool any_best = false;
  for (size_t i = 0; i < runner->job.member_count; i++) {
    EarlyStopping stopping = runner->job.members[i].stopping;
    EarlyStopState *state = &runner->stop_states[i];
    if (runner->active[i])
      *state = early_stopping_update(stopping, *state, steering_loss(runner->sums[i]));
    any_best |= runner->mask[i] = runner->active[i] && is_best_epoch(stopping, *state);
  }
  return any_best && runner->job.keeps ? mn_runner_keep(runner, runner->mask, false) : MINNOW_OK;
}

/* Finishes the current epoch for the members in `mask`. */
static Status run_epoch(Runner *runner, const EpochPolicy *policy) {
  TRY(mn_runner_activate(runner, runner->mask));
  TRY(mn_runner_show_averages(runner, runner->mask, false));
  while (runner->step < runner->epoch_steps) {
    const bool averages = runner->job.averages;
    const size_t end = min_size(averages ? round_up(runner->step + 1, AVERAGING_STEPS) : SIZE_MAX,
                                runner->epoch_steps);
    TRY(call_device(runner, policy,
                    min_size(mn_call_size(runner->step_seconds), end - runner->step), false));
    if (averages && runner->step == end)
      TRY(mn_runner_update_averages(runner));
  }
  TRY(mn_runner_show_averages(runner, runner->mask, true));
  if (policy->score_epoch)
    TRY(policy->score_epoch(policy->context));
  else if (runner->job.keeps)
    TRY(mn_runner_evaluate_watched(runner));
  runner->epoch++;
  runner->step = 0;
  return apply_early_stopping(runner);
}

Status mn_runner_train(Runner *runner, const EpochPolicy *policy) {
  bool whole_epochs = runner->plan.whole_epochs && !policy->score_epoch;
  const size_t pause = policy->pause ? policy->pause : SIZE_MAX;
  while (runner->epoch < pause && mark_unfinished(runner)) {
    size_t until = min_size(runner->epoch + (policy->period ? policy->period : MAX_ROWS), pause);
    do
      TRY(whole_epochs ? run_whole_epochs(runner, policy, until - runner->epoch)
                       : run_epoch(runner, policy));
    while (runner->epoch < until && mark_unfinished(runner));
    TRY(policy->after_epochs(policy->context));
  }
  return MINNOW_OK;
}

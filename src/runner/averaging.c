/* Keeps the moving average of each member's weights. The weights that train and their average
 * change places on the device, so that whichever is in front can be scored, kept or fetched. */
#include "runner/runner.h"

#include "math/averaging.h"

#include <math.h>

static Status send_steps(Runner *runner) {
  bool any = false;
  for (size_t i = 0; i < runner->job.member_count; i++)
    any |= runner->averaging[i].rate != 0;
  return any ? runner->device.backend->average(runner->population, runner->averaging) : MINNOW_OK;
}

Status mn_runner_show_averages(Runner *runner, const bool *which, bool shown) {
  if (!runner->job.averages)
    return MINNOW_OK;
  for (size_t i = 0; i < runner->job.member_count; i++) {
    bool swaps = (!which || which[i]) && runner->shows_average[i] != shown;
    runner->averaging[i] = (AveragingStep){.rate = swaps ? SWAP_AVERAGE : 0};
    runner->shows_average[i] ^= swaps;
  }
  return send_steps(runner);
}

/* The weights after t steps count in proportion to t^(power - 1), so their mean age is the member's
 * `average` times the steps so far. */
Status mn_runner_update_averages(Runner *runner) {
  const size_t last = (runner->step - 1) / AVERAGING_STEPS * AVERAGING_STEPS;
  for (size_t i = 0; i < runner->job.member_count; i++) {
    const Member *member = &runner->job.members[i];
    const size_t steps = divide_up(member->training, runner->job.batch);
    const size_t taken = min_size(runner->step, steps);
    const Hyperparameters hyper = member->hyperparameters;
    runner->averaging[i] = (AveragingStep){0};
    if (!runner->active[i] || last >= steps)
      continue;
    const double before = (double)steps_seen(hyper, runner->epoch, steps);
    const double ratio = (before + (double)last) / (before + (double)taken);
    const float rate = hyper.rate * schedule_factor(hyper, runner->epoch, steps, last);
    runner->averaging[i] = (AveragingStep){
        .rate = member->average > 0 ? (float)(1 - pow(ratio, 1 / member->average - 1)) : 1,
        .shrinkage = member->l1 * rate * (float)(taken - last)};
  }
  return send_steps(runner);
}

static void exchange(Runner *runner, float *averages) {
  const size_t count = runner->job.graph->parameter_count;
  for (size_t member = 0; member < runner->job.member_count; member++)
    for (float *weight = member_state(runner, member), *end = weight + count; weight < end;) {
      const float average = *averages;
      *averages++ = *weight;
      *weight++ = average;
    }
}

Status mn_runner_load_all(Runner *runner, float *averages) {
  const size_t members = runner->job.member_count;
  if (averages)
    exchange(runner, averages);
  TRY(mn_runner_load(runner, 0, members));
  if (!runner->job.averages)
    return MINNOW_OK;
  for (size_t i = 0; i < members; i++)
    runner->averaging[i] = (AveragingStep){.rate = 1}, runner->shows_average[i] = false;
  TRY(send_steps(runner));
  if (!averages)
    return MINNOW_OK;
  exchange(runner, averages);
  return mn_runner_load(runner, 0, members);
}

Status mn_runner_fetch_all(Runner *runner, float *averages) {
  const size_t count = runner->job.graph->parameter_count;
  if (!runner->job.averages)
    return mn_runner_fetch(runner);
  const bool shown = *runner->shows_average;
  TRY(mn_runner_show_averages(runner, NULL, true));
  TRY(mn_runner_fetch(runner));
  for (size_t i = 0; i < runner->job.member_count; i++)
    memcpy(averages + i * count, member_state(runner, i), count * sizeof *averages);
  TRY(mn_runner_show_averages(runner, NULL, false));
  TRY(mn_runner_fetch(runner));
  return mn_runner_show_averages(runner, NULL, shown);
}

/* Keeps the moving average of each member's weights. The weights that train and their average
 * change places on the device, so that whichever is in front can be scored, kept or fetched. */
#include "runner/runner.h"

#include "math/averaging.h"

#include <math.h>

static Status send_rates(Runner *runner) {
  bool any = false;
  for (size_t i = 0; i < runner->job.member_count; i++)
    any |= runner->rates[i] != 0;
  return any ? runner->device.backend->average(runner->population, runner->rates) : MINNOW_OK;
}

Status mn_runner_show_averages(Runner *runner, const bool *which, bool shown) {
  if (!runner->job.averages)
    return MINNOW_OK;
  for (size_t i = 0; i < runner->job.member_count; i++) {
    bool swaps = (!which || which[i]) && runner->shows_average[i] != shown;
    runner->rates[i] = swaps ? SWAP_AVERAGE : 0;
    runner->shows_average[i] ^= swaps;
  }
  return send_rates(runner);
}

/* The weights after t steps count in proportion to t^(power - 1), so their mean age is the member's
 * `average` times the steps so far. */
Status mn_runner_update_averages(Runner *runner) {
  const size_t last = (runner->step - 1) / AVERAGING_STEPS * AVERAGING_STEPS;
  for (size_t i = 0; i < runner->job.member_count; i++) {
    const Member *member = &runner->job.members[i];
    const size_t steps = divide_up(member->training, runner->job.batch);
    const double before = (double)steps_seen(member->hyperparameters, runner->epoch, steps);
    const double ratio = (before + (double)last) / (before + (double)min_size(runner->step, steps));
    runner->rates[i] =
        runner->active[i] && last < steps ? (float)(1 - pow(ratio, 1 / member->average - 1)) : 0;
  }
  return send_rates(runner);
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
    runner->rates[i] = 1, runner->shows_average[i] = false;
  TRY(send_rates(runner));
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

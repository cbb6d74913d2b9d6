/* Pauses a wave's members, and takes them up again. */
#include "sweep/wave.h"

#include <stdlib.h>

/* Copies between the runner's `state` with averages[members][parameters], and the wave's progress.
 */
static void copy_states(Runner *runner, const SweepPlan *plan, Wave *wave, float *averages,
                        bool pausing) {
  const Graph *graph = runner->job.graph;
  const size_t count = graph->parameter_count;
  for (size_t i = 0; i < wave->count; i++)
    for (size_t array = PROGRESS_AVERAGE; array < progress_arrays(&runner->job); array++) {
      float *saved = progress_of(plan, wave, i)->arrays + array * count;
      float *own = array == PROGRESS_AVERAGE
                       ? averages + i * count
                       : member_state(runner, i) + (array - PROGRESS_STATE) * count;
      if (pausing)
        mn_graph_restore(graph, own, saved);
      else
        mn_graph_arrange(graph, saved, own);
    }
}

static Status move_states(Runner *runner, const SweepPlan *plan, Wave *wave, bool pausing) {
  float *averages;
  TRY(ALLOCATE(averages, wave->count * runner->job.graph->parameter_count));
  Status status = pausing ? mn_runner_fetch_all(runner, averages) : MINNOW_OK;
  if (!status)
    copy_states(runner, plan, wave, averages, pausing);
  if (!pausing)
    status = mn_runner_load_all(runner, runner->job.averages ? averages : NULL);
  free(averages);
  return status;
}

Status mn_wave_resume(Runner *runner, const SweepPlan *plan, Wave *wave) {
  for (size_t i = 0; i < wave->count; i++) {
    runner->stop_states[i] = progress_of(plan, wave, i)->stop;
    mn_runner_stage(runner, i, progress_of(plan, wave, i)->arrays);
  }
  runner->epoch = wave->first_epoch;
  if (runner->job.keeps) {
    TRY(mn_runner_load(runner, 0, wave->count));
    TRY(mn_runner_keep(runner, runner->active, false));
  }
  return move_states(runner, plan, wave, false);
}

Status mn_wave_pause(Runner *runner, const SweepPlan *plan, Wave *wave) {
  bool any = false;
  for (size_t i = 0; i < wave->count; i++) {
    Progress *progress = progress_of(plan, wave, i);
    progress->stop = runner->stop_states[i];
    progress->paused = !should_stop(runner->job.members[i].stopping, progress->stop);
    any |= progress->paused;
  }
  return any ? move_states(runner, plan, wave, true) : MINNOW_OK;
}

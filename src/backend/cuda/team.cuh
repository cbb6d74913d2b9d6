// The kernel of both population plans. A member is trained by a team, which is one thread or one
// block, and which waits for nobody else. The includer defines that Team, whose SIZE threads all
// make the same calls:
//
//   Team(memory, data, args, spill, index)  takes the member's state in
//   take_steps(epoch, first, count)
//   score(list, first, count, metrics)      adds the rows list[first...], or first... with no list
//   store<ARRAYS>(to, stride)               writes out the parameters, and then any moments
#pragma once

FORMULA MetricSums score_part(Team &team, int take, unsigned first, unsigned most,
                              MetricSums metrics) {
  const ResidentRun &args = team.run.args;
  const unsigned rows = rows_taken(args.member, args.data, take);
  const unsigned *list = take != TAKE_ALL && args.member.rows
                             ? (const unsigned *)(team.run.memory + args.member.rows)
                             : nullptr;
  return team.score(list, (take == TAKE_HELD_OUT ? args.member.training : 0) + first,
                    first < rows ? min(most, rows - first) : 0, metrics);
}

// One member's task in a launch: steps, epochs with early stopping, scoring or a copy.
struct MemberTask {
  char *memory;
  const char *data;
  const TeamRun &launch;
  unsigned index;

  __device__ float *state() const {
    return (float *)(memory + launch.state) + index * STATE_ARRAYS * PARAMETER_COUNT;
  }
  // Threads keep their parameters side by side, as they may do so after each short epoch.
  __device__ long kept_stride() const {
    return Team::SIZE == 1 ? launch.member_count : 1;
  }
  __device__ float *kept() const {
    return (float *)(memory + launch.kept) + index * (Team::SIZE == 1 ? 1 : PARAMETER_COUNT);
  }
  template <class Report> __device__ Report &report() const {
    return ((Report *)(memory + launch.reports))[index];
  }

  __device__ void keep(bool back) const {
    for (long i = THREAD % Team::SIZE; i < PARAMETER_COUNT; i += Team::SIZE) {
      float &own = state()[i], &copy = kept()[i * kept_stride()];
      (back ? own : copy) = back ? copy : own;
    }
  }

  // One loop serves the other three tasks, so that a block's long code is compiled once.
  __device__ __forceinline__ void work(int task) const {
    const GpuMember &member = ((const GpuMember *)(memory + launch.members))[index];
    const bool epochs = task == TASK_RUN_EPOCHS, leads = THREAD % Team::SIZE == 0;
    const EarlyStopping stopping = member.stopping;
    EarlyStopState stop_state = epochs ? report<EarlyStopState>() : EarlyStopState{};
    if (epochs && should_stop(stopping, stop_state))
      return;
    ResidentRun args = {member, launch.data, (Offset)((char *)state() - memory)};
    // Only rounding and dropout could tell the order of a batch that holds all the rows.
    args.shuffle = SHAPE_shuffle && (BATCH < member.training || has_dropout());
    Team team(memory, data, args, launch.spill, index);
    const unsigned steps = (args.member.training + BATCH - 1) / BATCH;
    const unsigned first = epochs ? 0 : launch.first;
    const int steering = args.member.held_out ? TAKE_HELD_OUT : TAKE_TRAINING;
    for (unsigned left = launch.count;;) {
      if (task != TASK_EVALUATE)
        team.take_steps(epochs ? stop_state.epochs : launch.epoch, first,
                        epochs ? steps : min(launch.count, steps - min(first, steps)));
      if (task == TASK_RUN)
        break;
      double loss = 0;
      if (!epochs || stopping.patience) {
        const MetricSums metrics =
            score_part(team, epochs ? steering : launch.take, first, epochs ? ~0u : launch.count,
                       epochs ? MetricSums{} : report<MetricSums>());
        if (!epochs && leads)
          report<MetricSums>() = metrics;
        if (!epochs)
          return;
        loss = steering_loss(metrics);
      }
      stop_state = early_stopping_update(stopping, stop_state, loss);
      if (is_best_epoch(stopping, stop_state))
        team.template store<1>(kept(), kept_stride());
      if (!--left || should_stop(stopping, stop_state))
        break;
    }
    team.template store<STATE_ARRAYS>(state(), 1);
    if (epochs && leads)
      report<EarlyStopState>() = stop_state;
  }
};

extern "C" __global__ __launch_bounds__(THREADS, BLOCKS) void KERNEL_NAME(char *memory,
                                                                          const char *data,
                                                                          const TeamRun launch) {
  __builtin_assume(THREAD < THREADS);
  const MemberTask member_task{memory, data, launch,
                               (unsigned)BLOCK * (THREADS / Team::SIZE) +
                                   (unsigned)THREAD / Team::SIZE};
  const int task = launch.task;
  if (member_task.index >= launch.member_count ||
      (task != TASK_RUN_EPOCHS && !memory[launch.chosen + member_task.index]))
    return;
  if (task >= TASK_KEEP)
    member_task.keep(task == TASK_KEEP_BACK);
  // A thread's steps are too short to branch on the task, so it gets a copy of the code for each.
  else if (Team::SIZE == 1 && task == TASK_RUN_EPOCHS)
    member_task.work(TASK_RUN_EPOCHS);
  else
    member_task.work(Team::SIZE > 1 ? task : task == TASK_RUN ? TASK_RUN : TASK_EVALUATE);
}

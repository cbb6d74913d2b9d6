// What a block knows of its task, and how tasks wait for each other. A member has a counter of its
// finished tasks, and a task waits until that reaches its stage's `after`. Every block takes its
// tasks in the order of the stages, and all blocks are on the card at once, so none waits forever.
#pragma once

#include "backend/cuda/run.cuh"
#include "backend/cuda/tiles/ring.cuh"

// Each table twice: to be compiled in, and to be looked up.
constexpr TiledLayer LAYER_LIST[] = {SHAPE_tiled_layers};
constexpr Stage STAGE_LIST[] = {SHAPE_stages};
__constant__ const TiledLayer layers[] = {SHAPE_tiled_layers};
__constant__ const Stage stages[] = {SHAPE_stages};
template <int VALUE> constexpr TiledLayer LAYER = LAYER_LIST[VALUE];

constexpr int STAGES = sizeof STAGE_LIST / sizeof(Stage);
constexpr bool WAITS = STAGE_LIST[STAGES - 1].after;
constexpr unsigned BATCH_TILES = tiles_in(BATCH);
// In a member's scratch memory, which begins with the step's StepParams:
constexpr Offset WEIGHT_SUMS_AT = SHAPE_weight_sums_at; // of each 16 rows
constexpr Offset SECOND_INPUTS = SHAPE_second_inputs; // odd steps' value 0 is this much further on

constexpr bool has_stage(StageKind kind, int at = 0) {
  return at < STAGES && (STAGE_LIST[at].kind == kind || has_stage(kind, at + 1));
}

FORMULA unsigned strip_of(const TiledLayer &value) {
  return strip_bytes(value.columns, PARTS);
}
FORMULA unsigned tiles_of(unsigned value) {
  return (layers[value].width + SIDE - 1) / SIDE;
}

struct Task {
  char *memory;
  const char *data;
  const TiledRun &launch;
  const Stage &stage;
  unsigned step, member, index;
  unsigned &ready; // the last member that the warp has waited for in this stage

  // How many rows the member has in its batch, or in the pass.
  __device__ __forceinline__ unsigned rows() const {
    const unsigned all = block_state.rows[member];
    const unsigned long first =
        TRAINING ? (launch.first + step) * (unsigned long)BATCH : launch.first;
    if (first >= all || (TRAINING && step >= launch.count))
      return 0;
    return min(all - (unsigned)first, TRAINING ? BATCH : launch.count);
  }
  __device__ __forceinline__ char *own(Buffer buffer) const {
    return memory + buffer.start + member * buffer.stride;
  }
  __device__ __forceinline__ char *scratch() const {
    return own(launch.scratch);
  }
  __device__ __forceinline__ Offset values_at(unsigned value) const {
    return layers[value].values_at + (!value && step % 2 ? SECOND_INPUTS : 0);
  }

  __device__ __forceinline__ unsigned *counter() const {
    return (unsigned *)(memory + launch.counters + member * COUNTER_BYTES);
  }
  // Makes one warp wait for the member's earlier stages. Workers that take tiles from a ring need
  // not, since the loader has.
  __device__ __forceinline__ void await() const {
    if (!WAITS || member == ready)
      return;
    ready = member;
    const unsigned after = (stage.after + (step - stage.ahead) * SHAPE_step_tasks) * WARPGROUPS;
    for (unsigned seen = after - 1; (int)(seen - after) < 0;)
      asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(counter()) : "memory");
  }
  __device__ __forceinline__ void await_together() const {
    if (WARP == 0)
      await();
    workers_barrier();
  }
  // Adds finished tasks to the member's counter. Each warpgroup counts for itself.
  __device__ __forceinline__ void report(unsigned finished) const {
    if constexpr (WAITS) {
      warpgroup_barrier();
      if (THREAD % WARPGROUP == WARPGROUP - 1)
        asm volatile("red.release.gpu.global.add.u32 [%0], %1;"
                     :
                     : "l"(counter()), "r"(finished)
                     : "memory");
    }
  }

  // Puts the member, and the StepParams of some steps around this one, in shared memory, for `run`
  // and `params`.
  __device__ __forceinline__ void describe() const {
    workers_barrier();
    if (WARP == WORKER_WARPS - 1) {
      ResidentRun args = {*(const GpuMember *)own(launch.members), launch.data};
      args.shuffle = TRAINING && SHAPE_shuffle;
      begin_epoch(args, launch.epoch, launch.first);
      if (LANE == 0)
        block_state.run = args;
      if constexpr (TRAINING)
        block_state.step_params[LANE] =
            Run{memory, data, args}.params(step / CACHED_STEPS * CACHED_STEPS + LANE);
    }
    workers_barrier();
  }
  __device__ __forceinline__ Run run() const {
    return {memory, data, block_state.run};
  }
  __device__ __forceinline__ const StepParams &params() const {
    return block_state.step_params[step % CACHED_STEPS];
  }

  // The stage that finds the loss leaves the StepParams for the many tasks of the update.
  __device__ __forceinline__ void publish_params() const {
    if (TRAINING && !index && THREAD == 0)
      *(StepParams *)scratch() = params();
  }
  __device__ __forceinline__ StepParams published_params() const {
    return *(const StepParams *)scratch();
  }
};

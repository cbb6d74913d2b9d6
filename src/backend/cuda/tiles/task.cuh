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
constexpr Offset WEIGHT_SUMS_AT = SHAPE_weight_sums_at; // of each warp's rows: [BATCH_TILES][4]
constexpr Offset SECOND_INPUTS = SHAPE_second_inputs; // odd steps' value 0 is this much further on

constexpr bool has_stage(StageKind kind, int at = 0) {
  return at < STAGES && (STAGE_LIST[at].kind == kind || has_stage(kind, at + 1));
}

FORMULA unsigned strip_of(const TiledLayer &value) {
  return strip_bytes(value.columns, PARTS);
}

// A stage of one step.
struct Turn {
  char *memory;
  const TiledRun &launch;
  const Stage &stage;
  unsigned step, after;
  unsigned ready = ~0u; // the last member that warp 0 has waited for

  __device__ __forceinline__ unsigned tasks() const {
    return stage.tasks * launch.member_count;
  }
  __device__ __forceinline__ char *scratch(unsigned member) const {
    return memory + launch.scratch.start + member * launch.scratch.stride;
  }
  // In the member's batch, or in the pass.
  __device__ __forceinline__ unsigned rows(unsigned member) const {
    const unsigned long first =
        TRAINING ? (launch.first + step) * (unsigned long)BATCH : launch.first;
    const unsigned all = block_state.rows[member];
    if (first >= all || (TRAINING && step >= launch.count))
      return 0;
    return min(all - (unsigned)first, TRAINING ? BATCH : launch.count);
  }
  __device__ __forceinline__ Offset values_at(unsigned value) const {
    return layers[value].values_at + (!value && step % 2 ? SECOND_INPUTS : 0);
  }

  __device__ __forceinline__ unsigned *counter(unsigned member) const {
    return (unsigned *)(memory + launch.counters + member * COUNTER_BYTES);
  }
  // For warp 0.
  __device__ __forceinline__ void await(unsigned member) {
    if (!WAITS || member == ready)
      return;
    ready = member;
    for (unsigned seen = after - 1; (int)(seen - after) < 0;)
      asm volatile("ld.acquire.gpu.global.u32 %0, [%1];"
                   : "=r"(seen)
                   : "l"(counter(member))
                   : "memory");
    fence_copies();
  }
  __device__ __forceinline__ void await_together(unsigned member) {
    if (WARP == 0)
      await(member);
    __syncthreads();
  }
  __device__ __forceinline__ void report(unsigned member, unsigned finished) const {
    __syncthreads();
    if (WAITS && THREAD == THREADS - 1)
      asm volatile("red.release.gpu.global.add.u32 [%0], %1;"
                   :
                   : "l"(counter(member)), "r"(finished)
                   : "memory");
  }
};

struct Task {
  Turn &turn;
  const Run run; // holds only in the stages that call `describe`
  unsigned member, index, rows;

  __device__ __forceinline__ char *scratch() const {
    return turn.scratch(member);
  }
  __device__ __forceinline__ const StepParams &params() const {
    return block_state.step_params[turn.step % CACHED_STEPS];
  }
  __device__ __forceinline__ float *own_state() const {
    return (float *)(turn.memory + turn.launch.state.start + member * turn.launch.state.stride);
  }

  // Puts the member, and the StepParams of some steps around this one, in shared memory.
  __device__ __forceinline__ void describe() const {
    const TiledRun &launch = turn.launch;
    __syncthreads();
    if (WARP == WARPS - 1) {
      const GpuMember &its = ((const GpuMember *)(turn.memory + launch.members.start))[member];
      ResidentRun args = {its, launch.data};
      args.shuffle = TRAINING && SHAPE_shuffle;
      begin_epoch(args, launch.epoch, launch.first);
      if (LANE == 0)
        block_state.run = args;
      if constexpr (TRAINING)
        block_state.step_params[LANE] =
            Run{turn.memory, run.data, args}.params(turn.step / CACHED_STEPS * CACHED_STEPS + LANE);
    }
    __syncthreads();
  }
};

// The kernel of the plans `fused`, `streamed` and `tiled`. One launch takes all members through a
// run of steps, or scores or predicts some rows. A step is a list of stages (schedule.c), whose
// tasks for all the members are dealt among the blocks. Members never wait for each other.
//
// A block has some warpgroups of workers. If any stage streams tiles it also has a loader warp,
// which goes through the same tasks ahead of them.
#include "backend/gpu/dialect.h"

#include "backend/cuda/tiles/matmul.cuh"
#if SHAPE_row_chunks
#include "backend/cuda/tiles/streamed.cuh"
#elif SHAPE_fused
#include "backend/cuda/tiles/fused.cuh"
#else
#include "backend/cuda/tiles/gather.cuh"
#endif

constexpr bool HAS_LOADER = THREADS > WORKERS;
constexpr bool HAS_MATMULS = has_stage(STAGE_LOSS) || has_stage(STAGE_GRADIENT);

// Calls work(task, whether it is the block's last of that member in its stage).
template <class Work>
FORMULA void for_each_task(char *memory, const char *data, const TiledRun &launch, Work work) {
  const unsigned partitions = STATE_STREAMS ? launch.partitions : 1, partition = BLOCK % partitions,
                 blocks = BLOCKS / partitions;
  const unsigned members = (launch.member_count + partitions - 1 - partition) / partitions;
  unsigned number = BLOCK / partitions; // of the block's next task among its partition's
  unsigned user = STAGE_PACK;           // the last kind of stage that had the shared memory
#pragma unroll 1
  for (unsigned at = 0, step = 0; at < STAGES;) {
    const Stage &stage = stages[at];
    const unsigned tasks = stage.tasks * members;
    if (const unsigned kind = min(stage.kind, STAGE_FORWARD);
        HAS_LOADER && number < tasks && kind != STAGE_PACK && kind != user) {
      loader_barrier();
      user = kind;
    }
#pragma unroll 1
    for (unsigned ready = ~0u; number < tasks; number += blocks) {
      const unsigned member = launch.numbers[number / stage.tasks * partitions + partition],
                     index = number % stage.tasks;
      work(Task{memory, data, launch, stage, step + stage.ahead, member, index, ready},
           index + blocks >= stage.tasks);
    }
    number -= tasks; // the next stage is dealt from where this one stopped
    if (++at == STAGES && TRAINING && ++step < launch.count)
      at = SHAPE_first_of_step;
    if (at == SHAPE_first_of_step)
      number = BLOCK / partitions;
  }
}

FORMULA void load(char *memory, const char *data, const TiledRun &launch) {
  OperandRing operands;
  WeightRing weights;
  for_each_task(memory, data, launch, [&](const Task &task, bool) {
    if (HAS_MATMULS && task.stage.kind >= STAGE_FORWARD)
      load_operands(task, operands);
    else if (task.stage.kind == STAGE_ROWS)
      load_weights(task, weights);
  });
}

FORMULA void work(char *memory, const char *data, const TiledRun &launch) {
  OperandRing operands;
  WeightRing weights;
  unsigned described = ~0u; // the member in shared memory, and its span of steps
  unsigned finished = 0;
  for_each_task(memory, data, launch, [&](const Task &task, bool last) INLINED {
    const unsigned kind = task.stage.kind;
    const bool drops = has_dropout() && (kind == STAGE_FORWARD || kind == STAGE_BACKWARD);
    if (const unsigned wanted = task.step / CACHED_STEPS * MOST_TILED_MEMBERS + task.member;
        (kind == STAGE_ROWS || (has_stage(STAGE_LOSS) && kind == STAGE_LOSS) || drops) &&
        described != wanted) {
      task.describe();
      described = wanted;
    }
    if (HAS_MATMULS && kind >= STAGE_FORWARD)
      Matmul{task, operands, Patch(task)}.go();
    else if (kind == STAGE_ROWS)
      take_rows(task, weights);
    else if (has_stage(STAGE_APPLY) && kind == STAGE_APPLY)
      apply_partials(task);
    else if (has_stage(STAGE_PACK))
      pack_weights(task);
    finished++;
    if (last)
      task.report(finished), finished = 0;
  });
}

FORMULA void count_rows(const char *memory, const TiledRun &launch) {
  for (unsigned i = THREAD; i < launch.member_count; i += THREADS) {
    const unsigned number = launch.numbers[i];
    block_state.rows[number] = rows_taken(
        ((const GpuMember *)(memory + launch.members.start))[number], launch.data, launch.take);
  }
}

// On Hopper the loader's warpgroup hands most of its registers to the workers.
template <bool LOADER> FORMULA void share_registers() {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  if constexpr (SHAPE_loader_registers && LOADER)
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(SHAPE_loader_registers));
  else if constexpr (SHAPE_loader_registers)
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(SHAPE_registers));
#endif
}

extern "C" __global__ __launch_bounds__(THREADS, 1) void KERNEL_NAME(char *memory, const char *data,
                                                                     const TiledRun launch) {
  __builtin_assume(THREAD < THREADS && BLOCK < BLOCKS);
  if (launch.prepares)
    return prepare(memory, launch);
  if (BLOCK >= BLOCKS / launch.partitions * launch.partitions)
    return;
  for (const long begun = clock64();
       STATE_STREAMS && clock64() - begun < BLOCK % launch.partitions * (long)launch.stagger;)
    ;
  set_up_rings();
  count_rows(memory, launch);
  __syncthreads();
  if (!HAS_LOADER || THREAD < WORKERS) {
    share_registers<false>();
    work(memory, data, launch);
  } else {
    share_registers<true>();
    if (WARP == WORKER_WARPS)
      load(memory, data, launch);
  }
}

// The kernel of the plans `fused` and `tiled`. One launch takes all members through a run of steps,
// or scores or predicts some rows. A step is a list of stages (schedule.c), whose tasks for all the
// members are dealt among the blocks. Members never wait for each other.
#include "backend/gpu/dialect.h"

#include "backend/cuda/tiles/matmul.cuh"
#if SHAPE_fused
#include "backend/cuda/tiles/fused.cuh"
#endif

// The stages from FIRST_OF_STEP up to END_OF_STEP are repeated, and have STEP_TASKS for a member.
constexpr unsigned FIRST_OF_STEP = SHAPE_first_of_step, END_OF_STEP = SHAPE_end_of_step;
constexpr unsigned STEP_TASKS = SHAPE_step_tasks;

// STAGE_GATHER. A warpgroup has up to WIDE tiles of a row.
FORMULA void gather(const Task &task) {
  const unsigned across = task.turn.stage.across;
  const unsigned down = task.index / across * WARPGROUPS + MY_WARPGROUP,
                 left = task.index % across * WIDE;
  const bool busy = down * SIDE < task.rows;
  constexpr int COUNT = tiles_in(WIDTH<0>) < WIDE ? tiles_in(WIDTH<0>) : WIDE;
  Fragment inputs[COUNT];
  if (busy) {
    const TileRows rows(task, down);
    unrolled<COUNT>([&](int nth) { inputs[nth] = rows.inputs(left + nth); });
  }
  task.turn.await_together(task.member);
  char *strip = task.scratch() + task.turn.values_at(0) + down * (Offset)strip_of(layers[0]);
  unrolled<COUNT>([&](int nth) {
    if (busy && left + nth < tiles_in(WIDTH<0>))
      store_tile(strip + (left + nth) * TILE_BYTES, pack(inputs[nth]));
  });
}

// The stages that only work on a layer's parameters.
FORMULA void work_on_parameters(const Task &task) {
  const Stage &stage = task.turn.stage;
  const Parameters parameters{task, stage.layer};
  task.turn.await_together(task.member);
  if constexpr (has_stage(STAGE_PACK))
    if (const unsigned nth = task.index * WARPGROUPS + MY_WARPGROUP; stage.kind == STAGE_PACK) {
      const WeightTile tile{parameters, nth / stage.across, nth % stage.across};
      if (tile.down * SIDE < tile.units())
        tile.pack_to(tile.packed());
    }
  if constexpr (has_stage(STAGE_APPLY))
    if (stage.kind == STAGE_APPLY && task.rows)
      parameters.apply(stage.across);
  if (TRAINING && stage.kind <= STAGE_EXPORT)
    parameters.move(stage.kind == STAGE_IMPORT);
}

FORMULA bool reads_member(unsigned kind) {
  return kind > STAGE_PACK && (has_dropout() || (kind != STAGE_FORWARD && kind != STAGE_BACKWARD));
}

FORMULA void count_rows(const char *memory, const TiledRun &launch) {
  for (unsigned i = THREAD; i < launch.member_count; i += THREADS) {
    const GpuMember &member = ((const GpuMember *)(memory + launch.members.start))[i];
    const unsigned rows = launch.take == TAKE_ALL        ? launch.data.rows
                          : launch.take == TAKE_HELD_OUT ? member.held_out
                                                         : member.training;
    block_state.rows[i] = !launch.active.stride || memory[launch.active.start + i] ? rows : 0;
  }
}

extern "C" __global__
__launch_bounds__(THREADS, SHAPE_blocks_each) void KERNEL_NAME(char *memory, const char *data,
                                                               const TiledRun launch) {
  __builtin_assume(THREAD < THREADS && BLOCK < BLOCKS);
  Ring ring;
  Ring::set_up();
  count_rows(memory, launch);
  __syncthreads();
  unsigned described = ~0u; // the member in shared memory, and its span of steps
  unsigned first = BLOCK;   // of this block's tasks in the stage
#pragma unroll 1
  for (unsigned at = 0, step = 0; at < STAGES;) {
    const Stage &stage = stages[at];
    Turn turn{memory, launch, stage, step + stage.ahead, stage.after + step * STEP_TASKS};
    MatmulSource source{turn, first};
    unsigned number = first;
#pragma unroll 1
    for (unsigned finished = 0; number < turn.tasks(); number += BLOCKS) {
      const unsigned member = number / stage.tasks, index = number % stage.tasks;
      if (!block_state.rows[member])
        continue;
      const Task task{turn, {memory, data, block_state.run}, member, index, turn.rows(member)};
      const unsigned wanted = turn.step / CACHED_STEPS * MOST_TILED_MEMBERS + member;
      if (reads_member(stage.kind) && described != wanted) {
        task.describe();
        described = wanted;
      }
      if (stage.kind >= STAGE_FORWARD) {
        if constexpr (has_stage(STAGE_LOSS) || has_stage(STAGE_GRADIENT)) {
          const Patch patch(stage, index, task.rows);
          ring.fill(source);
          Matmul{task, ring, source, patch}.go();
        }
#if SHAPE_fused
      } else if (stage.kind == STAGE_FUSED) {
        run_fused(task, ring);
#else
      } else if (stage.kind == STAGE_GATHER) {
        gather(task);
#endif
      } else {
        work_on_parameters(task);
      }
      finished++;
      if (index + BLOCKS >= stage.tasks) {
        turn.report(member, finished);
        finished = 0;
      }
    }
    first = number - turn.tasks(); // the next stage is dealt from where this one stopped
    if (++at == END_OF_STEP && TRAINING && step + 1 < launch.count)
      at = FIRST_OF_STEP, step++;
    if (at == FIRST_OF_STEP)
      first = BLOCK;
  }
}

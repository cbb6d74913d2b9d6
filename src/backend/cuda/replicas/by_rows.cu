// The resident plan in which each cluster of blocks has a replica of the net, and takes a few of
// the batch's rows through the forward and backward passes (pass.cuh). Its blocks each have a slice
// of the wide layers, and exchange values through each other's shared memory (cluster.cuh). A
// cluster is one block on cards that have no clusters, and wherever that is quicker.
//
// - If one cluster takes the whole batch, each block updates its own weights, which stay in its
//   shared memory. Nothing then crosses the L2 cache but the rows.
// - Otherwise a step has two halves, with a grid barrier after each, however deep the net is. The
//   passes leave values, deltas and the convolutions' gradients in global memory. Then all blocks
//   share the update (update.cuh), and write the new weights where the next passes copy them from.
//
// The grid may have fewer clusters than were planned. That changes no sum.
#include "backend/gpu/dialect.h"

#if !SHAPE_hoists
#include "backend/cuda/fresh_thread.cuh"
#endif

#include "backend/cuda/exchange.cuh"
#include "backend/cuda/replicas/update.cuh"

static_assert(CLUSTER == 1 || BULK_COPIES, "the mbarriers are set up only for bulk copies");

extern "C" __global__ __launch_bounds__(THREADS, 1) void KERNEL_NAME(char *memory, const char *data,
                                                                     const ResidentRun launch) {
  __builtin_assume(THREAD < THREADS && BLOCK < BLOCKS);
  const Feed feed{{memory, data, launch}};
  float *exchange = (float *)(memory + launch.exchange);
  GridBarrier barrier{(unsigned *)exchange, 0};
  const bool busy = feed.first_pass() < PASSES;

#pragma unroll 1
  for (int i = THREAD; i < SHARED_BYTES / 16; i += THREADS)
    ((Quad *)shared)[i] = {(float)(i == ONE_AT / 4)}; // all padding stays zero
  __syncthreads();
  if constexpr (BULK_COPIES)
    if (THREAD == 0)
      unrolled<1 + MESSAGES + LAYERS>([](int number) { set_up_barrier(mbarrier(number), 1); });
  feed.copy_constants();
  move_parameters(feed.state(), exchange, true);
  if (busy)
    feed.look_up(0);
  __syncthreads();
  open_cluster();
  if (busy)
    feed.begin_copies(0);

  // Unless the update is local, a step begins with a split grid barrier. A block arrives at once,
  // and waits just before it fetches the weights.
  for (unsigned step = 0, turn = 0;; step++) {
    finish_copies();
    LOCAL_UPDATE ? __syncthreads() : barrier.arrive();
    if (step % CACHED_STEPS == 0) { // one StepParams takes a thread longer than a step can spare
      if (THREAD < CACHED_STEPS)
        feed.step_params(THREAD) = feed.params(step + THREAD);
      __syncthreads();
    }
    if (!LOCAL_UPDATE && (!busy || step == launch.count))
      barrier.wait();
    if (step == launch.count)
      break;

    for (unsigned pass = feed.first_pass(); pass < PASSES; pass += feed.clusters(), turn++) {
      const bool first = pass == feed.first_pass();
      if (!first) {
        finish_copies();
        __syncthreads();
      }
      feed.scale_inputs(feed.step_params(step), pass * ROWS);
      if ((turn + 1) % TURNS_AHEAD == 0)
        feed.look_up(turn + 1);
      if (!LOCAL_UPDATE && first) {
        barrier.wait();
        fetch_weights(first_copy(exchange));
      } else {
        __syncthreads();
      }
      feed.begin_copies(turn + 1);
      Pass{feed, exchange, step, turn, pass}.go();
      if constexpr (!LOCAL_UPDATE)
        release_messages();
    }

    if constexpr (!LOCAL_UPDATE) {
      barrier.arrive();
      barrier.wait();
    } else if constexpr (FILTERS > 0) {
      __syncthreads();
    }
    Update{exchange, feed.step_params(step), 0}.go(LOCAL_UPDATE ? feed.truth(step).weights
                                                                : exchange + ROW_WEIGHTS_AT);
    if constexpr (LOCAL_UPDATE)
      release_messages();
  }
  move_parameters(feed.state(), exchange, false);
  wait_for_release();
}

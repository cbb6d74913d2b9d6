// The rings through which tiles stream into shared memory.
#pragma once

#include "backend/cuda/ring.cuh"
#include "backend/cuda/tiles/tile.cuh"

template <int RING> struct RingBarriers {
  // A race checker can follow a release only if each worker makes its own. But where a block
  // streams bfloat16 weights past many rows, that would take a quarter of the step.
  static constexpr bool BY_WARP = BFLOAT16 && SHAPE_row_chunks > 1;

  FORMULA const unsigned long &full(unsigned slot) {
    return block_state.full[RING * MOST_SLOTS + slot];
  }
  FORMULA const unsigned long &empty(unsigned slot) {
    return block_state.empty[RING * MOST_SLOTS + slot];
  }
};

FORMULA void set_up_rings() {
  if (THREAD < RINGS * MOST_SLOTS) {
    set_up_barrier(block_state.full[THREAD], FILLERS);
    set_up_barrier(block_state.empty[THREAD], RingBarriers<0>::BY_WARP ? WORKER_WARPS : WORKERS);
    fence_copies();
  }
}

// The first is for matmul.cuh, and the second for the passes of whole nets. They share their
// memory, as no stage uses both.
typedef Ring<RingBarriers<0>, SHAPE_operand_slots, SHAPE_operand_slot_bytes> OperandRing;
typedef Ring<RingBarriers<1>, SHAPE_weight_slots, SHAPE_weight_slot_bytes> WeightRing;

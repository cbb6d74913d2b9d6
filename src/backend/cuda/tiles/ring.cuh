// Rings of slots at the start of shared memory, through which tiles stream in. The loader warp
// fills the slots ahead of time: by bulk copies on Hopper, and with cp.async elsewhere. Every
// worker waits for each slot in turn, and releases it.
#pragma once

#include "backend/cuda/copies.cuh"
#include "backend/cuda/tiles/tile.cuh"

// One lane's share of what goes into a slot.
struct Copy {
  const char *from;
  unsigned to, bytes; // 0 bytes for nothing
};

FORMULA unsigned address_of_barrier(const unsigned long &barrier) {
  return __cvta_generic_to_shared(&barrier);
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#define TEST_BARRIER "mbarrier.try_wait"
constexpr int FILLERS = 1;

FORMULA void begin_copies(Copy copy, unsigned slot, unsigned full) {
  const unsigned bytes = __reduce_add_sync(~0u, copy.bytes);
  if (LANE == 0)
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                 :
                 : "r"(full), "r"(bytes)
                 : "memory");
  __syncwarp();
  if (copy.bytes)
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
        :
        : "r"((unsigned)__cvta_generic_to_shared(shared) + slot + copy.to), "l"(copy.from),
          "r"(copy.bytes), "r"(full)
        : "memory");
  __syncwarp();
}

// Bulk copies are ordered after ordinary loads and stores only by this.
FORMULA void fence_copies() {
  asm volatile("fence.proxy.async.global; fence.proxy.async.shared::cta;" : : : "memory");
}

#else

#define TEST_BARRIER "mbarrier.test_wait"
constexpr int FILLERS = 32;

FORMULA void begin_copies(Copy copy, unsigned slot, unsigned full) {
  for (unsigned lanes = __ballot_sync(~0u, copy.bytes); lanes; lanes &= lanes - 1) {
    const int lane = __ffs(lanes) - 1;
    const char *from = (const char *)__shfl_sync(~0u, (unsigned long long)copy.from, lane);
    const unsigned to = slot + __shfl_sync(~0u, copy.to, lane),
                   bytes = __shfl_sync(~0u, copy.bytes, lane);
#pragma unroll 4
    for (unsigned at = 16 * LANE; at < bytes; at += 16 * 32)
      begin_copy<16>(shared + to + at, from + at);
  }
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" : : "r"(full) : "memory");
}
FORMULA void fence_copies() {}

#endif

FORMULA void wait_for_phase(const unsigned long &barrier, unsigned phase) {
  for (unsigned passed = 0; !passed;)
    asm volatile("{.reg .pred passed; " TEST_BARRIER ".parity.shared.b64 passed, [%1], %2;"
                 " selp.u32 %0, 1, 0, passed;}"
                 : "=r"(passed)
                 : "r"(address_of_barrier(barrier)), "r"(phase)
                 : "memory");
}

// A race checker can follow a release only if each worker makes its own. But where a block streams
// bfloat16 weights past many rows, that would take a quarter of the step, so a lane speaks for its
// warp.
constexpr bool RELEASES_BY_WARP = BFLOAT16 && SHAPE_row_chunks > 1;

FORMULA void set_up_rings() {
  const auto set = [](const unsigned long &barrier, unsigned count) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;"
                 :
                 : "r"(address_of_barrier(barrier)), "r"(count)
                 : "memory");
  };
  if (THREAD < RINGS * MOST_SLOTS) {
    set(block_state.full[THREAD], FILLERS);
    set(block_state.empty[THREAD], RELEASES_BY_WARP ? WORKER_WARPS : WORKERS);
    fence_copies();
  }
}

// A warp's place in a ring.
template <int NUMBER, unsigned SLOTS, unsigned SLOT_BYTES> struct Ring {
  unsigned turn = 0; // up to 2 * SLOTS, for the barriers' two phases

  __device__ __forceinline__ unsigned slot() const {
    return turn < SLOTS ? turn : turn - SLOTS;
  }
  __device__ __forceinline__ const unsigned long &full() const {
    return block_state.full[NUMBER * MOST_SLOTS + slot()];
  }
  __device__ __forceinline__ const unsigned long &empty() const {
    return block_state.empty[NUMBER * MOST_SLOTS + slot()];
  }
  __device__ __forceinline__ void advance() {
    turn = turn + 1 == 2 * SLOTS ? 0 : turn + 1;
  }

  __device__ __forceinline__ void fill(Copy copy) {
    wait_for_phase(empty(), turn < SLOTS);
    begin_copies(copy, slot() * SLOT_BYTES, address_of_barrier(full()));
    advance();
  }

  // Returns where the next slot is, once it is full.
  __device__ __forceinline__ unsigned wait() const {
    wait_for_phase(full(), turn >= SLOTS);
    return slot() * SLOT_BYTES;
  }

  __device__ __forceinline__ void release() {
    if (RELEASES_BY_WARP)
      __syncwarp();
    if (!RELEASES_BY_WARP || LANE == 0)
      asm volatile("{.reg .b64 state; mbarrier.arrive.shared.b64 state, [%0];}"
                   :
                   : "r"(address_of_barrier(empty()))
                   : "memory");
    advance();
  }
};

// They share their memory, as no stage uses both.
typedef Ring<0, SHAPE_operand_slots, SHAPE_operand_slot_bytes> OperandRing; // for matmul.cuh
typedef Ring<1, SHAPE_weight_slots, SHAPE_weight_slot_bytes>
    WeightRing; // for the passes of whole nets

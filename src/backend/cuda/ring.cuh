// A ring of slots at the start of shared memory, through which operands stream in. A loader warp
// fills the slots ahead of time: by bulk copies on Hopper, and with cp.async elsewhere. Every
// worker waits for each slot in turn, and releases it.
#pragma once

#include "backend/cuda/copies.cuh"

// One lane's share of what goes into a slot.
struct Copy {
  const char *from;
  unsigned to, bytes; // 0 bytes for nothing
};

FORMULA unsigned address_of_barrier(const unsigned long &barrier) {
  return __cvta_generic_to_shared(&barrier);
}

// Arrives at an mbarrier, whose phase then also waits for so many bytes. These two are Hopper's.
FORMULA void expect_bytes(unsigned barrier, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
               :
               : "r"(barrier), "r"(bytes)
               : "memory");
}

FORMULA void begin_bulk_copy(Copy copy, unsigned barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
      :
      : "r"((unsigned)__cvta_generic_to_shared(shared) + copy.to), "l"(copy.from), "r"(copy.bytes),
        "r"(barrier)
      : "memory");
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#define TEST_BARRIER "mbarrier.try_wait"
constexpr int FILLERS = 1;

FORMULA void begin_copies(Copy copy, unsigned slot, unsigned full) {
  const unsigned bytes = __reduce_add_sync(~0u, copy.bytes);
  if (LANE == 0)
    expect_bytes(full, bytes);
  __syncwarp();
  if (copy.bytes)
    begin_bulk_copy({copy.from, slot + copy.to, copy.bytes}, full);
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

FORMULA void set_up_barrier(const unsigned long &barrier, unsigned arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;"
               :
               : "r"(address_of_barrier(barrier)), "r"(arrivals)
               : "memory");
}

// A warp's place in a ring. Barriers::full(slot) and Barriers::empty(slot) are its mbarriers, and
// if Barriers::BY_WARP a lane releases a slot for its whole warp.
template <class Barriers, unsigned SLOTS, unsigned SLOT_BYTES> struct Ring {
  unsigned turn = 0; // up to 2 * SLOTS, for the barriers' two phases

  __device__ __forceinline__ unsigned slot() const {
    return turn < SLOTS ? turn : turn - SLOTS;
  }
  __device__ __forceinline__ const unsigned long &full() const {
    return Barriers::full(slot());
  }
  __device__ __forceinline__ const unsigned long &empty() const {
    return Barriers::empty(slot());
  }
  __device__ __forceinline__ void advance() {
    turn = turn + 1 == 2 * SLOTS ? 0 : turn + 1;
  }

  // Each lane makes the copies copy_of(0) to copy_of(ROUNDS - 1), and each round counts as FILLERS
  // arrivals.
  template <int ROUNDS, class CopyOf> __device__ __forceinline__ void fill(CopyOf copy_of) {
    wait_for_phase(empty(), turn < SLOTS);
    unrolled<ROUNDS>([&](int round) {
      begin_copies(copy_of(round), slot() * SLOT_BYTES, address_of_barrier(full()));
    });
    advance();
  }
  __device__ __forceinline__ void fill(Copy copy) {
    fill<1>([&](int) { return copy; });
  }

  // Returns where the next slot is, once it is full.
  __device__ __forceinline__ unsigned wait() const {
    wait_for_phase(full(), turn >= SLOTS);
    return slot() * SLOT_BYTES;
  }

  __device__ __forceinline__ void release() {
    if (Barriers::BY_WARP)
      __syncwarp();
    if (!Barriers::BY_WARP || LANE == 0)
      asm volatile("{.reg .b64 state; mbarrier.arrive.shared.b64 state, [%0];}"
                   :
                   : "r"(address_of_barrier(empty()))
                   : "memory");
    advance();
  }
};

// A ring of slots at the start of shared memory, through which tiles stream in. Warp 0 fills the
// slots ahead of time: by bulk copies on Hopper, and with cp.async elsewhere. Every warp then waits
// for each slot in turn, and releases it.
#pragma once

#include "backend/cuda/copies.cuh"
#include "backend/cuda/tiles/tile.cuh"

constexpr unsigned SLOTS = SHAPE_slots, SLOT_BYTES = SHAPE_slot_bytes;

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

// Bulk copies see what ordinary stores have written only after this.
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
                 : "r"(address_of_barrier(barrier)), "r"(phase % 2)
                 : "memory");
}

struct Ring {
  // A slot is filled again one turn late, so that warp 0 does not wait for another warpgroup.
  static constexpr unsigned LAG = WARPGROUPS > 1 && SLOTS > 2;
  // The next slot to use and to fill, from 0 to 2 * SLOTS - 1 for the barriers' two phases.
  unsigned used = 0, filled = 0;
  unsigned ahead = 0; // slots that are filled and not released; only warp 0 knows

  static __device__ __forceinline__ void set_up() {
    const auto set = [](const unsigned long &barrier, unsigned count) {
      asm volatile("mbarrier.init.shared.b64 [%0], %1;"
                   :
                   : "r"(address_of_barrier(barrier)), "r"(count)
                   : "memory");
    };
    if (THREAD < SLOTS) {
      set(block_state.full[THREAD], FILLERS);
      set(block_state.empty[THREAD], WARPS);
      fence_copies();
    }
  }
  static __device__ __forceinline__ unsigned slot_of(unsigned turn) {
    return turn < SLOTS ? turn : turn - SLOTS;
  }
  static __device__ __forceinline__ void advance(unsigned &turn) {
    turn = turn == 2 * SLOTS - 1 ? 0 : turn + 1;
  }

  // Fills slots with source.next() for as long as source.more(), up to `most` ahead.
  template <class Source>
  __device__ __forceinline__ void fill(Source &source, unsigned most = SLOTS) {
    if (WARP == 0)
#pragma unroll 1
      for (; ahead < most && source.more(); ahead++, advance(filled)) {
        const unsigned slot = slot_of(filled);
        wait_for_phase(block_state.empty[slot], filled < SLOTS);
        begin_copies(source.next(), slot * SLOT_BYTES, address_of_barrier(block_state.full[slot]));
      }
  }

  // Returns where the next slot is, once it is full.
  __device__ __forceinline__ unsigned wait() const {
    wait_for_phase(block_state.full[slot_of(used)], used >= SLOTS);
    return slot_of(used) * SLOT_BYTES;
  }

  template <class Source> __device__ __forceinline__ void release(Source &source) {
    __syncwarp();
    if (LANE == 0)
      asm volatile("{.reg .b64 state; mbarrier.arrive.shared.b64 state, [%0];}"
                   :
                   : "r"(address_of_barrier(block_state.empty[slot_of(used)]))
                   : "memory");
    advance(used);
    ahead--;
    fill(source, SLOTS - LAG);
  }
};

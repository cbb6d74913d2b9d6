// How the threads and blocks of a resident kernel hand things to each other.
#pragma once

#include "backend/cuda/shape.cuh"

constexpr int WARPS = THREADS / 32;
#define LANE ((int)(threadIdx.x % 32))
#define WARP ((int)(threadIdx.x / 32))
#define BLOCK ((int)blockIdx.x)

constexpr int divide_up(int a, int b) {
  return (a + b - 1) / b;
}

// Calls work(0), work(1) and so on, each with a constant, which can index registers.
template <int COUNT, class Work> FORMULA void unrolled(Work work) {
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    work(i);
}

// Deals COUNT items out among WORKERS, and calls work(item) for those of `worker`. A constant
// number of rounds keeps the code short: a step is too brief to wait for instructions from L2.
template <int COUNT, int WORKERS, int UNROLLED = 4, class Work>
FORMULA void deal(int worker, Work work) {
  constexpr int ROUNDS = divide_up(COUNT, WORKERS);
  __builtin_assume(worker >= 0 && worker < WORKERS);
#pragma unroll(ROUNDS <= UNROLLED ? ROUNDS : 1)
  for (int round = 0; round < ROUNDS; round++)
    if (const unsigned item = round * WORKERS + worker; item < COUNT)
      work(item);
}

// ---- Within a warp ----

FORMULA float from_lane_across(float value, int distance) {
  return __shfl_xor_sync(~0u, value, distance);
}

// Over the first COUNT lanes, which all get the result; the next ones must hold a neutral value.
template <int COUNT = 32> FORMULA float warp_sum(float value) {
#pragma unroll
  for (int distance = 1; distance < COUNT && distance < 32; distance *= 2)
    value += from_lane_across(value, distance);
  return value;
}

template <int COUNT> FORMULA float warp_max(float value) {
#pragma unroll
  for (int distance = 1; distance < COUNT && distance < 32; distance *= 2)
    value = fmaxf(value, from_lane_across(value, distance));
  return value;
}

// Two lanes `distance` apart each hold 2 * HALF partial sums. The lower is left with the totals of
// the first half and the upper with those of the second, for half the shuffles of adding them all.
template <int HALF> FORMULA void halve(float *sums, int distance) {
  const bool upper = LANE & distance;
#pragma unroll
  for (int i = 0; i < HALF; i++) {
    const float kept = upper ? sums[HALF + i] : sums[i], sent = upper ? sums[i] : sums[HALF + i];
    sums[i] = kept + from_lane_across(sent, distance);
  }
}

// Each of LANES neighbouring lanes holds COUNT partial sums, and is left with its COUNT / LANES of
// the totals, in order. Both are powers of two.
template <int COUNT, int LANES> FORMULA void share_totals(float *sums) {
  if constexpr (LANES > 1) {
    halve<COUNT / 2>(sums, LANES / 2);
    share_totals<COUNT / 2, LANES / 2>(sums);
  }
}

// The warp's total of sums[LANE % COUNT].
template <int COUNT> FORMULA float fold(float *sums) {
  share_totals<COUNT, COUNT>(sums);
#pragma unroll
  for (int distance = COUNT; distance < 32; distance *= 2)
    sums[0] += from_lane_across(sums[0], distance);
  return sums[0];
}

// ---- From global to shared memory, in the background where the card can ----

// 16 bytes come from the L2 cache, and so may have been written by another block. 4 may not.
template <int BYTES> FORMULA void begin_copy(void *to, const void *from) {
#if __CUDA_ARCH__ >= 800
  const unsigned near = __cvta_generic_to_shared(to);
  if constexpr (BYTES == 16)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"(near), "l"(from) : "memory");
  else
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" : : "r"(near), "l"(from) : "memory");
#else
  *(Floats<BYTES / 4> *)to = *(const Floats<BYTES / 4> *)from;
#endif
}

FORMULA void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" : : : "memory");
#endif
}

// ---- Between blocks: a few numbers ----

// A number travels in one word with the tag of its tile, so its reader needs no barrier.
typedef unsigned long long Letter;

#if __CUDA_ARCH__ >= 700
#define UNCACHED "relaxed.gpu"
#else
#define UNCACHED "volatile"
#endif

FORMULA void post(Letter *box, float value, unsigned tag) {
  const Letter letter = (Letter)tag << 32 | __float_as_uint(value);
  asm volatile("st." UNCACHED ".global.u64 [%0], %1;" : : "l"(box), "l"(letter) : "memory");
}

FORMULA float collect(const Letter *box, unsigned tag) {
  Letter letter;
  do
    asm volatile("ld." UNCACHED ".global.u64 %0, [%1];" : "=l"(letter) : "l"(box) : "memory");
  while ((unsigned)(letter >> 32) != tag);
  return __uint_as_float((unsigned)letter);
}

// ---- Between blocks: whole matrices ----

// A barrier across the grid, in two halves so that there can be work between them.
struct GridBarrier {
  unsigned *arrivals;
  unsigned expected;

  __device__ void arrive() {
    __syncthreads();
    expected += gridDim.x;
    if (THREAD == 0) {
#if __CUDA_ARCH__ >= 700
      asm volatile("red.release.gpu.global.add.u32 [%0], 1;" : : "l"(arrivals) : "memory");
#else
      __threadfence();
      atomicAdd(arrivals, 1);
#endif
    }
  }

  __device__ void wait() const {
    if (THREAD == 0) {
      unsigned seen;
      do {
#if __CUDA_ARCH__ >= 700
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(arrivals) : "memory");
#else
        seen = *(volatile unsigned *)arrivals;
        __threadfence();
#endif
      } while ((int)(seen - expected) < 0);
    }
    __syncthreads();
  }
};

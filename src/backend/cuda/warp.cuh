// How the threads of a block share work out, and add up what they find.
#pragma once

#include "backend/gpu/dialect.h"

// Copies and tensor cores move whole lines at twice the speed of those that straddle two.
extern __shared__ __align__(128) char shared[];

#define LANE ((int)(THREAD_NUMBER % 32))
#define WARP ((int)(THREAD_NUMBER / 32))
#define BLOCK ((int)blockIdx.x)

constexpr int divide_up(int a, int b) {
  return (a + b - 1) / b;
}

// A word's byte as a float. Making it the low bits of 2^23 is faster than a conversion.
FORMULA float byte_of(unsigned word, int index) {
  return __uint_as_float(__byte_perm(word, 0x4b000000, 0x7440 + index)) - 0x1p23f;
}

// Calls work(0), work(1) and so on, each with a constant, which can index registers.
template <int COUNT, class Work> FORMULA void unrolled(Work work) {
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    work(i);
}

// For a long lambda, which the compiler might otherwise call. No wgmma can be under way across a
// call.
#define INLINED __attribute__((always_inline))

template <int NUMBER> struct Constant {
  constexpr operator int() const {
    return NUMBER;
  }
};
// As `unrolled`, where the number must be fit for a template's argument.
template <int COUNT, class Work> FORMULA void for_each_constant(Work work) {
  if constexpr (COUNT > 0) {
    for_each_constant<COUNT - 1>(work);
    work(Constant<COUNT - 1>{});
  }
}

// Calls work(number) with a constant, so that a switch on it stays outside an unrolled loop, whose
// instructions then lie in one run.
template <int COUNT, class Work> FORMULA void with_constant(int number, Work work) {
  if (number == COUNT - 1)
    work(COUNT - 1);
  else if constexpr (COUNT > 1)
    with_constant<COUNT - 1>(number, work);
}

FORMULA void named_barrier(unsigned number, unsigned threads) {
  asm volatile("bar.sync %0, %1;" : : "r"(number), "r"(threads) : "memory");
}

// A strided loop: deals COUNT items out among WORKERS, and calls work(item) for those of `worker`.
// A constant number of rounds keeps the code short: a step is too brief to wait for instructions
// from L2.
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

template <class Number> FORMULA Number from_lane_across(Number value, int distance) {
  return __shfl_xor_sync(~0u, value, distance);
}

// Reduces the first COUNT lanes, which all get the result; the next ones must hold a neutral value.
template <int COUNT = 32, class Number> FORMULA Number warp_sum(Number value) {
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
template <int HALF, class Number> FORMULA void halve(Number *sums, int distance) {
  const bool upper = LANE & distance;
#pragma unroll
  for (int i = 0; i < HALF; i++) {
    const Number kept = upper ? sums[HALF + i] : sums[i], sent = upper ? sums[i] : sums[HALF + i];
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

// What the matmuls of a warpgroup share: how an operand in shared memory is described, and how
// chunks of 16 terms are begun and waited for. Without wgmma, a chunk is done as it is begun.
//
// An operand is made of squares of 8 by 8 numbers, each 128 bytes. `along` is the bytes from one to
// the next along the terms, and `across` to the next across them. Adding 1 to a Descriptor moves it
// by 16 bytes.
//
// Sums must be initialised even where the first chunk replaces them. Otherwise products in a row
// share their PTX registers, and CUDA 13.0's assembler may drop the earlier one as if it were
// unused.
#pragma once

#include "backend/cuda/tensor.cuh"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#define SUMS_16 "%0,%1,%2,%3,%4,%5,%6,%7"
#define SUMS_32 SUMS_16 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define SUMS_48 SUMS_32 ",%16,%17,%18,%19,%20,%21,%22,%23"
#define SUMS_64 SUMS_48 ",%24,%25,%26,%27,%28,%29,%30,%31"
#define FOUR_SUMS(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])

// The shuffle tells the compiler that all lanes agree.
typedef unsigned long Descriptor;
FORMULA Descriptor describe_operand(unsigned square, unsigned along, unsigned across) {
  const unsigned address = __shfl_sync(~0u, (unsigned)__cvta_generic_to_shared(shared) + square, 0);
  return address / 16 | along / 16 << 16 | (Descriptor)(across / 16) << 32;
}

// Keeps the compiler from moving a use of the sums across this point.
template <int COUNT> FORMULA void pin(float *sums) {
  unrolled<COUNT>([&](int i) { asm volatile("" : "+f"(sums[i]) : : "memory"); });
}
FORMULA void begin_chunks() {
  asm volatile("wgmma.fence.sync.aligned;" : : : "memory");
}
FORMULA void end_chunks() {
  asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory");
}
// Until only so many products are under way.
template <int LEFT = 0> FORMULA void wait_for_chunks() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(LEFT) : "memory");
}
// wgmma sees a thread's stores to shared memory only after this, and then a barrier.
FORMULA void publish_tiles() {
  asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
}

#else

typedef unsigned Descriptor; // the row of a square that this lane points ldmatrix to
FORMULA Descriptor describe_operand(unsigned square, unsigned along, unsigned across) {
  return (square + LANE / 8 % 2 * along + LANE / 16 * across) / 16 + LANE % 8;
}

template <int COUNT> FORMULA void pin(float *) {}
FORMULA void begin_chunks() {}
FORMULA void end_chunks() {}
template <int LEFT = 0> FORMULA void wait_for_chunks() {}
FORMULA void publish_tiles() {}

#endif

// Tensor cores round toward zero, so a sum of three or four chunks loses about one unit in the last
// place.
template <int DEEP> constexpr float UNBIAS = DEEP > 2 ? ONE_ULP_MORE : 1;

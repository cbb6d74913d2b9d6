// Copies from global to shared memory, which are asynchronous where the card can.
#pragma once

#include "backend/cuda/warp.cuh"

// A copy of 16 bytes bypasses the L1 cache, so it may read what another block has written; a copy
// of 4 may not. Unless the bytes are `there`, nothing is read and the copy is zeros.
template <int BYTES> FORMULA void begin_copy(void *to, const void *from, bool there = true) {
#if __CUDA_ARCH__ >= 800
  const unsigned near = __cvta_generic_to_shared(to), size = there ? BYTES : 0;
  if constexpr (BYTES == 16)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(near), "l"(from), "r"(size)
                 : "memory");
  else
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;"
                 :
                 : "r"(near), "l"(from), "r"(size)
                 : "memory");
#else
  *(Floats<BYTES / 4> *)to = there ? *(const Floats<BYTES / 4> *)from : Floats<BYTES / 4>{};
#endif
}

FORMULA void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" : : : "memory");
#endif
}

// Calls copy(the widest unit to copy rows in): a quad if every row's are aligned, and else a float.
template <class Copy> FORMULA void with_copy_unit(const float *from, int width, Copy copy) {
  if (width % 4 == 0 && (unsigned long)from % 16 == 0)
    copy(Quad{});
  else
    copy(Floats<1>{});
}

// Prefetches the line at an address into the L2 cache.
FORMULA void prefetch_line(const void *at) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(at));
}

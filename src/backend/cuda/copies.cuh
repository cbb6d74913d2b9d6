// Copies from global to shared memory, which go on in the background where the card can.
#pragma once

#include "backend/cuda/warp.cuh"

// 16 bytes come from the L2 cache, and so may have been written by another block. 4 may not.
// Unless they are `there`, nothing is read and the copy is zeros.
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

// Where a number is, counted from the start of its array; or that it is a zero of the padding.
struct Source {
  long at;
  bool there;
};

// A block begins to fill to[HEIGHT][WIDTH], whose rows are PITCH apart, from find(row, column).
// `whole` says that each quad of a row lies together, a multiple of four from the array's start.
template <int HEIGHT, int WIDTH, int PITCH, int THREADS, class Find>
FORMULA void copy_matrix(float *to, const float *from, bool whole, Find find) {
  const auto copy = [&](auto piece) {
    constexpr int BYTES = sizeof piece, EACH = BYTES / 4, PIECES = WIDTH / EACH;
    deal<HEIGHT * PIECES, THREADS>(THREAD, [&](unsigned i) {
      const unsigned row = i / PIECES, column = i % PIECES * EACH;
      const Source source = find(row, column);
      begin_copy<BYTES>(to + row * PITCH + column, from + (source.there ? source.at : 0),
                        source.there);
    });
  };
  if constexpr (WIDTH % 4 == 0 && PITCH % 4 == 0)
    if (whole && (unsigned long)from % 16 == 0)
      return copy(Quad{});
  copy(Floats<1>{});
}

// Asks for the line at an address to be brought as far as the L2 cache.
FORMULA void prefetch_line(const void *at) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(at));
}

// Makes one of the walk's kernels the entry of a module, so that the others are never compiled.
#pragma once

#include "backend/gpu/common.cl"

// Programmatic dependent launch: from Hopper on, a kernel may be launched while the one before it
// is ending, and waits here.
FORMULA void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" : : : "memory");
#endif
}

// `groups` blocks of the kernel fit in a multiprocessor's registers. With two, one works while the
// other waits.
#define ENTRY(name, threads, groups, ...)                                                          \
  namespace entry {                                                                                \
  extern "C" __global__ __launch_bounds__(threads, groups) void name(PARAMETERS) {                 \
    wait_for_previous_kernel();                                                                    \
    ::__VA_ARGS__(ARGUMENTS);                                                                      \
  }                                                                                                \
  }

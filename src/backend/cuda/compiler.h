/* Compiles the embedded kernel sources with NVRTC, through the cache. Needs no card. */
#ifndef MN_COMPILER_H
#define MN_COMPILER_H

#include "backend/gpu/sources.h"
#include "base/base.h"

#include <limits.h>

/* A copy of NVRTC that suits a driver and a card. */
typedef struct {
  char path[PATH_MAX];
  int64_t size, modified; /* of that file */
  int major, minor;
  int target; /* the compute capability to compile for, times ten */
} Compiler;

/* Whether it compiles for Hopper's own target, which NVRTC has from version 12 on. */
static inline bool has_wgmma(const Compiler *compiler) {
  return compiler->target == 90 && compiler->major >= 12;
}

/* Finds the newest NVRTC that a driver for CUDA `driver_major` can run the code of. Loading NVRTC
 * takes longer than most jobs, so the answer is cached for as long as its file is unchanged. */
Status mn_compiler_find(int driver_major, int generation, Compiler *compiler);

/* The machine code of some sources, which may include the embedded files. They are compiled in
 * parallel. Free the cubins even after a failure. */
Status mn_compile(const Compiler *compiler, size_t count, const char *const *sources,
                  void **cubins);

#endif

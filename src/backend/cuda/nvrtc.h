/* NVRTC, loaded at run time. */
#ifndef MN_NVRTC_H
#define MN_NVRTC_H

#include "base/base.h"

#define STRINGS const char *const *
#define NVRTC_CALLS(X)                                                                             \
  X(nvrtcVersion, int *, int *)                                                                    \
  X(nvrtcGetNumSupportedArchs, int *)                                                              \
  X(nvrtcGetSupportedArchs, int *)                                                                 \
  X(nvrtcCreateProgram, void **, const char *, const char *, int, STRINGS, STRINGS)                \
  X(nvrtcCompileProgram, void *, int, STRINGS)                                                     \
  X(nvrtcGetProgramLogSize, void *, size_t *)                                                      \
  X(nvrtcGetProgramLog, void *, char *)                                                            \
  X(nvrtcGetCUBINSize, void *, size_t *)                                                           \
  X(nvrtcGetCUBIN, void *, char *)                                                                 \
  X(nvrtcDestroyProgram, void **)

typedef struct {
#define X(name, ...) int (*name)(__VA_ARGS__);
  NVRTC_CALLS(X)
#undef X
} Nvrtc;

/* Loads the library of that name or path, with its built-ins, for good. Sets *file to its path. */
Status mn_nvrtc_load(const char *name, Nvrtc *nvrtc, const char **file);

/* The folders to look in, in order and with colons between them, for free(). An empty one stands
 * for the loader's own search. */
Status mn_nvrtc_folders(char **folders);

#endif

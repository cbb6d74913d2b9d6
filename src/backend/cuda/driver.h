/* The CUDA driver, loaded at run time, so that minnow builds and runs without it. */
#ifndef MN_DRIVER_H
#define MN_DRIVER_H

#include "base/base.h"

enum { MAX_CARDS = 64 }; /* that can be used */

typedef uint64_t DevicePointer;

/* The driver's CUDA_MEMCPY2D. */
typedef struct {
  size_t x, y;
  int memory_type;
  const void *host;
  DevicePointer device;
  void *array;
  size_t pitch;
} CopyEnd;
typedef struct {
  CopyEnd from, to;
  size_t width, height;
} Copy2D;

/* The driver's CUlaunchAttribute and CUlaunchConfig. */
typedef struct {
  int id, padding, value[16];
} LaunchAttribute;
typedef struct {
  unsigned grid[3], block[3], shared_bytes;
  void *stream;
  const LaunchAttribute *attributes;
  unsigned attribute_count;
} LaunchConfig;

enum {
  CU_LAUNCH_COOPERATIVE = 2,
  CU_LAUNCH_CLUSTER_SIZE = 4,
  CU_LAUNCH_PROGRAMMATIC_SERIALIZATION = 6,
  CU_MEMORY_HOST = 1,
  CU_MEMORY_DEVICE = 2,
  CU_STREAM_NON_BLOCKING = 1,
  CU_CAPTURE_THREAD_LOCAL = 1,
  CU_EVENT_DISABLE_TIMING = 2,
  CU_FUNCTION_LOCAL_BYTES = 3,
  CU_FUNCTION_MAX_DYNAMIC_SHARED = 8,
  CU_FUNCTION_LARGE_CLUSTERS = 14,
  CU_DEVICE_CLOCK_KHZ = 13,
  CU_DEVICE_MULTIPROCESSORS = 16,
  CU_DEVICE_INTEGRATED = 18,
  CU_DEVICE_MEMORY_CLOCK_KHZ = 36,
  CU_DEVICE_MEMORY_BUS_BITS = 37,
  CU_DEVICE_MAJOR = 75,
  CU_DEVICE_MINOR = 76,
  CU_DEVICE_COOPERATIVE_LAUNCH = 95,
  CU_DEVICE_MAX_SHARED_OPT_IN = 97,
};

/* As they are in CUDA 11.4, whatever the driver's version. Each returns 0 or an error's number. */
#define GRID unsigned, unsigned, unsigned, unsigned, unsigned, unsigned
#define DRIVER_CALLS(X)                                                                            \
  X(cuInit, unsigned)                                                                              \
  X(cuDriverGetVersion, int *)                                                                     \
  X(cuGetErrorString, int, const char **)                                                          \
  X(cuDeviceGetCount, int *)                                                                       \
  X(cuDeviceGet, int *, int)                                                                       \
  X(cuDeviceGetName, char *, int, int)                                                             \
  X(cuDeviceGetAttribute, int *, int, int)                                                         \
  X(cuDeviceGetPCIBusId, char *, int, int)                                                         \
  X(cuDeviceTotalMem, size_t *, int)                                                               \
  X(cuDevicePrimaryCtxRetain, void **, int)                                                        \
  X(cuDevicePrimaryCtxRelease, int)                                                                \
  X(cuCtxPushCurrent, void *)                                                                      \
  X(cuCtxPopCurrent, void **)                                                                      \
  X(cuMemGetInfo, size_t *, size_t *)                                                              \
  X(cuMemAlloc, DevicePointer *, size_t)                                                           \
  X(cuMemFree, DevicePointer)                                                                      \
  X(cuMemsetD8Async, DevicePointer, unsigned char, size_t, void *)                                 \
  X(cuMemcpyHtoDAsync, DevicePointer, const void *, size_t, void *)                                \
  X(cuMemcpyDtoHAsync, void *, DevicePointer, size_t, void *)                                      \
  X(cuMemcpy2DAsync, const Copy2D *, void *)                                                       \
  X(cuStreamCreate, void **, unsigned)                                                             \
  X(cuStreamSynchronize, void *)                                                                   \
  X(cuStreamDestroy, void *)                                                                       \
  X(cuStreamWaitEvent, void *, void *, unsigned)                                                   \
  X(cuEventCreate, void **, unsigned)                                                              \
  X(cuEventRecord, void *, void *)                                                                 \
  X(cuEventElapsedTime, float *, void *, void *)                                                   \
  X(cuEventDestroy, void *)                                                                        \
  X(cuStreamBeginCapture, void *, int)                                                             \
  X(cuStreamEndCapture, void *, void **)                                                           \
  X(cuGraphInstantiateWithFlags, void **, void *, unsigned long long)                              \
  X(cuGraphLaunch, void *, void *)                                                                 \
  X(cuGraphDestroy, void *)                                                                        \
  X(cuGraphExecDestroy, void *)                                                                    \
  X(cuModuleLoadData, void **, const void *)                                                       \
  X(cuModuleGetFunction, void **, void *, const char *)                                            \
  X(cuModuleUnload, void *)                                                                        \
  X(cuFuncGetAttribute, int *, int, void *)                                                        \
  X(cuFuncSetAttribute, void *, int, int)                                                          \
  X(cuLaunchKernel, void *, GRID, unsigned, void *, void **, void **)                              \
  X(cuLaunchCooperativeKernel, void *, GRID, unsigned, void *, void **)

typedef struct {
#define X(name, ...) int (*name)(__VA_ARGS__);
  DRIVER_CALLS(X)
#undef X
  /* NULL before CUDA 12.3, the first whose graphs keep programmatic dependent launches. */
  int (*cuLaunchKernelEx)(const LaunchConfig *, void *, void **, void **);
  int (*cuOccupancyMaxActiveClusters)(int *, void *, const LaunchConfig *);
} Driver;

/* Filled in once mn_cuda_start has succeeded. */
extern Driver mn_driver;

/* Loads and starts the driver, once for the process. MINNOW_NO_DEVICE says why it cannot. */
Status mn_cuda_start(void);
Status mn_cuda_check(int result, const char *call);
#define CUDA(name, ...) mn_cuda_check(mn_driver.name(__VA_ARGS__), #name)

/* Takes a reference to a card's primary context, or says why the card cannot be used: another
 * process may have all its memory, or have it in exclusive mode. */
Status mn_cuda_retain(int index, int *card, void **context);
/* Makes a card's primary context current, and then puts back the one that the caller's thread had.
 * The context is shared with any other user of CUDA in the process, and is kept until it ends. */
Status mn_cuda_enter(int index);
Status mn_cuda_leave(Status status);
/* Evaluates to the status of `call`, made in that context. */
#define ON_CARD(index, call) (mn_cuda_enter(index) ? MINNOW_NO_DEVICE : mn_cuda_leave(call))
/* Since minnow last entered the card's context, in this process; infinite if it never has. */
double mn_cuda_unused_seconds(int index);

/* In the current context. Says how much is free if that is too little. */
Status mn_cuda_allocate(double bytes, DevicePointer *memory);

#endif

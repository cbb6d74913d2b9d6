/* OpenCL 1.2, loaded at run time so that minnow builds and runs without it, and its devices. */
#ifndef MN_OPENCL_LIBRARY_H
#define MN_OPENCL_LIBRARY_H

#include "base/base.h"

enum {
  CL_PLATFORM_VERSION = 0x0901,
  CL_PLATFORM_NAME = 0x0902,
  CL_DEVICE_TYPE = 0x1000,
  CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
  CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
  CL_DEVICE_MAX_WORK_ITEM_SIZES = 0x1005,
  CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
  CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
  CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
  CL_DEVICE_AVAILABLE = 0x1027,
  CL_DEVICE_COMPILER_AVAILABLE = 0x1028,
  CL_DEVICE_NAME = 0x102B,
  CL_DRIVER_VERSION = 0x102D,
  CL_DEVICE_OPENCL_C_VERSION = 0x103D,
  CL_PROGRAM_BINARY_SIZES = 0x1165,
  CL_PROGRAM_BINARIES = 0x1166,
  CL_PROGRAM_BUILD_LOG = 0x1183,
  CL_PROFILING_COMMAND_START = 0x1282,
  CL_PROFILING_COMMAND_END = 0x1283,

  CL_DEVICE_TYPE_CPU = 1 << 1,
  CL_DEVICE_TYPE_GPU = 1 << 2,
  CL_MEM_READ_WRITE = 1 << 0,
  CL_QUEUE_PROFILING_ENABLE = 1 << 1,

  CL_INVALID_WORK_GROUP_SIZE = -54,
};

/* Handles are all `void *`. A call returns 0 or an error's number, or else a handle and has the
 * number as its last argument. */
#define INFO unsigned, size_t, void *, size_t *
#define EVENTS unsigned, void *const *, void **
#define SIZES const size_t *
#define OPENCL_CALLS(X)                                                                            \
  X(int, clGetPlatformIDs, unsigned, void **, unsigned *)                                          \
  X(int, clGetPlatformInfo, void *, INFO)                                                          \
  X(int, clGetDeviceIDs, void *, uint64_t, unsigned, void **, unsigned *)                          \
  X(int, clGetDeviceInfo, void *, INFO)                                                            \
  X(void *, clCreateContext, const intptr_t *, unsigned, void *const *, void *, void *, int *)     \
  X(void *, clCreateCommandQueue, void *, void *, uint64_t, int *)                                 \
  X(int, clFinish, void *)                                                                         \
  X(int, clReleaseCommandQueue, void *)                                                            \
  X(void *, clCreateBuffer, void *, uint64_t, size_t, void *, int *)                               \
  X(int, clReleaseMemObject, void *)                                                               \
  X(int, clEnqueueFillBuffer, void *, void *, const void *, size_t, size_t, size_t, EVENTS)        \
  X(int, clEnqueueWriteBuffer, void *, void *, unsigned, size_t, size_t, const void *, EVENTS)     \
  X(int, clEnqueueReadBuffer, void *, void *, unsigned, size_t, size_t, void *, EVENTS)            \
  X(void *, clCreateProgramWithSource, void *, unsigned, const char **, SIZES, int *)              \
  X(void *, clCreateProgramWithBinary, void *, unsigned, void *const *, SIZES, void *const *,      \
    int *, int *)                                                                                  \
  X(int, clBuildProgram, void *, unsigned, void *const *, const char *, void *, void *)            \
  X(int, clGetProgramInfo, void *, INFO)                                                           \
  X(int, clGetProgramBuildInfo, void *, void *, INFO)                                              \
  X(int, clReleaseProgram, void *)                                                                 \
  X(void *, clCreateKernel, void *, const char *, int *)                                           \
  X(int, clSetKernelArg, void *, unsigned, size_t, const void *)                                   \
  X(int, clReleaseKernel, void *)                                                                  \
  X(int, clEnqueueNDRangeKernel, void *, void *, unsigned, SIZES, SIZES, SIZES, EVENTS)            \
  X(int, clGetEventProfilingInfo, void *, INFO)                                                    \
  X(int, clReleaseEvent, void *)

typedef struct {
#define X(type, name, ...) type (*name)(__VA_ARGS__);
  OPENCL_CALLS(X)
#undef X
} Opencl;

/* Filled in once mn_opencl_start has succeeded. */
extern Opencl mn_opencl;

Status mn_opencl_check(int result, const char *call);
#define CL(name, ...) mn_opencl_check(mn_opencl.name(__VA_ARGS__), #name)
/* For the calls that return a handle. */
extern _Thread_local int mn_opencl_result;
#define CL_CREATE(handle, name, ...)                                                               \
  ((handle) = mn_opencl.name(__VA_ARGS__, &mn_opencl_result),                                      \
   mn_opencl_check(mn_opencl_result, #name))

/* A device of any platform; or with no id, a platform that has none. */
typedef struct {
  void *platform, *id;
  uint64_t type;
  /* Made by mn_opencl_open, and kept until the process ends: */
  void *context, *upload_queue;
} Unit;

/* Finds the devices, once for the process, and numbers them with the GPUs first and the empty
 * platforms last. MINNOW_NO_DEVICE says why there are none. */
Status mn_opencl_start(void);
/* NULL past the last. */
const Unit *mn_opencl_unit(int index);
Status mn_opencl_open(int index, const Unit **unit);

/* What the driver says of a device, or of its platform. Empty, or 0, if it does not. */
Phrase mn_opencl_text(const Unit *unit, unsigned name);
uint64_t mn_opencl_number(const Unit *unit, unsigned name);

/* Refuses more than the device allows in a buffer, naming `what` it was for and the `cure`. */
Status mn_opencl_allocate(const Unit *unit, double bytes, const char *what, const char *cure,
                          void **buffer);

#endif

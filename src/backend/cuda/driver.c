/* Loads the driver, keeps each card's context, and turns its errors into ours. */
#include "backend/cuda/driver.h"

#include "base/host.h"
#include "base/thread.h"

#include <dlfcn.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { API_VERSION = 11040, EARLY_LAUNCH_VERSION = 12030 };
enum { OUT_OF_MEMORY = 2, NO_CARD = 100 };

Driver mn_driver;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static char trouble[512]; /* why the driver could not be started */
static pid_t starter;
static _Atomic double used_at[MAX_CARDS];

static const char *describe(int result) {
  const char *text = NULL;
  mn_driver.cuGetErrorString(result, &text);
  return text ? text : "an unknown error";
}

static Status load(void *unused) {
  (void)unused;
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return FAIL(MINNOW_NO_DEVICE, "there is no NVIDIA driver (%s); install one to use a card",
                dlerror());
  int (*resolve)(const char *, void **, int, uint64_t);
  *(void **)&resolve = dlsym(library, "cuGetProcAddress");
#define X(name, ...) {#name, (void **)&mn_driver.name},
  const struct {
    const char *name;
    void **slot;
  } calls[] = {DRIVER_CALLS(X)};
#undef X
  for (size_t i = 0; i < COUNT(calls); i++)
    if (!resolve || resolve(calls[i].name, calls[i].slot, API_VERSION, 0) || !*calls[i].slot)
      return FAIL(MINNOW_NO_DEVICE,
                  "the NVIDIA driver has no %s; install one for CUDA 11.4 or later", calls[i].name);
  int version = 0;
  mn_driver.cuDriverGetVersion(&version);
  if (version >= EARLY_LAUNCH_VERSION &&
      !resolve("cuOccupancyMaxActiveClusters", (void **)&mn_driver.cuOccupancyMaxActiveClusters,
               EARLY_LAUNCH_VERSION, 0))
    resolve("cuLaunchKernelEx", (void **)&mn_driver.cuLaunchKernelEx, EARLY_LAUNCH_VERSION, 0);
  int result = mn_driver.cuInit(0);
  if (result == NO_CARD)
    return FAIL(MINNOW_NO_DEVICE, "the NVIDIA driver finds no card%s",
                getenv("CUDA_VISIBLE_DEVICES") ? " among CUDA_VISIBLE_DEVICES" : "");
  if (result)
    return FAIL(MINNOW_NO_DEVICE, "the NVIDIA driver did not start: %s", describe(result));
  return MINNOW_OK;
}

static void start(void) {
  starter = getpid();
  if (mn_call_on_large_stack(load, NULL))
    snprintf(trouble, sizeof trouble, "%s", minnow_error());
}

Status mn_cuda_start(void) {
  pthread_once(&once, start);
  if (*trouble)
    return FAIL(MINNOW_NO_DEVICE, "%s", trouble);
  if (getpid() != starter)
    return FAIL(MINNOW_NO_DEVICE, "the NVIDIA driver was started before this process was forked, "
                                  "and does not work in the child");
  return MINNOW_OK;
}

Status mn_cuda_check(int result, const char *call) {
  if (!result)
    return MINNOW_OK;
  return FAIL(result == OUT_OF_MEMORY ? MINNOW_NO_MEMORY : MINNOW_DEVICE_FAILED,
              "the GPU failed in %s: %s", call, describe(result));
}

static Status check_usable(int index, int result) {
  return result ? FAIL(MINNOW_NO_DEVICE, "cuda:%d cannot be used: %s", index, describe(result))
                : MINNOW_OK;
}

Status mn_cuda_retain(int index, int *card, void **context) {
  TRY(check_usable(index, mn_driver.cuDeviceGet(card, index)));
  return check_usable(index, mn_driver.cuDevicePrimaryCtxRetain(context, *card));
}

Status mn_cuda_enter(int index) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static void *contexts[MAX_CARDS];
  int card;
  pthread_mutex_lock(&lock);
  void *context = contexts[index];
  Status status = context ? MINNOW_OK : mn_cuda_retain(index, &card, &context);
  if (!status)
    contexts[index] = context;
  pthread_mutex_unlock(&lock);
  TRY(status);
  atomic_store_explicit(&used_at[index], mn_seconds(), memory_order_relaxed);
  return check_usable(index, mn_driver.cuCtxPushCurrent(context));
}

Status mn_cuda_leave(Status status) {
  void *context;
  mn_driver.cuCtxPopCurrent(&context);
  return status;
}

double mn_cuda_unused_seconds(int index) {
  double then = used_at[index];
  return then ? mn_seconds() - then : INFINITY;
}

Status mn_cuda_allocate(double bytes, DevicePointer *memory) {
  size_t available, total;
  Status status = CUDA(cuMemAlloc, memory, (size_t)bytes);
  if (status == MINNOW_NO_MEMORY && !mn_driver.cuMemGetInfo(&available, &total))
    return FAIL(status, "the job needs another %s of the GPU's memory, and %s is free",
                mn_bytes_text(bytes).text, mn_bytes_text((double)available).text);
  return status;
}

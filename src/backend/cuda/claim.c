/* Asks NVML how much a card works, and the driver how much of its memory is free.
 *
 * NVML's utilisation is that of the last sample period, of up to a second, whoever's the work was:
 * this process's, or that of a command which has just ended. Its list of processes cannot tell them
 * apart, since a container hides or renumbers them. So a card is busy only if its utilisation stays
 * high for longer than that explains, while minnow leaves it alone. */
#include "backend/cuda/claim.h"

#include "backend/cuda/driver.h"
#include "base/host.h"
#include "base/thread.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <unistd.h>

enum { BUSY_PERCENT = 50, POLL_MICROSECONDS = 50000 };
#define SETTLING_SECONDS 1.6 /* work can show as BUSY_PERCENT for one and a half periods */
/* For so long after a card was seen busy, one sample confirms it. */
#define STILL_BUSY_SECONDS 10.0
#define SPARE_BYTES 64e6 /* for a job's kernels and graphs */

/* NVML's nvmlUtilization_t, in percent. */
typedef struct {
  unsigned gpu, memory;
} Utilization;

static struct {
  bool started;
  int (*find_card)(const char *bus_id, void **card);
  int (*get_utilization)(void *card, Utilization *utilization);
} nvml;

/* It stays loaded. A Jetson may have none, and nor may a container. */
static void start_nvml(void) {
  void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
  int (*initialize)(void);
  nvml.started =
      library && (*(void **)&initialize = dlsym(library, "nvmlInit_v2")) &&
      (*(void **)&nvml.find_card = dlsym(library, "nvmlDeviceGetHandleByPciBusId_v2")) &&
      (*(void **)&nvml.get_utilization = dlsym(library, "nvmlDeviceGetUtilizationRates")) &&
      !initialize();
}

/* In percent; 0 if NVML cannot say, as for a MIG instance. NVML numbers the cards in its own way,
 * whatever CUDA_VISIBLE_DEVICES says, so the card is found by its place on the bus. */
static unsigned utilization_of(int index) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_nvml);
  int card;
  char bus_id[32];
  void *handle;
  Utilization utilization;
  if (!nvml.started || mn_driver.cuDeviceGet(&card, index) ||
      mn_driver.cuDeviceGetPCIBusId(bus_id, sizeof bus_id, card) ||
      nvml.find_card(bus_id, &handle) || nvml.get_utilization(handle, &utilization))
    return 0;
  return utilization.gpu;
}

static Status watch(void *context) {
  static _Atomic double busy_until[MAX_CARDS];
  const int index = *(int *)context;
  const double begun = mn_seconds();
  for (unsigned percent; mn_cuda_unused_seconds(index) > SETTLING_SECONDS &&
                         (percent = utilization_of(index)) >= BUSY_PERCENT;) {
    if (begun < busy_until[index] || mn_seconds() > begun + SETTLING_SECONDS) {
      busy_until[index] = mn_seconds() + STILL_BUSY_SECONDS;
      return FAIL(MINNOW_NO_DEVICE, "cuda:%d is busy: other work takes %u%% of its time", index,
                  percent);
    }
    usleep(POLL_MICROSECONDS);
  }
  busy_until[index] = 0;
  return MINNOW_OK;
}

Status mn_cuda_check_idle(const Device *device) {
  int index = device->index;
  return mn_call_on_large_stack(watch, &index);
}

/* In the card's context. An integrated GPU has the host's memory, in which the driver counts the
 * page cache as taken, and which must hold the host's copy of everything too. */
static Status measure(const Device *device, double bytes, double *available) {
  size_t unused, total;
  TRY(CUDA(cuMemGetInfo, &unused, &total));
  *available = device->integrated ? (double)min_size(total, mn_host_memory()) / 2 : (double)unused;
  if (!bytes || bytes + SPARE_BYTES <= *available)
    return MINNOW_OK;
  return FAIL(MINNOW_NO_MEMORY, "cuda:%d is full: the job needs %s of its memory, and %s is free",
              device->index, mn_bytes_text(bytes + SPARE_BYTES).text,
              mn_bytes_text(*available).text);
}

/* A context takes hundreds of megabytes, so one that is made only to ask is not kept. */
Status mn_cuda_claim(const Device *device, double bytes, double *available) {
  int card;
  void *context;
  TRY(mn_cuda_retain(device->index, &card, &context));
  Status status = CUDA(cuCtxPushCurrent, context);
  if (!status)
    status = mn_cuda_leave(measure(device, bytes, available));
  if (!status)
    status = ON_CARD(device->index, MINNOW_OK); /* which keeps the context */
  mn_driver.cuDevicePrimaryCtxRelease(card);
  return status;
}

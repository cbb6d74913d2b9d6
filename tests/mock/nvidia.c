/* Stands in for the CUDA driver, NVML and NVRTC on a machine with no card. The numbers are those of
 * cuda.h and nvml.h. The driver's calls that are not here succeed and do nothing. */
#include "nvidia.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CARDS = 8, OUT_OF_MEMORY = 2 };

MockNvidia mock_nvidia = {.card = MOCK_H100};

static int succeed(void) {
  return 0;
}

static int get_version(int *version) {
  *version = 13000;
  return 0;
}

static int get_error_string(int error, const char **text) {
  *text = error == OUT_OF_MEMORY ? "out of memory"
                                 : "CUDA-capable device(s) is/are busy or unavailable";
  return 0;
}

static int get_count(int *count) {
  *count = CARDS;
  return 0;
}

static int get_card(int *card, int index) {
  *card = index;
  return 0;
}

static int get_name(char *name, int size, int card) {
  return snprintf(name, (size_t)size, "Mock %d", card) < 0;
}

static int get_bus_id(char *id, int size, int card) {
  return snprintf(id, (size_t)size, "0000:%02d:00.0", card) < 0;
}

static int get_attribute(int *value, int attribute, int number) {
  (void)number;
  const MockCard *card = &mock_nvidia.card;
  const int values[] = {[13] = card->clock_khz,       [16] = card->multiprocessors,
                        [18] = card->integrated,      [36] = card->memory_clock_khz,
                        [37] = card->memory_bus_bits, [75] = card->major,
                        [76] = card->minor,           [95] = true, /* cooperative launches */
                        [97] = card->shared_bytes};
  *value = values[attribute];
  return 0;
}

static int get_total_memory(size_t *bytes, int card) {
  (void)card;
  *bytes = mock_nvidia.card.total_bytes;
  return 0;
}

static int get_memory(size_t *free_bytes, size_t *total_bytes) {
  *free_bytes = mock_nvidia.card.free_bytes;
  return get_total_memory(total_bytes, 0);
}

static int copy_to_host(void *to, unsigned long long from, size_t size, void *stream) {
  (void)from, (void)stream;
  memset(to, 0, size);
  return 0;
}

static int retain_context(void **context, int card) {
  (void)card;
  *context = &mock_nvidia;
  mock_nvidia.contexts += !mock_nvidia.context_error;
  return mock_nvidia.context_error;
}

static int release_context(int card) {
  (void)card;
  mock_nvidia.contexts--;
  return 0;
}

#pragma GCC visibility push(default)

int cuGetProcAddress(const char *name, void (**call)(void), int version, unsigned long flags) {
  (void)version, (void)flags;
#define CALL(name_, call_)                                                                         \
  { .name = #name_, .call = (void (*)(void))(call_) }
  const struct {
    const char *name;
    void (*call)(void);
  } calls[] = {CALL(cuDriverGetVersion, get_version),
               CALL(cuGetErrorString, get_error_string),
               CALL(cuDeviceGetCount, get_count),
               CALL(cuDeviceGet, get_card),
               CALL(cuDeviceGetName, get_name),
               CALL(cuDeviceGetPCIBusId, get_bus_id),
               CALL(cuDeviceGetAttribute, get_attribute),
               CALL(cuDeviceTotalMem, get_total_memory),
               CALL(cuMemGetInfo, get_memory),
               CALL(cuMemcpyDtoHAsync, copy_to_host),
               CALL(cuDevicePrimaryCtxRetain, retain_context),
               CALL(cuDevicePrimaryCtxRelease, release_context)};
  *call = (void (*)(void))succeed;
  for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
    if (!strcmp(name, calls[i].name))
      *call = calls[i].call;
  return 0;
}

/* ---- NVML ---- */

int nvmlInit_v2(void) {
  return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *id, const int **handle) {
  static const int cards[CARDS] = {0, 1, 2, 3, 4, 5, 6, 7};
  *handle = &cards[strtol(id + strlen("0000:"), NULL, 10)];
  return 0;
}

int nvmlDeviceGetUtilizationRates(const int *card, unsigned percents[2]) {
  bool busy = *card == mock_nvidia.busy_card && mock_nvidia.busy_samples;
  mock_nvidia.busy_samples -= busy;
  percents[0] = percents[1] = busy ? 97 : 3;
  return mock_nvidia.nvml_error;
}

/* ---- NVRTC, whose every program is one byte ---- */

static const int targets[] = {53, 75, 80, 86, 87, 90};

int nvrtcVersion(int *major, int *minor) {
  *major = 12, *minor = 0;
  return 0;
}

int nvrtcGetNumSupportedArchs(int *count) {
  *count = sizeof targets / sizeof *targets;
  return 0;
}

int nvrtcGetSupportedArchs(int *list) {
  memcpy(list, targets, sizeof targets);
  return 0;
}

int nvrtcGetCUBINSize(void *program, size_t *size) {
  (void)program;
  *size = 1;
  return 0;
}

#define SUCCEEDS(name) int name(void) __attribute__((alias("succeed")))
SUCCEEDS(nvrtcCreateProgram);
SUCCEEDS(nvrtcCompileProgram);
SUCCEEDS(nvrtcGetProgramLogSize);
SUCCEEDS(nvrtcGetProgramLog);
SUCCEEDS(nvrtcGetCUBIN);
SUCCEEDS(nvrtcDestroyProgram);

#pragma GCC visibility pop

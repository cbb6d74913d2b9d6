/* Loads OpenCL, lists its devices, keeps their contexts, and turns its errors into ours. */
#include "backend/opencl/library.h"

#include "base/host.h"
#include "base/thread.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_PLATFORMS = 16, MOST_UNITS = 64, CONTEXT_PLATFORM = 0x1084 };
#define ANY_TYPE 0xffffffffU

Opencl mn_opencl;
_Thread_local int mn_opencl_result;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static char trouble[512]; /* why there are no devices */
static pid_t starter;
static Unit units[MOST_UNITS];
static int unit_count;

Status mn_opencl_check(int result, const char *call) {
  static const char *const causes[] = {[2] = "the device is not available",
                                       [4] = "the device is out of memory",
                                       [5] = "the device is out of resources",
                                       [6] = "the host is out of memory",
                                       [54] =
                                           "the kernel cannot have that many threads in a group"};
  if (!result)
    return MINNOW_OK;
  const char *cause = (unsigned)-result < COUNT(causes) ? causes[-result] : NULL;
  return FAIL(result == -4 || result == -6 ? MINNOW_NO_MEMORY : MINNOW_DEVICE_FAILED,
              "OpenCL failed in %s with error %d%s%s%s", call, result, cause ? ": " : "",
              cause ? cause : "",
              result == CL_INVALID_WORK_GROUP_SIZE
                  ? "; MINNOW_OPENCL_GROUP can lower that to 128 or 64"
                  : "");
}

static Status load(void) {
  void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_GLOBAL);
  if (!library)
    return FAIL(MINNOW_NO_DEVICE,
                "there is no OpenCL library (%s); install one, such as Debian's "
                "ocl-icd-libopencl1, and your device's driver",
                dlerror());
    /* Not from `library` alone: a checker or a tracer puts its own calls before that one's. */
#define X(type, name, ...)                                                                         \
  if (!(*(void **)&mn_opencl.name = dlsym(RTLD_DEFAULT, #name)))                                   \
    return FAIL(MINNOW_NO_DEVICE,                                                                  \
                "the OpenCL library has no " #name "; install one for OpenCL 1.2 or later");
  OPENCL_CALLS(X)
#undef X
  return MINNOW_OK;
}

typedef enum { GPUS, OTHERS, EMPTY_PLATFORMS } Kind;

static void add_units(void *platform, Kind kind) {
  void *ids[MOST_UNITS];
  unsigned count = 0;
  if (mn_opencl.clGetDeviceIDs(platform, ANY_TYPE, MOST_UNITS, ids, &count))
    count = 0;
  if (!count && kind == EMPTY_PLATFORMS && unit_count < MOST_UNITS)
    units[unit_count++] = (Unit){.platform = platform};
  for (size_t i = 0; i < min_size(count, MOST_UNITS) && unit_count < MOST_UNITS; i++) {
    Unit unit = {.platform = platform, .id = ids[i]};
    unit.type = mn_opencl_number(&unit, CL_DEVICE_TYPE);
    if (kind == (unit.type & CL_DEVICE_TYPE_GPU ? GPUS : OTHERS))
      units[unit_count++] = unit;
  }
}

static Status find_units(void) {
  void *platforms[MOST_PLATFORMS];
  unsigned count = 0;
  const char *vendors = mn_environment("OCL_ICD_VENDORS");
  if (mn_opencl.clGetPlatformIDs(MOST_PLATFORMS, platforms, &count) || !count)
    return FAIL(MINNOW_NO_DEVICE,
                "there is no OpenCL platform%s%s%s install your GPU's OpenCL driver, or for the "
                "processor PoCL (Debian's pocl-opencl-icd)",
                vendors ? " in OCL_ICD_VENDORS=" : "", vendors ? mn_excerpt(vendors).text : "",
                vendors ? "; correct or unset that, or" : ";");
  for (Kind kind = GPUS; kind <= EMPTY_PLATFORMS; kind++)
    for (size_t i = 0; i < min_size(count, MOST_PLATFORMS); i++)
      add_units(platforms[i], kind);
  return MINNOW_OK;
}

static Status load_and_find_units(void *unused) {
  (void)unused;
  TRY(load());
  return find_units();
}

static void start(void) {
  starter = getpid();
  if (mn_call_on_large_stack(load_and_find_units, NULL))
    snprintf(trouble, sizeof trouble, "%s", minnow_error());
}

Status mn_opencl_start(void) {
  pthread_once(&once, start);
  if (*trouble)
    return FAIL(MINNOW_NO_DEVICE, "%s", trouble);
  if (getpid() != starter)
    return FAIL(MINNOW_NO_DEVICE, "OpenCL was started before this process was forked, and does "
                                  "not work in the child");
  return MINNOW_OK;
}

const Unit *mn_opencl_unit(int index) {
  return index < unit_count ? &units[index] : NULL;
}

static Status open_unit(Unit *unit) {
  const intptr_t properties[] = {CONTEXT_PLATFORM, (intptr_t)unit->platform, 0};
  if (!unit->context)
    TRY(CL_CREATE(unit->context, clCreateContext, properties, 1, &unit->id, NULL, NULL));
  if (!unit->upload_queue)
    TRY(CL_CREATE(unit->upload_queue, clCreateCommandQueue, unit->context, unit->id, 0));
  return MINNOW_OK;
}

Status mn_opencl_open(int index, const Unit **unit) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  Status status = open_unit(&units[index]);
  pthread_mutex_unlock(&lock);
  *unit = &units[index];
  return status ? mn_blame(MINNOW_NO_DEVICE, "opencl:%d cannot be used", index) : MINNOW_OK;
}

Phrase mn_opencl_text(const Unit *unit, unsigned name) {
  char text[1024] = "";
  if (name < CL_DEVICE_TYPE)
    mn_opencl.clGetPlatformInfo(unit->platform, name, sizeof text - 1, text, NULL);
  else
    mn_opencl.clGetDeviceInfo(unit->id, name, sizeof text - 1, text, NULL);
  return mn_excerpt(text);
}

/* Of a list of numbers this gives the first. One of 32 bits fills the low half on every system that
 * minnow runs on. */
uint64_t mn_opencl_number(const Unit *unit, unsigned name) {
  uint64_t numbers[8] = {0};
  mn_opencl.clGetDeviceInfo(unit->id, name, sizeof numbers, numbers, NULL);
  return *numbers;
}

Status mn_opencl_allocate(const Unit *unit, double bytes, const char *what, const char *cure,
                          void **buffer) {
  double most = (double)mn_opencl_number(unit, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  if (bytes > most)
    return FAIL(MINNOW_NO_MEMORY, "%s needs a buffer of %s, and this OpenCL device allows %s; %s",
                what, mn_bytes_text(bytes).text, mn_bytes_text(most).text, cure);
  return CL_CREATE(*buffer, clCreateBuffer, unit->context, CL_MEM_READ_WRITE, (size_t)bytes, NULL);
}

/* Finds NVRTC, and calls it when the cache does not have a kernel. */
#include "backend/cuda/compiler.h"

#include "backend/gpu/cache.h"
#include "base/host.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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

/* It stays loaded. */
static Status load(const char *path, Nvrtc *nvrtc) {
  void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  bool whole = library != NULL;
#define X(name, ...) whole = whole && (*(void **)&nvrtc->name = dlsym(library, #name));
  NVRTC_CALLS(X)
#undef X
  return whole ? MINNOW_OK : FAIL(MINNOW_NO_DEVICE, "%s", dlerror());
}

/* The newest of its targets whose code runs on the card, or 0. */
static int target_for(const Nvrtc *nvrtc, int generation) {
  int count = 0, targets[256], best = 0;
  if (nvrtc->nvrtcGetNumSupportedArchs(&count) || count > (int)COUNT(targets) ||
      nvrtc->nvrtcGetSupportedArchs(targets))
    return 0;
  for (int i = 0; i < count; i++)
    if (targets[i] / 10 == generation / 10 && targets[i] <= generation && targets[i] > best)
      best = targets[i];
  return best;
}

static Status try_library(const char *name, int driver_major, int generation, Compiler *compiler) {
  Nvrtc nvrtc;
  TRY(load(name, &nvrtc));
  memset(compiler, 0, sizeof *compiler); /* its bytes are hashed */
  nvrtc.nvrtcVersion(&compiler->major, &compiler->minor);
  compiler->target = target_for(&nvrtc, generation);
  if (compiler->major > driver_major)
    return FAIL(MINNOW_NO_DEVICE, "%s is newer than the driver", name);
  if (!compiler->target)
    return FAIL(MINNOW_NO_DEVICE, "%s does not know compute capability %d.%d", name,
                generation / 10, generation % 10);
  Dl_info library;
  struct stat file;
  if (!dladdr(*(void **)&nvrtc.nvrtcVersion, &library) || stat(library.dli_fname, &file))
    return FAIL(MINNOW_NO_DEVICE, "the file of %s cannot be found", name);
  snprintf(compiler->path, sizeof compiler->path, "%s", library.dli_fname);
  compiler->size = file.st_size;
  compiler->modified = file.st_mtime;
  return MINNOW_OK;
}

static Status search(int driver_major, int generation, Compiler *compiler) {
  const char *named = mn_environment("MINNOW_NVRTC");
  if (named)
    return try_library(named, driver_major, generation, compiler)
               ? mn_blame(MINNOW_NO_DEVICE, "MINNOW_NVRTC")
               : MINNOW_OK;
  static const char *const folders[] = {"", "/usr/local/cuda/lib64/"};
  for (int major = driver_major; major >= 11; major--)
    for (size_t i = 0; i < COUNT(folders); i++) {
      char name[64];
      snprintf(name, sizeof name, "%slibnvrtc.so.%d%s", folders[i], major, major == 11 ? ".2" : "");
      if (!try_library(name, driver_major, generation, compiler))
        return MINNOW_OK;
    }
  return FAIL(MINNOW_NO_DEVICE,
              "there is no NVRTC for CUDA %d or earlier that knows compute capability %d.%d; "
              "install NVIDIA's cuda-nvrtc package, or set MINNOW_NVRTC to a libnvrtc.so file",
              driver_major, generation / 10, generation % 10);
}

Status mn_compiler_find(int driver_major, int generation, Compiler *compiler) {
  uint64_t key = mn_hash(0, (int[]){driver_major, generation}, 2 * sizeof(int));
  key = mn_hash_text(key, mn_environment("MINNOW_NVRTC"));
  key = mn_hash_text(key, mn_environment("LD_LIBRARY_PATH"));
  size_t size;
  struct stat file;
  Compiler *known = mn_cache_read(key, &size);
  bool current = known && size == sizeof *known && !stat(known->path, &file) &&
                 file.st_size == known->size && file.st_mtime == known->modified;
  if (current)
    memcpy(compiler, known, sizeof *known);
  free(known);
  if (current)
    return MINNOW_OK;
  TRY(search(driver_major, generation, compiler));
  mn_cache_write(key, compiler, sizeof *compiler);
  return MINNOW_OK;
}

static Status fail_with_log(const Nvrtc *nvrtc, void *program) {
  size_t size = 0;
  char *log;
  nvrtc->nvrtcGetProgramLogSize(program, &size);
  TRY(ALLOCATE(log, size + 1));
  nvrtc->nvrtcGetProgramLog(program, log);
  mn_set_error("NVRTC could not compile the kernels:\n%s", log);
  free(log);
  return MINNOW_DEVICE_FAILED;
}

static Status compile(const Compiler *compiler, const char *source, STRINGS options, int count,
                      void **cubin, size_t *size) {
  Nvrtc nvrtc;
  void *program;
  TRY(load(compiler->path, &nvrtc));
  if (nvrtc.nvrtcCreateProgram(&program, source, "minnow.cu", mn_kernel_file_count, mn_kernel_texts,
                               mn_kernel_names))
    return FAIL(MINNOW_DEVICE_FAILED, "NVRTC could not take the kernels' source");
  Status status = MINNOW_OK;
  if (nvrtc.nvrtcCompileProgram(program, count, options) || nvrtc.nvrtcGetCUBINSize(program, size))
    status = fail_with_log(&nvrtc, program);
  else if ((*cubin = mn_allocate(*size, 1)))
    nvrtc.nvrtcGetCUBIN(program, *cubin);
  else
    status = MINNOW_NO_MEMORY;
  nvrtc.nvrtcDestroyProgram(&program);
  return status;
}

Status mn_compile(const Compiler *compiler, const char *source, void **cubin) {
  char target[32];
  snprintf(target, sizeof target, "-arch=sm_%d", compiler->target);
  const char *const options[] = {target, "-std=c++17", "-fmad=false", "-default-device"};
  uint64_t key = mn_hash_text(mn_hash(0, compiler, sizeof *compiler), source);
  for (size_t i = 0; i < COUNT(options); i++)
    key = mn_hash_text(key, options[i]);
  for (int i = 0; i < mn_kernel_file_count; i++)
    key = mn_hash_text(key, mn_kernel_texts[i]);
  size_t size = 0;
  if ((*cubin = mn_cache_read(key, &size)))
    return MINNOW_OK;
  TRY(compile(compiler, source, options, COUNT(options), cubin, &size));
  mn_cache_write(key, *cubin, size);
  return MINNOW_OK;
}

typedef struct {
  const Compiler *compiler;
  size_t count;
  const char *const *sources;
  void **cubins;
  atomic_size_t next;
} Orders;

static void *take_orders(void *argument) {
  Orders *orders = argument;
  for (size_t i; (i = orders->next++) < orders->count;)
    (void)mn_compile(orders->compiler, orders->sources[i], &orders->cubins[i]);
  return NULL;
}

Status mn_compile_all(const Compiler *compiler, size_t count, const char *const *sources,
                      void **cubins) {
  Orders orders = {compiler, count, sources, cubins, 0};
  pthread_t helpers[15];
  size_t started = 0, most = min_size(min_size(count, (size_t)mn_host_cores()), COUNT(helpers) + 1);
  while (started + 1 < most && !pthread_create(&helpers[started], NULL, take_orders, &orders))
    started++;
  take_orders(&orders);
  while (started)
    pthread_join(helpers[--started], NULL);
  for (size_t i = 0; i < count; i++)
    if (!cubins[i]) /* again, for the message, which each thread has its own of */
      TRY(mn_compile(compiler, sources[i], &cubins[i]));
  return MINNOW_OK;
}

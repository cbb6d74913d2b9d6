/* Finds NVRTC, and calls it when the cache does not have a kernel. */
#include "backend/cuda/compiler.h"

#include "backend/cuda/nvrtc.h"
#include "backend/gpu/cache.h"
#include "base/host.h"
#include "base/thread.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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

static const char *const flags[] = {"-std=c++17", "-fmad=false", "-default-device", "-w"};

typedef struct {
  const Compiler *compiler;
  const char *source;
  void *cubin; /* for free() */
  size_t size;
} Compilation;

static Status compile(void *context) {
  Compilation *job = context;
  char target[32];
  snprintf(target, sizeof target, "-arch=sm_%d%s", job->compiler->target,
           has_wgmma(job->compiler) ? "a" : "");
  const char *options[1 + COUNT(flags)] = {target}, *file;
  memcpy(options + 1, flags, sizeof flags);
  Nvrtc nvrtc;
  void *program;
  TRY(mn_nvrtc_load(job->compiler->path, &nvrtc, &file));
  if (nvrtc.nvrtcCreateProgram(&program, job->source, "minnow.cu", mn_kernel_file_count,
                               mn_kernel_texts, mn_kernel_names))
    return FAIL(MINNOW_DEVICE_FAILED, "NVRTC could not take the kernels' source");
  Status status = MINNOW_OK;
  if (nvrtc.nvrtcCompileProgram(program, COUNT(options), options) ||
      nvrtc.nvrtcGetCUBINSize(program, &job->size))
    status = fail_with_log(&nvrtc, program);
  else if ((job->cubin = mn_allocate(job->size, 1)))
    nvrtc.nvrtcGetCUBIN(program, job->cubin);
  else
    status = MINNOW_NO_MEMORY;
  nvrtc.nvrtcDestroyProgram(&program);
  return status;
}

/* ---- Finding it ---- */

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

typedef struct {
  int driver_major, generation;
  const char *folders; /* as from mn_nvrtc_folders */
  Compiler *compiler;
} Search;

/* MINNOW_DEVICE_FAILED for a library that suits, but cannot compile. */
static Status try_library(const Search *search, const char *name) {
  Compiler *compiler = search->compiler;
  Nvrtc nvrtc;
  const char *path;
  TRY(mn_nvrtc_load(name, &nvrtc, &path));
  memset(compiler, 0, sizeof *compiler); /* its bytes are hashed */
  nvrtc.nvrtcVersion(&compiler->major, &compiler->minor);
  compiler->target = target_for(&nvrtc, search->generation);
  if (compiler->major > search->driver_major)
    return FAIL(MINNOW_NO_DEVICE, "%s is newer than the driver", name);
  if (!compiler->target)
    return FAIL(MINNOW_NO_DEVICE, "%s does not know compute capability %d.%d", name,
                search->generation / 10, search->generation % 10);
  struct stat file;
  if (stat(path, &file))
    return FAIL(MINNOW_NO_DEVICE, "the file of %s cannot be found", name);
  snprintf(compiler->path, sizeof compiler->path, "%s", path);
  compiler->size = file.st_size;
  compiler->modified = file.st_mtime;
  Compilation trial = {.compiler = compiler, .source = "__global__ void nothing() {}"};
  Status status = compile(&trial);
  free(trial.cubin);
  return status ? mn_blame(status, "%s", path) : MINNOW_OK;
}

static Status search_folders(void *context) {
  const Search *search = context;
  const char *named = mn_environment("MINNOW_NVRTC");
  if (named)
    return try_library(search, named) ? mn_blame(MINNOW_NO_DEVICE, "MINNOW_NVRTC") : MINNOW_OK;
  char name[PATH_MAX], fault[MESSAGE_SIZE] = "";
  for (int major = search->driver_major; major >= 11; major--)
    for (const char *folder = search->folders; *folder; folder += *folder == ':') {
      int length = (int)strcspn(folder, ":");
      snprintf(name, sizeof name, "%.*s%slibnvrtc.so.%d%s", length, folder, length ? "/" : "",
               major, major == 11 ? ".2" : "");
      Status status = try_library(search, name);
      if (!status)
        return MINNOW_OK;
      if (status != MINNOW_NO_DEVICE)
        snprintf(fault, sizeof fault, "%s", minnow_error());
      folder += length;
    }
  if (*fault)
    return FAIL(MINNOW_NO_DEVICE, "%s", fault);
  return FAIL(MINNOW_NO_DEVICE,
              "there is no NVRTC for CUDA %d or earlier that knows compute capability %d.%d; "
              "install NVIDIA's cuda-nvrtc package, or set MINNOW_NVRTC to a libnvrtc.so file",
              search->driver_major, search->generation / 10, search->generation % 10);
}

static Status recall_or_search(Search *search) {
  uint64_t key = mn_hash(0, (int[]){search->driver_major, search->generation}, 2 * sizeof(int));
  key = mn_hash_text(key, mn_environment("MINNOW_NVRTC"));
  key = mn_hash_text(key, mn_environment("LD_LIBRARY_PATH"));
  key = mn_hash_text(key, search->folders);
  size_t size;
  struct stat file;
  Compiler *known = mn_cache_read(key, &size);
  bool current = known && size == sizeof *known && !stat(known->path, &file) &&
                 file.st_size == known->size && file.st_mtime == known->modified;
  if (current)
    memcpy(search->compiler, known, sizeof *known);
  free(known);
  if (current)
    return MINNOW_OK;
  TRY(mn_call_on_large_stack(search_folders, search));
  mn_cache_write(key, search->compiler, sizeof *search->compiler);
  return MINNOW_OK;
}

Status mn_compiler_find(int driver_major, int generation, Compiler *compiler) {
  char *folders;
  TRY(mn_nvrtc_folders(&folders));
  Status status = recall_or_search(&(Search){.driver_major = driver_major,
                                             .generation = generation,
                                             .folders = folders,
                                             .compiler = compiler});
  free(folders);
  return status;
}

/* ---- Compiling through the cache ---- */

/* Sets *missed if the cache did not have it. */
static Status recall_or_compile(const Compiler *compiler, const char *source, void **cubin,
                                atomic_bool *missed) {
  uint64_t key = mn_hash_text(mn_hash(0, compiler, sizeof *compiler), source);
  for (size_t i = 0; i < COUNT(flags); i++)
    key = mn_hash_text(key, flags[i]);
  for (int i = 0; i < mn_kernel_file_count; i++)
    key = mn_hash_text(key, mn_kernel_texts[i]);
  Compilation job = {.compiler = compiler, .source = source};
  if ((*cubin = mn_cache_read(key, &job.size)))
    return MINNOW_OK;
  *missed = true;
  TRY(mn_call_on_large_stack(compile, &job));
  mn_cache_write(key, *cubin = job.cubin, job.size);
  return MINNOW_OK;
}

typedef struct {
  const Compiler *compiler;
  size_t count;
  const char *const *sources;
  void **cubins;
  atomic_size_t next;
  atomic_bool missed;
} CompileQueue;

static void *compile_queued(void *argument) {
  CompileQueue *queue = argument;
  for (size_t i; (i = queue->next++) < queue->count;)
    (void)recall_or_compile(queue->compiler, queue->sources[i], &queue->cubins[i], &queue->missed);
  return NULL;
}

Status mn_compile(const Compiler *compiler, size_t count, const char *const *sources,
                  void **cubins) {
  CompileQueue queue = {compiler, count, sources, cubins, 0, false};
  pthread_t helpers[15];
  size_t started = 0, most = min_size(min_size(count, (size_t)mn_host_cores()), COUNT(helpers) + 1);
  while (started + 1 < most && mn_thread_start(&helpers[started], compile_queued, &queue))
    started++;
  compile_queued(&queue);
  while (started)
    pthread_join(helpers[--started], NULL);
  for (size_t i = 0; i < count; i++)
    if (!cubins[i]) /* again on this thread, since error messages are thread-local */
      TRY(recall_or_compile(compiler, sources[i], &cubins[i], &queue.missed));
  if (queue.missed)
    mn_cache_prune(CACHE_BYTES);
  return MINNOW_OK;
}

/* Joins the kernels' files into one text, which every driver takes, and caches the binary. */
#include "backend/opencl/program.h"

#include "backend/gpu/cache.h"
#include "base/thread.h"

#include <stdio.h>
#include <stdlib.h>

#define INCLUDE "#include \""

/* Writes a file out with each embedded one in place of the first line that includes it. The log
 * still gets every line's own file and number. */
static void expand(FILE *out, const char *name, const char *text, bool *included) {
  fprintf(out, "#line 1 \"%s\"\n", name);
  for (int number = 1; *text; number++) {
    size_t length = strcspn(text, "\n");
    if (!starts_with(text, INCLUDE))
      fwrite(text, 1, length, out);
    else
      for (int i = 0; i < mn_kernel_file_count; i++)
        if (!included[i] && starts_with(text + strlen(INCLUDE), mn_kernel_names[i])) {
          included[i] = true;
          expand(out, mn_kernel_names[i], mn_kernel_texts[i], included);
          fprintf(out, "#line %d \"%s\"", number + 1, name);
        }
    fputc('\n', out);
    text += length + (text[length] != '\0');
  }
}

static Status join(const char *source, char **text) {
  bool included[mn_kernel_file_count];
  memset(included, false, sizeof included);
  size_t size;
  FILE *out = open_memstream(text, &size);
  if (out)
    expand(out, "minnow.cl", source, included);
  const bool written = out && !ferror(out), closed = out && !fclose(out);
  return written && closed && *text ? MINNOW_OK : FAIL(MINNOW_NO_MEMORY, "out of memory");
}

/* Loads a cached binary. False if there is none, or the driver will not have it. */
static bool load(const Unit *unit, uint64_t key, const char *options, void **program) {
  size_t size;
  void *binary = mn_cache_read(key, &size);
  bool loaded = binary &&
                !CL_CREATE(*program, clCreateProgramWithBinary, unit->context, 1, &unit->id, &size,
                           &binary, NULL) &&
                !CL(clBuildProgram, *program, 1, &unit->id, options, NULL, NULL);
  free(binary);
  if (!loaded && *program) {
    mn_opencl.clReleaseProgram(*program);
    *program = NULL;
  }
  return loaded;
}

static void store(uint64_t key, void *program) {
  size_t size = 0;
  mn_opencl.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
  void *binary = size ? malloc(size) : NULL;
  if (binary && !CL(clGetProgramInfo, program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL)) {
    mn_cache_write(key, binary, size);
    mn_cache_prune(CACHE_BYTES);
  }
  free(binary);
}

static Status fail_with_log(const Unit *unit, void *program, int result) {
  size_t size = 0;
  char *log;
  mn_opencl.clGetProgramBuildInfo(program, unit->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  TRY(ALLOCATE(log, size + 1));
  mn_opencl.clGetProgramBuildInfo(program, unit->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  mn_set_error("OpenCL could not build the kernels (error %d):\n%s", result, log);
  free(log);
  return MINNOW_DEVICE_FAILED;
}

typedef struct {
  const Unit *unit;
  const char *text, *options;
  void **program;
} Build;

static Status build(void *context) {
  const Build *job = context;
  const Unit *unit = job->unit;
  const char *text = job->text, *options = job->options;
  void **program = job->program;
  static const unsigned facts[] = {CL_PLATFORM_NAME, CL_PLATFORM_VERSION, CL_DEVICE_NAME,
                                   CL_DRIVER_VERSION};
  uint64_t key = mn_hash_text(mn_hash_text(0, text), options);
  for (size_t i = 0; i < COUNT(facts); i++)
    key = mn_hash_text(key, mn_opencl_text(unit, facts[i]).text);
  if (load(unit, key, options, program))
    return MINNOW_OK;
  TRY(CL_CREATE(*program, clCreateProgramWithSource, unit->context, 1, &text, NULL));
  int result = mn_opencl.clBuildProgram(*program, 1, &unit->id, options, NULL, NULL);
  if (result) /* at a signal LLVM deletes its unfinished files, even if the process goes on */
    result = mn_opencl.clBuildProgram(*program, 1, &unit->id, options, NULL, NULL);
  if (result)
    return fail_with_log(unit, *program, result);
  /* PoCL compiles a kernel when it is first launched, into a cache of its own. To give a binary it
   * would compile all of them at once, which takes five times as long. */
  if (strcmp(mn_opencl_text(unit, CL_PLATFORM_NAME).text, "Portable Computing Language") != 0)
    store(key, *program);
  return MINNOW_OK;
}

Status mn_opencl_build(const Unit *unit, size_t group, const char *source, void **program) {
  char options[64], *text = NULL;
  snprintf(options, sizeof options, "-cl-std=CL1.2 -w -DGROUP_SIZE=%zu", group);
  *program = NULL;
  Status status = join(source, &text);
  if (!status)
    status = mn_call_on_large_stack(
        build, &(Build){.unit = unit, .text = text, .options = options, .program = program});
  free(text);
  return status;
}

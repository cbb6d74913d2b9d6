/* ONNX Runtime's Python package has the library but no header. Its C API is a table of functions
 * whose order is fixed for good, and these are the places of those in use. */
#include "onnx_runtime.h"

#include <dlfcn.h>
#include <err.h>

enum {
  GET_ERROR_MESSAGE = 2,
  CREATE_ENV = 3,
  CREATE_SESSION = 7,
  RUN = 9,
  CREATE_SESSION_OPTIONS = 10,
  SET_INTRA_OP_NUM_THREADS = 24,
  CREATE_TENSOR_WITH_DATA = 49,
  CREATE_CPU_MEMORY_INFO = 69,
};
enum { API_VERSION = 1, LOG_ERRORS = 3, ARENA = 1, DEFAULT_MEMORY = 0, FLOAT = 1 };

typedef void (*Function)(void);
typedef struct {
  const Function *(*get_api)(uint32_t version);
} ApiBase;

static const Function *api;

#define CALL(place, ...) ((void *(*)(__VA_ARGS__))api[place])

static void check(void *status) {
  if (status)
    errx(1, "ONNX Runtime: %s", (char *)CALL(GET_ERROR_MESSAGE, void *)(status));
}

static void *wrap(Port port) {
  void *memory, *tensor;
  size_t bytes = sizeof *port.values;
  for (size_t i = 0; i < port.rank; i++)
    bytes *= (size_t)port.axes[i];
  check(CALL(CREATE_CPU_MEMORY_INFO, int, int, void **)(ARENA, DEFAULT_MEMORY, &memory));
  check(CALL(CREATE_TENSOR_WITH_DATA, void *, void *, size_t, int64_t *, size_t, int,
             void **)(memory, port.values, bytes, port.axes, port.rank, FLOAT, &tensor));
  return tensor;
}

Runtime runtime_open(const char *library, const char *model, Port input, Port output) {
  void *handle = dlopen(library, RTLD_NOW), *environment, *options;
  const ApiBase *(*get_base)(void) = NULL;
  if (!handle || !(*(void **)&get_base = dlsym(handle, "OrtGetApiBase")))
    errx(1, "%s", dlerror());
  api = get_base()->get_api(API_VERSION);
  Runtime runtime = {.input = wrap(input), .output = wrap(output)};
  check(CALL(CREATE_ENV, int, const char *, void **)(LOG_ERRORS, "bench", &environment));
  check(CALL(CREATE_SESSION_OPTIONS, void **)(&options));
  check(CALL(SET_INTRA_OP_NUM_THREADS, void *, int)(options, 1));
  check(CALL(CREATE_SESSION, void *, const char *, void *, void **)(environment, model, options,
                                                                    &runtime.session));
  return runtime;
}

void runtime_run(Runtime *runtime) {
  static const char *input = "input", *output = "output";
  check(CALL(RUN, void *, void *, const char **, void **, size_t, const char **, size_t, void **)(
      runtime->session, NULL, &input, &runtime->input, 1, &output, 1, &runtime->output));
}

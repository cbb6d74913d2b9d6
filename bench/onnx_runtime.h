/* One model in ONNX Runtime, through its C API. Any failure ends the program. */
#ifndef BENCH_ONNX_RUNTIME_H
#define BENCH_ONNX_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
  void *session, *input, *output;
} Runtime;

typedef struct {
  float *values;
  size_t rank;
  int64_t axes[4];
} Port;

/* Each run takes one thread, and reads and writes the ports' values in place. */
Runtime runtime_open(const char *library, const char *model, Port input, Port output);
void runtime_run(Runtime *runtime);

#endif

/* Where the parts of a dataset lie in a GPU's copy of it. */
#ifndef MN_GPU_ROWS_H
#define MN_GPU_ROWS_H

#include "backend/backend.h"
#include "backend/gpu/launch.h"

/* What Dataset.uploaded points to. */
typedef struct {
  uint64_t memory; /* under CUDA, */
  int device;
  void *buffer; /* and under OpenCL */
  GpuRows rows;
} GpuData;

/* Beside the inputs: labels, targets or weights. `from` is NULL if the dataset has none. */
typedef struct {
  const void *from;
  size_t size;
  Offset offset;
} Column;

typedef struct {
  GpuRows rows;
  size_t row_bytes;   /* of a row's inputs, without their padding */
  size_t input_bytes; /* of all rows' inputs, with it */
  Column columns[3];
  size_t bytes;
} RowLayout;

RowLayout mn_gpu_row_layout(const Dataset *data, size_t outputs);

#endif

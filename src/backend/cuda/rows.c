/* Copies a dataset to the card, raw, in the layout of GpuRows. */
#include "backend/cuda/rows.h"

#include "backend/cuda/driver.h"
#include "backend/gpu/rows.h"

#include <stdlib.h>

#define THREAD_STREAM ((void *)2) /* CU_STREAM_PER_THREAD */

static Status copy(const Dataset *data, size_t outputs, GpuData *uploaded) {
  RowLayout layout = mn_gpu_row_layout(data, outputs);
  size_t row = layout.row_bytes, pitch = layout.rows.pitch, inputs = layout.input_bytes;
  uploaded->rows = layout.rows;
  if (!uploaded->memory)
    TRY(mn_cuda_allocate((double)layout.bytes, &uploaded->memory));
  if (pitch == row) {
    TRY(CUDA(cuMemcpyHtoDAsync, uploaded->memory, data->inputs, inputs, THREAD_STREAM));
  } else {
    Copy2D padded = {{.memory_type = CU_MEMORY_HOST, .host = data->inputs, .pitch = row},
                     {.memory_type = CU_MEMORY_DEVICE, .device = uploaded->memory, .pitch = pitch},
                     row,
                     data->rows};
    TRY(CUDA(cuMemsetD8Async, uploaded->memory, 0, inputs, THREAD_STREAM));
    TRY(CUDA(cuMemcpy2DAsync, &padded, THREAD_STREAM));
  }
  for (const Column *column = layout.columns; column < layout.columns + COUNT(layout.columns);
       column++)
    if (column->from)
      TRY(CUDA(cuMemcpyHtoDAsync, uploaded->memory + column->offset, column->from, column->size,
               THREAD_STREAM));
  return CUDA(cuStreamSynchronize, THREAD_STREAM);
}

Status mn_cuda_upload(const Device *device, const Graph *graph, Dataset *data) {
  GpuData *uploaded = data->uploaded;
  if (!uploaded)
    TRY(ALLOCATE(uploaded, 1));
  data->uploaded = uploaded;
  uploaded->device = device->index;
  return ON_CARD(device->index, copy(data, graph->outputs, uploaded));
}

void mn_cuda_discard(Dataset *data) {
  GpuData *uploaded = data->uploaded;
  if (uploaded->memory)
    (void)ON_CARD(uploaded->device, CUDA(cuMemFree, uploaded->memory));
  free(uploaded);
  data->uploaded = NULL;
}

/* Copies a dataset to the card, raw, in the layout of GpuRows. */
#include "backend/cuda/rows.h"

#include "backend/cuda/driver.h"
#include "backend/gpu/gpu.h"

#include <stdlib.h>

#define THREAD_STREAM ((void *)2) /* CU_STREAM_PER_THREAD */

static Status copy(const Dataset *data, size_t outputs, GpuData *uploaded) {
  size_t row = data->features * element_size(data->element), pitch = round_up(row, 16);
  size_t inputs = data->rows * pitch, size = inputs;
  GpuRows *rows = &uploaded->rows;
  *rows = (GpuRows){pitch, .rows = (unsigned)data->rows, .bytes = data->element == MINNOW_UINT8};
  const struct {
    const void *from;
    size_t size;
    Offset *offset;
  } columns[] = {{data->labels, data->rows * sizeof(int32_t), &rows->labels},
                 {data->targets, data->rows * outputs * sizeof(float), &rows->targets},
                 {data->weights, data->rows * sizeof(float), &rows->weights}};
  for (size_t i = 0; i < COUNT(columns); i++)
    if (columns[i].from) {
      *columns[i].offset = size;
      size += columns[i].size;
    }
  TRY(mn_cuda_allocate((double)size, &uploaded->memory));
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
  for (size_t i = 0; i < COUNT(columns); i++)
    if (columns[i].from)
      TRY(CUDA(cuMemcpyHtoDAsync, uploaded->memory + *columns[i].offset, columns[i].from,
               columns[i].size, THREAD_STREAM));
  return CUDA(cuStreamSynchronize, THREAD_STREAM);
}

Status mn_cuda_upload(const Device *device, const Walk *walk, Dataset *data) {
  GpuData *uploaded;
  TRY(ALLOCATE(uploaded, 1));
  data->uploaded = uploaded;
  uploaded->device = device->index;
  return ON_CARD(device->index, copy(data, walk->outputs, uploaded));
}

void mn_cuda_discard(Dataset *data) {
  GpuData *uploaded = data->uploaded;
  if (uploaded->memory)
    (void)ON_CARD(uploaded->device, CUDA(cuMemFree, uploaded->memory));
  free(uploaded);
  data->uploaded = NULL;
}

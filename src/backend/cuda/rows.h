/* Datasets in a card's memory: the `upload` and `discard` of the cuda backend. */
#ifndef MN_CUDA_ROWS_H
#define MN_CUDA_ROWS_H

#include "backend/backend.h"

Status mn_cuda_upload(const Device *device, const Graph *graph, Dataset *data);
void mn_cuda_discard(Dataset *data);

#endif

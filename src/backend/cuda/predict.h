/* Prediction on a card: in one kernel for a dense net that fits in a block, or by the walk. */
#ifndef MN_CUDA_PREDICT_H
#define MN_CUDA_PREDICT_H

#include "backend/backend.h"

Status mn_cuda_predict(Population *population, const Dataset *data, size_t first, size_t count,
                       float *outputs);

#endif

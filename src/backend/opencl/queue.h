/* A population on an OpenCL device. */
#ifndef MN_OPENCL_QUEUE_H
#define MN_OPENCL_QUEUE_H

#include "backend/gpu/gpu.h"

Status mn_queue_create(const Device *device, const Job *job, const Plan *plan,
                       Population **population);
void mn_queue_destroy(Population *population);

#endif

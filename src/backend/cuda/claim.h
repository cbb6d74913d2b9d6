/* Whether a card is free for a job: the backend's `check_idle` and `claim`. */
#ifndef MN_CLAIM_H
#define MN_CLAIM_H

#include "backend/backend.h"

Status mn_cuda_check_idle(const Device *device);
Status mn_cuda_claim(const Device *device, double bytes, double *available);

#endif

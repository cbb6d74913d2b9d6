/* The check of a sweep's checkpoint that comes before any training. */
#ifndef MN_SWEEP_CHECKPOINT_H
#define MN_SWEEP_CHECKPOINT_H

#include "sweep/programme.h"

/* Fails if the checkpoint's header would be too large to save. */
Status mn_sweep_check_checkpoint_size(const Programme *programme);

#endif

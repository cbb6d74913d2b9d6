/* A population on an NVIDIA card: its memory, kernels and graphs. */
#ifndef MN_CARD_H
#define MN_CARD_H

#include "backend/cuda/compiler.h"
#include "backend/cuda/resident.h"

/* `resident` is the kernel of a resident plan, or NULL to train by the walk. */
Status mn_card_create(const Device *device, const Compiler *compiler, const Job *job,
                      const Resident *resident, Population **population);
void mn_card_destroy(Population *population);
Status mn_card_run(Population *population, uint64_t epoch, size_t first, size_t count);

#endif

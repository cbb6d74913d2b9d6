/* Fits the kernel of cuda/frames.cuh to one of a convolution's products. */
#ifndef MN_HALO_H
#define MN_HALO_H

#include "backend/backend.h"
#include "backend/gpu/launch.h"

enum { USUAL_MULTIPROCESSORS = 132 }; /* of the large card that grids are balanced for */

/* A convolution's kernel, and its grid for one member. */
typedef struct {
  Conv conv;
  Halo halo;
  size_t bytes;  /* of shared memory */
  size_t tiles;  /* for each image; in an update, for each piece */
  size_t splits; /* that an update's sums are cut into */
} HaloTiling;

/* `tiling` comes with its convolution's shape, and is left as it is if no frame fits. */
void mn_fit_halo(const Job *job, GpuGroup group, HaloTiling *tiling);

#endif

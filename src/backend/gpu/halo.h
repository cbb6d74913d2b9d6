/* Fits the halo-tile kernel of cuda/halo.cuh to one of a convolution's matmuls. */
#ifndef MN_HALO_H
#define MN_HALO_H

#include "backend/backend.h"
#include "backend/gpu/launch.h"

/* A convolution's kernel, and its grid for one member. */
typedef struct {
  Conv conv;
  Halo halo;
  size_t bytes;   /* of shared memory */
  size_t tiles;   /* for each image; in an update, for each split */
  size_t splits;  /* of an update's split-K sums */
  double seconds; /* on an H100, for the whole cohort, without its launch; 0 unless FROM_HALO */
} HaloTiling;

/* `tiling` comes with its convolution's shape, and is left as it is if no halo tile fits. */
void mn_fit_halo(const Job *job, GpuGroup group, HaloTiling *tiling);

#endif

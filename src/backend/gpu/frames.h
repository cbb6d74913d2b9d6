/* Fits the kernel of cuda/frames.cuh to one of a convolution's products. */
#ifndef MN_FRAMES_H
#define MN_FRAMES_H

#include "backend/backend.h"
#include "backend/gpu/launch.h"

enum { USUAL_MULTIPROCESSORS = 132 }; /* of the large card that grids are balanced for */

/* A convolution's kernel, and its grid for one member. */
typedef struct {
  Conv conv;
  Frame frame;
  size_t bytes;  /* of shared memory */
  size_t tiles;  /* for each image; in an update, for each piece */
  size_t pieces; /* that an update's sums are cut into */
} Framing;

/* `framing` comes with its convolution's shape, and is left as it is if no frame fits. */
void mn_fit_frame(const Job *job, GpuGroup group, Framing *framing);

#endif

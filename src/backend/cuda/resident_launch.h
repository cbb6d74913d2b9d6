/* What the host and the resident kernels both know. */
#ifndef MN_RESIDENT_LAUNCH_H
#define MN_RESIDENT_LAUNCH_H

#include "backend/gpu/launch.h"

enum {
  BARRIER_BYTES = 128, /* the exchange begins with the barrier's counter, on a line of its own */
  RING = 4,            /* by units: tiles whose row numbers, labels and weights a block holds */
  CACHED_STEPS = 32,   /* steps whose StepParams are worked out together */
};

/* By units: the quads from one column of a block's weights to the next. */
PROPERTY int slice_pitch(int quads) {
  return (quads + 1) / 4 * 4 + 2;
}

/* A run of one member's steps. */
typedef struct {
  GpuMember member;
  GpuRows data;
  Offset state;
  Offset exchange; /* zeroed before the launch */
  unsigned long epoch, shuffle_key;
  unsigned first, count;
  int shuffle;
} ResidentRun;

#endif

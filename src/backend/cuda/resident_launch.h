/* What the host and the resident kernels both know. */
#ifndef MN_RESIDENT_LAUNCH_H
#define MN_RESIDENT_LAUNCH_H

#include "backend/gpu/launch.h"

enum {
  BARRIER_BYTES = 128, /* the exchange begins with the barrier's counter, on a line of its own */
  RING = 4,            /* by units: tiles whose row numbers, labels and weights a block holds */
  CACHED_STEPS = 32,   /* steps whose StepParams are worked out together */
  PASS_ROWS = 4,       /* by rows: how many a block takes through the net together */
};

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

/* By rows: what a block knows of the rows and the step in hand. */
typedef struct {
  StepParams step_params[2]; /* for even and odd steps */
  unsigned sources[PASS_ROWS];
  int labels[PASS_ROWS];
  float weights[PASS_ROWS]; /* 0 for a row past the end of the batch */
} BlockState;

#endif

/* What the host and the resident kernel both know. */
#ifndef MN_RESIDENT_LAUNCH_H
#define MN_RESIDENT_LAUNCH_H

#include "backend/gpu/launch.h"

enum {
  RESIDENT_THREADS = 1024,
  MAX_TILE = 128, /* rows */
  RING = 4,       /* tiles whose row numbers and labels a block holds */
};

/* A run of one member's steps. */
typedef struct {
  GpuMember member;
  GpuRows data;
  Offset parameters;
  Offset exchange; /* zeroed before the launch */
  unsigned long shuffle_key;
  unsigned first, count;
  int shuffle;
} ResidentRun;

#endif

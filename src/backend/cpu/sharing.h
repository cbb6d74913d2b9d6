/* Spares a convolutional net's passes over memory, by what its values and deltas store and share.
 */
#ifndef MN_CPU_SHARING_H
#define MN_CPU_SHARING_H

#include "backend/cpu/pass.h"

/* Where a value's activation derivatives come from. */
Derivatives mn_cpu_derivatives(const Graph *graph, size_t value);

/* A value's or a delta's matrix. */
typedef struct {
  size_t value;
  bool delta;
} Buffer;

/* Whose memory a buffer lies in: its own, or that of another of the same width, which has its own.
 */
Buffer mn_cpu_owner(const Graph *graph, Buffer buffer);

#endif

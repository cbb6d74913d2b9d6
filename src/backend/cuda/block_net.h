/* How block_net.cuh lays a dense net and a tile of its rows out in one block's memory. */
#ifndef MN_BLOCK_NET_H
#define MN_BLOCK_NET_H

#include "backend/cuda/resident.h"

/* The names are those of the constants in block_net.cuh, which says what they mean. */
typedef struct {
  ResidentNet net;
  size_t raw;
  EachValue weights_at, biases_at, fan_in_pitch, pitch;
  size_t array_floats;
  /* These are for the plan to choose. */
  size_t tile, arrays_on_chip;
  EachValue values_at, deltas_at;
} BlockNet;

/* As mn_resident_begin, and pads the net. */
const char *mn_block_net_begin(const Device *device, const Job *job, BlockNet *shape,
                               Resident *resident);
void mn_block_net_define(const BlockNet *shape, Resident *resident);

static inline size_t tile_bytes(const BlockNet *shape, size_t value) {
  return shape->tile * shape->pitch[value] * (!value && shape->raw ? 1 : sizeof(float));
}

#endif

/* How plan.c shares a net among the blocks of a cluster, and where by_rows.cu keeps everything. All
 * fields are ints, so that a kernel's source can hold them as one initialiser. Offsets and strides
 * are in floats. */
#ifndef MN_REPLICAS_FORMAT_H
#define MN_REPLICAS_FORMAT_H

#include "math/tables.h"

/* A value in shared memory: channel c of a place is at `at + r * row + y * line + x * place + c`.
 */
typedef struct {
  int at, row, line, place;
} Strides;

/* Which of a layer's weights a block has: all, those into its slice of the outputs, or those from
 * its slice of the inputs. */
enum { REPLICATED, BY_OUTPUTS, BY_INPUTS };

typedef struct {
  int size;  /* a thread's rows of a matmul, places of a line, or channels of a filter's gradient */
  int lanes; /* that share the terms of its sums (split-K) */
} ThreadTile;

/* A convolution of stride 1 with its fused pool, which is 1 by 1 if it has none. */
typedef struct {
  int size_y, size_x, pad_y, pad_x, pool_y, pool_x, average;
  int activation, slope; /* before the pool; the slope is a float's bits */
  int monotonic;         /* that activation never falls */
  int sparse;            /* under a max-pool, and so many deltas are zero that it skips them */
  int channels;          /* floats of a filter for each tap: 1, or whole quads */
  /* Of a max-pool: where in shared memory the filter lay for each number's argmax, as a 16-bit
   * offset with strides in those. Of a mean: its derivative by each sum of the convolution. */
  Strides choices;
} Filter;

PROPERTY int has_argmax(Filter filter) {
  return filter.pool_y * filter.pool_x > 1 && !filter.average;
}

/* A value, and the layer that makes it. A flat value is an image of one place. */
typedef struct {
  int channels, height, width; /* without the places that no later layer reads */
  int full_width;
  int sliced;        /* each block has only its own channels */
  int split_by_rows; /* or, of the last value, its own rows, whose loss it finds */
  int quads;         /* of channels that a block has */
  int owners;        /* the first blocks of a cluster, which have more of it than padding */
  Strides values, deltas;
  /* As a matmul reads them: the same, or else buffers into which all slices are gathered. */
  Strides value_operand, delta_operand;
  int all_values, all_deltas; /* [quad][row] in the exchange, for the update */

  /* A block's weights are [unit % 4][units][pitch] quads. A line has `inputs` quads, and then one
   * that begins with the unit's bias. */
  int split, units, inputs, pitch, weights;
  ThreadTile forward, backward, gradient;
  int forward_message, backward_message; /* numbered from 1 through a pass; 0 for none */
  int inbox;                             /* for the partial sums that one of those brings */

  /* The update sees a matrix of tiles of 4 by 4 weights, cut into patches. */
  int all_units, all_inputs, patch_units, patch_inputs;
  int first, count; /* among all layers' patches, or under a local update among their tiles */
  Filter filter;
} Replicated;

/* The blocks that have any of the weights that make a value. */
PROPERTY int workers_of(const Replicated *value) {
  return value[-(value->split == BY_INPUTS)].owners;
}

#endif

/* Which convolutions take Winograd's algorithm, with what tiles, and the sizes of its buffers.
 *
 * The result is cut into tiles. A thread takes a group of images at a time, and their tiles in
 * blocks. A block stays in its scratch from the first transform, through the matmuls, to the last.
 * A bank is a layer's transformed weights, or their gradients. matmul.h has the layouts of both. */
#ifndef MN_WINOGRAD_SHAPE_H
#define MN_WINOGRAD_SHAPE_H

#include "graph/graph.h"

enum {
  BLOCK_STEP = 8,        /* a block's tiles and a bank's channels are padded to a multiple */
  CACHED_BANK = 1 << 16, /* floats in a bank that stays in L2 beside the blocks */
};

typedef enum { CONV_FORWARD, CONV_BACKWARD, CONV_GRADIENT, CONV_PASSES } ConvPass;

/* How one pass of a convolution is done. */
typedef struct {
  size_t height, width; /* of a tile: 2 x 2, 2 x 4 or 4 x 4 */
  size_t points;        /* (height + 2) * (width + 2), or 0 if the pass is direct */
  size_t tiles;         /* in one image's result */
  size_t group, block;  /* images in a group, and the most tiles in a block */
  size_t chain;         /* terms that are summed from zero, to keep the rounding error small */
  size_t part;          /* the most filters whose gradients a thread sums at a time */
  double effort;        /* its time over that of dense direct sums, as an estimate */
} Winograd;

/* `op` is in its list of forward operations. The forward pass's tiles do not depend on the batch,
 * so a prediction has the same bits in every job. */
Winograd mn_winograd_shape(const Op *op, ConvPass pass, size_t batch, size_t lanes);

/* Floats from point to point. Each is an odd number of cache lines, to spread a tile over the sets
 * of a cache. */
static inline size_t bank_point(size_t channels, size_t filters, size_t lanes) {
  return (round_up(channels, BLOCK_STEP) * round_up(filters, 2 * lanes) / 16 | 1) * 16;
}
static inline size_t block_point(const Winograd *winograd, size_t channels) {
  return (divide_up(channels, 16) * (winograd->block + 1) | 1) * 16;
}

#endif

/* A pack: nets of one shape that train side by side, one in each lane of a few SIMD vectors. So no
 * sum crosses lanes, no width wastes any, and a vector's latency hides behind the others'. Every
 * buffer's last dimension is [lanes].
 *
 * No lane is ever masked. A member that has finished is copied out, and its lane goes on computing
 * what nobody reads; a lane with no member repeats the first. A lane with fewer rows than the
 * others repeats its last, with a weight of zero in the loss. */
#ifndef MN_PACK_H
#define MN_PACK_H

#include "backend/batch.h"

enum { PACK_VECTORS = 2, MOST_PACK_LANES = 16 * PACK_VECTORS };
enum { TILE_ROWS = 16 };   /* in one forward and backward pass */
enum { WINDOW_ROWS = 64 }; /* that are found at a time; or a batch if that is more */

/* A value, with its delta and the weights that make it. */
typedef struct {
  /* [width][the tile's rows]. TILE_ROWS of ones come before the values: they are the input that a
   * bias is the weight of. */
  float *values, *deltas;
  size_t weights; /* where [units][the bias, if any, and fan_in] begin among a pack's parameters */
  uint32_t *thresholds; /* the DropoutThreshold of its dropout */
  float *factors;
} LaneValue;

typedef struct {
  uint32_t low[MOST_PACK_LANES], high[MOST_PACK_LANES];
} LaneKeys;

/* The rows of each lane, at positions from 0. */
typedef struct {
  const Dataset *data;
  const uint32_t *lists[MOST_PACK_LANES]; /* as in a Batch, */
  uint32_t starts[MOST_PACK_LANES];       /* with position 0 here */
  uint32_t counts[MOST_PACK_LANES];       /* at least 1 */
  uint32_t bits[MOST_PACK_LANES];         /* of its shuffle, if it starts at 0; 0 for none */
  size_t most, most_bits;
} LaneRows;

/* Each lane's MetricSums, but for the count of rows. */
typedef struct {
  double loss[MOST_PACK_LANES], weighted_loss[MOST_PACK_LANES], weight[MOST_PACK_LANES],
      squares[MOST_PACK_LANES];
  uint32_t known[MOST_PACK_LANES], wrong[MOST_PACK_LANES];
} MetricSumLanes;

/* A span of each lane's rows. With no sources they are the rows that were gathered last, which must
 * have been one tile, and are not gathered again. */
typedef struct {
  const LaneRows *lane_rows;
  const uint32_t *sources;
  size_t first, count;
} RowSpan;

typedef struct {
  const Job *job;
  LaneValue *lane_values;  /* [value] */
  float *state;            /* [1 + moments][parameters] */
  float *gradients, *best; /* [parameters] */
  float *scaling;          /* [features, then outputs][the shift, the scale] */
  float *arguments;        /* [outputs]: as argument_for gives them */
  uint32_t *sources;       /* [window]: rows' numbers in the dataset */
  uint32_t *pending;       /* [window] positions still out of range, with no [lanes] */
  float *targets;          /* [outputs][the tile's rows], raw */
  int32_t *labels;         /* [the tile's rows] */
  float *weights;          /* [the tile's rows]: 0 past a lane's last */
  float *loss_weights;     /* [the tile's rows]: of each term in the batch's loss */

  LaneKeys shuffle, dropout;
  float rate[MOST_PACK_LANES], momentum[MOST_PACK_LANES], decay[MOST_PACK_LANES],
      keep[MOST_PACK_LANES], epsilon[MOST_PACK_LANES], one_minus_beta1[MOST_PACK_LANES],
      one_minus_beta2[MOST_PACK_LANES];
  float middle[MOST_PACK_LANES], error_scale[MOST_PACK_LANES];
} Pack;

/* The kernels as compiled for one instruction set. */
typedef struct {
  size_t pack_lanes;
  /* Fills the pack's sources for `count` positions from `first` on. */
  RowSpan (*find_rows)(const Pack *pack, const LaneRows *lane_rows, size_t first, size_t count);
  void (*step)(const Pack *pack, const RowSpan *batch);
  /* Adds rows up as mn_sum_metrics does, in order. */
  void (*score)(const Pack *pack, const RowSpan *span, MetricSumLanes *scores);
  /* Copies the parameters to `best` in each lane where which[lanes] is not 0. */
  void (*keep_best)(const Pack *pack, const uint32_t *which);
} LaneKernels;

#endif

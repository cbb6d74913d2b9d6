/* A pack: nets of one shape that train side by side, one in each seat, which is a lane of a few
 * SIMD vectors. So no sum crosses lanes, no width wastes any, and a vector's latency hides behind
 * the others'. Every buffer ends in [seats].
 *
 * No lane is ever masked. A member that has finished is copied out, and its seat goes on computing
 * what nobody reads; a seat with no member repeats the first. A seat with fewer rows than the
 * others repeats its last, with a share of zero in the loss. */
#ifndef MN_PACK_H
#define MN_PACK_H

#include "backend/batch.h"

enum { PACK_VECTORS = 2, MOST_SEATS = 16 * PACK_VECTORS };
enum { TILE_ROWS = 16 };   /* that go forward and back at a time */
enum { WINDOW_ROWS = 64 }; /* that are found at a time; or a batch if that is more */

/* A value, with its delta and the weights that make it. */
typedef struct {
  /* [width][the tile's rows]. TILE_ROWS of ones come before the values: they are the input that a
   * bias is the weight of. */
  float *values, *deltas;
  size_t weights; /* where [units][the bias, if any, and fan_in] begin among a pack's parameters */
  uint32_t *thresholds; /* the Odds of its dropout */
  float *factors;
} Tier;

typedef struct {
  uint32_t low[MOST_SEATS], high[MOST_SEATS];
} Keys;

/* The rows of each seat, at positions from 0. */
typedef struct {
  const Dataset *data;
  const uint32_t *lists[MOST_SEATS]; /* as in a Batch, */
  uint32_t starts[MOST_SEATS];       /* with position 0 here */
  uint32_t counts[MOST_SEATS];       /* at least 1 */
  uint32_t bits[MOST_SEATS];         /* of its shuffle, if it starts at 0; 0 for none */
  size_t most, most_bits;
} Rows;

/* What grows of each seat's Tally. */
typedef struct {
  double loss[MOST_SEATS], weighted_loss[MOST_SEATS], weight[MOST_SEATS], squares[MOST_SEATS];
  uint32_t known[MOST_SEATS], wrong[MOST_SEATS];
} Scores;

/* Some positions of some rows. With no sources they are those that were taken last, which must have
 * been one tile, and are not gathered again. */
typedef struct {
  const Rows *of;
  const uint32_t *sources;
  size_t first, count;
} Stretch;

typedef struct {
  const Job *job;
  Tier *tiers;             /* [value] */
  float *state;            /* [1 + rule][parameters] */
  float *gradients, *best; /* [parameters] */
  float *scaling;          /* [features, then outputs][the shift, the gain] */
  uint32_t *sources;       /* [window]: rows' numbers in the dataset */
  uint32_t *strays;        /* [window] places in that, with no [seats] */
  float *targets;          /* [outputs][the tile's rows], raw */
  int32_t *labels;         /* [the tile's rows] */
  float *weights;          /* [the tile's rows]: 0 past a seat's last */
  float *shares;           /* [the tile's rows]: each output's in the batch's loss */

  Keys shuffle, dropout;
  float rate[MOST_SEATS], momentum[MOST_SEATS], decay[MOST_SEATS], keep[MOST_SEATS],
      epsilon[MOST_SEATS];
  float middle[MOST_SEATS], miss_gain[MOST_SEATS];
} Pack;

/* The kernels as compiled for one instruction set. */
typedef struct {
  size_t seats;
  /* Fills the pack's sources for `count` positions from `first` on. */
  Stretch (*find_rows)(const Pack *pack, const Rows *of, size_t first, size_t count);
  void (*step)(const Pack *pack, const Stretch *batch);
  /* Adds rows up as mn_tally does, in order. */
  void (*score)(const Pack *pack, const Stretch *span, Scores *scores);
  /* Makes the parameters the best of the seats whose which[seats] is not 0. */
  void (*remember)(const Pack *pack, const uint32_t *which);
} LaneKernels;

#endif

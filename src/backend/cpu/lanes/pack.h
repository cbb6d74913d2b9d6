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
enum { TILE_ROWS = 8 };    /* that go forward and back at a time */
enum { WINDOW_ROWS = 64 }; /* that are found, or scored, at a time; or a batch if that is more */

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

typedef struct {
  const Job *job;
  Tier *tiers;              /* [value] */
  float *state, *gradients; /* [1 + rule][parameters], and [parameters] */
  float *scaling;           /* [features, then outputs][the shift, the gain] */
  uint32_t *sources;        /* [window]: rows' numbers in the dataset */
  uint32_t *strays;         /* [window] places in that, with no [seats] */
  float *targets;           /* [outputs][the tile's rows], raw */
  int32_t *labels;          /* [the tile's rows] */
  float *shares;            /* [the tile's rows]: each output's in the batch's loss */
  Verdict *verdicts;        /* [seats][WINDOW_ROWS] */

  const uint32_t *lists[MOST_SEATS];
  uint32_t training[MOST_SEATS];
  uint32_t bits[MOST_SEATS]; /* of its shuffle; 0 for none */
  uint32_t most_bits;
  Keys shuffle, dropout;
  float rate[MOST_SEATS], momentum[MOST_SEATS], decay[MOST_SEATS], keep[MOST_SEATS],
      epsilon[MOST_SEATS];
  float middle[MOST_SEATS], miss_gain[MOST_SEATS];
} Pack;

/* The kernels as compiled for one instruction set. */
typedef struct {
  size_t seats;
  /* Fills the sources for `count` positions of an epoch from `first` on. */
  void (*find_rows)(const Pack *pack, size_t first, size_t count);
  /* A step over `rows` positions from `first` on. With no sources, the last step's batch is taken
   * again, which must have been one tile. */
  void (*step)(const Pack *pack, const uint32_t *sources, size_t first, size_t rows);
  /* Fills the verdicts of the first `rows` sources. */
  void (*score)(const Pack *pack, const Dataset *data, size_t rows);
} LaneKernels;

#endif

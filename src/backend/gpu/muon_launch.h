/* What the host and the kernels of muon.cl both know. */
#ifndef MN_MUON_LAUNCH_H
#define MN_MUON_LAUNCH_H

#include "backend/gpu/launch.h"
#include "math/muon.h"

/* The kernels of a Newton-Schulz step, in their order here and in GRAPH_KERNELS. */
enum { MUON_GRAM, MUON_REDUCE, MUON_POLYNOMIAL, MUON_PRODUCT, MUON_STAGES };

enum { MUON_SPLIT_UNIT = 64 }; /* terms; a multiple of the depth of every matmul's chunk */
#define MUON_TILE(threads) ((threads) == LARGEST_GROUP ? 64 : 32)

/* One layer's part in the launches. `side` is the shorter of its units and its fan-in. */
typedef struct {
  long weights; /* among the parameters */
  /* Floats into a member's scratch: */
  long iterates[2];      /* X after odd and even steps, each [units][fan_in] */
  long partials;         /* [splits][side][side]; only tiles on or over the diagonal */
  long gram, polynomial; /* [side][side] */
  long normalizer;       /* one number */
  int units, fan_in, side;
  int splits, split_depth;     /* split-K, of the Gram matrix */
  unsigned first[MUON_STAGES]; /* its first group in each kernel */
} MuonMatrix;

#endif

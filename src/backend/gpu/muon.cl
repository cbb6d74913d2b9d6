/* The end of a Muon step (math/muon.h), for all layers at once. A Newton-Schulz step is four
 * launches, in each of which a group finds its layer in a table:
 *
 *   muon_gram        partials = the split-K partial sums of A
 *   muon_reduce      A = their sum
 *   muon_polynomial  P = a I + b A + c A A
 *   muon_product     X = P X, or X P if it is tall; the last step moves the weights along that
 *
 * X keeps the weights' layout. The first X is the directions as they are; its norm comes from the
 * trace of its A, and the normaliser goes into P. Of A and P, only the tiles on or over the
 * diagonal are computed. In the Launch, `other` is the table, `units` its length, `partials` the
 * scratch and `formula` the Newton-Schulz step. cuda/muon.cuh has the three matmuls on tensor
 * cores. */
#ifndef MN_MUON_CL
#define MN_MUON_CL

#include "backend/gpu/common.cl"
#include "backend/gpu/muon_launch.h"

enum { MUON_SIDE = MUON_TILE(GROUP_SIZE) }; /* of a group's tile */

FORMULA MuonMatrix muon_matrix(PARAMETERS, const int stage) {
  GLOBAL const MuonMatrix *table = MINE(MuonMatrix, other);
  int number = op.units - 1;
  while (table[number].first[stage] > GROUP)
    number--;
  return table[number];
}

/* A group's tile of a matmul: the terms from `first` to `end` of down * across^T. */
typedef struct {
  GLOBAL const float *down, *across;
  int height, width, depth;
  int top, left, first, end;
  bool tall;         /* X is, and so the Gram matrix's operands are [depth][side] */
  GLOBAL float *out; /* [height][width] */
  float factor;      /* of P */
  MuonStep step;     /* for the last product, whose `out` is the weights */
} MuonTask;

FORMULA MuonTask muon_task(PARAMETERS, const int stage) {
  const MuonMatrix matrix = muon_matrix(ARGUMENTS, stage);
  GLOBAL float *scratch = MINE(float, partials), *weights = MINE(float, state) + matrix.weights;
  const bool odd = op.formula % 2;
  GLOBAL const float *x = op.formula ? scratch + (odd ? matrix.iterates[0] : matrix.iterates[1])
                                     : weights + 2 * op.parameter_count;
  MuonTask task = {0};
  task.tall = matrix.units > matrix.fan_in;
  task.height = task.width = task.depth = task.end = matrix.side;
  const int length = task.tall ? matrix.units : matrix.fan_in;
  unsigned number = GROUP - matrix.first[stage];
  if (stage == MUON_PRODUCT) {
    const unsigned tiles_across = (matrix.fan_in + MUON_SIDE - 1) / MUON_SIDE;
    task.top = number / tiles_across * MUON_SIDE;
    task.left = number % tiles_across * MUON_SIDE;
    task.height = matrix.units;
    task.width = matrix.fan_in;
    task.down = task.tall ? x : scratch + matrix.polynomial;
    task.across = task.tall ? scratch + matrix.polynomial : x;
    task.out = op.formula == NEWTON_SCHULZ_STEPS - 1
                   ? weights
                   : scratch + (odd ? matrix.iterates[1] : matrix.iterates[0]);
    task.step = muon_step(BATCH_INFO->params.muon_rate,
                          MINE(GpuMember, members)->hyperparameters.decoupled_decay, (float)length);
    return task;
  }
  if (stage == MUON_GRAM) {
    const int split = number % matrix.splits;
    number /= matrix.splits;
    task.down = task.across = x;
    task.depth = length;
    task.first = split * matrix.split_depth;
    task.end = task.first + min(matrix.split_depth, length - task.first);
    task.out = scratch + matrix.partials + (long)split * matrix.side * matrix.side;
  } else {
    task.down = task.across = scratch + matrix.gram;
    task.out = scratch + matrix.polynomial;
    task.factor = op.formula ? 1 : scratch[matrix.normalizer];
  }
  unsigned column = 0; /* of tiles, which has one more than the column before it */
  while (number > column)
    number -= ++column;
  task.top = number * MUON_SIDE;
  task.left = column * MUON_SIDE;
  return task;
}

/* What muon_epilogue needs beside a sum. */
FORMULA float muon_fetch(PARAMETERS, const int stage, MuonTask task, long line, long column) {
  if (stage == MUON_POLYNOMIAL)
    return task.down[line * task.width + column];
  return stage == MUON_PRODUCT && op.formula == NEWTON_SCHULZ_STEPS - 1
             ? task.out[line * task.width + column]
             : 0;
}

FORMULA void muon_epilogue(PARAMETERS, const int stage, MuonTask task, long line, long column,
                           float sum, float fetched) {
  if (stage == MUON_POLYNOMIAL)
    sum = task.factor * newton_schulz_polynomial(line == column, fetched, sum);
  if (stage == MUON_PRODUCT && op.formula == NEWTON_SCHULZ_STEPS - 1)
    sum = muon_update(task.step, fetched, sum);
  task.out[line * task.width + column] = sum;
  if (stage == MUON_POLYNOMIAL && task.top != task.left)
    task.out[column * task.width + line] = sum;
}

/* A thread has one number of A. In the first step, each group also adds up the trace. */
KERNEL void muon_reduce(PARAMETERS) {
  LOCAL_ARRAY float sums[GROUP_SIZE];
  const MuonMatrix matrix = muon_matrix(ARGUMENTS, MUON_REDUCE);
  GLOBAL float *scratch = MINE(float, partials);
  GLOBAL const float *partials = scratch + matrix.partials;
  const long side = matrix.side, count = side * side;
  float squares = 0;
  for (int i = THREAD; !op.formula && i < matrix.splits * matrix.side; i += GROUP_SIZE)
    squares += partials[i / matrix.side * count + i % matrix.side * (side + 1)];
  sums[THREAD] = squares;
  for (int reach = GROUP_SIZE / 2; reach; reach /= 2) {
    BARRIER();
    if (THREAD < reach)
      sums[THREAD] += sums[THREAD + reach];
  }
  BARRIER();
  const float normalizer = op.formula ? 1 : muon_normalizer(sums[0]);
  const long at = (long)(GROUP - matrix.first[MUON_REDUCE]) * GROUP_SIZE + THREAD;
  const long line = at / side, column = at - line * side;
  if (!BATCH_INFO->rows || line >= side || line / MUON_SIDE > column / MUON_SIDE)
    return;
  float sum = 0;
#pragma unroll 4
  for (int split = 0; split < matrix.splits; split++)
    sum += partials[split * count + at];
  sum *= normalizer * normalizer;
  scratch[matrix.gram + at] = sum;
  if (line / MUON_SIDE < column / MUON_SIDE)
    scratch[matrix.gram + column * side + line] = sum;
  if (!at)
    scratch[matrix.normalizer] = normalizer;
}

#endif

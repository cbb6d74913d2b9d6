/* What happens to a net's weights every few steps, apart from the optimiser.
 *
 * Their moving average (polynomial-decay averaging) is smoother than the weights themselves, as if
 * the learning rate had just been annealed, whenever training may stop. The L1 penalty of those
 * steps is applied all at once (the truncated gradient of Langford, Li and Zhang, 2009). */
#ifndef MN_AVERAGING_H
#define MN_AVERAGING_H

#include "math/tables.h"

/* A rate that stands for exchanging the weights and their average. */
#define SWAP_AVERAGE (-1.0f)

typedef struct {
  float rate;      /* from 0 to 1: how far the average moves towards the weights; 0 does nothing */
  float shrinkage; /* how far a penalised weight first moves towards 0 */
} AveragingStep;

typedef struct {
  float weight, average;
} Averaged;

FORMULA Averaged update_average(AveragingStep step, int penalised, float weight, float average) {
  const float most = penalised ? step.shrinkage : 0;
  const float shrunk = weight - (weight > most ? most : weight < -most ? -most : weight);
  const Averaged swapped = {average, weight};
  const Averaged moved = {shrunk,
                          step.rate == 1 ? shrunk : average + step.rate * (shrunk - average)};
  return step.rate < 0 ? swapped : moved;
}

#endif

/* The moving average of a net's weights (polynomial-decay averaging). It is smoother than the
 * weights themselves, as if the learning rate had just been annealed, whenever training may stop.
 */
#ifndef MN_AVERAGING_H
#define MN_AVERAGING_H

#include "math/tables.h"

/* A rate that stands for exchanging the weights and their average. */
#define SWAP_AVERAGE (-1.0f)

typedef struct {
  float weight, average;
} Averaged;

/* Moves the average towards the weight, by a rate from 0 to 1. */
FORMULA Averaged update_average(float rate, float weight, float average) {
  const Averaged swapped = {average, weight};
  const Averaged moved = {weight, rate == 1 ? weight : average + rate * (weight - average)};
  return rate < 0 ? swapped : moved;
}

#endif

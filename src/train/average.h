/* The mean of an ensemble's members' outputs for a set of rows, on the ensemble's device. */
#ifndef MN_AVERAGE_H
#define MN_AVERAGE_H

#include "data/data.h"

/* The means of a row end with its outputs. Under binary cross-entropy the complement of each comes
 * before those, since the loss needs digits that a probability near 1 has lost. */
static inline size_t mean_width(const minnow_model *ensemble) {
  return ensemble->net.outputs * (ensemble->net.loss == LOSS_BINARY_CROSS_ENTROPY ? 2 : 1);
}

/* Fills one row's outputs from its means. */
static inline void round_means(const minnow_model *ensemble, const double *means, float *outputs) {
  for (size_t o = 0, count = ensemble->net.outputs; o < count; o++)
    outputs[o] = (float)means[mean_width(ensemble) - count + o];
}

/* Gets means[rows][mean_width] for the rows from `first` on. */
typedef void MeanTaker(const double *means, size_t first, size_t rows, void *context);

/* Hands them over in order, some at a time. The device is chosen for `whole` rows. */
Status mn_average(const minnow_model *ensemble, const minnow_data *data, size_t whole,
                  MeanTaker *take, void *context);

#endif

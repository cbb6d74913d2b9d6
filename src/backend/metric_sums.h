/* The sums of row metrics, on the host or on a device. */
#ifndef MN_METRIC_SUMS_H
#define MN_METRIC_SUMS_H

#include "backend/row_metrics.h"
#include "math/tables.h"

/* A member's sums have the same bits however its rows are cut into calls, so long as each call
 * begins at a multiple of this. */
enum { METRIC_BLOCK = 256 };

/* A row whose label is -1 is wrong, and adds to nothing else but `rows`. */
typedef struct {
  double loss;
  double weighted_loss, weight; /* both 0 if the dataset has no weights */
  double squares;               /* the sum of each OutputError's; 0 if the dataset has labels */
  unsigned long rows, known, wrong;
} MetricSums;

/* Adds one row to the sums. `weight` is 0 if the dataset has no weights. */
FORMULA MetricSums add_row_metrics(MetricSums metrics, RowMetrics scored, double weight) {
  metrics.rows++;
  metrics.wrong += scored.answer != scored.label;
  if (scored.label < 0)
    return metrics;
  metrics.known++;
  metrics.loss += scored.loss;
  metrics.squares += scored.squares;
  if (weight > 0) {
    metrics.weighted_loss += weight * scored.loss;
    metrics.weight += weight;
  }
  return metrics;
}

/* The loss that early stopping monitors: the rows' mean, weighted if they have weights. */
FORMULA double steering_loss(MetricSums metrics) {
  return metrics.weight > 0 ? metrics.weighted_loss / metrics.weight
                            : metrics.loss / (double)metrics.known;
}

#endif

/* Measures a centre and a spread by order statistics. */
#include "prepare/robust.h"

#include "base/base.h"

#include <math.h>
#include <stdlib.h>

#define GAUSSIAN_IQR 1.349 /* in standard deviations */

static double quantile(const double *sorted, size_t count, double level) {
  double place = level * (double)(count - 1);
  size_t below = (size_t)place, above = min_size(below + 1, count - 1);
  return sorted[below] + (place - (double)below) * (sorted[above] - sorted[below]);
}

RobustSpread mn_robust_spread(double *values, size_t count) {
  qsort(values, count, sizeof *values, compare_doubles);
  double median = quantile(values, count, 0.5);
  double range = quantile(values, count, 0.75) - quantile(values, count, 0.25);
  if (range > 0)
    return (RobustSpread){.median = median, .deviation = range / GAUSSIAN_IQR};
  size_t others = 0;
  for (size_t i = 0; i < count; i++)
    if (values[i] != median)
      values[others++] = fabs(values[i] - median);
  qsort(values, others, sizeof *values, compare_doubles);
  return (RobustSpread){.median = median, .deviation = others ? values[(others - 1) / 2] : 0};
}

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
  /* Goes outwards through the values that differ, nearest first, as far as their median. */
  size_t below = 0, above = count;
  while (values[below] < median)
    below++;
  while (values[above - 1] > median)
    above--;
  double distance = 0;
  for (size_t left = (below + count - above + 1) / 2; left; left--)
    distance = above == count || (below && median - values[below - 1] < values[above] - median)
                   ? median - values[--below]
                   : values[above++] - median;
  return (RobustSpread){.median = median, .deviation = distance};
}

double mn_tail_reach(const double *sorted, size_t count, RobustSpread spread, int sign) {
  enum {
    BULK = 3,       /* deviations, beyond which a value is in the tail */
    SHORTEST = 6,   /* deviations, which a Gaussian never reaches */
    WIDEST_GAP = 4, /* as a ratio of two neighbours' distances */
    FEWEST = 3,     /* values in a tail, */
    ONE_IN = 100,   /* and their least share of those that differ from the median */
  };
  double reach = BULK * spread.deviation;
  size_t differing = 0, in_tail = 0;
  for (size_t i = 0; i < count; i++) {
    const double distance = sign * (sorted[sign > 0 ? i : count - 1 - i] - spread.median);
    differing += distance != 0;
    if (distance > reach && distance <= WIDEST_GAP * reach)
      reach = distance;
    in_tail += distance > BULK * spread.deviation && distance <= reach;
  }
  return reach > SHORTEST * spread.deviation && in_tail >= max_size(FEWEST, differing / ONE_IN)
             ? reach
             : 0;
}

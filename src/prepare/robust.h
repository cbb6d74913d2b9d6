/* A centre and a spread that outliers do not move. */
#ifndef MN_ROBUST_H
#define MN_ROBUST_H

#include <stddef.h>

typedef struct {
  double median;
  /* The interquartile range over 1.349, which is a Gaussian's standard deviation. If the quartiles
   * are equal, the median distance of the values that differ from them; 0 if none does. */
  double deviation;
} RobustSpread;

/* Sorts values[count], of which there is at least one. */
RobustSpread mn_robust_spread(double *values, size_t count);

/* How far a long tail reaches from the median, on the side of `sign`; 0 if there is none. A tail
 * thins out by degrees, whereas wild values lie beyond a gap. */
double mn_tail_reach(const double *sorted, size_t count, RobustSpread spread, int sign);

#endif

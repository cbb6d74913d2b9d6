/* Numbers such as -9999 that stand for a missing value. */
#ifndef MN_TABLE_SENTINEL_H
#define MN_TABLE_SENTINEL_H

#include "base/base.h"

#define MOST_SEARCHED_CELLS ((size_t)1 << 22) /* of a table whose inputs are searched too */

typedef struct {
  double value;
  size_t count;
  bool repeats_a_digit; /* as -99, 888 and 9999.9 do */
} Sentinel;

/* Whether the lowest or the highest of values[count * stride] is one. NaN is passed over. */
bool mn_find_sentinel(const double *values, size_t stride, size_t count, Sentinel *sentinel);

#endif

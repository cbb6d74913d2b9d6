/* The table reader's rule for sentinels, for targets and labels that are in no table. */
#include "data/table/sentinel.h"

#include "base/base.h"

size_t minnow_find_sentinel(const double *values, size_t count, bool only_digits,
                            double *sentinel) {
  Sentinel found;
  if (!values || !mn_find_sentinel(values, 1, count, &found) ||
      (only_digits && !found.repeats_a_digit))
    return 0;
  if (sentinel)
    *sentinel = found.value;
  return found.count;
}

/* A sentinel lies far from the real values, and repeats a digit or else comes again and again. */
#include "data/table/sentinel.h"

#include <math.h>

enum {
  FEWEST_OTHERS = 10,
  FEWEST_REPEATS = 3, /* of one that could be any number */
};
#define ABSURD_GAP 1e6 /* in ranges of the other values, as of netCDF's 9.97e36 */

/* From 99 on, only sevens, eights or nines, with up to two of them after the point. */
static bool repeats_a_digit(double value) {
  if (fabs(value) < 99 || fabs(value) > 1e12)
    return false;
  long long cents = llround(fabs(value) * 100);
  if (fabs(fabs(value) * 100 - (double)cents) > 1e-3)
    return false;
  for (int place = 0; place < 2 && cents % 10 == 0; place++)
    cents /= 10;
  long long digit = cents % 10;
  while (cents && cents % 10 == digit)
    cents /= 10;
  return digit >= 7 && !cents;
}

/* The values that are neither `suspect` nor like a sentinel themselves. */
typedef struct {
  double lowest, highest;
  size_t count;
  bool varied; /* they are not just a few levels */
  bool fractions;
} Others;

static Others find_others(const double *values, size_t stride, size_t count, Sentinel *suspect) {
  Others others = {.lowest = INFINITY, .highest = -INFINITY};
  double levels[FEWEST_OTHERS];
  size_t distinct = 0;
  for (const double *at = values; at < values + count * stride; at += stride) {
    suspect->count += *at == suspect->value;
    if (isnan(*at) || *at == suspect->value || repeats_a_digit(*at))
      continue;
    others.lowest = fmin(others.lowest, *at), others.highest = fmax(others.highest, *at);
    others.count++, others.fractions |= *at != rint(*at);
    size_t level = others.varied ? 0 : distinct;
    while (level && levels[level - 1] != *at)
      level--;
    if (!level && !others.varied)
      levels[distinct++] = *at;
    others.varied = distinct == FEWEST_OTHERS;
  }
  return others;
}

static bool is_sentinel(const double *values, size_t stride, size_t count, Sentinel *suspect) {
  suspect->repeats_a_digit = repeats_a_digit(suspect->value);
  Others others = find_others(values, stride, count, suspect);
  double range = others.highest - others.lowest;
  double gap = fmax(others.lowest - suspect->value, suspect->value - others.highest);
  if (others.count < FEWEST_OTHERS || suspect->value == 0)
    return false;
  bool repeated = suspect->count >= FEWEST_REPEATS;
  bool lone_negative = suspect->value < 0 && others.lowest >= 0;
  if (!others.varied) /* one of a few levels, such as prices or classes, is seldom a sentinel */
    return suspect->repeats_a_digit &&
           (lone_negative || (range > 0 && gap > 10 * range && suspect->value > 99));
  if (suspect->repeats_a_digit)
    return lone_negative || gap > (repeated ? 0.25 : 2) * range;
  return repeated ? gap > 5 * range || (lone_negative && (others.fractions || gap > 1) &&
                                        suspect->value == rint(suspect->value))
                  : gap > ABSURD_GAP * range;
}

bool mn_find_sentinel(const double *values, size_t stride, size_t count, Sentinel *sentinel) {
  double ends[] = {INFINITY, -INFINITY};
  for (const double *at = values; at < values + count * stride; at += stride)
    ends[0] = *at < ends[0] ? *at : ends[0], ends[1] = *at > ends[1] ? *at : ends[1];
  for (size_t i = 0; i < COUNT(ends); i++) {
    *sentinel = (Sentinel){.value = ends[i]};
    if (is_sentinel(values, stride, count, sentinel))
      return true;
  }
  return false;
}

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

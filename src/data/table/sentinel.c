/* A sentinel lies far from the real values, and repeats a digit or else comes again and again. */
#include "data/table/sentinel.h"

#include <math.h>

enum {
  FEWEST_OTHERS = 10,
  FEWEST_REPEATS = 3, /* of one that could be any number */
  /* How far it lies from the other values, in their range: */
  GAP_OF_DIGITS = 2,
  GAP_OF_ANY = 20,
};

/* Three or more sevens, eights or nines, with up to two of them after the point; or -99. */
static bool repeats_a_digit(double value) {
  if (fabs(value) < 99 || fabs(value) > 1e12 || value == 99)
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
    others.count++;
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
  if (suspect->repeats_a_digit)
    return gap > GAP_OF_DIGITS * range || (suspect->value < 0 && others.lowest >= 0);
  return others.varied && suspect->count >= FEWEST_REPEATS && gap > GAP_OF_ANY * range;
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

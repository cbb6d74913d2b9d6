/* Compares the magnitudes of a job's columns. */
#include "backend/cuda/tiles/range.h"

#include "backend/cuda/resident.h"

#include <math.h>

#define WIDEST_RATIO 0x1p14F /* which leaves the smaller number 25 bits */

enum { MOST_SAMPLED = 1 << 22, COLUMNS_AT_ONCE = 256 };

/* The largest magnitude in some columns, and the least that is typical of one. */
typedef struct {
  float largest, least;
} Range;

static bool is_narrow(Range range) {
  return !(range.largest > WIDEST_RATIO * range.least);
}

/* A column's typical magnitude is the geometric mean of those that are not 0, or 1 once it has been
 * standardised. An outlier that the sample misses spoils only the 63 rows beside it in a step. */
static Range range_of_rows(const Dataset *data, const Member *member) {
  const size_t width = data->features, stride = divide_up(data->rows * width, MOST_SAMPLED);
  Range range = {.least = member->shifts ? 1 : INFINITY};
  for (size_t first = 0; first < width; first += COLUMNS_AT_ONCE) {
    int64_t exponents[COLUMNS_AT_ONCE] = {0}, counts[COLUMNS_AT_ONCE] = {0};
    const size_t columns = min_size(width - first, COLUMNS_AT_ONCE);
    for (size_t row = 0; row < data->rows; row += stride)
      for (size_t i = 0, at = first; i < columns; i++, at++) {
        float input = ((const float *)data->inputs)[row * width + at];
        input = fabsf(member->shifts ? (input - member->shifts[at]) * member->scales[at] : input);
        range.largest = input > range.largest ? input : range.largest;
        exponents[i] += input > 0 ? (int64_t)(bits_of(input) >> 23) - 127 : 0;
        counts[i] += input > 0;
      }
    for (size_t i = 0; !member->shifts && i < columns; i++)
      if (counts[i])
        range.least = fminf(range.least, exp2f((float)exponents[i] / (float)counts[i]));
  }
  return range;
}

/* Each input's largest weight stands in for its size, since a large input has small weights. */
static Range range_of_weights(const Op *op, const float *parameters) {
  Range range = {.least = INFINITY};
  for (size_t first = 0; first < op->fan_in; first += COLUMNS_AT_ONCE) {
    float tops[COLUMNS_AT_ONCE] = {0};
    const size_t columns = min_size(op->fan_in - first, COLUMNS_AT_ONCE);
    for (size_t unit = 0; unit < op->units; unit++)
      for (size_t i = 0; i < columns; i++) {
        float weight = fabsf(parameters[op->weights + unit * op->fan_in + first + i]);
        tops[i] = weight > tops[i] ? weight : tops[i];
      }
    for (size_t i = 0; i < columns; i++) {
      range.largest = fmaxf(range.largest, tops[i]);
      range.least = tops[i] > 0 ? fminf(range.least, tops[i]) : range.least;
    }
  }
  return range;
}

const char *mn_tiles_check_range(const Job *job) {
  const Member *member = job->members;
  bool narrow = true;
  if (job->training) { /* a sweep's shifts were fitted to these rows, so they need no check */
    if (job->training->inputs && job->training->element == MINNOW_FLOAT32 &&
        !(member->shifts && job->cohort_size))
      narrow = is_narrow(range_of_rows(job->training, member));
  } else if (job->precision == PRECISION_FLOAT32 && !member->shifts && member->parameters) {
    for (size_t value = 1; narrow && value < job->graph->values; value++)
      narrow = is_narrow(range_of_weights(producer_of(job->graph, value), member->parameters));
  }
  return narrow ? NULL
                : "the inputs differ too much in size; standardise them with --scale standard";
}

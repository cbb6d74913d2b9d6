/* Finds targets, such as slips of the pen, that would outweigh all others under mse. */
#include "prepare/preset.h"

#include <math.h>

enum {
  FEWEST_ROWS = 20,
  MOST_WILD = 8, /* at either end of a column, */
  ONE_IN = 100,  /* and past the first, their largest share of the rows */
  GAP = 5,       /* between them and the others, as a multiple of the others' range */
};

/* Keeps the MOST_WILD + 1 largest values, in falling order. */
static void keep_largest(double *largest, double value) {
  for (size_t i = MOST_WILD + 1; i-- && value > largest[i];) {
    if (i < MOST_WILD)
      largest[i + 1] = largest[i];
    largest[i] = value;
  }
}

/* NaN for a row that has no weight. */
static double target_at(const minnow_data *data, size_t row, size_t target) {
  return data->weights && data->weights[row] <= 0
             ? NAN
             : exact_target(data, row * data->target_count + target);
}

/* Widens a range from the bulk of a column outwards, as far as the first gap at each end. */
static void find_usual_range(const minnow_data *data, size_t target, double *low, double *high) {
  double highest[MOST_WILD + 1], negated[MOST_WILD + 1];
  for (size_t i = 0; i <= MOST_WILD; i++)
    highest[i] = negated[i] = -INFINITY;
  for (size_t row = 0; row < data->rows; row++) {
    keep_largest(highest, target_at(data, row, target));
    keep_largest(negated, -target_at(data, row, target));
  }
  size_t top = min_size(1 + data->rows / ONE_IN, MOST_WILD), bottom = top;
  for (bool widened = true; widened;) {
    const double gap = GAP * (highest[top] + negated[bottom]);
    const bool up = top && highest[top - 1] - highest[top] <= gap;
    const bool down = bottom && negated[bottom - 1] - negated[bottom] <= gap;
    top -= up, bottom -= down;
    widened = up || down;
  }
  *low = -negated[bottom], *high = highest[top];
}

static bool find_in_column(const minnow_data *data, size_t target, size_t *first) {
  double low, high, count = 0, sum = 0, squares = 0, wild_squares = 0;
  find_usual_range(data, target, &low, &high);
  for (size_t row = data->rows; low < high && row--;) {
    const double value = target_at(data, row, target), offset = value - low;
    if (value < low || value > high)
      wild_squares += offset * offset, *first = row;
    else if (!isnan(value))
      count++, sum += offset, squares += offset * offset;
  }
  return count >= FEWEST_ROWS && wild_squares > squares - sum * sum / count && wild_squares > 0;
}

bool mn_find_wild_target(const minnow_data *data, size_t *row) {
  for (size_t target = 0; data->targets && target < data->target_count; target++)
    if (find_in_column(data, target, row))
      return true;
  return false;
}

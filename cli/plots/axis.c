/* The range of a chart's axis, and round numbers for its ticks. */
#include "plots/chart.h"

#include <math.h>

enum { STEPS = 6 };                  /* the most that the values of a linear axis span */
static const double LOG_RATIO = 10;  /* of the largest value to the least, for a logarithmic one */
static const double SLACK = 1e-9;    /* of a step: what rounding may have added or taken */
static const double CONSTANT = 1e-4; /* values that differ by a smaller share are drawn as one */
static const double ROOM = 0.07;     /* beyond the values, as a share of their span */

/* The 1-2-5 series of round numbers: index 0 is 1, 1 is 2, 2 is 5, 3 is 10, and -1 is 0.5. */
static double nice_number(int index) {
  int decade = (int)floor(index / 3.0);
  return (const double[]){1, 2, 5}[index - 3 * decade] * pow(10, decade);
}

/* The index of the lowest round number that is at least `value`. */
static int nice_index_above(double value) {
  int index = 3 * (int)floor(log10(value));
  while (nice_number(index) < value * (1 - SLACK))
    index++;
  return index;
}

static Axis linear_axis(double low, double high, double step) {
  Axis axis = {.low = low, .high = high};
  double first = ceil(low / step - SLACK), last = floor(high / step + SLACK);
  for (; (double)axis.count <= last - first && axis.count < MOST_TICKS; axis.count++)
    axis.ticks[axis.count] = (first + (double)axis.count) * step;
  return axis;
}

static Axis log_axis(double low, double high) {
  int first = -nice_index_above(1 / low), last = nice_index_above(high), stride = 1;
  if (last - first >= MOST_TICKS - 2) {
    int decades = (int)nice_number(nice_index_above(fmax(log10(high / low) / (STEPS + 2), 1)));
    stride = 3 * decades;
    first = stride * (int)floor((double)first / stride);
    last = stride * (int)ceil((double)last / stride);
  }
  Axis axis = {.low = nice_number(first), .high = nice_number(last), .logarithmic = true};
  for (int index = first; index <= last && axis.count < MOST_TICKS; index += stride)
    axis.ticks[axis.count++] = nice_number(index);
  return axis;
}

Axis axis_across(double low, double high, bool whole) {
  if (low > high)
    return (Axis){.high = 1};
  if (low == high)
    return (Axis){low - 1, high + 1, .count = 1, .ticks = {low}};
  return linear_axis(low, high,
                     fmax(nice_number(nice_index_above((high - low) / (STEPS + 1))), whole));
}

Axis axis_around(double low, double high) {
  if (low > high)
    return (Axis){.high = 1};
  if (low > 0 && high > LOG_RATIO * low)
    return log_axis(low, high);
  if (high - low <= CONSTANT * fabs(high)) {
    low -= 0.1 * fabs(low);
    high += high ? 0.1 * fabs(high) : 1;
  }
  double step = nice_number(nice_index_above((high - low) / STEPS));
  return linear_axis(step * floor(low / step + SLACK), step * ceil(high / step - SLACK), step);
}

Axis axis_beyond(double low, double high, bool logarithmic, bool whole) {
  Axis axis = logarithmic ? log_axis(low, high) : axis_across(low, high, whole);
  double room = logarithmic ? pow(high / low, ROOM) : ROOM * (high - low);
  if (low < high) {
    axis.low = logarithmic ? low / room : low - room;
    axis.high = logarithmic ? high * room : high + room;
  }
  return axis;
}

double axis_share(const Axis *axis, double value) {
  return axis->logarithmic ? log(value / axis->low) / log(axis->high / axis->low)
                           : (value - axis->low) / (axis->high - axis->low);
}

Label axis_label(const Axis *axis, size_t index, double factor) {
  double value = axis->ticks[index] * factor, step = 1;
  if (!axis->logarithmic && axis->count > 1)
    step = (axis->ticks[1] - axis->ticks[0]) * factor;
  int decimals = (int)fmax(-floor(log10(step) + SLACK), 0);
  double largest = fmax(fabs(axis->low), fabs(axis->high)) * factor;
  char text[32];
  int power = axis->logarithmic ? (int)floor(log10(value) + SLACK) : 0;
  if (power && (largest >= 1e6 || axis->low * factor < 9e-5))
    snprintf(text, sizeof text, "%.0fe%d", value / pow(10, power), power);
  else if (axis->logarithmic || decimals > 6 || largest >= 1e7)
    snprintf(text, sizeof text, "%g", value);
  else
    snprintf(text, sizeof text, "%.*f", decimals, value);
  return label(text, sizeof text);
}

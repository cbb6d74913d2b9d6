/* The parts of a date or a time that a net gets. They come round again, as the date itself never
 * does, so what is learnt from them holds for later rows. */
#ifndef MN_MODEL_DATES_H
#define MN_MODEL_DATES_H

#include "model/calendar.h"

#include <math.h>

enum { PART_MONTH, PART_WEEKDAY, PART_HOUR, DATE_PARTS };

/* What comes first in the likes of 01/02/2024. A year of four digits, or a month's name, says so
 * for itself. */
typedef enum { DAY_FIRST, MONTH_FIRST, YEAR_FIRST, ORDER_UNKNOWN } DateOrder;

enum { DAY_SECONDS = 86400 };

static inline double wrapped(double value, double period) {
  return value - period * floor(value / period);
}

/* Of the seconds from the start of 1970: the month from 1, the weekday from 0 for Monday, or the
 * hour with its fraction. NaN gives NaN. */
static inline double date_part(double seconds, int part) {
  const double days = floor(seconds / DAY_SECONDS);
  if (part == PART_HOUR)
    return (seconds - days * DAY_SECONDS) / 3600;
  if (part == PART_WEEKDAY)
    return wrapped(days + 3, 7);
  return fabs(days) < 1e9 ? (double)month_of_day((long)days) : NAN;
}

#endif

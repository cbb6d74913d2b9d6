/* The Gregorian calendar, for the library and both C exports, which copy the paragraph below. It is
 * C99 and C++. ONNX has the same steps as nodes, in export/onnx_encoding.c. */
#ifndef MN_MODEL_CALENDAR_H
#define MN_MODEL_CALENDAR_H

/* The month, from 1, of a day counted from the start of 1970. Years count from 1 March 2000, so
 * that leap days come last. The calendar repeats after 146,097 days, and once the leap days that
 * centuries skip are put back, after 1,461. */
static inline int month_of_day(long day) {
  day = ((day - 11017) % 146097 + 146097) % 146097;
  day = (day + (4 * day + 3) / 146097) % 1461;
  day -= 365 * ((4 * day + 3) / 1461);
  return (int)((5 * day + 2) / 153 + 2) % 12 + 1;
}

#endif

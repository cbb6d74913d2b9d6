/* Tells dates, measures, addresses and totals from other text. */
#include "data/table/words.h"

#include <stdlib.h>

#define DIGITS "0123456789"

static size_t month_size(const char *at) {
  for (const char *month = "janfebmaraprmayjunjulaugsepoctnovdec"; *month; month += 3)
    if (!strncasecmp(at, month, 3))
      return 3 + strspn(at + 3, "abceghilmnoprstuy");
  return 0;
}

bool mn_is_date(const char *text) {
  const char *at = text;
  size_t digits = 0;
  for (int part = 0; part < 3; part++) {
    size_t size = strspn(at, DIGITS), gap;
    if (size ? size == 3 || size > 4 : !(size = month_size(at)))
      return false;
    bool day_or_month = part == 1 && is_digit(*at); /* as the middle of version 10.0.19 is not */
    if (day_or_month && (size > 2 || strspn(at, "0") == size))
      return false;
    digits += is_digit(*at) ? size : 2;
    at += size + (gap = strspn(at + size, "-/., "));
    if (part < 2 ? !gap : size < 2 && digits < 6)
      return false;
  }
  return !*at || *at == 'T' || at[-1] == ' ';
}

/* The first number in a text. */
typedef struct {
  const char *start, *end;
  bool sound;    /* it is one, as 1.2.3 is not */
  bool leads;    /* only a sign or the like is before it */
  bool alone;    /* no digit is after it */
  bool fraction; /* it has a mark between digits */
} Figure;

static Figure find_figure(const char *text) {
  const char *start = text + strcspn(text, DIGITS), *whole = start + strspn(start, DIGITS);
  Cell cell = trimmed((Cell){start, .length = (uint32_t)strspn(start, DIGITS ".,' ")});
  return (Figure){start,
                  start + cell.length,
                  .sound = mn_cell_is_number(cell) && !mn_is_address(cell),
                  .leads = start == text + strspn(text, "+-<>~ "),
                  .alone = !strpbrk(start + cell.length, DIGITS),
                  .fraction = (*whole == '.' || *whole == ',') && is_digit(whole[1])};
}

bool mn_is_measure(const char *text) {
  Figure figure = find_figure(text);
  if (!figure.sound)
    return false;
  if (figure.leads) /* a unit that starts with a letter may have digits, as in 1h 30m */
    return figure.alone || (uint8_t)figure.end[*figure.end == ' '] >= 'A';
  return figure.alone && (figure.fraction || strchr(" '<>~", figure.start[-1]));
}

bool mn_is_fine_measure(const char *text) {
  Figure figure = find_figure(text);
  bool version = *figure.end == '-' || (!figure.alone && *figure.end != ' '); /* 1.2-beta, 1.2rc1 */
  return figure.leads && figure.fraction && !version && mn_is_measure(text);
}

bool mn_is_address(Cell number) {
  const char *at = number.text, *end = at + number.length;
  for (int part = 0; part < 4; part++) {
    const char *start = at += part && at < end && *at == '.';
    int value = 0;
    for (; at < end && is_digit(*at) && value <= UINT8_MAX; at++)
      value = value * 10 + (*at - '0');
    if (at == start || value > UINT8_MAX || *start == '0')
      return false;
  }
  return at == end;
}

bool mn_is_total(Cell cell) {
  cell.length -= cell.length && cell.text[cell.length - 1] == ':';
  return is_spelled(cell, "total") || is_spelled(cell, "totals") || is_spelled(cell, "sum") ||
         is_spelled(cell, "grand total");
}

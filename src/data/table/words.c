/* Tells dates, measures, addresses, codes and totals from other text. */
#include "data/table/words.h"

#include <stdlib.h>

#define DIGITS "0123456789"

bool mn_is_among(Cell cell, const char *words) {
  for (const char *end;; words = end + 1) {
    end = strchrnul(words, ' ');
    bool same = (size_t)(end - words) == cell.length;
    for (size_t i = 0; same && i < cell.length; i++)
      same = ascii_lower(cell.text[i]) == words[i];
    if (same || !*end)
      return same;
  }
}

size_t mn_month_size(const char *at, int *month) {
  static const char months[] = "janfebmaraprmayjunjulaugsepoctnovdec";
  for (*month = 1; *month <= 12; ++*month)
    if (!strncasecmp(at, &months[3 * *month - 3], 3))
      return 3 + strspn(at + 3, "abceghilmnoprstuy");
  return 0;
}

bool mn_is_date(const char *text) {
  const char *at = text;
  size_t digits = 0;
  for (int part = 0; part < 3; part++) {
    size_t size = strspn(at, DIGITS), gap;
    if (size ? size == 3 || size > 4 : !(size = mn_month_size(at, &(int){0})))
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
  if (!figure.sound || (figure.leads && *figure.end == '-' && figure.alone)) /* as 7590-VHVEG */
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

bool mn_is_contact(const char *text) {
  enum { FEWEST_DIGITS = 9, MOST_DIGITS = 15 };
  const char *sign = strchr(text, '@'), *dot = sign ? strchr(sign, '.') : NULL;
  if (sign)
    return sign > text && sign[-1] != ' ' && dot && dot > sign + 1 &&
           sign + strcspn(sign, " ") > dot && (uint8_t)dot[1] >= 'A';
  size_t digits = 0, gaps = 0;
  for (const char *at = text; *at; at++)
    digits += is_digit(*at), gaps += *at == '-' || *at == ' ';
  return !text[strspn(text, DIGITS "+()- ")] && digits >= FEWEST_DIGITS && digits <= MOST_DIGITS &&
         (*text == '+' || *text == '(' || gaps > 1) && !strstr(text, " - "); /* a range has that */
}

bool mn_is_serial(const char *text) {
  size_t length = strlen(text);
  return (uint8_t)*text >= 'A' && !strpbrk(text, " .") && length > 2 &&
         is_digit(text[length - 1]) && is_digit(text[length - 2]);
}

static double share_that_are(const Names *names, bool (*test)(const char *)) {
  enum { SAMPLE = 1000 };
  size_t count = min_size(names->count, SAMPLE), passed = 0;
  for (size_t i = 0; i < count; i++)
    passed += test(names->names[i]);
  return (double)passed / (double)max_size(count, 1);
}

bool mn_most_are(const Names *names, bool (*test)(const char *)) {
  return share_that_are(names, test) > 0.75;
}

bool mn_some_are(const Names *names, bool (*test)(const char *)) {
  return share_that_are(names, test) > 0.25;
}

bool mn_may_have_units(const Names *spellings) {
  enum { HANDFUL = 5 };
  return mn_most_are(spellings, mn_is_measure) &&
         (spellings->count > HANDFUL || strspn(*spellings->names, "+-" DIGITS));
}

static bool is_letter_like(char letter, char other) {
  char first = other >= 'a' ? 'a' : 'A';
  return letter >= first && letter <= first + ('z' - 'a');
}

/* NA is Namibia among US and DE, sodium among Fe and Cu, and North America beside EMEA. */
bool mn_is_among_codes(const char *na, const Names *spellings) {
  size_t others = 0, alike = 0;
  for (size_t i = 0; i < spellings->count; i++) {
    const char *code = spellings->names[i];
    if (mn_is_among(cell_of(code), "emea apac latam"))
      return true;
    others += strcmp(code, na) != 0;
    alike += strcmp(code, na) && is_letter_like(code[0], na[0]) && is_letter_like(code[1], na[1]) &&
             !code[2];
  }
  return 2 * alike > others;
}

#define TOTALS "total totals subtotal sum"

Heading mn_heading_of(Cell cell) {
  enum { SHORTEST = 2, LONGEST = 64 };
  cell.length -= cell.length && strchr(":.", cell.text[cell.length - 1]);
  if (cell.length < SHORTEST || cell.length > LONGEST)
    return HEADING_NONE;
  const char *space = memchr(cell.text, ' ', cell.length), *end = cell.text + cell.length;
  if (!space)
    return mn_is_among(cell, TOTALS " average avg mean median summe gesamt mittelwert durchschnitt "
                                    "somme moyenne totale totaal promedio")
               ? HEADING_SUMMARY
           : mn_is_among(cell, "min max minimum maximum count std stdev sd se sem variance")
               ? HEADING_HINT
               : HEADING_NONE;
  const char *after = (const char *)memrchr(cell.text, ' ', cell.length) + 1;
  Cell first = {.text = cell.text, .length = (uint32_t)(space - cell.text)};
  Cell last = {.text = after, .length = (uint32_t)(end - after)};
  if (after == space + 1 && mn_is_among(first, "grand overall") &&
      mn_is_among(last, TOTALS " average mean"))
    return HEADING_SUMMARY;
  return mn_is_among(first, TOTALS) || mn_is_among(last, TOTALS) ? HEADING_HINT : HEADING_NONE;
}

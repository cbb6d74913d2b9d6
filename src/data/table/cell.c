/* Reads a cell as a number, however it is formatted, or as a missing value. */
#include "data/table/digits.h"
#include "model/json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { DECIDING_DIGITS = 800 }; /* no tie between two doubles has more */

/* As scale, for all the digits from `at` to `end`. With no mark among them, no locale matters. */
static double scale_slowly(const char *at, const char *end, long exponent) {
  char text[DECIDING_DIGITS + 32] = "0";
  size_t count = 1;
  bool rest = false;
  for (; at < end; at++) {
    if (!is_digit(*at) || (count == 1 && *at == '0'))
      continue;
    if (count <= DECIDING_DIGITS)
      text[count++] = *at;
    else
      exponent++, rest |= *at != '0';
  }
  snprintf(text + count, sizeof text - count, "%de%ld", rest, exponent - 1);
  return strtod(text, NULL);
}

/* ---- Spelling ---- */

typedef struct {
  const char *at, *end;
} Rest;

static bool take(Rest *rest, const char *word) {
  size_t length = strlen(word);
  bool found = length <= (size_t)(rest->end - rest->at) && !memcmp(rest->at, word, length);
  rest->at += found ? length : 0;
  return found;
}

static bool take_space(Rest *rest) {
  size_t size = rest->at < rest->end ? space_size(rest->at) : 0;
  rest->at += size;
  return size;
}

static bool take_minus(Rest *rest) {
  return take(rest, "-") || take(rest, "\u2212") || take(rest, "\u2013");
}

static uint8_t take_unit(Rest *rest) {
  static const char *const units[] = {[PERCENT] = "%", "$", "€",  "£",  "¥", "₹", "₩",
                                      "₽",           "₺", "R$", "US$"};
  for (size_t unit = PERCENT; unit < COUNT(units); unit++)
    if (take(rest, units[unit]))
      return (uint8_t)unit;
  return 0;
}

/* Returns how many there were. Past WORD_DIGITS, *digits wraps round. */
static inline size_t take_digits(Rest *rest, uint64_t *digits) {
  const char *start = rest->at, *at = start;
  uint64_t value = *digits;
  for (; at < rest->end && is_digit(*at); at++)
    value = value * 10 + (uint64_t)(*at - '0');
  *digits = value;
  rest->at = at;
  return (size_t)(at - start);
}

/* What follows the first group in 1,234,567, 1 234, 1'234 or India's 12,34,567. Returns how many
 * digits that is. */
static size_t take_groups(Rest *rest, Mark mark, uint64_t *digits, size_t *other_marks) {
  Rest next = *rest;
  uint64_t value = *digits;
  size_t taken = 0;
  for (size_t count = 0, marks = 0;;) {
    if (take(&next, mark == POINT ? "," : "."))
      marks++;
    else if (!take_space(&next) && !take(&next, "'") && !take(&next, "\u2019"))
      return taken;
    size_t group = take_digits(&next, &value);
    count += group;
    if (group == 3)
      *rest = next, *digits = value, *other_marks = marks, taken = count;
    else if (group != 2 || !marks || mark != POINT) /* 10.20.300 is no number */
      return taken;
  }
}

static bool take_exponent(Rest *rest, long *exponent) {
  Rest next = {rest->at + 1, rest->end};
  bool negative = !take(&next, "+") && take_minus(&next);
  const char *start = next.at;
  for (; next.at < next.end && is_digit(*next.at); next.at++)
    if (*exponent < 10 * (long)MAX_CELL)
      *exponent = *exponent * 10 + (*next.at - '0');
  *exponent = negative ? -*exponent : *exponent;
  *rest = next;
  return next.at > start;
}

static inline bool is_word(Rest rest, const char *word) {
  return is_spelled((Cell){rest.at, .length = (uint32_t)(rest.end - rest.at)}, word);
}

bool mn_cell_number(Cell cell, Mark mark, Number *number) {
  Rest rest = {cell.text, cell.text + cell.length};
  *number = (Number){0};
  if (!cell.length || cell.missing)
    return false;
  bool negative = *rest.at == '-', bracket = false;
  rest.at += negative;
  if (rest.at < rest.end && !is_digit(*rest.at)) { /* +5, $5, -$5, $-5, ($5) or $ (5) */
    if (is_word(rest, "inf") || is_word(rest, "infinity"))
      return number->value = INFINITY, true;
    if (*rest.at >= 'A' && *rest.at <= 'z' &&
        !memchr(rest.at, '$', min_size(3, cell.length - negative)))
      return false;
    for (int side = 0; side < 2; side++) {
      if (!negative && !take(&rest, "+"))
        negative = take_minus(&rest) || (bracket = take(&rest, "("));
      if (!side && (number->unit = take_unit(&rest)))
        while (take_space(&rest))
          continue;
      if (!number->unit)
        break;
    }
    if (is_word(rest, "inf") || is_word(rest, "infinity") || is_word(rest, "∞"))
      return number->value = INFINITY, true;
  }

  const char *first = rest.at;
  uint64_t digits = 0;
  size_t whole = take_digits(&rest, &digits), grouped = 0, other_marks = 0, fraction = 0;
  bool may_group = whole && whole <= 3 && *first != '0';
  char own = mark == POINT ? '.' : ',';
  if (may_group && rest.at < rest.end && *rest.at != own)
    grouped = take_groups(&rest, mark, &digits, &other_marks);
  bool marked = rest.at < rest.end && *rest.at == own;
  if (marked)
    rest.at++, fraction = take_digits(&rest, &digits);
  const char *last = rest.at;
  if (!whole && !fraction)
    return false;

  long exponent = 0;
  bool scientific = rest.at < rest.end && (*rest.at | ' ') == 'e';
  if (scientific && (grouped || !take_exponent(&rest, &exponent))) /* 2,251E+03 has no thousands */
    return false;
  bool minus_after = rest.at < rest.end && !negative && take_minus(&rest); /* as ledgers have it */
  if (rest.at < rest.end && !number->unit) {
    take_space(&rest);
    number->unit = take_unit(&rest);
  }
  if (bracket ? !take(&rest, ")") || rest.at < rest.end : rest.at < rest.end)
    return false;

  exponent -= (long)fraction + (number->unit == PERCENT ? 2 : 0);
  size_t count = whole + grouped + fraction;
  for (const char *at = first; count > WORD_DIGITS && at < last && (*at == '0' || *at == own); at++)
    count -= *at == '0';
  double size = count <= WORD_DIGITS && labs(exponent) <= WORD_FIVES
                    ? scale(digits, (int)exponent)
                    : scale_slowly(first, last, exponent);
  number->value = copysign(size, 0.5 - (negative || minus_after));
  number->formatted = grouped || bracket || minus_after || number->unit;
  if (may_group && !scientific && marked + other_marks == 1 && grouped + fraction == 3)
    number->proof = marked == (mark == POINT) ? DOUBTS_POINT : DOUBTS_COMMA;
  else if (marked || other_marks)
    number->proof = PROVES_MARK;
  return true;
}

bool mn_cell_is_number(Cell cell) {
  Number number;
  return mn_cell_number(cell, POINT, &number) || mn_cell_number(cell, COMMA, &number);
}

bool mn_cell_is_error(Cell cell) {
  enum { SHORTEST = 5, LONGEST = 16 };
  Rest rest = {cell.text, cell.text + cell.length};
  uint64_t code = 0;
  if (cell.length && *cell.text == 'E')
    return take(&rest, "Err:") && take_digits(&rest, &code) == 3 && rest.at == rest.end;
  if (!cell.length || *cell.text != '#')
    return false;
  if (is_word(rest, "#n/a") || is_word(rest, "#nv") || is_word(rest, "#n/d"))
    return true;
  for (; rest.at < rest.end; rest.at++)
    if (*rest.at >= 'a' && *rest.at <= 'z')
      return false;
  return cell.length >= SHORTEST && cell.length <= LONGEST && strchr("!?", rest.end[-1]);
}

bool mn_cell_is_missing(Cell cell) {
  Rest rest = {cell.text, cell.text + cell.length};
  if (!cell.length || cell.missing || mn_cell_is_error(cell))
    return true;
  return cell.length <= 4 && (is_word(rest, "?") || is_word(rest, "na") || is_word(rest, "nan") ||
                              is_word(rest, "n/a") || is_word(rest, "null") ||
                              is_word(rest, "<na>") || is_word(rest, "-nan"));
}

Phrase mn_spell_number(double value) {
  Phrase text = {""};
  if (value != rint(value) || fabs(value) >= 0x1p63)
    return mn_exact_real_text(value);
  snprintf(text.text, sizeof text.text, "%lld", (long long)value);
  return text;
}

Phrase mn_cell_text(Cell cell) {
  enum { SHOWN = 60 };
  size_t length = 0;
  while (length < cell.length && (unsigned char)cell.text[length] >= '\t' &&
         !strchr("\n\r\x1b", cell.text[length]) &&
         (length < SHOWN || (cell.text[length] & 0xc0) == 0x80))
    length++;
  Phrase phrase;
  snprintf(phrase.text, sizeof phrase.text, "\"%.*s%s\"", (int)length, cell.text,
           length < cell.length ? "..." : "");
  return phrase;
}

/* From digits to the nearest double, inline, as this is where reading a table spends its time. */
#ifndef MN_TABLE_DIGITS_H
#define MN_TABLE_DIGITS_H

#include "data/table/cell.h"

#include <stdlib.h>

enum {
  WORD_DIGITS = 19, /* that 64 bits always hold */
  WORD_FIVES = 27,  /* the largest power of 5 in 63 bits */
};

static inline double power_of_two(int exponent) {
  uint64_t bits = (uint64_t)(1023 + exponent) << 52;
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* digits * 10^exponent, rounded once. The exponent is at most WORD_FIVES in size. */
static inline double scale(uint64_t digits, int exponent) {
#define FIVES(first) (first), (first)*5, (first)*25, (first)*125
  static const uint64_t fives[WORD_FIVES + 1] = {FIVES(1ULL),
                                                 FIVES(625ULL),
                                                 FIVES(390625ULL),
                                                 FIVES(244140625ULL),
                                                 FIVES(152587890625ULL),
                                                 FIVES(95367431640625ULL),
                                                 FIVES(59604644775390625ULL)};
  uint64_t five = fives[abs(exponent)];
  if ((digits | five) >> 53 == 0 || !digits) { /* both are exact as doubles */
    double a = (double)(int64_t)digits, b = (double)(int64_t)five;
    return (exponent < 0 ? a / b : a * b) * power_of_two(exponent);
  }
  if (exponent >= 0)
    return (double)((__uint128_t)digits * five) * power_of_two(exponent);
  /* A quotient of 62 or 63 bits, whose last says whether anything was left over. */
  int shift = 62 + __builtin_clzll(digits) - __builtin_clzll(five);
  __uint128_t dividend = (__uint128_t)digits << shift;
  uint64_t quotient = (uint64_t)(dividend / five);
  quotient |= quotient * five != (uint64_t)dividend;
  return (double)(int64_t)quotient * power_of_two(exponent - shift);
}

/* Appends the digits at `at` to *digits, eight at a time, and returns how many there are. */
static inline size_t read_digits(const char *at, uint64_t *digits) {
  static const uint32_t tens[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
  for (size_t total = 0;; total += 8) {
    uint64_t word = eight_bytes(at + total) ^ EACH_BYTE('0');
    uint64_t others = (word | (word + EACH_BYTE(0x7f - 9))) & EACH_BYTE(0x80);
    size_t count = others ? (size_t)__builtin_ctzll(others) / 8 : 8;
    word = word << (32 - 4 * count) << (32 - 4 * count);
    word = (word * (10 << 8 | 1) >> 8) & 0x00ff00ff00ff00ff; /* pairs, fours, and all eight */
    word = (word * (100 << 16 | 1) >> 16) & 0x0000ffff0000ffff;
    *digits = *digits * tens[count] + (word * (10000ULL << 32 | 1) >> 32);
    if (others)
      return total + count;
  }
}

/* What mn_cell_number makes of the likes of -12.5, if `text` starts with one; else no plain cell.
 * There are eight readable bytes after it. */
static inline Cell read_plain_number(const char *text, char mark) {
  bool negative = *text == '-';
  const char *first = text + negative;
  uint64_t digits = 0;
  size_t whole = read_digits(first, &digits);
  Cell cell = {text, (uint32_t)(negative + whole), .plain = whole && whole < WORD_DIGITS};
  if (first[whole] != mark) {
    cell.value = (double)(int64_t)digits;
  } else if (cell.plain) {
    size_t fraction = read_digits(first + whole + 1, &digits);
    if (whole + fraction > WORD_DIGITS)
      return (Cell){0};
    bool doubtful = (fraction == 3) & (whole <= 3) & (*first != '0');
    cell.length += 1 + fraction;
    cell.proof = PROVES_MARK + doubtful * (1 + (mark == ','));
    cell.value = scale(digits, -(int)fraction);
  }
  cell.value *= 1 - 2 * negative;
  return cell;
}

#endif

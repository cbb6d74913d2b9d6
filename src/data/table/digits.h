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

/* 5^n, and the first 64 bits of its reciprocal. */
#define FIVE(power)                                                                                \
  { power, (uint64_t)(((__uint128_t)1 << (127 - __builtin_clzll(power))) / (power)) }
#define FIVES(first) FIVE(first), FIVE((first)*5), FIVE((first)*25), FIVE((first)*125)

/* digits * 10^exponent, rounded once. The exponent is at most WORD_FIVES in size. */
static inline double scale(uint64_t digits, int exponent) {
  static const struct {
    uint64_t power, reciprocal;
  } fives[WORD_FIVES + 1] = {FIVES(1ULL),
                             FIVES(625ULL),
                             FIVES(390625ULL),
                             FIVES(244140625ULL),
                             FIVES(152587890625ULL),
                             FIVES(95367431640625ULL),
                             FIVES(59604644775390625ULL)};
  uint64_t five = fives[abs(exponent)].power;
  if (exponent >= 0 || !digits)
    return (double)((__uint128_t)digits * five) * power_of_two(exponent);
  if ((digits | five) >> 40 == 0) /* exact as doubles, with room to keep this branch predictable */
    return (double)(int64_t)digits / (double)(int64_t)five * power_of_two(exponent);
  /* A quotient of 63 or 64 bits, short by less than 2, which only matters next to a tie. */
  int lead = __builtin_clzll(digits), shift = 63 + lead - __builtin_clzll(five);
  uint64_t quotient = (uint64_t)((__uint128_t)(digits << lead) * fives[-exponent].reciprocal >> 64);
  bool inexact = true;
  if ((quotient & 511) >= 510) {
    __uint128_t dividend = (__uint128_t)digits << shift;
    quotient = (uint64_t)(dividend / five);
    inexact = quotient * five != (uint64_t)dividend || quotient & 1;
  }
  return (double)(int64_t)(quotient >> 1 | inexact) * power_of_two(exponent - shift + 1);
}

/* Appends the digits that start eight bytes to *digits, and returns how many there are. */
static inline size_t append_digits(uint64_t bytes, uint64_t *digits) {
  static const uint32_t tens[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
  uint64_t word = bytes ^ EACH_BYTE('0');
  uint64_t others = (word | (word + EACH_BYTE(0x7f - 9))) & EACH_BYTE(0x80);
  size_t count = (size_t)__builtin_ctzll(others >> 7 | 1ULL << 63) / 8 + !others;
  word = word << (32 - 4 * count) << (32 - 4 * count);
  word = (word * (10 << 8 | 1) >> 8) & 0x00ff00ff00ff00ff; /* pairs, fours, and all eight */
  word = (word * (100 << 16 | 1) >> 16) & 0x0000ffff0000ffff;
  *digits = *digits * tens[count] + (word * (10000ULL << 32 | 1) >> 32);
  return count;
}

/* The same for up to 24. A double prints with about 16, so no branch is taken there. */
static inline size_t read_digits(const char *at, uint64_t *digits) {
  size_t count = append_digits(eight_bytes(at), digits);
  if (count < 8)
    return count;
  count += append_digits(eight_bytes(at + 8), digits);
  return count + append_digits(eight_bytes(at + 16) & -(uint64_t)(count == 16), digits);
}

/* What mn_cell_number makes of the likes of -12.5, if `text` starts with one; else no plain cell.
 * There are 16 readable bytes after it. */
static inline Cell read_plain_number(const char *text, char mark) {
  bool negative = *text == '-';
  const char *first = text + negative;
  uint64_t digits = 0;
  size_t whole = read_digits(first, &digits);
  Cell cell = {text, (uint32_t)(negative + whole), .plain = whole && whole < WORD_DIGITS};
  if (first[whole] != mark) {
    cell.plain &= (*first != '0') | (whole == 1); /* 007 may be a code */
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

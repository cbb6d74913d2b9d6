/* Floating-point numbers as files hold them, little-endian and at any alignment. */
#ifndef MN_REALS_H
#define MN_REALS_H

#include "base/base.h"

#include <math.h>

typedef enum { REAL_FLOAT16, REAL_BFLOAT16, REAL_FLOAT32, REAL_FLOAT64 } RealFormat;

/* IEEE 754 binary16: a sign, 5 bits of exponent biased by 15, and 10 of fraction. */
static inline double from_half(uint64_t bits) {
  unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
  double size = exponent == 31 ? INFINITY /* or NaN, which is refused alike */
                : exponent     ? (1024 + fraction) * 0x1p-25 * (1U << exponent)
                               : fraction * 0x1p-24;
  return bits >> 15 ? -size : size;
}

static inline size_t real_size(RealFormat format) {
  return format == REAL_FLOAT64 ? 8 : format == REAL_FLOAT32 ? 4 : 2;
}

static inline double real_from_bits(RealFormat format, uint64_t bits) {
  uint32_t word = (uint32_t)(format == REAL_BFLOAT16 ? bits << 16 : bits);
  float narrow;
  double wide;
  memcpy(&narrow, &word, sizeof narrow);
  memcpy(&wide, &bits, sizeof wide);
  return format == REAL_FLOAT16 ? from_half(bits & 0xffff) : format == REAL_FLOAT64 ? wide : narrow;
}

static inline double real_at(const void *bytes, RealFormat format, size_t index) {
  uint64_t bits = 0;
  memcpy(&bits, (const char *)bytes + index * real_size(format), real_size(format));
  return real_from_bits(format, bits);
}

#endif

/* The SIMD vector of the instruction set that this file is compiled for, as the formulas' `real`.
 * All that differs between instruction sets is here. */
#ifndef MN_VECTOR_H
#define MN_VECTOR_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

/* A dense tile is TILE_HEIGHT rows of TILE_WIDTH vectors, and a sparse one a row of SPARSE_WIDTH:
 * as many sums as stay in registers, and for a sparse one, as keep a batch's deltas in L1. */
#if defined(__AVX512F__)
enum { LANES = 16, TILE_WIDTH = 4, SPARSE_WIDTH = 7 };
#elif defined(__aarch64__)
enum { LANES = 4, TILE_WIDTH = 4, SPARSE_WIDTH = 9 };
#elif defined(__AVX2__)
enum { LANES = 8, TILE_WIDTH = 2, SPARSE_WIDTH = 9 };
#else
enum { LANES = 4, TILE_WIDTH = 2, SPARSE_WIDTH = 9 };
#endif
enum { TILE_HEIGHT = 6 };

#define INLINE static inline __attribute__((always_inline, unused))
#define UNROLL _Pragma("GCC unroll 16")

typedef float real __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t Integers __attribute__((vector_size(LANES * sizeof(float))));

INLINE real real_of(float number) {
  return number - (real){0};
}

INLINE real load(const float *from) {
  real vector;
  memcpy(&vector, from, sizeof vector);
  return vector;
}

INLINE void store(float *to, real vector) {
  memcpy(to, &vector, sizeof vector);
}

INLINE real load_bytes(const uint8_t *from) {
#if defined(__AVX512F__)
  return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from)));
#elif defined(__AVX2__)
  return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from)));
#else
  return (real){from[0], from[1], from[2], from[3]};
#endif
}

/* Bit i says whether byte i of 16 is not zero. */
INLINE uint64_t nonzero_bytes(const uint8_t *from) {
#if defined(__SSE2__)
  __m128i zeros = _mm_cmpeq_epi8(_mm_loadu_si128((const void *)from), _mm_setzero_si128());
  return (uint16_t)~_mm_movemask_epi8(zeros);
#else
  uint64_t bits = 0;
  for (int i = 0; i < 16; i++)
    bits |= (uint64_t)(from[i] != 0) << i;
  return bits;
#endif
}

INLINE Integers lane_numbers(void) {
  Integers numbers = {0};
  UNROLL
  for (int lane = 0; lane < LANES; lane++)
    numbers[lane] = lane;
  return numbers;
}

INLINE real real_select(Integers condition, real then, real otherwise) {
  return (real)((condition & (Integers)then) | (~condition & (Integers)otherwise));
}

/* Fused where the processor can; the baseline rounds twice. */
INLINE real real_fma(real a, real b, real c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__)
  return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__)
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

/* e^x = 2^n e^r, where |r| <= ln(2) / 2 leaves the Taylor series' next term under 1e-8.
 * Results that would be subnormal are 0, and NaN is passed on. */
INLINE real real_exp(real x) {
  const real rounder = real_of(0x1.8p23F); /* a sum with it has the integer in its low bits */
  real rounded = real_fma(x, real_of(1.44269504F), rounder), n = rounded - rounder;
  real r = real_fma(n, real_of(-0.693359375F), x); /* ln(2) in two parts, the first exact */
  r = real_fma(n, real_of(2.12194440e-4F), r);
  const float terms[] = {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 1.0F / 2, 1, 1};
  real series = real_of(1.0F / 5040);
  UNROLL
  for (int i = 0; i < 7; i++)
    series = real_fma(series, r, real_of(terms[i]));
  real power = (real)((((Integers)rounded + 127) & 0xff) << 23);
  real result = real_select(x < real_of(-87.3F), real_of(0), series * power);
  return real_select(x > real_of(88.3F), real_of(INFINITY), result);
}

INLINE real real_log(real x) {
  for (int lane = 0; lane < LANES; lane++)
    x[lane] = logf(x[lane]);
  return x;
}

#include "formulas/formulas.h"

#endif

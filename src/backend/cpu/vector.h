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
/* An exponential is one long chain, and a processor sees too few of them at once to stay busy. So
 * this many are taken together, for the compiler to interleave. */
enum { ABREAST = 4 };

/* With a sanitizer's checks in every copy of every tile, compiling would take minutes. */
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define INLINE static inline __attribute__((unused))
#define UNROLL
#else
#define INLINE static inline __attribute__((always_inline, unused))
#define UNROLL _Pragma("GCC unroll 24")
#endif

typedef float real __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t Integers __attribute__((vector_size(LANES * sizeof(float))));
typedef uint32_t Words __attribute__((vector_size(LANES * sizeof(float))));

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

/* Keeps gcc from loading a vector again for each use. */
INLINE real in_register(real x) {
#if defined(__AVX2__)
  __asm__("" : "+v"(x));
#endif
  return x;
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

/* Bit i says whether lane i is not zero, as NaN is not. */
INLINE uint64_t nonzero_lanes(real x) {
#if defined(__AVX512F__)
  return _mm512_cmp_ps_mask(x, real_of(0), _CMP_NEQ_UQ);
#elif defined(__AVX2__)
  return (unsigned)_mm256_movemask_ps((real)(x != 0));
#elif defined(__SSE2__)
  return (unsigned)_mm_movemask_ps((real)(x != 0));
#else
  Integers bits = (x != 0) & (Integers){1, 2, 4, 8};
  return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

INLINE Integers lane_numbers(void) {
  Integers numbers = {0};
  UNROLL
  for (int lane = 0; lane < LANES; lane++)
    numbers[lane] = lane;
  return numbers;
}

/* Which lanes of the vector that begins at number `first` come before number `end`. */
INLINE Integers lanes_before(size_t end, size_t first) {
  return lane_numbers() < (int32_t)(end - first);
}

/* Reads `count` floats, or a whole vector if that is fewer. The other lanes are zero. */
INLINE real load_some(const float *from, size_t count) {
  if (count >= LANES)
    return load(from);
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif defined(__AVX2__)
  return _mm256_maskload_ps(from, (__m256i)lanes_before(count, 0));
#else
  return (real){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
#endif
}

/* Writes the first `count` lanes, or all if there are fewer. */
INLINE void store_some(float *to, size_t count, real vector) {
  if (count >= LANES) {
    store(to, vector);
    return;
  }
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), vector);
#elif defined(__AVX2__)
  _mm256_maskstore_ps(to, (__m256i)lanes_before(count, 0), vector);
#else
  to[0] = vector[0];
  if (count > 1)
    to[1] = vector[1];
  if (count > 2)
    to[2] = vector[2];
#endif
}

INLINE real real_select(Integers condition, real then, real otherwise) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  return _mm256_blendv_ps(otherwise, then, (real)condition);
#else
  return (real)((condition & (Integers)then) | (~condition & (Integers)otherwise));
#endif
}

INLINE float add_lanes(real vector) {
  float total = 0;
  UNROLL
  for (int lane = 0; lane < LANES; lane++)
    total += vector[lane];
  return total;
}

/* x86 has an instruction for each of these, but compilers do not find it. NaN is passed on. */
#if defined(__AVX512F__)
#define X86(name) _mm512_##name##_ps
#elif defined(__AVX2__)
#define X86(name) _mm256_##name##_ps
#elif defined(__SSE2__)
#define X86(name) _mm_##name##_ps
#endif

INLINE real at_most(real x, float most) {
#ifdef X86
  return X86(min)(real_of(most), x);
#else
  return real_select(x > most, real_of(most), x);
#endif
}

INLINE real at_least(real x, float least) {
#ifdef X86
  return X86(max)(real_of(least), x);
#else
  return real_select(x < least, real_of(least), x);
#endif
}

/* Within each group of four lanes, interleaves the first two of each vector, or the last two. */
INLINE real zip(real a, real b, const int last) {
#ifdef X86
  return last ? X86(unpackhi)(a, b) : X86(unpacklo)(a, b);
#else
  return last ? (real){a[2], b[2], a[3], b[3]} : (real){a[0], b[0], a[1], b[1]};
#endif
}

/* Transposes each square of four lanes by four vectors. */
INLINE void transpose_squares(real four[4]) {
  real zipped[4];
  UNROLL
  for (int i = 0; i < 4; i++)
    zipped[i] = zip(four[i / 2], four[i / 2 + 2], i % 2);
  UNROLL
  for (int i = 0; i < 4; i++)
    four[i] = zip(zipped[i / 2], zipped[i / 2 + 2], i % 2);
}

typedef float Quad __attribute__((vector_size(4 * sizeof(float))));

INLINE Quad load_quad(const float *from) {
  Quad quad;
  memcpy(&quad, from, sizeof quad);
  return quad;
}

INLINE void store_quad(float *to, Quad quad) {
  memcpy(to, &quad, sizeof quad);
}

INLINE Quad quad_of(real x, const int square) {
  return (Quad){x[4 * square], x[4 * square + 1], x[4 * square + 2], x[4 * square + 3]};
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

INLINE real real_abs(real x) {
  return (real)((Integers)x & INT32_MAX);
}

INLINE real real_divide(real a, real b) {
  return a / b;
}

INLINE real real_sqrt(real x) {
#ifdef X86
  return X86(sqrt)(x);
#elif defined(__aarch64__)
  return vsqrtq_f32(x);
#else
  return (real){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
#endif
}

/* To the nearest whole number, below 2^22. */
INLINE real real_round(real x) {
  return x + real_of(0x1.8p23F) - real_of(0x1.8p23F);
}

/* The nearest whole number, and two to that power. At -127 and 128 that is 0 and infinity. */
typedef struct {
  real count, power;
} Doublings;

INLINE Doublings doublings_in(real x, const float per_unit) {
  const real rounder = real_of(0x1.8p23F + 127); /* a sum with it has an exponent in its low bits */
  const real rounded = real_fma(x, real_of(per_unit), rounder);
  return (Doublings){rounded - rounder, (real)((Words)rounded << 23)};
}

#define LN_2 0.693147181F

/* |rest| <= ln(2) / 2, over which the series is the closest of its degree: to 1.4e-8. */
INLINE real real_exp(real x) {
  x = at_least(at_most(x, 89), -88);
  const Doublings whole = doublings_in(x, 1 / LN_2);
  real rest = real_fma(whole.count, real_of(-0.693359375F), x); /* ln(2) in two parts, one exact */
  rest = real_fma(whole.count, real_of(2.12194440e-4F), rest);
  const float terms[] = {0.00836658012F, 0.0416672006F, 0.166665435F, 0.49999997F, 1, 1};
  real series = real_of(0.00138825097F);
  UNROLL
  for (int i = 0; i < 6; i++)
    series = real_fma(series, rest, real_of(terms[i]));
  return series * whole.power;
}

/* e^(2 scale x) = power * (1 + scale * rest) / (1 - scale * rest), where scale * rest is the tanh
 * of at most ln(2) / 4. Sigmoid and tanh divide anyway, so the ratio costs them nothing, and two
 * terms of its series are good to 6e-8. */
typedef struct {
  real power, rest;
} Ratio;

INLINE Ratio exponential_ratio(real x, const float scale) {
  const float squared = scale * scale;
  const Doublings whole = doublings_in(x, 2 * scale / LN_2);
  const real left = real_fma(whole.count, real_of(-LN_2 / (2 * scale)), x), square = left * left;
  const real series =
      real_fma(square, real_of(0.131107837F * squared * squared), real_of(-0.33331275F * squared));
  return (Ratio){whole.power, real_fma(square * left, series, left)};
}

INLINE real real_sigmoid(real x) {
  const Ratio e = exponential_ratio(at_least(at_most(x, 88), -89), -0.5F);
  const real below = real_of(2) + e.rest;
  return below / real_fma(e.power, real_of(2) - e.rest, below);
}

/* (e^2x - 1) / (e^2x + 1), taken so that nothing cancels near zero. Past 10 it rounds to 1. */
INLINE real real_tanh(real x) {
  const Ratio e = exponential_ratio(at_least(at_most(x, 10), -10), 1);
  const real less = e.power - real_of(1), more = e.power + real_of(1);
  return real_fma(more, e.rest, less) / real_fma(less, e.rest, more);
}

INLINE real real_log(real x) {
  for (int lane = 0; lane < LANES; lane++)
    x[lane] = logf(x[lane]);
  return x;
}

#include "math/formulas.h"

/* A pair is two bfloat16 in the place of one float, the first in the low half. Floats round to
 * them to nearest even. These instructions of AVX-512 BF16 are written out so that the compiler
 * uses them nowhere else: only a layer that the planner has marked runs them. */
#if defined(__AVX512F__)
enum { HAS_PAIRS = 1 };

/* Lanes 2i and 2i + 1 of `low` become pair i, and those of `high` pair LANES / 2 + i. */
INLINE real pair_neighbours(real low, real high) {
  real pairs;
  __asm__ volatile("vcvtne2ps2bf16 %1, %2, %0" : "=v"(pairs) : "v"(low), "v"(high));
  return pairs;
}

/* Lane i of each becomes pair i. */
INLINE real pair_lanes(real first, real second) {
  const Integers order = lane_numbers() * 0x10001 + (LANES << 16);
  real pairs;
  __asm__ volatile("vpermw %1, %2, %0"
                   : "=v"(pairs)
                   : "v"(pair_neighbours(first, second)), "v"(order));
  return pairs;
}

/* Unlike real_of it does no arithmetic, which would flush a pair that reads as a subnormal. */
INLINE real broadcast_pair(const float *pair) {
  return _mm512_set1_ps(*pair);
}

/* Adds both products of each lane's pairs, which are exact, to its float32 sum. */
INLINE real pair_fma(real a, real b, real sum) {
  __asm__ volatile("vdpbf16ps %1, %2, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}
#else
enum { HAS_PAIRS = 0 };
#define NO_PAIRS(...) ((void)(__VA_ARGS__), real_of(NAN))
#define pair_neighbours(low, high) NO_PAIRS((low) + (high))
#define pair_lanes(first, second) NO_PAIRS((first) + (second))
#define broadcast_pair(pair) NO_PAIRS(pair)
#define pair_fma(a, b, sum) NO_PAIRS((a) + (b) + (sum))
#endif

#endif

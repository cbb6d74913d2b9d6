/* The formulas for one number at a time: a float, or a double if REAL_IS_DOUBLE is defined. */
#ifndef MN_SCALAR_H
#define MN_SCALAR_H

#include "math/tables.h"

#if !defined(__CUDACC__) && !defined(__OPENCL_C_VERSION__)
#include <math.h>
#endif

#ifdef REAL_IS_DOUBLE
typedef double real;
#define REAL_CALL(name) name
#else
typedef float real;
#define REAL_CALL(name) name##f
#endif
typedef unsigned Words;

#define real_of(number) ((real)(number))
#define real_select(condition, then, otherwise) ((condition) ? (then) : (otherwise))
#define real_fma REAL_CALL(fma)
#define real_abs REAL_CALL(fabs)
#define real_round REAL_CALL(rint)
#define real_log REAL_CALL(log)

#ifdef __CUDACC__
/* Good to two units in the last place, beside what rounding x does to e^x anyway. The exact ones
 * branch to slow code for tiny numbers, which is what Adam's moments become. */
FORMULA float real_divide(float a, float b) {
  asm("div.approx.ftz.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
FORMULA float real_sqrt(float x) {
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
FORMULA float real_exp(float x) {
  x *= 1.44269504f;
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
/* 1 - 2 / (1 + e^2x), or near zero, where that cancels, a minimax polynomial that is good to 1e-7.
 */
FORMULA float real_tanh(float x) {
  const float square = x * x;
  float far = fabsf(x) * 2.88539008f;
  asm("ex2.approx.ftz.f32 %0, %0; add.f32 %0, %0, 1.0; rcp.approx.ftz.f32 %0, %0;" : "+f"(far));
  const float series = fmaf(fmaf(fmaf(0.015612472f, square, -0.0522117097f), square, 0.133131149f),
                            square, -0.333325974f);
  return square < 0.36f ? fmaf(x * square, series, x) : copysignf(fmaf(far, -2, 1), x);
}
#else
#define real_tanh REAL_CALL(tanh)
#define real_exp REAL_CALL(exp)
#define real_divide(a, b) ((a) / (b))
#define real_sqrt REAL_CALL(sqrt)
#endif

FORMULA real real_sigmoid(real x) {
  const real tail = real_exp(-real_abs(x));
  return real_divide(x < 0 ? tail : 1, 1 + tail);
}

#include "math/formulas.h"

#ifdef __OPENCL_C_VERSION__
#define DEVICE_MEMORY __global
#else
#define DEVICE_MEMORY
#endif

/* A row's input number `at`, given its cells and the rules of all `inputs`. */
FORMULA real encode_by_rules(DEVICE_MEMORY const float *rules, long inputs, long at,
                             DEVICE_MEMORY const float *cells) {
#define READ(field) rules[(field)*inputs + at]
  const InputRule rule = INPUT_RULE(READ);
  const float cell = cells[(long)READ(RULE_CELL)];
#undef READ
  return encode_input(rule, PLACED_CELL(rules, inputs, at, cell));
}

#endif

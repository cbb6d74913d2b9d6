/* Scaling, activations, losses and update rules: branch-free and without pointers, over a type
 * `real` that may be a float, a double or a SIMD vector. The includer supplies that type, `Words`
 * (a 32-bit unsigned number for each of its lanes), and real_of, real_select, real_fma, real_abs,
 * real_divide, real_sqrt, real_exp, real_log and real_tanh. scalar.h does so for one number. */
#ifndef MN_FORMULAS_H
#define MN_FORMULAS_H

#include "formulas/activations.h"
#include "formulas/losses.h"
#include "formulas/rules.h"

FORMULA real scale_input(real raw, real shift, real gain) {
  return (raw - shift) * gain;
}

#endif

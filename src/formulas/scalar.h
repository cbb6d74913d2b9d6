/* The formulas for one number at a time: a float, or a double if REAL_IS_DOUBLE is defined. */
#ifndef MN_SCALAR_H
#define MN_SCALAR_H

#ifndef __CUDACC__
#include <math.h>
#endif

#ifdef REAL_IS_DOUBLE
typedef double real;
#define real_fma fma
#define real_exp exp
#define real_log log
#else
typedef float real;
#define real_fma fmaf
#define real_exp expf
#define real_log logf
#endif
#define real_of(number) ((real)(number))
#define real_select(condition, then, otherwise) ((condition) ? (then) : (otherwise))

#include "formulas/formulas.h"

#endif

/* The header of .npy, NumPy's format for one array. */
#ifndef MN_NPY_H
#define MN_NPY_H

#include "data/array.h"

Status mn_npy_describe(Array *array);

#endif

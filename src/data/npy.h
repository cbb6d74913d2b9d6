/* The header of .npy, NumPy's format for one array. */
#ifndef MN_NPY_H
#define MN_NPY_H

#include "data/array.h"

bool mn_is_npy(const uint8_t magic[MAGIC_SIZE]);
/* Reads the header from after the magic that mn_is_npy saw. */
Status mn_npy_describe(Array *array);

#endif

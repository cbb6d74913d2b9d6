/* The header of IDX, the format of MNIST. */
#ifndef MN_IDX_H
#define MN_IDX_H

#include "data/array.h"

bool mn_is_idx(const uint8_t magic[4]);
/* Reads the header of a file that starts as mn_is_idx wants. */
Status mn_idx_describe(Array *array);

#endif

/* The header of IDX, the format of MNIST. */
#ifndef MN_IDX_H
#define MN_IDX_H

#include "data/array.h"

bool mn_is_idx(const uint8_t magic[MAGIC_SIZE]);
/* Reads the header from after `magic`. */
Status mn_idx_describe(Array *array, const uint8_t magic[MAGIC_SIZE]);

#endif

/* Fits the kernels of conv.cl to a walk's convolutions: their tiles, grids and source. */
#ifndef MN_CONVS_H
#define MN_CONVS_H

#include "backend/gpu/launch.h"
#include "backend/walk.h"

enum { USUAL_MULTIPROCESSORS = 132 }; /* of the large card that grids are balanced for */

/* Whether a convolution, or a pool, is one of a pair that a single kernel does. */
bool mn_conv_joined(const Walk *walk, const Op *op);

/* For an operation of any of a convolution's three kinds, on `rows` rows and in groups of `group`
 * threads: how many pieces its sums are cut into when `nets` such share the card, and how many
 * tiles each piece has. */
size_t mn_conv_pieces(const Walk *walk, size_t group, const Op *op, size_t rows, size_t nets);
size_t mn_conv_tiles(const Walk *walk, size_t group, const Op *op, size_t rows);

/* Its kernel's name, and number among the walk's PRODUCTS * walk->values. */
Phrase mn_conv_name(const Op *op);
size_t mn_conv_number(const Op *op);

static inline bool is_conv(const Op *op) {
  return op->kind == OP_CONV || op->kind == OP_CONV_BACK || op->kind == OP_CONV_UPDATE;
}

/* The source of the kernels for a list's convolutions, for free(). NULL if it has none. */
Status mn_conv_source(const Walk *walk, size_t group, const OpList *list, char **source);

#endif

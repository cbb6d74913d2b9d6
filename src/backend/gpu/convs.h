/* Fits the kernels of conv.cl to a graph's convolutions: their tiles, grids and source. */
#ifndef MN_CONVS_H
#define MN_CONVS_H

#include "backend/gpu/halo.h"
#include "backend/gpu/matmuls.h"

/* Whether a convolution, or a pool, is one of a pair that a single kernel does. */
bool mn_conv_fused(const Graph *graph, const Op *op);

/* For an operation of any of a convolution's three kinds: its tiling, and a member's groups for
 * `rows` rows. */
HaloTiling mn_conv_tiling(const Job *job, GpuGroup group, const Op *op);
size_t mn_conv_groups(GpuGroup group, const Op *op, const HaloTiling *tiling, size_t rows);

/* A convolution kernel's name, and its number among the MATMULS * graph->values. */
Phrase mn_conv_name(const Op *op);
size_t mn_conv_number(const Op *op);
Op mn_conv_numbered(const Graph *graph, size_t number);

enum { CONV_SOURCE_SIZE = 1024 };
/* Writes the source of a convolution's kernel. */
void mn_conv_kernel(const Op *op, const HaloTiling *tiling, char source[CONV_SOURCE_SIZE]);
/* The source for all of a list's convolutions, for free(). NULL if it has none. */
Status mn_conv_source(const Job *job, GpuGroup group, const OpList *list, char **source);

#endif

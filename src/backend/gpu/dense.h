/* Picks the tile and the split-K splits of a dense layer's matmuls under the walk. */
#ifndef MN_GPU_DENSE_H
#define MN_GPU_DENSE_H

#include "backend/gpu/matmuls.h"

/* The side of the tile of one of the MATMULS * MATMUL_TILES kernels. */
static inline size_t tile_of(size_t kernel) {
  return (size_t)16 << kernel % MATMUL_TILES;
}

static inline bool on_tensor_cores(GpuGroup group, size_t tile) {
  return group.tensor_memory && tile >= SMALLEST_TENSOR_TILE;
}

typedef struct {
  size_t kernel;  /* among the MATMULS * MATMUL_TILES */
  size_t splits;  /* only a forward matmul has more than one */
  double seconds; /* on an H100, for the whole cohort, without its launch or a split-K sum */
} DenseTiling;

/* A tiling decides the order of the sums, and a row's bits must not depend on the rows or members
 * beside it. So it follows from these rows and the whole cohort, not from those at hand. */
static inline size_t usual_rows(const Job *job, bool stepping) {
  return stepping ? job->batch : 16384;
}

DenseTiling mn_dense_tiling(const Job *job, GpuGroup group, const Op *op, bool stepping);
/* A member's groups for `rows` rows. */
size_t mn_dense_groups(GpuGroup group, const Op *op, DenseTiling tiling, size_t rows);

#endif

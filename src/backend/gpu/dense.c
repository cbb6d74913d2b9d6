/* Tries each tile and number of splits, and keeps the quickest. */
#include "backend/gpu/dense.h"

#include <math.h>

static MatmulShape matmul_shape(const Op *op, size_t rows) {
  if (op->kind == OP_DENSE)
    return (MatmulShape){rows, op->outputs, op->inputs};
  if (op->kind == OP_DENSE_BACKWARD)
    return (MatmulShape){rows, op->inputs, op->outputs};
  return (MatmulShape){op->outputs, op->inputs, rows};
}

/* The ones that make an update's last column take no room on tensor cores. */
size_t mn_dense_groups(GpuGroup group, const Op *op, DenseTiling tiling, size_t rows) {
  const MatmulShape shape = matmul_shape(op, rows);
  const size_t tile = tile_of(tiling.kernel);
  const bool ones =
      op->kind == OP_DENSE_UPDATE && op->bias != NO_TENSOR && !on_tensor_cores(group, tile);
  return divide_up(shape.height, tile) * divide_up(shape.width + ones, tile) * tiling.splits;
}

/* Measured on an H100, where a chunk takes as long with tensor cores as one of half its depth
 * does without. A multiprocessor takes its groups' chunks in turn, and the wait for one
 * group's chunk hides the others'. */
static double seconds_of(DenseTiling tiling, size_t groups, size_t chunks) {
  static const double chunk[MATMUL_TILES] = {0.73e-6, 0.85e-6, 1.3e-6};
  static const double epilogue[MATMUL_TILES] = {0.7e-6, 0.65e-6, 1e-6};
  const double wait = 0.4e-6;
  const size_t size = tiling.kernel % MATMUL_TILES;
  const double turns = (double)divide_up(groups * tiling.splits, USUAL_MULTIPROCESSORS);
  return (double)chunks * (wait + turns * chunk[size]) + turns * epilogue[size];
}

DenseTiling mn_dense_tiling(const Job *job, GpuGroup group, const Op *op, bool stepping) {
  const size_t rows = usual_rows(job, stepping);
  const MatmulShape shape = matmul_shape(op, rows);
  const size_t sizes = group.threads == LARGEST_GROUP ? MATMUL_TILES : MATMUL_TILES - 1;
  const size_t most_turns = op->kind == OP_DENSE && stepping ? 2 : 0;
  const double split_k_sum = 2.5e-6;
  DenseTiling best = {0};
  double least = INFINITY;
  for (size_t size = 0; size < sizes; size++) {
    DenseTiling tiling = {(size_t)matmul_of(op) * MATMUL_TILES + size, .splits = 1};
    const size_t tile = tile_of(size);
    const size_t chunk = on_tensor_cores(group, tile) ? TENSOR_CHUNK : group.threads * LOADS;
    const size_t chunks = divide_up(shape.depth, chunk / tile);
    const size_t groups = mn_dense_groups(group, op, tiling, rows) * cohort_of(job);
    /* In a step, split-K may fill the card once or twice. */
    for (size_t turns = 0; turns <= most_turns; turns++) {
      const size_t each = divide_up(chunks, max_size(turns * USUAL_MULTIPROCESSORS / groups, 1));
      tiling.splits = divide_up(chunks, each);
      tiling.seconds = seconds_of(tiling, groups, each);
      const double seconds = tiling.seconds + (tiling.splits > 1 ? split_k_sum : 0);
      if (seconds < least) {
        least = seconds;
        best = tiling;
      }
    }
  }
  return best;
}

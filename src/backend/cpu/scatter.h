/* One thread's update of a narrow sparse layer, straight from the rows' lists: each entry adds its
 * row's deltas to its input's gradients, which costs less than transposing the lists. The terms
 * come in the same order, so the bits are the same. */
#ifndef MN_SCATTER_H
#define MN_SCATTER_H

#include "backend/cpu/matmul.h"

INLINE void scatter_rows(const Matmul *matmul, real *sums, bool *met, const size_t width) {
  const Lists rows = matmul->pass->space->by_row;
  for (size_t row = 0; row < matmul->depth; row++) {
    real deltas[SCATTER_WIDTH];
    UNROLL
    for (size_t v = 0; v < width; v++)
      deltas[v] = load(matmul->right + row * matmul->right_step + v * LANES);
    const Entry *next = rows.entries + row * rows.stride;
    for (const Entry *end = next + rows.lengths[row]; next < end; next++) {
      const Entry entry = *next;
      real *own = sums + entry.index * width;
      met[entry.index] = true;
      UNROLL
      for (size_t v = 0; v < width; v++)
        own[v] = real_fma(real_of(entry.value), deltas[v], own[v]);
    }
  }
}

/* As multiply with EPILOGUE_UPDATE, for all `count` inputs. It finds the scratch zeroed, and leaves
 * it so. */
static void scatter(const Matmul *matmul, size_t count) {
  enum { LONGEST_RUN = 32 }; /* which is still in L1 to be zeroed */
  const Pass *pass = matmul->pass;
  const size_t width = matmul->width;
  real *sums = (real *)own_scratch(pass, pass->space->scattered);
  bool *met = (bool *)(sums + count * width);
  _Static_assert(SCATTER_WIDTH == 4, "every width needs its case");
  if (width == 1)
    scatter_rows(matmul, sums, met, 1);
  else if (width == 2)
    scatter_rows(matmul, sums, met, 2);
  else if (width == 3)
    scatter_rows(matmul, sums, met, 3);
  else
    scatter_rows(matmul, sums, met, 4);
  const bool skip_unmet = zero_is_no_step(pass->job->optimizer, pass->batch.params);
  for (Range run = {0, 0}; run.end < count; run.first = run.end) {
    while (run.end < min_size(count, run.first + LONGEST_RUN) && met[run.end] == met[run.first])
      run.end++;
    const size_t first = run.first * width, vectors = run.end * width - first;
    if (met[run.first] || !skip_unmet)
      apply_update(pass, matmul->out + first * LANES, sums + first, vectors);
    if (met[run.first])
      memset(sums + first, 0, vectors * sizeof *sums);
  }
  memset(met, false, count);
}

#endif

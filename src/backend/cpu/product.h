/* The inner loops of every matrix product: a tile of sums held in registers, from a dense or a
 * sparse left side, and the ending that takes the sums to where they belong. */
#ifndef MN_PRODUCT_H
#define MN_PRODUCT_H

#include "backend/cpu/pass.h"
#include "backend/cpu/vector.h"

/* For one panel, out[row][width] = ending(the sum over k of left[row][k] * right[k][width]).
 * Each sum starts at zero and takes its terms in order of k, in tiles of any size. */
typedef struct {
  const float *left; /* or, where that is sparse: */
  const Lists *lists;
  size_t left_row, left_step; /* floats from row to row, and from k to k */
  const float *right;
  size_t right_step, depth;
  size_t width; /* in vectors */

  const Op *op; /* its kind picks the ending */
  float *out;
  size_t out_row;
  const float *with; /* the biases going forward; the values, shaped like `out`, going back */
  float rate;
} Product;

INLINE void finish_row(const Product *product, size_t row, const real *sums, size_t width) {
  float *out = product->out + row * product->out_row;
  int activation = product->op->activation;
  if (product->op->kind == OP_DENSE_UPDATE) {
    real rate = real_of(product->rate);
    for (size_t v = 0; v < width; v++)
      store(out + v * LANES, sgd(load(out + v * LANES), sums[v], rate));
  } else if (!product->with) { /* a piece of the sums */
    for (size_t v = 0; v < width; v++)
      store(out + v * LANES, sums[v]);
  } else if (product->op->kind == OP_DENSE) {
    const float *bias = product->with;
    for (size_t v = 0; v < width; v++)
      store(out + v * LANES, activate(activation, sums[v] + load(bias + v * LANES)));
  } else {
    const float *values = product->with + row * product->out_row;
    for (size_t v = 0; v < width; v++)
      store(out + v * LANES, activate_back(activation, load(values + v * LANES), sums[v]));
  }
}

INLINE void dense_tile(const Product *product, size_t row, const size_t height,
                       const size_t width) {
  real sums[TILE_HEIGHT][TILE_WIDTH], done[TILE_HEIGHT][TILE_WIDTH];
  UNROLL
  for (size_t r = 0; r < height; r++) {
    UNROLL
    for (size_t v = 0; v < width; v++)
      sums[r][v] = real_of(0);
  }
  const size_t left_row = product->left_row, left_step = product->left_step;
  const size_t right_step = product->right_step;
  const float *left = product->left + row * left_row, *right = product->right;
  _Pragma("GCC unroll 2") for (size_t k = product->depth; k;
                               k--, left += left_step, right += right_step) {
    real across[TILE_WIDTH];
    UNROLL
    for (size_t v = 0; v < width; v++)
      across[v] = load(right + v * LANES);
    UNROLL
    for (size_t r = 0; r < height; r++) {
      real factor = real_of(left[r * left_row]);
      UNROLL
      for (size_t v = 0; v < width; v++)
        sums[r][v] = real_fma(factor, across[v], sums[r][v]);
    }
  }
  /* Only a copy is indexed at run time, which keeps the sums themselves in registers. */
  UNROLL
  for (size_t r = 0; r < height; r++) {
    UNROLL
    for (size_t v = 0; v < width; v++)
      done[r][v] = sums[r][v];
  }
  for (size_t r = 0; r < height; r++)
    finish_row(product, row + r, done[r], width);
}

INLINE void dense_rows(const Product *product, Range rows, const size_t width) {
  size_t row = rows.first;
  for (; row + TILE_HEIGHT <= rows.end; row += TILE_HEIGHT)
    dense_tile(product, row, TILE_HEIGHT, width);
  for (; row + 4 <= rows.end; row += 4)
    dense_tile(product, row, 4, width);
  for (; row + 2 <= rows.end; row += 2)
    dense_tile(product, row, 2, width);
  if (row < rows.end)
    dense_tile(product, row, 1, width);
}

/* The terms that it skips are zeros, so it gives the bits that the dense tile would. */
INLINE void sparse_rows(const Product *product, Range rows, const size_t width) {
  const Lists lists = *product->lists;
  const bool skip_empty = ZERO_GRADIENT_IS_NO_STEP && product->op->kind == OP_DENSE_UPDATE;
  const size_t right_step = product->right_step;
  for (size_t row = rows.first; row < rows.end; row++) {
    if (skip_empty && !lists.lengths[row])
      continue;
    real sums[SPARSE_WIDTH], done[SPARSE_WIDTH];
    UNROLL
    for (size_t v = 0; v < width; v++) {
      sums[v] = real_of(0);
      if (v % (16 / LANES) == 0) /* an update's weights come from far away */
        __builtin_prefetch(product->out + row * product->out_row + v * LANES, 1);
    }
    const Entry *entry = lists.entries + row * lists.stride, *end = entry + lists.lengths[row];
    __builtin_prefetch(entry + lists.stride);
    for (; entry < end; entry++) {
      const float *right = product->right + entry->index * right_step;
      real factor = real_of(entry->value);
      UNROLL
      for (size_t v = 0; v < width; v++)
        sums[v] = real_fma(factor, load(right + v * LANES), sums[v]);
    }
    UNROLL
    for (size_t v = 0; v < width; v++)
      done[v] = sums[v];
    finish_row(product, row, done, width);
  }
}

/* Calls the loops above with a constant width. */
static void multiply(const Product *product, Range rows) {
#define WIDTH(width)                                                                               \
  case width:                                                                                      \
    if (product->lists)                                                                            \
      sparse_rows(product, rows, min_size(width, SPARSE_WIDTH));                                   \
    else if ((width) <= TILE_WIDTH)                                                                \
      dense_rows(product, rows, min_size(width, TILE_WIDTH));                                      \
    break;
  _Static_assert(SPARSE_WIDTH <= 9, "every width needs its case");
  switch (product->width) {
    WIDTH(1)
    WIDTH(2) WIDTH(3) WIDTH(4) WIDTH(5) WIDTH(6) WIDTH(7) WIDTH(8) WIDTH(9) default : break;
  }
#undef WIDTH
}

#endif

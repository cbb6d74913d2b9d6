/* Matmuls in which both operands lie along the sums, so that each sum is a dot product: its terms
 * are added lane by lane, and then across the lanes. */
#ifndef MN_DOTS_H
#define MN_DOTS_H

#include "backend/cpu/partition.h"

enum { DOT_HEIGHT = 3 };

/* The dot products of up to DOT_HEIGHT rows with up to four lines of weights. */
typedef struct {
  real at[DOT_HEIGHT][4];
} Dots;

/* Adds one vector of terms, or `count` if that is fewer. */
INLINE void add_dot_terms(Dots *dots, const float *left, size_t stride, const float *const lines[4],
                          size_t at, size_t count, const size_t height, const size_t width) {
  real factors[DOT_HEIGHT];
  UNROLL
  for (size_t r = 0; r < height; r++)
    factors[r] = in_register(load_some(left + r * stride + at, count));
  UNROLL
  for (size_t i = 0; i < width; i++) {
    const real weights = in_register(load_some(lines[i] + at, count));
    UNROLL
    for (size_t r = 0; r < height; r++)
      dots->at[r][i] = real_fma(factors[r], weights, dots->at[r][i]);
    __asm__ volatile(""); /* AVX2 has no register to load the next weights into any sooner */
  }
}

INLINE void add_dots(Dots *dots, const float *left, size_t stride, const float *const lines[4],
                     size_t count, const size_t height, const size_t width) {
  size_t at = 0;
  for (; at + LANES <= count; at += LANES)
    add_dot_terms(dots, left, stride, lines, at, LANES, height, width);
  if (at < count)
    add_dot_terms(dots, left, stride, lines, at, count % LANES, height, width);
}

INLINE Quad total_of(real four[4]) {
  transpose_squares(four);
  const real all = (four[0] + four[1]) + (four[2] + four[3]);
  Quad total = quad_of(all, 0);
  UNROLL
  for (int square = 1; square < LANES / 4; square++)
    total += quad_of(all, square);
  return total;
}

/* With transposed weights, the outputs from `first` on, for `height` rows. */
INLINE void transposed_tile(const Matmul *matmul, size_t outputs, size_t first, size_t row,
                            const size_t height, const size_t width) {
  const float *lines[4];
  Dots dots = {{{{0}}}};
  find_four(matmul->right, matmul->right_step, first, outputs, lines);
  add_dots(&dots, matmul->left + row * matmul->left_row, matmul->left_row, lines, matmul->depth,
           height, width);
  UNROLL
  for (size_t r = 0; r < height; r++)
    store_quad(matmul->out + (row + r) * matmul->out_row + first,
               total_of(dots.at[r]) + load_quad(matmul->biases + first));
}

INLINE void transposed_rows(const Matmul *matmul, size_t outputs, size_t row, const size_t height) {
  for (size_t first = 0; first < outputs; first += 4)
    if (outputs - first > 2)
      transposed_tile(matmul, outputs, first, row, height, 4);
    else
      transposed_tile(matmul, outputs, first, row, height, 2);
}

/* As multiply with EPILOGUE_STORE, but the right operand is [outputs][depth]. */
static void multiply_transposed(const Matmul *matmul, size_t outputs, Range rows) {
  size_t row = rows.first;
  for (; row + DOT_HEIGHT <= rows.end; row += DOT_HEIGHT)
    transposed_rows(matmul, outputs, row, DOT_HEIGHT);
  for (; row < rows.end; row++)
    transposed_rows(matmul, outputs, row, 1);
}

#endif

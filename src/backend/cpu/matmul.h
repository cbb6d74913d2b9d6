/* The microkernels of every matmul (GEMM) and convolution: a tile of sums held in registers, from a
 * dense or a sparse left operand, and the epilogue that stores them. */
#ifndef MN_MATMUL_H
#define MN_MATMUL_H

#include "backend/cpu/lookahead.h"
#include "backend/cpu/update.h"

typedef enum {
  EPILOGUE_STORE,      /* out = sum + bias */
  EPILOGUE_DERIVATIVE, /* out *= sum */
  EPILOGUE_ADD,        /* out += sum */
  EPILOGUE_UPDATE,     /* out is weights, and the sum is their gradient */
} MatmulEpilogue;

/* For one panel, out[row][width] = epilogue(the sum over k of left[row][k] * right[k][width]). Each
 * sum starts at zero and takes its terms in order of k, in tiles of any size. Rows are stored in
 * rising order, so they may overlap. */
typedef struct {
  const Pass *pass;
  const float *left; /* or, where that is sparse: */
  const Lists *lists;
  size_t left_row, left_step;             /* floats from row to row, and from k to k; or else */
  const uint32_t *left_rows, *left_steps; /* where each row begins, and each k from there */
  size_t first_left;                      /* the row that `left` begins with */
  const float *right;
  size_t right_step, depth;
  size_t width; /* in vectors */
  bool paired;  /* both operands hold pairs of bfloat16, and their steps are from pair to pair */

  /* Only with `lists` and EPILOGUE_STORE: all rows take one slice of their lists, then the next. */
  bool sliced;
  Lookahead *ahead; /* or NULL: what to prefetch between dense tiles */

  MatmulEpilogue epilogue;
  float *out;
  size_t out_row;           /* floats from row to row; or else, for EPILOGUE_ADD */
  const uint32_t *out_rows; /* where each begins */
  const float *biases;

  size_t first_term;    /* the batch's row (update) or the output (backward) that k = 0 is */
  float *gradients;     /* under split-K, this split's partial sums; else NULL */
  bool updates_at_once; /* this thread makes an update's last split, and so applies it */
} Matmul;

static const float no_biases[TILE_WIDTH * LANES];

static float *panel_weights(const Op *op, const Pass *pass, size_t panel) {
  const Stage *stage = &pass->space->stages[op->out];
  return pass->state + stage->weights +
         panel_start(stage->panels, panel) * LANES * (op->fan_in + 1);
}

/* Makes a panel of a layer's weights the right operand. */
static void aim_at_weights(Matmul *matmul, const Op *op, size_t panel) {
  const Stage *stage = &matmul->pass->space->stages[op->out];
  matmul->width = panel_width(stage->panels, panel);
  matmul->right = panel_weights(op, matmul->pass, panel);
  matmul->right_step = stage->weights_transposed ? stage->pitch : matmul->width * LANES;
  matmul->biases =
      matmul->right + (stage->weights_transposed ? op->units : op->fan_in) * matmul->right_step;
}

/* A tile's epilogue. Its loops have constant bounds and unroll, which keeps the sums in
 * registers. */
INLINE void tile_epilogue(const Matmul *matmul, size_t row, const real *sums, const size_t height,
                          const size_t width) {
  const size_t out_row = matmul->out_row;
  float *out = matmul->out + row * out_row;
  if (matmul->epilogue == EPILOGUE_STORE) {
    const float *biases = matmul->biases;
    UNROLL
    for (size_t i = 0; i < height * width; i++)
      store(out + i / width * out_row + i % width * LANES,
            sums[i] + load(biases + i % width * LANES));
  } else if (matmul->epilogue == EPILOGUE_DERIVATIVE) {
    UNROLL
    for (size_t i = 0; i < height * width; i++) {
      float *at = out + i / width * out_row + i % width * LANES;
      store(at, load(at) * sums[i]);
    }
  } else if (matmul->epilogue == EPILOGUE_ADD) {
    const uint32_t *out_rows = matmul->out_rows;
    UNROLL
    for (size_t r = 0; r < height; r++) {
      float *start = out + (out_rows ? out_rows[row + r] : r * out_row);
      UNROLL
      for (size_t v = 0; v < width; v++)
        store(start + v * LANES, load(start + v * LANES) + sums[r * width + v]);
    }
  } else if (matmul->pass->job->optimizer == OPTIMIZER_SGD) { /* too little work for a call */
    const StepParams params = matmul->pass->batch.params;
    UNROLL
    for (size_t i = 0; i < height * width; i++)
      update_vector(OPTIMIZER_SGD, params, out + i / width * out_row + i % width * LANES, 0,
                    sums[i]);
  } else {
    real gradients[TILE_HEIGHT * TILE_WIDTH];
    UNROLL
    for (size_t i = 0; i < height * width; i++)
      gradients[i] = sums[i];
    const size_t together = out_row == width * LANES ? height : 1;
    for (size_t r = 0; r < height; r += together)
      apply_update(matmul->pass, out + r * out_row, gradients + r * width, together * width);
  }
}

typedef enum { STRIDED, TABLED, PAIRED } Operands;

INLINE void dense_tile(const Matmul *matmul, size_t row, const Operands operands,
                       const size_t height, const size_t width) {
  real sums[TILE_HEIGHT * TILE_WIDTH];
  const float *starts[TILE_HEIGHT];
  const bool tabled = operands == TABLED, paired = operands == PAIRED;
  const size_t left_row = matmul->left_row, left_step = matmul->left_step;
  const size_t right_step = matmul->right_step;
  const float *left = matmul->left + (row - matmul->first_left) * left_row, *right = matmul->right;
  UNROLL
  for (size_t r = 0; r < height; r++) {
    starts[r] = tabled ? left + matmul->left_rows[row + r] : NULL;
    UNROLL
    for (size_t v = 0; v < width; v++)
      sums[r * width + v] = real_of(0);
  }
  const uint32_t *steps = matmul->left_steps;
  const size_t depth = paired ? pairs_in(matmul->depth) : matmul->depth;
  _Pragma("GCC unroll 2") for (size_t k = depth; k; k--, left += left_step, right += right_step) {
    const size_t step = tabled ? *steps++ : 0;
    real across[TILE_WIDTH];
    UNROLL
    for (size_t v = 0; v < width; v++)
      across[v] = load(right + v * LANES);
    UNROLL
    for (size_t r = 0; r < height; r++) {
      const float *term = tabled ? starts[r] + step : left + r * left_row;
      const real factor = paired ? broadcast_pair(term) : real_of(*term);
      UNROLL
      for (size_t v = 0; v < width; v++)
        sums[r * width + v] = paired ? pair_fma(factor, across[v], sums[r * width + v])
                                     : real_fma(factor, across[v], sums[r * width + v]);
    }
  }
  tile_epilogue(matmul, row, sums, height, width);
}

INLINE void dense_rows(const Matmul *matmul, Range rows, const Operands operands,
                       const size_t width) {
  for (size_t row = rows.first, height; row < rows.end; row += height) {
    size_t left = rows.end - row;
    if (matmul->ahead)
      look_ahead_for(matmul->ahead, matmul->depth * TILE_HEIGHT * width);
    if (left >= TILE_HEIGHT && left != 7 && left != 8) /* those two are faster in halves */
      dense_tile(matmul, row, operands, height = TILE_HEIGHT, width);
    else if (left >= 4)
      dense_tile(matmul, row, operands, height = 4, width);
    else if (left == 3)
      dense_tile(matmul, row, operands, height = 3, width);
    else if (left == 2)
      dense_tile(matmul, row, operands, height = 2, width);
    else
      dense_tile(matmul, row, operands, height = 1, width);
  }
}

INLINE void add_entry(real *sums, Entry entry, const float *right, size_t right_step,
                      const size_t width) {
  right += entry.index * right_step;
  UNROLL
  for (size_t v = 0; v < width; v++)
    sums[v] = real_fma(real_of(entry.value), load(right + v * LANES), sums[v]);
}

/* A tile with a sparse left operand, over one of the equal slices of each row's list. Its rows go
 * in step, as far as all reach. From slice to slice the sums wait in `out`. */
INLINE void sparse_tile(const Matmul *matmul, size_t row, size_t slice, const size_t slices,
                        const size_t height, const size_t width) {
  const Lists lists = *matmul->lists;
  const float *right = matmul->right;
  const size_t right_step = matmul->right_step;
  float *out = matmul->out + row * matmul->out_row;
  const Entry *entries[2];
  size_t lengths[2], common = SIZE_MAX;
  real sums[SPARSE_WIDTH];
  UNROLL
  for (size_t r = 0; r < height; r++) {
    const size_t whole = lists.lengths[row + r], first = whole * slice / slices;
    entries[r] = lists.entries + (row + r) * lists.stride + first;
    lengths[r] = whole * (slice + 1) / slices - first;
    common = min_size(common, lengths[r]);
    __builtin_prefetch(entries[r] + height * lists.stride);
    UNROLL
    for (size_t v = 0; v < width; v++) {
      const float *at = out + r * matmul->out_row + v * LANES;
      sums[r * width + v] = slice ? load(at) : real_of(0);
      if (v % (LINE / LANES) == 0) /* an update's weights, or the next tile's waiting sums */
        __builtin_prefetch(at + (slices > 1 ? height * matmul->out_row : 0), 1);
    }
  }
  for (size_t k = 0; k < common; k++) {
    UNROLL
    for (size_t r = 0; r < height; r++)
      add_entry(sums + r * width, entries[r][k], right, right_step, width);
  }
  UNROLL
  for (size_t r = 0; height > 1 && r < height; r++)
    for (size_t k = common; k < lengths[r]; k++)
      add_entry(sums + r * width, entries[r][k], right, right_step, width);
  if (slice + 1 == slices) {
    tile_epilogue(matmul, row, sums, height, width);
    return;
  }
  UNROLL
  for (size_t i = 0; i < height * width; i++)
    store(out + i / width * matmul->out_row + i % width * LANES, sums[i]);
}

/* A sparse tile skips only zeros, so it gives the bits that the dense tile would. One narrow row
 * has too few sums to hide the latency of a multiply-add, so it takes two. */
INLINE void sparse_rows(const Matmul *matmul, Range rows, const size_t slices, const size_t width) {
  const uint32_t *lengths = matmul->lists->lengths;
  const Pass *pass = matmul->pass;
  const bool skip_empty = matmul->epilogue == EPILOGUE_ADD ||
                          (matmul->epilogue == EPILOGUE_UPDATE &&
                           zero_is_no_step(pass->job->optimizer, pass->batch.params));
  for (size_t slice = 0; slice < slices; slice++)
    for (size_t row = rows.first; row < rows.end; row++) {
      if (skip_empty && !lengths[row])
        continue;
      if (2 * width <= SPARSE_WIDTH && row + 1 < rows.end && lengths[row + 1])
        sparse_tile(matmul, row++, slice, slices, 2, min_size(width, SPARSE_WIDTH / 2));
      else
        sparse_tile(matmul, row, slice, slices, 1, width);
    }
}

enum { LIST_SLICES = 4 };

/* Makes a call in which `width` is the matmul's, as a constant of at most `most`. */
#define AT_WIDTH(constant, most, call)                                                             \
  do {                                                                                             \
    const size_t width = min_size(constant, most);                                                 \
    if ((constant) <= (most) && matmul->width == width)                                            \
      (call);                                                                                      \
  } while (0)
#define AT_EACH_WIDTH(most, call)                                                                  \
  _Static_assert((most) <= 9, "every width needs its case");                                       \
  AT_WIDTH(1, most, call);                                                                         \
  AT_WIDTH(2, most, call);                                                                         \
  AT_WIDTH(3, most, call);                                                                         \
  AT_WIDTH(4, most, call);                                                                         \
  AT_WIDTH(5, most, call);                                                                         \
  AT_WIDTH(6, most, call);                                                                         \
  AT_WIDTH(7, most, call);                                                                         \
  AT_WIDTH(8, most, call);                                                                         \
  AT_WIDTH(9, most, call)

/* The largest dense tile needs nearly every vector register. Each kind of operand has a function
 * of its own, since GCC spills that tile's sums when they share one. */
__attribute__((noinline)) static void multiply_strided(const Matmul *matmul, Range rows) {
  AT_EACH_WIDTH(TILE_WIDTH, dense_rows(matmul, rows, STRIDED, width));
}

__attribute__((noinline)) static void multiply_tabled(const Matmul *matmul, Range rows) {
  AT_EACH_WIDTH(TILE_WIDTH, dense_rows(matmul, rows, TABLED, width));
}

__attribute__((noinline)) static void multiply_paired(const Matmul *matmul, Range rows) {
  AT_EACH_WIDTH(TILE_WIDTH, dense_rows(matmul, rows, PAIRED, width));
}

__attribute__((noinline)) static void multiply_sparse(const Matmul *matmul, Range rows) {
  AT_EACH_WIDTH(SPARSE_WIDTH, matmul->sliced ? sparse_rows(matmul, rows, LIST_SLICES, width)
                                             : sparse_rows(matmul, rows, 1, width));
}

static void multiply(const Matmul *matmul, Range rows) {
  if (matmul->lists)
    multiply_sparse(matmul, rows);
  else if (matmul->left_rows)
    multiply_tabled(matmul, rows);
  else if (HAS_PAIRS && matmul->paired)
    multiply_paired(matmul, rows);
  else
    multiply_strided(matmul, rows);
}

#endif

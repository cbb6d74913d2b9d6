/* A convolution's three matmuls as implicit GEMMs, compiled for its shape: for each kernel, the
 * host follows this file with its NAME_shape and a CONVOLUTION line. Their im2col matrices exist
 * only as they are fetched from NHWC images.
 *
 *             tall operand                  wide operand   summed over
 *   FORWARD   the result's places           filters        taps and channels
 *   BACKWARD  the image's places            channels       taps and filters
 *   UPDATE    taps and channels, and a 1    filters        a split of the result's places
 *
 * Places run through all of the batch's rows. A group owns a tile of sums and each thread 8 by 4 of
 * them. Both operands pass through local memory a chunk of depth at a time, in the order that they
 * have in global memory, while the next chunk is prefetched into registers.
 *
 * With a fused pool, FORWARD takes its places window by window and stores only the pool's result,
 * and the other two work out the convolution's deltas from the pool's as they fetch. */
#include "backend/gpu/im2col.cl"

#include "backend/gpu/argmax.cl"

/* ---- The sums ---- */

enum { CONV_SUMS = GROUP_SIZE * CONV_SUMS_EACH };

/* Line `i` of one of the `threads` that share an operand, so that neighbours read neighbours. */
FORMULA int line_of(const bool across, int threads, int thread, int i) {
  return across ? (i / 4 * threads + thread) * 4 + i % 4 : i * threads + thread;
}

/* block[line][term] for four of a thread's lines, from line `first` on, and one quad of depth. */
FORMULA void read_block(const Conv conv, const int operand, LOCAL const Quad *from, int thread,
                        int first, int quad, float block[4][4]) {
  const int pitch = chunk_of(conv, operand).pitch,
            threads = operand == TALL ? conv.tall / 8 : conv.wide / 4;
  const bool across = is_across(conv, operand);
#pragma unroll
  for (int i = 0; i < 4; i++) {
    const Quad four = from[across ? (quad * 4 + i) * pitch + first / 4 * threads + thread
                                  : line_of(false, threads, thread, first + i) * pitch + quad];
#pragma unroll
    for (int j = 0; j < 4; j++)
      block[across ? j : i][across ? i : j] = four.at[j];
  }
}

/* Leaves the tile's sums over depth `first` to `end` in `stage`, as [slice][tall][wide]. */
FORMULA void find_sums(PARAMETERS, const Conv conv, unsigned rows, unsigned top, unsigned left,
                       unsigned first, unsigned end, LOCAL float *stage) {
  const unsigned downs = conv.tall / 8, rights = conv.wide / 4, slices = conv.slices;
  /* Lanes 1 apart share their tall lines and lanes 2 apart their wide ones, which lets local memory
   * serve twice as many at once. */
  const unsigned thread = THREAD, square = thread / 4;
  const unsigned right = square % (rights / 2) * 2 + thread % 2;
  const unsigned down = square / (rights / 2) % (downs / 2) * 2 + thread / 2 % 2;
  const unsigned slice = slices > 1 ? thread / (rights * downs) : 0;
  LOCAL Quad *talls = (LOCAL Quad *)stage;
  LOCAL Quad *wides = talls + chunk_of(conv, TALL).majors * chunk_of(conv, TALL).pitch;
  float sums[8][4] = {{0}};
  PrefetchedQuad next_tall[MOST_QUADS], next_wide[MOST_QUADS];
  fetch(ARGUMENTS, conv, TALL, rows, top, first, next_tall);
  fetch(ARGUMENTS, conv, WIDE, rows, left, first, next_wide);
#pragma unroll 1
  for (unsigned done = first; done < end; done += conv.deep) {
    put(conv, TALL, next_tall, talls);
    put(conv, WIDE, next_wide, wides);
    BARRIER();
    if (done + conv.deep < end) {
      fetch(ARGUMENTS, conv, TALL, rows, top, done + conv.deep, next_tall);
      fetch(ARGUMENTS, conv, WIDE, rows, left, done + conv.deep, next_wide);
    }
#pragma unroll
    for (int quad = 0; quad < conv.deep / 4; quad += slices) {
      float tall[4][4], wide[4][4];
      read_block(conv, WIDE, wides, right, 0, quad + slice, wide);
#pragma unroll
      for (int part = 0; part < 8; part += 4) {
        read_block(conv, TALL, talls, down, part, quad + slice, tall);
#pragma unroll
        for (int i = 0; i < 64; i++)
          sums[part + i / 4 % 4][i % 4] =
              real_fma(tall[i / 4 % 4][i / 16], wide[i % 4][i / 16], sums[part + i / 4 % 4][i % 4]);
      }
    }
    BARRIER();
  }
#pragma unroll
  for (int i = 0; i < 32; i++)
    stage[(slice * conv.tall + line_of(is_across(conv, TALL), downs, down, i / 4)) * conv.wide +
          line_of(is_across(conv, WIDE), rights, right, i % 4)] = sums[i / 4][i % 4];
  BARRIER();
}

/* ---- The epilogues ---- */

FORMULA void convolve(PARAMETERS, const Conv conv, LOCAL float *stage) {
  const Window window = conv.window;
  const int matmul = conv.matmul;
  const unsigned rows = BATCH_INFO->rows, fan_in = taps_of(window) * window.channels;
  const unsigned width = matmul == BACKWARD ? window.channels : window.out_channels;
  const unsigned height = matmul == FORWARD    ? rows * results_of(window)
                          : matmul == BACKWARD ? rows * window.height * window.width
                                               : fan_in + (op.bias >= 0);
  const unsigned depth = matmul == FORWARD    ? fan_in
                         : matmul == BACKWARD ? taps_of(window) * window.out_channels
                                              : rows * results_of(window);
  const unsigned area = matmul == FORWARD ? taps_of(conv.pool) : 1, windows = conv.tall / area;
  const unsigned splits = matmul == UPDATE ? op.splits : 1, split = GROUP % splits,
                 tile = GROUP / splits;
  const unsigned across = (width + conv.wide - 1) / conv.wide;
  const unsigned top = tile / across * windows * area, left = tile % across * conv.wide;
  if (!rows || top >= height)
    return;
  const unsigned each = ((depth + conv.deep - 1) / conv.deep + splits - 1) / splits * conv.deep;
  const unsigned column = (unsigned)THREAD % conv.wide, right = left + column;
  const float bias = matmul == FORWARD && right < width ? bias_of(ARGUMENTS, right) : 0;
  find_sums(ARGUMENTS, conv, rows, top, left, split * each, min((split + 1) * each, depth), stage);

#pragma unroll 4
  for (unsigned first = 0; first < windows; first += GROUP_SIZE / conv.wide) {
    const unsigned line = (first + (unsigned)THREAD / conv.wide) * area, down = top + line;
    if (line >= windows * area || down >= height || right >= width)
      continue;
    if (matmul == FORWARD)
      window_epilogue(ARGUMENTS, conv, last_epilogue(ARGUMENTS, conv), stage, line, column,
                      down / area, right, bias);
    else if (matmul == BACKWARD)
      MINE(float, in_deltas)[down * width + right] *= sum_at(conv, stage, line, column);
    else
      MINE(float, partials)
    [((long)split * height + down) * width + right] = sum_at(conv, stage, line, column);
  }
  REJOIN();
}

#define CONVOLUTION(name)                                                                          \
  KERNEL void name(PARAMETERS) {                                                                   \
    LOCAL_ARRAY float stage[CONV_SUMS];                                                            \
    const Conv conv = name##_shape;                                                                \
    if (conv.method == FROM_ARGMAX)                                                                \
      backward_from_argmax(ARGUMENTS, conv, stage);                                                \
    else                                                                                           \
      convolve(ARGUMENTS, conv, stage);                                                            \
  }

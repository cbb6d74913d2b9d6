/* A dense layer's three matmuls, each with its epilogue fused in. Part of kernels.cl.
 *
 *   FORWARD   out[rows][outputs]        = epilogue(in * weights^T + bias)
 *   BACKWARD  in_deltas[rows][inputs]  *= out_deltas * weights
 *   UPDATE    weights[outputs][inputs]  are updated from the gradient out_deltas^T * in
 *
 * A group owns a square tile of the result, and each thread 4 by 4 sums of it. Where the tile has
 * fewer sums than that keeps busy, the threads form slices that share out the depth, and the slices
 * are added in order at the end. Both operands pass through local memory a chunk of depth at a
 * time, while the next chunk is prefetched into registers.
 *
 * A deep forward matmul with few tiles uses split-K, and dense_reduce_splits adds its partial
 * sums. */

enum { CHUNK = GROUP_SIZE * LOADS };

/* One operand of a matmul: `count` lines, each `depth` long. */
typedef struct {
  GLOBAL const float *from;
  long count, depth;
  bool across; /* stored as [depth][count], not [count][depth] */
  bool ones;   /* there is one more line, of ones */
} Operand;

/* Where a thread's load number `i` lies in a chunk, so that neighbours read neighbours. */
FORMULA int line_of(Operand operand, const int tile, int i) {
  return operand.across ? (THREAD + i * GROUP_SIZE) % tile
                        : (THREAD + i * GROUP_SIZE) / (CHUNK / tile);
}
FORMULA int depth_of(Operand operand, const int tile, int i) {
  return operand.across ? (THREAD + i * GROUP_SIZE) / tile
                        : (THREAD + i * GROUP_SIZE) % (CHUNK / tile);
}

FORMULA void fetch(Operand operand, const int tile, long first_line, long first_depth,
                   float *prefetched) {
#pragma unroll
  for (int i = 0; i < LOADS; i++) {
    long line = first_line + line_of(operand, tile, i),
         k = first_depth + depth_of(operand, tile, i);
    prefetched[i] = operand.ones && line == operand.count;
    if (line < operand.count && k < operand.depth)
      prefetched[i] =
          operand.from[operand.across ? k * operand.count + line : line * operand.depth + k];
  }
}

FORMULA void put(Operand operand, const int tile, const float *prefetched, LOCAL float *chunk) {
#pragma unroll
  for (int i = 0; i < LOADS; i++)
    chunk[depth_of(operand, tile, i) * (tile + 4) + line_of(operand, tile, i)] = prefetched[i];
}

/* Leaves each slice's sums of a tile of a * b^T in chunks[slice][tile][tile]. It takes one chunk of
 * terms in every `splits`, from `first_term` until one begins at or after `end`. */
FORMULA void find_sums(Operand a, Operand b, const int tile, long top, long left, long first_term,
                       long end, unsigned splits, LOCAL float *chunks) {
  const int chunk_depth = CHUNK / tile, quads = tile / 4, slices = GROUP_SIZE / (quads * quads);
  const int slice = THREAD / (quads * quads);
  const int down = THREAD / quads % quads * 4, right = THREAD % quads * 4;
  LOCAL float *chunk_a = chunks, *chunk_b = chunks + chunk_depth * (tile + 4);
  float sums[4][4] = {{0}}, next_a[LOADS], next_b[LOADS];
  fetch(a, tile, top, first_term, next_a);
  fetch(b, tile, left, first_term, next_b);
  for (long done = first_term; done < end; done += splits * chunk_depth) {
    put(a, tile, next_a, chunk_a);
    put(b, tile, next_b, chunk_b);
    BARRIER();
    if (done + splits * chunk_depth < end) {
      fetch(a, tile, top, done + splits * chunk_depth, next_a);
      fetch(b, tile, left, done + splits * chunk_depth, next_b);
    }
    for (int first = 0; first < chunk_depth && done + first < end; first += 8 * slices)
#pragma unroll
      for (int k = first; k < first + 8 * slices; k += slices) {
        const int at = (k + slice) * (tile + 4);
#pragma unroll
        for (int i = 0; i < 16; i++)
          sums[i / 4][i % 4] =
              real_fma(chunk_a[at + down + i / 4], chunk_b[at + right + i % 4], sums[i / 4][i % 4]);
      }
    BARRIER();
  }

#pragma unroll
  for (int i = 0; i < 16; i++)
    chunks[(slice * tile + down + i / 4) * tile + right + i % 4] = sums[i / 4][i % 4];
  BARRIER();
}

FORMULA float sum_of_slices(const int tile, LOCAL const float *chunks, int at) {
  float sum = 0;
  for (int slice = 0; slice < GROUP_SIZE * 16 / (tile * tile); slice++)
    sum += chunks[slice * tile * tile + at];
  return sum;
}

/* The epilogue of one sum: an activation, the chain rule or the optimiser. */
FORMULA void epilogue(PARAMETERS, const int kind, long down, long right, float sum) {
  if (kind == FORWARD)
    store_epilogue(ARGUMENTS, KEYED_EPILOGUE, down * op.outputs + right,
                   sum + bias_of(ARGUMENTS, right), 1);
  else if (kind == BACKWARD)
    MINE(float, in_deltas)[down * op.inputs + right] *= sum;
  else
    apply_update(ARGUMENTS, down, right, sum);
}

FORMULA void matmul(PARAMETERS, const int kind, const int tile, LOCAL float *chunks) {
  const int rows = BATCH_INFO->rows;
  const long depth = kind == FORWARD ? op.inputs : kind == BACKWARD ? op.outputs : rows;
  const Operand a = {kind == FORWARD ? MINE(float, in) : MINE(float, out_deltas),
                     kind == UPDATE ? op.outputs : rows, depth, kind == UPDATE, false};
  const Operand b = {kind == UPDATE ? MINE(float, in) : MINE(float, state) + op.weights,
                     kind == FORWARD ? op.outputs : op.inputs, depth, kind != FORWARD,
                     kind == UPDATE && op.bias >= 0};
  const long width = b.count + b.ones;
  const unsigned tiles_across = (unsigned)((width + tile - 1) / tile);
  const unsigned splits = kind == FORWARD ? op.splits : 1;
  const unsigned split = GROUP % splits, number = GROUP / splits;
  const long top = (long)(number / tiles_across) * tile,
             left = (long)(number % tiles_across) * tile;
  if (!rows || top >= a.count)
    return;

  find_sums(a, b, tile, top, left, split * (CHUNK / tile), depth, splits, chunks);
#pragma unroll 1
  for (int at = THREAD; at < tile * tile; at += GROUP_SIZE) {
    const float sum = sum_of_slices(tile, chunks, at);
    const long line = top + at / tile, column = left + at % tile;
    if (line >= a.count || column >= width)
      continue;
    if (splits > 1)
      MINE(float, partials)[((long)split * op.most + line) * width + column] = sum;
    else
      epilogue(ARGUMENTS, kind, line, column, sum);
  }
  REJOIN();
}

#define MATMUL(name, kind, tile)                                                                   \
  KERNEL void name##_##tile(PARAMETERS) {                                                          \
    LOCAL_ARRAY float chunks[2 * CHUNK / tile * (tile + 4)];                                       \
    matmul(ARGUMENTS, kind, tile, chunks);                                                         \
  }
#if GROUP_SIZE * 16 >= 64 * 64
#define TILES_OF(name, kind) MATMUL(name, kind, 16) MATMUL(name, kind, 32) MATMUL(name, kind, 64)
#else
#define TILES_OF(name, kind) MATMUL(name, kind, 16) MATMUL(name, kind, 32)
#endif

TILES_OF(dense, FORWARD)
TILES_OF(dense_backward, BACKWARD)
TILES_OF(dense_update, UPDATE)

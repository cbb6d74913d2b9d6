/* The matmuls between Winograd's transforms, one for each point of a tile:
 *
 *   over channels   sums[tile][filter]    = sum of inputs[tile][channel] * bank[channel][filter]
 *   over tiles      bank[channel][filter] = sum of inputs[tile][channel] * deltas[tile][filter]
 *
 * In the layouts of Block and Bank, every offset within a register tile is a constant. The last
 * transform magnifies these sums' rounding errors, so each is cut into short chains that start from
 * zero. A register tile is always whole: its rows past the last hold anything, and are never read.
 */
#ifndef MN_WINOGRAD_MATMUL_H
#define MN_WINOGRAD_MATMUL_H

#include "backend/cpu/lookahead.h"
#include "backend/cpu/vector.h"

enum { POINT_HEIGHT = 2 * TILE_WIDTH, PAIR = 2 * LANES }; /* a register tile's rows and columns */
_Static_assert(BLOCK_STEP % POINT_HEIGHT == 0, "a block is whole register tiles");

/* A block of transformed tiles: [points][channels / LINE][tiles][LINE]. */
typedef struct {
  float *start;
  size_t point, line; /* floats from point to point, and from LINE channels to the next */
} Block;

INLINE size_t channel_in(Block block, size_t channel) {
  return channel / LINE * block.line + channel % LINE;
}

/* Transformed weights, or their gradients: [points][filters / PAIR][channels][PAIR]. */
typedef struct {
  float *start;
  size_t point, pair; /* floats from point to point, and from PAIR filters to the next */
} Bank;

INLINE Bank bank_at(float *start, size_t channels, size_t filters) {
  return (Bank){start, bank_point(channels, filters, LANES), round_up(channels, BLOCK_STEP) * PAIR};
}

INLINE float *weights_in(Bank bank, size_t channel, size_t filter) {
  return bank.start + filter / PAIR * bank.pair + channel * PAIR + filter % PAIR;
}

typedef struct {
  const float *left, *right;
  float *out;
  size_t line;         /* of the blocks */
  size_t depth, chain; /* terms in a sum, and in a chain, which is a multiple of LINE */
  bool adds;           /* to what `out` holds */
} PointTile;

/* Adds up to LINE terms to a register tile. */
INLINE void add_terms(real *sums, const float *left, const float *right, size_t right_vector,
                      size_t terms, const bool over_tiles, const size_t width) {
  _Pragma("GCC unroll 2") for (size_t k = 0; k < terms; k++) {
    real across[2];
    UNROLL
    for (size_t v = 0; v < width; v++)
      across[v] = load(right + k * (over_tiles ? LINE : PAIR) + v * right_vector);
    UNROLL
    for (size_t r = 0; r < POINT_HEIGHT; r++) {
      const real factor = real_of(left[over_tiles ? k * LINE + r : r * LINE + k]);
      UNROLL
      for (size_t v = 0; v < width; v++)
        sums[r * width + v] = real_fma(factor, across[v], sums[r * width + v]);
    }
  }
}

INLINE void point_tile(PointTile tile, Lookahead *ahead, Cursor *bank, const bool over_tiles,
                       const size_t width) {
  const size_t next_vector = (size_t)LANES == LINE ? tile.line : LANES; /* in a block */
  for (size_t done = 0; done < tile.depth; tile.adds = true) {
    real sums[POINT_HEIGHT * 2];
    UNROLL
    for (size_t i = 0; i < POINT_HEIGHT * width; i++)
      sums[i] = real_of(0);
    const size_t end = min_size(done + tile.chain, tile.depth);
    do {
      prefetch_some(bank);
      look_ahead(ahead);
      const size_t right_vector = over_tiles ? next_vector : LANES;
      if (end - done >= LINE)
        add_terms(sums, tile.left, tile.right, right_vector, LINE, over_tiles, width);
      else
        add_terms(sums, tile.left, tile.right, right_vector, end - done, over_tiles, width);
      tile.left += over_tiles ? (size_t)LINE * LINE : tile.line;
      tile.right += (size_t)LINE * (over_tiles ? LINE : PAIR);
    } while ((done += LINE) < end);
    float *places[POINT_HEIGHT * 2];
    UNROLL
    for (size_t i = 0; i < POINT_HEIGHT * width; i++)
      places[i] = tile.out + (over_tiles ? i / width * PAIR + i % width * LANES
                                         : i / width * LINE + i % width * next_vector);
    if (tile.adds) {
      UNROLL
      for (size_t i = 0; i < POINT_HEIGHT * width; i++)
        sums[i] += load(places[i]);
    }
    UNROLL
    for (size_t i = 0; i < POINT_HEIGHT * width; i++)
      store(places[i], sums[i]);
  }
}

typedef struct {
  Block inputs, sums; /* the second is the deltas, in a sum over tiles */
  Bank bank;
  size_t points, tiles, channels, filters, chain;
  bool adds; /* to the bank, in a sum over tiles */
  Lookahead *ahead;
  size_t blocks; /* that are left to spread its list over */
} PointMatmuls;

/* The bank is taken in the order in which it lies. One that is too large for L2 is prefetched a
 * pair of vectors of filters ahead. */
INLINE void multiply_points(const PointMatmuls *all, const bool over_tiles) {
  const PointMatmuls m = *all;
  const size_t rows = over_tiles ? m.channels : m.tiles, depth = over_tiles ? m.tiles : m.channels;
  const size_t calls = divide_up(rows, POINT_HEIGHT) * divide_up(depth, LINE);
  const size_t pace =
      m.points * m.bank.point > CACHED_BANK ? divide_up(m.bank.pair, calls * LINE) : 0;
  Lookahead ahead = *m.ahead; /* a copy can stay in registers */
  pace_lookahead(&ahead, m.blocks * m.points * divide_up(m.filters, PAIR) * calls);
  for (size_t point = 0; point < m.points; point++)
    for (size_t filter = 0; filter < m.filters; filter += PAIR) {
      const float *inputs = m.inputs.start + point * m.inputs.point;
      float *sums = m.sums.start + point * m.sums.point + channel_in(m.sums, filter);
      float *weights = weights_in(m.bank, 0, filter) + point * m.bank.point;
      Cursor next = {(uintptr_t)(weights + m.bank.pair), pace};
      for (size_t row = 0; row < rows; row += POINT_HEIGHT) {
        const PointTile tile = {.left =
                                    inputs + (over_tiles ? channel_in(m.inputs, row) : row * LINE),
                                .right = over_tiles ? sums : weights,
                                .out = over_tiles ? weights + row * PAIR : sums + row * LINE,
                                .line = m.inputs.line,
                                .depth = depth,
                                .chain = m.chain,
                                .adds = m.adds};
        if (m.filters - filter > LANES)
          point_tile(tile, &ahead, &next, over_tiles, 2);
        else
          point_tile(tile, &ahead, &next, over_tiles, 1);
      }
    }
  *m.ahead = ahead;
}

__attribute__((noinline)) static void sum_over_channels(const PointMatmuls *matmuls) {
  multiply_points(matmuls, false);
}

__attribute__((noinline)) static void sum_over_tiles(const PointMatmuls *matmuls) {
  multiply_points(matmuls, true);
}

#endif

// The two matmuls of slices.cuh on tensor cores (bytes.cuh), for a first layer whose inputs are raw
// bytes. A block has too few units to fill a tile's eight columns, so each of four units takes two:
// one adds up the floats' high thirds, and the other, in two rounds, the rest. The high products
// are so short that there is seldom anything to round, so the sums stay in the tensor cores.
#pragma once

#include "backend/cuda/bytes.cuh"
#include "backend/cuda/slices.cuh"

constexpr int BYTE_CHUNKS = divide_up(WIDTH<0>, 16), ROW_CHUNKS = divide_up(TILE, 16);

template <bool TRANSPOSED>
using StagedBytes = ByteOperand<TILE, WIDTH<0>, STAGED_STRIDE, TRANSPOSED>;

// A lane's four terms of its column, for each round.
struct alignas(16) Thirds {
  unsigned pairs[2][2];
};

// The high halves of these are what a number has in a column, for each round.
FORMULA Pair thirds_of(float number, bool rest) {
  const float first = without_bits(number * BYTE_LIFT, rest ? 0xffff0000 : 0);
  return {first, without_bits(first, rest ? 0xffff0000 : ~0u)};
}

// All the tiles take one round before the next, which waits for it.
template <int COUNT, bool TRANSPOSED>
FORMULA void add_tiles(float (&sums)[COUNT][4], const ByteTile<TRANSPOSED> (&tiles)[COUNT],
                       Thirds thirds) {
  unrolled<2 * COUNT>([&](int i) {
    tiles[i % COUNT].add_to(sums[i % COUNT], thirds.pairs[i / COUNT][0],
                            thirds.pairs[i / COUNT][1]);
  });
}

// The forward matmul. A warp takes some of the inputs for all the rows, and the warps' partial sums
// are added after a barrier.
template <int UNITS, class Epilogue>
FORMULA void multiply_bytes(const char *rows, float scale, Slice<WIDTH<0>, UNITS> slice,
                            Epilogue epilogue) {
  constexpr int GROUPS = UNITS / 4, TALL = ROW_CHUNKS;
  float *parts = (float *)(shared + PARTS_AT); // [warp][group][TILE][4]
  deal<GROUPS, 1, 1>(0, [&](unsigned group) {
    float sums[TALL][4] = {};
    deal<BYTE_CHUNKS, WARPS, 4>(WARP, [&](int chunk) {
      const int quad = 4 * chunk + LANE % 4;
      const bool there = WIDTH<0> % 16 == 0 || quad < slice.QUADS;
      Quad whole;
      ByteTile<false> tiles[TALL];
      Pair weights[4];
      unrolled<4>(
          [&](int k) { whole.at[k] = there ? slice.pack(quad, k, group).at[LANE / 8] : 0; });
      unrolled<TALL>([&](int i) { tiles[i] = StagedBytes<false>{rows}.tile(16 * i, 16 * chunk); });
      unrolled<4>([&](int k) { weights[k] = thirds_of(whole.at[k], LANE / 4 % 2); });
      Thirds thirds;
      unrolled<4>([&](int i) {
        thirds.pairs[i / 2][i % 2] =
            high_halves(weights[i % 2].at[i / 2], weights[i % 2 + 2].at[i / 2]);
      });
      add_tiles(sums, tiles, thirds);
    });
    unrolled<2 * TALL>([&](int i) {
      if (const int row = 8 * i + LANE / 4; row < TILE)
        parts[((WARP * GROUPS + group) * TILE + row) * 4 + LANE % 4] =
            sums[i / 2][i % 2 * 2] + sums[i / 2][i % 2 * 2 + 1];
    });
  });
  __syncthreads();
  deal<TILE * UNITS, THREADS, 1>(THREAD, [&](unsigned i) {
    float sum = parts[i];
    unrolled<WARPS - 1>([&](int part) { sum += parts[(part + 1) * TILE * UNITS + i]; });
    epilogue(i / 4 % TILE, i / (4 * TILE) * 4 + i % 4, sum * (BYTE_SCALE * scale));
  });
}

// Every warp of `update_from_bytes` needs all the deltas, so each is split as it is found.
FORMULA Thirds *split_deltas(unsigned group, unsigned row_chunk) {
  return (Thirds *)(shared + THIRDS_AT) + (group * ROW_CHUNKS + row_chunk) * 32;
}

FORMULA void split_delta(unsigned row, unsigned unit, float delta) {
  Thirds *high = split_deltas(unit / 4, row / 16) + unit % 4 * 8 + row % 8 / 2;
  const auto put = [&](Thirds *to, int round, float third) {
    ((unsigned short *)&to->pairs[round][row / 8 % 2])[row % 2] = __float_as_uint(third) >> 16;
  };
  const Pair rest = thirds_of(delta, true);
  put(high, 0, delta * BYTE_LIFT), put(high + 4, 0, rest.at[0]), put(high + 4, 1, rest.at[1]);
}

// The update's matmul. A warp takes a few chunks of the inputs through all the rows.
template <int UNITS>
FORMULA void update_from_bytes(const char *rows, float scale, Slice<WIDTH<0>, UNITS> slice,
                               WeightUpdate update) {
  constexpr int EACH = divide_up(BYTE_CHUNKS, WARPS) < 4 ? divide_up(BYTE_CHUNKS, WARPS) : 4,
                STRIPS = divide_up(BYTE_CHUNKS, EACH);
  deal<STRIPS * UNITS / 4, WARPS, 1>(WARP, [&](unsigned task) {
    const int first = task % STRIPS * EACH, group = task / STRIPS;
    float sums[EACH][4] = {};
    ByteTile<true> tiles[2][EACH];
    Thirds thirds[2];
    unrolled<ROW_CHUNKS + 1>([&](int next) { // each chunk of rows is loaded during the one before
      if (next < ROW_CHUNKS) {
        thirds[next % 2] = split_deltas(group, next)[LANE];
        unrolled<EACH>([&](int i) {
          tiles[next % 2][i] = StagedBytes<true>{rows}.tile(16 * (first + i), 16 * next);
        });
      }
      if (next)
        add_tiles(sums, tiles[(next + 1) % 2], thirds[(next + 1) % 2]);
    });
    const auto input = [&](int i) -> unsigned {
      return 16 * (first + i / 2) + LANE / 4 * 2 + i % 2;
    };
    update.apply_all<2 * EACH>(
        slice.FLOATS, [&](int i) { return input(i) < WIDTH<0>; },
        [&](int i) { return &slice.pack(input(i) / 4, input(i) % 4, group).at[LANE % 4]; },
        [&](int i) {
          return (sums[i / 2][i % 2 * 2] + sums[i / 2][i % 2 * 2 + 1]) * (BYTE_SCALE * scale);
        });
  });
}

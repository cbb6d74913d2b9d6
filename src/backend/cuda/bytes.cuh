// A warp's matmuls of raw bytes with floats, on tensor cores.
//
// A byte in the low half of a bfloat16 is exactly that many times 2^-133, and a float is exactly
// the sum of three bfloat16, so no product is rounded. The floats are lifted, to keep the products
// normal. A tensor core aligns its terms as if every such byte were 128, so the high thirds are
// summed apart from the rest: they are short enough to lose nothing by that, even to bytes of 1.
#pragma once

#include "backend/cuda/tensor.cuh"

constexpr float BYTE_LIFT = 0x1p80f, BYTE_SCALE = 0x1p53f; // of the floats, and then of the sums

// Sixteen rows of sixteen bytes. Their lines are the rows, of which a lane has terms 0 and 2
// of a quad and then 1 and 3; or if TRANSPOSED they are the even columns and then the odd ones.
template <bool TRANSPOSED> struct ByteTile {
  unsigned words[2];

  // Lane i points to row i % 16.
  __device__ __forceinline__ void load(const char *row) {
    const unsigned at = __cvta_generic_to_shared(row);
    if constexpr (TRANSPOSED)
      asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0,%1}, [%2];"
                   : "=r"(words[0]), "=r"(words[1])
                   : "r"(at));
    else
      asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0,%1}, [%2];"
                   : "=r"(words[0]), "=r"(words[1])
                   : "r"(at));
  }

  __device__ __forceinline__ void add_to(float *sums, unsigned first, unsigned second) const {
    unsigned pairs[4];
    unrolled<2>([&](int i) {
      pairs[TRANSPOSED ? 2 * i : i] = words[i] & 0x00ff00ff;
      pairs[TRANSPOSED ? 2 * i + 1 : i + 2] = __byte_perm(words[i], 0, 0x4341);
    });
    add_bfloats(sums, pairs, first, second);
  }
};

// The high halves of two floats, as a pair of bfloat16.
FORMULA unsigned high_halves(float first, float second) {
  return __byte_perm(__float_as_uint(first), __float_as_uint(second), 0x7632);
}

FORMULA float without_bits(float x, unsigned mask = 0xffff0000) {
  return x - __uint_as_float(__float_as_uint(x) & mask);
}

// A matmul operand that is bytes[ROWS][PITCH], with COLUMNS in use.
template <int ROWS, int COLUMNS, int PITCH, bool TRANSPOSED_> struct ByteOperand {
  static constexpr bool BYTES = true, TRANSPOSED = TRANSPOSED_;
  static constexpr int LINES = TRANSPOSED ? COLUMNS : ROWS, MOST_TILES = TRANSPOSED ? 7 : 4;
  const char *bytes;

  // Rows past the end repeat the last.
  __device__ __forceinline__ ByteTile<TRANSPOSED> tile(int first_line, int first_term) const {
    const int row = (TRANSPOSED ? first_term : first_line) + LANE % 16;
    const int column = TRANSPOSED ? min(first_line, (COLUMNS - 1) / 16 * 16) : first_term;
    ByteTile<TRANSPOSED> tile;
    tile.load(bytes + min(row, ROWS - 1) * PITCH + column);
    return tile;
  }
};

// The Sums of tensor.cuh with bytes as the Down operand, still to be multiplied by BYTE_SCALE. If
// the bytes are transposed, so is the result.
template <int TALL, int WIDE, int RUN, int ROWS, int COLUMNS, int PITCH, bool TRANSPOSED,
          class Across>
struct Sums<TALL, WIDE, RUN, ByteOperand<ROWS, COLUMNS, PITCH, TRANSPOSED>, Across>
    : SumsAcross<WIDE, RUN, Across> {
  typedef ByteOperand<ROWS, COLUMNS, PITCH, TRANSPOSED> Down;
  typedef typename SumsAcross<WIDE, RUN, Across>::Chunk Chunk;
  static_assert(RUN == (TRANSPOSED ? 2 : 4), "the order of a ByteTile's terms");
  static constexpr int PAIRS = 2 * TALL * WIDE;
  static constexpr int HEIGHT = TRANSPOSED ? Across::LINES : ROWS,
                       WIDTH = TRANSPOSED ? COLUMNS : Across::LINES;
  Down down;
  int top;
  // Short sums of high products have little to round, so they too stay in the tensor cores a while.
  float highs[TALL][WIDE][4] = {}, rests[TALL][WIDE][4] = {}, sums[TALL][WIDE][4] = {};

  __device__ __forceinline__ Sums(Down down_, Across across, int top_, int left)
      : SumsAcross<WIDE, RUN, Across>(across, left, TRANSPOSED), down(down_), top(top_) {}

  template <bool ROUNDED = false, int SLOTS = 4>
  __device__ __forceinline__ void add(int first, const Chunk &chunk) {
    ByteTile<TRANSPOSED> tiles[TALL];
    unrolled<TALL>([&](int i) { tiles[i] = down.tile(top + 16 * i, first); });
    unsigned thirds[3][WIDE][2] = {};
    unrolled<WIDE * SLOTS / 2>([&](int k) {
      const int j = k % WIDE, half = k / WIDE;
      float x = chunk.wholes[j].at[TRANSPOSED ? 2 * half : half] * BYTE_LIFT;
      float y = chunk.wholes[j].at[TRANSPOSED ? 2 * half + 1 : half + 2] * BYTE_LIFT;
      unrolled<3>([&](int third) {
        thirds[third][j][half] = ROUNDED ? pair_of_bfloats(x, y) : high_halves(x, y);
        x = without_bits(x), y = without_bits(y);
      });
    });
    const auto take = [&](int first_tile, int end) {
      unrolled<3 * TALL * WIDE>([&](int k) {
        const int third = (k / (TALL * WIDE) + 2) % 3, i = k / WIDE % TALL, j = k % WIDE;
        if (i >= first_tile && i < end && !(ROUNDED && third))
          tiles[i].add_to(third ? rests[i][j] : highs[i][j], thirds[third][j][0],
                          thirds[third][j][1]);
      });
    };
    constexpr int SURE = (divide_up(Down::LINES, 16) - 1) % TALL + 1; // tiles in the last patch
    take(0, SURE);
    if (SURE < TALL && top + 16 * SURE < Down::LINES)
      take(SURE, TALL);
    if (!TRANSPOSED && first % 128 == 112)
      unrolled<4 * TALL * WIDE>([&](int k) {
        float &high = highs[k / 4 / WIDE][k / 4 % WIDE][k % 4];
        sums[k / 4 / WIDE][k / 4 % WIDE][k % 4] += high;
        high = 0;
      });
  }

  template <class Work> __device__ __forceinline__ void with_pair(int pair, Work work) const {
    const int half = pair % 2, i = pair / 2 % TALL, j = pair / (2 * TALL),
              column = this->left + 8 * j;
    float tile[4];
    unrolled<4>([&](int k) {
      tile[k] = (TRANSPOSED ? -0.0f : sums[i][j][k]) + (highs[i][j][k] + rests[i][j][k]);
    });
    if constexpr (TRANSPOSED)
      work(column - LANE % 4 + 4 * half, top + 16 * i + LANE / 4 * 2,
           Pair{tile[half], tile[half + 2]});
    else
      work(top + 16 * i + 8 * half + LANE / 4, column, Pair{tile[2 * half], tile[2 * half + 1]});
  }
};

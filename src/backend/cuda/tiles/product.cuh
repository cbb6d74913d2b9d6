// The matmul of two tiles by a warpgroup: with wgmma on Hopper, and with mma.sync elsewhere. The
// right tile is in shared memory, and the left one is there too or in registers.
//
// In float32 three of the parts' four products are added, the small ones first. Tensor cores round
// toward zero, so they add only one tile's terms, and the running sums are kept outside them.
#pragma once

#include "backend/cuda/tiles/tile.cuh"
#include "backend/cuda/wgmma.cuh"

#if SHAPE_bfloat16
#define OPERANDS "bf16.bf16"
constexpr unsigned PAIR_OF_ONES = 0x3f803f80;
#else
#define OPERANDS "f16.f16"
constexpr unsigned PAIR_OF_ONES = 0x3c003c00;
#endif

// Adds a chunk to a warp's 16 by 8 sums.
FORMULA void mma_sync(float *sums, const unsigned *left, unsigned first, unsigned second) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32." OPERANDS ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "
      "{%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(first), "r"(second));
}

// The bytes from a square of an operand to the next along its terms, and to the next across them.
template <bool TRANSPOSED> constexpr unsigned ALONG = TRANSPOSED ? SQUARE : COLUMN_STRIDE;
template <bool TRANSPOSED> constexpr unsigned ACROSS = ALONG<!TRANSPOSED>;
// Where a part's chunk of terms begins in an operand, in units of 16 bytes.
template <bool TRANSPOSED> constexpr unsigned offset_of(int part, int chunk) {
  return (2 * chunk * ALONG<TRANSPOSED> + part * PART_STRIDE) / 16;
}

template <bool TRANSPOSED> FORMULA Descriptor describe(unsigned square) {
  return describe_operand(square, ALONG<TRANSPOSED>, ACROSS<TRANSPOSED>);
}

FORMULA const unsigned *chunk_of(const Packed &left, int part, int chunk) {
  return left.pairs[part] + 4 * chunk;
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#define WGMMA(COLUMNS, TEXT, ...)                                                                  \
  if constexpr (CHUNK * WIDE == COLUMNS)                                                           \
  asm volatile("{.reg .pred adds; setp.ne.b32 adds, %32, 0;"                                       \
               " wgmma.mma_async.sync.aligned.m64n" #COLUMNS "k16.f32." OPERANDS                   \
               " {" SUMS_##COLUMNS "}, " TEXT ";}"                                                 \
               : FOUR_SUMS(0), FOUR_SUMS(4), FOUR_SUMS(8), FOUR_SUMS(12), FOUR_SUMS(16),           \
                 FOUR_SUMS(20), FOUR_SUMS(24), FOUR_SUMS(28)                                       \
               : "r"((int)adds), "l"(right), "n"((int)TRANSPOSED), __VA_ARGS__)
#define ANY_WGMMA(...)                                                                             \
  WGMMA(16, __VA_ARGS__);                                                                          \
  WGMMA(32, __VA_ARGS__);                                                                          \
  WGMMA(48, __VA_ARGS__);                                                                          \
  WGMMA(64, __VA_ARGS__)

// A left operand that stays in shared memory, which is quicker where the right one is narrow.
template <bool TRANSPOSED> struct SharedLeft {
  Descriptor start;
  float unscale[2];
};
template <bool TRANSPOSED> FORMULA SharedLeft<TRANSPOSED> left_at(unsigned tile) {
  const float unscale = header_at(tile).unscales[0];
  return {describe<TRANSPOSED>(tile + HEADER), {unscale, unscale}};
}
template <bool TRANSPOSED>
FORMULA SharedLeft<TRANSPOSED> chunk_of(SharedLeft<TRANSPOSED> left, int part, int chunk) {
  return {left.start + offset_of<TRANSPOSED>(part, chunk)};
}

// These begin one chunk of a product.
template <int WIDE, bool TRANSPOSED>
FORMULA void begin_chunk(float *sums, const unsigned *left, Descriptor right, bool adds) {
  ANY_WGMMA("{%35,%36,%37,%38}, %33, adds, 1, 1, %34", "r"(left[0]), "r"(left[1]), "r"(left[2]),
            "r"(left[3]));
}
template <int WIDE, bool TRANSPOSED, bool LEFT_TRANSPOSED>
FORMULA void begin_chunk(float *sums, SharedLeft<LEFT_TRANSPOSED> left, Descriptor right,
                         bool adds) {
  ANY_WGMMA("%35, %33, adds, 1, 1, %36, %34", "l"(left.start), "n"((int)LEFT_TRANSPOSED));
}

#else

template <bool TRANSPOSED> FORMULA Packed left_at(unsigned tile) {
  return load_tile<TRANSPOSED>(tile);
}

template <int WIDE, bool TRANSPOSED>
FORMULA void begin_chunk(float *sums, const unsigned *left, Descriptor right, bool adds) {
  unrolled<8 * WIDE>([&](int i) { sums[i] = adds ? sums[i] : 0; });
  unrolled<WIDE>([&](int j) {
    const Halves squares =
        load_squares<TRANSPOSED>((Halves *)shared + right + 2 * j * ACROSS<TRANSPOSED> / 16);
    mma_sync(sums + 8 * j, left, squares.pairs[0], squares.pairs[1]);
    mma_sync(sums + 8 * j + 4, left, squares.pairs[2], squares.pairs[3]);
  });
}

#endif

template <int WIDE> FORMULA void pin(Fragment &sums) {
  pin<8 * WIDE>(sums.at);
}

// The right operand of a product: a tile, from chunk `first` of the sums' columns on.
struct Right {
  unsigned tile, first = 0;
  bool scaled = true; // its `unscale` is not in the left one's already
};

// sums[i][j] += the sum over k of left[i][k] * right[j][k], or if TRANSPOSED right[k][j], for WIDE
// chunks of j and DEEP chunks of k. The sums may not be touched before finish_products.
template <int WIDE, int DEEP, bool TRANSPOSED, class Left>
FORMULA void add_product(Fragment &sums, const Left &left, Right right) {
  const Descriptor start =
      describe<TRANSPOSED>(right.tile + HEADER + 2 * right.first * ACROSS<TRANSPOSED>);
  const auto add = [&](Fragment &to, int left_part, int right_part, bool adds) {
    unrolled<DEEP>([&](int chunk) {
      begin_chunk<WIDE, TRANSPOSED>(to.at, chunk_of(left, left_part, chunk),
                                    start + offset_of<TRANSPOSED>(right_part, chunk),
                                    adds || chunk);
    });
  };
  if constexpr (BFLOAT16) {
    pin<WIDE>(sums);
    begin_chunks();
    add(sums, 0, 0, true);
    end_chunks();
  } else {
    Fragment part = {}; // see wgmma.cuh
    const float unscale = (right.scaled ? header_at(right.tile).unscales[0] : 1) * UNBIAS<DEEP>;
    begin_chunks();
    add(part, PARTS - 1, 0, false), add(part, 0, 1, true), add(part, 0, 0, true);
    end_chunks();
    const float factors[] = {left.unscale[0] * unscale, left.unscale[1] * unscale};
    wait_for_chunks();
    pin<WIDE>(part);
    unrolled<8 * WIDE>(
        [&](int i) { sums.at[i] = fmaf(part.at[i], factors[i / 2 % 2], sums.at[i]); });
  }
}

template <int WIDE = CHUNKS> FORMULA void finish_products(Fragment &sums) {
  if constexpr (BFLOAT16) {
    wait_for_chunks();
    pin<WIDE>(sums);
  }
}

// For two tiles whose chunks of terms each have their own scale. Returns the left one, with each
// chunk shifted so that all the products have the scale of the largest, which is then its
// `unscale`.
FORMULA Packed on_one_scale(Packed left, const float *left_unscales, const float *right_unscales) {
  int exponents[CHUNKS], top = 0;
  float largest = 0;
  unrolled<CHUNKS>([&](int chunk) {
    exponents[chunk] = (__float_as_int(left_unscales[chunk]) >> 23) +
                       (__float_as_int(right_unscales[chunk]) >> 23);
    top = max(top, exponents[chunk]);
    largest = fmaxf(largest, left_unscales[chunk] * right_unscales[chunk]);
  });
  unrolled<CHUNKS>([&](int chunk) {
    const float factor = __int_as_float(max(127 + exponents[chunk] - top, 0) << 23);
    const unsigned both = pair_of_halves(factor, factor);
    unrolled<4 * PARTS>([&](int i) {
      asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(left.pairs[i / 4][4 * chunk + i % 4]) : "r"(both));
    });
  });
  left.unscale[0] = left.unscale[1] = largest;
  return left;
}

// Adds the sum of each of a lane's two rows to `sums`: where those are units' deltas, the biases'
// gradients. Chunk k of the tile has unscales[k * APART].
template <int APART>
FORMULA void add_row_sums(Pair &sums, const Packed &left, const float *unscales) {
  float parts[CHUNKS][4] = {};
  unrolled<PARTS * CHUNKS>([&](int k) {
    mma_sync(parts[k % CHUNKS], left.pairs[PARTS - 1 - k / CHUNKS] + k % CHUNKS * 4, PAIR_OF_ONES,
             PAIR_OF_ONES);
  });
  unrolled<2>([&](int half) {
    float sum = 0;
    unrolled<CHUNKS>([&](int chunk) {
      sum = fmaf(parts[chunk][2 * half], BFLOAT16 ? 1 : unscales[chunk * APART], sum);
    });
    sums.at[half] += sum;
  });
}

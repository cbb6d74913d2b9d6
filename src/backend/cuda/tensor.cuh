// A warp's matmuls on tensor cores, as accurate as float32.
//
// A tensor core reads 11 bits of each number. So a float is split into a high and a low part, and
// three of their four products are added. Tensor cores also round toward zero, so they only ever
// add 16 terms, and the running sums are kept outside them. A matmul that is ROUNDED, to bfloat16,
// needs none of that.
#pragma once

#include "backend/cuda/warp.cuh"

// Four neighbouring lanes hold one line's 16 terms. Each has four of them, in runs of RUN. The
// order does not matter so long as both operands agree, so it is chosen to suit their loads.
template <int RUN> FORMULA int term_of(int slot) {
  return RUN * (LANE % 4) + slot % RUN + slot / RUN * 4 * RUN;
}

struct Terms {
  unsigned high[4], low[4];
};

// One operand of a matmul: LINES lines of terms, which are a matrix's rows, or if it is TRANSPOSED
// its columns. Its padding, up to a multiple of 8 terms or of 16 for a RUN of 4, is zero.
template <int LINES_, int PITCH, bool TRANSPOSED, bool FAR_ = false> struct Operand {
  static constexpr bool BYTES = false, FAR = FAR_;     // in global memory
  static constexpr int LINES = LINES_, MOST_TILES = 8; // that a warp has registers for
  const float *numbers;

  // A line past the end repeats the last.
  template <int RUN> __device__ __forceinline__ const float *start(int line) const {
    line = min(line, LINES - 1);
    return numbers + (TRANSPOSED ? term_of<RUN>(0) * PITCH + line : line * PITCH + term_of<RUN>(0));
  }

  template <int RUN, int SLOTS>
  static __device__ __forceinline__ Quad load(const float *start, int first) {
    Quad terms;
    unrolled<SLOTS>([&](int slot) {
      const int run = first + slot / RUN * 4 * RUN, within = slot % RUN;
      if constexpr (TRANSPOSED) {
        terms.at[slot] = start[(run + within) * PITCH];
      } else {
        const Floats<RUN> together = *(const Floats<RUN> *)(start + run);
        terms.at[slot] = together.at[within];
      }
    });
    return terms;
  }
};

FORMULA unsigned pair_of_bfloats(float first, float second) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}

// Rounding toward zero biases a sum, and the bias would grow from layer to layer. This factor
// cancels it.
constexpr float ONE_ULP_MORE = 1 + 0x1p-23f;

// x rounded to the 11 significant bits of TF32.
FORMULA float high_part(float x) {
  return __uint_as_float((__float_as_uint(x) + 0x1000) & ~0x1fffu);
}

template <int SLOTS> FORMULA Terms split(Quad whole) {
  Terms terms;
  unrolled<SLOTS>([&](int slot) {
    const float high = high_part(whole.at[slot]);
    terms.high[slot] = __float_as_uint(high);
    terms.low[slot] = __float_as_uint(whole.at[slot] - high);
  });
  return terms;
}

// Adds 8 terms to a tile of 16 by 8 sums.
FORMULA void add_terms(float *sums, const unsigned *upper, const unsigned *lower,
                       const unsigned *column) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(upper[0]), "r"(lower[0]), "r"(upper[1]), "r"(lower[1]), "r"(column[0]), "r"(column[1]));
}

// Adds 16 terms of bfloat16 to a tile of 16 by 8 sums.
FORMULA void add_bfloats(float *sums, const unsigned *down, unsigned first, unsigned second) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "
               "{%8,%9}, {%0,%1,%2,%3};"
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
               : "r"(down[0]), "r"(down[1]), "r"(down[2]), "r"(down[3]), "r"(first), "r"(second));
}

// A warp's WIDE times 8 lines of the Across operand, from `left_` on.
template <int WIDE, int RUN, class Across> struct SumsAcross {
  int left; // the first of this lane's sums
  const float *columns[WIDE];

  // If they are `dealt`, a lane's two sums are for lines 4 apart, and the lanes' are neighbours.
  __device__ __forceinline__ SumsAcross(Across across, int left_, bool dealt = false)
      : left(left_ + 2 * (LANE % 4)) {
    const int line = dealt ? LANE / 8 + LANE / 4 % 2 * 4 : LANE / 4;
    unrolled<WIDE>([&](int j) { columns[j] = across.template start<RUN>(left_ + 8 * j + line); });
  }

  // A chunk is the 4 * SLOTS terms from `first` on.
  struct Chunk {
    Quad wholes[WIDE];
  };
  template <int SLOTS = 4> __device__ __forceinline__ Chunk load_across(int first) const {
    Chunk chunk;
    unrolled<WIDE>(
        [&](int j) { chunk.wholes[j] = Across::template load<RUN, SLOTS>(columns[j], first); });
    return chunk;
  }
};

// A warp's patch of a matmul: TALL by WIDE tiles of 16 by 8 sums, from line `top` of the Down
// operand and line `left` of the Across one.
template <int TALL, int WIDE, int RUN, class Down, class Across>
struct Sums : SumsAcross<WIDE, RUN, Across> {
  using SumsAcross<WIDE, RUN, Across>::left, SumsAcross<WIDE, RUN, Across>::columns;
  typedef typename SumsAcross<WIDE, RUN, Across>::Chunk Chunk;
  static constexpr int PAIRS = 2 * TALL * WIDE, HEIGHT = Down::LINES, WIDTH = Across::LINES;
  int top;
  const float *rows[2 * TALL];
  float sums[TALL][WIDE][4] = {};

  __device__ __forceinline__ Sums(Down down, Across across, int top_, int left_)
      : SumsAcross<WIDE, RUN, Across>(across, left_), top(top_ + LANE / 4) {
    unrolled<2 * TALL>([&](int i) { rows[i] = down.template start<RUN>(top + 8 * i); });
  }

  // Moves both operands on by `distance` floats.
  __device__ __forceinline__ void move_by(int distance) {
    unrolled<2 * TALL>([&](int i) { rows[i] += distance; });
    unrolled<WIDE>([&](int j) { columns[j] += distance; });
  }

  template <int SLOTS> __device__ __forceinline__ void add_rounded(int first, const Chunk &chunk) {
    const auto pair = [](Quad terms, int half) {
      return 2 * half < SLOTS ? pair_of_bfloats(terms.at[2 * half], terms.at[2 * half + 1]) : 0;
    };
    unrolled<TALL>([&](int i) {
      unsigned down[4];
      unrolled<4>([&](int k) {
        down[k] = pair(Down::template load<RUN, SLOTS>(rows[2 * i + k % 2], first), k / 2);
      });
      unrolled<WIDE>([&](int j) {
        add_bfloats(sums[i][j], down, pair(chunk.wholes[j], 0), pair(chunk.wholes[j], 1));
      });
    });
  }

  // Adds a chunk. A few tiles are interleaved, since one tile's products depend on each other.
  template <bool ROUNDED = false, int SLOTS = 4>
  __device__ __forceinline__ void add(int first, const Chunk &chunk) {
    if constexpr (ROUNDED)
      return add_rounded<SLOTS>(first, chunk);
    constexpr int ABREAST = TALL * WIDE <= 4 ? WIDE : divide_up(4, TALL);
    const float unbias = first & 16 ? ONE_ULP_MORE : 1; // a chunk loses about half an ulp
    Terms lines[2 * TALL];
    unrolled<2 * TALL>(
        [&](int i) { lines[i] = split<SLOTS>(Down::template load<RUN, SLOTS>(rows[i], first)); });
    unrolled<divide_up(WIDE, ABREAST)>([&](int group) {
      Terms terms[ABREAST];
      float parts[TALL][ABREAST][4] = {};
      const auto for_each = [&](auto work) {
        unrolled<TALL * ABREAST>([&](int k) {
          if (group * ABREAST + k / TALL < WIDE)
            work(k % TALL, k / TALL);
        });
      };
      const auto add = [&](auto down_part, auto across_part) {
        unrolled<SLOTS / 2>([&](int half) {
          for_each([&](int i, int j) {
            add_terms(parts[i][j], lines[2 * i].*down_part + 2 * half,
                      lines[2 * i + 1].*down_part + 2 * half, terms[j].*across_part + 2 * half);
          });
        });
      };
      for_each([&](int, int j) { terms[j] = split<SLOTS>(chunk.wholes[group * ABREAST + j]); });
      add(&Terms::low, &Terms::high); // the small products first
      add(&Terms::high, &Terms::low);
      add(&Terms::high, &Terms::high);
      for_each([&](int i, int j) {
        float *sum = sums[i][group * ABREAST + j];
        unrolled<4>([&](int k) { sum[k] = fmaf(parts[i][j][k], unbias, sum[k]); });
      });
    });
  }

  // A lane has PAIRS pairs of sums, each for a line down and two neighbouring lines across.
  template <class Work> __device__ __forceinline__ void with_pair(int pair, Work work) const {
    const int i = pair % (2 * TALL), j = pair / (2 * TALL);
    work(top + 8 * i, left + 8 * j, Pair{sums[i / 2][j][i % 2 * 2], sums[i / 2][j][i % 2 * 2 + 1]});
  }
  template <class Work> __device__ __forceinline__ void for_each_pair(Work work) const {
    unrolled<PAIRS>([&](int pair) { with_pair(pair, work); });
  }
};

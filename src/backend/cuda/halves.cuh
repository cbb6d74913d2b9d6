// Matrices that are split into half-precision floats once, on their way into shared memory, so that
// a matmul over them is little but tensor-core instructions, and as accurate as float32.
//
// A matrix is scaled by the power of two that brings its largest number near the top of the halves'
// range. Each number is then a high half plus a low one, to 22 bits or to 2^-39 of that largest.
// Eight neighbours are an octet, and a row is its octets' high halves and then their low ones.
#pragma once

#include "backend/cuda/tensor.cuh"

struct Octet {
  float at[8];
};
struct alignas(16) Halves {
  unsigned pairs[4];
};

// The numbers from[at...], or zeros where there(0...7) is false. If they are `whole`, each quad is
// aligned, and is there or not as one.
template <class There>
FORMULA Octet load_octet(const float *from, int at, bool whole, There there) {
  Octet octet;
  if (whole)
    unrolled<2>([&](int half) {
      const Quad quad = there(4 * half) ? *(const Quad *)(from + at + 4 * half) : Quad{};
      unrolled<4>([&](int i) { octet.at[4 * half + i] = quad.at[i]; });
    });
  else
    unrolled<8>([&](int i) { octet.at[i] = there(i) ? from[at + i] : 0; });
  return octet;
}

struct Scale {
  float there, back;

  __device__ __forceinline__ Scale(float largest) {
    const unsigned exponent = min(max(__float_as_uint(largest) >> 23, 15u), 254u);
    there = __uint_as_float((268 - exponent) << 23); // to between 2^14 and 2^15
    back = __uint_as_float((exponent - 14) << 23);
  }
};

FORMULA unsigned pair_of_halves(float first, float second) {
  unsigned pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}

// A thread's part of a matrix, between global and shared memory.
template <int ROWS, int OCTETS, int THREADS> struct Splitter {
  static constexpr int PITCH = 2 * OCTETS + 1; // odd, so that eight rows are in different banks
  static constexpr int COUNT = ROWS * OCTETS, ROUNDS = divide_up(COUNT, THREADS);
  Octet prefetched[ROUNDS];

  template <class Find> __device__ __forceinline__ void fetch(Find find) {
    unrolled<ROUNDS>([&](int round) {
      const unsigned i = min(round * THREADS + THREAD, COUNT - 1);
      prefetched[round] = find(i / OCTETS, i % OCTETS);
    });
  }

  // The largest magnitude that the warp holds. It passes over NaN, which stays NaN.
  __device__ __forceinline__ float largest() const {
    float most[2] = {};
    unrolled<8 * ROUNDS>(
        [&](int i) { most[i % 2] = fmaxf(most[i % 2], fabsf(prefetched[i / 8].at[i % 8])); });
    return warp_max<32>(fmaxf(most[0], most[1]));
  }

  __device__ __forceinline__ void put(Halves *to, float scale) const {
    unrolled<ROUNDS>([&](int round) {
      const unsigned i = round * THREADS + THREAD;
      if (i >= COUNT)
        return;
      Halves high, low;
      unrolled<4>([&](int pair) {
        const float x = prefetched[round].at[2 * pair] * scale,
                    y = prefetched[round].at[2 * pair + 1] * scale;
        high.pairs[pair] = pair_of_halves(high_part(x), high_part(y));
        low.pairs[pair] = pair_of_halves(x - high_part(x), y - high_part(y));
      });
      to[i / OCTETS * PITCH + i % OCTETS] = high;
      to[i / OCTETS * PITCH + i % OCTETS + OCTETS] = low;
    });
  }
};

// Four squares of 8 by 8 halves, whose rows are at the lanes' `row`s in shared memory.
template <bool TRANSPOSED> FORMULA Halves load_squares(const void *row) {
  const unsigned at = __cvta_generic_to_shared(row);
  Halves squares;
  if constexpr (TRANSPOSED)
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(squares.pairs[0]), "=r"(squares.pairs[1]), "=r"(squares.pairs[2]),
                   "=r"(squares.pairs[3])
                 : "r"(at));
  else
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(squares.pairs[0]), "=r"(squares.pairs[1]), "=r"(squares.pairs[2]),
                   "=r"(squares.pairs[3])
                 : "r"(at));
  return squares;
}

// Adds 16 terms to a row of tiles. Each of `across` is the high halves of its 8 lines and then the
// low ones. As in tensor.cuh, the running sums are kept outside the tensor cores.
template <int WIDE>
FORMULA void add_halves(float (&sums)[WIDE][4], Halves high, Halves low,
                        const Halves (&across)[WIDE], float scale) {
  float parts[WIDE][4] = {};
  const auto add = [&](Halves down, int first) {
    unrolled<WIDE>([&](int j) {
      asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "
          "{%8,%9}, {%0,%1,%2,%3};"
          : "+f"(parts[j][0]), "+f"(parts[j][1]), "+f"(parts[j][2]), "+f"(parts[j][3])
          : "r"(down.pairs[0]), "r"(down.pairs[1]), "r"(down.pairs[2]), "r"(down.pairs[3]),
            "r"(across[j].pairs[first]), "r"(across[j].pairs[first + 1]));
    });
  };
  add(low, 0), add(high, 2), add(high, 0);
  unrolled<4 * WIDE>(
      [&](int i) { sums[i / 4][i % 4] = fmaf(parts[i / 4][i % 4], scale, sums[i / 4][i % 4]); });
}

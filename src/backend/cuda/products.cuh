// A block's matrix products on tensor cores, as accurate as float32.
//
// A tensor core reads 11 bits of each number. So a float is split into a high and a low part, and
// three of their four products are added; a byte is exact as it is. Tensor cores also round toward
// zero, so they only ever add 16 terms, and the running sums are kept outside them.
#pragma once

#include "backend/cuda/run.cuh"

// Four neighbouring lanes hold one line's 16 terms. Each has four of them, in runs of RUN. The
// order does not matter so long as both sides of a product agree, so it is chosen to suit their
// loads.
template <int RUN> FORMULA int term_of(int slot) {
  return RUN * (LANE % 4) + slot % RUN + slot / RUN * 4 * RUN;
}

struct Terms {
  unsigned high[4], low[4];
};

// One side of a product: LINES lines of terms, which are a matrix's rows, or if it is TURNED its
// columns. Its padding, up to a multiple of 8 terms or of 16 for a RUN of 4, is zero.
template <class Number, int LINES_, int PITCH, bool TURNED, bool FAR_ = false> struct Side {
  static constexpr bool FAR = FAR_; // in global memory
  static constexpr int LINES = LINES_;
  static constexpr bool EXACT = sizeof(Number) == 1;
  const Number *numbers;

  // A line past the end repeats the last.
  template <int RUN> __device__ __forceinline__ const Number *start(int line) const {
    line = min(line, LINES - 1);
    return numbers + (TURNED ? term_of<RUN>(0) * PITCH + line : line * PITCH + term_of<RUN>(0));
  }

  template <int RUN, int SLOTS>
  static __device__ __forceinline__ Quad load(const Number *start, int first) {
    Quad terms;
    unrolled<SLOTS>([&](int slot) {
      const int run = first + slot / RUN * 4 * RUN, within = slot % RUN;
      if constexpr (EXACT) {
        terms.at[slot] = TURNED ? byte_of(start[(run + within) * PITCH], 0)
                                : byte_of(*(const unsigned *)(start + run), within);
      } else if constexpr (TURNED) {
        terms.at[slot] = start[(run + within) * PITCH];
      } else {
        const Floats<RUN> together = *(const Floats<RUN> *)(start + run);
        terms.at[slot] = together.at[within];
      }
    });
    return terms;
  }

  template <int SLOTS> static __device__ __forceinline__ Terms split(Quad whole) {
    Terms terms;
    unrolled<SLOTS>([&](int slot) {
      const unsigned bits = __float_as_uint(whole.at[slot]);
      terms.high[slot] = EXACT ? bits : (bits + 0x1000) & ~0x1fffu;
      terms.low[slot] = __float_as_uint(whole.at[slot] - __uint_as_float(terms.high[slot]));
    });
    return terms;
  }
};

// Adds 8 terms to a tile of 16 by 8 sums.
FORMULA void add_terms(float *sums, const unsigned *upper, const unsigned *lower,
                       const unsigned *column) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(upper[0]), "r"(lower[0]), "r"(upper[1]), "r"(lower[1]), "r"(column[0]), "r"(column[1]));
}

// How many tiles a warp takes at once. More of them share their loads, and fewer busy more warps.
struct Patch {
  int tall, wide;
};

constexpr Patch best_patch(int down, int across, int products) {
  Patch best = {1, 1};
  for (int tall = 1, least = 1 << 30; tall <= 2; tall++)
    for (int wide = 1; tall * wide <= 8; wide++) {
      const int tasks = divide_up(down, tall) * divide_up(across, wide), tiles = tall * wide;
      const int cycles = 28 * tall + 14 * wide + tiles * (4 + 10 * products);
      const int busy = divide_up(tasks, 4) * cycles;
      const int waiting = divide_up(tasks, WARPS) * (cycles + 100);
      if (const int cost = busy + waiting; cost < least)
        least = cost, best = {tall, wide};
    }
  return best;
}

constexpr int FETCHED_BYTES = 96; // that a thread's registers hold at the end of a product

constexpr int largest_divisor(int number, int most) {
  return number % most ? largest_divisor(number, most - 1) : most;
}

// For each line of `down` and each even line of `across`, calls finish(those two, their sum and the
// next line's, fetch(those two)). A few fetches are on their way before the first finish. The warps
// take their turns in the order of `turn`, and nobody waits at the end.
template <int TERMS, int RUN, class Down, class Across, class Fetch, class Finish>
FORMULA void multiply(int turn, Down down, Across across, Fetch fetch, Finish finish) {
  constexpr int TILES_DOWN = divide_up(Down::LINES, 16), TILES_ACROSS = divide_up(Across::LINES, 8);
  constexpr Patch PATCH = best_patch(TILES_DOWN, TILES_ACROSS, 3 - Down::EXACT - Across::EXACT);
  constexpr int TALL = PATCH.tall, WIDE = PATCH.wide,
                PATCHES_ACROSS = divide_up(TILES_ACROSS, WIDE);
  constexpr int PADDED = RUN == 4 ? divide_up(TERMS, 16) * 16 : divide_up(TERMS, 8) * 8;
  deal<divide_up(TILES_DOWN, TALL) * PATCHES_ACROSS, WARPS, 1>(turn, [&](unsigned patch) {
    const int top = patch / PATCHES_ACROSS * TALL * 16 + LANE / 4;
    const int left = patch % PATCHES_ACROSS * WIDE * 8;
    decltype(down.numbers) rows[2 * TALL];
    decltype(across.numbers) columns[WIDE];
    unrolled<2 * TALL>([&](int i) { rows[i] = down.template start<RUN>(top + 8 * i); });
    unrolled<WIDE>(
        [&](int j) { columns[j] = across.template start<RUN>(left + 8 * j + LANE / 4); });
    float sums[TALL][WIDE][4] = {};

    // What is far is loaded a chunk ahead. A few tiles go abreast, since each one's products wait
    // for each other.
    constexpr int WHOLE = PADDED / 16 * 16, ABREAST = TALL * WIDE <= 4 ? WIDE : 4 / TALL;
    Quad ahead[WIDE];
    const auto load_ahead = [&](int first) {
      unrolled<Across::FAR *(WHOLE > 0) * WIDE>(
          [&](int j) { ahead[j] = Across::template load<RUN, 4>(columns[j], first); });
    };
    const auto add_chunk = [&](int first, auto slots) {
      constexpr int SLOTS = sizeof slots / sizeof(float);
      Terms lines[2 * TALL];
      Quad wholes[WIDE];
      unrolled<WIDE>([&](int j) {
        wholes[j] = Across::FAR && SLOTS == 4
                        ? ahead[j]
                        : Across::template load<RUN, SLOTS>(columns[j], first);
      });
      if constexpr (SLOTS == 4)
        load_ahead(min(first + 16, WHOLE - 16));
      unrolled<2 * TALL>([&](int i) {
        lines[i] = Down::template split<SLOTS>(Down::template load<RUN, SLOTS>(rows[i], first));
      });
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
        for_each([&](int, int j) {
          terms[j] = Across::template split<SLOTS>(wholes[group * ABREAST + j]);
        });
        if constexpr (!Down::EXACT) // the small products first
          add(&Terms::low, &Terms::high);
        if constexpr (!Across::EXACT)
          add(&Terms::high, &Terms::low);
        add(&Terms::high, &Terms::high);
        for_each([&](int i, int j) {
          unrolled<4>([&](int k) { sums[i][group * ABREAST + j][k] += parts[i][j][k]; });
        });
      });
    };
    load_ahead(0);
#pragma unroll(TALL *WIDE <= 2 ? 4 : TALL * WIDE <= 4 ? 2 : 1)
    for (int first = 0; first < WHOLE; first += 16)
      add_chunk(first, Floats<4>{});
    if constexpr (PADDED % 16)
      add_chunk(WHOLE, Floats<2>{});

    constexpr int PAIRS = 2 * TALL * WIDE;
    constexpr int AT_ONCE = largest_divisor(PAIRS, FETCHED_BYTES / sizeof fetch(0, 0));
    unrolled<PAIRS / AT_ONCE>([&](int group) {
      const auto for_each = [&](auto work) {
        unrolled<AT_ONCE>([&](int k) {
          const int pair = group * AT_ONCE + k, i = pair % (2 * TALL), j = pair / (2 * TALL);
          work(k, top + 8 * i, left + 8 * j + 2 * (LANE % 4), sums[i / 2][j] + i % 2 * 2);
        });
      };
      decltype(fetch(0, 0)) fetched[AT_ONCE];
      for_each([&](int k, int row, int column, const float *) {
        fetched[k] = {};
        if (row < Down::LINES && column < Across::LINES)
          fetched[k] = fetch(row, column);
      });
      for_each([&](int k, int row, int column, const float *pair) {
        if (row < Down::LINES && column < Across::LINES)
          finish(row, column, Pair{pair[0], pair[1]}, fetched[k]);
      });
    });
  });
}

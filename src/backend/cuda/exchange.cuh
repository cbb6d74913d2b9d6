// How the blocks of a resident kernel exchange numbers: as tagged words, or across a grid barrier.
#pragma once

#include "backend/cuda/shape.cuh"

// ---- A few numbers, as tagged words ----

// A tagged word carries a number with a bit that tells its tile from the last one, so its reader
// needs no barrier. That bit is the top one of the exponent, which leaves the number all of its
// digits from 2^-62 to 2^64. Anything larger arrives as NaN. Slots begin as zeros, and tile 0 sets
// the bit.
typedef unsigned TaggedWord;
constexpr TaggedWord TAG = 1u << 30, NO_NUMBER = TAG - 1;

FORMULA TaggedWord tag_of(unsigned tile) {
  return tile % 2 ? 0 : TAG;
}
FORMULA TaggedWord tagged_word_of(float number, unsigned tile) {
  return (fabsf(number) < 0x1p64f ? __float_as_uint(number * 0x1p-64f) : NO_NUMBER) | tag_of(tile);
}
FORMULA float number_in(TaggedWord tagged_word) {
  tagged_word &= ~TAG;
  return __uint_as_float(tagged_word == NO_NUMBER ? tagged_word | TAG : tagged_word) * 0x1p64f;
}

struct alignas(16) TaggedQuad {
  TaggedWord at[4];
};

#if __CUDA_ARCH__ >= 700
#define UNCACHED "relaxed.gpu"
#else
#define UNCACHED "volatile"
#endif

FORMULA void send_tagged(TaggedWord *slot, TaggedWord tagged_word) {
  asm volatile("st." UNCACHED ".global.u32 [%0], %1;" : : "l"(slot), "r"(tagged_word) : "memory");
}

FORMULA void send_tagged(TaggedQuad *slots, TaggedQuad words) {
  asm volatile("st." UNCACHED ".global.v4.u32 [%0], {%1,%2,%3,%4};"
               :
               : "l"(slots), "r"(words.at[0]), "r"(words.at[1]), "r"(words.at[2]), "r"(words.at[3])
               : "memory");
}

FORMULA TaggedQuad load_tagged(const TaggedQuad *slots) {
  TaggedQuad words;
  asm volatile("ld." UNCACHED ".global.v4.u32 {%0,%1,%2,%3}, [%4];"
               : "=r"(words.at[0]), "=r"(words.at[1]), "=r"(words.at[2]), "=r"(words.at[3])
               : "l"(slots)
               : "memory");
  return words;
}

// The block fills to[count] from the tagged words that come to slots(0), slots(1) and so on, and
// then waits. They are MOST quads at most, in rows of WIDTH numbers that are padded with zeros.
template <int MOST, int WIDTH, class Slots>
FORMULA void receive_tagged(unsigned tile, unsigned count, Slots slots, Quad *to) {
  constexpr int ROUNDS = divide_up(MOST, THREADS), EACH = divide_up(ROUNDS, divide_up(ROUNDS, 4));
  constexpr int QUADS = divide_up(WIDTH, 4);
#pragma unroll 1
  for (unsigned first = THREAD; first < count; first += EACH * THREADS) {
    TaggedQuad tagged_words[EACH];
    const auto for_each = [&](auto work) {
      unrolled<EACH>([&](int i) {
        if (!i || first + i * THREADS < count)
          work(first + i * THREADS, tagged_words[i]);
      });
    };
    for (TaggedWord missing = TAG; missing & TAG;) {
      missing = 0;
      for_each([&](unsigned quad, TaggedQuad &words) { words = load_tagged(slots(quad)); });
      for_each([&](unsigned quad, TaggedQuad &words) {
        unrolled<4>([&](int k) {
          if (k < (WIDTH - 1) % 4 + 1 || quad % QUADS < QUADS - 1)
            missing |= words.at[k] ^ tag_of(tile);
        });
      });
    }
    for_each([&](unsigned quad, TaggedQuad &words) {
      to[quad] = {number_in(words.at[0]), number_in(words.at[1]), number_in(words.at[2]),
                  number_in(words.at[3])};
    });
    if (ROUNDS == EACH)
      break;
  }
  __syncthreads();
}

// ---- Whole matrices ----

// A barrier across the grid, in two halves so that there can be work between them.
struct GridBarrier {
  unsigned *arrivals;
  unsigned expected;

  __device__ void arrive() {
    __syncthreads();
    expected += gridDim.x;
    if (THREAD == 0) {
#if __CUDA_ARCH__ >= 700
      asm volatile("red.release.gpu.global.add.u32 [%0], 1;" : : "l"(arrivals) : "memory");
#else
      __threadfence();
      atomicAdd(arrivals, 1);
#endif
    }
  }

  __device__ void wait() const {
    if (THREAD == 0) {
      unsigned seen;
      do {
#if __CUDA_ARCH__ >= 700
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(arrivals) : "memory");
#else
        seen = *(volatile unsigned *)arrivals;
        __threadfence();
#endif
      } while ((int)(seen - expected) < 0);
    }
    __syncthreads();
  }
};

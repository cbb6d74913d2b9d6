// A tile (format.h) in the registers of a warpgroup: as floats, and packed for the tensor cores.
//
// Warp w has rows 16 w to 16 w + 15. A lane has two of them, 8 apart, and four columns of each
// chunk. The tensor cores give it places 2 q, 2 q + 1, 8 + 2 q and 9 + 2 q of the chunk, where q is
// lane % 4. Units and inputs are numbered so that those are the neighbours 4 q to 4 q + 3, which
// one load fetches. Where they are a tile's rows they have that order too.
#pragma once

#include "backend/cuda/halves.cuh"
#include "backend/cuda/shape.cuh"
#include "backend/cuda/tiles/format.h"

constexpr bool TRAINING = SHAPE_training, BFLOAT16 = SHAPE_bfloat16;
constexpr int PARTS = BFLOAT16 ? 1 : 2, WARPGROUPS = SHAPE_warpgroups;
constexpr int WORKERS = WARPGROUPS * WARPGROUP, WORKER_WARPS = WORKERS / 32; // all but the loader
// In bytes: a square of 8 by 8, which follows the one above it; and the strides to a square's other
// part and to the square on its right.
constexpr unsigned SQUARE = 128, PART_STRIDE = 8 * SQUARE, COLUMN_STRIDE = PARTS * PART_STRIDE;
constexpr unsigned HEADER = sizeof(TileHeader), TILE_BYTES = strip_bytes(SIDE, PARTS);

__shared__ __align__(16) TiledState block_state;

#define MY_WARPGROUP (WARPGROUPS > 1 ? THREAD_NUMBER / WARPGROUP : 0)
#define MY_WARP (THREAD_NUMBER / 32 % 4)

constexpr int tiles_in(int count) {
  return divide_up(count, SIDE);
}
// The chunks that `count` rows or columns have in their tile number `tile`.
constexpr int chunks_in(int count, int tile) {
  return count - tile * SIDE >= SIDE ? CHUNKS : divide_up(count - tile * SIDE, CHUNK);
}

// The place in a tile of a lane's upper or lower row, and the unit that is there.
FORMULA unsigned my_row(int half) {
  return CHUNK * MY_WARP + 8 * half + LANE / 4;
}
FORMULA unsigned my_unit(int half) {
  return CHUNK * MY_WARP + LANE / 8 * 4 + 2 * half + LANE / 4 % 2;
}
// The first of a lane's four columns in a chunk.
FORMULA unsigned my_column(int chunk) {
  return CHUNK * chunk + 4 * (LANE % 4);
}

enum { WORKERS_BARRIER = 1, LOADER_BARRIER, FIRST_WARPGROUP_BARRIER };
FORMULA void workers_barrier() {
  named_barrier(WORKERS_BARRIER, WORKERS);
}
// The loader and the workers come to this from different code, which `bar.sync` does not allow.
FORMULA void loader_barrier() {
  asm volatile("barrier.sync %0, %1;"
               :
               : "r"((unsigned)LOADER_BARRIER), "r"(WORKERS + 32)
               : "memory");
}
FORMULA void warpgroup_barrier() {
  named_barrier(FIRST_WARPGROUP_BARRIER + MY_WARPGROUP, WARPGROUP);
}

struct Fragment {
  float at[8 * CHUNKS];

  static constexpr int index(int chunk, int half, int column) {
    return 8 * chunk + column / 2 * 4 + 2 * half + column % 2;
  }
  __device__ __forceinline__ Quad quad(int chunk, int half) const {
    Quad four;
    unrolled<4>([&](int column) { four.at[column] = at[index(chunk, half, column)]; });
    return four;
  }
  __device__ __forceinline__ void set(int chunk, int half, Quad four) {
    unrolled<4>([&](int column) { at[index(chunk, half, column)] = four.at[column]; });
  }
};

// Calls work(chunk, half) for each of a lane's quads in the first USED chunks.
template <int USED = CHUNKS, class Work> FORMULA void for_each_quad(Work work) {
  unrolled<2 * USED>([&](int i) { work(i / 2, i % 2); });
}

struct Packed {
  unsigned pairs[PARTS][4 * CHUNKS]; // of at[2 i] and at[2 i + 1]
  float unscale[2];                  // for each of the lane's rows
};

// What shares a scale: a row, a warpgroup's tile, or a tile of which each warpgroup has a slice.
enum { PER_ROW, PER_WARPGROUP, PER_BLOCK };
constexpr int USUAL_SCALING = TRAINING ? PER_WARPGROUP : PER_ROW;

// The largest magnitudes that share a scale with each of a lane's rows.
template <int USED, int SCALING> FORMULA Pair largest_in(const Fragment &numbers) {
  Pair most = {};
  unrolled<8 * USED>(
      [&](int i) { most.at[i / 2 % 2] = fmaxf(most.at[i / 2 % 2], fabsf(numbers.at[i])); });
  if constexpr (SCALING == PER_ROW)
    return {warp_max<4>(most.at[0]), warp_max<4>(most.at[1])};
  constexpr bool ALL = SCALING == PER_BLOCK;
  unsigned largest = __reduce_max_sync(~0u, __float_as_uint(fmaxf(most.at[0], most.at[1])));
  ALL ? workers_barrier() : warpgroup_barrier();
  if (LANE == 0)
    block_state.largest[WARP] = largest;
  ALL ? workers_barrier() : warpgroup_barrier();
  const unsigned *each = block_state.largest + (ALL ? 0 : 4 * MY_WARPGROUP);
  unrolled<ALL ? WORKER_WARPS : 4>([&](int warp) { largest = max(largest, each[warp]); });
  return {__uint_as_float(largest), __uint_as_float(largest)};
}

FORMULA Pair floats_of_halves(unsigned pair) {
  Pair floats;
  asm("{.reg .b16 first, second; mov.b32 {first, second}, %2;"
      " cvt.f32.f16 %0, first; cvt.f32.f16 %1, second;}"
      : "=f"(floats.at[0]), "=f"(floats.at[1])
      : "r"(pair));
  return floats;
}

// Rounds or splits the first USED chunks, as halves.cuh does. The whole warpgroup makes the call.
template <int USED = CHUNKS, int SCALING = USUAL_SCALING>
FORMULA Packed pack(const Fragment &numbers) {
  Packed packed;
  if constexpr (BFLOAT16) {
    unrolled<4 * USED>([&](int i) {
      packed.pairs[0][i] = pair_of_bfloats(numbers.at[2 * i], numbers.at[2 * i + 1]);
    });
  } else {
    const Pair largest = largest_in<USED, SCALING>(numbers);
    const Scale scales[] = {largest.at[0], largest.at[1]};
    unrolled<2>([&](int half) { packed.unscale[half] = scales[half].back; });
    unrolled<4 * USED>([&](int i) {
      const float x = numbers.at[2 * i] * scales[i % 2].there,
                  y = numbers.at[2 * i + 1] * scales[i % 2].there;
      const Pair high = floats_of_halves(packed.pairs[0][i] = pair_of_halves(x, y));
      packed.pairs[PARTS - 1][i] = pair_of_halves(x - high.at[0], y - high.at[1]);
    });
  }
  return packed;
}

// Stores `chunks` of columns in a tile, from its chunk `first` on, in global or shared memory. A
// warp writes whole squares.
template <int SCALING = USUAL_SCALING>
FORMULA void store_tile(char *tile, const Packed &packed, int chunks = CHUNKS, unsigned first = 0) {
  char *mine = tile + HEADER + 2 * first * COLUMN_STRIDE + 2 * SQUARE * MY_WARP + 4 * LANE;
  unrolled<CHUNKS>([&](int chunk) {
    if (chunk < chunks)
      unrolled<4 * PARTS>([&](int k) {
        const int i = 4 * chunk + k % 4, part = k / 4;
        *(unsigned *)(mine + i / 2 * COLUMN_STRIDE + part * PART_STRIDE + i % 2 * SQUARE) =
            packed.pairs[part][i];
      });
  });
  TileHeader &header = *(TileHeader *)tile;
  if (!BFLOAT16 && SCALING == PER_ROW && LANE % 4 == 0)
    unrolled<2>([&](int half) { header.lines[my_row(half)] = packed.unscale[half]; });
  if (!BFLOAT16 && SCALING != PER_ROW && THREAD % WARPGROUP < min(chunks, CHUNKS))
    header.unscales[first + THREAD % WARPGROUP] = packed.unscale[0];
}

// Here and below, a tile in shared memory is known by its offset there.
FORMULA const TileHeader &header_at(unsigned tile) {
  return *(const TileHeader *)(shared + tile);
}

// Loads a tile of values or deltas. If it is TRANSPOSED, the warps past its `chunks` of columns
// repeat the last.
template <bool TRANSPOSED> FORMULA Packed load_tile(unsigned tile, unsigned chunks = CHUNKS) {
  constexpr unsigned DOWN = TRANSPOSED ? COLUMN_STRIDE : SQUARE,
                     ALONG = TRANSPOSED ? SQUARE : COLUMN_STRIDE;
  const unsigned mine = tile + HEADER + (2 * min(MY_WARP, chunks - 1) + LANE / 8 % 2) * DOWN +
                        LANE / 16 * ALONG + LANE % 8 * 16;
  Packed packed;
  unrolled<PARTS * CHUNKS>([&](int k) {
    const int chunk = k % CHUNKS, part = k / CHUNKS;
    const Halves squares =
        load_squares<TRANSPOSED>(shared + mine + 2 * chunk * ALONG + part * PART_STRIDE);
    unrolled<4>([&](int i) { packed.pairs[part][4 * chunk + i] = squares.pairs[i]; });
  });
  unrolled<2 * !BFLOAT16>([&](int half) {
    packed.unscale[half] =
        TRAINING ? header_at(tile).unscales[0] : header_at(tile).lines[my_row(half)];
  });
  return packed;
}

// The biases in a header, in every row.
template <int USED = CHUNKS> FORMULA Fragment biases_at(unsigned tile) {
  Fragment biases = {};
  for_each_quad<BIASED * USED>([&](int chunk, int half) {
    biases.set(chunk, half, *(const Quad *)(header_at(tile).lines + my_column(chunk)));
  });
  return biases;
}

// Shares a matmul out among the warps of a block, in a kernel that is compiled for its net.
#pragma once

#include "backend/cuda/bytes.cuh"
#include "backend/cuda/run.cuh"

// How many tiles a warp takes at once. A large patch reuses its loads, and a small one keeps more
// warps busy.
struct Patch {
  int tall, wide;
};

// The patch with the fewest cycles for a chunk on an H100. A warp that has a scheduler to itself
// stalls for as long as it works.
constexpr Patch best_patch(int down, int across, bool bytes, bool far, int most_tiles) {
  Patch best = {1, 1};
  for (int tall = 1, least = 1 << 30; tall <= (bytes ? most_tiles : far ? 4 : 2); tall++)
    for (int wide = 1; tall * wide <= most_tiles; wide++) {
      const int tasks = divide_up(down, tall) * divide_up(across, wide), tiles = tall * wide;
      const int cycles =
          bytes ? 10 * tall + 40 * wide + 24 * tiles : 28 * tall + 14 * wide + 43 * tiles;
      const int busy = divide_up(tasks, 4) * cycles + far * 16 * tasks * wide;
      const int alone = divide_up(tasks, WARPS) * (2 * cycles + 50);
      if (const int cost = (busy > alone ? busy : alone) + alone / 4; cost < least)
        least = cost, best = {tall, wide};
    }
  return best;
}

constexpr int AHEAD_QUADS = 4;    // that are in flight from global memory
constexpr int FETCHED_BYTES = 96; // that a thread's registers hold for a matmul's epilogue

constexpr int largest_divisor(int number, int most) {
  return number % most ? largest_divisor(number, most - 1) : most;
}

// A block's matmul, sum[i][j] = the sum over TERMS of down[i][k] * across[j][k]. For each i and
// each even j it calls epilogue(i, j, the sums for j and j + 1, fetch(i, j)). A few fetches are in
// flight before the first epilogue. Patches go to the warps in the order of `worker`, and there is
// no barrier at the end.
template <int TERMS, int RUN, bool ROUNDED, class Down, class Across, class Fetch, class Epilogue>
FORMULA void multiply(int worker, Down down, Across across, Fetch fetch, Epilogue epilogue) {
  constexpr int TILES_DOWN = divide_up(Down::LINES, 16), TILES_ACROSS = divide_up(Across::LINES, 8);
  constexpr Patch PATCH =
      best_patch(TILES_DOWN, TILES_ACROSS, Down::BYTES, Across::FAR, Down::MOST_TILES);
  constexpr int TALL = PATCH.tall, WIDE = PATCH.wide,
                PATCHES_ACROSS = divide_up(TILES_ACROSS, WIDE);
  constexpr int PADDED = RUN == 4 ? divide_up(TERMS, 16) * 16 : divide_up(TERMS, 8) * 8;
  deal<divide_up(TILES_DOWN, TALL) * PATCHES_ACROSS, WARPS, 1>(worker, [&](unsigned patch) {
    typedef Sums<TALL, WIDE, RUN, Down, Across> Mine;
    Mine sums(down, across, patch / PATCHES_ACROSS * TALL * 16, patch % PATCHES_ACROSS * WIDE * 8);
    constexpr int WHOLE = PADDED / 16 * 16;
    if constexpr ((Across::FAR || Down::BYTES) && WHOLE > 0) { // `across` is prefetched
      constexpr int AHEAD = Across::FAR ? divide_up(AHEAD_QUADS, WIDE) : 1;
      typename Mine::Chunk ahead[AHEAD];
      unrolled<AHEAD>([&](int i) { ahead[i] = sums.load_across(min(16 * i, WHOLE - 16)); });
#pragma unroll 1
      for (int round = 0; round < WHOLE; round += 16 * AHEAD)
        unrolled<AHEAD>([&](int i) {
          const int first = round + 16 * i;
          if (WHOLE % (16 * AHEAD) && first >= WHOLE)
            return;
          const typename Mine::Chunk chunk = ahead[i];
          ahead[i] = sums.load_across(min(first + 16 * AHEAD, WHOLE - 16));
          sums.template add<ROUNDED>(first, chunk);
        });
    } else {
#pragma unroll(TALL *WIDE <= 2 ? 4 : TALL * WIDE <= 4 ? 2 : 1)
      for (int first = 0; first < WHOLE; first += 16)
        sums.template add<ROUNDED>(first, sums.load_across(first));
    }
    if constexpr (PADDED % 16)
      sums.template add<ROUNDED, 2>(WHOLE, sums.template load_across<2>(WHOLE));

    constexpr int AT_ONCE = largest_divisor(Mine::PAIRS, FETCHED_BYTES / sizeof fetch(0, 0));
    unrolled<Mine::PAIRS / AT_ONCE>([&](int group) {
      decltype(fetch(0, 0)) fetched[AT_ONCE] = {};
      const auto for_each = [&](auto work) {
        unrolled<AT_ONCE>([&](int k) {
          sums.with_pair(group * AT_ONCE + k, [&](int row, int column, Pair pair) {
            if (row < Mine::HEIGHT && column < Mine::WIDTH)
              work(row, column, pair, fetched[k]);
          });
        });
      };
      for_each([&](int row, int column, Pair, auto &its) { its = fetch(row, column); });
      for_each(epilogue);
    });
  });
}

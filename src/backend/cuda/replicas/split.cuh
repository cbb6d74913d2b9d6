// Split-K within a warp: a few lanes share the terms of a tile of sums, and then its totals.
#pragma once

#include "backend/cuda/shape.cuh"

template <int TALL_, int WIDE_> struct Tile {
  static constexpr int TALL = TALL_, WIDE = WIDE_;
  float at[TALL][WIDE];
};

// Where a lane's totals lie in the tile. Those in rows from `end` on are padding.
struct Share {
  int row, column, end;
};

// How far apart the lanes of one tile are. Eight neighbouring lanes so differ either in their terms
// or in their tiles, which keeps their quads in different banks.
constexpr int lane_distance(int lanes) {
  return lanes < 8 ? 32 / lanes : 1;
}

// Each round of shuffles halves what a lane holds: its rows, and then its columns down to GRAIN.
template <int TALL, int WIDE, int LANES, int GRAIN = 1, int APART = lane_distance(LANES)>
struct Split {
  static constexpr bool BY_ROWS = TALL > 1 || WIDE <= GRAIN;
  static constexpr int NEXT_TALL = divide_up(TALL, 2), NEXT_WIDE = BY_ROWS ? WIDE : WIDE / 2;
  static constexpr int DISTANCE = LANES / 2 * APART;
  typedef Split<NEXT_TALL, NEXT_WIDE, LANES / 2, GRAIN, APART> Next;
  typedef typename Next::Totals Totals;

  static __device__ __forceinline__ Share share(Share of = {0, 0, TALL}) {
    const bool upper = LANE & DISTANCE;
    if constexpr (BY_ROWS)
      of = {of.row + upper * NEXT_TALL, of.column,
            upper ? of.end : min(of.end, of.row + NEXT_TALL)};
    else
      of.column += upper * NEXT_WIDE;
    return Next::share(of);
  }

  static __device__ __forceinline__ Totals add_up(const Tile<TALL, WIDE> &sums) {
    const bool upper = LANE & DISTANCE;
    Tile<NEXT_TALL, NEXT_WIDE> half;
#pragma unroll
    for (int i = 0; i < NEXT_TALL * NEXT_WIDE; i++) {
      const int r = i / NEXT_WIDE, c = i % NEXT_WIDE;
      const float low = sums.at[r][c], high = !BY_ROWS               ? sums.at[r][NEXT_WIDE + c]
                                              : NEXT_TALL + r < TALL ? sums.at[NEXT_TALL + r][c]
                                                                     : low;
      half.at[r][c] = (upper ? high : low) + from_lane_across(upper ? low : high, DISTANCE);
    }
    return Next::add_up(half);
  }
};

template <int TALL, int WIDE, int GRAIN, int APART> struct Split<TALL, WIDE, 1, GRAIN, APART> {
  typedef Tile<TALL, WIDE> Totals;

  static __device__ __forceinline__ Share share(Share of = {0, 0, TALL}) {
    return of;
  }
  static __device__ __forceinline__ Totals add_up(const Totals &sums) {
    return sums;
  }
};

template <int COUNT> FORMULA Floats<COUNT> as_vector(const float (&numbers)[COUNT]) {
  Floats<COUNT> vector;
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    vector.at[i] = numbers[i];
  return vector;
}

// Adds a tile up over its lanes. If it is `there`, calls emit(row, first column, an array of
// totals) for each row of this lane's share.
template <int LANES, int GRAIN = 1, int TALL, int WIDE, class Emit>
FORMULA void emit_totals(const Tile<TALL, WIDE> &sums, bool there, Emit emit) {
  typedef Split<TALL, WIDE, LANES, GRAIN> Lanes;
  const auto totals = Lanes::add_up(sums);
  const Share share = Lanes::share();
#pragma unroll
  for (int r = 0; r < totals.TALL; r++)
    if (there && share.row + r < share.end)
      emit(share.row + r, share.column, totals.at[r]);
}

// A thread's task in one round over the block, and its number among the lanes that share it.
struct Task {
  unsigned number, lane;
};

template <int LANES, int APART = lane_distance(LANES)> FORMULA Task task_in(unsigned round) {
  const unsigned thread = round * THREADS + THREAD;
  return APART == 1 ? Task{thread / LANES, thread % LANES}
                    : Task{thread / 32 * APART + thread % APART, thread % 32 / APART};
}

// Calls work(task, there) in whole warps. A task past the end is not `there`, and repeats the last.
template <int TASKS, int LANES, class Work> FORMULA void for_each_task(Work work) {
#pragma unroll 1
  for (int round = 0; round < divide_up(TASKS * LANES, THREADS); round++)
    if (round * WARPS + WARP < divide_up(TASKS * LANES, 32)) {
      const Task task = task_in<LANES>(round);
      work(Task{min(task.number, TASKS - 1u), task.lane}, task.number < TASKS);
    }
}

// Calls add(offset) for a lane's terms, which are so far past its number, UNROLLED at a time.
template <int TERMS, int LANES, int UNROLLED, class Add>
FORMULA void for_each_term(unsigned lane, Add add) {
#pragma unroll UNROLLED
  for (int round = 0; round < TERMS / LANES; round++)
    add(round * LANES);
  if (lane < TERMS % LANES)
    add(TERMS / LANES * LANES);
}

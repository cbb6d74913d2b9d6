// Feeds by_units.cu its rows. While a block works on one tile, the next is being copied raw
// into its shared memory, and the row numbers and labels of the one after are being looked up.
#pragma once

#include "backend/cuda/slices.cuh"

// A tile's raw rows, as a whole matrix for slices.cuh. One gain for all features is left to the
// sums.
struct Staged {
  const char *rows;
  const Quad *shifts, *gains;
  float gain;
  const Pace &pace;
  unsigned first_row; // in its batch

  __device__ Quad quad(int row, int index, int first_quad = 0) const {
    Quad inputs;
    if constexpr (ELEMENT == 1) {
      const unsigned word = ((const unsigned *)(rows + row * STAGED_STRIDE))[index];
#pragma unroll
      for (int i = 0; i < 4; i++)
        inputs.at[i] = byte_of(word, i);
    } else {
      inputs = ((const Quad *)(rows + row * STAGED_STRIDE))[index];
    }
    if constexpr (SHIFTED) {
      const Quad shift = shifts[first_quad + index], each_gain = gains[first_quad + index];
#pragma unroll
      for (int i = 0; i < 4; i++)
        inputs.at[i] = scale_input(inputs.at[i], shift.at[i], each_gain.at[i]);
    }
#pragma unroll
    for (int i = 0; i < 4; i++)
      inputs.at[i] =
          finish_unit<0>(pace, first_row + row, (first_quad + index) * 4 + i, inputs.at[i]).value;
    return inputs;
  }
  __device__ float scale(float sum) const {
    return SHIFTED ? sum : sum * gain;
  }
};

// Tiles are counted from the start of the launch.
struct Feed {
  const Run &run;
  int label; // these two are on their way from global memory, for the tile last looked up
  float weight;

  static __device__ int *sources(unsigned tile) {
    return (int *)(shared + RING_AT) + tile % RING * TILE;
  }
  static __device__ int *labels(unsigned tile) {
    return sources(tile) + RING * TILE;
  }
  static __device__ float *weights(unsigned tile) { // 0 for a row past the end of its batch
    return (float *)labels(tile) + RING * TILE;
  }
  static __device__ float *targets(unsigned tile) {
    return (float *)(shared + TARGETS_AT) + tile % 2 * OWN_ROWS * OUTPUTS;
  }
  static __device__ Pace &pace(unsigned step) {
    return ((Pace *)(shared + PACES_AT))[step % (2 * PACES)];
  }
  static __device__ char *buffer(unsigned tile) {
    return shared + STAGED_AT + tile % 2 * TILE * STAGED_STRIDE;
  }

  // Also files the labels and weights of the tile before.
  __device__ void look_up(unsigned tile) {
    const int row = THREADS - 1 - THREAD;
    if (row >= TILE)
      return;
    labels(tile - 1)[row] = label;
    weights(tile - 1)[row] = weight;
    if (tile >= run.is.count * TILES)
      return;
    const unsigned in_batch = tile % TILES * TILE + row;
    const unsigned source = sources(tile)[row] = run.source(tile / TILES, in_batch);
    label = run.label(source);
    weight = 0;
    if (in_batch < run.batch_rows(tile / TILES))
      weight = run.weight(source);
  }

  // A pace takes a thread longer than a small step can spare, so a warp finds many at once.
  __device__ void find_paces(unsigned first_step) const {
    if (THREAD < PACES)
      pace(first_step + THREAD) = run.pace(first_step + THREAD);
  }

  __device__ void copy_targets(unsigned tile) const {
    if constexpr (LOSS != LOSS_CROSS_ENTROPY)
      deal<OWN_ROWS * OUTPUTS, THREADS, 1>(THREADS - 1 - THREAD, [&](unsigned i) {
        if (const unsigned row = own_row(i / OUTPUTS); row < TILE && tile < run.is.count * TILES)
          begin_copy<4>(targets(tile) + i, run.targets(sources(tile)[row]) + i % OUTPUTS);
      });
  }

  // A block with hidden units takes whole rows, using the warps that `multiply` leaves idle. With
  // no hidden layer it takes just the inputs that it owns.
  __device__ void copy_rows(unsigned tile) const {
    constexpr int ROW_PIECES = divide_up(WIDTH<0> * ELEMENT, 16);
    constexpr int PIECES = LAST ? ROW_PIECES : STAGED_STRIDE / 16;
    constexpr int COPIERS = 32 * (WARPS - MULTIPLYING_WARPS < 4 ? 4 : WARPS - MULTIPLYING_WARPS);
    const int first = LAST ? 0 : BLOCK * PIECES, copier = THREADS - 1 - THREAD;
    if (tile >= run.is.count * TILES || copier >= COPIERS)
      return;
    const auto copy = [&](int row, int piece) {
      if (first + piece < ROW_PIECES)
        begin_copy<16>(
            buffer(tile) + row * STAGED_STRIDE + piece * 16,
            run.data + ((Offset)(unsigned)sources(tile)[row] * ROW_PIECES + first + piece) * 16);
    };
    if constexpr (PIECES < 32)
      deal<TILE * PIECES, COPIERS>(copier, [&](unsigned i) { copy(i / PIECES, i % PIECES); });
    else
      deal<TILE, COPIERS / 32>(copier / 32, [&](int row) {
        deal<PIECES, 32>(LANE, [&](int piece) { copy(row, piece); });
      });
  }

  __device__ Staged staged(unsigned tile) const {
    const GpuMember &member = run.is.member;
    return {buffer(tile),
            (const Quad *)(run.memory + member.shifts),
            (const Quad *)(run.memory + member.gains),
            member.gain,
            pace(tile / TILES),
            tile % TILES * TILE};
  }
};

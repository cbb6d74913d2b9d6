// Feeds by_units.cu its rows. While a block works on one tile, the next is being copied raw
// into its shared memory, and the row numbers of the one after are being looked up.
#pragma once

#include "backend/cuda/slices.cuh"

// A tile's raw rows, as a whole matrix for slices.cuh. A scale that all features share is applied
// to the sums.
struct Staged {
  const char *rows;
  const Quad *shifts, *scales;
  float scale;
  const StepParams &params;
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
      const Quad shift = shifts[first_quad + index], each_scale = scales[first_quad + index];
#pragma unroll
      for (int i = 0; i < 4; i++)
        inputs.at[i] = scale_input(inputs.at[i], shift.at[i], each_scale.at[i]);
    }
#pragma unroll
    for (int i = 0; i < 4; i++)
      inputs.at[i] =
          unit_epilogue<0>(params, first_row + row, (first_quad + index) * 4 + i, inputs.at[i])
              .value;
    return inputs;
  }
  __device__ float scale_sum(float sum) const {
    return SHIFTED ? sum : sum * scale;
  }
};

// Tiles are counted from the start of the launch.
struct Feed {
  const Run &run;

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
  static __device__ StepParams &params(unsigned step) {
    return ((StepParams *)(shared + STEP_PARAMS_AT))[step % (2 * CACHED_STEPS)];
  }
  static __device__ char *buffer(unsigned tile) {
    return shared + STAGED_AT + tile % 2 * TILE * STAGED_STRIDE;
  }

  __device__ bool exists(unsigned tile) const {
    return tile < run.args.count * TILES;
  }

  // A block's loads return in order, so one that went as far as the card's memory would hold up the
  // tagged words. So the blocks first share out prefetching the rows into the L2 cache.
  __device__ void look_up(unsigned tile) const {
    const int row = THREADS - 1 - THREAD;
    if (row >= TILE || !exists(tile))
      return;
    const unsigned source = sources(tile)[row] =
        run.source(tile / TILES, tile % TILES * TILE + row);
    if (row % OWNERS<FIRST> == BLOCK)
      run.prefetch(source);
    if (row % PRODUCERS == BLOCK)
      run.prefetch_targets(source);
  }

  // One StepParams takes a thread longer than a small step can spare, so a warp finds many at once.
  __device__ void find_step_params(unsigned first_step) const {
    if (THREAD < CACHED_STEPS)
      params(first_step + THREAD) = run.params(first_step + THREAD);
  }

  __device__ void copy_targets(unsigned tile) const {
    const int worker = THREADS - 1 - THREAD;
    if (worker < TILE) {
      const unsigned source = sources(tile)[worker];
      const bool there = tile % TILES * TILE + worker < run.batch_rows(tile / TILES);
      if (takes_labels(LOSS) && worker % PRODUCERS == BLOCK)
        begin_copy<4>(labels(tile) + worker, run.label_at(source));
      if constexpr (WEIGHTED)
        begin_copy<4>(weights(tile) + worker, run.weight_at(source), there);
      else
        weights(tile)[worker] = there;
    }
    if constexpr (!takes_labels(LOSS))
      deal<OWN_ROWS * OUTPUTS, THREADS, 1>(worker, [&](unsigned i) {
        if (const unsigned row = own_row(i / OUTPUTS); row < TILE)
          begin_copy<4>(targets(tile) + i, run.targets(sources(tile)[row]) + i % OUTPUTS);
      });
  }

  // A block with hidden units takes whole rows.
  // With no hidden layer it takes just the inputs that it owns.
  __device__ void copy_rows(unsigned tile) const {
    constexpr int ROW_VECTORS = divide_up(WIDTH<0> * ELEMENT, 16);
    constexpr int VECTORS = LAST ? ROW_VECTORS : STAGED_STRIDE / 16;
    const int first = LAST ? 0 : BLOCK * VECTORS, copier = THREADS - 1 - THREAD;
    const auto copy = [&](int row, int vector) {
      if (first + vector < ROW_VECTORS)
        begin_copy<16>(buffer(tile) + row * STAGED_STRIDE + vector * 16,
                       run.raw(sources(tile)[row]) + (first + vector) * 16);
    };
    if constexpr (VECTORS < 32)
      deal<TILE * VECTORS, THREADS>(copier, [&](unsigned i) { copy(i / VECTORS, i % VECTORS); });
    else
      deal<TILE, WARPS, 8>(copier / 32, [&](int row) {
        deal<VECTORS, 32>(LANE, [&](int vector) { copy(row, vector); });
      });
  }

  __device__ Staged staged(unsigned tile) const {
    const GpuMember &member = run.args.member;
    return {buffer(tile),
            (const Quad *)(run.memory + member.shifts),
            (const Quad *)(run.memory + member.scales),
            member.scale,
            params(tile / TILES),
            tile % TILES * TILE};
  }
};

// Feeds the resident kernel its rows. While a block works on one tile, the next is being copied raw
// into its shared memory, and the row numbers and labels of the one after are being looked up.
#pragma once

// A tile's raw rows, as a whole matrix for slices.cuh. One gain for all features is left to the
// sums.
struct Staged {
  const char *rows;
  const Quad *shifts, *gains;
  float gain;

  __device__ Quad quad(int row, int index, int first_quad = 0) const {
    Quad inputs;
    if constexpr (ELEMENT == 1) {
      const unsigned word = ((const unsigned *)(rows + row * STAGED_STRIDE))[index];
#pragma unroll
      for (int i = 0; i < 4; i++) // the byte as the low bits of 2^23: faster than a conversion
        inputs.at[i] = __uint_as_float(__byte_perm(word, 0x4b000000, 0x7440 + i)) - 0x1p23f;
    } else {
      inputs = ((const Quad *)(rows + row * STAGED_STRIDE))[index];
    }
    if constexpr (SHIFTED) {
      const Quad shift = shifts[first_quad + index], each_gain = gains[first_quad + index];
#pragma unroll
      for (int i = 0; i < 4; i++)
        inputs.at[i] = scale_input(inputs.at[i], shift.at[i], each_gain.at[i]);
    }
    return inputs;
  }
  __device__ float scale(float sum) const {
    return SHIFTED ? sum : sum * gain;
  }
};

// Tiles are counted from the start of the launch.
struct Feed {
  const char *memory, *data;
  const ResidentRun &run;
  int label; // on its way from global memory, for the tile last looked up

  static __device__ int *sources(unsigned tile) {
    return (int *)(shared + RING_AT) + tile % RING * TILE;
  }
  static __device__ int *labels(unsigned tile) {
    return sources(tile) + RING * TILE;
  }
  static __device__ char *buffer(unsigned tile) {
    return shared + STAGED_AT + tile % 2 * TILE * STAGED_STRIDE;
  }

  __device__ unsigned batch_start(unsigned tile) const {
    return (run.first + tile / TILES) * BATCH;
  }
  __device__ unsigned batch_rows(unsigned tile) const {
    return min(BATCH, run.member.training - batch_start(tile));
  }

  // Also files the labels of the tile before. A row past the end of its batch repeats the batch's
  // first, with the label -1.
  __device__ void look_up(unsigned tile) {
    const int row = RESIDENT_THREADS - 1 - THREAD;
    if (row >= TILE)
      return;
    labels(tile - 1)[row] = label;
    if (tile >= run.count * TILES)
      return;
    const unsigned in_batch = tile % TILES * TILE + row;
    const bool real_row = in_batch < batch_rows(tile);
    unsigned source = batch_start(tile) + (real_row ? in_batch : 0);
    if (run.shuffle)
      source = shuffled(run.shuffle_key, run.member.training, source);
    if (run.member.rows)
      source = ((const unsigned *)(memory + run.member.rows))[source];
    sources(tile)[row] = source;
    label = -1;
    if (real_row)
      label = ((const int *)(data + run.data.labels))[source];
  }

  // A block with hidden units takes whole rows, using the warps that `multiply` leaves idle. With
  // no hidden layer it takes just the inputs that it owns.
  __device__ void begin_copy(unsigned tile) const {
    constexpr int ROW_PIECES = divide_up(WIDTH<0> * ELEMENT, 16);
    constexpr int PIECES = LAST ? ROW_PIECES : STAGED_STRIDE / 16;
    constexpr int COPIERS = 32 * (WARPS - MULTIPLYING_WARPS < 4 ? 4 : WARPS - MULTIPLYING_WARPS);
    const int first = LAST ? 0 : BLOCK * PIECES, copier = RESIDENT_THREADS - 1 - THREAD;
    if (tile >= run.count * TILES || copier >= COPIERS)
      return;
    const auto copy = [&](int row, int piece) {
      if (first + piece < ROW_PIECES)
        begin_copy_16(buffer(tile) + row * STAGED_STRIDE + piece * 16,
                      data +
                          ((Offset)(unsigned)sources(tile)[row] * ROW_PIECES + first + piece) * 16);
    };
    if constexpr (PIECES < 32)
      deal<TILE * PIECES, COPIERS>(copier, [&](unsigned i) { copy(i / PIECES, i % PIECES); });
    else
      deal<TILE, COPIERS / 32>(copier / 32, [&](int row) {
        deal<PIECES, 32>(LANE, [&](int piece) { copy(row, piece); });
      });
  }

  __device__ Staged staged(unsigned tile) const {
    return {buffer(tile), (const Quad *)(memory + run.member.shifts),
            (const Quad *)(memory + run.member.gains), run.member.gain};
  }
};

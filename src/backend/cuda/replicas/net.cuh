// The constants of a replica, and the addresses of its values and weights.
#pragma once

#include "backend/cuda/replicas/format.h"
#include "backend/cuda/run.cuh"

constexpr Replicated VALUES[] = SHAPE_values;
constexpr int CLUSTER = SHAPE_cluster; // blocks that share a replica
constexpr int ROWS = SHAPE_rows;       // that a cluster takes through the net together, in a pass
constexpr int PASSES = divide_up(BATCH, ROWS);
constexpr bool LOCAL_UPDATE = SHAPE_local; // one cluster takes the batch, and keeps the weights

// A block's weights, which begin with those of the convolutions. Under a local update its moments
// follow them. Otherwise the exchange has [STATE_ARRAYS][CLUSTER] such copies, after the barrier.
constexpr int COPY_AT = SHAPE_copy_at, COPY = SHAPE_copy, FILTERS = SHAPE_filters;
constexpr int MOMENT_DISTANCE = LOCAL_UPDATE ? COPY : CLUSTER * COPY;
// The convolutions' gradients: [FILTERS] in shared memory under a local update, and otherwise
// [PASSES][CLUSTER][FILTERS] in the exchange.
constexpr int PARTIALS_AT = SHAPE_partials_at;

#define RANK (BLOCK % CLUSTER)

constexpr bool is_conv(int value) {
  return value <= LAYERS && VALUES[value].filter.size_y;
}

constexpr int places_of(Replicated value) {
  return value.height * value.width;
}

FORMULA float *shared_floats(int at) {
  return (float *)shared + at;
}

FORMULA float *address_in(Strides value, int row, int y = 0, int x = 0) {
  return shared_floats(value.at) + (row * value.row + y * value.line + x * value.place);
}

// A number's coordinates in a block's part of a value.
struct Spot {
  int row, y, x, channel;

  __device__ float *in(Strides value) const {
    return address_in(value, row, y, x) + channel;
  }
};

// The rows of a value that a block has.
constexpr int rows_of(Replicated value) {
  return value.split_by_rows ? divide_up(ROWS, CLUSTER) : ROWS;
}

template <int VALUE> FORMULA int own_row(unsigned number) {
  return VALUES[VALUE].split_by_rows ? number * CLUSTER + RANK : number;
}

// Number `at` of a block's part of a value, counted as [row][y][x][its channels, in whole quads].
template <int VALUE> FORMULA Spot spot_of(unsigned at) {
  constexpr Replicated V = VALUES[VALUE];
  const unsigned place = at / (4 * V.quads);
  return {own_row<VALUE>(place / places_of(V)), (int)(place / V.width % V.height),
          (int)(place % V.width), (int)(at % (4 * V.quads))};
}

template <int VALUE> FORMULA int first_channel() {
  return VALUES[VALUE].sliced ? RANK * 4 * VALUES[VALUE].quads : 0;
}

// The offset in a copy of quad `input` of the weights into unit `4 * quad + unit`.
template <int VALUE> FORMULA int weight_offset(int quad, int unit, int input) {
  constexpr Replicated V = VALUES[VALUE];
  return V.weights + 4 * ((unit * V.units + quad) * V.pitch + input);
}

// A tile of the block's weights. Tiles at a constant distance from it take no more arithmetic.
template <int VALUE> struct Weights {
  const Quad *first;

  __device__ __forceinline__ Weights(int quad, int input)
      : first((const Quad *)shared_floats(COPY_AT + VALUES[VALUE].weights) +
              (quad * VALUES[VALUE].pitch + input)) {}

  // The tile whose first unit is `unit` units further on.
  __device__ __forceinline__ Weights of_unit(unsigned unit) const {
    Weights moved = *this;
    moved.first += (unit % 4 * VALUES[VALUE].units + unit / 4) * VALUES[VALUE].pitch;
    return moved;
  }

  __device__ __forceinline__ Quad at(int unit, int inputs_on = 0, int quads_on = 0) const {
    constexpr int PITCH = VALUES[VALUE].pitch;
    return first[(unit * VALUES[VALUE].units + quads_on) * PITCH + inputs_on];
  }
};

// The biases of COUNT neighbouring units in one quad.
template <int VALUE, int COUNT> FORMULA Floats<COUNT> biases_of(unsigned unit) {
  constexpr Replicated V = VALUES[VALUE];
  const float *first =
      shared_floats(COPY_AT) + weight_offset<VALUE>(unit / 4, COUNT < 4 ? unit % 4 : 0, V.inputs);
  Floats<COUNT> biases;
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    biases.at[i] = BIASED ? first[i * 4 * V.units * V.pitch] : -0.0f;
  return biases;
}

// An affine operation's weights are the diagonals of one line of tiles, and its biases are the
// first columns of as many more.
template <int VALUE> struct AffineVector {
  bool biases;

  __device__ float operator[](unsigned unit) const {
    const int tile = unit / 4 + biases * VALUES[VALUE].inputs;
    return *shared_floats(COPY_AT + weight_offset<VALUE>(0, unit % 4, tile) + !biases * unit % 4);
  }
};

// The matmuls of by_units.cu. A block owns a few units of a layer, and meets the rest of the net
// only in two ways, each between a whole matrix [TILE][K] and a slice of weights [K][UNITS]:
//
//   multiply      own[row][unit] = the sum over k of whole[row][k] * slice[k][unit]
//   apply_update  the gradient of slice[k][unit] = the sum over rows of
//                 whole[row][k] * own[row][unit]
//
// Both take four columns of the whole matrix, a quad, and up to four units at a time.
#pragma once

#include "backend/cuda/slicing.cuh"

constexpr int packed_units(int units) {
  return units < 4 ? units : 4;
}

// A block's columns of a value or a delta, as [group of units][TILE][unit].
template <int UNITS> struct Own {
  static constexpr int PACK = packed_units(UNITS), GROUPS = UNITS / PACK;
  Floats<PACK> *packs;

  __device__ Floats<PACK> &pack(int row, int group) const {
    return packs[group * TILE + row];
  }
  __device__ float &operator()(unsigned row, unsigned unit) const {
    return pack(row, unit / PACK).at[unit % PACK];
  }
};

// Weights as [group of units][k % 4][quad][unit], so that lanes on neighbouring quads read
// neighbouring words. The pitch puts columns that are two apart in different banks.
template <int K, int UNITS> struct Slice {
  static constexpr int PACK = packed_units(UNITS), GROUPS = UNITS / PACK;
  static constexpr int QUADS = divide_up(K, 4), PITCH = slice_pitch(QUADS),
                       FLOATS = 4 * PITCH * UNITS;
  Floats<PACK> *packs;

  __device__ Floats<PACK> &pack(int quad, int column, int group) const {
    return packs[(group * 4 + column) * PITCH + quad];
  }
  __device__ float &operator()(unsigned k, unsigned unit) const {
    return pack(k / 4, k % 4, unit / PACK).at[unit % PACK];
  }
};

// A whole matrix of floats, in either memory, with rows padded by zeros to whole quads.
template <int K> struct Matrix {
  static constexpr int QUADS = divide_up(K, 4);
  Quad *quads;

  __device__ Quad quad(int row, int index) const {
    return quads[row * QUADS + index];
  }
  __device__ float &operator()(unsigned row, unsigned k) const {
    return ((float *)quads)[row * 4 * QUADS + k];
  }
  __device__ float scale_sum(float sum) const {
    return sum;
  }
};

// Accumulates a tile's gradients, and after the batch's last tile applies the optimiser.
struct WeightUpdate {
  const StepParams &params;
  bool last;    // of its batch's tiles
  float weight; // of the batch's rows so far, if they have weights

  // For each i below COUNT that is there(i), the parameter at(i) gets gradient(i). `distance` is
  // the size of their array. All are read before any is written, so that their updates can overlap.
  template <int COUNT, class There, class At, class Gradient>
  __device__ void apply_all(int distance, There there, At at, Gradient gradient) const {
    Parameter parameters[COUNT] = {};
    float sums[COUNT];
    unrolled<COUNT>([&](int i) {
      sums[i] = gradient(i) + (TILES > 1 && there(i) ? at(i)[STATE_ARRAYS * distance] : -0.0f);
      if (there(i) && (TILES == 1 || last))
        parameters[i] = read_parameter(at(i), distance);
    });
    unrolled<COUNT *(TILES > 1)>([&](int i) {
      if (there(i))
        at(i)[STATE_ARRAYS * distance] = last ? 0 : sums[i];
    });
    if (TILES > 1 && !last)
      return;
    unrolled<COUNT>([&](int i) {
      parameters[i] = optimizer_update(OPTIMIZER, params, parameters[i],
                                       WEIGHTED ? sums[i] * normalized_weight(1, weight) : sums[i]);
    });
    unrolled<COUNT>([&](int i) {
      if (there(i))
        write_parameter(at(i), distance, parameters[i]);
    });
  }

  __device__ void apply(float &parameter, int distance, float gradient) const {
    apply_all<1>(
        distance, [](int) { return true; }, [&](int) { return &parameter; },
        [&](int) { return gradient; });
  }
};

constexpr int ROWS_PER_WARP = divide_up(TILE, WARPS);
constexpr int MULTIPLYING_WARPS = divide_up(TILE, ROWS_PER_WARP);

// A warp takes a few rows and its lanes share out the quads. Calls epilogue(row, unit, sum).
template <class Whole, int K, int UNITS, class Epilogue>
FORMULA void multiply(Whole whole, Slice<K, UNITS> slice, Epilogue epilogue) {
  typedef Slice<K, UNITS> Shape;
  constexpr int PACK = Shape::PACK, ROWS = ROWS_PER_WARP,
                SUMS = (ROWS > 4    ? 8
                        : ROWS == 3 ? 4
                                    : ROWS) *
                       PACK;
  deal<MULTIPLYING_WARPS * Shape::GROUPS, WARPS, 1>(WARP, [&](unsigned task) {
    const int first_row = task % MULTIPLYING_WARPS * ROWS, group = task / MULTIPLYING_WARPS;
    float sums[SUMS] = {};
    deal<Shape::QUADS, 32, 8>(LANE, [&](int quad) {
      Quad inputs[ROWS];
#pragma unroll
      for (int r = 0; r < ROWS; r++)
        inputs[r] = whole.quad(TILE % ROWS ? min(first_row + r, TILE - 1) : first_row + r, quad);
#pragma unroll
      for (int column = 0; column < 4; column++) {
        const Floats<PACK> weights = slice.pack(quad, column, group);
#pragma unroll
        for (int i = 0; i < ROWS * PACK; i++)
          sums[i] = fmaf(inputs[i / PACK].at[column], weights.at[i % PACK], sums[i]);
      }
    });
    const float sum = fold<SUMS>(sums);
    if (LANE < ROWS * PACK && first_row + LANE / PACK < TILE)
      epilogue(first_row + LANE / PACK, group * PACK + LANE % PACK, whole.scale_sum(sum));
  });
}

template <int PACK> FORMULA void add_outer_product(float *sums, Quad inputs, Floats<PACK> factors) {
#pragma unroll
  for (int i = 0; i < 4 * PACK; i++)
    sums[i] = fmaf(inputs.at[i / PACK], factors.at[i % PACK], sums[i]);
}

// A warp takes eight quads, and its four quarters take every fourth row. Tasks are dealt from
// `first_warp` on, so that a second job can go to the warps that the first leaves idle. The order
// of a sum does not depend on which operand is the whole one.
template <class Whole, int K, int UNITS>
FORMULA void apply_update(Whole whole, Own<UNITS> own, Slice<K, UNITS> slice, WeightUpdate update,
                          int first_warp) {
  typedef Slice<K, UNITS> Shape;
  constexpr int PACK = Shape::PACK, STRIPS = divide_up(Shape::QUADS, 8);
  deal<STRIPS * Shape::GROUPS, WARPS, 1>((WARP + WARPS - first_warp) % WARPS, [&](unsigned task) {
    const int quad = task % STRIPS * 8 + LANE % 8, group = task / STRIPS, quarter = LANE / 8;
    const int read_quad = min(quad, Shape::QUADS - 1);
    float sums[4 * PACK] = {};
#pragma unroll(TILE % 20 ? 4 : 5)
    for (int row = 0; row < TILE; row += 4)
      add_outer_product(sums, whole.quad(row + quarter, read_quad), own.pack(row + quarter, group));
    halve<2 * PACK>(sums, 16);
    halve<PACK>(sums, 8);
    if (quad < Shape::QUADS)
      update.apply_all<PACK>(
          Shape::FLOATS, [](int) { return true; },
          [&](int unit) { return &slice.pack(quad, quarter, group).at[unit]; },
          [&](int unit) { return whole.scale_sum(sums[unit]); });
  });
}

// apply_update where there are only a few quads: a warp takes one, from the last warp down, and its
// lanes share out the rows. The order differs, so it is not for weights that have two copies.
template <int K, int UNITS>
FORMULA void update_narrow(Matrix<K> whole, Own<UNITS> own, Slice<K, UNITS> slice,
                           WeightUpdate update) {
  typedef Slice<K, UNITS> Shape;
  constexpr int PACK = Shape::PACK;
  deal<Shape::QUADS * Shape::GROUPS, WARPS, 1>(WARPS - 1 - WARP, [&](unsigned task) {
    const int quad = task % Shape::QUADS, group = task / Shape::QUADS;
    float sums[4 * PACK] = {};
    deal<TILE, 32>(LANE, [&](int row) {
      add_outer_product(sums, whole.quad(row, quad), own.pack(row, group));
    });
    const float sum = fold<4 * PACK>(sums);
    if (LANE < 4 * PACK)
      update.apply(slice.pack(quad, LANE / PACK, group).at[LANE % PACK], Shape::FLOATS, sum);
  });
}

// A warp for each bias, from the last warp down.
template <int COUNT, class Deltas>
FORMULA void update_biases(Deltas deltas, float *biases, WeightUpdate update) {
  deal<BIASED ? COUNT : 0, WARPS, 1>(WARPS - 1 - WARP, [&](int unit) {
    float sum = 0;
    deal<TILE, 32>(LANE, [&](int row) { sum += deltas(row, unit); });
    sum = warp_sum(sum);
    if (LANE == 0)
      update.apply(biases[unit], COUNT, sum);
  });
}

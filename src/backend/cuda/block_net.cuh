// The forward pass of a dense net in one block, a tile of rows at a time. The values stay in shared
// memory, and every matmul is the whole block's (block_matmul.cuh).
#pragma once

#include "backend/cuda/block_matmul.cuh"
#include "backend/cuda/losses.cuh"
#include "backend/cuda/rowwise.cuh"

constexpr int TILE = SHAPE_tile;
constexpr bool BFLOAT16 = SHAPE_bfloat16; // in the steps
constexpr bool RAW = SHAPE_raw; // value 0 stays bytes, and the scale is applied to the sums

// A padded array of parameters, in floats. Weights are [units][FAN_IN_PITCH].
FOR_EACH_VALUE(WEIGHTS_AT, SHAPE_weights_at);
FOR_EACH_VALUE(BIASES_AT, SHAPE_biases_at);
FOR_EACH_VALUE(FAN_IN_PITCH, SHAPE_fan_in_pitch);
constexpr int ARRAY_FLOATS = SHAPE_array_floats, ARRAYS_ON_CHIP = SHAPE_arrays_on_chip;

// In shared memory after those arrays, in bytes.
FOR_EACH_VALUE(PITCH, SHAPE_pitch);         // in numbers; it keeps neighbouring rows' banks apart
FOR_EACH_VALUE(VALUES_AT, SHAPE_values_at); // [TILE][PITCH]
FOR_EACH_VALUE(DELTAS_AT, SHAPE_deltas_at); // the same place if it keeps no derivatives

template <int VALUE> FORMULA float *values() {
  return (float *)(shared + VALUES_AT<VALUE>);
}
template <int VALUE> FORMULA float *deltas() {
  return (float *)(shared + DELTAS_AT<VALUE>);
}
template <int VALUE> constexpr bool HAS_DERIVATIVES = VALUES_AT<VALUE> != DELTAS_AT<VALUE>;

// A value's rows, or TRANSPOSED its columns, as an operand of a matmul.
template <int VALUE, bool TRANSPOSED> FORMULA auto operand_of(const float *numbers) {
  constexpr int LINES = TRANSPOSED ? WIDTH<VALUE> : TILE;
  if constexpr (RAW && VALUE == 0)
    return ByteOperand<TILE, WIDTH<0>, PITCH<0>, TRANSPOSED>{(const char *)numbers};
  else
    return Operand<LINES, PITCH<VALUE>, TRANSPOSED>{numbers};
}

// Calls the epilogue on each pair of some numbers, as a matmul does on its sums.
template <int VALUE, class Fetch, class Epilogue>
FORMULA void for_each_pair(const float *numbers, int pitch, Fetch fetch, Epilogue epilogue) {
  constexpr int PAIRS = divide_up(WIDTH<VALUE>, 2);
  deal<TILE * PAIRS, THREADS>(THREAD, [&](unsigned i) {
    const unsigned row = i / PAIRS, column = i % PAIRS * 2;
    epilogue(row, column, *(const Pair *)(numbers + row * pitch + column), fetch(row, column));
  });
}

// Calls work(row, the last value's row) with four lanes for each.
template <class Work> FORMULA void for_each_last_row(Work work) {
  deal<TILE * 4, THREADS, 1>(THREAD, [&](unsigned i) {
    work(i / 4, LastRow<4>(values<LAYERS>() + i / 4 * PITCH<LAYERS>));
  });
}

struct Arrays {
  float *spill;

  __device__ __forceinline__ float *operator[](int array) const {
    return array < ARRAYS_ON_CHIP ? (float *)shared + array * ARRAY_FLOATS
                                  : spill + (array - ARRAYS_ON_CHIP) * ARRAY_FLOATS;
  }

  __device__ __forceinline__ Pair &pair(int array, unsigned at) const {
    return *(Pair *)((*this)[array] + at);
  }
};

// Takes the tile through a skip connection or a layernorm, and calls emit(row, unit, result). Eight
// lanes to a row read different banks. A value that it reads has the same width, but not always the
// same pitch.
template <int VALUE, bool BACKWARDS, class Emit> FORMULA void rowwise(Arrays arrays, Emit emit) {
  constexpr int SECOND = OTHER<VALUE>;
  deal<TILE * 8, THREADS, 1>(THREAD, [&](unsigned i) {
    const unsigned row = i / 8;
    RowOperands<VALUE>{values<VALUE - 1>() + row * PITCH<VALUE - 1>,
                       (BACKWARDS ? deltas<SECOND>() : values<SECOND>()) + row * PITCH<SECOND>,
                       deltas<VALUE>() + row * PITCH<VALUE>, arrays[0] + WEIGHTS_AT<VALUE>,
                       arrays[0] + BIASES_AT<VALUE>}
        .template compute<8, BACKWARDS>(
            [&](unsigned unit, float result) { emit(row, unit, result); });
  });
}

// A tile's forward pass. No call ends with a barrier.
template <bool TRAINING> struct Forward {
  const Run &run;
  Arrays arrays;
  StepParams params;
  unsigned first_row; // in the batch

  // Makes value 0 from the dataset's rows source(0), source(1) and so on, or begins to copy it.
  template <class Sources> __device__ __forceinline__ void gather(Sources source) const {
    if constexpr (RAW) {
      constexpr int VECTORS = divide_up(WIDTH<0>, 16);
      deal<TILE * VECTORS, THREADS, 16>(THREAD, [&](unsigned i) {
        const unsigned row = i / VECTORS, vector = i % VECTORS;
        begin_copy<16>(shared + VALUES_AT<0> + row * PITCH<0> + vector * 16,
                       run.raw(source(row)) + vector * 16);
      });
    } else { // a few loads are on their way before the first is stored
      constexpr int QUADS = divide_up(WIDTH<0>, 4), COUNT = TILE * QUADS;
      constexpr int AT_ONCE = COUNT > 4 * THREADS ? 4 : divide_up(COUNT, THREADS);
#pragma unroll 1
      for (unsigned first = THREAD; first < COUNT; first += AT_ONCE * THREADS) {
        Quad inputs[AT_ONCE];
        unrolled<AT_ONCE>([&](int k) {
          const unsigned i = min(first + k * THREADS, COUNT - 1);
          inputs[k] = run.inputs(source(i / QUADS), i % QUADS);
        });
        unrolled<AT_ONCE>([&](int k) {
          const unsigned i = first + k * THREADS, row = i / QUADS, column = i % QUADS * 4;
          unrolled<4>([&](int j) {
            float &input = inputs[k].at[j];
            input = unit_epilogue<0, TRAINING>(params, first_row + row, column + j, input).value;
          });
          if (i < COUNT)
            *(Quad *)(values<0>() + row * PITCH<0> + column) = inputs[k];
        });
      }
    }
  }

  template <int VALUE> __device__ __forceinline__ void make() const {
    if constexpr (ROWWISE<VALUE>)
      rowwise<VALUE, false>(arrays, [&](unsigned row, unsigned unit, float sum) {
        const Activated activated =
            unit_epilogue<VALUE, TRAINING>(params, first_row + row, unit, sum);
        values<VALUE>()[row * PITCH<VALUE> + unit] = activated.value;
        if constexpr (TRAINING && HAS_DERIVATIVES<VALUE>)
          deltas<VALUE>()[row * PITCH<VALUE> + unit] = activated.derivative;
      });
    else
      make<VALUE>([](unsigned row, unsigned unit, Pair pair) {
        *(Pair *)(values<VALUE>() + row * PITCH<VALUE> + unit) = pair;
      });
  }

  // Calls put(row, an even unit, its value and the next one's). Not for a row-wise operation.
  template <int VALUE, class Put> __device__ __forceinline__ void make(Put put) const {
    constexpr bool FROM_RAW = RAW && VALUE == 1;
    const float scale = FROM_RAW ? BYTE_SCALE * run.args.member.scale : 1;
    const auto fetch = [&](unsigned, unsigned unit) {
      return DENSE<VALUE> && BIASED ? arrays.pair(0, BIASES_AT<VALUE> + unit) : Pair{};
    };
    const auto epilogue = [&](unsigned row, unsigned unit, Pair sums, Pair biases) {
      Pair derivatives;
      unrolled<2>([&](int i) {
        const Activated activated = unit_epilogue<VALUE, TRAINING>(
            params, first_row + row, unit + i, fmaf(sums.at[i], scale, biases.at[i]));
        const bool padding = WIDTH<VALUE> % 2 && unit + i == WIDTH<VALUE>;
        sums.at[i] = padding ? 0 : activated.value;
        derivatives.at[i] = padding ? 0 : activated.derivative;
      });
      put(row, unit, sums);
      if constexpr (TRAINING && HAS_DERIVATIVES<VALUE>)
        *(Pair *)(deltas<VALUE>() + row * PITCH<VALUE> + unit) = derivatives;
    };
    if constexpr (DENSE<VALUE>)
      multiply<WIDTH<VALUE - 1>, FROM_RAW ? 4 : 2, TRAINING && BFLOAT16>(
          WARP, operand_of<VALUE - 1, false>(values<VALUE - 1>()),
          Operand<WIDTH<VALUE>, FAN_IN_PITCH<VALUE>, false, !ARRAYS_ON_CHIP>{arrays[0] +
                                                                             WEIGHTS_AT<VALUE>},
          fetch, epilogue);
    else
      for_each_pair<VALUE>(values<VALUE - 1>(), PITCH<VALUE - 1>, fetch, epilogue);
  }
};

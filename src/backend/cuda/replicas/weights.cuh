// How weights reach the copies that the blocks compute with, and leave them.
#pragma once

#include "backend/cuda/replicas/cluster.cuh"

FORMULA float *first_copy(float *exchange) {
  return LOCAL_UPDATE ? shared_floats(COPY_AT) : exchange + BARRIER_BYTES / sizeof(float);
}

constexpr int copy_size(int value) {
  return 16 * VALUES[value].units * VALUES[value].pitch;
}

// In the exchange, the first block's copy of a replicated dense layer serves them all.
constexpr bool has_one_copy(int value) {
  return VALUES[value].split == REPLICATED && !is_conv(value);
}

// The parameter that float `at` of a layer's copy in block `rank` stands for, or -1 for padding.
template <int VALUE> FORMULA long parameter_at(int rank, unsigned at) {
  constexpr Replicated V = VALUES[VALUE], IN = VALUES[VALUE - 1];
  const unsigned column = at % (4 * V.pitch), line = at / (4 * V.pitch);
  if constexpr (AFFINE<VALUE>) {
    const bool bias = column >= 4 * V.inputs;
    const int unit = column / 4 % V.inputs * 4 + line;
    const bool there = bias ? BIASED && column < 8 * V.inputs && !(column % 4) : column % 4 == line;
    return there && unit < V.channels ? (bias ? BIAS<VALUE> : WEIGHTS<VALUE>)+unit : -1;
  }
  const long unit =
      ((V.split == BY_OUTPUTS ? rank * V.units : 0) + line % V.units) * 4 + line / V.units;
  if (unit >= V.channels || column >= 4 * V.inputs)
    return unit < V.channels && BIASED && column == 4 * V.inputs && !(V.split == BY_INPUTS && rank)
               ? BIAS<VALUE> + unit
               : -1;
  // A line of a filter is [x][channel]; all of a dense layer's inputs are one such line.
  constexpr int LINES = is_conv(VALUE) ? V.filter.size_y : 1, LINE = 4 * V.inputs / LINES;
  constexpr int PLACES = is_conv(VALUE) ? V.filter.size_x : places_of(IN);
  constexpr int PLACE = is_conv(VALUE) ? V.filter.channels : LINE / PLACES;
  const int x = column % LINE / PLACE;
  const int channel = (V.split == BY_INPUTS ? rank * PLACE : 0) + column % LINE % PLACE;
  return x < PLACES && channel < IN.channels
             ? WEIGHTS<VALUE> + ((unit * LINES + column / LINE) * PLACES + x) * IN.channels +
                   channel
             : -1;
}

// Copies the parameters and their moments into the copies, or back out of them.
template <int VALUE = 1> FORMULA void move_layers(float *parameters, float *copies, bool loading) {
  if constexpr (copy_size(VALUE) > 0) {
    constexpr int SIZE = copy_size(VALUE),
                  RANKS = LOCAL_UPDATE || has_one_copy(VALUE) ? 1 : CLUSTER;
#pragma unroll 1
    for (unsigned i = (LOCAL_UPDATE ? 0 : BLOCK * THREADS) + THREAD; i < RANKS * SIZE;
         i += (LOCAL_UPDATE ? 1 : gridDim.x) * THREADS) {
      const int rank = LOCAL_UPDATE ? RANK : i / SIZE;
      const long parameter = parameter_at<VALUE>(rank, i % SIZE);
      float *copy = copies + i / SIZE * COPY + VALUES[VALUE].weights + i % SIZE;
      if (parameter >= 0 && loading)
        write_parameter(copy, MOMENT_DISTANCE,
                        read_parameter(parameters + parameter, PARAMETER_COUNT));
      else if (parameter >= 0 && !(VALUES[VALUE].split == REPLICATED && rank))
        write_parameter(parameters + parameter, PARAMETER_COUNT,
                        read_parameter(copy, MOMENT_DISTANCE));
    }
  }
  if constexpr (VALUE < LAYERS)
    move_layers<VALUE + 1>(parameters, copies, loading);
}

// Not inlined, so that loading and storing share one copy of the code.
__device__ __noinline__ void move_parameters(float *parameters, float *exchange, bool loading) {
  move_layers(parameters, first_copy(exchange), loading);
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr bool BULK_COPIES = true;
#else
constexpr bool BULK_COPIES = false;
#endif

// Begins to copy a step's weights from the exchange. On Hopper each layer is a bulk copy, for which
// only that layer waits.
template <int VALUE = 1> FORMULA void fetch_weights(const float *copies) {
  constexpr int AT = VALUES[VALUE].weights, SIZE = copy_size(VALUE);
  const float *from = copies + (has_one_copy(VALUE) ? 0 : RANK * COPY) + AT;
  if constexpr (SIZE && BULK_COPIES) {
    if (THREAD == 0) {
      if (VALUE == first_trained())
        fence_copies();
      const unsigned barrier = address_of_barrier(mbarrier(MESSAGES + VALUE));
      expect_bytes(barrier, SIZE * sizeof(float));
      begin_bulk_copy({(const char *)from, (COPY_AT + AT) * sizeof(float), SIZE * sizeof(float)},
                      barrier);
    }
  } else if constexpr (SIZE) {
    deal<SIZE / 4, THREADS, 1>(THREAD, [&](unsigned i) {
      begin_copy<16>(shared_floats(COPY_AT + AT + 4 * i), from + 4 * i);
    });
  }
  if constexpr (VALUE < LAYERS) {
    fetch_weights<VALUE + 1>(copies);
  } else if constexpr (!BULK_COPIES) {
    finish_copies();
    __syncthreads();
  }
}

template <int VALUE> FORMULA void wait_for_weights(unsigned step) {
  if constexpr (BULK_COPIES && !LOCAL_UPDATE && copy_size(VALUE))
    wait_for_phase(mbarrier(MESSAGES + VALUE), step % 2);
}

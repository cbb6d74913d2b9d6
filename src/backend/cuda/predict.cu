// Prediction for a dense net that fits in one block's shared memory. Every block copies all the
// weights once, and then takes its part of the rows through in tiles, so nothing but the inputs and
// the outputs crosses to global memory. The outputs go where a run's exchange would be.
#include "backend/gpu/dialect.h"

#include "backend/cuda/block_net.cuh"

template <int VALUE = 1> FORMULA void copy_parameters(const float *parameters, Arrays arrays) {
  if constexpr (DENSE<VALUE>) {
    constexpr int INPUTS = WIDTH<VALUE - 1>;
    const float *weights = parameters + WEIGHTS<VALUE>;
    with_copy_unit(weights, INPUTS, [&](auto copy_unit) {
      constexpr int EACH = sizeof copy_unit / 4;
      deal<WIDTH<VALUE> * INPUTS / EACH, THREADS>(THREAD, [&](unsigned i) {
        const unsigned at = i * EACH, padded = at / INPUTS * FAN_IN_PITCH<VALUE> + at % INPUTS;
        begin_copy<sizeof copy_unit>(arrays[0] + WEIGHTS_AT<VALUE> + padded, weights + at);
      });
    });
  }
  deal<AFFINE<VALUE> * WIDTH<VALUE>, THREADS>(THREAD, [&](unsigned i) {
    begin_copy<4>(arrays[0] + WEIGHTS_AT<VALUE> + i, parameters + WEIGHTS<VALUE> + i);
  });
  deal<is_trained(VALUE) * BIASED * WIDTH<VALUE>, THREADS>(THREAD, [&](unsigned i) {
    begin_copy<4>(arrays[0] + BIASES_AT<VALUE> + i, parameters + BIAS<VALUE> + i);
  });
  if constexpr (VALUE < LAYERS)
    copy_parameters<VALUE + 1>(parameters, arrays);
}

// The last value passes through shared memory, unless its epilogue can write the outputs.
constexpr bool STAGED_OUTPUTS = has_softmax(LOSS) || ROWWISE<LAYERS>;

// A tile of rows, and where its outputs go.
struct Tile {
  Forward<false> forward;
  float *outputs;
  unsigned rows;

  template <int VALUE> __device__ __forceinline__ void make() const {
    if constexpr (VALUE < LAYERS || STAGED_OUTPUTS)
      forward.make<VALUE>();
    else
      forward.make<VALUE>([&](unsigned row, unsigned unit, Pair pair) {
        unrolled<2>([&](int i) {
          if (row < rows && unit + i < OUTPUTS)
            outputs[row * OUTPUTS + unit + i] = pair.at[i];
        });
      });
  }

  // The forward pass from VALUE on. At the end it waits for copies too.
  template <int VALUE> __device__ __forceinline__ void go_on() const {
    if constexpr (VALUE <= LAYERS)
      make<VALUE>();
    if constexpr (VALUE >= LAYERS)
      finish_copies();
    __syncthreads();
    if constexpr (VALUE < LAYERS)
      go_on<VALUE + 1>();
  }

  __device__ __forceinline__ void put_outputs() const {
    for_each_last_row([&](unsigned row, const LastRow<4> &last) {
      if (row < rows)
        last.for_each_output([&](int o) { outputs[row * OUTPUTS + o] = last.output(o); });
    });
    if constexpr (LAYERS == 1)
      __syncthreads();
  }
};

extern "C" __global__ __launch_bounds__(THREADS, 1) void KERNEL_NAME(char *memory, const char *data,
                                                                     const ResidentRun launch) {
  __builtin_assume(THREAD < THREADS);
  const Run run{memory, data, launch};
  const Forward<false> forward{run};
  const unsigned rows = launch.count;
  if (BLOCK * TILE >= rows)
    return;
  const auto source = [&](unsigned row) { return launch.first + min(row, rows - 1); };
  const auto gather = [&](unsigned first) {
    if (THREAD < TILE)
      run.prefetch(source(first + BLOCKS * TILE + THREAD));
    if (first < rows)
      forward.gather([&](unsigned row) { return source(first + row); });
  };
  for (int i = THREAD; i < SHARED_BYTES / 16; i += THREADS)
    ((Quad *)shared)[i] = {}; // all padding stays zero
  __syncthreads();
  copy_parameters(run.state(), forward.arrays);
  gather(BLOCK * TILE);
  finish_copies();
  __syncthreads();

  // The next tile's inputs come in as soon as the first layer is through with these.
#pragma unroll 1
  for (unsigned first = BLOCK * TILE; first < rows; first += BLOCKS * TILE) {
    const Tile tile{forward, (float *)(memory + launch.exchange) + (long)first * OUTPUTS,
                    rows - first};
    tile.make<1>();
    __syncthreads();
    gather(first + BLOCKS * TILE);
    tile.go_on<2>();
    if constexpr (STAGED_OUTPUTS)
      tile.put_outputs();
  }
}

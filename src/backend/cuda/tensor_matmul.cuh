// A dense layer's three matmuls on tensor cores, in place of the larger tiles of gpu/matmul.cl.
//
// A block owns a square tile of the result, and each warp a patch of it. Where there are fewer
// patches than warps, the warps form slices that share out the depth. Both operands pass through
// shared memory a chunk of depth at a time, while the next chunk is being copied in beside it.
// Under split-K a block has a run of chunks, and leaves its sums to dense_reduce_splits.
#pragma once

#include "backend/gpu/common.cl"

#include "backend/cuda/copies.cuh"
#include "backend/cuda/tensor.cuh"

// One operand in global memory: `count` lines, stored as [count][depth], or if TRANSPOSED as
// [depth][count].
template <int TILE, bool TRANSPOSED> struct GlobalOperand {
  static constexpr int DEEP = TENSOR_CHUNK / TILE, PITCH = TRANSPOSED ? TILE + 4 : DEEP + 8;
  typedef Operand<TILE, PITCH, TRANSPOSED> InChunk;
  const float *from;
  int count, depth, first_line;

  __device__ __forceinline__ void copy(float *to, int first_term) const {
    const int height = TRANSPOSED ? depth : count, width = TRANSPOSED ? count : depth;
    const int top = TRANSPOSED ? first_term : first_line,
              left = TRANSPOSED ? first_line : first_term;
    with_copy_unit(from, width, [&](auto copy_unit) { // a thread keeps to one column
      constexpr int EACH = sizeof copy_unit / 4, ABREAST = (TRANSPOSED ? TILE : DEEP) / EACH;
      constexpr int APART = GROUP_SIZE / ABREAST;
      const int row = (unsigned)THREAD / ABREAST, column = (unsigned)THREAD % ABREAST * EACH;
      const int rows = column < width - left ? height - top - row : 0;
      const float *next = from + (long)(top + row) * width + left + column;
      float *const mine = to + row * PITCH + column;
      unrolled<TENSOR_CHUNK / EACH / GROUP_SIZE>([&](int i) {
        begin_copy<sizeof copy_unit>(mine + i * APART * PITCH, next, i * APART < rows);
        next += (long)APART * width;
      });
    });
  }
};

template <int KIND, int TILE> struct TensorMatmul {
  static constexpr int TALL = 2, WIDE = 4, DEEP = TENSOR_CHUNK / TILE;
  static constexpr int ACROSS = TILE / (8 * WIDE), PATCHES = TILE / (16 * TALL) * ACROSS;
  static constexpr int SLICES = GROUP_SIZE / 32 / PATCHES, PITCH = TILE + 8;
  static constexpr int STAGE = SLICES * TILE * PITCH; // the sums, and then parts of the biases'
  static_assert((STAGE + GROUP_SIZE) * sizeof(float) <= TENSOR_BYTES,
                "the sums replace the chunks");
  typedef GlobalOperand<TILE, KIND == UPDATE> Down;
  typedef GlobalOperand<TILE, KIND != FORWARD> Across;
  Down down;
  Across across;
  bool biases; // it finds their gradients too

  // Leaves in shared memory the sums of the terms from `first_term` to `end`. Those are whole
  // chunks, unless `end` is the matmul's depth.
  __device__ __forceinline__ void find_sums(int first_term, int end) const {
    float *const memory = (float *)shared;
    const int slice = WARP / PATCHES, patch = WARP % PATCHES;
    const int top = patch / ACROSS * 16 * TALL, left = patch % ACROSS * 8 * WIDE;
    const bool busy = top < down.count - down.first_line && left < across.count - across.first_line;
    Sums<TALL, WIDE, 2, typename Down::InChunk, typename Across::InChunk> sums(
        {memory}, {memory + TENSOR_CHUNK_ROOM}, top, left);
    float bias_sum = 0;
    const auto copy = [&](int half, int first) {
      down.copy(memory + half, first);
      across.copy(memory + half + TENSOR_CHUNK_ROOM, first);
    };
    copy(0, first_term);
#pragma unroll 1
    for (int done = first_term, half = 0; done < end; done += DEEP) {
      const int other = 2 * TENSOR_CHUNK_ROOM - half;
      finish_copies();
      __syncthreads();
      if (done + DEEP < end)
        copy(other, done + DEEP);
      if (busy && done + 16 * slice < end)
        unrolled<DEEP / 16 / SLICES>([&](int i) {
          const int first = 16 * (i * SLICES + slice);
          sums.add(first, sums.load_across(first));
        });
      if (biases)
        deal<TENSOR_CHUNK, GROUP_SIZE, 16>(THREAD, [&](unsigned i) {
          bias_sum += memory[half + i / TILE * Down::PITCH + i % TILE];
        });
      sums.move_by(other - half);
      half = other;
    }
    __syncthreads();
    sums.for_each_pair([&](int line, int column, Pair pair) {
      *(Pair *)(memory + (slice * TILE + line) * PITCH + column) = pair;
    });
    memory[STAGE + THREAD] = bias_sum;
    __syncthreads();
  }

  // Calls epilogue(line, column, sum, fetch(line, column)) for each sum of the tile that is in
  // range. Up to MOST fetches are in flight before the first epilogue.
  template <int MOST = 16, class Fetch, class Epilogue>
  __device__ __forceinline__ void for_each_sum(Fetch fetch, Epilogue epilogue) const {
    const int column = across.first_line + (unsigned)THREAD % TILE;
    if (column >= across.count)
      return;
    constexpr int APART = GROUP_SIZE / TILE, EACH = TILE / APART < MOST ? TILE / APART : MOST;
#pragma unroll 1
    for (int first = (unsigned)THREAD / TILE; first < TILE; first += EACH * APART) {
      const auto line = [&](int i) { return down.first_line + first + i * APART; };
      decltype(fetch(0, 0)) fetched[EACH];
      unrolled<EACH>([&](int i) { fetched[i] = fetch(min(line(i), down.count - 1), column); });
      unrolled<EACH>([&](int i) {
        const float *parts =
            (float *)shared + (first + i * APART) * PITCH + (unsigned)THREAD % TILE;
        float sum = parts[0];
        unrolled<SLICES - 1>([&](int slice) { sum += parts[(slice + 1) * TILE * PITCH]; });
        if (line(i) < down.count)
          epilogue(line(i), column, sum, fetched[i]);
      });
    }
  }

  __device__ __forceinline__ void forward(PARAMETERS, unsigned split) const {
    const auto nothing = [](long, int) { return 0; };
    if (op.splits > 1) {
      float *partials = MINE(float, partials) + (long)split * op.most * op.outputs;
      return for_each_sum(nothing, [&](long row, int unit, float sum, int) {
        partials[row * op.outputs + unit] = sum;
      });
    }
    KeyedEpilogue keyed = KEYED_EPILOGUE;
    const float bias = bias_of(ARGUMENTS, min(across.first_line + THREAD % TILE, across.count - 1));
    with_constant<ACTIVATION_COUNT>(op.epilogue.activation, [&](int activation) INLINED {
      keyed.epilogue.activation = activation;
      for_each_sum<4>(nothing, [&](long row, int unit, float sum, int) {
        store_epilogue(ARGUMENTS, keyed, row * op.outputs + unit, sum + bias, 1);
      });
    });
  }

  __device__ __forceinline__ void backward(PARAMETERS) const {
    float *deltas = MINE(float, in_deltas);
    for_each_sum([&](long row, int input) { return deltas[row * op.inputs + input]; },
                 [&](long row, int input, float sum, float derivative) {
                   deltas[row * op.inputs + input] = derivative * sum;
                 });
  }

  // Prefetches the tile's weights and moments into the L2 cache.
  __device__ __forceinline__ void prefetch_state(PARAMETERS) const {
    constexpr int PARTS = GROUP_SIZE / TILE;
    const long unit = min(down.first_line + THREAD / PARTS, down.count - 1);
    const int input = across.first_line + THREAD % PARTS * (TILE - 1) / (PARTS - 1);
    const float *at = parameter_at(ARGUMENTS, unit, min(input, across.count - 1));
    for (int array = 0; array <= moment_count(op.optimizer); array++)
      prefetch_line(at + array * op.parameter_count);
  }

  __device__ __forceinline__ void update(char *memory, const char *data, Launch op) const {
    const StepParams params = BATCH_INFO->params;
    float *weights = MINE(float, state) + op.weights;
    if (biases && THREAD < min(TILE, down.count - down.first_line)) {
      float sum = 0;
      unrolled<GROUP_SIZE / TILE>(
          [&](int i) { sum += ((float *)shared)[STAGE + i * TILE + THREAD]; });
      apply_update(ARGUMENTS, down.first_line + THREAD, op.inputs, sum);
    }
    with_constant<OPTIMIZER_COUNT>(op.optimizer, [&](int optimizer) INLINED {
      op.optimizer = optimizer;
      for_each_sum(
          [&](long unit, int input) {
            return read_state(ARGUMENTS, weights + unit * op.inputs + input);
          },
          [&](long unit, int input, float sum, Parameter parameter) {
            write_state(ARGUMENTS, weights + unit * op.inputs + input,
                        optimizer_update(optimizer, params, parameter, sum));
          });
    });
  }
};

template <int KIND, int TILE> FORMULA void tensor_matmul(PARAMETERS) {
  const int rows = BATCH_INFO->rows, height = KIND == UPDATE ? op.outputs : rows;
  const int width = KIND == FORWARD ? op.outputs : op.inputs;
  const int depth = KIND == FORWARD ? op.inputs : KIND == BACKWARD ? op.outputs : rows;
  const unsigned across = divide_up(width, TILE);
  const unsigned splits = KIND == FORWARD ? op.splits : 1, split = GROUP % splits;
  const int top = GROUP / splits / across * TILE, left = GROUP / splits % across * TILE;
  if (!rows || top >= height)
    return;
  const TensorMatmul<KIND, TILE> matmul = {
      {KIND == FORWARD ? MINE(float, in) : MINE(float, out_deltas), height, depth, top},
      {KIND == UPDATE ? MINE(float, in) : MINE(float, state) + op.weights, width, depth, left},
      KIND == UPDATE && op.bias >= 0 && !left};
  const int each = divide_up(depth, splits * matmul.DEEP) * matmul.DEEP;
  if constexpr (KIND == UPDATE)
    matmul.prefetch_state(ARGUMENTS);
  matmul.find_sums(split * each, min((int)(split + 1) * each, depth));
  if constexpr (KIND == FORWARD)
    matmul.forward(ARGUMENTS, split);
  else if constexpr (KIND == BACKWARD)
    matmul.backward(ARGUMENTS);
  else
    matmul.update(ARGUMENTS);
}

// The resident plan for a net that fits in one block's shared memory. A step has two halves, with a
// grid barrier after each, however deep the net is:
//
// - Every block copies all the weights, and takes a few of the batch's rows through the forward and
//   backward passes by itself. It leaves their values and deltas in global memory.
// - Every warp owns a few tiles of 4 by 4 weights. It sums their gradients over the whole batch,
//   applies the optimiser, and writes the new weights where the blocks copy them from.
//
// The next step's rows are looked up and fetched while the barriers are awaited.
#include "backend/gpu/dialect.h"

#include "backend/cuda/exchange.cuh"
#include "backend/cuda/losses.cuh"
#include "backend/cuda/rowwise.cuh"

// Offsets in the copy of the weights, which begins shared memory and follows the barrier's counter
// in the exchange.
FOR_EACH_VALUE(TILES_AT, SHAPE_tiles_at);
FOR_EACH_VALUE(BIASES_AT, SHAPE_biases_at);
constexpr int COPY_BYTES = SHAPE_copy_bytes;
// In the rest of shared memory.
FOR_EACH_VALUE(VALUES_AT, SHAPE_values_at); // [PASS_ROWS][quad]
FOR_EACH_VALUE(DELTAS_AT, SHAPE_deltas_at);
constexpr int TARGETS_AT = SHAPE_targets_at; // [PASS_ROWS][OUTPUTS], raw
// In the rest of the exchange.
FOR_EACH_VALUE(ALL_VALUES_AT, SHAPE_all_values_at); // [quad][ROWS]
FOR_EACH_VALUE(ALL_DELTAS_AT, SHAPE_all_deltas_at);
constexpr int ROW_WEIGHTS_AT = SHAPE_row_weights_at; // [ROWS]

__shared__ BlockState block_state;

constexpr int PASSES = divide_up(BATCH, PASS_ROWS), ROWS = PASSES * PASS_ROWS;
template <int VALUE> constexpr int QUADS = divide_up(WIDTH<VALUE>, 4);

// The weights that make a value, as [unit % 4][unit / 4][input / 4] quads with an odd pitch, so
// that neighbouring lanes read different banks whether they differ in their units or in their
// inputs.
template <int VALUE>
FORMULA Quad &weight_quad(char *copy, unsigned unit_quad, unsigned unit, unsigned input_quad) {
  return (
      (Quad *)(copy + TILES_AT<VALUE>))[(unit * QUADS<VALUE> + unit_quad) * (QUADS<VALUE - 1> | 1) +
                                        input_quad];
}
template <int VALUE> FORMULA float *affine_weights(char *copy) {
  return (float *)(copy + TILES_AT<VALUE>);
}
template <int VALUE> FORMULA float *biases(char *copy) {
  return (float *)(copy + BIASES_AT<VALUE>);
}
template <int VALUE> FORMULA float *values(int row) {
  return (float *)(shared + VALUES_AT<VALUE>)+row * 4 * QUADS<VALUE>;
}
template <int VALUE> FORMULA float *deltas(int row) {
  return (float *)(shared + DELTAS_AT<VALUE>)+row * 4 * QUADS<VALUE>;
}

// ---- The first half: the forward and backward passes ----

// The most lanes, up to 16, that can share a sum of `terms` quads when there are `results` quads.
constexpr int lanes_for(int terms, int results, int lanes = 16) {
  return lanes > 1 && (lanes >= 2 * terms || lanes * results > THREADS)
             ? lanes_for(terms, results, lanes / 2)
             : lanes;
}

// A layer's matmul for the block's rows, in * weights^T or in the backward pass delta * weights. It
// calls epilogue(row, column, sum). A few lanes share each quad of the result's columns.
template <int VALUE, bool FORWARDS, class Epilogue> FORMULA void multiply(Epilogue epilogue) {
  constexpr int FROM = VALUE - FORWARDS, TO = VALUE - !FORWARDS;
  constexpr int LANES = lanes_for(QUADS<FROM>, QUADS<TO>);
  deal<divide_up(QUADS<TO> * LANES, 32) * 32, THREADS, 1>(THREAD, [&](unsigned task) {
    const unsigned lane = task % LANES, result = min(task / LANES, QUADS<TO> - 1);
    float sums[4 * PASS_ROWS] = {};
    deal<QUADS<FROM>, LANES>(lane, [&](unsigned term) {
      Quad tile[4], rows[PASS_ROWS];
#pragma unroll
      for (int i = 0; i < 4; i++)
        tile[i] = weight_quad<VALUE>(shared, FORWARDS ? result : term, i, FORWARDS ? term : result);
#pragma unroll
      for (int row = 0; row < PASS_ROWS; row++)
        rows[row] = ((Quad *)(FORWARDS ? values<FROM>(row) : deltas<FROM>(row)))[term];
#pragma unroll
      for (int k = 0; k < 4; k++)
#pragma unroll
        for (int i = 0; i < 4 * PASS_ROWS; i++)
          sums[i] =
              fmaf(rows[i / 4].at[k], FORWARDS ? tile[i % 4].at[k] : tile[k].at[i % 4], sums[i]);
    });
    share_totals<4 * PASS_ROWS, LANES>(sums);
    constexpr int EACH = 4 * PASS_ROWS / LANES;
#pragma unroll
    for (int i = 0; i < EACH; i++)
      if (const unsigned at = lane * EACH + i, column = task / LANES * 4 + at % 4;
          column < WIDTH<TO>)
        epilogue(at / 4, column, sums[i]);
  });
}

// Calls work(row, column) for each number of a value.
template <int VALUE, class Work> FORMULA void for_each_number(Work work) {
  deal<PASS_ROWS * WIDTH<VALUE>, THREADS>(
      THREAD, [&](unsigned i) { work(i / WIDTH<VALUE>, i % WIDTH<VALUE>); });
}

// Takes the rows through a row-wise operation, a warp to each, and calls emit(row, unit, result).
template <int VALUE, bool BACKWARDS, class Emit> FORMULA void rowwise(Emit emit) {
  if (const unsigned row = WARP; row < PASS_ROWS)
    RowOperands<VALUE>{values<VALUE - 1>(row),
                       BACKWARDS ? deltas<OTHER<VALUE>>(row) : values<OTHER<VALUE>>(row),
                       deltas<VALUE>(row), affine_weights<VALUE>(shared), biases<VALUE>(shared)}
        .template compute<32, BACKWARDS>(
            [&](unsigned unit, float result) { emit(row, unit, result); });
}

// The forward and backward passes of PASS_ROWS rows.
struct Pass {
  const Run &run;
  char *exchange;
  unsigned step, first_row;

  __device__ const StepParams &params() const {
    return block_state.step_params[step % 2];
  }
  __device__ void publish(int matrix_at, unsigned row, unsigned column, float number) const {
    ((Quad *)(exchange + matrix_at))[column / 4 * ROWS + first_row + row].at[column % 4] = number;
  }

  // look_up and fetch give no work to the thread that polls the barrier.
  __device__ void look_up() const {
    if (const unsigned row = THREAD - 32; row < PASS_ROWS)
      block_state.sources[row] = run.source(step, first_row + row);
  }
  __device__ void fetch() const {
    const unsigned worker = THREADS - 1 - THREAD;
    deal<PASS_ROWS *(WIDTH<0> + OUTPUTS), THREADS>(worker, [&](unsigned i) {
      const unsigned row = i % PASS_ROWS, column = i / PASS_ROWS, source = block_state.sources[row];
      if (column < WIDTH<0>) {
        values<0>(row)[column] =
            unit_epilogue<0>(params(), first_row + row, column, run.input(source, column)).value;
        return;
      }
      const unsigned output = column - WIDTH<0>;
      if constexpr (!takes_labels(LOSS))
        ((float *)(shared + TARGETS_AT))[row * OUTPUTS + output] = run.targets(source)[output];
      if (output == 0) {
        block_state.labels[row] = run.label(source);
        block_state.weights[row] = first_row + row < run.batch_rows(step) ? run.weight(source) : 0;
      }
    });
  }

  template <int VALUE> __device__ void forward() const {
    const auto epilogue = [&](unsigned row, unsigned unit, float sum) {
      const Activated activated =
          unit_epilogue<VALUE>(params(), first_row + row, unit,
                               DENSE<VALUE> && BIASED ? sum + biases<VALUE>(shared)[unit] : sum);
      values<VALUE>(row)[unit] = activated.value;
      deltas<VALUE>(row)[unit] = activated.derivative;
      if constexpr (is_trained(VALUE + 1))
        publish(ALL_VALUES_AT<VALUE>, row, unit, activated.value);
    };
    if constexpr (DENSE<VALUE>)
      multiply<VALUE, true>(epilogue);
    else if constexpr (ROWWISE<VALUE>)
      rowwise<VALUE, false>(epilogue);
    else
      for_each_number<VALUE>(
          [&](unsigned row, unsigned unit) { epilogue(row, unit, values<VALUE - 1>(row)[unit]); });
    __syncthreads();
    if constexpr (VALUE < LAYERS)
      forward<VALUE + 1>();
  }

  template <int VALUE>
  __device__ void chain_derivative(unsigned row, unsigned unit, float delta) const {
    const float chained = deltas<VALUE>(row)[unit] *= delta;
    if constexpr (is_trained(VALUE))
      publish(ALL_DELTAS_AT<VALUE>, row, unit, chained);
  }

  // The backward pass, from a value's deltas to those of the one before.
  template <int VALUE> __device__ void backward() const {
    if constexpr (VALUE > first_trained()) {
      __syncthreads();
      const auto chain = [&](unsigned row, unsigned unit, float sum) {
        chain_derivative<VALUE - 1>(row, unit, sum);
      };
      if constexpr (DENSE<VALUE>)
        multiply<VALUE, false>(chain);
      else if constexpr (ROWWISE<VALUE>)
        rowwise<VALUE, true>(chain);
      else
        for_each_number<VALUE>([&](unsigned row, unsigned unit) {
          chain_derivative<VALUE - 1>(row, unit, deltas<VALUE>(row)[unit]);
        });
      backward<VALUE - 1>();
    }
  }

  __device__ void go() const {
    for_each_number<0>([&](unsigned row, unsigned column) {
      publish(ALL_VALUES_AT<0>, row, column, values<0>(row)[column]);
    });
    finish_copies();
    __syncthreads();
    forward<1>();
    if (const int row = WARP; row < PASS_ROWS) {
      const float *targets = (float *)(shared + TARGETS_AT) + row * OUTPUTS;
      LastRow<32>(values<LAYERS>(row))
          .find_deltas(run, block_state.labels[row], targets,
                       run.loss_weight(step, block_state.weights[row]),
                       [&](int o, float delta) { chain_derivative<LAYERS>(row, o, delta); });
      if (WEIGHTED && LANE == 0)
        ((float *)(exchange + ROW_WEIGHTS_AT))[first_row + row] = block_state.weights[row];
    }
    backward<LAYERS>();
  }
};

// ---- The second half: the update ----

// An affine operation's weights are the diagonal of a matrix, and it has just the tiles on that.
constexpr int tiles_of(int value) {
  const int units = divide_up(WIDTH_LIST[value], 4), inputs = divide_up(WIDTH_LIST[value - 1], 4);
  return DENSE_LIST[value] * units * inputs + AFFINE_LIST[value] * units;
}

// Where a warp's tile is. Lanes 0 to 15 own its weights, and in a layer's first column of tiles,
// lanes 16 to 19 own its units' biases. All layers then share one copy of the code.
struct Tile {
  const Quad *values, *deltas; // [ROWS]
  float *parameter, *copied;   // this lane's; NULL if it has none

  template <int VALUE = 1>
  static __device__ Tile find(const Run &run, char *exchange, unsigned number) {
    constexpr int COUNT = tiles_of(VALUE);
    if constexpr (VALUE < LAYERS)
      if (number >= COUNT)
        return find<VALUE + 1>(run, exchange, number - COUNT);
    const unsigned across = number % QUADS<VALUE - 1>,
                   down = AFFINE<VALUE> ? across : number / QUADS<VALUE - 1>;
    const unsigned unit = down * 4 + (LANE < 16 ? LANE / 4 : LANE - 16),
                   input = across * 4 + LANE % 4;
    char *copy = exchange + BARRIER_BYTES;
    Tile tile = {(Quad *)(exchange + ALL_VALUES_AT<VALUE - 1>)+across * ROWS,
                 (Quad *)(exchange + ALL_DELTAS_AT<VALUE>)+down * ROWS};
    if (AFFINE<VALUE> && unit < WIDTH<VALUE> && LANE < 16 && input == unit) {
      tile.parameter = run.state() + WEIGHTS<VALUE> + unit;
      tile.copied = affine_weights<VALUE>(copy) + unit;
    } else if (DENSE<VALUE> && unit < WIDTH<VALUE> && LANE < 16 && input < WIDTH<VALUE - 1>) {
      tile.parameter = run.state() + WEIGHTS<VALUE> + unit * WIDTH<VALUE - 1> + input;
      tile.copied = &weight_quad<VALUE>(copy, down, unit % 4, across).at[input % 4];
    } else if (BIASED && unit < WIDTH<VALUE> && LANE / 4 == 4 && (AFFINE<VALUE> || across == 0)) {
      tile.parameter = run.state() + BIAS<VALUE> + unit;
      tile.copied = biases<VALUE>(copy) + unit;
    }
    return tile;
  }

  __device__ void apply_update(const StepParams &params, const float *row_weights) const {
    const Parameter before = parameter ? read_parameter(parameter, PARAMETER_COUNT) : Parameter{};
    float sums[16] = {}, bias_sums[4] = {}, total = 0;
#pragma unroll 8
    for (int first = 0; first < ROWS; first += 32) {
      const bool there = ROWS % 32 == 0 || first + LANE < ROWS;
      const Quad value = there ? values[first + LANE] : Quad{},
                 delta = there ? deltas[first + LANE] : Quad{};
      total += WEIGHTED && there ? row_weights[first + LANE] : 0;
#pragma unroll
      for (int i = 0; i < 16; i++)
        sums[i] = fmaf(delta.at[i / 4], value.at[i % 4], sums[i]);
#pragma unroll
      for (int i = 0; i < 4; i++)
        bias_sums[i] += delta.at[i];
    }
    const float weight_sum = fold<16>(sums), bias_sum = BIASED ? fold<4>(bias_sums) : 0;
    float gradient = LANE < 16 ? weight_sum : bias_sum;
    if constexpr (WEIGHTED) {
      total = warp_sum(total);
      gradient = normalized_weight(gradient, total);
    }
    if (parameter) {
      const Parameter after = optimizer_update(OPTIMIZER, params, before, gradient);
      *copied = after.value;
      write_parameter(parameter, PARAMETER_COUNT, after);
    }
  }
};

constexpr int count_tiles(int value = LAYERS) {
  return value ? count_tiles(value - 1) + tiles_of(value) : 0;
}

extern "C" __global__ __launch_bounds__(THREADS, 1) void KERNEL_NAME(char *memory, const char *data,
                                                                     const ResidentRun launch) {
  const Run run{memory, data, launch};
  char *exchange = memory + launch.exchange;
  __builtin_assume(THREAD < THREADS && BLOCK < BLOCKS);
  GridBarrier barrier{(unsigned *)exchange, 0};
  const auto for_each_tile = [&](auto work) {
    deal<count_tiles(), BLOCKS * WARPS, 1>(
        BLOCK * WARPS + WARP, [&](unsigned number) { work(Tile::find(run, exchange, number)); });
  };
  for (int i = THREAD; i < SHARED_BYTES / 4; i += THREADS)
    ((float *)shared)[i] = 0; // all padding stays zero

  // Step `step` is prepared while the one before it ends.
  for (unsigned step = 0;; step++) {
    const bool busy = BLOCK < PASSES && step < launch.count;
    Pass pass{run, exchange, step, (unsigned)BLOCK * PASS_ROWS};
    barrier.arrive();
    if (busy)
      pass.look_up();
    if (THREAD == THREADS - 1)
      block_state.step_params[step % 2] = run.params(step);
    barrier.wait();
    for_each_tile([&](Tile tile) {
      if (step)
        tile.apply_update(block_state.step_params[(step - 1) % 2],
                          (float *)(exchange + ROW_WEIGHTS_AT));
      else if (tile.parameter)
        *tile.copied = *tile.parameter;
    });
    if (step == launch.count)
      return;
    barrier.arrive();
    if (busy)
      pass.fetch();
    barrier.wait();
    if (!busy)
      continue;

    deal<COPY_BYTES / 16, THREADS, 16>(THREAD, [&](unsigned i) {
      begin_copy<16>(shared + 16 * i, exchange + BARRIER_BYTES + 16 * i);
    });
    for (;;) {
      pass.go();
      pass.first_row += BLOCKS * PASS_ROWS;
      if (PASSES <= BLOCKS || pass.first_row >= ROWS)
        break;
      pass.look_up();
      __syncthreads();
      pass.fetch();
      __syncthreads();
    }
  }
}

// The population plan for dense nets of any size: a net to a block. A batch goes through in tiles
// of rows, whose values and deltas stay in shared memory, with one barrier for each layer each way.
// Every matmul is the whole block's (block_matmul.cuh), and a layer is updated while the deltas
// pass through the one below it.
//
// The block works on padded copies of the parameters, their moments and, if a batch has several
// tiles, their gradients. As many of those arrays as fit are in shared memory too, and the rest
// spill into global memory, where the caches hold them.
#include "backend/cuda/fresh_thread.cuh"

#include "backend/cuda/block_net.cuh"
#include "backend/cuda/team_launch.h"

constexpr int TILES = divide_up(BATCH, TILE);
constexpr long SPILL_FLOATS = SHAPE_spill_floats;
constexpr int GRADIENTS = 1; // the array after the parameters, if there is need of it
constexpr int array_of_state(int index) {
  return index + (index && TILES > 1);
}

// In shared memory after the values, in bytes.
constexpr int TARGETS_AT = SHAPE_targets_at;         // [TILE][OUTPUTS], raw
constexpr int ROW_METRICS_AT = SHAPE_row_metrics_at; // [TILE]
constexpr int SOURCES_AT = SHAPE_sources_at;         // [TILE], and then as many labels and weights

__shared__ TeamState block_state;

#define SOURCES ((unsigned *)(shared + SOURCES_AT))
#define LABELS ((int *)SOURCES + TILE)
#define ROW_WEIGHTS ((float *)SOURCES + 2 * TILE)
#define TARGETS ((float *)(shared + TARGETS_AT))
#define ROW_METRICS ((RowMetrics *)(shared + ROW_METRICS_AT))

// Calls work(a number of the first ARRAYS of a state as backend.h has it, its padded copy).
template <int ARRAYS, int VALUE = 1, class Work>
FORMULA void for_each_parameter(Arrays arrays, float *state, Work work) {
  constexpr unsigned INPUTS = WIDTH<VALUE - 1>, COUNT = DENSE<VALUE> * WIDTH<VALUE> * INPUTS;
  unrolled<TRAINED<VALUE> * ARRAYS>([&](int array) {
    float *plain = state + array * PARAMETER_COUNT, *padded = arrays[array_of_state(array)];
#pragma unroll 4
    for (unsigned i = THREAD; i < COUNT; i += THREADS)
      work(plain[WEIGHTS<VALUE> + i],
           padded[WEIGHTS_AT<VALUE> + i / INPUTS * FAN_IN_PITCH<VALUE> + i % INPUTS]);
    deal<AFFINE<VALUE> * WIDTH<VALUE>, THREADS, 1>(THREAD, [&](unsigned i) {
      work(plain[WEIGHTS<VALUE> + i], padded[WEIGHTS_AT<VALUE> + i]);
    });
    deal<BIASED * WIDTH<VALUE>, THREADS, 1>(
        THREAD, [&](unsigned i) { work(plain[BIAS<VALUE> + i], padded[BIASES_AT<VALUE> + i]); });
  });
  if constexpr (VALUE < LAYERS)
    for_each_parameter<ARRAYS, VALUE + 1>(arrays, state, work);
}

// Two neighbouring parameters, with their moments and their gradients from the batch's earlier
// tiles.
struct ParameterPair {
  Pair state[STATE_ARRAYS + (TILES > 1)]; // the gradients come last
};

// The forward and backward passes of a tile of rows. Rows past the end of the batch repeat its
// first.
template <bool TRAINING> struct Pass : Forward<TRAINING> {
  using Forward<TRAINING>::run, Forward<TRAINING>::arrays;
  using Forward<TRAINING>::params, Forward<TRAINING>::first_row;
  unsigned rows;      // in the batch
  float total_weight; // of the batch so far

  __device__ __forceinline__ void gather() const {
    if constexpr (!takes_labels(LOSS))
      deal<TILE * OUTPUTS, THREADS>(THREAD, [&](unsigned i) {
        begin_copy<4>(TARGETS + i, run.targets(SOURCES[i / OUTPUTS]) + i % OUTPUTS);
      });
    int label;
    float weight;
    if (THREAD < TILE) {
      const unsigned source = SOURCES[THREAD];
      label = TRAINING ? run.label(source) : run.any_label(source);
      weight = TRAINING ? run.weight(source) : run.any_weight(source);
    }
    Forward<TRAINING>::gather([](unsigned row) { return SOURCES[row]; });
    if (THREAD < TILE) {
      LABELS[THREAD] = label;
      ROW_WEIGHTS[THREAD] = first_row + THREAD < rows ? weight : 0;
    }
    finish_copies();
    __syncthreads();
  }

  template <int VALUE = 1> __device__ __forceinline__ void forward() const {
    this->template make<VALUE>();
    __syncthreads();
    if constexpr (VALUE < LAYERS)
      forward<VALUE + 1>();
  }

  __device__ __forceinline__ void find_deltas() {
    if constexpr (WEIGHTED) {
      float weights = 0;
      deal<TILE, 32>(LANE, [&](int row) { weights += ROW_WEIGHTS[row]; });
      total_weight += warp_sum(weights);
    }
    const float each = WEIGHTED ? 1 : 1 / (float)rows;
    for_each_last_row([&](unsigned row, const LastRow<4> &last) {
      float *to = deltas<LAYERS>() + row * PITCH<LAYERS>;
      last.find_deltas(
          run, LABELS[row], TARGETS + row * OUTPUTS, ROW_WEIGHTS[row] * each,
          [&](int o, float delta) { to[o] = HAS_DERIVATIVES<LAYERS> ? to[o] * delta : delta; });
    });
    __syncthreads();
  }

  __device__ __forceinline__ bool ends_batch() const {
    return TILES == 1 || first_row + TILE >= rows;
  }

  __device__ __forceinline__ ParameterPair fetch_pair(unsigned at) const {
    ParameterPair parameters = {};
    if (TILES > 1 && first_row)
      parameters.state[STATE_ARRAYS] = arrays.pair(GRADIENTS, at);
    if (ends_batch())
      unrolled<STATE_ARRAYS>(
          [&](int i) { parameters.state[i] = arrays.pair(array_of_state(i), at); });
    return parameters;
  }

  // Adds this tile's part to two parameters' gradients, and after the batch's last tile applies the
  // optimiser. The second is padding, and stays zero, unless `both`.
  __device__ __forceinline__ void update_pair(unsigned at, ParameterPair parameters, Pair sums,
                                              bool both) const {
    unrolled<2 * (TILES > 1)>([&](int i) { sums.at[i] += parameters.state[STATE_ARRAYS].at[i]; });
    if (!ends_batch()) {
      arrays.pair(GRADIENTS, at) = sums;
      return;
    }
    unrolled<2>([&](int i) {
      const Parameter parameter =
          optimizer_update(OPTIMIZER, params, read_parameter(parameters.state[0].at + i, 2),
                           WEIGHTED ? normalized_weight(sums.at[i], total_weight) : sums.at[i]);
      if (!i || both)
        write_parameter(parameters.state[0].at + i, 2, parameter);
    });
    unrolled<STATE_ARRAYS>(
        [&](int i) { arrays.pair(array_of_state(i), at) = parameters.state[i]; });
  }

  // Updates a parameter for each unit, whose gradient is the sum of the unit's deltas, each times
  // its input if they are SCALES. A warp takes eight of them, with eight lanes for each pair.
  template <int VALUE, bool SCALES>
  __device__ __forceinline__ void update_vector(unsigned at, int worker) const {
    constexpr int UNITS = WIDTH<VALUE>;
    deal<divide_up(UNITS, 8), WARPS, 1>(worker, [&](unsigned task) {
      const unsigned unit = task * 8 + LANE % 4 * 2;
      const bool updating = LANE < 4 && unit < UNITS;
      const ParameterPair parameters = updating ? fetch_pair(at + unit) : ParameterPair{};
      Pair sums = {};
#pragma unroll 8
      for (int first = 0; first < TILE; first += 8) {
        const unsigned row = first + LANE / 4;
        const Pair more = *(const Pair *)(deltas<VALUE>() + row * PITCH<VALUE> + unit);
        const Pair inputs =
            SCALES ? *(const Pair *)(values<VALUE - 1>() + row * PITCH<VALUE - 1> + unit) : Pair{};
        unrolled<2>([&](int i) { sums.at[i] += SCALES ? more.at[i] * inputs.at[i] : more.at[i]; });
      }
      unrolled<6>([&](int k) { sums.at[k % 2] += from_lane_across(sums.at[k % 2], 4 << k / 2); });
      if (updating)
        update_pair(at + unit, parameters, sums, unit + 1 < UNITS);
    });
  }

  template <int VALUE> __device__ __forceinline__ void apply_update(int worker) const {
    if constexpr (DENSE<VALUE>) {
      constexpr int INPUTS = WIDTH<VALUE - 1>, UNITS = WIDTH<VALUE>;
      constexpr bool FROM_RAW = RAW && VALUE == 1;
      const float scale = FROM_RAW ? BYTE_SCALE * run.args.member.scale : 1;
      const auto at = [](unsigned unit, unsigned input) {
        return WEIGHTS_AT<VALUE> + unit * FAN_IN_PITCH<VALUE> + input;
      };
      const auto fetch = [&](unsigned unit, unsigned input) { return fetch_pair(at(unit, input)); };
      const auto epilogue = [&](unsigned unit, unsigned input, Pair sums,
                                ParameterPair parameters) {
        update_pair(at(unit, input), parameters, {sums.at[0] * scale, sums.at[1] * scale},
                    INPUTS % 2 == 0 || input + 1 < INPUTS);
      };
      const auto by_unit = operand_of<VALUE, true>(deltas<VALUE>());
      const auto by_input = operand_of<VALUE - 1, true>(values<VALUE - 1>());
      if constexpr (FROM_RAW)
        multiply<TILE, 2, BFLOAT16>(worker, by_input, by_unit, fetch, epilogue);
      else
        multiply<TILE, 1, BFLOAT16>(worker, by_unit, by_input, fetch, epilogue);
    }
    if constexpr (AFFINE<VALUE>)
      update_vector<VALUE, true>(WEIGHTS_AT<VALUE>, worker);
    if constexpr (TRAINED<VALUE> && BIASED)
      update_vector<VALUE, false>(BIASES_AT<VALUE>, WARPS - 1 - worker);
  }

  // The backward pass from the deltas of VALUE, whose weights are updated only after the deltas
  // have passed through them.
  template <int VALUE = LAYERS> __device__ __forceinline__ void backward() const {
    const auto derivatives = [](unsigned row, unsigned unit) {
      return *(const Pair *)(deltas<VALUE - 1>() + row * PITCH<VALUE - 1> + unit);
    };
    const auto chain_derivatives = [](unsigned row, unsigned unit, Pair sums, Pair derivatives) {
      *(Pair *)(deltas<VALUE - 1>() + row * PITCH<VALUE - 1> +
                unit) = {derivatives.at[0] * sums.at[0], derivatives.at[1] * sums.at[1]};
    };
    if constexpr (VALUE == first_trained())
      apply_update<VALUE>(WARP);
    else if constexpr (DENSE<VALUE>)
      multiply<WIDTH<VALUE>, 2, BFLOAT16>(
          WARP, operand_of<VALUE, false>(deltas<VALUE>()),
          Operand<WIDTH<VALUE - 1>, FAN_IN_PITCH<VALUE>, true, !ARRAYS_ON_CHIP>{arrays[0] +
                                                                                WEIGHTS_AT<VALUE>},
          derivatives, chain_derivatives);
    else if constexpr (ROWWISE<VALUE>)
      rowwise<VALUE, true>(arrays, [](unsigned row, unsigned unit, float delta) {
        deltas<VALUE - 1>()[row * PITCH<VALUE - 1> + unit] *= delta;
      });
    else
      for_each_pair<VALUE>(deltas<VALUE>(), PITCH<VALUE>, derivatives, chain_derivatives);
    if constexpr (VALUE < LAYERS)
      apply_update<VALUE + 1>(WARPS - 1 - WARP);
    __syncthreads();
    if constexpr (VALUE > first_trained())
      backward<VALUE - 1>();
  }
};

struct Team {
  static constexpr int SIZE = THREADS;
  const Run run;
  Arrays arrays;

  __device__ __forceinline__ Team(char *memory, const char *data, const ResidentRun &args,
                                  Offset spill, unsigned index)
      : run{memory, data, block_state.run}, arrays{(float *)(memory + spill) +
                                                   index * SPILL_FLOATS} {
    if (THREAD == 0)
      block_state.run = args;
    for (int i = THREAD; i < SHARED_BYTES / 16; i += THREADS)
      ((Quad *)shared)[i] = {}; // all padding stays zero
    for (int i = THREAD; i < SPILL_FLOATS / 4; i += THREADS)
      ((Quad *)arrays.spill)[i] = {};
    __syncthreads();
    for_each_parameter<STATE_ARRAYS>(arrays, run.state(),
                                     [](float plain, float &padded) { padded = plain; });
  }

  template <int ARRAYS> __device__ __forceinline__ void store(float *to, long) const {
    __syncthreads();
    for_each_parameter<ARRAYS>(arrays, to, [](float &plain, float padded) { plain = padded; });
  }

  // The last threads look the next tile's rows up, and prefetch them, during this one's forward
  // pass.
  __device__ __forceinline__ void take_steps(Key epoch, unsigned first, unsigned count) const {
    const unsigned row = THREADS - 1 - THREAD;
    if (THREAD == 0)
      begin_epoch(block_state.run, epoch, first);
    __syncthreads();
    if (row < TILE && count)
      SOURCES[row] = run.source(0, row);
#pragma unroll 1
    for (unsigned step = 0; step < count; step++) {
      if (step % CACHED_STEPS == 0) { // StepParams are too slow to find at each small step
        if (THREAD < CACHED_STEPS)
          block_state.step_params[THREAD] = run.params(step + THREAD);
        __syncthreads();
      }
      Pass<true> pass{
          {run, arrays, block_state.step_params[step % CACHED_STEPS], 0}, run.batch_rows(step), 0};
      do {
        pass.gather();
        const bool last = pass.ends_batch();
        const bool looking = row < TILE && step + last < count;
        const unsigned next =
            looking ? run.source(step + last, (last ? 0 : pass.first_row + TILE) + row) : 0;
        pass.forward();
        if (looking)
          run.prefetch(SOURCES[row] = next);
        pass.find_deltas();
        pass.backward();
      } while (TILES > 1 && (pass.first_row += TILE) < pass.rows);
    }
  }

  // No tile spans two METRIC_BLOCKs of rows, so that a call may begin at any of those.
  __device__ __forceinline__ MetricSums score(const unsigned *list, unsigned first, unsigned count,
                                              MetricSums before) const {
    __syncthreads();
    if (THREAD == 0)
      block_state.metrics = before;
#pragma unroll 1
    for (unsigned done = 0, rows; done < count; done += rows) {
      rows = min(min(TILE, METRIC_BLOCK - done % METRIC_BLOCK), count - done);
      if (const unsigned at = first + done + (THREAD < rows ? THREAD : 0); THREAD < TILE)
        SOURCES[THREAD] = list ? list[at] : at;
      __syncthreads();
      const Pass<false> pass{{run, arrays}, rows};
      pass.gather();
      pass.forward();
      for_each_last_row([&](unsigned row, const LastRow<4> &last) {
        const RowMetrics scored = last.scored(run, LABELS[row], TARGETS + row * OUTPUTS);
        if (LANE % 4 == 0)
          ROW_METRICS[row] = scored;
      });
      __syncthreads();
      if (WARP == WARPS - 1)
        add_rows_metrics(rows);
    }
    __syncthreads();
    return block_state.metrics;
  }

  static __device__ __forceinline__ void add_rows_metrics(unsigned rows) {
    MetricSums mine = {};
    for (unsigned row = LANE; row < rows; row += 32)
      mine = add_row_metrics(mine, ROW_METRICS[row], ROW_WEIGHTS[row]);
    const auto add = [](auto &total, auto part) {
      unrolled<5>([&](int k) { part += __shfl_xor_sync(~0u, part, 1 << k); });
      if (LANE == 0)
        total += part;
    };
    MetricSums &all = block_state.metrics;
    add(all.loss, mine.loss), add(all.weighted_loss, mine.weighted_loss);
    add(all.weight, mine.weight), add(all.squares, mine.squares);
    add(all.rows, (unsigned)mine.rows), add(all.known, (unsigned)mine.known);
    add(all.wrong, (unsigned)mine.wrong);
  }
};

#include "backend/cuda/team.cuh"

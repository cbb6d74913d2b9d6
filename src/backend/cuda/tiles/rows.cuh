// A tile of a batch's rows at both ends of the net: their inputs, and their loss, metrics or
// outputs.
#pragma once

#include "backend/cuda/losses.cuh"
#include "backend/cuda/tiles/task.cuh"

// One of a lane's rows of the last value, as LastRow takes it. It begins at output `first`.
template <int TILES> struct FragmentRow {
  struct Output {
    int number, tile, index;
    __device__ operator int() const {
      return number;
    }
  };
  const Fragment *tiles;
  int half, first;

  __device__ __forceinline__ float operator[](Output o) const {
    return tiles[o.tile].at[o.index];
  }
  template <class Work> __device__ __forceinline__ void for_each(Work work) const {
    unrolled<TILES * CHUNKS * 4>([&](int i) {
      const int chunk = i / 4, column = i % 4, number = first + my_column(chunk) + column;
      if (CHUNK * chunk + column < OUTPUTS && number < OUTPUTS)
        work(Output{number, chunk / CHUNKS, Fragment::index(chunk % CHUNKS, half, column)});
    });
  }
};

struct TileRows {
  const Task &task;
  const Run run;
  const unsigned rows;
  unsigned first;      // in the batch or the pass
  unsigned sources[2]; // the numbers in the dataset of the lane's rows

  __device__ __forceinline__ TileRows(const Task &task_, unsigned tile)
      : task(task_), run(task_.run()), rows(task_.rows()) {
    move_to(tile);
  }
  // Rows past the end repeat the first.
  __device__ __forceinline__ void move_to(unsigned tile) {
    first = tile * SIDE;
    const unsigned mine = find_source(first + my_row(LANE % 2));
    unrolled<2>([&](int half) { sources[half] = __shfl_sync(~0u, mine, half, 4); });
  }
  __device__ __forceinline__ unsigned find_source(unsigned row) const {
    if constexpr (TRAINING)
      return run.source(task.step, row);
    const TiledRun &launch = task.launch;
    const GpuMember &member = run.args.member;
    const unsigned position = launch.first + (row < rows ? row : 0) +
                              (launch.take == TAKE_HELD_OUT ? member.training : 0);
    return launch.take != TAKE_ALL && member.rows
               ? ((const unsigned *)(run.memory + member.rows))[position]
               : position;
  }
  __device__ __forceinline__ bool there(int half) const {
    return first + my_row(half) < rows;
  }

  // These fetch into the L2 cache. Two lanes share a row.
  __device__ __forceinline__ unsigned either_source() const {
    return LANE % 2 ? sources[1] : sources[0];
  }
  __device__ __forceinline__ void prefetch_inputs() const {
    constexpr int BYTES = Run::ROW_BYTES;
    unrolled<divide_up(BYTES + 112, 256)>([&](int i) {
      prefetch_line(run.raw(either_source()) + min(256 * i + LANE % 4 / 2 * 128, BYTES - 1));
    });
  }
  __device__ __forceinline__ void prefetch_targets() const {
    if constexpr (TRAINING)
      run.prefetch_targets(either_source());
  }

  // A tile of value 0. Its padding is zero.
  template <int USED = CHUNKS> __device__ __forceinline__ Fragment inputs(unsigned tile) const {
    constexpr unsigned QUADS = divide_up(WIDTH<0>, 4);
    Fragment numbers;
    for_each_quad<USED>([&](int chunk, int half) {
      const unsigned column = tile * SIDE + my_column(chunk);
      const Quad four = run.inputs(sources[half], min(column / 4, QUADS - 1));
      unrolled<4>([&](int i) {
        const float input =
            unit_epilogue<0, TRAINING>(task.params(), first + my_row(half), column + i, four.at[i])
                .value;
        numbers.at[Fragment::index(chunk, half, i)] = column / 4 < QUADS ? input : 0;
      });
    });
    return numbers;
  }

  // Takes the last layer's sums, from output `first_output` on, through its epilogue. In training
  // it then leaves their deltas in their place, and otherwise it stores the rows' results.
  template <int TILES>
  __device__ __forceinline__ void finish(Fragment (&numbers)[TILES], int first_output = 0) const {
    typedef FragmentRow<TILES> Row;
    Fragment results[TILES] = {}, targets[TILES];
    const auto for_each_half = [&](auto work) {
      unrolled<2>([&](int half) { work(half, Row{numbers, half, first_output}); });
    };
    const bool compared = TRAINING || task.launch.scores;
    for_each_half([&](int half, Row row) {
      row.for_each([&](auto o) {
        const Activated activated =
            unit_epilogue<LAYERS, TRAINING>(task.params(), first + my_row(half), o, row[o]);
        numbers[o.tile].at[o.index] = activated.value;
        results[o.tile].at[o.index] = activated.derivative;
        if (!takes_labels(LOSS) && compared)
          targets[o.tile].at[o.index] = __ldg(run.targets(sources[half]) + o);
      });
    });
    if constexpr (TRAINING) {
      float weights[2];
      int labels[2];
      unrolled<2>([&](int half) {
        weights[half] = there(half) ? run.weight(sources[half]) : 0;
        labels[half] = run.label(sources[half]);
      });
      for_each_half([&](int half, Row row) {
        LastRow<4, Row>(row).find_deltas(
            run, labels[half], Row{targets, half}, run.loss_weight(task.step, weights[half]),
            [&](auto o, float delta) { results[o.tile].at[o.index] *= delta; });
      });
      unrolled<TILES>([&](int tile) { numbers[tile] = results[tile]; });
      if constexpr (WEIGHTED) {
        const float sum = warp_sum(LANE % 4 ? 0 : weights[0] + weights[1]);
        if (LANE == 0 && !first_output)
          ((float *)(task.scratch() + WEIGHT_SUMS_AT))[first / CHUNK + MY_WARP] = sum;
      }
    } else {
      char *out = task.own(task.launch.out);
      for_each_half([&](int half, Row row) {
        const LastRow<4, Row> last(row);
        const long at = first + my_row(half);
        if (compared) {
          const RowMetrics metrics =
              last.scored(run, run.any_label(sources[half]), Row{targets, half});
          if (LANE % 4 == 0 && there(half))
            ((RowMetrics *)out)[at] = metrics;
        } else if (there(half)) {
          row.for_each([&](auto o) {
            float *output = (float *)out + at * OUTPUTS + o;
            results[o.tile].at[o.index] = last.output(o);
            if constexpr (OUTPUTS % 4)
              *output = last.output(o);
            else if (o.index == Fragment::index(o.index / 8, half, 3))
              *(Quad *)(output - 3) = results[o.tile].quad(o.index / 8, half);
          });
        }
      });
    }
  }
};

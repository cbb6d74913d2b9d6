// Feeds a cluster its rows. A turn is one of its passes, counted from the start of the launch.
// While it takes one, the raw rows of the next are being copied into shared memory.
#pragma once

#include "backend/cuda/losses.cuh"
#include "backend/cuda/replicas/net.cuh"

constexpr int TURNS_AHEAD = SHAPE_turns_ahead; // whose rows are looked up together
constexpr int SOURCES_AT = SHAPE_sources_at;   // [TURNS_AHEAD][ROWS] row numbers
constexpr int RAW_AT = SHAPE_raw_at, RAW_PITCH = SHAPE_raw_pitch; // [ROWS] rows, or slices of them
constexpr int SCALING_AT = SHAPE_scaling_at;         // of those inputs: their shifts, then scales
constexpr int TRUTH_AT = SHAPE_truth_at;             // [2] of Truth
constexpr int COLUMNS_AT = SHAPE_columns_at;         // [OUTPUTS] of TargetColumn
constexpr int STEP_PARAMS_AT = SHAPE_step_params_at; // [CACHED_STEPS]

// What the loss needs of a pass's rows.
struct Truth {
  float weights[ROWS];                                   // 0 for a row past the end of the batch
  float targets[ROWS][takes_labels(LOSS) ? 1 : OUTPUTS]; // raw, or the bits of a label
};

// A barrier empties the L1 cache, so all that a step reads of its member is in shared memory.
struct Feed : Run {
  static constexpr Replicated V = VALUES[0];
  static constexpr int ALL_QUADS = divide_up(WIDTH<0>, 4), QUADS = V.sliced ? V.quads : ALL_QUADS;

  static __device__ Truth &truth(unsigned turn) {
    return ((Truth *)shared_floats(TRUTH_AT))[turn % 2];
  }
  static __device__ StepParams &step_params(unsigned step) {
    return ((StepParams *)shared_floats(STEP_PARAMS_AT))[step % CACHED_STEPS];
  }
  static __device__ TargetColumn &target_column(int output) {
    return ((TargetColumn *)shared_floats(COLUMNS_AT))[output];
  }
  static __device__ int &source_of(unsigned turn, unsigned row) {
    return ((int *)shared_floats(SOURCES_AT))[turn % TURNS_AHEAD * ROWS + row];
  }

  // The cluster's passes of each step are its own number, and so on by the number of clusters.
  static __device__ unsigned clusters() {
    return LOCAL_UPDATE ? 1 : gridDim.x / CLUSTER;
  }
  static __device__ unsigned first_pass() {
    return LOCAL_UPDATE ? 0 : BLOCK / CLUSTER;
  }

  __device__ void copy_constants() const {
    const int first = first_channel<0>() / 4;
    for (int i = THREAD; SHIFTED && i < QUADS && first + i < ALL_QUADS; i += THREADS) {
      ((Quad *)shared_floats(SCALING_AT))[i] = load_quad(memory + args.member.shifts, first + i);
      ((Quad *)shared_floats(SCALING_AT))[QUADS + i] =
          load_quad(memory + args.member.scales, first + i);
    }
    for (int output = THREAD; !takes_labels(LOSS) && output < OUTPUTS; output += THREADS)
      target_column(output) = Run::target_column(output);
  }

  // Finds the rows of TURNS_AHEAD turns from `first` on. A row past the end of its batch is stored
  // as the complement of one that exists.
  __device__ void look_up(unsigned first) const {
    const unsigned each = divide_up(PASSES - first_pass(), clusters());
    deal<TURNS_AHEAD * ROWS, THREADS, 1>(THREAD, [&](unsigned i) {
      const unsigned turn = first + i / ROWS, step = min(turn / each, args.count - 1);
      const unsigned row = (first_pass() + turn % each * clusters()) * ROWS + i % ROWS;
      source_of(turn, i % ROWS) = source(step, row) ^ (row < batch_rows(step) ? 0 : ~0u);
    });
  }

  // The last warp begins on the inputs and the one before it on the targets, as the first warps
  // have the most other work.
  __device__ void begin_copies(unsigned turn) const {
    constexpr int SIZE = V.sliced ? 4 * ELEMENT : 16, EACH = divide_up(4 * QUADS * ELEMENT, SIZE);
    constexpr int TARGETS = sizeof(Truth::targets[0]) / sizeof(float);
    const auto source_in = [&](unsigned row) {
      return source_of(turn, row) ^ source_of(turn, row) >> 31;
    };
    deal<ROWS * EACH, THREADS, 1>(THREADS - 1 - THREAD, [&](unsigned i) {
      const unsigned row = i / EACH, at = first_channel<0>() * ELEMENT + i % EACH * SIZE;
      if (!V.sliced || at < ROW_BYTES)
        begin_copy<SIZE>(shared_floats(RAW_AT + row * RAW_PITCH + i % EACH * SIZE / 4),
                         raw(source_in(row)) + at);
    });
    deal<ROWS * TARGETS, THREADS, 1>((2 * THREADS - 33 - THREAD) % THREADS, [&](unsigned i) {
      const unsigned row = i / TARGETS, source = source_in(row);
      begin_copy<4>(&truth(turn).targets[row][i % TARGETS], takes_labels(LOSS)
                                                                ? (const float *)label_at(source)
                                                                : targets(source) + i % TARGETS);
      if (WEIGHTED && i % TARGETS == 0)
        begin_copy<4>(&truth(turn).weights[row], weight_at(source), source_of(turn, row) >= 0);
      else if (i % TARGETS == 0)
        truth(turn).weights[row] = source_of(turn, row) >= 0;
    });
  }

  // Makes value 0 of the raw rows. An image goes from NCHW to NHWC.
  __device__ void scale_inputs(const StepParams &params, unsigned first_row) const {
    constexpr int WORKERS = LOCAL_UPDATE ? THREADS : THREADS - 32; // the first warp is at a barrier
    if (THREAD < THREADS - WORKERS)
      return;
    deal<ROWS * QUADS, WORKERS, 2>(THREADS - 1 - THREAD, [&](unsigned i) {
      const unsigned row = i / QUADS, quad = i % QUADS, first = first_channel<0>() + 4 * quad;
      const float *from = shared_floats(RAW_AT + row * RAW_PITCH);
      const Quad *scaling = (const Quad *)shared_floats(SCALING_AT) + quad;
      const Quad shifts = SHIFTED ? scaling[0] : Quad{}, scales = SHIFTED ? scaling[QUADS] : Quad{};
      Quad inputs = ELEMENT == 1 ? Quad{from[quad]} : ((const Quad *)from)[quad];
      const unsigned bytes = __float_as_uint(inputs.at[0]);
#pragma unroll
      for (int k = 0; k < 4; k++) {
        const float input = ELEMENT == 1 ? byte_of(bytes, k) : inputs.at[k];
        inputs.at[k] = unit_epilogue<0>(params, first_row + row, first + k,
                                        SHIFTED ? scale_input(input, shifts.at[k], scales.at[k])
                                                : input * args.member.scale)
                           .value;
        if constexpr (is_conv(1)) {
          constexpr unsigned PLANE = WIDTH<0> / V.channels;
          const int channel = (first + k) / PLANE, place = (first + k) % PLANE;
          const Spot spot = {(int)row, place / V.full_width, place % V.full_width, channel};
          if (channel < V.channels && spot.y < V.height && spot.x < V.width)
            *spot.in(V.values) = inputs.at[k];
        }
      }
      if constexpr (!is_conv(1))
        ((Quad *)address_in(V.values, row))[quad] = inputs;
    });
  }
};

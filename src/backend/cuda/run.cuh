// What the resident kernels ask of a member's run: its batches and their rows.
#pragma once

#include "backend/cuda/copies.cuh"
#include "backend/cuda/shape.cuh"

// Loads a quad from memory that the kernel does not write.
FORMULA Quad load_quad(const char *quads, unsigned index) {
  const float4 four = __ldg((const float4 *)quads + index);
  return {four.x, four.y, four.z, four.w};
}

// A member's run of steps, which are counted from the start of the launch.
struct Run {
  char *memory;
  const char *data;
  const ResidentRun &args;

  __device__ float *state() const {
    return (float *)(memory + args.state);
  }
  __device__ unsigned batch_rows(unsigned step) const {
    return min(BATCH, args.member.training - (args.first + step) * BATCH);
  }
  __device__ StepParams params(unsigned step) const {
    return make_step_params(OPTIMIZER, args.member.hyperparameters, args.member.seed, args.epoch,
                            (args.member.training + BATCH - 1) / BATCH, args.first + step);
  }

  // The number in the dataset of a batch's row. One past the end repeats the batch's first.
  __device__ unsigned source(unsigned step, unsigned row) const {
    unsigned position = (args.first + step) * BATCH + (row < batch_rows(step) ? row : 0);
    if (args.shuffle)
      position = shuffled(args.shuffle_key, args.member.training, position);
    return args.member.rows ? ((const unsigned *)(memory + args.member.rows))[position] : position;
  }
  __device__ const int *label_at(unsigned source) const {
    return (const int *)(data + args.data.labels) + source;
  }
  __device__ const float *weight_at(unsigned source) const {
    return (const float *)(data + args.data.weights) + source;
  }
  __device__ int label(unsigned source) const {
    return takes_labels(LOSS) ? *label_at(source) : 0;
  }
  __device__ float weight(unsigned source) const {
    return WEIGHTED ? *weight_at(source) : 1;
  }
  __device__ const float *targets(unsigned source) const {
    return (const float *)(data + args.data.targets) + (Offset)source * OUTPUTS;
  }
  __device__ TargetColumn target_column(int output) const {
    const auto own = [&](Offset array) { return __ldg((const float *)(memory + array) + output); };
    return {own(args.member.target_shifts), own(args.member.target_scales),
            loss_argument(LOSS) ? own(args.member.loss_arguments) : args.member.label_smoothing};
  }

  // Rows that are scored need not have what the training rows have. Each is 0 if they lack it.
  __device__ int any_label(unsigned source) const {
    return args.data.labels ? __ldg(label_at(source)) : 0;
  }
  __device__ float any_weight(unsigned source) const {
    return args.data.weights ? __ldg(weight_at(source)) : 0;
  }

  static constexpr int ROW_BYTES = divide_up(WIDTH<0> * ELEMENT, 16) * 16;
  __device__ const char *raw(unsigned source) const {
    return data + (Offset)source * ROW_BYTES;
  }
  // Four of a row's inputs, scaled. Those past its end are 0.
  __device__ Quad inputs(unsigned source, unsigned quad) const {
    Quad four;
    if constexpr (ELEMENT == 1) {
      const unsigned word = __ldg((const unsigned *)raw(source) + quad);
      unrolled<4>([&](int i) { four.at[i] = byte_of(word, i); });
    } else {
      four = load_quad(raw(source), quad);
    }
    const Quad shifts = SHIFTED ? load_quad(memory + args.member.shifts, quad) : Quad{},
               scales = SHIFTED ? load_quad(memory + args.member.scales, quad) : Quad{};
    unrolled<4>([&](int i) {
      four.at[i] = SHIFTED ? scale_input(four.at[i], shifts.at[i], scales.at[i])
                           : four.at[i] * args.member.scale;
    });
    return four;
  }
  __device__ float input(unsigned source, unsigned column) const {
    const float input = ELEMENT == 1 ? __ldg((const unsigned char *)raw(source) + column)
                                     : __ldg((const float *)raw(source) + column);
    const auto own = [&](Offset array) { return __ldg((const float *)(memory + array) + column); };
    return SHIFTED ? scale_input(input, own(args.member.shifts), own(args.member.scales))
                   : input * args.member.scale;
  }
  // These prefetch into the L2 cache.
  __device__ void prefetch_targets(unsigned source) const {
    if constexpr (takes_labels(LOSS))
      prefetch_line(label_at(source));
    else
      prefetch_line(targets(source));
    if constexpr (WEIGHTED)
      prefetch_line(weight_at(source));
  }
  __device__ void prefetch(unsigned source) const {
    for (int at = 0; at < ROW_BYTES + 112; at += 128)
      prefetch_line(raw(source) + min(at, ROW_BYTES - 1));
  }

  // A batch's total weight is known only once all its rows are in. So a weighted row's loss is
  // scaled by its own weight, and the gradients are divided by the total.
  __device__ float loss_weight(unsigned step, float weight) const {
    if (WEIGHTED)
      return weight;
    return weight * (batch_rows(step) == BATCH ? 1.0f / BATCH : 1.0f / batch_rows(step));
  }
};

// How many rows a member has of a part, which is a TAKE_ value.
FORMULA unsigned rows_taken(const GpuMember &member, const GpuRows &data, int take) {
  return take == TAKE_ALL ? data.rows : take == TAKE_HELD_OUT ? member.held_out : member.training;
}

FORMULA void begin_epoch(ResidentRun &args, Key epoch, unsigned first_step) {
  args.epoch = epoch;
  args.first = first_step;
  if (args.shuffle)
    args.shuffle_key = shuffle_key(args.member.seed, epoch);
}

// What both resident kernels ask of a run: its batches, and each row's loss.
#pragma once

#include "backend/cuda/exchange.cuh"

// Steps are counted from the start of the launch.
struct Run {
  char *memory;
  const char *data;
  const ResidentRun &is;

  __device__ float *state() const {
    return (float *)(memory + is.state);
  }
  __device__ unsigned batch_rows(unsigned step) const {
    return min(BATCH, is.member.training - (is.first + step) * BATCH);
  }
  __device__ Pace pace(unsigned step) const {
    return pace_of(RULE, is.member.optimizer, is.member.seed, is.epoch,
                   (is.member.training + BATCH - 1) / BATCH, is.first + step);
  }

  // The number in the dataset of a batch's row. One past the end repeats the batch's first.
  __device__ unsigned source(unsigned step, unsigned row) const {
    unsigned position = (is.first + step) * BATCH + (row < batch_rows(step) ? row : 0);
    if (is.shuffle)
      position = shuffled(is.shuffle_key, is.member.training, position);
    return is.member.rows ? ((const unsigned *)(memory + is.member.rows))[position] : position;
  }
  __device__ int label(unsigned source) const {
    return LOSS == LOSS_CROSS_ENTROPY ? ((const int *)(data + is.data.labels))[source] : 0;
  }
  __device__ float weight(unsigned source) const {
    return WEIGHTED ? ((const float *)(data + is.data.weights))[source] : 1;
  }
  __device__ const float *targets(unsigned source) const {
    return (const float *)(data + is.data.targets) + (Offset)source * OUTPUTS;
  }
  __device__ float scale_target(float raw, int output) const {
    return scale_input(raw, __ldg((const float *)(memory + is.member.target_shifts) + output),
                       __ldg((const float *)(memory + is.member.target_gains) + output));
  }

  // A batch's total weight is known only once all its rows are in. So a weighted row's share is
  // its weight, and the gradients are divided by the total.
  __device__ float share(unsigned step, float weight) const {
    return WEIGHTED ? weight : row_share(weight, (float)batch_rows(step));
  }
};

// A warp calls emit(output, d loss / d value) for one row of the last value. target(output) is
// scaled.
template <class Target, class Emit>
FORMULA void find_loss_deltas(const float *values, int label, Target target, float share,
                              Emit emit) {
  constexpr bool SOFTMAX = LOSS == LOSS_CROSS_ENTROPY || LOSS == LOSS_MSE_OF_SOFTMAX;
  float top = values[0], total = 0, mean = 0;
  if constexpr (SOFTMAX) {
    deal<OUTPUTS, 32>(LANE, [&](int o) { top = fmaxf(top, values[o]); });
    top = warp_max<OUTPUTS>(top);
    deal<OUTPUTS, 32>(LANE, [&](int o) { total += softmax_term(values[o], top); });
    total = warp_sum<OUTPUTS>(total);
  }
  // Dividing a number near the least float takes a slow path, which a confident net would often
  // meet.
  const auto output = [&](int o) {
    return SOFTMAX ? fmaxf(softmax_term(values[o], top), 1e-25f) / total : values[o];
  };
  const auto delta = [&](int o) {
    if constexpr (LOSS == LOSS_CROSS_ENTROPY)
      return cross_entropy_back(output(o), o == label, share);
    else
      return output_loss_back(LOSS, output(o), target(o), share * (1.0f / OUTPUTS));
  };
  if constexpr (LOSS == LOSS_MSE_OF_SOFTMAX) {
    deal<OUTPUTS, 32>(LANE, [&](int o) { mean += output(o) * delta(o); });
    mean = warp_sum<OUTPUTS>(mean);
  }
  deal<OUTPUTS, 32>(LANE, [&](int o) {
    emit(o, LOSS == LOSS_MSE_OF_SOFTMAX ? softmax_back(output(o), delta(o), mean) : delta(o));
  });
}

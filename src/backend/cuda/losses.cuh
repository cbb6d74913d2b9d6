// The loss of one row of the last value: its deltas in a step, or its row metrics. LANES
// neighbouring threads share the row, and every thread of their warp makes the call.
#pragma once

#include "backend/cuda/run.cuh"
#include "backend/row_metrics.h"

// A row whose outputs are in order in an array, and are dealt among the lanes.
template <int LANES> struct DealtRow {
  const float *numbers;

  __device__ __forceinline__ DealtRow(const float *row) : numbers(row) {}
  __device__ __forceinline__ float operator[](int o) const {
    return numbers[o];
  }
  // A lone thread has the row in registers, which only constants can index.
  template <class Work> __device__ __forceinline__ void for_each(Work work) const {
    deal<OUTPUTS, LANES, LANES == 1 ? OUTPUTS : 4>(LANE % LANES, work);
  }
};

// A row of up to 32 outputs, each in a register of its own lane.
struct LaneRow {
  float number;

  __device__ __forceinline__ float operator[](int) const {
    return number;
  }
  template <class Work> __device__ __forceinline__ void for_each(Work work) const {
    if (LANE < OUTPUTS)
      work(LANE);
  }
};

template <int LANES, class Row = DealtRow<LANES>> struct LastRow {
  static constexpr bool SOFTMAX = has_softmax(LOSS);
  static constexpr int BUSY = OUTPUTS < LANES ? OUTPUTS : LANES;
  Row values;
  float top, total;

  template <class Term> __device__ __forceinline__ float sum(Term term) const {
    float mine = 0;
    values.for_each([&](auto o) { mine += term(o); });
    return warp_sum<BUSY>(mine);
  }
  template <class Term> __device__ __forceinline__ float largest(Term term) const {
    float mine = -__int_as_float(0x7f800000);
    values.for_each([&](auto o) { mine = fmaxf(mine, term(o)); });
    return warp_max<BUSY>(mine);
  }

  __device__ __forceinline__ LastRow(Row row) : values(row) {
    top = largest([&](auto o) { return values[o]; });
    total = SOFTMAX ? sum([&](auto o) { return softmax_term(values[o], top); }) : 1;
  }

  template <class Output> __device__ __forceinline__ float output(Output o) const {
    return SOFTMAX ? real_divide(softmax_term(values[o], top), total) : values[o];
  }

  // Calls emit(output, d loss / d value), through any softmax gradient. `targets` are raw.
  template <class AnyRun, class Emit>
  __device__ __forceinline__ void find_deltas(const AnyRun &run, int label, Row targets,
                                              float loss_weight, Emit emit) const {
    const auto delta = [&](auto o) {
      if constexpr (takes_labels(LOSS))
        return cross_entropy_backward(
            output(o), smoothed(o == label, run.args.member.label_smoothing, 1.0f / OUTPUTS),
            loss_weight);
      else
        return target_delta(LOSS, output(o), targets[o], run.target_column(o),
                            loss_weight * (1.0f / OUTPUTS));
    };
    const float mean =
        passes_through_softmax(LOSS) ? sum([&](auto o) { return output(o) * delta(o); }) : 0;
    values.for_each([&](auto o) {
      emit(o,
           passes_through_softmax(LOSS) ? softmax_backward(output(o), delta(o), mean) : delta(o));
    });
  }

  // The row's metrics, in its first lane. `label` is 0 if the rows have none.
  __device__ __forceinline__ RowMetrics scored(const Run &run, int label, Row targets) const {
    RowMetrics metrics = {0, 0, 0, label};
    float wrong = 0;
    if constexpr (takes_labels(LOSS)) {
      metrics.loss =
          cross_entropy(sum([&](auto o) { return o == label ? values[o] : 0; }), top, total);
    } else {
      const auto error = [&](auto o) {
        return output_error(LOSS, SHAPE_log_targets, output(o), targets[o], run.target_column(o),
                            run.args.member.middle, run.args.member.error_scale);
      };
      metrics.loss = sum([&](auto o) { return error(o).loss; }) / OUTPUTS;
      metrics.squares = run.args.data.labels ? 0 : sum([&](auto o) { return error(o).square; });
      wrong = sum([&](auto o) { return error(o).wrong; });
    }
    const float first_top = -largest([&](auto o) { return values[o] < top ? -OUTPUTS : -(int)o; });
    metrics.answer = !run.args.data.labels      ? wrong > 0
                     : OUTPUTS == 1 && !SOFTMAX ? top > 0
                                                : (int)first_top;
    return metrics;
  }
};

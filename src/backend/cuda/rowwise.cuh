// Skip connections and layernorm (math/rowwise.h), for the kernels in which a block holds whole
// rows. LANES neighbouring threads share a row, and every thread of their warp makes the call.
#pragma once

#include "backend/cuda/shape.cuh"

// One row's operands of the operation that makes VALUE. Those that it lacks are never read.
template <int VALUE, class Parameters = const float *> struct RowOperands {
  const float *in, *other, *deltas;
  Parameters weights, biases;

  // Calls emit(unit, the sum before the epilogue), or if BACKWARDS emit(unit, d loss / d in).
  template <int LANES, bool BACKWARDS, class Emit>
  __device__ __forceinline__ void compute(Emit emit) const {
    constexpr int KIND = ROWWISE_FORMULA<VALUE>;
    const auto for_each_unit = [&](auto work) {
      deal<WIDTH<VALUE>, LANES, 8>(LANE % LANES, [&](unsigned unit) {
        work(unit, RowwiseOperands{in[unit], other[unit], AFFINE<VALUE> ? weights[unit] : 1,
                                   AFFINE<VALUE> && BIASED ? biases[unit] : 0,
                                   BACKWARDS ? deltas[unit] : 0});
      });
    };
    Statistics found = {};
    unrolled<statistic_count(KIND, BACKWARDS)>([&](int stage) {
      float sum = 0;
      for_each_unit(
          [&](unsigned, RowwiseOperands x) { sum += rowwise_term(KIND, stage, x, found); });
      found.at[stage] =
          rowwise_statistic(KIND, stage, warp_sum<LANES>(sum) * (1.0f / WIDTH<VALUE>));
    });
    for_each_unit([&](unsigned unit, RowwiseOperands x) {
      emit(unit, BACKWARDS ? rowwise_backward(KIND, x, found) : rowwise_forward(KIND, x, found));
    });
  }
};

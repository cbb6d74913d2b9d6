// A dense layer's matmuls for the rows of a pass, with the block's weights.
#pragma once

#include "backend/cuda/replicas/net.cuh"
#include "backend/cuda/replicas/split.cuh"

// sums[c] += the sum over k of in[k] * weights[c][k], or in the backward pass weights[k][c].
template <bool FORWARDS>
FORMULA void add_product(float (&sums)[4], Quad in, const Quad (&weights)[4]) {
#pragma unroll
  for (int i = 0; i < 16; i++)
    sums[i % 4] = fmaf(in.at[i / 4], FORWARDS ? weights[i % 4].at[i / 4] : weights[i / 4].at[i % 4],
                       sums[i % 4]);
}

// in * weights^T, or in the backward pass delta * weights. A thread has one quad of the result in
// every GROUPSth row. Shared memory serves two neighbouring lanes that read one quad in the time of
// one, so where it can, a lane shares its weights with one neighbour and its rows with another.
// Calls emit(row, first column, a vector of sums).
template <int VALUE, bool FORWARDS, class Emit> FORMULA void multiply(Emit emit) {
  static constexpr Replicated V = VALUES[VALUE];
  constexpr Strides IN = FORWARDS ? VALUES[VALUE - 1].value_operand : V.delta_operand;
  constexpr int TALL = (FORWARDS ? V.forward : V.backward).size, GROUPS = divide_up(ROWS, TALL);
  constexpr int LANES = (FORWARDS ? V.forward : V.backward).lanes;
  constexpr int TERMS = FORWARDS ? V.inputs : V.units, RESULTS = FORWARDS ? V.units : V.inputs;
  constexpr int PAIR = LANES < 8 && GROUPS % 2 == 0 ? 2 : 1;
  // Lanes that take runs of four terms read different banks.
  constexpr int RUN = PAIR > 1 && TERMS % (4 * LANES) == 0 ? 4 : 1;
  constexpr int UNROLLED = RUN > 1 ? 1 : TALL <= 2 ? 4 : 2;
  for_each_task<RESULTS * GROUPS, LANES>([&](Task task, bool there) {
    const int result = task.number / PAIR % RESULTS, first = task.lane * RUN;
    const int top = task.number / PAIR / RESULTS * PAIR + task.number % PAIR;
    const Weights<VALUE> weights(FORWARDS ? result : first, FORWARDS ? first : result);
    const Quad *in = (const Quad *)address_in(IN, top) + first;
    const int last = ROWS % TALL && top + (TALL - 1) * GROUPS >= ROWS ? 0 : (TALL - 1) * GROUPS;
    Tile<TALL, 4> sums = {};
    for_each_term<TERMS / RUN, LANES, UNROLLED>(task.lane, [&](int offset) {
#pragma unroll
      for (int next = 0; next < RUN; next++) {
        const int term = RUN * offset + next;
        Quad tile[4];
#pragma unroll
        for (int i = 0; i < 4; i++)
          tile[i] = weights.at(i, FORWARDS ? term : 0, FORWARDS ? 0 : term);
#pragma unroll
        for (int r = 0; r < TALL; r++)
          add_product<FORWARDS>(
              sums.at[r], (in + (r < TALL - 1 ? r * GROUPS : last) * (IN.row / 4))[term], tile);
      }
    });
    emit_totals<LANES>(sums, there, [&](int r, int column, const auto &totals) {
      if (ROWS % TALL == 0 || top + r * GROUPS < ROWS)
        emit(top + r * GROUPS, 4 * result + column, as_vector(totals));
    });
  });
}

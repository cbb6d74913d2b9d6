// The forward and backward passes of a cluster's rows.
#pragma once

#include "backend/cuda/replicas/cluster.cuh"
#include "backend/cuda/replicas/conv.cuh"
#include "backend/cuda/replicas/feed.cuh"
#include "backend/cuda/replicas/weights.cuh"
#include "backend/cuda/rowwise.cuh"

constexpr int COLUMN = SHAPE_column;                 // rows of what is published, padded with zeros
constexpr int ROW_WEIGHTS_AT = SHAPE_row_weights_at; // [PASSES * ROWS] in the exchange

// The lanes that share a row of `width` numbers: the least power of two that gives each one or
// none.
constexpr int lanes_for(int width) {
  return width > 16 ? 32 : width > 1 ? 2 * lanes_for(divide_up(width, 2)) : 1;
}

// Calls work(row, there) with LANES neighbouring threads for each of the block's rows of a value,
// in whole warps.
template <int VALUE, int LANES, class Work> FORMULA void for_each_row(Work work) {
  deal<divide_up(rows_of(VALUES[VALUE]) * LANES, 32) * 32, THREADS, 1>(THREAD, [&](unsigned i) {
    const int row = own_row<VALUE>(i / LANES);
    work(min(row, ROWS - 1), row < ROWS);
  });
}

struct Pass {
  const Feed &feed;
  float *exchange;
  unsigned step, turn, number; // of the pass in its step

  template <int VALUE, int COUNT>
  __device__ __forceinline__ void store_epilogue(Spot spot, Floats<COUNT> sums,
                                                 float derivative = 1) const {
    constexpr Replicated V = VALUES[VALUE];
    Floats<COUNT> derivatives;
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      const int channel = first_channel<VALUE>() + spot.channel + i;
      const Activated activated =
          unit_epilogue<VALUE>(feed.step_params(step), number * ROWS + spot.row,
                               (spot.y * V.full_width + spot.x) * V.channels + channel, sums.at[i]);
      const bool real =
          V.channels == 4 * V.quads * (V.sliced ? CLUSTER : 1) || channel < V.channels;
      sums.at[i] = real ? activated.value : 0;
      derivatives.at[i] = real ? activated.derivative * derivative : 0;
    }
    *(Floats<COUNT> *)spot.in(V.values) = sums;
    *(Floats<COUNT> *)spot.in(V.deltas) = derivatives;
  }

  template <int VALUE, int COUNT>
  static __device__ __forceinline__ void chain_derivative(Spot spot, Floats<COUNT> sums) {
    Floats<COUNT> &deltas = *(Floats<COUNT> *)spot.in(VALUES[VALUE].deltas);
    const Floats<COUNT> derivatives = deltas;
#pragma unroll
    for (int i = 0; i < COUNT; i++)
      sums.at[i] *= derivatives.at[i];
    deltas = sums;
  }

  // A row-wise operation, or a lone activation. Calls emit(spot, a vector of one result).
  template <int VALUE, bool BACKWARDS, class Emit> static __device__ void cheap_layer(Emit emit) {
    constexpr Strides IN = VALUES[VALUE - 1].values, DELTAS = VALUES[VALUE].deltas;
    constexpr Strides SECOND =
        BACKWARDS ? VALUES[OTHER<VALUE>].deltas : VALUES[OTHER<VALUE>].values;
    if constexpr (ROWWISE<VALUE>)
      for_each_row<VALUE, 32>([&](int row, bool) {
        RowOperands<VALUE, AffineVector<VALUE>>{
            address_in(IN, row), address_in(SECOND, row), address_in(DELTAS, row), {false}, {true}}
            .template compute<32, BACKWARDS>([&](int unit, float result) {
              emit(Spot{row, 0, 0, unit}, Floats<1>{result});
            });
      });
    else
      deal<ROWS * WIDTH<VALUE>, THREADS, 1>(THREAD, [&](unsigned i) {
        const Spot spot = {(int)(i / WIDTH<VALUE>), 0, 0, (int)(i % WIDTH<VALUE>)};
        emit(spot, Floats<1>{*spot.in(BACKWARDS ? DELTAS : IN)});
      });
  }

  template <int VALUE> __device__ __forceinline__ void forward() const {
    static constexpr Replicated V = VALUES[VALUE];
    const auto epilogue = [&](Spot spot, auto sums, float derivative = 1) {
      store_epilogue<VALUE>(spot, sums, derivative);
    };
    if constexpr (V.split == BY_OUTPUTS && V.forward_message)
      gather<VALUE - 1, VALUE, V.forward_message>(turn, VALUES[VALUE - 1].values,
                                                  VALUES[VALUE - 1].value_operand);
    wait_for_weights<VALUE>(step);
    if constexpr (is_conv(VALUE))
      Convolution<VALUE>::forward(epilogue);
    else if constexpr (DENSE<VALUE>)
      multiply<VALUE, true>([&](int row, int column, auto sums) {
        const auto biases = biases_of<VALUE, sizeof sums / sizeof(float)>(column);
#pragma unroll
        for (int i = 0; i < sizeof sums / sizeof(float); i++)
          sums.at[i] += V.split == BY_INPUTS && RANK ? -0.0f : biases.at[i];
        if constexpr (V.split == BY_INPUTS)
          *(decltype(sums) *)outbox<VALUE>({row, 0, 0, column}) = sums;
        else
          epilogue({row, 0, 0, column}, sums);
      });
    else
      cheap_layer<VALUE, false>(epilogue);
    if constexpr (V.split == BY_INPUTS)
      reduce<VALUE, VALUE, V.forward_message>(turn, epilogue);
    __syncthreads();
    if constexpr (VALUE < LAYERS)
      forward<VALUE + 1>();
  }

  __device__ __forceinline__ void find_loss_deltas() const {
    const Truth &truth = feed.truth(turn);
    for_each_row<LAYERS, lanes_for(OUTPUTS)>([&](int row, bool there) {
      LastRow<lanes_for(OUTPUTS)>(address_in(VALUES[LAYERS].values, row))
          .find_deltas(feed, __float_as_int(*truth.targets[row]), truth.targets[row],
                       feed.loss_weight(step, truth.weights[row]), [&](int output, float delta) {
                         if (there)
                           chain_derivative<LAYERS>({row, 0, 0, output}, Floats<1>{delta});
                       });
    });
  }

  // From a value's deltas to those of the one before.
  template <int VALUE> __device__ __forceinline__ void backward() const {
    static constexpr Replicated V = VALUES[VALUE];
    const auto chain = [](Spot spot, auto sums) { chain_derivative<VALUE - 1>(spot, sums); };
    const auto emit = [&](Spot spot, auto sums) {
      if constexpr (V.split == BY_OUTPUTS)
        *(decltype(sums) *)outbox<VALUE - 1>(spot) = sums;
      else
        chain(spot, sums);
    };
    __syncthreads();
    if constexpr (V.split == BY_INPUTS && V.backward_message)
      gather<VALUE, VALUE, V.backward_message>(turn, V.deltas, V.delta_operand);
    if constexpr (is_conv(VALUE))
      Convolution<VALUE>::find_gradients(LOCAL_UPDATE ? shared_floats(PARTIALS_AT)
                                                      : exchange + PARTIALS_AT +
                                                            (number * CLUSTER + RANK) * FILTERS);
    if constexpr (VALUE > first_trained()) {
      if constexpr (V.filter.sparse)
        Convolution<VALUE>::backward_from_argmax(emit);
      else if constexpr (is_conv(VALUE))
        Convolution<VALUE>::backward(emit);
      else if constexpr (DENSE<VALUE>)
        multiply<VALUE, false>([&](int row, int column, auto sums) {
          Spot spot = is_conv(VALUE - 1) ? spot_of<VALUE - 1>(column) : Spot{0, 0, 0, column};
          spot.row = row;
          emit(spot, sums);
        });
      else
        cheap_layer<VALUE, true>(emit);
      if constexpr (V.split == BY_OUTPUTS)
        reduce<VALUE - 1, VALUE, V.backward_message>(turn, chain);
      backward<VALUE - 1>();
    }
  }

  // Copies the values or the deltas that the update needs to the exchange. Blocks share the rows of
  // a whole value, and the last threads do the work.
  template <bool DELTAS, int VALUE = DELTAS> __device__ __forceinline__ void publish() const {
    constexpr Replicated V = VALUES[VALUE];
    if constexpr (DELTAS ? V.all_deltas : V.all_values) {
      constexpr int QUADS = places_of(V) * V.quads, SHARERS = V.sliced ? 1 : CLUSTER;
      Quad *to = (Quad *)(exchange + (DELTAS ? V.all_deltas : V.all_values));
      constexpr int EACH = divide_up(ROWS, SHARERS);
      // Each value's stores begin at another warp, which spreads them.
      deal<EACH * QUADS, THREADS, 1>(
          (2 * THREADS - 1 - THREAD - VALUE * 64 % THREADS) % THREADS, [&](unsigned i) {
            const unsigned row = i % EACH * SHARERS + RANK % SHARERS, quad = i / EACH;
            if (ROWS % SHARERS == 0 || row < ROWS)
              to[(RANK / SHARERS * QUADS + quad) * COLUMN + number * ROWS + row] =
                  ((const Quad *)address_in(DELTAS ? V.deltas : V.values, row))[quad];
          });
    }
    if constexpr (VALUE < LAYERS)
      publish<DELTAS, VALUE + 1>();
  }

  __device__ __forceinline__ void go() const {
    forward<1>();
    find_loss_deltas();
    publish<false>();
    if constexpr (WEIGHTED && !LOCAL_UPDATE)
      deal<ROWS, THREADS, 1>(THREAD, [&](unsigned row) {
        if (!RANK)
          exchange[ROW_WEIGHTS_AT + number * ROWS + row] = feed.truth(turn).weights[row];
      });
    backward<LAYERS>();
    publish<true>();
  }
};

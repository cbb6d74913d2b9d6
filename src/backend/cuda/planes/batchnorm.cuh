// Batch normalisation (math/batchnorm.h) as a source. Part of pointwise.cu.
//
// The sink before it left each block's sums. Every block adds those up for its own octet, a warp
// for each channel, and the first block of an octet also stores its statistics or updates its
// parameters.
#pragma once

__shared__ __align__(16) struct {
  float means[OCTET], scales[OCTET], weights[OCTET], biases[OCTET];
  float mean_products[OCTET], mean_deltas[OCTET];
} norms;

FORMULA float &channel_tensor(PARAMETERS, int tensor, int channel) {
  return MINE(float, state)[op.weights + tensor * OWN.channels + channel];
}

template <> struct SourceOf<STAGE_BATCHNORM, FORWARD> : Source {
  __device__ __forceinline__ Split fetch(STAGE_PARAMETERS, unsigned pixel) const {
    return VALUE_OF(stages.before).load(octet, pixel);
  }

  __device__ __forceinline__ void prepare(STAGE_PARAMETERS, unsigned rows, bool first_split) {
    const int channel = min(OCTET * octet + WARP, OWN.channels - 1);
    const bool padding = OCTET * octet + WARP >= OWN.channels;
    const float weight = channel_tensor(ARGUMENTS, 0, channel), bias = bias_of(ARGUMENTS, channel);
    float &running_mean = channel_tensor(ARGUMENTS, BATCHNORM_MEAN, channel);
    float &running_variance = channel_tensor(ARGUMENTS, BATCHNORM_VARIANCE, channel);
    const Total count = rows * OWN.places;
    Standard standard;
    if (OWN.by_batch && count > 1) {
      Total totals[2];
      add_splits(AT(Total, stages.before.sums), stages.before.splits[FORWARD], channel, totals);
      const Total mean = totals[0] / count, squares = fma(-mean, totals[0], totals[1]);
      const float variance = squares < 0 ? 0 : squares / count;
      standard = standard_of(mean, variance);
      if (first_split && LANE == 0 && !padding) {
        running_mean = moved_towards(running_mean, mean, op.momentum);
        running_variance =
            moved_towards(running_variance, variance * (count / (count - 1)), op.momentum);
      }
    } else {
      standard = standard_of(running_mean, running_variance);
    }
    if (LANE)
      return;
    norms.means[WARP] = standard.mean, norms.scales[WARP] = standard.scale;
    norms.weights[WARP] = padding ? 0 : weight, norms.biases[WARP] = padding ? 0 : bias;
    if (OWN.trained && first_split) {
      float *statistics = AT(float, stages.own.statistics) + OCTET * octet + WARP;
      statistics[0] = standard.mean, statistics[PADDED] = standard.scale;
      statistics[2 * PADDED] = norms.weights[WARP];
    }
  }

  __device__ __forceinline__ Octet make(const Split &split) const {
    Octet numbers = join_parts(split);
    unrolled<OCTET>([&](int c) {
      numbers.at[c] = fmaf(standardized({norms.means[c], norms.scales[c]}, numbers.at[c]),
                           norms.weights[c], norms.biases[c]);
    });
    return numbers;
  }
};

// The backward pass also updates the weights and biases, so it reads the copy of the weights that
// the forward pass left.
template <> struct SourceOf<STAGE_BATCHNORM, BACKWARD> : Source {
  struct Fetched {
    Split in, delta;
  };
  __device__ __forceinline__ Fetched fetch(STAGE_PARAMETERS, unsigned pixel) const {
    return {VALUE_OF(stages.before).load(octet, pixel), DELTAS_OF(stages.own).load(octet, pixel)};
  }

  __device__ __forceinline__ void prepare(STAGE_PARAMETERS, unsigned rows, bool first_split) {
    const int channel = OCTET * octet + WARP;
    const float *statistics = AT(float, stages.own.statistics) + channel;
    const float mean = statistics[0], scale = statistics[PADDED], weight = statistics[2 * PADDED];
    Total totals[2];
    add_splits(AT(Total, stages.own.sums), stages.own.splits[BACKWARD],
               min(channel, OWN.channels - 1), totals);
    const float gradients[] = {(float)totals[1] * scale, (float)totals[0]};
    const float count = rows * OWN.places;
    if (LANE == 0) {
      norms.means[WARP] = mean, norms.scales[WARP] = scale, norms.weights[WARP] = weight;
      norms.mean_products[WARP] = count > 1 ? gradients[0] / count : 0;
      norms.mean_deltas[WARP] = count > 1 ? gradients[1] / count : 0;
    }
    if (LANE < 2 && first_split && rows && channel < OWN.channels)
      apply_update(ARGUMENTS, channel, LANE, LANE ? gradients[1] : gradients[0]);
  }

  __device__ __forceinline__ Octet make(const Fetched &fetched) const {
    const Octet in = join_parts(fetched.in);
    Octet numbers = join_parts(fetched.delta);
    unrolled<OCTET>([&](int c) {
      numbers.at[c] =
          batchnorm_backward_of({norms.means[c], norms.scales[c]}, norms.weights[c], in.at[c],
                                numbers.at[c], norms.mean_products[c], norms.mean_deltas[c]);
    });
    return numbers;
  }
};

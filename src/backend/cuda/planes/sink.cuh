// The sink is the epilogue of every kernel. It takes the numbers an octet at a time.
//
// Forward they are a stage's sums. It adds the skip connection, applies the epilogue, and stores
// the value. Backward they are d loss / d value of the stage before. It adds the skip connection's
// gradient, multiplies by the activation derivatives, and stores the deltas, through any fused
// pool. Either way it adds up what a batchnorm or a bias needs of each channel: forward x and x^2,
// and backward delta and delta * (the batchnorm's input - its mean).
#pragma once

#include "backend/cuda/planes/planes.cuh"

constexpr StageShape MADE = PASS == FORWARD ? OWN : BEFORE;
constexpr bool SUMS_CHANNELS = sums_channels(MADE, PASS);
constexpr bool NEEDS_MEANS = PASS == BACKWARD && MADE.kind == STAGE_BATCHNORM;
#define MADE_MEMORY (PASS == FORWARD ? stages.own : stages.before)

// The eight lanes with the same LANE % 4 share an octet, and this is the total of one's channel,
// which is number LANE / 4.
struct ChannelTotals {
  Total at[2];
};

// The four pixels under a fused pool's result, and which of them each channel's delta goes to.
FORMULA void store_unpooled(Planes deltas, int octet, unsigned pixel, const Split &split,
                            unsigned choices) {
  constexpr unsigned WIDTH = MADE.window.out_width;
  const unsigned corner = 2 * (pixel + pixel / max(WIDTH / 2, 1u) * (WIDTH / 2));
  unrolled<4>([&](int tap) {
    Split kept;
    unrolled<4>([&](int pair) {
      const unsigned mask = ((choices >> 4 * pair & 3) == tap ? 0xffff : 0) |
                            ((choices >> 4 * pair >> 2 & 3) == tap ? 0xffff0000 : 0);
      unrolled<PARTS>(
          [&](int part) { kept.parts[part].pairs[pair] = split.parts[part].pairs[pair] & mask; });
    });
    deltas.store(octet, corner + tap / 2 * WIDTH + tap % 2, kept);
  });
}

FORMULA void store_floats(float *all, int octet, unsigned pixel, Octet numbers) {
  float *to = all + pixel * MADE.channels + OCTET * octet;
  constexpr int RUN = MADE.channels % 4 ? 1 : 4;
  unrolled<OCTET / RUN>([&](int i) {
    Floats<RUN> run;
    unrolled<RUN>([&](int k) { run.at[k] = numbers.at[RUN * i + k]; });
    if (pixel != NO_PIXEL && OCTET * octet + RUN * i < MADE.channels)
      ((Floats<RUN> *)to)[i] = run;
  });
}

// One octet of channels at a thread's PIXELS. It starts its loads as it is made, so that they can
// be under way while the numbers are found.
template <int PIXELS> struct Sink {
  static constexpr bool READS_OTHER = PASS == FORWARD ? MADE.adds : MADE.joined;
  static constexpr bool READS_DERIVATIVES =
      PASS == BACKWARD && !MADE.is_last && stores_derivatives(MADE);
  static constexpr bool READS_SIGNS =
      PASS == BACKWARD && !stores_derivatives(MADE) && MADE.activation == ACTIVATION_RELU;

  int octet;
  unsigned pixels[PIXELS], choices[PIXELS];
  Split other[PIXELS], derivatives[PIXELS], unnormalized[PIXELS];

  __device__ __forceinline__ Sink(STAGE_PARAMETERS, int octet_, const unsigned *wanted)
      : octet(octet_) {
    const StageMemory &made = MADE_MEMORY;
    unrolled<PIXELS>([&](int i) {
      const unsigned pixel = pixels[i] = octet < octets_in(MADE.channels) ? wanted[i] : NO_PIXEL;
      if constexpr (READS_OTHER)
        other[i] =
            (PASS == FORWARD ? VALUE_OF(stages.other) : DELTAS_OF(stages.other)).load(octet, pixel);
      if constexpr (READS_DERIVATIVES)
        derivatives[i] = DERIVATIVES_OF(made).load(octet, pixel);
      if constexpr (READS_SIGNS)
        derivatives[i] = VALUE_OF(made).template load<1>(octet, pixel);
      if constexpr (NEEDS_MEANS)
        unnormalized[i] = VALUE_OF(stages.earlier).load(octet, pixel);
      if constexpr (PASS == BACKWARD && MADE.pooled)
        choices[i] =
            pixel == NO_PIXEL ? 0 : AT(unsigned short, made.choices)[octet * made.pitch + pixel];
    });
  }

  // This and store_deltas return the numbers as they were stored, after any rounding.
  __device__ __forceinline__ Octet store_value(STAGE_PARAMETERS, int i, Octet numbers) const {
    Epilogue epilogue = stages.own.epilogue;
    epilogue.activation = MADE.activation;
    epilogue.dropout = MADE.drops ? epilogue.dropout : 0;
    const KeyedEpilogue keyed = keyed_epilogue(ARGUMENTS, epilogue);
    Octet slopes;
    unrolled<OCTET>([&](int c) {
      const Activated activated = apply_epilogue(
          keyed.epilogue, keyed.key, pixels[i] * MADE.channels + OCTET * octet + c, numbers.at[c]);
      numbers.at[c] = activated.value;
      slopes.at[c] = activated.derivative;
    });
    if constexpr (MADE.is_last) {
      store_floats(AT(float, stages.own.value), octet, pixels[i], numbers);
      if constexpr (MADE.trained)
        store_floats(AT(float, stages.own.derivatives), octet, pixels[i], slopes);
      return numbers;
    }
    if constexpr (stores_derivatives(MADE))
      DERIVATIVES_OF(stages.own).store(octet, pixels[i], split_octet(slopes));
    const Split split = split_octet(numbers);
    VALUE_OF(stages.own).store(octet, pixels[i], split);
    return PARTS == 1 ? join_parts(split) : numbers;
  }

  __device__ __forceinline__ Octet store_deltas(STAGE_PARAMETERS, int i, Octet numbers) const {
    if constexpr (READS_DERIVATIVES || READS_SIGNS) {
      const Octet read = join_parts(derivatives[i]);
      unrolled<OCTET>([&](int c) {
        numbers.at[c] *=
            READS_SIGNS ? activate(ACTIVATION_RELU, 0, read.at[c]).derivative : read.at[c];
      });
    }
    const Split split = split_octet(numbers);
    if constexpr (!MADE.pooled)
      DELTAS_OF(stages.before).store(octet, pixels[i], split);
    else if (pixels[i] != NO_PIXEL)
      store_unpooled(DELTAS_OF(stages.before), octet, pixels[i], split, choices[i]);
    return PARTS == 1 ? join_parts(split) : numbers;
  }

  // Takes number_of(i) for each pixel. `means` are the octet's. The whole warp makes the call.
  template <class NumberOf>
  __device__ __forceinline__ void take(STAGE_PARAMETERS, NumberOf number_of, const float *means,
                                       ChannelTotals &totals) const {
    typedef typename Precise<(PARTS > 1 && PASS == FORWARD)>::Type Term;
    Term sums[2 * OCTET] = {};
    unrolled<PIXELS>([&](int i) INLINED {
      Octet numbers = number_of(i);
      if constexpr (READS_OTHER) {
        const Octet more = join_parts(other[i]);
        unrolled<OCTET>([&](int c) { numbers.at[c] += more.at[c]; });
      }
      if constexpr (PASS == FORWARD)
        numbers = store_value(STAGE_ARGUMENTS, i, numbers);
      else
        numbers = store_deltas(STAGE_ARGUMENTS, i, numbers);
      Octet factors = numbers;
      if constexpr (NEEDS_MEANS) {
        factors = join_parts(unnormalized[i]);
        unrolled<OCTET>([&](int c) { factors.at[c] -= means[c]; });
      }
      if (SUMS_CHANNELS && pixels[i] != NO_PIXEL)
        unrolled<OCTET>([&](int c) {
          sums[2 * c] += numbers.at[c];
          if constexpr (PASS == FORWARD || NEEDS_MEANS)
            sums[2 * c + 1] = fma((Term)numbers.at[c], (Term)factors.at[c], sums[2 * c + 1]);
        });
    });
    if constexpr (SUMS_CHANNELS) {
      halve<8>(sums, 16), halve<4>(sums, 8), halve<2>(sums, 4);
      unrolled<2>([&](int k) { totals.at[k] += sums[k]; });
    }
  }
};

// Adds up the totals of the block's first WARPS, and stores them as one of the stage's splits. With
// SHARED_OCTET all lanes have had the same octet. The totals pass through the start of shared
// memory.
template <int WARPS, int GROUPS, bool SHARED_OCTET>
FORMULA void store_totals(STAGE_PARAMETERS, const ChannelTotals (&totals)[GROUPS],
                          int first_channel, int split) {
  constexpr int CHANNELS = SHARED_OCTET ? OCTET : GROUPS * COLUMN_GROUP;
  constexpr int LINES = WARPS * GROUPS * COLUMN_GROUP / CHANNELS;
  ChannelTotals *all = (ChannelTotals *)shared;
  named_barrier(1, 32 * WARPS);
  unrolled<GROUPS>([&](int group) {
    all[(WARP * GROUPS + group) * COLUMN_GROUP + LANE % 4 * OCTET + LANE / 4] = totals[group];
  });
  named_barrier(1, 32 * WARPS);
  deal<2 * CHANNELS, 32 * WARPS>(THREAD, [&](int i) {
    Total total = 0;
    unrolled<LINES>([&](int line) { total += all[line * CHANNELS + i / 2].at[i % 2]; });
    if (first_channel + i / 2 < MADE.channels)
      AT(Total, MADE_MEMORY.sums)
    [(2 * first_channel + i) * MADE_MEMORY.splits[PASS] + split] = total;
  });
}

// A hidden layer's epilogue on a tile of sums, and the derivatives that it leaves for the backward
// pass. Those stay in the order of the registers, as only the same lane of a warpgroup reads them.
#pragma once

#include "backend/cuda/tiles/task.cuh"

// Where every hidden layer's derivatives take only two values, as under ReLU, each is one bit.
constexpr bool MASKS = SHAPE_masks;

template <int LIKE>
FORMULA Epilogue epilogue_of(const TiledLayer &layer, const StepParams &params) {
  constexpr bool DROPS = TRAINING && DROPOUT<LIKE>;
  Epilogue epilogue = {ACTIVATION<LIKE>, __int_as_float(SLOPE<LIKE>),
                       DROPS ? __int_as_float(layer.dropout) : 0, layer.mask};
  if constexpr (DROPS && SHAPE_own_dropouts)
    epilogue = with_own_dropout(epilogue, params.dropouts);
  __builtin_assume(!DROPS || epilogue.dropout > 0);
  return epilogue;
}

// A mask's derivative where its bit is clear.
template <int LIKE> FORMULA float derivative_when_off() {
  return ACTIVATION<LIKE> == ACTIVATION_LEAKY_RELU ? __int_as_float(SLOPE<LIKE>) : 0;
}

struct Derivatives {
  static constexpr int WORDS = MASKS ? 1 : BFLOAT16 ? 4 * STEPS : 8 * STEPS;
  static constexpr unsigned TILE_BYTES = WORDS * WARPGROUP * 4;
  unsigned words[WORDS];

  template <class Work> static __device__ __forceinline__ void for_each_run(char *tile, Work work) {
    constexpr int RUN = MASKS ? 1 : 4;
    unrolled<WORDS / RUN>([&](int i) {
      work(((Floats<RUN> *)tile)[i * WARPGROUP + THREAD % WARPGROUP], RUN * i, Constant<RUN>{});
    });
  }
  __device__ __forceinline__ void store(char *tile) const {
    for_each_run(tile, [&](auto &stored, int first, auto run) {
      Floats<run> together;
      unrolled<run>([&](int i) { together.at[i] = __uint_as_float(words[first + i]); });
      stored = together;
    });
  }
  __device__ __forceinline__ void load(char *tile) {
    for_each_run(tile, [&](auto together, int first, auto run) {
      unrolled<run>([&](int i) { words[first + i] = __float_as_uint(together.at[i]); });
    });
  }
};

// Turns sums into values, for a layer that is like number LIKE.
template <int LIKE, int USED = STEPS>
FORMULA Derivatives activate_tile(Fragment &numbers, const TiledLayer &layer,
                                  const StepParams &params, unsigned first_row,
                                  unsigned first_unit) {
  const Epilogue epilogue = epilogue_of<LIKE>(layer, params);
  const Key key = params.dropout_key;
  Fragment each;
  Derivatives kept = {};
  for_each_quad<USED>([&](int step, int half) {
    const unsigned place = (first_row + my_row(half)) * layer.width + first_unit + my_column(step);
    unrolled<4>([&](int column) {
      const int i = Fragment::index(step, half, column);
      const Activated activated = apply_epilogue(epilogue, key, place + column, numbers.at[i]);
      numbers.at[i] = activated.value;
      each.at[i] = activated.derivative;
    });
  });
  unrolled<8 * USED>([&](int i) {
    if constexpr (MASKS) {
      if (each.at[i] != derivative_when_off<LIKE>())
        kept.words[0] |= 1u << i;
    } else if constexpr (BFLOAT16) {
      kept.words[i / 2] = pair_of_bfloats(each.at[i & ~1], each.at[i | 1]);
    } else {
      kept.words[i] = __float_as_uint(each.at[i]);
    }
  });
  return kept;
}

// Turns d loss / d value into d loss / d sum.
template <int LIKE, int USED = STEPS>
FORMULA void chain_derivatives(Fragment &deltas, const Derivatives &kept, const TiledLayer &layer,
                               const StepParams &params) {
  const float on =
      DROPOUT<LIKE> ? dropout_threshold(epilogue_of<LIKE>(layer, params).dropout).factor : 1;
  unrolled<8 * USED>([&](int i) {
    float &delta = deltas.at[i];
    if constexpr (MASKS && ACTIVATION<LIKE> != ACTIVATION_LEAKY_RELU)
      delta = kept.words[0] & 1u << i ? delta * on : 0;
    else if constexpr (MASKS)
      delta = kept.words[0] & 1u << i ? delta : delta * derivative_when_off<LIKE>();
    else if constexpr (BFLOAT16)
      delta *= __uint_as_float(i % 2 ? kept.words[i / 2] & 0xffff0000 : kept.words[i / 2] << 16);
    else
      delta *= __uint_as_float(kept.words[i]);
  });
}

// Calls work(a constant for the first hidden layer that is like this one), so that layers with the
// same epilogue share its code.
template <class Work> FORMULA void with_likeness(const TiledLayer &layer, Work work) {
  for_each_constant<LAYERS>([&](auto value) {
    if constexpr (value && LAYER<value>.like == value)
      if (layer.like == value)
        work(value);
  });
}

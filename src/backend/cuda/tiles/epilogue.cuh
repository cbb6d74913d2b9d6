// A hidden layer's epilogue on a tile of sums, and the derivatives that it leaves for the backward
// pass. Those stay in the order of the registers, as only the same lane of a warpgroup reads them.
#pragma once

#include "backend/cuda/tiles/task.cuh"

// Where every hidden layer's derivatives take only two values, as under ReLU, each is one bit.
constexpr bool MASKS = SHAPE_masks;

// Calls work(a constant for the first hidden layer that is like this one), so that layers with the
// same epilogue share its code.
template <class Work> FORMULA void with_likeness(const TiledLayer &layer, Work work) {
  for_each_constant<LAYERS>([&](auto value) INLINED {
    if constexpr (value && LAYER<value>.like == value)
      if (layer.like == value)
        work(value);
  });
}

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

// In bfloat16 ReLU is part of the rounding, and its mask is found and applied a pair at a time.
template <int LIKE>
constexpr bool RELU_IN_PAIRS = BFLOAT16 &&ACTIVATION<LIKE> == ACTIVATION_RELU &&
                               (!TRAINING || (MASKS && !DROPOUT<LIKE>));

// A lane's activation derivatives, for up to ROOM chunks of a tile.
template <int ROOM = CHUNKS> struct Derivatives {
  static constexpr int WORDS = MASKS ? 1 : 4 * PARTS * ROOM, RUN = MASKS ? 1 : 4;
  static constexpr unsigned BYTES = WORDS * WARPGROUP * 4;
  struct alignas(4 * RUN) Together {
    unsigned at[RUN];
  };
  unsigned words[WORDS];

  __device__ __forceinline__ void store(char *tile) const {
    unrolled<WORDS / RUN>([&](int k) {
      Together together;
      unrolled<RUN>([&](int i) { together.at[i] = words[RUN * k + i]; });
      ((Together *)tile)[k * WARPGROUP + THREAD % WARPGROUP] = together;
    });
  }
  __device__ __forceinline__ void load(const char *tile) {
    unrolled<WORDS / RUN>([&](int k) {
      const Together together = ((const Together *)tile)[k * WARPGROUP + THREAD % WARPGROUP];
      unrolled<RUN>([&](int i) { words[RUN * k + i] = together.at[i]; });
    });
  }

  // Left to itself, the compiler would keep a tile's values in place of its mask.
  __device__ __forceinline__ void pin() {
    if constexpr (TRAINING && MASKS)
      asm volatile("" : "+r"(words[0]));
  }

  // Returns the values of some sums, for a layer that is like number LIKE, and keeps their
  // derivatives. If they are TRANSPOSED, the tile's rows are units.
  template <int LIKE, bool TRANSPOSED = false, int USED = ROOM>
  __device__ __forceinline__ Packed activate(Fragment numbers, const TiledLayer &layer,
                                             const StepParams &params, unsigned first_row,
                                             unsigned first_unit) {
    words[0] = 0;
    if constexpr (RELU_IN_PAIRS<LIKE>) {
      Packed packed;
      unrolled<4 * USED>([&](int i) {
        asm("cvt.rn.relu.bf16x2.f32 %0, %1, %2;"
            : "=r"(packed.pairs[0][i])
            : "f"(numbers.at[2 * i + 1]), "f"(numbers.at[2 * i]));
        words[0] += __vminu2(packed.pairs[0][i], 0x10001) << i;
      });
      pin();
      return packed;
    }
    const Epilogue epilogue = epilogue_of<LIKE>(layer, params);
    const Key key = params.dropout_key;
    Fragment each;
    for_each_quad<USED>([&](int chunk, int half) {
      unrolled<4>([&](int column) {
        const int i = Fragment::index(chunk, half, column);
        const unsigned row = first_row + (TRANSPOSED ? my_column(chunk) + column : my_row(half)),
                       unit = first_unit + (TRANSPOSED ? my_unit(half) : my_column(chunk) + column);
        const Activated activated =
            apply_epilogue(epilogue, key, row * layer.width + unit, numbers.at[i]);
        numbers.at[i] = activated.value;
        each.at[i] = activated.derivative;
      });
    });
    unrolled<8 * USED>([&](int i) {
      if constexpr (MASKS) {
        if (each.at[i] != derivative_when_off<LIKE>())
          words[0] |= 1u << i;
      } else if constexpr (BFLOAT16) {
        words[i / 2] = pair_of_bfloats(each.at[i & ~1], each.at[i | 1]);
      } else {
        words[i] = __float_as_uint(each.at[i]);
      }
    });
    pin();
    return pack<USED>(numbers);
  }

  // Returns d loss / d sum from d loss / d value.
  template <int LIKE, int USED = ROOM>
  __device__ __forceinline__ Packed chain(Fragment deltas, const TiledLayer &layer,
                                          const StepParams &params) const {
    if constexpr (MASKS && RELU_IN_PAIRS<LIKE>) {
      Packed packed = pack<USED>(deltas);
      unrolled<4 * USED>([&](int i) {
        unsigned mask; // each half is filled with its sign
        asm("prmt.b32 %0, %1, 0, 0xbb99;" : "=r"(mask) : "r"(words[0] << (15 - i)));
        packed.pairs[0][i] &= mask;
      });
      return packed;
    }
    const float on = MASKS && DROPOUT<LIKE>
                         ? dropout_threshold(epilogue_of<LIKE>(layer, params).dropout).factor
                         : 1;
    unrolled<8 * USED>([&](int i) {
      float &delta = deltas.at[i];
      if constexpr (MASKS && ACTIVATION<LIKE> != ACTIVATION_LEAKY_RELU)
        delta = words[0] & 1u << i ? delta * on : 0;
      else if constexpr (MASKS)
        delta = words[0] & 1u << i ? delta : delta * derivative_when_off<LIKE>();
      else if constexpr (BFLOAT16)
        delta *= __uint_as_float(i % 2 ? words[i / 2] & 0xffff0000 : words[i / 2] << 16);
      else
        delta *= __uint_as_float(words[i]);
    });
    return pack<USED>(deltas);
  }

  // `chain`, for a layer that is not known until the kernel runs.
  __device__ __forceinline__ Packed chain_any(const Fragment &deltas, const TiledLayer &layer,
                                              const StepParams &params) const {
    if constexpr (!MASKS)
      return chain<0>(deltas, layer, params);
    Packed packed = {};
    with_likeness(layer, [&](auto like) { packed = chain<like>(deltas, layer, params); });
    return packed;
  }
};

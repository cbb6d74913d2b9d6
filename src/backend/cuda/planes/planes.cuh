// What every kernel of the plan `planes` has: its shape, its entry, and planes (format.h) in global
// memory. The host defines KERNEL_SHAPE.
#pragma once

#include "backend/cuda/entry.cuh"
#include "backend/cuda/halves.cuh"
#include "backend/cuda/planes/format.h"

constexpr KernelShape SHAPE = KERNEL_SHAPE;
constexpr int PARTS = SHAPE.parts, PASS = SHAPE.pass;
constexpr StageShape OWN = SHAPE.own, BEFORE = SHAPE.before;

#define STAGE_PARAMETERS PARAMETERS, const StageLaunch &stages
#define STAGE_ARGUMENTS ARGUMENTS, stages
#define STAGE_ENTRY(threads, blocks)                                                               \
  extern "C" __global__ __launch_bounds__(threads, blocks) void KERNEL_NAME(                       \
      PARAMETERS, const StageLaunch stages)
#define AT(type, buffer) ((type *)(memory + (buffer).start + MEMBER * (buffer).stride))

constexpr unsigned NO_PIXEL = ~0u;

// The batch's rows. Only the first stage's kernel can start before the gather has ended, so the
// others read this before they wait for the previous kernel.
FORMULA unsigned rows_in_batch(PARAMETERS) {
  return ((volatile BatchInfo *)BATCH_INFO)->rows;
}

// An octet as planes have it.
struct Split {
  Halves parts[PARTS];
};

FORMULA float bfloat_in(Halves halves, int channel) {
  const unsigned pair = halves.pairs[channel / 2];
  return __uint_as_float(channel % 2 ? pair & 0xffff0000 : pair << 16);
}

FORMULA Split split_octet(Octet rest) {
  Split split;
  unrolled<4 * PARTS>([&](int i) {
    Halves &part = split.parts[i / 4];
    const int first = i % 4 * 2;
    part.pairs[i % 4] = pair_of_bfloats(rest.at[first], rest.at[first + 1]);
    unrolled<2>([&](int k) { rest.at[first + k] -= bfloat_in(part, first + k); });
  });
  return split;
}

FORMULA Octet join_parts(const Split &split) {
  Octet octet;
  unrolled<OCTET>([&](int channel) {
    octet.at[channel] = bfloat_in(split.parts[PARTS - 1], channel);
    unrolled<PARTS - 1>(
        [&](int part) { octet.at[channel] += bfloat_in(split.parts[PARTS - 2 - part], channel); });
  });
  return octet;
}

struct Planes {
  Halves *start;
  unsigned pitch;

  __device__ __forceinline__ Halves *at(int octet, int part, unsigned pixel) const {
    return start + ((octet * PARTS + part) * pitch + pixel);
  }
  // Zeros at NO_PIXEL, and in the parts past the first USED.
  template <int USED = PARTS>
  __device__ __forceinline__ Split load(int octet, unsigned pixel) const {
    Split split = {};
    if (pixel != NO_PIXEL)
      unrolled<USED>([&](int part) { split.parts[part] = *at(octet, part, pixel); });
    return split;
  }
  __device__ __forceinline__ void store(int octet, unsigned pixel, const Split &split) const {
    if (pixel != NO_PIXEL)
      unrolled<PARTS>([&](int part) { *at(octet, part, pixel) = split.parts[part]; });
  }
};

#define VALUE_OF(stage) (Planes{AT(Halves, (stage).value), (stage).pitch})
#define DERIVATIVES_OF(stage) (Planes{AT(Halves, (stage).derivatives), (stage).pitch})
#define DELTAS_OF(stage) (Planes{AT(Halves, (stage).deltas), (stage).delta_pitch})

// The type of a sum over a whole batch. In float32 it is double, so that a variance can be taken as
// the mean square less the mean's square.
template <bool DOUBLE> struct Precise { typedef float Type; };
template <> struct Precise<true> { typedef double Type; };
typedef Precise<(PARTS > 1)>::Type Total;

// A channel's two sums, over the blocks that left them. The whole warp makes the call.
FORMULA void add_splits(const Total *sums, int splits, int channel, Total (&totals)[2]) {
  totals[0] = totals[1] = 0;
#pragma unroll 5
  for (int split = LANE; split < splits; split += 32)
    unrolled<2>([&](int k) { totals[k] += sums[(2 * channel + k) * splits + split]; });
  unrolled<2>([&](int k) { totals[k] = warp_sum(totals[k]); });
}

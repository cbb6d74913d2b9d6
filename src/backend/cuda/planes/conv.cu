// A convolution's forward or backward pass, as an implicit GEMM:
//
//   sums[pixel][filter] = the sum over taps and channels of
//                         image[the pixel that the tap reads][channel] *
//                         weights[filter][tap][channel]
//
// Backward the image is the deltas, and the packed weights are transposed and rotated 180 degrees.
// A block keeps WIDE filters, and takes tiles of pixels in a grid-stride loop. A slot has DEEP
// octets of the tile's halo, and their weights for every tap. Workers wait only for slots, and for
// each other to add their totals.
#include "backend/cuda/planes/product.cuh"
#include "backend/cuda/planes/sink.cuh"

constexpr bool POOLED = GEMM.side > 1;
constexpr int GROUPS = WIDE / COLUMN_GROUP, COLUMNS = divide_up(GEMM.filters, WIDE);
constexpr int SLABS = octets_in(GEMM.channels) / DEEP, COPIES = DEEP * PARTS + 1;
constexpr unsigned TILE_UNITS = POOLED ? 4 : 16, BLOCK_UNITS = WORKER_WARPS * TALL * TILE_UNITS;
constexpr int SINK_PIXELS = POOLED ? TALL : 2 * TALL;

// Under a pool, a tile's rows 2 w and 2 w + 1 are the top of window w, and 8 more its bottom.
FORMULA unsigned unit_at(unsigned first_unit, int tile, int row) {
  return first_unit + (WARP * TALL + tile) * TILE_UNITS + (POOLED ? row % 8 / 2 : row);
}

FORMULA bool reads_within(const Axis axis, int position, int tap) {
  const unsigned at = position * axis.stride - axis.pad + tap;
  return at < axis.size * axis.spread && at % axis.spread == 0;
}

// A bit for each tap that reads within the image.
FORMULA unsigned long taps_within(int y, int x) {
  unsigned long line = 0, all = 0;
  unrolled<GEMM.x.taps>([&](int tap) { line |= reads_within(GEMM.x, x, tap) ? 1ul << tap : 0; });
  unrolled<GEMM.y.taps>(
      [&](int tap) { all |= reads_within(GEMM.y, y, tap) ? line << tap * GEMM.x.taps : 0; });
  return all;
}

// What the row that a lane points ldmatrix to reads of the halo tile.
struct Reader {
  unsigned bytes;
  unsigned long taps;

  // Of a chunk's first octet for the lower lanes, and of its second for the upper.
  __device__ __forceinline__ unsigned address_of(unsigned slot, int chunk) const {
    unsigned further[2], planes[2];
    unsigned long bits[2];
    unrolled<2>([&](int half) {
      const int term = 2 * chunk + half, tap = term / DEEP;
      const int y = tap / GEMM.x.taps / GEMM.y.spread, x = tap % GEMM.x.taps / GEMM.x.spread;
      further[half] = (y * GEMM.x.size + x) * OCTET_BYTES;
      planes[half] = term % DEEP * PARTS * PLANE_BYTES;
      bits[half] = tap < TAPS ? 1ul << tap : 0;
    });
    const bool upper = LANE >= 16;
    if constexpr (DEEP % 2 == 0)
      return pixel_or_zeros(slot + upper * PARTS * PLANE_BYTES, taps & bits[0],
                            bytes + further[0]) +
             planes[0];
    return pixel_or_zeros(slot + (upper ? planes[1] : planes[0]),
                          taps & (upper ? bits[1] : bits[0]),
                          bytes + (upper ? further[1] : further[0]));
  }
};

FORMULA Reader reader_of(unsigned first_unit, unsigned units, int tile) {
  constexpr unsigned EACH = units_in_image(GEMM), LINE = units_across(GEMM);
  const unsigned unit = unit_at(first_unit, tile, LANE % 16);
  const int y = unit % EACH / LINE * GEMM.side + POOLED * (LANE / 8 % 2);
  const int x = unit % LINE * GEMM.side + POOLED * (LANE % 2);
  const unsigned pixel = (unit / EACH * GEMM.y.size + coordinate_from(GEMM.y, y, 0)) * GEMM.x.size +
                         coordinate_from(GEMM.x, x, 0);
  return {(pixel - halo_of(GEMM, first_unit, BLOCK_UNITS).first) * OCTET_BYTES,
          unit < units ? taps_within(y, x) : 0};
}

FORMULA Octet octet_of(const WarpSums &sums, int tile, int half, int group) {
  Octet octet;
  unrolled<OCTET>(
      [&](int c) { octet.at[c] = sums.at[tile][16 * group + c / 2 * 4 + 2 * half + c % 2]; });
  return octet;
}

// The largest of each window, for the lanes with its left column, and their argmax. Of equals the
// first wins.
FORMULA Octet pool_octet(Octet top, Octet bottom, unsigned &choices) {
  choices = 0;
  unrolled<OCTET>([&](int c) {
    const float rest[] = {from_lane_across(top.at[c], 4), bottom.at[c],
                          from_lane_across(bottom.at[c], 4)};
    unsigned argmax = 0;
    unrolled<3>([&](int i) {
      const bool beats = BEATS(rest[i], top.at[c]);
      argmax = beats ? i + 1 : argmax;
      top.at[c] = beats ? rest[i] : top.at[c];
    });
    choices |= argmax << 2 * c;
  });
  return top;
}

// Forward the block's biases, and backward the means that the sink needs.
__shared__ __align__(16) float channel_numbers[WIDE];

FORMULA void sink_group(STAGE_PARAMETERS, const Sink<SINK_PIXELS> &sink, const WarpSums &sums,
                        int group, ChannelTotals &totals) {
  const Octet mine = load_octet(channel_numbers, COLUMN_GROUP * group + OCTET * (LANE % 4), true,
                                [](int) { return true; });
  const auto number_of = [&](int i) INLINED {
    Octet numbers = octet_of(sums, POOLED ? i : i / 2, POOLED ? 0 : i % 2, group);
    if constexpr (POOLED) {
      unsigned choices;
      numbers = pool_octet(numbers, octet_of(sums, i, 1, group), choices);
      if (OWN.trained && sink.pixels[i] != NO_PIXEL)
        AT(unsigned short, stages.own.choices)
      [sink.octet * stages.own.pitch + sink.pixels[i]] = choices;
    }
    if constexpr (PASS == FORWARD && OWN.biased)
      unrolled<OCTET>([&](int c) { numbers.at[c] += mine.at[c]; });
    return numbers;
  };
  sink.take(STAGE_ARGUMENTS, number_of, mine.at, totals);
}

FORMULA void work_on_tile(STAGE_PARAMETERS, Slots &slots, unsigned first_unit, unsigned units,
                          ChannelTotals (&totals)[GROUPS]) {
  Reader readers[TALL];
  unrolled<TALL>([&](int tile) { readers[tile] = reader_of(first_unit, units, tile); });
  unsigned pixels[SINK_PIXELS];
  unrolled<SINK_PIXELS>([&](int i) {
    const unsigned unit = unit_at(first_unit, POOLED ? i : i / 2, LANE / 4 + !POOLED * (i % 2 * 8));
    pixels[i] = unit < units && !(POOLED && LANE & 4) ? unit : NO_PIXEL;
  });
  const auto sink_of = [&](int group) {
    const int octet = (BLOCK % COLUMNS * GROUPS + group) * (COLUMN_GROUP / OCTET) + LANE % 4;
    return Sink<SINK_PIXELS>(STAGE_ARGUMENTS, octet, pixels);
  };
  const auto multiply = [&]() INLINED {
    WarpSums sums = {};
#pragma unroll 1
    for (int slab = 0; slab < SLABS; slab++)
      add_slot(sums, slots, [&](unsigned slot, int chunk, int tile) {
        return readers[tile].address_of(slot, chunk);
      });
    return sums;
  };
  // Where there are the registers, the sink's loads are under way during the matmul.
  if constexpr (GROUPS == 1 && PARTS == 1) {
    const Sink<SINK_PIXELS> sink = sink_of(0);
    sink_group(STAGE_ARGUMENTS, sink, multiply(), 0, totals[0]);
  } else {
    const WarpSums sums = multiply();
    unrolled<GROUPS>([&](int group) INLINED {
      sink_group(STAGE_ARGUMENTS, sink_of(group), sums, group, totals[group]);
    });
  }
}

STAGE_ENTRY(threads_in_block(TILING), 1) {
  const unsigned units = rows_in_batch(ARGUMENTS) * units_in_image(GEMM);
  const unsigned start = BLOCK / COLUMNS * BLOCK_UNITS, step = gridDim.x / COLUMNS * BLOCK_UNITS;
  const int first_filter = BLOCK % COLUMNS * WIDE;
  Slots slots;
  const auto load = [&]() INLINED {
    constexpr unsigned BYTES = SLOT_BYTES - RIGHT_START;
    const Planes image = PASS == FORWARD ? VALUE_OF(stages.before) : DELTAS_OF(stages.own);
    const char *weights = AT(char, stages.own.packed[PASS]) + BLOCK % COLUMNS * SLABS * BYTES;
    for (unsigned first_unit = start; first_unit < units; first_unit += step) {
      const PixelRange halo = halo_of(GEMM, first_unit, BLOCK_UNITS);
#pragma unroll 1
      for (int slab = 0; slab < SLABS; slab++)
        slots.fill<divide_up(COPIES, 32)>([&](int round) {
          const int copy = 32 * round + LANE;
          return copy == 0       ? Copy{weights + slab * BYTES, RIGHT_START, BYTES}
                 : copy < COPIES ? halo_copy(image, halo, slab * DEEP, copy - 1)
                                 : Copy{};
        });
    }
  };
  const auto work = [&]() INLINED {
    if (THREAD < WIDE) {
      const int filter = min(first_filter + THREAD, GEMM.filters - 1);
      channel_numbers[THREAD] = NEEDS_MEANS       ? AT(float, stages.before.statistics)[filter]
                                : PASS == FORWARD ? bias_of(ARGUMENTS, filter)
                                                  : 0;
    }
    named_barrier(1, 32 * WORKER_WARPS);
    ChannelTotals totals[GROUPS] = {};
#pragma unroll 1
    for (unsigned first_unit = start; first_unit < units; first_unit += step)
      work_on_tile(STAGE_ARGUMENTS, slots, first_unit, units, totals);
    if constexpr (SUMS_CHANNELS)
      store_totals<WORKER_WARPS, GROUPS, false>(STAGE_ARGUMENTS, totals, first_filter,
                                                BLOCK / COLUMNS);
  };
  run_block<COPIES>(load, work);
}

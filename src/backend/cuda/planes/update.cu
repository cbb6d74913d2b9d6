// A convolution's weight gradient, as split-K partial sums for the walk's apply_gradient:
//
//   partials[split][filter][tap][channel] = the sum over the split's pixels of
//                                           image[the pixel that the tap reads][channel] *
//                                           deltas[pixel][filter]
//
// The GEMM's lines are listed as [octet][tap][8]. A block has a run of them and WIDE filters, and
// takes spans of pixels in a grid-stride loop. A slot has a span's halo tile, for the octets that
// the run touches, and its deltas. The sink that made the deltas added up the bias's gradient.
#include "backend/cuda/planes/product.cuh"

constexpr int BLOCK_ENTRIES = lines_in_block(TILING) / OCTET; // of [octet][tap]
constexpr int ENTRIES = octets_in(GEMM.channels) * TAPS, FAN_IN = TAPS * GEMM.channels;
constexpr int RUNS = divide_up(ENTRIES, BLOCK_ENTRIES), COLUMNS = divide_up(GEMM.filters, WIDE);
constexpr int HALO_COPIES = DEEP * PARTS, COPIES = HALO_COPIES + WIDE / OCTET * PARTS;
constexpr unsigned SPAN = 16 * CHUNKS;

// The entry that is the upper or the lower half of one of the warp's tiles.
FORMULA int entry_at(int tile, int half) {
  return BLOCK % RUNS * BLOCK_ENTRIES + (WARP * TALL + tile) * 2 + half;
}

FORMULA void store_partials(float *partials, const WarpSums &sums, int first_filter) {
  unrolled<2 * TALL>([&](int i) {
    const int entry = entry_at(i / 2, i % 2), channel = entry / TAPS * OCTET + LANE / 4;
    const int first = first_filter + 2 * (LANE % 4);
    float *to = partials + first * FAN_IN + entry % TAPS * GEMM.channels + channel;
    unrolled<WIDE / 4>([&](int k) {
      const int further = k / 2 * 8 + k % 2;
      if (channel < GEMM.channels && first + further < GEMM.filters)
        to[further * FAN_IN] = sums.at[i / 2][k / 2 * 4 + i % 2 * 2 + k % 2];
    });
  });
}

// Each bias has its whole gradient in one of the splits, and zero in the others.
FORMULA void store_biases(STAGE_PARAMETERS, float *partials, int split) {
  constexpr int WARPS = RUNS * COLUMNS * WORKER_WARPS;
  for (int filter = BLOCK % (RUNS * COLUMNS) * WORKER_WARPS + WARP; filter < GEMM.filters;
       filter += WARPS) {
    Total totals[2] = {};
    if (filter / WARPS % op.splits == split)
      add_splits(AT(Total, stages.own.sums), stages.own.splits[BACKWARD], filter, totals);
    if (LANE == 0)
      partials[GEMM.filters * FAN_IN + filter] = totals[0];
  }
}

STAGE_ENTRY(threads_in_block(TILING), 1) {
  const unsigned pixels = rows_in_batch(ARGUMENTS) * units_in_image(GEMM);
  const int split = BLOCK / (RUNS * COLUMNS), first_filter = BLOCK / RUNS % COLUMNS * WIDE;
  const int first_octet = BLOCK % RUNS * BLOCK_ENTRIES / TAPS;
  const unsigned step = op.splits * SPAN;
  Slots slots;
  const auto load = [&]() INLINED {
    const Planes image = VALUE_OF(stages.before), deltas = DELTAS_OF(stages.own);
    for (unsigned first = split * SPAN; first < pixels; first += step) {
      const PixelRange halo = halo_of(GEMM, first, SPAN);
      slots.fill<divide_up(COPIES, 32)>([&](int round) {
        const int copy = 32 * round + LANE, plane = copy - HALO_COPIES;
        if (plane < 0)
          return halo_copy(image, halo, first_octet, copy);
        const bool there = copy < COPIES && first_filter + plane / PARTS * OCTET < GEMM.filters;
        return Copy{(const char *)deltas.at(first_filter / OCTET, plane, first),
                    RIGHT_START + plane * SPAN_BYTES, there ? SPAN_BYTES : 0};
      });
    }
  };
  const auto work = [&]() INLINED {
    float *partials = MINE(float, partials) + (long)split * (FAN_IN + OWN.biased) * GEMM.filters;
    if constexpr (OWN.biased)
      store_biases(STAGE_ARGUMENTS, partials, split);
    int downs[TALL], rights[TALL]; // of the tap of the entry that this lane points ldmatrix to
    unsigned planes[TALL];
    unrolled<TALL>([&](int tile) {
      const int entry = min(entry_at(tile, LANE / 8 % 2), ENTRIES - 1);
      downs[tile] = entry % TAPS / GEMM.x.taps - GEMM.y.pad;
      rights[tile] = entry % GEMM.x.taps - GEMM.x.pad;
      planes[tile] = (entry / TAPS - first_octet) * PARTS * PLANE_BYTES;
    });
    WarpSums sums = {};
#pragma unroll 1
    for (unsigned first = split * SPAN; first < pixels; first += step) {
      constexpr unsigned EACH = units_in_image(GEMM), LINE = units_across(GEMM);
      const unsigned halo = halo_of(GEMM, first, SPAN).first;
      add_slot(sums, slots, [&](unsigned slot, int chunk, int tile) {
        const unsigned pixel = first + 16 * chunk + LANE / 16 * 8 + LANE % 8;
        const unsigned top = pixel % EACH / LINE * GEMM.y.stride,
                       left = pixel % LINE * GEMM.x.stride;
        const unsigned corner = (pixel / EACH * GEMM.y.size + top) * GEMM.x.size + left - halo;
        const bool there =
            pixel < pixels && top + downs[tile] < GEMM.y.size && left + rights[tile] < GEMM.x.size;
        const unsigned further = downs[tile] * GEMM.x.size + rights[tile];
        return pixel_or_zeros(slot, there, corner * OCTET_BYTES + further * OCTET_BYTES) +
               planes[tile];
      });
    }
    store_partials(partials, sums, first_filter);
  };
  run_block<COPIES>(load, work);
}

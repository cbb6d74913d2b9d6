// Both passes of the stages that are not convolutions. A block keeps one octet of channels, and
// takes runs of pixels in a grid-stride loop. Each kind of stage is a source of numbers for the
// sink: fetch() starts a pixel's loads, and make() turns them into its octet. The first stage's
// kernel also packs the weights, in its first PACKING_BLOCKS.
#include "backend/cuda/planes/sink.cuh"

#ifdef PACKINGS
#include "backend/cuda/planes/pack.cuh"
#else
#define PACKING_BLOCKS 0
#endif

constexpr Window WINDOW = OWN.window;
constexpr int OCTETS = octets_in(MADE.channels), PADDED = OCTET * octets_in(OWN.channels);

// Unless a source says otherwise, it has nothing to prepare, and a pixel takes one lane.
struct Source {
  static constexpr int SHARERS = 1;
  int octet;
  __device__ __forceinline__ void prepare(STAGE_PARAMETERS, unsigned rows, bool first_split) {}
  __device__ __forceinline__ Octet make(const Octet &numbers) const {
    return numbers;
  }
  __device__ __forceinline__ Octet make(const Split &split) const {
    return join_parts(split);
  }
};

template <int KIND, int DIRECTION> struct SourceOf;

// The gathered rows, which are NCHW, each through its own view. A pixel has the channels of all
// that one row of WINDOW reads.
template <> struct SourceOf<STAGE_INPUT, FORWARD> : Source {
  __device__ __forceinline__ Octet fetch(STAGE_PARAMETERS, unsigned pixel) const {
    const unsigned row = pixel / OWN.places, place = pixel % OWN.places;
    const int y = place / WINDOW.out_width, left = place % WINDOW.out_width * WINDOW.stride_x;
    const ImageView view = OWN.augments ? draw_view(op.augment, BATCH_INFO->params.dropout_key, row,
                                                    WINDOW.height, WINDOW.width)
                                        : ImageView{};
    const float *image =
        AT(float, stages.before.value) + row * WINDOW.channels * WINDOW.height * WINDOW.width;
    Octet numbers;
    unrolled<OCTET>([&](int c) {
      const unsigned folded = (OCTETS > 1 ? OCTET * octet : 0) + c;
      const unsigned x = left + folded / WINDOW.channels - WINDOW.pad_x;
      const int seen = OWN.augments ? place_viewed(view, WINDOW.height, WINDOW.width, y, x)
                                    : y * WINDOW.width + x;
      const bool there =
          pixel != NO_PIXEL && folded < OWN.channels && x < WINDOW.width && seen >= 0;
      numbers.at[c] =
          there ? image[folded % WINDOW.channels * WINDOW.height * WINDOW.width + seen] : 0;
    });
    return numbers;
  }
};

template <> struct SourceOf<STAGE_EXIT, BACKWARD> : Source {
  __device__ __forceinline__ Octet fetch(STAGE_PARAMETERS, unsigned pixel) const {
    return load_octet(AT(float, stages.before.derivatives), pixel * BEFORE.channels + OCTET * octet,
                      BEFORE.channels % 4 == 0, [&](int c) {
                        return pixel != NO_PIXEL && OCTET * octet + c < BEFORE.channels;
                      });
  }
};

template <int DIRECTION> struct SourceOf<STAGE_COPY, DIRECTION> : Source {
  __device__ __forceinline__ Split fetch(STAGE_PARAMETERS, unsigned pixel) const {
    return (DIRECTION == FORWARD ? VALUE_OF(stages.before) : DELTAS_OF(stages.own))
        .load(octet, pixel);
  }
};

#include "backend/cuda/planes/batchnorm.cuh"
#include "backend/cuda/planes/pool.cuh"

STAGE_ENTRY(POINTWISE_THREADS, POINTWISE_BLOCKS) {
  typedef SourceOf<OWN.kind, PASS> Own;
  constexpr int PIXELS = pixels_in_flight(OWN, PARTS);
  constexpr unsigned ROUND = POINTWISE_THREADS / Own::SHARERS, RUN = PIXELS * ROUND;
  __shared__ __align__(16) float means[OCTET];
  if (OWN.kind == STAGE_INPUT)
    wait_for_previous_kernel();
  const unsigned rows = rows_in_batch(ARGUMENTS);
  if (OWN.kind != STAGE_INPUT)
    wait_for_previous_kernel();
#ifdef PACKINGS
  if (BLOCK < PACKING_BLOCKS)
    return pack_weights(STAGE_ARGUMENTS);
#endif
  const unsigned split = (BLOCK - PACKING_BLOCKS) / OCTETS;
  const unsigned splits = (gridDim.x - PACKING_BLOCKS) / OCTETS;
  const unsigned count = PASS == FORWARD || MADE.trained ? rows * MADE.places : 0;
  Own source;
  source.octet = (BLOCK - PACKING_BLOCKS) % OCTETS;
  ChannelTotals totals[1] = {};
  unsigned first = split * RUN;
  do {
    unsigned pixels[PIXELS], sunk[PIXELS];
    decltype(source.fetch(STAGE_ARGUMENTS, 0)) fetched[PIXELS];
    unrolled<PIXELS>([&](int i) {
      const unsigned pixel = first + i * ROUND + THREAD / Own::SHARERS;
      pixels[i] = pixel < count ? pixel : NO_PIXEL;
      sunk[i] = THREAD % Own::SHARERS ? NO_PIXEL : pixels[i];
    });
    const Sink<PIXELS> sink(STAGE_ARGUMENTS, source.octet, sunk);
    unrolled<PIXELS>([&](int i) { fetched[i] = source.fetch(STAGE_ARGUMENTS, pixels[i]); });
    if (first == split * RUN) { // while the first loads are under way
      if (NEEDS_MEANS && THREAD < OCTET)
        means[THREAD] = AT(float, stages.before.statistics)[OCTET * source.octet + THREAD];
      source.prepare(STAGE_ARGUMENTS, rows, split == 0);
      if (NEEDS_MEANS || OWN.kind == STAGE_BATCHNORM)
        __syncthreads();
    }
    sink.take(
        STAGE_ARGUMENTS, [&](int i) { return source.make(fetched[i]); }, means, totals[0]);
    first += splits * RUN;
  } while (first < count);
  if constexpr (SUMS_CHANNELS)
    store_totals<POINTWISE_THREADS / 32, 1, true>(STAGE_ARGUMENTS, totals, OCTET * source.octet,
                                                  split);
}

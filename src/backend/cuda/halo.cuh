// One of a convolution's three matmuls as an implicit GEMM on tensor cores, compiled for its
// CONV_NAME, CONV_SHAPE and HALO_SHAPE.
//
// A block loads a band of one NHWC image into shared memory as a halo tile (halves.cuh), with its
// padding written out. An octet of the im2col matrix is then at the sum of two offsets, one for the
// window's place and one for the tap and channels, so the warps read the halo tile as it lies.
//
//             the halo tile holds   lines down           lines across   summed over
//   FORWARD   the image             the result's places  filters        taps and channels
//   BACKWARD  the result's deltas   the image's places   channels       taps and filters
//   UPDATE    the image, and a 1    taps and channels    filters        the places of a few bands
//
// The backward pass is a convolution too: by the weights rotated 180 degrees, over the deltas
// dilated by the stride. A halo tile of few channels is folded: each place has all that a row of
// the window reads.
#pragma once

#include "backend/gpu/pooled.cl"

#include "backend/cuda/halves.cuh"

constexpr Conv CONV = CONV_SHAPE;
constexpr Halo HALO = HALO_SHAPE;
constexpr int KIND = CONV.matmul, THREADS = HALO.threads, WARPS = THREADS / 32;
constexpr int CHANNELS = CONV.window.channels, FILTERS = CONV.window.out_channels;
constexpr int SIZE_X = HALO.folded ? 1 : CONV.window.size_x, TAPS = CONV.window.size_y * SIZE_X;
constexpr int OCTETS = divide_up(HALO.deep, 8), PATCH = TAPS * OCTETS; // at a place; in a window
constexpr int PLACES = HALO.band * HALO.across, BANDS = divide_up(HALO.down, HALO.band);
constexpr int CHUNKS = divide_up(KIND == UPDATE ? PLACES : 8 * PATCH, 16); // of the terms
constexpr int WIDTH = KIND == BACKWARD ? CHANNELS : FILTERS;               // of the whole matmul

// The halo tile, and after it the other operand, which has zeros for the terms past the end.
typedef Splitter<HALO.height * HALO.width, OCTETS + (KIND == UPDATE), THREADS> HaloTile;
typedef Splitter<KIND == FORWARD ? CONV.wide : 16 * CHUNKS,
                 KIND == FORWARD ? 2 * CHUNKS : CONV.wide / 8, THREADS>
    Other;
constexpr int OTHER_AT = HALO.height * HALO.width * HaloTile::PITCH;
constexpr int LARGEST_AT = OTHER_AT + (KIND == FORWARD ? CONV.wide : 16 * CHUNKS) * Other::PITCH;

FORMULA unsigned place_offset(unsigned place) {
  return (place / HALO.across * HALO.step_y * HALO.width + place % HALO.across * HALO.step_x) *
         HaloTile::PITCH;
}

FORMULA unsigned patch_offset(unsigned octet) {
  const unsigned tap = octet / OCTETS;
  return (tap / SIZE_X * HALO.width + tap % SIZE_X) * HaloTile::PITCH + octet % OCTETS;
}

// ---- Loading the operands ----

FORMULA Octet image_octet(PARAMETERS, unsigned row, unsigned band, unsigned place, unsigned octet) {
  constexpr int LINE = CONV.window.width * CHANNELS, STEP = HALO.folded ? CONV.window.stride_x : 1;
  const unsigned y = band * HALO.band * HALO.step_y + place / HALO.width - CONV.window.pad_y;
  const unsigned at = (place % HALO.width * STEP - CONV.window.pad_x) * CHANNELS + 8 * octet;
  Octet pixels = load_octet(
      MINE(float, in) + (long)row * op.inputs, y * LINE + at, CHANNELS % 4 == 0, [&](unsigned i) {
        return y < CONV.window.height && at + i < LINE && 8 * octet + i < HALO.deep;
      });
  if (KIND == UPDATE && octet == OCTETS)
    pixels.at[0] = 1;
  return pixels;
}

// The deltas of eight filters at a place; zeros for a place of -1.
FORMULA Octet delta_octet(PARAMETERS, unsigned row, int place, unsigned filter) {
  const Address address = locate_delta(CONV, row, place, filter);
  const auto there = [&](unsigned i) { return place >= 0 && filter + i < FILTERS; };
  Octet deltas = load_octet(MINE(float, out_deltas), address.at, FILTERS % 4 == 0, there);
  if constexpr (CONV.pooling) {
    const Octet choices = load_octet(MINE(float, choices), address.choice, FILTERS % 4 == 0, there);
    unrolled<8>([&](int i) {
      deltas.at[i] = unpooled(CONV.pooling, deltas.at[i], choices.at[i], address.tap);
    });
  }
  return deltas;
}

// The weights of a filter at a tap, for the numbers from `first` on of the `deep` that it reads.
template <int DEEP>
FORMULA Octet weight_octet(PARAMETERS, unsigned filter, unsigned tap, unsigned first) {
  const float *weights = MINE(float, state) + op.weights;
  return load_octet(weights, (filter * TAPS + tap) * DEEP + first,
                    DEEP % 4 == 0 && (unsigned long)weights % 16 == 0,
                    [&](unsigned i) { return filter < FILTERS && tap < TAPS && first + i < DEEP; });
}

// Loads both operands into shared memory, with a barrier before and after it overwrites them.
// Returns the scale of their products.
FORMULA float load_operands(PARAMETERS, unsigned row, unsigned band, unsigned left) {
  HaloTile halo;
  Other other;
  other.fetch([&](unsigned line, unsigned octet) {
    if (KIND == FORWARD)
      return weight_octet<HALO.deep>(ARGUMENTS, left + line, octet / OCTETS, octet % OCTETS * 8);
    if (KIND == BACKWARD)
      return weight_octet<CHANNELS>(ARGUMENTS, line % (8 * OCTETS), TAPS - 1 - line / (8 * OCTETS),
                                    left + 8 * octet);
    const unsigned place = band * PLACES + line;
    return delta_octet(ARGUMENTS, row,
                       line < PLACES && place < HALO.down * HALO.across ? place : -1,
                       left + 8 * octet);
  });
  halo.fetch([&](unsigned place, unsigned octet) {
    if (KIND != BACKWARD)
      return image_octet(ARGUMENTS, row, band, place, octet);
    const unsigned y = band * HALO.band + place / HALO.width;
    return delta_octet(ARGUMENTS, row, reader_at(CONV.window, y, place % HALO.width, TAPS - 1),
                       8 * octet);
  });
  Pair *largest = (Pair *)((Halves *)shared + LARGEST_AT);
  const Pair mine = {halo.largest(), other.largest()};
  if (LANE == 0)
    largest[WARP] = mine;
  __syncthreads();
  const Pair each = largest[LANE % WARPS];
  const Scale halos(warp_max<WARPS>(each.at[0])), others(warp_max<WARPS>(each.at[1]));
  halo.put((Halves *)shared, halos.there);
  other.put((Halves *)shared + OTHER_AT, others.there);
  __syncthreads();
  return halos.back * others.back;
}

// ---- The sums ----

// A warp's tiles, from lines `top` and `left` of the block's. Lines and terms past the halo tile's
// end repeat its last.
template <int TALL, int WIDE> struct HaloPatch {
  unsigned top, left;
  float sums[TALL][WIDE][4];

  __device__ __forceinline__ unsigned line_offset(unsigned first) const {
    if (KIND != UPDATE)
      return place_offset(min(first + LANE % 16, PLACES - 1u));
    const unsigned octet = first / 8 + LANE / 8 % 2;
    return octet < PATCH ? patch_offset(octet) : OCTETS;
  }

  static __device__ __forceinline__ unsigned term_offset(unsigned chunk) {
    if (KIND == UPDATE)
      return place_offset(min(16 * chunk + LANE / 16 * 8 + LANE % 8, PLACES - 1u));
    return OCTETS % 2 ? patch_offset(min(2 * chunk + LANE / 16, PATCH - 1u))
                      : patch_offset(2 * chunk) + LANE / 16;
  }

  __device__ __forceinline__ void add(unsigned slice, float scale) {
    constexpr int PITCH = Other::PITCH;
    unsigned lines[TALL];
    unrolled<TALL>([&](int i) { lines[i] = line_offset(top + 16 * i); });
    const unsigned other =
        OTHER_AT + LANE / 16 * (PITCH / 2) +
        (KIND == FORWARD ? (left + LANE % 8) * PITCH + LANE / 8 % 2 : LANE % 16 * PITCH + left / 8);
#pragma unroll(TALL *WIDE <= 2 ? 4 : TALL * WIDE <= 4 ? 2 : 1)
    for (unsigned chunk = slice; chunk < CHUNKS; chunk += CONV.slices) {
      const Halves *octets = (Halves *)shared;
      Halves across[WIDE];
      unrolled<WIDE>([&](int j) {
        across[j] = load_squares<KIND != FORWARD>(
            octets + other +
            (KIND == FORWARD ? 8 * j * PITCH + 2 * chunk : 16 * chunk * PITCH + j));
      });
      const unsigned term = term_offset(chunk);
      unrolled<TALL>([&](int i) {
        const Halves low =
            load_squares<KIND == UPDATE>(octets + lines[i] + term + HaloTile::PITCH / 2);
        add_halves(sums[i], load_squares<KIND == UPDATE>(octets + lines[i] + term), low, across,
                   scale);
      });
    }
  }
};

// Where a line's sums are left: those of a pool's window lie together.
FORMULA unsigned staged_line(unsigned line) {
  if (KIND != FORWARD || !CONV.pooling || line >= PLACES)
    return line;
  const unsigned y = line / HALO.across, x = line % HALO.across;
  const unsigned window = y / CONV.pool.size_y * CONV.pool.out_width + x / CONV.pool.size_x;
  return (window * CONV.pool.size_y + y % CONV.pool.size_y) * CONV.pool.size_x +
         x % CONV.pool.size_x;
}

// Sums over the bands from `first` to `end`, counted through the batch. The sums replace the
// operands in shared memory.
FORMULA void find_sums(PARAMETERS, unsigned first, unsigned end, unsigned top, unsigned left) {
  constexpr int TALL = HALO.patch_tall, WIDE = HALO.patch_wide;
  constexpr int ACROSS = CONV.wide / (8 * WIDE), PATCHES = CONV.tall / (16 * TALL) * ACROSS;
  const unsigned slice = WARP / PATCHES, down = WARP % PATCHES / ACROSS * 16 * TALL;
  HaloPatch<TALL, WIDE> patch = {top + down, WARP % ACROSS * 8u * WIDE};
#pragma unroll 1
  for (unsigned band = first; band < end; band++) {
    const float scale = load_operands(ARGUMENTS, band / BANDS, band % BANDS, left);
    if (slice < CONV.slices)
      patch.add(CONV.slices > 1 ? slice : 0, scale);
    if (KIND != UPDATE)
      break;
  }
  __syncthreads();
  if (slice < CONV.slices)
    unrolled<2 * TALL>([&](int i) {
      const unsigned line = slice * CONV.tall + staged_line(down + 8 * i + LANE / 4);
      Pair *to = (Pair *)((float *)shared + line * CONV.pitch + patch.left) + LANE % 4;
      unrolled<WIDE>([&](int j) {
        to[4 * j] = {patch.sums[i / 2][j][i % 2 * 2], patch.sums[i / 2][j][i % 2 * 2 + 1]};
      });
    });
  __syncthreads();
}

// ---- The epilogues ----

constexpr int COLUMNS = CONV.wide < WIDTH ? CONV.wide : WIDTH; // that a tile may have in use

// A thread keeps to one filter, whose bias is in flight while the sums are found.
FORMULA void forward(PARAMETERS, unsigned number, unsigned left) {
  constexpr int AREA = CONV.pool.size_y * CONV.pool.size_x, WINDOWS = divide_up(PLACES, AREA);
  constexpr int ALL = HALO.down * HALO.across / AREA, LINES = THREADS / COLUMNS;
  const unsigned column = (unsigned)THREAD % COLUMNS, filter = left + column;
  const float bias = bias_of(ARGUMENTS, min(filter, FILTERS - 1u));
  const KeyedEpilogue keyed = last_epilogue(ARGUMENTS, CONV);
  find_sums(ARGUMENTS, number, number + 1, 0, left);
  if (filter < FILTERS && THREAD < LINES * COLUMNS)
    deal<WINDOWS, LINES>((unsigned)THREAD / COLUMNS, [&](unsigned line) {
      if (const unsigned window = number % BANDS * WINDOWS + line; window < ALL)
        window_epilogue(ARGUMENTS, CONV, keyed, (float *)shared, line * AREA, column,
                        number / BANDS * ALL + window, filter, bias);
    });
}

// No window reaches the image's last few rows and columns, whose deltas are zero.
FORMULA void backward(PARAMETERS, unsigned number, unsigned left) {
  constexpr int HEIGHT = CONV.window.height, ACROSS = CONV.window.width, LINES = THREADS / COLUMNS;
  constexpr int BELOW = HEIGHT > BANDS * HALO.band ? HEIGHT - BANDS * HALO.band : 0;
  constexpr int ROUNDS = divide_up((HALO.band + BELOW) * ACROSS, LINES),
                EACH = ROUNDS < 16 ? ROUNDS : 16;
  find_sums(ARGUMENTS, number, number + 1, 0, left);
  const unsigned top = number % BANDS * HALO.band, column = (unsigned)THREAD % COLUMNS;
  const unsigned places = (number % BANDS == BANDS - 1 ? HEIGHT - top : HALO.band) * ACROSS;
  float *deltas = MINE(float, in_deltas) + (long)(number / BANDS) * op.inputs +
                  top * ACROSS * CHANNELS + left + column;
  if (left + column >= CHANNELS || THREAD >= LINES * COLUMNS)
    return;
  for (unsigned first = (unsigned)THREAD / COLUMNS; first < places; first += EACH * LINES) {
    float derivatives[EACH];
    unrolled<EACH>([&](int i) {
      derivatives[i] = first + i * LINES < places ? deltas[(first + i * LINES) * CHANNELS] : 0;
    });
    unrolled<EACH>([&](int i) {
      const unsigned place = first + i * LINES, y = place / ACROSS, x = place % ACROSS;
      const bool reached = y < HALO.band && x < HALO.across;
      const float sum = reached ? sum_at(CONV, (float *)shared, y * HALO.across + x, column) : 0;
      if (place < places)
        deltas[place * CHANNELS] = derivatives[i] * sum;
    });
  }
}

// Stores a split's partial gradients. The lines of the sums are padded to octets, and those of the
// gradients are not.
FORMULA void update_epilogue(PARAMETERS, unsigned split, unsigned top, unsigned left) {
  constexpr int FAN_IN = TAPS * HALO.deep;
  float *partials =
      MINE(float, partials) + (long)split * (FAN_IN + (op.bias >= 0)) * FILTERS + left;
  deal<CONV.tall * COLUMNS, THREADS>(THREAD, [&](unsigned i) {
    const unsigned line = top + i / COLUMNS, column = i % COLUMNS;
    const unsigned tap = line / (8 * OCTETS), number = line % (8 * OCTETS);
    const bool there = line < 8 * PATCH ? number < HALO.deep : line == 8 * PATCH && op.bias >= 0;
    if (there && left + column < FILTERS)
      partials[(tap * HALO.deep + number) * FILTERS + column] =
          sum_at(CONV, (float *)shared, i / COLUMNS, column);
  });
}

KERNEL void CONV_NAME(PARAMETERS) {
  constexpr int TILES_ACROSS = divide_up(WIDTH, CONV.wide);
  const unsigned bands = BATCH_INFO->rows * BANDS, left = GROUP % TILES_ACROSS * CONV.wide;
  const unsigned number = GROUP / TILES_ACROSS;
  if (KIND == FORWARD && number < bands) {
    forward(ARGUMENTS, number, left);
  } else if (KIND == BACKWARD && number < bands) {
    backward(ARGUMENTS, number, left);
  } else if (KIND == UPDATE && bands) {
    const unsigned split = number % op.splits, top = number / op.splits * CONV.tall;
    const unsigned each = divide_up(bands, op.splits);
    find_sums(ARGUMENTS, split * each, min((split + 1) * each, bands), top, left);
    update_epilogue(ARGUMENTS, split, top, left);
  }
}

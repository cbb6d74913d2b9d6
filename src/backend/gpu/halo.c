/* Tries the ways to tile a convolution's matmul into bands and patches, and keeps the quickest. */
#include "backend/gpu/halo.h"

#include <math.h>

enum {
  MOST_WARPS = HALO_THREADS / 32,
  FEWEST_THREADS = 128,
  BLOCK_RESERVE = 1024, /* bytes of shared memory that the driver keeps for each block */
  MOST_TALL = 5,        /* tiles in a warp's patch */
  MOST_WIDE = 4,
  MOST_TILES = 12,
  MOST_PREFETCHED = 80, /* floats that a thread has in registers while it loads the operands */
};

/* The search for a tiling: what all candidates for one matmul share, and the best so far. */
typedef struct {
  HaloTiling start;
  size_t room;
  size_t rows, nets;
  int patch; /* octets under the window */
  int width; /* lines across */
  HaloTiling best;
} Search;

static void begin(Search *search) {
  const Conv *conv = &search->start.conv;
  const Window w = conv->window;
  Halo *halo = &search->start.halo;
  bool folded = conv->matmul != BACKWARD && w.channels < 8 &&
                divide_up_int(w.size_x * w.channels, 8) < w.size_x;
  *halo = (Halo){w.out_height,
                 w.out_width,
                 .step_y = w.stride_y,
                 .step_x = folded ? 1 : w.stride_x,
                 .deep = w.channels * (folded ? w.size_x : 1),
                 .folded = folded};
  if (conv->matmul == BACKWARD)
    *halo = (Halo){min_int(w.height, (w.out_height - 1) * w.stride_y + w.size_y - w.pad_y),
                   min_int(w.width, (w.out_width - 1) * w.stride_x + w.size_x - w.pad_x),
                   .step_y = 1, .step_x = 1, .deep = w.out_channels};
  int size_x = folded ? 1 : w.size_x;
  halo->width = (halo->across - 1) * halo->step_x + size_x;
  search->patch = w.size_y * size_x * divide_up_int(halo->deep, 8);
  search->width = conv->matmul == BACKWARD ? w.channels : w.out_channels;
}

static int chunks_of(const Search *search, const HaloTiling *candidate) {
  return divide_up_int(candidate->conv.matmul == UPDATE
                           ? candidate->halo.band * candidate->halo.across
                           : 8 * search->patch,
                       16);
}

static int lines_of(const Search *search, const HaloTiling *candidate) {
  return candidate->conv.matmul == UPDATE ? 8 * search->patch + 1
                                          : candidate->halo.band * candidate->halo.across;
}

static size_t bands_of(const Halo *halo) {
  return (size_t)divide_up_int(halo->down, halo->band);
}

/* What one operand takes as a Splitter of halves.cuh: shared memory, and rounds of loads. */
typedef struct {
  size_t bytes, rounds;
} OperandSize;

static OperandSize operand_of(const Halo *halo, size_t rows, size_t octets) {
  return (OperandSize){rows * (2 * octets + 1) * 16,
                       divide_up(rows * octets, (size_t)halo->threads)};
}

/* Returns the cycles that the largest block would take for as many rounds of loads, or 0 if the
 * operands do not fit. */
static double lay_out(const Search *search, HaloTiling *candidate) {
  Halo *halo = &candidate->halo;
  Conv *conv = &candidate->conv;
  bool update = conv->matmul == UPDATE;
  size_t chunks = (size_t)chunks_of(search, candidate), wide = (size_t)conv->wide;
  halo->height = (halo->band - 1) * halo->step_y + conv->window.size_y;
  conv->pitch = (conv->wide / 8 | 1) * 8; /* which keeps the banks of neighbouring lanes apart */
  OperandSize halo_tile = operand_of(halo, (size_t)halo->height * (size_t)halo->width,
                                     (size_t)divide_up_int(halo->deep, 8) + update);
  OperandSize other = conv->matmul == FORWARD ? operand_of(halo, wide, 2 * chunks)
                                              : operand_of(halo, 16 * chunks, wide / 8);
  candidate->bytes = max_size(halo_tile.bytes + other.bytes + sizeof(float[MOST_WARPS][2]),
                              sizeof(float) * (size_t)(conv->slices * conv->tall * conv->pitch));
  candidate->tiles =
      (size_t)divide_up_int(search->width, conv->wide) *
      (update ? (size_t)divide_up_int(lines_of(search, candidate), conv->tall) : bands_of(halo));
  size_t sums = update ? 4 * (size_t)(halo->patch_tall * halo->patch_wide) : 0;
  if (candidate->bytes > search->room ||
      8 * (halo_tile.rounds + other.rounds) + sums > MOST_PREFETCHED)
    return 0;
  const size_t rounds = halo_tile.rounds + other.rounds;
  const size_t of_deltas = update ? other.rounds : conv->matmul == BACKWARD ? halo_tile.rounds : 0;
  const size_t unaligned = (conv->window.channels % 4 ? rounds - of_deltas : 0) +
                           (conv->window.out_channels % 4 ? of_deltas : 0);
  const double round = 680, scalar_loads = 220;
  return round * (double)rounds + scalar_loads * (double)unaligned;
}

/* How many of its blocks a multiprocessor holds. */
static size_t resident_blocks(const Search *search, const HaloTiling *candidate) {
  return min_size((size_t)(HALO_THREADS / candidate->halo.threads),
                  (search->room + BLOCK_RESERVE) / (candidate->bytes + BLOCK_RESERVE));
}

/* Measured on an H100. A wave of blocks takes as long as one would alone, and a part of the time
 * for which each of the others keeps the multiprocessor busy. */
static double cycles_of(const Search *search, const HaloTiling *candidate, int warps,
                        double loading) {
  const Halo *halo = &candidate->halo;
  const Conv *conv = &candidate->conv;
  const double start = 1300, exposed = 0.63, partial = 0.004;
  const bool update = conv->matmul == UPDATE;
  const int loads = 2 * halo->patch_tall + halo->patch_wide;
  /* For a chunk: a warp's instructions, and all the warps' reads of shared memory. */
  const double tile = 35, addresses = 26, read = 7.5;
  const double issue = tile * halo->patch_tall * halo->patch_wide + 2 * loads + addresses;
  const double reads = read * warps * loads;
  const double chunks = divide_up_int(chunks_of(search, candidate), conv->slices);
  const double bands =
      update ? (double)divide_up(search->rows * bands_of(halo), candidate->splits) : 1;
  const double epilogue = conv->tall * conv->wide * (0.24 + 0.06 * conv->slices);
  const double share = (double)halo->threads / HALO_THREADS;
  const double busy =
      bands * (loading * share + chunks * fmax(warps / 4.0 * issue, reads)) + epilogue;
  const double alone = start + epilogue / sqrt(share) +
                       bands * (loading * sqrt(share) +
                                chunks * fmax(divide_up_int(warps, 4) * issue, fmax(reads, 100)));
  const size_t each =
      divide_up(candidate->tiles * search->nets * (update ? candidate->splits : search->rows),
                USUAL_MULTIPROCESSORS);
  const size_t waves = divide_up(each, resident_blocks(search, candidate));
  return (double)waves * alone + (double)(each - waves) * busy * exposed +
         update * partial * (double)(candidate->splits * search->nets) * 8 * search->patch *
             search->width;
}

static void consider(Search *search, HaloTiling candidate, int warps_down, int warps_across) {
  enum { LONG_SUMS = 60 }; /* chunks */
  Conv *conv = &candidate.conv;
  const int patches = warps_down * warps_across, chunks = chunks_of(search, &candidate);
  const int most_slices = candidate.halo.threads / 32 / patches;
  conv->tall = 16 * candidate.halo.patch_tall * warps_down;
  conv->wide = 8 * candidate.halo.patch_wide * warps_across;
  /* A forward pass's slices follow from its layer alone, so a row has the same bits in any job. */
  conv->slices = conv->matmul != FORWARD ? min_int(most_slices, chunks)
                 : chunks < LONG_SUMS    ? 1
                                         : 4;
  const double loading = conv->slices <= most_slices ? lay_out(search, &candidate) : 0;
  if (loading == 0)
    return;
  const size_t bands = search->rows * bands_of(&candidate.halo);
  const size_t wave = resident_blocks(search, &candidate) * USUAL_MULTIPROCESSORS;
  const size_t most = max_size(wave / (candidate.tiles * search->nets), 1);
  candidate.splits = conv->matmul == UPDATE ? divide_up(bands, divide_up(bands, most)) : 1;
  candidate.seconds = cycles_of(search, &candidate, patches * conv->slices, loading) / H100_CLOCK;
  if (candidate.seconds < search->best.seconds)
    search->best = candidate;
}

static void try_patches(Search *search, HaloTiling candidate) {
  const int warps = candidate.halo.threads / 32;
  for (int tall = 1; tall <= MOST_TALL; tall++)
    for (int wide = 1; wide <= MOST_WIDE && tall * wide <= MOST_TILES; wide++) {
      candidate.halo.patch_tall = tall;
      candidate.halo.patch_wide = wide;
      int down = divide_up_int(lines_of(search, &candidate), 16 * tall),
          all = divide_up_int(search->width, 8 * wide);
      for (int across = 1; across <= min_int(warps, all); across++)
        if (divide_up_int(all, divide_up_int(all, across)) == across && /* they are even */
            (candidate.conv.matmul == UPDATE || down * across <= warps))
          consider(search, candidate, divide_up_int(down, divide_up_int(down, warps / across)),
                   across);
    }
}

void mn_fit_halo(const Job *job, GpuGroup group, HaloTiling *tiling) {
  enum { FEWEST_ROWS = 8, PASS_ROWS = 1024, MOST_PLACES = MOST_WARPS * MOST_TALL * 16 };
  const Window *window = &tiling->conv.window;
  bool forward = tiling->conv.matmul == FORWARD; /* whose kernel also evaluates */
  double filter =
      (double)window->size_y * window->size_x * fmax(window->channels, window->out_channels);
  if (filter > (double)group.tensor_memory)
    return;
  Search search = {.start = *tiling,
                   .room = group.tensor_memory,
                   .rows =
                       !job->batch ? PASS_ROWS : max_size(job->batch, forward ? FEWEST_ROWS : 1),
                   .nets = cohort_of(job),
                   .best.seconds = INFINITY};
  begin(&search);
  HaloTiling candidate = search.start;
  Halo *halo = &candidate.halo;
  candidate.conv.method = FROM_HALO;
  int unit = forward ? candidate.conv.pool.size_y : 1;
  for (halo->band = unit;
       halo->band <= halo->down && halo->across > 0 && halo->across <= MOST_PLACES / halo->band;
       halo->band += unit)
    if (divide_up_int(halo->down / unit, (int)bands_of(halo)) * unit ==
        halo->band) /* they are even */
      for (halo->threads = HALO_THREADS; halo->threads >= FEWEST_THREADS; halo->threads /= 2)
        try_patches(&search, candidate);
  if (search.best.seconds < INFINITY)
    *tiling = search.best;
}

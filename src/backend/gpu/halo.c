/* Tries the ways to tile a convolution's matmul into bands and patches, and keeps the quickest. */
#include "backend/gpu/halo.h"

#include <math.h>

enum {
  WARPS = HALO_THREADS / 32,
  MOST_TALL = 5, /* tiles in a warp's patch */
  MOST_WIDE = 4,
  MOST_TILES = 12,
  MOST_PREFETCHED = 80, /* floats that a thread has in registers while it loads the operands */
};

static int up(int count, int unit) {
  return (int)divide_up((size_t)count, (size_t)unit);
}

static int least(int a, int b) {
  return a < b ? a : b;
}

/* The search for a tiling: what all candidates for one matmul share, and the best so far. */
typedef struct {
  HaloTiling start;
  size_t room;
  size_t rows, nets;
  int patch; /* octets under the window */
  int width; /* lines across */
  HaloTiling best;
  double least;
} Search;

static void begin(Search *search) {
  const Conv *conv = &search->start.conv;
  const Window w = conv->window;
  Halo *halo = &search->start.halo;
  bool folded =
      conv->matmul != BACKWARD && w.channels < 8 && up(w.size_x * w.channels, 8) < w.size_x;
  *halo = (Halo){w.out_height,
                 w.out_width,
                 .step_y = w.stride_y,
                 .step_x = folded ? 1 : w.stride_x,
                 .deep = w.channels * (folded ? w.size_x : 1),
                 .folded = folded};
  if (conv->matmul == BACKWARD)
    *halo = (Halo){least(w.height, (w.out_height - 1) * w.stride_y + w.size_y - w.pad_y),
                   least(w.width, (w.out_width - 1) * w.stride_x + w.size_x - w.pad_x), .step_y = 1,
                   .step_x = 1, .deep = w.out_channels};
  int size_x = folded ? 1 : w.size_x;
  halo->width = (halo->across - 1) * halo->step_x + size_x;
  search->patch = w.size_y * size_x * up(halo->deep, 8);
  search->width = conv->matmul == BACKWARD ? w.channels : w.out_channels;
}

static int chunks_of(const Search *search, const HaloTiling *candidate) {
  return up(candidate->conv.matmul == UPDATE ? candidate->halo.band * candidate->halo.across
                                             : 8 * search->patch,
            16);
}

static int lines_of(const Search *search, const HaloTiling *candidate) {
  return candidate->conv.matmul == UPDATE ? 8 * search->patch + 1
                                          : candidate->halo.band * candidate->halo.across;
}

static size_t bands_of(const Halo *halo) {
  return (size_t)up(halo->down, halo->band);
}

/* What one operand takes as a Splitter of halves.cuh: shared memory, and rounds of loads. */
typedef struct {
  size_t bytes, rounds;
} OperandSize;

static OperandSize operand_of(size_t rows, size_t octets) {
  return (OperandSize){rows * (2 * octets + 1) * 16, divide_up(rows * octets, HALO_THREADS)};
}

/* Returns the cycles that loading both operands keeps a block busy, or 0 if they do not fit. */
static double lay_out(const Search *search, HaloTiling *candidate) {
  Halo *halo = &candidate->halo;
  Conv *conv = &candidate->conv;
  bool update = conv->matmul == UPDATE;
  size_t chunks = (size_t)chunks_of(search, candidate), wide = (size_t)conv->wide;
  halo->height = (halo->band - 1) * halo->step_y + conv->window.size_y;
  conv->pitch = (conv->wide / 8 | 1) * 8; /* which keeps the banks of neighbouring lanes apart */
  OperandSize halo_tile =
      operand_of((size_t)halo->height * (size_t)halo->width, (size_t)up(halo->deep, 8) + update);
  OperandSize other =
      conv->matmul == FORWARD ? operand_of(wide, 2 * chunks) : operand_of(16 * chunks, wide / 8);
  candidate->bytes = max_size(halo_tile.bytes + other.bytes + sizeof(float[WARPS][2]),
                              sizeof(float) * (size_t)(conv->slices * conv->tall * conv->pitch));
  candidate->tiles =
      (size_t)up(search->width, conv->wide) *
      (update ? (size_t)up(lines_of(search, candidate), conv->tall) : bands_of(halo));
  size_t sums = update ? 4 * (size_t)(halo->patch_tall * halo->patch_wide) : 0;
  if (candidate->bytes > search->room ||
      8 * (halo_tile.rounds + other.rounds) + sums > MOST_PREFETCHED)
    return 0;
  size_t delta_rounds = update ? other.rounds : conv->matmul == BACKWARD ? halo_tile.rounds : 0;
  return (double)(halo_tile.rounds + other.rounds) * (conv->window.channels % 4 ? 600 : 400) +
         (double)delta_rounds * 200;
}

/* A tiling's cost, in cycles of an H100, on which one block has a multiprocessor to itself. */
static double cost_of(const Search *search, const HaloTiling *candidate, int warps,
                      double loading) {
  const Halo *halo = &candidate->halo;
  const Conv *conv = &candidate->conv;
  const double tile = 24, fetch = 1500, start = 2000, partial = 0.004;
  int loads = 2 * halo->patch_tall + halo->patch_wide;
  double chunk = fmax(up(warps, 4) * (tile * halo->patch_tall * halo->patch_wide + 2 * loads + 12),
                      fmax(4.5 * warps * loads, 100));
  bool update = conv->matmul == UPDATE;
  double rounds = update ? (double)divide_up(search->rows * bands_of(halo), candidate->splits) : 1;
  size_t blocks = candidate->tiles * search->nets * (update ? candidate->splits : search->rows);
  double band_cycles = fetch + loading + up(chunks_of(search, candidate), conv->slices) * chunk;
  double epilogue = conv->tall * conv->wide * (0.1 + 0.06 * conv->slices);
  return (double)divide_up(blocks, USUAL_MULTIPROCESSORS) *
             (start + rounds * band_cycles + epilogue) +
         update * partial * (double)(candidate->splits * search->nets) * 8 * search->patch *
             search->width;
}

static void consider(Search *search, HaloTiling candidate, int warps_down, int warps_across) {
  Conv *conv = &candidate.conv;
  int patches = warps_down * warps_across;
  conv->tall = 16 * candidate.halo.patch_tall * warps_down;
  conv->wide = 8 * candidate.halo.patch_wide * warps_across;
  /* Unsliced sums in the forward pass give a row the same bits in any tile. */
  conv->slices =
      conv->matmul == FORWARD ? 1 : least(WARPS / patches, chunks_of(search, &candidate));
  double loading = lay_out(search, &candidate);
  size_t bands = search->rows * bands_of(&candidate.halo);
  size_t most = max_size(USUAL_MULTIPROCESSORS / (candidate.tiles * search->nets), 1);
  candidate.splits = conv->matmul == UPDATE ? divide_up(bands, divide_up(bands, most)) : 1;
  double cost =
      loading > 0 ? cost_of(search, &candidate, patches * conv->slices, loading) : INFINITY;
  if (cost < search->least) {
    search->least = cost;
    search->best = candidate;
  }
}

static void try_patches(Search *search, HaloTiling candidate) {
  for (int tall = 1; tall <= MOST_TALL; tall++)
    for (int wide = 1; wide <= MOST_WIDE && tall * wide <= MOST_TILES; wide++) {
      candidate.halo.patch_tall = tall;
      candidate.halo.patch_wide = wide;
      int down = up(lines_of(search, &candidate), 16 * tall), all = up(search->width, 8 * wide);
      for (int across = 1; across <= least(WARPS, all); across++)
        if (up(all, up(all, across)) == across && /* they are even */
            (candidate.conv.matmul == UPDATE || down * across <= WARPS))
          consider(search, candidate, up(down, up(down, WARPS / across)), across);
    }
}

void mn_fit_halo(const Job *job, GpuGroup group, HaloTiling *tiling) {
  enum { FEWEST_ROWS = 8, PASS_ROWS = 1024, MOST_PLACES = WARPS * MOST_TALL * 16 };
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
                   .best = *tiling,
                   .least = INFINITY};
  begin(&search);
  HaloTiling candidate = search.start;
  Halo *halo = &candidate.halo;
  candidate.conv.method = FROM_HALO;
  int unit = forward ? candidate.conv.pool.size_y : 1;
  for (halo->band = unit;
       halo->band <= halo->down && halo->across > 0 && halo->across <= MOST_PLACES / halo->band;
       halo->band += unit)
    if (up(halo->down / unit, (int)bands_of(halo)) * unit == halo->band) /* they are even */
      try_patches(&search, candidate);
  *tiling = search.best;
}

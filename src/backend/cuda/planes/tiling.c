/* Picks each kernel's tiling and grid by an estimate of its cycles, which was fitted on an H100.
 * They decide the order of its sums, so they follow from the shape and the cohort alone. */
#include "backend/cuda/planes/trunk.h"

#include <math.h>

enum { MOST_TAPS = 64, MOST_CHUNKS = 64, STATIC_SHARED_BYTES = 1024 };
enum { LANE_REGISTERS = 512 }; /* that the same lane of every fourth warp shares */

#define START_CYCLES 4400.0  /* of any kernel */
#define BYTES_IN_CYCLE 28.0  /* that each multiprocessor gets from L2 */
#define MEMORY_IN_CYCLE 13.0 /* and from global memory */
#define COPY_CYCLES 60.0     /* that the loader takes to begin one */
#define CACHED_BYTES 24e6    /* traffic below this stays in L2 */

typedef struct {
  const Device *device;
  size_t rows, nets;
  TrunkKernel best;
} Search;

static int up(int a, int b) {
  return (a + b - 1) / b;
}

/* Backward the image is the deltas, and the taps are in reverse. */
static Axis axis_of(int pass, int size, int results, int taps, int stride, int pad) {
  return pass == BACKWARD ? (Axis){results, size, taps, 1, stride, taps - 1 - pad}
                          : (Axis){size, results, taps, stride, 1, pad};
}

/* A halo tile is whole lines, so a sequence counts as one column. */
static Gemm gemm_of(const StageShape *stage, int pass) {
  const Window w = stage->window;
  const Axis y = axis_of(pass, w.height, w.out_height, w.size_y, w.stride_y, w.pad_y);
  const Axis x = axis_of(pass, w.width, w.out_width, w.size_x, w.stride_x, w.pad_x);
  const bool sequence = w.height == 1 && w.out_height == 1 && w.size_y == 1;
  return (Gemm){.y = sequence ? x : y,
                .x = sequence ? y : x,
                .side = pass == FORWARD && stage->pooled ? 2 : 1,
                .channels = pass == BACKWARD ? w.out_channels : w.channels,
                .filters = pass == BACKWARD ? w.channels : w.out_channels};
}

/* The largest halo tile of any run of `units` that starts at a multiple of that. */
static size_t largest_halo(Gemm gemm, int units) {
  const int across = units_across(gemm);
  int divisor = across;
  for (int rest = units % across, next; rest; rest = next)
    next = divisor % rest, divisor = rest;
  size_t largest = 0;
  for (int first = across - divisor; first < units_in_image(gemm); first += across) {
    const PixelRange halo = halo_of(gemm, (unsigned)first, (unsigned)units);
    largest = max_size(largest, halo.end - halo.first);
  }
  return largest;
}

static const StageShape *made_by(const KernelShape *shape) {
  return shape->pass == FORWARD ? &shape->own : &shape->before;
}

/* How many planes a sink reads for each that it writes. */
static int sink_reads(const KernelShape *shape) {
  const StageShape *made = made_by(shape);
  return shape->pass == FORWARD
             ? made->adds
             : made->joined + (made->activation || made->drops) + (made->kind == STAGE_BATCHNORM);
}

static double sink_bytes(const KernelShape *shape) {
  const StageShape *made = made_by(shape);
  const int writes = shape->pass == FORWARD ? 1 + stores_derivatives(*made) : made->pooled ? 4 : 1;
  return (double)made->places * octets_in(made->channels) * OCTET_BYTES * shape->parts *
         (writes + sink_reads(shape));
}

/* The cycles that the whole card takes to read or write `bytes` once. */
static double traffic_cycles(const Device *device, double bytes) {
  return bytes / device->multiprocessors /
         (bytes < CACHED_BYTES ? BYTES_IN_CYCLE : MEMORY_IN_CYCLE);
}

static int registers_needed(const KernelShape *shape) {
  const Tiling *tiling = &shape->tiling;
  const int sums = tiling->tall * tiling->wide / 2, spare = 28;
  const int operands = shape->parts > 1 ? 48 + tiling->wide / 2 : 40;
  if (shape->pass == UPDATE)
    return sums + operands + spare + 3 * tiling->tall;
  const int fetched = 8 * tiling->tall * shape->parts * sink_reads(shape);
  const int sink = fetched + (shape->parts > 1 ? 56 : 32);
  const bool early = shape->parts == 1 && tiling->wide == COLUMN_GROUP;
  return sums + spare + (early ? operands + 5 * fetched / 4 : sink > operands ? sink : operands);
}

/* Gives the workers their registers, from the loader's warpgroup if they must and can. */
static bool find_registers(const Device *device, KernelShape *shape) {
  Tiling *tiling = &shape->tiling;
  const int needed = registers_needed(shape), groups = tiling->warpgroups;
  const int at_launch = LANE_REGISTERS / (groups + 1) / 8 * 8;
  if (needed <= at_launch)
    return true;
  tiling->registers = (at_launch * (groups + 1) - LOADER_REGISTERS) / groups / 8 * 8;
  return device->has_wgmma && needed <= tiling->registers;
}

/* A slot's cycles on a multiprocessor that has nothing else to do. */
static double slot_cycles(const Device *device, const KernelShape *shape) {
  const Tiling *tiling = &shape->tiling;
  const double wide = tiling->wide, products = shape->parts > 1 ? 6 : 1;
  const double tensor = products * wide / 2 * (device->has_wgmma ? 1 : 1.6);
  const double reading = 1.15 * (products * wide / 4 + 16 * shape->parts);
  const double issuing = shape->pass == UPDATE ? 12 + 16.0 / tiling->tall : 10;
  const double chunk = fmax(fmax(tensor, reading), issuing) + 2;
  const double matmul = chunk * tiling->chunks * tiling->tall * tiling->warpgroups + 200;
  const int planes = tiling->deep + (shape->pass == UPDATE ? tiling->wide / OCTET : 0);
  const double loading = fmax(slot_bytes(*tiling, shape->parts) / BYTES_IN_CYCLE,
                              200 + COPY_CYCLES * planes * shape->parts);
  return tiling->slots > 2 ? fmax(matmul, loading) : fmax(matmul, (matmul + loading + 1000) / 2);
}

/* Deals a kernel's work among its blocks, and finds its cycles. */
static void deal_work(const Search *search, TrunkKernel *kernel) {
  const KernelShape *shape = &kernel->shape;
  const Tiling *tiling = &shape->tiling;
  const Gemm *gemm = &shape->gemm;
  const Device *device = search->device;
  const bool update = shape->pass == UPDATE;
  const int lines = lines_in_block(*tiling), octets = octets_in(gemm->channels);
  const size_t units = search->rows * (size_t)units_in_image(*gemm);
  const size_t patches = (size_t)up(gemm->filters, tiling->wide) *
                         (size_t)(update ? up(octets * taps_in(*gemm), lines / OCTET) : 1);
  const size_t tasks =
      divide_up(units, (size_t)(update ? 16 * tiling->chunks : lines / (gemm->side * gemm->side)));
  const size_t room = (size_t)device->multiprocessors;
  const size_t rounds = divide_up(tasks, max_size(room / (patches * search->nets), 1));
  kernel->splits = divide_up(tasks, rounds);
  kernel->blocks = kernel->splits * patches;

  const size_t all_blocks = kernel->blocks * search->nets;
  const double sums = (double)lines * tiling->wide, slot = slot_cycles(device, shape);
  const double sink = sums / 20 * shape->parts * (1 + 2.0 / tiling->warpgroups) *
                          (gemm->side > 1 || made_by(shape)->pooled ? 2 : 1) +
                      (sink_reads(shape) ? 1000.0 * tiling->wide / COLUMN_GROUP : 0) + 300;
  const double matmul = update ? slot : slot * octets / tiling->deep;
  const double task = update ? matmul : matmul + sink;
  const double busiest =
      (double)(divide_up(all_blocks, (size_t)device->multiprocessors) * rounds) * task;
  const double image = (double)gemm->y.size * gemm->x.size * octets * OCTET_BYTES * shape->parts;
  const double deltas = units_in_image(*gemm) * 2.0 * gemm->filters * shape->parts;
  const double traffic =
      traffic_cycles(device, (double)(search->rows * search->nets) *
                                 (image + (update ? deltas : sink_bytes(shape))));
  const double partials = traffic_cycles(device, 3 * sizeof(float) * sums * (double)all_blocks);
  kernel->cycles = START_CYCLES + slot_bytes(*tiling, shape->parts) / BYTES_IN_CYCLE +
                   fmax(busiest, traffic) + 0.2 * fmin(busiest, traffic) + (update ? partials : 0);
}

static void consider(Search *search, TrunkKernel kernel) {
  Tiling *tiling = &kernel.shape.tiling;
  const size_t room = search->device->block_memory - STATIC_SHARED_BYTES;
  if (tiling->chunks > MOST_CHUNKS || (size_t)tiling->deep * (size_t)tiling->halo > room)
    return;
  tiling->slots =
      (int)min_size(room / (size_t)slot_bytes(*tiling, kernel.shape.parts), MOST_RING_SLOTS);
  if (tiling->slots < 2 || !find_registers(search->device, &kernel.shape))
    return;
  deal_work(search, &kernel);
  if (kernel.cycles < search->best.cycles)
    search->best = kernel;
}

static int halo_for(const Gemm *gemm, int units) {
  return (int)min_size(largest_halo(*gemm, units), INT32_MAX);
}

/* Tries what a slot may hold: some octets of every tap, or in an update a span of pixels. */
static void try_slots(Search *search, TrunkKernel kernel) {
  enum { MOST_DEEP = 8 };
  Tiling *tiling = &kernel.shape.tiling;
  const Gemm *gemm = &kernel.shape.gemm;
  const int lines = lines_in_block(*tiling), taps = taps_in(*gemm);
  const int octets = octets_in(gemm->channels), entries = lines / OCTET;
  if (kernel.shape.pass != UPDATE) {
    tiling->halo = halo_for(gemm, lines / (gemm->side * gemm->side));
    for (tiling->deep = 1; tiling->deep <= MOST_DEEP; tiling->deep++) {
      tiling->chunks = up(taps * tiling->deep, CHUNK_OCTETS);
      if (octets % tiling->deep == 0)
        consider(search, kernel);
    }
    return;
  }
  for (int first = 0; first < octets * taps; first += entries)
    tiling->deep = (int)max_size((size_t)tiling->deep,
                                 min_size((size_t)up(first + entries, taps), (size_t)octets) -
                                     (size_t)(first / taps));
  for (tiling->chunks = 2; 16 * tiling->chunks <= LONGEST_SPAN; tiling->chunks *= 2) {
    tiling->halo = halo_for(gemm, 16 * tiling->chunks);
    consider(search, kernel);
  }
}

static bool tile_conv(const Device *device, size_t rows, size_t nets, TrunkKernel *kernel) {
  const Gemm gemm = kernel->shape.gemm = gemm_of(&kernel->shape.own, kernel->shape.pass);
  if (taps_in(gemm) > MOST_TAPS)
    return false;
  Search search = {device, rows, nets, .best.cycles = INFINITY};
  TrunkKernel trial = *kernel;
  Tiling *tiling = &trial.shape.tiling;
  for (tiling->warpgroups = 2; tiling->warpgroups <= 4; tiling->warpgroups++)
    for (tiling->tall = 1; tiling->tall <= 4; tiling->tall++)
      for (tiling->wide = COLUMN_GROUP; tiling->wide <= 4 * COLUMN_GROUP; tiling->wide *= 2)
        if (tiling->wide < 2 * gemm.filters || tiling->wide == COLUMN_GROUP)
          try_slots(&search, trial);
  *kernel = search.best;
  return kernel->blocks;
}

static void tile_pointwise(const Device *device, size_t rows, size_t nets, TrunkKernel *kernel) {
  const KernelShape *shape = &kernel->shape;
  const StageShape *own = &shape->own, *made = made_by(shape);
  const bool pools = own->kind == STAGE_POOL && shape->pass == FORWARD;
  const size_t octets = (size_t)octets_in(made->channels);
  const int run = POINTWISE_THREADS * pixels_in_flight(*own, shape->parts) /
                  (pools ? pool_sharers(own->window) : 1);
  const size_t runs = divide_up(rows * (size_t)made->places, (size_t)run);
  const size_t room = (size_t)device->multiprocessors * POINTWISE_BLOCKS;
  kernel->splits = divide_up(runs, divide_up(runs, max_size(room / (octets * nets), 1)));
  kernel->blocks = kernel->splits * octets;
  const double read = (double)(own->places * (shape->pass == BACKWARD) + shape->before.places) *
                      (double)octets * OCTET_BYTES * shape->parts;
  kernel->cycles =
      START_CYCLES + traffic_cycles(device, (double)(rows * nets) * (read + sink_bytes(shape)));
}

bool mn_trunk_tile(const Device *device, size_t rows, size_t nets, TrunkKernel *kernel) {
  if (kernel->shape.own.kind == STAGE_CONV)
    return tile_conv(device, rows, nets, kernel);
  tile_pointwise(device, rows, nets, kernel);
  return true;
}

size_t mn_trunk_threads(const KernelShape *shape) {
  return shape->own.kind == STAGE_CONV ? (size_t)threads_in_block(shape->tiling)
                                       : POINTWISE_THREADS;
}

/* The ring, which the workers' totals then pass through. */
size_t mn_trunk_shared_bytes(const KernelShape *shape) {
  const Tiling *tiling = &shape->tiling;
  const size_t totals = mn_trunk_threads(shape) * 2 * sizeof(double);
  return max_size((size_t)tiling->slots * (size_t)slot_bytes(*tiling, shape->parts),
                  totals * max_size((size_t)tiling->wide / COLUMN_GROUP, 1));
}

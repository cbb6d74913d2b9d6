/* Lays out the memory of per_block.cu, and picks the tile that it estimates to be quickest. */
#include "backend/cuda/block_net.h"
#include "backend/cuda/team_launch.h"

#include <math.h>

enum {
  MOST_THREADS = 512, /* at 128 registers each they fill a multiprocessor, in one block or more */
  FEWEST_THREADS = 128,
  MOST_TILE = 256,
};

/* The names are those of the constants in per_block.cu, which says what they mean. */
typedef struct {
  BlockNet block;
  size_t blocks, arrays, spill_floats;
  size_t targets_at, row_metrics_at, sources_at, bytes;
  double cycles; /* of a step, with the multiprocessor's other blocks at work too */
} Tiling;

static void lay_out_rows(Tiling *shape, const Job *job) {
  const ResidentNet *net = &shape->block.net;
  const Epilogue last = producer_of(job->graph, job->graph->values - 1)->epilogue;
  size_t *used = &shape->bytes, tile = shape->block.tile;
  *used = shape->block.arrays_on_chip * shape->block.array_floats * sizeof(float);
  for (size_t value = 0; value <= net->layers; value++) {
    size_t size = tile_bytes(&shape->block, value);
    bool derivatives = value && (value < net->layers || last.activation || last.dropout > 0);
    shape->block.values_at[value] = take_bytes(used, size);
    shape->block.deltas_at[value] =
        derivatives ? take_bytes(used, size) : shape->block.values_at[value];
  }
  size_t targets = takes_labels(job->graph->loss) ? 0 : job->graph->outputs;
  shape->targets_at = take_bytes(used, tile * targets * sizeof(float));
  shape->row_metrics_at = take_bytes(used, tile * sizeof(RowMetrics));
  shape->sources_at = take_bytes(used, tile * 3 * sizeof(float));
}

/* Measured on an H100. The blocks of a multiprocessor share its work, but wait side by side. */
static double estimate(const Tiling *shape, const Job *job) {
  const double matmul = 1 / 450.0, number = 0.2, phase = 600;
  const double spilt =
      shape->block.arrays_on_chip ? 0.1 : 0.22; /* matmuls wait for spilt weights */
  const ResidentNet *net = &shape->block.net;
  size_t tiles = divide_up(job->batch, shape->block.tile),
         rows = tiles * round_up(shape->block.tile, 16);
  double work = 0, floats = (double)shape->block.array_floats;
  for (size_t value = 1; value <= net->layers; value++) {
    size_t weights =
        net->dense[value] * round_up(net->width[value], 8) * round_up(net->width[value - 1], 8);
    bool rounded = job->precision == PRECISION_BFLOAT16; /* its loads then take the time */
    size_t matmuls = (value > 1 ? 9 : shape->block.raw ? 4 : 6) / (rounded ? 2 : 1);
    work +=
        (double)rows * ((double)(weights * matmuls) * matmul + (double)net->width[value] * number);
  }
  work += floats * (0.05 * (double)tiles + (job->optimizer == OPTIMIZER_ADAM ? 0.15 : 0));
  for (size_t array = shape->block.arrays_on_chip; array < shape->arrays; array++)
    work += floats * spilt *
            (!array                    ? (double)(tiles + 2)
             : tiles > 1 && array == 1 ? 2.0 * (double)(tiles - 1)
                                       : 2);
  return work * (double)shape->blocks + (double)(tiles * (2 * net->layers + 3)) * phase;
}

/* Fills shared memory with a tile and as many arrays as fit. False if the tile does not. */
static bool fill(Tiling *shape, const Device *device, const Job *job) {
  size_t room = (device->block_memory + BLOCK_OVERHEAD) / shape->blocks - BLOCK_OVERHEAD -
                round_up(sizeof(TeamState), LINE_BYTES);
  shape->arrays = state_arrays(job) + (shape->block.tile < job->batch);
  lay_out_rows(shape, job);
  if (shape->bytes > room)
    return false;
  shape->block.arrays_on_chip =
      min_size((room - shape->bytes) / (shape->block.array_floats * sizeof(float)), shape->arrays);
  shape->spill_floats = (shape->arrays - shape->block.arrays_on_chip) * shape->block.array_floats;
  lay_out_rows(shape, job);
  shape->cycles = estimate(shape, job);
  return true;
}

/* The quickest tiling, with `blocks` at 0 if nothing fits. */
static Tiling choose(const Tiling *padded, const Device *device, const Job *job) {
  Tiling best = *padded;
  double least = INFINITY;
  for (size_t blocks = 1; blocks * FEWEST_THREADS <= MOST_THREADS; blocks *= 2)
    for (size_t most = min_size(MOST_THREADS / blocks, MOST_TILE); most; most -= 8) {
      Tiling shape = *padded;
      shape.blocks = blocks;
      shape.block.tile = round_up(divide_up(job->batch, divide_up(job->batch, most)), 8);
      if (!fill(&shape, device, job))
        continue;
      double rounds = (double)job->cohort_size / (double)(blocks * (size_t)device->multiprocessors);
      if (shape.cycles * fmax(rounds, 1) < least) {
        least = shape.cycles * fmax(rounds, 1);
        best = shape;
      }
    }
  return best;
}

const char *mn_fit_per_block(const Device *device, const Job *job, Resident *resident) {
  const double cycle = 0.65e-9;
  Tiling padded = {0};
  const char *misfit = mn_block_net_begin(device, job, &padded.block, resident);
  if (misfit)
    return misfit;
  Tiling shape = choose(&padded, device, job);
  if (!shape.blocks || shape.spill_floats > INT32_MAX / sizeof(float))
    return "the net is too wide for one block";
  resident->blocks = shape.blocks;
  resident->threads = MOST_THREADS / shape.blocks;
  resident->members_each = 1;
  resident->shared_bytes = shape.bytes;
  resident->exchange_bytes = shape.spill_floats * sizeof(float);
  resident->step_seconds = shape.cycles * cycle;
  resident->member_seconds =
      resident->step_seconds / (double)shape.blocks / device->multiprocessors;
  resident->precision = job->precision;
  mn_resident_define_one(resident, "bfloat16", job->precision == PRECISION_BFLOAT16);
  mn_block_net_define(&shape.block, resident);
  DEFINE_ONE(resident, &shape, spill_floats), DEFINE_ONE(resident, &shape, targets_at);
  DEFINE_ONE(resident, &shape, row_metrics_at), DEFINE_ONE(resident, &shape, sources_at);
  mn_resident_end(resident, "net_per_block", "per_block.cu");
  return NULL;
}

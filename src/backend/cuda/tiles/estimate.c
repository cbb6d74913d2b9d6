/* Estimates how long a schedule takes. A phase lasts until the blocks have done its tasks and its
 * bytes have moved. The constants are microseconds, fitted to the phases of 215 schedules of 50
 * random nets on an H200; the whole estimates are within 12% (root mean square). */
#include "backend/cuda/tiles/schedule.h"

#include <math.h>

/* What the estimates ask of a schedule, as doubles. */
typedef struct {
  const Schedule *schedule;
  double training, parts, smooth; /* the last is 0 where the activations have masks */
  double product;                 /* of two tiles, on the tensor cores */
  double batch_tiles, tile_bytes;
} Terms;

typedef struct {
  double microseconds; /* for one task */
  double bytes;        /* of global memory, for all of a member's tasks */
} StageCost;

static const double ACTIVATION = 0.67, GATHER = 0.6, TASK = 0.59;

static double tiles_of(const Terms *terms, size_t value) {
  return (double)tiles_in(terms->schedule->layers[value].width);
}

/* Warpgroups share a multiprocessor's instruction slots, but hide each other's waits. */
static double crowding(double warpgroups) {
  return 1 + 0.42 * (warpgroups - 1);
}

/* The microseconds to pack and store a tile. */
static double epilogue(const Terms *terms) {
  return 0.22 + 0.53 * (terms->parts - 1);
}

static double input_bytes(const Terms *terms) {
  const Schedule *schedule = terms->schedule;
  return terms->batch_tiles * SIDE * (double)schedule->layers->width * sizeof(float) /
         (double)schedule->members;
}

static StageCost fused_cost(const Terms *terms, const Stage *stage) {
  const Schedule *schedule = terms->schedule;
  const size_t depth = schedule->depth;
  const double warpgroups = (double)schedule->warpgroups;
  double rows =
      0.31 * (double)(schedule->layers[0].columns + schedule->layers[depth].columns) / SIDE;
  double weights = 0, kept = 0, derivatives = 0, bytes = input_bytes(terms);
  for (size_t number = 1; number <= depth; number++) {
    const TiledLayer *layer = &schedule->layers[number];
    double units = (double)layer->columns / SIDE, inputs = (double)layer[-1].columns / SIDE;
    double tiles = tiles_of(terms, number) * tiles_of(terms, number - 1);
    double matmuls = 1 + terms->training * (double)((number > 1) + layer->on_chip);
    double smooth = number < depth ? terms->smooth : 0,
           left = layer->on_chip ? 0 : terms->training * (units + inputs);
    rows += matmuls * (tiles * 0.074 * terms->parts + units * inputs * terms->product) +
            units * ((1 + terms->training) * (0.21 * terms->parts - 0.08) + smooth * ACTIVATION) +
            left * terms->parts * 0.14;
    bytes += left * terms->batch_tiles * terms->tile_bytes +
             (double)(layer->on_chip * layer->splits * layer->floats * sizeof(float));
    weights += tiles;
    kept += (double)layer->on_chip / (double)depth;
    derivatives += terms->training * smooth * units * terms->parts;
  }
  rows += 0.0085 * derivatives * derivatives * warpgroups; /* which spill */
  double rounds = ceil(ceil(terms->batch_tiles / warpgroups) / (double)stage->tasks);
  return (StageCost){.microseconds =
                         rounds * rows * crowding(warpgroups) +
                         weights * (schedule->training ? 0.85 : 0.26) * (1 / warpgroups + kept / 2),
                     .bytes = bytes};
}

static StageCost streamed_cost(const Terms *terms, const Stage *stage) {
  const Schedule *schedule = terms->schedule;
  const double share = (double)schedule->row_chunks / CHUNKS; /* of a tile of rows */
  StageCost cost = {.microseconds = 0.83};
  for (size_t value = 0; value <= schedule->depth; value++) {
    const bool hidden = value && value < schedule->depth;
    double tiles = tiles_of(terms, value), busy = fmin((double)schedule->warpgroups, tiles);
    double before = value ? tiles_of(terms, value - 1) : 0,
           after = hidden ? tiles_of(terms, value + 1) : 0;
    /* A narrow product takes over half as long as a whole one. */
    double slot = (0.11 + busy * terms->product * fmax(share, 0.55)) *
                  (schedule->weight_ring.slots < 4 ? 1.11 : 1);
    double ends = (value ? 2 : 1) * (0.24 + share * epilogue(terms)) +
                  share * (hidden  ? terms->smooth * ACTIVATION
                           : value ? 0
                                   : GATHER);
    cost.microseconds += ceil(tiles / (double)schedule->warpgroups) *
                         ((before + after) * slot + ends * crowding(busy));
    cost.bytes += tiles * terms->tile_bytes * (terms->batch_tiles * (1 + hidden) + 2 * before);
  }
  cost.microseconds *= ceil(terms->batch_tiles / share / (double)stage->tasks);
  return cost;
}

static StageCost matmul_cost(const Terms *terms, const Stage *stage) {
  const Schedule *schedule = terms->schedule;
  const TiledLayer *layer = &schedule->layers[stage->layer];
  const double units = tiles_of(terms, stage->layer), inputs = tiles_of(terms, stage->layer - 1);
  const double arrays = (double)state_arrays(schedule->job),
               rows = terms->batch_tiles * terms->tile_bytes;
  double height = terms->batch_tiles, width = units, depth = inputs, end = epilogue(terms);
  double bytes = rows * (units + inputs) + units * inputs * terms->tile_bytes;
  if (stage->kind == STAGE_FORWARD) {
    end += terms->smooth * ACTIVATION;
    bytes += terms->training * terms->smooth * rows * units;
  } else if (stage->kind == STAGE_LOSS) {
    end += 0.83 * (1 + (double)layer->width / CHUNK);
  } else if (stage->kind == STAGE_BACKWARD) {
    width = inputs, depth = units;
    end *= 1 + terms->smooth;
    bytes += terms->smooth * rows * inputs;
  } else {
    height = units, width = inputs,
    depth = ceil(terms->batch_tiles / (double)max_size(layer->splits, 1));
    double waits =
        2.0 * CHUNKS / (double)(schedule->slices * schedule->quads_ahead); /* for its state */
    waits += schedule->state_streams && schedule->shared_bytes > MODEST_ROOM ? 3 : 0;
    end = layer->splits ? 1.02 : end + (0.6 + 0.09 * waits) * arrays;
    bytes += (double)(layer->floats * sizeof(float)) *
             (layer->splits ? (double)layer->splits : 2 * arrays);
  }
  const double tall = fmin((double)schedule->tall, height), wide = width / (double)stage->across;
  const size_t most_wide = stage->kind == STAGE_LOSS ? schedule->last_wide : schedule->wide;
  const double products = terms->product * (schedule->bfloat16 ? (double)most_wide : wide);
  const double rescaling = schedule->row_chunks % CHUNKS ? 0.14 : 0;
  const double alone = 0.126 + products + (terms->parts - 1) * wide * (0.126 + rescaling);
  const double slot = fmax(fmax(alone, 1.1 * tall * products), (tall + wide) * terms->parts * 0.1);
  return (StageCost){.microseconds = TASK +
                                     depth * slot * (schedule->operand_ring.slots < 3 ? 1.11 : 1) +
                                     wide * end * crowding(tall),
                     .bytes = bytes};
}

static StageCost cost_of(const Terms *terms, const Stage *stage) {
  const Schedule *schedule = terms->schedule;
  const TiledLayer *layer = &schedule->layers[stage->layer];
  const double crowd = crowding((double)schedule->warpgroups), floats = (double)layer->floats;
  const size_t moved = 2 * state_arrays(schedule->job);
  if (stage->kind == STAGE_PACK)
    return (StageCost){.microseconds = 1.27 * crowd, .bytes = floats * (4 + 2 * terms->parts)};
  if (stage->kind == STAGE_APPLY)
    return (StageCost){.microseconds =
                           0.56 + 0.062 * crowd *
                                      (double)(schedule->applied_quads *
                                               (divide_up(layer->splits, stage->across) + moved)),
                       .bytes = floats * (double)((layer->splits + moved) * sizeof(float))};
  if (stage->kind != STAGE_ROWS)
    return matmul_cost(terms, stage);
  if (!is_tiled(schedule))
    return (schedule->fused ? fused_cost : streamed_cost)(terms, stage);
  return (StageCost){
      .microseconds = TASK + fmin((double)schedule->wide, tiles_of(terms, 0)) * GATHER * crowd,
      .bytes = terms->batch_tiles * tiles_of(terms, 0) * terms->tile_bytes + input_bytes(terms)};
}

double mn_schedule_seconds(const Schedule *schedule) {
  const Device *device = schedule->device;
  const double barrier = 0.8, other_member = 0.43; /* to wait for it, and to report */
  const double byte = 0.3e-6 * device->slowdown.memory / fmax(device->slowdown.cycle, 1);
  const double without_wgmma = device->has_wgmma ? 1 : 1.5 * device->slowdown.matmul;
  const Terms terms = {.schedule = schedule,
                       .training = (double)schedule->training,
                       .parts = (double)parts_of(schedule),
                       .smooth = !schedule->masks,
                       .product = 0.087 * (schedule->bfloat16 ? 1 : 3) * without_wgmma,
                       .batch_tiles = (double)tiles_in(schedule->job->batch),
                       .tile_bytes = 2.0 * SIDE * SIDE * (double)parts_of(schedule)};
  const double blocks = (double)blocks_of(schedule), members = (double)schedule->members;
  const Stage *stage = schedule->stages + schedule->first_of_step,
              *end = schedule->stages + schedule->stage_count;
  double total = 0;
  while (stage < end) {
    double tasks = 0, work = 0, longest = 0, bytes = 0;
    for (size_t after = stage->after; stage < end && stage->after == after; stage++) {
      StageCost cost = cost_of(&terms, stage);
      double count = (double)stage->tasks * members;
      if ((double)stage->tasks < blocks && count > blocks)
        cost.microseconds += other_member;
      tasks += count;
      work += count * cost.microseconds;
      longest = fmax(longest, cost.microseconds);
      bytes += members * cost.bytes;
    }
    double working = fmax(longest, ceil(tasks / blocks) * work / tasks);
    total +=
        barrier + cbrt(pow(working, 3) + pow(bytes * byte, 3)); /* a little more than the longer */
  }
  return 1e-6 * total;
}

/* Picks each thread's tile by an estimate of its cycles, and adds those up into a step's. The
 * constants were measured on an H100. */
#include "backend/cuda/replicas/replica.h"

#include <math.h>

enum { SCHEDULERS = 4, MOST_TALL = 8, MOST_SUMS = 48 };

/* What the threads do between two barriers. Instructions and shared memory's wavefronts are a
 * warp's. */
typedef struct {
  int tasks, terms, lanes;
  double instructions, wavefronts; /* for each term */
  int sums, grain;                 /* of a task; a lane is left with no fewer than `grain` */
  double epilogue;                 /* instructions for each of those */
  bool one_round;                  /* no thread may have more than one task */
} Phase;

static double cycles_of(const Replica *replica, Phase phase) {
  const double start = 30, barrier = replica->threads / 3.0, shuffle_latency = 28,
               load_latency = 20;
  const int warps = divide_up_int(phase.tasks * phase.lanes, 32);
  const double rounds = divide_up_int(warps, replica->threads / 32);
  const double terms = divide_up_int(phase.terms, phase.lanes);
  double shuffles = 0;
  int levels = 0;
  for (; phase.lanes >> levels > 1; levels++)
    shuffles += phase.sums = phase.grain * divide_up_int(phase.sums, 2 * phase.grain);
  const double tail = start + 4 * shuffles + phase.sums * phase.epilogue;
  const double issue = divide_up_int(warps, SCHEDULERS) * (terms * phase.instructions + tail);
  const double memory = warps * (terms * phase.wavefronts + shuffles + 2 * phase.sums);
  const double latency = rounds * (terms * (phase.instructions + load_latency) + tail +
                                   3 * phase.epilogue + levels * shuffle_latency);
  return barrier +
         cbrt(issue * issue * issue + memory * memory * memory + latency * latency * latency);
}

typedef struct {
  double cycles;
  ThreadTile *tile;
} Best;

/* Tries a tile with each number of lanes. Of the quads that a term loads, `shared` take half the
 * time if a lane's neighbours have other tiles, since they read those too. */
static void try_tile(const Replica *replica, Best *best, int size, Phase phase, double shared) {
  const int most_threads = (phase.one_round ? 1 : 3) * replica->threads;
  const double wavefronts = phase.wavefronts;
  for (phase.lanes = 1; phase.lanes <= 32; phase.lanes *= 2) {
    phase.wavefronts = wavefronts - (phase.lanes < 8 ? 2 * shared : 0);
    const double cycles = cycles_of(replica, phase);
    if (cycles < best->cycles) {
      best->cycles = cycles;
      *best->tile = (ThreadTile){size, phase.lanes};
    }
    if (phase.lanes >= phase.terms || 2 * phase.tasks * phase.lanes > most_threads)
      return;
  }
}

static double activation_cost(int activation) {
  return activation <= ACTIVATION_RELU || activation == ACTIVATION_LEAKY_RELU ? 3 : 20;
}

static double epilogue_cost(const Replica *replica, size_t value) {
  const Epilogue epilogue = replica->net->op[value]->epilogue;
  return 6 + activation_cost(epilogue.activation) + (epilogue.dropout > 0 ? 14 : 0);
}

static double matmul(const Replica *replica, ThreadTile *tile, int results, int terms,
                     double epilogue) {
  Best best = {INFINITY, tile};
  for (int tall = 1; tall <= MOST_TALL && tall <= replica->rows; tall++)
    if (tall == divide_up_int(replica->rows, divide_up_int(replica->rows, tall)))
      try_tile(replica, &best, tall,
               (Phase){.tasks = results * divide_up_int(replica->rows, tall),
                       .terms = terms,
                       .instructions = 17 * tall + 6,
                       .wavefronts = 16 + 4 * tall,
                       .sums = 4 * tall,
                       .grain = 1,
                       .epilogue = epilogue},
               tall + (divide_up_int(replica->rows, tall) % 2 ? 0 : 4));
  return best.cycles;
}

static double conv_forward(const Replica *replica, Replicated *value, double epilogue) {
  const Filter *filter = &value->filter;
  const int deep = filter->channels == 1 ? 1 : 4, taps = filter->pool_y * filter->pool_x;
  Best best = {INFINITY, &value->forward};
  for (int windows = 1; windows == 1 || (windows * taps <= 8 && windows <= value->width);
       windows++) {
    const int wide = windows * filter->pool_x, places = windows * taps;
    const int inputs = filter->pool_y * (wide + filter->size_x - 1);
    const int weights = 4 * divide_up_int(filter->size_x * deep, 4);
    if (windows == 1 || inputs * deep <= MOST_SUMS)
      try_tile(replica, &best, wide,
               (Phase){.tasks = replica->rows * value->height *
                                divide_up_int(value->width, windows) * value->units,
                       .terms = filter->size_y * filter->channels / deep,
                       .instructions = 4 * places * filter->size_x * deep + inputs + weights + 12,
                       .wavefronts = deep * inputs + 4 * weights,
                       .sums = 4 * places,
                       .grain = places,
                       .epilogue =
                           6 + (epilogue + activation_cost(filter->activation) *
                                               (filter->monotonic && !filter->average ? 1 : taps)) /
                                   taps},
               value->units > 1 ? (deep > 1) * inputs : weights);
  }
  return best.cycles;
}

static double argmax_backward(const Replica *replica, Replicated *value) {
  const Filter *filter = &value->filter;
  const int taps = filter->pool_y * filter->pool_x;
  const int tiles =
      divide_up_int(value[-1].height + filter->pad_y % filter->pool_y, filter->pool_y) *
      divide_up_int(value[-1].width + filter->pad_x % filter->pool_x, filter->pool_x);
  /* The pool's windows that reach a tile, on average. */
  const double windows = (divide_up_int(filter->size_y - 1, filter->pool_y) + 1) *
                         (divide_up_int(filter->size_x - 1, filter->pool_x) + 1) *
                         sqrt(fmin((double)value->height * value->width / tiles, 1));
  const double dropout = replica->net->op[value - replica->values]->epilogue.dropout;
  const double visited = 2.8 * (1 - dropout); /* of a quad's filters */
  Best best = {INFINITY, &value->backward};
  try_tile(replica, &best, 1,
           (Phase){.tasks = replica->rows * tiles * filter->channels / 4,
                   .terms = value->units,
                   .instructions = windows * (12 + visited * (26 + 5 * taps)),
                   .wavefronts = windows * (2 + visited * (2 + 2.5 * taps)),
                   .sums = 4 * taps,
                   .grain = 1,
                   .epilogue = 5},
           0);
  return best.cycles;
}

static double conv_backward(const Replica *replica, Replicated *value) {
  const Filter *filter = &value->filter;
  const Replicated *in = value - 1;
  Best best = {INFINITY, &value->backward};
  for (int wide = filter->pool_x; wide <= MOST_TALL; wide += filter->pool_x) {
    const int reach = wide + filter->size_x - 1, weights = 4 * filter->size_x;
    if (wide == filter->pool_x || 4 * reach <= MOST_SUMS)
      try_tile(replica, &best, wide,
               (Phase){.tasks = replica->rows * in->height * divide_up_int(in->width, wide) *
                                filter->channels / 4,
                       .terms = filter->size_y * value->units,
                       .instructions = weights * (4 * wide + 1) + 11 * reach + 20,
                       .wavefronts = 4 * (reach + weights),
                       .sums = 4 * wide,
                       .grain = 1,
                       .epilogue = 4},
               reach);
  }
  return best.cycles;
}

static double conv_gradient(const Replica *replica, Replicated *value) {
  const Filter *filter = &value->filter;
  const int taps = filter->average ? filter->pool_y * filter->pool_x : 1;
  const bool argmax = has_argmax(*filter);
  const int loads =
      argmax ? 4 * filter->size_x : filter->pool_y * (filter->size_x + filter->pool_x - 1);
  Best best = {INFINITY, &value->gradient};
  for (int deep = 1; deep <= 4 && deep <= filter->channels; deep *= 2)
    if (deep == 1 || 4 * filter->size_x * deep <= MOST_SUMS)
      try_tile(replica, &best, deep,
               (Phase){.tasks = value->units * filter->size_y * filter->channels / deep,
                       .terms = replica->rows * value->height * value->width,
                       .instructions =
                           4 * taps * (filter->size_x * deep + 2) + loads + (argmax ? 20 : 40),
                       .wavefronts = loads * fmax(deep, 1.5) + 6 * taps,
                       .sums = 4 * filter->size_x * deep + 4,
                       .grain = 1,
                       .epilogue = 3},
               1);
  return best.cycles;
}

/* A block sends or receives 16 bytes a cycle. */
static double message(const Replica *replica, const Replicated *layer, const Replicated *value,
                      bool reduces) {
  const int peers = max_int(workers_of(layer), value->owners);
  const double quads = (double)peers * own_quads(replica, value);
  return 330 + 8 * peers + quads + (reduces ? 130 + quads / 4 : 0);
}

/* The parts of a step, each of which has a weight in the estimate. */
enum {
  DENSE_CYCLES,
  CONV_CYCLES,
  MESSAGE_CYCLES,
  ROWWISE_CYCLES,
  UPDATE_CYCLES,
  LOCAL_UPDATE_CYCLES,
  INPUTS,  /* that a block scales */
  FETCHED, /* floats of weights, and more if many blocks fetch at once */
  STAGED,  /* floats */
  MOVED,   /* floats of weights, moments and partial gradients */
  GRID_BARRIERS,
  TURNS,
  PARTS
};

static void add_layer(Replica *replica, size_t number, double parts[PARTS]) {
  Replicated *value = &replica->values[number];
  const bool back = passes_back(replica, number), by_inputs = value->split == BY_INPUTS;
  const double epilogue = epilogue_cost(replica, number);
  if (is_conv(value)) {
    parts[CONV_CYCLES] += conv_forward(replica, value, epilogue) + conv_gradient(replica, value) +
                          (!back                  ? 0
                           : value->filter.sparse ? argmax_backward(replica, value)
                                                  : conv_backward(replica, value));
  } else if (replica->net->dense[number]) {
    parts[DENSE_CYCLES] +=
        matmul(replica, &value->forward, value->units, value->inputs, by_inputs ? 3 : epilogue) +
        (back ? matmul(replica, &value->backward, value->inputs, value->units, 4) : 0);
  } else {
    parts[ROWWISE_CYCLES] +=
        divide_up_int(32 * replica->rows, replica->threads) * (500 + 4.0 * value->channels);
  }
  const Replicated *sent = by_inputs ? value : value - 1;
  if (value->forward_message)
    parts[MESSAGE_CYCLES] += message(replica, value, sent, by_inputs);
  if (value->backward_message)
    parts[MESSAGE_CYCLES] += message(replica, value, sent, !by_inputs);
}

static void add_update(Replica *replica, double parts[PARTS]) {
  const int passes = passes_of(replica), arrays = (int)state_arrays(replica->job);
  ThreadTile tile = {0};
  Best best = {INFINITY, &tile};
  try_tile(replica, &best, 4,
           (Phase){.tasks = replica->patch_tiles,
                   .terms = passes * replica->rows,
                   .instructions = 20,
                   .wavefronts = 8,
                   .sums = 16,
                   .grain = 1,
                   .epilogue = 3 + 4 * arrays + (arrays > 2 ? 4 : 0),
                   .one_round = !replica->local},
           replica->local ? 1 : 2);
  replica->update_lanes = tile.lanes;
  const double filters = (double)replica->filters * replica->cluster, blocks = replica->blocks;
  replica->filter_lanes = 1;
  while (replica->filter_lanes < 16 && 2 * replica->filter_lanes <= passes &&
         filters / 2 * replica->filter_lanes <= blocks * replica->threads)
    replica->filter_lanes *= 2;
  if (replica->local) {
    parts[LOCAL_UPDATE_CYCLES] =
        best.cycles + (filters ? 200 + replica->filters * arrays / 12.0 : 0);
    return;
  }
  parts[UPDATE_CYCLES] = best.cycles;
  parts[GRID_BARRIERS] = 2;
  parts[STAGED] = 4.0 * replica->patch_sides * passes * replica->rows + (filters ? 5000 : 0);
  parts[MOVED] = 2 * (filters * passes / blocks + 16.0 * replica->patch_tiles * arrays);
  parts[FETCHED] = replica->copy * fmax(1, fmin(passes * replica->cluster, blocks) / 48);
}

double mn_replica_estimate(Replica *replica) {
  static const double weights[PARTS] = {
      [DENSE_CYCLES] = 1.05, [CONV_CYCLES] = 1.27,   [MESSAGE_CYCLES] = 1.03,
      [ROWWISE_CYCLES] = 1,  [UPDATE_CYCLES] = 1.25, [LOCAL_UPDATE_CYCLES] = 2.15,
      [INPUTS] = 0.185,      [FETCHED] = 0.022,      [STAGED] = 0.21,
      [MOVED] = 0.24,        [GRID_BARRIERS] = 2450, [TURNS] = 540};
  double parts[PARTS] = {[TURNS] = 1};
  for (size_t number = 1; number <= replica->net->layers; number++)
    add_layer(replica, number, parts);
  const Replicated *inputs = replica->values;
  parts[INPUTS] =
      replica->rows * (inputs->sliced ? 4.0 * inputs->quads : (double)*replica->net->width);
  for (size_t part = 0; part < PARTS; part++)
    parts[part] *= turns_of(replica);
  add_update(replica, parts);
  double cycles = 0;
  for (size_t part = 0; part < PARTS; part++)
    cycles += weights[part] * parts[part];
  return cycles;
}

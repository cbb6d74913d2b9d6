/* Finds each lane's rows, and gathers a tile of them. */
#ifndef MN_LANES_FEED_H
#define MN_LANES_FEED_H

#include "backend/cpu/lanes/pack_vectors.h"

DEFINE_SHUFFLE_ROUND(shuffle_lanes, Words)

/* The shuffles of one vector's lanes, and the positions that are wanted of them. */
typedef struct {
  Words key_low, key_high, bits, count;
  uint32_t *sources;
  size_t first, rows;
} LaneShuffle;

INLINE Words within(LaneShuffle shuffle, Words position) {
  return select_words(position < shuffle.count, position, shuffle.count - 1);
}

/* What shuffled() gives, where the Feistel network has so few positions that most would have to go
 * through it again and again. All go through once, and those out of range are cut out of their
 * cycles. */
INLINE void shuffle_few(LaneShuffle shuffle) {
  enum { SIZE = 1 << FEWEST_SHUFFLE_BITS };
  const Words each = {0};
  Words next[SIZE];
  for (uint32_t at = 0; at < SIZE; at++)
    next[at] = each + at;
  for (unsigned round = 0; round < SHUFFLE_ROUNDS; round++)
    for (size_t at = 0; at < SIZE; at++)
      next[at] = shuffle_lanes(shuffle.key_low, shuffle.key_high,
                               each + (uint32_t)FEWEST_SHUFFLE_BITS, round, next[at]);
  UNROLL
  for (uint32_t cut = SIZE - 1; cut; cut--) {
    Integers outside = (Integers)shuffle.count <= (int32_t)cut;
    Words change = (next[cut] ^ cut) & (Words)outside;
    UNROLL
    for (uint32_t at = 0; at < cut; at++)
      next[at] ^= change & (Words)(next[at] == cut);
  }
  Words source = each;
  for (uint32_t at = 0; at < shuffle.first + shuffle.rows; at++) {
    source = select_words(at < shuffle.count, select_words(shuffle.bits == 0, each + at, next[at]),
                          source);
    if (at >= shuffle.first)
      store_words(shuffle.sources + (at - shuffle.first) * PACK_LANES, source);
  }
}

/* What shuffled() gives for any count. A few rows take each round together, since one's rounds wait
 * for each other. */
static void shuffle_many(LaneShuffle shuffle, uint32_t *pending) {
  enum { TOGETHER = 4 };
  const Integers moving = shuffle.bits != 0;
  size_t count = shuffle.rows;
  for (uint32_t row = 0; row < count; row++)
    pending[row] = row;
  for (bool again = false; count; again = true) {
    size_t left = 0;
    for (size_t first = 0; first < count; first += TOGETHER) {
      Words now[TOGETHER];
      UNROLL
      for (size_t i = 0; i < TOGETHER; i++)
        now[i] = load_words(shuffle.sources + pending[min_size(first + i, count - 1)] * PACK_LANES);
      for (unsigned pair = 0; pair < SHUFFLE_ROUNDS; pair += 2) {
        UNROLL
        for (unsigned i = 0; i < 2 * TOGETHER; i++)
          now[i % TOGETHER] = shuffle_lanes(shuffle.key_low, shuffle.key_high, shuffle.bits,
                                            pair + i / TOGETHER, now[i % TOGETHER]);
      }
      for (size_t i = 0; i < min_size(TOGETHER, count - first); i++) {
        uint32_t row = pending[first + i], *at = shuffle.sources + row * PACK_LANES;
        Words before = load_words(at),
              after = select_words(again ? before >= shuffle.count : moving, now[i], before);
        store_words(at, after);
        pending[left] = row;
        left += any_lane(after >= shuffle.count);
      }
    }
    count = left;
  }
}

/* shuffle_many, where all lanes have one permutation: each lane finds different positions of it. */
INLINE void shuffle_alike(LaneShuffle shuffle, uint32_t *pending) {
  const size_t rows = shuffle.rows;
  shuffle.rows = divide_up(rows, LANES);
  for (size_t row = 0; row < shuffle.rows; row++)
    store_words(shuffle.sources + row * PACK_LANES,
                within(shuffle, (Words)lane_numbers() + (uint32_t)(shuffle.first + row * LANES)));
  shuffle_many(shuffle, pending);
  for (size_t row = rows; row--;)
    store_words(shuffle.sources + row * PACK_LANES,
                (Words){0} + shuffle.sources[row / LANES * PACK_LANES + row % LANES]);
}

static RowSpan find_rows(const Pack *pack, const LaneRows *lane_rows, size_t first, size_t count) {
  for (size_t lane = 0; lane < PACK_LANES; lane += LANES) {
    LaneShuffle shuffle = {load_words(pack->shuffle.low + lane),
                           load_words(pack->shuffle.high + lane),
                           load_words(lane_rows->bits + lane),
                           load_words(lane_rows->counts + lane),
                           pack->sources + lane,
                           first,
                           count};
    for (size_t row = 0; row < count; row++)
      store_words(shuffle.sources + row * PACK_LANES,
                  load_words(lane_rows->starts + lane) +
                      within(shuffle, (Words){0} + (uint32_t)(first + row)));
    if (lane_rows->most_bits == FEWEST_SHUFFLE_BITS && first + count <= 1 << FEWEST_SHUFFLE_BITS)
      shuffle_few(shuffle);
    else if (shuffle.bits[0] && agree(shuffle.key_low) && agree(shuffle.key_high) &&
             agree(shuffle.count))
      shuffle_alike(shuffle, pack->pending);
    else if (lane_rows->most_bits)
      shuffle_many(shuffle, pack->pending);
  }
  for (size_t lane = 0; lane < PACK_LANES; lane++) {
    const uint32_t *list = lane_rows->lists[lane];
    uint32_t *sources = pack->sources + lane;
    for (size_t row = 0; list && row < count; row++)
      sources[row * PACK_LANES] = list[sources[row * PACK_LANES]];
  }
  return (RowSpan){lane_rows, pack->sources, first, count};
}

/* Column `at` of one vector's rows of a matrix. */
INLINE real gather_column(const void *matrix, const minnow_element element, const size_t *starts,
                          size_t at) {
  real column = real_of(0);
  UNROLL
  for (size_t lane = 0; lane < LANES; lane++)
    column[lane] = element_at(matrix, element, starts[lane] + at);
  return column;
}

/* to[width][rows] = the sources' rows of matrix[][width], scaled. */
INLINE void gather_as(const minnow_element element, const void *matrix, size_t width,
                      const uint32_t *sources, size_t rows, PackVector *scaling, PackVector *to) {
  for (size_t row = 0; row < rows; row++)
    for (size_t v = 0; v < PACK_VECTORS; v++, sources += LANES) {
      const bool agreed = agree(load_words(sources));
      size_t starts[LANES];
      UNROLL
      for (size_t lane = 0; lane < LANES; lane++)
        starts[lane] = sources[lane] * width;
      for (size_t at = 0; at < width; at++) {
        real raw = agreed ? real_of(element_at(matrix, element, *starts + at))
                          : gather_column(matrix, element, starts, at);
        to[at * rows + row][v] = scale_input(raw, scaling[2 * at][v], scaling[2 * at + 1][v]);
      }
    }
}

/* gather_as with no scaling, for labels, targets or weights. */
__attribute__((noinline)) static void gather_words(const void *matrix, size_t width,
                                                   const uint32_t *sources, size_t rows, void *to) {
  const unsigned char *bytes = matrix;
  for (size_t at = 0; at < width; at++, bytes += sizeof(float))
    for (size_t i = 0; i < rows * PACK_LANES; i += LANES) {
      Words column = {0};
      UNROLL
      for (size_t lane = 0; lane < LANES; lane++) {
        uint32_t word;
        memcpy(&word, bytes + sources[i + lane] * width * sizeof word, sizeof word);
        column[lane] = word;
      }
      store_words((uint32_t *)to + at * rows * PACK_LANES + i, column);
    }
}

static void weigh(const Pack *pack, RowSpan tile) {
  const float *given = tile.lane_rows->data->weights;
  PackVector *weights = (PackVector *)pack->weights;
  if (given)
    gather_words(given, 1, tile.sources, tile.count, weights);
  for (size_t row = 0; row < tile.count; row++)
    EACH_VECTOR (v)
      weights[row][v] =
          real_select(has_row(tile, row, v), given ? weights[row][v] : real_of(1), real_of(0));
}

static void gather(const Pack *pack, RowSpan tile) {
  const Dataset *data = tile.lane_rows->data;
  PackVector *scaling = (PackVector *)pack->scaling, *inputs = values_of(pack, 0);
  if (data->element == MINNOW_UINT8)
    gather_as(MINNOW_UINT8, data->inputs, data->features, tile.sources, tile.count, scaling,
              inputs);
  else
    gather_as(MINNOW_FLOAT32, data->inputs, data->features, tile.sources, tile.count, scaling,
              inputs);
  if (data->labels)
    gather_words(data->labels, 1, tile.sources, tile.count, pack->labels);
  if (!takes_labels(pack->job->graph->loss))
    gather_words(data->targets, pack->job->graph->outputs, tile.sources, tile.count, pack->targets);
  weigh(pack, tile);
}

/* Finds the factor that turns a row's weight into the weight of each of its terms in the loss. */
static void find_scales(const Pack *pack, const RowSpan *batch, PackVector scales) {
  const Graph *graph = pack->job->graph;
  const float terms = takes_labels(graph->loss) ? 1 : (float)graph->outputs;
  PackVector totals = {0}, *weights = (PackVector *)pack->weights;
  for (size_t done = 0; done < batch->count; done += TILE_ROWS) {
    RowSpan tile = tile_of(batch, done);
    weigh(pack, tile);
    for (size_t row = 0; row < tile.count; row++)
      EACH_VECTOR (v)
        totals[v] += weights[row][v];
  }
  EACH_VECTOR (v)
    scales[v] = real_select(totals[v] > 0, 1 / (totals[v] * terms), real_of(0));
}

static void find_loss_weights(const Pack *pack, size_t rows, const PackVector scales) {
  PackVector *loss_weights = (PackVector *)pack->loss_weights,
             *weights = (PackVector *)pack->weights;
  for (size_t row = 0; row < rows; row++)
    EACH_VECTOR (v)
      loss_weights[row][v] = weights[row][v] * scales[v];
}

#endif

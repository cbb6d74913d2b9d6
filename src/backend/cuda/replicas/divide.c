/* Divides a net among the blocks of a cluster, and its update among those of the grid. */
#include "backend/cuda/replicas/replica.h"

#include <math.h>

enum { MOST_REDUCED_QUADS = 400 }; /* that an all-reduce of the last value brings a block */
enum { FEWEST_TILES = 4 };         /* of a patch: a warp's worth for each of a block's schedulers */

static bool has_biases(const Replica *replica, size_t value) {
  return layer_of(replica->net, value)->bias != NO_TENSOR;
}

/* Between two sliced values, the narrower one is exchanged. */
static int split_of(const Replicated *in, const Replicated *value) {
  if (!in->sliced || !value->sliced)
    return in->sliced ? BY_INPUTS : value->sliced ? BY_OUTPUTS : REPLICATED;
  return is_conv(value) || (!is_conv(in) && in->channels < value->channels) ? BY_OUTPUTS
                                                                            : BY_INPUTS;
}

static void divide_layer(Replica *replica, size_t number) {
  Replicated *value = &replica->values[number], *in = value - 1;
  const Filter *filter = &value->filter;
  const bool affine = replica->net->affine[number];
  if (!affine && !replica->net->dense[number] && !is_conv(value))
    return;
  value->split = number == 1 && in->sliced ? BY_INPUTS : split_of(in, value);
  value->units = affine                       ? 1
                 : value->split == BY_OUTPUTS ? value->quads
                                              : divide_up_int(value->channels, 4);
  value->inputs = is_conv(value)
                      ? filter->size_y * divide_up_int(filter->size_x * filter->channels, 4)
                  : value->split == BY_OUTPUTS && in->sliced ? divide_up_int(in->channels, 4)
                                                             : row_quads(in);
  value->pitch = (value->inputs + has_biases(replica, number) * (affine ? value->inputs : 1)) | 1;
  value->weights = replica->copy;
  replica->copy += 16 * value->units * value->pitch;
  if (is_conv(value))
    replica->filters = replica->copy;
  const bool whole = !replica->local;
  value->all_units = whole ? divide_up_int(value->channels, 4) : value->units;
  value->all_inputs = !whole || value->split != BY_INPUTS ? value->inputs
                      : is_conv(in)                       ? value->inputs * in->owners
                                                          : divide_up_int(in->channels, 4);
}

/* An all-reduce brings a block every worker's sums for every row. Past a size, two smaller messages
 * are quicker. */
static void split_last_value(Replica *replica) {
  Replicated *last = &replica->values[replica->net->layers];
  last->split_by_rows = last->split == BY_INPUTS &&
                        (workers_of(last) - 2) * replica->rows * last->quads > MOST_REDUCED_QUADS;
  if (last->split_by_rows)
    last->owners = min_int(replica->cluster, replica->rows);
}

static void number_messages(Replica *replica) {
  const size_t layers = replica->net->layers;
  replica->messages = 0;
  for (size_t number = 1; number <= layers; number++) {
    Replicated *value = &replica->values[number];
    value->forward_message = value[-1].sliced ? ++replica->messages : 0;
  }
  for (size_t number = layers; number; number--) {
    Replicated *value = &replica->values[number];
    const bool sends = value->split == BY_OUTPUTS
                           ? passes_back(replica, number)
                           : (value->sliced || value->split_by_rows) &&
                                 (replica->local || passes_back(replica, number));
    value->backward_message = sends ? ++replica->messages : 0;
  }
}

/* Cuts a layer into the fewest patches of up to `tiles`, and of those takes the squarest. No patch
 * of a narrow layer is so long that staging it takes much longer than a square one. */
static void cut(const Replica *replica, size_t number, Replicated *value, int tiles) {
  const int biased = has_biases(replica, number), columns = value->all_inputs + biased;
  if (replica->net->affine[number]) {
    value->patch_units = value->patch_inputs = min_int(tiles / (1 + biased), value->all_inputs);
    value->count = divide_up_int(value->all_inputs, value->patch_inputs);
    return;
  }
  const int most_sides = 6 + (int)(2.5 * sqrt(tiles));
  value->count = INT32_MAX;
  for (int most_tall = 1;
       most_tall <= min_int(value->all_units + 1, min_int(tiles, most_sides - 1)); most_tall++) {
    const int down = divide_up_int(value->all_units, most_tall),
              even = divide_up_int(value->all_units, 2 * down);
    const int tall = tiles > 32 && most_tall > 1 ? 2 * even : divide_up_int(value->all_units, down);
    if (tall > most_tall)
      continue;
    const int across = divide_up_int(columns, min_int(tiles / tall, most_sides - tall));
    const int wide = divide_up_int(columns, across);
    if (down * across < value->count ||
        (down * across == value->count && tall + wide < value->patch_units + value->patch_inputs)) {
      value->patch_units = tall;
      value->patch_inputs = wide;
      value->count = down * across;
    }
  }
}

static void cut_all(Replica *replica, int tiles) {
  replica->patches = replica->patch_tiles = replica->patch_sides = 0;
  for (size_t number = 1; number <= replica->net->layers; number++) {
    Replicated *value = &replica->values[number];
    if (!value->units || is_conv(value))
      continue;
    const int biased = has_biases(replica, number);
    if (replica->local) {
      value->patch_units = value->units;
      value->patch_inputs = value->inputs + (replica->net->affine[number] ? 0 : biased);
    } else {
      cut(replica, number, value, tiles);
    }
    const int own =
        value->patch_inputs * (replica->net->affine[number] ? 1 + biased : value->patch_units);
    if (replica->local) {
      value->first = replica->patch_tiles;
      replica->patch_tiles += value->count = own;
      replica->patches = 1;
    } else {
      value->first = replica->patches;
      replica->patches += value->count;
      replica->patch_tiles = max_int(own, replica->patch_tiles);
      replica->patch_sides =
          max_int(value->patch_units + value->patch_inputs, replica->patch_sides);
    }
  }
}

static void divide_update(Replica *replica) {
  int all_tiles = 0;
  for (const Replicated *value = replica->values; value <= replica->values + replica->net->layers;
       value++)
    all_tiles += is_conv(value) ? 0 : value->all_units * value->all_inputs;
  const int most = max_int(replica->most_blocks, max_int((int)replica->net->layers, 1));
  int tiles = min_int(max_int(all_tiles / most, FEWEST_TILES), replica->threads);
  for (cut_all(replica, tiles); replica->patches > most && tiles < replica->threads;)
    cut_all(replica, tiles = min_int(tiles + 1 + tiles / 16, replica->threads));
  const int clusters =
      max_int(passes_of(replica), divide_up_int(replica->patches, replica->cluster));
  replica->blocks = replica->local     ? replica->cluster
                    : replica->filters ? replica->most_blocks
                                       : min_int(clusters * replica->cluster, replica->most_blocks);
}

void mn_replica_divide(Replica *replica) {
  replica->copy = replica->filters = 0;
  for (size_t number = 0; number <= replica->net->layers; number++) {
    Replicated *value = &replica->values[number];
    value->quads = divide_up_int(value->channels, 4 * (value->sliced ? replica->cluster : 1));
    value->owners =
        value->sliced ? divide_up_int(value->channels, 4 * value->quads) : replica->cluster;
    if (number)
      divide_layer(replica, number);
  }
  split_last_value(replica);
  number_messages(replica);
  divide_update(replica);
}

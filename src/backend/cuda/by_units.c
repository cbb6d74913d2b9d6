/* Shares a net's units out among a card's blocks for by_units.cu, and lays out their memory. */
#include "backend/cuda/resident.h"

#include "backend/cuda/resident_launch.h"

enum {
  THREADS = 512,
  MOST_TAGGED = 4096, /* numbers */
  MAX_TILE = 128,     /* rows */
  FEWEST_BYTES = 64,  /* inputs, for byte_slices.cuh */
};

/* The names are those of the constants in slicing.cuh, which says what they mean. */
typedef struct {
  ResidentNet net;
  size_t tile, tiles;
  EachValue units;
  size_t bytes, parts_at, thirds_at;
  size_t staged_at, staged_stride, ring_at, step_params_at, targets_at, gathered_at, logits_at;
  size_t most_tagged; /* numbers of a value that may cross as tagged words */
  EachValue tagged_values_at, tagged_deltas_at;
  EachValue values_at, deltas_at, forward_at, back_at, biases_at;
  size_t partials_at;
  EachValue all_values_at, all_deltas_at;
} Slicing;

static size_t owners(const Slicing *shape, size_t value) {
  return divide_up(shape->net.width[value], shape->units[value]);
}

/* Four units to a block share each load of an input. Fewer pay only in a first layer with many
 * inputs, whose rows are in shared memory already. Inputs themselves are copied 16 bytes at once.
 * Returns the number of blocks. */
static size_t share_units(Slicing *shape, size_t multiprocessors) {
  const ResidentNet *net = &shape->net;
  size_t blocks = 0;
  for (size_t value = net->layers > 1; value < net->layers; value++) {
    size_t units = divide_up(net->width[value], multiprocessors);
    bool thin = value == 1 && !shape->bytes && units <= 2 && net->width[0] >= 256;
    shape->units[value] = thin ? units : round_up(units, value ? 4 : 16);
    blocks = max_size(blocks, owners(shape, value));
  }
  return blocks;
}

static size_t slice_floats(size_t width) {
  return 4 * (size_t)slice_pitch((int)divide_up(width, 4));
}

static void lay_out(Slicing *shape, const Job *job, Resident *resident) {
  const size_t *width = shape->net.width;
  size_t last = shape->net.layers - 1, outputs = width[last + 1], tile = shape->tile;
  size_t producers = owners(shape, last), rows_each = divide_up(tile, producers);
  size_t element = element_size(job->training->element),
         own_outputs = rows_each * outputs * sizeof(float);
  size_t logit_bytes = round_up(outputs, 4) * sizeof(float); /* of a padded row */
  size_t parameter = sizeof(float) * (state_arrays(job) + (shape->tiles > 1));
  size_t *shared = &resident->shared_bytes, *exchange = &resident->exchange_bytes;
  *shared = 0;
  *exchange = BARRIER_BYTES;

  /* An odd multiple of 32 bytes puts four neighbouring rows in different banks, and of 16 eight. */
  size_t granule = shape->bytes ? 16 : 32, byte_units = shape->bytes ? shape->units[1] : 0;
  shape->staged_stride =
      last ? (divide_up(width[0] * element, granule) | 1) * granule : shape->units[0] * element;
  shape->parts_at = take_bytes(shared, THREADS / 32 * tile * byte_units * sizeof(float));
  shape->thirds_at = take_bytes(shared, round_up(tile, 16) * byte_units * 2 * sizeof(float));
  shape->staged_at = take_bytes(shared, 2 * tile * shape->staged_stride);
  shape->ring_at = take_bytes(shared, tile * 3 * RING * sizeof(int));
  shape->step_params_at = take_bytes(shared, 2 * sizeof(StepParams) * CACHED_STEPS);
  shape->targets_at = take_bytes(shared, job->training->targets ? 2 * own_outputs : 0);
  shape->gathered_at = take_bytes(shared, producers * rows_each * logit_bytes);
  shape->logits_at = take_bytes(shared, 2 * own_outputs);
  shape->tagged_deltas_at[last + 1] = take_bytes(shared, tile * logit_bytes);
  shape->biases_at[last + 1] = take_bytes(shared, outputs * parameter);
  shape->partials_at = take_bytes(exchange, tile * producers * logit_bytes);
  shape->all_deltas_at[last + 1] = take_bytes(exchange, tile * logit_bytes);
  for (size_t value = last > 0; value <= last; value++) {
    size_t units = shape->units[value], all = 2 * tile * round_up(width[value], 4) * sizeof(float);
    shape->values_at[value] = take_bytes(shared, tile * units * sizeof(float));
    if (value) {
      shape->deltas_at[value] = take_bytes(shared, tile * units * sizeof(float));
      shape->forward_at[value] =
          take_bytes(shared, slice_floats(width[value - 1]) * units * parameter);
      shape->biases_at[value] = take_bytes(shared, units * parameter);
    }
    shape->back_at[value] = take_bytes(shared, slice_floats(width[value + 1]) * units * parameter);
    bool tagged = tile * width[value] <= shape->most_tagged;
    shape->tagged_values_at[value] =
        tagged && value && value < last ? take_bytes(shared, all / 2) : 0;
    shape->tagged_deltas_at[value] = tagged && value > 1 ? take_bytes(shared, all / 2) : 0;
    shape->all_values_at[value] = take_bytes(exchange, value < last ? all : 0);
    shape->all_deltas_at[value] = take_bytes(exchange, value > 1 ? all : 0);
  }
}

/* Measured on an H100. */
static double estimate(const Slicing *shape, const Job *job) {
  const double head = 2.1e-6, crossing = 0.65e-6, multiply_add = 32e-12, from_byte = 9.5e-12;
  const double load = 30e-12, parameter = 120e-12, word = 0.8e-9, mask = 150e-12;
  const size_t *width = shape->net.width;
  size_t last = shape->net.layers - 1, own = 0;
  double row = (double)width[last + 1] * word +
               (last && shape->net.input_dropout ? (double)width[0] * mask : 0);
  for (size_t value = last > 0; value <= last; value++) {
    size_t sides = (value ? width[value - 1] : 0) + width[value + 1];
    size_t bytes = value == 1 && shape->bytes ? width[0] : 0;
    double units = (double)shape->units[value];
    row +=
        (double)(sides - bytes) * (units * multiply_add + load) + (double)bytes * units * from_byte;
    own += sides * shape->units[value];
  }
  double crossings = last > 1 ? 2 * (double)(last - 1) : 0;
  return (double)shape->tiles * (head + crossings * crossing + (double)shape->tile * row) +
         (double)(own * (state_arrays(job) + 2 * shape->tiles - 2)) * parameter;
}

static void write_source(const Slicing *shape, Resident *resident) {
#define ONE(field) DEFINE_ONE(resident, shape, field)
#define EACH(field) DEFINE_EACH(resident, shape, field)
  ONE(bytes), ONE(parts_at), ONE(thirds_at);
  ONE(tile), ONE(tiles), EACH(units), ONE(staged_at), ONE(staged_stride), ONE(ring_at);
  ONE(step_params_at), ONE(targets_at), ONE(gathered_at), ONE(logits_at);
  EACH(values_at), EACH(deltas_at), EACH(forward_at), EACH(back_at), EACH(biases_at);
  ONE(partials_at), EACH(tagged_values_at), EACH(tagged_deltas_at), EACH(all_values_at),
      EACH(all_deltas_at);
#undef ONE
#undef EACH
  mn_resident_define_one(resident, "hoists", true);
  mn_resident_end(resident, "resident_units", "by_units.cu");
}

const char *mn_fit_by_units(const Device *device, const Job *job, Resident *resident) {
  Slicing shape = {0};
  const char *misfit = mn_resident_begin(device, job, DENSE_SUPPORT, &shape.net, resident);
  if (misfit)
    return misfit;
  for (size_t value = 1; value <= shape.net.layers; value++)
    if (!shape.net.dense[value])
      return "an activation or a dropout stands apart from any dense layer";
  resident->threads = THREADS;
  shape.bytes = device->generation >= TENSOR_GENERATION && takes_raw_bytes(job, &shape.net) &&
                shape.net.layers > 1 && shape.net.width[0] >= FEWEST_BYTES;
  resident->blocks = share_units(&shape, (size_t)device->multiprocessors);
  for (size_t most = MAX_TILE; most; most -= 4) {
    shape.tiles = divide_up(job->batch, most);
    shape.tile = round_up(divide_up(job->batch, shape.tiles), 4);
    shape.most_tagged = MOST_TAGGED;
    lay_out(&shape, job, resident);
    if (resident->shared_bytes > device->block_memory) { /* tagged words need shared memory */
      shape.most_tagged = 0;
      lay_out(&shape, job, resident);
    }
    if (resident->shared_bytes <= device->block_memory) {
      resident->step_seconds = estimate(&shape, job);
      write_source(&shape, resident);
      return NULL;
    }
  }
  return "the net does not fit in the card's shared memory";
}

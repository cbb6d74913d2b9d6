/* Shares a net's units out among a card's blocks, and lays out their shared memory. */
#include "backend/cuda/resident.h"

#include "backend/cuda/resident_launch.h"

#include <stdio.h>
#include <string.h>

static size_t take(size_t *used, size_t bytes) {
  size_t offset = *used;
  *used += round_up(bytes, 16);
  return offset;
}

static size_t owners(const Resident *shape, size_t value) {
  return divide_up(shape->width[value], shape->units[value]);
}

/* Four units to a block share each load of an input. Fewer pay only in a first layer with many
 * inputs, whose rows are in shared memory already. Inputs themselves are copied 16 bytes at once.
 */
static void share_units(Resident *shape, size_t multiprocessors) {
  for (size_t value = shape->layers > 1; value < shape->layers; value++) {
    size_t units = divide_up(shape->width[value], multiprocessors);
    bool thin = value == 1 && units <= 2 && shape->width[0] >= 256;
    shape->units[value] = thin ? units : round_up(units, value ? 4 : 16);
    shape->blocks = max_size(shape->blocks, owners(shape, value));
  }
}

static void lay_out(Resident *shape) {
  size_t last = shape->layers - 1, classes = shape->width[last + 1], tile = shape->tile;
  size_t producers = owners(shape, last), rows_each = divide_up(tile, producers);
  size_t parameter = sizeof(float) * (shape->tiles > 1 ? 2 : 1); /* with its gradient so far */
  size_t *shared = &shape->shared_bytes, *exchange = &shape->exchange_bytes;
  *shared = 0;
  *exchange = 128; /* the barrier's counter has a line to itself */

  /* An odd multiple of 32 bytes puts four neighbouring rows in different banks. */
  shape->staged_stride = last ? (divide_up(shape->width[0] * shape->element, 32) | 1) * 32
                              : shape->units[0] * shape->element;
  shape->staged_at = take(shared, 2 * tile * shape->staged_stride);
  shape->ring_at = take(shared, tile * 2 * RING * sizeof(int));
  shape->gathered_at = take(shared, rows_each * producers * classes * sizeof(float));
  shape->logits_at = take(shared, rows_each * classes * sizeof(float));
  shape->errors_at = take(shared, tile * round_up(classes, 4) * sizeof(float));
  shape->biases_at[last + 1] = take(shared, classes * parameter);
  shape->partials_at = take(exchange, tile * producers * classes * sizeof(uint64_t));
  shape->posted_at = take(exchange, tile * classes * sizeof(uint64_t));
  for (size_t value = last > 0; value <= last; value++) {
    size_t units = shape->units[value], all = 2 * tile * round_up(shape->width[value], 4);
    shape->values_at[value] = take(shared, tile * units * sizeof(float));
    if (value) {
      shape->deltas_at[value] = take(shared, tile * units * sizeof(float));
      shape->forward_at[value] =
          take(shared, round_up(shape->width[value - 1], 4) * units * parameter);
      shape->biases_at[value] = take(shared, units * parameter);
    }
    shape->back_at[value] = take(shared, round_up(shape->width[value + 1], 4) * units * parameter);
    shape->all_values_at[value] = take(exchange, value < last ? all * sizeof(float) : 0);
    shape->all_deltas_at[value] = take(exchange, value > 1 ? all * sizeof(float) : 0);
  }
}

/* Measured on an H100. */
static double estimate(const Resident *shape) {
  const double head = 3e-6, barrier = 1.8e-6, multiply_add = 7e-12, load = 10e-12, word = 0.8e-9;
  size_t last = shape->layers - 1;
  double row = (double)shape->width[last + 1] * word;
  for (size_t value = last > 0; value <= last; value++) {
    size_t sides = (value ? shape->width[value - 1] : 0) + shape->width[value + 1];
    row += 2 * (double)sides * ((double)shape->units[value] * multiply_add + load);
  }
  double barriers = last > 1 ? 2 * (double)(last - 1) : 0;
  return (double)shape->tiles * (head + barriers * barrier + (double)shape->tile * row);
}

const char *mn_resident_fit(const Device *device, const Job *job, Resident *shape) {
  const Walk *walk = job->walk;
  if (!job->training)
    return "it only trains";
  if (!device->multiprocessors)
    return "the card has no cooperative launch";
  if (walk->values - 1 > RESIDENT_LAYERS)
    return "the net is too deep";
  *shape = (Resident){.layers = walk->values - 1,
                      .batch = job->batch,
                      .element = element_size(job->training->element),
                      .shifted = job->members->shifts != NULL,
                      .biased = maker_of(walk, 1)->bias != NO_TENSOR};
  for (size_t value = 0; value < walk->values; value++) {
    const Op *op = maker_of(walk, value);
    if (op->kind == OP_ACTIVATE)
      return "an activation does not follow a dense layer";
    shape->width[value] = op->outputs;
    shape->activation[value] = (size_t)op->activation;
    shape->weights[value] = value ? op->weights : 0;
    shape->bias[value] = value && shape->biased ? op->bias : 0;
  }
  share_units(shape, (size_t)device->multiprocessors);
  for (size_t most = MAX_TILE; most; most -= 4) {
    shape->tiles = divide_up(job->batch, most);
    shape->tile = round_up(divide_up(job->batch, shape->tiles), 4);
    lay_out(shape);
    shape->step_seconds = estimate(shape);
    if (shape->shared_bytes <= device->block_memory)
      return NULL;
  }
  return "the net does not fit in the card's shared memory";
}

static char *define(char *end, const char *name, const size_t *numbers, size_t count) {
  end += sprintf(end, "#define SHAPE_%s ", name);
  for (size_t i = 0; i < count; i++)
    end += sprintf(end, i + 1 < count ? "%zu," : "%zu\n", numbers[i]);
  return end;
}

void mn_resident_source(const Resident *shape, char source[RESIDENT_SOURCE_SIZE]) {
  char *end = source;
#define ONE(field) end = define(end, #field, &shape->field, 1)
#define EACH(field) end = define(end, #field, shape->field, shape->layers + 1)
  ONE(layers), ONE(batch), ONE(tile), ONE(tiles), ONE(blocks), ONE(element), ONE(shifted);
  ONE(biased), EACH(width), EACH(activation), EACH(units), EACH(weights), EACH(bias);
  ONE(staged_at), ONE(staged_stride), ONE(ring_at), ONE(gathered_at), ONE(logits_at);
  ONE(errors_at), ONE(shared_bytes), EACH(values_at), EACH(deltas_at), EACH(forward_at);
  EACH(back_at), EACH(biases_at);
  ONE(partials_at), ONE(posted_at), EACH(all_values_at), EACH(all_deltas_at);
#undef ONE
#undef EACH
  stpcpy(end, "#include \"backend/cuda/resident.cu\"\n");
}

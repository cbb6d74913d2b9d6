/* Lays out the memory of by_rows.cu, in which every block holds the whole net. */
#include "backend/cuda/resident.h"

#include "backend/cuda/resident_launch.h"

enum { THREADS = 256, WARPS = THREADS / 32 };

/* The names are those of the constants in by_rows.cu, which says what they mean. */
typedef struct {
  DenseNet net;
  EachValue tiles_at, biases_at;
  size_t copy_bytes;
  EachValue values_at, deltas_at;
  size_t targets_at, row_weights_at;
  EachValue all_values_at, all_deltas_at;
  size_t tiles; /* of weights, in all layers */
} Replica;

static size_t quads(size_t floats) {
  return divide_up(floats, 4);
}

static void lay_out(Replica *shape, const Job *job, Resident *resident) {
  const DenseNet *net = &shape->net;
  const size_t quad = 4 * sizeof(float), rows = round_up(job->batch, PASS_ROWS);
  size_t *shared = &resident->shared_bytes, *exchange = &resident->exchange_bytes;
  for (size_t value = 1; value <= net->layers; value++) {
    size_t units = net->dense[value] ? quads(net->width[value]) : 0,
           inputs = quads(net->width[value - 1]);
    shape->tiles_at[value] = take_bytes(shared, 4 * units * (inputs | 1) * quad);
    size_t scales = net->affine[value] * inputs;
    take_bytes(shared, scales * quad); /* an affine operation's weights are one row */
    shape->biases_at[value] = take_bytes(shared, (units + scales) * quad);
    shape->tiles += units * inputs + scales;
  }
  shape->copy_bytes = *shared;
  *exchange = BARRIER_BYTES + shape->copy_bytes;
  for (size_t value = 0; value <= net->layers; value++) {
    size_t row = quads(net->width[value]) * quad;
    shape->values_at[value] = take_bytes(shared, PASS_ROWS * row);
    shape->deltas_at[value] = take_bytes(shared, value ? PASS_ROWS * row : 0);
    shape->all_values_at[value] = take_bytes(exchange, value < net->layers ? rows * row : 0);
    shape->all_deltas_at[value] = take_bytes(exchange, value ? rows * row : 0);
  }
  shape->targets_at = take_bytes(shared, PASS_ROWS * net->width[net->layers] * sizeof(float));
  shape->row_weights_at = take_bytes(exchange, rows * sizeof(float));
}

/* Measured on an H100. */
static double estimate(const Replica *shape, const Job *job, size_t blocks) {
  const double head = 2.2e-6, copy = 1e-11, layer = 0.38e-6, tile = 0.4e-9, round = 0.4e-6,
               row = 1.2e-9;
  double passes = (double)divide_up(job->batch, PASS_ROWS * blocks);
  double rounds = (double)divide_up(shape->tiles, WARPS * blocks);
  const double unit = 9e-9;
  const double rowwise = 0.3e-6;
  size_t units = 0, cheap = 0;
  for (size_t value = 1; value <= shape->net.layers; value++) {
    cheap += shape->net.rowwise[value];
    units += shape->net.rowwise[value] ? 0 : shape->net.width[value];
  }
  size_t fetched = shape->net.width[0] + shape->net.width[shape->net.layers];
  const double input = 7e-9 + 4.5e-12 * (double)fetched;
  return head + (double)shape->copy_bytes * copy +
         passes * ((double)fetched * input + (double)units * unit) +
         passes * ((double)(shape->net.layers - cheap) * layer + (double)cheap * rowwise +
                   (double)shape->tiles * tile) +
         (passes - 1) * 3 * layer + rounds * (round + (double)job->batch * row);
}

const char *mn_fit_by_rows(const Device *device, const Job *job, Resident *resident) {
  Replica shape = {0};
  const Support support = {
      .ops = DENSE_OPS | BIT(OP_ROWWISE), .links = USUAL_LINKS, .most_moments = 2};
  const char *misfit = mn_resident_begin(device, job, support, &shape.net, resident);
  if (misfit)
    return misfit;
  lay_out(&shape, job, resident);
  if (resident->shared_bytes + round_up(sizeof(BlockState), LINE_BYTES) > device->block_memory)
    return "the net does not fit in one block's shared memory";
  if (resident->exchange_bytes > INT32_MAX)
    return "the batch is too large";
  resident->threads = THREADS;
  resident->blocks =
      min_size(max_size(divide_up(job->batch, PASS_ROWS), divide_up(shape.tiles, WARPS)),
               (size_t)device->multiprocessors);
  resident->step_seconds = estimate(&shape, job, resident->blocks);
#define ONE(field) DEFINE_ONE(resident, &shape, field)
#define EACH(field) DEFINE_EACH(resident, &shape, field)
  EACH(tiles_at), EACH(biases_at), ONE(copy_bytes), EACH(values_at), EACH(deltas_at);
  ONE(targets_at), ONE(row_weights_at), EACH(all_values_at), EACH(all_deltas_at);
#undef ONE
#undef EACH
  mn_resident_end(resident, "resident_rows", "by_rows.cu");
  return NULL;
}

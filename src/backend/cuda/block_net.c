/* Pads a dense net's weights and rows for a block's tensor cores. */
#include "backend/cuda/block_net.h"

/* A pitch that is an odd multiple of what four lanes load at once keeps their rows' banks apart. */
static size_t odd_multiple(size_t count, size_t unit) {
  return round_up(count, unit) | unit;
}

static void pad(BlockNet *shape, const Job *job) {
  const ResidentNet *net = &shape->net;
  shape->raw = takes_raw_bytes(job, net);
  for (size_t value = 0; value <= net->layers; value++) {
    size_t width = net->width[value], units = net->dense[value] ? round_up(width, 8) : 0;
    shape->pitch[value] = value == net->layers && width <= 16
                              ? round_up(width, 8)
                              : odd_multiple(width, !value && shape->raw ? 16 : 8);
    shape->fan_in_pitch[value] = value ? shape->pitch[value - 1] : 0;
    shape->weights_at[value] = shape->array_floats;
    size_t scales = net->affine[value] * round_up(width, 8); /* its weights are one row */
    shape->biases_at[value] = shape->array_floats + units * shape->fan_in_pitch[value] + scales;
    shape->array_floats = shape->biases_at[value] + units + scales;
  }
}

const char *mn_block_net_begin(const Device *device, const Job *job, BlockNet *shape,
                               Resident *resident) {
  *shape = (BlockNet){0};
  const Support support = {
      .ops = DENSE_OPS | BIT(OP_ROWWISE), .links = USUAL_LINKS, .most_moments = 2};
  const char *misfit = mn_resident_begin(device, job, support, &shape->net, resident);
  if (misfit)
    return misfit;
  pad(shape, job);
  return device->generation < TENSOR_GENERATION ? "the card's tensor cores are too old" : NULL;
}

void mn_block_net_define(const BlockNet *shape, Resident *resident) {
#define ONE(field) DEFINE_ONE(resident, shape, field)
#define EACH(field) DEFINE_EACH(resident, shape, field)
  ONE(tile), ONE(raw), EACH(weights_at), EACH(biases_at), EACH(fan_in_pitch), ONE(array_floats);
  ONE(arrays_on_chip), EACH(pitch), EACH(values_at), EACH(deltas_at);
#undef ONE
#undef EACH
}

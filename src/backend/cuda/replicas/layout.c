/* Lays out a replica's shared memory, and the exchange. A stride that lanes differ by is an odd
 * number of quads, which puts them in different banks. */
#include "backend/cuda/replicas/replica.h"

#include "backend/cuda/resident_launch.h"
#include "math/scalar.h"

enum { MOST_TURNS_AHEAD = 32, STAGE_FLOATS = 8192 };

static int take(size_t *used, size_t floats) {
  const size_t at = *used;
  *used += round_up(floats, 4);
  return (int)at;
}

static int take_bytes_of(Replica *replica, size_t bytes) {
  return take(&replica->shared_floats, divide_up(bytes, sizeof(float)));
}

/* Takes [rows][height][width][place] floats of shared memory. */
static Strides take_image(Replica *replica, int height, int width, int place) {
  const int row = height * width * place;
  return (Strides){take(&replica->shared_floats, (size_t)replica->rows * (size_t)row), row,
                   width * place, place};
}

/* Takes a matmul's rows. All blocks have room for as many rows of a value that is split by rows. */
static Strides take_matrix(Replica *replica, const Replicated *value, int quads) {
  const int row = 4 * (value->height * value->width * quads | 1);
  const size_t rows =
      round_up((size_t)replica->rows, value->split_by_rows ? (size_t)replica->cluster : 1);
  return (Strides){take(&replica->shared_floats, rows * (size_t)row), row, 4 * quads * value->width,
                   4 * quads};
}

/* A value as the layer `next` reads it. A convolution needs a border, and room for whole tiles. */
static Strides take_operand(Replica *replica, const Replicated *value, const Replicated *next,
                            int quads) {
  if (!is_conv(next))
    return take_matrix(replica, value, quads);
  const Filter *filter = &next->filter;
  const int tiles = divide_up_int(next->width * filter->pool_x, next->forward.size);
  Strides strides = take_image(replica, next->height * filter->pool_y + filter->size_y - 1,
                               tiles * next->forward.size + filter->size_x - 1,
                               filter->channels == 1 ? 1 : 4 * (quads | 1));
  strides.at += filter->pad_y * strides.line + filter->pad_x * strides.place;
  return strides;
}

static void lay_out_choices(Replica *replica, Replicated *value) {
  Filter *filter = &value->filter;
  const int place = value->quads | 1;
  if (filter->pool_y * filter->pool_x <= 1)
    return;
  if (filter->average) {
    filter->choices = take_image(replica, value->height * filter->pool_y,
                                 value->width * filter->pool_x, 4 * place);
  } else {
    const Strides words = take_image(replica, value->height, value->width, 2 * place);
    filter->choices = (Strides){2 * words.at, 2 * words.row, 2 * words.line, 2 * words.place};
  }
}

/* Makes room for the partial sums that a layer's workers send of `sent`. The inbox shares the
 * buffer that the layer gathers into, which was the last to be taken, unless an update still needs
 * that. No block can send the second message before it has had a later one from this block. */
static void take_boxes(Replica *replica, Replicated *value, const Replicated *sent, int gathered,
                       size_t *outbox) {
  const size_t own = 4 * (size_t)own_quads(replica, sent);
  size_t used = gathered ? (size_t)gathered : replica->shared_floats;
  value->inbox = take(&used, own * (size_t)workers_of(value));
  replica->shared_floats = max_size(replica->shared_floats, used);
  *outbox =
      max_size(*outbox, own * (size_t)(sent->sliced || sent->split_by_rows ? sent->owners : 1));
}

static int take_published(Replica *replica, const Replicated *value) {
  const size_t quads = (size_t)row_quads(value) * (size_t)(value->sliced ? replica->cluster : 1);
  return replica->local ? 0 : take(&replica->exchange_floats, 4 * quads * (size_t)replica->column);
}

static void lay_out_values(Replica *replica) {
  const size_t layers = replica->net->layers;
  size_t outbox = 0;
  for (size_t number = 0; number <= layers; number++) {
    Replicated *value = &replica->values[number];
    Replicated none = {0}, *next = number < layers ? value + 1 : &none;
    const int all_quads = value->quads * (value->sliced ? value->owners : 1);
    const bool gathered = value->sliced && next->split == BY_OUTPUTS;
    value->values = take_operand(replica, value, gathered ? &none : next, value->quads);
    value->value_operand = gathered ? take_operand(replica, value, next, all_quads) : value->values;
    if (next->split == BY_OUTPUTS && next->backward_message)
      take_boxes(replica, next, value,
                 gathered && !replica->local && !is_conv(next) ? value->value_operand.at : 0,
                 &outbox);
    value->all_values = next->count ? take_published(replica, value) : 0;
    if (!number)
      continue;
    value->deltas = is_conv(value)
                        ? take_image(replica, value->height, value->width, 4 * (value->quads | 1))
                        : take_matrix(replica, value, value->quads);
    const bool gathers = value->split == BY_INPUTS && value->backward_message;
    value->delta_operand = gathers ? take_matrix(replica, value, all_quads) : value->deltas;
    if (value->split == BY_INPUTS)
      take_boxes(replica, value, value,
                 gathers && !value->split_by_rows ? value->delta_operand.at : 0, &outbox);
    value->all_deltas = value->count ? take_published(replica, value) : 0;
    lay_out_choices(replica, value);
  }
  replica->outbox_at = take(&replica->shared_floats, outbox);
}

/* Returns the floats of both stages. */
static size_t size_stages(Replica *replica) {
  const int rows = passes_of(replica) * replica->rows, lanes = replica->update_lanes;
  const int parts =
      replica->local ? 1 : divide_up_int(4 * rows * replica->patch_sides, STAGE_FLOATS);
  replica->stage_rows = parts > 1 ? divide_up_int(rows, parts * lanes) * lanes : rows;
  replica->column = divide_up_int(rows, replica->stage_rows) * replica->stage_rows;
  replica->stage = 4 * (replica->stage_rows | 1) * replica->patch_sides;
  return (size_t)replica->stage * (parts > 1 ? 2 : 1);
}

static void lay_out_feed(Replica *replica) {
  const Job *job = replica->job;
  const size_t rows = (size_t)replica->rows, outputs = job->graph->outputs;
  const size_t quads =
      replica->values->sliced ? (size_t)replica->values->quads : divide_up(job->graph->features, 4);
  const bool labels = takes_labels(job->graph->loss);
  size_t *used = &replica->shared_floats;
  replica->turns_ahead = (int)min_size((size_t)replica->threads / rows, MOST_TURNS_AHEAD);
  replica->sources_at = take(used, (size_t)replica->turns_ahead * rows);
  replica->raw_pitch = (int)round_up(quads * element_size(job->training->element), 4);
  replica->raw_at = take(used, rows * (size_t)replica->raw_pitch);
  replica->scaling_at = take(used, job->members->shifts ? 8 * quads : 0);
  replica->truth_at = take(used, 2 * rows * (1 + (labels ? 1 : outputs)));
  replica->columns_at = take_bytes_of(replica, labels ? 0 : outputs * sizeof(TargetColumn));
  replica->step_params_at = take_bytes_of(replica, CACHED_STEPS * sizeof(StepParams));
}

void mn_replica_lay_out(Replica *replica) {
  const size_t copy = (size_t)replica->copy, arrays = state_arrays(replica->job);
  const size_t cluster = (size_t)replica->cluster, passes = (size_t)passes_of(replica);
  const size_t filters = (size_t)replica->filters;
  size_t *shared = &replica->shared_floats, *exchange = &replica->exchange_floats;
  *shared = 0;
  *exchange = BARRIER_BYTES / sizeof(float) + (replica->local ? 0 : arrays * cluster * copy);
  replica->copy_at =
      take(shared, max_size((replica->local ? arrays : 1) * copy, size_stages(replica)));
  replica->partials_at =
      replica->local ? take(shared, filters) : take(exchange, passes * cluster * filters);
  replica->row_weights_at = take(exchange, passes * (size_t)replica->rows);
  replica->one_at = take(shared, 4);
  replica->barriers_at = take_bytes_of(
      replica, (1 + (size_t)replica->messages + replica->net->layers) * sizeof(uint64_t));
  lay_out_feed(replica);
  lay_out_values(replica);
}

/* Turns a net's layers into the operations of a step, a scoring, a prediction and a derivation. */
#include "backend/walk.h"

#include <stdlib.h>
#include <string.h>

static Op *last_of(const OpList *list) {
  return &list->ops[list->count - 1];
}

static void add(OpList *list, Op op) {
  list->ops[list->count++] = op;
}

static Op bare(OpKind kind, size_t in, size_t out, size_t width) {
  return (Op){kind, in, out, width, width, .weights = NO_TENSOR, .bias = NO_TENSOR, .turned = 1};
}

/* Adds an operation that makes a new value from the last one. */
static Op *extend(OpList *list, OpKind kind) {
  add(list, bare(kind, list->count - 1, list->count, last_of(list)->outputs));
  return last_of(list);
}

static void add_turn(OpList *list, size_t turned) {
  if (turned > 1 && turned < last_of(list)->outputs)
    extend(list, OP_TURN)->turned = turned;
}

/* Dropout scales by a positive number or zero, so it may as well come after these. */
static bool passes_dropout(int activation) {
  return activation == ACTIVATION_RELU || activation == ACTIVATION_LEAKY_RELU;
}

static void add_finish(OpList *list, Finish finish, unsigned *masks) {
  Op *op = last_of(list);
  bool dropped = op->finish.dropout > 0;
  bool taken = finish.activation
                   ? op->finish.activation || (dropped && !passes_dropout(finish.activation))
                   : dropped;
  if (taken || op->kind == OP_GATHER)
    op = extend(list, OP_ACTIVATE);
  if (finish.activation) {
    op->finish.activation = finish.activation;
    op->finish.leak = finish.leak;
  } else {
    op->finish.dropout = finish.dropout;
    op->finish.mask = (*masks)++;
  }
}

static void join(Op *conv, Op *pool) {
  Window *made = &conv->window, *read = &pool->window;
  made->out_height = read->height = (read->out_height - 1) * read->stride_y + read->size_y;
  made->out_width = read->width = (read->out_width - 1) * read->stride_x + read->size_x;
  conv->outputs = pool->inputs = (size_t)read->height * (size_t)read->width * conv->units;
  conv->joined = pool->joined = read->stride_y == read->size_y && read->stride_x == read->size_x;
}

/* `channels` is that of the last value if it is an image in the walk's order, and else 1. */
static void add_layer(OpList *list, const Layer *layer, size_t channels) {
  Op *before = last_of(list), *op = extend(list, layer->kind == LAYER_DENSE  ? OP_DENSE
                                                 : layer->kind == LAYER_CONV ? OP_CONV
                                                                             : OP_POOL);
  op->outputs = layer->about.outputs;
  op->window = layer->window;
  if (op->kind == OP_POOL) {
    op->average = layer->kind == LAYER_AVGPOOL;
    if (before->kind == OP_CONV && before->finish.dropout == 0)
      join(before, op);
    return;
  }
  op->weights = layer->weights;
  op->bias = layer->bias;
  op->units = layer->out.channels;
  op->fan_in = mn_layer_fan_in(layer);
  op->turned = channels;
}

static void add_forward(OpList *list, const Net *net, size_t layers) {
  add(list, bare(OP_GATHER, 0, 0, net->features));
  size_t channels = 0; /* of the last value, if it is an image in the walk's order */
  unsigned masks = 0;
  for (const Layer *layer = net->layers; layer < net->layers + layers; layer++) {
    if (layer->finish.activation || layer->finish.dropout > 0)
      add_finish(list, layer->finish, &masks);
    if (layer->window.size_y) {
      add_turn(list, channels ? 1 : layer->in.channels);
      add_layer(list, layer, layer->in.channels);
      channels = layer->out.channels;
    } else if (layer->kind == LAYER_DENSE) {
      add_layer(list, layer, max_size(channels, 1));
      channels = 0;
    }
  }
  if (channels)
    add_turn(list, last_of(list)->outputs / channels);
}

static void add_ending(OpList *list, OpKind kind, size_t value) {
  add(list, bare(kind, value, value, list->ops[value].outputs));
}

/* Deltas go back as far as value `first`. They pass through a layer before it is updated. */
static void add_backward(OpList *list, size_t first, bool updating) {
  static const OpKind backs[] = {[OP_DENSE] = OP_DENSE_BACK,
                                 [OP_CONV] = OP_CONV_BACK,
                                 [OP_POOL] = OP_POOL_BACK,
                                 [OP_ACTIVATE] = OP_ACTIVATE_BACK,
                                 [OP_TURN] = OP_TURN_BACK};
  size_t values = list->count;
  add_ending(list, updating ? OP_LOSS_BACK : OP_SEED, values - 1);
  for (size_t value = values; value-- > first;) {
    Op op = list->ops[value];
    OpKind forward = op.kind;
    list->ops[value].gated = true;
    op.kind = backs[forward];
    if (value > first)
      add(list, op);
    op.kind = forward == OP_DENSE ? OP_DENSE_UPDATE : OP_CONV_UPDATE;
    if (updating && op.units)
      add(list, op);
  }
}

static Status begin(OpList *list, const Net *net, size_t layers, bool dropping) {
  TRY(ALLOCATE(list->ops, 3 * (layers + 3)));
  add_forward(list, net, layers);
  for (size_t i = 0; !dropping && i < list->count; i++)
    list->ops[i].finish.dropout = 0;
  return MINNOW_OK;
}

Status mn_walk_build_part(Walk *walk, const Net *net, size_t layers) {
  TRY(begin(&walk->step, net, layers, true));
  TRY(begin(&walk->predict, net, layers, false));
  walk->values = walk->step.count;
  walk->features = net->features;
  walk->outputs = last_of(&walk->step)->outputs;
  walk->parameter_count = net->parameter_count;
  walk->loss = LOSS_MSE;
  add_ending(&walk->predict, OP_OUTPUT, walk->values - 1);
  return MINNOW_OK;
}

Status mn_walk_build(Walk *walk, const Net *net) {
  TRY(mn_walk_build_part(walk, net, net->body_count));
  walk->loss = net->loss;
  size_t first_weights = 0;
  while (!maker_of(walk, first_weights)->units)
    first_weights++;
  add_backward(&walk->step, first_weights, true);
  TRY(begin(&walk->score, net, net->body_count, false));
  add_ending(&walk->score, OP_SCORE, walk->values - 1);
  TRY(begin(&walk->derive, net, net->body_count, false));
  add_backward(&walk->derive, 0, false);
  add_ending(&walk->derive, OP_DERIVATIVES, 0);
  return MINNOW_OK;
}

void mn_walk_release(Walk *walk) {
  free(walk->step.ops);
  free(walk->score.ops);
  free(walk->predict.ops);
  free(walk->derive.ops);
}

static void reorder(const Walk *walk, const float *from, float *to, bool arranging) {
  memcpy(to, from, walk->parameter_count * sizeof *to);
  for (const Op *op = walk->step.ops; op < walk->step.ops + walk->values; op++) {
    size_t down = arranging ? op->turned : op->fan_in / op->turned;
    for (size_t unit = 0; op->turned > 1 && unit < op->units; unit++) {
      size_t start = op->weights + unit * op->fan_in, across = op->fan_in / down;
      for (size_t y = 0; y < down; y++)
        for (size_t x = 0; x < across; x++)
          to[start + x * down + y] = from[start + y * across + x];
    }
  }
}

void mn_walk_arrange(const Walk *walk, const float *net_order, float *walk_order) {
  reorder(walk, net_order, walk_order, true);
}

void mn_walk_restore(const Walk *walk, const float *walk_order, float *net_order) {
  reorder(walk, walk_order, net_order, false);
}

double mn_walk_work(const OpList *list) {
  double work = 0;
  for (const Op *op = list->ops; op < list->ops + list->count; op++)
    work += op->units ? (double)op->outputs * (double)op->fan_in : (double)op->inputs;
  return work;
}

double mn_walk_flops(const OpList *list) {
  double flops = 0;
  for (const Op *op = list->ops; op < list->ops + list->count; op++)
    flops += 2 * (double)op->outputs * (double)op->fan_in;
  return flops;
}

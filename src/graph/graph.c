/* Builds the graph: from a net's layers, the operations that train, score, predict and find input
 * gradients. */
#include "graph/graph.h"

#include <stdlib.h>

static Op *last_of(const OpList *list) {
  return &list->ops[list->count - 1];
}

static void add(OpList *list, Op op) {
  list->ops[list->count++] = op;
}

static Op bare(OpKind kind, size_t in, size_t out, size_t width) {
  return (Op){.kind = kind,
              .in = in,
              .out = out,
              .other = in,
              .inputs = width,
              .outputs = width,
              .weights = NO_TENSOR,
              .bias = NO_TENSOR,
              .transposed = 1};
}

/* Adds an operation that makes a new value from the last one. */
static Op *extend(OpList *list, OpKind kind) {
  add(list, bare(kind, list->count - 1, list->count, last_of(list)->outputs));
  return last_of(list);
}

static void add_transpose(OpList *list, size_t transposed) {
  if (transposed > 1 && transposed < last_of(list)->outputs)
    extend(list, OP_TRANSPOSE)->transposed = transposed;
}

/* Whether an activation commutes with dropout, which scales by a positive number or zero. */
static bool passes_dropout(int activation) {
  return activation == ACTIVATION_RELU || activation == ACTIVATION_LEAKY_RELU;
}

/* Fuses an activation or a dropout into the last operation, if its epilogue has room. */
static void add_epilogue(OpList *list, Epilogue epilogue, unsigned *masks) {
  Op *op = last_of(list);
  bool dropped = op->epilogue.dropout > 0;
  bool occupied = epilogue.activation
                      ? op->epilogue.activation || (dropped && !passes_dropout(epilogue.activation))
                      : dropped;
  if (occupied || op->kind == OP_GATHER)
    op = extend(list, OP_ACTIVATE);
  if (epilogue.activation) {
    op->epilogue.activation = epilogue.activation;
    op->epilogue.slope = epilogue.slope;
  } else {
    op->epilogue.dropout = epilogue.dropout;
    op->epilogue.mask = (*masks)++;
  }
}

/* Crops a convolution to what the pool after it reads, and fuses them if the pool's windows
 * tile. */
static void fuse(Op *conv, Op *pool) {
  Window *made = &conv->window, *read = &pool->window;
  made->out_height = read->height = (read->out_height - 1) * read->stride_y + read->size_y;
  made->out_width = read->width = (read->out_width - 1) * read->stride_x + read->size_x;
  conv->outputs = pool->inputs = (size_t)read->height * (size_t)read->width * conv->units;
  conv->fused = pool->fused = read->stride_y == read->size_y && read->stride_x == read->size_x;
}

/* `channels` is that of the last value if it is an image in NHWC, and else 1. */
static void add_layer(OpList *list, const Layer *layer, size_t channels) {
  Op *before = last_of(list), *op = extend(list, layer->kind == LAYER_DENSE  ? OP_DENSE
                                                 : layer->kind == LAYER_CONV ? OP_CONV
                                                                             : OP_POOL);
  op->outputs = layer->about.outputs;
  op->window = layer->window;
  if (op->kind == OP_POOL) {
    op->average = layer->kind == LAYER_AVGPOOL;
    if (before->kind == OP_CONV && before->epilogue.dropout == 0)
      fuse(before, op);
    return;
  }
  op->weights = layer->weights;
  op->bias = layer->bias;
  op->units = layer->out.channels;
  op->fan_in = mn_layer_fan_in(layer);
  op->transposed = channels;
  op->frozen = layer->frozen;
}

/* Brings the last value into the order that a row-wise operation needs for that shape: NHWC for an
 * image, and else the net's own. *channels is as in add_forward. */
static void arrange_value(OpList *list, Shape shape, size_t *channels) {
  if (shape.height && !*channels)
    add_transpose(list, shape.channels);
  if (!shape.height && *channels)
    add_transpose(list, last_of(list)->outputs / *channels);
  *channels = shape.height ? shape.channels : 0;
}

static Op *add_rowwise(OpList *list, int formula, size_t segment) {
  Op *op = extend(list, OP_ROWWISE);
  op->formula = formula;
  op->segment = segment;
  return op;
}

/* Layer normalisation (layernorm): the normalisation, and then its affine scale and shift. */
static void add_norm(OpList *list, const Layer *layer) {
  add_rowwise(list, layer->formula, layer->in.channels);
  Op *affine = add_rowwise(list, ROWWISE_AFFINE, layer->in.channels);
  affine->weights = layer->weights;
  affine->bias = layer->bias;
  affine->units = layer->in.channels;
  affine->fan_in = 1;
}

static void add_batchnorm(OpList *list, const Layer *layer) {
  Op *op = extend(list, OP_BATCHNORM);
  op->weights = layer->weights;
  op->bias = layer->bias;
  op->segment = op->units = layer->in.channels;
  op->fan_in = 1;
  op->by_batch = true;
  op->momentum = layer->momentum;
}

static void add_augmentation(OpList *list, Shape image, Augment augment) {
  Op *op = extend(list, OP_AUGMENT);
  op->augment = augment;
  op->transposed = image.channels;
  op->window = (Window){
      .channels = (int)image.channels, .height = (int)image.height, .width = (int)image.width};
}

/* Closes a residual block by adding its skip connection. */
static void close_block(OpList *list, Op *fork) {
  Op *sum = add_rowwise(list, ROWWISE_ADD, fork->segment);
  sum->other = fork->in;
  fork->other = sum->out;
}

static void add_embedding(OpList *list, const Net *net) {
  Op *op = extend(list, OP_EMBED);
  op->outputs = first_shape(net).channels;
  op->embedded = net->encoded.embedded;
  op->weights = net->tensors->offset;
  op->units = EMBEDDING_UNITS;
  op->fan_in = net->encoded.categories;
}

static void mark_hidden_layers(OpList *list) {
  Op *last = NULL;
  for (Op *op = list->ops; op < list->ops + list->count; op++)
    if ((op->kind == OP_DENSE || op->kind == OP_CONV) && !op->frozen) {
      if (last)
        last->hidden = true;
      last = op;
    }
}

static void add_forward(OpList *list, const Net *net, size_t layers, Augment augment) {
  add(list, bare(OP_GATHER, 0, 0, gathered_width(net)));
  if (net->encoded.embedded)
    add_embedding(list, net);
  size_t channels = 0; /* of the last value, if it is an image in NHWC */
  if (augments(augment)) {
    add_augmentation(list, net->input, augment);
    channels = net->input.channels;
  }
  unsigned masks = 0;
  Op *forks[MAX_NESTING] = {0};
  for (const Layer *layer = net->layers; layer < net->layers + layers; layer++)
    switch (layer->kind) {
    case LAYER_ACTIVATION:
    case LAYER_DROPOUT:
      if (layer->epilogue.activation || layer->epilogue.dropout > 0)
        add_epilogue(list, layer->epilogue, &masks);
      break;
    case LAYER_CONV:
    case LAYER_MAXPOOL:
    case LAYER_AVGPOOL:
      arrange_value(list, layer->in, &channels);
      add_layer(list, layer, channels);
      channels = layer->out.channels;
      break;
    case LAYER_DENSE:
      add_layer(list, layer, max_size(channels, 1));
      channels = 0;
      break;
    case LAYER_NORM:
      arrange_value(list, layer->in, &channels);
      add_norm(list, layer);
      break;
    case LAYER_BATCHNORM:
      arrange_value(list, layer->in, &channels);
      add_batchnorm(list, layer);
      break;
    case LAYER_FORK:
      arrange_value(list, layer->in, &channels);
      forks[layer->depth] = add_rowwise(list, ROWWISE_FORK, layer->about.inputs);
      break;
    case LAYER_RESIDUAL:
      close_block(list, forks[layer->depth]);
      break;
    case LAYER_FLATTEN:
    case LAYER_SOFTMAX: /* which the loss includes */
      break;
    }
  arrange_value(list, (Shape){0}, &channels);
  mark_hidden_layers(list);
}

static void add_sink(OpList *list, OpKind kind, size_t value) {
  add(list, bare(kind, value, value, list->ops[value].outputs));
}

/* Adds the backward pass, down to value `first`. A layer is updated only after the deltas have
 * passed through it. */
static void add_backward(OpList *list, size_t first, bool updating) {
  static const struct {
    OpKind backward, update;
  } kinds[] = {[OP_EMBED] = {OP_EMBED_BACKWARD, OP_EMBED_GRADIENT},
               [OP_DENSE] = {OP_DENSE_BACKWARD, OP_DENSE_UPDATE},
               [OP_CONV] = {OP_CONV_BACKWARD, OP_CONV_UPDATE},
               [OP_POOL] = {.backward = OP_POOL_BACKWARD},
               [OP_ACTIVATE] = {.backward = OP_ACTIVATE_BACKWARD},
               [OP_TRANSPOSE] = {.backward = OP_TRANSPOSE_BACKWARD},
               [OP_ROWWISE] = {OP_ROWWISE_BACKWARD, OP_AFFINE_GRADIENT},
               [OP_BATCHNORM] = {OP_BATCHNORM_BACKWARD, OP_APPLY_GRADIENT}};
  size_t values = list->count;
  add_sink(list, updating ? OP_LOSS_BACKWARD : OP_OUTPUT_GRADIENT, values - 1);
  for (size_t value = values; value-- > first;) {
    Op op = list->ops[value];
    OpKind forward = op.kind;
    list->ops[value].keeps_derivatives = true;
    op.kind = OP_BATCHNORM_GRADIENT;
    if (updating && forward == OP_BATCHNORM)
      add(list, op);
    op.kind = kinds[forward].backward;
    if (value > first)
      add(list, op);
    if (!updating || !op.units)
      continue;
    op.kind = kinds[forward].update;
    add(list, op);
    op.kind = OP_APPLY_GRADIENT;
    if (forward == OP_ROWWISE || forward == OP_EMBED)
      add(list, op);
  }
}

/* Starts a list with the forward pass. Only a step drops out, augments or takes batch statistics.
 */
static Status begin(const Graph *graph, OpList *list, const Net *net, size_t layers) {
  TRY(ALLOCATE(list->ops, 6 * layers + 12));
  add_forward(list, net, layers, graph->augment);
  for (Op *op = list->ops; list != &graph->step && op < list->ops + list->count; op++) {
    op->epilogue.dropout = 0;
    op->by_batch = false;
    op->kind = op->kind == OP_AUGMENT ? OP_TRANSPOSE : op->kind;
  }
  return MINNOW_OK;
}

Status mn_graph_build_part(Graph *graph, const Net *net, size_t layers) {
  TRY(begin(graph, &graph->step, net, layers));
  TRY(begin(graph, &graph->predict, net, layers));
  graph->values = graph->step.count;
  graph->features = gathered_width(net);
  graph->outputs = last_of(&graph->step)->outputs;
  graph->parameter_count = net->parameter_count;
  graph->loss = LOSS_MSE;
  add_sink(&graph->predict, OP_OUTPUT, graph->values - 1);
  return MINNOW_OK;
}

Status mn_graph_build(Graph *graph, const Net *net) {
  TRY(mn_graph_build_part(graph, net, net->body_count));
  graph->loss = net->loss;
  size_t first_weights = 0;
  while (!producer_of(graph, first_weights)->units || producer_of(graph, first_weights)->frozen)
    first_weights++;
  add_backward(&graph->step, first_weights, true);
  TRY(begin(graph, &graph->score, net, net->body_count));
  add_sink(&graph->score, OP_SCORE, graph->values - 1);
  TRY(begin(graph, &graph->derive, net, net->body_count));
  add_backward(&graph->derive, 0, false);
  add_sink(&graph->derive, OP_INPUT_GRADIENT, 0);
  return MINNOW_OK;
}

void mn_graph_release(Graph *graph) {
  free(graph->step.ops);
  free(graph->score.ops);
  free(graph->predict.ops);
  free(graph->derive.ops);
}

const char *mn_op_name(const Op *op) {
#define X(id, name) name,
  static const char *const kinds[] = {OP_KINDS(X)};
#undef X
#define X(id, name, ...) {name, name " back"},
  static const char *const formulas[][2] = {ROWWISE_OPERATIONS(X)};
#undef X
  bool backward = op->kind == OP_ROWWISE_BACKWARD;
  return backward || op->kind == OP_ROWWISE ? formulas[op->formula][backward] : kinds[op->kind];
}

size_t mn_graph_penalised(const Graph *graph) {
  for (size_t value = 0; value < graph->values; value++) {
    const Op *op = producer_of(graph, value);
    if (op->units && op->kind != OP_EMBED)
      return value + 1;
  }
  return 0;
}

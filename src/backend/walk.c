/* Turns a net's layers into the operations of a step, a scoring and a prediction. */
#include "backend/walk.h"

#include "formulas/kinds.h"

#include <stdlib.h>
#include <string.h>

static void add(OpList *list, Op op) {
  list->ops[list->count++] = op;
}

static void add_forward(OpList *list, const Net *net) {
  add(list, (Op){OP_GATHER, 0, 0, net->features, net->features, ACTIVATION_IDENTITY, NO_TENSOR,
                 NO_TENSOR});
  for (size_t i = 0; i < net->layer_count; i++) {
    const Layer *layer = &net->layers[i];
    Op *last = &list->ops[list->count - 1];
    bool dense = layer->kind == LAYER_DENSE;
    if (!dense && layer->activation == ACTIVATION_IDENTITY)
      continue;
    if (!dense && last->kind == OP_DENSE && last->activation == ACTIVATION_IDENTITY)
      last->activation = layer->activation;
    else
      add(list, (Op){dense ? OP_DENSE : OP_ACTIVATE, last->out, last->out + 1, layer->shape.inputs,
                     layer->shape.outputs, layer->activation, layer->weights, layer->bias});
  }
}

static void add_ending(OpList *list, OpKind kind) {
  Op last = list->ops[list->count - 1];
  add(list, (Op){kind, last.out, last.out, last.outputs, last.outputs, last.activation, NO_TENSOR,
                 NO_TENSOR});
}

/* Deltas go back as far as the first weights. They pass through a layer before it is updated. */
static void add_backward(OpList *list, size_t values) {
  size_t first_dense = 0;
  while (list->ops[first_dense].kind != OP_DENSE)
    first_dense++;
  for (size_t value = values - 1; value >= first_dense; value--) {
    Op op = list->ops[value];
    bool dense = op.kind == OP_DENSE;
    op.activation = list->ops[op.in].activation;
    op.kind = dense ? OP_DENSE_BACK : OP_ACTIVATE_BACK;
    if (value > first_dense)
      add(list, op);
    op.kind = OP_DENSE_UPDATE;
    if (dense)
      add(list, op);
  }
}

static Status begin(OpList *list, const Net *net, OpKind ending) {
  TRY(ALLOCATE(list->ops, 3 * net->layer_count + 2));
  add_forward(list, net);
  add_ending(list, ending);
  return MINNOW_OK;
}

Status mn_walk_build(Walk *walk, const Net *net) {
  TRY(begin(&walk->step, net, OP_LOSS_BACK));
  TRY(begin(&walk->score, net, OP_SCORE));
  TRY(begin(&walk->predict, net, OP_OUTPUT));
  walk->values = walk->step.count - 1;
  walk->features = net->features;
  walk->outputs = net->outputs;
  walk->parameter_count = net->parameter_count;
  add_backward(&walk->step, walk->values);
  return MINNOW_OK;
}

void mn_walk_release(Walk *walk) {
  free(walk->step.ops);
  free(walk->score.ops);
  free(walk->predict.ops);
}

double mn_walk_work(const OpList *list) {
  double work = 0;
  for (const Op *op = list->ops; op < list->ops + list->count; op++)
    work += (double)op->outputs * (op->weights == NO_TENSOR ? 1 : (double)op->inputs);
  return work;
}

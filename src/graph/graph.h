/* The walk through a net, forward and back, as lists of operations that every backend runs.
 *
 * Operations pass numbered values: value 0 is the scaled inputs, and the last is the logits, or the
 * outputs if the loss includes no activation. Each is a matrix [rows][width], with a delta of the
 * same shape. Going forward, an operation leaves in its value's delta the gates, d value / d sum.
 * Going back, each gate is multiplied by d loss / d value, which makes it d loss / d sum. So the
 * way back knows nothing of activations or dropout.
 *
 * Inside the walk an image is [height][width][channels], which keeps a window's numbers together.
 * The weights that read an image are in that order too: see mn_graph_arrange. */
#ifndef MN_GRAPH_H
#define MN_GRAPH_H

#include "model/net.h"

typedef enum {
  OP_GATHER,    /* value[out] = the batch's rows, scaled; its gates are the scaling's gains */
  OP_DENSE,     /* value[out] = finish(value[in] * weights^T + bias) */
  OP_CONV,      /* the same for each place of the window */
  OP_POOL,      /* value[out] = finish(the largest or the mean of each channel in each window) */
  OP_ACTIVATE,  /* value[out] = finish(value[in]), where there is no other operation to join */
  OP_TRANSPOSE, /* value[out] = finish(value[in]), with each row's [turned][...] transposed */

  OP_LOSS_BACKWARD, /* delta[in] *= d loss / d value[in], from the labels or targets */
  OP_SEED, /* delta[in] *= 1 for the one output that is being derived, and 0 for the others */

  OP_DENSE_BACKWARD, /* all of these: delta[in] *= what delta[out] makes of d loss / d value[in] */
  OP_CONV_BACKWARD,
  OP_POOL_BACKWARD,
  OP_ACTIVATE_BACKWARD,
  OP_TRANSPOSE_BACKWARD,

  OP_DENSE_UPDATE, /* weights and bias step against delta[out]^T * value[in] */
  OP_CONV_UPDATE,  /* the same, summed over the places of the window */

  OP_SCORE,          /* each row's verdict from value[in] and the labels or targets */
  OP_OUTPUT,         /* each row's value[in], after a softmax if the loss has one */
  OP_INPUT_GRADIENT, /* each row's delta[0] */
} OpKind;

/* An operation going back, or an update, is a copy of the forward one with another kind. */
typedef struct {
  OpKind kind;
  size_t in, out;         /* numbers of values */
  size_t inputs, outputs; /* their widths */
  Epilogue epilogue;      /* it has no dropout except in a step */
  bool keeps_derivatives; /* its gates are wanted */
  size_t weights, bias;   /* offsets among the parameters, or NO_TENSOR */
  size_t units, fan_in;   /* the weights are [units][fan_in]; both are 0 if there are none */
  Window window;          /* a convolution's result is cut to what a pool after it will read */
  bool average;           /* the pool takes means */
  /* On a convolution with no dropout and on the pool after it, if that pool's windows lie side by
   * side. A backend may then do both at once, and never store the value between them. */
  bool joined;
  /* In the net's own order, what this reads is [turned][...]: for OP_TRANSPOSE a row, and else each
   * unit's weights. 1 where that makes no difference. */
  size_t transposed;
} Op;

typedef struct {
  Op *ops;
  size_t count;
} OpList;

enum { MAX_VALUES = MAX_LAYERS + 3 };

/* Each list begins with the operations that make values 0, 1, 2 and so on, in that order. */
typedef struct {
  OpList step;    /* ends with an update */
  OpList score;   /* ends with OP_SCORE */
  OpList predict; /* ends with OP_OUTPUT */
  OpList derive;  /* d value[last][one output] / d raw inputs */
  size_t values, features, outputs, parameter_count;
  int loss;
} Graph;

/* Both fill a zeroed walk. Release it even after a failure. */
Status mn_graph_build(Graph *graph, const Net *net);
/* A walk that is only for prediction, of the first `layers` of net->body_count layers. Its outputs
 * are the last of those layers', with no softmax. */
Status mn_graph_build_part(Graph *graph, const Net *net, size_t layers);
void mn_graph_release(Graph *graph);

/* Copy parameters, or one moment of each, from the net's own order into the walk's, and back. */
void mn_graph_arrange(const Graph *graph, const float *net_order, float *graph_order);
void mn_graph_restore(const Graph *graph, const float *graph_order, float *net_order);

/* The multiply-adds that a list spends on one row. */
double mn_graph_work(const OpList *list);
/* The multiplications and additions in its products for one row, with none saved for zeros. */
double mn_graph_flops(const OpList *list);

/* In any one of its lists. */
static inline size_t most_ops(const Graph *graph) {
  return max_size(max_size(graph->step.count, graph->predict.count), graph->derive.count);
}

/* The operation that makes a value in a step: its `outputs` is that value's width. */
static inline const Op *producer_of(const Graph *graph, size_t value) {
  return &graph->step.ops[value];
}

#endif

/* The graph: a net as lists of operations, forward and backward, which every backend runs.
 *
 * Operations name their inputs among numbered values: value 0 is the scaled inputs, and the last is
 * what the loss takes, before its link function. Each is a matrix [rows][width], with a delta of
 * the same shape. The forward pass leaves in a value's delta the activation derivatives of its
 * epilogue, d value / d sum. The backward pass multiplies those by d loss / d value, which makes
 * them d loss / d sum, so it knows nothing of activations or dropout. Just one operation does that
 * for each value: where a skip connection reads a value too, its FORK adds the two gradients.
 *
 * In the graph an image is NHWC, [height][width][channels], which keeps a window's numbers
 * together. The weights that read an image are in that order too: see mn_graph_arrange. */
#ifndef MN_GRAPH_H
#define MN_GRAPH_H

#include "math/augment.h"
#include "model/net.h"

/* X(id, its name in a profile or a message) */
#define OP_KINDS(X)                                                                                \
  /* value[out] = the batch's rows, scaled or encoded; its derivatives are the scales, or 1 */     \
  X(GATHER, "gather")                                                                              \
  /* value[out] = epilogue(value[in], with weights[][category] for each of its last numbers) */    \
  X(EMBED, "embed")                                                                                \
  /* value[out] = epilogue(value[in] * weights^T + bias), of a row or of each place of a window */ \
  X(DENSE, "dense")                                                                                \
  X(CONV, "conv")                                                                                  \
  /* value[out] = epilogue(the largest or the mean of each channel in each window) */              \
  X(POOL, "pool")                                                                                  \
  /* value[out] = epilogue(value[in]), where there is no other operation to fuse it into */        \
  X(ACTIVATE, "activation")                                                                        \
  /* value[out] = epilogue(value[in]), with each row's [transposed][...] transposed */             \
  X(TRANSPOSE, "reorder")                                                                          \
  /* value[out] = epilogue(a formula of math/rowwise.h, of value[in] and value[other]) */          \
  X(ROWWISE, "row-wise")                                                                           \
  /* value[out] = epilogue(math/batchnorm.h, of value[in]); a step moves the running statistics */ \
  X(BATCHNORM, "batchnorm")                                                                        \
  /* value[out] = epilogue(a view of each image of value[in], in NHWC); only in a step */          \
  X(AUGMENT, "augment")                                                                            \
  /* delta[in] *= d loss / d value[in], from the labels or targets */                              \
  X(LOSS_BACKWARD, "loss")                                                                         \
  /* delta[in] *= 1 for the one output that is being derived, and 0 for the others */              \
  X(OUTPUT_GRADIENT, "output gradient")                                                            \
  /* delta[in] *= d loss / d value[in], by the chain rule from delta[out] */                       \
  X(EMBED_BACKWARD, "embed back")                                                                  \
  X(DENSE_BACKWARD, "dense back")                                                                  \
  X(CONV_BACKWARD, "conv back")                                                                    \
  X(POOL_BACKWARD, "pool back")                                                                    \
  X(ACTIVATE_BACKWARD, "activation back")                                                          \
  X(TRANSPOSE_BACKWARD, "reorder back")                                                            \
  X(ROWWISE_BACKWARD, "row-wise back")                                                             \
  X(BATCHNORM_BACKWARD, "batchnorm back")                                                          \
  /* The gradient delta[out]^T * value[in] and the optimiser's step, as one operation */           \
  X(DENSE_UPDATE, "dense update")                                                                  \
  X(CONV_UPDATE, "conv update")                                                                    \
  /* The separate update: one operation stores a layer's gradient, and the next applies it */      \
  X(AFFINE_GRADIENT, "affine gradient")                                                            \
  X(EMBED_GRADIENT, "embed gradient")                                                              \
  /* This one comes before its layer's backward pass, which reads it too */                        \
  X(BATCHNORM_GRADIENT, "batchnorm gradient")                                                      \
  X(APPLY_GRADIENT, "update")                                                                      \
  /* math/muon.h. It is in no list: under Muon, a backend runs it after the step's operations */   \
  X(MUON, "muon")                                                                                  \
  /* each row's metrics, from value[in] and the labels or targets */                               \
  X(SCORE, "score")                                                                                \
  /* each row's value[in], after a softmax if the loss has one */                                  \
  X(OUTPUT, "output")                                                                              \
  /* each row's delta[0] */                                                                        \
  X(INPUT_GRADIENT, "input gradient")

typedef enum {
#define X(id, name) OP_##id,
  OP_KINDS(X)
#undef X
} OpKind;

/* A backward operation, or an update, is a copy of the forward one with another kind. */
typedef struct {
  OpKind kind;
  size_t in, out;         /* numbers of values */
  size_t other;           /* of a row-wise operation's second operand; else the same as `in` */
  size_t inputs, outputs; /* the widths of `in` and `out` */
  Epilogue epilogue;      /* with no dropout except in a step */
  bool keeps_derivatives; /* of its epilogue, for a backward pass */
  size_t weights, bias;   /* offsets among the parameters, or NO_TENSOR */
  size_t units, fan_in;   /* the weights are [units][fan_in]; both are 0 if there are none */
  bool frozen;            /* a step neither updates it nor passes deltas back to it */
  bool hidden;     /* it is a dense layer or a convolution that trains, and not the last such */
  size_t embedded; /* of an embedding: how many of its inputs are categories */
  int formula;     /* of a row-wise operation: a ROWWISE_ value, */
  size_t segment;  /* and how many neighbouring numbers of a row it takes together */
  Window window;   /* a convolution's result is cut to what a pool after it will read */
  bool by_batch;   /* a batchnorm takes the batch's statistics, as it does in a step */
  float momentum;  /* and moves the running ones this much of the way towards them */
  Augment augment;
  bool average; /* the pool takes means */
  /* Set on a convolution with no dropout and on the pool after it, if that pool's stride is its
   * size. A backend may then fuse the two, and never store the value between them. */
  bool fused;
  /* In the net's own order (NCHW), what this operation reads is [transposed][...]: for OP_TRANSPOSE
   * a row, and else each unit's weights. 1 where the order makes no difference. */
  size_t transposed;
} Op;

typedef struct {
  Op *ops;
  size_t count;
} OpList;

/* One for each layer, the gather, the embedding or the augmentation, and two transposes. */
enum { MAX_VALUES = MAX_LAYERS + 4 };

/* Each list begins with the operations that make values 0, 1, 2 and so on, in that order. */
typedef struct {
  OpList step;                                       /* ends with an update */
  OpList score;                                      /* ends with OP_SCORE */
  OpList predict;                                    /* ends with OP_OUTPUT */
  OpList derive;                                     /* d value[last][one output] / d raw inputs */
  size_t values, features, outputs, parameter_count; /* the features are value 0's width */
  int loss;
  bool log_targets; /* the targets are logarithms, and errors are wanted of their exponentials */
  Augment augment;  /* set before it is built, for a graph that is to train */
} Graph;

/* Both fill a zeroed graph. Release it even after a failure. */
Status mn_graph_build(Graph *graph, const Net *net);
/* A graph that is only for prediction, of the first `layers` of net->body_count layers. Its outputs
 * are the last of those layers', with no softmax. */
Status mn_graph_build_part(Graph *graph, const Net *net, size_t layers);
void mn_graph_release(Graph *graph);

/* Copy parameters, or one moment of each, from the net's own order into the graph's, and back. */
void mn_graph_arrange(const Graph *graph, const float *net_order, float *graph_order);
void mn_graph_restore(const Graph *graph, const float *graph_order, float *net_order);

/* The multiply-adds that a list spends on one row. */
double mn_graph_work(const OpList *list);
/* The multiplications and additions in a list's matmuls for one row, counting those by zero. */
double mn_graph_flops(const OpList *list);

/* How many of the first values have an L1 penalty on their weights: any embedding, and the
 * first layer that has weights. */
size_t mn_graph_penalised(const Graph *graph);

/* An operation's name, such as "dense back" or "normalize". */
const char *mn_op_name(const Op *op);

static inline bool is_update(const Op *op) {
  return op->kind == OP_DENSE_UPDATE || op->kind == OP_CONV_UPDATE ||
         op->kind == OP_AFFINE_GRADIENT || op->kind == OP_EMBED_GRADIENT ||
         op->kind == OP_APPLY_GRADIENT;
}

static inline bool is_batchnorm(const Op *op) {
  return op->kind == OP_BATCHNORM || op->kind == OP_BATCHNORM_BACKWARD ||
         op->kind == OP_BATCHNORM_GRADIENT;
}

static inline size_t numbers_before_embedded(const Op *op) {
  return op->inputs - op->embedded;
}

/* The most operations in any one of a graph's lists. */
static inline size_t most_ops(const Graph *graph) {
  return max_size(max_size(graph->step.count, graph->predict.count), graph->derive.count);
}

/* The operation that makes a value in a step: its `outputs` is that value's width. */
static inline const Op *producer_of(const Graph *graph, size_t value) {
  return &graph->step.ops[value];
}

/* The penalised weights are the first parameters, and this many. */
static inline size_t penalised_count(const Graph *graph) {
  size_t count = 0;
  for (size_t value = mn_graph_penalised(graph); value--;)
    count += producer_of(graph, value)->units * producer_of(graph, value)->fan_in;
  return count;
}

#endif

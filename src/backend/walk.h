/* The walk through a net, forward and back, as lists of operations that every backend runs.
 *
 * Operations pass numbered values: value 0 is the scaled inputs and the last is the logits. Each is
 * a matrix [rows][width] with a delta of the same shape, which is d loss / d sum for the sums that
 * the value's activation was applied to. */
#ifndef MN_WALK_H
#define MN_WALK_H

#include "model/net.h"

typedef enum {
  OP_GATHER,        /* value[out] = the batch's rows, scaled */
  OP_DENSE,         /* value[out] = activate(value[in] * weights^T + bias) */
  OP_ACTIVATE,      /* value[out] = activate(value[in]), where there is no product to join */
  OP_LOSS_BACK,     /* delta[in] from value[in] and the labels */
  OP_DENSE_BACK,    /* delta[in] = activate_back(value[in], delta[out] * weights) */
  OP_ACTIVATE_BACK, /* delta[in] = activate_back(value[in], delta[out]) */
  OP_DENSE_UPDATE,  /* weights and bias step against delta[out]^T * value[in] */
  OP_SCORE,         /* each row's verdict from value[in] and the labels */
  OP_OUTPUT,        /* each row's probabilities from value[in] */
} OpKind;

typedef struct {
  OpKind kind;
  size_t in, out;         /* numbers of values */
  size_t inputs, outputs; /* their widths */
  int activation;         /* that of value[out] going forward, and of value[in] going back */
  size_t weights, bias;   /* offsets among the parameters, or NO_TENSOR */
} Op;

typedef struct {
  Op *ops;
  size_t count;
} OpList;

enum { MAX_VALUES = MAX_LAYERS + 1 };

/* All three lists begin with the operations that make values 0, 1, 2 and so on, in that order. */
typedef struct {
  OpList step, score, predict;
  size_t values, features, outputs, parameter_count;
} Walk;

/* Fills a zeroed walk. Release it even after a failure. */
Status mn_walk_build(Walk *walk, const Net *net);
void mn_walk_release(Walk *walk);
/* The multiply-adds that a list spends on one row. */
double mn_walk_work(const OpList *list);

/* The operation that makes a value: its `outputs` is that value's width. */
static inline const Op *maker_of(const Walk *walk, size_t value) {
  return &walk->step.ops[value];
}

#endif

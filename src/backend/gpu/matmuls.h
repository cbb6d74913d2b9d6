/* The three matmuls of a dense layer or a convolution: which one an operation is, and its shape. */
#ifndef MN_GPU_MATMULS_H
#define MN_GPU_MATMULS_H

#include "backend/backend.h"
#include "backend/gpu/launch.h"

static inline bool is_dense(const Op *op) {
  return op->kind == OP_DENSE || op->kind == OP_DENSE_BACKWARD || op->kind == OP_DENSE_UPDATE;
}

static inline bool is_conv(const Op *op) {
  return op->kind == OP_CONV || op->kind == OP_CONV_BACKWARD || op->kind == OP_CONV_UPDATE;
}

/* For an operation that is_dense or is_conv. */
static inline int matmul_of(const Op *op) {
  return op->kind == OP_DENSE || op->kind == OP_CONV                     ? FORWARD
         : op->kind == OP_DENSE_BACKWARD || op->kind == OP_CONV_BACKWARD ? BACKWARD
                                                                         : UPDATE;
}

/* Height by width sums, each of `depth` terms. */
typedef struct {
  size_t height, width, depth;
} MatmulShape;

#endif

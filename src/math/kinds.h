/* The headers in this folder are the only place where minnow's mathematics is written. They use
 * what C, CUDA C and OpenCL C share, and every backend includes them. This one names the
 * activations, losses and update rules. */
#ifndef MN_KINDS_H
#define MN_KINDS_H

#ifndef FORMULA
#define FORMULA static inline __attribute__((always_inline, unused))
#endif

/* X(id, name, the variance of the starting weights before it times their fan-in, the least output,
 *   the greatest, its definition in plain C over the floats x and slope)
 * A C export copies the definition, and test_activations holds activate() to it. */
#define ACTIVATIONS(X)                                                                             \
  X(IDENTITY, "identity", 1, -INFINITY, INFINITY, x)                                               \
  X(RELU, "relu", 2, 0, INFINITY, x <= 0 ? 0 : x)                                                  \
  X(LEAKY_RELU, "leaky_relu", 2, -INFINITY, INFINITY, x <= 0 ? slope * x : x)                      \
  X(SIGMOID, "sigmoid", 1, 0, 1, 1 / (1 + expf(-x)))                                               \
  X(TANH, "tanh", 1, -1, 1, tanhf(x))                                                              \
  X(GELU, "gelu", 2, -0.17, INFINITY, 0.5f * x * erfcf(-0.70710678f * x))                          \
  X(SILU, "silu", 2, -0.2785, INFINITY, x / (1 + expf(-x)))

enum {
#define X(id, name, variance, least, greatest, definition) ACTIVATION_##id,
  ACTIVATIONS(X)
#undef X
};

enum {
  LOSS_CROSS_ENTROPY,        /* of a class label; it includes the softmax */
  LOSS_BINARY_CROSS_ENTROPY, /* of a target from 0 to 1 for each output; it includes the sigmoid */
  LOSS_MSE,
  LOSS_MSE_OF_SOFTMAX,
};

FORMULA int has_softmax(int loss) {
  return loss == LOSS_CROSS_ENTROPY || loss == LOSS_MSE_OF_SOFTMAX;
}

/* A rule's number is also how many moments it keeps for each parameter. */
enum { OPTIMIZER_SGD, OPTIMIZER_MOMENTUM, OPTIMIZER_ADAM };

/* What happens to a sum on its way to being a value: an activation, and then dropout. */
typedef struct {
  int activation;
  float slope;   /* leaky_relu's slope below zero */
  float dropout; /* the share of values that are dropped; 0 for none */
  unsigned mask; /* which of the net's dropout layers that is, from 0 */
} Epilogue;

/* How a convolution or a pool slides over an image. Places outside the image count as zero. */
typedef struct {
  int channels, height, width;             /* of the image */
  int out_channels, out_height, out_width; /* of the result */
  int size_y, size_x, stride_y, stride_x;
  int pad_y, pad_x; /* above and to the left */
} Window;

#endif

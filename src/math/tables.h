/* The tables of activations, losses, optimisers and row-wise operations. Code asks a table for a
 * property, and the formulas beside this file give each entry's mathematics. This folder uses only
 * what C, CUDA C and OpenCL C share, and every backend includes it. NVIDIA's OpenCL has no
 * variadic macros. */
#ifndef MN_TABLES_H
#define MN_TABLES_H

#ifndef FORMULA
#define FORMULA static inline __attribute__((always_inline, unused))
#endif
#ifdef __CUDACC__
#define PROPERTY constexpr
#else
#define PROPERTY FORMULA
#endif

/* The result for a table's entry that has no formula: NaN, which no run takes for an answer. */
#define NO_FORMULA (0.0f / 0.0f)

/* X(id, name, the variance of the starting weights before it times their fan-in, the least output,
 *   the greatest, whether it never falls as x rises, its definition in plain C over the floats x
 *   and slope)
 * A C export copies the definition, and test_activations holds activate() to it. */
#define ACTIVATIONS(X)                                                                             \
  X(IDENTITY, "identity", 1, -INFINITY, INFINITY, 1, x)                                            \
  X(RELU, "relu", 2, 0, INFINITY, 1, x <= 0 ? 0 : x)                                               \
  X(LEAKY_RELU, "leaky_relu", 2, -INFINITY, INFINITY, slope >= 0, x <= 0 ? slope * x : x)          \
  X(SIGMOID, "sigmoid", 1, 0, 1, 1, 1 / (1 + expf(-x)))                                            \
  X(TANH, "tanh", 1, -1, 1, 1, tanhf(x))                                                           \
  X(GELU, "gelu", 2, -0.17, INFINITY, 0, 0.5f * x * erfcf(-0.70710678f * x))                       \
  X(SILU, "silu", 2, -0.2785, INFINITY, 0, x / (1 + expf(-x)))                                     \
  X(ELU, "elu", 2, -1, INFINITY, 1, x <= 0 ? expm1f(x) : x)                                        \
  X(SELU, "selu", 1, -1.7581, INFINITY, 1, x <= 0 ? 1.75809934f * expm1f(x) : 1.05070099f * x)     \
  X(MISH, "mish", 2, -0.3089, INFINITY, 0, x > 20 ? x : x * tanhf(log1pf(expf(x))))                \
  X(SOFTPLUS, "softplus", 2, 0, INFINITY, 1, x > 20 ? x : log1pf(expf(x)))                         \
  X(SIN, "sin", 1, -1, 1, 0, sinf(slope *x))

enum {
#define X(id, name, variance, least, greatest, monotonic, definition) ACTIVATION_##id,
  ACTIVATIONS(X)
#undef X
      ACTIVATION_COUNT
};

/* A property is a chain of conditionals over its table, which ends in this. */
enum { NOT_LISTED = -1 };

PROPERTY int never_falls(int activation, float slope) {
#define X(id, name, variance, least, greatest, monotonic, definition)                              \
  activation == ACTIVATION_##id ? (monotonic):
  return ACTIVATIONS(X) NOT_LISTED;
#undef X
}

/* The link function, which turns a net's last value into its prediction. */
enum { LINK_IDENTITY, LINK_SIGMOID, LINK_SOFTMAX, LINK_EXP };

/* What a loss compares the outputs with. */
enum {
  TARGET_LABEL,       /* one class for each row */
  TARGET_PROBABILITY, /* a number from 0 to 1 for each output, or classes spelled out as those */
  TARGET_AMOUNT,      /* any number for each output, which may be standardised */
  TARGET_UNSCALED,    /* the same, never standardised */
  TARGET_COUNT,       /* a number from 0 up, never standardised */
};

/* What stands in brackets after a loss's name. Each output gets one such number. */
enum {
  ARGUMENT_NONE,
  ARGUMENT_THRESHOLD, /* one positive number, 1 if it is left out */
  ARGUMENT_LEVELS,    /* rising numbers between 0 and 1, with an output for each of each target */
};

/* X(id, name, link, target, argument). All but the first are pointwise: see losses.h. */
#define LOSSES(X)                                                                                  \
  X(CROSS_ENTROPY, "cross-entropy", LINK_SOFTMAX, TARGET_LABEL, ARGUMENT_NONE)                     \
  X(BINARY_CROSS_ENTROPY, "binary-cross-entropy", LINK_SIGMOID, TARGET_PROBABILITY, ARGUMENT_NONE) \
  X(MSE, "mse", LINK_IDENTITY, TARGET_AMOUNT, ARGUMENT_NONE)                                       \
  X(MSE_OF_SOFTMAX, "mse", LINK_SOFTMAX, TARGET_UNSCALED, ARGUMENT_NONE)                           \
  X(MAE, "mae", LINK_IDENTITY, TARGET_AMOUNT, ARGUMENT_NONE)                                       \
  X(HUBER, "huber", LINK_IDENTITY, TARGET_AMOUNT, ARGUMENT_THRESHOLD)                              \
  X(POISSON, "poisson", LINK_EXP, TARGET_COUNT, ARGUMENT_NONE)                                     \
  X(QUANTILE, "quantile", LINK_IDENTITY, TARGET_AMOUNT, ARGUMENT_LEVELS)

enum {
#define X(id, name, link, target, argument) LOSS_##id,
  LOSSES(X)
#undef X
      LOSS_COUNT
};

PROPERTY int loss_link(int loss) {
#define X(id, name, link, target, argument) loss == LOSS_##id ? (link):
  return LOSSES(X) NOT_LISTED;
#undef X
}

PROPERTY int loss_target(int loss) {
#define X(id, name, link, target, argument) loss == LOSS_##id ? (target):
  return LOSSES(X) NOT_LISTED;
#undef X
}

PROPERTY int loss_argument(int loss) {
#define X(id, name, link, target, argument) loss == LOSS_##id ? (argument):
  return LOSSES(X) NOT_LISTED;
#undef X
}

PROPERTY int has_softmax(int loss) {
  return loss_link(loss) == LINK_SOFTMAX;
}

PROPERTY int takes_labels(int loss) {
  return loss_target(loss) == TARGET_LABEL;
}

/* A pointwise loss of a softmax's probabilities, whose gradient goes back through the softmax. */
PROPERTY int passes_through_softmax(int loss) {
  return has_softmax(loss) && !takes_labels(loss);
}

/* X(id, its name in a checkpoint, the moments that it keeps for each parameter) */
#define OPTIMIZERS(X)                                                                              \
  X(SGD, "sgd", 0)                                                                                 \
  X(MOMENTUM, "momentum", 1)                                                                       \
  X(ADAM, "adam", 2)                                                                               \
  X(NESTEROV, "nesterov", 1)                                                                       \
  X(MUON, "muon", 2)

enum {
#define X(id, name, moments) OPTIMIZER_##id,
  OPTIMIZERS(X)
#undef X
      OPTIMIZER_COUNT
};

PROPERTY int moment_count(int optimizer) {
#define X(id, name, moments) optimizer == OPTIMIZER_##id ? (moments):
  return OPTIMIZERS(X) NOT_LISTED;
#undef X
}

/* The optimiser of one parameter. Muon leaves all but the hidden layers' weights to AdamW. */
PROPERTY int optimizer_for(int optimizer, int hidden_weight) {
  return optimizer == OPTIMIZER_MUON && !hidden_weight ? OPTIMIZER_ADAM : optimizer;
}

/* The row-wise operations of rowwise.h: skip connections and layernorm.
 * X(id, name, the statistics of a segment that its forward pass needs, and its backward pass) */
#define ROWWISE_OPERATIONS(X)                                                                      \
  X(FORK, "fork", 0, 0)                                                                            \
  X(ADD, "add", 0, 0)                                                                              \
  X(NORMALIZE, "normalize", 2, 4)                                                                  \
  X(AFFINE, "affine", 0, 0)

enum {
#define X(id, name, forward, backward) ROWWISE_##id,
  ROWWISE_OPERATIONS(X)
#undef X
};

// NOLINTBEGIN(bugprone-branch-clone,bugprone-macro-parentheses): it builds one conditional
PROPERTY int statistic_count(int formula, int backward_pass) {
#define X(id, name, forward, backward)                                                             \
  formula == ROWWISE_##id ? (backward_pass ? (backward) : (forward)):
  return ROWWISE_OPERATIONS(X) NOT_LISTED;
#undef X
}
// NOLINTEND(bugprone-branch-clone,bugprone-macro-parentheses)

/* The epilogue, which is fused into the end of an operation: an activation, and then dropout. */
typedef struct {
  int activation;
  float slope;   /* of leaky_relu below zero, or of sin at zero, which is its frequency */
  float dropout; /* the fraction of values that are dropped; 0 for none */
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

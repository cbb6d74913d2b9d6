/* The headers in this folder are the only place where minnow's mathematics is written. They use
 * what C, CUDA C and OpenCL C share, and every backend includes them. This one names the
 * activations. */
#ifndef MN_KINDS_H
#define MN_KINDS_H

#ifndef FORMULA
#define FORMULA static inline __attribute__((always_inline, unused))
#endif

/* X(id, name, the variance of the starting weights before it, times their fan-in) */
#define ACTIVATIONS(X)                                                                             \
  X(IDENTITY, "identity", 1)                                                                       \
  X(RELU, "relu", 2)

enum {
#define X(id, ...) ACTIVATION_##id,
  ACTIVATIONS(X)
#undef X
};

#endif

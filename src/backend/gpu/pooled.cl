/* How a convolution's kernels store its result and find its deltas: through the fused pool, if
 * there is one. */
#ifndef MN_POOLED_CL
#define MN_POOLED_CL

#include "backend/gpu/common.cl"

FORMULA unsigned taps_of(Window window) {
  return window.size_y * window.size_x;
}
FORMULA unsigned results_of(Window window) {
  return window.out_height * window.out_width;
}

enum { NOWHERE = -1, ALWAYS_ONE = -2 };

typedef struct {
  int at;     /* among the operand's numbers, or one of the above */
  int choice; /* for the deltas under a pool: among the choices */
  int tap;    /* and which of the pool's taps they are */
} Address;

/* Under a mean, the choices are activation derivatives: [windows][taps][filters]. */
FORMULA unsigned derivative_at(const Conv conv, unsigned window, unsigned tap, unsigned filter) {
  return (window * taps_of(conv.pool) + tap) * conv.pool.channels + filter;
}

FORMULA Address locate_delta(const Conv conv, unsigned row, unsigned place, unsigned filter) {
  const Window pool = conv.pool;
  const unsigned y = place / pool.width, x = place % pool.width;
  const unsigned pooled = y / pool.size_y * pool.out_width + x / pool.size_x;
  Address address;
  address.at = (row * results_of(pool) + pooled) * pool.channels + filter;
  address.tap = y % pool.size_y * pool.size_x + x % pool.size_x;
  address.choice = conv.pooling == MAX_POOLED
                       ? address.at
                       : derivative_at(conv, row * results_of(pool) + pooled, address.tap, filter);
  return address;
}

/* The convolution's delta at one tap of a pool's window, from what an Address finds. */
FORMULA float unpooled(const int pooling, float delta, float choice, float tap) {
  return pooling == MAX_POOLED && choice != tap ? 0 : delta * (pooling == MEAN_POOLED ? choice : 1);
}

/* A tile's sums end in `stage`, as [slices][tall][pitch]. */
FORMULA float sum_at(const Conv conv, LOCAL const float *stage, unsigned line, unsigned column) {
  LOCAL const float *sums = stage + line * conv.pitch + column;
  float sum = sums[0];
#pragma unroll 8
  for (int slice = 1; slice < conv.slices; slice++)
    sum += sums[slice * conv.tall * conv.pitch];
  return sum;
}

/* The epilogue of the value that the kernel stores: the fused pool's, or else its own. */
FORMULA KeyedEpilogue last_epilogue(PARAMETERS, const Conv conv) {
  Epilogue epilogue = conv.pooling ? op.pool_epilogue : op.epilogue;
  epilogue.activation = conv.pooling ? conv.pool_activation : conv.activation;
  return keyed_epilogue(ARGUMENTS, epilogue);
}

/* Pools and stores one filter at one pool window, whose sums are the tile's lines from `line`
 * on. */
FORMULA void window_epilogue(PARAMETERS, const Conv conv, KeyedEpilogue epilogue,
                             LOCAL const float *stage, unsigned line, unsigned column,
                             unsigned window, unsigned filter, float bias) {
  const unsigned filters = conv.window.out_channels, at = window * filters + filter;
  if (!conv.pooling) {
    store_epilogue(ARGUMENTS, epilogue, at, sum_at(conv, stage, line, column) + bias, 1);
    return;
  }
  const unsigned area = taps_of(conv.pool);
  /* An activation that never falls is needed only at the largest sum. */
  const bool late = conv.pooling == MAX_POOLED && never_falls(conv.activation, op.epilogue.slope);
  Activated best = {0, 0};
  float total = 0, argmax = 0;
#pragma unroll 4
  for (unsigned tap = 0; tap < area; tap++) {
    const Activated activated =
        activate(late ? ACTIVATION_IDENTITY : conv.activation, op.epilogue.slope,
                 sum_at(conv, stage, line + tap, column) + bias);
    total += activated.value;
    if (!tap || BEATS(activated.value, best.value)) {
      best = activated;
      argmax = tap;
    }
    if (conv.pooling == MEAN_POOLED && op.keeps_derivatives)
      MINE(float, choices)[derivative_at(conv, window, tap, filter)] = activated.derivative;
  }
  if (conv.pooling == MEAN_POOLED) {
    store_epilogue(ARGUMENTS, epilogue, at, total / area, 1.0f / area);
    return;
  }
  if (late)
    best = activate(conv.activation, op.epilogue.slope, best.value);
  store_epilogue(ARGUMENTS, epilogue, at, best.value, best.derivative);
  if (op.keeps_derivatives)
    MINE(float, choices)[at] = argmax;
}

#endif

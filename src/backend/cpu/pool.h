/* A pool that is not fused with a convolution, forward and backward. Each thread takes its own
 * rows, with a channel to a lane. A place's last vector spills into the next place, which is
 * written later. */
#ifndef MN_POOL_H
#define MN_POOL_H

#include "backend/cpu/transpose.h"

/* The largest of each lane so far, and its argmax: the tap that it came from. */
typedef struct {
  real best, argmax;
} RunningMax;

INLINE RunningMax update_max(RunningMax running, real candidate, real tap) {
  Integers beats = BEATS(candidate, running.best);
  return (RunningMax){real_select(beats, candidate, running.best),
                      real_select(beats, tap, running.argmax)};
}

/* The offset of a place in an NHWC image, in floats. */
INLINE size_t place_at(Window window, int y, int x) {
  return ((size_t)y * (size_t)window.width + (size_t)x) * (size_t)window.channels;
}

INLINE RunningMax pool_window(Window window, bool average, const float *corner) {
  RunningMax running = {average ? real_of(0) : load(corner), real_of(0)};
  real tap = real_of(0);
  for (int y = 0; y < window.size_y; y++)
    for (int x = 0; x < window.size_x; x++, tap += real_of(1)) {
      real seen = load(corner + place_at(window, y, x));
      if (average)
        running.best += seen;
      else
        running = update_max(running, seen, tap);
    }
  if (average)
    running.best /= tap;
  return running;
}

static void pool(const Op *op, const Pass *pass) {
  const Window window = op->window;
  Range rows = own_rows(pass);
  for (size_t row = rows.first; row < rows.end; row++) {
    const float *image = values_at(pass, op->in, row);
    float *out = values_at(pass, op->out, row);
    for (int y = 0; y < window.out_height; y++)
      for (int x = 0; x < window.out_width; x++, out += window.channels) {
        const float *corner = image + place_at(window, y * window.stride_y, x * window.stride_x);
        for (int c = 0; c < window.channels; c += LANES)
          store(out + c, pool_window(window, op->average, corner + c).best);
      }
    rows_epilogue(op, pass, (Range){row, row + 1});
  }
}

/* Adds a vector of deltas to the sums of the places in its window that it came from. */
INLINE void unpool_window(Window window, bool average, const float *corner, real delta,
                          float *sums) {
  real argmax = average ? real_of(0) : pool_window(window, false, corner).argmax, tap = real_of(0);
  if (average)
    delta /= real_of((float)(window.size_y * window.size_x));
  for (int y = 0; y < window.size_y; y++)
    for (int x = 0; x < window.size_x; x++, tap += real_of(1)) {
      float *at = sums + place_at(window, y, x);
      store(at, load(at) + (average ? delta : real_select(argmax == tap, delta, real_of(0))));
    }
}

static void pool_backward(const Op *op, const Pass *pass) {
  const Window window = op->window;
  const size_t channels = (size_t)window.channels;
  float *sums = own_scratch(pass, pass->space->halos);
  Range rows = own_rows(pass);
  for (size_t row = rows.first; row < rows.end; row++) {
    const float *image = values_at(pass, op->in, row), *deltas = deltas_at(pass, op->out, row);
    memset(sums, 0, op->inputs * sizeof *sums);
    for (int y = 0; y < window.out_height; y++)
      for (int x = 0; x < window.out_width; x++, deltas += channels) {
        size_t corner = place_at(window, y * window.stride_y, x * window.stride_x);
        for (size_t c = 0; c < channels; c += LANES)
          unpool_window(window, op->average, image + corner + c,
                        load_some(deltas + c, channels - c), sums + corner + c);
      }
    chain_derivatives(pass, op->in, row, 0, sums, op->inputs);
  }
}

#endif

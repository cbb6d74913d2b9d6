/* The transforms of Winograd's minimal filtering, F(2, 3) and F(4, 3), with a channel to a lane.
 * Along one axis, `side` outputs y of a 3-tap filter g over side + 2 inputs d are
 *
 *   y = A' (scale * G g * B' d),   and the filter's gradient is   G' (scale * A dy * B' d),
 *
 * where ' is the transpose, and * multiplies point by point. A and G evaluate a polynomial at the
 * points 0, +-1 and infinity, or 0, +-NEAR, +-FAR and infinity. Those two have under half the
 * rounding error of the usual 1 and 2 in two dimensions, and their powers are exact in a float. */
#ifndef MN_WINOGRAD_TRANSFORMS_H
#define MN_WINOGRAD_TRANSFORMS_H

#include "backend/cpu/vector.h"

#define NEAR 0.625F
#define FAR 1.5F
enum { TAPS = 3, MOST_SIDE = 4, MOST_POINTS = MOST_SIDE + 2 }; /* along one axis */

INLINE real add_times(real sum, const float factor, real x) {
  return factor == 1 ? sum + x : factor == -1 ? sum - x : real_fma(real_of(factor), x, sum);
}

/* The positive point of pair 0 or 1, which are points 1 and 2, or 3 and 4. */
INLINE float point_of(const int side, const int pair) {
  return side == 2 ? 1 : pair ? FAR : NEAR;
}

INLINE double point_scale(const int side, const int point) {
  const double near = NEAR * NEAR, far = FAR * FAR;
  if (point == side + 1)
    return 1;
  if (side == 2)
    return point ? 0.5 : 1;
  return 1 / (!point ? near * far : point <= 2 ? 2 * near * (near - far) : 2 * far * (far - near));
}

/* B' */
INLINE void transform_inputs(const int side, const real *in, real *out) {
  if (side == 2) {
    out[0] = in[0] - in[2], out[1] = in[2] + in[1], out[2] = in[2] - in[1], out[3] = in[3] - in[1];
    return;
  }
  const float near = NEAR * NEAR, far = FAR * FAR;
  out[0] = add_times(add_times(in[4], near * far, in[0]), -near - far, in[2]);
  out[5] = add_times(add_times(in[5], near * far, in[1]), -near - far, in[3]);
  UNROLL
  for (int pair = 0; pair < 2; pair++) {
    const float other = pair ? near : far;
    const real even = add_times(in[4], -other, in[2]), odd = add_times(in[3], -other, in[1]);
    out[2 * pair + 1] = add_times(even, point_of(side, pair), odd);
    out[2 * pair + 2] = add_times(even, -point_of(side, pair), odd);
  }
}

/* A or G: a polynomial of `terms` coefficients, at each point. */
INLINE void evaluate_at_points(const int side, const int terms, const real *in, real *out) {
  out[0] = in[0];
  out[side + 1] = in[terms - 1];
  UNROLL
  for (int pair = 0; pair < side / 2; pair++) {
    const float point = point_of(side, pair);
    const real even = terms > 2 ? add_times(in[0], point * point, in[2]) : in[0];
    const real odd = terms > 3 ? add_times(in[1], point * point, in[3]) : in[1];
    out[2 * pair + 1] = add_times(even, point, odd);
    out[2 * pair + 2] = add_times(even, -point, odd);
  }
}

/* A' or G': for each of `terms` powers, the sum over the points of that power times its input. */
INLINE void sum_over_points(const int side, const int terms, const real *in, real *out) {
  float powers[2] = {1, 1};
  UNROLL
  for (int term = 0; term < terms; term++) {
    const bool starts = term && term < terms - 1; /* neither 0 nor infinity has a part in it */
    real sum = in[term ? side + 1 : 0];
    UNROLL
    for (int pair = 0; pair < side / 2; pair++) {
      const real both = add_times(in[2 * pair + 1], term % 2 ? -1 : 1, in[2 * pair + 2]);
      sum = starts && !pair ? both * real_of(powers[pair]) : add_times(sum, powers[pair], both);
      powers[pair] *= point_of(side, pair);
    }
    out[term] = sum;
  }
}

typedef enum { FROM_INPUTS, FROM_DELTAS, FROM_WEIGHTS, TO_OUTPUTS, TO_WEIGHTS } Transform;

/* How many numbers a transform takes along an axis, and how many it gives. */
INLINE int taken_by(const Transform transform, const int side) {
  return transform == FROM_DELTAS ? side : transform == FROM_WEIGHTS ? TAPS : side + 2;
}
INLINE int given_by(const Transform transform, const int side) {
  return transform == TO_OUTPUTS ? side : transform == TO_WEIGHTS ? TAPS : side + 2;
}

INLINE void transform_line(const Transform transform, const int side, const real *in, real *out) {
  if (transform == FROM_INPUTS)
    transform_inputs(side, in, out);
  else if (transform == FROM_DELTAS || transform == FROM_WEIGHTS)
    evaluate_at_points(side, taken_by(transform, side), in, out);
  else
    sum_over_points(side, given_by(transform, side), in, out);
}

/* A tile's outputs along each axis. Every use is with constants, so that its loops unroll. */
typedef struct {
  int height, width;
} Sides;

/* Runs the statement with `sides` as a constant. */
#define WITH_SIDES(winograd, ...)                                                                  \
  do {                                                                                             \
    if ((winograd)->height == 4) {                                                                 \
      const Sides sides = {4, 4};                                                                  \
      __VA_ARGS__;                                                                                 \
    } else if ((winograd)->width == 4) {                                                           \
      const Sides sides = {2, 4};                                                                  \
      __VA_ARGS__;                                                                                 \
    } else {                                                                                       \
      const Sides sides = {2, 2};                                                                  \
      __VA_ARGS__;                                                                                 \
    }                                                                                              \
  } while (0)

/* Transforms a tile along both axes. `read` gives its number at (y, x), and `write` takes one of
 * the result's; both are inlined. */
INLINE void transform_tile(const Transform transform, const Sides sides, const void *context,
                           real (*read)(const void *context, int y, int x),
                           void (*write)(const void *context, int y, int x, real number)) {
  real half[MOST_POINTS][MOST_POINTS], in[MOST_POINTS] = {0}, out[MOST_POINTS];
  UNROLL
  for (int x = 0; x < taken_by(transform, sides.width); x++) {
    UNROLL
    for (int y = 0; y < taken_by(transform, sides.height); y++)
      in[y] = read(context, y, x);
    transform_line(transform, sides.height, in, out);
    UNROLL
    for (int y = 0; y < given_by(transform, sides.height); y++)
      half[y][x] = out[y];
  }
  UNROLL
  for (int y = 0; y < given_by(transform, sides.height); y++) {
    transform_line(transform, sides.width, half[y], out);
    UNROLL
    for (int x = 0; x < given_by(transform, sides.width); x++)
      write(context, y, x, out[x]);
  }
}

#endif

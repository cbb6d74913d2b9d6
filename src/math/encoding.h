/* The encoding of a table on the device: each of a net's inputs follows from one cell of the row,
 * by a rule. Part of formulas.h.
 *
 * A member's rules are floats [RULE_FIELDS][inputs], followed by its places. A cell is a number, a
 * category's number, -1 for any other category, or NaN if it is missing. The places renumber
 * categories, so that folds which know different ones can share the cells. */
#ifndef MN_ENCODING_H
#define MN_ENCODING_H

#include "math/tables.h"

enum {
  RULE_CELL,   /* which of the row's it reads */
  RULE_PLACES, /* where that cell's places begin; -1 if it has none */
  RULE_MATCH,  /* from 0 up, the value is whether the cell equals this; else it is the cell */
  RULE_FILL,   /* the value for a missing cell */
  RULE_SHIFT,  /* z = (value - shift) * scale */
  RULE_SCALE,
  RULE_CEILING,  /* above 0, the input is z clamped to [0, ceiling]: a bin or a tail */
  RULE_SOFTNESS, /* above 0, it is the smooth clip z / sqrt(1 + softness * z^2); else just z */
  RULE_FIELDS
};

/* Past this a smooth clip has reached its limit, and the square of z is still finite. */
#define CLIPPED_FULLY 1e9f

typedef struct {
  real match, fill, shift, scale, ceiling, softness;
} InputRule;

/* The rule whose field f is read(f). */
#define INPUT_RULE(read)                                                                           \
  {                                                                                                \
    read(RULE_MATCH), read(RULE_FILL), read(RULE_SHIFT), read(RULE_SCALE), read(RULE_CEILING),     \
        read(RULE_SOFTNESS)                                                                        \
  }

/* A cell, renumbered if input `at` has places. A macro, since OpenCL's pointers name their memory.
 */
#define PLACED_CELL(rules, inputs, at, cell)                                                       \
  ((rules)[RULE_PLACES * (inputs) + (at)] >= 0 && (cell) >= 0                                      \
       ? (rules)[RULE_FIELDS * (inputs) + (long)(rules)[RULE_PLACES * (inputs) + (at)] +           \
                 (long)(cell)]                                                                     \
       : (cell))

FORMULA real clamped(real x, real least, real most) {
  return real_select(x < least, least, real_select(x > most, most, x));
}

FORMULA real encode_input(InputRule rule, real cell) {
  const real zero = real_of(0), one = real_of(1), far = real_of(CLIPPED_FULLY);
  const real present =
      real_select(rule.match >= zero, real_select(cell == rule.match, one, zero), cell);
  /* NVIDIA's assembler takes |NaN| >= 0 for true, so a missing cell is found by its equality. */
  const real value =
      real_select(cell == cell, present, rule.fill); // NOLINT(misc-redundant-expression)
  const real z = (value - rule.shift) * rule.scale;
  const real near = clamped(z, -far, far);
  const real clipped = real_divide(near, real_sqrt(real_fma(rule.softness * near, near, one)));
  return real_select(rule.ceiling > zero, clamped(z, zero, rule.ceiling),
                     real_select(rule.softness > zero, clipped, z));
}

#endif

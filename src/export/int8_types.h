/* The constants of a net in int8, as both the library and an exported C file hold them. An export
 * gets the paragraphs of this file and of int8_routines.h that it needs, as with routines.h. */
#ifndef MN_INT8_TYPES_H
#define MN_INT8_TYPES_H

#include <stddef.h>
#include <stdint.h>

/* Values pass between layers as int8. Within a layer they are "fine": 256 times larger, in int32.
 * No int32 value passes the limit, so that the difference of two never overflows. */
enum { INT8_FINE = 256, INT8_LIMIT = 1000000000, INT8_CERTAIN = 10000 };

/* Requantisation: x becomes x * multiplier / 2^shift + offset. */
typedef struct {
  int32_t multiplier, shift, offset;
} Int8Scale;

/* Where a table's variable comes from. `places` give the net's own number for each category. */
enum { INT8_NUMBER, INT8_TEXT, INT8_MONTH, INT8_WEEKDAY, INT8_MINUTE };
typedef struct {
  int32_t kind, column, categories, places;
} Int8Variable;

/* The next `count` inputs, from as many variables in a row. Each is `missing` for a missing cell.
 *   LINEAR    the scaled distance from `centre`, held between `least` and `most`
 *   SMOOTH    the same, bent so that it only nears them
 *   MATCH     `most` if the variable equals `centre`, and else `least`
 *   EMBEDDED  the code at `centre` plus the variable */
enum { INT8_LINEAR, INT8_SMOOTH, INT8_MATCH, INT8_EMBEDDED };
typedef struct {
  Int8Scale scale;
  int32_t variable, count, centre;
  int8_t kind, least, most, missing;
} Int8Rule;

/* How a row becomes a net's inputs. With no `variables`, each cell is one. */
typedef struct {
  const Int8Rule *rules;
  const Int8Variable *variables;
  const int16_t *places;
  const int8_t *codes;
  int32_t rule_count;
} Int8Encoding;

/* How a window slides over an image of [channels][height][width]. */
typedef struct {
  int32_t channels, height, width, out_height, out_width;
  int32_t size_y, size_x, stride_y, stride_x, pad_y, pad_x;
} Int8Window;

/* The largest value of a window, or else their sum, is scaled to the fine result. */
typedef struct {
  Int8Window window;
  int32_t largest;
  Int8Scale scale;
} Int8Pool;

/* A layer, with the activation and the pool that are fused into it. */
typedef struct {
  const int8_t *weights;    /* [channels][fan_in] */
  const Int8Scale *scales;  /* [channels]: from a sum to a fine value, with the bias */
  const int16_t *table;     /* [257]: the activation at every 256th fine value; or NULL */
  const Int8Window *window; /* of a convolution */
  const Int8Pool *pool;
  int32_t from, to, spare; /* bytes into the work; `to` is -1 for the net's fine outputs */
  int32_t fan_in, channels, places;
  int32_t least;        /* of a fine value, which makes a ReLU */
  int32_t constants[2]; /* as its routine says */
} Int8Step;

/* From a net's fine output to the argument of its link function, which is at least `least`. */
typedef struct {
  Int8Scale scale;
  int32_t least;
} Int8Output;

#endif

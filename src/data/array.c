/* Converts an array's elements a chunk at a time, and puts each in its row-major place. */
#include "data/array.h"

#include "data/data.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK = 1024 }; /* elements */

Status mn_array_measure(Array *array) {
  Stream *file = &array->file;
  if (!array->rank)
    return BAD(file, " holds a single number, not rows; save an array with at least one axis");
  if (array->axes[0] > MAX_ROWS)
    return BAD(file, ": its header claims %" PRIu64 " rows; the limit is %zu", array->axes[0],
               MAX_ROWS);
  array->rows = array->axes[0];
  array->columns = 1;
  for (size_t axis = 1; axis < array->rank; axis++) {
    if (array->columns && array->axes[axis] > MAX_FEATURES / array->columns)
      return BAD(file, ": its header claims more values in a row than the limit of %zu",
                 MAX_FEATURES);
    array->columns *= array->axes[axis];
  }
  if (!array->rows || !array->columns)
    return BAD(file, " has no %s", array->rows ? "values in its rows" : "rows");
  Phrase claim;
  snprintf(claim.text, sizeof claim.text, "%zu rows of %zu values", array->rows, array->columns);
  return mn_stream_check_claim(
      file, (double)array->rows * (double)(array->columns * array->type.size), claim.text);
}

/* ---- What an element is worth ---- */

/* IEEE 754 binary16: a sign, 5 bits of exponent biased by 15, and 10 of fraction. */
static double from_half(uint64_t bits) {
  unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
  double size = exponent == 31 ? INFINITY /* or NaN, which is refused alike */
                : exponent     ? (1024 + fraction) * 0x1p-25 * (1U << exponent)
                               : fraction * 0x1p-24;
  return bits >> 15 ? -size : size;
}

static double from_single(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static double from_double(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* A double is exact for all but integers past 2^53, far beyond what a float or a label keeps. */
static double decode(const Array *array, const uint8_t *bytes) {
  size_t size = array->type.size;
  uint64_t bits = unsigned_from(bytes, size, array->big_endian);
  uint64_t sign = (uint64_t)1 << ((8 * size - 1) & 63);
  switch (array->type.kind) {
  case NUMBER_UNSIGNED:
    return (double)bits;
  case NUMBER_SIGNED:
    return (double)(int64_t)((bits ^ sign) - sign);
  case NUMBER_BOOL:
    return bits != 0;
  default:
    return size == 2   ? from_half(bits)
           : size == 4 ? from_single((uint32_t)bits)
                       : from_double(bits);
  }
}

/* ---- Where it belongs ---- */

/* An odometer over the axes in the file's order, the fastest first. */
typedef struct {
  size_t rank, place; /* `place` is the current element's index in memory */
  struct {
    size_t length, stride, index;
  } axes[MAX_RANK];
} Cursor;

static void start_cursor(const Array *array, Cursor *cursor) {
  static const size_t channels_first[] = {0, 3, 1, 2};
  size_t rank = array->rank, stride = 1;
  *cursor = (Cursor){.rank = rank};
  for (size_t in_memory = rank; in_memory-- > 0;) {
    size_t axis = array->channels_last ? channels_first[in_memory] : in_memory;
    size_t in_file = array->column_major ? axis : rank - 1 - axis;
    cursor->axes[in_file].length = array->axes[axis];
    cursor->axes[in_file].stride = stride;
    stride *= array->axes[axis];
  }
}

static void advance(Cursor *cursor) {
  for (size_t axis = 0; axis < cursor->rank; axis++) {
    cursor->place += cursor->axes[axis].stride;
    if (++cursor->axes[axis].index < cursor->axes[axis].length)
      return;
    cursor->place -= cursor->axes[axis].stride * cursor->axes[axis].length;
    cursor->axes[axis].index = 0;
  }
}

/* ---- Reading ---- */

static Status refuse_value(const Array *array, size_t place, double value) {
  return BAD(&array->file,
             ", row %zu, column %zu (counted from 1): the value is %s; replace it or drop the row",
             place / array->columns + 1, place % array->columns + 1,
             isfinite(value) ? "too large for float32" : "not finite");
}

/* What float32 does to one column. */
typedef struct {
  double origin;      /* its first value */
  float reach, error; /* the farthest that a value is from there, and that one was rounded */
} Rounding;

static size_t find_coarse_column(const Rounding *roundings, size_t columns) {
  const float most_error = 0.01F; /* of the reach */
  for (size_t i = 0; i < columns; i++)
    if (roundings[i].reach > 0 && roundings[i].error > most_error * roundings[i].reach)
      return i + 1;
  return 0;
}

/* In any order of the axes, a column's first row comes before its others. */
static void watch_rounding(Rounding *rounding, bool first, double value) {
  if (first)
    rounding->origin = value;
  rounding->reach = fmaxf(rounding->reach, (float)fabs(value - rounding->origin));
  rounding->error = fmaxf(rounding->error, (float)fabs((float)value - value));
}

static Status store(Array *array, double value, size_t place, float *floats, int32_t *integers,
                    Rounding *roundings) {
  if (!(fabs(value) <= FLT_MAX))
    return refuse_value(array, place, value);
  floats[place] = (float)value;
  if (roundings)
    watch_rounding(&roundings[place % array->columns], place < array->columns, value);
  if (integers && is_int32(value))
    integers[place] = (int32_t)value;
  else if (integers && !array->odd_row)
    array->odd_row = place / array->columns + 1;
  return MINNOW_OK;
}

static Status convert(Array *array, minnow_element element, void *values, int32_t *integers,
                      Rounding *roundings) {
  size_t size = array->type.size;
  uint8_t bytes[CHUNK * sizeof(uint64_t)];
  Cursor cursor;
  start_cursor(array, &cursor);
  for (size_t left = array->rows * array->columns, count; left; left -= count) {
    count = min_size(CHUNK, left);
    TRY(mn_stream_read(&array->file, bytes, count * size));
    for (size_t i = 0; i < count; i++, advance(&cursor)) {
      if (element == MINNOW_UINT8)
        ((uint8_t *)values)[cursor.place] = bytes[i];
      else
        TRY(store(array, decode(array, bytes + i * size), cursor.place, values, integers,
                  roundings));
    }
  }
  return MINNOW_OK;
}

static Status read_converted(Array *array, minnow_element element, void *values,
                             int32_t *integers) {
  Rounding *roundings = NULL;
  if (array->rows > 1 && array->type.size >= (array->type.kind == NUMBER_FLOAT ? 8 : 4))
    TRY(ALLOCATE(roundings, array->columns));
  Status status = convert(array, element, values, integers, roundings);
  array->coarse_column = roundings ? find_coarse_column(roundings, array->columns) : 0;
  free(roundings);
  return status;
}

/* Whether the file's bytes are already those that memory is to hold. */
static bool is_verbatim(const Array *array, minnow_element element) {
  bool floats = array->type.kind == NUMBER_FLOAT && array->type.size == sizeof(float) &&
                array->big_endian == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
  return (element == MINNOW_UINT8 || floats) && !array->column_major && !array->channels_last;
}

static Status read_verbatim(Array *array, minnow_element element, void *values) {
  size_t count = array->rows * array->columns;
  TRY(mn_stream_read(&array->file, values, count * element_size(element)));
  size_t bad = element == MINNOW_FLOAT32 ? mn_first_not_finite(values, count) : count;
  return bad < count ? refuse_value(array, bad, NAN) : MINNOW_OK;
}

Status mn_array_read(Array *array, minnow_element element, void *values, int32_t *integers) {
  TRY(!integers && is_verbatim(array, element) ? read_verbatim(array, element, values)
                                               : read_converted(array, element, values, integers));
  bool more;
  TRY(mn_stream_has_more(&array->file, &more));
  if (more)
    return BAD(&array->file,
               " has trailing bytes after the %zu rows that its header declares; save one array "
               "to a file, or " AGAIN,
               array->rows);
  return MINNOW_OK;
}

/* Converts an array's elements a chunk at a time, and puts each in its row-major place. */
#include "data/array.h"

#include "base/host.h"
#include "base/reals.h"
#include "data/data.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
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

/* ---- Decoding elements ---- */

#define WIDEN(Type, value)                                                                         \
  for (size_t i = 0; i < count; i++) {                                                             \
    Type element;                                                                                  \
    memcpy(&element, bytes + i * sizeof element, sizeof element);                                  \
    numbers[i] = (double)(value);                                                                  \
  }                                                                                                \
  return

#define TYPE(kind, size) ((size)*4 + (kind))

/* A double is exact for all but integers past 2^53, far beyond what is kept of it. */
static void decode(NumberType type, const uint8_t *bytes, size_t count, double *numbers) {
  switch (TYPE(type.kind, type.size)) { /* clang-format off */
  case TYPE(NUMBER_UNSIGNED, 1): WIDEN(uint8_t, element);
  case TYPE(NUMBER_UNSIGNED, 2): WIDEN(uint16_t, element);
  case TYPE(NUMBER_UNSIGNED, 4): WIDEN(uint32_t, element);
  case TYPE(NUMBER_UNSIGNED, 8): WIDEN(uint64_t, element);
  case TYPE(NUMBER_SIGNED, 1): WIDEN(int8_t, element);
  case TYPE(NUMBER_SIGNED, 2): WIDEN(int16_t, element);
  case TYPE(NUMBER_SIGNED, 4): WIDEN(int32_t, element);
  case TYPE(NUMBER_SIGNED, 8): WIDEN(int64_t, element);
  case TYPE(NUMBER_FLOAT, 2): WIDEN(uint16_t, from_half(element));
  case TYPE(NUMBER_FLOAT, 4): WIDEN(float, element);
  case TYPE(NUMBER_FLOAT, 8): WIDEN(double, element);
  default: WIDEN(uint8_t, element != 0);
  } /* clang-format on */
}

static bool is_native(const Array *array) {
  return array->type.size == 1 || array->big_endian == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

static Status read_numbers(Array *array, size_t count, double numbers[CHUNK]) {
  size_t size = array->type.size;
  uint8_t bytes[CHUNK * sizeof(uint64_t)], swapped[sizeof bytes];
  TRY(mn_stream_read(&array->file, bytes, count * size));
  bool native = is_native(array);
  for (size_t i = 0; !native && i < count * size; i++)
    swapped[i] = bytes[i ^ (size - 1)];
  decode(array->type, native ? bytes : swapped, count, numbers);
  return MINNOW_OK;
}

/* ---- Their places in row-major order ---- */

/* An odometer over the axes in the file's order, the fastest first. */
typedef struct {
  size_t rank, place; /* `place` is the current element's index in memory */
  struct {
    size_t length, stride, index;
  } axes[MAX_RANK];
} Cursor;

static bool is_in_order(const Array *array) {
  return !array->column_major && !array->channels_last;
}

static void start_cursor(const Array *array, size_t rows, Cursor *cursor) {
  *cursor = (Cursor){.rank = 1, .axes[0] = {rows * array->columns, 1, 0}};
  if (is_in_order(array))
    return;
  size_t rank = cursor->rank = array->rank, stride = 1;
  for (size_t in_memory = rank; in_memory-- > 0;) {
    size_t axis = !array->channels_last || !in_memory ? in_memory
                  : in_memory == 1                    ? rank - 1
                                                      : in_memory - 1;
    size_t in_file = array->column_major ? axis : rank - 1 - axis;
    cursor->axes[in_file].length = axis ? array->axes[axis] : rows;
    cursor->axes[in_file].stride = stride;
    stride *= array->axes[axis];
  }
}

/* `steps` go no farther than the end of the fastest axis. */
static void advance(Cursor *cursor, size_t steps) {
  for (size_t axis = 0; axis < cursor->rank; axis++, steps = 1) {
    cursor->place += steps * cursor->axes[axis].stride;
    if ((cursor->axes[axis].index += steps) < cursor->axes[axis].length)
      return;
    cursor->place -= cursor->axes[axis].stride * cursor->axes[axis].length;
    cursor->axes[axis].index = 0;
  }
}

/* ---- Reading ---- */

/* The arguments of mn_array_read. */
typedef struct {
  size_t count;
  minnow_element element;
  void *values;
  float **residuals;
} Destination;

static Status refuse_value(const Array *array, size_t place, double value) {
  return BAD(&array->file,
             ", row %zu, column %zu (counted from 1): the value is %s; replace it or drop the row",
             array->rows_done + place / array->columns + 1, place % array->columns + 1,
             isfinite(value) ? "too large for float32" : "not finite");
}

static Status store(const Array *array, const double *numbers, size_t count, size_t place,
                    size_t stride, Destination to) {
  for (size_t i = 0; i < count; i++, place += stride) {
    if (to.element == MINNOW_UINT8) {
      ((uint8_t *)to.values)[place] = (uint8_t)numbers[i];
      continue;
    }
    if (!(fabs(numbers[i]) <= FLT_MAX))
      return refuse_value(array, place, numbers[i]);
    float value = ((float *)to.values)[place] = (float)numbers[i];
    float residual = (float)(numbers[i] - value);
    if (residual == 0 || !to.residuals)
      continue;
    if (!*to.residuals) {
      TRY(mn_host_fits(2.0 * sizeof(float) * (double)to.count, array->file.path));
      TRY(ALLOCATE(*to.residuals, to.count));
    }
    (*to.residuals)[place] = residual;
  }
  return MINNOW_OK;
}

static Status read_converted(Array *array, size_t rows, Destination to) {
  double numbers[CHUNK];
  Cursor cursor;
  start_cursor(array, rows, &cursor);
  for (size_t left = to.count, count; left; left -= count) {
    count = min_size(CHUNK, left);
    TRY(read_numbers(array, count, numbers));
    for (size_t i = 0, run; i < count; i += run, advance(&cursor, run)) {
      run = min_size(count - i, cursor.axes[0].length - cursor.axes[0].index);
      TRY(store(array, numbers + i, run, cursor.place, cursor.axes[0].stride, to));
    }
  }
  return MINNOW_OK;
}

/* Whether the file's bytes are already those that memory is to hold. */
static bool is_verbatim(const Array *array, minnow_element element) {
  bool floats = array->type.kind == NUMBER_FLOAT && array->type.size == sizeof(float);
  return (element == MINNOW_UINT8 || floats) && is_native(array) && is_in_order(array);
}

static Status read_verbatim(Array *array, Destination to) {
  TRY(mn_stream_read(&array->file, to.values, to.count * element_size(to.element)));
  size_t bad = to.element == MINNOW_FLOAT32 ? mn_first_not_finite(to.values, to.count) : to.count;
  return bad < to.count ? refuse_value(array, bad, NAN) : MINNOW_OK;
}

Status mn_array_read(Array *array, size_t rows, minnow_element element, void *values,
                     float **residuals) {
  Destination to = {rows * array->columns, element, values, residuals};
  TRY(is_verbatim(array, element) ? read_verbatim(array, to) : read_converted(array, rows, to));
  array->rows_done += rows;
  return array->rows_done == array->rows ? mn_array_finish(array) : MINNOW_OK;
}

#define SIGN_BIT ((uint64_t)1 << 63)

static Status read_key(Array *array, size_t row, uint64_t *key) {
  if (array->type.size == sizeof *key && array->type.kind != NUMBER_FLOAT) {
    uint8_t bytes[sizeof *key];
    TRY(mn_stream_read(&array->file, bytes, sizeof bytes));
    *key = unsigned_from(bytes, sizeof bytes, array->big_endian);
    *key ^= array->type.kind == NUMBER_SIGNED ? SIGN_BIT : 0;
    return array->dates && !*key ? refuse_value(array, row, NAN) : MINNOW_OK;
  }
  double numbers[CHUNK];
  TRY(read_numbers(array, 1, numbers));
  memcpy(key, &(double){*numbers + 0}, sizeof *key); /* -0 is 0 */
  *key = *key & SIGN_BIT ? ~*key : *key | SIGN_BIT;
  return isfinite(*numbers) ? MINNOW_OK : refuse_value(array, row, NAN);
}

Status mn_array_read_keys(Array *array, uint64_t *keys) {
  for (size_t row = 0; row < array->rows; row++)
    TRY(read_key(array, row, &keys[row]));
  return mn_array_finish(array);
}

Status mn_array_finish(Array *array) {
  bool more;
  TRY(mn_stream_has_more(&array->file, &more));
  if (more)
    return BAD(&array->file,
               " has trailing bytes after the %zu rows that its header declares; save one array "
               "to a file, or " AGAIN,
               array->rows);
  return MINNOW_OK;
}

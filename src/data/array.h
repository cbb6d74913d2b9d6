/* An array of numbers in a file. A format's reader describes it; the elements are read here. */
#ifndef MN_ARRAY_H
#define MN_ARRAY_H

#include "data/stream.h"

enum { MAX_RANK = 255 }; /* as in IDX */

typedef enum { NUMBER_UNSIGNED, NUMBER_SIGNED, NUMBER_BOOL, NUMBER_FLOAT } NumberKind;

typedef struct {
  NumberKind kind;
  size_t size; /* bytes: 1, 2, 4 or 8 */
} NumberType;

typedef struct {
  Stream file; /* at the first element, once the header is read */

  /* From the header. */
  NumberType type;
  bool big_endian;
  bool column_major; /* the first axis varies fastest, as in Fortran */
  bool no_targets;   /* the format's labels are always classes */
  size_t rank;
  uint64_t axes[MAX_RANK];

  /* From mn_array_measure. */
  size_t rows, columns; /* the first axis, and the product of the others */

  /* From the caller: moves the last axis of N,H,W,C behind the first. */
  bool channels_last;

  /* From reading. Both count from 1, and are 0 if there is none. */
  size_t coarse_column; /* as in minnow_data */
  size_t odd_row;       /* the first with a value that `integers` could not take */
} Array;

/* Sets rows and columns. Fails if they are 0, past a limit, or more than the file can hold. */
Status mn_array_measure(Array *array);

static inline minnow_element array_element(const Array *array) {
  bool pixels = array->type.kind == NUMBER_UNSIGNED && array->type.size == 1;
  return pixels ? MINNOW_UINT8 : MINNOW_FLOAT32;
}

/* Reads the rest of the file into values[rows][columns], which are then finite. `element` is
 * float32 or the array's own. `integers` is NULL, or takes the same values unrounded. */
Status mn_array_read(Array *array, minnow_element element, void *values, int32_t *integers);

#endif

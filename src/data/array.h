/* An array in a file. A format's reader describes it; the elements are read here. */
#ifndef MN_ARRAY_H
#define MN_ARRAY_H

#include "data/stream.h"

enum { MAX_RANK = 255 }; /* as in IDX */

typedef enum { NUMBER_UNSIGNED, NUMBER_SIGNED, NUMBER_BOOL, NUMBER_FLOAT } NumberKind;

typedef struct {
  NumberKind kind;
  size_t size; /* bytes: 1, 2, 4 or 8, or any number for text */
} NumberType;

typedef struct {
  Stream file; /* at the first element, once the header is read */

  /* From the header. */
  NumberType type;
  const char *encoding; /* for iconv, if the elements are text; else NULL */
  bool dates;           /* its integers count days or the like, and the lowest stands for none */
  bool big_endian;
  bool column_major; /* the first axis varies fastest, as in Fortran */
  bool no_targets;   /* the format's labels are always classes */
  size_t rank;
  uint64_t axes[MAX_RANK];

  /* From mn_array_measure. */
  size_t rows, columns; /* the first axis, and the product of the others */

  /* From the caller: moves the last axis of N,H,W,C or N,T,C behind the first. */
  bool channels_last;

  size_t rows_done; /* by mn_array_read */
} Array;

/* Sets rows and columns. Fails if they are 0, past a limit, or more than the file can hold. */
Status mn_array_measure(Array *array);

static inline minnow_element array_element(const Array *array) {
  bool pixels = array->type.kind == NUMBER_UNSIGNED && array->type.size == 1;
  return pixels ? MINNOW_UINT8 : MINNOW_FLOAT32;
}

/* Whether float32 may be too short for its numbers. */
static inline bool array_may_round(const Array *array) {
  return array->type.size >= (array->type.kind == NUMBER_FLOAT ? 8 : 4);
}

/* Reads the next rows of numbers, which must be all of a column-major array, into
 * values[rows][columns]; they are then finite. `element` is float32 or the array's own. Unless
 * `residuals` is NULL it points to a NULL, which is set as minnow_data's field is. */
Status mn_array_read(Array *array, size_t rows, minnow_element element, void *values,
                     float **residuals);
/* Reads all of a one-column array of numbers or dates into keys[rows], which are equal and ordered
 * exactly as those are. */
Status mn_array_read_keys(Array *array, uint64_t *keys);
/* Checks the end of the file, once all elements are read. mn_array_read does so by itself. */
Status mn_array_finish(Array *array);

#endif

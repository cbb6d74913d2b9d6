/* What the fuzz targets share: taking an input apart, and what must hold of all that is accepted.
 * An input is parts with "@@@@" between them, which each target's first comment lists. */
#ifndef MN_TESTS_FUZZ_H
#define MN_TESTS_FUZZ_H

#include "data/data.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  const char *at;
  size_t size;
} Bytes;

/* Each target defines this. */
void fuzz(Bytes input);

_Noreturn void broken(const char *promise, const char *file, int line);
#define REQUIRE(promise) ((promise) ? (void)0 : broken(#promise, __FILE__, __LINE__))

/* Whether a call succeeded. If not, it must have blamed its input, and said why. */
bool accepted(Status status);

/* Cuts the first part off. Past the last, parts are empty. */
Bytes next_part(Bytes *input);
/* From words such as "target=2", less those that are refused, name a file or cost much time. */
minnow_options *options_from(Bytes words);

/* Files in memory, each of which lasts until its slot is filled again. */
typedef enum { FIRST_FILE, SECOND_FILE, SAVED_FILE, SAVED_AGAIN, SLOTS } Slot;
const char *as_file(Slot slot, Bytes bytes);
/* If `bytes` start with a brace, their first line is taken for a header, and the file starts with
 * `magic` and that line's length in `width` bytes. So a header can grow and stay readable. */
const char *as_file_with_header(Slot slot, Bytes bytes, Bytes magic, size_t width);
bool same_files(const char *one, const char *other);

/* It keeps the promises of data.h. */
void check_data(const minnow_data *data);
/* Its weights are finite, it comes back from a file the same, and it can be run. */
void check_model(const minnow_model *model);
/* Reads the first file for training. NULL if it is refused, or no model can be made of it. */
minnow_model *model_of(const char *path, minnow_options *options, minnow_data **data);
/* [rows][features] for free(); NULL if they do not fit the model. */
float *encoded(const minnow_model *model, const minnow_data *data);
/* Reads an array for training, and then for the model that was made of it. */
void check_arrays(Bytes words, const char *inputs, const char *labels);

#endif

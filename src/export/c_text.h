/* The two files of a C export, as they are written. */
#ifndef MN_C_TEXT_H
#define MN_C_TEXT_H

#include "export/export.h"

#include <limits.h>

/* After a failure each call does nothing. */
typedef struct {
  minnow_writer *writer;
  Status status;
} CText;

typedef struct {
  char stem[NAME_MAX + 1];  /* of the files: "my-net" */
  char lower[NAME_MAX + 5]; /* of the functions: "my_net" */
  char upper[NAME_MAX + 5]; /* of the macros */
} CName;

enum { IN_A_LINE = 6 }; /* entries of a table */

/* c_text.c */
void mn_put(CText *text, const char *format, ...) PRINTF_LIKE(2, 3);
/* A string literal, which is safe inside a comment too. */
void mn_put_quoted(CText *text, const char *words);
/* A literal that reads back the same: a double if `wide`, and else a float. */
void mn_put_real(CText *text, double value, bool wide);
/* The entry of that index in a table of numbers, with its comma. */
void mn_put_entry(CText *text, size_t index, double value, bool wide);

/* c_header.c */
void mn_put_header(CText *text, const Export *export, const CName *name);

/* c_calls.c */
void mn_put_calls(CText *text, const Export *export, const CName *name);

/* c_source.c */
void mn_put_source(CText *text, const Export *export, const CName *name);
/* The floats that a prediction works in. */
size_t mn_work_size(const Export *export);

/* Whether NAME_predict keeps those on the stack: up to half of the 128 kB that musl gives a thread.
 */
static inline bool works_on_stack(const Export *export) {
  return mn_work_size(export) * sizeof(float) <= 64000;
}

/* Whether some call takes the row as doubles. */
static inline bool takes_doubles(const Export *export) {
  return export->coarse_input || export->coarse_output;
}

#endif

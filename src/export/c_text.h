/* The two files of a C export, as they are written. */
#ifndef MN_C_TEXT_H
#define MN_C_TEXT_H

#include "base/names.h"
#include "export/export.h"

#include <limits.h>

/* One of the files. After a failure each call does nothing. */
typedef struct {
  minnow_writer *writer; /* NULL if the text is only measured */
  size_t flash;          /* the bytes that it compiles to so far: see c_size.c */
  Status status;
  NameSet routines; /* those that are written already */
  /* A function's calls are gone through twice: with this set, to write the routines that they need
   * above the function, and then without it, to write the calls. */
  bool defining;
  int depth; /* how many loops are round the calls */
} CText;

static inline bool is_writing(const CText *text) {
  return text->writer && !text->status;
}

typedef struct {
  char stem[NAME_MAX + 1];  /* of the files: "my-net" */
  char lower[NAME_MAX + 5]; /* of the functions: "my_net" */
  char upper[NAME_MAX + 5]; /* of the macros */
} CName;

enum { ENTRIES_PER_LINE = 6 }; /* of a table */

/* c_text.c */
void mn_put(CText *text, const char *format, ...) PRINTF_LIKE(2, 3);
/* A string literal, which is safe inside a comment too. */
void mn_put_quoted(CText *text, const char *words);
/* A literal that reads back the same: a double if `wide`, and else a float. */
void mn_put_real(CText *text, double value, bool wide);
/* The entry of that index in a table of numbers, with its comma. */
void mn_put_entry(CText *text, size_t index, double value, bool wide);

/* c_routines.c */
/* Whether routines.h has those words. */
bool mn_has_routine(const char *words);
/* Writes the first paragraph of the routines' files that has those words, after the routines that
 * it calls. None is written twice. */
void mn_put_routine(CText *text, const char *words);
/* Keeps that paragraph out of a file which defines its names in another way. */
void mn_omit_routine(CText *text, const char *words);
/* A line that calls the routine `name`, with the arguments of `format`. `comment` may be NULL. */
void mn_put_call(CText *text, const char *name, const char *comment, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* A line that replaces each x of values[count] with `expression`, which may use `slope` too. Its
 * routine is apply_NAME. */
void mn_put_elementwise(CText *text, const char *name, const char *expression, const char *values,
                        size_t count, float slope);
/* The same for an ACTIVATION_ value. */
void mn_put_activation(CText *text, int activation, const char *values, size_t count, float slope);

/* c_layers.c */
/* The floats of each part of a net's work, in order. The inputs go to the start of the values, `a`.
 * A layer that cannot work in place reads one end of those and fills the other, but the last such
 * layer fills `out`. `skips` is a stack of the inputs of the open residual blocks. */
typedef struct {
  size_t values, skips;
} Buffers;
Buffers mn_c_buffers(const Net *net);
bool mn_c_has_layer(const Layer *layer);
/* The calls that take the net's body from `a` to `out`. `name` starts the names of its constants.
 */
void mn_put_layers(CText *text, const char *name, const Net *net);

/* c_derivatives.c: the end of the floating-point source, and its lines of the header. */
void mn_put_derivatives(CText *text, const Export *export, const CName *name);
void mn_declare_derivatives(CText *text, const Export *export, const CName *name);

/* c_header.c */
void mn_put_header(CText *text, const Export *export, const CName *name);

/* c_int8.c */
void mn_put_int8_header(CText *text, const Export *export, const CName *name);
void mn_put_int8_source(CText *text, const Export *export, const CName *name);

/* c_size.c */
enum { CALL_BYTES = 20 }; /* of flash, for a call with its arguments */
/* About how many bytes a paragraph of routines compiles to. */
size_t mn_code_bytes(const char *start, const char *end);

/* c_api.c */
void mn_put_api(CText *text, const Export *export, const CName *name);

/* c_source.c */
bool mn_c_has_link(int link);
/* The float functions net0, net1 and so on, with all that they need. */
void mn_put_nets(CText *text, const Export *export);
void mn_put_source(CText *text, const Export *export, const CName *name);
/* The floats that a prediction works in. */
size_t mn_work_size(const Export *export);

/* Whether NAME_predict works on the stack: in up to half of the 128 kB of a musl thread. */
static inline bool works_on_stack(const Export *export) {
  return mn_work_size(export) * sizeof(float) <= 64000;
}

/* Whether some call takes the row as doubles. */
static inline bool takes_doubles(const Export *export) {
  return export->coarse_input || export->coarse_output;
}

#endif

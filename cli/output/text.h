/* Users' text and numbers, spelled for a terminal, a picture, CSV or JSON. */
#ifndef MINNOW_TEXT_H
#define MINNOW_TEXT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { NAME_COLUMN = 48 }; /* the most that a name takes up in a table or a list */
enum { LABEL_SIZE = 1024 };
typedef struct {
  char text[LABEL_SIZE];
  int width; /* in columns of a terminal */
} Label;

/* text.c */
/* Writes `text` with control characters and bytes that are not UTF-8 spelled as \xNN. */
void put_text(FILE *stream, const char *text);
/* A cell of CSV, which no spreadsheet will run. `suffix` is written as it is. */
void put_cell(FILE *stream, const char *text, const char *suffix, bool terminal);
void put_json_string(FILE *stream, const char *text);
json_t *text_json(const char *text);
/* `text` as put_text spells it, with its middle cut out if it is wider than `width`. */
Label label(const char *text, int width);
__attribute__((format(printf, 1, 2))) Label label_of(const char *format, ...);
/* The label of one of its owner's names, such as a model's classes. */
typedef Label Namer(const void *owner, size_t index, int width);
/* "a, b, c and 7 more", for most of a line. */
Label list_of(const void *owner, size_t count, Namer *name);
/* `names` ends with a NULL, or is NULL for none. */
bool is_among(const char *name, const char *const *names);
static inline const char *plural(size_t count) {
  return count == 1 ? "" : "s";
}

/* number.c */
/* Writes a number with no more digits than it needs to read back the same. */
void put_number(FILE *stream, float value);
/* NaN if `text` is not a decimal number. */
double parse_number(const char *text);

#endif

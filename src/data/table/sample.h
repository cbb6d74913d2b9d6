/* The first lines of a table, as one separator splits them. */
#ifndef MN_TABLE_SAMPLE_H
#define MN_TABLE_SAMPLE_H

#include "data/table/state.h"

/* A record that is not blank. One that could not be split has no cells. */
typedef struct {
  Place start;
  Place top;          /* where the blank records just above it start */
  size_t count, used; /* cells: all, and up to the last that is not empty */
  size_t numbers, words;
  size_t mixed; /* words that hold a loose quote or a likelier separator */
  bool comment; /* it starts with "# ", and `start` is after that */
  bool starts_with_number;
  bool glued; /* a word starts like a number, as where the separator is another */
} Line;

typedef struct {
  Line lines[SAMPLE_ROWS];
  size_t count;
  size_t usual, width; /* the commonest count of cells, and how many of those are ever used */
  bool too_wide;
} Sample;

Status mn_sample_take(Records *records, Place start, Separator separator, Sample *sample);

static inline bool is_blanks(Separator separator) {
  return separator.one != separator.other;
}

static inline bool fits(const Sample *sample, const Line *line) {
  return line->count >= sample->width && line->used <= sample->width;
}

#endif

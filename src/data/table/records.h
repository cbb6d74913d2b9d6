/* Splits a table's text into records of cells. */
#ifndef MN_TABLE_RECORDS_H
#define MN_TABLE_RECORDS_H

#include "data/table/missing.h"
#include "data/table/text.h"

typedef struct {
  char one, other; /* either parts two cells; they may be the same, and '\n' stands for none */
  bool runs;       /* several in a row count once, and not at all at the ends of a line */
} Separator;

static inline bool separates(Separator separator, char letter) {
  return letter == separator.one || letter == separator.other;
}

typedef enum { FLAW_NONE, FLAW_QUOTE, FLAW_LONG_CELL, FLAW_TOO_WIDE } Flaw;

typedef struct {
  Text text;
  Separator separator;
  Mark mark;              /* that plain cells are read with */
  const Missing *missing; /* whose words are flagged in the cells */
  Place next;   /* may be set to where any earlier record starts that the text can go back to */
  bool sliding; /* the window lets go of the records that have been read */

  /* The last record, until the next is read: */
  Place start;
  Cell *cells;  /* [count], with no padding outside any quotes */
  size_t count; /* 0 at the end of the text */
  size_t used;  /* up to the last cell that is not empty; 0 for a blank record */
  Flaw flaw;    /* why reading failed, if another separator might have done better */

  size_t room, scratch_room;
  char *scratch; /* the text of the cells that had escapes */
} Records;

Status mn_records_next(Records *records);
/* Steps over the rest of the line at `next`, whatever quotes it holds. */
Status mn_records_skip_line(Records *records);
void mn_records_close(Records *records);

#endif

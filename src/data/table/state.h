/* What the parts of the table reader share, and the steps that table.c takes, in their order. */
#ifndef MN_TABLE_STATE_H
#define MN_TABLE_STATE_H

#include "data/table/records.h"
#include "data/table/table.h"
#include "data/table/words.h"

enum {
  SAMPLE_ROWS = 1000,  /* the most that a guess is made from */
  THINNING = 64,       /* a `thinned` column keeps the spelling of one word in so many */
  LONGEST_FOOTER = 10, /* rows of summaries, below the others */
};

typedef enum { ROLE_FREE, ROLE_LEFT_OUT, ROLE_INPUT, ROLE_TARGET, ROLE_WEIGHT, ROLE_GROUP } Role;

/* What one pass over the rows saw in a column. A place is a record's, and has line 0 if unset. */
typedef struct {
  NameSet spellings; /* of its words, and if the column is `spelled` of its numbers too */
  uint32_t numbers, words, distinct_words;
  uint32_t addresses;            /* numbers that are IP addresses too */
  uint32_t flags;                /* numbers that are written True or False */
  uint32_t proofs[2], doubts[2]; /* for each Mark */
  uint8_t unit;
  bool padded, negative, fractional; /* some number is like 007; below zero; not whole */
  bool unquoted_words;
  char na[3];     /* how a missing cell spelled NA, which may be a code */
  bool quoted_na; /* as R writes a code, and never a missing cell */
  Place stray;    /* the first cell that a column of numbers could not hold */
  Place formatted, doubt, flag;
  Place bare; /* a number other than 0 with no unit, if the column `tracks_units` */
} Tally;

typedef struct {
  minnow_column about; /* its name is borrowed from the table's */
  Role role;
  bool named;        /* by --text or --numbers, which spares it the rules for unnamed columns */
  bool fixed;        /* an option, the guide or a frame has said whether it is text */
  bool surely_text;  /* by its type in a frame */
  bool tracks_units; /* it has percentages, or had them in training, so plain cells count too */
  bool spelled;      /* its values are indices into its spellings, and not numbers */
  bool many;         /* as a target, it has numbers that make no classes */
  bool thinned;      /* it seems to hold ids, so only a sample of its spellings is kept */
  bool is_date;      /* its cells have become seconds, though it may be scanned as text */
  DateOrder order;
  char code[3];       /* the NA that is one of its values, or empty */
  const Names *known; /* the guide's categories or classes, if one reads as missing or a heading */
  size_t missing;     /* cells, in the parts so far */
  Tally tally;
} Column;

/* Lines that get no prediction, though they could be meant to. */
typedef struct {
  size_t padding; /* of only separators, after the last row */
  size_t blank;   /* before a row, where a row with no values would look the same */
  size_t comments;
} Passed;

/* Columns, by their index. */
typedef struct {
  size_t *at, count, room;
} Selection;

/* A row whose first word could head a summary. */
typedef struct {
  size_t row, line;
  Heading heading;
  uint64_t word; /* a hash of it */
} Headed;

struct Table {
  Stream *file;             /* of a frame, only a name for messages */
  const minnow_data *frame; /* that the rows come from in place of the file's text, or NULL */
  const minnow_options *options;
  const Guide *guide;
  const Schema *schema; /* the guide's, or NULL */
  bool predicting;
  bool targetless; /* the rows need no targets: they are to be predicted, or are their own */
  bool for_test;   /* the options were meant for its training set, and so need not fit it */
  Missing missing;
  Records records;
  Phrase *spelled_numbers; /* [width]: the text of a frame's last row */

  size_t width;       /* without the empty columns at the end, */
  size_t spare;       /* of which there are this many */
  bool header;        /* the first row is one */
  bool unnamed_first; /* and it has no cell for the first column, as R writes it */
  Place top;          /* where any empty lines just above the first row start */
  Names first;        /* [width]: the cells of the first row */
  NameSet names;
  size_t *named;   /* [names.list.count]: each one's column */
  Column *columns; /* [width + spare] */
  Selection inputs, targets, weight, group, time;
  Selection kept; /* whose text is copied: for prediction --keep's, else the group and the time */
  bool default_target;

  bool mark_settled;   /* the records' decimal mark is no longer a guess */
  Selection summaries; /* the lines, in order, of rows that are passed over as summaries */

  /* The part that is being read: */
  Place start;
  size_t rows, cells_room, truth_room, kept_room;
  double *cells; /* [rows][inputs.count] */
  double *truth; /* [rows][targets.count + weight.count] */
  Names kept_cells;
  size_t skipped; /* rows with no target */
  size_t summaries_passed;
  Headed *headed;
  size_t headed_count, headed_room;
  Selection frame_rows;              /* [rows]: where each is in the frame */
  size_t last_lines[LONGEST_FOOTER]; /* of the last rows, each at its row modulo their count */
  Passed passed;                     /* in the parts before it too */
  bool ended;

  /* The parts before it: */
  size_t rows_before;
  Passed passed_before;
  bool format_noted, quote_noted;

  /* What looking ahead has shown, as offsets in the text: */
  size_t row_ahead; /* a row starts here */
  size_t padding;   /* none starts here or later; SIZE_MAX until that is known */
};

#define NOTE(table, format, ...)                                                                   \
  mn_note((table)->options, "%s" format, (table)->file->path, ##__VA_ARGS__)
#define MISUSED(table, format, ...)                                                                \
  FAIL(MINNOW_BAD_USAGE, "%s" format, (table)->file->path, ##__VA_ARGS__)
#define NAME_OF(column) mn_column_text(&(column)->about).text

/* What messages call a record. */
static inline const char *line_word(const Table *table) {
  return table->frame ? "row" : "line";
}

static inline size_t truth_width(const Table *table) {
  return table->targets.count + table->weight.count;
}

/* Whether that column gives the rows their groups or their times. */
static inline bool is_key(const Table *table, size_t column) {
  return (table->group.count && *table->group.at == column) ||
         (table->time.count && *table->time.at == column);
}

/* Numbers whose spelling depends on the decimal mark. */
static inline size_t marked_numbers(const Tally *tally) {
  return (size_t)tally->proofs[POINT] + tally->proofs[COMMA] + tally->doubts[POINT] +
         tally->doubts[COMMA];
}

/* In a small table, even true categories seldom come twice. */
static inline bool is_nearly_unique(const Tally *tally) {
  size_t distinct = tally->spellings.list.count, filled = (size_t)tally->numbers + tally->words;
  return distinct > FEW_CLASSES ? 2 * distinct > filled : distinct >= 10 && distinct == filled;
}

static inline Column *column_at(const Table *table, const Selection *selection, size_t index) {
  return &table->columns[selection->at[index]];
}

/* Of the last record, which is wide enough. */
static inline bool repeats_first_row(const Table *table) {
  for (size_t i = 0; i < table->width; i++) {
    const Cell *cell = &table->records.cells[i];
    if (!has_text(cell->quoted ? trimmed(*cell) : *cell, table->first.names[i]))
      return false;
  }
  return true;
}

/* dialect.c: finds the separator and the width, and leaves the records at the first row. */
Status mn_table_find_dialect(Table *table);
/* header.c: makes the columns, and leaves the records at the first row of data. */
Status mn_table_read_header(Table *table);
/* frame.c: does both of those for a frame. */
Status mn_frame_read_header(Table *table);
/* roles.c: fills the selections. */
Status mn_table_assign_roles(Table *table, bool training);
/* scan.c: reads rows from `start`, with the present guesses at the decimal mark and the kinds. */
Status mn_table_scan(Table *table, size_t most_rows, size_t most_bytes);
/* shards.c: does the same for all the rows on several threads, or returns false. */
bool mn_table_scan_in_shards(Table *table);
/* kinds.c: makes those guesses anew from the tallies, and says whether any changed. */
Status mn_table_revise(Table *table, bool *changed);
/* kinds.c: spares the next scan from keeping every word of what the last took for ids. */
void mn_table_thin_ids(Table *table);
/* summaries.c: fills `summaries`, once all rows have been scanned. */
Status mn_table_find_summaries(Table *table);
/* judge.c: refuses what a scan could not read. */
Status mn_table_judge(Table *table);
/* date_columns.c: turns the inputs that hold dates into seconds. */
Status mn_table_take_dates(Table *table);
/* date_columns.c: whether a new model might take a column for dates, by what has been scanned. */
bool mn_table_may_be_dates(const Table *table, const Column *column);
/* inputs.c: leaves out the inputs that are of no use to a new model. */
Status mn_table_choose_inputs(Table *table);
/* fill.c: hands the part over. */
Status mn_table_fill(Table *table, minnow_data *data);
/* keys.c: gives it groups and times. */
Status mn_table_fill_keys(const Table *table, minnow_data *data);
/* frame.c: gives it what a frame has beside its columns. */
Status mn_frame_fill_rest(const Table *table, minnow_data *data);

/* header.c: allocates the columns; gives them the names in `first`. */
Status mn_table_make_columns(Table *table);
Status mn_table_name_columns(Table *table);
/* frame.c: makes that row the last record. A number's cell has its text if it is `as_text`, or if
 * a scan needs it. */
Status mn_frame_read_row(Table *table, size_t row, bool as_text);
/* scan.c */
Status mn_table_add_headed(Table *table, Headed headed);
/* categories.c: the names that a text column's spellings stand for, given its cells[rows * stride].
 * Fills zeroed `names`, and places[spellings] with each spelling's name. */
Status mn_table_merge_spellings(const Table *table, Column *column, const double *cells,
                                size_t stride, Names *names, int32_t *places);
/* selection.c */
Status mn_selection_add(Selection *selection, size_t column);
/* Adds the columns that `list`, the value of --`option`, names. It may be NULL. If `lenient`, those
 * that the table lacks are passed over, with a note. */
Status mn_table_select(Table *table, const char *option, const char *list, bool lenient,
                       Selection *selection);
/* match.c: fills the inputs, and unless predicting the targets, with the schema's. */
Status mn_table_match(Table *table, const Selection *dropped);
/* Puts the schema's own targets in its order. Other columns are paired with them by place, so among
 * those it refuses one of its own that is out of place. */
Status mn_table_order_targets(Table *table);
/* rows.c: reads on to the next record that is a row, or else sets `ended`. */
Status mn_table_next_row(Table *table);
/* rows.c: the failure for a record of `count` cells. */
Status mn_table_ragged(const Table *table, size_t line, size_t count);
/* kinds.c: the classes that a spelled column of numbers stands for, with one for each value. Fills
 * places[spellings] with each one's class; *whole says whether all are integers. */
Status mn_table_merge_numbers(const Table *table, const Column *column, Names *classes,
                              int32_t *places, bool *whole);

#endif

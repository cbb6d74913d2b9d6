/* Tells the records that are rows from those to pass over and those to refuse. */
#include "data/table/state.h"

Status mn_table_ragged(const Table *table, size_t line, size_t count) {
  Separator separator = table->records.separator;
  if (count < table->width)
    return BAD(table->file,
               ", line %zu, %s: the row ends early, with %zu of the %zu cells; write NA for a "
               "missing cell, and remove any line that is not a row",
               line, NAME_OF(&table->columns[count]), count, table->width);
  return BAD(table->file,
             ", line %zu, column %zu: the row goes on past the table's %zu column%s; put quotes "
             "round a cell that holds the separator%s",
             line, table->width + 1, table->width, plural(table->width),
             separator.one == '\t' && !separator.runs ? ", or try --separator blanks" : "");
}

/* ---- What is no row ---- */

typedef enum { ROW, COMMENT, SEPARATORS, BLANK } Kind;

/* Among the rows, a comment has a blank after its hashes, which #ff0000 has not. */
static bool starts_comment(Cell cell) {
  size_t hashes = 0;
  while (hashes < cell.length && cell.text[hashes] == '#')
    hashes++;
  return hashes && !cell.quoted && (hashes == cell.length || space_size(cell.text + hashes));
}

static inline Kind kind_of(const Table *table) {
  const Records *records = &table->records;
  if (records->used)
    return records->count != table->width && starts_comment(*records->cells) ? COMMENT : ROW;
  if (table->width == 1 && records->cells->quoted) /* "" is how pandas writes a missing cell */
    return ROW;
  return records->count > 1 ? SEPARATORS : BLANK;
}

/* Whether a row comes after the last record, which stays the last. No line is looked at twice. */
static Status find_later_row(Table *table, bool *found) {
  Records *records = &table->records;
  Place here = records->start;
  if (here.offset >= table->row_ahead && here.offset < table->padding) {
    bool sliding = records->sliding;
    records->sliding = false;
    do
      TRY(mn_records_next(records));
    while (records->count && kind_of(table) != ROW);
    if (records->count)
      table->row_ahead = records->start.offset;
    else
      table->padding = here.offset;
    records->next = here;
    TRY(mn_records_next(records));
    records->sliding = sliding;
  }
  *found = here.offset < table->row_ahead;
  return MINNOW_OK;
}

/* Predictions are to line up with the input, so a line of separators before a row is a row with no
 * values, and whatever else could be one is counted. */
static Status reconsider(Table *table, Kind *kind) {
  Records *records = &table->records;
  if (*kind == COMMENT)
    return table->passed.comments++, MINNOW_OK;
  bool spaced = records->separator.runs && space_size(text_at(&records->text, records->start));
  if (*kind == BLANK && table->width > 1 && !spaced)
    return MINNOW_OK;
  bool inside;
  TRY(find_later_row(table, &inside));
  table->passed.blank += *kind == BLANK && inside;
  table->passed.padding += *kind == SEPARATORS && !inside;
  if (*kind == BLANK || !inside)
    return MINNOW_OK;
  TRY(RESERVE(records->cells, records->room, table->width));
  while (records->count < table->width)
    records->cells[records->count++] = cell_of("");
  *kind = ROW;
  return MINNOW_OK;
}

/* ---- What is more or less than a row ---- */

/* A header of only numbers, or of one word, may well come again as data. */
static bool repeats_header(const Table *table) {
  if (!table->header || table->width == 1 || !repeats_first_row(table))
    return false;
  for (size_t i = 0; i < table->width; i++)
    if (*table->first.names[i] && !mn_cell_is_number(cell_of(table->first.names[i])))
      return true;
  return false;
}

/* Whether most lines of the cell in `column` would have the table's width without its quotes. */
static bool holds_rows(const Table *table, Cell cell, size_t column) {
  const Separator separator = table->records.separator;
  size_t lines = 0, fitting = 0, cells = column + 1;
  for (const char *at = cell.text, *end = at + cell.length; at <= end; at++) {
    if (at < end && *at != '\n') {
      bool in_run =
          separator.runs && at > cell.text && (at[-1] == '\n' || separates(separator, at[-1]));
      cells += separates(separator, *at) && !in_run;
      continue;
    }
    cells += at == end ? table->width - 1 - column : 0;
    lines++;
    fitting += cells >= table->width && cells <= table->width + table->spare;
    cells = 1;
  }
  return lines > 1 && 2 * fitting > lines;
}

/* Two stray quotes, such as ditto marks, make one legal cell of all that is between them. */
static void note_swallowed_rows(Table *table) {
  const Records *records = &table->records;
  for (size_t i = 0; i < table->width && !table->quote_noted; i++)
    if ((table->quote_noted = records->cells[i].quoted && holds_rows(table, records->cells[i], i)))
      NOTE(table,
           ", line %zu, %s: quotes make one row of lines %zu to %zu, which look like rows "
           "themselves; if they are, remove the quotes",
           records->start.line, NAME_OF(&table->columns[i]), records->start.line,
           records->next.line - 1);
}

Status mn_table_next_row(Table *table) {
  Records *records = &table->records;
  if (table->frame) {
    table->ended = records->next.offset == table->frame->rows;
    return table->ended ? MINNOW_OK : mn_frame_read_row(table, records->next.offset, false);
  }
  for (Kind kind = BLANK; kind != ROW;) {
    TRY(mn_records_next(records));
    if ((table->ended = !records->count))
      return MINNOW_OK;
    if ((kind = kind_of(table)) != ROW && table->predicting)
      TRY(reconsider(table, &kind));
  }
  if (records->count < table->width || records->used > table->width)
    return mn_table_ragged(table, records->start.line, records->count);
  if (repeats_header(table))
    return BAD(table->file, ", line %zu repeats the header, as where files were joined; remove it",
               records->start.line);
  if (records->next.line > records->start.line + 1)
    note_swallowed_rows(table);
  return MINNOW_OK;
}

/* The tokenizer. It leaves the text as it is, so that a record can be read again. */
#include "data/table/records.h"

#include "data/table/digits.h"

#include <stdlib.h>

#define FLAWED(records, kind, line, format, ...)                                                   \
  ((records)->flaw = (kind), BAD((records)->text.file, ", line %zu, column %zu: " format, line,    \
                                 (records)->count + 1, ##__VA_ARGS__))

static inline bool ends_record(char letter) {
  return letter == '\n' || letter == '\r' || !letter;
}

/* The first separator or end of a record, looked for eight bytes at a time. */
static inline const char *cell_end(const char *at, Separator separator) {
  for (;;) {
    uint64_t word = eight_bytes(at);
    uint64_t one = word ^ EACH_BYTE(separator.one), other = word ^ EACH_BYTE(separator.other);
    uint64_t low = (one - EACH_BYTE(1)) | (other - EACH_BYTE(1)) | (word - EACH_BYTE('\r' + 1));
    uint64_t found = low & ~word & EACH_BYTE(0x80);
    at += found ? __builtin_ctzll(found) / 8 : 8;
    if (found && (separates(separator, *at) || ends_record(*at)))
      return at;
    at += found != 0;
  }
}

static inline const char *skip_padding(const char *at, Separator separator, bool separators_too) {
  for (size_t size; (size = space_size(at)) && (separators_too || !separates(separator, *at));)
    at += size;
  return at;
}

/* Whether the window ends at `at`, or inside a character there, though the file does not. */
static inline bool runs_out(const Text *text, const char *at) {
  return at >= text->bytes + text->checked && !text->ended;
}

/* Reads the cell whose quote is at *at, and moves that to its end. Quotes that only start a cell,
 * as in `"Big" Jim`, are part of its text: then the cell is left as it is. */
static Status split_quoted(Records *records, const char **at, size_t *line, Cell *cell) {
  const char *start = *at + 1, *end = start;
  size_t lines = 0;
  bool escaped = false;
  for (; *(end += strcspn(end, "\"\r\n")) && (*end != '"' || end[1] == '"'); end++) {
    escaped |= *end != '\n';
    lines += ends_line(end);
    end += *end == '"';
  }
  if ((size_t)(end - start) > MAX_CELL)
    return FLAWED(records, FLAW_LONG_CELL, *line,
                  "a quote is not closed within the limit of 16 MiB for a cell");
  if (!*end && records->text.ended)
    return FLAWED(records, FLAW_QUOTE, *line, "a quote is never closed; close it, or remove it");
  const char *after = *end ? skip_padding(end + 1, records->separator, false) : end;
  if (separates(records->separator, *after) || ends_record(*after) ||
      runs_out(&records->text, after)) {
    *cell = (Cell){start, (uint32_t)(end - start), .quoted = true, .escaped = escaped};
    *at = after;
    *line += lines;
  } else if (cell_end(start, records->separator) < end) {
    return FLAWED(records, FLAW_QUOTE, *line,
                  "a quote is not closed at the end of a cell; close it, and double any quote "
                  "inside the cell");
  }
  return MINNOW_OK;
}

/* Makes one of each doubled quote, and LF of each line's end. */
static Status unescape(Records *records) {
  TRY(RESERVE(records->scratch, records->scratch_room,
              records->next.offset - records->start.offset));
  char *out = records->scratch;
  for (Cell *cell = records->cells; cell < records->cells + records->count; cell++) {
    if (!cell->escaped)
      continue;
    char *start = out;
    for (const char *at = cell->text; at < cell->text + cell->length; at++) {
      at += *at == '"' || (*at == '\r' && at[1] == '\n');
      *out++ = *at == '\r' ? '\n' : *at;
    }
    *cell = (Cell){start, (uint32_t)(out - start), .quoted = true};
  }

  return MINNOW_OK;
}

/* Moves `next` past the end of the line at `at`, unless the window ends too early to tell. */
static bool end_line(Records *records, const char *at, size_t line) {
  at += *at == '\r' && !ends_line(at);
  if (runs_out(&records->text, at + (*at == '\r')))
    return false;
  records->next = (Place){
      records->text.first.offset + (size_t)(at - records->text.bytes) + (*at != 0), line + 1};
  return true;
}

/* Reads the cell at *at, and moves that to its end. */
static Status split_cell(Records *records, const char **at, size_t *line, Cell *cell) {
  *cell = (Cell){*at, .length = 0};
  if (**at == '"')
    TRY(split_quoted(records, at, line, cell));
  if (cell->quoted)
    return MINNOW_OK;
  *at = cell_end(*at, records->separator);
  if ((size_t)(*at - cell->text) > MAX_CELL)
    return FLAWED(records, FLAW_LONG_CELL, *line, "the cell is past the limit of 16 MiB");
  cell->length = (uint32_t)(*at - cell->text);
  if (cell->length && (signed char)(*at)[-1] <= ' ')
    *cell = trimmed(*cell);
  return MINNOW_OK;
}

/* Steps over plain numbers that each have a separator right after them, or the record's end. */
static const char *split_numbers(Records *records, const char *at, bool *ended) {
  const char separator = records->separator.one, mark = records->mark == POINT ? '.' : ',';
  Cell *cell = records->cells + records->count, *first = cell;
  Cell *end = records->cells + min_size(records->room, MAX_COLUMNS);
  for (; cell < end && mark != separator; at++) {
    Cell number = read_plain_number(at, mark);
    if (!number.plain || (at[number.length] != separator && !ends_record(at[number.length])))
      break;
    *cell++ = number;
    if (ends_record(*(at += number.length))) {
      *ended = true;
      break;
    }
  }
  records->count += (size_t)(cell - first);
  records->used = cell > first ? records->count : records->used;
  return at;
}

/* Leaves *whole false if the record goes on past the window. */
static Status split(Records *records, bool *whole) {
  const Separator separator = records->separator;
  const char *at = text_at(&records->text, records->start);
  size_t line = records->start.line;
  bool escapes = false, ended = false;
  records->count = records->used = 0;
  if (!*at)
    return *whole = records->text.ended, MINNOW_OK;
  while (!ended) {
    at = skip_padding(at, separator, separator.runs);
    if (records->room && (is_digit(*at) | (*at == '-')))
      at = skip_padding(split_numbers(records, at, &ended), separator, separator.runs);
    if (ended || (separator.runs && records->count && ends_record(*at)))
      break;
    if (records->count == MAX_COLUMNS)
      return FLAWED(records, FLAW_TOO_WIDE, line,
                    "the table is past the limit of %zu columns; save it as .npy", MAX_COLUMNS);
    if (records->count == records->room)
      TRY(RESERVE(records->cells, records->room, records->count + 64));
    Cell *cell = &records->cells[records->count];
    TRY(split_cell(records, &at, &line, cell));
    records->count++;
    records->used = cell->length ? records->count : records->used;
    escapes |= cell->escaped;
    ended = ends_record(*at);
    at += !ended;
  }
  *whole = end_line(records, at, line);
  return *whole && escapes ? unescape(records) : MINNOW_OK;
}

/* Doubles what the window holds of a record, so that a long one takes linear time. */
static Status widen(Records *records) {
  if (records->sliding)
    TRY(mn_text_move(&records->text, records->next));
  return mn_text_more(&records->text, text_after(&records->text, records->next) + 1);
}

Status mn_records_next(Records *records) {
  records->start = records->next;
  records->flaw = FLAW_NONE;
  if (records->next.offset - records->text.first.offset > records->text.size) /* or before it */
    TRY(mn_text_move(&records->text, records->next));
  for (bool whole = false;;) {
    TRY(split(records, &whole));
    if (whole)
      break;
    TRY(widen(records));
  }
  for (size_t i = 0; records->missing->words.list.count && i < records->count; i++)
    records->cells[i] = mn_missing_flag(records->missing, records->cells[i], records->mark);
  return MINNOW_OK;
}

Status mn_records_skip_line(Records *records) {
  for (;;) {
    const char *at = text_at(&records->text, records->next);
    size_t length = strcspn(at, "\r\n");
    if (length > MAX_CELL)
      return BAD(records->text.file, ", line %zu is past the limit of 16 MiB for a cell",
                 records->next.line);
    if (end_line(records, at + length, records->next.line))
      return MINNOW_OK;
    TRY(widen(records));
  }
}

void mn_records_close(Records *records) {
  mn_text_close(&records->text);
  free(records->cells);
  free(records->scratch);
}

/* One pass over a table's rows: stores each cell as its column is thought to be, and tallies what
 * it really is. */
#include "data/table/state.h"

#include <math.h>

static inline void mark_first(Place *place, const Table *table) {
  if (!place->line)
    *place = table->records.start;
}

static Status spell(Column *column, Cell cell, bool word, double *value) {
  Tally *tally = &column->tally;
  size_t before = tally->spellings.list.count;
  int32_t index;
  TRY(mn_name_set_add(&tally->spellings, cell.text, cell.length, &index));
  tally->distinct_words += word && tally->spellings.list.count > before;
  if (column->spelled)
    *value = index;
  return MINNOW_OK;
}

static uint64_t hash_of(Cell cell) {
  uint64_t hash = 0;
  for (size_t i = 0; i < cell.length; i++)
    hash = (hash ^ hash >> 32 ^ (uint8_t)cell.text[i]) * 0x9e3779b97f4a7c15;
  return hash;
}

/* True for one in THINNING of all words. */
static bool is_sampled(Cell cell) {
  return hash_of(cell) <= UINT64_MAX / THINNING;
}

static bool is_known(const Column *column, Cell cell) {
  for (size_t i = 0; column->known && i < column->known->count; i++)
    if (has_text(cell, column->known->names[i]))
      return true;
  return false;
}

/* A word such as NA is a value where it is a code, where the guide knows it, and in a frame's text,
 * whose reader has decided what is missing. */
static bool is_absent(const Table *table, Column *column, Cell cell) {
  if (!cell.length || cell.missing)
    return true;
  if (!mn_cell_is_missing(cell) || has_text(cell, column->code) || is_known(column, cell))
    return false;
  if (mn_cell_is_error(cell)) /* format 1 knew only #N/A */
    return !follows_format_1(table->options) || (!table->frame && is_spelled(cell, "#n/a"));
  if (is_spelled(cell, "na") && !*column->tally.na) {
    memcpy(column->tally.na, cell.text, cell.length);
    column->tally.quoted_na = cell.quoted;
  }
  return !table->frame || !column->spelled;
}

/* A cell that is no number under the table's decimal mark. */
static Status read_other(const Table *table, Column *column, Cell cell, double *value) {
  Tally *tally = &column->tally;
  Number number;
  *value = NAN;
  if (is_absent(table, column, cell))
    return MINNOW_OK;
  bool yes = is_spelled(cell, "true");
  if (table->guide && !column->spelled && (yes || is_spelled(cell, "false"))) {
    mark_first(&tally->flag, table);
    return tally->numbers++, tally->flags++, *value = yes, MINNOW_OK;
  }
  mark_first(&tally->stray, table);
  if (!mn_cell_number(cell, !table->records.mark, &number)) {
    tally->words++;
    tally->unquoted_words |= !cell.quoted;
    return column->thinned && !is_sampled(cell) ? MINNOW_OK : spell(column, cell, true, value);
  }
  tally->numbers++;
  tally->addresses += number.formatted && mn_is_address(cell);
  tally->proofs[!table->records.mark]++;
  return column->spelled ? spell(column, cell, false, value) : MINNOW_OK;
}

static inline void count_number(const Table *table, Tally *tally, double value, Proof proof) {
  tally->numbers++;
  tally->negative |= value < 0;
  if (!tally->fractional)
    tally->fractional = value != rint(value);
  if (proof == PROVES_NOTHING)
    return;
  tally->proofs[table->records.mark] += proof == PROVES_MARK;
  tally->doubts[POINT] += proof == DOUBTS_POINT;
  tally->doubts[COMMA] += proof == DOUBTS_COMMA;
  if (!tally->doubt.line && proof >= DOUBTS_POINT)
    tally->doubt = table->records.start;
}

static bool is_padded(Cell cell) {
  bool padded = cell.length > 1 && *cell.text == '0';
  for (size_t i = 1; padded && i < cell.length; i++)
    padded = is_digit(cell.text[i]);
  return padded;
}

static Status read_cell(const Table *table, Column *column, Cell cell, double *value) {
  Tally *tally = &column->tally;
  Number number;
  if (cell.quoted)
    cell = trimmed(cell);
  if (column->spelled && !tally->numbers && !column->thinned) { /* it has spelled only words */
    int32_t index = mn_name_set_find(&tally->spellings, cell.text, cell.length);
    if (index != NAME_UNKNOWN)
      return tally->words++, tally->unquoted_words |= !cell.quoted, *value = index, MINNOW_OK;
  }
  if (cell.plain)
    number = (Number){.value = cell.value, .proof = cell.proof};
  else if (!mn_cell_number(cell, table->records.mark, &number))
    return read_other(table, column, cell, value);
  count_number(table, tally, number.value, number.proof);
  tally->padded |= is_padded(cell);
  if (!number.unit && number.value != 0)
    mark_first(&tally->bare, table);
  if (number.formatted) {
    mark_first(&tally->formatted, table);
    tally->addresses += mn_is_address(cell);
    tally->unit = tally->unit ? tally->unit : number.unit;
  }
  if (isinf((float)number.value) || (number.unit && number.unit != tally->unit))
    mark_first(&tally->stray, table);
  *value = number.value;
  return column->spelled ? spell(column, cell, false, value) : MINNOW_OK;
}

static Status read_cells(const Table *table, const Selection *selection, double *values) {
  const Cell *cells = table->records.cells;
  Column *columns = table->columns;
  for (const size_t *at = selection->at, *end = at + selection->count; at < end; at++, values++) {
    const Cell *cell = &cells[*at];
    Column *column = &columns[*at];
    if (cell->plain && !(column->spelled | column->tracks_units)) {
      count_number(table, &column->tally, cell->value, cell->proof);
      *values = cell->value;
    } else {
      TRY(read_cell(table, column, *cell, values));
    }
  }
  return MINNOW_OK;
}

static Status keep_cells(Table *table) {
  Names *kept = &table->kept_cells;
  TRY(RESERVE(kept->names, table->kept_room, kept->count + table->kept.count));
  for (size_t i = 0; i < table->kept.count; i++) {
    Cell cell = table->records.cells[table->kept.at[i]];
    TRY(ALLOCATE(kept->names[kept->count], cell.length + 1));
    memcpy(kept->names[kept->count++], cell.text, cell.length);
  }
  return MINNOW_OK;
}

Status mn_table_add_headed(Table *table, Headed headed) {
  TRY(RESERVE(table->headed, table->headed_room, table->headed_count + 1));
  table->headed[table->headed_count++] = headed;
  return MINNOW_OK;
}

/* A row's heading is its first word, which an index or empty cells may come before. */
static Status note_heading(Table *table) {
  enum { REACH = 3 };
  const Cell *cell = table->records.cells, *end = cell + min_size(table->width, REACH);
  while (cell < end && (cell->plain || !cell->length || is_digit(*cell->text)))
    cell++;
  Heading heading = cell < end ? mn_heading_of(trimmed(*cell)) : HEADING_NONE;
  if (!heading || is_known(&table->columns[cell - table->records.cells], trimmed(*cell)))
    return MINNOW_OK;
  return mn_table_add_headed(table, (Headed){.row = table->rows,
                                             .line = table->records.start.line,
                                             .heading = heading,
                                             .word = hash_of(trimmed(*cell))});
}

static Status read_row(Table *table) {
  const Cell *cells = table->records.cells;
  size_t inputs = table->inputs.count, targets = table->targets.count;
  size_t truths = truth_width(table), row = table->rows;
  if (table->summaries_passed < table->summaries.count &&
      table->summaries.at[table->summaries_passed] == table->records.start.line)
    return table->summaries_passed++, MINNOW_OK;
  for (size_t i = 0; i < targets; i++)
    if (!cells[table->targets.at[i]].plain && is_absent(table, column_at(table, &table->targets, i),
                                                        trimmed(cells[table->targets.at[i]])))
      return table->skipped++, MINNOW_OK;
  if (table->rows_before + row == MAX_ROWS)
    return BAD(table->file, " is past the limit of %zu rows; split it", MAX_ROWS);
  TRY(RESERVE(table->cells, table->cells_room, (row + 1) * inputs));
  TRY(read_cells(table, &table->inputs, table->cells + row * inputs));
  if (truths) {
    TRY(RESERVE(table->truth, table->truth_room, (row + 1) * truths));
    double *truth = table->truth + row * truths;
    TRY(read_cells(table, &table->targets, truth));
    if (table->weight.count) {
      TRY(read_cells(table, &table->weight, truth + targets));
      if (!(truth[targets] >= 0))
        mark_first(&column_at(table, &table->weight, 0)->tally.stray, table);
    }
  }
  if (!table->predicting)
    TRY(note_heading(table));
  if (table->frame)
    TRY(mn_selection_add(&table->frame_rows, table->records.start.offset));
  table->last_lines[table->rows++ % LONGEST_FOOTER] = table->records.start.line;
  return table->kept.count ? keep_cells(table) : MINNOW_OK;
}

static void rewind_part(Table *table) {
  for (Column *column = table->columns; column < table->columns + table->width; column++) {
    mn_name_set_release(&column->tally.spellings);
    column->tally = (Tally){0};
  }
  mn_names_release(&table->kept_cells);
  table->kept_room = table->rows = table->skipped = 0;
  table->summaries_passed = table->headed_count = table->frame_rows.count = 0;
  table->passed = table->passed_before;
  table->records.next = table->start;
}

Status mn_table_scan(Table *table, size_t most_rows, size_t most_bytes) {
  Records *records = &table->records;
  rewind_part(table);
  while (table->rows < most_rows &&
         (records->next.offset - table->start.offset < most_bytes || !table->rows)) {
    TRY(mn_table_next_row(table));
    if (table->ended)
      break;
    TRY(read_row(table));
  }
  return MINNOW_OK;
}

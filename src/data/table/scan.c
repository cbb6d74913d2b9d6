/* One pass over a table's rows: stores each cell as its column is thought to be, and tallies what
 * it really is. */
#include "data/table/state.h"
#include "data/table/words.h"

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
  *value = index;
  return MINNOW_OK;
}

/* True for one in THINNING of all words. */
static bool is_drawn(Cell cell) {
  uint64_t hash = 0;
  for (size_t i = 0; i < cell.length; i++)
    hash = (hash ^ hash >> 32 ^ (uint8_t)cell.text[i]) * 0x9e3779b97f4a7c15;
  return hash <= UINT64_MAX / THINNING;
}

/* A model that was not trained on a file may have a category such as "NA". */
static bool is_known(const Column *column, Cell cell) {
  for (size_t i = 0; column->known && i < column->known->count; i++)
    if (has_text(cell, column->known->names[i]))
      return true;
  return false;
}

/* A cell that is no number under the table's decimal mark. */
static Status read_other(const Table *table, Column *column, Cell cell, double *value) {
  Tally *tally = &column->tally;
  Number number;
  *value = NAN;
  if (mn_cell_is_missing(cell) && !is_known(column, cell))
    return MINNOW_OK;
  bool yes = is_spelled(cell, "true");
  if (table->guide && !column->spelled && (yes || is_spelled(cell, "false"))) {
    mark_first(&tally->flag, table);
    return tally->numbers++, tally->flags++, *value = yes, MINNOW_OK;
  }
  mark_first(&tally->stray, table);
  if (!mn_cell_number(cell, !table->records.mark, &number)) {
    tally->words++;
    return column->thinned && !is_drawn(cell) ? MINNOW_OK : spell(column, cell, true, value);
  }
  tally->numbers++;
  tally->addresses += number.dressed && mn_is_address(cell);
  tally->proofs[!table->records.mark]++;
  return column->spelled ? spell(column, cell, false, value) : MINNOW_OK;
}

static inline void count_number(const Table *table, Tally *tally, Proof proof) {
  tally->numbers++;
  if (proof == PROVES_NOTHING)
    return;
  tally->proofs[table->records.mark] += proof == PROVES_MARK;
  tally->doubts[POINT] += proof == DOUBTS_POINT;
  tally->doubts[COMMA] += proof == DOUBTS_COMMA;
  if (!tally->doubt.line && proof >= DOUBTS_POINT)
    tally->doubt = table->records.start;
}

static Status read_cell(const Table *table, Column *column, Cell cell, double *value) {
  Tally *tally = &column->tally;
  Number number;
  if (cell.quoted)
    cell = trimmed(cell);
  if (!tally->numbers && !column->thinned) { /* all that it has spelled are words */
    int32_t index = mn_name_set_find(&tally->spellings, cell.text, cell.length);
    if (index != NAME_UNKNOWN)
      return tally->words++, *value = index, MINNOW_OK;
  }
  if (!mn_cell_number(cell, table->records.mark, &number))
    return read_other(table, column, cell, value);
  count_number(table, tally, number.proof);
  if (number.dressed) {
    mark_first(&tally->dressed, table);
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
    if (cell->plain && !column->spelled) {
      count_number(table, &column->tally, cell->proof);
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

static Status read_row(Table *table) {
  const Cell *cells = table->records.cells;
  size_t inputs = table->inputs.count, targets = table->targets.count;
  size_t truths = targets + table->weight.count, row = table->rows;
  for (size_t i = 0; i < targets; i++)
    if (!cells[table->targets.at[i]].plain &&
        mn_cell_is_missing(trimmed(cells[table->targets.at[i]])))
      return table->skipped++, MINNOW_OK;
  if (table->rows_before + row == MAX_ROWS)
    return BAD(table->file, " is past the limit of %zu rows; split it", MAX_ROWS);
  TRY(RESERVE(table->cells, table->cells_room, (row + 1) * inputs));
  TRY(read_cells(table, &table->inputs, table->cells + row * inputs));
  if (targets) {
    TRY(RESERVE(table->truth, table->truth_room, (row + 1) * truths));
    double *truth = table->truth + row * truths;
    TRY(read_cells(table, &table->targets, truth));
    if (table->weight.count) {
      TRY(read_cells(table, &table->weight, truth + targets));
      if (!(truth[targets] >= 0))
        mark_first(&column_at(table, &table->weight, 0)->tally.stray, table);
    }
  }
  table->rows++;
  table->last_row = table->records.start;
  return table->kept.count ? keep_cells(table) : MINNOW_OK;
}

static void rewind_part(Table *table) {
  for (Column *column = table->columns; column < table->columns + table->width; column++) {
    mn_name_set_release(&column->tally.spellings);
    column->tally = (Tally){0};
  }
  mn_names_release(&table->kept_cells);
  table->kept_room = table->rows = table->skipped = 0;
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

/* Judges the columns of a part that has been read: refuses cells that would be misread, leaves out
 * inputs that nothing can be learnt from, and notes what was guessed. */
#include "data/table/state.h"
#include "data/table/words.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_NOTES = 20 }; /* about single columns */

static Status read_again(Table *table, Place place) {
  Place next = table->records.next;
  table->records.next = place;
  TRY(mn_records_next(&table->records));
  table->records.next = next;
  return MINNOW_OK;
}

static Status cell_at(Table *table, const Column *column, Place place, Cell *cell) {
  TRY(read_again(table, place));
  bool whole = table->records.count >= table->width;
  *cell = whole ? trimmed(table->records.cells[column - table->columns]) : cell_of("");
  return whole ? MINNOW_OK : mn_text_changed(&table->records.text);
}

/* ---- Numbers ---- */

static const char *cure_for_word(const Table *table, const Column *column) {
  if (column->role == ROLE_WEIGHT || table->guide)
    return "correct it";
  if (column->role == ROLE_INPUT)
    return "correct it, write NA or remove the line, or name the column in --text or --drop";
  if (table->targets.count > 1)
    return "several targets must all be numbers, so correct it or change --target";
  return column->fixed ? "--loss mse needs numbers, so correct it or leave that out"
                       : "correct it or write NA, or name the column in --text for classes";
}

/* True and False stand for a model's 1 and 0, but among other numbers they are slips. */
static Place first_stray(const Tally *tally) {
  bool slip = tally->flags && tally->flags < tally->numbers;
  return slip && !tally->stray.line ? tally->flag : tally->stray;
}

static Status refuse_stray(Table *table, const Column *column) {
  Place stray = first_stray(&column->tally);
  Cell cell;
  Number number;
  TRY(cell_at(table, column, stray, &cell));
  const char *cause = "is not a number", *cure = cure_for_word(table, column);
  if (mn_cell_is_missing(cell)) {
    cause = "is a missing weight", cure = "use 0 to leave a row out";
  } else if (!column->tally.stray.line) {
    cause = "is among numbers", cure = "write the whole column as True and False, or as numbers";
  } else if (!mn_cell_number(cell, table->records.mark, &number)) {
    if (mn_cell_is_number(cell)) {
      cause = table->records.mark == POINT ? "is not a number where the decimal mark is a point"
                                           : "is not a number where the decimal mark is a comma";
      cure = "use one mark throughout and say which with --decimal, or name the column in --text";
    }
  } else if (isinf((float)number.value)) {
    cause = cell.length <= strlen("-infinity") && isinf(number.value) ? "is infinite"
                                                                      : "is too large for float32";
  } else if (column->role == ROLE_WEIGHT && number.value < 0) {
    cause = "is a negative weight", cure = "use 0 to leave a row out";
  } else {
    cause = "has another unit than the cells above it", cure = "give them all in one unit";
  }
  return BAD(table->file, ", line %zu, %s: %s %s; %s", stray.line, NAME_OF(column),
             mn_cell_text(cell).text, cause, cure);
}

/* Settles the decimal mark, once a part has numbers that depend on it. */
static Status judge_mark(Table *table) {
  const Column *doubter[2] = {0};
  for (const Column *column = table->columns + table->width; column-- > table->columns;)
    for (Mark mark = POINT; mark <= COMMA && !column->about.categorical; mark++) {
      table->mark_settled |= column->tally.proofs[mark] > 0;
      doubter[mark] = column->tally.doubts[mark] ? column : doubter[mark];
    }
  const Column *column = doubter[COMMA] ? doubter[COMMA] : doubter[POINT];
  if (table->mark_settled || !column)
    return MINNOW_OK;
  table->mark_settled = true;
  char separator = table->records.separator.one;
  if (!doubter[COMMA] && separator != ';')
    return MINNOW_OK;
  Cell cell;
  TRY(cell_at(table, column, column->tally.doubt, &cell));
  if (doubter[COMMA] && (doubter[POINT] || (separator != ';' && separator != ',')))
    return BAD(table->file,
               ", line %zu, %s: %s may have decimals or thousands; say which with --decimal comma "
               "or --decimal point",
               column->tally.doubt.line, NAME_OF(column), mn_cell_text(cell).text);
  NOTE(table, ", line %zu, %s: %s is taken to have %s; if not, use --decimal %s",
       column->tally.doubt.line, NAME_OF(column), mn_cell_text(cell).text,
       separator == ';' ? "decimals" : "thousands",
       table->records.mark == POINT ? "comma" : "point");
  return MINNOW_OK;
}

static Status judge_numbers(Table *table) {
  const Column *first = NULL, *dressed = NULL;
  for (const Column *column = table->columns; column < table->columns + table->width; column++) {
    const Tally *tally = &column->tally;
    if (column->about.categorical)
      continue;
    size_t line = first_stray(tally).line;
    if (line && (!first || line < first_stray(&first->tally).line))
      first = column;
    if (tally->dressed.line && !dressed)
      dressed = column;
  }
  if (first)
    return refuse_stray(table, first);
  TRY(judge_mark(table));
  if (dressed && !table->dress_noted) {
    Cell cell;
    TRY(cell_at(table, dressed, dressed->tally.dressed, &cell));
    NOTE(table, ", line %zu, %s: %s and its like are read as numbers%s",
         dressed->tally.dressed.line, NAME_OF(dressed), mn_cell_text(cell).text,
         memchr(cell.text, '%', cell.length) ? ", with 100% as 1" : "");
    table->dress_noted = true;
  }
  return MINNOW_OK;
}

/* ---- Text ---- */

/* In a small table, even true categories seldom come twice. */
static bool is_nearly_unique(const Tally *tally) {
  size_t distinct = tally->spellings.list.count, filled = (size_t)tally->numbers + tally->words;
  return distinct > FEW_CLASSES ? 2 * distinct > filled : distinct >= 10 && distinct == filled;
}

static bool most_are(const Names *names, bool (*test)(const char *)) {
  size_t count = min_size(names->count, SAMPLE_ROWS), passed = 0;
  for (size_t i = 0; i < count; i++)
    passed += test(names->names[i]);
  return 4 * passed > 3 * count;
}

/* Of the likes of "Zone 1", a handful are ordinary categories. */
static bool may_have_units(const Names *spellings) {
  enum { HANDFUL = 5 };
  return spellings->count && most_are(spellings, mn_is_measure) &&
         (spellings->count > HANDFUL || strspn(*spellings->names, "+-0123456789"));
}

/* Numbers with units that minnow does not know would pass for categories or ids. */
static Status judge_units(Table *table) {
  for (const Column *column = table->columns; column < table->columns + table->width; column++) {
    const Names *spellings = &column->tally.spellings.list;
    if (column->about.categorical && !column->fixed && spellings->count > FEW_CLASSES &&
        most_are(spellings, mn_is_fine_measure))
      return refuse_stray(table, column);
  }
  return MINNOW_OK;
}

static bool counts_rows(const Table *table, size_t input) {
  size_t rows = min_size(table->rows, SAMPLE_ROWS), width = table->inputs.count, steps = 0;
  const double *cells = table->cells + input;
  for (size_t row = 1; row < rows; row++)
    steps += cells[row * width] == cells[(row - 1) * width] + 1 &&
             cells[row * width] == rint(cells[row * width]);
  return rows >= 10 && steps >= (rows - 1) - rows / 10;
}

/* Returns what there is to say of an input, or NULL. */
static const char *judge_input(Table *table, size_t input) {
  Column *column = column_at(table, &table->inputs, input);
  const Tally *tally = &column->tally;
  const Names *spellings = &tally->spellings.list;
  const char *fault = NULL;
  if (!tally->numbers && !tally->words)
    fault = "is left out, as it has no values";
  else if (column->fixed)
    return NULL;
  else if (!column->about.categorical)
    return counts_rows(table, input) ? "looks like a row number; if it is one, --drop it" : NULL;
  else if (most_are(spellings, mn_is_date))
    fault = "is left out, as it holds dates; write them as numbers, or use --text for categories";
  else if (column->thinned || is_nearly_unique(tally))
    fault = most_are(spellings, mn_is_measure)
                ? "is left out, as nearly all its text differs; if it holds numbers, write them "
                  "without their units"
                : "is left out, as nearly all its text differs, like names or ids; --text keeps it";
  if (fault)
    return column->role = ROLE_LEFT_OUT, fault;
  if (tally->numbers - tally->addresses > tally->words / 10)
    return "mixes numbers with words, so all are taken for categories; if the words stand for "
           "missing values, write NA";
  if (may_have_units(spellings))
    return "looks like numbers with a unit, but is taken for categories; to use the numbers, "
           "write them without their units";
  return NULL;
}

static Status judge_inputs(Table *table) {
  size_t notes = 0, left = 0;
  for (size_t i = 0; i < table->inputs.count; i++) {
    const char *remark = judge_input(table, i);
    const Column *column = column_at(table, &table->inputs, i);
    if (remark && notes++ < MOST_NOTES)
      NOTE(table, ": %s %s", NAME_OF(column), remark);
    left += column->role == ROLE_INPUT;
  }
  if (notes > MOST_NOTES)
    NOTE(table, ": there are such notes on %zu more columns; %zu of %zu inputs are left",
         notes - MOST_NOTES, left, table->inputs.count);
  if (!left)
    return BAD(table->file, " has no column left for an input: each is empty, or holds dates or "
                            "nearly unique text, which --text would keep");
  return MINNOW_OK;
}

static Status judge_target(const Table *table) {
  const Column *column = column_at(table, &table->targets, 0);
  const char *fault = table->skipped > table->rows ? "is mostly missing" : NULL;
  if (!fault && column->about.categorical && !column->fixed)
    fault = is_nearly_unique(&column->tally) ? "is text that is nearly unique, like names or ids"
                                             : NULL;
  if (fault && table->default_target && !table->guide)
    return MISUSED(table, ": the default target, %s, %s; name the one to predict with --target",
                   NAME_OF(column), fault);
  if (!table->rows)
    return BAD(table->file, " has no row with a value in %s%s", NAME_OF(column),
               table->targets.count > 1 ? " and the other targets" : "");
  if (column->about.categorical && !table->guide && !column->fixed &&
      (column->tally.numbers > column->tally.addresses ||
       may_have_units(&column->tally.spellings.list)))
    NOTE(table, ": %s has words with its numbers, so it is taken for classes", NAME_OF(column));
  return MINNOW_OK;
}

/* A row's heading is in its first cell, unless that is empty or an index. */
static Status look_for_total(Table *table) {
  const Records *records = &table->records;
  TRY(read_again(table, table->last_row));
  bool index = table->header && !table->columns->about.name;
  size_t heading = records->used > 1 && (index || !records->cells->length);
  bool total = records->used && mn_is_total(records->cells[heading]);
  table->total_line = total ? table->last_row.line : 0;
  return MINNOW_OK;
}

Status mn_table_judge(Table *table) {
  if (!table->rows && !table->skipped)
    return BAD(table->file, " has no rows%s", table->header ? " below its header" : "");
  if (table->targets.count)
    TRY(judge_target(table));
  TRY(look_for_total(table));
  TRY(judge_numbers(table));
  if (table->guide)
    return MINNOW_OK;
  TRY(judge_units(table));
  return judge_inputs(table);
}

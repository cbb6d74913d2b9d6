/* Judges the columns of a part that has been read: refuses cells that would be misread, and notes
 * what was guessed. */
#include "data/table/sentinel.h"
#include "data/table/state.h"

#include <math.h>
#include <stdlib.h>

static Status read_again(Table *table, Place place) {
  Place next = table->records.next;
  table->records.next = place;
  TRY(table->frame ? mn_frame_read_row(table, place.offset, true)
                   : mn_records_next(&table->records));
  table->records.next = next;
  return MINNOW_OK;
}

static Status cell_at(Table *table, const Column *column, Place place, Cell *cell) {
  TRY(read_again(table, place));
  bool whole = table->records.count >= table->width;
  *cell = whole ? trimmed(table->records.cells[column - table->columns]) : cell_of("");
  return whole ? MINNOW_OK : mn_text_changed(&table->records.text);
}

/* What a model or a checkpoint of format 1 could read is not refused. */
static bool serves_format_1(const Table *table) {
  return follows_format_1(table->options) || (table->guide && table->guide->format_1);
}

/* ---- Numbers ---- */

#define IF_MISSING "correct it, or if it stands for a missing cell, name it in --missing"

static const char *cure_for_word(const Table *table, const Column *column) {
  if (column->role == ROLE_WEIGHT)
    return "correct it";
  if (table->guide || column->named)
    return IF_MISSING;
  if (column->role == ROLE_INPUT)
    return IF_MISSING "; or name the column in --text or --drop";
  if (table->targets.count > 1)
    return "several targets must all be numbers, so change --target or " IF_MISSING;
  return column->fixed
             ? "regression needs numbers, so leave out --loss and --target-scale, or " IF_MISSING
             : IF_MISSING "; or name the column in --text for classes";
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
  if (column->role == ROLE_WEIGHT && mn_cell_is_missing(cell)) {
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
  return BAD(table->file, ", %s %zu, %s: %s %s; %s", line_word(table), stray.line, NAME_OF(column),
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
  bool as_trained = table->schema && table->schema->decimal && !table->frame;
  bool thousands = doubter[!table->records.mark];
  if (as_trained ? !thousands : !doubter[COMMA] && separator != ';')
    return MINNOW_OK;
  if (as_trained)
    column = doubter[!table->records.mark];
  Cell cell;
  TRY(cell_at(table, column, column->tally.doubt, &cell));
  if (!as_trained && doubter[COMMA] && (doubter[POINT] || (separator != ';' && separator != ',')))
    return BAD(table->file,
               ", %s %zu, %s: %s may have decimals or thousands; say which with --decimal comma "
               "or --decimal point",
               line_word(table), column->tally.doubt.line, NAME_OF(column),
               mn_cell_text(cell).text);
  NOTE(table, ", %s %zu, %s: %s is taken to have %s%s; if not, use --decimal %s", line_word(table),
       column->tally.doubt.line, NAME_OF(column), mn_cell_text(cell).text,
       thousands ? "thousands" : "decimals", as_trained ? ", as in training" : "",
       table->records.mark == POINT ? "comma" : "point");
  return MINNOW_OK;
}

/* 58% and 58 would be read a hundred times apart. `field` is the guide's, or NULL. */
static Status judge_percentages(Table *table, const Column *column, const Field *field,
                                const double *values, size_t stride) {
  const Tally *tally = &column->tally;
  bool percent = tally->unit == PERCENT;
  if (column->spelled && !percent)
    return MINNOW_OK;
  Place place = percent ? tally->formatted : tally->bare;
  const char *rival = NULL;
  if (percent && tally->bare.line) {
    rival = place.line < tally->bare.line ? "has no % sign, but cells above it have"
                                          : "has a % sign, but cells above it have none";
    place = place.line < tally->bare.line ? tally->bare : place;
  } else if (field && field->percent && !percent) {
    for (size_t row = 0; !rival && row < table->rows; row++)
      rival = fabs(values[row * stride]) > 1 ? "has no % sign, but the training rows had" : NULL;
  } else if (field && !field->percent && percent && field->means && fabs(*field->means) > 1) {
    rival = "has a % sign, but the training rows had none";
  }
  if (!rival || column->about.categorical || serves_format_1(table))
    return MINNOW_OK;
  Cell cell;
  TRY(cell_at(table, column, place, &cell));
  return BAD(table->file, ", %s %zu, %s: %s %s, and 58%% is read as 0.58; write them all alike",
             line_word(table), place.line, NAME_OF(column), mn_cell_text(cell).text, rival);
}

static Status judge_numbers(Table *table) {
  const Column *first = NULL, *formatted = NULL;
  for (const Column *column = table->columns; column < table->columns + table->width; column++) {
    const Tally *tally = &column->tally;
    if (column->about.categorical)
      continue;
    size_t line = first_stray(tally).line;
    if (line && (!first || line < first_stray(&first->tally).line))
      first = column;
    if (tally->formatted.line && !formatted)
      formatted = column;
  }
  if (first)
    return refuse_stray(table, first);
  const Schema *schema = table->schema;
  for (size_t i = 0; i < table->inputs.count; i++)
    TRY(judge_percentages(table, column_at(table, &table->inputs, i),
                          schema ? &schema->inputs[i] : NULL, table->cells + i,
                          table->inputs.count));
  for (size_t i = 0; i < table->targets.count; i++)
    TRY(judge_percentages(table, column_at(table, &table->targets, i),
                          schema && i < schema->target_count ? &schema->targets[i] : NULL,
                          table->truth + i, truth_width(table)));
  if (table->weight.count)
    TRY(judge_percentages(table, column_at(table, &table->weight, 0), NULL,
                          table->truth + table->targets.count, truth_width(table)));
  TRY(judge_mark(table));
  if (formatted && !table->format_noted) {
    Cell cell;
    TRY(cell_at(table, formatted, formatted->tally.formatted, &cell));
    NOTE(table, ", %s %zu, %s: %s and its like are read as numbers%s", line_word(table),
         formatted->tally.formatted.line, NAME_OF(formatted), mn_cell_text(cell).text,
         memchr(cell.text, '%', cell.length) ? ", with 100% as 1" : "");
    table->format_noted = true;
  }
  return MINNOW_OK;
}

/* ---- Text ---- */

/* Numbers with units that minnow does not know would pass for categories or ids. */
static Status judge_units(Table *table) {
  for (const Column *column = table->columns; column < table->columns + table->width; column++) {
    const Names *spellings = &column->tally.spellings.list;
    if (column->about.categorical && !column->fixed && spellings->count > FEW_CLASSES &&
        mn_most_are(spellings, mn_is_fine_measure))
      return refuse_stray(table, column);
  }
  return MINNOW_OK;
}

/* ---- Targets ---- */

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
  if (!column->about.categorical || table->guide || column->fixed)
    return MINNOW_OK;
  const Tally *tally = &column->tally;
  if (!tally->words && tally->padded)
    NOTE(table,
         ": %s has zero-padded numbers, so it is taken for classes; --numbers takes it for "
         "amounts",
         NAME_OF(column));
  else if (tally->numbers > tally->addresses || mn_may_have_units(&tally->spellings.list))
    NOTE(table,
         ": %s has words with its numbers, so it is taken for classes; if they stand for "
         "missing values, name them in --missing",
         NAME_OF(column));
  return MINNOW_OK;
}

/* Whether a model has been trained on such values, or on that class. */
static bool is_usual(const Guide *guide, size_t target, double value) {
  enum { DEVIATIONS = 5 };
  Number number;
  for (size_t i = 0; guide->classes && i < guide->classes->count; i++)
    if (mn_cell_number(cell_of(guide->classes->names[i]), POINT, &number) && number.value == value)
      return true;
  const Scaling *scale = guide->target_scaling;
  if (!scale || !scale->mean || target >= guide->targets)
    return false;
  size_t group = scaling_group(scale, target, guide->targets);
  return fabs((guide->log_targets ? log(value) : value) - scale->mean[group]) <
         DEVIATIONS * scale->deviation[group];
}

/* values[rows] is room to work in. Among classes, only the likes of -999 are sentinels. */
static Status judge_sentinel(const Table *table, size_t target, double *values) {
  const Column *column = column_at(table, &table->targets, target);
  const Names *spellings = &column->tally.spellings.list;
  if (column->named || column->about.categorical)
    return MINNOW_OK;
  for (size_t row = 0; row < table->rows; row++) {
    Number number = {.value = table->truth[row * truth_width(table) + target]};
    if (column->spelled)
      mn_cell_number(cell_of(spellings->names[(size_t)number.value]), table->records.mark, &number);
    values[row] = number.value;
  }
  Sentinel found;
  if (!mn_find_sentinel(values, 1, table->rows, &found) ||
      (column->spelled && !found.repeats_a_digit) ||
      (table->guide && is_usual(table->guide, target, found.value)))
    return MINNOW_OK;
  Phrase value = mn_spell_number(found.value);
  return BAD(table->file,
             ": %s has %s in %zu row%s, far from its other values, as if to mark a missing cell; "
             "give --missing %s to leave %s out, or if it is real, name the column in --%s",
             NAME_OF(column), value.text, found.count, plural(found.count), value.text,
             found.count == 1 ? "that row" : "those rows", column->spelled ? "text" : "numbers");
}

static Status judge_sentinels(const Table *table) {
  double *values;
  TRY(ALLOCATE(values, table->rows));
  Status status = MINNOW_OK;
  for (size_t i = 0; !status && i < table->targets.count; i++)
    status = judge_sentinel(table, i, values);
  free(values);
  return status;
}

Status mn_table_judge(Table *table) {
  if (!table->rows && !table->skipped)
    return BAD(table->file, " has no rows%s", table->header ? " below its header" : "");
  if (table->targets.count)
    TRY(judge_target(table));
  TRY(judge_numbers(table));
  if (table->targets.count && !serves_format_1(table))
    TRY(judge_sentinels(table));
  return table->guide ? MINNOW_OK : judge_units(table);
}

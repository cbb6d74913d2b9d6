/* Decides from the tallies which columns hold text or classes, and what the decimal mark is. */
#include "data/table/naming.h"
#include "data/table/state.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* A few words among numbers are slips. Many different ones, and often, make a column of codes.
 * But codes seldom have fractions, and a word or two among those stand for missing values. */
static bool holds_text(const Tally *tally) {
  enum { MANY = 10, OFTEN = 20 };
  bool measured = 2 * marked_numbers(tally) > tally->numbers;
  if (tally->addresses && tally->addresses == tally->numbers)
    return true;
  if (tally->words > tally->numbers)
    return !(measured && tally->numbers >= MANY && tally->distinct_words <= 2);
  return !measured && tally->distinct_words >= MANY && tally->words >= tally->numbers / OFTEN;
}

/* Integers of which some are zero-padded, such as postcodes. */
static bool holds_codes(const Table *table, const Tally *tally) {
  return tally->padded && !tally->negative && !tally->formatted.line && !marked_numbers(tally) &&
         !follows_format_1(table->options);
}

/* Sets the column's `code`, and says whether it changed. R quotes all text but a missing NA. */
static bool revise_code(const Table *table, Column *column) {
  const Tally *tally = &column->tally;
  char code[sizeof column->code] = "";
  const char *na = *column->code ? column->code : tally->na;
  if (*na && column->about.categorical && !table->guide && !table->frame &&
      !follows_format_1(table->options) &&
      (*column->code || tally->quoted_na || tally->unquoted_words) &&
      mn_is_among_codes(na, &tally->spellings.list))
    memcpy(code, na, sizeof code);
  bool changed = strcmp(code, column->code) != 0;
  memcpy(column->code, code, sizeof code);
  return changed;
}

/* As written, but with a point, and without any formatting. */
static Status name_class(const char *spelling, Number number, char **name) {
  bool plain = !spelling[strspn(spelling, "+-.,0123456789eE")] && !number.formatted;
  if (!plain && number.value == rint(number.value))
    return mn_format(name, "%.0f", number.value);
  TRY(mn_format(name, "%s", spelling));
  char *comma = strchr(*name, ',');
  if (comma && plain)
    *comma = '.';
  return MINNOW_OK;
}

Status mn_table_merge_numbers(const Table *table, const Column *column, Names *classes,
                              int32_t *places, bool *whole) {
  const Names *spellings = &column->tally.spellings.list;
  NameSet values = {0};
  Status status = ALLOCATE(classes->names, spellings->count);
  *whole = true;
  for (size_t i = 0; !status && i < spellings->count; i++) {
    const char *key = spellings->names[i];
    char bits[24];
    Number number;
    bool numeric = mn_cell_number(cell_of(key), table->records.mark, &number);
    *whole &= !numeric || number.value == rint(number.value);
    if (numeric && fabs(number.value) < 0x1p53) { /* past that, a double merges integers */
      uint64_t word;
      memcpy(&word, &(double){number.value + 0}, sizeof word);
      snprintf(bits, sizeof bits, "\n%llx", (unsigned long long)word);
      key = bits;
    }
    status = mn_name_set_add(&values, key, strlen(key), &places[i]);
    if (status || values.list.count == classes->count)
      continue;
    char **name = &classes->names[classes->count++];
    status = numeric ? name_class(spellings->names[i], number, name) : mn_format(name, "%s", key);
  }
  mn_name_set_release(&values);
  return status;
}

/* Sets `many` if a target's numbers are values to regress on. */
static Status count_classes(const Table *table, Column *column) {
  enum { MOST_SPELLINGS = 50 }; /* of one number */
  size_t spellings = column->tally.spellings.list.count;
  bool asked = mn_option_is(table->options, OPTION_LOSS, "cross-entropy"), whole;
  bool labels =
      mn_name_means(column->about.name, NAMES_A_CLASS) && !follows_format_1(table->options);
  size_t most = asked ? SIZE_MAX / MOST_SPELLINGS : FEW_CLASSES;
  if (labels) /* which come again, in all the rows if not in the first */
    most = max_size(most, table->ended ? min_size(table->rows / 2, MAX_CLASSES) : MAX_CLASSES);
  if (spellings - column->tally.distinct_words > most * MOST_SPELLINGS)
    return column->many = true, MINNOW_OK;
  Names classes = {0};
  int32_t *places;
  TRY(ALLOCATE(places, spellings));
  Status status = mn_table_merge_numbers(table, column, &classes, places, &whole);
  column->many = !status && (!whole || classes.count > most);
  mn_names_release(&classes);
  free(places);
  return status;
}

/* Where no number proves it, the mark is the training table's. Failing that, 1,234 has a decimal
 * comma between semicolons and else groups digits. */
static Mark likelier_mark(const Table *table) {
  size_t proofs[2] = {0}, commas = 0;
  for (const Column *column = table->columns; column < table->columns + table->width; column++)
    if (!column->about.categorical) {
      proofs[POINT] += column->tally.proofs[POINT];
      proofs[COMMA] += column->tally.proofs[COMMA];
      commas += column->tally.doubts[COMMA];
    }
  if (proofs[POINT] || proofs[COMMA])
    return proofs[COMMA] > proofs[POINT] ? COMMA : POINT;
  if (table->schema && table->schema->decimal && !table->frame)
    return table->schema->decimal == DECIMAL_COMMA ? COMMA : POINT;
  return commas && table->records.separator.one == ';' ? COMMA : POINT;
}

/* From the words that were sampled, by a margin of many standard deviations. */
static bool surely_holds_ids(const Column *column) {
  const Tally *tally = &column->tally;
  return !tally->numbers && tally->distinct_words >= 500 &&
         (size_t)tally->distinct_words * THINNING > tally->words - tally->words / 4;
}

void mn_table_thin_ids(Table *table) {
  for (Column *column = table->columns; column < table->columns + table->width; column++)
    column->thinned =
        column->role == ROLE_INPUT && !column->fixed && !column->tally.numbers &&
        column->tally.distinct_words > column->tally.words - column->tally.words / 10 &&
        !mn_table_may_be_dates(table, column);
}

Status mn_table_revise(Table *table, bool *changed) {
  Column *end = table->columns + table->width;
  for (Column *column = table->columns; column < end; column++)
    if (!column->fixed) /* a model's classes may be words, however many of them are numbers */
      column->about.categorical =
          holds_codes(table, &column->tally) ||
          (table->guide ? column->tally.words > 0 : holds_text(&column->tally));
  Mark mark = table->mark_settled ? table->records.mark : likelier_mark(table);
  bool remarked = *changed = mark != table->records.mark;
  table->records.mark = mark;
  for (Column *column = table->columns; column < end; column++) {
    if (column->role != ROLE_INPUT && column->role != ROLE_TARGET && column->role != ROLE_WEIGHT)
      continue;
    bool tracks_units = !column->about.categorical && column->tally.unit == PERCENT;
    *changed |= revise_code(table, column) || (tracks_units && !column->tracks_units);
    column->tracks_units |= tracks_units;
    if (column->fixed)
      continue;
    if (remarked)
      column->many = false;
    else if (column->role == ROLE_TARGET && column->spelled && !column->about.categorical &&
             !table->guide)
      TRY(count_classes(table, column));
    if (column->thinned && !surely_holds_ids(column))
      column->thinned = false, *changed = true;
    bool spelled = column->about.categorical || (column->role == ROLE_TARGET && !column->many);
    *changed |= spelled != column->spelled;
    column->spelled = spelled;
  }
  return MINNOW_OK;
}

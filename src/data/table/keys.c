/* Turns the cells of --group's column into groups, and those of --time's into times. */
#include "data/table/dates.h"
#include "data/table/state.h"

#include <math.h>
#include <stdlib.h>

/* Of the kept column at `index`. It is rewritten in place without its padding. */
static Cell key_cell(const Table *table, size_t row, size_t index) {
  char *text = table->kept_cells.names[row * table->kept.count + index];
  Cell cell = trimmed(cell_of(text));
  memmove(text, cell.text, cell.length);
  text[cell.length] = 0;
  return mn_missing_flag(&table->missing, cell_of(text), table->records.mark);
}

/* Spellings that could be one value are one group, which errs on the honest side. So are all the
 * cells that are missing. */
static Status find_groups(const Table *table, NameSet *set, int32_t *groups) {
  size_t missing = 0;
  for (size_t row = 0; row < table->rows; row++) {
    Cell cell = key_cell(table, row, 0);
    char *key;
    missing += mn_cell_is_missing(cell);
    TRY(mn_name_key(mn_cell_is_missing(cell) ? "" : cell.text, SAME_VALUE, &key));
    Status status = mn_name_set_add(set, key, strlen(key), &groups[row]);
    free(key);
    TRY(status);
  }
  if (missing)
    NOTE(table, ": %zu row%s no value in %s, and so %s one group", missing,
         missing == 1 ? " has" : "s have", NAME_OF(column_at(table, &table->group, 0)),
         missing == 1 ? "is" : "are");
  return MINNOW_OK;
}

/* Returns the first row that is not a time in that order, or the number of rows. */
static size_t parse_times(const Table *table, bool numbers, DateOrder order, double *times) {
  for (size_t row = 0; row < table->rows; row++) {
    Cell cell = key_cell(table, row, table->group.count);
    Number number;
    if (numbers ? !mn_cell_number(cell, table->records.mark, &number) || isinf(number.value)
                : cell.missing || !mn_parse_time(cell.text, order, &times[row]))
      return row;
    times[row] = numbers ? number.value : times[row];
  }
  return table->rows;
}

/* Whether one[rows] and other[rows] put the rows in the same order. */
static Status agree_in_order(const double *one, const double *other, size_t rows, bool *agree) {
  double(*pairs)[2];
  TRY(ALLOCATE(pairs, rows));
  for (size_t row = 0; row < rows; row++)
    pairs[row][0] = one[row], pairs[row][1] = other[row];
  qsort(pairs, rows, sizeof *pairs, compare_doubles);
  *agree = true;
  for (size_t i = 1; i < rows; i++)
    *agree &= pairs[i - 1][1] <= pairs[i][1];
  free(pairs);
  return MINNOW_OK;
}

static double span_of(const double *times, size_t rows) {
  double first = INFINITY, last = -INFINITY;
  for (size_t row = 0; row < rows; row++)
    first = fmin(first, times[row]), last = fmax(last, times[row]);
  return last - first;
}

/* What makes a time's order doubtful, or NULL. A time of day alone may pass midnight, and a
 * zero-padded number may be a date such as 01.2023 or 09012023. */
static const char *doubt_about(const char *text, bool number) {
  if (number)
    return *text == '0' && is_digit(text[1]) ? "zero-padded numbers that may be dates" : NULL;
  if (mn_starts_clock(text))
    return "times with no date";
  return mn_may_lack_year(text) ? "dates that may have no year" : NULL;
}

/* Doubtful times are taken as they stand only if the rows are in their order. */
static Status check_doubtful(const Table *table, const double *times, bool numbers) {
  bool sorted = true;
  const char *doubt = NULL;
  for (size_t row = 0; row < table->rows; row++) {
    sorted &= !row || times[row - 1] <= times[row];
    if (!doubt)
      doubt = doubt_about(key_cell(table, row, table->group.count).text, numbers);
  }
  return sorted || !doubt
             ? MINNOW_OK
             : BAD(table->file,
                   ": %s has %s, so --time cannot be sure of their order; write them as 2024-12-31 "
                   "23:59, or sort the table and give --time rows",
                   NAME_OF(column_at(table, &table->time, 0)), doubt);
}

/* other[rows] is room to work in. Days misread as years spread over decades, so the year is taken
 * to come first only if that brings the dates closer together. */
static Status find_times(const Table *table, double *times, double *other) {
  const Column *column = column_at(table, &table->time, 0);
  size_t rows = table->rows, reached = parse_times(table, true, DAY_FIRST, times);
  if (reached == rows)
    return check_doubtful(table, times, true);
  bool found = false, agree = true;
  for (DateOrder order = DAY_FIRST; agree && order <= YEAR_FIRST; order++) {
    size_t parsed = parse_times(table, false, order, found ? other : times);
    reached = max_size(reached, parsed);
    if (parsed == rows && found &&
        (order != YEAR_FIRST || span_of(other, rows) < span_of(times, rows)))
      TRY(agree_in_order(times, other, rows, &agree));
    found |= parsed == rows;
  }
  if (!found)
    return BAD(table->file,
               ", row %zu, %s: %s is not a date or a number like those above it, so --time cannot "
               "place the row; correct it, or sort the table and give --time rows",
               reached + 1, NAME_OF(column),
               mn_cell_text(key_cell(table, reached, table->group.count)).text);
  return agree ? check_doubtful(table, times, false)
               : BAD(table->file,
                     ": the dates in %s may have the day first, the month or the year; write them "
                     "as 2024-12-31, or sort the table and give --time rows",
                     NAME_OF(column));
}

Status mn_table_fill_keys(const Table *table, minnow_data *data) {
  if (table->group.count) {
    NameSet set = {0};
    TRY(ALLOCATE(data->groups, table->rows));
    Status status = find_groups(table, &set, data->groups);
    mn_name_set_release(&set);
    TRY(status);
  }
  if (!table->time.count)
    return MINNOW_OK;
  double *other;
  TRY(ALLOCATE(data->times, table->rows));
  TRY(ALLOCATE(other, table->rows));
  Status status = find_times(table, data->times, other);
  free(other);
  return status;
}

/* Finds the inputs that hold dates or times, and turns their cells into seconds. They are scanned
 * as text, or if they are like 20241231 as numbers. */
#include "data/table/dates.h"
#include "data/table/state.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* The seconds that a column's spellings stand for. */
typedef struct {
  double *seconds;   /* [spellings] */
  DateOrder order;   /* ORDER_UNKNOWN if it makes no difference */
  const char *stray; /* a spelling that is no date, or NULL */
  size_t line;       /* where that first comes */
  bool ambiguous;    /* they could be in two orders */
} Reading;

/* Returns the first spelling that is no date in that order, or their number. */
static size_t parse_all(const Names *spellings, DateOrder order, double *seconds, double *span) {
  double first = INFINITY, last = -INFINITY;
  for (size_t i = 0; i < spellings->count; i++) {
    if (!strcmp(spellings->names[i], "NaT")) /* as pandas prints a missing one */
      seconds[i] = NAN;
    else if (!mn_parse_local_time(spellings->names[i], order, &seconds[i]))
      return i;
    first = fmin(first, seconds[i]), last = fmax(last, seconds[i]);
  }
  *span = last - first;
  return spellings->count;
}

/* Tries the `known` order, or every one. Days misread as years spread over decades, so the year
 * could come first only if that brings the dates closer together, or the training rows showed no
 * order. Free the seconds even after a failure. */
static Status read_dates(const Names *spellings, const Field *field, Reading *reading) {
  const DateOrder known = field ? field->order : ORDER_UNKNOWN;
  const size_t count = spellings->count, bytes = count * sizeof(double);
  TRY(ALLOCATE(reading->seconds, 2 * count));
  double *other = reading->seconds + count, chosen_span = 0, span = 0;
  size_t reached = 0, fits = 0;
  bool either = false; /* the day and the month may change places */
  for (DateOrder order = DAY_FIRST; order < ORDER_UNKNOWN; order++) {
    if (known != ORDER_UNKNOWN && order != known)
      continue;
    size_t parsed = parse_all(spellings, order, fits ? other : reading->seconds, &span);
    reached = max_size(reached, parsed);
    if (parsed < count)
      continue;
    if (!fits++)
      reading->order = order, chosen_span = span;
    else if (!memcmp(other, reading->seconds, bytes))
      either |= order == MONTH_FIRST;
    else
      reading->ambiguous |= order != YEAR_FIRST || span < chosen_span || field;
  }
  reading->stray = fits ? NULL : spellings->names[reached];
  reading->order = either ? ORDER_UNKNOWN : reading->order;
  return MINNOW_OK;
}

static void take_seconds(Table *table, size_t input, const Reading *reading) {
  Column *column = column_at(table, &table->inputs, input);
  for (double *cell = table->cells + input, *end = cell + table->rows * table->inputs.count;
       cell < end; cell += table->inputs.count)
    if (!isnan(*cell))
      *cell = reading->seconds[(size_t)*cell];
  column->is_date = true;
  column->order = reading->order;
}

static bool is_time_text(const char *text) {
  const char *colon = strchr(text, ':');
  if (mn_starts_clock(text))
    return is_digit(colon[1]) && is_digit(colon[2]);
  return mn_is_date(text) || is_day_or_month(text);
}

bool mn_table_may_be_dates(const Table *table, const Column *column) {
  const minnow_options *options = table->options;
  bool wanted = mn_option_given(options, OPTION_DATES) ? mn_option_is(options, OPTION_DATES, "yes")
                                                       : mn_wants_table_preset(options);
  return wanted && !table->guide && !column->fixed &&
         (!column->about.categorical || mn_most_are(&column->tally.spellings.list, is_time_text));
}

static bool parse_digits(double number, double *seconds) {
  char text[16];
  if (!(number >= 1e7 && number < 1e8) || number != floor(number))
    return false;
  snprintf(text, sizeof text, "%d", (int)number);
  return mn_parse_time(text, YEAR_FIRST, seconds);
}

static void try_numbers(Table *table, size_t input) {
  Column *column = column_at(table, &table->inputs, input);
  double *first = table->cells + input, *end = first + table->rows * table->inputs.count;
  for (const double *cell = first; cell < end; cell += table->inputs.count)
    if (!isnan(*cell) && !parse_digits(*cell, &(double){0}))
      return;
  for (double *cell = first; cell < end; cell += table->inputs.count)
    parse_digits(*cell, cell);
  column->is_date = column->tally.numbers;
  column->order = ORDER_UNKNOWN;
}

/* A scan keeps no line for each spelling, so this reads the part again. */
static Status find_stray(Table *table, size_t input, Reading *reading) {
  Records *records = &table->records;
  const Place next = records->next;
  const size_t column = table->inputs.at[input];
  records->next = table->start;
  for (size_t row = 0; !reading->line && (!table->frame || row < table->rows); row++) {
    TRY(table->frame ? mn_frame_read_row(table, table->frame_rows.at[row], true)
                     : mn_records_next(records));
    if (!records->count)
      return mn_text_changed(&records->text);
    if (records->count >= table->width && has_text(trimmed(records->cells[column]), reading->stray))
      reading->line = records->start.line;
  }
  records->next = next;
  return MINNOW_OK;
}

static Status refuse(const Table *table, size_t input, const Reading *reading) {
  const Column *column = column_at(table, &table->inputs, input);
  if (reading->stray)
    return BAD(
        table->file,
        ", %s %zu, %s: \"%s\" is not a date or a time like those of the training rows; write it as "
        "2024-12-31 23:59, or if it stands for a missing cell, name it in --missing",
        line_word(table), reading->line, NAME_OF(column), mn_excerpt(reading->stray).text);
  return BAD(table->file,
             ": the dates in %s may have the day first, the month or the year; write them as "
             "2024-12-31",
             NAME_OF(column));
}

/* A new model does without dates that cannot be read. */
static void leave_out(const Table *table, size_t input, const Reading *reading) {
  Column *column = column_at(table, &table->inputs, input);
  column->role = ROLE_LEFT_OUT;
  if (reading->stray)
    NOTE(table,
         ": %s is left out, as it holds dates but also \"%s\" in %s %zu; correct that, or if it "
         "stands for a missing cell, name it in --missing",
         NAME_OF(column), mn_excerpt(reading->stray).text, line_word(table), reading->line);
  else
    NOTE(table,
         ": %s is left out, as its dates may have the day first, the month or the year; write them "
         "as 2024-12-31",
         NAME_OF(column));
}

static Status try_text(Table *table, size_t input, const Field *field) {
  Reading reading = {0};
  Status status =
      read_dates(&column_at(table, &table->inputs, input)->tally.spellings.list, field, &reading);
  if (!status && reading.stray)
    status = find_stray(table, input, &reading);
  if (!status && !reading.stray && !reading.ambiguous)
    take_seconds(table, input, &reading);
  else if (!status && field)
    status = refuse(table, input, &reading);
  else if (!status)
    leave_out(table, input, &reading);
  free(reading.seconds);
  return status;
}

Status mn_table_take_dates(Table *table) {
  for (size_t i = 0; i < table->inputs.count; i++) {
    const Column *column = column_at(table, &table->inputs, i);
    const Field *field = table->schema ? &table->schema->inputs[i] : NULL;
    if (field && field->is_date && mn_option_is(table->options, OPTION_DATES, "no"))
      return FAIL(MINNOW_BAD_USAGE, "the model takes the dates in %s; leave --dates out",
                  NAME_OF(column));
    if (field ? !field->is_date : !mn_table_may_be_dates(table, column) || column->thinned)
      continue;
    if (column->spelled)
      TRY(try_text(table, i, field));
    else
      try_numbers(table, i);
  }
  return MINNOW_OK;
}

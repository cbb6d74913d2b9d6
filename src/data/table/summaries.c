/* Finds the rows that sum up other rows: totals, subtotals and averages. */
#include "data/table/state.h"

#include <math.h>

enum {
  LONGEST_FOOTER = 8, /* rows */
  FEWEST_SUMMED = 5,  /* rows above a total that has no heading */
};
#define ROUNDING 2e-3 /* of a sum, when a spreadsheet saves only the digits that it shows */

typedef struct {
  size_t filled; /* of a row's numbers */
  size_t sums;   /* those that are the sum of two or more above them */
  size_t large;  /* those that are twice as large as any above them */
  size_t far;    /* those that are both */
} Sums;

static void check_column(const double *values, size_t stride, size_t first, size_t end, size_t row,
                         Sums *sums) {
  double sum = 0, largest = 0, value = values[row * stride];
  size_t terms = 0;
  for (size_t above = first; above < end; above++) {
    double term = values[above * stride];
    if (fabs(term) > 0)
      sum += term, largest = fmax(largest, fabs(term)), terms++;
  }
  bool adds_up = terms > 1 && fabs(value - sum) < ROUNDING * fabs(sum);
  sums->filled += !isnan(value);
  sums->sums += adds_up;
  sums->large += fabs(value) >= 2 * largest;
  sums->far += adds_up && fabs(value) >= 2 * largest;
}

/* Compares the numbers of `row` with the sums over the rows from `first` up to `end`. */
static Sums sums_in(const Table *table, size_t first, size_t end, size_t row) {
  Sums sums = {0};
  for (size_t i = 0; i < table->inputs.count; i++)
    if (!column_at(table, &table->inputs, i)->spelled)
      check_column(table->cells + i, table->inputs.count, first, end, row, &sums);
  for (size_t i = 0; i < table->targets.count; i++)
    if (!column_at(table, &table->targets, i)->spelled)
      check_column(table->truth + i, truth_width(table), first, end, row, &sums);
  return sums;
}

/* Whether nearly all of the first `count` headed rows add up the rows since the one before. */
static bool are_subtotals(const Table *table, size_t count) {
  size_t tried = 0, right = 0;
  for (size_t i = 0, first = 0; i < count; first = table->headed[i++].row + 1) {
    size_t row = table->headed[i].row;
    tried += row > first + 1;
    right += sums_in(table, first, row, row).sums > 0;
  }
  return right && 10 * right >= 9 * tried;
}

Status mn_table_find_summaries(Table *table) {
  const Headed *headed = table->headed;
  size_t count = table->headed_count, body = count, end = table->rows;
  while (body && headed[body - 1].row + 1 == end && count - body < LONGEST_FOOTER && end > 1)
    body--, end--;
  bool subtotals = are_subtotals(table, body), also_a_category = false, footer = false;
  for (size_t i = 0; i < count; i++)
    if (headed[i].heading == HEADING_SUMMARY)
      *(i >= body ? &footer : &also_a_category) |= headed[i].row > 0;
  for (size_t i = 0; i < count; i++) {
    size_t row = headed[i].row;
    bool summary = subtotals;
    if (i >= body)
      summary |= (footer && !also_a_category) || sums_in(table, 0, end, row).sums;
    else if (!row)
      summary |= sums_in(table, 1, end, row).sums > 0;
    if (summary)
      TRY(mn_selection_add(&table->summaries, headed[i].line));
  }
  if (end < table->rows || table->rows <= FEWEST_SUMMED)
    return MINNOW_OK;
  Sums last = sums_in(table, end - 1 - FEWEST_SUMMED, end - 1, end - 1);
  if (2 * last.large < last.filled) /* which spares nearly every table a pass over its cells */
    return MINNOW_OK;
  last = sums_in(table, 0, end - 1, end - 1);
  return last.far && 2 * last.far >= last.filled
             ? mn_selection_add(&table->summaries, table->last_row.line)
             : MINNOW_OK;
}

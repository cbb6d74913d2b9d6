/* Finds the rows that sum up other rows: totals, subtotals and averages. */
#include "data/table/state.h"

#include <math.h>

enum { FEWEST_SUMMED = 5 }; /* rows above a summary that has no heading */
#define ROUNDING 2e-3       /* of a sum, when a spreadsheet saves only the digits that it shows */
#define COINCIDENCE 1e-4    /* the most chance that a real row has of being taken for the means */

/* How a row's numbers compare with those of the rows that it might sum up. */
typedef struct {
  size_t filled;
  size_t sums;   /* of two or more */
  size_t far;    /* sums that are twice as large as any of their terms */
  size_t means;  /* as far as their digits go */
  double chance; /* that a real row lies so near those means */
} Match;

/* Half of a number's last decimal place. */
static double rounding_of(double value) {
  double scale = 1;
  while (scale < 1e9 && fabs(value * scale - rint(value * scale)) > 1e-6)
    scale *= 10;
  return 0.501 / scale;
}

static void match_column(const double *values, size_t stride, size_t first, size_t end, size_t row,
                         Match *match) {
  double sum = 0, lowest = INFINITY, highest = -INFINITY, value = values[row * stride];
  size_t count = 0, terms = 0;
  for (size_t above = first; above < end && !isnan(value); above++) {
    double term = values[above * stride];
    if (!isnan(term))
      sum += term, lowest = fmin(lowest, term), highest = fmax(highest, term);
    count += !isnan(term), terms += fabs(term) > 0;
  }
  bool adds_up = terms > 1 && fabs(value - sum) < ROUNDING * fabs(sum);
  match->filled += !isnan(value);
  match->sums += adds_up;
  match->far += adds_up && fabs(value) >= 2 * fmax(-lowest, highest);
  if (count > 1 && fabs(value - sum / (double)count) <= rounding_of(value))
    match->means++, match->chance *= fmin(1, 4 * rounding_of(value) / (highest - lowest));
}

/* Compares `row` with the rows from `first` up to `end`. Unless it is `thorough`, it stops once
 * too many numbers are neither a sum nor a mean, which spares most tables a pass over their cells.
 */
static Match match_row(const Table *table, size_t first, size_t end, size_t row, bool thorough) {
  enum { MOST_MISSES = 3 };
  Match match = {.chance = 1};
  size_t inputs = table->inputs.count;
  for (size_t i = 0; i < inputs + table->targets.count; i++) {
    if (!thorough && match.filled >= match.sums + match.means + MOST_MISSES && !match.far)
      break;
    if (i < inputs && !column_at(table, &table->inputs, i)->spelled)
      match_column(table->cells + i, inputs, first, end, row, &match);
    else if (i >= inputs && !column_at(table, &table->targets, i - inputs)->spelled)
      match_column(table->truth + i - inputs, truth_width(table), first, end, row, &match);
  }
  return match;
}

/* A row at the centre of a designed experiment has the means for its inputs, but has a class. */
static bool sums_up_unheaded(const Table *table, size_t row) {
  if (row < FEWEST_SUMMED)
    return false;
  Match match = match_row(table, 0, row, row, false);
  bool has_class = table->targets.count && column_at(table, &table->targets, 0)->spelled;
  return (match.far && 2 * match.far >= match.filled) ||
         (match.means == match.filled && match.chance < COINCIDENCE && !has_class);
}

static bool sums_up_headed(const Table *table, size_t first, size_t end, size_t row) {
  Match match = match_row(table, first, end, row, true);
  return match.sums || (match.means && 2 * match.means > match.filled && match.chance < 0.01);
}

/* Whether nearly all of the first `count` headed rows add up the rows since the one before. */
static bool are_subtotals(const Table *table, size_t count) {
  size_t tried = 0, right = 0;
  for (size_t i = 0, first = 0; i < count; first = table->headed[i++].row + 1) {
    size_t row = table->headed[i].row;
    tried += row > first + 1;
    right += match_row(table, first, row, row, true).sums > 0;
  }
  return right && 10 * right >= 9 * tried;
}

/* A word that heads several rows is a category, as the grade Average is. */
static bool is_sole_summary_word(const Table *table, const Headed *headed) {
  size_t count = 0;
  for (size_t i = 0; i < table->headed_count; i++)
    count += table->headed[i].word == headed->word;
  return headed->heading == HEADING_SUMMARY && count == 1;
}

/* The row of headed[index], or the end of the table after the last. */
static size_t headed_row(const Table *table, size_t index) {
  return index < table->headed_count ? table->headed[index].row : table->rows;
}

/* Extends the table's last run of headed rows upwards from headed[first], and returns its new
 * first. With `across_quartiles` it passes over the unheaded quartiles of pandas' describe(). */
static size_t extend_run(const Table *table, size_t first, bool across_quartiles) {
  enum { QUARTILES = 3 };
  for (; first; first--) {
    const Headed *above = &table->headed[first - 1];
    size_t gap = headed_row(table, first) - above->row - 1;
    bool quartiles = across_quartiles && gap == QUARTILES && first < table->headed_count &&
                     above->heading == HEADING_HINT && above[1].heading == HEADING_HINT;
    if (!above->row || (gap && !quartiles) || above->row + LONGEST_FOOTER < table->rows)
      break;
  }
  return first;
}

/* Returns the first headed row of the footer, from `first` on, or their count if there is none. One
 * of a footer's headed rows shows by its word or its numbers that it is a summary. */
static size_t find_footer(const Table *table, size_t first) {
  const Headed *headed = table->headed;
  size_t count = table->headed_count;
  for (size_t start = first; start < count; start++)
    for (size_t i = start; i < count; i++)
      if (sums_up_headed(table, 0, headed[start].row, headed[i].row))
        return start;
  while (first < count && !is_sole_summary_word(table, &headed[first]))
    first++;
  return first;
}

Status mn_table_find_summaries(Table *table) {
  const Headed *headed = table->headed;
  size_t body = extend_run(table, table->headed_count, false);
  bool subtotals = are_subtotals(table, body);
  if (!subtotals)
    body = find_footer(table, extend_run(table, body, true));
  size_t end = headed_row(table, body);
  if (end && end == table->rows && sums_up_unheaded(table, end - 1))
    end--;
  for (size_t i = 0; i < body && headed[i].row < end; i++)
    if (subtotals || (!headed[i].row && sums_up_headed(table, 1, end, 0)))
      TRY(mn_selection_add(&table->summaries, headed[i].line));
  for (size_t row = end; row < table->rows; row++)
    TRY(mn_selection_add(&table->summaries, table->last_lines[row % LONGEST_FOOTER]));
  return MINNOW_OK;
}

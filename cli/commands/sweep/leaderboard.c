/* The best candidates of a sweep as a table that fits a screen, and a summary of the rest. */
#include "commands/sweep/sweep.h"

#include <inttypes.h>
#include <math.h>

enum { LINE_WIDTH = 100, GAP = 2, LEAST_WORDS = 14 };
enum { MOST_NAMES = 24 }; /* more could not fit, however short they were */

typedef enum { RANK, CANDIDATE, MEMBERS, VALUE, SEED, MEAN, SPREAD, FIGURE, EPOCHS } Kind;

typedef struct {
  Kind kind;
  size_t name;     /* of a VALUE */
  int set, metric; /* of a FIGURE or the MEAN */
  int width;       /* 0 if it is left out */
} Column;

typedef struct {
  const Sweep *sweep;
  size_t rows, count;
  int gap;
  Column columns[MOST_NAMES + 10];
} Leaderboard;

static Label metric_label(double value, int metric) {
  if (!isfinite(value))
    return label_of("-");
  if (value >= 1e5 || (value > 0 && value < 1e-3 && metric != METRIC_ERROR))
    return label_of("%.2e", value);
  return label_of("%.*f", value < 10 ? 5 : 5 - (int)log10(value), value);
}

static bool measure_is(const Sweep *sweep, const char *word) {
  return strstr(sweep->info->measure, word);
}

static size_t folds_trained(const Sweep *sweep) {
  return minnow_cursor_candidate(sweep->cursor, 0)->members;
}

static Label title_of(const Sweep *sweep, const Column *column) {
  static const char *const sets[] = {"Train", "Val", "Test"};
  static const char *const titles[] = {[RANK] = "Rank",
                                       [CANDIDATE] = "Candidate",
                                       [SEED] = "Seed",
                                       [SPREAD] = "Spread",
                                       [EPOCHS] = "Epochs"};
  if (column->kind == VALUE)
    return label_of("%s", minnow_sweep_name(sweep->handle, column->name));
  if (column->kind == MEMBERS)
    return label_of("Member%s", plural(folds_trained(sweep)));
  if (column->kind == MEAN || column->kind == FIGURE)
    return label_of("%s%s %s",
                    column->kind == MEAN && measure_is(sweep, "weighted") ? "Weighted " : "",
                    sets[column->set], metric_titles[column->metric]);
  return label_of("%s", titles[column->kind]);
}

static Label cell_of(const Sweep *sweep, const Column *column, size_t rank) {
  const minnow_candidate *candidate = minnow_cursor_candidate(sweep->cursor, rank);
  Members members = members_of(sweep, candidate);
  double metric = metric_of(score_of(SCORES(candidate), column->set), column->metric);
  switch (column->kind) {
  case RANK:
    return label_of("%s%2zu", candidate->in_model ? "* " : "", rank + 1);
  case CANDIDATE:
    return label_of("%zu", candidate->id);
  case MEMBERS:
    return members.count > 1 ? label_of("%zu-%zu", members.first, members.first + members.count - 1)
                             : label_of("%zu", members.first);
  case VALUE:
    return label_of("%s", candidate->values[column->name]);
  case SEED:
    return label_of("%" PRIu64, candidate->seed);
  case MEAN:
    return candidate->diverged ? label_of("diverged") : metric_label(candidate->mean, METRIC_LOSS);
  case SPREAD:
    return metric_label(candidate->spread, METRIC_LOSS);
  case FIGURE:
    return metric_label(candidate->diverged ? NAN : metric, column->metric);
  default:
    return label_of("%.0f", members.epochs);
  }
}

static void add(Leaderboard *board, Column column) {
  column.width = title_of(board->sweep, &column).width;
  for (size_t rank = 0; rank < board->rows; rank++)
    column.width = (int)fmax(column.width, cell_of(board->sweep, &column, rank).width);
  board->columns[board->count++] = column;
}

static void choose_columns(Leaderboard *board) {
  const Sweep *sweep = board->sweep;
  int set = ranked_set(sweep);
  int metric = second_metric(&sweep->columns);
  int measure = measure_is(sweep, "RMSE") ? METRIC_RMSE : METRIC_LOSS;
  add(board, (Column){.kind = RANK});
  if (sweep->info->folds > 1) /* else it is the member's id */
    add(board, (Column){.kind = CANDIDATE});
  add(board, (Column){.kind = MEMBERS});
  for (size_t i = 0; i < sweep->names && i < MOST_NAMES; i++)
    add(board, (Column){.kind = VALUE, .name = i});
  if (sweep->info->seeds > 1)
    add(board, (Column){.kind = SEED});
  add(board, (Column){.kind = MEAN, .set = set, .metric = measure});
  if (folds_trained(sweep) > 1)
    add(board, (Column){.kind = SPREAD});
  if (metric != measure)
    add(board, (Column){.kind = FIGURE, .set = set, .metric = metric});
  if (sweep->columns.has_set[SET_TEST]) {
    add(board, (Column){.kind = FIGURE, .set = SET_TEST});
    add(board, (Column){.kind = FIGURE, .set = SET_TEST, .metric = metric});
  }
  add(board, (Column){.kind = EPOCHS});
}

static int excess(const Leaderboard *board) {
  int width = -board->gap;
  for (const Column *column = board->columns; column < board->columns + board->count; column++)
    width += column->width ? column->width + board->gap : 0;
  return width - LINE_WIDTH;
}

/* Narrows the widest of the swept names' columns. Returns false if none can be. */
static bool narrow(Leaderboard *board) {
  Column *widest = NULL;
  for (Column *column = board->columns; column < board->columns + board->count; column++)
    if (column->kind == VALUE && column->width > (widest ? widest->width : LEAST_WORDS))
      widest = column;
  return widest && widest->width--;
}

/* Fits the table to the screen, least useful parts out first. Returns the swept names kept. */
static size_t fit(Leaderboard *board) {
  size_t names = board->sweep->names < MOST_NAMES ? board->sweep->names : MOST_NAMES;
  Column *end = board->columns + board->count;
  board->gap -= excess(board) > 0;
  for (Column *column = board->columns; column < end && excess(board) > 0; column++)
    if (column->kind == CANDIDATE || (column->kind == FIGURE && column->metric == METRIC_LOSS))
      column->width = 0;
  while (excess(board) > 0 && narrow(board))
    continue;
  for (Column *column = end - 1; column > board->columns && excess(board) > 0; column--)
    if (column->kind == VALUE)
      column->width = 0, names--;
  return names;
}

/* Prints a row of the table; row 0 is the titles. */
static void print_row(const Leaderboard *board, size_t row) {
  for (const Column *column = board->columns; column < board->columns + board->count; column++) {
    if (!column->width)
      continue;
    Label whole = row ? cell_of(board->sweep, column, row - 1) : title_of(board->sweep, column);
    Label cell = label(whole.text, column->width);
    printf("%*s%s", column->width - cell.width + (column->kind == RANK ? 0 : board->gap), "",
           cell.text);
  }
  putchar('\n');
}

static void print_rest(const Sweep *sweep, size_t rows) {
  size_t more = sweep->candidates - rows,
         undiverged = sweep->undiverged > rows ? sweep->undiverged - rows : 0;
  Label metrics = {0}, diverged = {0};
  if (undiverged) {
    double median =
        (mean_at(sweep, rows + (undiverged - 1) / 2) + mean_at(sweep, rows + undiverged / 2)) / 2;
    metrics = label_of(": median %s %s, worst %s", sweep->info->measure,
                       metric_label(median, METRIC_LOSS).text,
                       metric_label(mean_at(sweep, sweep->undiverged - 1), METRIC_LOSS).text);
  }
  if (more > undiverged)
    diverged = label_of("; %zu of them diverged", more - undiverged);
  if (more)
    say(stdout, "%zu more%s%s", more, metrics.text, diverged.text);
}

/* A percentage that is rounded to 0% only for none, and to 100% only for all. */
static Label percent_label(size_t part, size_t whole) {
  double tenths = round(1000.0 * (double)part / (double)whole);
  if (tenths == 0 && part)
    return label_of("<0.1%%");
  return tenths == 1000 && part < whole ? label_of(">99.9%%") : label_of("%g%%", tenths / 10);
}

static Label score_label(const Sweep *sweep, const minnow_score *score) {
  int metric = second_metric(&sweep->columns);
  return label_of("loss %s, %s %s", metric_label(score->loss, METRIC_LOSS).text,
                  metric == METRIC_ERROR ? "error" : "RMSE",
                  metric_label(metric_of(score, metric), metric).text);
}

void print_test_score(const Sweep *sweep, const minnow_score *score) {
  say(stdout, "Ensemble: %s, on %zu test row%s.", score_label(sweep, score).text, score->rows,
      plural(score->rows));
}

static void print_search(const Sweep *sweep) {
  const minnow_score *estimate = sweep->info->estimate;
  const size_t dropped = sweep->info->dropped;
  say(stdout, dropped ? "* In the model. %zu more %s dropped early." : "* In the model.", dropped,
      dropped == 1 ? "was" : "were");
  if (estimate)
    say(stdout, "Estimate: %s, on %zu held-out row%s that had no say in any choice.",
        score_label(sweep, estimate).text, estimate->rows, plural(estimate->rows));
}

static void print_closing(const Sweep *sweep) {
  Label best = {0}, error_free = {0};
  if (sweep->top > 1)
    best = label_of("* The best %zu make the model.", sweep->top);
  else if (sweep->top && sweep->candidates > 1)
    best = label_of("* The best makes the model.");
  if (sweep->info->seeds > 1 && sweep->candidates > 1 && sweep->columns.has_metric[METRIC_ERROR])
    error_free =
        label_of("%zu of %zu (%s) get no %s row wrong.", sweep->error_free, sweep->candidates,
                 percent_label(sweep->error_free, sweep->candidates).text,
                 ranked_set(sweep) == SET_TRAIN ? "training" : "validation");
  if (best.width || error_free.width)
    say(stdout, "%s%s%s", best.text, best.width && error_free.width ? " " : "", error_free.text);
}

void print_leaderboard(const Sweep *sweep) {
  Leaderboard board = {sweep,
                       sweep->candidates < LEADERBOARD_ROWS ? sweep->candidates : LEADERBOARD_ROWS,
                       .gap = GAP};
  choose_columns(&board);
  size_t hidden = sweep->names - fit(&board);
  progress_clear();
  for (size_t row = 0; row <= board.rows; row++)
    print_row(&board, row);
  print_rest(sweep, board.rows);
  (is_search(sweep->job) ? print_search : print_closing)(sweep);
  flush_results();
  if (hidden)
    say(stderr, "Note:   there is no room for the last %zu of the swept names; --json has them all",
        hidden);
}

/* Decides which inputs a new model is better without, and says what is doubtful about the rest. */
#include "data/table/dates.h"
#include "data/table/naming.h"
#include "data/table/sentinel.h"
#include "data/table/state.h"

#include <math.h>
#include <stdlib.h>

enum {
  MOST_NOTES = 20, /* about single columns */
  FEWEST_IDS = 10, /* in fewer rows, amounts and categories all differ too */
  WIDEST_GAP = 10, /* on average, between ids that no name points out */
};

#define USE_GROUP                                                                                  \
  "if the model is for new ones, --group with this column keeps each on one side of the split, "   \
  "for an honest score"
#define USE_TIME                                                                                   \
  "if the model is for later rows, --time with this column holds out the latest, for an honest "   \
  "score"

/* A column of whole numbers. All zero for one with a fraction. */
typedef struct {
  size_t filled, distinct;
  double lowest, highest;
  bool rising; /* from each row to the next */
  bool even;   /* sorted, they lie one step apart */
} Integers;

/* Unless `counted`, it gives up on numbers that are too spread out or too alike to be ids. */
static Status survey_integers(const Table *table, size_t input, bool counted, Integers *found) {
  const double *cells = table->cells + input;
  size_t width = table->inputs.count;
  double rows = (double)table->rows;
  Integers seen = {.lowest = INFINITY, .highest = -INFINITY, .rising = true, .even = true};
  *found = (Integers){0};
  for (size_t row = 0; row < table->rows; row++) {
    double cell = cells[row * width];
    if (isnan(cell))
      continue;
    seen.rising &= cell > seen.highest;
    seen.lowest = fmin(seen.lowest, cell), seen.highest = fmax(seen.highest, cell);
    seen.filled++;
    double span = seen.highest - seen.lowest + 1;
    bool may_be_ids = span >= (double)seen.filled && span <= WIDEST_GAP * rows;
    if (cell != rint(cell) || !(counted || may_be_ids))
      return MINNOW_OK;
  }
  double *sorted;
  TRY(ALLOCATE(sorted, seen.filled));
  for (size_t row = 0, at = 0; row < table->rows; row++)
    if (!isnan(cells[row * width]))
      sorted[at++] = cells[row * width];
  qsort(sorted, seen.filled, sizeof *sorted, compare_doubles);
  for (size_t i = 0; i < seen.filled; i++) { /* from 2^53 on, ids that differ may round alike */
    seen.distinct += !i || sorted[i] != sorted[i - 1] || sorted[i] >= 0x1p53;
    seen.even &= i < 2 || sorted[i] - sorted[i - 1] == sorted[1] - sorted[0];
  }
  free(sorted);
  *found = seen;
  return MINNOW_OK;
}

typedef enum { AMOUNTS, MAYBE_IDS, IDS } IdLikeness;

/* Integers that were handed out, as ids are, count in steps of 1, or never meet where so many
 * measurements would have tied often. Even steps of more than 1 are a grid. */
static bool are_handed_out(Integers found, bool first_column) {
  enum { TIES_IF_SORTED = 5, TIES = 15 };
  double span = found.highest - found.lowest + 1, filled = (double)found.filled;
  if (found.distinct < found.filled || found.even)
    return found.even && span == filled;
  return filled * filled / (2 * span) >= (found.rising && first_column ? TIES_IF_SORTED : TIES);
}

/* A coordinate, and a lone input, is what the target depends on. Amounts to predict may well depend
 * on any count, such as an atomic number. */
static IdLikeness id_likeness(const Table *table, const Column *column, Integers found) {
  const char *name = column->about.name;
  if (found.filled < FEWEST_IDS || 10 * found.distinct <= 9 * found.filled)
    return AMOUNTS;
  if (mn_name_means(name, NAMES_AN_ID))
    return IDS;
  if (table->inputs.count == 1 || mn_name_means(name, NAMES_A_COORDINATE))
    return AMOUNTS;
  if (mn_name_means(name, NAMES_A_COUNTER))
    return IDS;
  bool regression = table->targets.count && !column_at(table, &table->targets, 0)->spelled;
  return !are_handed_out(found, column->about.position == 1) ? AMOUNTS
         : regression                                        ? MAYBE_IDS
                                                             : IDS;
}

/* What becomes of an input, and what there is to say of it. */
typedef struct {
  bool left_out;
  const char *remark, *advice; /* each may be NULL */
} Decision;

static bool looks_like_groups(size_t distinct, size_t filled) {
  enum { FEWEST_GROUPS = 5 };
  return distinct >= FEWEST_GROUPS && 10 * distinct <= 9 * filled;
}

static Status decide_on_numbers(const Table *table, size_t input, Decision *decision) {
  const Column *column = column_at(table, &table->inputs, input);
  const char *name = column->about.name;
  bool id = mn_name_means(name, NAMES_AN_ID) || mn_name_means(name, NAMES_A_SUBJECT);
  Integers found;
  TRY(survey_integers(table, input, id || mn_name_means(name, NAMES_A_COUNTER), &found));
  IdLikeness likeness = id_likeness(table, column, found);
  if (likeness == IDS && !follows_format_1(table->options))
    *decision =
        (Decision){.left_out = true,
                   .remark = "is left out, as it holds ids or row numbers; --numbers keeps it"};
  else if (likeness == MAYBE_IDS)
    *decision = (Decision){.remark = "may hold row numbers, but is an input; --drop leaves it out",
                           .advice = USE_TIME};
  else if (id && looks_like_groups(found.distinct, found.filled))
    *decision = (Decision){.remark = "holds ids that repeat", .advice = USE_GROUP};
  else if (mn_name_means(name, NAMES_A_TIME))
    *decision = (Decision){.remark = "seems to hold times", .advice = USE_TIME};
  return MINNOW_OK;
}

static Decision decide_on_text(const Table *table, const Column *column) {
  const Tally *tally = &column->tally;
  const Names *spellings = &tally->spellings.list;
  const char *name = column->about.name;
  size_t filled = (size_t)tally->numbers + tally->words, distinct = spellings->count;
  bool many = distinct > FEW_CLASSES;
  const char *group = !column->thinned && looks_like_groups(distinct, filled) ? USE_GROUP : NULL;
  if (mn_most_are(spellings, mn_is_date))
    return (Decision){.left_out = true,
                      .remark =
                          "is left out, as it holds dates; --dates yes takes their month, weekday "
                          "and hour, and --text takes them for categories",
                      .advice = USE_TIME};
  if (!follows_format_1(table->options) &&
      (mn_some_are(spellings, mn_is_contact) || (many && mn_name_means(name, NAMES_A_CONTACT))))
    return (Decision){.left_out = true,
                      .remark =
                          "is left out, as its addresses identify people; --text keeps it, and "
                          "writes them into the model",
                      .advice = group};
  if (column->thinned || is_nearly_unique(tally))
    return (Decision){
        .left_out = true,
        .remark = !tally->words && tally->padded
                      ? "is left out, as its zero-padded codes nearly all differ; --numbers keeps "
                        "it as amounts"
                  : mn_most_are(spellings, mn_is_measure)
                      ? "is left out, as nearly all its text differs; if it holds numbers, write "
                        "them without their units; --text keeps it"
                      : "is left out, as nearly all its text differs, like names or ids; --text "
                        "keeps it",
        .advice = tally->words ? group : NULL};
  if (mn_most_are(spellings, is_day_or_month))
    return (Decision){.remark = "seems to hold times", .advice = USE_TIME};
  if (group && (mn_name_means(name, NAMES_AN_ID) || mn_name_means(name, NAMES_A_SUBJECT) ||
                (many && tally->words && mn_most_are(spellings, mn_is_serial))))
    return (Decision){.remark = "holds ids that repeat", .advice = group};
  if (column->fixed)
    return (Decision){0};
  if (!tally->words && tally->padded)
    return (Decision){.remark =
                          "has zero-padded numbers, so it is taken for codes; --numbers takes "
                          "it for amounts"};
  if (tally->numbers - tally->addresses > tally->words / 10)
    return (Decision){.remark = "mixes numbers with words, so all are taken for categories; if the "
                                "words stand for missing values, name them in --missing"};
  if (mn_may_have_units(spellings))
    return (Decision){.remark =
                          "looks like numbers with a unit, but is taken for categories; to use "
                          "the numbers, write them without their units"};
  return (Decision){0};
}

static Status decide_on(const Table *table, size_t input, Decision *decision) {
  const Column *column = column_at(table, &table->inputs, input);
  *decision = (Decision){0};
  if (column->role == ROLE_LEFT_OUT)
    *decision = (Decision){.left_out = true};
  else if (column->is_date)
    *decision = (Decision){
        .remark = "holds dates or times, so its month, weekday and hour are inputs if they vary",
        .advice = USE_TIME};
  else if (!column->tally.numbers && !column->tally.words)
    *decision = (Decision){.left_out = true, .remark = "is left out, as it has no values"};
  else if (column->named)
    return MINNOW_OK;
  else if (column->about.categorical)
    *decision = decide_on_text(table, column);
  else
    TRY(decide_on_numbers(table, input, decision));
  bool split_is_given = mn_option_given(table->options, OPTION_GROUP) ||
                        mn_option_given(table->options, OPTION_TIME) ||
                        mn_option_given(table->options, OPTION_VALIDATION_DATA) ||
                        (table->frame && (table->frame->groups || table->frame->times));
  if (split_is_given && decision->advice)
    *decision = (Decision){.left_out = decision->left_out,
                           .remark = decision->left_out ? decision->remark : NULL};
  return MINNOW_OK;
}

/* An input's sentinel does less harm than a target's, and may well be what the model is to see. */
static bool has_sentinel(const Table *table, size_t input, Sentinel *sentinel) {
  const Column *column = column_at(table, &table->inputs, input);
  return column->role == ROLE_INPUT && !column->spelled && !column->named && !column->is_date &&
         table->inputs.count * table->rows < MOST_SEARCHED_CELLS &&
         mn_find_sentinel(table->cells + input, table->inputs.count, table->rows, sentinel) &&
         sentinel->repeats_a_digit && sentinel->count > 1;
}

Status mn_table_choose_inputs(Table *table) {
  size_t notes = 0, left = 0;
  for (size_t i = 0; i < table->inputs.count; i++) {
    Column *column = column_at(table, &table->inputs, i);
    Decision decision;
    Sentinel sentinel;
    TRY(decide_on(table, i, &decision));
    column->role = decision.left_out ? ROLE_LEFT_OUT : ROLE_INPUT;
    left += !decision.left_out;
    if (decision.left_out && table->time.count && *table->time.at == table->inputs.at[i])
      continue;
    if (decision.remark && notes++ < MOST_NOTES)
      NOTE(table, ": %s %s%s%s", NAME_OF(column), decision.remark, decision.advice ? "; " : "",
           decision.advice ? decision.advice : "");
    if (has_sentinel(table, i, &sentinel) && notes++ < MOST_NOTES)
      NOTE(table,
           ": %s has %s in %zu rows, far from its other values; if that marks a missing cell, "
           "give --missing %s",
           NAME_OF(column), mn_spell_number(sentinel.value).text, sentinel.count,
           mn_spell_number(sentinel.value).text);
  }
  if (notes > MOST_NOTES)
    NOTE(table, ": there are such notes on %zu more columns; %zu of %zu inputs are left",
         notes - MOST_NOTES, left, table->inputs.count);
  if (!left)
    return BAD(table->file, " has no column left for an input: each is empty, or holds dates, ids "
                            "or nearly unique text, which --text or --numbers would keep");
  return MINNOW_OK;
}

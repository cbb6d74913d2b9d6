/* Decides whether a table's first row names its columns, and names them. */
#include "data/table/state.h"

#include <stdlib.h>

enum {
  SAMPLE_CELLS = 1 << 18,
  /* How many numbers in a row must count up by one, or rise, before that is no chance: */
  SHORTEST_RUN = 2,   /* beside another sign of a header */
  TELLING_RUN = 3,    /* to raise a doubt alone */
  CONVINCING_RUN = 5, /* to settle it alone; numbers that only rise need this and another sign */
  TELLING_RISE = 8,   /* for those to raise a doubt alone, as 1 in 40,320 random rows does */
  /* The years that people head columns with: */
  FIRST_YEAR = 1800,
  LAST_YEAR = 2100,
};

/* A column's first cell, and what is below it. */
typedef struct {
  size_t numbers, words, recurrences;
  bool fractions;
} Below;

typedef struct {
  const Table *table;
  const Names *first; /* the table's */
  Below *below;       /* [width] */
  size_t rows;        /* below the first */
  size_t copies;      /* of the first, among them */
  size_t line;
  /* Of the schema's, those that are in the first row: */
  size_t names, numerals; /* of columns, that are words or else numbers */
  size_t categories;      /* that are words */
  bool all_numerals;      /* each input has a number for a name, and is there */
} Evidence;

static Cell first_cell(const Evidence *evidence, size_t column) {
  return mn_missing_flag(&evidence->table->missing, cell_of(evidence->first->names[column]),
                         evidence->table->records.mark);
}

static Status copy_first_row(Table *table, Names *first) {
  TRY(mn_records_next(&table->records));
  TRY(ALLOCATE(first->names, table->width));
  for (size_t shift = table->unnamed_first; first->count < table->width; first->count++) {
    size_t index = first->count - shift;
    Cell cell = index < table->records.count ? trimmed(table->records.cells[index]) : cell_of("");
    TRY(ALLOCATE(first->names[first->count], cell.length + 1));
    memcpy(first->names[first->count], cell.text, cell.length);
  }
  return MINNOW_OK;
}

static Status look_below(Table *table, Evidence *evidence) {
  Records *records = &table->records;
  TRY(ALLOCATE(evidence->below, table->width));
  for (size_t cells = 0; evidence->rows < SAMPLE_ROWS && cells < SAMPLE_CELLS;) {
    TRY(mn_records_next(records));
    if (!records->count)
      break;
    cells += records->used ? table->width : 0;
    if (!records->used || records->count < table->width)
      continue;
    evidence->rows++;
    evidence->copies += repeats_first_row(table);
    for (size_t i = 0; i < table->width; i++) {
      Cell cell = trimmed(records->cells[i]);
      Below *below = &evidence->below[i];
      Number number;
      if (mn_cell_number(cell, POINT, &number) || mn_cell_number(cell, COMMA, &number)) {
        below->numbers++;
        below->fractions |= number.proof != PROVES_NOTHING;
      } else if (!mn_cell_is_missing(cell)) {
        below->words++;
        below->recurrences += has_text(cell, table->first.names[i]);
      }
    }
  }
  return MINNOW_OK;
}

/* Counts what the first row has of the schema. */
static Status ask_schema(const Schema *schema, Evidence *evidence) {
  const Names *first = evidence->first;
  Names wanted = {0};
  NameSet cells = {0};
  int32_t *places = NULL, index;
  Status status = ALLOCATE(wanted.names, schema->input_count);
  for (size_t i = 0; !status && i < first->count; i++)
    status = mn_name_set_add(&cells, first->names[i], strlen(first->names[i]), &index);
  for (size_t i = 0; !status && i < schema->input_count; i++) {
    const Field *field = &schema->inputs[i];
    if (field->about.name)
      wanted.names[wanted.count++] = (char *)field->about.name;
    for (size_t j = 0; j < field->categories.count; j++) {
      const char *category = field->categories.names[j];
      evidence->categories +=
          mn_name_set_find(&cells, category, strlen(category)) != NAME_UNKNOWN &&
          !mn_cell_is_number(cell_of(category));
    }
  }
  if (!status && !(status = ALLOCATE(places, wanted.count)))
    status = mn_names_match(&cells.list, &wanted, places);
  for (size_t i = 0; !status && i < wanted.count; i++)
    if (places[i] != NAME_UNKNOWN)
      ++*(mn_cell_is_number(cell_of(wanted.names[i])) ? &evidence->numerals : &evidence->names);
  evidence->all_numerals = evidence->numerals == schema->input_count;
  free(places);
  free(wanted.names);
  mn_name_set_release(&cells);
  return status;
}

/* The first row's cells, by what they are and what they stand over. */
typedef struct {
  size_t words_over_numbers, words_over_words, numbers, numbers_over_words, recurring, missing;
  bool counting, rising; /* its numbers go up by one, or at all */
  bool fractions;        /* are below its numbers */
  double start;
} Findings;

static bool is_numeric(const Below *below) {
  return below->numbers > below->words;
}

static Findings weigh(const Evidence *evidence) {
  Findings found = {.counting = true, .rising = true};
  double previous = 0;
  for (size_t i = 0; i < evidence->first->count; i++) {
    Cell cell = first_cell(evidence, i);
    const Below *below = &evidence->below[i];
    bool numeric = is_numeric(below);
    Number number;
    if (mn_cell_number(cell, POINT, &number) || mn_cell_number(cell, COMMA, &number)) {
      if (!found.numbers++)
        found.start = number.value;
      found.counting &= !number.proof && number.value == found.start + (double)found.numbers - 1;
      found.rising &= found.numbers == 1 || number.value > previous;
      found.numbers_over_words += below->words && !below->numbers;
      found.fractions |= below->fractions;
      previous = number.value;
    } else if (mn_cell_is_missing(cell)) {
      found.missing += cell.length || (i && numeric);
    } else {
      found.recurring += below->recurrences > 0;
      /* Files that were joined repeat their header whole. */
      found.words_over_numbers += numeric && below->recurrences == evidence->copies;
      found.words_over_words += !numeric;
    }
  }
  return found;
}

typedef struct {
  bool header, sure;
} Guess;

/* Words above words name their columns, unless they behave as values: come again or are missing.
 * A model's only row is likelier one to predict from. */
static Guess guess_from_words(const Table *table, const Evidence *evidence, Findings found) {
  if (found.words_over_numbers)
    return (Guess){.header = true, .sure = true};
  if (!found.words_over_words || found.missing)
    return (Guess){.header = false, .sure = true};
  bool only_row = !evidence->rows;
  return (Guess){.header = !found.recurring && !(only_row && table->schema), .sure = only_row};
}

/* Whether the first row, with its numbers, differs in kind from the rows below. */
static bool stands_out(const Evidence *evidence, Findings found, bool years) {
  bool over_fractions = found.numbers >= TELLING_RUN && found.fractions;
  bool beside_label = years && found.words_over_words; /* country,2019,2020 */
  bool beside_index = !*evidence->first->names[0];
  return found.numbers_over_words || over_fractions || beside_label || beside_index ||
         found.numbers >= CONVINCING_RUN;
}

/* pandas numbers its columns from 0, and people head theirs with years. */
static bool numbers_are_names(const Evidence *evidence, Findings found) {
  bool years = found.start >= FIRST_YEAR && found.start <= LAST_YEAR;
  if (evidence->all_numerals) /* the model's own names need less to back them */
    return stands_out(evidence, found, years) || found.fractions || found.numbers >= TELLING_RUN;
  bool run = found.counting && found.numbers >= SHORTEST_RUN && (found.start == 0 || years);
  return run && evidence->rows && !found.recurring && stands_out(evidence, found, years);
}

static bool is_oddly_ordered(Findings found) {
  if (found.counting)
    return found.numbers >= (found.fractions ? SHORTEST_RUN : TELLING_RUN);
  return found.rising && found.numbers >= TELLING_RISE;
}

static Guess guess_from_numbers(const Evidence *evidence, Findings found) {
  if (numbers_are_names(evidence, found))
    return (Guess){.header = true, .sure = false};
  bool doubt = evidence->all_numerals || (evidence->rows && is_oddly_ordered(found));
  return (Guess){.header = false, .sure = !doubt};
}

/* Of a row with both words and numbers above numbers: whether it is no mere row with a slip. */
static bool mixture_is_names(const Evidence *evidence, Findings found) {
  bool ordered = (found.counting && found.numbers >= SHORTEST_RUN) ||
                 (found.rising && found.numbers >= CONVINCING_RUN);
  return found.words_over_numbers > found.numbers || evidence->all_numerals || ordered;
}

static Status refuse_mixture(const Table *table, const Evidence *evidence) {
  for (size_t i = 0;; i++) {
    Cell cell = first_cell(evidence, i);
    if (!mn_cell_is_number(cell) && !mn_cell_is_missing(cell) && is_numeric(&evidence->below[i]))
      return BAD(table->file,
                 ", line %zu, column %zu: %s is not a number, though others in its row and column "
                 "are; correct it or name it in --missing, or say whether the line names the "
                 "columns with --header yes or no",
                 evidence->line, i + 1, mn_cell_text(cell).text);
  }
}

static Status guess_header(Table *table, Evidence *evidence) {
  if (table->schema)
    TRY(ask_schema(table->schema, evidence));
  if (evidence->names || evidence->categories) {
    table->header = evidence->names >= evidence->categories;
    return MINNOW_OK;
  }
  TRY(look_below(table, evidence));
  Findings found = weigh(evidence);
  Guess guess;
  if (!found.numbers)
    guess = guess_from_words(table, evidence, found);
  else if (!found.words_over_numbers)
    guess = guess_from_numbers(evidence, found);
  else if (mixture_is_names(evidence, found))
    guess = (Guess){.header = true, .sure = false};
  else
    return refuse_mixture(table, evidence);
  table->header = guess.header;
  if (!guess.sure)
    NOTE(table, ": line %zu is taken for %s; if it is %s, use --header %s", evidence->line,
         table->header ? "the names of the columns" : "data", table->header ? "data" : "a header",
         table->header ? "no" : "yes");
  return MINNOW_OK;
}

/* A name that comes again gets a number, as in pandas: "a", "a.1", "a.2". */
Status mn_table_name_columns(Table *table) {
  const Names *first = &table->first;
  uint32_t *repeats;
  TRY(ALLOCATE(table->named, first->count));
  TRY(ALLOCATE(repeats, first->count));
  Status status = MINNOW_OK;
  bool noted = false;
  for (size_t i = 0; !status && i < first->count; i++) {
    char *name = first->names[i], *renamed = NULL;
    int32_t earlier = mn_name_set_find(&table->names, name, strlen(name)), index = earlier;
    while (!status && index != NAME_UNKNOWN) {
      free(renamed);
      if (!(status = mn_format(&renamed, "%s.%u", first->names[i], ++repeats[earlier])))
        index = mn_name_set_find(&table->names, name = renamed, strlen(renamed));
    }
    if (!status && *name &&
        !(status = mn_name_set_add(&table->names, name, strlen(name), &index))) {
      table->named[index] = i;
      table->columns[i].about.name = table->names.list.names[index];
      if (renamed && !noted)
        NOTE(table, ": column %zu has the name of column %zu, and so is called %s", i + 1,
             table->named[earlier] + 1, mn_cell_text(cell_of(name)).text);
      noted |= renamed != NULL;
    }
    free(renamed);
  }
  free(repeats);
  return status;
}

static Status read_header(Table *table, Evidence *evidence) {
  Place start = table->records.next;
  evidence->line = start.line;
  TRY(copy_first_row(table, &table->first));
  Place second = table->records.next;
  if (table->unnamed_first && mn_option_is(table->options, OPTION_HEADER, "no"))
    return mn_table_ragged(table, start.line, table->width - 1);
  table->header = table->unnamed_first || mn_option_is(table->options, OPTION_HEADER, "yes");
  if (!table->header && mn_option_is(table->options, OPTION_HEADER, "auto"))
    TRY(guess_header(table, evidence));
  table->records.next = table->header ? second : table->top;
  return table->header ? mn_table_name_columns(table) : MINNOW_OK;
}

Status mn_table_make_columns(Table *table) {
  TRY(ALLOCATE(table->columns, table->width + table->spare));
  for (size_t i = 0; i < table->width + table->spare; i++)
    table->columns[i].about.position = i + 1;
  return MINNOW_OK;
}

Status mn_table_read_header(Table *table) {
  TRY(mn_table_make_columns(table));
  Evidence evidence = {.table = table, .first = &table->first};
  Status status = read_header(table, &evidence);
  free(evidence.below);
  return status;
}

/* Finds a table's separator, its width and where it starts, from its first lines. */
#include "data/table/sample.h"

#include <stdlib.h>

static const Separator NONE = {'\n', '\n', false}, BLANKS = {' ', '\t', true};

/* ---- The separator ---- */

/* What a title counts for beside a row that does not fit. Titles are ordinary, but of two
 * separators the one that needs fewer should win. */
static const double WORDY_TITLE = 0.02, TITLES_PER_ROW_OVER_HEADER = 100;
/* Enough to beat no separator at all, so that the refusal names the limit. */
static const double TOO_WIDE_SCORE = 0.5;
/* Blanks stand inside cells too, so they have to win by more. */
static const double BLANKS_HANDICAP = 0.25;
/* Only breaks a tie, where the comma is said to be the decimal mark. */
static const double DECIMAL_COMMA_HANDICAP = 0.001;

/* An index column has no name, so one word may be lacking. */
static bool names_columns(const Sample *sample, const Line *line) {
  return !line->numbers && line->words + 1 >= sample->width;
}

/* A point for lines of one width, one for cells that are not words, one for words with no other
 * separator in them, and one for a header over numbers. */
static double score(const Sample *sample) {
  double lines = 0, fitting = 0, cells = 0, words = 0, mixed = 0, titles = 0;
  bool header = false, numbers = false;
  for (const Line *line = sample->lines; line < sample->lines + sample->count; line++) {
    if (line->comment)
      continue;
    bool fit = line->count == sample->usual || (fits(sample, line) && !lines);
    bool names = !lines && names_columns(sample, line) && !line->mixed && !line->glued;
    if (!lines && !fit) {
      bool may_be_row = line->numbers || line->glued;
      titles += may_be_row ? 1 : WORDY_TITLE;
      continue;
    }
    lines++;
    fitting += fit;
    header |= names;
    numbers |= fit && line->numbers;
    if (fit && !names)
      cells += (double)sample->width, words += (double)line->words, mixed += (double)line->mixed;
  }
  double cleanness = cells ? 2 - (words + mixed) / cells : 1;
  header &= numbers;
  if (header)
    titles /= TITLES_PER_ROW_OVER_HEADER;
  return lines ? fitting / (lines + titles) + cleanness + header : 0;
}

static bool has_one_input(const Table *table) {
  const Guide *guide = table->guide;
  return table->predicting && guide &&
         (table->schema ? table->schema->input_count : shape_size(guide->input)) == 1;
}

static Status guess_separator(Table *table, Place start, Sample *sample, Separator *best) {
  /* Likeliest first. */
  const Separator candidates[] = {{'\t', '\t', false},
                                  {';', ';', false},
                                  {'|', '|', false},
                                  {',', ',', false},
                                  {'\t', '\t', true},
                                  BLANKS,
                                  NONE};
  const Text *text = &table->records.text;
  double highest = 0;
  *best = NONE;
  for (size_t i = 0; i < COUNT(candidates); i++) {
    Separator separator = candidates[i];
    bool none = separator.one == NONE.one;
    bool absent = text->ended && !memchr(text->bytes, separator.one, text->size);
    if (none ? !has_one_input(table) : absent)
      continue;
    TRY(mn_sample_take(&table->records, start, separator, sample));
    double points = sample->usual > 1 || none ? score(sample)
                    : sample->too_wide        ? TOO_WIDE_SCORE
                                              : 0;
    if (!sample->count)
      return *best = separator, MINNOW_OK;
    points -= is_blanks(separator) ? BLANKS_HANDICAP : 0;
    if (separator.one == ',' && mn_option_is(table->options, OPTION_DECIMAL, "comma"))
      points -= DECIMAL_COMMA_HANDICAP;
    if (points > highest)
      highest = points, *best = separator;
  }
  return MINNOW_OK;
}

static Status parse_separator(const char *name, Separator *separator) {
  if (!strcmp(name, "tab") || !strcmp(name, "\\t"))
    name = "\t";
  if (!strcmp(name, "blanks") || !strcmp(name, " "))
    *separator = BLANKS;
  else if (strlen(name) == 1 && !(*name & 0x80) && !is_digit(*name) && !strchr("\"\r\n+-.", *name))
    *separator = (Separator){*name, *name, false};
  else
    return FAIL(MINNOW_BAD_USAGE,
                "--separator takes tab, blanks or one ASCII character that no number holds, such "
                "as ';', not %s",
                mn_cell_text(cell_of(name)).text);
  return MINNOW_OK;
}

/* Steps over Excel's first line, `sep=;`, and sets *name to what it says. */
static Status read_hint(Records *records, char *name) {
  const char *at = records->text.bytes;
  at += *at == '"';
  if (strncmp(at, "sep=", 4) || !at[4] || strchr("\"\r\n", at[4]) || at[4] & 0x80 ||
      !strchr("\"\r\n", at[5 + strspn(at + 5, (char[]){at[4], ' ', 0})]))
    return MINNOW_OK;
  *name = at[4];
  return mn_records_skip_line(records);
}

/* ---- Where the table starts ---- */

/* numpy.savetxt writes its header as the last comment above the rows. */
static bool is_commented_header(const Sample *sample, const Line *line) {
  return fits(sample, line) && line->words && !line[1].comment;
}

/* A spreadsheet pads a title with separators, so that it has the width of a row. The last line
 * stands for the rows: where they have numbers, a line that stops early after words is not one. */
static bool is_padded_title(const Sample *sample, const Line *line, bool above_header) {
  const Line *row = &sample->lines[sample->count - 1];
  if (!line->words || line->used >= sample->width)
    return false;
  if (line->used == 1)
    return above_header || row->starts_with_number;
  return above_header && row->numbers;
}

/* Whether a line of another width is a sentence, and not a broken row or header. Blanks cut a
 * sentence into any number of cells, and other separators into few. */
static bool is_prose(const Sample *sample, const Line *line, Separator separator) {
  bool wordy = line->words >= line->numbers, one_short = line->count + 1 == sample->width;
  bool half_empty = 2 * line->used <= sample->width;
  return wordy && !one_short && (is_blanks(separator) || half_empty);
}

/* Whether a line, which is not the last, is above the table. */
static bool is_title(const Table *table, const Sample *sample, const Line *line,
                     bool above_header) {
  if (line->comment)
    return above_header || !is_commented_header(sample, line);
  if (!line->count) /* it has a loose quote */
    return above_header;
  if (fits(sample, line))
    return is_padded_title(sample, line, above_header);
  if (line->words && (line->count == 1 || above_header))
    return true;
  return *text_at(&table->records.text, line->start) == '#' ||
         is_prose(sample, line, table->records.separator);
}

/* Whether the first cells of these lines could be R's row names: words or whole numbers, and each
 * unlike the one before. */
static Status are_row_names(Records *records, const Line *line, const Line *end, bool *names) {
  NameSet seen = {0};
  Status status = MINNOW_OK;
  for (*names = true; !status && *names && line < end; line++) {
    records->next = line->start;
    if (line->comment || !line->count || (status = mn_records_next(records)))
      continue;
    Cell cell = records->cells[0];
    size_t before = seen.list.count;
    int32_t index;
    Number number;
    status = mn_name_set_add(&seen, cell.text, cell.length, &index);
    *names = seen.list.count > before && !(mn_cell_number(cell, POINT, &number) && number.proof);
  }
  mn_name_set_release(&seen);
  return status;
}

/* One word and then an empty cell is likelier a title. */
static bool may_be_header(const Sample *sample, const Line *line) {
  size_t fewest_words = line->used < sample->width ? 2 : 1;
  return names_columns(sample, line) && line->words >= fewest_words;
}

/* The first line that may be a header, unless a full row comes before it; else the first of all. */
static const Line *find_header(const Sample *sample) {
  for (const Line *line = sample->lines; line < sample->lines + sample->count; line++) {
    if (line->comment || line->used > sample->width)
      continue;
    if (may_be_header(sample, line))
      return line;
    if (line->used == sample->width)
      break;
  }
  return sample->lines;
}

/* R's header has no cell for the row names. A lone word below a title is just more of the title. */
static bool may_be_short_header(const Sample *sample, const Line *line) {
  bool only_names = !line->comment && !line->numbers && line->used == line->count;
  bool lone_word_below_title = line->count <= 1 && line != sample->lines;
  return only_names && line->count + 1 == sample->width && !lone_word_below_title;
}

static Status find_start(Table *table, const Sample *sample) {
  const Line *line = sample->lines, *last = line + sample->count - 1, *header = find_header(sample);
  bool titled = false;
  for (; line < last && is_title(table, sample, line, line < header); line++)
    titled |= !line->comment;
  if (line < last && may_be_short_header(sample, line))
    TRY(are_row_names(&table->records, line + 1, last + 1, &table->unnamed_first));
  bool ragged = line->count && !fits(sample, line) && !table->unnamed_first;
  if (line < last && ragged)
    return BAD(
        table->file,
        ", line %zu has %zu cell%s, but most lines have %zu; make them agree, or if line %zu "
        "is a title, start it with #",
        line->start.line, line->count, plural(line->count), sample->usual, line->start.line);
  if (titled)
    NOTE(table, ": the table starts on line %zu; what is above it is taken for a title",
         line->start.line);
  table->records.next = line->start;
  table->top = titled || line->comment ? line->start : line->top; /* a title has its margin */
  return MINNOW_OK;
}

static Status find(Table *table, Sample *sample) {
  Records *records = &table->records;
  char hint[2] = "";
  TRY(read_hint(records, hint));
  const char *name = mn_option_text(table->options, OPTION_SEPARATOR);
  Place start = records->next;
  Separator separator;
  if (name || *hint)
    TRY(parse_separator(name ? name : hint, &separator));
  else
    TRY(guess_separator(table, start, sample, &separator));
  TRY(mn_sample_take(records, start, separator, sample));
  if (!sample->count || (sample->count == 1 && sample->lines->comment))
    return BAD(table->file, " has no rows");
  if (!name && separator.runs && !is_blanks(separator))
    NOTE(table, ": several tabs in a row are taken for one, as that gives rows of one length; "
                "--separator tab takes them for empty cells");
  table->width = max_size(sample->width, 1);
  table->spare = sample->usual - sample->width;
  return find_start(table, sample);
}

Status mn_table_find_dialect(Table *table) {
  Sample *sample;
  TRY(ALLOCATE(sample, 1));
  Status status = find(table, sample);
  free(sample);
  return status;
}

/* Finds a table's separator, its width and where it starts, from its first lines. */
#include "data/table/sample.h"

#include <stdlib.h>

static const Separator NONE = {'\n', '\n', false}, BLANKS = {' ', '\t', true};

/* ---- The separator ---- */

/* A point for lines of one width, one for cells that are not words, one for words with no other
 * separator in them, and one for a header over numbers. */
static double score(const Sample *sample) {
  double lines = 0, fitting = 0, cells = 0, words = 0, mixed = 0, titles = 0;
  bool header = false, numbers = false;
  for (const Line *line = sample->lines; line < sample->lines + sample->count; line++) {
    if (line->comment)
      continue;
    bool fit = line->count == sample->usual || (fits(sample, line) && !lines);
    bool names = !lines && !line->numbers && !line->mixed && !line->glued &&
                 line->words + 1 >= sample->width;
    if (!lines && !fit) {
      titles += line->numbers || line->glued ? 1 : 0.02; /* the former may well be rows */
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
  return lines ? fitting / (lines + (header ? titles / 100 : titles)) + cleanness + header : 0;
}

static bool has_one_input(const Table *table) {
  const Guide *guide = table->guide;
  return table->predicting && guide &&
         (table->schema ? table->schema->input_count : shape_size(guide->input)) == 1;
}

static Status guess_separator(Table *table, Place start, Sample *sample, Separator *best) {
  /* Likeliest first. Blanks stand inside cells too, so they have to win by more. */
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
    if (none ? !has_one_input(table)
             : text->ended && !memchr(text->bytes, separator.one, text->size))
      continue;
    TRY(mn_sample_take(&table->records, start, separator, sample));
    double points = sample->usual > 1 || none ? score(sample) : sample->too_wide ? 0.5 : 0;
    if (!sample->count)
      return *best = separator, MINNOW_OK;
    points -= is_blanks(separator) ? 0.25 : 0;
    if (separator.one == ',' && mn_option_is(table->options, OPTION_DECIMAL, "comma"))
      points -= 0.001;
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

/* Whether a line is above the table, given whether a header is still to come. */
static bool is_title(const Table *table, const Sample *sample, const Line *line, bool above) {
  const Line *last = &sample->lines[sample->count - 1];
  bool hash = *text_at(&table->records.text, line->start) == '#';
  if (line->comment) /* numpy.savetxt writes its header so */
    return above || !fits(sample, line) || !line->words || line[1].comment;
  if (!line->count)
    return above;
  if (fits(sample, line)) /* a spreadsheet pads a title with separators */
    return line->words && line->used < sample->width &&
           (line->used == 1 ? above || last->starts_with_number : above && last->numbers);
  if (line->count == 1 && line->words)
    return true;
  return hash || (above && line->words) ||
         (line->words >= line->numbers && line->count + 1 != sample->width &&
          (is_blanks(table->records.separator) || 2 * line->used <= sample->width));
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

/* The first line that could be a header, unless a full row comes before it; else the first of all.
 */
static const Line *find_header(const Sample *sample) {
  for (const Line *line = sample->lines; line < sample->lines + sample->count; line++) {
    if (line->comment || line->used > sample->width)
      continue;
    if (!line->numbers && line->used + 1 >= sample->width && line->words + 1 >= sample->width &&
        line->words > (line->used < sample->width))
      return line;
    if (line->used == sample->width)
      break;
  }
  return sample->lines;
}

static Status find_start(Table *table, const Sample *sample) {
  const Line *first = sample->lines, *end = first + sample->count, *line = first;
  const Line *header = find_header(sample);
  bool titled = false;
  for (; line + 1 < end && is_title(table, sample, line, line < header); line++)
    titled |= !line->comment;
  if (line + 1 < end && !line->comment && !line->numbers && line->count + 1 == sample->width &&
      line->used == line->count && (line->count > 1 || line == first))
    TRY(are_row_names(&table->records, line + 1, end, &table->unnamed_first));
  if (line->count && !table->unnamed_first && !fits(sample, line) && line + 1 < end)
    return BAD(
        table->file,
        ", line %zu has %zu cell%s, but most lines have %zu; make them agree, or if line %zu "
        "is a title, start it with #",
        line->start.line, line->count, plural(line->count), sample->usual, line->start.line);
  if (titled)
    NOTE(table, ": the table starts on line %zu; what is above it is taken for a title",
         line->start.line);
  table->records.next = line->start;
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

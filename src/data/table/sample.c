/* Sums up the first lines of a table, and finds their usual width. */
#include "data/table/sample.h"

enum { SAMPLE_BYTES = 1 << 18, FEWEST_LINES = 4 };

static bool is_mixed(Cell cell, Separator separator) {
  bool weak = separator.one == ',' || separator.one == '\n' || is_blanks(separator);
  for (const char *other = weak ? "\"\t;|," : "\"\t"; !cell.quoted && *other; other++)
    if (memchr(cell.text, *other, cell.length))
      return true;
  return false;
}

static void describe(const Records *records, Line *line) {
  line->count = records->count;
  line->used = records->used;
  for (size_t i = 0; i < records->used; i++) {
    Cell cell = trimmed(records->cells[i]);
    if (mn_cell_is_number(cell)) {
      line->numbers++;
      line->starts_with_number |= !i;
    } else if (!mn_cell_is_missing(cell)) {
      line->words++;
      line->glued |= is_digit(*cell.text) || *cell.text == '-';
      line->mixed += is_mixed(cell, records->separator);
    }
  }
}

static void find_width(Sample *sample) {
  const Line *first = sample->lines, *end = first + sample->count, *rest = first;
  while (rest < end && (rest->comment || rest->count <= 1))
    rest++;
  if (rest + 1 < end || (rest < end && rest->numbers)) /* titles may outnumber the rows */
    first = rest;
  size_t most = 0;
  for (const Line *line = first; line < end; line++) {
    if (line->comment || !line->count || line->count == sample->usual)
      continue;
    size_t alike = 0;
    for (const Line *other = first; other < end; other++)
      alike += !other->comment && other->count == line->count;
    if (alike > most || (alike == most && line->count > sample->usual))
      most = alike, sample->usual = line->count;
  }
  for (const Line *line = first; line < end; line++)
    if (!line->comment && line->count <= sample->usual)
      sample->width = max_size(sample->width, line->used);
}

Status mn_sample_take(Records *records, Place start, Separator separator, Sample *sample) {
  sample->count = sample->usual = sample->width = sample->too_wide = 0;
  records->separator = separator;
  Place top = records->next = start;
  for (size_t bytes = 0;
       sample->count < SAMPLE_ROWS && (bytes < SAMPLE_BYTES || sample->count < FEWEST_LINES);) {
    TRY(mn_text_more(&records->text, text_after(&records->text, records->next) < 8));
    const char *at = text_at(&records->text, records->next);
    size_t hashes = strspn(at, "#");
    Line line = {.comment = hashes && strchr(" \r\n", at[hashes]) && strncmp(at, "# of ", 5)};
    records->next.offset += line.comment ? hashes : 0;
    line.start = records->next;
    line.top = top;
    Status status = mn_records_next(records);
    if (status && !records->flaw)
      return status;
    if (records->flaw == FLAW_QUOTE) {
      TRY(mn_records_skip_line(records));
    } else if (!status && !records->count) {
      break;
    } else if (!status) {
      if (!records->used)
        continue;
      describe(records, &line);
    }
    if (line.comment && sample->count && sample->lines[sample->count - 1].comment)
      sample->count--; /* only the last of them can be a header */
    sample->lines[sample->count++] = line;
    top = records->next;
    sample->too_wide = records->flaw == FLAW_TOO_WIDE;
    if (status && records->flaw != FLAW_QUOTE)
      break;
    bytes += line.comment ? 0 : records->next.offset - line.start.offset;
  }
  find_width(sample);
  return MINNOW_OK;
}

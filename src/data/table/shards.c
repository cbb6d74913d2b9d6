/* Scans a large file on several threads, each with a shard of its own: a span of whole lines.
 *
 * A shard is cut at a line's end on the guess that a record ends there too, which the shard before
 * it then bears out. Whatever else happens, a bad row included, leaves the work to one plain scan.
 * So rows, notes and messages never depend on the threads. */
#include "base/host.h"
#include "base/thread.h"
#include "data/table/state.h"

#include <math.h>
#include <stdlib.h>

enum {
  MOST_SHARDS = 16,
  LEAST_BYTES = 1 << 20, /* of a shard, */
  LEAST_ROWS = 256,      /* which has a tally of its own for each column */
  BLOCK = 1 << 16,
};

typedef struct {
  Table table;            /* borrows all but its file, records and columns */
  minnow_options options; /* with no observer, so that it makes no note */
  Stream file;
  char block[BLOCK];
  Place start, end;
  size_t most_rows;
  bool sound;
} Shard;

static void run_all(Shard *shards, size_t count, void *(*work)(void *shard)) {
  pthread_t threads[MOST_SHARDS];
  bool started[MOST_SHARDS] = {false};
  for (size_t i = 1; i < count; i++)
    started[i] = mn_thread_start(&threads[i], work, &shards[i]);
  for (size_t i = 0; i < count; i++)
    if (started[i])
      pthread_join(threads[i], NULL);
    else
      work(&shards[i]);
}

/* ---- Cutting ---- */

/* Reopens the file, and starts the shard after the first filled line that ends past `offset`. */
static bool open_shard(Shard *shard, const Stream *file, size_t offset) {
  size_t got;
  if (mn_stream_open(&shard->file, file->path) || shard->file.facts.st_ino != file->facts.st_ino ||
      shard->file.facts.st_dev != file->facts.st_dev || mn_stream_seek(&shard->file, offset) ||
      mn_stream_read_some(&shard->file, shard->block, BLOCK, &got))
    return false;
  for (size_t at = 2; at < got; at++)
    if (shard->block[at] == '\n' && shard->block[at - 1] != '\n' && shard->block[at - 2] != '\n') {
      shard->start.offset = offset + at + 1;
      return true;
    }
  return false;
}

/* Leaves the number of lines in end.line. */
static void *count_lines(void *argument) {
  Shard *shard = argument;
  shard->sound = !mn_stream_seek(&shard->file, shard->start.offset);
  for (size_t left = shard->end.offset - shard->start.offset, size; shard->sound && left;
       left -= size) {
    size = min_size(left, BLOCK);
    shard->sound = !mn_stream_read(&shard->file, shard->block, size);
    const char *end = shard->block + size;
    for (const char *at = shard->block; (at = memchr(at, '\n', (size_t)(end - at))); at++)
      shard->end.line++;
  }
  return NULL;
}

/* Sets each shard's span, and *rows to the most that all of them can hold. */
static bool cut(const Table *table, Shard *shards, size_t count, size_t *rows) {
  size_t size = (size_t)table->file->facts.st_size, start = table->start.offset;
  for (size_t i = 0; i < count; i++)
    if (!open_shard(&shards[i], table->file, start + (size - start) / count * i))
      return false;
  shards->start = table->start;
  for (size_t i = 0; i < count; i++)
    shards[i].end.offset = i + 1 < count ? shards[i + 1].start.offset : size;
  run_all(shards, count, count_lines);
  for (Shard *shard = shards; shard < shards + count; shard++) {
    if (!shard->sound)
      return false;
    size_t bytes = shard->end.offset - shard->start.offset;
    *rows += shard->most_rows = min_size(shard->end.line, bytes / table->width) + 2;
    shard->start.line = shard > shards ? shard[-1].end.line : shard->start.line;
    shard->end.line += shard->start.line;
  }
  return *rows <= MAX_ROWS;
}

/* ---- Scanning ---- */

/* A shard's rows go straight into the table's arrays, from `row` on. */
static bool prepare(Shard *shard, const Table *table, size_t row) {
  Table *copy = &shard->table;
  *copy = *table;
  copy->file = &shard->file;
  copy->options = &shard->options;
  shard->options.resumes_format_1 = follows_format_1(table->options);
  copy->headed = NULL;
  copy->headed_room = 0;
  copy->start = shard->start;
  copy->records = (Records){.separator = table->records.separator,
                            .mark = table->records.mark,
                            .missing = &table->missing,
                            .sliding = true};
  copy->cells += row * table->inputs.count;
  copy->truth += row * truth_width(table);
  copy->cells_room = copy->truth_room = SIZE_MAX;
  if (ALLOCATE(copy->columns, table->width))
    return false;
  memcpy(copy->columns, table->columns, table->width * sizeof *copy->columns);
  return true;
}

static void *scan(void *argument) {
  Shard *shard = argument;
  Table *table = &shard->table;
  bool last = shard->end.offset == (size_t)shard->file.facts.st_size;
  shard->sound = !mn_stream_seek(&shard->file, 0) &&
                 !mn_text_open(&table->records.text, &shard->file, "UTF-8") &&
                 !mn_table_scan(table, shard->most_rows,
                                last ? SIZE_MAX : shard->end.offset - shard->start.offset);
  Place reached = table->records.next;
  shard->sound &=
      last ? table->ended : reached.offset == shard->end.offset && reached.line == shard->end.line;
  return NULL;
}

/* ---- Joining ---- */

static void keep_first(Place *place, Place later) {
  *place = place->line ? *place : later;
}

static bool add_counts(Tally *total, const Tally *part) {
  total->numbers += part->numbers;
  total->words += part->words;
  total->addresses += part->addresses;
  total->flags += part->flags;
  for (Mark mark = POINT; mark <= COMMA; mark++) {
    total->proofs[mark] += part->proofs[mark];
    total->doubts[mark] += part->doubts[mark];
  }
  total->padded |= part->padded;
  total->negative |= part->negative;
  total->fractional |= part->fractional;
  total->unquoted_words |= part->unquoted_words;
  if (!*total->na) {
    memcpy(total->na, part->na, sizeof total->na);
    total->quoted_na = part->quoted_na;
  }
  keep_first(&total->bare, part->bare);
  keep_first(&total->stray, part->stray);
  keep_first(&total->formatted, part->formatted);
  keep_first(&total->doubt, part->doubt);
  keep_first(&total->flag, part->flag);
  total->unit = total->unit ? total->unit : part->unit;
  return !part->unit || part->unit == total->unit;
}

/* Adds a shard's tally of a column, and renumbers its values[rows * stride] by the table's
 * spellings. */
static bool join_column(Column *column, const Tally *part, double *values, size_t rows,
                        size_t stride) {
  Tally *total = &column->tally;
  const Names *names = &part->spellings.list;
  int32_t *places;
  bool sound = !ALLOCATE(places, names->count), moved = false;
  for (size_t i = 0; sound && i < names->count; i++) {
    Cell cell = cell_of(names->names[i]);
    size_t before = total->spellings.list.count;
    sound = !mn_name_set_add(&total->spellings, cell.text, cell.length, &places[i]);
    total->distinct_words += total->spellings.list.count > before && !mn_cell_is_number(cell);
    moved |= (size_t)places[i] != i;
  }
  for (size_t row = 0; sound && moved && column->spelled && row < rows; row++)
    if (!isnan(values[row * stride]))
      values[row * stride] = places[(size_t)values[row * stride]];
  free(places);
  return sound && add_counts(total, part);
}

static bool join_columns(Table *table, const Table *shard, const Selection *selection,
                         double *values, size_t stride) {
  for (size_t i = 0; i < selection->count; i++)
    if (!join_column(column_at(table, selection, i), &column_at(shard, selection, i)->tally,
                     values + i, shard->rows, stride))
      return false;
  return true;
}

static bool join(Table *table, const Table *shard) {
  size_t inputs = table->inputs.count, truths = truth_width(table);
  double *cells = table->cells + table->rows * inputs, *truth = table->truth + table->rows * truths;
  memmove(cells, shard->cells, shard->rows * inputs * sizeof *cells);
  memmove(truth, shard->truth, shard->rows * truths * sizeof *truth);
  for (size_t i = 0; i < shard->headed_count; i++) {
    Headed headed = shard->headed[i];
    headed.row += table->rows;
    if (mn_table_add_headed(table, headed))
      return false;
  }
  for (size_t row = shard->rows - min_size(shard->rows, LONGEST_FOOTER); row < shard->rows; row++)
    table->last_lines[(table->rows + row) % LONGEST_FOOTER] =
        shard->last_lines[row % LONGEST_FOOTER];
  table->rows += shard->rows;
  table->skipped += shard->skipped;
  return shard->quote_noted == table->quote_noted &&
         join_columns(table, shard, &table->inputs, cells, inputs) &&
         join_columns(table, shard, &table->targets, truth, truths) &&
         join_columns(table, shard, &table->weight, truth + table->targets.count, truths);
}

static bool scan_shards(Table *table, Shard *shards, size_t count) {
  size_t rows = 0;
  if (!cut(table, shards, count, &rows) || mn_table_scan(table, 0, 0) /* which only rewinds */ ||
      RESERVE(table->cells, table->cells_room, rows * table->inputs.count) ||
      RESERVE(table->truth, table->truth_room, rows * truth_width(table)))
    return false;
  for (size_t i = 0, row = 0; i < count; row += shards[i++].most_rows)
    if (!prepare(&shards[i], table, row))
      return false;
  run_all(shards, count, scan);
  for (size_t i = 0; i < count; i++)
    if (!shards[i].sound || !join(table, &shards[i].table))
      return false;
  return true;
}

bool mn_table_scan_in_shards(Table *table) {
  if (table->predicting || table->kept.count || table->summaries.count ||
      !table->records.text.seekable)
    return false;
  size_t size = (size_t)table->file->facts.st_size;
  size_t bytes = size - min_size(size, table->start.offset);
  size_t count = min_size(min_size(mn_option_threads(table->options), MOST_SHARDS),
                          bytes / max_size(LEAST_BYTES, LEAST_ROWS * table->width));
  Shard *shards;
  if (count < 2 || ALLOCATE(shards, count))
    return false;
  bool done = scan_shards(table, shards, count);
  for (Shard *shard = shards; shard < shards + count; shard++) {
    for (size_t i = 0; shard->table.columns && i < table->width; i++)
      mn_name_set_release(&shard->table.columns[i].tally.spellings);
    free(shard->table.columns);
    free(shard->table.headed);
    mn_records_close(&shard->table.records);
    mn_stream_close(&shard->file);
  }
  free(shards);
  table->ended |= done;
  return done;
}

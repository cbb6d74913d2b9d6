/* Scans a large file on several threads, each in a lane of its own: a span of whole lines.
 *
 * A lane is cut at a line's end on the guess that a record ends there too, which the lane before it
 * then bears out. Whatever else happens, a bad row included, leaves the work to one plain scan. So
 * rows, notes and messages never depend on the threads. */
#include "base/host.h"
#include "base/thread.h"
#include "data/table/state.h"

#include <math.h>
#include <stdlib.h>

enum {
  MOST_LANES = 16,
  LEAST_BYTES = 1 << 20, /* of a lane, */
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
} Lane;

static void run_all(Lane *lanes, size_t count, void *(*work)(void *lane)) {
  pthread_t threads[MOST_LANES];
  bool started[MOST_LANES] = {false};
  for (size_t i = 1; i < count; i++)
    started[i] = mn_thread_start(&threads[i], work, &lanes[i]);
  for (size_t i = 0; i < count; i++)
    if (started[i])
      pthread_join(threads[i], NULL);
    else
      work(&lanes[i]);
}

/* ---- Cutting ---- */

/* Opens the file again, and starts the lane after the first filled line that ends past `offset`. */
static bool open_lane(Lane *lane, const Stream *file, size_t offset) {
  size_t got;
  if (mn_stream_open(&lane->file, file->path) || lane->file.facts.st_ino != file->facts.st_ino ||
      lane->file.facts.st_dev != file->facts.st_dev || mn_stream_seek(&lane->file, offset) ||
      mn_stream_read_some(&lane->file, lane->block, BLOCK, &got))
    return false;
  for (size_t at = 2; at < got; at++)
    if (lane->block[at] == '\n' && lane->block[at - 1] != '\n' && lane->block[at - 2] != '\n') {
      lane->start.offset = offset + at + 1;
      return true;
    }
  return false;
}

/* Leaves the number of lines in end.line. */
static void *count_lines(void *argument) {
  Lane *lane = argument;
  lane->sound = !mn_stream_seek(&lane->file, lane->start.offset);
  for (size_t left = lane->end.offset - lane->start.offset, size; lane->sound && left;
       left -= size) {
    size = min_size(left, BLOCK);
    lane->sound = !mn_stream_read(&lane->file, lane->block, size);
    const char *end = lane->block + size;
    for (const char *at = lane->block; (at = memchr(at, '\n', (size_t)(end - at))); at++)
      lane->end.line++;
  }
  return NULL;
}

/* Sets each lane's span, and *rows to the most that all of them can hold. */
static bool cut(const Table *table, Lane *lanes, size_t count, size_t *rows) {
  size_t size = (size_t)table->file->facts.st_size, start = table->start.offset;
  for (size_t i = 0; i < count; i++)
    if (!open_lane(&lanes[i], table->file, start + (size - start) / count * i))
      return false;
  lanes->start = table->start;
  for (size_t i = 0; i < count; i++)
    lanes[i].end.offset = i + 1 < count ? lanes[i + 1].start.offset : size;
  run_all(lanes, count, count_lines);
  for (Lane *lane = lanes; lane < lanes + count; lane++) {
    if (!lane->sound)
      return false;
    size_t bytes = lane->end.offset - lane->start.offset;
    *rows += lane->most_rows = min_size(lane->end.line, bytes / table->width) + 2;
    lane->start.line = lane > lanes ? lane[-1].end.line : lane->start.line;
    lane->end.line += lane->start.line;
  }
  return *rows <= MAX_ROWS;
}

/* ---- Scanning ---- */

/* A lane's rows go straight into the table's arrays, from `row` on. */
static bool prepare(Lane *lane, const Table *table, size_t row) {
  Table *copy = &lane->table;
  *copy = *table;
  copy->file = &lane->file;
  copy->options = &lane->options;
  lane->options.resumes_format_1 = follows_format_1(table->options);
  copy->headed = NULL;
  copy->headed_room = 0;
  copy->start = lane->start;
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
  Lane *lane = argument;
  Table *table = &lane->table;
  bool last = lane->end.offset == (size_t)lane->file.facts.st_size;
  lane->sound = !mn_stream_seek(&lane->file, 0) &&
                !mn_text_open(&table->records.text, &lane->file, "UTF-8") &&
                !mn_table_scan(table, lane->most_rows,
                               last ? SIZE_MAX : lane->end.offset - lane->start.offset);
  Place reached = table->records.next;
  lane->sound &=
      last ? table->ended : reached.offset == lane->end.offset && reached.line == lane->end.line;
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
  keep_first(&total->dressed, part->dressed);
  keep_first(&total->doubt, part->doubt);
  keep_first(&total->flag, part->flag);
  total->unit = total->unit ? total->unit : part->unit;
  return !part->unit || part->unit == total->unit;
}

/* Adds a lane's tally of a column, and renumbers its values[rows * stride] by the table's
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

static bool join_columns(Table *table, const Table *lane, const Selection *selection,
                         double *values, size_t stride) {
  for (size_t i = 0; i < selection->count; i++)
    if (!join_column(column_at(table, selection, i), &column_at(lane, selection, i)->tally,
                     values + i, lane->rows, stride))
      return false;
  return true;
}

static bool join(Table *table, const Table *lane) {
  size_t inputs = table->inputs.count, truths = truth_width(table);
  double *cells = table->cells + table->rows * inputs, *truth = table->truth + table->rows * truths;
  memmove(cells, lane->cells, lane->rows * inputs * sizeof *cells);
  memmove(truth, lane->truth, lane->rows * truths * sizeof *truth);
  for (size_t i = 0; i < lane->headed_count; i++) {
    Headed headed = lane->headed[i];
    headed.row += table->rows;
    if (mn_table_add_headed(table, headed))
      return false;
  }
  for (size_t row = lane->rows - min_size(lane->rows, LONGEST_FOOTER); row < lane->rows; row++)
    table->last_lines[(table->rows + row) % LONGEST_FOOTER] =
        lane->last_lines[row % LONGEST_FOOTER];
  table->rows += lane->rows;
  table->skipped += lane->skipped;
  return lane->quote_noted == table->quote_noted &&
         join_columns(table, lane, &table->inputs, cells, inputs) &&
         join_columns(table, lane, &table->targets, truth, truths) &&
         join_columns(table, lane, &table->weight, truth + table->targets.count, truths);
}

static bool scan_lanes(Table *table, Lane *lanes, size_t count) {
  size_t rows = 0;
  if (!cut(table, lanes, count, &rows) || mn_table_scan(table, 0, 0) /* which only rewinds */ ||
      RESERVE(table->cells, table->cells_room, rows * table->inputs.count) ||
      RESERVE(table->truth, table->truth_room, rows * truth_width(table)))
    return false;
  for (size_t i = 0, row = 0; i < count; row += lanes[i++].most_rows)
    if (!prepare(&lanes[i], table, row))
      return false;
  run_all(lanes, count, scan);
  for (size_t i = 0; i < count; i++)
    if (!lanes[i].sound || !join(table, &lanes[i].table))
      return false;
  return true;
}

bool mn_table_scan_in_lanes(Table *table) {
  if (table->predicting || table->kept.count || table->summaries.count ||
      !table->records.text.seekable)
    return false;
  size_t size = (size_t)table->file->facts.st_size;
  size_t bytes = size - min_size(size, table->start.offset);
  size_t count = min_size(min_size(mn_option_threads(table->options), MOST_LANES),
                          bytes / max_size(LEAST_BYTES, LEAST_ROWS * table->width));
  Lane *lanes;
  if (count < 2 || ALLOCATE(lanes, count))
    return false;
  bool done = scan_lanes(table, lanes, count);
  for (Lane *lane = lanes; lane < lanes + count; lane++) {
    for (size_t i = 0; lane->table.columns && i < table->width; i++)
      mn_name_set_release(&lane->table.columns[i].tally.spellings);
    free(lane->table.columns);
    free(lane->table.headed);
    mn_records_close(&lane->table.records);
    mn_stream_close(&lane->file);
  }
  free(lanes);
  table->ended |= done;
  return done;
}

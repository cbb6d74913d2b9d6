/* The steps of reading a table. A guess from the first rows that the rest prove wrong costs another
 * pass, and never a wrong cell. For that, a pipe's text stays in memory, and a file is read again.
 */
#include "data/table/state.h"

#include <stdlib.h>

enum {
  STREAMED_BYTES = 1 << 24, /* of text, and of cells, in one part of a prediction */
  TRIAL_BYTES = 1 << 18,    /* that the first guesses are made from */
};

static Status create(const Request *request, Stream *file, Table **opened) {
  TRY(ALLOCATE(*opened, 1));
  Table *table = *opened;
  const minnow_options *options = request->options;
  *table = (Table){.file = file,
                   .options = options,
                   .guide = request->guide,
                   .schema = request->guide ? request->guide->schema : NULL,
                   .predicting = request->purpose == MINNOW_FOR_PREDICTION,
                   .targetless = !needs_labels(request),
                   .for_test = request->for_test,
                   .padding = SIZE_MAX,
                   .records.mark = mn_option_is(options, OPTION_DECIMAL, "comma") ? COMMA : POINT,
                   .mark_settled = !mn_option_is(options, OPTION_DECIMAL, "auto")};
  table->records.missing = &table->missing;
  return mn_missing_open(&table->missing, table->schema ? &table->schema->missing : NULL,
                         mn_option_text(options, OPTION_MISSING));
}

Status mn_table_open(const Request *request, Stream *file, Table **opened) {
  TRY(create(request, file, opened));
  Table *table = *opened;
  TRY(mn_text_open(&table->records.text, file, mn_option_text(table->options, OPTION_ENCODING)));
  table->records.next = table->records.text.first;
  TRY(mn_table_find_dialect(table));
  TRY(mn_table_read_header(table));
  return mn_table_assign_roles(table, request->purpose == MINNOW_FOR_TRAINING);
}

Status mn_table_open_frame(const Request *request, const minnow_data *frame, Stream *name,
                           Table **opened) {
  TRY(create(request, name, opened));
  Table *table = *opened;
  table->frame = frame;
  table->records.separator = (Separator){.one = ',', .other = ','};
  TRY(mn_frame_read_header(table));
  return mn_table_assign_roles(table, request->purpose == MINNOW_FOR_TRAINING);
}

/* Scans until the rows bear out the guesses that they were read with. */
static Status settle(Table *table, size_t most_rows, size_t most_bytes) {
  for (bool changed = true; changed;) {
    if (most_rows != SIZE_MAX || !mn_table_scan_in_shards(table))
      TRY(mn_table_scan(table, most_rows, most_bytes));
    TRY(mn_table_revise(table, &changed));
  }
  return MINNOW_OK;
}

static void note_passed(const Table *table, size_t count, const char *what, const char *where,
                        const char *cure) {
  if (count)
    NOTE(table, ": %zu %s%s%s get%s no prediction; %s", count, what, plural(count), where,
         count == 1 ? "s" : "", cure);
}

static void note_totals(const Table *table) {
  ColumnCounts missing = {0};
  for (size_t i = 0; !table->frame && i < table->inputs.count; i++)
    mn_count_in_column(&missing, &column_at(table, &table->inputs, i)->about,
                       column_at(table, &table->inputs, i)->missing);
  const bool trained = !table->guide || table->schema; /* on a table, and so not imported */
  if (missing.total)
    NOTE(table, ": %zu input cell%s missing, and filled in %s: %s%s", missing.total,
         missing.total == 1 ? " is" : "s are",
         trained ? "from the training rows" : "with the means of the model's scaling", missing.text,
         table->predicting ? "; such rows' answers may be surer than is right" : "");
  for (const Column *column = table->columns; column < table->columns + table->width; column++)
    if (*column->code && column->role != ROLE_LEFT_OUT)
      NOTE(table,
           ": %s has %s among codes like it, so it is a value; --missing %s takes it for missing",
           NAME_OF(column), column->code, column->code);
  if (table->skipped)
    NOTE(table, ": %zu row%s no target, and %s skipped: %s%s", table->skipped,
         table->skipped == 1 ? " has" : "s have", table->skipped == 1 ? "is" : "are",
         NAME_OF(column_at(table, &table->targets, 0)),
         table->targets.count > 1 ? " or another is missing" : " is missing");
  const Selection *summaries = &table->summaries;
  if (summaries->count == 1)
    NOTE(table, ", %s %zu sums up other rows, as a total or an average does, and is left out",
         line_word(table), *summaries->at);
  else if (summaries->count)
    NOTE(table,
         ", %s %zu and %zu more sum up other rows, as totals or averages do, and are left out",
         line_word(table), *summaries->at, summaries->count - 1);
  note_passed(table, table->passed.padding, "line", " of only separators at the end",
              "write NA in a row to predict from no values");
  note_passed(table, table->passed.blank, "blank line", " among the rows",
              "write NA in a row to predict from no values");
  note_passed(table, table->passed.comments, "comment line", " among the rows",
              "a row that starts with # needs all its cells");
}

static Status settle_all_rows(Table *table) {
  TRY(settle(table, SAMPLE_ROWS, TRIAL_BYTES));
  if (table->ended)
    return MINNOW_OK;
  mn_table_thin_ids(table);
  table->records.sliding = S_ISREG(table->file->facts.st_mode);
  return settle(table, SIZE_MAX, SIZE_MAX);
}

/* A summary's numbers have swayed the guesses, so the rows are read afresh without it. */
static Status leave_out_summaries(Table *table) {
  TRY(mn_table_find_summaries(table));
  if (!table->summaries.count)
    return MINNOW_OK;
  for (Column *column = table->columns; column < table->columns + table->width; column++) {
    column->thinned = column->many = false;
    column->spelled |= column->role == ROLE_TARGET && !column->fixed;
  }
  return settle_all_rows(table);
}

Status mn_table_read(Table *table, size_t most_rows, minnow_data *data) {
  if (table->ended)
    return MINNOW_OK;
  table->start = table->records.next;
  if (!table->frame)
    TRY(mn_text_move(&table->records.text, table->start));
  if (table->guide && table->predicting && most_rows != SIZE_MAX) {
    size_t row_bytes = table->inputs.count * sizeof *table->cells + table->kept.count * 32;
    TRY(settle(table, min_size(most_rows, divide_up(STREAMED_BYTES, row_bytes)), STREAMED_BYTES));
  } else {
    TRY(settle_all_rows(table));
    if (!table->predicting && !follows_format_1(table->options))
      TRY(leave_out_summaries(table));
  }
  if (table->rows || !table->rows_before) {
    TRY(mn_table_judge(table));
    TRY(mn_table_take_dates(table));
    if (!table->guide)
      TRY(mn_table_choose_inputs(table));
    TRY(mn_table_fill(table, data));
  }
  table->rows_before += table->rows;
  table->passed_before = table->passed;
  if (table->ended)
    note_totals(table);
  return MINNOW_OK;
}

void mn_table_close(Table *table) {
  if (!table)
    return;
  for (size_t i = 0; table->columns && i < table->width; i++)
    mn_name_set_release(&table->columns[i].tally.spellings);
  mn_records_close(&table->records);
  mn_name_set_release(&table->names);
  mn_names_release(&table->first);
  mn_names_release(&table->kept_cells);
  free(table->named);
  free(table->columns);
  free(table->inputs.at);
  free(table->targets.at);
  free(table->weight.at);
  free(table->group.at);
  free(table->time.at);
  free(table->kept.at);
  free(table->summaries.at);
  free(table->frame_rows.at);
  free(table->headed);
  free(table->spelled_numbers);
  mn_missing_release(&table->missing);
  free(table->cells);
  free(table->truth);
  free(table);
}

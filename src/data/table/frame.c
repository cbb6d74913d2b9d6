/* A table that a program has filled, such as a data frame, as the records of a file would come. So
 * one set of rules decides what its columns are. */
#include "data/table/state.h"

#include <math.h>
#include <stdlib.h>

/* The frame's inputs come first, and then any targets to regress on. */
static double number_at(const minnow_data *frame, size_t row, size_t column) {
  return column < frame->features
             ? frame->cells[row * frame->features + column]
             : exact_target(frame, row * frame->target_count + column - frame->features);
}

static const Names *categories_of(const minnow_data *frame, size_t column) {
  bool text = column < frame->features && frame->schema.inputs[column].about.categorical;
  return text ? &frame->schema.inputs[column].categories : NULL;
}

/* To a model of format 1, "ok" and " ok" are two categories. */
static bool keeps_padding(const Table *table, size_t column) {
  return table->columns[column].about.categorical &&
         (table->guide ? table->guide->format_1 : follows_format_1(table->options));
}

Status mn_frame_read_row(Table *table, size_t row, bool as_text) {
  Records *records = &table->records;
  for (size_t i = 0; i < table->width; i++) {
    const Names *categories = categories_of(table->frame, i);
    double value = number_at(table->frame, row, i);
    Cell cell = cell_of("");
    if (categories && !isnan(value)) {
      cell = cell_of(categories->names[(size_t)value]);
      cell = keeps_padding(table, i) ? cell : trimmed(cell);
    } else if (!isnan(value)) {
      if (as_text || table->columns[i].spelled || is_key(table, i)) {
        table->spelled_numbers[i] = mn_spell_number(value);
        if (!(cell = cell_of(table->spelled_numbers[i].text)).length)
          return FAIL(MINNOW_NO_MEMORY, "out of memory");
      }
      cell.plain = true, cell.value = value;
    }
    records->cells[i] =
        table->missing.words.list.count ? mn_missing_flag(&table->missing, cell, POINT) : cell;
  }
  records->count = records->used = table->width;
  records->start = (Place){.offset = row, .line = row + 1};
  records->next = (Place){.offset = row + 1, .line = row + 2};
  return MINNOW_OK;
}

/* The reader that made the frame would have made numbers of plain ones, had they been meant so. And
 * a few values with a word among them, such as 0, 1, 2 and 3+, are categories. */
static bool is_surely_text(const Names *categories) {
  bool plain = true, word = false;
  for (size_t i = 0; i < categories->count; i++) {
    Cell cell = trimmed(cell_of(categories->names[i]));
    double value;
    plain &= mn_parse_decimal(categories->names[i], &value);
    word |= !mn_cell_is_number(cell) && !mn_cell_is_missing(cell);
  }
  return plain || (word && categories->count <= FEW_CLASSES);
}

minnow_status minnow_data_keep_categories(minnow_data *data, size_t column) {
  NEED(data);
  TRY(mn_data_check_own_table(data));
  if (!categories_of(data, column))
    return FAIL(MINNOW_BAD_USAGE, "the table has no column %zu of text, counted from 0", column);
  data->schema.inputs[column].as_text = true;
  return MINNOW_OK;
}

/* For messages only: a number would point past the columns that the program gave. */
static Status name_unnamed_targets(Table *table) {
  for (size_t i = 0; i < table->targets.count; i++) {
    Column *column = column_at(table, &table->targets, i);
    char **name = &table->first.names[table->targets.at[i]];
    if (column->about.name)
      continue;
    if (!**name) {
      free(*name);
      *name = NULL;
      TRY(table->targets.count > 1 ? mn_format(name, "y[%zu]", i) : mn_format(name, "y"));
    }
    column->about.name = *name;
  }
  return MINNOW_OK;
}

Status mn_frame_read_header(Table *table) {
  const minnow_data *frame = table->frame;
  const Schema *schema = &frame->schema;
  table->width = frame->features + frame->target_count;
  TRY(mn_table_make_columns(table));
  TRY(ALLOCATE(table->records.cells, table->width));
  TRY(ALLOCATE(table->spelled_numbers, table->width));
  TRY(ALLOCATE(table->first.names, table->width));
  for (size_t i = 0; i < table->width; i++) {
    size_t target = i - frame->features;
    const char *name = i < frame->features             ? schema->inputs[i].about.name
                       : target < schema->target_count ? schema->targets[target].about.name
                                                       : NULL;
    TRY(mn_format(&table->first.names[table->first.count++], "%s", name ? name : ""));
    table->header |= name && i < frame->features;
    table->columns[i].surely_text =
        categories_of(frame, i) &&
        (schema->inputs[i].as_text || is_surely_text(categories_of(frame, i)));
    /* A validation set comes with no options, which could say that a far target is real. */
    table->columns[i].named = i >= frame->features && table->guide && !table->options;
    if (i >= frame->features)
      TRY(mn_selection_add(&table->targets, i));
  }
  TRY(mn_table_name_columns(table));
  return name_unnamed_targets(table);
}

/* Sets *to, for free(), to the elements of from[frame's rows] that go with the table's rows. */
static Status take_rows(const Table *table, const void *from, size_t size, void *to) {
  if (!from)
    return MINNOW_OK;
  char *taken = mn_allocate(table->rows, size);
  for (size_t row = 0; taken && row < table->rows; row++)
    memcpy(taken + row * size, (const char *)from + table->frame_rows.at[row] * size, size);
  memcpy(to, &taken, sizeof taken);
  return taken ? MINNOW_OK : MINNOW_NO_MEMORY;
}

/* Where rows were left out, groups are numbered afresh. */
static Status take_groups(const Table *table, minnow_data *data) {
  int64_t *groups;
  TRY(ALLOCATE(groups, table->rows));
  for (size_t row = 0; row < table->rows; row++)
    groups[row] = table->frame->groups[table->frame_rows.at[row]];
  Status status = minnow_data_set_groups(data, groups);
  free(groups);
  return status;
}

static Status take_target_names(const Schema *frame, Schema *schema) {
  Schema named = {0};
  Status status = mn_schema_copy_columns(&named, frame);
  if (!status)
    mn_schema_take_targets(schema, &named);
  schema->columns = frame->columns;
  mn_schema_release(&named);
  return status;
}

Status mn_frame_fill_rest(const Table *table, minnow_data *data) {
  const minnow_data *frame = table->frame;
  TRY(take_rows(table, frame->labels, sizeof *frame->labels, &data->labels));
  TRY(mn_names_copy(&data->classes, &frame->classes));
  if (!data->weights)
    TRY(take_rows(table, frame->weights, sizeof *frame->weights, &data->weights));
  if (!data->times)
    TRY(take_rows(table, frame->times, sizeof *frame->times, &data->times));
  if (!data->groups && frame->groups)
    TRY(take_groups(table, data));
  return table->schema ? MINNOW_OK : take_target_names(&frame->schema, &data->schema);
}

/* Hands a part's rows over as a minnow_data. */
#include "data/table/state.h"

#include <math.h>
#include <stdlib.h>

static Status fill_schema(const Table *table, Schema *schema) {
  if (table->schema)
    return mn_schema_copy_columns(schema, table->schema);
  schema->columns = table->width;
  TRY(ALLOCATE(schema->inputs, table->inputs.count));
  TRY(ALLOCATE(schema->targets, table->targets.count));
  for (size_t i = 0; i < table->inputs.count; i++) {
    const Column *column = column_at(table, &table->inputs, i);
    if (column->role == ROLE_INPUT)
      TRY(mn_column_copy(&schema->inputs[schema->input_count++].about, &column->about));
  }
  for (size_t i = 0; i < table->targets.count; i++) {
    const Column *column = column_at(table, &table->targets, i);
    minnow_column about = {column->about.name, column->about.position, column->spelled};
    TRY(mn_column_copy(&schema->targets[schema->target_count++].about, &about));
  }
  return MINNOW_OK;
}

/* Two names that only their case, spaces or a full stop tell apart are likely meant as one. */
static Status note_case(const Table *table, const Column *column, const Names *names) {
  NameSet lowered = {0};
  char *key = NULL;
  Status status = MINNOW_OK;
  for (size_t i = 0; !status && !table->guide && i < min_size(names->count, MAX_CATEGORIES); i++) {
    int32_t index;
    if ((status = mn_format(&key, "%s", names->names[i])))
      break;
    char *end = key;
    for (const char *at = key; *at; at += max_size(space_size(at), 1))
      if (!space_size(at) && (*at != '.' || at[1]))
        *end++ = (char)(*at >= 'A' && *at <= 'Z' ? *at | ' ' : *at);
    status = mn_name_set_add(&lowered, key, (size_t)(end - key), &index);
    free(key);
    if (!status && (size_t)index < i) {
      NOTE(table,
           ": %s has both %s and %s, which are kept apart; if they are one, spell them alike",
           NAME_OF(column), mn_cell_text(cell_of(names->names[index])).text,
           mn_cell_text(cell_of(names->names[i])).text);
      break;
    }
  }
  mn_name_set_release(&lowered);
  return status;
}

/* ---- Inputs ---- */

/* Closes the gaps of the columns that are left out, and renumbers categories by moved[input]. */
static void pack_cells(Table *table, int32_t *const *moved) {
  size_t width = table->inputs.count;
  double *out = table->cells;
  for (const double *row = out, *end = row + table->rows * width; row < end; row += width)
    for (size_t i = 0; i < width; i++)
      if (column_at(table, &table->inputs, i)->role == ROLE_INPUT)
        *out++ = moved[i] && !isnan(row[i]) ? moved[i][(size_t)row[i]] : row[i];
}

static Status fill_inputs(Table *table, int32_t **moved, minnow_data *data) {
  Field *field = data->schema.inputs;
  bool as_they_are = data->schema.input_count == table->inputs.count;
  for (size_t i = 0; i < table->inputs.count; i++) {
    Column *column = column_at(table, &table->inputs, i);
    if (column->role != ROLE_INPUT)
      continue;
    table->missing += table->rows - column->tally.numbers - column->tally.words;
    if (column->spelled) {
      as_they_are = false;
      field->categories = mn_name_set_take(&column->tally.spellings);
      TRY(ALLOCATE(moved[i], field->categories.count));
      TRY(mn_names_sort(&field->categories, moved[i]));
      TRY(note_case(table, column, &field->categories));
    }
    field++;
  }
  if (!as_they_are)
    pack_cells(table, moved);
  data->features = data->schema.input_count;
  double *cells = realloc(table->cells, table->rows * data->features * sizeof *cells);
  if (!cells)
    return mn_out_of_memory((double)(table->rows * data->features * sizeof *cells));
  data->cells = cells;
  table->cells = NULL;
  table->cells_room = 0;
  return MINNOW_OK;
}

/* ---- Targets and weights ---- */

/* places[2 * spellings] is room to work in. */
static Status fill_labels(Table *table, Column *column, int32_t *places, minnow_data *data) {
  size_t spellings = column->tally.spellings.list.count, stride = 1 + table->weight.count;
  int32_t *moved = places + spellings;
  if (column->about.categorical) {
    data->classes = mn_name_set_take(&column->tally.spellings);
    for (size_t i = 0; i < spellings; i++)
      places[i] = (int32_t)i;
  } else {
    TRY(mn_table_merge_numbers(table, column, &data->classes, places, &(bool){0}));
  }
  if (data->classes.count > MAX_CLASSES)
    return BAD(table->file,
               ": %s has %zu classes, past the limit of %zu; is it the right --target?",
               NAME_OF(column), data->classes.count, MAX_CLASSES);
  TRY(mn_names_sort(&data->classes, moved));
  TRY(ALLOCATE(data->labels, table->rows));
  for (size_t row = 0; row < table->rows; row++)
    data->labels[row] = moved[places[(size_t)table->truth[row * stride]]];
  return note_case(table, column, &data->classes);
}

static Status fill_targets(const Table *table, minnow_data *data) {
  size_t count = table->targets.count, stride = count + table->weight.count;
  TRY(ALLOCATE(data->targets, table->rows * count));
  data->target_count = count;
  data->coarse_target = mn_round_targets(table->truth, stride, table->rows, count, data->targets);
  return MINNOW_OK;
}

static Status name_truth(const Table *table, char **name) {
  enum { SHOWN = 5 };
  size_t count = table->targets.count;
  TRY(mn_format(name, "%s", NAME_OF(column_at(table, &table->targets, 0))));
  for (size_t i = 1; i <= min_size(count, SHOWN); i++) {
    char *start = *name;
    Status status =
        i == count ? mn_format(name, "%s%s", start, table->default_target ? " (the last)" : "")
        : i == SHOWN
            ? mn_format(name, "%s and %zu more", start, count - SHOWN)
            : mn_format(name, "%s, %s", start, NAME_OF(column_at(table, &table->targets, i)));
    free(start);
    TRY(status);
  }
  return MINNOW_OK;
}

static Status fill_weights(const Table *table, minnow_data *data) {
  float *weights;
  TRY(ALLOCATE(weights, table->rows));
  for (size_t row = 0, targets = table->targets.count; row < table->rows; row++)
    weights[row] = (float)table->truth[row * (targets + 1) + targets];
  Status status = minnow_data_set_row_weights(data, weights);
  free(weights);
  return status ? mn_blame(status, "%s, %s", table->file->path,
                           NAME_OF(column_at(table, &table->weight, 0)))
                : MINNOW_OK;
}

static Status fill_truth(Table *table, minnow_data *data) {
  Column *column = column_at(table, &table->targets, 0);
  TRY(name_truth(table, &data->truth_name));
  if (table->weight.count)
    TRY(fill_weights(table, data));
  if (!column->spelled)
    return fill_targets(table, data);
  int32_t *places;
  TRY(ALLOCATE(places, 2 * column->tally.spellings.list.count));
  Status status = fill_labels(table, column, places, data);
  free(places);
  return status;
}

static Status fill_kept(Table *table, minnow_data *data) {
  TRY(ALLOCATE(data->kept_names.names, table->kept.count));
  for (size_t *count = &data->kept_names.count; *count < table->kept.count; ++*count) {
    const minnow_column *about = &column_at(table, &table->kept, *count)->about;
    char **name = &data->kept_names.names[*count];
    TRY(mn_format(name, "%s", about->name ? about->name : mn_column_text(about).text));
  }
  data->kept = table->kept_cells;
  table->kept_cells = (Names){0};
  return MINNOW_OK;
}

Status mn_table_fill(Table *table, minnow_data *data) {
  data->rows = table->rows;
  TRY(fill_schema(table, &data->schema));
  if (table->targets.count)
    TRY(fill_truth(table, data));
  if (table->kept.count)
    TRY(fill_kept(table, data));
  int32_t **moved;
  TRY(ALLOCATE(moved, table->inputs.count));
  Status status = fill_inputs(table, moved, data);
  for (size_t i = 0; i < table->inputs.count; i++)
    free(moved[i]);
  free(moved);
  return status;
}

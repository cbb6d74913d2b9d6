/* Hands a part's rows over as a minnow_data. */
#include "data/table/state.h"

#include <math.h>
#include <stdlib.h>

static Status add_field(Field *field, const Column *column, bool categorical) {
  field->percent = !categorical && column->tally.unit == PERCENT;
  field->is_date = column->is_date;
  field->order = column->order;
  field->as_text = categorical && column->named;
  return mn_column_copy(&field->about, &(minnow_column){.name = column->about.name,
                                                        .position = column->about.position,
                                                        .categorical = categorical});
}

/* A frame's fractions count as written with a point, as they are once it is saved as a file. */
static Decimal shown_decimal(const Table *table) {
  bool shown = !mn_option_is(table->options, OPTION_DECIMAL, "auto");
  for (const Column *column = table->columns; column < table->columns + table->width; column++)
    shown |= (column->role == ROLE_INPUT || column->role == ROLE_TARGET) &&
             !column->about.categorical &&
             (column->tally.fractional ||
              (column->tally.formatted.line && marked_numbers(&column->tally)));
  return !shown ? DECIMAL_UNKNOWN : table->records.mark == COMMA ? DECIMAL_COMMA : DECIMAL_POINT;
}

static Status fill_schema(const Table *table, Schema *schema) {
  if (table->schema) {
    TRY(mn_schema_copy_columns(schema, table->schema));
    mn_names_release(&schema->missing);
    return mn_names_copy(&schema->missing, &table->missing.words.list);
  }
  schema->columns = table->width;
  schema->decimal = shown_decimal(table);
  TRY(mn_names_copy(&schema->missing, &table->missing.words.list));
  TRY(ALLOCATE(schema->inputs, table->inputs.count));
  TRY(ALLOCATE(schema->targets, table->targets.count));
  for (size_t i = 0; i < table->inputs.count; i++) {
    const Column *column = column_at(table, &table->inputs, i);
    if (column->role == ROLE_INPUT)
      TRY(add_field(&schema->inputs[schema->input_count++], column,
                    column->spelled && !column->is_date));
  }
  for (size_t i = 0; i < table->targets.count; i++) {
    const Column *column = column_at(table, &table->targets, i);
    TRY(add_field(&schema->targets[schema->target_count++], column, column->spelled));
  }
  return MINNOW_OK;
}

/* Fills zeroed `names` with a spelled column's categories or classes, sorted, and sets *places, for
 * free() even after a failure, to each spelling's place among them. */
static Status name_values(const Table *table, Column *column, const double *cells, size_t stride,
                          Names *names, int32_t **places) {
  size_t spellings = column->tally.spellings.list.count;
  TRY(ALLOCATE(*places, 2 * spellings));
  int32_t *moved = *places + spellings;
  TRY(column->about.categorical
          ? mn_table_merge_spellings(table, column, cells, stride, names, *places)
          : mn_table_merge_numbers(table, column, names, *places, &(bool){0}));
  TRY(mn_names_sort(names, moved));
  for (size_t i = 0; i < spellings; i++)
    (*places)[i] = moved[(*places)[i]];
  return MINNOW_OK;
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
    column->missing += table->rows - column->tally.numbers - column->tally.words;
    if (column->spelled && !column->is_date) {
      as_they_are = false;
      TRY(name_values(table, column, table->cells + i, table->inputs.count, &field->categories,
                      &moved[i]));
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

static Status fill_labels(Table *table, Column *column, int32_t **places, minnow_data *data) {
  size_t stride = truth_width(table);
  TRY(name_values(table, column, table->truth, stride, &data->classes, places));
  if (data->classes.count > MAX_CLASSES)
    return BAD(table->file,
               ": %s has %zu classes, past the limit of %zu; is it the right --target?",
               NAME_OF(column), data->classes.count, MAX_CLASSES);
  TRY(ALLOCATE(data->labels, table->rows));
  for (size_t row = 0; row < table->rows; row++)
    data->labels[row] = (*places)[(size_t)table->truth[row * stride]];
  return MINNOW_OK;
}

/* First packs the table's `truth` in place, without its column of weights. */
static Status fill_targets(Table *table, minnow_data *data) {
  size_t count = table->targets.count;
  for (size_t row = 1; table->weight.count && row < table->rows; row++)
    memmove(table->truth + row * count, table->truth + row * truth_width(table),
            count * sizeof *table->truth);
  return minnow_data_set_targets(data, table->truth, MINNOW_FLOAT64, count);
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
  if (!column->spelled)
    return fill_targets(table, data);
  int32_t *places = NULL;
  Status status = fill_labels(table, column, &places, data);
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
  if (table->weight.count)
    TRY(fill_weights(table, data));
  if (table->targets.count)
    TRY(fill_truth(table, data));
  if (table->kept.count)
    TRY(table->predicting ? fill_kept(table, data) : mn_table_fill_keys(table, data));
  if (table->frame)
    TRY(mn_frame_fill_rest(table, data));
  int32_t **moved;
  TRY(ALLOCATE(moved, table->inputs.count));
  Status status = fill_inputs(table, moved, data);
  for (size_t i = 0; i < table->inputs.count; i++)
    free(moved[i]);
  free(moved);
  return status;
}

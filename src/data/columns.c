/* A table from the caller's columns, and classes and targets by name. */
#include "base/host.h"
#include "base/utf8.h"
#include "data/data.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static Status make_table(minnow_data *data) {
  size_t cells = data->rows * data->features;
  TRY(mn_host_fits((double)cells * sizeof *data->cells, "the table"));
  TRY(ALLOCATE(data->cells, cells));
  TRY(ALLOCATE(data->schema.inputs, data->features));
  data->schema.columns = data->schema.input_count = data->features;
  for (size_t i = 0; i < data->features; i++)
    data->schema.inputs[i].about.position = i + 1;
  for (size_t i = 0; i < cells; i++)
    data->cells[i] = NAN;
  return MINNOW_OK;
}

minnow_status minnow_data_create_table(size_t rows, size_t columns, minnow_data **data) {
  NEED_OUT(data);
  TRY(mn_data_create(rows, columns, MAX_COLUMNS, data));
  return mn_data_or_none(make_table(*data), data);
}

static Status check_text(const char *text, const char *what) {
  return text && is_utf8(text)
             ? MINNOW_OK
             : FAIL(MINNOW_BAD_USAGE, "the name of a %s is %s", what, text ? "not UTF-8" : "NULL");
}

static Status collect(NameSet *set, const char *const *names, size_t count, const char *what) {
  for (size_t i = 0; i < count; i++) {
    int32_t index;
    TRY(check_text(names[i], what));
    TRY(mn_name_set_add(set, names[i], strlen(names[i]), &index));
    if ((size_t)index != i)
      return FAIL(MINNOW_BAD_DATA, "the %s \"%s\" is there twice", what, mn_excerpt(names[i]).text);
  }
  return MINNOW_OK;
}

/* Fills empty `sorted`, and sets *moved to where each name went. Both are to be released even after
 * a failure. */
static Status sort_names(const char *const *names, size_t count, const char *what, Names *sorted,
                         int32_t **moved) {
  NameSet set = {0};
  Status status = collect(&set, names, count, what);
  *sorted = mn_name_set_take(&set);
  TRY(status);
  TRY(ALLOCATE(*moved, count));
  return mn_names_sort(sorted, *moved);
}

static Status check_cells(const minnow_data *data, const minnow_column *column, const double *cells,
                          size_t categories) {
  for (size_t row = 0; row < data->rows; row++) {
    double cell = cells[row];
    bool sound = column->categorical ? is_int32(cell) && cell >= 0 && cell < (double)categories
                                     : fabs(cell) <= FLT_MAX;
    if (!sound && !isnan(cell))
      return FAIL(MINNOW_BAD_DATA, "%s, row %zu (counted from 1): the value is %s",
                  mn_column_text(column).text, row + 1,
                  column->categorical ? "not the number of a category"
                  : isinf(cell)       ? "infinite"
                                      : "too large for float32");
  }
  return MINNOW_OK;
}

Status mn_data_check_own_table(const minnow_data *data) {
  return data->cells && !data->files[0]
             ? mn_data_unjoined(data)
             : FAIL(MINNOW_BAD_USAGE, "the data is not from minnow_data_create_table");
}

minnow_status minnow_data_set_column(minnow_data *data, size_t column, const char *name,
                                     const double *cells, const char *const *categories,
                                     size_t count) {
  NEED(data);
  NEED(cells);
  TRY(mn_data_check_own_table(data));
  if (column >= data->features)
    return FAIL(MINNOW_BAD_USAGE, "there is no column %zu; the table's count from 0 to %zu", column,
                data->features - 1);
  const minnow_column about = {name, column + 1, categories != NULL};
  if (name)
    TRY(check_text(name, "column"));
  TRY(check_cells(data, &about, cells, count));
  Field field = {0};
  int32_t *moved = NULL;
  Status status = mn_column_copy(&field.about, &about);
  if (!status && categories)
    status = sort_names(categories, count, "category", &field.categories, &moved);
  for (size_t row = 0; !status && row < data->rows; row++)
    data->cells[row * data->features + column] =
        moved && !isnan(cells[row]) ? moved[(size_t)cells[row]] : cells[row];
  free(moved);
  mn_data_forget_duplicates(data);
  mn_field_release(status ? &field : &data->schema.inputs[column]);
  TRY(status);
  data->schema.inputs[column] = field;
  mn_data_note_fractions(data, cells, data->rows);
  return MINNOW_OK;
}

minnow_status minnow_data_set_classes(minnow_data *data, const int32_t *labels,
                                      const char *const *classes, size_t count) {
  NEED(data);
  NEED(labels);
  NEED(classes);
  TRY(mn_data_unjoined(data));
  if (count > MAX_CLASSES)
    return FAIL(MINNOW_BAD_DATA, "there are %zu classes; the limit is %zu", count, MAX_CLASSES);
  for (size_t row = 0; row < data->rows; row++)
    if (labels[row] < 0 || (size_t)labels[row] >= count)
      return FAIL(MINNOW_BAD_DATA,
                  "the label of row %zu (counted from 1) is %d, but the %zu classes count from 0",
                  row + 1, labels[row], count);
  Names sorted;
  int32_t *moved = NULL, *indices = NULL;
  Status status = sort_names(classes, count, "class", &sorted, &moved);
  if (!status)
    status = ALLOCATE(indices, data->rows);
  for (size_t row = 0; !status && row < data->rows; row++)
    indices[row] = moved[labels[row]];
  free(moved);
  if (status)
    mn_names_release(&sorted);
  else
    mn_data_take_labels(data, indices, sorted);
  return status;
}

static Status fill_targets(Schema *named, size_t inputs, const char *const *names, size_t count) {
  TRY(ALLOCATE(named->targets, count));
  for (; named->target_count < count; named->target_count++) {
    size_t i = named->target_count;
    if (names[i])
      TRY(check_text(names[i], "target"));
    TRY(mn_column_copy(&named->targets[i].about,
                       &(minnow_column){names[i], inputs + i + 1, false}));
  }
  return MINNOW_OK;
}

minnow_status minnow_data_name_targets(minnow_data *data, const char *const *names, size_t count) {
  NEED(data);
  NEED(names);
  TRY(mn_data_check_own_table(data));
  size_t width = target_columns(data);
  if (count != width)
    return FAIL(MINNOW_BAD_USAGE, "the data has %zu target%s in a row, not %zu", width,
                plural(width), count);
  if (data->features + count > MAX_COLUMNS)
    return FAIL(MINNOW_BAD_DATA, "the table has %zu columns with its targets; the limit is %zu",
                data->features + count, MAX_COLUMNS);
  Schema named = {0};
  Status status = fill_targets(&named, data->features, names, count);
  if (!status)
    mn_schema_take_targets(&data->schema, &named);
  mn_schema_release(&named);
  return status;
}

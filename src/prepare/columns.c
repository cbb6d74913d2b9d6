/* Finds each column's mean or categories, in one pass over the training rows. */
#include "prepare/create.h"

#include "prepare/settings.h"

#include <math.h>
#include <stdlib.h>

enum {
  FEWEST_ROWS_TO_NAME = 3, /* a category, */
  LARGE_TABLE = 100,       /* in a table of so many rows */
};

typedef struct {
  size_t filled;      /* cells that are not missing */
  double origin, sum; /* of numbers: the first, and all their offsets from it */
  uint32_t *counts;   /* of text: one for each of the data's categories */
} ColumnStats;

static void count_row(const Schema *schema, const double *cells, ColumnStats *all_stats) {
  for (size_t i = 0; i < schema->input_count; i++) {
    ColumnStats *stats = &all_stats[i];
    if (isnan(cells[i]))
      continue;
    if (!stats->filled++)
      stats->origin = cells[i];
    if (stats->counts)
      stats->counts[(size_t)cells[i]]++;
    else
      stats->sum += cells[i] - stats->origin;
  }
}

static int falling(const void *first, const void *second) {
  uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
  return (a < b) - (a > b);
}

/* Commoner categories rank higher, and among equals the earlier. */
static uint64_t rank_of(const ColumnStats *stats, size_t category) {
  return (uint64_t)stats->counts[category] << 32 | (UINT32_MAX - category);
}

/* Sets *lowest to the rank of the last category that gets an input of its own. */
static Status find_lowest_rank(const ColumnStats *stats, size_t count, uint64_t *lowest) {
  uint64_t *ranks;
  TRY(ALLOCATE(ranks, count));
  for (size_t i = 0; i < count; i++)
    ranks[i] = rank_of(stats, i);
  qsort(ranks, count, sizeof *ranks, falling);
  *lowest = ranks[MAX_CATEGORIES - 1];
  free(ranks);
  return MINNOW_OK;
}

/* Zeroes the counts of categories with one or two rows, and returns how many there were. Such a
 * category teaches nothing, and its name could identify a person. Its rows set no input, which
 * trains the net for unseen categories. */
static size_t forget_rare(ColumnStats *stats, size_t count) {
  size_t forgotten = 0;
  for (size_t i = 0; i < count; i++)
    if (stats->counts[i] && stats->counts[i] < FEWEST_ROWS_TO_NAME)
      stats->counts[i] = 0, forgotten++;
  return forgotten;
}

static Status fit_text(Field *field, const Names *found, const ColumnStats *stats) {
  size_t present = 0;
  for (size_t i = 0; i < found->count; i++)
    present += stats->counts[i] > 0;
  size_t own = min_size(present, MAX_CATEGORIES);
  uint64_t lowest = 0;
  if (own < present)
    TRY(find_lowest_rank(stats, found->count, &lowest));
  TRY(ALLOCATE(field->categories.names, own));
  TRY(ALLOCATE(field->pooled.names, present - own));
  TRY(ALLOCATE(field->means, own + 1));
  for (size_t i = 0; i < found->count; i++) {
    if (!stats->counts[i])
      continue;
    bool pooled = rank_of(stats, i) < lowest;
    Names *list = pooled ? &field->pooled : &field->categories;
    field->means[pooled ? own : list->count] += stats->counts[i] / (double)stats->filled;
    TRY(mn_format(&list->names[list->count++], "%s", found->names[i]));
  }
  return MINNOW_OK;
}

static void fit_date(Field *field, const minnow_data *data, size_t column, const Holdout *holdout,
                     size_t filled) {
  for (size_t i = 0; i < holdout->training; i++) {
    double seconds = raw_input(data, training_row(holdout, i), column);
    for (int part = 0; !isnan(seconds) && part < DATE_PARTS; part++)
      field->means[part] += date_part(seconds, part);
  }
  for (int part = 0; part < DATE_PARTS; part++)
    field->means[part] /= (double)max_size(filled, 1);
}

static Status fit(minnow_model *model, const minnow_data *data, const Holdout *holdout,
                  ColumnStats *all_stats) {
  const Schema *found = &data->schema;
  for (size_t i = 0; i < found->input_count; i++)
    if (found->inputs[i].about.categorical)
      TRY(ALLOCATE(all_stats[i].counts, found->inputs[i].categories.count));
  for (size_t i = 0; i < holdout->training; i++)
    count_row(found, data->cells + training_row(holdout, i) * data->features, all_stats);
  ColumnCounts rare = {0};
  bool large =
      rows_to_split(&model->options, data) >= LARGE_TABLE && !follows_format_1(&model->options);
  for (size_t i = 0; i < found->input_count; i++) {
    Field *field = &model->schema.inputs[i];
    ColumnStats *stats = &all_stats[i];
    if (stats->counts && large && !found->inputs[i].as_text)
      mn_count_in_column(&rare, &field->about,
                         forget_rare(stats, found->inputs[i].categories.count));
    TRY(stats->counts ? fit_text(field, &found->inputs[i].categories, stats)
                      : ALLOCATE(field->means, field_width(field)));
    if (field->is_date)
      fit_date(field, data, i, holdout, stats->filled);
    else if (!stats->counts && stats->filled)
      field->means[0] = stats->origin + stats->sum / (double)stats->filled;
    if (field->pooled.count)
      mn_note(&model->options,
              "%s has %zu categories, past the limit of %zu, so the rarest %zu are pooled into one",
              mn_column_text(&field->about).text, field->categories.count + field->pooled.count,
              MAX_CATEGORIES, field->pooled.count);
  }
  if (rare.total)
    mn_note(
        &model->options,
        "categories with only one or two training rows get no input, and stay out of the model: "
        "%s; --text keeps them",
        rare.text);
  size_t width = mn_schema_width(&model->schema);
  if (!width || width > MAX_FEATURES)
    return FAIL(MINNOW_BAD_DATA,
                "the training rows of %s make %zu inputs, with one for each category; the limits "
                "are 1 and %zu",
                mn_data_name(data), width, MAX_FEATURES);
  return MINNOW_OK;
}

Status mn_columns_fit(minnow_model *model, const minnow_data *data, const Holdout *holdout) {
  ColumnStats *all_stats;
  TRY(mn_schema_copy_columns(&model->schema, &data->schema));
  TRY(ALLOCATE(all_stats, data->features));
  Status status = fit(model, data, holdout, all_stats);
  for (size_t i = 0; i < data->features; i++)
    free(all_stats[i].counts);
  free(all_stats);
  return status;
}

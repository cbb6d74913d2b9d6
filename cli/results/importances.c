/* Ranks a model's columns by their permutation importance, and lays that out as text or JSON. */
#include "output/names.h"
#include "results/results.h"

#include <stdlib.h>

enum { TEXT_COLUMNS = 30 }; /* the most that get a line each */

static int by_falling_rise(const void *left, const void *right) {
  const Importance *one = left, *other = right;
  int order = (one->rise < other->rise) - (one->rise > other->rise);
  return order ? order : (one->column > other->column) - (one->column < other->column);
}

minnow_status find_importances(const Job *job, Importances *importances) {
  size_t count = minnow_data_features(job->data);
  double *rises = calloc(count, sizeof *rises);
  importances->columns = calloc(count, sizeof *importances->columns);
  if (!rises || !importances->columns) {
    free(rises);
    return out_of_memory();
  }
  minnow_status status = reported(minnow_importance(job->model, job->data, rises));
  progress_clear();
  for (size_t i = 0; i < count; i++)
    importances->columns[i] = (Importance){i, rises[i]};
  free(rises);
  qsort(importances->columns, count, sizeof *importances->columns, by_falling_rise);
  importances->count = count;
  return status;
}

void emit_importances(const minnow_model *model, const Importances *importances) {
  for (size_t i = 0; i < importances->count; i++) {
    Importance each = importances->columns[i];
    const minnow_column *input = minnow_model_input(model, each.column);
    json_t *column = input && input->name
                         ? text_json(input->name)
                         : json_integer((json_int_t)(input ? input->position : each.column));
    emit(json_pack("{ss so so}", "event", "importance", "column", column, "loss",
                   real_json(each.rise, SCORE_DIGITS)));
  }
}

void print_importances(const minnow_model *model, const Importances *importances) {
  int width = widest(model, importances->count, input_label, sizeof "Column" - 1);
  printf("\nImportance (the rise in the loss when a column is shuffled):\n| %-*s |        Rise |\n",
         width, "Column");
  for (size_t i = 0; i < importances->count && i < TEXT_COLUMNS; i++) {
    Label name = input_label(model, importances->columns[i].column, width);
    printf("| %s%*s | %11.5f |\n", name.text, width - name.width, "", importances->columns[i].rise);
  }
  if (importances->count > TEXT_COLUMNS)
    say(stderr, "Note:   those are the %d most important columns; --json lists them all",
        TEXT_COLUMNS);
}

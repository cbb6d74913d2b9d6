/* Permutation importance: how much a model's loss rises when a column is shuffled among the rows.
 */
#include "math/random.h"
#include "predict/evaluation.h"

#include <stdlib.h>

/* A column is shuffled several times if the rows are few, since one shuffle is then noisy. */
enum { ENOUGH_ROWS = 20000, MOST_SHUFFLES = 10 };

/* The inputs of some data, and a copy of them in which one column is out of order. */
typedef struct {
  const char *original; /* NULL if the data has no such matrix */
  char *copy;
  size_t size; /* of an element */
} Matrix;

typedef struct {
  const minnow_options *options; /* the caller's */
  minnow_model model;            /* the caller's, but for its observer */
  minnow_data data;              /* the caller's, but for the copies */
  Matrix inputs, residuals;
  double done, passes;
} Shuffler;

/* Passes on the progress of the whole. Any note would be of rows that the caller does not have. */
static int observe(const minnow_event *event, void *context) {
  const Shuffler *shuffler = context;
  double part = event->kind == MINNOW_EVENT_PROGRESS ? event->fraction : 0;
  return mn_emit(shuffler->options, &(minnow_event){.kind = MINNOW_EVENT_PROGRESS,
                                                    .fraction = (shuffler->done + part) /
                                                                shuffler->passes}) != MINNOW_OK;
}

static Status copy_matrix(Matrix *matrix, size_t elements) {
  if (!matrix->original)
    return MINNOW_OK;
  TRY(ALLOCATE(matrix->copy, elements * matrix->size));
  memcpy(matrix->copy, matrix->original, elements * matrix->size);
  return MINNOW_OK;
}

static void move_cell(const Matrix *matrix, size_t to, size_t from) {
  if (matrix->copy)
    memcpy(matrix->copy + to * matrix->size, matrix->original + from * matrix->size, matrix->size);
}

/* Shuffle 0 is the rows' own order. */
static void shuffle_column(const Shuffler *shuffler, size_t column, size_t shuffle) {
  size_t rows = shuffler->data.rows, width = shuffler->data.features;
  Key key = shuffle_key(0, shuffle);
  for (size_t row = 0; row < rows; row++) {
    size_t from = shuffle ? shuffled(key, (unsigned)rows, (unsigned)row) : row;
    move_cell(&shuffler->inputs, row * width + column, from * width + column);
    move_cell(&shuffler->residuals, row * width + column, from * width + column);
  }
}

static Status find_loss(Shuffler *shuffler, double *loss) {
  TRY(mn_evaluate_loss(&shuffler->model, &shuffler->model.options, &shuffler->data, loss));
  shuffler->done++;
  return MINNOW_OK;
}

static Status find_rises(Shuffler *shuffler, double *rises) {
  minnow_data *data = &shuffler->data;
  size_t shuffles = min_size(divide_up(ENOUGH_ROWS, data->rows), MOST_SHUFFLES);
  shuffler->passes = (double)(1 + shuffles * data->features);
  double unshuffled, loss;
  TRY(find_loss(shuffler, &unshuffled));
  if (isnan(unshuffled))
    return FAIL(MINNOW_BAD_DATA,
                "importance is a rise in the loss, but no row of %s has a loss: %s",
                mn_data_name(data),
                shuffler->model.classes.count ? "the model knows none of their classes"
                                              : "their targets have no logarithm");
  TRY(copy_matrix(&shuffler->inputs, data->rows * data->features));
  TRY(copy_matrix(&shuffler->residuals, data->rows * data->features));
  if (data->cells)
    data->cells = (void *)shuffler->inputs.copy;
  else
    data->inputs = shuffler->inputs.copy;
  data->residuals = (void *)shuffler->residuals.copy;
  for (size_t column = 0; column < data->features; column++) {
    rises[column] = 0;
    for (size_t shuffle = 1; shuffle <= shuffles; shuffle++) {
      shuffle_column(shuffler, column, shuffle);
      TRY(find_loss(shuffler, &loss));
      rises[column] += (loss - unshuffled) / (double)shuffles;
    }
    shuffle_column(shuffler, column, 0);
  }
  return MINNOW_OK;
}

minnow_status minnow_importance(const minnow_model *model, const minnow_data *data, double *rises) {
  NEED(model);
  NEED(data);
  NEED(rises);
  if (data->shape[0])
    return FAIL(MINNOW_BAD_USAGE,
                "importance is of columns, but %s holds images; save it as [rows, columns] to "
                "shuffle each number",
                mn_data_name(data));
  if (data->rows < 2)
    return FAIL(MINNOW_BAD_DATA, "importance shuffles the rows, but %s has only one",
                mn_data_name(data));
  Shuffler shuffler = {
      .options = outer_options(model),
      .model = *model,
      .data = *data,
      .inputs = {.original = data->cells ? (const void *)data->cells : data->inputs,
                 .size = data->cells ? sizeof *data->cells : element_size(data->element)},
      .residuals = {.original = (const char *)data->residuals, .size = sizeof *data->residuals}};
  shuffler.model.ensemble = NULL;
  shuffler.model.options = *shuffler.options;
  shuffler.model.options.observer = observe;
  shuffler.model.options.context = &shuffler;
  Status status = find_rises(&shuffler, rises);
  free(shuffler.inputs.copy);
  free(shuffler.residuals.copy);
  return status;
}

/* Scores a model on labelled rows, and remembers which classes it took for which. */
#include "train/engine.h"

#include <stdlib.h>

struct minnow_evaluation {
  minnow_score score;
  size_t classes;
  uint64_t *cells; /* each row's cell of the confusion matrix, sorted: the matrix may be vast */
};

static int compare_cells(const void *a, const void *b) {
  uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
  return (left > right) - (left < right);
}

static Status evaluate(Engine *engine, const minnow_data *data, int32_t *answers,
                       minnow_evaluation *evaluation) {
  TRY(mn_engine_add_set(engine, data, true));
  TRY(ALLOCATE(evaluation->cells, data->rows));
  TRY(mn_engine_start(engine, (Workload){.evaluated_rows = (double)data->rows}));
  TRY(mn_engine_score(engine, 0, &(minnow_event){.kind = MINNOW_EVENT_PROGRESS}, 1,
                      &evaluation->score, answers));
  evaluation->classes = engine->walk.outputs;
  const int32_t *labels = engine->sets[0].labels;
  for (size_t row = 0; row < data->rows; row++)
    evaluation->cells[row] = labels[row] < 0
                                 ? UINT64_MAX
                                 : (size_t)labels[row] * evaluation->classes + (size_t)answers[row];
  qsort(evaluation->cells, data->rows, sizeof *evaluation->cells, compare_cells);
  return MINNOW_OK;
}

minnow_status minnow_evaluate(const minnow_model *model, const minnow_data *data,
                              minnow_evaluation **evaluation) {
  TRY(ALLOCATE(*evaluation, 1));
  Engine engine = {0};
  int32_t *answers;
  Status status = ALLOCATE(answers, data->rows);
  if (!status)
    status = mn_engine_open(&engine, model);
  if (!status)
    status = evaluate(&engine, data, answers, *evaluation);
  mn_engine_close(&engine);
  free(answers);
  if (status) {
    minnow_evaluation_free(*evaluation);
    *evaluation = NULL;
  }
  return status;
}

const minnow_score *minnow_evaluation_score(const minnow_evaluation *evaluation) {
  return &evaluation->score;
}

static size_t rows_before(const minnow_evaluation *evaluation, uint64_t cell) {
  size_t low = 0, high = evaluation->score.rows;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (evaluation->cells[middle] < cell)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

size_t minnow_evaluation_confusion(const minnow_evaluation *evaluation, size_t actual,
                                   size_t predicted) {
  if (actual >= evaluation->classes || predicted >= evaluation->classes)
    return 0;
  uint64_t cell = actual * evaluation->classes + predicted;
  return rows_before(evaluation, cell + 1) - rows_before(evaluation, cell);
}

void minnow_evaluation_free(minnow_evaluation *evaluation) {
  if (evaluation)
    free(evaluation->cells);
  free(evaluation);
}

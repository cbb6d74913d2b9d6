/* Has a backend score a set, and turns its totals into scores. */
#include "train/score.h"

#include "backend/batch.h"

#include <math.h>
#include <stdlib.h>

enum { CHUNK_FLOATS = 1 << 20 };

void mn_score_prepare(Member *member, const minnow_model *model) {
  member->middle = levels_middle(model->levels);
  member->error_scale = INFINITY;
  for (size_t o = 0; o < model->net.outputs; o++)
    member->error_scale = fminf(member->error_scale, member->target_scales[o]);
}

bool mn_on_levels(const minnow_model *model, const Dataset *data, const Member *member,
                  RowPart part) {
  Levels levels = model->levels;
  if (model->classes.count || levels.low >= levels.high)
    return false;
  Batch batch = mn_batch_in_order(data, member, part, 0, data->rows);
  for (size_t row = 0, width = model->net.outputs; row < batch.rows; row++) {
    const float *targets = data->targets + batch_row(&batch, row) * width;
    for (size_t o = 0; o < width; o++)
      if (targets[o] != levels.low && targets[o] != levels.high)
        return false;
  }
  return true;
}

minnow_score mn_score_of(const minnow_model *model, const Member *member, MetricSums metrics,
                         bool on_levels) {
  double rows = (double)metrics.rows, squares = isnan(metrics.squares) ? INFINITY : metrics.squares;
  bool classes = model->classes.count;
  return (minnow_score){.rows = metrics.rows,
                        .loss = metrics.known ? metrics.loss / (double)metrics.known : NAN,
                        .error = classes || on_levels ? (double)metrics.wrong / rows : NAN,
                        .rmse = classes ? NAN
                                        : sqrt(squares / (rows * (double)model->net.outputs)) /
                                              member->error_scale};
}

/* A backend adds a row's misses up, so each target's own come from predictions. */
static Status add_squares(const Engine *engine, const Dataset *data, size_t first, size_t count,
                          double *squares) {
  size_t width = engine->graph.outputs;
  float *outputs;
  TRY(ALLOCATE(outputs, count * width));
  Status status = backend_of(engine)->predict(engine->population, data, first, count, outputs);
  mn_engine_finish(engine, outputs, count);
  for (size_t row = 0; row < count; row++)
    for (size_t o = 0; o < width; o++) {
      double miss = (double)outputs[row * width + o] - data->targets[(first + row) * width + o];
      squares[o] += miss * miss;
    }
  free(outputs);
  return status;
}

Status mn_engine_score(Engine *engine, size_t set, minnow_event *progress, double share,
                       minnow_score *score, Details details) {
  const Dataset *data = &engine->sets[set];
  const Member *member = &engine->member;
  size_t held_out = details.held_out ? member->held_out : 0;
  const size_t sizes[] = {held_out ? member->training : data->rows, held_out};
  const RowPart parts[] = {held_out ? ROWS_TRAINING : ROWS_ALL, ROWS_HELD_OUT};
  minnow_score *const scores[] = {score, details.held_out};
  size_t stride = mn_engine_stride(engine->choice.plan.row_seconds);
  if (details.squares)
    stride = min_size(stride, divide_up(CHUNK_FLOATS, engine->graph.outputs));
  for (size_t i = 0; i < COUNT(parts) && scores[i]; i++) {
    MetricSums metrics = {0};
    for (size_t first = 0; first < sizes[i]; first += stride) {
      size_t count = min_size(stride, sizes[i] - first);
      if (first)
        TRY(mn_emit(engine->options, progress));
      TRY(backend_of(engine)->evaluate(engine->population, data, parts[i], first, count, &metrics,
                                       details.answers ? details.answers + first : NULL));
      if (details.squares)
        TRY(add_squares(engine, data, first, count, details.squares));
      progress->fraction += share * (double)count / (double)data->rows;
    }
    *scores[i] = mn_score_of(engine->model, member, metrics,
                             mn_on_levels(engine->model, data, member, parts[i]));
    if (details.steering_loss && sizes[i])
      *details.steering_loss = steering_loss(metrics);
  }
  return MINNOW_OK;
}

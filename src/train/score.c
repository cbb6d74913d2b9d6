/* Scores a set: on the device for cross-entropy, and else on the host, from predictions. */
#include "train/score.h"

#define REAL_IS_DOUBLE
#include "formulas/scalar.h"

#include <stdlib.h>

enum { CHUNK_FLOATS = 1 << 20 };

typedef struct {
  const Engine *engine;
  const Truth *truth;
  Details details;
  float *outputs; /* of one stride; NULL where the device scores */
  Tally tally;
  double squares;
  bool off_levels; /* a target is neither of the model's two levels */
} Scoring;

static void score_class(Scoring *scoring, size_t row, const float *logits) {
  size_t width = scoring->engine->walk.outputs, best = 0;
  int32_t label = scoring->truth->labels[row];
  double loss = 0;
  for (size_t o = 0; o < width; o++) {
    loss += output_loss(LOSS_BINARY_CROSS_ENTROPY, logits[o], class_target(label, o, width));
    best = logits[o] > logits[best] ? o : best;
  }
  int32_t answer = width == 1 ? logits[0] > 0 : (int32_t)best;
  scoring->tally.wrong += answer != label;
  scoring->tally.known += label >= 0;
  scoring->tally.loss += label >= 0 ? loss / (double)width : 0;
  if (scoring->details.answers)
    scoring->details.answers[row] = answer;
}

/* A row is wrong if any of its outputs is nearer to the other level. */
static void score_targets(Scoring *scoring, size_t row, float *outputs) {
  const Engine *engine = scoring->engine;
  const Member *member = &engine->member;
  size_t width = engine->walk.outputs;
  const float *targets = scoring->truth->targets + row * width;
  Levels levels = engine->model->levels;
  double loss = 0, middle = ((double)levels.low + levels.high) / 2;
  bool wrong = false;
  for (size_t o = 0; o < width; o++)
    loss += output_loss(engine->walk.loss, outputs[o],
                        scale_input(targets[o], member->target_shifts[o], member->target_gains[o]));
  mn_engine_finish(engine, outputs, 1);
  for (size_t o = 0; o < width; o++) {
    double square = isnan(outputs[o]) ? INFINITY : output_loss(LOSS_MSE, outputs[o], targets[o]);
    scoring->squares += square;
    if (scoring->details.squares)
      scoring->details.squares[o] += square;
    wrong |= (outputs[o] > middle) != (targets[o] > middle);
    scoring->off_levels |= targets[o] != levels.low && targets[o] != levels.high;
  }
  scoring->tally.wrong += wrong;
  scoring->tally.known++;
  scoring->tally.loss += loss / (double)width;
}

static Status score_rows(Scoring *scoring, const Dataset *data, size_t first, size_t count) {
  const Engine *engine = scoring->engine;
  int32_t *answers = scoring->details.answers;
  if (!scoring->outputs)
    return backend_of(engine)->evaluate(engine->population, data, ROWS_ALL, first, count,
                                        &scoring->tally, answers ? answers + first : NULL);
  TRY(backend_of(engine)->predict(engine->population, data, first, count, scoring->outputs));
  for (size_t row = 0; row < count; row++) {
    float *outputs = scoring->outputs + row * engine->walk.outputs;
    if (scoring->truth->labels)
      score_class(scoring, first + row, outputs);
    else
      score_targets(scoring, first + row, outputs);
  }
  return MINNOW_OK;
}

static minnow_score sum_up(const Scoring *scoring, size_t rows) {
  const minnow_model *model = scoring->engine->model;
  const Tally *tally = &scoring->tally;
  bool classes = model->classes.count;
  bool levels = model->levels.low < model->levels.high && !scoring->off_levels;
  return (minnow_score){
      .rows = rows,
      .loss = tally->known ? tally->loss / (double)tally->known : NAN,
      .error = classes || levels ? (double)tally->wrong / (double)rows : NAN,
      .rmse = classes ? NAN : sqrt(scoring->squares / (double)(rows * model->net.outputs))};
}

Status mn_engine_score(Engine *engine, size_t set, minnow_event *progress, double share,
                       minnow_score *score, Details details) {
  const Dataset *data = &engine->sets[set];
  Scoring scoring = {engine, &engine->truths[set], .details = details};
  size_t stride = min_size(mn_engine_stride(engine->choice.plan.row_seconds), data->rows);
  if (engine->walk.loss != LOSS_CROSS_ENTROPY) {
    stride = min_size(stride, divide_up(CHUNK_FLOATS, engine->walk.outputs));
    TRY(ALLOCATE(scoring.outputs, stride * engine->walk.outputs));
  }
  Status status = MINNOW_OK;
  for (size_t first = 0; !status && first < data->rows; first += stride) {
    size_t count = min_size(stride, data->rows - first);
    if (first)
      status = mn_emit(engine->options, progress);
    if (!status)
      status = score_rows(&scoring, data, first, count);
    progress->fraction += share * (double)count / (double)data->rows;
  }
  free(scoring.outputs);
  *score = sum_up(&scoring, data->rows);
  return status;
}

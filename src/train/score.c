/* Scores a set: on the device for cross-entropy, unless weights count, and else on the host. */
#include "train/score.h"

#define REAL_IS_DOUBLE
#include "formulas/scalar.h"

#include <float.h>
#include <stdlib.h>

enum { CHUNK_FLOATS = 1 << 20 };

/* Totals over the training rows or the held-out ones, or else over a whole set. */
typedef struct {
  Tally tally;
  double squares, weighted_loss, weight;
  bool off_levels; /* a target is neither of the model's two levels */
} Part;

typedef struct {
  const Engine *engine;
  const Dataset *data;
  const Truth *truth;
  Details details;
  float *outputs;  /* of one stride; NULL where the device scores */
  size_t held_out; /* how many rows go to parts[1] */
  Part parts[2];
} Scoring;

/* `outputs` are probabilities under cross-entropy, and else logits. Returns the row's loss. */
static double score_class(const Scoring *scoring, Part *part, size_t row, const float *outputs) {
  const Walk *walk = &scoring->engine->walk;
  size_t width = walk->outputs, best = 0;
  int32_t label = scoring->truth->labels[row];
  double loss = 0;
  for (size_t o = 0; o < width; o++) {
    if (walk->loss == LOSS_BINARY_CROSS_ENTROPY)
      loss += output_loss(walk->loss, outputs[o], class_target(label, o, width)) / (double)width;
    else if (o == (size_t)label)
      loss = -log((double)outputs[o] + FLT_MIN);
    best = outputs[o] > outputs[best] ? o : best;
  }
  int32_t answer = width == 1 ? outputs[0] > 0 : (int32_t)best;
  part->tally.wrong += answer != label;
  part->tally.known += label >= 0;
  if (scoring->details.answers)
    scoring->details.answers[row] = answer;
  return label >= 0 ? loss : 0;
}

/* A row is wrong if any of its outputs is nearer to the other level. */
static double score_targets(const Scoring *scoring, Part *part, size_t row, float *outputs) {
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
    part->squares += square;
    if (scoring->details.squares)
      scoring->details.squares[o] += square;
    wrong |= (outputs[o] > middle) != (targets[o] > middle);
    part->off_levels |= targets[o] != levels.low && targets[o] != levels.high;
  }
  part->tally.wrong += wrong;
  part->tally.known++;
  return loss / (double)width;
}

static Status score_on_host(Scoring *scoring, size_t first, size_t count) {
  const Engine *engine = scoring->engine;
  const Dataset *data = scoring->data;
  const Holdout *holdout = &engine->holdout;
  TRY(backend_of(engine)->predict(engine->population, data, first, count, scoring->outputs));
  for (size_t row = first; row < first + count; row++) {
    float *outputs = scoring->outputs + (row - first) * engine->walk.outputs;
    size_t held = scoring->parts[1].tally.rows;
    Part *part =
        &scoring->parts[held < scoring->held_out && holdout->rows[holdout->training + held] == row];
    double loss = scoring->truth->labels ? score_class(scoring, part, row, outputs)
                                         : score_targets(scoring, part, row, outputs);
    part->tally.rows++;
    part->tally.loss += loss;
    if (data->weights) {
      part->weighted_loss += data->weights[row] * loss;
      part->weight += data->weights[row];
    }
  }
  return MINNOW_OK;
}

/* Takes the same span of each part, as far as that goes. */
static Status score_on_device(Scoring *scoring, size_t first, size_t count) {
  const Engine *engine = scoring->engine;
  const size_t sizes[] = {scoring->data->rows - scoring->held_out, scoring->held_out};
  const RowPart parts[] = {scoring->held_out ? ROWS_TRAINING : ROWS_ALL, ROWS_HELD_OUT};
  int32_t *answers = scoring->details.answers;
  for (size_t i = 0; i < COUNT(parts); i++)
    if (first < sizes[i])
      TRY(backend_of(engine)->evaluate(engine->population, scoring->data, parts[i], first,
                                       min_size(count, sizes[i] - first), &scoring->parts[i].tally,
                                       answers ? answers + first : NULL));
  return MINNOW_OK;
}

static minnow_score sum_up(const minnow_model *model, const Part *part) {
  const Tally *tally = &part->tally;
  double rows = (double)tally->rows;
  bool classes = model->classes.count;
  bool levels = model->levels.low < model->levels.high && !part->off_levels;
  return (minnow_score){
      .rows = tally->rows,
      .loss = tally->known ? tally->loss / (double)tally->known : NAN,
      .error = classes || levels ? (double)tally->wrong / rows : NAN,
      .rmse = classes ? NAN : sqrt(part->squares / (rows * (double)model->net.outputs))};
}

Status mn_engine_score(Engine *engine, size_t set, minnow_event *progress, double share,
                       minnow_score *score, Details details) {
  const Dataset *data = &engine->sets[set];
  Scoring scoring = {engine, data, &engine->truths[set], .details = details,
                     .held_out = details.held_out ? engine->member.held_out : 0};
  size_t stride = min_size(mn_engine_stride(engine->choice.plan.row_seconds), data->rows);
  if (engine->walk.loss != LOSS_CROSS_ENTROPY || (details.steering_loss && data->weights)) {
    stride = min_size(stride, divide_up(CHUNK_FLOATS, engine->walk.outputs));
    TRY(ALLOCATE(scoring.outputs, stride * engine->walk.outputs));
  }
  Status status = MINNOW_OK;
  for (size_t first = 0; !status && first < data->rows; first += stride) {
    size_t count = min_size(stride, data->rows - first);
    if (first)
      status = mn_emit(engine->options, progress);
    if (!status)
      status = (scoring.outputs ? score_on_host : score_on_device)(&scoring, first, count);
    progress->fraction += share * (double)count / (double)data->rows;
  }
  free(scoring.outputs);
  *score = sum_up(engine->model, &scoring.parts[0]);
  if (details.held_out)
    *details.held_out = sum_up(engine->model, &scoring.parts[1]);
  const Part *steering = &scoring.parts[scoring.held_out > 0];
  if (details.steering_loss)
    *details.steering_loss = steering->weight > 0 ? steering->weighted_loss / steering->weight
                                                  : sum_up(engine->model, steering).loss;
  return status;
}

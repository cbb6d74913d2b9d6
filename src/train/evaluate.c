/* Scores a model on a set of rows, with its confusion of classes or its fit to each target. */
#include "train/evaluate.h"

#include "train/average_score.h"
#include "train/encode.h"
#include "train/scaling.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct minnow_evaluation {
  minnow_score score;
  size_t classes, targets; /* one of them is 0 */
  minnow_fit *fits;
  minnow_class_score *class_scores;
  uint64_t *cells; /* each row's cell of the confusion matrix, sorted: the matrix may be vast */
};

static int compare_cells(const void *a, const void *b) {
  uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
  return (left > right) - (left < right);
}

static Status score_classes(const int32_t *labels, const int32_t *answers,
                            minnow_evaluation *evaluation) {
  TRY(ALLOCATE(evaluation->class_scores, evaluation->classes));
  minnow_class_score *scores = evaluation->class_scores;
  for (size_t row = 0; row < evaluation->score.rows; row++) {
    scores[answers[row]].predicted++;
    if (labels[row] >= 0)
      scores[labels[row]].rows++;
  }
  for (size_t i = 0; i < evaluation->classes; i++) {
    double right = (double)minnow_evaluation_confusion(evaluation, i, i);
    scores[i].precision = right / (double)scores[i].predicted;
    scores[i].recall = right / (double)scores[i].rows;
    scores[i].f1 = 2 * right / (double)(scores[i].predicted + scores[i].rows);
  }
  return MINNOW_OK;
}

static Status count_confusion(const int32_t *labels, const int32_t *answers,
                              minnow_evaluation *evaluation) {
  size_t rows = evaluation->score.rows;
  TRY(ALLOCATE(evaluation->cells, rows));
  for (size_t row = 0; row < rows; row++)
    evaluation->cells[row] = labels[row] < 0
                                 ? UINT64_MAX
                                 : (size_t)labels[row] * evaluation->classes + (size_t)answers[row];
  qsort(evaluation->cells, rows, sizeof *evaluation->cells, compare_cells);
  return score_classes(labels, answers, evaluation);
}

static Status measure_fits(const float *targets, const double *squares,
                           minnow_evaluation *evaluation) {
  size_t rows = evaluation->score.rows, width = evaluation->targets;
  Scaling spread = {0};
  TRY(ALLOCATE(evaluation->fits, width));
  Status status = mn_measure_spread(&spread, targets, width, &(Holdout){.training = rows}, width);
  for (size_t i = 0; !status && i < width; i++) {
    double rmse = sqrt(squares[i] / (double)rows), deviation = spread.deviation[i];
    evaluation->fits[i] = (minnow_fit){rmse, deviation > 0 ? 1 - pow(rmse / deviation, 2) : NAN};
  }
  free(spread.mean);
  free(spread.deviation);
  return status;
}

/* Both leave the right answers in the engine's first truth. */
static Status score_net(Engine *engine, const minnow_model *model, const minnow_options *options,
                        const minnow_data *data, Details details, minnow_score *score) {
  TRY(mn_engine_open(engine, model));
  engine->options = options;
  TRY(mn_engine_add_set(engine, data, SET_SCORED));
  TRY(mn_engine_start(engine, (Workload){.evaluated_rows = (double)data->rows}));
  return mn_engine_score(engine, 0, &(minnow_event){.kind = MINNOW_EVENT_PROGRESS}, 1, score,
                         details);
}

static Status score_ensemble(Engine *engine, const minnow_model *model, const minnow_data *data,
                             Details details, minnow_score *score) {
  Truth *truth = &engine->truths[engine->set_count++];
  if (centres_targets(model->members) && model->levels.low == model->levels.high)
    TRY(mn_find_target_origins(data, &engine->target_origins));
  TRY(mn_truth_take(truth, model, data, engine->target_origins));
  mn_note_strangers(&model->options, data, truth);
  return mn_average_score(model, data, truth, engine->target_origins, score, details);
}

static Status evaluate(Engine *engine, const minnow_model *model, const minnow_options *options,
                       const minnow_data *data, Details *details, minnow_evaluation *evaluation) {
  evaluation->classes = model->classes.count;
  evaluation->targets = evaluation->classes ? 0 : model->net.outputs;
  TRY(evaluation->classes ? ALLOCATE(details->answers, data->rows)
                          : ALLOCATE(details->squares, evaluation->targets));
  TRY(model->members ? score_ensemble(engine, model, data, *details, &evaluation->score)
                     : score_net(engine, model, options, data, *details, &evaluation->score));
  const Truth *truth = &engine->truths[0];
  if (truth->unknown < data->rows &&
      (!isfinite(evaluation->score.loss) || isinf(evaluation->score.rmse)))
    return FAIL(MINNOW_BAD_DATA,
                "the %s for %s are not finite: its inputs%s are far larger than any that the "
                "model was trained on",
                details->squares ? "errors" : "outputs", mn_data_name(data),
                details->squares ? " or targets" : "");
  return details->answers ? count_confusion(truth->labels, details->answers, evaluation)
                          : measure_fits(truth->targets, details->squares, evaluation);
}

static Status make_evaluation(const minnow_model *model, const minnow_options *options,
                              const minnow_data *data, minnow_evaluation **evaluation) {
  TRY(ALLOCATE(*evaluation, 1));
  Engine engine = {0};
  Details details = {0};
  Status status = evaluate(&engine, model, options, data, &details, *evaluation);
  mn_engine_close(&engine);
  free(details.answers);
  free(details.squares);
  if (status) {
    minnow_evaluation_free(*evaluation);
    *evaluation = NULL;
  }
  return status;
}

static void note_unpredicted(const minnow_model *model, const minnow_options *options,
                             const minnow_data *data, const minnow_evaluation *evaluation) {
  enum { FEWEST_ROWS = 3 }; /* of a class, for that to be more than bad luck */
  const minnow_class_score *scores = evaluation->class_scores;
  size_t count = 0, largest = 0, most_rows = 0;
  for (size_t i = 0; i < evaluation->classes; i++)
    most_rows = max_size(most_rows, scores[i].rows);
  for (size_t i = 0; i < evaluation->classes; i++)
    if (!scores[i].predicted && scores[i].rows >= FEWEST_ROWS &&
        (!count++ || scores[i].rows > scores[largest].rows))
      largest = i;
  if (!count)
    return;
  char message[MESSAGE_SIZE], others[48] = "";
  if (count > 1)
    snprintf(others, sizeof others, ", nor %s %zu more", count > 2 ? "are" : "is", count - 1);
  bool curable = 3 * scores[largest].rows <= 2 * most_rows &&
                 !mn_option_is(options, OPTION_CLASS_WEIGHT, "balanced") &&
                 !mn_option_is(&model->options, OPTION_CLASS_WEIGHT, "balanced");
  snprintf(message, sizeof message,
           "the class \"%s\" is never predicted, though %s has %zu rows of it%s%s",
           mn_excerpt(model->classes.names[largest]).text, mn_data_name(data), scores[largest].rows,
           others, curable ? "; to train for rare classes, give --class-weight balanced" : "");
  mn_emit(options, &(minnow_event){
                       .kind = MINNOW_EVENT_NOTE, .message = message, .topic = "never-predicted"});
}

minnow_status minnow_evaluate(const minnow_model *model, const minnow_data *data,
                              minnow_evaluation **evaluation) {
  NEED_OUT(evaluation);
  NEED(model);
  NEED(data);
  TRY(make_evaluation(model, outer_options(model), data, evaluation));
  note_unpredicted(model, outer_options(model), data, *evaluation);
  return MINNOW_OK;
}

/* A net that misses fewer rows than its rarest class has must predict every class. */
static Status may_ignore_a_class(const minnow_data *data, double error, bool *may) {
  uint32_t *counts;
  TRY(ALLOCATE(counts, data->classes.count));
  for (size_t row = 0; data->labels && row < data->rows; row++)
    counts[data->labels[row]]++;
  *may = !data->labels;
  for (size_t i = 0; i < data->classes.count; i++)
    *may |= counts[i] && counts[i] <= 1.5 * error * (double)data->rows;
  free(counts);
  return MINNOW_OK;
}

void mn_note_unpredicted(const minnow_model *model, const minnow_options *options,
                         const char *device, const minnow_data *data, double error) {
  minnow_options quiet = {.profile = options->profile};
  quiet.given[OPTION_DEVICE] = (char *)device;
  quiet.given[OPTION_THREADS] = options->given[OPTION_THREADS];
  minnow_evaluation *evaluation = NULL;
  bool may;
  if (model->classes.count && options->observer && !may_ignore_a_class(data, error, &may) && may &&
      !make_evaluation(model, &quiet, data, &evaluation))
    note_unpredicted(model, options, data, evaluation);
  minnow_evaluation_free(evaluation);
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

const minnow_class_score *minnow_evaluation_class(const minnow_evaluation *evaluation,
                                                  size_t index) {
  return index < evaluation->classes ? &evaluation->class_scores[index] : NULL;
}

const minnow_fit *minnow_evaluation_fit(const minnow_evaluation *evaluation, size_t target) {
  return target < evaluation->targets ? &evaluation->fits[target] : NULL;
}

double minnow_evaluation_r2(const minnow_evaluation *evaluation) {
  double sum = 0, count = 0;
  for (size_t i = 0; i < evaluation->targets; i++)
    if (!isnan(evaluation->fits[i].r2))
      sum += evaluation->fits[i].r2, count++;
  return count ? sum / count : NAN;
}

void minnow_evaluation_free(minnow_evaluation *evaluation) {
  if (!evaluation)
    return;
  free(evaluation->cells);
  free(evaluation->fits);
  free(evaluation->class_scores);
  free(evaluation);
}

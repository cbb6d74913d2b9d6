/* Scores a model on a set of rows, with its confusion of classes or its fit to each target. */
#include "predict/predict.h"

#include "prepare/create.h"
#include "prepare/encode.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct minnow_evaluation {
  minnow_score score;
  size_t classes, targets; /* one of them is 0 */
  minnow_fit *fits;
  size_t *covered; /* [covered_count], for quantiles: the targets at or below each output */
  size_t covered_count;
  minnow_class_score *class_scores;
  double *cells; /* each row's cell of the confusion matrix, sorted: the matrix may be vast */
};

/* Whole numbers below MAX_CLASSES squared, which a double holds exactly. */
static double cell_of(const minnow_evaluation *evaluation, size_t actual, size_t predicted) {
  return (double)actual * (double)evaluation->classes + (double)predicted;
}

static Status score_classes(const int32_t *labels, const int32_t *answers,
                            minnow_evaluation *evaluation) {
  size_t rows = evaluation->score.rows;
  TRY(ALLOCATE(evaluation->cells, rows));
  TRY(ALLOCATE(evaluation->class_scores, evaluation->classes));
  minnow_class_score *scores = evaluation->class_scores;
  for (size_t row = 0; row < rows; row++) {
    scores[answers[row]].predicted++;
    if (labels[row] >= 0)
      scores[labels[row]].rows++;
    evaluation->cells[row] =
        labels[row] < 0 ? INFINITY : cell_of(evaluation, (size_t)labels[row], (size_t)answers[row]);
  }
  qsort(evaluation->cells, rows, sizeof *evaluation->cells, compare_doubles);
  for (size_t i = 0; i < evaluation->classes; i++) {
    double right = (double)minnow_evaluation_confusion(evaluation, i, i);
    scores[i].precision = right / (double)scores[i].predicted;
    scores[i].recall = right / (double)scores[i].rows;
    scores[i].f1 = 2 * right / (double)(scores[i].predicted + scores[i].rows);
  }
  return MINNOW_OK;
}

static Status measure_fits(const minnow_model *model, const Targets *targets, const double *squares,
                           minnow_evaluation *evaluation) {
  size_t rows = evaluation->score.rows, each = outputs_per_target(model),
         median = mn_median_level(model);
  const float *values = targets->amounts ? targets->amounts : targets->values;
  size_t repeats = targets->amounts ? 1 : each, width = evaluation->targets * repeats;
  Scaling spread = {0};
  TRY(ALLOCATE(evaluation->fits, evaluation->targets));
  Status status = mn_measure_spread(&spread, values, width, &(Holdout){.training = rows}, width);
  for (size_t i = 0; !status && i < evaluation->targets; i++) {
    double rmse = sqrt(squares[i * each + median] / (double)rows);
    double deviation = spread.deviation[i * repeats];
    evaluation->fits[i] =
        (minnow_fit){.rmse = rmse, .r2 = deviation > 0 ? 1 - pow(rmse / deviation, 2) : NAN};
  }
  free(spread.mean);
  free(spread.deviation);
  return status;
}

/* The working state of one evaluation. */
typedef struct {
  Problem problem; /* on the host it only holds the targets and their origins */
  Runner runner;
  Scorer scorer; /* its answers or squares are filled by the device or by the host */
} Evaluator;

/* A backend sums a row's squared errors over its outputs, so each output's own come from here. */
static void add_squares(void *context, float *outputs, size_t first, size_t rows) {
  const Evaluator *evaluator = context;
  size_t width = evaluator->problem.graph.outputs;
  const float *targets = evaluator->problem.sets->targets + first * width;
  mn_outputs_to_predictions(&evaluator->problem, outputs, rows);
  for (size_t at = 0; at < rows * width; at += width)
    for (size_t o = 0; o < width; o++)
      evaluator->scorer.squares[o] += pow((double)outputs[at + o] - targets[at + o], 2);
}

static Status score_on_device(Evaluator *evaluator, const minnow_options *options,
                              const minnow_data *data, minnow_score *score) {
  const minnow_model *model = evaluator->scorer.model;
  Problem *problem = &evaluator->problem;
  Runner *runner = &evaluator->runner;
  TRY(mn_problem_open(problem, model));
  problem->options = options;
  TRY(mn_problem_add_set(problem, data, SET_SCORED));
  TRY(mn_problem_start(problem, (Workload){.evaluated_rows = (double)data->rows}, NULL, runner));
  runner->row_fraction = (evaluator->scorer.squares ? 0.5 : 1) / (double)data->rows;
  if (evaluator->scorer.squares)
    runner->row_stride = min_size(runner->row_stride, divide_up(STREAM_FLOATS, model->net.outputs));
  TRY(mn_problem_score(problem, runner, 0, ROWS_ALL, evaluator->scorer.answers, score));
  return evaluator->scorer.squares
             ? mn_runner_stream(runner, problem->sets, data->rows, add_squares, evaluator)
             : MINNOW_OK;
}

/* Scores any model from its final predictions. */
static Status score_on_host(Evaluator *evaluator, const minnow_data *data, minnow_score *score) {
  const minnow_model *model = evaluator->scorer.model;
  Problem *problem = &evaluator->problem;
  Targets *targets = &problem->targets[problem->set_count++];
  if (centres_targets(model->members ? model->members : model) &&
      model->levels.low == model->levels.high)
    TRY(mn_find_target_origins(model, data, &problem->target_origins));
  targets->lenient = true;
  TRY(mn_targets_take(targets, model, data, problem->target_origins));
  if (targets->unloggable)
    mn_note(
        outer_options(model),
        "%s has %zu target%s of 0 or less, but the loss is on logarithms; such a row is left out "
        "of the loss, and counts in the other scores",
        mn_data_name(data), targets->unloggable, plural(targets->unloggable));
  mn_note_unknown_classes(outer_options(model), data, targets);
  evaluator->scorer.origins = problem->target_origins;
  TRY(ALLOCATE(evaluator->scorer.rounded, model->net.outputs));
  TRY(mn_average(model, data, data->rows, mn_scorer_add, &evaluator->scorer));
  *score = mn_scorer_result(&evaluator->scorer);
  return MINNOW_OK;
}

static Status evaluate(Evaluator *evaluator, const minnow_model *model,
                       const minnow_options *options, const minnow_data *data,
                       minnow_evaluation *evaluation) {
  bool classes = model->classes.count;
  evaluation->classes = model->classes.count;
  evaluation->targets = classes ? 0 : target_count(model);
  TRY(classes ? ALLOCATE(evaluator->scorer.answers, data->rows)
              : ALLOCATE(evaluator->scorer.squares, model->net.outputs));
  if (model->loss_arguments.quantiles) {
    TRY(ALLOCATE(evaluation->covered, model->net.outputs));
    evaluation->covered_count = model->net.outputs;
    evaluator->scorer.covered = evaluation->covered;
  }
  bool on_host = model->members || model->loss_arguments.quantiles || model->log_targets;
  TRY(on_host ? score_on_host(evaluator, data, &evaluation->score)
              : score_on_device(evaluator, options, data, &evaluation->score));
  const Targets *targets = evaluator->problem.targets;
  bool has_loss = !targets->unloggable || evaluator->scorer.sums.known;
  if (targets->unknown < data->rows &&
      ((has_loss && !isfinite(evaluation->score.loss)) || isinf(evaluation->score.rmse)))
    return FAIL(MINNOW_BAD_DATA,
                "the %s for %s are not finite: its inputs%s are far larger than any that the "
                "model was trained on",
                classes ? "outputs" : "errors", mn_data_name(data), classes ? "" : " or targets");
  return classes ? score_classes(targets->labels, evaluator->scorer.answers, evaluation)
                 : measure_fits(model, targets, evaluator->scorer.squares, evaluation);
}

static Status make_evaluation(const minnow_model *model, const minnow_options *options,
                              const minnow_data *data, minnow_evaluation **evaluation) {
  TRY(ALLOCATE(*evaluation, 1));
  Evaluator evaluator = {.scorer = {.model = model, .targets = evaluator.problem.targets}};
  Status status = evaluate(&evaluator, model, options, data, *evaluation);
  mn_runner_close(&evaluator.runner);
  mn_problem_close(&evaluator.problem);
  free(evaluator.scorer.rounded);
  free(evaluator.scorer.answers);
  free(evaluator.scorer.squares);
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

/* Whether a net with that error rate could fail to predict some class. One that gets fewer rows
 * wrong than its rarest class has must predict them all. */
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

static size_t rows_before(const minnow_evaluation *evaluation, double cell) {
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
  double cell = cell_of(evaluation, actual, predicted);
  return rows_before(evaluation, cell + 1) - rows_before(evaluation, cell);
}

const minnow_class_score *minnow_evaluation_class(const minnow_evaluation *evaluation,
                                                  size_t index) {
  return index < evaluation->classes ? &evaluation->class_scores[index] : NULL;
}

const minnow_fit *minnow_evaluation_fit(const minnow_evaluation *evaluation, size_t target) {
  return target < evaluation->targets ? &evaluation->fits[target] : NULL;
}

double minnow_evaluation_coverage(const minnow_evaluation *evaluation, size_t output) {
  return output < evaluation->covered_count
             ? (double)evaluation->covered[output] / (double)evaluation->score.rows
             : NAN;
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
  free(evaluation->covered);
  free(evaluation->class_scores);
  free(evaluation);
}

/* Runs a model over a set of rows to evaluate it, and tells of classes that it never predicts. */
#include "predict/evaluation.h"

#include "math/scalar.h"
#include "prepare/create.h"
#include "prepare/encode.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* How much of an evaluation is made. Each depth includes those before it. */
typedef enum { SCORE_ONLY, WITH_CONFUSION, IN_FULL } Depth;

/* The working state of one evaluation. */
typedef struct {
  minnow_evaluation *evaluation;
  Problem problem; /* on the host it only holds the targets and their origins */
  Runner runner;
  Scorer scorer;  /* its answers or errors are filled by the device or by the host */
  float *ranks;   /* [rows][outputs], as mn_rank_classes takes them; or NULL */
  bool saturated; /* some probability was too small, or not finite, to give the loss */
} Evaluator;

static minnow_pair *pair_of(const Evaluator *evaluator, size_t target, size_t row) {
  return &evaluator->evaluation->pairs[target * evaluator->evaluation->pair_count + row];
}

/* Scores and ranks a classifier's raw outputs, so that the net runs once. A backend has applied any
 * softmax, but no sigmoid. */
static void score_outputs(void *context, float *outputs, size_t first, size_t rows) {
  Evaluator *evaluator = context;
  const minnow_model *model = evaluator->scorer.model;
  const size_t width = model->net.outputs;
  const int link = loss_link(model->net.loss);
  for (size_t row = first; row < first + rows; row++, outputs += width) {
    const int32_t label = evaluator->scorer.targets->labels[row];
    double logits[MINNOW_MOST_RANKED], predictions[2 * MINNOW_MOST_RANKED];
    for (size_t o = 0; o < width; o++) {
      logits[o] = link == LINK_SOFTMAX ? log(outputs[o] + DBL_MIN) : outputs[o];
      predictions[o] = link == LINK_SIGMOID ? 1 / (1 + exp(logits[o])) : outputs[o];
      predictions[width + o] = link == LINK_SIGMOID ? 1 / (1 + exp(-logits[o])) : 0;
      if (link == LINK_SIGMOID || (link == LINK_SOFTMAX && (int32_t)o == label))
        evaluator->saturated |= !(fabs(logits[o]) < -log(FLT_MIN));
    }
    mn_rank_row(model, logits, evaluator->ranks + row * width);
    mn_scorer_add(&evaluator->scorer, predictions, row, 1);
  }
}

/* The metrics that a backend would find for a row's raw outputs[width] and targets[width]. */
static RowMetrics row_metrics(const Problem *problem, const float *outputs, const float *targets) {
  const Member *member = &problem->member;
  const Graph *graph = &problem->graph;
  double loss = 0, squares = 0;
  bool wrong = false;
  for (size_t o = 0; o < graph->outputs; o++) {
    const TargetColumn column = {.shift = member->target_shifts[o],
                                 .scale = member->target_scales[o],
                                 .argument = argument_for(member, o)};
    const OutputError error = output_error(graph->loss, graph->log_targets, outputs[o], targets[o],
                                           column, member->middle, member->error_scale);
    loss += error.loss;
    squares += error.square;
    wrong |= error.wrong != 0;
  }
  return (RowMetrics){
      .loss = (float)(loss / (double)graph->outputs), .squares = (float)squares, .answer = wrong};
}

/* Scores a regression's raw outputs, and keeps its errors, pairs and ranks. */
static void take_outputs(void *context, float *outputs, size_t first, size_t rows) {
  Evaluator *evaluator = context;
  Scorer *scorer = &evaluator->scorer;
  const Problem *problem = &evaluator->problem;
  const size_t width = problem->graph.outputs;
  for (size_t row = 0; row < rows; row++)
    scorer->sums = add_row_metrics(
        scorer->sums,
        row_metrics(problem, outputs + row * width, problem->sets->targets + (first + row) * width),
        0);
  if (evaluator->ranks)
    memcpy(evaluator->ranks + first * width, outputs, rows * width * sizeof *outputs);
  mn_outputs_to_predictions(problem, outputs, rows);
  for (size_t row = first; row < first + rows; row++, outputs += width) {
    const float *targets = problem->sets->targets + row * width;
    for (size_t o = 0; o < width; o++)
      add_error(&scorer->errors[o], (double)outputs[o] - targets[o]);
    for (size_t o = 0; o < evaluator->evaluation->paired; o++)
      pair_of(evaluator, o, row)->prediction =
          outputs[o] + (scorer->origins ? scorer->origins[o] : 0);
  }
}

static void rank_predictions(const minnow_model *model, const double *predictions, float *ranks) {
  size_t outputs = model->net.outputs;
  int link = loss_link(model->net.loss);
  double logits[MINNOW_MOST_RANKED];
  for (size_t o = 0; o < outputs; o++) {
    double logarithm = log(predictions[o] + DBL_MIN); /* under a sigmoid, of the complement */
    logits[o] = link == LINK_SOFTMAX   ? logarithm
                : link == LINK_SIGMOID ? log(predictions[outputs + o] + DBL_MIN) - logarithm
                                       : predictions[o];
  }
  mn_rank_row(model, logits, ranks);
}

static void take_predictions(void *context, const double *predictions, size_t first, size_t rows) {
  Evaluator *evaluator = context;
  const minnow_model *model = evaluator->scorer.model;
  size_t outputs = model->net.outputs, width = prediction_width(model);
  size_t each = outputs_per_target(model), median = width - outputs + mn_median_level(model);
  mn_scorer_add(&evaluator->scorer, predictions, first, rows);
  for (size_t row = first; row < first + rows; row++, predictions += width) {
    if (evaluator->ranks)
      rank_predictions(model, predictions, evaluator->ranks + row * outputs);
    for (size_t i = 0; i < evaluator->evaluation->paired; i++)
      pair_of(evaluator, i, row)->prediction = predictions[i * each + median];
  }
}

/* Only a backend has the logits that give the loss of a row which a net is surely wrong about. */
static Status score_classes_on_device(Evaluator *evaluator, size_t rows, minnow_score *score) {
  const Problem *problem = &evaluator->problem;
  minnow_score exact;
  TRY(ALLOCATE(evaluator->scorer.rounded, problem->graph.outputs));
  TRY(mn_runner_stream(&evaluator->runner, problem->sets, rows, score_outputs, evaluator));
  *score = mn_scorer_result(&evaluator->scorer);
  if (!evaluator->saturated)
    return MINNOW_OK;
  evaluator->runner.row_fraction = 0;
  TRY(mn_problem_score(problem, &evaluator->runner, 0, ROWS_ALL, NULL, &exact));
  score->loss = exact.loss;
  return MINNOW_OK;
}

static Status score_targets_on_device(Evaluator *evaluator, size_t rows, minnow_score *score) {
  const Problem *problem = &evaluator->problem;
  TRY(mn_runner_stream(&evaluator->runner, problem->sets, rows, take_outputs, evaluator));
  *score = mn_score_of(problem->model, &problem->member, evaluator->scorer.sums,
                       mn_on_levels(problem->model, problem->sets, &problem->member, ROWS_ALL));
  return MINNOW_OK;
}

static Status score_on_device(Evaluator *evaluator, const minnow_options *options,
                              const minnow_data *data, minnow_score *score) {
  const minnow_model *model = evaluator->scorer.model;
  Problem *problem = &evaluator->problem;
  Runner *runner = &evaluator->runner;
  TRY(mn_problem_open_folded(problem, model));
  problem->options = options;
  TRY(mn_problem_add_set(problem, data, SET_SCORED));
  TRY(mn_problem_start(problem, (Workload){.evaluated_rows = (double)data->rows}, NULL, runner));
  evaluator->scorer.origins = problem->target_origins;
  runner->row_fraction = 1 / (double)data->rows;
  if (!evaluator->scorer.errors && !evaluator->ranks)
    return mn_problem_score(problem, runner, 0, ROWS_ALL, evaluator->scorer.answers, score);
  runner->row_stride = min_size(runner->row_stride, divide_up(STREAM_FLOATS, model->net.outputs));
  return model->classes.count ? score_classes_on_device(evaluator, data->rows, score)
                              : score_targets_on_device(evaluator, data->rows, score);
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
  TRY(mn_average(model, data, data->rows, NULL, take_predictions, evaluator));
  *score = mn_scorer_result(&evaluator->scorer);
  return MINNOW_OK;
}

static Status make_room(Evaluator *evaluator, size_t rows, Depth depth) {
  const minnow_model *model = evaluator->scorer.model;
  minnow_evaluation *evaluation = evaluator->evaluation;
  evaluation->classes = model->classes.count;
  evaluation->targets = evaluation->classes ? 0 : target_count(model);
  evaluation->figures = (minnow_figures){NAN, NAN, NAN, NAN, NAN};
  if (evaluation->classes)
    TRY(ALLOCATE(evaluator->scorer.answers, rows));
  if (depth < IN_FULL || evaluation->classes > MINNOW_MOST_RANKED)
    return MINNOW_OK;
  if (evaluation->classes)
    return ALLOCATE(evaluator->ranks, rows * model->net.outputs);
  if (model->levels.low < model->levels.high && model->net.outputs <= MINNOW_MOST_RANKED)
    TRY(ALLOCATE(evaluator->ranks, rows * model->net.outputs));
  if (model->loss_arguments.quantiles) {
    TRY(ALLOCATE(evaluation->covered, model->net.outputs));
    evaluation->covered_count = model->net.outputs;
    evaluator->scorer.covered = evaluation->covered;
  }
  evaluation->paired = min_size(evaluation->targets, MOST_PAIRED);
  evaluation->pair_count = rows;
  TRY(ALLOCATE(evaluation->pairs, evaluation->paired * rows));
  return ALLOCATE(evaluator->scorer.errors, model->net.outputs);
}

static Status evaluate(Evaluator *evaluator, const minnow_options *options, const minnow_data *data,
                       Depth depth) {
  const Scorer *scorer = &evaluator->scorer;
  const minnow_model *model = scorer->model;
  minnow_evaluation *evaluation = evaluator->evaluation;
  bool classes = model->classes.count;
  TRY(make_room(evaluator, data->rows, depth));
  bool on_host = model->members || model->loss_arguments.quantiles || model->log_targets ||
                 model->never_negative || mn_takes_views(model);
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
  if (classes && depth >= WITH_CONFUSION)
    TRY(mn_score_classes(scorer, evaluation));
  if (classes && evaluator->ranks)
    TRY(mn_rank_classes(scorer, evaluator->ranks, evaluation));
  if (scorer->errors)
    TRY(mn_measure_fits(scorer, evaluation));
  if (!classes && evaluator->ranks && !isnan(evaluation->score.error))
    TRY(mn_rank_targets(scorer, evaluator->ranks, evaluation));
  return depth == IN_FULL ? mn_baseline_loss(scorer, data->rows, &evaluation->figures.baseline_loss)
                          : MINNOW_OK;
}

static Status make_evaluation(const minnow_model *model, const minnow_options *options,
                              const minnow_data *data, Depth depth,
                              minnow_evaluation **evaluation) {
  TRY(ALLOCATE(*evaluation, 1));
  Evaluator evaluator = {.evaluation = *evaluation,
                         .scorer = {.model = model, .targets = evaluator.problem.targets}};
  Status status = evaluate(&evaluator, options, data, depth);
  mn_runner_close(&evaluator.runner);
  mn_problem_close(&evaluator.problem);
  free(evaluator.scorer.rounded);
  free(evaluator.scorer.answers);
  free(evaluator.scorer.errors);
  free(evaluator.ranks);
  if (status) {
    minnow_evaluation_free(*evaluation);
    *evaluation = NULL;
  }
  return status;
}

Status mn_evaluate_loss(const minnow_model *model, const minnow_options *options,
                        const minnow_data *data, double *loss) {
  minnow_evaluation *evaluation;
  TRY(make_evaluation(model, options, data, SCORE_ONLY, &evaluation));
  *loss = evaluation->score.loss;
  minnow_evaluation_free(evaluation);
  return MINNOW_OK;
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
  bool curable = !model->has_threshold && 3 * scores[largest].rows <= 2 * most_rows &&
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
  TRY(make_evaluation(model, outer_options(model), data, IN_FULL, evaluation));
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
      !make_evaluation(model, &quiet, data, WITH_CONFUSION, &evaluation))
    note_unpredicted(model, options, data, evaluation);
  minnow_evaluation_free(evaluation);
}

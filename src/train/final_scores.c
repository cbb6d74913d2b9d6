/* Scores a model's final weights as minnow_evaluate does, where its predictions are not the raw
 * outputs that a backend scores: quantiles are sorted, some targets are never negative, and views
 * are averaged. */
#include "train/train.h"

#include "predict/predict.h"

#include <stdlib.h>

typedef struct {
  const Problem *problem;
  Holdout part; /* its training rows are those to score */
  Scorer scorer;
  double *predictions; /* [outputs]: of one row */
} Scoring;

/* Scores the part's rows within a chunk. Its list rises, so they follow those scored so far. */
static void score_chunk(void *context, float *outputs, size_t first, size_t rows) {
  Scoring *scoring = context;
  size_t width = scoring->problem->graph.outputs;
  mn_outputs_to_predictions(scoring->problem, outputs, rows);
  for (size_t i = scoring->scorer.sums.rows; i < scoring->part.training; i++) {
    size_t row = training_row(&scoring->part, i);
    if (row >= first + rows)
      break;
    for (size_t o = 0; o < width; o++)
      scoring->predictions[o] = outputs[(row - first) * width + o];
    mn_scorer_add(&scoring->scorer, scoring->predictions, row, 1);
  }
}

static Status score_part(const Problem *problem, Runner *runner, size_t set, Holdout part,
                         minnow_score *score) {
  Scoring scoring = {.problem = problem,
                     .part = part,
                     .scorer = {.model = problem->model, .targets = &problem->targets[set]}};
  TRY(ALLOCATE(scoring.predictions, problem->graph.outputs));
  Status status =
      mn_runner_stream(runner, &problem->sets[set], problem->sets[set].rows, score_chunk, &scoring);
  free(scoring.predictions);
  *score = mn_scorer_result(&scoring.scorer);
  return status;
}

Status mn_score_finally(const Problem *problem, Runner *runner, Scores *scores) {
  const Holdout *holdout = &problem->holdout;
  runner->options = NULL; /* the run is complete, so it has no progress to report */
  TRY(mn_runner_set_parameters(runner, 0, problem->model->parameters));
  if (holdout->held_out)
    TRY(score_part(problem, runner, 0, held_out_part(holdout), &scores->sets[SCORE_VALIDATION]));
  if (problem->set_count > 1)
    TRY(score_part(problem, runner, 1, (Holdout){.training = problem->sets[1].rows},
                   &scores->sets[SCORE_TEST]));
  return score_part(problem, runner, 0, *holdout, &scores->sets[SCORE_TRAIN]);
}

Status mn_score_views(const Problem *problem, const Runner *runner, const minnow_data *test,
                      minnow_score *score) {
  minnow_model quiet = *problem->model; /* which borrows all that it points to */
  Phrase device = mn_device_id(runner->device.backend, runner->device.index);
  quiet.options.observer = NULL;
  quiet.options.given[OPTION_DEVICE] = device.text;
  quiet.options.given[OPTION_PRECISION] = NULL; /* training scores in float32 */
  Scorer scorer = {
      .model = &quiet, .targets = &problem->targets[1], .origins = problem->target_origins};
  Status status = ALLOCATE(scorer.rounded, quiet.net.outputs);
  if (!status && !(status = ALLOCATE(scorer.answers, test->rows)))
    status = mn_average(&quiet, test, test->rows, NULL, mn_scorer_add, &scorer);
  *score = mn_scorer_result(&scorer);
  free(scorer.rounded);
  free(scorer.answers);
  return status;
}

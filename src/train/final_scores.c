/* Scores a quantile model's final weights as minnow_evaluate does: on the sorted predictions, with
 * the RMSE of the level nearest the median. A backend scores the raw outputs of all levels. */
#include "train/train.h"

#include <stdlib.h>

enum { CHUNK_FLOATS = 1 << 16 };

typedef struct {
  const Problem *problem;
  Runner *runner;
  size_t chunk;                    /* rows at a time */
  float *outputs;                  /* [chunk][outputs] */
  double *predictions;             /* [outputs]: of one row */
  Scorer scorers[SCORE_TEST + 1];  /* by SCORE_ value */
  Scorer **scorer_of_training_row; /* [the training set's rows]; NULL for a row of neither part */
} Scoring;

static Status score_set(Scoring *scoring, size_t set) {
  const Dataset *data = &scoring->problem->sets[set];
  size_t width = scoring->problem->graph.outputs;
  for (size_t first = 0; first < data->rows; first += scoring->chunk) {
    size_t rows = min_size(scoring->chunk, data->rows - first);
    TRY(mn_runner_predict(scoring->runner, data, first, rows, scoring->outputs));
    mn_outputs_to_predictions(scoring->problem, scoring->outputs, rows);
    for (size_t row = 0; row < rows; row++) {
      Scorer *scorer =
          set ? &scoring->scorers[SCORE_TEST] : scoring->scorer_of_training_row[first + row];
      for (size_t o = 0; o < width; o++)
        scoring->predictions[o] = scoring->outputs[row * width + o];
      if (scorer)
        mn_scorer_add(scorer, scoring->predictions, first + row, 1);
    }
  }
  return MINNOW_OK;
}

/* The scorers' scratch lies after the outputs and the predictions. */
static Status score_sets(Scoring *scoring, Scores *scores) {
  const Problem *problem = scoring->problem;
  const Holdout *holdout = &problem->holdout;
  size_t width = problem->graph.outputs;
  TRY(ALLOCATE(scoring->outputs, (scoring->chunk + 1) * width));
  TRY(ALLOCATE(scoring->predictions, 2 * width));
  TRY(ALLOCATE(scoring->scorer_of_training_row, problem->sets->rows));
  for (int set = 0; set <= SCORE_TEST; set++)
    scoring->scorers[set] = (Scorer){.model = problem->model,
                                     .targets = &problem->targets[set == SCORE_TEST],
                                     .rounded = scoring->outputs + scoring->chunk * width,
                                     .squares = scoring->predictions + width};
  for (size_t i = 0; i < holdout->training + holdout->held_out; i++)
    scoring->scorer_of_training_row[training_row(holdout, i)] =
        &scoring->scorers[i < holdout->training ? SCORE_TRAIN : SCORE_VALIDATION];
  mn_runner_stage(scoring->runner, 0, problem->model->parameters);
  TRY(mn_runner_load(scoring->runner, 0, 1));
  for (size_t set = 0; set < problem->set_count; set++)
    TRY(score_set(scoring, set));
  for (int set = 0; set <= SCORE_TEST; set++)
    if (scoring->scorers[set].sums.rows)
      scores->sets[set] = mn_scorer_result(&scoring->scorers[set]);
  return MINNOW_OK;
}

Status mn_score_sorted(const Problem *problem, Runner *runner, Scores *scores) {
  Scoring scoring = {
      .problem = problem,
      .runner = runner,
      .chunk = min_size(runner->row_stride, divide_up(CHUNK_FLOATS, problem->graph.outputs))};
  Status status = score_sets(&scoring, scores);
  free(scoring.outputs);
  free(scoring.predictions);
  free((void *)scoring.scorer_of_training_row);
  return status;
}

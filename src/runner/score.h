/* The host's scorer. A score comes from MetricSums, which a backend adds up for one net, and a
 * Scorer adds up from the final predictions of any model. */
#ifndef MN_SCORE_H
#define MN_SCORE_H

#include "runner/problem.h"

#include <math.h>

/* Whether the model has two levels, and every target in a part of the member's rows is one of them.
 * Only then has a model without classes an error rate. */
bool mn_on_levels(const minnow_model *model, const Dataset *data, const Member *member,
                  RowPart part);
/* The loss, error rate and RMSE that a member's metric sums come to. */
minnow_score mn_score_of(const minnow_model *model, const Member *member, MetricSums sums,
                         bool on_levels);
/* Scores a part of one of a problem's sets on the runner that it started. `answers` is as in
 * mn_runner_evaluate. */
Status mn_problem_score(const Problem *problem, Runner *runner, size_t set, RowPart part,
                        int32_t *answers, minnow_score *score);

/* A net's scores, by SCORE_ value. One that was not taken has no rows. */
typedef struct {
  minnow_score sets[SCORE_COUNT];
} Scores;

static inline const minnow_score *score_if_taken(const Scores *scores, int set) {
  return scores->sets[set].rows ? &scores->sets[set] : NULL;
}
/* For the initialiser of an event, a member or a candidate, which then points into `scores`. */
#define SCORE_FIELDS(scores)                                                                       \
  .train = score_if_taken(scores, SCORE_TRAIN),                                                    \
  .validation = score_if_taken(scores, SCORE_VALIDATION),                                          \
  .test = score_if_taken(scores, SCORE_TEST)

/* Stores a score, as NaNs if it has no rows, and reads one back. */
void mn_record_score(Record *record, int set, minnow_score score);
minnow_score mn_recorded_score(const Record *record, int set, size_t rows);

/* A row's target as the loss sees it. A class's target is 1 in its own rows. */
double mn_scaled_target(const Problem *problem, const Dataset *data, size_t row, size_t output);
static inline double row_weight(const Dataset *data, size_t row) {
  return data->weights ? data->weights[row] : 1;
}

/* One output's term of a row's loss. `prediction` has been through the link function, and is on the
 * target's scale; `complement` is 1 - prediction, which only a sigmoid needs. A row's loss is the
 * sum of the terms over loss_divisor(). */
double mn_prediction_loss(int loss, double prediction, double complement, double target,
                          double argument);
static inline double loss_divisor(int loss, size_t outputs) {
  return takes_labels(loss) ? 1 : (double)outputs;
}

/* The one prediction with the least weighted loss for targets[count]: their mean, or for example a
 * quantile of them. */
double mn_best_constant(int loss, double argument, const double *targets, const double *weights,
                        size_t count);

/* Outliers add a constant to a loss that resists them, against which any gain looks small. *share
 * is what is left of the targets' distances from their median once the far ones are clipped, over
 * the training rows of `part`; or 1 under any other loss. */
Status mn_inlier_share(const Problem *problem, const Dataset *data, Holdout part, double *share);
/* Sets problem->inlier_share, from the held-out rows of `data`, or else its training rows. */
Status mn_measure_inliers(Problem *problem, const Dataset *data);

/* Whether a score on a problem's training rows of `data` is clearly better than the baseline's,
 * which predicts the best constant for every row. */
Status mn_beats_baseline(const Problem *problem, const Dataset *data, const minnow_score *score,
                         bool *better);

/* A row of final predictions in double precision ends with the model's outputs. Under a sigmoid the
 * complement of each comes before those, since the loss needs the digits that a probability near 1
 * has lost. */
static inline size_t prediction_width(const minnow_model *model) {
  return model->net.outputs * (loss_link(model->net.loss) == LINK_SIGMOID ? 2 : 1);
}
/* Rounds such a row to outputs[model's outputs], as minnow_predict gives them. */
void mn_round_predictions(const minnow_model *model, const double *predictions, float *outputs);

/* What a loss that measures errors divides an output's by. */
double mn_error_unit(const minnow_model *model, size_t output);

/* Of one output's errors. */
typedef struct {
  double squares, absolutes, largest;
} ErrorSums;

static inline void add_error(ErrorSums *sums, double error) {
  sums->squares += error * error;
  sums->absolutes += fabs(error);
  sums->largest = fmax(sums->largest, fabs(error));
}

/* Scores final predictions. The caller fills all but the last two fields, and owns the arrays. */
typedef struct {
  const minnow_model *model;
  const Targets *targets;
  const double *origins; /* that were subtracted from the targets; or NULL */

  float *rounded;    /* [outputs], for classes: scratch */
  int32_t *answers;  /* [rows], for classes: takes each row's predicted class */
  ErrorSums *errors; /* [outputs], or NULL */
  size_t *covered;   /* [outputs], or NULL: counts the targets that are at most each prediction */
  MetricSums sums;
  bool off_levels; /* some target so far was not one of the model's two levels */
} Scorer;

/* Adds predictions[rows][prediction_width] of the rows from `first` on to a Scorer. An ensemble's
 * loss is on the scale of its first member's targets. Of quantiles, only the level nearest the
 * median counts in the RMSE. */
void mn_scorer_add(void *scorer, const double *predictions, size_t first, size_t rows);
minnow_score mn_scorer_result(const Scorer *scorer);

#endif

/* Turns metric sums into scores, and adds such sums up from predictions as a backend does from a
 * net's outputs. */
#include "runner/score.h"

#include "backend/batch.h"
#include "prepare/robust.h"

#define REAL_IS_DOUBLE
#include "math/scalar.h"

#include <float.h>
#include <stdlib.h>

static bool is_level(Levels levels, float target) {
  return levels.low < levels.high && (target == levels.low || target == levels.high);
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
      if (!is_level(levels, targets[o]))
        return false;
  }
  return true;
}

minnow_score mn_score_of(const minnow_model *model, const Member *member, MetricSums sums,
                         bool on_levels) {
  double rows = (double)sums.rows, squares = isnan(sums.squares) ? INFINITY : sums.squares;
  bool classes = model->classes.count;
  return (minnow_score){.rows = sums.rows,
                        .loss = sums.known ? sums.loss / (double)sums.known : NAN,
                        .error = classes || on_levels ? (double)sums.wrong / rows : NAN,
                        .rmse = classes ? NAN
                                        : sqrt(squares / (rows * (double)model->net.outputs)) /
                                              member->error_scale};
}

Status mn_problem_score(const Problem *problem, Runner *runner, size_t set, RowPart part,
                        int32_t *answers, minnow_score *score) {
  const Dataset *data = &problem->sets[set];
  TRY(mn_runner_evaluate(runner, data, part, answers));
  *score = mn_score_of(problem->model, &problem->member, *runner->sums,
                       mn_on_levels(problem->model, data, &problem->member, part));
  return MINNOW_OK;
}

void mn_record_score(Record *record, int set, minnow_score score) {
  record->sets[set].loss = score.rows ? (float)score.loss : NAN;
  record->sets[set].error = score.rows ? (float)score.error : NAN;
  record->sets[set].rmse = score.rows ? (float)score.rmse : NAN;
}

minnow_score mn_recorded_score(const Record *record, int set, size_t rows) {
  return (minnow_score){.rows = rows,
                        .loss = record->sets[set].loss,
                        .error = record->sets[set].error,
                        .rmse = record->sets[set].rmse};
}

static double clamped_log(double value) {
  return log(value < FLT_MIN ? FLT_MIN : value);
}

double mn_prediction_loss(int loss, double prediction, double complement, double target,
                          double argument) {
  if (takes_labels(loss))
    return target > 0 ? -clamped_log(prediction) : 0;
  if (takes_probabilities(loss))
    return -target * clamped_log(prediction) - (1 - target) * clamped_log(complement);
  switch (loss_link(loss)) {
  case LINK_IDENTITY:
  case LINK_SOFTMAX:
    return pointwise_loss(loss, prediction, target, argument);
  case LINK_EXP:
    return pointwise_loss(loss, clamped_log(prediction), target, argument);
  default:
    return NO_FORMULA;
  }
}

/* ---- The baseline ---- */

/* The mean is best under squared error and under every likelihood. */
static bool mean_is_best(int loss) {
  return loss == LOSS_MSE || loss_link(loss) != LINK_IDENTITY;
}

/* Any other loss is convex in the prediction, so bisection finds where its gradient changes sign.
 */
double mn_best_constant(int loss, double argument, const double *targets, const double *weights,
                        size_t count) {
  enum { HALVINGS = 50 };
  double low = INFINITY, high = -INFINITY, sum = 0, total = 0;
  for (size_t i = 0; i < count; i++) {
    low = fmin(low, targets[i]), high = fmax(high, targets[i]);
    sum += weights[i] * targets[i], total += weights[i];
  }
  if (mean_is_best(loss))
    return sum / total;
  for (int halving = 0; halving < HALVINGS && low < high; halving++) {
    double middle = (low + high) / 2, gradient = 0;
    for (size_t i = 0; i < count; i++)
      gradient += pointwise_loss_backward(loss, middle, targets[i], argument, weights[i]);
    *(gradient < 0 ? &low : &high) = middle;
  }
  return high;
}

/* Of one output's targets as the loss sees them. */
typedef struct {
  double sum, weighted_sum;
  double constant; /* the best guess */
} TargetSums;

double mn_scaled_target(const Problem *problem, const Dataset *data, size_t row, size_t output) {
  if (takes_labels(problem->graph.loss))
    return (size_t)data->labels[row] == output;
  return scale_input(data->targets[row * problem->graph.outputs + output],
                     problem->member.target_shifts[output], problem->member.target_scales[output]);
}

Status mn_inlier_share(const Problem *problem, const Dataset *data, Holdout part, double *share) {
  enum { FAR_DEVIATIONS = 5, MOST_SORTED = 1 << 12 };
  size_t count = part.training, sorted = min_size(count, MOST_SORTED);
  double *sample, clipped = 0, total = 0;
  *share = 1;
  if (!mn_resists_outliers(problem->graph.loss))
    return MINNOW_OK;
  TRY(ALLOCATE(sample, sorted));
  for (size_t o = 0; o < problem->graph.outputs; o++) {
    for (size_t i = 0; i < sorted; i++)
      sample[i] = mn_scaled_target(problem, data, training_row(&part, i * count / sorted), o);
    RobustSpread spread = mn_robust_spread(sample, sorted);
    for (size_t i = 0; spread.deviation > 0 && i < count; i++) {
      size_t row = training_row(&part, i);
      double weight = row_weight(data, row);
      double distance = fabs(mn_scaled_target(problem, data, row, o) - spread.median);
      clipped += weight * fmin(distance, FAR_DEVIATIONS * spread.deviation);
      total += weight * distance;
    }
  }
  free(sample);
  if (total > 0)
    *share = clipped / total;
  return MINNOW_OK;
}

Status mn_measure_inliers(Problem *problem, const Dataset *data) {
  const Holdout *holdout = &problem->holdout;
  Holdout watched = holdout->held_out ? held_out_part(holdout) : *holdout;
  return mn_inlier_share(problem, data, watched, &problem->inlier_share);
}

/* Fills sums[outputs] over the training rows, with their weighted means for constants. */
static void sum_targets(const Problem *problem, const Dataset *data, TargetSums *sums) {
  size_t width = problem->graph.outputs;
  double total = 0;
  for (size_t i = 0; i < problem->member.training; i++) {
    size_t row = training_row(&problem->holdout, i);
    double weight = row_weight(data, row);
    total += weight;
    if (!data->targets)
      sums[data->labels[row]].sum++, sums[data->labels[row]].weighted_sum += weight;
    for (size_t o = 0; data->targets && o < width; o++) {
      double target = mn_scaled_target(problem, data, row, o);
      sums[o].sum += target, sums[o].weighted_sum += weight * target;
    }
  }
  for (size_t o = 0; o < width; o++)
    sums[o].constant = sums[o].weighted_sum / total;
}

/* Searches for each output's best constant: on evenly spaced training rows, if there are many. */
static Status search_constants(const Problem *problem, const Dataset *data, TargetSums *sums) {
  enum { MOST_TARGETS = 1 << 19, FEWEST_ROWS = 256 };
  size_t width = problem->graph.outputs, rows = problem->member.training;
  size_t count = min_size(rows, max_size(MOST_TARGETS / width, FEWEST_ROWS));
  double *targets;
  TRY(ALLOCATE(targets, 2 * count));
  for (size_t o = 0; o < width; o++) {
    for (size_t i = 0; i < count; i++) {
      size_t row = training_row(&problem->holdout, i * rows / count);
      targets[i] = mn_scaled_target(problem, data, row, o);
      targets[count + i] = row_weight(data, row);
    }
    sums[o].constant = mn_best_constant(problem->graph.loss, argument_for(&problem->member, o),
                                        targets, targets + count, count);
  }
  free(targets);
  return MINNOW_OK;
}

/* The mean loss of the constants over the training rows; or with NULL, of the targets themselves.
 */
static double loss_of_guess(const Problem *problem, const Dataset *data, const TargetSums *sums) {
  size_t width = problem->graph.outputs, rows = problem->member.training;
  int kind = problem->graph.loss;
  double loss = 0;
  for (size_t o = 0; sums && !data->targets && o < width; o++)
    loss += sums[o].sum * mn_prediction_loss(kind, sums[o].constant, 0, 1, 0);
  for (size_t i = 0; data->targets && i < rows; i++)
    for (size_t o = 0, row = training_row(&problem->holdout, i); o < width; o++) {
      double target = mn_scaled_target(problem, data, row, o),
             guess = sums ? sums[o].constant : target;
      loss += mn_prediction_loss(kind, guess, 1 - guess, target, argument_for(&problem->member, o));
    }
  return loss / (double)rows / loss_divisor(kind, width);
}

Status mn_beats_baseline(const Problem *problem, const Dataset *data, const minnow_score *score,
                         bool *better) {
  size_t width = problem->graph.outputs;
  *better = true; /* if the score counts rows of weight 0, which the net was not asked to learn */
  for (size_t i = 0; data->weights && i < problem->member.training; i++)
    if (data->weights[training_row(&problem->holdout, i)] == 0)
      return MINNOW_OK;
  double inlier_share;
  TRY(mn_inlier_share(problem, data, problem->holdout, &inlier_share));
  TargetSums *sums;
  TRY(ALLOCATE(sums, width));
  sum_targets(problem, data, sums);
  Status status =
      mean_is_best(problem->graph.loss) ? MINNOW_OK : search_constants(problem, data, sums);
  double loss = loss_of_guess(problem, data, sums), majority = 0;
  for (size_t o = 0; o < width; o++) {
    double mean = sums[o].sum / (double)score->rows;
    majority = fmax(majority, width == 1 ? fmax(mean, 1 - mean) : mean);
  }
  free(sums);
  TRY(status);
  /* A likelihood of counts lacks a constant term, so it is measured from that of perfect answers.
   */
  double least =
      loss_target(problem->graph.loss) == TARGET_COUNT ? loss_of_guess(problem, data, NULL) : 0;
  /* Where the baseline is perfect there is nothing to learn. */
  *better = loss <= least || score->loss < loss - 0.01 * inlier_share * (loss - least) ||
            (problem->model->classes.count && score->error <= 0.95 * (1 - majority));
  return MINNOW_OK;
}

/* ---- Final predictions ---- */

void mn_round_predictions(const minnow_model *model, const double *predictions, float *outputs) {
  for (size_t o = 0, count = model->net.outputs; o < count; o++)
    outputs[o] = (float)predictions[prediction_width(model) - count + o];
}

double mn_error_unit(const minnow_model *model, size_t output) {
  bool by_first = model->members && model->members->log_targets == model->log_targets;
  const Scaling *scaling = &(by_first ? model->members : model)->target_scaling;
  return scaling_spread(scaling, scaling_group(scaling, output, model->net.outputs));
}

/* One output's term of a pointwise loss, for a target that is unscaled, or a logarithm. */
static double output_loss(const Scorer *scorer, const double *predictions, size_t o,
                          double target) {
  const minnow_model *model = scorer->model;
  size_t outputs = model->net.outputs;
  double prediction = predictions[prediction_width(model) - outputs + o];
  if (model->log_targets)
    prediction = clamped_log(prediction);
  if (measures_error(model->net.loss)) {
    prediction = (prediction - target) / mn_error_unit(model, o);
    target = 0;
  }
  return mn_prediction_loss(model->net.loss, prediction, predictions[o], target,
                            output_argument(model, o));
}

static void score_class(Scorer *scorer, size_t row, const double *predictions) {
  size_t outputs = scorer->model->net.outputs;
  int loss = scorer->model->net.loss;
  int32_t label = scorer->targets->labels[row];
  mn_round_predictions(scorer->model, predictions, scorer->rounded);
  scorer->answers[row] = (int32_t)minnow_model_decide(scorer->model, scorer->rounded);
  scorer->sums.wrong += scorer->answers[row] != label;
  if (label < 0)
    return;
  scorer->sums.known++;
  /* The probabilities of classes sum to 1, unless some member has a sigmoid for each class. */
  double sum = 0;
  for (size_t o = 0; o < outputs; o++)
    sum += takes_labels(loss)
               ? predictions[o]
               : output_loss(scorer, predictions, o, class_target(label, o, outputs));
  scorer->sums.loss += takes_labels(loss)
                           ? mn_prediction_loss(loss, predictions[label] / sum, 0, 1, 0)
                           : sum / (double)outputs;
}

static void score_targets(Scorer *scorer, size_t row, const double *predictions) {
  size_t outputs = scorer->model->net.outputs;
  size_t each = outputs_per_target(scorer->model), median = mn_median_level(scorer->model);
  const float *targets = scorer->targets->values + row * outputs;
  float middle = levels_middle(scorer->model->levels);
  const float *amounts = scorer->targets->amounts;
  bool wrong = false, known = true;
  for (size_t o = 0; o < outputs; o++)
    known &= !isnan(targets[o]);
  for (size_t o = 0; o < outputs; o++) {
    double target = targets[o] + (scorer->origins ? scorer->origins[o] : 0);
    double amount = amounts                      ? amounts[(row * outputs + o) / each]
                    : scorer->model->log_targets ? exp(target)
                                                 : target;
    double prediction = predictions[prediction_width(scorer->model) - outputs + o];
    double error = prediction - amount;
    if (scorer->errors)
      add_error(&scorer->errors[o], error);
    if (o % each == median) /* which stands for all of its target's outputs */
      scorer->sums.squares += error * error * (double)each;
    if (scorer->covered)
      scorer->covered[o] += error >= 0;
    if (known)
      scorer->sums.loss += output_loss(scorer, predictions, o, target) / (double)outputs;
    wrong |= ((float)prediction > middle) != (targets[o] > middle);
    scorer->off_levels |= !is_level(scorer->model->levels, targets[o]);
  }
  scorer->sums.wrong += wrong;
  scorer->sums.known += known;
}

void mn_scorer_add(void *context, const double *predictions, size_t first, size_t rows) {
  Scorer *scorer = context;
  scorer->sums.rows += rows;
  for (size_t row = first; row < first + rows; row++) {
    (scorer->targets->labels ? score_class : score_targets)(scorer, row, predictions);
    predictions += prediction_width(scorer->model);
  }
}

minnow_score mn_scorer_result(const Scorer *scorer) {
  return mn_score_of(scorer->model, &(Member){.error_scale = 1}, scorer->sums, !scorer->off_levels);
}

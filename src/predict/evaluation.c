/* The figures of an evaluation: the confusion and ranking of classes, and the fit to each target.
 */
#include "predict/evaluation.h"

#include "prepare/create.h"
#include "prepare/encode.h"

#include <stdlib.h>

/* Whole numbers below MAX_CLASSES squared, which a double holds exactly. */
static double cell_of(const minnow_evaluation *evaluation, size_t actual, size_t predicted) {
  return (double)actual * (double)evaluation->classes + (double)predicted;
}

Status mn_score_classes(const Scorer *scorer, minnow_evaluation *evaluation) {
  const int32_t *labels = scorer->targets->labels, *answers = scorer->answers;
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
    scores[i].auc = scores[i].average_precision = NAN;
  }
  return MINNOW_OK;
}

void mn_rank_row(const minnow_model *model, const double *logits, float *ranks) {
  size_t outputs = model->net.outputs, top = 0;
  for (size_t o = 0; o < outputs; o++) {
    ranks[o] = (float)logits[o];
    top = logits[o] > logits[top] ? o : top;
  }
  if (loss_link(model->net.loss) != LINK_SOFTMAX)
    return;
  double second = -INFINITY, rest = 0; /* of the other logits, and their odds against the second */
  for (size_t o = 0; o < outputs; o++)
    second = o == top ? second : fmax(second, logits[o]);
  for (size_t o = 0; o < outputs; o++)
    rest += o == top ? 0 : exp(logits[o] - second);
  for (size_t o = 0; o < outputs; o++)
    ranks[o] =
        (float)(o == top ? logits[o] - second - log(rest)
                         : logits[o] - logits[top] -
                               log1p((rest - exp(logits[o] - second)) * exp(second - logits[top])));
}

static int by_falling_prediction(const void *one, const void *other) {
  return compare_doubles(&((const minnow_pair *)other)->prediction,
                         &((const minnow_pair *)one)->prediction);
}

/* The area under the ROC curve, by trapezoids, and the average precision, by steps. Rows with equal
 * ranks pass a threshold together. */
static void measure_ranking(const minnow_pair *pairs, size_t count, minnow_class_score *score) {
  double positives = 0, negatives = 0, area = 0, precisions = 0;
  for (size_t first = 0, end = 0; first < count; first = end) {
    double hits = 0;
    do
      hits += pairs[end++].truth;
    while (end < count && pairs[end].prediction == pairs[first].prediction);
    double misses = (double)(end - first) - hits;
    area += misses * (positives + hits / 2);
    positives += hits, negatives += misses;
    precisions += hits * positives / (double)end;
  }
  score->auc = area / (positives * negatives);
  score->average_precision = precisions / positives;
}

static void average_rankings(minnow_evaluation *evaluation) {
  double auc = 0, precision = 0, ranked = 0;
  for (size_t i = evaluation->classes == 2; i < evaluation->classes; i++) {
    const minnow_class_score *score = &evaluation->class_scores[i];
    if (!isnan(score->auc))
      auc += score->auc, precision += score->average_precision, ranked++;
  }
  evaluation->figures.auc = auc / ranked;
  evaluation->figures.average_precision = precision / ranked;
}

Status mn_rank_classes(const Scorer *scorer, const float *ranks, minnow_evaluation *evaluation) {
  bool log_odds = loss_link(scorer->model->net.loss) != LINK_IDENTITY;
  const int32_t *labels = scorer->targets->labels;
  size_t rows = evaluation->score.rows, outputs = scorer->model->net.outputs;
  size_t known = evaluation->pair_count = rows - scorer->targets->unknown;
  evaluation->paired = min_size(evaluation->classes, MOST_PAIRED);
  /* The later classes take turns in one more list. */
  TRY(ALLOCATE(evaluation->pairs, min_size(evaluation->classes, MOST_PAIRED + 1) * known));
  for (size_t i = 0; i < evaluation->classes; i++) {
    minnow_pair *pairs = evaluation->pairs + min_size(i, MOST_PAIRED) * known, *pair = pairs;
    for (size_t row = 0; row < rows; row++) {
      double rank = ranks[row * outputs + i % outputs], complement = log_odds ? -rank : 1 - rank;
      if (labels[row] >= 0)
        *pair++ = (minnow_pair){outputs == 1 && !i ? complement : rank, (size_t)labels[row] == i};
    }
    qsort(pairs, known, sizeof *pairs, by_falling_prediction);
    measure_ranking(pairs, known, &evaluation->class_scores[i]);
    for (pair = pairs; log_odds && pair < pairs + known; pair++)
      pair->prediction = 1 / (1 + exp(-pair->prediction));
  }
  average_rankings(evaluation);
  return MINNOW_OK;
}

Status mn_measure_fits(const Scorer *scorer, minnow_evaluation *evaluation) {
  const minnow_model *model = scorer->model;
  const Targets *targets = scorer->targets;
  minnow_figures *figures = &evaluation->figures;
  size_t rows = evaluation->score.rows, each = outputs_per_target(model),
         median = mn_median_level(model);
  const float *values = targets->amounts ? targets->amounts : targets->values;
  size_t repeats = targets->amounts ? 1 : each, width = evaluation->targets * repeats;
  Scaling spread = {0};
  TRY(ALLOCATE(evaluation->fits, evaluation->targets));
  Status status = mn_measure_spread(&spread, values, width, &(Holdout){.training = rows}, width);
  figures->mae = figures->max_error = 0;
  for (size_t i = 0; !status && i < evaluation->targets; i++) {
    const ErrorSums *errors = &scorer->errors[i * each + median];
    double rmse = sqrt(errors->squares / (double)rows);
    double deviation = spread.deviation[i * repeats];
    evaluation->fits[i] = (minnow_fit){.rmse = rmse,
                                       .r2 = deviation > 0 ? 1 - pow(rmse / deviation, 2) : NAN,
                                       .mae = errors->absolutes / (double)rows,
                                       .max_error = errors->largest,
                                       .auc = NAN,
                                       .average_precision = NAN};
    figures->mae += evaluation->fits[i].mae / (double)evaluation->targets;
    figures->max_error = fmax(figures->max_error, errors->largest);
    double origin = scorer->origins && !targets->amounts ? scorer->origins[i * each] : 0;
    for (size_t row = 0; i < evaluation->paired && row < rows; row++)
      evaluation->pairs[i * rows + row].truth = values[row * width + i * repeats] + origin;
  }
  free(spread.mean);
  free(spread.deviation);
  return status;
}

Status mn_rank_targets(const Scorer *scorer, const float *ranks, minnow_evaluation *evaluation) {
  const size_t rows = evaluation->score.rows, targets = evaluation->targets;
  const float *truths = scorer->targets->values, middle = levels_middle(scorer->model->levels);
  double auc = 0, precision = 0, ranked = 0;
  minnow_pair *pairs;
  TRY(ALLOCATE(pairs, rows));
  for (size_t i = 0; i < targets; i++) {
    minnow_class_score score;
    for (size_t row = 0; row < rows; row++)
      pairs[row] = (minnow_pair){.prediction = ranks[row * targets + i],
                                 .truth = truths[row * targets + i] > middle};
    qsort(pairs, rows, sizeof *pairs, by_falling_prediction);
    measure_ranking(pairs, rows, &score);
    evaluation->fits[i].auc = score.auc;
    evaluation->fits[i].average_precision = score.average_precision;
    if (!isnan(score.auc))
      auc += score.auc, precision += score.average_precision, ranked++;
  }
  free(pairs);
  evaluation->figures.auc = auc / ranked;
  evaluation->figures.average_precision = precision / ranked;
  return MINNOW_OK;
}

const minnow_score *minnow_evaluation_score(const minnow_evaluation *evaluation) {
  return &evaluation->score;
}

const minnow_figures *minnow_evaluation_figures(const minnow_evaluation *evaluation) {
  return &evaluation->figures;
}

const minnow_pair *minnow_evaluation_pairs(const minnow_evaluation *evaluation, size_t index,
                                           size_t *count) {
  *count = index < evaluation->paired ? evaluation->pair_count : 0;
  return *count ? evaluation->pairs + index * *count : NULL;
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
  free(evaluation->pairs);
  free(evaluation->covered);
  free(evaluation->class_scores);
  free(evaluation);
}

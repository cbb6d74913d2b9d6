/* Greedy ensemble selection (Caruana and others, 2004), without replacement, among a search's
 * finalists. A row's out-of-fold prediction is that of the candidate's member which held it out. */
#include "sweep/search.h"

#include "predict/predict.h"

#include <stdlib.h>

/* The held-out rows are few, so some candidates join even if they seem to add nothing. */
enum { FEWEST_CHOSEN = 4 };

typedef struct {
  Results *results;
  const Fold *folds;
  size_t rows, width;  /* of all folds' held_rows, one after another; and of a prediction */
  double *predictions; /* [finalists][rows][width], by rank */
  double *sums;        /* [rows][width], of the chosen; and then room for a row's mean */
  size_t chosen;
  Targets targets;
  double *origins;
  Scorer scorer;
} Selection;

static size_t held_count(const Fold *fold) {
  return fold->problem.member.held_out + fold->judges;
}

/* Sets *copy, for free(), to a fold's held-out rows of a matrix, unless that is NULL. */
static Status copy_rows(const Fold *fold, const void *matrix, size_t row_bytes, void **copy) {
  if (!matrix)
    return MINNOW_OK;
  if (!(*copy = mn_allocate(held_count(fold), row_bytes)))
    return MINNOW_NO_MEMORY;
  for (size_t i = 0; i < held_count(fold); i++)
    memcpy((char *)*copy + i * row_bytes, (const char *)matrix + fold->held_rows[i] * row_bytes,
           row_bytes);
  return MINNOW_OK;
}

typedef struct {
  double *to;
  size_t width;
} Store;

static void store(void *context, const double *predictions, size_t first, size_t rows) {
  const Store *into = context;
  memcpy(into->to + first * into->width, predictions, rows * into->width * sizeof *predictions);
}

/* On the processor, whose predictions are the same on any number of threads. */
static Status predict_member(const Results *results, size_t member, const minnow_data *rows,
                             Store into) {
  minnow_model *model = NULL;
  Status status = mn_member_model(results->plan, member, &results->outcomes[member],
                                  results->weights[member], &model);
  if (!status) {
    minnow_options_observe(&model->options, NULL, NULL);
    status = mn_option_set(&model->options, OPTION_DEVICE, "cpu");
  }
  if (!status)
    status = mn_average(model, rows, rows->rows, NULL, store, &into);
  minnow_model_free(model);
  return status;
}

static Status predict_fold(const Selection *selection, size_t index, size_t first) {
  Results *results = selection->results;
  const Fold *fold = &selection->folds[index];
  minnow_data rows = *results->plan->data;
  void *cells = NULL, *inputs = NULL, *residuals = NULL;
  Status status = copy_rows(fold, rows.cells, rows.features * sizeof *rows.cells, &cells);
  if (!status)
    status = copy_rows(fold, rows.inputs, rows.features * element_size(rows.element), &inputs);
  if (!status)
    status = copy_rows(fold, rows.residuals, rows.features * sizeof *rows.residuals, &residuals);
  rows.rows = held_count(fold);
  rows.cells = cells, rows.inputs = inputs, rows.residuals = residuals;
  for (size_t rank = 0; !status && rank < results->leading; rank++)
    status = predict_member(
        results, mn_results_ranked(results, rank)->first + index, &rows,
        (Store){.to = selection->predictions + (rank * selection->rows + first) * selection->width,
                .width = selection->width});
  free(cells);
  free(inputs);
  free(residuals);
  return status;
}

/* Scores the mean of the chosen, and of one more candidate's predictions unless those are NULL, on
 * the judges or on the other rows. Returns the sum of the rows' weighted losses. */
static double score(Selection *selection, const double *more, bool judges) {
  const Dataset *set = selection->folds->problem.sets;
  const size_t width = selection->width;
  double *mean = selection->sums + selection->rows * width, total = 0;
  Scorer *scorer = &selection->scorer;
  scorer->sums = (MetricSums){0};
  scorer->off_levels = false;
  for (size_t index = 0, at = 0; index < selection->results->folds; index++) {
    const Fold *fold = &selection->folds[index];
    for (size_t i = 0; i < held_count(fold); i++, at += width) {
      if ((i >= fold->problem.member.held_out) != judges)
        continue;
      for (size_t o = 0; o < width; o++)
        mean[o] = (selection->sums[at + o] + (more ? more[at + o] : 0)) /
                  (double)(selection->chosen + !!more);
      const double before = scorer->sums.loss;
      mn_scorer_add(scorer, mean, fold->held_rows[i], 1);
      total += row_weight(set, fold->held_rows[i]) * (scorer->sums.loss - before);
    }
  }
  return total;
}

static void choose(Selection *selection) {
  Results *results = selection->results;
  const size_t size = selection->rows * selection->width;
  for (size_t rank = 0; rank < results->placed; rank++)
    results->ranking[rank].chosen = false;
  for (double last = INFINITY; selection->chosen < model_top(results); selection->chosen++) {
    size_t best = SIZE_MAX;
    double least = INFINITY;
    for (size_t rank = 0; rank < results->leading; rank++) {
      if (results->ranking[rank].chosen)
        continue;
      double loss = score(selection, selection->predictions + rank * size, false);
      if (best == SIZE_MAX || loss < least)
        best = rank, least = loss;
    }
    if (selection->chosen >= FEWEST_CHOSEN && !(least < last))
      return;
    last = least;
    results->ranking[best].chosen = true;
    for (size_t at = 0; at < size; at++)
      selection->sums[at] += selection->predictions[best * size + at];
  }
}

static Status select_and_judge(Selection *selection, minnow_score *estimate) {
  const Results *results = selection->results;
  const minnow_model *model = results->plan->first_model;
  const minnow_data *data = results->plan->data;
  for (size_t index = 0; index < results->folds; index++)
    selection->rows += held_count(&selection->folds[index]);
  TRY(ALLOCATE(selection->predictions, results->leading * selection->rows * selection->width));
  TRY(ALLOCATE(selection->sums, (selection->rows + 1) * selection->width));
  for (size_t index = 0, first = 0; index < results->folds; index++) {
    TRY(predict_fold(selection, index, first));
    first += held_count(&selection->folds[index]);
  }
  if (centres_targets(model))
    TRY(mn_find_target_origins(model, data, &selection->origins));
  TRY(mn_targets_take(&selection->targets, model, data, selection->origins));
  selection->scorer =
      (Scorer){.model = model, .targets = &selection->targets, .origins = selection->origins};
  TRY(ALLOCATE(selection->scorer.rounded, model->net.outputs));
  TRY(ALLOCATE(selection->scorer.answers, data->rows));
  choose(selection);
  score(selection, NULL, true);
  *estimate =
      selection->scorer.sums.rows ? mn_scorer_result(&selection->scorer) : (minnow_score){0};
  return MINNOW_OK;
}

Status mn_search_select(Results *results, minnow_score *estimate) {
  Selection selection = {.results = results,
                         .folds = results->plan->fold_sets->folds,
                         .width = prediction_width(results->plan->first_model)};
  Status status = select_and_judge(&selection, estimate);
  results->selected = !status;
  free(selection.predictions);
  free(selection.sums);
  free(selection.origins);
  free(selection.scorer.rounded);
  free(selection.scorer.answers);
  mn_targets_release(&selection.targets);
  return status;
}

/* What an evaluation holds, and how it is drawn up from a model's answers. */
#ifndef MN_EVALUATION_H
#define MN_EVALUATION_H

#include "predict/predict.h"

enum { MOST_PAIRED = 10 }; /* classes or targets */

struct minnow_evaluation {
  minnow_score score;
  minnow_figures figures;
  size_t classes, targets; /* one of them is 0 */
  minnow_fit *fits;
  size_t *covered; /* [covered_count], for quantiles: the targets at or below each output */
  size_t covered_count;
  minnow_class_score *class_scores;
  double *cells;      /* each row's cell of the confusion matrix, sorted: the matrix may be vast */
  minnow_pair *pairs; /* [paired][pair_count] */
  size_t paired, pair_count;
};

/* evaluate.c */
/* The loss alone. `options` gives the device and the observer. */
Status mn_evaluate_loss(const minnow_model *model, const minnow_options *options,
                        const minnow_data *data, double *loss);

/* evaluation.c: each completes an evaluation that has its score. */
Status mn_score_classes(const Scorer *scorer, minnow_evaluation *evaluation);
/* Turns a row's logits[outputs] into each class's log-odds, which tell rows apart after their
 * probabilities have rounded to 1. Outputs that are no logits stay as they are. */
void mn_rank_row(const minnow_model *model, const double *logits, float *ranks);
/* Follows mn_score_classes. Takes ranks[rows][outputs] from mn_rank_row. */
Status mn_rank_classes(const Scorer *scorer, const float *ranks, minnow_evaluation *evaluation);
/* The evaluation's pairs have their predictions already. */
Status mn_measure_fits(const Scorer *scorer, minnow_evaluation *evaluation);
/* Follows mn_measure_fits, where the targets take two levels. Takes ranks as mn_rank_classes does.
 */
Status mn_rank_targets(const Scorer *scorer, const float *ranks, minnow_evaluation *evaluation);

/* baseline.c */
/* The loss that `scorer` would find, had each of its `rows` rows got the best constant. */
Status mn_baseline_loss(const Scorer *scorer, size_t rows, double *loss);

#endif

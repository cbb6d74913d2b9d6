/* Scores the mean of an ensemble's outputs, on the host, as a backend scores one net's. */
#include "train/average_score.h"

#include "train/average.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
  const minnow_model *ensemble;
  const Truth *truth;
  const double *origins; /* that the truth's targets lack, or NULL */
  Details details;
  float *outputs; /* of one row, as minnow_predict gives them */
  Member scale;   /* has the levels' middle, and a error_scale of 1 */
  MetricSums metrics;
} Scoring;

static double surprise(double probability) {
  return -log(probability < FLT_MIN ? FLT_MIN : probability);
}

/* One output's term of any loss but cross-entropy. */
static double term_of(const minnow_model *ensemble, const double *means, size_t o, double target) {
  const Scaling *scaling = &ensemble->members->target_scaling;
  size_t outputs = ensemble->net.outputs;
  if (ensemble->net.loss == LOSS_BINARY_CROSS_ENTROPY)
    return target * surprise(means[outputs + o]) + (1 - target) * surprise(means[o]);
  double unit =
      scaling->mean ? scaling->deviation[scaling_group(scaling, o, outputs)] : scaling->divisor;
  return pow((means[o] - target) / unit, 2);
}

static void score_class(Scoring *scoring, size_t row, const double *means) {
  const minnow_model *ensemble = scoring->ensemble;
  size_t outputs = ensemble->net.outputs;
  int32_t label = scoring->truth->labels[row];
  int32_t answer = (int32_t)minnow_model_decide(ensemble, scoring->outputs);
  scoring->details.answers[row] = answer;
  scoring->metrics.wrong += answer != label;
  if (label < 0)
    return;
  scoring->metrics.known++;
  bool choice = ensemble->net.loss == LOSS_CROSS_ENTROPY;
  double sum = 0; /* of a choice, 1 unless some member has a sigmoid for each class */
  for (size_t o = 0; o < outputs; o++)
    sum += choice ? means[o] : term_of(ensemble, means, o, class_target(label, o, outputs));
  scoring->metrics.loss += choice ? surprise(means[label] / sum) : sum / (double)outputs;
}

static void score_targets(Scoring *scoring, size_t row, const double *means) {
  size_t outputs = scoring->ensemble->net.outputs;
  const float *targets = scoring->truth->targets + row * outputs;
  float middle = scoring->scale.middle;
  bool wrong = false;
  for (size_t o = 0; o < outputs; o++) {
    double target = targets[o] + (scoring->origins ? scoring->origins[o] : 0);
    double square = pow(means[mean_width(scoring->ensemble) - outputs + o] - target, 2);
    scoring->details.squares[o] += square;
    scoring->metrics.squares += square;
    scoring->metrics.loss += term_of(scoring->ensemble, means, o, target) / (double)outputs;
    wrong |= (scoring->outputs[o] > middle) != (targets[o] > middle);
  }
  scoring->metrics.wrong += wrong;
  scoring->metrics.known++;
}

static void score_rows(const double *means, size_t first, size_t rows, void *context) {
  Scoring *scoring = context;
  for (size_t row = first; row < first + rows; row++, means += mean_width(scoring->ensemble)) {
    round_means(scoring->ensemble, means, scoring->outputs);
    (scoring->truth->labels ? score_class : score_targets)(scoring, row, means);
  }
}

Status mn_average_score(const minnow_model *ensemble, const minnow_data *data, const Truth *truth,
                        const double *origins, minnow_score *score, Details details) {
  Scoring scoring = {.ensemble = ensemble,
                     .truth = truth,
                     .origins = origins,
                     .details = details,
                     .metrics.rows = data->rows,
                     .scale = {.middle = levels_middle(ensemble->levels), .error_scale = 1}};
  TRY(ALLOCATE(scoring.outputs, ensemble->net.outputs));
  Status status = mn_average(ensemble, data, data->rows, score_rows, &scoring);
  free(scoring.outputs);
  const Dataset set = {data->rows, .targets = truth->targets};
  *score = mn_score_of(ensemble, &scoring.scale, scoring.metrics,
                       mn_on_levels(ensemble, &set, &scoring.scale, ROWS_ALL));
  return status;
}

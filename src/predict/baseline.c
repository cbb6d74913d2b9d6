/* The loss of the best constant prediction, which a model must beat to have learnt anything. */
#include "predict/evaluation.h"

#include <stdlib.h>

/* Under a loss whose best constant takes a search, that is over a sample of the targets. */
enum { MOST_SEARCHED = 1 << 20, FEWEST_ROWS = 256 };

/* Fills the zeroed fractions[outputs] with those of the rows that each output stands for. */
static void class_frequencies(const Scorer *scorer, size_t rows, double *fractions) {
  const int32_t *labels = scorer->targets->labels;
  size_t outputs = scorer->model->net.outputs;
  for (size_t row = 0; row < rows; row++)
    if (labels[row] >= (outputs == 1))
      fractions[(size_t)labels[row] % outputs]++;
  for (size_t o = 0; o < outputs; o++)
    fractions[o] /= (double)(rows - scorer->targets->unknown);
}

static Status find_constants(const Scorer *scorer, size_t rows, double *constants) {
  const minnow_model *model = scorer->model;
  size_t outputs = model->net.outputs;
  bool measures = measures_error(model->net.loss),
       searches = measures && model->net.loss != LOSS_MSE;
  size_t most = searches ? min_size(rows, max_size(MOST_SEARCHED / outputs, FEWEST_ROWS)) : rows;
  double *targets;
  TRY(ALLOCATE(targets, 2 * most));
  double *weights = targets + most;
  for (size_t o = 0; o < outputs; o++) {
    double unit = measures ? mn_error_unit(model, o) : 1;
    size_t count = 0;
    for (size_t i = 0; i < most; i++) {
      weights[count] = 1;
      targets[count] = scorer->targets->values[i * rows / most * outputs + o] / unit;
      count += !isnan(targets[count]); /* which has no logarithm */
    }
    double best = unit * mn_best_constant(model->net.loss, output_argument(model, o), targets,
                                          weights, count);
    constants[o] =
        model->log_targets ? exp(best) : best + (scorer->origins ? scorer->origins[o] : 0);
  }
  free(targets);
  return MINNOW_OK;
}

static Status score_constants(Scorer *guesser, size_t rows, double *predictions) {
  size_t outputs = guesser->model->net.outputs, width = prediction_width(guesser->model);
  double *constants = predictions + width - outputs;
  if (guesser->targets->labels) {
    class_frequencies(guesser, rows, constants);
    TRY(ALLOCATE(guesser->answers, rows));
    TRY(ALLOCATE(guesser->rounded, outputs));
  } else {
    TRY(find_constants(guesser, rows, constants));
  }
  for (size_t o = 0; o < width - outputs; o++)
    predictions[o] = 1 - constants[o];
  for (size_t row = 0; row < rows; row++)
    mn_scorer_add(guesser, predictions, row, 1);
  return MINNOW_OK;
}

Status mn_baseline_loss(const Scorer *scorer, size_t rows, double *loss) {
  Scorer guesser = {.model = scorer->model, .targets = scorer->targets, .origins = scorer->origins};
  double *predictions;
  TRY(ALLOCATE(predictions, prediction_width(scorer->model)));
  Status status = score_constants(&guesser, rows, predictions);
  *loss = guesser.sums.known ? guesser.sums.loss / (double)guesser.sums.known : NAN;
  free(predictions);
  free(guesser.answers);
  free(guesser.rounded);
  return status;
}

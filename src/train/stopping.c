/* The rules of early stopping, and the defaults that docs/training.md gives. */
#include "train/stopping.h"

#include <math.h>

enum {
  MAX_EPOCHS = 10000,
  FEWEST_HELD_OUT = 30, /* fewer say too little about when to stop */
  /* Progress comes with steps, so patience is about as many of them whatever the data's size. */
  PATIENT_STEPS = 1500,
  LEAST_PATIENCE = 5,
  MOST_PATIENCE = 100,
};
#define USUAL_SHARE 0.1
#define MOST_SHARE 0.2
/* A loss can creep down for ever. So minnow's own patience is renewed only by a gain of this much
 * in the log-likelihood of all the watched rows together, or for training rows of this much a row.
 */
#define LEAST_EVIDENCE 0.1
#define LEAST_TRAINING_GAIN 0.005

static bool stops_early(const minnow_options *options) {
  return !mn_option_given(options, OPTION_EPOCHS) || mn_option_given(options, OPTION_PATIENCE);
}

double mn_validation_share(const minnow_options *options, size_t rows) {
  if (mn_option_given(options, OPTION_VALIDATION))
    return mn_option_real(options, OPTION_VALIDATION);
  double share = fmax(FEWEST_HELD_OUT / (double)rows, USUAL_SHARE);
  return stops_early(options) && share <= MOST_SHARE ? share : 0;
}

Stopping mn_stopping(const minnow_options *options, size_t steps, size_t held_out, bool squared) {
  Stopping stopping = {.epochs = mn_option_given(options, OPTION_EPOCHS)
                                     ? (int64_t)mn_option_count(options, OPTION_EPOCHS)
                                     : MAX_EPOCHS,
                       .patience = (int64_t)mn_option_count(options, OPTION_PATIENCE),
                       .squared = squared};
  if (!stopping.patience && stops_early(options)) {
    stopping.patience =
        (int64_t)min_size(max_size(divide_up(PATIENT_STEPS, steps), LEAST_PATIENCE), MOST_PATIENCE);
    /* Under Gaussian errors a row's log-likelihood is minus half the logarithm of the loss. */
    stopping.min_gain =
        (squared ? 2 : 1) * (held_out ? LEAST_EVIDENCE / (double)held_out : LEAST_TRAINING_GAIN);
  }
  if (stopping.patience && mn_option_given(options, OPTION_MIN_GAIN))
    stopping.min_gain = mn_option_real(options, OPTION_MIN_GAIN);
  return stopping;
}

int64_t mn_expected_epochs(Stopping stopping) {
  int64_t usual = 3 * stopping.patience;
  return usual && usual < stopping.epochs ? usual : stopping.epochs;
}

void mn_judge_epoch(Stopping stopping, Run *run, double loss) {
  double goal = stopping.squared ? run->patience_loss * (1 - stopping.min_gain)
                                 : run->patience_loss - stopping.min_gain;
  bool gain = !run->epochs || loss < goal;
  run->patience_used = gain ? 0 : run->patience_used + 1;
  run->patience_loss = gain ? loss : run->patience_loss;
  if (!run->epochs || loss < run->best_loss) {
    run->best_loss = loss;
    run->best_epoch = run->epochs;
  }
}

bool mn_run_is_over(Stopping stopping, const Run *run) {
  return run->epochs >= stopping.epochs || out_of_patience(stopping, run);
}

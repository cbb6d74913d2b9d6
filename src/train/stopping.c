/* The defaults of early stopping that docs/training.md gives, and its rules applied to a run. */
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

static double wanted_share(size_t rows) {
  return fmax(FEWEST_HELD_OUT / (double)rows, USUAL_SHARE);
}

double mn_ranking_share(size_t rows) {
  return fmin(wanted_share(rows), MOST_SHARE);
}

double mn_validation_share(const minnow_options *options, const minnow_data *data) {
  if (mn_option_given(options, OPTION_VALIDATION))
    return mn_option_real(options, OPTION_VALIDATION);
  if (data->groups || goes_by_time(options, data))
    return mn_ranking_share(data->rows);
  double share = wanted_share(data->rows);
  return stops_early(options) && share <= MOST_SHARE ? share : 0;
}

EarlyStopping mn_stopping(const minnow_options *options, size_t steps, size_t held_out,
                          bool squared) {
  EarlyStopping stopping = {.epochs = mn_option_given(options, OPTION_EPOCHS)
                                          ? (int64_t)mn_option_count(options, OPTION_EPOCHS)
                                          : MAX_EPOCHS,
                            .patience = (int64_t)mn_option_count(options, OPTION_PATIENCE),
                            .relative = squared};
  if (!stopping.patience && stops_early(options)) {
    stopping.patience =
        (int64_t)min_size(max_size(divide_up(PATIENT_STEPS, steps), LEAST_PATIENCE), MOST_PATIENCE);
    /* Under Gaussian errors a row's log-likelihood is minus half the logarithm of the loss. */
    stopping.min_delta =
        (squared ? 2 : 1) * (held_out ? LEAST_EVIDENCE / (double)held_out : LEAST_TRAINING_GAIN);
  }
  if (stopping.patience && mn_option_given(options, OPTION_MIN_GAIN))
    stopping.min_delta = mn_option_real(options, OPTION_MIN_GAIN);
  return stopping;
}

int64_t mn_expected_epochs(EarlyStopping stopping) {
  int64_t usual = 3 * stopping.patience;
  return usual && usual < stopping.epochs ? usual : stopping.epochs;
}

static EarlyStopState standing_of(const Run *run) {
  return (EarlyStopState){run->best_loss, run->patience_loss, (int)run->patience_used,
                          (int)run->epochs, .best_epoch = (int)run->best_epoch};
}

void mn_judge_epoch(EarlyStopping stopping, Run *run, double loss) {
  EarlyStopState after = early_stopping_update(stopping, standing_of(run), loss);
  run->best_loss = after.best_loss;
  run->best_epoch = after.best_epoch;
  run->patience_loss = after.patience_loss;
  run->patience_used = after.patience_used;
}

bool mn_run_is_over(EarlyStopping stopping, const Run *run) {
  return should_stop(stopping, standing_of(run));
}

/* The rules of early stopping, and the defaults that docs/training.md gives. */
#include "train/stopping.h"

enum {
  MAX_EPOCHS = 10000,
  FEWEST_TO_SPLIT = 200, /* rows */
  /* Progress comes with steps, so patience is about as many of them whatever the data's size. */
  PATIENT_STEPS = 2000,
  LEAST_PATIENCE = 5,
  MOST_PATIENCE = 200,
};
#define USUAL_SHARE 0.1
/* The training loss creeps down for ever, and so does a classifier's that is always right. */
#define TRAINING_TOLERANCE 0.01
#define SETTLED_CLASS_LOSS 1e-4

static bool stops_early(const minnow_options *options) {
  return !mn_option_given(options, OPTION_EPOCHS) || mn_option_given(options, OPTION_PATIENCE);
}

double mn_validation_share(const minnow_options *options, size_t rows) {
  if (mn_option_given(options, OPTION_VALIDATION))
    return mn_option_real(options, OPTION_VALIDATION);
  return stops_early(options) && rows >= FEWEST_TO_SPLIT ? USUAL_SHARE : 0;
}

Stopping mn_stopping(const minnow_options *options, size_t steps, bool validated, bool classes) {
  size_t patience = mn_option_count(options, OPTION_PATIENCE);
  if (!patience && stops_early(options))
    patience = min_size(max_size(divide_up(PATIENT_STEPS, steps), LEAST_PATIENCE), MOST_PATIENCE);
  return (Stopping){.epochs = mn_option_given(options, OPTION_EPOCHS)
                                  ? (int64_t)mn_option_count(options, OPTION_EPOCHS)
                                  : MAX_EPOCHS,
                    .patience = (int64_t)patience,
                    .tolerance = validated ? 0 : TRAINING_TOLERANCE,
                    .floor = classes ? SETTLED_CLASS_LOSS : 0};
}

int64_t mn_expected_epochs(Stopping stopping) {
  int64_t usual = 3 * stopping.patience;
  return usual && usual < stopping.epochs ? usual : stopping.epochs;
}

void mn_judge_epoch(Stopping stopping, Run *run, double loss) {
  bool best = !run->epochs || loss < run->best_loss * (1 - stopping.tolerance);
  run->patience_used = best ? 0 : run->patience_used + 1;
  run->best_loss = best ? loss : run->best_loss;
}

const char *mn_reason_to_stop(Stopping stopping, const Run *run) {
  if (stopping.patience && run->epochs && run->best_loss <= stopping.floor)
    return "has next to no way left to fall";
  if (stopping.patience && run->patience_used >= stopping.patience)
    return "stopped falling";
  return run->epochs >= stopping.epochs ? "was lowest there when the epochs ran out" : NULL;
}

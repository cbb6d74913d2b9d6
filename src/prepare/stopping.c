/* The defaults of early stopping, as in docs/training.md. The rule is math/early_stopping.h. */
#include "prepare/settings.h"

#include "prepare/holdout.h"

#include <math.h>

enum {
  MAX_EPOCHS = 10000,
  FEWEST_HELD_OUT = 30, /* fewer say little about when to stop */
  /* The table preset's net would learn a small table's noise by heart. From this many rows on,
   * that costs more than holding out MOST_FRACTION of them does. */
  FEWEST_TABLE_ROWS = 50,
  /* Progress comes with steps, so patience is about as many of them whatever the data's size. */
  PATIENT_STEPS = 1500,
  LEAST_PATIENCE = 5,
  MOST_PATIENCE = 100,
  /* The loss of averaged weights falls smoothly, so a shorter wait tells as much. */
  AVERAGED_STEPS = 500,
  AVERAGED_PATIENCE = 3,
};
#define USUAL_FRACTION 0.1
#define MOST_FRACTION 0.2
/* A loss can creep down for ever, so the default min_delta asks for this much more log-likelihood:
 * of all the held-out rows together, or without any, of each training row. */
#define LEAST_EVIDENCE 0.1
#define LEAST_TRAINING_DELTA 0.005
/* Averaging lowers a loss a little in every epoch. Gains below these are not worth one: a share of
 * an error, and a cross-entropy on images. */
#define LEAST_AVERAGED_SHARE 0.005
#define LEAST_IMAGE_DELTA 0.005

static bool stops_early(const minnow_options *options) {
  return !mn_option_given(options, OPTION_EPOCHS) || mn_option_given(options, OPTION_PATIENCE);
}

static double wanted_fraction(size_t rows) {
  return fmax(FEWEST_HELD_OUT / (double)rows, USUAL_FRACTION);
}

double mn_ranking_fraction(const minnow_options *options, const minnow_data *data) {
  return fmin(wanted_fraction(rows_to_split(options, data)), MOST_FRACTION);
}

/* Each row of a truth table may be a rule of its own, which the net would then never learn. */
static Status fraction_to_spare(const minnow_options *options, const minnow_data *data,
                                double *fraction) {
  const size_t rows = rows_to_split(options, data);
  bool needs_all = wanted_fraction(rows) > MOST_FRACTION;
  if (needs_all && has_table_preset(options) && rows >= FEWEST_TABLE_ROWS)
    TRY(mn_is_truth_table(data, &needs_all));
  *fraction = needs_all ? 0 : mn_ranking_fraction(options, data);
  return MINNOW_OK;
}

Status mn_validation_fraction(const minnow_options *options, const minnow_data *data,
                              double *fraction) {
  if (mn_option_given(options, OPTION_VALIDATION))
    *fraction = mn_option_real(options, OPTION_VALIDATION);
  else if (data->groups || goes_by_time(options, data))
    *fraction = mn_ranking_fraction(options, data);
  else if (stops_early(options))
    return fraction_to_spare(options, data, fraction);
  else
    *fraction = 0;
  return MINNOW_OK;
}

EarlyStopping mn_stopping(const minnow_options *options, size_t steps, size_t held_out, int loss,
                          double inlier_share) {
  bool relative = measures_error(loss);
  EarlyStopping stopping = {.epochs = mn_option_given(options, OPTION_EPOCHS)
                                          ? (int64_t)mn_option_count(options, OPTION_EPOCHS)
                                          : MAX_EPOCHS,
                            .patience = (int64_t)mn_option_count(options, OPTION_PATIENCE),
                            .relative = relative};
  if (!stopping.patience && stops_early(options)) {
    const bool averaged = mn_option_real(options, OPTION_AVERAGE) > 0;
    const size_t epochs = divide_up(averaged ? AVERAGED_STEPS : PATIENT_STEPS, steps);
    stopping.patience = (int64_t)min_size(
        max_size(epochs, averaged ? AVERAGED_PATIENCE : LEAST_PATIENCE), MOST_PATIENCE);
    /* Under Gaussian errors a row's log-likelihood is minus half the logarithm of the loss. */
    stopping.min_delta = (relative ? 2 * inlier_share : 1) *
                         (held_out ? LEAST_EVIDENCE / (double)held_out : LEAST_TRAINING_DELTA);
    if (averaged && relative)
      stopping.min_delta = fmax(stopping.min_delta, LEAST_AVERAGED_SHARE * inlier_share);
    else if (has_image_preset(options))
      stopping.min_delta = fmax(stopping.min_delta, LEAST_IMAGE_DELTA);
  }
  if (stopping.patience && mn_option_given(options, OPTION_MIN_GAIN))
    stopping.min_delta = mn_option_real(options, OPTION_MIN_GAIN);
  return stopping;
}

int64_t mn_expected_epochs(EarlyStopping stopping) {
  int64_t usual = 3 * stopping.patience;
  return usual && usual < stopping.epochs ? usual : stopping.epochs;
}

/* The training options in a backend's terms (settings.c), and early stopping's (stopping.c). */
#ifndef MN_SETTINGS_H
#define MN_SETTINGS_H

#include "backend/backend.h"
#include "data/data.h"

/* The option "precision". */
Precision mn_precision(const minnow_options *options);
/* Sets the job's batch, shuffle, optimiser and precision, and the member's seed and
 * hyperparameters, given its number of training rows. Refuses options that do not go together. */
Status mn_read_settings(const minnow_options *options, Job *job, Member *member);
/* Refuses checkpoint options that do not go together. */
Status mn_check_saving(const minnow_options *options);
/* Refuses a net that the host could not train on any device, before its weights are drawn. */
Status mn_check_room_to_train(const minnow_options *options, size_t parameters);

static inline bool goes_by_time(const minnow_options *options, const minnow_data *data) {
  return data->times || mn_option_is(options, OPTION_TIME, "rows");
}

/* The row weights that a split heeds, or NULL. */
static inline const float *split_weights(const minnow_options *options, const minnow_data *data) {
  return follows_format_1(options) ? NULL : data->weights;
}

/* How many rows there are to split: all but those of weight 0 and a validation set. */
static inline size_t rows_to_split(const minnow_options *options, const minnow_data *data) {
  return count_weighted(split_weights(options, data), data->rows - data->validation_rows);
}

/* The fraction of the rows to hold out. Groups and times ask for some, however few the rows or the
 * epochs are. */
Status mn_validation_fraction(const minnow_options *options, const minnow_data *data,
                              double *fraction);
/* The fraction that a sweep holds out, which needs some rows to rank by however few there are. */
double mn_ranking_fraction(const minnow_options *options, const minnow_data *data);
/* The early-stopping settings for a net with that loss, whose epochs have `steps` steps.
 * `inlier_share` is the part of the monitored loss that is not due to outliers. */
EarlyStopping mn_stopping(const minnow_options *options, size_t steps, size_t held_out, int loss,
                          double inlier_share);
/* An estimate of how many epochs a run will take. */
int64_t mn_expected_epochs(EarlyStopping stopping);

/* The optimisers that an option is for, as in "sgd and muon"; NULL if it is for all. */
const char *mn_optimizers_taking(OptionId option);
/* Whether the option bears on the optimiser of that name. */
bool mn_optimizer_takes(const char *optimizer, OptionId option);

/* Fails if labels are to be smoothed under a loss that has none. */
Status mn_check_smoothing(bool smooths, int loss);
/* Fails if the weights that --l1 would shrink are frozen. */
Status mn_check_l1(const minnow_options *options, const Net *net);
/* Notes each option or layer that can do nothing in that net, at that batch. */
void mn_note_idle_settings(const minnow_options *options, const Net *net, size_t batch);

#endif

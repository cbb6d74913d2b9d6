/* Which rows are trained on, and which are held out for validation. */
#ifndef MN_HOLDOUT_H
#define MN_HOLDOUT_H

#include "data/data.h"

typedef struct {
  /* The training rows, the held-out ones and then any that a split leaves unused, for their time or
   * a weight of 0, each rising. NULL if all are trained on. */
  uint32_t *rows;
  size_t training, held_out;
  bool is_fold;
  size_t scarce; /* classes with fewer rows than there are folds */
} Holdout;

/* Splits the rows by the options and by their classes, groups and times. holdout->rows is for
 * free(), even after a failure. */
Status mn_hold_out(const minnow_options *options, const minnow_data *data, Holdout *holdout);

/* Leaves it only the training rows whose weight is above 0, unless there are none. */
Status mn_holdout_drop_weightless(Holdout *holdout, const float *weights);

/* A hash of the held-out rows, which is never 0. */
uint64_t mn_holdout_hash(const Holdout *holdout);

/* The option that seeds the split. */
static inline OptionId split_seed_option(const minnow_options *options) {
  return mn_option_given(options, OPTION_SPLIT_SEED) ? OPTION_SPLIT_SEED : OPTION_SEED;
}

static inline size_t training_row(const Holdout *holdout, size_t index) {
  return holdout->rows ? holdout->rows[index] : index;
}

/* A view whose training rows are the held-out ones, of which there must be some. */
static inline Holdout held_out_part(const Holdout *holdout) {
  return (Holdout){.rows = holdout->rows + holdout->training, .training = holdout->held_out};
}

/* duplicates.c: sets *groups to [rows] numbers that are equal for rows with equal inputs, which a
 * split must keep together lest one leak the other's target; or to NULL if there are none. They
 * belong to the data. */
Status mn_find_duplicates(const minnow_data *data, const int32_t **groups);
/* Whether the inputs take so few values that the rows could cover much of their combinations, and
 * equal inputs have equal targets. */
Status mn_is_truth_table(const minnow_data *data, bool *is);

#endif

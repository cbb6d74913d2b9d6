/* When a run ends, and what it watches to decide that. */
#ifndef MN_STOPPING_H
#define MN_STOPPING_H

#include "data/data.h"
#include "math/early_stopping.h"

static inline bool goes_by_time(const minnow_options *options, const minnow_data *data) {
  return data->times || mn_option_is(options, OPTION_TIME, "rows");
}

/* The share of the rows to hold out. Groups and times ask for some, however few the rows or the
 * epochs are. */
double mn_validation_share(const minnow_options *options, const minnow_data *data);
/* The same for a sweep, which needs some to rank by however few there are. */
double mn_ranking_share(size_t rows);
/* For epochs of that many steps. */
EarlyStopping mn_stopping(const minnow_options *options, size_t steps, size_t held_out,
                          bool squared);
/* A guess at how many epochs it will take. */
int64_t mn_expected_epochs(EarlyStopping stopping);

/* Takes the `loss` that the epoch in hand ended with into the run's best and its patience. */
void mn_judge_epoch(EarlyStopping stopping, Run *run, double loss);
bool mn_run_is_over(EarlyStopping stopping, const Run *run);

static inline bool out_of_patience(EarlyStopping stopping, const Run *run) {
  return stopping.patience && run->patience_used >= stopping.patience;
}

#endif

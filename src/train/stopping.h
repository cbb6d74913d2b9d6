/* When a run ends, and what it watches to decide that. */
#ifndef MN_STOPPING_H
#define MN_STOPPING_H

#include "model/model.h"

typedef struct {
  int64_t epochs;   /* the most */
  int64_t patience; /* 0 to run them all and keep the last weights */
  double tolerance; /* the share of the best loss that a gain has to exceed */
  double floor;     /* a loss that leaves nothing to gain */
} Stopping;

/* The share of `rows` to hold out. */
double mn_validation_share(const minnow_options *options, size_t rows);
/* For epochs of that many steps. */
Stopping mn_stopping(const minnow_options *options, size_t steps, bool validated, bool classes);
/* A guess at how many epochs it will take. */
int64_t mn_expected_epochs(Stopping stopping);

/* Counts an epoch that ended with `loss` into the run. The best one resets `patience_used`. */
void mn_judge_epoch(Stopping stopping, Run *run, double loss);
/* Why the run is over, as in "the validation loss ..."; NULL if it is not. */
const char *mn_reason_to_stop(Stopping stopping, const Run *run);

#endif

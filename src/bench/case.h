/* One net with made-up rows, and the timing of it on one device. */
#ifndef MN_CASE_H
#define MN_CASE_H

#include "runner/problem.h"

/* A benchmark case. Start from zeroes, and release it whatever happens. */
typedef struct {
  bool trains;
  minnow_model model; /* only its net, with no scaling */
  Problem problem;    /* whose one set of rows is made up */
  float *weights, *outputs;
} BenchCase;

/* Checks the options and describes the job, which takes no time or memory to speak of. */
Status mn_case_describe(BenchCase *bench, const minnow_options *options);
/* Makes the rows and the weights. */
Status mn_case_fill(BenchCase *bench);
void mn_case_release(BenchCase *bench);

/* Chooses the plan for a device, or fails if it cannot take the case, which need not be filled. */
Status mn_case_plan(const BenchCase *bench, const char *device, Choice *choice);
/* Sends the observer a MINNOW_EVENT_TIMING that begins as `timing`, and before it progress at
 * `fraction`. */
Status mn_case_time(BenchCase *bench, const char *device, minnow_timing timing, double fraction);

#endif

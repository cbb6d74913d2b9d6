/* How far the last call of minnow_train got: what a checkpoint adds to a model. */
#ifndef MN_RUN_H
#define MN_RUN_H

#include "math/early_stopping.h"
#include "model/safetensors.h"

enum { SCORE_TRAIN, SCORE_VALIDATION, SCORE_TEST, SCORE_COUNT };

/* One epoch's scores. All three figures are NaN for a set that was not scored. */
typedef struct {
  struct {
    float loss, error, rmse;
  } sets[SCORE_COUNT];
} Record;

/* All zero before any training. Weights are in the net's own order. */
typedef struct {
  float *state; /* [1 + moments][parameter_count]: the latest weights, and then their moments */
  bool averages;
  float *average; /* [parameter_count], if it averages: the weights that the model gets */
  int optimizer;
  bool decoupled;
  int64_t first_epoch;       /* the model's epochs when the run began */
  int64_t step;              /* of the next epoch */
  int64_t steps_before;      /* that the moments had seen when it began */
  int64_t steps;             /* and since then */
  float *best;               /* [parameter_count], if it may stop early and has finished an epoch */
  EarlyStopState stop_state; /* its epochs count from the run's first */
  Record *history;           /* [epochs] */
  /* What a run that goes on from it must have too: */
  size_t rows, held_out;
  int64_t patience;
  double min_delta;
  uint64_t data_hash, init_hash; /* the second is the model's */
  bool loaded;                   /* from a file, and not trained since */
} Run;

void mn_run_release(Run *run);

/* The metadata's "checkpoint". NULL if out of memory. */
json_t *mn_run_to_json(const Run *run);
/* Fills all but the arrays, and says whether there are best weights. */
Status mn_run_from_json(json_t *object, int64_t epochs_done, Run *run, bool *best);

/* A checkpoint's tensors. The groups point into the struct, and into the run's arrays if it has
 * them yet. */
typedef struct {
  Group groups[6];
  size_t count;
  Tensor history;
} RunTensors;
void mn_run_tensors(const Run *run, bool best, const Net *net, RunTensors *tensors);

#endif

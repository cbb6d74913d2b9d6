/* The early-stopping rule. The host applies it, and so does a plan whose epochs are too short to
 * wait for the host. */
#ifndef MN_EARLY_STOPPING_H
#define MN_EARLY_STOPPING_H

#include "math/tables.h"

typedef struct {
  long epochs;      /* the most */
  long patience;    /* 0 to run them all and keep the last weights */
  double min_delta; /* in the loss, for patience to be renewed */
  int relative;     /* min_delta is a fraction of the loss, as suits an error that falls to zero */
} EarlyStopping;

/* One net's early-stopping state. All zero when training starts. */
typedef struct {
  double best_loss;
  double patience_loss; /* the last that improved by min_delta, */
  int patience_used;    /* and the epochs since */
  int epochs;           /* that it has finished */
  int best_epoch;
  int diverged; /* the monitored loss was not finite */
} EarlyStopState;

/* The state after one more epoch, whose monitored loss is `loss`. Without patience that is
 * unused. */
FORMULA EarlyStopState early_stopping_update(EarlyStopping stopping, EarlyStopState state,
                                             double loss) {
  if (stopping.patience) {
    const double goal = stopping.relative ? state.patience_loss * (1 - stopping.min_delta)
                                          : state.patience_loss - stopping.min_delta;
    const int improved = !state.epochs || loss < goal;
    state.patience_used = improved ? 0 : state.patience_used + 1;
    state.patience_loss = improved ? loss : state.patience_loss;
    state.diverged = !(loss <= 3.4028234663852886e38); /* FLT_MAX */
    if (!state.epochs || loss < state.best_loss) {
      state.best_loss = loss;
      state.best_epoch = state.epochs;
    }
  }
  state.epochs++;
  return state;
}

/* Whether the weights of the epoch that has just ended are to be kept. */
FORMULA int is_best_epoch(EarlyStopping stopping, EarlyStopState state) {
  return stopping.patience && state.best_epoch + 1 == state.epochs;
}

FORMULA int should_stop(EarlyStopping stopping, EarlyStopState state) {
  return state.diverged || state.epochs >= stopping.epochs ||
         (stopping.patience && state.patience_used >= stopping.patience);
}

#endif

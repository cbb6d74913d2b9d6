/* Finds how many threads take a short step fastest, by trying other numbers as training goes on.
 *
 * No estimate can tell. A cache line takes several times as long between two cores that share no
 * cache, and a virtual machine's cores move from one second to the next. The number of threads
 * changes no bit of a result, so it is free to follow the clock. */
#ifndef MN_THROTTLE_H
#define MN_THROTTLE_H

#include "base/base.h"

/* Zeroed but for `most`, it begins with that many threads. Other numbers are given as how many
 * times that is halved. */
typedef struct {
  size_t most;
  int settled, tried; /* `tried` is on trial now, or next */
  bool trying;
  bool warm;           /* the threads in use are awake, and have the net in their caches */
  double step_seconds; /* as settled */
  double length;       /* of the current period, in seconds */
  double seconds;      /* of that period so far, and its steps */
  size_t steps;
} Throttle;

typedef struct {
  size_t threads, steps;
} ThreadTrial;

/* How many of `left` steps to take next, and on how many threads. */
ThreadTrial mn_throttle_next(const Throttle *throttle, size_t left);
void mn_throttle_note(Throttle *throttle, ThreadTrial trial, double seconds);

#endif

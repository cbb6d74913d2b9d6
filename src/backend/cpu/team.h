/* The threads that work on one net together, and the barrier between its operations. */
#ifndef MN_TEAM_H
#define MN_TEAM_H

#include "base/base.h"

typedef struct Team Team;

typedef struct {
  Team *team;
  size_t thread, threads; /* as granted, which may be fewer than asked for */
} Worker;

typedef struct {
  size_t first, end;
} Range;

/* A thread of our own that opens the OpenMP regions. libgomp keeps a pool for each thread that
 * does, and after a fork the caller's pool has lost its threads, so a region opened from there
 * hangs. */
typedef struct Leader Leader;
Status mn_leader_start(size_t most, Leader **leader);
void mn_leader_stop(Leader *leader);

/* Runs `work` on up to `threads` threads with subnormals flushed to zero, and waits for them. One
 * thread is the caller, and needs no leader. */
void mn_team_run(Leader *leader, size_t threads, void (*work)(Worker worker, void *context),
                 void *context);
void mn_team_wait(Worker worker);

/* This worker's even share of `count` things. */
static inline Range share_of(Worker worker, size_t count) {
  return (Range){count * worker.thread / worker.threads,
                 count * (worker.thread + 1) / worker.threads};
}

#endif

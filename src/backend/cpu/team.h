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

typedef struct ThreadPool ThreadPool;

/* Starts as many of `most` threads as the system allows, which may be none. */
Status mn_thread_pool_start(size_t most, ThreadPool **pool);
/* The most threads that a team can have: 1 for no pool, or an empty one. */
size_t mn_thread_pool_size(const ThreadPool *pool);
void mn_thread_pool_stop(ThreadPool *pool);

/* Runs `work` on up to `threads` threads with subnormals flushed to zero, and waits for them. A
 * team of one is the caller, and needs no pool. */
void mn_team_run(ThreadPool *pool, size_t threads, void (*work)(Worker worker, void *context),
                 void *context);
/* The barrier: returns once every thread of the team has called it. */
void mn_team_wait(Worker worker);

/* This worker's even part of `count` things. */
static inline Range worker_range(Worker worker, size_t count) {
  return (Range){count * worker.thread / worker.threads,
                 count * (worker.thread + 1) / worker.threads};
}

#endif

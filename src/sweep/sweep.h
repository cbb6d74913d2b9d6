/* A sweep, as the files behind the public calls share it. */
#ifndef MN_SWEEP_H
#define MN_SWEEP_H

#include "sweep/messages.h"
#include "sweep/results.h"

#define PROGRESS_SECONDS 0.1

struct minnow_sweep {
  SweepPlan *plan;
  minnow_sweep_info info;
  minnow_score estimate; /* that the info may point to */
  Channel channel;
  bool started, running;

  /* On rank 0, once it has begun to run. Only the calling thread changes them. */
  Results results;
  pthread_mutex_t lock;  /* held while it does, and while they are copied to be saved */
  size_t told;           /* places in the order of work whose members the observer has had */
  minnow_cursor *cursor; /* for those */
};

/* leader.c and follower.c: one call of minnow_sweep_run on rank 0, and on any other. */
Status mn_lead(minnow_sweep *sweep);
Status mn_follow(minnow_sweep *sweep);

/* sweep.c */
/* Chooses the device, unless an earlier call did. */
Status mn_sweep_start(minnow_sweep *sweep);

/* notes.c */
/* Warns where the model may be poorer than its rank suggests. The sweep is finished, and some
 * candidate did not diverge. */
void mn_note_weaknesses(Results *results);

/* checkpoint.c */
/* Fails if the checkpoint's header would be too large to save. */
Status mn_sweep_check_checkpoint_size(const SweepPlan *plan);
/* Opens results with the members that a checkpoint holds. They go on keeping all that it keeps, so
 * that the next checkpoint loses nothing. Release them even after a failure. */
Status mn_sweep_resume(Results *results, const SweepPlan *plan, const char *path);

/* fingerprint.c */
/* Fails unless the members that were made under `fingerprint` will do for this sweep, with a
 * message that speaks of where they come from as "it". MINNOW_BAD_DATA if it is no fingerprint.
 * Sets *retention to theirs, which is at least what this sweep asks for. */
Status mn_compare_fingerprint(json_t *fingerprint, const SweepPlan *plan, Retention *retention);

/* pool.c: the threads that train waves in this process. The calling thread submits waves, which
 * they begin in that order, and takes each back once it is trained. */
typedef struct WorkerPool WorkerPool;

/* Makes a pool for a plan that has started. */
Status mn_pool_create(const SweepPlan *plan, WorkerPool **pool);
/* Waits for the waves in training to stop. Returns the seconds in which any wave took steps. */
double mn_pool_free(WorkerPool *pool);

/* Queues a wave, and takes it over. */
void mn_pool_submit(WorkerPool *pool, Wave *wave);
/* Hands each wave that is trained to `take`, and then frees it. If a wave has failed, so does this,
 * with that wave's message. */
Status mn_pool_collect(WorkerPool *pool, Status (*take)(void *context, const Wave *wave),
                       void *context);
/* Sleeps until mn_pool_collect has something to say, or for that long. If no thread could be
 * started, it trains a wave instead. */
void mn_pool_wait(WorkerPool *pool, double seconds);
/* Tells the waves in training to stop, and begins no others. */
void mn_pool_halt(WorkerPool *pool);
/* How much of the waves that it holds is done, in the seconds of their estimates. */
double mn_pool_progress(WorkerPool *pool);

#endif

/* The pool's threads start as they are needed and end with the run, so that a fork finds none.
 * Those that start do all the work; if none does, the calling thread trains while it would wait. */
#include "sweep/sweep.h"

#include "base/host.h"
#include "base/thread.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

struct WorkerPool {
  const SweepPlan *plan;
  pthread_t *threads; /* [the plan's workers], of which `begun` are */
  size_t begun;
  atomic_bool stop;
  pthread_mutex_t lock; /* over all that follows */
  pthread_cond_t work, news;
  Wave *waves;
  size_t busy;     /* waves that are waiting or training */
  size_t stepping; /* waves that are taking steps */
  double stepping_since, stepping_seconds;
  Status failure; /* the first */
  char message[MESSAGE_SIZE];
};

/* The link to the first wave in that state, or the NULL at the end of the list. */
static Wave **find(WorkerPool *pool, unsigned state) {
  Wave **link = &pool->waves;
  while (*link && (*link)->state != state)
    link = &(*link)->next;
  return link;
}

static void time_steps(bool begins, void *context) {
  WorkerPool *pool = context;
  pthread_mutex_lock(&pool->lock);
  if (begins && !pool->stepping++)
    pool->stepping_since = mn_seconds();
  if (!begins && !--pool->stepping)
    pool->stepping_seconds += mn_seconds() - pool->stepping_since;
  pthread_mutex_unlock(&pool->lock);
}

/* Trains the first wave that is waiting, if there is one. The lock is held before and after. */
static bool train_next(WorkerPool *pool) {
  Wave *wave = *find(pool, WAITING);
  if (!wave)
    return false;
  wave->state = TRAINING;
  pthread_mutex_unlock(&pool->lock);
  Status status = mn_wave_train(pool->plan, wave);
  pthread_mutex_lock(&pool->lock);
  pool->busy--;
  if (!status) {
    wave->state = TRAINED;
  } else if (!pool->stop) {
    pool->stop = true;
    pool->failure = status;
    memcpy(pool->message, minnow_error(), strlen(minnow_error()) + 1);
  }
  pthread_cond_signal(&pool->news);
  return true;
}

static void *work(void *context) {
  WorkerPool *pool = context;
  pthread_mutex_lock(&pool->lock);
  while (!pool->stop)
    if (!train_next(pool))
      pthread_cond_wait(&pool->work, &pool->lock);
  pthread_mutex_unlock(&pool->lock);
  return NULL;
}

Status mn_pool_create(const SweepPlan *plan, WorkerPool **pool) {
  TRY(ALLOCATE(*pool, 1));
  pthread_condattr_t steady;
  pthread_condattr_init(&steady);
  pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
  pthread_cond_init(&(*pool)->news, &steady);
  pthread_condattr_destroy(&steady);
  pthread_cond_init(&(*pool)->work, NULL);
  pthread_mutex_init(&(*pool)->lock, NULL);
  (*pool)->plan = plan;
  return ALLOCATE((*pool)->threads, plan->workers);
}

void mn_pool_halt(WorkerPool *pool) {
  pthread_mutex_lock(&pool->lock);
  pool->stop = true;
  pthread_cond_broadcast(&pool->work);
  pthread_mutex_unlock(&pool->lock);
}

double mn_pool_free(WorkerPool *pool) {
  if (!pool)
    return 0;
  mn_pool_halt(pool);
  while (pool->begun)
    pthread_join(pool->threads[--pool->begun], NULL);
  double seconds = pool->stepping_seconds;
  mn_wave_free(pool->waves);
  pthread_cond_destroy(&pool->work);
  pthread_cond_destroy(&pool->news);
  pthread_mutex_destroy(&pool->lock);
  free(pool->threads);
  free(pool);
  return seconds;
}

void mn_pool_submit(WorkerPool *pool, Wave *wave) {
  wave->stop = &pool->stop;
  wave->stepping = time_steps;
  wave->context = pool;
  pthread_mutex_lock(&pool->lock);
  Wave **end = &pool->waves;
  while (*end)
    end = &(*end)->next;
  *end = wave;
  bool needs_thread = pool->begun < min_size(++pool->busy, pool->plan->workers);
  pthread_cond_signal(&pool->work);
  pthread_mutex_unlock(&pool->lock);
  if (needs_thread && mn_thread_start(&pool->threads[pool->begun], work, pool))
    pool->begun++;
}

Status mn_pool_collect(WorkerPool *pool, Status (*take)(void *context, const Wave *wave),
                       void *context) {
  for (;;) {
    pthread_mutex_lock(&pool->lock);
    Wave **link = find(pool, TRAINED), *wave = *link;
    if (wave)
      *link = wave->next;
    Status failure = pool->failure; /* once it is set, its message never changes */
    pthread_mutex_unlock(&pool->lock);
    if (!wave)
      return failure ? FAIL(failure, "%s", pool->message) : MINNOW_OK;
    wave->next = NULL;
    Status status = take(context, wave);
    mn_wave_free(wave);
    TRY(status);
  }
}

void mn_pool_wait(WorkerPool *pool, double seconds) {
  double whole, part = modf(mn_seconds() + seconds, &whole);
  struct timespec until = {.tv_sec = (time_t)whole, .tv_nsec = (long)(part * 1e9)};
  pthread_mutex_lock(&pool->lock);
  if (!pool->begun && !pool->stop)
    train_next(pool);
  if (!pool->failure && !*find(pool, TRAINED))
    pthread_cond_timedwait(&pool->news, &pool->lock, &until);
  pthread_mutex_unlock(&pool->lock);
}

double mn_pool_progress(WorkerPool *pool) {
  double seconds = 0;
  pthread_mutex_lock(&pool->lock);
  for (Wave *wave = pool->waves; wave; wave = wave->next)
    seconds += wave->fraction * wave_seconds(pool->plan, wave);
  pthread_mutex_unlock(&pool->lock);
  return seconds;
}

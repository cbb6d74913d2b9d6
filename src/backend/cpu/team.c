/* A pool of threads for a population's life, with a barrier that spins briefly and then sleeps. To
 * spin for milliseconds collapses when cores are short, and to sleep at once costs a whole step. */
#include "backend/cpu/team.h"

#include "base/affinity.h"
#include "base/host.h"
#include "base/thread.h"

#include <limits.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

static uint64_t get_mode(void) {
  return _mm_getcsr();
}
static void set_mode(uint64_t mode) {
  _mm_setcsr((unsigned)mode);
}
#define WORKING_MODE 0x9fc0 /* round to nearest, no traps, subnormals flushed and read as zero */
#define PAUSE() _mm_pause()
#elif defined(__aarch64__)
static uint64_t get_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static void set_mode(uint64_t mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}
#define WORKING_MODE (1U << 24)
#define PAUSE() __asm__ volatile("yield")
#else
#define get_mode() 0
#define set_mode(mode) (void)(mode)
#define WORKING_MODE 0
#define PAUSE()
#endif

struct Team {
  alignas(64) atomic_uint arrived;
  alignas(64) atomic_uint round;
  atomic_uint sleepers;
  /* A team that sleeps in most rounds is sharing its cores, and spinning only keeps the thread that
   * it waits for off them. This rises with each sleep, and falls when a patient spin succeeds. */
  atomic_int crowding;
};

enum { CROWDED = 8, MOST_CROWDING = 16, PATIENT_EVERY = 64 };
#define PATIENT_SECONDS 200e-6
#define CROWDED_SECONDS 2e-6

static bool spin(Team *team, unsigned round, double seconds) {
  double deadline = 0;
  for (unsigned spins = 1; atomic_load_explicit(&team->round, memory_order_acquire) == round;
       spins++) {
    PAUSE();
    if (spins % 32)
      continue;
    double now = mn_seconds();
    if (!deadline)
      deadline = now + seconds;
    else if (now > deadline)
      return false;
  }
  return true;
}

void mn_team_wait(Worker worker) {
  Team *team = worker.team;
  if (worker.threads == 1)
    return;
  unsigned round = atomic_load_explicit(&team->round, memory_order_relaxed);
  if (atomic_fetch_add(&team->arrived, 1) + 1 == worker.threads) {
    atomic_store_explicit(&team->arrived, 0, memory_order_relaxed);
    atomic_store(&team->round, round + 1);
    if (atomic_load(&team->sleepers))
      syscall(SYS_futex, &team->round, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
    return;
  }
  int crowding = atomic_load_explicit(&team->crowding, memory_order_relaxed);
  bool patient = crowding < CROWDED || round % PATIENT_EVERY == 0;
  if (spin(team, round, patient ? PATIENT_SECONDS : CROWDED_SECONDS)) {
    if (patient && crowding)
      atomic_store_explicit(&team->crowding, crowding / 4, memory_order_relaxed);
    return;
  }
  if (crowding < MOST_CROWDING)
    atomic_store_explicit(&team->crowding, crowding + 1, memory_order_relaxed);
  atomic_fetch_add(&team->sleepers, 1);
  while (atomic_load(&team->round) == round)
    syscall(SYS_futex, &team->round, FUTEX_WAIT_PRIVATE, round, NULL, NULL, 0);
  atomic_fetch_sub(&team->sleepers, 1);
}

static void join(Worker worker, void (*work)(Worker, void *), void *context) {
  uint64_t mode = get_mode();
  set_mode(WORKING_MODE);
  work(worker, context);
  set_mode(mode);
}

struct ThreadPool {
  Team all, working; /* the barriers of every thread, and of those that have the work in hand */
  sem_t counted, begun, ended;
  atomic_size_t numbered;
  size_t size, threads;         /* that started, and for the work in hand */
  void (*work)(Worker, void *); /* NULL to end the threads */
  void *context;
  /* In a virtual machine Linux often wakes a thread on its waker's core while another is idle, and
   * never parts two threads that then sleep by turns. */
  CoreClaims claims;
  pthread_t ids[];
};

static void take(sem_t *semaphore) {
  while (sem_wait(semaphore)) /* a signal came */
    continue;
}

/* Between calls thread 0 waits for the caller, and the others for thread 0. The caller takes no
 * part of the work, since the host program may have bound it to a busy core. */
static void *serve(void *argument) {
  ThreadPool *pool = argument;
  take(&pool->counted);
  const Worker all = {.team = &pool->all, .thread = pool->numbered++, .threads = pool->size};
  for (;;) {
    if (all.thread == 0)
      take(&pool->begun);
    mn_team_wait(all);
    if (!pool->work)
      return NULL;
    if (all.thread < pool->threads) {
      mn_claim_core(&pool->claims);
      join((Worker){.team = &pool->working, .thread = all.thread, .threads = pool->threads},
           pool->work, pool->context);
    }
    mn_team_wait(all);
    if (all.thread == 0)
      sem_post(&pool->ended);
  }
}

Status mn_thread_pool_start(size_t most, ThreadPool **made) {
  size_t bytes = round_up(sizeof(ThreadPool) + most * sizeof(pthread_t), alignof(ThreadPool));
  ThreadPool *pool = *made = aligned_alloc(alignof(ThreadPool), bytes);
  if (!pool)
    return mn_out_of_memory((double)bytes);
  memset(pool, 0, bytes);
  sem_init(&pool->counted, 0, 0);
  sem_init(&pool->begun, 0, 0);
  sem_init(&pool->ended, 0, 0);
  while (pool->size < most && mn_thread_start(&pool->ids[pool->size], serve, pool))
    pool->size++;
  for (size_t i = 0; i < pool->size; i++)
    sem_post(&pool->counted);
  return MINNOW_OK;
}

size_t mn_thread_pool_size(const ThreadPool *pool) {
  return pool && pool->size ? pool->size : 1;
}

void mn_thread_pool_stop(ThreadPool *pool) {
  if (!pool)
    return;
  pool->work = NULL;
  sem_post(&pool->begun);
  for (size_t i = 0; i < pool->size; i++)
    pthread_join(pool->ids[i], NULL);
  free(pool);
}

void mn_team_run(ThreadPool *pool, size_t threads, void (*work)(Worker, void *), void *context) {
  threads = min_size(threads, mn_thread_pool_size(pool));
  if (threads == 1) {
    join((Worker){.threads = 1}, work, context);
    return;
  }
  pool->threads = threads;
  pool->work = work;
  pool->context = context;
  memset(&pool->claims, 0, sizeof pool->claims);
  sem_post(&pool->begun);
  take(&pool->ended);
}

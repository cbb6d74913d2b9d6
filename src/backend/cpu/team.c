/* One OpenMP region for a population's life, with a barrier of our own: OpenMP's either spins for
 * milliseconds, which collapses when cores are short, or sleeps at once, which costs a whole step.
 */
#include "backend/cpu/team.h"

#include "base/host.h"

#include <limits.h>
#include <linux/futex.h>
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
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
   * it waits for off them. This rises with each sleep and falls with each round that has none. */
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

struct Leader {
  pthread_t thread;
  sem_t begun, ended;
  size_t most, threads;         /* in the region, and for the work in hand */
  void (*work)(Worker, void *); /* NULL to go home */
  void *context;
};

static void take(sem_t *semaphore) {
  while (sem_wait(semaphore)) /* a signal came */
    continue;
}

/* Between calls thread 0 waits for the caller, and the others for thread 0. */
static void serve(Leader *leader, Worker all, Team *team) {
  for (;;) {
    if (all.thread == 0)
      take(&leader->begun);
    mn_team_wait(all);
    if (!leader->work)
      return;
    size_t threads = min_size(leader->threads, all.threads);
    if (all.thread < threads)
      join((Worker){team, all.thread, threads}, leader->work, leader->context);
    mn_team_wait(all);
    if (all.thread == 0)
      sem_post(&leader->ended);
  }
}

static void *lead(void *argument) {
  Leader *leader = argument;
  Team all = {0}, team = {0};
#pragma omp parallel num_threads((int)leader->most)
  serve(leader, (Worker){&all, (size_t)omp_get_thread_num(), (size_t)omp_get_num_threads()}, &team);
  return NULL;
}

Status mn_leader_start(size_t most, Leader **leader) {
  TRY(ALLOCATE(*leader, 1));
  (*leader)->most = most;
  sem_init(&(*leader)->begun, 0, 0);
  sem_init(&(*leader)->ended, 0, 0);
  int failure = pthread_create(&(*leader)->thread, NULL, lead, *leader);
  if (!failure)
    return MINNOW_OK;
  free(*leader);
  *leader = NULL;
  return FAIL(MINNOW_NO_MEMORY, "cannot start a thread: %s; try --threads 1", strerror(failure));
}

void mn_leader_stop(Leader *leader) {
  if (!leader)
    return;
  leader->work = NULL;
  sem_post(&leader->begun);
  pthread_join(leader->thread, NULL);
  free(leader);
}

void mn_team_run(Leader *leader, size_t threads, void (*work)(Worker, void *), void *context) {
  if (threads == 1) {
    join((Worker){NULL, 0, 1}, work, context);
    return;
  }
  leader->threads = threads;
  leader->work = work;
  leader->context = context;
  sem_post(&leader->begun);
  take(&leader->ended);
}

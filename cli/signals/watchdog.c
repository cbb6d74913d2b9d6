/* Stops a run promptly when a signal comes in the middle of a step that takes seconds. */
#include "signals/signals.h"

#include <pthread.h>
#include <time.h>
#include <unistd.h>

enum { GRACE_NANOSECONDS = 500000000 };

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static void (*rescue)(void *context); /* NULL once it is called off */

static void *watch(void *context) {
  signals_wait();
  struct timespec grace = {.tv_nsec = GRACE_NANOSECONDS};
  while (nanosleep(&grace, &grace))
    continue;
  pthread_mutex_lock(&turn);
  if (rescue) {
    rescue(context);
    _exit(128 + signal_received());
  }
  pthread_mutex_unlock(&turn);
  return NULL;
}

void watchdog_start(void (*save)(void *context), void *context) {
  pthread_t thread;
  rescue = save;
  if (!pthread_create(&thread, NULL, watch, context)) /* else a stop waits for the step */
    pthread_detach(thread);
}

void watchdog_hold(void) {
  pthread_mutex_lock(&turn);
}

void watchdog_release(bool for_good) {
  if (for_good)
    rescue = NULL;
  pthread_mutex_unlock(&turn);
}

/* SIGINT, SIGTERM, SIGHUP: an exit while there is nothing to lose, and an orderly stop after. */
#include "signals/signals.h"

#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

/* Atomic, because the handler may run on any of the library's threads. */
static atomic_int received, deferred;
static _Atomic time_t received_at;
static sem_t arrival;

static void handle(int number) {
  /* Ctrl-C again, a while later, is from somebody who will not wait for the save. */
  time_t now = time(NULL);
  if (!deferred || (number == SIGINT && received && now > received_at + 1))
    _exit(128 + number);
  if (!received)
    received_at = now;
  received = number;
  sem_post(&arrival);
}

void signals_catch(void) {
  sem_init(&arrival, 0, 0);
  /* No SA_RESTART: a write to a pipe that nobody reads must not hold up the stop. */
  struct sigaction action = {.sa_handler = handle};
  sigemptyset(&action.sa_mask);
  sigaction(SIGINT, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
  struct sigaction hangup; /* which nohup has ignored */
  if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
    sigaction(SIGHUP, &action, NULL);
  /* Past a limit on file size the write then fails, and is reported and tidied like any other. */
  signal(SIGXFSZ, SIG_IGN);
}

void signals_defer(void) {
  deferred = true;
}

void signals_wait(void) {
  while (!received)
    sem_wait(&arrival);
}

int signal_received(void) {
  return received;
}

/* SIGINT and SIGTERM: an immediate exit while there is nothing to lose, an orderly stop after. */
#include "cli.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

/* Atomic, because the handler may run on any of the library's threads. */
static atomic_int received, deferred;

static void handle(int number) {
  if (!deferred)
    _exit(128 + number);
  received = number;
}

void signals_catch(void) {
  /* No SA_RESTART: a write to a pipe that nobody reads must not hold up the stop. */
  struct sigaction action = {.sa_handler = handle};
  sigemptyset(&action.sa_mask);
  sigaction(SIGINT, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
  /* Past a limit on file size the write then fails, and is reported and tidied like any other. */
  signal(SIGXFSZ, SIG_IGN);
}

void signals_defer(void) {
  deferred = true;
}

int signal_received(void) {
  return received;
}

/* How a signal stops the tool. */
#ifndef MINNOW_SIGNALS_H
#define MINNOW_SIGNALS_H

#include <stdbool.h>

/* signals.c */
/* From now on SIGINT, SIGTERM and SIGHUP end the process at once, with status 128 + the signal. */
void signals_catch(void);
/* From now on they are only recorded, so that the command can save or tidy its work. */
void signals_defer(void);
/* The signal that was recorded, or 0. */
int signal_received(void);
/* Returns once one has been. */
void signals_wait(void);

/* watchdog.c */
/* Half a second after a signal, calls `save` on a thread of its own and ends the process. */
void watchdog_start(void (*save)(void *context), void *context);
/* The watchdog waits while it is held. Release it for good once the main thread is about to stop.
 */
void watchdog_hold(void);
void watchdog_release(bool for_good);

#endif

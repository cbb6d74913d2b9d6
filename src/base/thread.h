/* Every thread of the library starts here. */
#ifndef MN_THREAD_H
#define MN_THREAD_H

#include "base/base.h"

#include <pthread.h>

/* Starts a joinable thread with a large stack, on the cores of mn_affinity. It takes no signals but
 * those of its own faults. False if the system refuses; the caller then goes on without it. */
bool mn_thread_start(pthread_t *thread, void *(*work)(void *context), void *context);

/* Makes a call on such a thread, and passes its status and message on. For a compiler or a driver,
 * which may need more stack than the caller has. If no thread starts, the caller makes the call. */
Status mn_call_on_large_stack(Status (*call)(void *context), void *context);

#endif

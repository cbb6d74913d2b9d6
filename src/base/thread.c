/* Starts threads that inherit neither the host program's stack size, nor its signals, nor a binding
 * to one core. */
#include "base/thread.h"

#include "base/affinity.h"

#include <signal.h>
#include <stdio.h>

enum { STACK_BYTES = 8 << 20 }; /* a main thread's, which NVRTC and OpenCL's compilers expect */

bool mn_thread_start(pthread_t *thread, void *(*work)(void *), void *context) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  pthread_attr_t attributes;
  if (pthread_attr_init(&attributes))
    return false;
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  Affinity affinity = mn_affinity();
  if (affinity.widened)
    pthread_attr_setaffinity_np(&attributes, sizeof affinity.cores, &affinity.cores);
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (size_t i = 0; i < COUNT(faults); i++)
    sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  bool started = !pthread_create(thread, &attributes, work, context);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  return started;
}

typedef struct {
  Status (*call)(void *context);
  void *context;
  Status status;
  char message[MESSAGE_SIZE];
} Call;

static void *make_call(void *argument) {
  Call *call = argument;
  stack_t signal_stack; /* LLVM puts its own in place, which a sanitizer then fails to unmap */
  sigaltstack(NULL, &signal_stack);
  if ((call->status = call->call(call->context)))
    snprintf(call->message, sizeof call->message, "%s", minnow_error());
  sigaltstack(&signal_stack, NULL);
  return NULL;
}

Status mn_call_on_large_stack(Status (*call)(void *), void *context) {
  Call made = {.call = call, .context = context};
  pthread_t thread;
  if (!mn_thread_start(&thread, make_call, &made))
    return call(context);
  pthread_join(thread, NULL);
  return made.status ? FAIL(made.status, "%s", made.message) : MINNOW_OK;
}

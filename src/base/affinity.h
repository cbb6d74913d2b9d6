/* The cores that minnow's threads may run on. */
#ifndef MN_AFFINITY_H
#define MN_AFFINITY_H

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
  cpu_set_t cores; /* empty if the machine has more than a cpu_set_t holds */
  bool widened;    /* they are more than a new thread would inherit from the caller */
} Affinity;

/* The calling thread's cores; or, if an OpenMP runtime in the process has bound that thread to its
 * first place, those that the process had before. So taskset and cpusets still count. */
Affinity mn_affinity(void);

/* The cores that a team's threads have claimed. Zeroed, it has none. */
typedef struct {
  atomic_bool taken[CPU_SETSIZE];
} CoreClaims;

/* Claims the calling thread's core. If that is taken, the thread first moves to another of its
 * cores, to which it is not bound. */
void mn_claim_core(CoreClaims *claims);

#endif

/* The cores that minnow's threads may run on. */
#ifndef MN_AFFINITY_H
#define MN_AFFINITY_H

#include <sched.h>
#include <stdbool.h>

typedef struct {
  cpu_set_t cores; /* empty if the machine has more than a cpu_set_t holds */
  bool widened;    /* they are more than a new thread would inherit from the caller */
} Affinity;

/* The calling thread's cores; or, if an OpenMP runtime in the process has bound that thread to its
 * first place, those that the process had before. So taskset and cpusets still count. */
Affinity mn_affinity(void);

#endif

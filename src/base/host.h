/* What this process may really use of the machine, container quotas included. */
#ifndef MN_HOST_H
#define MN_HOST_H

#include "base/base.h"

int mn_host_cores(void);
uint64_t mn_host_memory(void);
/* The figure given, or what cgroups of version 1 or 2 allow if that is less. `root` is the folder
 * that holds proc/ and sys/, which is "" but in tests. */
uint64_t mn_cgroup_cores(const char *root, uint64_t cores);
uint64_t mn_cgroup_memory(const char *root, uint64_t bytes);
/* MINNOW_NO_MEMORY, with both figures, if `bytes` is more than the host has for `what`. */
Status mn_host_fits(double bytes, const char *what);
Phrase mn_host_processor(void);
/* An environment variable, or NULL if it is unset or empty. */
const char *mn_environment(const char *name);
/* A steady clock. */
double mn_seconds(void);

#endif

/* A wrapper round a backend, which records each call's time and arithmetic in a profile. */
#ifndef MN_PROFILED_H
#define MN_PROFILED_H

#include "backend/backend.h"

/* From now on, whatever is done on the device counts in `profile`, unless that is NULL. Its backend
 * keeps its name, but is no longer one of mn_backends. */
void mn_profile_device(Device *device, minnow_profile *profile);

#endif

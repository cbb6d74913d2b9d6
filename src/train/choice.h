/* Which device does a job, by which plan, and why. */
#ifndef MN_CHOICE_H
#define MN_CHOICE_H

#include "backend/backend.h"

/* All that a call will ask of the device. */
typedef struct {
  double steps, evaluated_rows;
  double data_bytes;
} Workload;

typedef struct {
  Device device;
  Plan plan;
  char reason[MESSAGE_SIZE];
} Choice;

/* `asked` is a value of the option "device". A named device is used, or the call fails. */
Status mn_choose(const char *asked, const Job *job, Workload workload, Choice *choice);

#endif

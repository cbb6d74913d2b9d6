/* Which device does a job, by which plan, and why. */
#ifndef MN_CHOICE_H
#define MN_CHOICE_H

#include "backend/backend.h"
#include "model/options.h"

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

/* `asked` is a value of the option "device". A named device is used, or the call fails. All work on
 * it will count in `profile`, which may be NULL. */
Status mn_choose(const char *asked, minnow_profile *profile, const Job *job, Workload workload,
                 Choice *choice);

/* Fails if the device has less memory than that. */
Status mn_check_room(const Device *device, double bytes);

static inline double seconds_for(const Plan *plan, Workload workload) {
  return workload.steps * plan->step_seconds + workload.evaluated_rows * plan->row_seconds;
}

typedef struct {
  double seconds; /* without the device's start */
  double bytes;   /* the least that will do */
} Cost;

/* Work of any number of jobs. */
typedef struct {
  Status (*estimate)(const Device *device, const void *context, Cost *cost);
  const void *context;
  size_t turn; /* which card to take, going round them, unless one is named */
  bool shared; /* with other ranks, which must all choose alike, however busy their own cards are */
} Errand;

/* As mn_choose, but it picks no plan. */
Status mn_choose_device(const char *asked, minnow_profile *profile, Errand errand, Choice *choice);
/* Tells the observer of an event, with the fields about the device filled in. */
Status mn_emit_device(const minnow_options *options, const Device *device, minnow_event event);

#endif

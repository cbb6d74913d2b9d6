/* Which device does a job, by which plan, and why. */
#ifndef MN_DEVICE_H
#define MN_DEVICE_H

#include "backend/backend.h"
#include "model/options.h"

/* All that a call will ask of the device. */
typedef struct {
  double steps, evaluated_rows;
  double data_bytes;
} Workload;

/* What some jobs' plans have made of the option "precision". */
typedef struct {
  bool bfloat16;  /* some plan uses it */
  bool fell_back; /* some job allows it, but has a plan in float32 */
} PrecisionUse;

static inline void add_precision_use(PrecisionUse *use, const Job *job, const Plan *plan) {
  use->bfloat16 |= plan->precision == PRECISION_BFLOAT16;
  use->fell_back |= plan->precision != job->precision;
}

typedef struct {
  Device device;
  Plan plan;
  PrecisionUse precision;
  char reason[MESSAGE_SIZE];
} Choice;

/* Chooses a device and a plan for one job. `asked` is a value of the option "device": a named
 * device is used, or the call fails. All work on it will count in `profile`, which may be NULL. */
Status mn_choose(const char *asked, minnow_profile *profile, const Job *job, Workload workload,
                 Choice *choice);

/* Fails if the device has less memory than that. */
Status mn_check_room(const Device *device, double bytes);

/* Whether rows and weights must be copied to it, as they must to a GPU. */
static inline bool has_own_memory(const Device *device) {
  return device->backend->upload;
}

static inline double seconds_for(const Plan *plan, Workload workload) {
  return workload.steps * plan->step_seconds + workload.evaluated_rows * plan->row_seconds;
}

typedef struct {
  double seconds; /* without the device's start */
  double bytes;   /* the least that will do */
} Cost;

/* What choosing a device needs to know about work of any number of jobs. */
typedef struct {
  Status (*estimate)(const Device *device, const void *context, Cost *cost);
  const void *context;
  size_t turn; /* which card to take, going round them, unless one is named */
  bool shared; /* all ranks must choose alike, however busy their own cards are */
} DeviceRequest;

/* As mn_choose, but it picks no plan. */
Status mn_choose_device(const char *asked, minnow_profile *profile, DeviceRequest request,
                        Choice *choice);
/* Tells the observer of an event, with the device and the precision filled in. */
Status mn_emit_choice(const minnow_options *options, const Choice *choice, minnow_event event);
/* Emits MINNOW_EVENT_START for a run whose first member is `first`. */
Status mn_emit_start(const minnow_options *options, const Choice *choice, const char *plans,
                     const Member *first);

#endif

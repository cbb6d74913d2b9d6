/* Resolves the option "device". What `auto` picks follows from the job and the hardware, never from
 * a timing, the thread count or a cache. So it is repeatable, for as long as the card is free. */
#include "runner/device.h"

#include "backend/profiled.h"
#include "base/profile.h"

#include <math.h>
#include <stdio.h>

static Status probe(const Backend *backend, int index, Device *device) {
  Status status = backend->probe(index, device);
  return status ? mn_blame(status, "%s cannot be used", backend->name) : MINNOW_OK;
}

static int in_turn(const Backend *backend, size_t turn) {
  int count = turn && backend->count ? backend->count(true) : 0;
  return count ? (int)(turn % (size_t)count) : 0;
}

static Status consider(const Backend *backend, DeviceRequest request, Device *device, Cost *cost) {
  TRY(probe(backend, in_turn(backend, request.turn), device));
  TRY(request.estimate(device, request.context, cost));
  cost->seconds += backend->start_seconds;
  return MINNOW_OK;
}

static Phrase about(double seconds) {
  Phrase phrase;
  double tenths = round(seconds * 10);
  snprintf(phrase.text, sizeof phrase.text, "about %.0f.%.0f s", floor(tenths / 10),
           fmod(tenths, 10));
  return phrase;
}

static Status take_if_free(const Device *card, double bytes) {
  double available;
  TRY(card->backend->check_idle(card));
  return card->backend->claim(card, bytes, &available);
}

static Status choose_by_estimate(DeviceRequest request, Choice *choice) {
  Cost on_cpu, on_card;
  TRY(consider(&mn_cpu_backend, request, &choice->device, &on_cpu));
  char *reason = choice->reason;
  Device card;
  if (on_cpu.seconds <= mn_cuda_backend.start_seconds) {
    snprintf(reason, MESSAGE_SIZE, "the job is too short to need a GPU");
  } else if (!mn_cuda_backend.count(false)) {
    snprintf(reason, MESSAGE_SIZE, "no NVIDIA GPU was found; minnow devices says why");
  } else if (consider(&mn_cuda_backend, request, &card, &on_card)) {
    snprintf(reason, MESSAGE_SIZE, "%s", minnow_error());
  } else if (on_card.bytes > (double)card.memory) {
    snprintf(reason, MESSAGE_SIZE, "the job does not fit in the GPU's memory");
  } else if (on_card.seconds < on_cpu.seconds && !request.shared &&
             take_if_free(&card, on_card.bytes)) {
    choice->device.second_choice = true;
    snprintf(reason, MESSAGE_SIZE, "%s", minnow_error());
  } else {
    if (on_card.seconds < on_cpu.seconds)
      choice->device = card;
    snprintf(reason, MESSAGE_SIZE, "estimated at %s on cpu and %s on cuda, with its start",
             about(on_cpu.seconds).text, about(on_card.seconds).text);
  }
  return MINNOW_OK;
}

static Status find_device(const char *asked, DeviceRequest request, Choice *choice) {
  if (!strcmp(asked, "auto"))
    return choose_by_estimate(request, choice);
  const Backend *backend = mn_backend_named(asked); /* the option takes no other names */
  const int index = mn_device_index(asked);
  snprintf(choice->reason, MESSAGE_SIZE, "as asked");
  return probe(backend, index < 0 ? in_turn(backend, request.turn) : index, &choice->device);
}

Status mn_choose_device(const char *asked, minnow_profile *profile, DeviceRequest request,
                        Choice *choice) {
  choice->precision = (PrecisionUse){0};
  TRY(TIMED(profile, PHASE_SETUP, find_device(asked, request, choice)));
  mn_profile_device(&choice->device, profile);
  return MINNOW_OK;
}

Status mn_emit_choice(const minnow_options *options, const Choice *choice, minnow_event event) {
  const Device *device = &choice->device;
  Phrase id = mn_device_id(device->backend, device->index);
  if (device->on_host && !strcmp(device->backend->name, mn_opencl_backend.name) &&
      mn_option_given(options, OPTION_THREADS))
    mn_note(options, "--threads does not reach OpenCL, whose driver has threads of its own");
  if (device->second_choice)
    mn_note(options, "the GPU is busy or full, so this runs on cpu, which will take longer");
  if (choice->precision.fell_back)
    mn_note(options,
            choice->precision.bfloat16
                ? "some of these nets use float32, as %s has no faster plan for them in bfloat16"
                : "this uses float32, as %s has no faster plan for it in bfloat16",
            id.text);
  event.precision = choice->precision.bfloat16 ? "bfloat16" : "float32";
  event.device = device->backend->name;
  event.device_id = id.text;
  event.device_name = device->name.text;
  event.on_host = device->on_host;
  return mn_emit(options, &event);
}

Status mn_emit_start(const minnow_options *options, const Choice *choice, const char *plans,
                     const Member *first) {
  return mn_emit_choice(options, choice,
                        (minnow_event){.kind = MINNOW_EVENT_START,
                                       .message = choice->reason,
                                       .plan = plans,
                                       .held_out = first->held_out,
                                       .trained_on = first->training,
                                       .patience = first->stopping.patience});
}

Status mn_check_room(const Device *device, double bytes) {
  if (bytes <= (double)device->memory)
    return MINNOW_OK;
  return FAIL(MINNOW_NO_MEMORY,
              "the job needs %s of memory, and %s has %s; try a smaller --batch or net",
              mn_bytes_text(bytes).text, mn_device_id(device->backend, device->index).text,
              mn_bytes_text((double)device->memory).text);
}

typedef struct {
  const Job *job;
  Workload workload;
} OneJob;

static Status estimate_job(const Device *device, const void *context, Cost *cost) {
  const OneJob *one = context;
  Plan plan;
  TRY(device->backend->plan(device, one->job, &plan));
  *cost = (Cost){.seconds = seconds_for(&plan, one->workload),
                 .bytes = plan.bytes + one->workload.data_bytes};
  return MINNOW_OK;
}

Status mn_choose(const char *asked, minnow_profile *profile, const Job *job, Workload workload,
                 Choice *choice) {
  TRY(mn_choose_device(asked, profile,
                       (DeviceRequest){.estimate = estimate_job,
                                       .context = &(OneJob){.job = job, .workload = workload}},
                       choice));
  TRY(choice->device.backend->plan(&choice->device, job, &choice->plan));
  add_precision_use(&choice->precision, job, &choice->plan);
  return MINNOW_OK;
}

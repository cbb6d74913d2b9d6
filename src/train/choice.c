/* Resolves the option "device". What `auto` picks follows from the job and the hardware alone,
 * never from a timing, the thread count or a cache, so that it too is repeatable. */
#include "train/choice.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static Status consider(const Backend *backend, int index, const Job *job, Choice *choice) {
  Status status = backend->probe(index, &choice->device);
  if (status)
    return mn_blame(status, "%s cannot be used", backend->name);
  return backend->plan(&choice->device, job, &choice->plan);
}

static double estimate(const Choice *choice, Workload workload) {
  const Backend *backend = choice->device.backend;
  return backend->start_seconds + workload.steps * choice->plan.step_seconds +
         workload.evaluated_rows * choice->plan.row_seconds;
}

static Phrase about(double seconds) {
  Phrase phrase;
  double tenths = round(seconds * 10);
  snprintf(phrase.text, sizeof phrase.text, "about %.0f.%.0f s", floor(tenths / 10),
           fmod(tenths, 10));
  return phrase;
}

static Status choose_by_estimate(const Job *job, Workload workload, Choice *choice) {
  TRY(consider(&mn_cpu_backend, 0, job, choice));
  double on_cpu = estimate(choice, workload);
  char *reason = choice->reason;
  Choice card;
  if (on_cpu <= mn_cuda_backend.start_seconds) {
    snprintf(reason, MESSAGE_SIZE, "the job should be over before a GPU has started");
  } else if (consider(&mn_cuda_backend, 0, job, &card)) {
    snprintf(reason, MESSAGE_SIZE, "%s", minnow_error());
  } else if (card.plan.bytes + workload.data_bytes > (double)card.device.memory) {
    snprintf(reason, MESSAGE_SIZE, "the job does not fit in the GPU's memory");
  } else {
    double on_card = estimate(&card, workload);
    if (on_card < on_cpu)
      *choice = card;
    snprintf(reason, MESSAGE_SIZE, "estimated at %s on cpu and %s on cuda, with its start",
             about(on_cpu).text, about(on_card).text);
  }
  return MINNOW_OK;
}

Status mn_choose(const char *asked, const Job *job, Workload workload, Choice *choice) {
  if (!strcmp(asked, "auto"))
    return choose_by_estimate(job, workload, choice);
  size_t length = strcspn(asked, ":");
  uint64_t index = 0;
  if (asked[length])
    mn_parse_count(asked + length + 1, &index);
  for (const Backend *const *backend = mn_backends; *backend; backend++)
    if (!strncmp((*backend)->name, asked, length) && !(*backend)->name[length]) {
      snprintf(choice->reason, MESSAGE_SIZE, "as asked");
      return consider(*backend, (int)index, job, choice);
    }
  return FAIL(MINNOW_NO_DEVICE, "this build has no backend for %s", asked);
}

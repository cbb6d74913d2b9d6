/* The list of backends, and the little that they all do alike. */
#include "backend/backend.h"

#include "base/host.h"

#include <stdio.h>
#include <string.h>

const Backend *const mn_backends[] = {&mn_cpu_backend,     &mn_cuda_backend,  &mn_opencl_backend,
                                      &mn_openacc_backend, &mn_plain_backend, NULL};

const Backend *mn_backend_named(const char *device) {
  size_t length = strcspn(device, ":");
  const Backend *const *backend = mn_backends;
  while (*backend && (strncmp((*backend)->name, device, length) != 0 || (*backend)->name[length]))
    backend++;
  return *backend;
}

Device mn_host_device(const Backend *backend) {
  return (Device){
      .backend = backend, .name = mn_host_processor(), .memory = mn_host_memory(), .on_host = true};
}

void mn_mark_on_host(Device *device) {
  Phrase name = device->name;
  snprintf(device->name.text, sizeof name.text, "host: %.88s", name.text);
  device->on_host = true;
}

Phrase mn_device_id(const Backend *backend, int index) {
  Phrase id;
  snprintf(id.text, sizeof id.text, backend->count ? "%s:%d" : "%s", backend->name, index);
  return id;
}

size_t mn_rows_per_pass(const Job *job, size_t floats) {
  size_t widths = 0;
  for (size_t value = 0; value < job->graph->values; value++)
    widths += producer_of(job->graph, value)->outputs;
  return max_size(min_size(floats / max_size(widths, 1), job->pass_rows), 1);
}

Status mn_check_support(Support support, const Job *job) {
  const Graph *graph = job->graph;
  for (size_t value = 0; value < graph->values; value++)
    if (!(support.ops & BIT(producer_of(graph, value)->kind)))
      return FAIL(MINNOW_BAD_USAGE, "it has no kernel for the net's %s operation",
                  mn_op_name(producer_of(graph, value)));
  if (loss_link(graph->loss) < 0 || !(support.links & BIT(loss_link(graph->loss))))
    return FAIL(MINNOW_BAD_USAGE, "it has no kernel for the loss");
  if (moment_count(job->optimizer) < 0 || moment_count(job->optimizer) > support.most_moments)
    return FAIL(MINNOW_BAD_USAGE, "it has no room for the optimiser's state");
  if (job->optimizer == OPTIMIZER_MUON && !support.muon)
    return FAIL(MINNOW_BAD_USAGE, "it has no kernel for --optimizer muon");
  if (job->members->rules && !support.encodes)
    return FAIL(MINNOW_BAD_USAGE, "it does not encode a table's cells");
  if (job->averages && !support.averages)
    return FAIL(MINNOW_BAD_USAGE, "it has neither --average nor --l1");
  return MINNOW_OK;
}

Status mn_plan_supports(const char *plan, Support support, const Job *job) {
  return mn_check_support(support, job)
             ? FAIL(MINNOW_BAD_USAGE, "the %s plan is no use: %s", plan, minnow_error())
             : MINNOW_OK;
}

bool mn_plan_allowed(const Job *job, const char *name) {
  return !job->plan || !strcmp(job->plan, name);
}

Status mn_no_such_plan(const Job *job, const Backend *backend, const char *plans) {
  return FAIL(MINNOW_BAD_USAGE, "MINNOW_PLAN is \"%s\", but the plans of %s are: %s", job->plan,
              backend->name, plans);
}

int mn_device_index(const char *id) {
  const char *colon = strchr(id, ':');
  uint64_t index = 0;
  return colon && mn_parse_count(colon + 1, &index) ? (int)min_size(index, INT32_MAX) : -1;
}

void minnow_device_start(const char *id) {
  const Backend *backend = id ? mn_backend_named(id) : NULL;
  Device device;
  double available;
  if (!backend || !backend->claim)
    return;
  const int index = mn_device_index(id);
  if (!backend->probe(index < 0 ? 0 : index, &device))
    (void)backend->claim(&device, 0, &available);
}

void minnow_devices(void (*visit)(const minnow_device *, void *), void *context) {
  for (const Backend *const *backend = mn_backends; *backend; backend++) {
    int count = (*backend)->count ? (*backend)->count(false) : 0;
    for (int index = 0; index < count || !index; index++) {
      Device device;
      bool usable = (*backend)->probe(index, &device) == MINNOW_OK;
      Phrase numbered = mn_device_id(*backend, index);
      const char *id = count ? numbered.text : (*backend)->name;
      visit(usable ? &(minnow_device){id, true, device.name.text, device.detail, device.memory,
                                      device.on_host}
                   : &(minnow_device){.id = id, .detail = minnow_error()},
            context);
    }
  }
}

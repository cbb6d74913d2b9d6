/* The plain backend: the loops of loops.h on the host. */
#include "backend/plain/loops.h"
#include "backend/plain/population.h"

#include <stdio.h>
#include <stdlib.h>

static void fill(void *to, int byte, size_t size) {
  memset(to, byte, size);
}

static void copy(void *to, const void *from, size_t size) {
  memcpy(to, from, size);
}

static const Machine host = {malloc, free, fill, copy, copy, copy, run_op, .pass_rows = 64};

static Status probe(int index, Device *device) {
  (void)index;
  *device = mn_host_device(&mn_plain_backend);
  snprintf(device->detail, sizeof device->detail, "sequential loops: slow, and the reference");
  return MINNOW_OK;
}

static Status make_plan(const Device *device, const Job *job, Plan *plan) {
  return mn_loops_plan(&host, device, job, (Speed){.multiply_add = 1e-9}, plan);
}

static Status create(const Device *device, const Job *job, const Plan *plan,
                     Population **population) {
  (void)device, (void)plan;
  return mn_loops_create(&host, job, population);
}

const Backend mn_plain_backend = {
    .name = "plain",
    .probe = probe,
    .plan = make_plan,
    .create = create,
    .derive = mn_loops_derive,
    LOOPS_CALLS,
};

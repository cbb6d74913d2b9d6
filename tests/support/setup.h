/* Sets a population up on a backend, and takes it down again. */
#ifndef MN_SETUP_H
#define MN_SETUP_H

#include "support/trial.h"

#include <string.h>

typedef struct {
  const Backend *backend;
  const char *isa; /* or NULL */
  const Job *job;
  Dataset *data[2];    /* to upload; the second may be NULL */
  int multiprocessors; /* unless 0: a card is taken to have no more */
  /* These are filled in. */
  Plan plan;
  Population *population;
} Setup;

/* Fails only if the plan refuses the job. */
static inline Status choose_plan(Setup *setup, Device *device) {
  if (setup->isa)
    setenv("MINNOW_ISA", setup->isa, 1);
  assert_ok(setup->backend->probe(0, device));
  if (setup->multiprocessors && setup->multiprocessors < device->multiprocessors)
    device->multiprocessors = setup->multiprocessors;
  TRY(setup->backend->plan(device, setup->job, &setup->plan));
  assert_true(!setup->job->plan || strstr(setup->plan.name, setup->job->plan));
  assert_true(!setup->isa || strstr(setup->plan.name, setup->isa));
  return MINNOW_OK;
}

/* Fails only if the plan refuses the job, and there is then nothing to take down. */
static inline Status set_up(Setup *setup) {
  const Backend *backend = setup->backend;
  Device device;
  TRY(choose_plan(setup, &device));
  for (size_t i = 0; backend->upload && i < COUNT(setup->data) && setup->data[i]; i++)
    assert_ok(backend->upload(&device, setup->job->graph, setup->data[i]));
  assert_ok(backend->create(&device, setup->job, &setup->plan, &setup->population));
  return MINNOW_OK;
}

static inline void take_down(const Setup *setup) {
  const Backend *backend = setup->backend;
  assert_ok(backend->check_guards(setup->population));
  backend->destroy(setup->population);
  for (size_t i = 0; backend->discard && i < COUNT(setup->data) && setup->data[i]; i++)
    backend->discard(setup->data[i]);
}

#endif

/* The cuda backend: describes the cards, and chooses between the walk and the resident plans. */
#include "backend/cuda/card.h"
#include "backend/cuda/driver.h"
#include "backend/cuda/rows.h"
#include "backend/gpu/gpu.h"

#include <stdio.h>

static int count_cards(void) {
  int count = 0;
  return mn_cuda_start() || CUDA(cuDeviceGetCount, &count) ? 0 : count;
}

static Status find_compiler(const Device *device, Compiler *compiler) {
  int version;
  TRY(CUDA(cuDriverGetVersion, &version));
  return mn_compiler_find(version / 1000, device->generation, compiler);
}

static Status describe(int index, Device *device) {
  int card, major, minor, multiprocessors, cooperative, shared;
  size_t memory;
  *device = (Device){.backend = &mn_cuda_backend, .index = index};
  TRY(CUDA(cuDeviceGet, &card, index));
  TRY(CUDA(cuDeviceGetName, device->name.text, sizeof device->name.text, card));
  TRY(CUDA(cuDeviceTotalMem, &memory, card));
  TRY(CUDA(cuDeviceGetAttribute, &major, CU_DEVICE_MAJOR, card));
  TRY(CUDA(cuDeviceGetAttribute, &minor, CU_DEVICE_MINOR, card));
  TRY(CUDA(cuDeviceGetAttribute, &multiprocessors, CU_DEVICE_MULTIPROCESSORS, card));
  TRY(CUDA(cuDeviceGetAttribute, &cooperative, CU_DEVICE_COOPERATIVE_LAUNCH, card));
  TRY(CUDA(cuDeviceGetAttribute, &shared, CU_DEVICE_MAX_SHARED_OPT_IN, card));
  device->memory = memory;
  device->generation = 10 * major + minor;
  device->multiprocessors = cooperative ? multiprocessors : 0;
  device->block_memory = (size_t)shared;
  Compiler compiler;
  TRY(find_compiler(device, &compiler));
  snprintf(device->detail, sizeof device->detail,
           "compute capability %d.%d, %d multiprocessors, NVRTC %d.%d", major, minor,
           multiprocessors, compiler.major, compiler.minor);
  return MINNOW_OK;
}

static Status probe(int index, Device *device) {
  TRY(mn_cuda_start());
  int cards = count_cards();
  if (index >= cards)
    return FAIL(MINNOW_NO_DEVICE, "there is no card %d: the driver sees %d, numbered from 0", index,
                cards);
  return describe(index, device) ? MINNOW_NO_DEVICE : MINNOW_OK;
}

/* A plan's variant is its number here. MINNOW_PLAN=resident allows any but the walk. */
static const struct {
  const char *name;
  const char *(*fit)(const Device *, const Job *, Resident *);
} plans[] = {
    {"walk", NULL}, {"resident-units", mn_fit_by_units}, {"resident-rows", mn_fit_by_rows}};

static Status make_plan(const Device *device, const Job *job, Plan *plan) {
  Plan walk;
  TRY(mn_gpu_plan(job, &walk));
  *plan = walk;
  bool found = mn_plan_allowed(job, "walk");
  const char *misfit = NULL;
  for (size_t i = 1; i < COUNT(plans); i++) {
    if (!mn_plan_allowed(job, plans[i].name) && !mn_plan_allowed(job, "resident"))
      continue;
    if (!job->training) /* evaluation always walks */
      return MINNOW_OK;
    Resident resident;
    if ((misfit = plans[i].fit(device, job, &resident)))
      continue;
    double seconds = resident.step_seconds * (double)job->member_count;
    if (!found || seconds < plan->step_seconds)
      *plan = (Plan){plans[i].name, (int)i, walk.bytes + (double)resident.exchange_bytes, seconds,
                     .row_seconds = walk.row_seconds};
    found = true;
  }
  if (found)
    return MINNOW_OK;
  if (misfit)
    return FAIL(MINNOW_BAD_USAGE, "the %s plan is no use: %s", job->plan, misfit);
  return mn_no_such_plan(job, device->backend, "walk, resident, resident-units, resident-rows");
}

static Status create(const Device *device, const Job *job, const Plan *plan,
                     Population **population) {
  Compiler compiler;
  Resident resident;
  TRY(find_compiler(device, &compiler));
  bool fitted = plan->variant && !plans[plan->variant].fit(device, job, &resident);
  return mn_card_create(device, &compiler, job, fitted ? &resident : NULL, population);
}

const Backend mn_cuda_backend = {
    .name = "cuda",
    .start_seconds = 1,
    .count = count_cards,
    .probe = probe,
    .plan = make_plan,
    .upload = mn_cuda_upload,
    .discard = mn_cuda_discard,
    .create = create,
    .destroy = mn_card_destroy,
    .set_state = mn_gpu_set_state,
    .get_state = mn_gpu_get_state,
    .set_active = mn_gpu_set_active,
    .run = mn_card_run,
    .evaluate = mn_gpu_evaluate,
    .predict = mn_gpu_predict,
    .check_guards = mn_gpu_check_guards,
};

/* The cuda backend: describes the cards, and chooses between the walk and the resident plans. */
#include "backend/cuda/modules.h"
#include "backend/cuda/predict.h"
#include "backend/cuda/rows.h"
#include "backend/cuda/teams.h"

#include <math.h>
#include <stdio.h>

static int count_cards(bool peers) {
  (void)peers;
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
  device->group =
      (GpuGroup){LARGEST_GROUP, device->generation >= TENSOR_GENERATION ? (size_t)shared : 0};
  Compiler compiler;
  TRY(find_compiler(device, &compiler));
  snprintf(device->detail, sizeof device->detail,
           "compute capability %d.%d, %d multiprocessors, NVRTC %d.%d", major, minor,
           multiprocessors, compiler.major, compiler.minor);
  return MINNOW_OK;
}

static Status probe(int index, Device *device) {
  TRY(mn_cuda_start());
  int cards = count_cards(false);
  if (index >= cards)
    return FAIL(MINNOW_NO_DEVICE, "there is no card %d: the driver sees %d, numbered from 0", index,
                cards);
  return describe(index, device) ? MINNOW_NO_DEVICE : MINNOW_OK;
}

/* A plan's variant is its number here. */
static const struct {
  const char *name, *family; /* MINNOW_PLAN may say either */
  Fit *fit;
  bool for_sweeps;
} plans[] = {{"walk", "walk", NULL, false},
             {"resident-units", "resident", mn_fit_by_units, false},
             {"resident-rows", "resident", mn_fit_by_rows, false},
             {"net-per-thread", "population", mn_fit_per_thread, true},
             {"net-per-block", "population", mn_fit_per_block, true}};

/* Without a population plan, members take turns at steps and are evaluated by the walk. */
static Plan describe_plan(size_t variant, const Resident *resident, const Device *device,
                          const Job *job, Plan plan) {
  double members = (double)job->member_count;
  plan.name = plans[variant].name;
  plan.variant = (int)variant;
  if (!resident->members_each) {
    plan.bytes += (double)resident->exchange_bytes;
    plan.step_seconds = members * resident->step_seconds;
    plan.company = 1;
    return plan;
  }
  double steps = (double)divide_up(job->members->training, job->batch);
  plan.bytes =
      mn_gpu_bytes(device, job, (GpuNeeds){job->member_count * resident->exchange_bytes, true});
  plan.step_seconds = fmax(resident->step_seconds, members * resident->member_seconds);
  plan.row_seconds = plan.step_seconds / (double)job->batch / 2;
  plan.company = (size_t)device->multiprocessors * resident->blocks * resident->members_each;
  plan.whole_epochs = steps * resident->step_seconds < SHORT_EPOCH_SECONDS;
  return plan;
}

/* Plans are weighed for the whole cohort, so that all of its waves get the same one. */
static Status make_plan(const Device *device, const Job *job, Plan *plan) {
  Job cohort = *job;
  cohort.member_count = cohort_of(job);
  Plan walk, whole_walk;
  TRY(mn_gpu_plan(device, job, &walk));
  TRY(mn_gpu_plan(device, &cohort, &whole_walk));
  *plan = walk;
  double least = mn_plan_allowed(job, "walk") ? whole_walk.step_seconds : INFINITY;
  const char *misfit = NULL;
  for (size_t i = 1; i < COUNT(plans); i++) {
    if (!mn_plan_allowed(job, plans[i].name) && !mn_plan_allowed(job, plans[i].family))
      continue;
    if (!job->training) /* the other plans only train */
      return MINNOW_OK;
    Resident resident;
    misfit = plans[i].for_sweeps && !job->cohort_size ? "it is for the members of a sweep"
                                                      : plans[i].fit(device, job, &resident);
    if (misfit)
      continue;
    double seconds = describe_plan(i, &resident, device, &cohort, whole_walk).step_seconds;
    if (seconds < least) {
      least = seconds;
      *plan = describe_plan(i, &resident, device, job, walk);
    }
  }
  if (least < INFINITY)
    return MINNOW_OK;
  if (misfit)
    return FAIL(MINNOW_BAD_USAGE, "the %s plan is no use: %s", job->plan, misfit);
  return mn_no_such_plan(job, device->backend,
                         "walk, resident, resident-units, resident-rows, "
                         "population, net-per-thread, net-per-block");
}

static Status create(const Device *device, const Job *job, const Plan *plan,
                     Population **population) {
  Compiler compiler;
  TRY(find_compiler(device, &compiler));
  return mn_card_create(device, &compiler, job, plans[plan->variant].fit, population);
}

static Status keep(Population *population, const bool *which, bool back) {
  Card *card = (Card *)population;
  return has_teams(card) ? mn_teams_keep(card, which, back) : mn_gpu_keep(population, which, back);
}

static Status run(Population *population, uint64_t epoch, size_t first, size_t count) {
  Card *card = (Card *)population;
  return has_teams(card)                   ? mn_teams_run(card, epoch, first, count)
         : card->programs->kernel.function ? mn_card_take_turns(card, epoch, first, count)
                                           : mn_gpu_run(population, epoch, first, count);
}

static Status evaluate(Population *population, const Dataset *data, RowPart part, size_t first,
                       size_t count, Tally *tallies, int32_t *answers) {
  Card *card = (Card *)population;
  if (has_teams(card))
    return mn_teams_evaluate(card, data, part, first, count, tallies);
  TRY(ON_CARD(card->device.index,
              mn_card_load(card, (Wanted){.lists = {&population->job->walk->score}})));
  return mn_gpu_evaluate(population, data, part, first, count, tallies, answers);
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
    .keep = keep,
    .run = run,
    .run_epochs = mn_teams_run_epochs,
    .evaluate = evaluate,
    .predict = mn_cuda_predict,
    .check_guards = mn_gpu_check_guards,
};

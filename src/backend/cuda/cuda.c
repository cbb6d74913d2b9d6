/* The cuda backend: describes the cards, chooses a plan, and sends each call to that plan. */
#include "backend/cuda/claim.h"
#include "backend/cuda/modules.h"
#include "backend/cuda/rows.h"
#include "backend/cuda/teams.h"
#include "backend/cuda/tiles/launch.h"
#include "backend/cuda/tiles/range.h"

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

/* The cycles that a multiprocessor takes for a matmul, against an H100's. By NVIDIA's figures for
 * TF32 on tensor cores, or without those for the number of float32 lanes. */
static double matmul_slowdown(int generation) {
  if (generation < TENSOR_GENERATION)
    return generation == 60 || generation >= 70 ? 2 : 1;
  return generation == 80 ? 1.5 : generation >= 90 && generation < 110 ? 1 : 2.5;
}

/* A card's clock in hertz, and its bandwidth in bytes a second. */
typedef struct {
  double clock, bandwidth;
} Speeds;

/* A Jetson's driver may give a tiny figure for either, or none. */
static Speeds speeds_of(int card) {
  const double least_clock = 0.6e9, least_bandwidth = 25e9;
  int clock = 0, memory_clock = 0, bus = 0;
  mn_driver.cuDeviceGetAttribute(&clock, CU_DEVICE_CLOCK_KHZ, card);
  mn_driver.cuDeviceGetAttribute(&memory_clock, CU_DEVICE_MEMORY_CLOCK_KHZ, card);
  mn_driver.cuDeviceGetAttribute(&bus, CU_DEVICE_MEMORY_BUS_BITS, card);
  return (Speeds){.clock = fmax(1e3 * clock, least_clock),
                  .bandwidth = fmax(2 * 1e3 * memory_clock * bus / 8, least_bandwidth)};
}

/* No card counts as faster than the H100. An integrated GPU's launches wait for a slow host. */
static Slowdown slowdown_of(const Device *device, int multiprocessors, Speeds speeds) {
  const double h100_multiprocessors = 132;
  double cycle = fmax(H100_CLOCK / speeds.clock, 1);
  return (Slowdown){.launch = cycle * (device->integrated ? 2 : 1),
                    .cycle = cycle,
                    .matmul = matmul_slowdown(device->generation),
                    .multiprocessors = fmax(h100_multiprocessors / multiprocessors, 1),
                    .memory = fmax(H100_BANDWIDTH / speeds.bandwidth, 1)};
}

/* A cluster lies within one of Hopper's eight groups of multiprocessors (GPCs). Only a card with
 * nearly all of them is sure to have a group that holds the largest. */
static int largest_cluster_of(int multiprocessors) {
  return multiprocessors > 8 * (LARGEST_CLUSTER - 1) ? LARGEST_CLUSTER : LARGEST_CLUSTER / 2;
}

static Status describe(int index, Device *device) {
  int card, major, minor, multiprocessors, cooperative, shared, integrated;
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
  TRY(CUDA(cuDeviceGetAttribute, &integrated, CU_DEVICE_INTEGRATED, card));
  device->integrated = integrated;
  device->memory = memory;
  device->generation = 10 * major + minor;
  device->multiprocessors = cooperative ? multiprocessors : 0;
  device->block_memory = (size_t)shared;
  device->group =
      (GpuGroup){LARGEST_GROUP, device->generation >= TENSOR_GENERATION ? (size_t)shared : 0};
  Speeds speeds = speeds_of(card);
  device->slowdown = slowdown_of(device, multiprocessors, speeds);
  Compiler compiler;
  TRY(find_compiler(device, &compiler));
  device->has_wgmma = has_wgmma(&compiler);
  if (device->has_wgmma && mn_driver.cuLaunchKernelEx)
    device->largest_cluster = largest_cluster_of(multiprocessors);
  snprintf(device->detail, sizeof device->detail,
           "compute capability %d.%d, %d multiprocessors at %.0f MHz, %.0f GB/s, NVRTC %d.%d",
           major, minor, multiprocessors, speeds.clock / 1e6, speeds.bandwidth / 1e9,
           compiler.major, compiler.minor);
  return MINNOW_OK;
}

static Status probe(int index, Device *device) {
  TRY(mn_cuda_start());
  int cards = count_cards(false);
  if (index >= cards)
    return FAIL(MINNOW_NO_DEVICE, "there is no card %d: the driver sees %d, numbered from 0", index,
                cards);
  if (index >= MAX_CARDS)
    return FAIL(MINNOW_NO_DEVICE, "only the first %d cards can be used", MAX_CARDS);
  return describe(index, device) ? MINNOW_NO_DEVICE : MINNOW_OK;
}

/* A plan's variant is its number here. The first two are the walk, alone and with a trunk. */
enum { PLANES = 1 };
static const struct {
  const char *name, *family; /* MINNOW_PLAN may say either */
  Fit *fit;
  bool for_sweeps;
} plans[] = {{"walk", "walk", NULL, false},
             {"planes", "planes", NULL, false},
             {"resident-units", "resident", mn_fit_by_units, false},
             {"resident-rows", "resident", mn_fit_by_rows, false},
             {"net-per-thread", "population", mn_fit_per_thread, true},
             {"net-per-block", "population", mn_fit_per_block, true},
             {"fused", "fused", mn_fit_fused, false},
             {"streamed", "streamed", mn_fit_streamed, false},
             {"tiled", "tiled", mn_fit_tiled, false}};

/* Replaces the figures of the walk's `plan` with a fitted kernel's. Without a population plan, the
 * members take turns in groups of members_at_once, or alone, and row_seconds stays the walk's. */
static Plan describe_plan(size_t variant, const Resident *resident, const Device *device,
                          const Job *job, Plan plan) {
  const Slowdown slow = device->slowdown; /* a resident plan counts the multiprocessors itself */
  double members = (double)job->member_count, alone = resident->step_seconds * slow.cycle;
  plan.name = plans[variant].name;
  plan.variant = (int)variant;
  plan.precision = resident->precision;
  if (!resident->members_each) {
    plan.group_size = max_size(resident->members_at_once, 1);
    plan.step_seconds =
        fmax(members / (double)plan.group_size * alone, resident->lone_seconds * slow.cycle);
    return plan;
  }
  double steps = (double)divide_up(job->members->training, job->batch);
  plan.step_seconds = fmax(alone, members * resident->member_seconds * slow.cycle * slow.matmul);
  plan.row_seconds = plan.step_seconds / (double)job->batch / 2;
  plan.group_size = (size_t)device->multiprocessors * resident->blocks * resident->members_each;
  plan.whole_epochs = steps * alone < SHORT_EPOCH_SECONDS;
  return plan;
}

/* Gives the plan its memory, and the figures of a forward pass of its own if it has one. */
static Status measure(const Resident *steps, const Device *device, const Job *job, Plan *plan) {
  Program pass;
  GpuNeeds needs = mn_card_needs(device, job, steps, &pass);
  const Resident *resident = &pass.resident;
  if (!pass.misfit)
    plan->row_seconds = resident->step_seconds * device->slowdown.cycle /
                        (double)resident->pass_rows * (double)job->member_count /
                        (double)resident->members_at_once;
  const bool named = job->plan && (mn_plan_allowed(job, "fused") || mn_plan_allowed(job, "tiled"));
  if (named && !job->training && (pass.misfit || !mn_plan_allowed(job, resident->name)))
    return FAIL(MINNOW_BAD_USAGE, "the %s plan is no use: %s", job->plan,
                pass.misfit ? pass.misfit : "the net is too wide");
  if (!pass.misfit && !job->training) {
    plan->name = resident->name;
    plan->precision = resident->precision;
  }
  return mn_gpu_bytes(device, job, needs, &plan->bytes);
}

/* Takes `planes` if it is quicker than the walk. A job that only predicts is judged as one net on
 * many rows, so that a row's bits do not depend on what is beside it. */
static Status weigh_planes(const Device *device, const Job *job, Job judged, Plan walk, Plan *plan,
                           double *least, const char **misfit) {
  if (!job->training) {
    judged.member_count = 1;
    judged.pass_rows = MAX_ROWS;
  }
  Plan planes;
  TRY(mn_planes_plan(device, &judged, &planes, misfit));
  if (!*misfit && !job->training)
    TRY(mn_gpu_plan(device, &judged, &walk));
  if (*misfit ||
      (mn_plan_allowed(job, "walk") && (job->training ? planes.step_seconds >= walk.step_seconds
                                                      : planes.row_seconds >= walk.row_seconds)))
    return MINNOW_OK;
  *least = planes.step_seconds;
  *plan = planes;
  if (judged.member_count != job->member_count || judged.pass_rows != job->pass_rows)
    TRY(mn_planes_plan(device, job, plan, misfit));
  plan->name = plans[PLANES].name;
  plan->variant = PLANES;
  return MINNOW_OK;
}

/* Plans are weighed for the whole cohort, so that all of its waves get the same one. */
static Status make_plan(const Device *device, const Job *job, Plan *plan) {
  Job cohort = *job;
  cohort.member_count = cohort_of(job);
  Plan graph, whole_graph;
  TRY(mn_gpu_plan(device, job, &graph));
  TRY(mn_gpu_plan(device, &cohort, &whole_graph));
  *plan = graph;
  double least = mn_plan_allowed(job, "walk") ? whole_graph.step_seconds : INFINITY;
  const char *misfit = NULL;
  if (mn_plan_allowed(job, plans[PLANES].name))
    TRY(weigh_planes(device, job, cohort, whole_graph, plan, &least, &misfit));
  for (size_t i = PLANES + 1; (job->training || plan->variant != PLANES) && i < COUNT(plans); i++) {
    if (!mn_plan_allowed(job, plans[i].name) && !mn_plan_allowed(job, plans[i].family))
      continue;
    Resident resident = {0};
    if (!job->training)
      return measure(&resident, device, job, plan);
    misfit = plans[i].for_sweeps && !job->cohort_size ? "it is for the members of a sweep"
                                                      : plans[i].fit(device, job, &resident);
    if (misfit)
      continue;
    double seconds = describe_plan(i, &resident, device, &cohort, whole_graph).step_seconds;
    if (seconds < least && resident.members_at_once && (misfit = mn_tiles_check_range(job)))
      continue;
    if (seconds < least) {
      least = seconds;
      *plan = describe_plan(i, &resident, device, job, graph);
      TRY(measure(&resident, device, job, plan));
    }
  }
  if (least < INFINITY)
    return MINNOW_OK;
  if (misfit)
    return FAIL(MINNOW_BAD_USAGE, "the %s plan is no use: %s", job->plan, misfit);
  return mn_no_such_plan(job, device->backend,
                         "walk, planes, resident, resident-units, resident-rows, "
                         "population, net-per-thread, net-per-block, fused, streamed, tiled");
}

static Status create(const Device *device, const Job *job, const Plan *plan,
                     Population **population) {
  Compiler compiler;
  TRY(find_compiler(device, &compiler));
  return mn_card_create(device, &compiler, job, plans[plan->variant].fit, plan->variant == PLANES,
                        population);
}

static Status set_state(Population *population, size_t first, size_t count, const float *state) {
  TRY(mn_tiles_settle((Card *)population, state_arrays(population->job), true));
  return mn_gpu_set_state(population, first, count, state);
}

static Status get_state(Population *population, size_t first, size_t count, float *state) {
  TRY(mn_tiles_settle((Card *)population, state_arrays(population->job), false));
  return mn_gpu_get_state(population, first, count, state);
}

static Status keep(Population *population, const bool *which, bool back) {
  Card *card = (Card *)population;
  TRY(mn_tiles_settle(card, back ? state_arrays(population->job) : 1, back));
  return has_teams(card) ? mn_teams_keep(card, which, back) : mn_gpu_keep(population, which, back);
}

static Status run(Population *population, uint64_t epoch, size_t first, size_t count) {
  Card *card = (Card *)population;
  const Resident *resident = &card->programs->resident;
  return has_teams(card)             ? mn_teams_run(card, epoch, first, count)
         : resident->members_at_once ? mn_tiles_run(card, epoch, first, count)
         : resident->blocks          ? mn_card_run_resident(card, epoch, first, count)
                                     : mn_gpu_run(population, epoch, first, count);
}

static Status launch_pass(Gpu *gpu, const OpList *list, const Dataset *data, RowPart part,
                          size_t first, size_t most) {
  Card *card = (Card *)gpu;
  TRY(mn_tiles_settle(card, 1, false));
  if (!card->passes->misfit)
    return mn_tiles_launch_pass(gpu, list, data, part, first, most);
  if (card->loaded_list != list)
    TRY(ON_CARD(card->device.index, mn_card_load(card, (Wanted){.lists = {list}})));
  card->loaded_list = list;
  return mn_gpu_launch_pass(gpu, list, data, part, first, most);
}

static Status evaluate(Population *population, const Dataset *data, RowPart part, size_t first,
                       size_t count, MetricSums *metric_sums, int32_t *answers) {
  Card *card = (Card *)population;
  return has_teams(card) ? mn_teams_evaluate(card, data, part, first, count, metric_sums)
                         : mn_gpu_evaluate_by(launch_pass, &card->gpu, data, part, first, count,
                                              metric_sums, answers);
}

static Status predict(Population *population, const Dataset *data, size_t first, size_t count,
                      float *outputs) {
  return mn_gpu_predict_by(launch_pass, (Gpu *)population, data, first, count, outputs);
}

const Backend mn_cuda_backend = {
    .name = "cuda",
    .start_seconds = 1,
    .count = count_cards,
    .probe = probe,
    .check_idle = mn_cuda_check_idle,
    .claim = mn_cuda_claim,
    .plan = make_plan,
    .upload = mn_cuda_upload,
    .discard = mn_cuda_discard,
    .create = create,
    .destroy = mn_card_destroy,
    .set_state = set_state,
    .get_state = get_state,
    .set_active = mn_gpu_set_active,
    .keep = keep,
    .average = mn_gpu_average,
    .run = run,
    .run_epochs = mn_teams_run_epochs,
    .evaluate = evaluate,
    .predict = predict,
    .check_guards = mn_gpu_check_guards,
};

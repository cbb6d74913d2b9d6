/* The openacc backend: loads the module, and makes sure of where its loops run. Left to itself, an
 * OpenACC runtime that finds no GPU uses the host without a word, and one that fails ends the
 * process. */
#include "backend/cuda/driver.h"
#include "backend/openacc/module.h"
#include "backend/plain/population.h"
#include "base/host.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <strings.h>

#define TEXT(word) #word
#define TEXT_OF(macro) TEXT(macro)
#define OR_HOST "; or, to run its loops on the host, set ACC_DEVICE_TYPE=host"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static char trouble[MESSAGE_SIZE]; /* why there is no device */
static const Module *module;
static Device found;
static bool on_card;

static Status load(void) {
  if (!OPENACC_GENERATION)
    return FAIL(MINNOW_NO_DEVICE, "it was not built: the Python package leaves it out, and a build "
                                  "from source needs a compiler that can offload; install Debian's "
                                  "gcc-offload-nvptx, or the one for your GCC, and run make");
  /* Under OMP_PROC_BIND the module's libgomp binds the thread that loads it to one core. */
  cpu_set_t cores;
  bool known = !sched_getaffinity(0, sizeof cores, &cores);
  void *library = dlopen("libminnow-openacc.so", RTLD_NOW | RTLD_LOCAL);
  if (known)
    sched_setaffinity(0, sizeof cores, &cores);
  if (!library)
    return FAIL(MINNOW_NO_DEVICE,
                "its module does not load (%s); see that make built it, and keep it beside minnow "
                "or on LD_LIBRARY_PATH",
                dlerror());
  module = dlsym(library, TEXT_OF(MODULE_SYMBOL));
  if (!module || strcmp(module->version, MINNOW_VERSION) != 0)
    return FAIL(MINNOW_NO_DEVICE, "libminnow-openacc.so is not that of minnow " MINNOW_VERSION
                                  "; use the one that was built with it");
  return MINNOW_OK;
}

static Status check_card(uint64_t number) {
  int cards, card, major, minor;
  TRY(mn_cuda_start());
  TRY(CUDA(cuDeviceGetCount, &cards));
  if (number >= (uint64_t)cards)
    return FAIL(MINNOW_NO_DEVICE, "ACC_DEVICE_NUM is too large: the driver sees %d card%s, from 0",
                cards, plural((size_t)cards));
  TRY(CUDA(cuDeviceGet, &card, (int)number));
  TRY(CUDA(cuDeviceGetAttribute, &major, CU_DEVICE_MAJOR, card));
  TRY(CUDA(cuDeviceGetAttribute, &minor, CU_DEVICE_MINOR, card));
  if (10 * major + minor < OPENACC_GENERATION)
    return FAIL(MINNOW_NO_DEVICE,
                "its module is for sm_%d and later, and the card is sm_%d%d; build it with a lower "
                "-DMINNOW_OPENACC_GENERATION",
                OPENACC_GENERATION, major, minor);
  if (!module->count_cards())
    return FAIL(MINNOW_NO_DEVICE, "the OpenACC runtime does not see the card; install its plugin, "
                                  "Debian's libgomp-plugin-nvptx1");
  return MINNOW_OK;
}

static Status use_card(void) {
  const char *asked = mn_environment("ACC_DEVICE_NUM");
  uint64_t number = 0;
  if (asked && !mn_parse_count(asked, &number))
    return FAIL(MINNOW_NO_DEVICE, "ACC_DEVICE_NUM is \"%s\", but must be a card's number",
                mn_excerpt(asked).text);
  TRY(check_card(number));
  Accelerator card = module->choose((int)number);
  if (!card.offloaded)
    return FAIL(MINNOW_NO_DEVICE,
                "the OpenACC runtime ran a loop on the host in place of the card; "
                "use the libgomp of the compiler that built minnow");
  on_card = true;
  found = (Device){&mn_openacc_backend, .name = mn_excerpt(card.name ? card.name : "a GPU"),
                   .memory = card.memory};
  snprintf(found.detail, sizeof found.detail, "the plain loops, offloaded by %s", module->compiler);
  return MINNOW_OK;
}

static Status use_host(void) {
  module->choose(-1);
  found = mn_host_device(&mn_openacc_backend);
  mn_mark_on_host(&found);
  snprintf(found.detail, sizeof found.detail,
           "the plain loops on one core, as ACC_DEVICE_TYPE asks");
  return MINNOW_OK;
}

static void start(void) {
  const char *type = mn_environment("ACC_DEVICE_TYPE"), *cure = "";
  Status status = load();
  if (!status && type && !strcasecmp(type, "host"))
    status = use_host();
  else if (!status && type && strcasecmp(type, "nvidia") != 0)
    status = FAIL(MINNOW_NO_DEVICE, "ACC_DEVICE_TYPE is \"%s\", but must be nvidia or host",
                  mn_excerpt(type).text);
  else if (!status && (status = use_card()))
    cure = OR_HOST;
  if (status)
    snprintf(trouble, sizeof trouble, "%s%s", minnow_error(), cure);
}

static Status probe(int index, Device *device) {
  (void)index;
  pthread_once(&once, start);
  if (*trouble)
    return FAIL(MINNOW_NO_DEVICE, "%s", trouble);
  *device = found;
  return on_card ? mn_cuda_start() : MINNOW_OK; /* which refuses a forked child */
}

static Status make_plan(const Device *device, const Job *job, Plan *plan) {
  Speed speed = on_card ? (Speed){4e-12, 4e-5} : (Speed){1e-9, 1e-6};
  return mn_loops_plan(&module->machine, device, job, speed, plan);
}

static Status upload(const Device *device, const Graph *graph, Dataset *data) {
  (void)device;
  return mn_loops_upload(&module->machine, graph, data);
}

static Status create(const Device *device, const Job *job, const Plan *plan,
                     Population **population) {
  (void)device, (void)plan;
  return mn_loops_create(&module->machine, job, population);
}

const Backend mn_openacc_backend = {
    .name = "openacc",
    .probe = probe,
    .plan = make_plan,
    .upload = upload,
    .discard = mn_loops_discard,
    .create = create,
    LOOPS_CALLS,
};

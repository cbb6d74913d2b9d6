/* Under OMP_PROC_BIND or its like, libgomp binds the thread that loads it to one place, so that
 * importing PyTorch or scikit-learn leaves Python on one core. Only the runtime still knows what
 * the process had before. Wheels bring private copies under names such as libgomp-a34b3233.so.1, so
 * a process may have several, and none among its global symbols. */
#include "base/affinity.h"

#include "base/host.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>

static bool binding_is_asked(void) {
  return mn_environment("OMP_PROC_BIND") || mn_environment("OMP_PLACES") ||
         mn_environment("GOMP_CPU_AFFINITY") || mn_environment("KMP_AFFINITY");
}

typedef struct {
  int to_skip;
  char path[PATH_MAX];
} Search;

static int match_runtime(struct dl_phdr_info *library, size_t size, void *context) {
  (void)size;
  Search *search = context;
  const char *slash = strrchr(library->dlpi_name, '/');
  const char *name = slash ? slash + 1 : library->dlpi_name;
  if (!(starts_with(name, "libgomp") || starts_with(name, "libomp") ||
        starts_with(name, "libiomp")) ||
      search->to_skip--)
    return false;
  snprintf(search->path, sizeof search->path, "%s", library->dlpi_name);
  return true;
}

/* All that the calling thread could have: the cores that are online and in its cpuset. It is left
 * with them. */
static cpu_set_t take_every_core(void) {
  cpu_set_t cores;
  memset(&cores, 0xff, sizeof cores);
  if (sched_setaffinity(0, sizeof cores, &cores) || sched_getaffinity(0, sizeof cores, &cores))
    CPU_ZERO(&cores);
  return cores;
}

/* The cores that a runtime began with, if `bound` is its first place; or else `bound`. It tells
 * only their number, so where that is short of every core, its places stand for them. */
static cpu_set_t cores_before(void *runtime, const cpu_set_t *bound) {
  int (*count_all)(void), (*count_places)(void), (*count_cores)(int place);
  void (*list_cores)(int place, int *cores);
  if (!(*(void **)&count_all = dlsym(runtime, "omp_get_num_procs")) ||
      !(*(void **)&count_places = dlsym(runtime, "omp_get_num_places")) ||
      !(*(void **)&count_cores = dlsym(runtime, "omp_get_place_num_procs")) ||
      !(*(void **)&list_cores = dlsym(runtime, "omp_get_place_proc_ids")))
    return *bound;
  cpu_set_t places = {0};
  bool is_first = false;
  for (int place = count_places(); place--;) {
    int cores[CPU_SETSIZE], count = count_cores(place);
    if (count > CPU_SETSIZE)
      return *bound;
    list_cores(place, cores);
    cpu_set_t one = {0};
    for (int i = 0; i < count; i++)
      CPU_SET(cores[i], &one);
    is_first = CPU_EQUAL(&one, bound);
    CPU_OR(&places, &places, &one);
  }
  if (!is_first)
    return *bound;
  int began_with = count_all();
  cpu_set_t cores = take_every_core();
  if (began_with < CPU_COUNT(&cores))
    CPU_AND(&cores, &cores, &places);
  CPU_OR(&cores, &cores, bound);
  return cores;
}

Affinity mn_affinity(void) {
  cpu_set_t own;
  if (sched_getaffinity(0, sizeof own, &own))
    return (Affinity){0};
  Affinity affinity = {.cores = own};
  for (int number = 0; binding_is_asked() && !affinity.widened; number++) {
    Search search = {.to_skip = number};
    if (!dl_iterate_phdr(match_runtime, &search)) /* which holds a lock that dlopen needs */
      break;
    void *runtime = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
    if (!runtime)
      continue;
    affinity.cores = cores_before(runtime, &own);
    affinity.widened = !CPU_EQUAL(&affinity.cores, &own);
    sched_setaffinity(0, sizeof own, &own); /* also as LLVM's runtime binds any thread that asks */
    dlclose(runtime);
  }
  return affinity;
}

static bool claim_current(CoreClaims *claims) {
  const int core = sched_getcpu();
  return core < 0 || core >= CPU_SETSIZE || !atomic_exchange(&claims->taken[core], true);
}

void mn_claim_core(CoreClaims *claims) {
  cpu_set_t own;
  if (claim_current(claims) || sched_getaffinity(0, sizeof own, &own))
    return;
  cpu_set_t others = own;
  for (int core = 0; core < CPU_SETSIZE; core++)
    if (claims->taken[core])
      CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others))
    return;
  claim_current(claims);
  sched_setaffinity(0, sizeof own, &own);
}

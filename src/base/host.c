/* The cores, memory and processor that the process has, as Linux reports them. */
#include "base/host.h"

#include "base/affinity.h"

#include <dirent.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

/* What follows the first `key` in a file, up to the end of its line; empty if there is none. */
static void find_line(const char *path, const char *key, char *rest, size_t size) {
  *rest = '\0';
  FILE *file = fopen(path, "re");
  if (!file)
    return;
  char line[1024], *found = NULL;
  while (!found && fgets(line, sizeof line, file))
    found = strstr(line, key);
  fclose(file);
  if (found) {
    found += strlen(key);
    snprintf(rest, size, "%.*s", (int)strcspn(found, "\n"), found);
  }
}

/* Where a cgroup's limit is written. "max" and -1 mean that there is none. */
typedef struct {
  const char *controller; /* of version 1; "" for version 2 */
  const char *amount;     /* a file; if it holds two numbers, as cpu.max does, their quotient */
  const char *period;     /* a file with the number to divide by, or NULL */
} Control;

static uint64_t read_control(const char *folder, const char *file) {
  char path[PATH_MAX + NAME_MAX], text[64], *end;
  snprintf(path, sizeof path, "%s/%s", folder, file);
  find_line(path, "", text, sizeof text);
  long long amount = strtoll(text, &end, 10), period = strtoll(end, NULL, 10);
  return amount <= 0 ? 0 : divide_up((size_t)amount, period > 0 ? (size_t)period : 1);
}

/* Whether a list such as "cpuacct,cpu", of `length` bytes, has that controller. Only the empty list
 * has the empty one. */
static bool has_controller(const char *list, size_t length, const char *controller) {
  for (size_t at = 0, name; at <= length; at += name + 1) {
    name = min_size(strcspn(list + at, ","), length - at);
    if (name == strlen(controller) && starts_with(list + at, controller))
      return true;
  }
  return false;
}

/* The process's group, from the controller's line "ID:CONTROLLERS:GROUP"; empty if it has none. */
static void find_group(const char *root, const char *controller, char *group, size_t size) {
  char line[PATH_MAX];
  *group = '\0';
  snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
  FILE *file = fopen(line, "re");
  if (!file)
    return;
  while (!*group && fgets(line, sizeof line, file)) {
    const char *list = strchr(line, ':'), *name = list ? strchr(++list, ':') : NULL;
    if (name && has_controller(list, (size_t)(name - list), controller))
      snprintf(group, size, "%.*s", (int)strcspn(name + 1, "\n"), name + 1);
  }
  fclose(file);
}

/* The controller's folder under /sys/fs/cgroup. In version 1 it is named after all the controllers
 * that share it, though not always in the order of /proc/self/cgroup. */
static Phrase find_mount(const char *root, const char *controller) {
  Phrase mount = {""};
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/sys/fs/cgroup", root);
  DIR *folder = *controller ? opendir(path) : NULL;
  if (!folder)
    return mount;
  for (const struct dirent *entry; !*mount.text && (entry = readdir(folder));)
    if (has_controller(entry->d_name, strlen(entry->d_name), controller))
      snprintf(mount.text, sizeof mount.text, "%.95s", entry->d_name);
  closedir(folder);
  return mount;
}

/* The tightest of `limit` and the control's values, from the process's group up to the root, which
 * is all that a container sees. */
static uint64_t cgroup_limit(const char *root, Control control, uint64_t limit) {
  char path[PATH_MAX], group[512];
  find_group(root, control.controller, group, sizeof group);
  if (!*group)
    return limit;
  Phrase mount = find_mount(root, control.controller);
  for (char *slash = strchr(group, 0); slash && *group; slash = strrchr(group, '/')) {
    *slash = '\0';
    snprintf(path, sizeof path, "%s/sys/fs/cgroup/%s%s", root, mount.text, group);
    uint64_t amount = read_control(path, control.amount);
    uint64_t period = amount && control.period ? read_control(path, control.period) : 1;
    if (amount && period)
      limit = min_size(limit, divide_up(amount, period));
  }
  return limit;
}

uint64_t mn_cgroup_cores(const char *root, uint64_t cores) {
  const Control version_1 = {
      .controller = "cpu", .amount = "cpu.cfs_quota_us", .period = "cpu.cfs_period_us"};
  const Control version_2 = {.controller = "", .amount = "cpu.max"};
  return cgroup_limit(root, version_1, cgroup_limit(root, version_2, cores));
}

uint64_t mn_cgroup_memory(const char *root, uint64_t bytes) {
  const Control version_1 = {.controller = "memory", .amount = "memory.limit_in_bytes"};
  const Control version_2 = {.controller = "", .amount = "memory.max"};
  return cgroup_limit(root, version_1, cgroup_limit(root, version_2, bytes));
}

static size_t core_quota;

static void read_core_quota(void) {
  core_quota = mn_cgroup_cores("", INT_MAX);
}

/* The quota takes a dozen files to read, and a sweep asks for each shape, so it is read once. */
int mn_host_cores(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_core_quota);
  Affinity affinity = mn_affinity();
  long allowed = CPU_COUNT(&affinity.cores);
  long cores = allowed ? allowed : sysconf(_SC_NPROCESSORS_ONLN);
  return (int)min_size(cores > 0 ? (size_t)cores : 1, core_quota);
}

uint64_t mn_host_memory(void) {
  uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
  struct rlimit limit;
  if (!getrlimit(RLIMIT_AS, &limit))
    bytes = min_size(bytes, limit.rlim_cur);
  return mn_cgroup_memory("", bytes);
}

Status mn_host_fits(double bytes, const char *what) {
  const double always_there = 1e6; /* less than the process has taken already, so no file is read */
  double memory = bytes <= always_there ? always_there : (double)mn_host_memory();
  if (bytes <= memory)
    return MINNOW_OK;
  return FAIL(MINNOW_NO_MEMORY, "%s needs %s of memory, and this process can have %s", what,
              mn_bytes_text(bytes).text, mn_bytes_text(memory).text);
}

Phrase mn_host_processor(void) {
  Phrase name;
  find_line("/proc/cpuinfo", "model name\t: ", name.text, sizeof name.text);
  return *name.text ? name : (Phrase){"this processor"};
}

double mn_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

const char *mn_environment(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

/* The cores, memory and processor that the process has, as Linux reports them. */
#include "base/host.h"

#include <limits.h>
#include <sched.h>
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
  const char *key;    /* what stands before the group's name in /proc/self/cgroup */
  const char *mount;  /* under /sys/fs/cgroup */
  const char *amount; /* a file; if it holds two numbers, as cpu.max does, their quotient */
  const char *period; /* a file with the number to divide by, or NULL */
} Control;

static uint64_t read_control(const char *folder, const char *file) {
  char path[PATH_MAX + NAME_MAX], text[64], *end;
  snprintf(path, sizeof path, "%s/%s", folder, file);
  find_line(path, "", text, sizeof text);
  long long amount = strtoll(text, &end, 10), period = strtoll(end, NULL, 10);
  return amount <= 0 ? 0 : divide_up((size_t)amount, period > 0 ? (size_t)period : 1);
}

/* The tightest of `limit` and the control's values, from the process's group up to the root, which
 * is all that a container sees. */
static uint64_t cgroup_limit(const char *root, Control control, uint64_t limit) {
  char path[PATH_MAX], group[512];
  snprintf(path, sizeof path, "%s/proc/self/cgroup", root);
  find_line(path, control.key, group, sizeof group);
  for (char *slash = strchr(group, 0); slash && *group; slash = strrchr(group, '/')) {
    *slash = '\0';
    snprintf(path, sizeof path, "%s/sys/fs/cgroup/%s%s", root, control.mount, group);
    uint64_t amount = read_control(path, control.amount);
    uint64_t period = amount && control.period ? read_control(path, control.period) : 1;
    if (amount && period)
      limit = min_size(limit, divide_up(amount, period));
  }
  return limit;
}

uint64_t mn_cgroup_cores(const char *root, uint64_t cores) {
  static const Control controls[] = {
      {"0::", "", "cpu.max", NULL},
      {":cpu:", "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"},
      {":cpu,cpuacct:", "cpu,cpuacct", "cpu.cfs_quota_us", "cpu.cfs_period_us"}};
  for (size_t i = 0; i < COUNT(controls); i++)
    cores = cgroup_limit(root, controls[i], cores);
  return cores;
}

uint64_t mn_cgroup_memory(const char *root, uint64_t bytes) {
  bytes = cgroup_limit(root, (Control){"0::", "", "memory.max", NULL}, bytes);
  return cgroup_limit(root, (Control){":memory:", "memory", "memory.limit_in_bytes", NULL}, bytes);
}

int mn_host_cores(void) {
  cpu_set_t allowed;
  long cores = sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN)
                                                              : CPU_COUNT(&allowed);
  return (int)mn_cgroup_cores("", cores > 0 ? (uint64_t)cores : 1);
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

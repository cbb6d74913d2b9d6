/* The cores, memory and processor that the process has, as Linux reports them. */
#include "base/host.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

/* The rest of the first line of a file that starts with `prefix`; empty if there is none. */
static void find_line(const char *path, const char *prefix, char *rest, size_t size) {
  *rest = '\0';
  FILE *file = fopen(path, "re");
  if (!file)
    return;
  char line[1024];
  while (fgets(line, sizeof line, file))
    if (!strncmp(line, prefix, strlen(prefix))) {
      line[strcspn(line, "\n")] = '\0';
      snprintf(rest, size, "%s", line + strlen(prefix));
      break;
    }
  fclose(file);
}

/* The tightest of `limit` and a control file's value, from the process's cgroup up to the root.
 * A file of two numbers, as cpu.max is, stands for their quotient. */
static uint64_t cgroup_limit(const char *control, uint64_t limit) {
  char group[512];
  find_line("/proc/self/cgroup", "0::", group, sizeof group);
  for (;;) {
    char path[640], text[64], *end;
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group, control);
    find_line(path, "", text, sizeof text);
    uint64_t amount = strtoull(text, &end, 10), period = strtoull(end, NULL, 10);
    if (amount)
      limit = min_size(limit, period ? divide_up(amount, period) : amount);
    char *slash = strrchr(group, '/');
    if (!slash)
      return limit;
    *slash = '\0';
  }
}

int mn_host_cores(void) {
  cpu_set_t allowed;
  long cores = sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN)
                                                              : CPU_COUNT(&allowed);
  return (int)cgroup_limit("cpu.max", cores > 0 ? (uint64_t)cores : 1);
}

uint64_t mn_host_memory(void) {
  uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
  struct rlimit limit;
  if (!getrlimit(RLIMIT_AS, &limit))
    bytes = min_size(bytes, limit.rlim_cur);
  return cgroup_limit("memory.max", bytes);
}

Status mn_host_fits(double bytes, const char *what) {
  double memory = (double)mn_host_memory();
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

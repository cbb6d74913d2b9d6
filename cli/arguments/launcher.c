/* Keeps the ranks of a launch from writing each other's files.
 *
 * A launcher gives each rank the same words, so a rank that it started itself is refused unless its
 * outputs are named after it. A script that it started may run minnow on one rank alone, or pick
 * any names, so there each rank locks its outputs, and is refused only if another has them. */
#include "arguments/arguments.h"
#include "commands/commands.h"
#include "files/files.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum { OUTPUTS = 4 };

/* An MPI's launcher comes before the resource manager that it may be running under. Slurm's
 * SLURM_NTASKS will not do, as it is set in a batch script too, which runs once. */
static const struct {
  const char *rank, *ranks;
} launchers[] = {{.rank = "OMPI_COMM_WORLD_RANK", .ranks = "OMPI_COMM_WORLD_SIZE"},
                 {.rank = "MV2_COMM_WORLD_RANK", .ranks = "MV2_COMM_WORLD_SIZE"},
                 {.rank = "PMI_RANK", .ranks = "PMI_SIZE"}, /* MPICH and Intel MPI */
                 {.rank = "PALS_RANKID", .ranks = "PALS_LOCAL_SIZE"},
                 {.rank = "JSM_NAMESPACE_RANK", .ranks = "JSM_NAMESPACE_SIZE"},
                 {.rank = "FLUX_TASK_RANK", .ranks = "FLUX_JOB_SIZE"},
                 {.rank = "SLURM_PROCID", .ranks = "SLURM_STEP_NUM_TASKS"},
                 {.rank = "PMIX_RANK"}};

/* The count in an environment variable; 0 if it is unset, or is no count. */
static long count_in_variable(const char *variable) {
  const char *text = variable ? getenv(variable) : NULL;
  long number = text ? strtol(text, NULL, 10) : 0;
  return number > 0 && number < INT_MAX ? number : 0;
}

Launch launch_from_environment(void) {
  for (size_t i = 0; i < COUNT(launchers); i++) {
    long rank = count_in_variable(launchers[i].rank), ranks = count_in_variable(launchers[i].ranks);
    if (rank || ranks)
      return (Launch){.rank = rank,
                      .ranks = ranks > rank ? ranks : rank + 1,
                      .rank_variable = launchers[i].rank};
  }
  return (Launch){.ranks = 1};
}

/* Whether the parent was started as this same rank, and so is not the launcher. */
static bool has_parent_in_rank(Launch launch) {
  char path[64], wanted[64], *entry = NULL;
  snprintf(path, sizeof path, "/proc/%d/environ", (int)getppid());
  snprintf(wanted, sizeof wanted, "%s=%ld", launch.rank_variable, launch.rank);
  FILE *file = fopen(path, "re");
  if (!file)
    return false;
  bool found = false;
  for (size_t room = 0; !found && getdelim(&entry, &room, '\0', file) > 0;)
    found = !strcmp(entry, wanted);
  free(entry);
  fclose(file);
  return found;
}

/* Whether some run of digits in the path is that number. */
static bool has_number(const char *path, long number) {
  for (char *end; *path; path = end)
    if (!isdigit((unsigned char)*path))
      end = (char *)path + 1;
    else if (strtol(path, &end, 10) == number)
      return true;
  return false;
}

static char locks[OUTPUTS][PATH_MAX]; /* the files that this process holds, from the first */

static void remove_locks(void) {
  for (size_t i = 0; i < OUTPUTS && *locks[i]; i++)
    unlink(locks[i]);
}

/* An output is replaced as it is saved, so its lock is a file beside it, held until the process
 * ends. False only if another process holds that: some file systems have no locks. */
static bool lock_output(const char *path) {
  static size_t count;
  char name[PATH_MAX];
  if (snprintf(name, sizeof name, "%s.minnow-lock", path) >= (int)sizeof name)
    return true;
  for (size_t i = 0; i < count; i++)
    if (!strcmp(locks[i], name)) /* check_outputs has the message for that */
      return true;
  int descriptor = open(name, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (descriptor < 0)
    return true;
  if (flock(descriptor, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
    close(descriptor);
    return false;
  }
  if (!count)
    atexit(remove_locks);
  memcpy(locks[count++], name, sizeof name);
  return true;
}

minnow_status refuse_shared_outputs(Job *job) {
  const Launch launch = launch_from_environment();
  if (launch.ranks == 1 || !trains(job))
    return MINNOW_OK;
  const bool sweeps = job->command == &sweep_command, scripted = has_parent_in_rank(launch);
  const char *outputs[OUTPUTS] = {job->output_path, minnow_options_get(job->options, "checkpoint"),
                                  job->log_path, job->plot_path};
  bool writes = false;
  for (const char **path = outputs; path < outputs + OUTPUTS; path++) {
    if (!*path || is_stream(*path))
      continue;
    writes = true;
    if (!(scripted || has_number(*path, launch.rank)) || !lock_output(*path))
      return fail(MINNOW_BAD_USAGE,
                  "this is rank %ld of several, and each would %s and write %s; %s, or put each "
                  "rank's $%s in the names of its files",
                  launch.rank, sweeps ? "run the whole sweep" : "train the same net", *path,
                  sweeps ? "run minnow-mpi to share the sweep among them" : "start only one",
                  launch.rank_variable);
  }
  if (sweeps && !writes && !launch.rank)
    say(stderr,
        "Note:   each of the %ld ranks runs the whole sweep; to share it among them, run "
        "minnow-mpi in place of minnow",
        launch.ranks);
  return MINNOW_OK;
}

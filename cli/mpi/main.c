/* minnow-mpi: the tool's sweep, run by every rank. Rank 0 alone speaks, and all end as it does. */
#include "arguments/arguments.h"
#include "commands/commands.h"
#include "mpi/link.h"

#include <mpi.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define PREFIX "minnow: "
enum { GOING_ON = -1, SIGNALLED = 128 };

static int rank, ranks;
static Launch launch;        /* read before MPI can add to the environment */
static int threads;          /* this rank's share of the cores that it may use */
static char complaint[4096]; /* the last error that a rank but 0 would have printed */
static bool met;
static int early_exit = GOING_ON; /* the exit status of a rank that never got to the run */

static ssize_t keep_complaint(void *cookie, const char *line, size_t size) {
  (void)cookie;
  const size_t skip = strlen(PREFIX);
  if (size > skip && !memcmp(line, PREFIX, skip))
    snprintf(complaint, sizeof complaint, "%.*s", (int)(size - skip - 1), line + skip);
  return (ssize_t)size;
}

/* Shares out the machine's cores: each to the rank with the fewest, of those that may use it. */
static bool share_machine(Ranks *team) {
  MPI_Comm machine;
  int place, places;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &place);
  MPI_Comm_size(machine, &places);
  team->place = (size_t)place;
  team->places = (size_t)places;
  cpu_set_t own = {0}, *allowed = calloc(team->places, sizeof own);
  int *cores = calloc(team->places, sizeof *cores);
  bool room = allowed && cores;
  if (room) {
    sched_getaffinity(0, sizeof own, &own);
    MPI_Allgather(&own, sizeof own, MPI_BYTE, allowed, sizeof own, MPI_BYTE, machine);
    MPI_Comm_free(&machine);
    for (int core = 0; core < CPU_SETSIZE; core++) {
      int poorest = -1;
      for (int i = 0; i < places; i++)
        if (CPU_ISSET(core, &allowed[i]) && (poorest < 0 || cores[i] < cores[poorest]))
          poorest = i;
      if (poorest >= 0)
        cores[poorest]++;
    }
    threads = cores[place] ? cores[place] : 1;
  }
  free(allowed);
  free(cores);
  return room;
}

static bool is_stdin(const char *path) {
  return path && (!strcmp(path, "-") || !strcmp(path, "/dev/stdin"));
}

static minnow_status admit(Job *job) {
  if (job->command != &sweep_command)
    return fail(MINNOW_BAD_USAGE, "minnow-mpi only sweeps; run minnow %s instead",
                job->command->name);
  if (ranks == 1 && launch.ranks > 1)
    return fail(MINNOW_BAD_USAGE,
                "the launcher started several ranks, but the MPI that minnow-mpi was built with "
                "sees only this one, so each would run the whole sweep; use that MPI's own mpirun, "
                "or srun with the --mpi that it needs, such as --mpi=pmix");
  if (is_stdin(job->data_path) || is_stdin(minnow_options_get(job->options, "test")))
    return fail(MINNOW_BAD_USAGE, "minnow-mpi cannot read stdin, which reaches only one rank; name "
                                  "a file that every rank can read");
  char text[16];
  snprintf(text, sizeof text, "%d", threads);
  if (!minnow_options_get(job->options, "threads"))
    CALL(minnow_options_set(job->options, "threads", text));
  return MINNOW_OK;
}

/* A barrier that every rank reaches once: ready to run, or with its exit status. The lowest that is
 * not ready gives the reason why none will run. */
static void agree_on_status(int status) {
  int first = status == GOING_ON ? -ranks : -rank;
  met = true;
  if (!link_allreduce_max(&first, 1))
    _exit(signal_received() ? SIGNALLED + signal_received() : 1);
  if ((first = -first) == ranks)
    return;
  MPI_Bcast(&status, 1, MPI_INT, first, MPI_COMM_WORLD);
  MPI_Bcast(complaint, sizeof complaint, MPI_CHAR, first, MPI_COMM_WORLD);
  if (first && !rank)
    fail(MINNOW_BAD_USAGE, "rank %d: %s", first, *complaint ? complaint : "it has no sweep to run");
  early_exit = status || !first ? status : 2;
}

static minnow_status get_ready(void) {
  agree_on_status(GOING_ON);
  return early_exit == GOING_ON ? MINNOW_OK : MINNOW_STOPPED;
}

int main(int argc, char **argv) {
  int level;
  launch = launch_from_environment();
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  Ranks team = {.rank = (size_t)rank,
                .ranks = (size_t)ranks,
                .send = link_send,
                .receive = link_receive,
                .admit = admit,
                .get_ready = get_ready};
  FILE *errors =
      rank ? fopencookie(NULL, "w", (cookie_io_functions_t){.write = keep_complaint}) : stderr;
  if (!errors || !share_machine(&team)) {
    out_of_memory();
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  stderr = errors;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN); /* so that rank 0 can still save */

  int status = tool_run(argc, argv, team);
  if (!met)
    agree_on_status(status);
  if (early_exit != GOING_ON)
    status = early_exit;
  int ending[] = {rank ? 0 : status, signal_received()};
  if (!link_close(ending, COUNT(ending)))
    _exit(status);
  MPI_Finalize();
  return ending[0] == SIGNALLED ? SIGNALLED + ending[1] : ending[0]; /* it was another's signal */
}

/* The minnow tool, as one process. */
#include "cli.h"

#include <stdlib.h>

/* What Open MPI or another launcher has put in the environment; 0 for nothing. */
static long launched(const char *open_mpi, const char *other) {
  const char *text = getenv(open_mpi) ? getenv(open_mpi) : getenv(other);
  return text ? strtol(text, NULL, 10) : 0;
}

static minnow_status note_copies(Job *job) {
  long copies = launched("OMPI_COMM_WORLD_SIZE", "PMI_SIZE");
  if (job->command == &sweep_command && copies > 1 && !launched("OMPI_COMM_WORLD_RANK", "PMI_RANK"))
    say(stderr,
        "Note:   each of the %ld ranks runs the whole sweep; to share it among them, run "
        "minnow-mpi in place of minnow",
        copies);
  return MINNOW_OK;
}

int main(int argc, char **argv) {
  return tool_run(argc, argv, (Ranks){.admit = note_copies});
}

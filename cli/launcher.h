/* Whether mpirun, srun or their like has started this process as one of several. */
#ifndef MINNOW_LAUNCHER_H
#define MINNOW_LAUNCHER_H

#include "cli.h"

typedef struct {
  long rank, ranks; /* at least one; if the launcher gives no count, as many as the rank implies */
  const char *rank_variable; /* NULL if there is no launcher */
} Launch;

Launch launch_from_environment(void);

/* For the plain tool, whose ranks know nothing of each other: refuses to train onto files that
 * another rank writes too. */
minnow_status refuse_shared_outputs(Job *job);

#endif

/* From the command line to a running command: dispatch, options, help and launchers. */
#ifndef MINNOW_ARGUMENTS_H
#define MINNOW_ARGUMENTS_H

#include "job/job.h"

/* dispatch.c */
/* All that main does. Returns the exit status. */
int tool_run(int argc, char **argv, Ranks ranks);

/* parse.c */
/* The library's options, then the tool's own. NULL past the end. */
const minnow_option *option_at(size_t index);
/* What joins the values of an option that adds up when it is repeated; NULL for any other. */
const char *list_separator(const minnow_option *option);
minnow_status parse_arguments(Job *job, char **words);

/* help.c: the help texts, and what the manual shares with them. */
extern const char data_help[];
/* Calls `visit` for each option of `command`. `title` is its section's if it is the first of that,
 * and else NULL. */
void each_option(const Command *command,
                 void (*visit)(const minnow_option *option, const char *title));
/* Whether an option's `initial` is to be shown, as it is unless its help tells of several defaults.
 */
bool has_plain_default(const minnow_option *option);
/* "predict MODEL DATA". Returns its length. */
int print_usage(FILE *stream, const Command *command);
void print_overview(FILE *stream);
void print_help(const Command *command);

/* launcher.c: whether mpirun, srun or their like has started this process as one of several. */
typedef struct {
  long rank, ranks; /* at least one; if the launcher gives no count, as many as the rank implies */
  const char *rank_variable; /* NULL if there is no launcher */
} Launch;
Launch launch_from_environment(void);
/* For the plain tool, whose ranks know nothing of each other: refuses to train onto files that
 * another rank writes too. */
minnow_status refuse_shared_outputs(Job *job);

#endif

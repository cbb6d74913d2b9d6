/* The commands, each in the file of its name, and what they share. */
#ifndef MINNOW_COMMANDS_H
#define MINNOW_COMMANDS_H

#include "job/job.h"

extern const Command train_command, sweep_command, eval_command, predict_command, check_command,
    show_command, import_command, export_command, devices_command, bench_command;
enum { COMMAND_COUNT = 10 };
extern const Command *const commands[COMMAND_COUNT];
/* The options of GROUP_BARE that need rows or a seed, up to a NULL. */
extern const char *const fitted_options[];
/* The group under which `command` takes `option`, or 0 if it does not. */
unsigned option_group(const Command *command, const minnow_option *option);

/* show.c */
/* Ends a line with stored options, spelled as on the command line. */
void print_options(json_t *options);

/* show_members.c */
/* Lists an ensemble's "members", with the folds of a candidate together and the options in which
 * it differs. Sets *shared to the other options, which the caller frees. */
minnow_status print_members(const minnow_model *model, const json_t *members, json_t **shared);

/* sweep/advice.c */
/* Whether --grid may vary that option. The name of any other, such as "drop", is free for a {NAME}
 * in the layers. */
bool can_be_swept(const minnow_option *option);

#endif

/* The table of commands, and the options that each takes. */
#include "commands/commands.h"

const Command *const commands[COMMAND_COUNT] = {
    &train_command, &sweep_command,  &eval_command,   &predict_command, &check_command,
    &show_command,  &import_command, &export_command, &devices_command, &bench_command};

const char *const fitted_options[] = {"preset",     "scale",        "bins", "embed",
                                      "indicators", "target-scale", NULL};

unsigned option_group(const Command *command, const minnow_option *option) {
  unsigned groups = option->group;
  if (is_among(option->name, command->without))
    return 0;
  if (is_among(option->name, command->borrows) && groups < GROUP_EVERY)
    return groups; /* the library's option, not the tool's of the same name */
  if (!strcmp(option->name, "overwrite"))
    groups = GROUPS_WITH_OUTPUTS;
  if (option->group == MINNOW_GROUP_NET && strcmp(option->name, "init"))
    groups |= GROUP_BARE;
  return groups & (command->groups | GROUP_EVERY);
}

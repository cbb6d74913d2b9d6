/* The table of commands, and the options that each takes. */
#include "commands/commands.h"

const Command *const commands[COMMAND_COUNT] = {
    &train_command, &sweep_command,  &eval_command,   &predict_command, &check_command,
    &show_command,  &import_command, &export_command, &devices_command, &bench_command};

const char *const fitted_options[] = {"preset",     "scale",        "bins", "embed",
                                      "indicators", "target-scale", NULL};

unsigned option_group(const Command *command, const minnow_option *option) {
  unsigned groups = option->group;
  for (const char *const *name = command->without; name && *name; name++)
    if (!strcmp(option->name, *name))
      return 0;
  for (const char *const *name = command->borrows; name && *name; name++)
    if (!strcmp(option->name, *name) && groups < GROUP_EVERY) /* the library's, not a namesake */
      return groups;
  if (!strcmp(option->name, "overwrite"))
    groups = GROUPS_WITH_OUTPUTS;
  if (option->group == MINNOW_GROUP_NET && strcmp(option->name, "init"))
    groups |= GROUP_BARE;
  return groups & (command->groups | GROUP_EVERY);
}

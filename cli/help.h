/* The help texts, and what the manual shares with them. */
#ifndef MINNOW_HELP_H
#define MINNOW_HELP_H

#include "cli.h"

extern const char data_help[];
/* Calls `visit` for each option of `command`. `title` is its section's if it is the first of that,
 * and else NULL. */
void each_option(const Command *command,
                 void (*visit)(const minnow_option *option, const char *title));
/* "predict MODEL DATA". Returns its length. */
int print_usage(FILE *stream, const Command *command);
void print_overview(FILE *stream);
void print_help(const Command *command);

#endif

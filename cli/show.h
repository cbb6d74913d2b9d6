/* What the two files of minnow show share. */
#ifndef MINNOW_SHOW_H
#define MINNOW_SHOW_H

#include "cli.h"

/* show.c */
/* Ends a line with stored options, spelled as on the command line. */
void print_options(json_t *options);

/* show_members.c */
/* Lists an ensemble's "members", with the folds of a candidate together and the options in which
 * it differs. Sets *shared to the other options, which the caller frees. */
minnow_status print_members(const minnow_model *model, const json_t *members, json_t **shared);

#endif

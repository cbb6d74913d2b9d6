/* Finds the inputs and labels among the members of a .npz archive, by their names. */
#ifndef MN_NPZ_H
#define MN_NPZ_H

#include "data/request.h"
#include "data/stream.h"

typedef struct {
  struct zip *zip;
  char *names[2]; /* of the open members, for messages: `array "x" of data.npz` */
} Archive;

/* Opens the members that are asked for, as far as they are there and needed. `archive` starts
 * zeroed, and is to be closed after them, even after a failure. */
Status mn_archive_open(Archive *archive, Stream *file, const Request *request, Stream *members[2]);
/* Whether a path is no file's, but has the form "data.npz:images". */
bool mn_names_member(const char *path);
/* Opens just that member, and cuts `path` down to the archive's. */
Status mn_archive_open_named(Archive *archive, char *path, Stream *member);
void mn_archive_close(Archive *archive);

#endif

/* Opens a regular file for reading, or says why it cannot. */
#include "base/reader.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

Status mn_stream_take(FILE **stream, FILE *opened) {
  if ((*stream = opened))
    return MINNOW_OK;
  Status status = errno == ENOMEM ? MINNOW_NO_MEMORY : MINNOW_BAD_DATA;
  return FAIL(status, "%s", strerror(errno));
}

Status mn_regular_file_open(const char *path, const char *kind, FILE **stream, uint64_t *size) {
  struct stat facts;
  if (stat(path, &facts))
    return FAIL(MINNOW_BAD_DATA, "%s", strerror(errno));
  if (!S_ISREG(facts.st_mode))
    return FAIL(MINNOW_BAD_DATA, "this is a %s, not %s",
                S_ISDIR(facts.st_mode) ? "folder" : "pipe or device", kind);
  *size = (uint64_t)facts.st_size;
  return mn_stream_take(stream, fopen(path, "rbe"));
}

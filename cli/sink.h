/* A stdio stream onto a file that appears whole or not at all. */
#ifndef MINNOW_SINK_H
#define MINNOW_SINK_H

#include "report.h"

typedef struct {
  FILE *stream;
  minnow_writer *file;
  minnow_status status; /* of the first failed write to `file` */
} Sink;
/* Takes a zeroed sink, which is to be closed even after a failure. No path means stdout. */
minnow_status sink_open(Sink *sink, const char *path);
/* Keeps the file only if all went well, which `status` says so far. */
minnow_status sink_close(Sink *sink, minnow_status status);
/* Opens, writes and closes one, and says so. Does nothing if there is no path. */
minnow_status save_file(const char *path, minnow_status (*write)(FILE *stream, const void *context),
                        const void *context);

#endif

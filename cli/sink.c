/* A stdio stream onto a file that appears whole or not at all. */
#include "cli.h"

#include <stdio_ext.h>

static ssize_t write_file(void *cookie, const char *bytes, size_t size) {
  Sink *sink = cookie;
  if (!sink->status)
    sink->status = reported(minnow_writer_write(sink->file, bytes, size));
  return sink->status ? 0 : (ssize_t)size;
}

minnow_status sink_open(Sink *sink, const char *path) {
  if (path)
    CALL(minnow_writer_open(path, &sink->file));
  sink->stream =
      path ? fopencookie(sink, "w", (cookie_io_functions_t){.write = write_file}) : stdout;
  if (!sink->stream)
    return out_of_memory();
  __fsetlocking(sink->stream, FSETLOCKING_BYCALLER);
  return MINNOW_OK;
}

minnow_status sink_close(Sink *sink, minnow_status status) {
  if (sink->file && sink->stream)
    fclose(sink->stream);
  if (sink->file && !status)
    status = sink->status ? sink->status : reported(minnow_writer_commit(sink->file));
  minnow_writer_free(sink->file);
  return status;
}

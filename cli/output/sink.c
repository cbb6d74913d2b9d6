/* Puts a stdio stream in front of the library's writer. */
#include "output/report.h"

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

minnow_status save_file(const char *path, minnow_status (*write)(FILE *stream, const void *context),
                        const void *context) {
  if (!path)
    return MINNOW_OK;
  Sink sink = {0};
  minnow_status status = sink_open(&sink, path);
  if (!status)
    status = write(sink.stream, context);
  TRY(sink_close(&sink, status));
  say(stderr, "Saved:  %s", path);
  return MINNOW_OK;
}

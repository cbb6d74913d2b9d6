/* Writes results, notes and errors, as lines of text or of JSON. */
#include "output/report.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static int results_errno; /* why a result was first lost */

void flush_results(void) {
  if ((fflush(stdout) || ferror(stdout)) && !results_errno)
    results_errno = errno ? errno : EIO;
}

static void end_line(FILE *stream) {
  fputc('\n', stream);
  if (stream == stdout)
    flush_results();
  else
    fflush(stream);
}

static void say_list(FILE *stream, const char *prefix, const char *format, va_list arguments) {
  char *line;
  if (vasprintf(&line, format, arguments) < 0)
    line = NULL;
  progress_clear();
  fputs(prefix, stream);
  put_text(stream, line ? line : "out of memory");
  end_line(stream);
  free(line);
}

void say(FILE *stream, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  say_list(stream, "", format, arguments);
  va_end(arguments);
}

minnow_status fail(minnow_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  say_list(stderr, "minnow: ", format, arguments);
  va_end(arguments);
  return status;
}

minnow_status out_of_memory(void) {
  return fail(MINNOW_NO_MEMORY, "out of memory");
}

minnow_status reported(minnow_status status) {
  if (!status || status == MINNOW_STOPPED)
    return status;
  /* Only a compiler's log has lines of its own. Any other line break is part of some name. */
  const char *text = minnow_error(), *ends = status == MINNOW_DEVICE_FAILED ? "\n" : "";
  fail(status, "%.*s", (int)strcspn(text, ends), text);
  while (text += strcspn(text, ends), *(text += strspn(text, ends)))
    say(stderr, "  %.*s", (int)strcspn(text, ends), text);
  return status;
}

json_t *real_json(double value, int digits) {
  char text[32];
  snprintf(text, sizeof text, "%.*g", digits, value);
  value = strtod(text, NULL);
  return isfinite(value) ? json_real(value) : json_null();
}

json_t *metric_json(double value) {
  return isnan(value) ? NULL : real_json(value, SCORE_DIGITS);
}

json_t *count_json(size_t count) {
  return count ? json_integer((json_int_t)count) : NULL;
}

static json_t *unless(int failed, json_t *json) {
  if (failed)
    json_decref(json);
  return failed ? NULL : json;
}

json_t *with_key(json_t *object, const char *key, json_t *value) {
  return unless(json_object_set_new(object, key, value), object);
}

json_t *with_item(json_t *array, json_t *item) {
  return unless(json_array_append_new(array, item), array);
}

void emit(json_t *event) {
  progress_clear();
  if (event) {
    json_dumpf(event, stdout, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    end_line(stdout);
  } else if (!results_errno) {
    results_errno = ENOMEM;
  }
  json_decref(event);
}

minnow_status finish_results(void) {
  flush_results();
  if (results_errno)
    return fail(MINNOW_WRITE_FAILED, "cannot write to stdout: %s", strerror(results_errno));
  return MINNOW_OK;
}

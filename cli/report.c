/* Writes lines of text and JSON that are safe whatever bytes a name or path holds. */
#include "cli.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static int results_errno; /* why a result was first lost */

/* The length of the UTF-8 character at `text`, or 0 if there is none. */
static size_t character_length(const unsigned char *text) {
  unsigned char lead = text[0];
  if (lead < 0x80)
    return 1;
  size_t length = lead < 0xc2 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : lead < 0xf5 ? 4 : 0;
  /* The second byte's range rules out overlong forms, surrogates and values past U+10FFFF. */
  unsigned char low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  unsigned char high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  for (size_t i = 1; i < length; i++, low = 0x80, high = 0xbf)
    if (text[i] < low || text[i] > high)
      return 0;
  return length;
}

static void put_escaped(FILE *stream, const char *text, bool keep_controls) {
  for (const unsigned char *at = (const unsigned char *)text; *at;) {
    size_t length = character_length(at);
    bool control = *at < 0x20 || *at == 0x7f || (*at == 0xc2 && at[1] < 0xa0);
    if (length && (keep_controls || !control)) {
      fwrite(at, 1, length, stream);
      at += length;
    } else {
      fprintf(stream, "\\x%02x", *at++);
    }
  }
}

void put_text(FILE *stream, const char *text) {
  put_escaped(stream, text, false);
}

static void end_line(FILE *stream) {
  fputc('\n', stream);
  if ((fflush(stream) || ferror(stream)) && stream == stdout && !results_errno)
    results_errno = errno;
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
  return !status || status == MINNOW_STOPPED ? status : fail(status, "%s", minnow_error());
}

json_t *text_json(const char *text) {
  json_t *json = json_string(text);
  if (json || !text)
    return json;
  char *escaped = NULL;
  size_t size;
  FILE *stream = open_memstream(&escaped, &size);
  if (!stream)
    return NULL;
  put_escaped(stream, text, true);
  json = fclose(stream) ? NULL : json_string(escaped);
  free(escaped);
  return json;
}

json_t *real_json(double value, int digits) {
  char text[32];
  snprintf(text, sizeof text, "%.*g", digits, value);
  value = strtod(text, NULL);
  return isfinite(value) ? json_real(value) : json_null();
}

json_t *figure_json(double value) {
  return isnan(value) ? NULL : real_json(value, SCORE_DIGITS);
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
  if ((fflush(stdout) || ferror(stdout)) && !results_errno)
    results_errno = errno ? errno : EIO;
  if (results_errno)
    return fail(MINNOW_WRITE_FAILED, "cannot write to stdout: %s", strerror(results_errno));
  return MINNOW_OK;
}

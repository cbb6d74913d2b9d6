/* Text, strings and numbers as C source. */
#include "export/c_text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void mn_put(CText *text, const char *format, ...) {
  if (!is_writing(text))
    return;
  char *formatted;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&formatted, format, arguments);
  va_end(arguments);
  if (length < 0) {
    text->status = FAIL(MINNOW_NO_MEMORY, "out of memory");
    return;
  }
  text->status = minnow_writer_write(text->writer, formatted, (size_t)length);
  free(formatted);
}

/* Compilers warn of Unicode's bidirectional controls: U+202A to E, U+2066 to 9. */
static bool is_bidi_control(const unsigned char *at) {
  return at[0] == 0xe2 && ((at[1] == 0x80 && at[2] >= 0xaa && at[2] <= 0xae) ||
                           (at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9));
}

void mn_put_quoted(CText *text, const char *words) {
  unsigned char before = 0;
  mn_put(text, "\"");
  for (const unsigned char *at = (const unsigned char *)words; *at; before = *at++) {
    bool of_comment = *at == '/' && (before == '*' || at[1] == '*');
    if (is_bidi_control(at)) {
      mn_put(text, "\\%o\\%o\\%o", at[0], at[1], at[2]);
      at += 2;
    } else if (*at < ' ' || *at == 0x7f || of_comment) {
      mn_put(text, "\\%03o", *at);
    } else {
      bool of_trigraph = *at == '?' && before == '?';
      mn_put(text, "%s%c", *at == '"' || *at == '\\' || of_trigraph ? "\\" : "", *at);
    }
  }
  mn_put(text, "\"");
}

void mn_put_real(CText *text, double value, bool wide) {
  if (!isfinite(value)) {
    mn_put(text, "%s%s%s", value < 0 ? "-" : "", wide ? "(double)" : "",
           isnan(value) ? "NAN" : "INFINITY");
    return;
  }
  Phrase digits = wide ? mn_exact_real_text(value) : mn_real_text(value, 9);
  if (!*digits.text && !text->status)
    text->status = FAIL(MINNOW_NO_MEMORY, "out of memory");
  mn_put(text, "%s%s", digits.text, wide ? "" : "f");
}

void mn_put_entry(CText *text, size_t index, double value, bool wide) {
  mn_put(text, index % ENTRIES_PER_LINE ? " " : "\n  ");
  mn_put_real(text, value, wide);
  mn_put(text, ",");
}

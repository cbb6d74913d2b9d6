/* Users' text, whatever bytes it holds, made safe for a terminal, a picture, CSV or JSON. */
#include "output/text.h"

#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

enum { ESCAPE_WIDTH = 4, FEWEST_LISTED = 3, LIST_WIDTH = 60 };

typedef struct {
  size_t length; /* in bytes */
  int32_t code;  /* -1 for a byte that is not UTF-8 */
} Character;

/* Decodes UTF-8. Not by mbrtowc, since JSON must be right even where no UTF-8 locale is installed.
 */
static Character character(const char *text) {
  const unsigned char *bytes = (const unsigned char *)text;
  unsigned char lead = bytes[0];
  if (lead < 0x80)
    return (Character){1, lead};
  size_t length = lead < 0xc2 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : lead < 0xf5 ? 4 : 0;
  /* The second byte's range rules out overlong forms, surrogates and values past U+10FFFF. */
  unsigned char low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  unsigned char high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  int32_t code = lead & (0x7f >> length);
  for (size_t i = 1; i < length; i++, low = 0x80, high = 0xbf) {
    if (bytes[i] < low || bytes[i] > high)
      return (Character){1, -1};
    code = code << 6 | (bytes[i] & 0x3f);
  }
  return length ? (Character){length, code} : (Character){1, -1};
}

/* Neither a control character nor one of the two that XML forbids besides. */
static bool is_printable(int32_t code) {
  return code >= 0x20 && (code < 0x7f || code >= 0xa0) && code != 0xfffe && code != 0xffff;
}

static void put_escaped(FILE *stream, const char *text, bool keep_controls) {
  while (*text) {
    Character next = character(text);
    bool plain = keep_controls ? next.code >= 0 : is_printable(next.code);
    for (size_t i = 0; i < next.length; i++, text++)
      if (plain)
        fputc(*text, stream);
      else
        fprintf(stream, "\\x%02x", (unsigned char)*text);
  }
}

void put_text(FILE *stream, const char *text) {
  put_escaped(stream, text, false);
}

#define DIGITS "0123456789"

/* Whether a spreadsheet would run a cell. A signed number, with either decimal mark, is no formula.
 */
static bool is_formula(const char *text) {
  if (*text != '-' && *text != '+')
    return *text && strchr("=@\t\r", *text);
  size_t length = strspn(++text, DIGITS ".,");
  const char *end = text + length;
  if (*end == 'e' || *end == 'E') {
    const char *exponent = end + 1 + (end[1] == '-' || end[1] == '+');
    end = strspn(exponent, DIGITS) ? exponent + strspn(exponent, DIGITS) : end;
  }
  return *end || strcspn(text, DIGITS) >= length;
}

void put_cell(FILE *stream, const char *text, const char *suffix, bool terminal) {
  bool quoted = !*text || strpbrk(text, ",\"\r\n");
  if (quoted)
    fputc('"', stream);
  if (is_formula(text))
    fputc('\'', stream);
  if (terminal)
    put_text(stream, text);
  else
    for (; *text; text++) {
      if (*text == '"')
        fputc('"', stream);
      fputc(*text, stream);
    }
  if (*suffix)
    fputs(suffix, stream);
  if (quoted)
    fputc('"', stream);
}

void put_json_string(FILE *stream, const char *text) {
  fputc('"', stream);
  for (Character next; *text; text += next.length) {
    next = character(text);
    if (next.code < 0)
      fprintf(stream, "\\\\x%02x", (unsigned char)*text);
    else if (!is_printable(next.code) || next.code == '"' || next.code == '\\')
      fprintf(stream, "\\u%04x", (unsigned)next.code);
    else
      for (size_t i = 0; i < next.length; i++)
        fputc(text[i], stream);
  }
  fputc('"', stream);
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

/* A character's width on a terminal, as put_text writes it. */
static int columns(Character shown) {
  static locale_t utf8;
  if (!is_printable(shown.code))
    return ESCAPE_WIDTH * (int)shown.length;
  if (shown.length == 1 || (!utf8 && !(utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", 0))))
    return 1;
  locale_t usual = uselocale(utf8);
  int width = wcwidth(shown.code);
  uselocale(usual);
  return width < 0 ? 1 : width;
}

/* Adds as much of `text` as keeps the label within `width`. */
static void extend(Label *label, const char *text, int width) {
  char *end = strchr(label->text, '\0'), *limit = label->text + LABEL_SIZE - 4 * ESCAPE_WIDTH;
  for (Character next; *text && end < limit; text += next.length) {
    next = character(text);
    if (label->width + columns(next) > width)
      break;
    label->width += columns(next);
    for (size_t i = 0; i < next.length; i++)
      end += sprintf(end, is_printable(next.code) ? "%c" : "\\x%02x", (unsigned char)text[i]);
  }
}

Label label(const char *text, int width) {
  Label shown = {0};
  int64_t rest = 0;
  for (const char *at = text; *at; at += character(at).length)
    rest += columns(character(at));
  if (rest > width) { /* both ends stay, since long names often differ only at one of them */
    extend(&shown, text, (width - 2) / 2);
    extend(&shown, "...", width);
    for (; shown.width + rest > width && *text; text += character(text).length)
      rest -= columns(character(text));
  }
  extend(&shown, text, width);
  return shown;
}

Label label_of(const char *format, ...) {
  char text[2 * LABEL_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  return label(text, LABEL_SIZE / 2);
}

bool is_among(const char *name, const char *const *names) {
  for (; names && *names; names++)
    if (!strcmp(*names, name))
      return true;
  return false;
}

Label list_of(const void *owner, size_t count, Namer *name) {
  Label list = {0};
  size_t listed = 0;
  for (; listed < count; listed++) {
    Label item = name(owner, listed, NAME_COLUMN);
    if (list.width + item.width > LIST_WIDTH && listed >= FEWEST_LISTED && listed + 1 < count)
      break;
    extend(&list, listed ? ", " : "", LABEL_SIZE);
    extend(&list, item.text, LABEL_SIZE);
  }
  char more[48];
  snprintf(more, sizeof more, " and %zu more", count - listed);
  extend(&list, listed < count ? more : "", LABEL_SIZE);
  return list;
}

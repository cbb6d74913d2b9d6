/* Writes the calls of a C export, and once for each file the routines that they call. */
#include "export/c_text.h"

#include <ctype.h>
#include <stdio.h>

extern const char *const mn_routine_texts[]; /* routines.h first */
extern const int mn_routine_file_count;

static bool is_first_use(CText *text, const char *key) {
  size_t before = text->routines.list.count;
  if (!text->status)
    text->status = mn_name_set_add(&text->routines, key, strlen(key), &(int32_t){0});
  return text->routines.list.count > before;
}

bool mn_has_routine(const char *words) {
  return strstr(*mn_routine_texts, words);
}

/* The first place in any of the files that has those words, or NULL. */
static const char *find_words(const char *words) {
  const char *found = NULL;
  for (int i = 0; !found && i < mn_routine_file_count; i++)
    found = strstr(mn_routine_texts[i], words);
  return found;
}

/* Writes the calendar and the integer routines that a paragraph calls. Each is defined before its
 * first call. */
static void put_callees(CText *text, const char *start, const char *end) {
  const char *calendar = strstr(start, "month_of_day(");
  if (calendar && calendar < end)
    mn_put_routine(text, "int month_of_day(");
  for (const char *at = start; (at = strstr(at, "_int8(")) && at < end; at++) {
    const char *name = at;
    while (name[-1] == '_' || isalnum((unsigned char)name[-1]))
      name--;
    char words[64];
    snprintf(words, sizeof words, " %.*s_int8(", (int)(at - name), name);
    mn_put_routine(text, words);
  }
}

void mn_put_routine(CText *text, const char *words) {
  const char *start = find_words(words), *end = strstr(start, "\n\n");
  end = end ? end + 1 : start + strlen(start);
  while (!starts_with(start, "\n\n"))
    start--;
  char key[32];
  snprintf(key, sizeof key, "%p", (const void *)start);
  if (!is_first_use(text, key))
    return;
  put_callees(text, start, end);
  mn_put(text, "%.*s", (int)(end - start) - 1, start + 1);
  text->flash += mn_code_bytes(start, end);
}

void mn_put_call(CText *text, const char *name, const char *comment, const char *format, ...) {
  char words[256];
  if (text->defining) {
    snprintf(words, sizeof words, "void %s(", name);
    mn_put_routine(text, words);
    return;
  }
  text->flash += CALL_BYTES;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(words, sizeof words, format, arguments);
  va_end(arguments);
  mn_put(text, "  %*s%s(%s);", 2 * text->depth, "", name, words);
  if (comment)
    mn_put(text, " /* %s */", comment);
  mn_put(text, "\n");
}

void mn_put_elementwise(CText *text, const char *name, const char *expression, const char *values,
                        size_t count, float slope) {
  bool has_slope = strstr(expression, "slope");
  if (is_first_use(text, name))
    mn_put(text,
           "\nstatic void apply_%s(float *values, size_t count%s) {\n"
           "  for (size_t i = 0; i < count; i++) {\n"
           "    float x = values[i];\n"
           "    values[i] = %s;\n"
           "  }\n"
           "}\n",
           name, has_slope ? ", float slope" : "", expression);
  if (text->defining)
    return;
  text->flash += 2 * CALL_BYTES; /* its loop is inlined */
  mn_put(text, "  %*sapply_%s(%s, %zu%s", 2 * text->depth, "", name, values, count,
         has_slope ? ", " : "");
  if (has_slope)
    mn_put_real(text, slope, false);
  mn_put(text, ");\n");
}

void mn_put_activation(CText *text, int activation, const char *values, size_t count, float slope) {
  static const struct {
    const char *name, *definition;
  } activations[] = {
#define X(id, name, variance, least, greatest, monotonic, definition) {name, #definition},
      ACTIVATIONS(X)
#undef X
  };
  if (activation != ACTIVATION_IDENTITY)
    mn_put_elementwise(text, activations[activation].name, activations[activation].definition,
                       values, count, slope);
}

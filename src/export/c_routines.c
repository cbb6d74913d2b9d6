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

/* The start of the name whose arguments open at `bracket`. */
static const char *name_before(const char *bracket) {
  while (bracket[-1] == '_' || isalnum((unsigned char)bracket[-1]))
    bracket--;
  return bracket;
}

/* The line of the files that defines the function which is called at `bracket`, or NULL. */
static const char *find_callee(const char *bracket) {
  const char *name = name_before(bracket);
  const size_t length = (size_t)(bracket - name) + 1;
  for (int i = 0; i < mn_routine_file_count; i++)
    for (const char *line = mn_routine_texts[i]; (line = strstr(line, "\nstatic ")); line++)
      if (!strncmp(name_before(strchr(line, '(')), name, length))
        return line + 1;
  return NULL;
}

static const char *paragraph_of(const char *place) {
  while (!starts_with(place, "\n\n"))
    place--;
  return place;
}

/* Marks a paragraph as written. Returns whether it was not yet. */
static bool claim(CText *text, const char *paragraph) {
  char key[32];
  snprintf(key, sizeof key, "%p", (const void *)paragraph);
  return is_first_use(text, key);
}

/* Writes the paragraph round `place`, after those of the routines that it calls. */
static void put_paragraph(CText *text, const char *place) {
  const char *start = paragraph_of(place), *end = strstr(place, "\n\n");
  end = end ? end + 1 : place + strlen(place);
  if (!claim(text, start))
    return;
  for (const char *at = start; (at = strchr(at, '(')) && at < end; at++) {
    const char *callee = find_callee(at);
    if (callee)
      put_paragraph(text, callee);
  }
  mn_put(text, "%.*s", (int)(end - start) - 1, start + 1);
  text->flash += mn_code_bytes(start, end);
}

void mn_put_routine(CText *text, const char *words) {
  put_paragraph(text, find_words(words));
}

void mn_omit_routine(CText *text, const char *words) {
  claim(text, paragraph_of(find_words(words)));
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

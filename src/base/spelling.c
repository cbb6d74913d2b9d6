/* Normalises and case-folds names with utf8proc, and matches lists of them. */
#include "base/spelling.h"

#include <math.h>
#include <stdlib.h>
#include <utf8proc.h>

/* Leaves one space between the words of text that utf8proc has made, and none round them. */
static void collapse_spaces(char *text) {
  char *end = text;
  for (const char *at = text; *at;) {
    utf8proc_int32_t letter;
    size_t size = (size_t)utf8proc_iterate((const utf8proc_uint8_t *)at, -1, &letter);
    if (utf8proc_category(letter) != UTF8PROC_CATEGORY_ZS && (letter < '\t' || letter > '\r'))
      end = (char *)memmove(end, at, size) + size;
    else if (end > text && end[-1] != ' ')
      *end++ = ' ';
    at += size;
  }
  end -= end > text && end[-1] == ' ';
  *end = 0;
}

static bool is_whole(const char *folded, double *value) {
  *value = !strcmp(folded, "true");
  return *value || !strcmp(folded, "false") ||
         (mn_parse_decimal(folded, value) && fabs(*value) < 0x1p53 && *value == floor(*value));
}

/* Full-width letters and digits are ASCII's. NFKC would do that too, but make 10² into 102. */
static utf8proc_int32_t narrowed(utf8proc_int32_t letter, void *unused) {
  (void)unused;
  return letter >= 0xFF01 && letter <= 0xFF5E ? letter - 0xFF01 + '!' : letter;
}

Status mn_name_key(const char *name, Likeness likeness, char **key) {
  utf8proc_uint8_t *mapped = NULL;
  int steps = UTF8PROC_NULLTERM | UTF8PROC_STABLE | UTF8PROC_COMPOSE |
              (likeness >= SAME_LETTERS ? UTF8PROC_CASEFOLD : 0);
  if (likeness != SAME_BYTES &&
      utf8proc_map_custom((const utf8proc_uint8_t *)name, 0, &mapped, (utf8proc_option_t)steps,
                          likeness >= SAME_LETTERS ? narrowed : NULL, NULL) == UTF8PROC_ERROR_NOMEM)
    return mn_out_of_memory((double)strlen(name));
  if (!(*key = (char *)mapped)) /* bytes that are not UTF-8 are only like themselves */
    return mn_format(key, "%s", name);
  if (likeness >= SAME_LETTERS)
    collapse_spaces(*key);
  double value;
  if (likeness < SAME_VALUE || !is_whole(*key, &value))
    return MINNOW_OK;
  free(*key);
  *key = NULL;
  return mn_format(key, "%lld", (long long)value);
}

/* Matches the found names that are still unknown. places[known->count] is room to work in. */
static Status match(const Names *known, const Names *found, Likeness likeness, NameSet *set,
                    int32_t *places, int32_t *indices) {
  Status status = MINNOW_OK;
  for (size_t i = 0; !status && i < known->count + found->count; i++) {
    bool finding = i >= known->count;
    if (finding && indices[i - known->count] != NAME_UNKNOWN)
      continue;
    char *key = NULL;
    const char *name = finding ? found->names[i - known->count] : known->names[i];
    if (likeness != SAME_BYTES)
      TRY(mn_name_key(name, likeness, &key));
    name = key ? key : name;
    size_t before = set->list.count;
    int32_t index = mn_name_set_find(set, name, strlen(name));
    if (finding && index != NAME_UNKNOWN)
      indices[i - known->count] = places[index];
    if (!finding && !(status = mn_name_set_add(set, name, strlen(name), &index)))
      places[index] = set->list.count > before ? (int32_t)i : NAME_AMBIGUOUS;
    free(key);
  }
  return status;
}

/* The closest likeness wins. */
static Status match_up_to(const Names *known, const Names *found, Likeness loosest,
                          int32_t *indices) {
  int32_t *places;
  TRY(ALLOCATE(places, known->count));
  for (size_t i = 0; i < found->count; i++)
    indices[i] = NAME_UNKNOWN;
  Status status = MINNOW_OK;
  bool left = true;
  for (Likeness likeness = SAME_BYTES; !status && left && likeness <= loosest; likeness++) {
    NameSet set = {0};
    status = match(known, found, likeness, &set, places, indices);
    mn_name_set_release(&set);
    left = false;
    for (size_t i = 0; i < found->count; i++)
      left |= indices[i] == NAME_UNKNOWN;
  }
  free(places);
  return status;
}

Status mn_names_match(const Names *known, const Names *found, int32_t *indices) {
  return match_up_to(known, found, SAME_LETTERS, indices);
}

Status mn_classes_match(const Names *known, const Names *found, int32_t *indices) {
  return match_up_to(known, found, SAME_VALUE, indices);
}

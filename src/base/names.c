/* Keeps, finds, sorts and matches names. */
#include "base/names.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

Status mn_names_copy(Names *copy, const Names *names) {
  TRY(ALLOCATE(copy->names, names->count));
  for (; copy->count < names->count; copy->count++)
    TRY(mn_format(&copy->names[copy->count], "%s", names->names[copy->count]));
  return MINNOW_OK;
}

bool mn_same_names(const Names *one, const Names *other) {
  bool same = one->count == other->count;
  for (size_t i = 0; same && i < one->count; i++)
    same = !strcmp(one->names[i], other->names[i]);
  return same;
}

void mn_names_release(Names *names) {
  for (size_t i = 0; names->names && i < names->count; i++)
    free(names->names[i]);
  free(names->names);
  *names = (Names){0};
}

/* ---- Sets ---- */

/* The slot that holds the text, or the empty one where it belongs. The hash is FNV-1a. */
static uint32_t *slot_of(const NameSet *set, const char *text, size_t length) {
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t i = 0; i < length; i++)
    hash = (hash ^ (unsigned char)text[i]) * 0x100000001b3;
  for (size_t at = hash ^ hash >> 32;; at++) {
    uint32_t *slot = &set->slots[at & (set->size - 1)];
    const char *name = *slot ? set->list.names[*slot - 1] : NULL;
    if (!name || (!strncmp(name, text, length) && !name[length]))
      return slot;
  }
}

/* The list has room for half as many names as there are slots. */
static Status grow(NameSet *set) {
  NameSet grown = {.list.count = set->list.count, .size = max_size(2 * set->size, 4)};
  if (ALLOCATE(grown.slots, grown.size) || ALLOCATE(grown.list.names, grown.size / 2)) {
    free(grown.slots);
    return MINNOW_NO_MEMORY;
  }
  for (size_t i = 0; i < set->list.count; i++) {
    char *name = grown.list.names[i] = set->list.names[i];
    *slot_of(&grown, name, strlen(name)) = (uint32_t)i + 1;
  }
  free(set->slots);
  free(set->list.names);
  *set = grown;
  return MINNOW_OK;
}

int32_t mn_name_set_find(const NameSet *set, const char *text, size_t length) {
  return set->size ? (int32_t)*slot_of(set, text, length) - 1 : NAME_UNKNOWN;
}

Status mn_name_set_add(NameSet *set, const char *text, size_t length, int32_t *index) {
  if ((*index = mn_name_set_find(set, text, length)) != NAME_UNKNOWN)
    return MINNOW_OK;
  if (set->list.count == set->size / 2)
    TRY(grow(set));
  char *name;
  TRY(ALLOCATE(name, length + 1));
  memcpy(name, text, length);
  *index = (int32_t)set->list.count++;
  set->list.names[*index] = name;
  *slot_of(set, text, length) = (uint32_t)set->list.count;
  return MINNOW_OK;
}

Names mn_name_set_take(NameSet *set) {
  Names list = set->list;
  free(set->slots);
  *set = (NameSet){0};
  return list;
}

void mn_name_set_release(NameSet *set) {
  Names list = mn_name_set_take(set);
  mn_names_release(&list);
}

/* ---- Sorting ---- */

static bool is_decimal(const char *text, double *value) {
  return !text[strspn(text, " +-.0123456789eE")] && mn_parse_real(text, value) && isfinite(*value);
}

typedef struct {
  char *name;
  double value;
  size_t index;
} Entry;

static int by_value_then_bytes(const void *first, const void *second) {
  const Entry *a = first, *b = second;
  return a->value != b->value ? (a->value > b->value) - (a->value < b->value)
                              : strcmp(a->name, b->name);
}

Status mn_names_sort(Names *names, int32_t *moved) {
  Entry *entries;
  TRY(ALLOCATE(entries, names->count));
  bool numbers = true;
  for (size_t i = 0; i < names->count; i++) {
    entries[i] = (Entry){names->names[i], .index = i};
    numbers = numbers && is_decimal(names->names[i], &entries[i].value);
  }
  for (size_t i = 0; !numbers && i < names->count; i++)
    entries[i].value = 0;
  qsort(entries, names->count, sizeof *entries, by_value_then_bytes);
  for (size_t i = 0; i < names->count; i++) {
    names->names[i] = entries[i].name;
    moved[entries[i].index] = (int32_t)i;
  }
  free(entries);
  return MINNOW_OK;
}

/* ---- Matching ---- */

typedef enum { SAME_BYTES, SAME_LETTERS, SAME_VALUE } Likeness;

/* iswspace leaves out the no-break ones. */
static bool is_blank(wchar_t letter) {
  return iswspace((wint_t)letter) || letter == 0xa0 || letter == 0x2007 || letter == 0x202f;
}

static bool is_whole(const char *lowered, double *value) {
  *value = !strcmp(lowered, "true");
  return *value || !strcmp(lowered, "false") ||
         (is_decimal(lowered, value) && fabs(*value) < 0x1p53 && *value == floor(*value));
}

/* For free(): a name in small letters, with no padding and one space between its words; or a whole
 * number without its spelling. The thread's locale reads it. */
static Status loosen(const char *name, Likeness likeness, char **key) {
  size_t length = strlen(name);
  TRY(ALLOCATE(*key, 2 * length + 32)); /* a small letter can be half as long again */
  char *end = *key;
  for (size_t at = 0, size; at < length; at += size) {
    wchar_t letter;
    size = mbrtowc(&letter, name + at, length - at, &(mbstate_t){0});
    if (size > length - at)
      *end++ = name[at], size = 1;
    else if (!is_blank(letter))
      end += wcrtomb(end, (wchar_t)towlower((wint_t)letter), &(mbstate_t){0});
    else if (end > *key && end[-1] != ' ')
      *end++ = ' ';
  }
  end -= end > *key && end[-1] == ' ';
  *end = 0;
  double value;
  if (likeness == SAME_VALUE && is_whole(*key, &value))
    snprintf(*key, 32, "%a", value + 0);
  return MINNOW_OK;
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
      TRY(loosen(name, likeness, &key));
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

static bool all_ascii(const Names *names) {
  for (size_t i = 0; i < names->count; i++)
    for (const char *at = names->names[i]; *at; at++)
      if (*at & 0x80)
        return false;
  return true;
}

static Status match_all(const Names *known, const Names *found, Likeness likeness,
                        int32_t *indices) {
  int32_t *places;
  TRY(ALLOCATE(places, known->count));
  for (size_t i = 0; i < found->count; i++)
    indices[i] = NAME_UNKNOWN;
  NameSet set = {0};
  Status status = match(known, found, SAME_BYTES, &set, places, indices);
  mn_name_set_release(&set);
  bool left = false;
  for (size_t i = 0; i < found->count; i++)
    left |= indices[i] == NAME_UNKNOWN;
  if (!status && left) {
    bool ascii = all_ascii(known) && all_ascii(found); /* "C" needs no file and no memory */
    locale_t unicode = newlocale(LC_CTYPE_MASK, ascii ? "C" : "C.UTF-8", (locale_t)0);
    if (!unicode) {
      status = FAIL(MINNOW_NO_MEMORY, "out of memory, or the locale C.UTF-8 is not installed");
    } else {
      locale_t former = uselocale(unicode);
      status = match(known, found, likeness, &set, places, indices);
      uselocale(former);
      freelocale(unicode);
    }
  }
  mn_name_set_release(&set);
  free(places);
  return status;
}

Status mn_names_match(const Names *known, const Names *found, int32_t *indices) {
  return match_all(known, found, SAME_LETTERS, indices);
}

Status mn_classes_match(const Names *known, const Names *found, int32_t *indices) {
  return match_all(known, found, SAME_VALUE, indices);
}

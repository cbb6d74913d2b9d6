/* Keeps, finds and sorts names. */
#include "base/names.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

bool mn_parse_decimal(const char *text, double *value) {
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
    numbers = numbers && mn_parse_decimal(names->names[i], &entries[i].value);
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

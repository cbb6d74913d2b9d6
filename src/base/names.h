/* Lists of distinct names: classes, categories and columns. */
#ifndef MN_NAMES_H
#define MN_NAMES_H

#include "base/base.h"

/* Each is allocated, and is UTF-8. */
typedef struct {
  char **names;
  size_t count;
} Names;

/* Fills a zeroed `copy`. Release it even after a failure. */
Status mn_names_copy(Names *copy, const Names *names);
void mn_names_release(Names *names);
bool mn_same_names(const Names *one, const Names *other);
/* As numbers if they all are, else by their bytes. Fills moved[count] with where each one went. */
Status mn_names_sort(Names *names, int32_t *moved);

/* Whether a name is a finite number in decimal digits. */
bool mn_parse_decimal(const char *text, double *value);

enum { NAME_UNKNOWN = -1, NAME_AMBIGUOUS = -2 };

/* Names numbered in the order that they came, with a hash table over them. Start from zeroes. */
typedef struct {
  Names list;
  uint32_t *slots; /* [size]: an index plus 1, or 0 */
  size_t size;
} NameSet;

/* Sets *index to the place of text[length], which holds no zero, and adds it if it is new. */
Status mn_name_set_add(NameSet *set, const char *text, size_t length, int32_t *index);
/* Its place, or NAME_UNKNOWN. */
int32_t mn_name_set_find(const NameSet *set, const char *text, size_t length);
/* Hands the list over, and leaves the set empty. */
Names mn_name_set_take(NameSet *set);
void mn_name_set_release(NameSet *set);

#endif

/* When two spellings are the same name: across Unicode forms, letter case, spacing or value. */
#ifndef MN_SPELLING_H
#define MN_SPELLING_H

#include "base/names.h"

/* Each level includes those before it. */
typedef enum {
  SAME_BYTES,
  SAME_FORM,    /* equal in Unicode's NFC */
  SAME_LETTERS, /* in any letter case, and with any padding or spacing */
  SAME_VALUE,   /* whole numbers go by their value: "1" is "01", "1.0" and "True" */
} Likeness;

/* Sets *key, for free(), to text that is equal for all the names that are so alike. */
Status mn_name_key(const char *name, Likeness likeness, char **key);

/* Fills indices[found->count] with each found name's place among the known ones: that of the same
 * text, or else of the only one with the SAME_LETTERS. Else NAME_UNKNOWN or NAME_AMBIGUOUS. */
Status mn_names_match(const Names *known, const Names *found, int32_t *indices);
/* As mn_names_match, up to the SAME_VALUE. */
Status mn_classes_match(const Names *known, const Names *found, int32_t *indices);

#endif

/* The list "preprocessing" of an ensemble's metadata: see docs/model-format.md. */
#ifndef MN_PREPROCESSING_JSON_H
#define MN_PREPROCESSING_JSON_H

#include "model/json.h"

/* What a list has been given so far. Start from zeroes, and release it whatever happens. */
typedef struct {
  bool abridged; /* later entries leave out what the first says of their columns, as in a file */
  json_t *first;
  NameSet known; /* the text of each entry */
} PreprocessingList;

/* Turns one net's metadata into a member's, with the index of an entry in place of its
 * preprocessing. Sets *entry to a new reference if the list does not have it yet, else to NULL. */
Status mn_preprocessing_take(PreprocessingList *list, json_t *member, json_t **entry);
void mn_preprocessing_release(PreprocessingList *list);

/* A new reference to `entry` with nothing left out of its columns. NULL if out of memory. */
json_t *mn_preprocessing_complete(json_t *entry, json_t *first);

#endif

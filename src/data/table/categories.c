/* Makes categories or classes of a column's spellings: those that are one name merge. */
#include "data/table/state.h"

#include <math.h>
#include <stdlib.h>

/* A lone letter keeps its case, as in the classes a and A. */
static Status key_of(const char *spelling, Likeness likeness, char **key) {
  TRY(mn_name_key(spelling, likeness < SAME_FORM ? likeness : SAME_FORM, key));
  size_t characters = 0;
  for (const char *at = *key; *at; at++)
    characters += (*at & 0xc0) != 0x80;
  if (characters == 1 || likeness <= SAME_FORM)
    return MINNOW_OK;
  free(*key);
  *key = NULL;
  return mn_name_key(spelling, likeness, key);
}

/* Fills places[spellings] with a number for each name, from 0 to *count. */
static Status find_alike(const Names *spellings, Likeness likeness, int32_t *places,
                         size_t *count) {
  NameSet keys = {0};
  Status status = MINNOW_OK;
  for (size_t i = 0; !status && i < spellings->count; i++) {
    char *key = NULL;
    if (!(status = key_of(spellings->names[i], likeness, &key)))
      status = mn_name_set_add(&keys, key, strlen(key), &places[i]);
    free(key);
  }
  *count = keys.list.count;
  mn_name_set_release(&keys);
  return status;
}

/* Fills commonest[names] with 1 + the spelling that most cells have; among equals, the first by its
 * bytes. counts[spellings] is room to work in. */
static void find_commonest(const Table *table, const Names *spellings, const int32_t *places,
                           const double *cells, size_t stride, uint32_t *counts,
                           uint32_t *commonest) {
  for (size_t row = 0; row < table->rows; row++)
    if (!isnan(cells[row * stride]))
      counts[(size_t)cells[row * stride]]++;
  for (uint32_t i = 0; i < spellings->count; i++) {
    uint32_t *best = &commonest[places[i]];
    if (!*best || counts[i] > counts[*best - 1] ||
        (counts[i] == counts[*best - 1] &&
         strcmp(spellings->names[i], spellings->names[*best - 1]) < 0))
      *best = i + 1;
  }
}

static Status keep_commonest(const Table *table, const Column *column, const int32_t *places,
                             const double *cells, size_t stride, size_t count, Names *names) {
  const Names *spellings = &column->tally.spellings.list;
  uint32_t *commonest;
  TRY(ALLOCATE(names->names, count));
  TRY(ALLOCATE(commonest, count + spellings->count));
  find_commonest(table, spellings, places, cells, stride, commonest + count, commonest);
  Status status = MINNOW_OK;
  for (; !status && names->count < count; names->count++)
    status =
        mn_format(&names->names[names->count], "%s", spellings->names[commonest[names->count] - 1]);
  size_t other = 0;
  while (commonest[places[other]] == other + 1)
    other++;
  free(commonest);
  if (!status)
    NOTE(table, ": %s has %s and %s, which are taken for one%s", NAME_OF(column),
         mn_cell_text(cell_of(names->names[places[other]])).text,
         mn_cell_text(cell_of(spellings->names[other])).text,
         column->named ? "" : "; --text keeps letter case as written");
  return status;
}

/* Two names that only spaces or a last full stop tell apart are likely meant as one. */
static Status note_near_twins(const Table *table, const Column *column, const Names *names) {
  NameSet stripped = {0};
  char *key = NULL;
  Status status = MINNOW_OK;
  for (size_t i = 0; !status && i < min_size(names->count, MAX_CATEGORIES); i++) {
    int32_t index;
    if ((status = mn_format(&key, "%s", names->names[i])))
      break;
    char *end = key;
    for (const char *at = key; *at; at += max_size(space_size(at), 1))
      if (!space_size(at) && (*at != '.' || at[1]))
        *end++ = *at;
    status = mn_name_set_add(&stripped, key, (size_t)(end - key), &index);
    free(key);
    if (!status && (size_t)index < i) {
      NOTE(table,
           ": %s has both %s and %s, which are kept apart; if they are one, spell them alike",
           NAME_OF(column), mn_cell_text(cell_of(names->names[index])).text,
           mn_cell_text(cell_of(names->names[i])).text);
      break;
    }
  }
  mn_name_set_release(&stripped);
  return status;
}

/* As --text does, so does minnow_data_keep_categories. */
static bool keeps_case(const Table *table, const Column *column) {
  return column->named ||
         (table->frame && table->frame->schema.inputs[column - table->columns].as_text);
}

/* Rows for a model keep every spelling, which is matched to the model's later. */
Status mn_table_merge_spellings(const Table *table, Column *column, const double *cells,
                                size_t stride, Names *names, int32_t *places) {
  const Names *spellings = &column->tally.spellings.list;
  size_t count = spellings->count;
  if (table->guide || follows_format_1(table->options))
    for (size_t i = 0; i < count; i++)
      places[i] = (int32_t)i;
  else
    TRY(find_alike(spellings, keeps_case(table, column) ? SAME_FORM : SAME_LETTERS, places,
                   &count));
  if (count == 1 && spellings->count > 1) /* case is all that they have, as in AA, Aa and aa */
    TRY(find_alike(spellings, SAME_FORM, places, &count));
  if (count < spellings->count)
    TRY(keep_commonest(table, column, places, cells, stride, count, names));
  else
    *names = mn_name_set_take(&column->tally.spellings);
  return table->guide ? MINNOW_OK : note_near_twins(table, column, names);
}

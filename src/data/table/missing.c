/* Parses the user's own spellings of a missing cell, and finds them among a record's cells. */
#include "data/table/missing.h"

#include "base/utf8.h"

#include <math.h>
#include <stdlib.h>

static Status add_word(Missing *missing, Cell word) {
  int32_t index;
  word = trimmed(word);
  return word.length ? mn_name_set_add(&missing->words, word.text, word.length, &index) : MINNOW_OK;
}

Status mn_missing_open(Missing *missing, const Names *kept, const char *list) {
  if (list && !is_utf8(list))
    return FAIL(MINNOW_BAD_USAGE, "the words of --missing are not UTF-8");
  for (size_t i = 0; kept && i < kept->count; i++)
    TRY(add_word(missing, cell_of(kept->names[i])));
  for (const char *end; list; list = *end ? end + 1 : NULL) {
    end = strchrnul(list, ',');
    TRY(add_word(missing, (Cell){.text = list, .length = (uint32_t)(end - list)}));
  }
  const Names *words = &missing->words.list;
  TRY(ALLOCATE(missing->values, words->count));
  for (size_t i = 0; i < words->count; i++) {
    Number number;
    missing->values[i] =
        mn_cell_number(cell_of(words->names[i]), POINT, &number) ? number.value : NAN;
  }
  return MINNOW_OK;
}

static bool same_letters(Cell cell, const char *word) {
  for (size_t i = 0; i < cell.length; i++)
    if (ascii_lower(cell.text[i]) != ascii_lower(word[i]))
      return false;
  return !word[cell.length];
}

Cell mn_missing_flag(const Missing *missing, Cell cell, Mark mark) {
  Cell bare = cell.quoted ? trimmed(cell) : cell;
  Number number = {.value = cell.value};
  bool numeric = cell.plain || mn_cell_number(bare, mark, &number);
  for (size_t i = 0; !cell.missing && i < missing->words.list.count; i++)
    cell.missing = numeric ? number.value == missing->values[i]
                           : same_letters(bare, missing->words.list.names[i]);
  cell.plain &= !cell.missing;
  return cell;
}

void mn_missing_release(Missing *missing) {
  mn_name_set_release(&missing->words);
  free(missing->values);
}
